"""Methods whose one hidden layer imitates one polynomial, and the search over their s."""

from __future__ import annotations

from abc import abstractmethod
from collections.abc import Callable, Iterator, Sequence
from functools import cached_property, lru_cache, partial

from tanhbound import limits
from tanhbound.arithmetic.printing import count_text
from tanhbound.arithmetic.real import Real, smallest
from tanhbound.errors import NotApplicableError
from tanhbound.problem.targets import Stretch
from tanhbound.sizing.method import CACHE_SIZE, Estimate, Method, rooms
from tanhbound.sizing.search import crossing, first_true, last_true
from tanhbound.theory.appendix import taylor_factor

_FIRST_CHECKPOINT = 63


class Route:
    """One bound on a polynomial's error, as a function of s.

    It holds on `stretches(top)`, the ranges of s up to `top` on each of which it rises and then falls.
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


class OneLayerMethod(Method):
    has_cells = False
    _last_order: int | None = None

    @abstractmethod
    def _routes(self) -> list[Route]:
        """The bounds of which the method takes the least, the quickest to search first."""

    @cached_property
    def routes(self) -> list[Route]:
        return self._routes()

    def seminorm_route(self, factor: Callable[[int], Real]) -> Route:
        """The bound B_s·factor(s)."""
        target = self.problem.target

        def stretches(top: int | None) -> Iterator[Stretch]:
            checkpoint: float = _FIRST_CHECKPOINT
            for low, high in target.stretches(self.problem.k, self.problem.box.radius):
                if top is not None and low > top:
                    return
                if low > (checkpoint := max(checkpoint, target.patience)):
                    # Higher orders of a formula are costly to bound, and past a singularity's reach, useless.
                    earlier = max((low - 1) // 2, self.problem.k + 1)
                    if not route.bound(low - 1).certainly_below(route.bound(earlier)):
                        return
                    checkpoint = 2 * checkpoint + 1
                yield low, min(high, top or high)

        route = Route(lambda smoothness: self.seminorm(smoothness) * factor(smoothness), stretches)
        return route

    def taylor_route(self) -> Route:
        return self.seminorm_route(partial(taylor_factor, self.problem.box.radius, self.problem.k))

    def _estimate(self, cells: int, smoothness: int) -> Estimate:
        bounds = [route.bound(smoothness) for route in self.routes if route.holds_at(smoothness)]
        return self.with_slack(smallest(bounds) if bounds else self.routes[-1].bound(smoothness))

    def _least_order(self, route: Route, tolerance: Real, top: int | None) -> int | None:
        def meets(smoothness: int) -> bool:
            return self.with_slack(route.bound(smoothness)).meets(tolerance, smoothness)

        for low, high in route.stretches(top):
            if meets(low):
                return low
            if not high or meets(high):
                guess = high if top == high else self._last_order
                if route.decay:
                    guess = crossing(lambda each: self.with_slack(route.bound(each)).bound, tolerance, low, route.decay)
                return first_true(meets, low, high or None, guess)
        return None

    def _narrowest(self, tolerance: Real) -> tuple[int, int]:
        best = None
        for route in self.routes:
            if best != self.lowest_order():
                best = self._least_order(route, tolerance, best and best - 1) or best
        if best is None:
            top = max(high for route in self.routes for _, high in route.stretches(None))
            raise NotApplicableError(f"its bound misses the tolerance at every s up to {count_text(top)}")
        self._last_order = best
        return 1, best

    def _best_within(self, widths: Sequence[int]) -> tuple[int, int] | None:
        ((room,),) = rooms(widths, self.problem.d, 1)
        top = last_true(lambda order: self.widths(1, order)[0] <= room, 1, None)
        best: tuple[Real, int] | None = None
        for route in self.routes if top else ():
            for order in (end for stretch in route.stretches(top) for end in stretch):
                if best is None or route.bound(order).certainly_below(best[0]):
                    best = route.bound(order), order
        return best and (1, best[1])
