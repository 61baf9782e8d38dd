"""`Certificate`, and the proof that fills one in."""

from __future__ import annotations

import math
import time
from dataclasses import dataclass
from fractions import Fraction
from typing import Literal

import numpy as np
from flint import arb

from tanhbound import limits
from tanhbound.arithmetic.printing import power_of_ten
from tanhbound.arithmetic.real import Real, dyadic, largest, real
from tanhbound.certificates.error import ErrorFunction
from tanhbound.certificates.goal import Goal
from tanhbound.certificates.localising import parts
from tanhbound.certificates.rounding import running_error
from tanhbound.certificates.search import FAST_DIMENSION, Search
from tanhbound.certificates.spread import spread_points
from tanhbound.certificates.witnesses import attained, climb, look_at, worst_in_balls
from tanhbound.deadlines import Progress
from tanhbound.errors import InputError
from tanhbound.formulas.balls import exact_real, magnitude, precision
from tanhbound.formulas.numbers import Number
from tanhbound.networks.network import Network
from tanhbound.problem.formula import FormulaTarget
from tanhbound.problem.problem import Problem
from tanhbound.proofs.elementary import float_work
from tanhbound.proofs.pieces import Frame
from tanhbound.theory.counts import MultiIndex, monomial_count

DEFAULT_RATIO = Fraction(101, 100)
FLOOR = power_of_ten(-30)
Verdict = Literal["proved", "refuted", "undecided"]
_FLOOR_EXPONENT, _DEEPEST_EXPONENT, _ORDINARY_EXPONENT = -101, -3000, 200
_LEAST_FLOOR_EXPONENT = -300  # In the goal's unit, where bounds cannot fall below TINY.
_PILOT_POINTS = 64


@dataclass(frozen=True)
class Certificate:
    """The worst error, in exact arithmetic, lies in [lower, upper].

    The `derivative` of the error at the point `at` is at least `lower` in size. Both list every input.
    `tight` says that upper/lower is within the ratio asked for, or that upper is below 1e-30.
    """

    lower: Real
    upper: Real
    at: tuple[Number, ...]
    derivative: MultiIndex
    tight: bool
    evidence: str = "certified"

    def verdict(self, tolerance: Real) -> Verdict:
        if self.upper.certainly_at_most(tolerance):
            return "proved"
        return "refuted" if self.lower.certainly_above(tolerance) else "undecided"


def formula_of(problem: Problem) -> FormulaTarget:
    """The problem's formula, checked to have the derivatives that the norm measures."""
    target = problem.target
    assert isinstance(target, FormulaTarget)
    if target.smoothness is not None and problem.k > target.smoothness:
        raise InputError(
            f"--k: the error in derivatives of order {problem.k} is not bounded for {target.text}; lower it"
        )
    if (count := monomial_count(problem.k, problem.d + 1)) > limits.PARTIAL_DERIVATIVES:
        raise InputError(
            f"--k: that is {count:,} partial derivatives, past the limit of {limits.PARTIAL_DERIVATIVES:,}; lower it"
        )
    return target


def _crude_upper(error: ErrorFunction) -> Real:
    """The network's size plus the formula's, for when time runs out before every piece has a bound."""
    with precision(error.target.bits):
        whole = error.frame.coordinates(np.full((1, error.dimension), arb(0.5, 0.5)))
        network = error.model.ball_partials(error.frame.with_fixed(whole), error.indices, wide=True)
        sizes = [exact_real(value[0].abs_upper()) for value in network.values()]
    seminorms = [error.target.seminorm(order) for order in range(error.order + 1)]
    if None in seminorms:
        raise InputError("--f: no bound on the formula was found in time; simplify it, or raise --timeout")
    return largest(sizes) + largest(each for each in seminorms if each is not None)


