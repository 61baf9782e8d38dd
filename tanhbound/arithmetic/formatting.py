"""`format` for a `Real`: the formats of a float, rounded in a chosen direction and at any size."""

from __future__ import annotations

import re
from decimal import Decimal
from typing import Literal, Protocol

from tanhbound.arithmetic.decimals import Rounded

RoundingDirection = Literal["up", "down", "nearest"]
_SPEC = re.compile(
    r"(?P<layout>(?:.?[<>=^])?[-+ ]?z?#?[0-9]*[,_]?)(?:\.(?P<places>[0-9]+))?(?P<kind>[eEfFgG%]?)", re.DOTALL
)
_USUAL_PLACES = 6
_DOUBLE_DIGITS, _DOUBLE_DECADES, _DECIMAL_DECADES = 15, 290, 10**8
# Rounding to nearest starts from this many more digits.
_SPARE_DIGITS = 30


class Roundable(Protocol):
    def to_digits(self, digits: int, upward: bool) -> Rounded: ...
    def to_places(self, places: int, upward: bool) -> Rounded: ...


def is_numeric(spec: str) -> bool:
    """Whether the format asks for digits, and not only for a width."""
    match = _SPEC.fullmatch(spec)
    return bool(match and (match["places"] or match["kind"]))


def formatted(value: Roundable, spec: str, direction: RoundingDirection) -> str:
    """The value is rounded here to just the digits that the format shows, so that Python has none to drop."""
    if not (match := _SPEC.fullmatch(spec)):
        raise ValueError(f"{spec!r} is not a format for a figure; use one such as .2e, .3g or .6f")
    upward, kind = direction != "down", match["kind"].lower()
    places = int(match["places"] or _USUAL_PLACES)
    spare = _SPARE_DIGITS if direction == "nearest" else 0
    if kind in ("f", "%"):
        rounded = value.to_places(places + spare + (2 if kind == "%" else 0), upward)
    else:
        digits = places + 1 if kind == "e" else max(1, places)
        rounded = value.to_digits(digits + spare, upward)
    if not is_numeric(spec) or abs(rounded.exponent) > _DECIMAL_DECADES:
        return format(str(rounded), match["layout"])
    exact = Decimal(str(rounded))
    shown = exact.adjusted() + 1 - rounded.exponent - spare
    fits_double = shown <= _DOUBLE_DIGITS and abs(exact.adjusted()) <= _DOUBLE_DECADES
    if fits_double:
        return format(float(exact), spec)
    return format(exact, f"{match['layout']}.{places}{match['kind']}")
