"""`Route`: one bound on a polynomial's error, as a function of s."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from functools import lru_cache

from tanhbound import limits
from tanhbound.arithmetic.real import Real, smallest
from tanhbound.problem.problem import Problem
from tanhbound.problem.targets import Stretch
from tanhbound.proofs.theorems.method import CACHE_SIZE

_FIRST_CHECKPOINT = 63


class Route:
    """It holds on `stretches(top)`, the ranges of s up to `top` on each of which it rises and then falls.

    `decay` is its power of 1/s, where it falls so slowly that s may have thousands of digits.
    """

    def __init__(
        self,
        bound: Callable[[int], Real],
        stretches: Callable[[int | None], Iterator[Stretch]],
        decay: int = 0,
    ) -> None:
        self.bound, self.stretches, self.decay = lru_cache(CACHE_SIZE)(bound), stretches, decay

    def holds_at(self, smoothness: int) -> bool:
        return any(high == smoothness for _, high in self.stretches(smoothness))


def falling_route(bound: Callable[[int], Real], lowest: int, decay: int = 0) -> Route:
    def stretches(top: int | None) -> Iterator[Stretch]:
        # A range with no end is marked by an end of 0.
        high = (top or 0) if decay else min(top or limits.SEARCHED_ORDER, limits.SEARCHED_ORDER)
        if not high or high >= lowest:
            yield lowest, high

    return Route(bound, stretches, decay)


def seminorm_route(problem: Problem, bound: Callable[[int], Real]) -> Route:
    """A bound that holds at each s > k at which the target has a known B_s."""
    target = problem.target

    def stretches(top: int | None) -> Iterator[Stretch]:
        checkpoint: float = _FIRST_CHECKPOINT
        for low, high in target.stretches(problem.k, problem.box.radius):
            if top is not None and low > top:
                return
            if low > (checkpoint := max(checkpoint, target.patience)):
                # Higher orders of a formula are costly to bound, and past a singularity's reach, useless.
                earlier = max((low - 1) // 2, problem.k + 1)
                if not route.bound(low - 1).certainly_below(route.bound(earlier)):
                    return
                checkpoint = 2 * checkpoint + 1
            yield low, min(high, top or high)

    route = Route(bound, stretches)
    return route


def series_route(problem: Problem) -> Route:
    """The target's own coefficients. Each s takes the coarsest series that is sharp there, or else the finest."""
    # From that order on a polynomial has nothing to cut off, and no series would ever be sharp.
    vanishing = problem.target.vanishing_order(problem.k)

    def stretches(top: int | None) -> Iterator[Stretch]:
        low, last = problem.k + 1, 0
        if vanishing and (top := min(top or vanishing, vanishing - 1)) < low:
            return
        for series in problem.target.chebyshev_series(problem.k):
            last = max(low, series.full_order)
            if low <= (high := min(series.sharp_order, top or series.sharp_order)):
                yield low, high
                low = high + 1
            if top is not None and low > top:
                return
        if last and low <= (high := top or last):
            yield low, high

    def bound(smoothness: int) -> Real:
        errors = []
        for series in problem.target.chebyshev_series(problem.k):
            errors.append(series.error(smoothness))
            if smoothness <= series.sharp_order:
                break
        return smallest(errors)

    return Route(bound, stretches)


def ellipse_route(problem: Problem, bound: Callable[[int], Real]) -> Route:
    """A bound from the target's ellipses. It cannot beat a sharp series, so it starts where those end."""
    vanishing = problem.target.vanishing_order(problem.k)

    def stretches(top: int | None) -> Iterator[Stretch]:
        low, high = problem.k + 1, min(top or limits.SEARCHED_ORDER, limits.SEARCHED_ORDER)
        high = min(high, vanishing - 1) if vanishing else high
        ladder = problem.target.chebyshev_series(problem.k)
        while low <= high and (series := next(ladder, None)):
            low = max(low, series.sharp_order + 1)
        if low <= high and problem.target.ellipses():
            yield low, high

    return Route(bound, stretches)
