"""Lists and ranges of values, such as `1e-1..1e-12` and `1,2,4`. Ranges are never held in memory."""

from __future__ import annotations

import math
import re
from collections.abc import Callable, Iterable, Iterator, Sequence
from fractions import Fraction
from typing import Generic, TypeVar

from tanhbound import limits
from tanhbound.errors import InputError, quoted
from tanhbound.problem.reading.numbers import (
    Number,
    NumberLike,
    rational_number,
    read_integer,
    read_number,
    read_tolerance,
)
from tanhbound.problem.reading.options import read_frequency

Item = TypeVar("Item")
ValuesLike = NumberLike | Iterable[NumberLike]
_FREQUENCY_POINTS = 5


class Values(Generic[Item]):
    """Runs of values, each a length and a function from position to value."""

    def __init__(self, runs: Sequence[tuple[int, Callable[[int], Item]]]) -> None:
        self._runs = runs

    def __len__(self) -> int:
        return sum(length for length, _ in self._runs)

    def __iter__(self) -> Iterator[Item]:
        return (value(place) for length, value in self._runs for place in range(length))


def _read(
    given: ValuesLike,
    option: str,
    one: Callable[[NumberLike], Item],
    between: Callable[[Item, Item], tuple[int, Callable[[int], Item]]],
) -> Values[Item]:
    runs: list[tuple[int, Callable[[int], Item]]] = []
    items = given if isinstance(given, Iterable) and not isinstance(given, str | Number) else [given]
    for item in (part for each in items for part in (each.split(",") if isinstance(each, str) else [each])):
        ends = [one(end) for end in (re.split(r"\.{2,3}", item) if isinstance(item, str) else [item])]
        if len(ends) > 2:
            raise InputError(f"{option}: {quoted(item)} has too many parts; a range is FIRST..LAST")
        runs.append(between(*ends) if ends[1:] else (1, ends.__getitem__))
        if runs[-1][0] > limits.POINTS:
            raise InputError(f"{option}: a range may have at most {limits.POINTS:,} values; shorten it")
    if not runs:
        raise InputError(f"{option}: it is empty; give a value")
    return Values(runs)


def _whole_steps(first: int, last: int) -> tuple[int, Callable[[int], int]]:
    return abs(last - first) + 1, lambda place: first + (place if last > first else -place)


def integers(given: ValuesLike, option: str, least: int, most: int | None) -> Values[int]:
    return _read(given, option, lambda each: read_integer(each, option, least, most), _whole_steps)


def _read_points(points: NumberLike | None) -> int | None:
    return None if points is None else read_integer(points, "--points", 2, limits.POINTS)


def _with_ends(
    first: Number, last: Number, count: int, inner: Callable[[int], Number]
) -> tuple[int, Callable[[int], Number]]:
    return count, lambda place: first if place == 0 else last if place == count - 1 else inner(place)


def tolerances(given: ValuesLike, points: NumberLike | None) -> Values[Number]:
    wanted = _read_points(points)

    def between(first: Number, last: Number) -> tuple[int, Callable[[int], Number]]:
        start, stop = (end.value.log_estimate() / math.log(10) for end in (first, last))
        count = wanted or math.ceil(abs(stop - start) - 1e-9) + 1
        step = (stop - start) / max(1, count - 1)
        digits = min(11, max(6, 3 - math.floor(math.log10(abs(step) or 1))))

        def inner(place: int) -> Number:
            decade, share = divmod(start + place * step, 1)
            return rational_number(round(10 ** (share + digits - 1)) * Fraction(10) ** (int(decade) + 1 - digits))

        return _with_ends(first, last, count, inner)

    return _read(given, "--eps", read_tolerance, between)


def frequencies(given: ValuesLike, points: NumberLike | None) -> Values[Number]:
    wanted = _read_points(points)

    def between(first: Number, last: Number) -> tuple[int, Callable[[int], Number]]:
        ends = first.node.value, last.node.value
        if ends[0] and ends[1] and ends[0].denominator == ends[1].denominator == 1:
            count, value = _whole_steps(int(ends[0]), int(ends[1]))
            return count, lambda place: rational_number(Fraction(value(place)))
        steps = (wanted or _FREQUENCY_POINTS) - 1
        mix = f"({{}}*({first.text}) + {{}}*({last.text}))/{steps}"
        return _with_ends(first, last, steps + 1, lambda place: read_number(mix.format(steps - place, place), "--a"))

    return _read(given, "--a", read_frequency, between)
