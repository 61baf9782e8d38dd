"""The narrow theorem, with the five bounds E(s) of `docs/narrow.md`."""

from functools import partial

from tanhbound.arithmetic.real import Real, largest, smallest
from tanhbound.problem.targets import ListedTarget, SmoothClass
from tanhbound.sizing.one_layer import OneLayerMethod, Route, falling_route
from tanhbound.theory import polynomials
from tanhbound.theory.counts import narrow_width

# A formula that has more derivatives than this is served better by its ellipses.
_JACKSON_ORDERS = 63


class Narrow(OneLayerMethod):
    name = "narrow"
    source = "narrow theorem"

    def widths(self, cells: int, smoothness: int) -> tuple[int, ...]:
        return (narrow_width(self.problem.d, smoothness - 1),)

    def _routes(self) -> list[Route]:
        target, box, k = self.problem[:3]
        routes = [falling_route(self._ellipse_bound, k + 1)] if target.ellipses() else []
        if k == 0:
            routes.append(self.seminorm_route(polynomials.ChebyshevSum(box.longest, box.shares())))
        elif box.dimension == 1:
            routes.append(self.seminorm_route(partial(polynomials.chebyshev_derivative_factor, box.longest, k)))
        if box.dimension == 1 and isinstance(target, SmoothClass):
            routes.append(falling_route(partial(self._best_jackson_bound, target), k + 1))
        elif box.dimension == 1 and isinstance(target, ListedTarget):
            orders = target.orders if target.finite_smoothness else target.orders[: _JACKSON_ORDERS + 1]
            routes += [falling_route(partial(self._jackson_bound, r), r, r - k) for r in orders[::-1] if r > k]
        return [*routes, self.taylor_route()]

    def _jackson_bound(self, known_order: int, smoothness: int) -> Real:
        factor = polynomials.jackson_factor(self.problem.box.longest, self.problem.k, known_order, smoothness)
        return self.seminorm(known_order) * factor

    def _best_jackson_bound(self, target: SmoothClass, smoothness: int) -> Real:
        """One more order r multiplies the bound by (B_{r+1}/B_r)(πL/4)/(s−r), so stop where that reaches 1."""
        steady, rising = (polynomials.jackson_scale(self.problem.box.longest) * part for part in target.growth)
        turn = largest([0, (smoothness - steady) / (1 + rising)]).ceiling()
        return self._jackson_bound(min(smoothness, max(self.problem.k + 1, turn)), smoothness)

    def _ellipse_bound(self, smoothness: int) -> Real:
        target, box, k = self.problem[:3]
        return smallest(
            modulus
            * largest(
                (2 / box.shortest) ** order * polynomials.ellipse_tail(box.dimension, order, smoothness, ellipse)
                for order in range(k + 1)
            )
            for ellipse, modulus in target.ellipses()
        )
