"""Formulas of one variable as Taylor series with ball coefficients."""

from __future__ import annotations

import operator
from collections.abc import Sequence
from fractions import Fraction

from flint import arb, arb_series, ctx

from tanhbound.analysis.intervals import UnboundedError
from tanhbound.arithmetic.balls import ball, precision, series_terms
from tanhbound.deadlines import check_time
from tanhbound.graph.balls import BALLS
from tanhbound.graph.evaluation import Algebra
from tanhbound.graph.primitives import PRIMITIVES
from tanhbound.graph.tree import Node

# The recurrence takes quadratic time, so a long series at what is nearly a point goes through exp.
_LONG_SERIES, _NARROW = 64, arb((1, -160))
# On the strip |Im z| ≤ 1.5, |tanh z| ≤ tan 1.5 < 14.2.
STRIP, STRIP_BOUND = 1.5, 14.2


def composed(outer: arb_series, inner: Sequence[arb]) -> arb_series:
    """outer(inner − inner[0]). Arb refuses to compose with a series that is zero."""
    varying = arb_series([0, *inner[1:]])
    return outer(varying) if varying.length() else arb_series(outer.coeffs()[:1])


def tanh_range(value: arb) -> arb:
    """Through the ends: Arb's own tanh of a wide ball can reach far outside [−1, 1]."""
    return value.lower().tanh().union(value.upper().tanh())


def tanh_coefficients(centre: arb, count: int) -> list[arb]:
    """Taylor coefficients by y′ = 1 − y², which is far tighter on a ball than going through exp."""
    if count > _LONG_SERIES and centre.rad() < _NARROW:
        with precision(ctx.prec + 2 * count, count):
            return series_terms(1 - 2 / (arb_series([2 * centre, 2]).exp() + 1))
    terms = [tanh_range(centre)]
    terms.append((centre.abs_lower().sech() ** 2).union(centre.abs_upper().sech() ** 2))
    for order in range(1, count - 1):
        check_time()
        terms.append(-sum(map(operator.mul, terms, terms[::-1]), arb(0)) / (order + 1))
    return terms[:count]


def tanh_tail(ratio: arb, order: int, derivative: int = 0) -> arb:
    """Bounds a derivative, on |ζ| ≤ 1, of what tanh(c + STRIP·ratio·ζ) has beyond this order, for any real c."""
    shrinking = 1 - ratio * (arb(order + 2) / (order + 1)) ** derivative
    first = STRIP_BOUND * arb(order + 1) ** derivative * ratio ** (order + 1)
    return first / shrinking if shrinking > 0 else arb.pos_inf()


def _apply(node: Node, series: arb_series) -> arb_series:
    first, *rest = series_terms(series)
    if not node.axes:
        return arb_series([BALLS.evaluate(node, ())])
    if node.operation in ("tanh", "sech"):
        outer = arb_series(tanh_coefficients(first, ctx.cap))
        if node.operation == "sech":
            outer = (-outer.integral()).exp() * first.abs_lower().sech().union(first.abs_upper().sech())
        return composed(outer, [first, *rest])
    if ":" in node.operation:  # Arb has no series of most special functions.
        raise UnboundedError
    exponent = node.numbers[0] if node.operation == "power" else Fraction(1)
    needs_positive = exponent.denominator > 1
    if node.operation != "power" and not PRIMITIVES[node.operation].off_cuts(first, arb(0)):
        raise UnboundedError
    if not (first > 0 or (not needs_positive and (exponent > 0 or first < 0))):
        raise UnboundedError
    if node.operation == "asinh":  # Arb has no series of it.
        return (series.derivative() * (1 + series * series).rsqrt()).integral() + first.asinh()
    if node.operation != "power":
        result: arb_series = getattr(series, node.operation)()
        return result
    if needs_positive:
        return (series.log() * ball(exponent)).exp()
    base, result = series if exponent > 0 else series.inv(), arb_series([1])
    for bit in f"{abs(exponent.numerator):b}":
        result = result * result * (base if bit == "1" else 1)
    return result


SERIES = Algebra(lambda value: arb_series([ball(value)]), lambda: arb_series([arb.pi()]), _apply)


def taylor_coefficients(root: Node, centre: arb) -> list[arb]:
    """The first `ctx.cap` coefficients of a formula in one variable, with no kink, at every point of a ball."""
    terms = series_terms(SERIES.evaluate(root, [arb_series([centre, 1])] * (max(root.axes, default=0) + 1)))
    if not all(term.is_finite() for term in terms):
        raise UnboundedError
    return terms
