"""`size` and `bound`."""

from __future__ import annotations

import re
from collections.abc import Sequence
from typing import Unpack

from tanhbound import limits
from tanhbound.errors import InputError
from tanhbound.formulas.numbers import Number, NumberLike, read_integer, read_tolerance
from tanhbound.problem.problem import ProblemOptions, read_problem
from tanhbound.sizing.comparison import (
    MOST_DEPTH,
    Comparison,
    NamesLike,
    choose_methods,
    compare,
    compare_widths,
    read_max_width,
)
from tanhbound.sizing.method import DEFAULT_DEPTH


def size(
    eps: NumberLike,
    *,
    method: NamesLike = None,
    delta: NumberLike | None = None,
    depth: NumberLike | None = None,
    max_width: NumberLike | None = None,
    **target: Unpack[ProblemOptions],
) -> Comparison:
    """The narrowest network that each method proves to meet the tolerance."""
    tolerance, budget = read_tolerance(eps), read_max_width(max_width)
    return compare_widths(choose_methods(read_problem(**target), method, delta, depth), tolerance, budget)


def _read_widths(given: NumberLike | Sequence[NumberLike]) -> tuple[int, ...]:
    if isinstance(given, str):
        given = re.split(r"\s*,\s*|\s+", given.strip().strip("[]()").strip())
    parts = given if isinstance(given, Sequence) and not isinstance(given, Number) else [given]
    if not 1 <= len(parts) <= limits.LAYERS:
        raise InputError(f"--widths: give from 1 to {limits.LAYERS:,} hidden widths, as in 64,64")
    widths = tuple(read_integer(part, "--widths", 1) for part in parts)
    if max(widths) > 10**limits.WIDTH_EXPONENT:
        raise InputError(f"--widths: keep each width within 1e{limits.WIDTH_EXPONENT}")
    return widths


def bound(
    *,
    N: NumberLike | None = None,
    s: NumberLike | None = None,
    widths: NumberLike | Sequence[NumberLike] | None = None,
    method: NamesLike = None,
    delta: NumberLike | None = None,
    depth: NumberLike | None = None,
    **target: Unpack[ProblemOptions],
) -> Comparison:
    """The error that each method guarantees at the given N and s, or at best within the given hidden widths."""
    if (widths is None) == (N is None and s is None):
        raise InputError("give either --N and --s, as in --N 4 --s 15, or --widths, as in --widths 64,64")
    cells = None if N is None else read_integer(N, "--N", 1)
    order = None if s is None else read_integer(s, "--s", 1, limits.SEARCHED_ORDER)
    layers = None if widths is None else _read_widths(widths)
    if layers and depth is None:
        depth = max(DEFAULT_DEPTH, min(len(layers), MOST_DEPTH))
    methods = choose_methods(read_problem(**target), method, delta, depth)
    if layers:
        return compare(methods, lambda each: each.within(layers))._replace(widths=layers)
    return compare(methods, lambda each: each.at(cells, order))
