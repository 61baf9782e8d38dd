"""The ways in which people write the range of an input."""

from __future__ import annotations

import re
from collections.abc import Callable, Mapping, Sequence
from itertools import islice

from tanhbound import limits
from tanhbound.arithmetic.decimals import exact_text
from tanhbound.arithmetic.real import power_of_ten
from tanhbound.errors import InputError, quoted
from tanhbound.problem.box import Axis
from tanhbound.problem.reading.formulas import CONSTANTS
from tanhbound.problem.reading.numbers import Number, NumberLike, read_number
from tanhbound.problem.reading.tokens import FUNCTIONS, LOOKALIKES, NAME, Source, canonical_name

RangeLike = str | Sequence[NumberLike]
RangesLike = RangeLike | Sequence[RangeLike] | Mapping[str, RangeLike | NumberLike]
NumberReader = Callable[[NumberLike, str], Number]
# In -1e-3-1, the third dash is the one that may stand for a colon.
_DASHES_TRIED = 6


def is_identifier(name: str) -> bool:
    return bool(re.fullmatch(NAME, name)) and name not in FUNCTIONS and name not in CONSTANTS


def read_identifier(text: str, option: str) -> str:
    if not is_identifier(name := canonical_name(text.strip())):
        raise InputError(f"{option}: {quoted(text)} cannot be a name; choose one such as x, t or nu")
    return name


def _ends(text: str) -> list[str]:
    separator = ":" if ":" in text else ","
    if re.fullmatch(rf"\[.*\]|\(.*{separator}.*\)", text, re.DOTALL):
        ends = text[1:-1].split(separator)
        if all(end.count("(") == end.count(")") and end.find("(") <= end.find(")") for end in ends):
            return ends
    return text.split(separator)


def refuse_dashed_range(name: str, text: str, option: str) -> None:
    """t=0-1 may be a range or the number −1."""
    inner = text.translate(LOOKALIKES).strip()
    for whole in (inner, inner[1:-1]) if inner.startswith("(") else (inner,):
        for dash in islice(re.finditer("-", whole), _DASHES_TRIED):
            try:
                low, high = (read_number(end, option) for end in (whole[: dash.start()], whole[dash.end() :]))
            except InputError:
                continue
            if low.value.certainly_below(high.value) and not re.search(r"[0-9.][eE]$", whole[: dash.start()]):
                exact = (low.value - high.value).exact()
                value = f"-{high.text}+{low.text}" if exact is None else exact_text(exact)
                ranged = (
                    f"{name}={low.text}:{high.text} for a range"
                    if option == "--domain"
                    else f"{name}={low.text},{high.text} for both ends"
                )
                raise InputError(f"{option}: {quoted(f'{name}={text}')} is ambiguous: type {ranged}, or {name}={value}")


def _with_equals(given: RangeLike | NumberLike, option: str) -> list[RangeLike | NumberLike]:
    """0 <= t <= 1, 0 < x, y < 1 and x in [0, 1], as NAME=LO:HI for each name. Ends always belong to the box."""
    if not isinstance(given, str):
        return [given]
    Source(option, given).check_length()
    if len(parts := re.split(r"∈|\bin\b(?=\s*[\[(])", given)) == 2 and parts[0].strip():
        return [f"{name}={parts[1]}" for name in parts[0].split(",")]
    if not re.search("[<>≤≥]", given):
        return [given]
    rising, falling = re.split("<=?|≤", given), re.split(">=?|≥", given)[::-1]
    if sorted([len(rising), len(falling)]) != [1, 3]:
        raise InputError(f"{option}: {quoted(given)} is not a range; give both ends, as in 0<=t<=1 or t=0:1")
    low, names, high = max(rising, falling, key=len)
    return [f"{name}={low}:{high}" for name in names.split(",")]


def _read_axis(name: str, given: RangeLike | NumberLike, option: str, number: NumberReader) -> Axis:
    ends: Sequence[NumberLike]
    if isinstance(given, str):
        if "=" in given:
            name, given = given.split("=", 1)
            name = read_identifier(name, option)
        ends = [] if ".." in given else _ends(given.strip())
        if name and len(ends) == 1:
            refuse_dashed_range(name, str(ends[0]), option)
    else:
        ends = given if isinstance(given, Sequence) and not isinstance(given, Number) else [given]
    if len(ends) != 2 and not (name and len(ends) == 1):
        raise InputError(f"{option}: {quoted(given)} is not a range; type LO:HI, as in -1:1, or NAME=LO:HI")
    axis = Axis(name, number(ends[0], option), number(ends[-1], option))
    edge = power_of_ten(limits.BOX_EXPONENT)
    if not (name and axis.fixed) and not axis.low.value.certainly_below(axis.high.value):
        shown = quoted(f"{axis.low.text}:{axis.high.text}")
        raise InputError(f"{option}: {shown} is empty; put the lower end first, or fix an input as in t=0")
    too_small = not axis.fixed and axis.side.certainly_below(1 / edge)
    if too_small or axis.high.value.certainly_above(edge) or axis.low.value.certainly_below(-edge):
        raise InputError(
            f"{option}: keep ends within 1e{limits.BOX_EXPONENT} of zero, "
            f"and sides at least 1e-{limits.BOX_EXPONENT}; rescale the input"
        )
    return axis


def is_one_pair(given: Sequence[object]) -> bool:
    """(0, 1) and ("0", "2*pi") are one range, while ("0:1", "0:2") are two."""
    return len(given) == 2 and not any(
        re.search("[:,=<>≤≥∈]", part) if isinstance(part, str) else isinstance(part, list | tuple) for part in given
    )


def read_axes(given: RangesLike | None, option: str, number: NumberReader = read_number) -> list[Axis]:
    """The ranges as given. One that was given no name has the name ''."""
    if given is None:
        return []
    if isinstance(given, Mapping):
        named = [(read_identifier(str(name), option), each) for name, each in given.items()]
    elif isinstance(given, str) or not isinstance(given, Sequence) or is_one_pair(given):
        named = [("", given)]  # type: ignore[list-item]
    else:
        named = [("", each) for each in given]
    named = [(name, part) for name, each in named for part in _with_equals(each, option)]
    if len(named) > limits.DIMENSION:
        raise InputError(f"{option}: {len(named):,} axes is past the limit of {limits.DIMENSION}")
    axes = [_read_axis(name, each, option, number) for name, each in named]
    names = [axis.name for axis in axes if axis.name]
    if len(set(names)) < len(names):
        raise InputError(f"{option}: {max(names, key=names.count)} is given twice; give each input once")
    return axes
