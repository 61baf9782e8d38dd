"""Methods that cut the box into N cells a side, and the search over their (N, s).

A bound may rise with N, and with s within one stretch, before it falls. So its least value on a
rectangle of (N, s) is at a corner, and branch and bound finds the true optimum.
"""

from __future__ import annotations

import math
from abc import abstractmethod
from collections import deque
from collections.abc import Callable, Iterator, Sequence
from functools import cached_property, lru_cache, partial
from typing import Self

from tanhbound.arithmetic.integers import crossing, first_true, last_true, rough_crossing
from tanhbound.arithmetic.real import Real
from tanhbound.errors import NotApplicableError
from tanhbound.problem.problem import Problem
from tanhbound.problem.targets import Stretch
from tanhbound.proofs.theorems.method import CACHE_SIZE, Guarantee, Theorem, rooms
from tanhbound.theory.counts import parameter_count
from tanhbound.theory.localised import Span, active_cells, fewest_active_cells

# K wobbles with N over about 1/(the support's side) steps; this many are looked at.
_WOBBLE_STEPS = 4096
_MOST_BRANCHES = 3000
# An N of more bits than this moves too far from one question to the next to serve as a guess.
_GUESS_BITS = 20
_ROUGH_CELL_BITS = 256

Rank = tuple[int, int, int]


class CellMethod(Theorem):
    """A theorem with a polynomial on each of N^d cells."""

    has_cells = True
    _last_answer: tuple[int, int] | None = None

    @abstractmethod
    def layers(self, cells: int, smoothness: int, active: int) -> tuple[int, ...]:
        """The hidden widths when `active` cells have a polynomial that is not zero."""

    @abstractmethod
    def stretches(self) -> Iterator[Stretch]:
        """Rising ranges of s, on each of which the bound rises and then falls."""

    def rough_log_bound(self, cells: int, smoothness: int) -> float:
        """A quick figure below the logarithm of the bound. It only spares the search some sizes that fail."""
        return -math.inf

    @cached_property
    def support(self) -> tuple[Span, ...] | None:
        return self.problem.unit_support()

    def widths(self, cells: int, smoothness: int) -> tuple[int, ...]:
        active = active_cells(cells, self.support) if self.support else cells**self.problem.d
        return self.layers(cells, smoothness, active)

    def floor_widths(self, cells: int, smoothness: int) -> tuple[int, ...]:
        """Widths at most the true ones that never fall as N or s grows."""
        if self.support:
            return self.layers(cells, smoothness, fewest_active_cells(cells, self.support))
        return self.widths(cells, smoothness)

    def rank(self, widths: tuple[int, ...], smoothness: int) -> Rank:
        return max(widths), parameter_count(self.problem.d, widths), smoothness

    @cached_property
    def floor_rank(self) -> Callable[[int, int], Rank]:
        return lru_cache(CACHE_SIZE)(lambda cells, order: self.rank(self.floor_widths(cells, order), order))

    @cached_property
    def most_cells(self) -> Callable[[int, Rank, int], int]:
        """The greatest N at which an s could beat a rank, given a guess. A sweep asks the same again and again."""

        def search(smoothness: int, rank: Rank, guess: int) -> int:
            return last_true(lambda cells: self.floor_rank(cells, smoothness) < rank, self.least_cells, None, guess)

        return lru_cache(CACHE_SIZE)(search)

    def _narrowest(self, tolerance: Real) -> tuple[int, int]:
        self._last_answer = _NarrowestSearch(self, tolerance, self._last_answer).run()
        return self._last_answer

    def _best_within(self, widths: Sequence[int]) -> tuple[int, int] | None:
        search = _AccuracySearch(self)
        for room in rooms(widths, self.problem.d, self.hidden_layers):
            search.run(room)
        return search.best


