"""`Certificate`, and the proof that fills one in."""

from __future__ import annotations

import math
import time
from collections.abc import Callable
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
from tanhbound.certificates.pieces import Frame
from tanhbound.certificates.rounding import running_error
from tanhbound.certificates.search import FAST_DIMENSION, Progress, Search
from tanhbound.errors import InputError
from tanhbound.formulas.balls import ball, exact_real, magnitude, precision
from tanhbound.formulas.derivatives import MultiIndex
from tanhbound.formulas.numbers import Number, rational_number
from tanhbound.networks.network import Array, Floats, Network
from tanhbound.problem.box import fraction_above
from tanhbound.problem.formula import FormulaTarget
from tanhbound.problem.problem import Problem
from tanhbound.theory.counts import monomial_count

DEFAULT_RATIO = Fraction(101, 100)
FLOOR = power_of_ten(-30)
Verdict = Literal["proved", "refuted", "undecided"]
_FLOOR_EXPONENT, _DEEPEST_EXPONENT, _ORDINARY_EXPONENT = -101, -3000, 200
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
        raise InputError(f"--k: the error in derivatives of order {problem.k} is not bounded for {target.text}; lower it")
    if (count := monomial_count(problem.k, problem.d + 1)) > limits.PARTIAL_DERIVATIVES:
        raise InputError(f"--k: that is {count:,} partial derivatives, past the limit of {limits.PARTIAL_DERIVATIVES:,}; lower it")
    return target


def spread_points(count: int, dimension: int) -> Floats:
    """Points of the unit cube that crowd toward its faces, where errors are often worst. Some lie on them."""
    root = 2.0
    for _ in range(30):
        root = (1 + root) ** (1 / (dimension + 1))
    even = (0.5 + np.arange(1, count + 1)[:, None] / root ** np.arange(1, dimension + 1)) % 1
    return (0.5 - 0.51 * np.cos(np.pi * even)).clip(0, 1)


def _resolved(error: ErrorFunction, evaluate: Callable[[], Array], exponent: int) -> Array:
    """Lower bounds on the sizes of some balls, at a precision that tells the largest from zero if one can."""
    for _ in range(4):
        with precision(error.bits_for(exponent)):
            values = evaluate()
            sizes = np.frompyfunc(lambda each: each.abs_lower() if each.is_finite() else arb(0), 1, 1)(values)
        if sizes.max() > 0 and values.flat[sizes.argmax()].rel_accuracy_bits() > 48:
            break
        exponent = 3 * min(exponent, _FLOOR_EXPONENT)
    return sizes  # type: ignore[no-any-return]


def _short_point(frame: Frame, goal: Goal) -> list[Fraction]:
    """The goal's point as short decimals inside the box."""
    point, share = [], min(1e-2, goal.gap / goal.threshold) * 1e-3
    for place, axis in enumerate(frame.box.axes):
        step = Fraction(10) ** math.floor(math.log10(goal.scale[place] * share) + math.log10(frame.sides[place]))
        first, last = math.ceil(fraction_above(axis.low.value) / step), math.floor(-fraction_above(-axis.high.value) / step)
        point.append(step * max(first, min(last, round(frame.exact_coordinate(place, goal.point[place]) / step))))
    return point


def _attained(error: ErrorFunction, goal: Goal) -> tuple[Real, tuple[Number, ...], MultiIndex]:
    """A proved lower bound, with the point and the derivative at which the error reaches it."""
    frame = error.frame
    point = _short_point(frame, goal)
    exponent = goal.unit + math.frexp(goal.threshold)[1]
    sizes = _resolved(error, lambda: error.at_points(np.array([[ball(each) for each in point]], object)), exponent)[:, 0]
    free = dict(zip(frame.free, zip(point, error.indices[int(sizes.argmax())], strict=True), strict=True))
    at = tuple(rational_number(free[place][0]) if place in free else axis.low for place, axis in enumerate(frame.box.inputs))
    with precision(53):
        return exact_real(sizes.max().abs_lower()), at, tuple(free[place][1] if place in free else 0 for place in range(len(at)))


def _crude_upper(error: ErrorFunction) -> Real:
    """The network's size plus the formula's, for when time runs out before every piece has a bound."""
    with precision(error.target.bits):
        whole = np.array([[error.frame.coordinate(axis, arb(0.5, 0.5)) for axis in range(error.dimension)]], object)
        network = error.model.ball_partials(error.frame.with_fixed(whole), error.indices, wide=True)
        sizes = [exact_real(value[0].abs_upper()) for value in network.values()]
    seminorms = [error.target.seminorm(order) for order in range(error.order + 1)]
    if None in seminorms:
        raise InputError("--f: no bound on the formula was found in time; simplify it, or raise --timeout")
    return largest(sizes) + largest(each for each in seminorms if each is not None)


