"""`size` and `bound`."""

from __future__ import annotations

import math
import re
from collections.abc import Sequence
from typing import Unpack

from tanhbound import limits
from tanhbound.api.problems import read_any_problem, read_question, read_residual_problem
from tanhbound.arithmetic.printing import count_text
from tanhbound.errors import InputError, quoted
from tanhbound.problem.norms import read_flag
from tanhbound.problem.reading.choices import NamesLike
from tanhbound.problem.reading.numbers import Number, NumberLike, read_integer
from tanhbound.problem.reading.options import SizedOptions
from tanhbound.proofs.theorems.method import DEFAULT_DEPTH
from tanhbound.sizing.comparison import (
    Comparison,
    choose_methods,
    compare,
    compare_widths,
    read_depth,
    read_max_width,
    read_sizing_seconds,
    within_seconds,
)


def size(
    eps: NumberLike | None = None,
    *,
    max_residual: NumberLike | None = None,
    method: NamesLike = None,
    delta: NumberLike | None = None,
    depth: NumberLike | None = None,
    max_width: NumberLike | None = None,
    timeout: NumberLike | None = None,
    **target: Unpack[SizedOptions],
) -> Comparison:
    """The narrowest network that each method proves to meet the tolerance, the gate on residuals, or both."""
    budget = read_max_width(max_width)
    with within_seconds(read_sizing_seconds(timeout)):
        problem, tolerance = read_question(eps, max_residual, **target)
        return compare_widths(choose_methods(problem, method, delta, depth), tolerance, budget)


# One list of widths, repeated as Python would: [20]*3, or 3*[20].
_REPEATED = re.compile(r"(?:(\d+)\s*\*\s*)?[\[(]([^][()]*)[\])](?:\s*\*\s*(\d+))?")
_BY = re.compile(r"(\d+)\s*[xX×*]\s*(\d+)")


def _split_widths(text: str) -> list[str]:
    """Reads 64,64 and [64, 64], and lists that are repeated or joined as in [40] + [20]*3."""
    lists = [_REPEATED.fullmatch(part.strip()) for part in re.split(r"(?<![eE])\+", text)]
    if not all(lists):
        return _split_list(text)
    parts: list[str] = []
    for before, inner, after in (found.groups("1") for found in lists if found):
        repeats = math.prod(read_integer(each, "--widths", 1, limits.LAYERS) for each in (before, after))
        parts += _split_list(inner) * min(repeats, limits.LAYERS + 1)
    return parts


def _split_list(text: str) -> list[str]:
    if found := _BY.fullmatch(text.strip()):
        first, second = found.groups()
        raise InputError(
            f"--widths: {quoted(text)} does not say which number is the width; "
            f"write [{second}]*{first} or [{first}]*{second}, which are the width in brackets times the layers"
        )
    return re.split(r"\s*,\s*|\s+", text.strip().removesuffix(",").strip())


def _read_widths(given: NumberLike | Sequence[NumberLike]) -> tuple[int, ...]:
    if isinstance(given, str):
        given = _split_widths(given)
    parts = given if isinstance(given, Sequence) and not isinstance(given, Number) else [given]
    if not 1 <= len(parts) <= limits.LAYERS:
        raise InputError(f"--widths: give from 1 to {limits.LAYERS:,} hidden widths, as in 64,64")
    widths = tuple(read_integer(part, "--widths", 1) for part in parts)
    if max(widths) > 10**limits.WIDTH_EXPONENT:
        raise InputError(f"--widths: keep each width within 1e{limits.WIDTH_EXPONENT}")
    return widths


def _refuse_ends(layers: tuple[int, ...], inputs: int, is_joined: bool) -> None:
    """DeepXDE's list of layers, such as [2] + [20]*3 + [1], starts with the inputs and ends with the outputs."""
    first, *middle, last = layers
    starts_so = bool(middle) and (first == inputs or 2 * first <= min(middle))
    ends_so = last == 1 or (bool(middle) and 2 * last <= min(middle))
    if (starts_so and ends_so) or (is_joined and (last == 1 or (first == inputs and bool(middle)))):
        hidden = ",".join(map(count_text, layers[starts_so:-1]))
        raise InputError(
            f"--widths: this may list the inputs or the outputs too; give the hidden layers alone, as in "
            f"--widths {hidden}, or add --depth {min(len(layers), limits.DEPTH)} if all of these are hidden"
        )


def bound(
    *,
    N: NumberLike | None = None,
    s: NumberLike | None = None,
    widths: NumberLike | Sequence[NumberLike] | None = None,
    residual: bool | None = None,
    method: NamesLike = None,
    delta: NumberLike | None = None,
    depth: NumberLike | None = None,
    timeout: NumberLike | None = None,
    **target: Unpack[SizedOptions],
) -> Comparison:
    """The error, or the `residual`, that each method guarantees at this N and s, or within these hidden widths."""
    if (widths is None) == (N is None and s is None):
        raise InputError("give either --N and --s, as in --N 4 --s 15, or --widths, as in --widths 64,64")
    cells = None if N is None else read_integer(N, "--N", 1)
    order = None if s is None else read_integer(s, "--s", 1, limits.SEARCHED_ORDER)
    layers = None if widths is None else _read_widths(widths)
    with within_seconds(read_sizing_seconds(timeout)):
        problem = (
            read_residual_problem(None, None, **target)
            if read_flag(residual, "--residual")
            else read_any_problem(**target)
        )
        if layers and len(layers) > 1 and (depth is None or read_depth(depth) != min(len(layers), limits.DEPTH)):
            _refuse_ends(layers, len(problem.box.inputs), bool(re.search(r"\+\s*\[\s*\d+\s*\]\s*$", str(widths))))
        if layers and depth is None:
            depth = max(DEFAULT_DEPTH, min(len(layers), limits.DEPTH))
        methods = choose_methods(problem, method, delta, depth)
        if layers:
            return compare(methods, lambda each: each.within(layers))._replace(widths=layers)
        return compare(methods, lambda each: each.at(cells, order))