class _Proof:
    def __init__(
        self, error: ErrorFunction, tolerance: Real | None, ratio: Real, deadline: float, progress: Progress | None
    ) -> None:
        self.error, self.tolerance, self.ratio, self.deadline, self.progress = (
            error,
            tolerance,
            ratio,
            deadline,
            progress,
        )
        self.near = np.full(error.dimension, 1e-6)
        self.seen, self.seen_at = arb(0), self.near

    def _goal(self, unit: int, floor_exponent: int) -> Goal:
        gate = 0 if self.tolerance is None else min(-float(-self.tolerance * dyadic(1, -unit)), 1e300)
        floor = math.ldexp(1, max(_LEAST_FLOOR_EXPONENT, floor_exponent - unit))
        goal = Goal(self.error.dimension, float(self.ratio), unit, floor, gate if gate > 1e-90 else None)
        goal.witness(float(self.seen * arb((1, -unit))), self.seen_at, self.near)
        return goal

    def _first_goal(self) -> Goal:
        """Samples the error to learn its scale: in floats where they resolve it, else in Arb."""
        error, goal = self.error, self._goal(0, _FLOOR_EXPONENT)
        if error.model.fits_floats:
            points = spread_points(_PILOT_POINTS * min(4, error.dimension), error.dimension)
            bounds, _ = look_at(error, goal, points, np.tile(self.near, (len(points), 1)))
            if bounds.max() < 1.5 * goal.lower < 2.0**_ORDINARY_EXPONENT:
                if error.dimension > FAST_DIMENSION:
                    climb(error, goal, self.deadline)
                return goal
        self.seen, self.seen_at = worst_in_balls(error, _PILOT_POINTS // 4)
        return self._goal(magnitude(self.seen) * (magnitude(self.seen) > _ORDINARY_EXPONENT), _FLOOR_EXPONENT)

    def _certificate(self, goal: Goal) -> Certificate:
        error, uppers = self.error, []
        for piece, network, neglected in parts(error.model, error.frame, error.order):
            own = error if network is error.model.network else ErrorFunction(network, error.target, error.order)
            search = Search(own, goal, self.deadline, piece)
            search.run(error.dimension > FAST_DIMENSION, self.progress)
            if search.upper == math.inf or (time.monotonic() > self.deadline and own is not error):
                uppers = [_crude_upper(error)]
                break
            uppers.append(Fraction(search.upper) * dyadic(1, goal.unit) + neglected)
        upper, (lower, at, derivative) = largest(uppers), attained(error, goal)
        return Certificate(lower, upper, at, derivative, upper.certainly_at_most(largest([self.ratio * lower, FLOOR])))

    def down_to(self, enough: Real) -> Certificate:
        goal = self._first_goal()
        if not enough.certainly_above(FLOOR):
            goal = self._goal(largest([enough, exact_real(self.seen)]).magnitude(), 0)
        goal.floor = max(2.0**_LEAST_FLOOR_EXPONENT, -float(-enough * dyadic(1, -goal.unit)))
        return self._certificate(goal)

    def run(self) -> Certificate:
        found = self._certificate(self._first_goal())
        if not found.upper.certainly_at_most(FLOOR) or time.monotonic() > self.deadline:
            return found
        # An error below the floor is pursued if it is known not to be zero, or if the tolerance is lower still.
        known = [each for each in (found.lower, exact_real(self.seen)) if each.certainly_above(0)]
        scales = [largest(known)] if known and not found.upper.certainly_at_most(self.ratio * found.lower) else []
        if self.tolerance is not None and found.verdict(self.tolerance) == "undecided":
            scales.append(self.tolerance)
        if not (depths := [each.magnitude() for each in scales if each.magnitude() > _DEEPEST_EXPONENT]):
            return found
        deeper = self._certificate(self._goal(max(depths), min(depths) - 3))
        return deeper if deeper.upper.certainly_below(found.upper) else found


def prove(
    network: Network,
    problem: Problem,
    *,
    tolerance: Real | None = None,
    ratio: Real | None = None,
    enough: Real | None = None,
    deadline: float = math.inf,
    progress: Progress | None = None,
) -> Certificate:
    """Certifies a network of one output. It works on past the ratio where that decides the tolerance,
    and stops short of the ratio at an upper bound that is low `enough`."""
    with float_work():
        error = ErrorFunction(network.with_tanh(), formula_of(problem), problem.k)
        proof = _Proof(error, tolerance, ratio or real(DEFAULT_RATIO), deadline, progress)
        return proof.run() if enough is None else proof.down_to(enough)


def sampled_certificate(network: Network, problem: Problem, upper: Real) -> Certificate:
    """Completes an upper bound that was proved some other way with the worst of a few points."""
    with float_work():
        error = ErrorFunction(network, formula_of(problem), problem.k)
        goal = Goal(error.dimension, 2, upper.magnitude(), 1, None)
        goal.witness(0.5, worst_in_balls(error, _PILOT_POINTS // 2)[1], np.full(error.dimension, 1e-2))
        lower, at, derivative = attained(error, goal)
    return Certificate(lower, upper, at, derivative, upper.certainly_at_most(lower * DEFAULT_RATIO))


def rounding_error_bound(network: Network, problem: Problem) -> Real | None:
    """What running a network of one output in its own float type can add to its value. None if it may overflow."""
    with float_work():
        bound = running_error(network, Frame(problem.box))
    return real(Fraction(bound)) if bound < math.inf else None
