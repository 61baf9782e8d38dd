"""Formulas in Arb's real balls, and the ways in and out of them."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import contextmanager
from fractions import Fraction

from flint import arb, ctx, fmpq

from tanhbound.arithmetic import enclosures
from tanhbound.arithmetic.real import Real, dyadic
from tanhbound.arithmetic.turns import turn
from tanhbound.graph.evaluation import Algebra
from tanhbound.graph.tree import Node

_GUARD_BITS = 32


@contextmanager
def precision(bits: int, terms: int | None = None) -> Iterator[None]:
    """Sets Arb's global precision and series length, and puts back the caller's. Other threads wait meanwhile."""
    with turn():
        before = ctx.prec, ctx.cap
        ctx.prec, ctx.cap = bits, terms or ctx.cap
        try:
            yield
        finally:
            ctx.prec, ctx.cap = before


def rational(value: Fraction | int) -> fmpq:
    return fmpq(value.numerator, value.denominator)


def fraction(value: fmpq) -> Fraction:
    return Fraction(int(value.p), int(value.q))


def ball(value: Real | Fraction | int | float | arb) -> arb:
    if isinstance(value, Real):
        low, high = (arb(enclosures.mantissa_and_exponent(end)) for end in value.ends(ctx.prec))
        return low.union(high)
    return arb(rational(value) if isinstance(value, Fraction) else value)


def exact_real(point: arb) -> Real:
    """A ball of radius zero, such as `upper()` or `abs_lower()` returns."""
    mantissa, exponent = point.man_exp()
    return dyadic(int(mantissa), int(exponent))


def magnitude(value: arb) -> int:
    """An n with |value| < 2^n, close to the least; 0 for zero. The value must be finite."""
    mantissa, exponent = value.abs_upper().man_exp()
    return int(mantissa).bit_length() + int(exponent)


def _power(base: arb, exponent: Fraction) -> arb:
    if exponent.denominator > 1:
        return base ** ball(exponent)
    if base.contains(0) and exponent > 0:  # Arb's own power of such a ball is NaN.
        return arb(0, base.abs_upper() ** int(exponent))
    return base ** int(exponent)


def _apply(node: Node, value: arb) -> arb:
    if node.operation == "power":
        return _power(value, node.numbers[0])
    if node.operation == "jump":
        return arb.nan() if value.contains(0) else arb(0)
    if node.operation == "kink":
        exponent, left = node.numbers
        if value > 0 or value < 0:
            return _power(abs(value), exponent) * (1 if value > 0 else int(left))
        if exponent < 0:
            return arb.nan()
        return arb(0) if value.is_zero() and exponent else arb(0, _power(value.abs_upper(), exponent))
    result: arb = getattr(value, node.operation)()
    return result


BALLS = Algebra(ball, arb.pi, _apply)


def constant_as_real(node: Node) -> Real:
    def enclose(bits: int) -> enclosures.Ends:
        with precision(bits + _GUARD_BITS):
            value = BALLS.evaluate(node, ())
            if not value.is_finite():
                raise enclosures.IndeterminateError("the constant cannot be enclosed")
            return exact_real(value.lower()).ends()[0], exact_real(value.upper()).ends()[1]

    return Real(enclose)
