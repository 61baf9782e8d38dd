"""Formulas on complex rectangles. A result also proves the formula analytic on the rectangle."""

from __future__ import annotations

from flint import acb, arb

from tanhbound.analysis.intervals import UnboundedError, ball_square
from tanhbound.analysis.remembering import Remembering
from tanhbound.arithmetic.balls import ball
from tanhbound.arithmetic.in_arb import in_arb
from tanhbound.graph.balls import BALLS
from tanhbound.graph.primitives import PRIMITIVES
from tanhbound.graph.tree import Node


def _whole_power(base: acb, exponent: int) -> acb:
    """By repeated squaring, with `ball_square` for each part."""
    result = base
    for bit in f"{abs(exponent):b}"[1:]:
        real, imaginary = result.real, result.imag
        result = acb(ball_square(real) - ball_square(imaginary), 2 * real * imaginary)
        if bit == "1":
            result *= base
    return result if exponent > 0 else 1 / result


def _hyperbolic(name: str, value: acb) -> acb:
    """tanh or sech, falling back on |cosh z|² = sinh² x + cos² y where the rectangle is wide."""
    direct: acb = getattr(value, name)()
    floor = (value.real.abs_lower().sinh() ** 2 + value.imag.cos().abs_lower() ** 2).abs_lower()
    if name == "sech":
        middle, radius = 0, floor.rsqrt()
    elif value.real.contains(0):
        middle, radius = 0, (1 + 1 / floor).sqrt()
    else:  # tanh z ∓ 1 = ∓exp(∓z) sech z
        middle, radius = (1 if value.real > 0 else -1), (-value.real.abs_lower()).exp() * floor.rsqrt()
    if direct.is_finite() and not direct.rad() > radius:
        return direct
    return acb(arb(middle, radius.upper()), arb(0, radius.upper())) if radius.is_finite() else direct


def _special(name: str, value: acb) -> acb:
    """Arb's own, where it has one and that is narrower than the bound on its size."""
    record, real = PRIMITIVES[name], value.real
    assert record.modulus
    if not record.off_cuts(real, value.imag):
        raise UnboundedError
    size = arb(0, record.modulus(real.lower(), real.upper(), value.imag.abs_upper()))
    direct: acb = acb(size, size) if name.startswith("erfinv") else in_arb(name)(value)
    return direct if direct.is_finite() and not direct.rad() > size.rad() else acb(size, size)


def _continued(node: Node, value: acb) -> acb:
    name, real, imaginary = node.operation, value.real, value.imag
    if name == "kink":
        if real.contains(0):
            raise UnboundedError
        exponent, left = node.numbers
        return value ** ball(exponent) if real > 0 else (-value) ** ball(exponent) * int(left)
    if name == "power" and node.numbers[0].denominator == 1:
        return _whole_power(value, node.numbers[0].numerator)
    if name in ("tanh", "sech"):
        return _hyperbolic(name, value)
    if name in PRIMITIVES and PRIMITIVES[name].modulus:
        return _special(name, value)
    # Arb returns finite values across a branch cut, so the cuts are guarded here.
    if not PRIMITIVES["log" if name == "power" else name].off_cuts(real, imaginary):
        raise UnboundedError
    result: acb = (value.log() * ball(node.numbers[0])).exp() if name == "power" else getattr(value, name)()
    return result


def _apply(node: Node, value: acb) -> acb:
    result = _continued(node, value) if node.axes else acb(BALLS.evaluate(node, ()))
    if not (value.is_finite() and result.is_finite()):
        raise UnboundedError
    return result


COMPLEX_BALLS = Remembering(lambda value: acb(ball(value)), lambda: acb(arb.pi()), _apply)
