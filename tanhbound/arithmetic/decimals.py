"""Decimals and fractions as text and as JSON, with no rounding."""

from __future__ import annotations

import math
from decimal import Decimal
from fractions import Fraction
from typing import NamedTuple

_DOUBLE_DIGITS = 15
_DOUBLE_DECADES = 307
EXACT_DOUBLE = 2**53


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
        if len(digits) - 1 <= decade <= _DOUBLE_DIGITS and abs(whole := int(self.fraction())) <= EXACT_DOUBLE:
            return whole
        fits = len(digits) <= _DOUBLE_DIGITS and abs(decade) <= _DOUBLE_DECADES
        return float(str(self)) if fits else str(self)

    def fraction(self) -> Fraction:
        return self.mantissa * Fraction(10) ** self.exponent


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