def _bisect(stretch: Stretch, promising: Callable[[int, int], bool], visit: Callable[[int], None]) -> None:
    """Visits every s of the stretch that is not ruled out with a range around it, coarse to fine."""
    queue = deque([stretch])
    while queue:
        low, high = queue.popleft()
        if low == high:
            visit(low)
        elif low < high and promising(low, high):
            middle = (low + high) // 2
            visit(middle)
            queue += [(low, middle - 1), (middle + 1, high)]


def _as_guess(cells: int) -> int | None:
    return cells if cells.bit_length() <= _GUESS_BITS else None


class _NarrowestSearch:
    """Finds the (N, s) of least rank that meets the tolerance. `hint` is the answer for another tolerance."""

    def __init__(self, method: CellMethod, tolerance: Real, hint: tuple[int, int] | None) -> None:
        self.method, self.tolerance, self.fewest = method, tolerance, method.least_cells
        self.log_tolerance = tolerance.log_estimate()
        # A sweep's last answer is a good start, unless the tolerance has jumped far past it.
        if hint and self.meets(hint[1], 2 * hint[0]):
            self.start(hint[1], _as_guess(hint[0]))
        else:
            self.start(self.rough_order())

    def bound(self, smoothness: int, cells: int) -> Real:
        return self.method.estimate(cells, smoothness).bound

    def meets(self, smoothness: int, cells: int) -> bool:
        if self.method.rough_log_bound(cells, smoothness) > self.log_tolerance:
            return False
        return self.method.estimate(cells, smoothness).meets(self.tolerance, cells)

    def meets_up_to(self, smoothness: int, most: int) -> bool:
        # Only (74) can rise with N, and so be met at the fewest cells but not at the most.
        return self.meets(smoothness, most) or (self.method.problem.k > 0 and self.meets(smoothness, self.fewest))

    def least_cells(self, smoothness: int, guess: int | None = None) -> int:
        if self.meets(smoothness, self.fewest):
            return self.fewest
        decay = smoothness - self.method.problem.k
        guess = guess or crossing(partial(self.bound, smoothness), self.tolerance, self.fewest, decay)
        return first_true(partial(self.meets, smoothness), self.fewest, None, guess)

    def start(self, smoothness: int, guess: int | None = None) -> None:
        cells = self.least_cells(smoothness, guess)
        self.best = cells, smoothness
        self.best_rank = self.method.rank(self.method.widths(cells, smoothness), smoothness)

    def ladder(self) -> Iterator[int]:
        """Admissible orders, each about twice the last."""
        order = high = 0
        for low, high in self.method.stretches():
            while (order := max(order, low)) <= high:
                yield order
                order *= 2
        yield high

    def rough_order(self) -> int:
        """An s near the best, found without solving for a huge N exactly."""
        method, best = self.method, None
        for order in self.ladder():
            if best and method.floor_widths(self.fewest, order)[0].bit_length() > best[0]:
                break
            cells = rough_crossing(partial(self.bound, order), self.tolerance, self.fewest, order - method.problem.k)
            # The widths of a huge N are slow to multiply out, and only their length matters here.
            dropped = max(0, cells.bit_length() - _ROUGH_CELL_BITS)
            width = max(method.floor_widths(cells >> dropped, order))
            trial = width.bit_length() + dropped * method.problem.d, width, order
            if best and trial > best and cells == self.fewest:
                break
            best = min(trial, best or trial)
            if not dropped and method.floor_widths(self.fewest, 2 * order)[0] > width:
                break
        assert best is not None
        return best[2]

    def most_cells(self, smoothness: int) -> int:
        """The greatest N at which this s could still beat the best."""
        return self.method.most_cells(smoothness, self.best_rank, self.best[0])

    def promising(self, low: int, high: int) -> bool:
        most = self.most_cells(low)
        return most >= self.fewest and any(self.meets_up_to(order, most) for order in (high, low))

    def visit(self, smoothness: int) -> None:
        if (most := self.most_cells(smoothness)) < self.fewest or not self.meets_up_to(smoothness, most):
            return
        first = self.least_cells(smoothness, _as_guess(most))
        for cells in range(first, min(most, first + _WOBBLE_STEPS) + 1):
            if self.method.floor_rank(cells, smoothness) >= self.best_rank:
                break
            rank = self.method.rank(self.method.widths(cells, smoothness), smoothness)
            if rank < self.best_rank and self.meets(smoothness, cells):
                self.best, self.best_rank = (cells, smoothness), rank

    def could_win(self, smoothness: int) -> bool:
        return self.method.floor_rank(self.fewest, smoothness) < self.best_rank

    def run(self) -> tuple[int, int]:
        for low, high in self.method.stretches():
            if low == high == self.best[1] and not self.method.support:
                continue
            if not self.could_win(low):
                break
            # A power of two as the end makes a sweep ask about the same orders again.
            top = low
            while top < high and self.could_win(top):
                top = min(high, 1 << top.bit_length())
            _bisect((low, top), self.promising, self.visit)
        return self.best


