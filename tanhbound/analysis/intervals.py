"""Formulas on intervals with two ends. Wide balls are poor, and cannot stop exactly at 0 or 1/3.

An end stays an exact rational while it can, and is otherwise a ball that holds a true end.
Operands are clamped to each function's domain, which reading the target has proved them to lie in.
"""

from __future__ import annotations

from fractions import Fraction
from functools import reduce

from flint import arb, fmpq

from tanhbound.analysis.remembering import Remembering
from tanhbound.formulas.balls import ball, rational
from tanhbound.formulas.primitives import PRIMITIVES
from tanhbound.formulas.tree import Node

End = fmpq | arb
_EXACT_BITS = 2048
_ZERO, _ONE = fmpq(0), fmpq(1)


class UnboundedError(ArithmeticError):
    """No finite enclosure was found. A smaller piece may have one."""


def lesser(first: End, second: End) -> End:
    return first if first <= second else second if second <= first else arb(first).min(arb(second))


def greater(first: End, second: End) -> End:
    return first if first >= second else second if second >= first else arb(first).max(arb(second))


def _short(end: End, repeats: int = 1) -> End:
    return arb(end) if isinstance(end, fmpq) and end.height_bits() * repeats > _EXACT_BITS else end


class Interval:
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


def point(value: End) -> Interval:
    return Interval(value, value)


def _raised(end: End, exponent: Fraction, upper: bool) -> End:
    """A power of an end that is not negative."""
    if not end > 0:
        if exponent < 0:
            raise UnboundedError
        top = arb(end).abs_upper()
        return _ONE if not exponent else top ** ball(exponent) if upper and not top.is_zero() else _ZERO
    if exponent.denominator == 1:
        return _short(end, abs(exponent.numerator)) ** exponent.numerator
    return _ONE if end == 1 else arb(end) ** ball(exponent)


def _size_power(size: Interval, exponent: Fraction) -> Interval:
    low, high = (size.low, size.high) if exponent >= 0 else (size.high, size.low)
    return Interval(_raised(low, exponent, upper=False), _raised(high, exponent, upper=True))


def _two_sided_power(value: Interval, exponent: Fraction, left: Fraction | int) -> Interval:
    """u^p for u > 0, and left·|u|^p for u < 0."""
    if value.low > 0:
        return _size_power(value, exponent)
    below = _size_power((-value).positive_part(), exponent) * point(rational(left)) if left else point(_ZERO)
    if value.high < 0 or (exponent > 0 and value.high <= 0):
        return below
    above = _size_power(value.positive_part(), exponent)
    return above if exponent > 0 and value.low >= 0 else above.hull(below)


def _wave(value: Interval, name: str) -> Interval:
    low, high = arb(value.low), arb(value.high)
    ends = point(getattr(low, name)()).hull(point(getattr(high, name)()))
    first, last = (end / (2 * arb.pi()) - (0.25 if PRIMITIVES[name].shape == "sine" else 0) for end in (low, high))
    crest, trough = (not (first - shift).lower().ceil() > last - shift for shift in (0, 0.5))
    return Interval(-_ONE if trough else ends.low, _ONE if crest else ends.high)


def _apply(node: Node, value: Interval) -> Interval:
    match node.operation:
        case "power" if node.numbers[0].denominator > 1:
            return _size_power(value.positive_part(), node.numbers[0])
        case "power":
            return _two_sided_power(value, node.numbers[0], -1 if node.numbers[0] % 2 else 1)
        case "kink":
            return _two_sided_power(value, *node.numbers)
        case "jump":
            if value.low > 0 or value.high < 0:
                return point(_ZERO)
            raise UnboundedError
    name, primitive = node.operation, PRIMITIVES[node.operation]
    if primitive.shape in ("sine", "cosine"):
        return _wave(value, name)
    first, last = (abs(value).high, abs(value).low) if primitive.shape == "bell" else (value.low, value.high)
    if not primitive.off_cuts(arb(first), arb(0)):
        raise UnboundedError
    return Interval(getattr(arb(first), name)(), getattr(arb(last), name)())


INTERVALS = Remembering(lambda value: point(_short(rational(value))), lambda: point(arb.pi()), _apply)
