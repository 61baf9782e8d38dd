"""`sweep` and `check`."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from functools import partial
from typing import Any, Unpack

from tanhbound import limits
from tanhbound.api.problems import read_any_problem, read_residual_problem
from tanhbound.errors import InputError
from tanhbound.problem.reading.choices import NamesLike, read_names
from tanhbound.problem.reading.numbers import NumberLike
from tanhbound.problem.reading.options import TARGET_OPTIONS, SizedOptions, is_given
from tanhbound.sizing import grids
from tanhbound.sizing.batches import BadLine, answer_lines
from tanhbound.sizing.comparison import Comparison, read_sizing_seconds
from tanhbound.sizing.grids import ValuesLike
from tanhbound.sizing.monotonicity import PROPERTIES, Checker, CheckReport
from tanhbound.sizing.sweeps import GridOptions, Sweep, SweepGrid, SweepOptions


def sweep(
    eps: ValuesLike | None = None,
    *,
    max_residual: ValuesLike | None = None,
    max_width: NumberLike | None = None,
    timeout: NumberLike | None = None,
    **options: Unpack[SweepOptions],
) -> Sweep:
    """`size` over lists and ranges of `eps`, `d`, `k`, `a` and `depth`. Rows are found as they are asked for.

    Each has its own `timeout`. `max_residual` may take the place of `eps`.
    """
    if (values := eps if max_residual is None else max_residual) is None or (
        eps is not None and max_residual is not None
    ):
        raise InputError("--eps: give a range such as 1e-1..1e-12, or else one of --max-residual, or use --from")
    read = read_any_problem if max_residual is None else partial(read_residual_problem, None, None)
    return Sweep(SweepGrid(values, options, read), max_width, read_sizing_seconds(timeout))


def sweep_from(
    lines: Iterable[str],
    *,
    eps: NumberLike | None = None,
    method: NamesLike = None,
    delta: NumberLike | None = None,
    depth: NumberLike | None = None,
    max_width: NumberLike | None = None,
    timeout: NumberLike | None = None,
    **target: Unpack[SizedOptions],
) -> Iterator[Comparison | BadLine]:
    """`size` for each JSON Lines request. The keyword arguments are defaults that a request may replace."""
    defaults = {
        "eps": eps,
        "method": method,
        "delta": delta,
        "depth": depth,
        "max_width": max_width,
        "timeout": timeout,
    }
    return answer_lines(lines, {**defaults, **target}, read_any_problem)


def check(
    *,
    property: NamesLike = None,
    eps: ValuesLike | None = None,
    N: ValuesLike | None = None,
    s: ValuesLike | None = None,
    **options: Unpack[GridOptions],
) -> CheckReport:
    """Whether widths and bounds are monotone on a grid. An axis that is not given takes its default."""
    names = read_names(property, "--property", PROPERTIES) or PROPERTIES
    given = {name: value for name, value in {**options, "eps": eps, "N": N, "s": s}.items() if is_given(value)}
    defaults = {"eps": "1e-1..1e-12", "k": "0..2"}
    if not given.keys() & {"f", "domain", "support"}:
        defaults["d"] = "1..3"
    if not given.keys() & TARGET_OPTIONS:
        defaults["a"] = "pi,2*pi,4*pi"
    spanned: dict[str, Any] = defaults | given
    grid = SweepGrid(spanned["eps"], {name: spanned[name] for name in spanned.keys() - {"eps", "N", "s"}})  # type: ignore[arg-type]
    cells = None if N is None else sorted(set(grids.integers(N, "--N", 1, None)))
    orders = None if s is None else sorted(set(grids.integers(s, "--s", 1, limits.SEARCHED_ORDER)))
    checker = Checker(grid, cells, orders)
    properties = tuple(map(checker.check, names))
    if not any(each.cases for each in properties if each.name != "size-vs-floor" or len(names) == 1):
        raise InputError(f"{', '.join(names)}: the grid has no two points to compare; give a list or range to vary")
    return CheckReport(spanned, properties)
