"""Directed decimal rounding: an upper bound is printed upward and a lower bound downward."""

from __future__ import annotations

import math
from decimal import Decimal
from fractions import Fraction
from functools import lru_cache
from typing import NamedTuple

from tanhbound.arithmetic.real import Real, RealLike, real

_DOUBLE_DIGITS = 15
_DOUBLE_DECADES = 307
_EXACT_DOUBLE = 2**53
# Python refuses to read or write an integer of more than 4,300 digits.
_WHOLE_INTEGER = 10**4000


def _digits(value: int) -> str:
    return format(Decimal(value), "f")


class Rounded(NamedTuple):
    """The decimal mantissa·10^exponent."""

    mantissa: int
    exponent: int

    def _parts(self) -> tuple[str, int]:
        """The significant digits, and the power of ten of the first."""
        digits = _digits(abs(self.mantissa))
        return (digits.rstrip("0"), self.exponent + len(digits) - 1) if self.mantissa else ("0", 0)

    def __str__(self) -> str:
        digits, decade = self._parts()
        sign = "-" if self.mantissa < 0 else ""
        if -4 <= decade < max(6, len(digits)):
            return sign + format(Decimal(f"{digits}e{decade + 1 - len(digits)}"), "f")
        return f"{sign}{digits[0]}{'.' if digits[1:] else ''}{digits[1:]}e{_digits(decade)}"

    def json(self) -> int | float | str:
        """A number where a double holds every digit, else the decimal as a string."""
        digits, decade = self._parts()
        if len(digits) - 1 <= decade <= _DOUBLE_DIGITS and abs(whole := int(self.fraction())) <= _EXACT_DOUBLE:
            return whole
        fits = len(digits) <= _DOUBLE_DIGITS and abs(decade) <= _DOUBLE_DECADES
        return float(str(self)) if fits else str(self)

    def fraction(self) -> Fraction:
        return self.mantissa * Fraction(10) ** self.exponent


@lru_cache(maxsize=1024)
def power_of_ten(exponent: int) -> Real:
    return real(10) ** exponent


def _decade_estimate(size: Real) -> int:
    if abs(size.magnitude()) < 2**40:
        return math.floor(size.log_estimate() / math.log(10))
    return (size.ln() / real(10).ln()).floor()


def _round_size(size: Real, digits: int, upward: bool) -> Rounded:
    exponent = _decade_estimate(size) + 1 - digits
    for _ in range(3):  # The estimate may be one off, next to a power of ten.
        scaled = size * power_of_ten(-exponent)
        rounded = Rounded(scaled.ceiling() if upward else scaled.floor(), exponent)
        if 10 ** (digits - 1) <= rounded.mantissa <= 10**digits:
            break
        exponent += 1 if rounded.mantissa > 10**digits else -1
    return rounded


def _round(value: Real, digits: int, upward: bool) -> Rounded:
    sign = value.compare(0)
    if sign is None:
        mantissa, exponent = (value if upward else -value).upper_dyadic()
        return _round((1 if upward else -1) * mantissa * real(2) ** exponent, digits, upward)
    if sign == 0:
        return Rounded(0, 0)
    size = _round_size(value if sign > 0 else -value, digits, upward == (sign > 0))
    return Rounded(sign * size.mantissa, size.exponent)


def round_up(value: RealLike, digits: int) -> Rounded:
    return _round(real(value), digits, upward=True)


def round_down(value: RealLike, digits: int) -> Rounded:
    return _round(real(value), digits, upward=False)


def count_json(count: int, digits: int) -> int | str:
    """A width or other count: whole, unless it has over 4,000 digits, and then rounded up."""
    if count <= _EXACT_DOUBLE:
        return count
    return str(count) if count < _WHOLE_INTEGER else str(round_up(count, digits))


def count_text(count: int, digits: int = 6) -> str:
    """A count for people: whole if it is short, else rounded up."""
    return str(count) if count < 10 ** max(digits, 10) else str(round_up(count, digits))


def as_decimal(value: Fraction) -> Rounded | None:
    """The same number as a decimal, if it is one."""
    bottom = value.denominator
    twos = (bottom & -bottom).bit_length() - 1
    fives = round(math.log(bottom >> twos, 5))
    if 5**fives << twos != bottom:
        return None
    places = max(twos, fives)
    return Rounded(value.numerator * 5 ** (places - fives) << (places - twos), -places)


def fraction_text(value: Fraction) -> str:
    """p/q, or p for a whole number."""
    return _digits(value.numerator) + (f"/{_digits(value.denominator)}" if value.denominator > 1 else "")


def exact_text(value: Fraction) -> str:
    """The number with no rounding: a decimal if it is one, else a fraction."""
    decimal = as_decimal(value)
    return fraction_text(value) if decimal is None else str(decimal)
