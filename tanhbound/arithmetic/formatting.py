"""`format` for a `Real`: the formats of a float, rounded in a chosen direction and at any size."""

from __future__ import annotations

import re
from decimal import Decimal
from typing import Literal

from tanhbound import limits
from tanhbound.arithmetic.printing import Rounded, power_of_ten, round_down, round_up
from tanhbound.arithmetic.real import Real

Direction = Literal["up", "down", "nearest"]
_SPEC = re.compile(
    r"(?P<layout>(?:.?[<>=^])?[-+ ]?z?#?[0-9]*[,_]?)(?:\.(?P<places>[0-9]+))?(?P<kind>[eEfFgG%]?)", re.DOTALL
)
_USUAL_PLACES = 6
_DOUBLE_DIGITS, _DOUBLE_DECADES, _DECIMAL_DECADES = 15, 290, 10**8
# Rounding to nearest starts from this many more digits.
_SPARE_DIGITS = 30
_BITS_PER_DIGIT = 4


def is_numeric(spec: str) -> bool:
    """Whether the format asks for digits, and not only for a width."""
    match = _SPEC.fullmatch(spec)
    return bool(match and (match["places"] or match["kind"]))


def _to_places(value: Real, places: int, upward: bool) -> Rounded:
    if value.magnitude() > _BITS_PER_DIGIT * limits.DECIMAL_EXPONENT:
        raise OverflowError("this figure is too large to write out; use the format e or g")
    scaled = value * power_of_ten(places)
    return Rounded(scaled.ceiling() if upward else scaled.floor(), -places)


def formatted(value: Real, spec: str, direction: Direction) -> str:
    """The value is rounded here to just the digits that the format shows, so that Python has none to drop."""
    if not (match := _SPEC.fullmatch(spec)):
        raise ValueError(f"{spec!r} is not a format for a figure; use one such as .2e, .3g or .6f")
    upward, kind = direction != "down", match["kind"].lower()
    places = int(match["places"] or _USUAL_PLACES)
    spare = _SPARE_DIGITS if direction == "nearest" else 0
    if kind in ("f", "%"):
        rounded = _to_places(value, places + spare + (2 if kind == "%" else 0), upward)
    else:
        digits = places + 1 if kind == "e" else max(1, places)
        rounded = (round_up if upward else round_down)(value, digits + spare)
    if not is_numeric(spec) or abs(rounded.exponent) > _DECIMAL_DECADES:
        return format(str(rounded), match["layout"])
    exact = Decimal(str(rounded))
    shown = exact.adjusted() + 1 - rounded.exponent - spare
    fits_double = shown <= _DOUBLE_DIGITS and abs(exact.adjusted()) <= _DOUBLE_DECADES
    if fits_double:
        return format(float(exact), spec)
    return format(exact, f"{match['layout']}.{places}{match['kind']}")
