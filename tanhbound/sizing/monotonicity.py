"""That widths and bounds are monotone, and above the floor, tested on a grid by enclosures."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from functools import cmp_to_key, partial
from itertools import islice, pairwise, product
from typing import Any, NamedTuple

from tanhbound import limits
from tanhbound.arithmetic.integers import first_true
from tanhbound.errors import InputError, NotApplicableError
from tanhbound.problem.problem import Problem
from tanhbound.problem.reading.numbers import Number
from tanhbound.problem.targets import SmoothClass
from tanhbound.proofs.theorems.floor import Floor, floor_of
from tanhbound.proofs.theorems.method import Guarantee, Method, Theorem
from tanhbound.proofs.theorems.norms import require_largest_error
from tanhbound.sizing.comparison import choose_methods
from tanhbound.sizing.sweeps import SweepGrid
from tanhbound.theory.counts import monomial_count

PROPERTIES = ("width-vs-eps", "width-vs-d", "width-vs-k", "width-vs-a", "bound-vs-N", "bound-vs-s", "size-vs-floor")
_DEFAULT_RUN = 12
_DEFAULT_OTHERS = 3
_FARTHEST_CELLS = 10**300
_FARTHEST_LISTED_ORDER = 255


class Case(NamedTuple):
    """One point of the grid, and the guarantee there."""

    problem: Problem
    eps: Number | None
    guarantee: Guarantee


class Counterexample(NamedTuple):
    """Two neighbouring cases in the wrong order. A bound that only rises over a hump `falls_from` there.

    If a case is below its `floor`, it stands for both.
    """

    before: Case
    after: Case
    falls_from: int | None = None
    floor: Floor | None = None


class Property(NamedTuple):
    name: str
    cases: int
    counterexample: Counterexample | None
    undecided: int

    @property
    def ok(self) -> bool:
        return self.counterexample is None and not self.undecided

    @property
    def verdict(self) -> str:
        if self.counterexample or self.undecided:
            return "FAILS" if self.counterexample else f"undecided in {self.undecided:,}"
        return "holds" if self.cases else "nothing to compare on this grid"

    def __bool__(self) -> bool:
        return self.ok


class CheckReport(NamedTuple):
    """`grid` holds the options, given or default, that span what was checked."""

    grid: Mapping[str, object]
    properties: tuple[Property, ...]

    @property
    def ok(self) -> bool:
        return all(each.ok for each in self.properties)

    def __bool__(self) -> bool:
        return self.ok

    def __repr__(self) -> str:
        return f"CheckReport({'; '.join(f'{each.name}: {each.verdict}' for each in self.properties)})"


class _Ladder(NamedTuple):
    """Cases in the order in which the property says that they go one way."""

    cases: Iterable[Case | None]
    hump_end: Callable[[Guarantee], int | None] = lambda after: None


def free_parameters(case: Case) -> int:
    """What a guarantee's network depends on: its polynomial's coefficients if it imitates one, and else its weights."""
    row = case.guarantee
    return row.parameters if row.N or row.dtype else min(row.parameters, monomial_count(row.s - 1, case.problem.d + 1))


def _ascending(numbers: Iterable[Number]) -> list[Number]:
    def order(first: Number, second: Number) -> int:
        return first.value.compare(second.value) or 0

    return sorted(numbers, key=cmp_to_key(order))


def _case(method: Method, eps: Number | None, cells: int | None = None, order: int | None = None) -> Case | None:
    try:
        method.check_suited()
        return Case(method.problem, eps, method.narrowest(eps.value) if eps else method.at(cells, order))
    except NotApplicableError:
        return None


def _hump_end(at: Callable[[int], Case | None], start: int, farthest: int) -> int | None:
    """The least value from `start` on at which the bound has stopped rising."""

    def falls(place: int) -> bool:
        here, after = at(place), at(place + 1)
        bits = 2 * place.bit_length() + 128
        return not (here and after and here.guarantee.error_bound.certainly_below(after.guarantee.error_bound, bits))

    end = first_true(falls, start, farthest)
    return end if end <= farthest and at(end + 1) else None


class Checker:
    def __init__(self, grid: SweepGrid, cells: Sequence[int] | None, orders: Sequence[int] | None) -> None:
        self.grid, self.cells, self.orders = grid, cells, orders
        for_bounds = len(cells or range(_DEFAULT_RUN)) * len(orders or range(_DEFAULT_RUN))
        if (size := grid.problem_count * len(grid.depth) * max(len(grid.eps), for_bounds)) > limits.CHECK_CASES:
            raise InputError(f"the grid has {size:,} points, past the limit of {limits.CHECK_CASES:,}; shorten a range")
        self.axes: list[list[Any]] = [
            sorted(set(grid.d), key=lambda d: d or 0),
            sorted(set(grid.k), key=lambda k: k or 0),
            _ascending(a for a in grid.a if a) or [None],
            grid.depth,
        ]
        self.eps = _ascending(grid.eps)[::-1]
        self._rows: dict[tuple[int, ...], dict[str, list[Case | None]]] = {}

    def _places(self) -> Iterator[tuple[int, ...]]:
        return product(*(range(len(axis)) for axis in self.axes))

    def _methods(self, place: tuple[int, ...]) -> list[Method]:
        dimension, order, frequency, depth = (axis[index] for axis, index in zip(self.axes, place, strict=True))
        problem = self.grid.problem(dimension, order, frequency)
        require_largest_error(problem, "check")
        return choose_methods(problem, self.grid.method, self.grid.delta, depth)

    def _sized(self, place: tuple[int, ...]) -> dict[str, list[Case | None]]:
        if place not in self._rows:
            self._rows[place] = {each.name: [_case(each, eps) for eps in self.eps] for each in self._methods(place)}
        return self._rows[place]

    def _width_chains(self, varied: str) -> Iterator[_Ladder]:
        for place in self._places():
            if varied == "eps":
                yield from map(_Ladder, self._sized(place).values())
            elif place[axis := "dka".index(varied)] == 0:
                line = [self._sized((*place[:axis], step, *place[axis + 1 :])) for step in range(len(self.axes[axis]))]
                for name in line[0]:
                    yield from map(_Ladder, zip(*(rows[name] for rows in line), strict=True))

    def _bound_chains(self, method: Theorem, varied: str) -> Iterator[_Ladder]:
        try:
            lowest = method.lowest_order()
        except NotApplicableError:
            return
        target = method.problem.target
        if varied == "N" and method.has_cells:
            known = (
                order
                for low, high in target.stretches(method.problem.k, method.problem.box.radius)
                for order in range(low, high + 1)
            )
            for order in self.orders or islice(known, _DEFAULT_OTHERS):
                at = partial(_case, method, None, order=order)
                yield self._bound_chain(at, self.cells, method.least_cells, _FARTHEST_CELLS, lambda after: after.N or 0)
        elif varied == "s":
            farthest = limits.SEARCHED_ORDER if isinstance(target, SmoothClass) else _FARTHEST_LISTED_ORDER
            usual = range(method.least_cells, method.least_cells + _DEFAULT_OTHERS)
            for cells in (self.cells or usual) if method.has_cells else (None,):
                yield self._bound_chain(
                    partial(_case, method, None, cells), self.orders, lowest, farthest, lambda after: after.s
                )

    @staticmethod
    def _bound_chain(
        at: Callable[[int], Case | None],
        given: Sequence[int] | None,
        least: int,
        farthest: int,
        place: Callable[[Guarantee], int],
    ) -> _Ladder:
        if given is None:
            start = _hump_end(at, least, farthest) or least
            given = range(start, start + _DEFAULT_RUN)
        return _Ladder(map(at, given), lambda after: _hump_end(at, max(least, place(after) - 1), farthest))

    def _above_the_floor(self, name: str) -> Property:
        cases = 0
        for case in filter(
            None, (case for place in self._places() for row in self._sized(place).values() for case in row)
        ):
            assert case.eps
            if floor := floor_of(case.problem, case.eps.value, len(case.guarantee.widths)):
                cases += 1
                if free_parameters(case) < floor.parameters:
                    return Property(name, cases, Counterexample(case, case, floor=floor), 0)
        return Property(name, cases, None, 0)

    def check(self, name: str) -> Property:
        quantity, varied = name.split("-vs-")
        if varied == "floor":
            return self._above_the_floor(name)
        chains = self._width_chains(varied)
        if quantity == "bound":
            chains = (
                chain
                for place in self._places()
                for each in self._methods(place)
                if isinstance(each, Theorem)
                for chain in self._bound_chains(each, varied)
            )
        cases = undecided = 0
        for chain in chains:
            for before, after in pairwise(filter(None, chain.cases)):
                cases += 1
                first, second = before.guarantee, after.guarantee
                if quantity == "width":
                    rise: int | None = first.width - second.width
                else:
                    rise = second.error_bound.compare(first.error_bound, 2 * (second.N or 0).bit_length())
                undecided += rise is None
                if rise is not None and rise > 0:
                    return Property(name, cases, Counterexample(before, after, chain.hump_end(second)), undecided)
        return Property(name, cases, None, undecided)
