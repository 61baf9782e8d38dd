"""Arb's real balls: their precision, and the ways in and out of them."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import contextmanager
from fractions import Fraction

from flint import arb, arb_series, ctx, fmpq

from tanhbound.arithmetic import enclosures
from tanhbound.arithmetic.real import Real, dyadic
from tanhbound.arithmetic.turns import turn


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


def series_terms(series: arb_series) -> list[arb]:
    """All `ctx.cap` of them: Arb drops trailing zeros."""
    found = series.coeffs()
    return found + [arb(0)] * (ctx.cap - len(found))
