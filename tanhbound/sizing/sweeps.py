"""`size` over a grid, a row at a time."""

from __future__ import annotations

import math
from collections.abc import Iterator
from typing import Any, TypedDict

from tanhbound import limits
from tanhbound.arithmetic.turns import turn
from tanhbound.problem.norms import read_measure
from tanhbound.problem.problem import Problem
from tanhbound.problem.reading.axes import RangesLike
from tanhbound.problem.reading.choices import NamesLike
from tanhbound.problem.reading.inputs import PairsLike
from tanhbound.problem.reading.numbers import Number, NumberLike
from tanhbound.problem.reading.options import (
    ClassOptions,
    EquationOptions,
    FloatOptions,
    ProblemReader,
    is_given,
    read_problem,
)
from tanhbound.proofs.theorems.method import DEFAULT_DEPTH
from tanhbound.sizing import grids
from tanhbound.sizing.comparison import Comparison, choose_methods, compare_widths, read_max_width, within_seconds
from tanhbound.sizing.grids import Values, ValuesLike


class SharedOptions(ClassOptions, FloatOptions, total=False):
    """The options of a target that a grid does not vary."""

    f: str | None
    let: PairsLike | None
    domain: RangesLike | None
    norm: str | None
    relative: bool | None
    pointwise: bool | None


class GridAxes(TypedDict, total=False):
    d: ValuesLike | None
    k: ValuesLike | None
    a: ValuesLike | None
    depth: ValuesLike | None
    points: NumberLike | None


class GridOptions(SharedOptions, GridAxes, total=False):
    method: NamesLike
    delta: NumberLike | None


class SweepOptions(GridOptions, EquationOptions, total=False):
    """With the equations whose solution is the target."""


class SweepGrid:
    """Tolerances, and the problems that d, k and a span, and the depths."""

    def __init__(self, eps: ValuesLike, options: GridOptions, read: ProblemReader = read_problem) -> None:
        self._read = read
        self._shared: dict[str, Any] = {name: value for name, value in options.items() if is_given(value)}
        varied = (self._shared.pop(name, None) for name in ("points", "d", "k", "a", "method", "delta"))
        points, dimensions, orders, frequencies, self.method, self.delta = varied
        self.norm: str | None = self._shared.get("norm")
        self.eps = grids.tolerances(eps, points)
        self.d: list[int] | list[None] = [None]
        if dimensions is not None:
            self.d = list(grids.integers(dimensions, "--d", 1, limits.DIMENSION))
        self.k: list[int] | list[None] = [None]
        if orders is not None:
            self.k = list(grids.integers(orders, "--k", 0, limits.DERIVATIVE_ORDER))
        self.depth = list(grids.integers(self._shared.pop("depth", DEFAULT_DEPTH), "--depth", 1, limits.DEPTH))
        self.a: Values[Number] | list[None] = [None] if frequencies is None else grids.frequencies(frequencies, points)

    @property
    def problem_count(self) -> int:
        return len(self.d) * len(self.k) * len(self.a)

    def problem(self, dimension: int | None, order: int | None, frequency: Number | None) -> Problem:
        with turn():
            return self._read(**self._shared, d=dimension, k=order, a=frequency)

    def problems(self) -> Iterator[Problem]:
        return (self.problem(d, k, a) for d in self.d for k in self.k for a in self.a)


class Sweep:
    """An iterable of one `Comparison` for each point of a grid, with the tolerance varying fastest."""

    def __init__(self, grid: SweepGrid, max_width: NumberLike | None, seconds: float = math.inf) -> None:
        self.grid, self._max_width, self._seconds = grid, read_max_width(max_width), seconds
        # Bad options must be refused before the first row.
        with within_seconds(seconds):
            self._first = next(grid.problems())
            choose_methods(self._first, grid.method, grid.delta)
        for dimension in grid.d[1:]:
            grid.problem(dimension, grid.k[0], next(iter(grid.a)))
        for order in grid.k[1:]:
            read_measure({"k": order, "norm": grid.norm, "pointwise": self._first.pointwise})

    def __len__(self) -> int:
        return self.grid.problem_count * len(self.grid.depth) * len(self.grid.eps)

    def __iter__(self) -> Iterator[Comparison]:
        grid = self.grid
        for choices in ((d, k, a) for d in grid.d for k in grid.k for a in grid.a):
            problem = self._first if grid.problem_count == 1 else None
            for depth in grid.depth:
                methods = None
                for eps in grid.eps:
                    with turn(), within_seconds(self._seconds):
                        problem = problem or grid.problem(*choices)
                        methods = methods or choose_methods(problem, grid.method, grid.delta, depth)
                        row = compare_widths(methods, eps, self._max_width)
                    if row.out_of_time:  # Work that was broken off is not built on.
                        problem = methods = None
                    yield row