def _pilot(error: ErrorFunction, count: int) -> tuple[arb, Floats]:
    """The largest error seen in Arb at a few points, and the point."""
    points = spread_points(count, error.dimension)
    sizes = _resolved(error, lambda: error.at_unit_points(points), _FLOOR_EXPONENT).max(axis=0)
    return sizes.max(), points[sizes.argmax()]


def _climb(search: Search) -> None:
    """With many inputs, the pieces stay too coarse to find the worst point, so look near the best so far."""
    random, dimension = np.random.default_rng(0), search.error.dimension
    count = max(8, min(512, 10**6 // (search.error.model.neurons * len(search.error.indices))))
    for step in range(40):
        if time.monotonic() < search.deadline:
            moves = random.normal(size=(count, dimension)) * (random.random((count, dimension)) < 0.5) * 0.85**step
            search.look_at((search.goal.point + moves).clip(0, 1), np.full((count, dimension), 1e-4))


def prove(
    network: Network,
    problem: Problem,
    *,
    tolerance: Real | None = None,
    ratio: Real | None = None,
    deadline: float = math.inf,
    progress: Progress | None = None,
) -> Certificate:
    """Certifies a network of one output. It works on past the ratio where that decides the tolerance."""
    error, ratio = ErrorFunction(network.with_tanh(), formula_of(problem), problem.k), ratio or real(DEFAULT_RATIO)
    near = np.full(error.dimension, 1e-6)

    def start(unit: int, floor_exponent: int) -> Search:
        gate = None if tolerance is None else min(-float(-tolerance * dyadic(1, -unit)), 1e300)
        floor = math.ldexp(1, max(-300, floor_exponent - unit))
        return Search(error, Goal(error.dimension, float(ratio), unit, floor, gate if gate and gate > 1e-90 else None), deadline)

    def finish(search: Search) -> Certificate:
        search.run(error.dimension > FAST_DIMENSION, progress)
        lower, at, derivative = _attained(error, search.goal)
        upper = real(Fraction(search.upper)) * dyadic(1, search.goal.unit) if search.upper < math.inf else _crude_upper(error)
        return Certificate(lower, upper, at, derivative, upper.certainly_at_most(largest([ratio * lower, FLOOR])))

    with np.errstate(all="ignore"):
        search = start(0, _FLOOR_EXPONENT)
        if search.floats_usable:
            points = spread_points(_PILOT_POINTS * min(4, error.dimension), error.dimension)
            resolved = search.look_at(points, np.tile(near, (len(points), 1))).max() < 1.5 * search.goal.lower
            if error.dimension > FAST_DIMENSION:
                _climb(search)
        unit, size, point = 0, arb(0), search.goal.point
        if not (search.floats_usable and resolved and search.goal.lower < 2.0**_ORDINARY_EXPONENT):
            size, point = _pilot(error, _PILOT_POINTS // 4)
            if magnitude(size) > _ORDINARY_EXPONENT:
                search = start(unit := magnitude(size), _FLOOR_EXPONENT)
            search.goal.witness(float(size * arb((1, -unit))), point, near)
        found = finish(search)
        # An error below the floor is pursued if it is known not to be zero, or if the tolerance is lower still.
        depths = [each.magnitude() - 1 for each in (found.lower, tolerance) if each is not None and each.certainly_above(0)]
        depths += [magnitude(size) - 1] if size > 0 else []
        if found.upper.certainly_at_most(FLOOR) and (depths := [each for each in depths if each > _DEEPEST_EXPONENT]):
            unit = max(each for each in depths if each < _FLOOR_EXPONENT + 1) if min(depths) <= _FLOOR_EXPONENT else 0
            if unit and time.monotonic() < deadline and not found.upper.certainly_at_most(ratio * found.lower):
                search = start(unit, min(depths) - 2)
                search.goal.witness(float(size * arb((1, -unit))), point, near)
                deeper = finish(search)
                found = deeper if deeper.upper.certainly_below(found.upper) else found
    return found


def sampled_certificate(network: Network, problem: Problem, upper: Real) -> Certificate:
    """Completes an upper bound that was proved some other way with the worst of a few points."""
    with np.errstate(all="ignore"):
        error = ErrorFunction(network, formula_of(problem), problem.k)
        goal = Goal(error.dimension, 2, upper.magnitude(), 1, None)
        goal.witness(0.5, _pilot(error, _PILOT_POINTS // 2)[1], np.full(error.dimension, 1e-2))
        lower, at, derivative = _attained(error, goal)
    return Certificate(lower, upper, at, derivative, upper.certainly_at_most(lower * DEFAULT_RATIO))


def rounding_error_bound(network: Network, problem: Problem) -> Real | None:
    """What running a network of one output in its own float type can add to its value. None if it may overflow."""
    with np.errstate(all="ignore"):
        bound = running_error(network, Frame(problem.box))
    return real(Fraction(bound)) if bound < math.inf else None