class _AccuracySearch:
    """`best` is the (N, s) of least bound that fits in any room that it has been `run` on."""

    def __init__(self, method: CellMethod) -> None:
        self.method, self.fewest = method, method.least_cells
        self.best: tuple[int, int] | None = None

    def fits(self, widths: tuple[int, ...]) -> bool:
        return all(map(int.__le__, widths, self.room))

    def most_cells(self, smoothness: int) -> int:
        floor, guess = self.method.floor_widths, self.best[0] if self.best else None
        return last_true(lambda cells: self.fits(floor(cells, smoothness)), self.fewest, None, guess)

    def improves(self, cells: int, smoothness: int) -> bool:
        estimate = self.method.estimate
        return not self.best or estimate(cells, smoothness).bound.certainly_below(estimate(*self.best).bound)

    def promising(self, low: int, high: int) -> bool:
        self.branches += 1
        corners = ((cells, order) for cells in (self.most_cells(low), self.fewest) for order in (high, low))
        return self.branches <= _MOST_BRANCHES and any(self.improves(*corner) for corner in corners)

    def visit(self, smoothness: int) -> None:
        every = range(self.fewest, self.most_cells(smoothness) + 1)
        for from_one_end in (every[::-1][:_WOBBLE_STEPS], every[:_WOBBLE_STEPS]):
            fitting = (cells for cells in from_one_end if self.fits(self.method.widths(cells, smoothness)))
            if (cells := next(fitting, None)) and self.improves(cells, smoothness):
                self.best = cells, smoothness

    def run(self, room: tuple[int, ...]) -> None:
        self.room, self.branches = room, 0
        for low, high in self.method.stretches():
            top = last_true(lambda order: self.fits(self.method.floor_widths(self.fewest, order)), low, high)
            if top < low:
                break
            _bisect((low, top), self.promising, self.visit)


class FirstOrderMethod(CellMethod):
    """A method for Lipschitz targets: s = 1, and k = 0."""

    @classmethod
    def shown_by_default(cls, problem: Problem) -> bool:
        return problem.target.finite_smoothness and problem.target.seminorm(1) is not None

    def stretches(self) -> Iterator[Stretch]:
        yield 1, 1

    def lowest_order(self) -> int:
        if self.problem.k:
            raise NotApplicableError("it bounds values only, so it needs k = 0")
        if self.problem.target.seminorm(1) is None:
            raise NotApplicableError("it needs a Lipschitz constant, and none is known for this target")
        return 1

    def for_tolerance(self, tolerance: Real) -> Self:
        return super().for_tolerance(tolerance) if self.problem.target.vanishing_order(0) == 1 else self

    def at(self, cells: int | None, smoothness: int | None) -> Guarantee:
        return super().at(cells, 1)

    def unit_lipschitz(self) -> Real:
        return self.problem.box.longest * self.seminorm(1)
