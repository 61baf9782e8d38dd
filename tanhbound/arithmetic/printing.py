"""Directed decimal rounding: an upper bound is printed upward and a lower bound downward."""

from __future__ import annotations

from tanhbound.arithmetic.decimals import EXACT_DOUBLE, Rounded
from tanhbound.arithmetic.real import RealLike, real

# Python refuses to read or write an integer of more than 4,300 digits.
_WHOLE_INTEGER = 10**4000


def round_up(value: RealLike, digits: int) -> Rounded:
    return real(value).to_digits(digits, upward=True)


def round_down(value: RealLike, digits: int) -> Rounded:
    return real(value).to_digits(digits, upward=False)


def count_json(count: int, digits: int, upward: bool = True) -> int | str:
    """A width or other count: whole, unless it has over 4,000 digits, and then rounded."""
    if count <= EXACT_DOUBLE:
        return count
    return str(count) if count < _WHOLE_INTEGER else str(real(count).to_digits(digits, upward))


def count_text(count: int, digits: int = 6, upward: bool = True) -> str:
    """A count for people: whole if it is short, else rounded."""
    return str(count) if count < 10 ** max(digits, 10) else str(real(count).to_digits(digits, upward))
