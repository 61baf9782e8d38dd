"""Formulas on intervals with two ends. Wide balls are poor, and cannot stop exactly at 0 or 1/3.

An end stays an exact rational while it can, and is otherwise a ball that holds a true end.
"""

from __future__ import annotations

from collections.abc import Callable
from fractions import Fraction
from functools import reduce

from flint import arb, fmpq

from tanhbound.analysis.images import image
from tanhbound.analysis.remembering import Remembering
from tanhbound.arithmetic.balls import ball, rational
from tanhbound.arithmetic.in_arb import in_arb
from tanhbound.graph.primitives import PRIMITIVES

End = fmpq | arb
_EXACT_BITS = 2048
_ZERO, _ONE = fmpq(0), fmpq(1)


class UnboundedError(ArithmeticError):
    """No finite enclosure was found. A smaller piece may have one."""


def lesser(first: End, second: End) -> End:
    return first if first <= second else second if second <= first else arb(first).min(arb(second))


def greater(first: End, second: End) -> End:
    return first if first >= second else second if second >= first else arb(first).max(arb(second))


def ball_square(value: arb) -> arb:
    """Through the ends: Arb's own square of a wide ball reaches far below zero."""
    least, most = value.abs_lower(), value.abs_upper()
    return (least * least).union(most * most)


def _short(end: End, repeats: int = 1) -> End:
    return arb(end) if isinstance(end, fmpq) and end.height_bits() * repeats > _EXACT_BITS else end


class Interval:
    """An `AnyInterval` that raises `UnboundedError` for a result that it cannot bound."""

    __slots__ = ("high", "low")

    def __init__(self, low: End, high: End) -> None:
        self.low, self.high = low, high

    def __add__(self, other: Interval) -> Interval:
        return Interval(self.low + other.low, self.high + other.high)

    def __mul__(self, other: Interval) -> Interval:
        if other.low >= 0 and self.low >= 0:
            return Interval(_short(self.low * other.low), _short(self.high * other.high))
        others = (other.low,) if other.low is other.high else (other.low, other.high)
        corners = [mine * theirs for mine in (self.low, self.high) for theirs in others]
        return Interval(_short(reduce(lesser, corners)), _short(reduce(greater, corners)))

    def __neg__(self) -> Interval:
        return Interval(-self.high, -self.low)

    def __abs__(self) -> Interval:
        return Interval(greater(greater(self.low, -self.high), _ZERO), greater(-self.low, self.high))

    def hull(self, other: Interval) -> Interval:
        return Interval(lesser(self.low, other.low), greater(self.high, other.high))

    def positive_part(self) -> Interval:
        return Interval(greater(self.low, _ZERO), greater(self.high, _ZERO))

    def largest_size(self) -> arb:
        size = arb(greater(-self.low, self.high))
        if not size.is_finite():
            raise UnboundedError
        return size.abs_upper()

    def smallest_size(self) -> arb:
        return arb(abs(self).low).abs_lower()

    def _refuse_zero(self) -> None:
        if not (self.low > 0 or self.high < 0):
            raise UnboundedError

    def zero(self) -> Interval:
        return point(_ZERO)

    def jump(self) -> Interval:
        self._refuse_zero()
        return self.zero()

    def reciprocal(self) -> Interval:
        self._refuse_zero()
        return Interval(_short(self.high) ** -1, _short(self.low) ** -1)

    def size_power(self, exponent: Fraction) -> Interval:
        low, high = (self.low, self.high) if exponent.numerator >= 0 else (self.high, self.low)
        return Interval(_raised(low, exponent, upper=False), _raised(high, exponent, upper=True))

    def by_sign(self, above: Callable[[], Interval], below: Callable[[], Interval], continuous: bool) -> Interval:
        if self.high < 0 or (continuous and self.high <= 0):
            return below()
        if self.low > 0 or (continuous and self.low >= 0):
            return above()
        return above().hull(below())

    def rising(self, name: str) -> Interval:
        return _between(name, arb(self.low), arb(self.high))

    def falling(self, name: str) -> Interval:
        return _between(name, arb(self.high), arb(self.low))

    def anywhere(self, name: str) -> Interval:
        from tanhbound.graph.special import enclosed  # Loads NumPy.

        if not (found := enclosed(name, arb(self.low).lower(), arb(self.high).upper())).is_finite():
            raise UnboundedError
        return Interval(found.lower(), found.upper())

    def wave(self, name: str) -> Interval:
        low, high = arb(self.low), arb(self.high)
        ends = point(getattr(low, name)()).hull(point(getattr(high, name)()))
        # Counted in turns from a crest, crests lie at whole numbers and troughs halfway between.
        first_crest = 0.25 if PRIMITIVES[name].shape == "sine" else 0
        first, last = (end / (2 * arb.pi()) - first_crest for end in (low, high))
        crest, trough = (not (first - shift).lower().ceil() > last - shift for shift in (0, 0.5))
        return Interval(-_ONE if trough else ends.low, _ONE if crest else ends.high)


def point(value: End) -> Interval:
    return Interval(value, value)


def _raised(end: End, exponent: Fraction, upper: bool) -> End:
    """A power of an end that is not negative."""
    if not end > 0:
        if exponent < 0:
            raise UnboundedError
        if not exponent:
            return _ONE
        top = arb(end).abs_upper()
        return top ** ball(exponent) if upper and not top.is_zero() else _ZERO
    if exponent.denominator == 1:
        return _short(end, abs(exponent.numerator)) ** exponent.numerator
    return _ONE if end == 1 else arb(end) ** ball(exponent)


def _between(name: str, first: arb, last: arb) -> Interval:
    """From a primitive's value at `first` up to its value at `last`."""
    if not PRIMITIVES[name].off_cuts(first, arb(0)):
        raise UnboundedError
    return Interval(in_arb(name)(first), in_arb(name)(last))


INTERVALS = Remembering(lambda value: point(_short(rational(value))), lambda: point(arb.pi()), image)
