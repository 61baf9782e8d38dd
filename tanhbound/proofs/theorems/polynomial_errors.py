"""E(s): the least proved error of a polynomial of degree below s. `docs/proofs/polynomials.md` numbers the bounds."""

from __future__ import annotations

from collections.abc import Iterator
from functools import cached_property, lru_cache, partial

from tanhbound.arithmetic.integers import crossing, first_true
from tanhbound.arithmetic.real import Real, largest, smallest
from tanhbound.problem.problem import Problem
from tanhbound.problem.targets import ListedTarget, SmoothClass
from tanhbound.proofs.theorems.method import SMALL_SEMINORM, Estimate, positive_seminorm, with_slack
from tanhbound.proofs.theorems.routes import Route, ellipse_route, falling_route, seminorm_route, series_route
from tanhbound.theory import polynomials
from tanhbound.theory.appendix import taylor_factor


class PolynomialErrors:
    """The least of several bounds on the W^{k,∞} error. `small_seminorm` takes the place of a zero seminorm."""

    def __init__(self, problem: Problem, small_seminorm: Real = SMALL_SEMINORM) -> None:
        self.problem, self._small_seminorm = problem, small_seminorm
        self._last_order: int | None = None
        # Methods that share these bounds ask the same question one after another.
        self.least_order = lru_cache(1)(self._least_order)
        self.by_routes = lru_cache(64)(self._by_routes)
        self._constant: Real | None = None
        # These are level between multiples of d, and only one object is known to equal itself.
        self._jackson_at_degree = lru_cache(64)(self._jackson_at_degree_anew)
        self._korovkin_at_degree = lru_cache(64)(self._korovkin_at_degree_anew)

    @cached_property
    def routes(self) -> list[Route]:
        """Every bound but the constant's, the quickest to search first."""
        return [*self._analytic_routes(), *self._chebyshev_routes(), *self._jackson_routes(), self._taylor_route()]

    def constant_within(self, limit: Real | None) -> Real | None:
        """The error of the best known constant, if that is at most the limit."""
        target, box, k = self.problem[:3]
        # A class's constant is cheap, so it is found once and for all.
        if not self._constant and (
            found := target.constant(box, k, None if isinstance(target, SmoothClass) else limit)
        ):
            self._constant = found.error
        return self._constant if self._constant and (not limit or self._constant.certainly_at_most(limit)) else None

    def _by_routes(self, smoothness: int) -> Real | None:
        bounds = [route.bound(smoothness) for route in self.routes if route.holds_at(smoothness)]
        return smallest(bounds) if bounds else None

    def at(self, smoothness: int) -> Real | None:
        """E(s), or None if no bound holds at this s."""
        bound = self.by_routes(smoothness)
        return self.constant_within(bound) or bound

    def _least_order(self, tolerance: Real, delta: Real | None = None) -> int | None:
        """The least s with E(s) below the tolerance or, if δ is given, with (1+δ)E(s) at most the tolerance."""
        if self.constant_within(tolerance):
            return 1
        best = None
        for route in self.routes:
            if best != self.problem.k + 1:
                top = None if best is None else best - 1
                best = self._least_order_on(route, tolerance, delta, top) or best
        self._last_order = best
        return best

    def _least_order_on(self, route: Route, tolerance: Real, delta: Real | None, top: int | None) -> int | None:
        def estimate(smoothness: int) -> Estimate:
            return with_slack(route.bound(smoothness), delta)

        def meets(smoothness: int) -> bool:
            return estimate(smoothness).meets(tolerance, smoothness)

        for low, high in route.stretches(top):
            if meets(low):
                return low
            if not high or meets(high):
                guess = high if top == high else self._last_order
                if route.decay:
                    guess = crossing(lambda each: estimate(each).bound, tolerance, low, route.decay)
                return first_true(meets, low, high or None, guess)
        return None

    def best_order(self, top: int) -> int | None:
        """The s ≤ top of least E(s), or None if no bound holds there."""
        least_bound, best_order = None, None
        for route in self.routes:
            for order in (end for stretch in route.stretches(top) for end in stretch):
                if least_bound is None or route.bound(order).certainly_below(least_bound):
                    least_bound, best_order = route.bound(order), order
        return 1 if self.constant_within(least_bound) else best_order

    def serving_order(self, smoothness: int) -> int:
        """The order whose bound is quoted for this s: a polynomial of lower degree serves as well."""
        return self.best_order(smoothness) or smoothness

    def last_order(self) -> int | None:
        """The greatest s that a search looks at."""
        return max((high for route in self.routes for _, high in route.stretches(None)), default=None)

    def _seminorm(self, order: int) -> Real:
        return positive_seminorm(self.problem, order, self._small_seminorm)

    def _taylor_route(self) -> Route:
        radius, k = self.problem.box.radius, self.problem.k
        return seminorm_route(self.problem, lambda s: self._seminorm(s) * taylor_factor(radius, k, s))

    def _analytic_routes(self) -> Iterator[Route]:
        if self.problem.target.has_series:
            yield series_route(self.problem)
            yield ellipse_route(self.problem, self._ellipse_bound)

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

    def _chebyshev_routes(self) -> Iterator[Route]:
        box, k = self.problem.box, self.problem.k
        if k == 0:
            chebyshev_sum = polynomials.ChebyshevSum(box.longest, box.shares())
            yield seminorm_route(self.problem, lambda s: self._seminorm(s) * chebyshev_sum(s))
        elif box.dimension == 1:
            factor = partial(polynomials.chebyshev_derivative_factor, box.longest, k)
            yield seminorm_route(self.problem, lambda s: self._seminorm(s) * factor(s))

    def _jackson_routes(self) -> Iterator[Route]:
        target, box, k = self.problem[:3]
        several = box.dimension > 1
        if several and k:
            return
        if isinstance(target, SmoothClass):
            yield falling_route(partial(self._best_jackson_bound, target), self._lowest_jackson_order(k + 1))
        elif isinstance(target, ListedTarget):
            orders = target.orders if target.finite_smoothness else target.orders[: polynomials.JACKSON_ORDERS + 1]
            # In several variables, item 6 always beats item 7 at r = 1.
            for order in (order for order in orders[::-1] if order > (1 if several else k)):
                yield falling_route(partial(self._jackson_bound, order), self._lowest_jackson_order(order), order - k)
        if several and target.seminorm(1) is not None:
            yield falling_route(self._korovkin_bound, 1, decay=1)

    def _lowest_jackson_order(self, known_order: int) -> int:
        """The least s whose polynomials have r coefficients along each axis, and in several variables at least 2."""
        dimension = self.problem.d
        return known_order if dimension == 1 else dimension * max(1, known_order - 1) + 1

    def _axis_degree(self, smoothness: int) -> int:
        return (smoothness - 1) // self.problem.d

    @cached_property
    def _tensor_jackson(self) -> polynomials.TensorJackson:
        return polynomials.TensorJackson(self.problem.box.longest, self.problem.box.shares())

    def _jackson_bound(self, known_order: int, smoothness: int) -> Real:
        return self._jackson_at_degree(known_order, self._axis_degree(smoothness))

    def _jackson_at_degree_anew(self, known_order: int, degree: int) -> Real:
        if self.problem.d == 1:
            factor = polynomials.jackson_factor(self.problem.box.longest, self.problem.k, known_order, degree + 1)
        else:
            factor = self._tensor_jackson(known_order, degree)
        return self._seminorm(known_order) * factor

    def _best_jackson_bound(self, target: SmoothClass, smoothness: int) -> Real:
        """One more order r multiplies the bound by (B_{r+1}/B_r)(πL/4)/(n+1−r), so stop where that reaches 1."""
        terms = self._axis_degree(smoothness) + 1
        steady, rising = (polynomials.jackson_scale(self.problem.box.longest) * part for part in target.growth)
        turn = largest([0, (terms - steady) / (1 + rising)]).ceiling()
        return self._jackson_bound(min(terms, max(self.problem.k + 1, turn)), smoothness)

    def _korovkin_bound(self, smoothness: int) -> Real:
        return self._korovkin_at_degree(self._axis_degree(smoothness))

    def _korovkin_at_degree_anew(self, degree: int) -> Real:
        return self._seminorm(1) * polynomials.korovkin_factor(self.problem.box.radius, degree)


class TaylorErrors(PolynomialErrors):
    """Taylor's bound alone, as the paper has it."""

    @cached_property
    def routes(self) -> list[Route]:
        return [self._taylor_route()]

    def constant_within(self, limit: Real | None) -> Real | None:
        return None

    def serving_order(self, smoothness: int) -> int:
        return smoothness


@lru_cache(maxsize=4)
def _shared(problem: Problem, small_seminorm: Real) -> PolynomialErrors:
    return PolynomialErrors(problem, small_seminorm)


def polynomial_errors(problem: Problem, small_seminorm: Real = SMALL_SEMINORM) -> PolynomialErrors:
    """E(s) of this problem. Methods that ask one after another share what has been worked out."""
    return _shared(problem, small_seminorm)
