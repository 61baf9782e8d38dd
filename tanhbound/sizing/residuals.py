"""`narrow` and `stacked`, for a small residual in place of a small error."""

from __future__ import annotations

import math
from collections.abc import Sequence
from fractions import Fraction
from functools import cached_property

from tanhbound.arithmetic.printing import round_down
from tanhbound.arithmetic.real import Real, real
from tanhbound.deadlines import check_time, current_deadline
from tanhbound.errors import InputError, NoBoundError, NotApplicableError
from tanhbound.graph.tree import Node
from tanhbound.problem.problem import Problem
from tanhbound.proofs.requests import share_of
from tanhbound.proofs.solutions.corners import least_residual
from tanhbound.proofs.solutions.region_barriers import RegionSolution
from tanhbound.proofs.solutions.small_residuals import ResidualTarget
from tanhbound.proofs.solutions.solution import Solution
from tanhbound.proofs.solutions.target import SolutionTarget
from tanhbound.proofs.theorems.method import Method, with_slack
from tanhbound.proofs.theorems.narrow import Narrow
from tanhbound.proofs.theorems.one_polynomial import PolynomialMethod
from tanhbound.proofs.theorems.polynomial_errors import PolynomialErrors
from tanhbound.proofs.theorems.stacked import Stacked
from tanhbound.search.requests import searching
from tanhbound.search.solutions.aims import pinned_for_fit
from tanhbound.search.solutions.low_residuals import LowResiduals

# A guess must be this share of the tolerance to be worth a proof, and a figure is not sought below this share of it.
_HOPEFUL, _ENOUGH = 0.96, Fraction(1, 2)
_MOST_PROOFS, _ROUNDING = 12, 1e-11
_SOLUTION_SHARE = 0.4


class ResidualErrors(PolynomialErrors):
    """E(s) is the proved figure of the polynomials that are found with degrees below s."""

    def __init__(self, problem: Problem) -> None:
        super().__init__(problem)
        assert isinstance(problem.target, ResidualTarget)
        self.target, self.search = (
            problem.target,
            LowResiduals(problem.target.equations, problem.norm, problem.target.outputs),
        )

    def constant_within(self, limit: Real | None) -> None:
        return None

    @cached_property
    def solution(self) -> Solution | RegionSolution | None:
        solved = self.target.solved
        if not self.target.gate:
            return None
        try:
            pinned_for_fit(solved, self.target.gate.eps.value, share_of(current_deadline(), _SOLUTION_SHARE))
        except NoBoundError as obstacle:
            raise NotApplicableError(f"--eps needs the solution, and {obstacle}") from None
        assert isinstance(solved.target, SolutionTarget)
        return solved.target.closest

    def graphs(self, smoothness: int) -> list[Node]:
        return self.target.graphs(self.search.series(smoothness), smoothness)

    def _by_routes(self, smoothness: int) -> Real | None:
        if smoothness > self.search.most_order or not (guess := self.search.guess(smoothness)) < math.inf:
            return None
        enough = real(_ENOUGH * Fraction(guess) + Fraction(_ROUNDING))
        found = self.target.proved(
            self.graphs(smoothness), searching(current_deadline())._replace(enough=enough), self.solution
        )
        check_time()
        return found

    def check_possible(self, tolerance: Real) -> None:
        self.target.check_continuous()
        if (
            self.problem.norm == "max"
            and (least := least_residual(self.target.equations))
            and least[0].certainly_above(tolerance)
        ):
            raise NotApplicableError(
                f"{least[1]}, so no network has residuals below {round_down(least[0], 3)}; "
                "raise --max-residual, or use --norm L2"
            )

    def _least_order(self, tolerance: Real, delta: Real | None = None) -> int | None:
        self.check_possible(tolerance)
        hoped = _HOPEFUL * float(tolerance) / (1 + float(delta or 0))
        for _ in range(_MOST_PROOFS):
            if (order := self.search.least_order(hoped)) is None or (bound := self.by_routes(order)) is None:
                break
            if with_slack(bound, delta).meets(tolerance):
                return order
            hoped = self.search.guess(order) * min(_HOPEFUL, math.sqrt(float(tolerance / bound)))
        best = self.search.best_order
        raise NotApplicableError(
            f"no polynomials were proved to meet it; "
            f"the least residual that was seen is about {self.search.guess(best):.1e}, at s = {best}"
        )

    def best_order(self, top: int) -> int | None:
        self.target.check_continuous()
        return 1 if top == 1 else min(self.search.ladder(top), key=self.search.guess)

    def serving_order(self, smoothness: int) -> int:
        return smoothness


def methods_for_residuals(problem: Problem, names: Sequence[str], delta: Real | None, depth: int) -> list[Method]:
    """Those two alone tend to their polynomial with every derivative."""
    kinds: dict[str, type[PolynomialMethod]] = {Narrow.name: Narrow, Stacked.name: Stacked}
    if others := set(names) - kinds.keys():
        raise InputError(f"--method: {min(others)} has no theorem about residuals; use narrow or stacked")
    methods, errors = [kinds[name](problem, delta, depth) for name in names or kinds], ResidualErrors(problem)
    for method in methods:
        method.errors = errors
    return list(methods)
