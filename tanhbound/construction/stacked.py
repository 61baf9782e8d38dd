"""The stacked theorem's network, with a proved distance from its polynomial. `docs/proofs/stacked.md` has the budget.

Every size and error here is bounded on the complex polydisc |x_i| ≤ R, so Cauchy's estimate covers the derivatives.
"""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np
from flint import arb, fmpq

from tanhbound import limits
from tanhbound.analysis.series import STRIP_BOUND, tanh_coefficients
from tanhbound.arithmetic.arrays import Array
from tanhbound.arithmetic.balls import ball, exact_real, magnitude, precision
from tanhbound.arithmetic.real import Real
from tanhbound.construction.approximants import best_polynomial
from tanhbound.construction.constant import build_constant
from tanhbound.construction.plan import Built, NotBuiltError, Plan
from tanhbound.construction.sizes import check_size, check_total_bits
from tanhbound.construction.sums import Polynomial
from tanhbound.deadlines import check_time
from tanhbound.graph.derivatives import indices_below
from tanhbound.models.exact_maps import composed, midpoint, multiplied, network_of, short_below, to_centred_cube
from tanhbound.theory.counts import MultiIndex
from tanhbound.theory.stacked import (
    Steps,
    best_steps,
    first_exponents,
    second_exponents,
    stacked_widths,
    step_exponents,
    steps_within,
)

# tanh of a rational other than 0 is transcendental, so none of its derivatives vanishes there.
_BIAS = fmpq(1, 2)
# No neuron's input strays from the bias by more than twice this. So a disc of radius 1 around it stays in the strip.
_STRAY = fmpq(1, 4)
_BOUNDING_BITS, _GUARD_BITS = 64, 32
# The first layer, the second layer's differences and its pairs each get one part of the accuracy. One is spare.
_PARTS = 4
# In one and in two variables, `certify` is tried up to these degrees. Past them it takes minutes.
_CERTIFIED_DEGREES = {1: 120, 2: 10}


def _decimal_near(value: arb, accuracy: fmpq) -> fmpq:
    """A short decimal within about `accuracy` of the value."""
    unit = fmpq(10) ** math.floor((magnitude(arb(accuracy)) - 1) * math.log10(2))
    return round(midpoint(value) / unit) * unit


def _bits_below_one(value: fmpq) -> int:
    return max(0, -magnitude(arb(value)))


class _Differences:
    """Forward differences of w ↦ T^(e)(b + w·z) at w = 0, scaled so that the one of order α is near z^α."""

    def __init__(self, step: fmpq, top: int, derivative: int) -> None:
        self.step, self._derivative = step, derivative
        with precision(_bits_below_one(step) + 4 * top + 2 * _GUARD_BITS):
            terms = tanh_coefficients(arb(_BIAS), top + derivative + 1)
            exact = [terms[order] * math.factorial(order) for order in range(derivative, top + derivative + 1)]
            self._inverses = [_decimal_near(1 / each, midpoint(abs(1 / each)) * step) for each in exact]
            self._misses = [(each * near - 1).abs_upper() for each, near in zip(exact, self._inverses, strict=True)]

    def scale(self, order: int) -> fmpq:
        return self._inverses[order] / self.step**order

    def weights(self, exponents: Sequence[MultiIndex]) -> Array:
        """Row α has the weight of each point hγ. The exponents are a lower set."""
        places = {index: place for place, index in enumerate(exponents)}
        table = np.zeros((len(exponents), len(exponents)), object)
        for row, index in zip(table, exponents, strict=True):
            check_time()
            scale = self.scale(sum(index))
            for lower in indices_below(index):
                sign = -1 if (sum(index) - sum(lower)) % 2 else 1
                row[places[lower]] = sign * math.prod(map(math.comb, index, lower)) * scale
        return table

    def error(self, order: int, radius: arb) -> arb:
        """Bounds the distance from z^α, for |α| = order and |z_i| ≤ radius.

        The difference is h^|α| z^α times a mean of T^(|α|+e) near b, and Cauchy's estimate bounds the next derivative.
        """
        stray = self.step * order * radius
        if not stray <= _STRAY:
            return arb.pos_inf()
        drift = stray * STRIP_BOUND * math.factorial(order + self._derivative + 1)
        return radius**order * (self._misses[order] + abs(self._inverses[order]) * drift)


def _small_enough(error_at: Callable[[fmpq], arb], first: arb, allowed: arb) -> fmpq:
    """A step, at most `first`, whose error is allowed. The error is about proportional to the step."""
    step = short_below(first, 1)
    while not (error := error_at(step)) <= allowed:
        check_time()
        step = short_below(step * (allowed / error).min(arb(1)) * 9 / 10, 1) if error.is_finite() else step / 10
    return step


def _tanh_of_bias(accuracy: fmpq) -> tuple[fmpq, arb]:
    """A decimal for the neuron that is a constant, and its distance from the true value."""
    with precision(_bits_below_one(accuracy) + _GUARD_BITS):
        exact = arb(_BIAS).tanh()
        value = _decimal_near(exact, accuracy)
        return value, (exact - value).abs_upper()


def _divided(polynomial: Polynomial, degree: int, steps: Steps) -> Array:
    """The coefficients of Σ a_β(x) y^β, with a row for each β in B and a column for each α in A."""
    rows = {index: place for place, index in enumerate(second_exponents(steps, degree))}
    columns = {index: place for place, index in enumerate(first_exponents(steps, degree))}
    table = np.zeros((len(rows), len(columns)), object)
    for index, value in polynomial.items():
        outer, inner = map(tuple, zip(*map(divmod, index, steps), strict=True))
        if outer not in rows:  # It is y^β of the top degree, so one factor y_i moves into a_β.
            axis = next(axis for axis, power in enumerate(outer) if power)
            outer, inner = (*outer[:axis], outer[axis] - 1, *outer[axis + 1 :]), step_exponents(steps)[axis]
        table[rows[outer], columns[inner]] += value
    return table


class _FirstLayer:
    """The monomials of A. `reach` bounds each y_i as computed, and `sizes` each a_β.

    `error` bounds what their errors change in Σ a_β y^β.
    """

    def __init__(self, step: fmpq, steps: Steps, degree: int, weights: Array, radius: arb) -> None:
        """`weights` has a row for each β, with the sum of the sizes of a_β's coefficients of each degree."""
        self.exponents, top = first_exponents(steps, degree), weights.shape[1] - 1
        self.differences = _Differences(step, top, 0)
        self._constant, miss = _tanh_of_bias(step ** (top + 1))
        errors = np.array(
            [arb(0)]
            + [
                self.differences.error(order, radius) + miss * abs(self.differences.scale(order))
                for order in range(1, top + 1)
            ]
        )
        y_error = max(errors[each].upper() for each in steps)
        self.reach = radius ** max(steps) + y_error
        self.sizes = weights @ (errors + np.array([radius**order for order in range(top + 1)]))
        orders = map(sum, second_exponents(steps, degree))
        # The reach is at least 1, so Y^|β| also bounds the Y^(|β|−1) of the mean value theorem.
        changes = (
            (a_error + size * order * y_error) * self.reach**order
            for order, a_error, size in zip(orders, weights @ errors, self.sizes, strict=True)
        )
        self.error = sum(changes, arb(0))

    def neurons(self) -> Array:
        return np.array([[*(self.differences.step * each for each in index), _BIAS] for index in self.exponents[1:]])

    def monomials(self) -> Array:
        """An affine map from the neurons to the monomials."""
        table = self.differences.weights(self.exponents)
        constants = table[:, 0] * self._constant
        constants[0] = 1
        return np.column_stack([table[:, 1:], constants])


class _SecondLayer:
    """Σ a_β y^β, from a pair of neurons for each β. `error` is at most twice what is `allowed`, and a little more."""

    def __init__(self, exponents: Sequence[MultiIndex], first: _FirstLayer, allowed: arb) -> None:
        self.exponents, orders = exponents, [sum(index) for index in exponents]

        def differences_error(step: fmpq) -> arb:
            differences = _Differences(step, orders[-1], 1)
            errors = [differences.error(order, first.reach) for order in range(orders[-1] + 1)]
            return sum((size * errors[order] for size, order in zip(first.sizes, orders, strict=True)), arb(0))

        self.step = _small_enough(differences_error, _STRAY / (2 * first.reach * max(1, orders[-1])), allowed)
        # Row γ makes the c of that pair from the a_β.
        self.mixing = _Differences(self.step, orders[-1], 1).weights(exponents).T
        self.nudges: list[fmpq] = []
        self.error = differences_error(self.step)
        for row in self.mixing:
            # A larger bound on c is still one, and this keeps η finite.
            size = max(arb(np.abs(row) @ first.sizes).upper(), allowed)
            # Taylor's theorem, with |T″|/2 at most the strip's bound.
            per_nudge = size**2 * STRIP_BOUND
            self.nudges.append(short_below((allowed / len(exponents) / per_nudge).min(_STRAY / size), 1))
            self.error += self.nudges[-1] * per_nudge
        self._constant, miss = _tanh_of_bias(self.nudges[0] * midpoint(allowed) / 2**_GUARD_BITS)
        self.error += miss / self.nudges[0]

    def maps(self, y_map: Array, a_map: Array) -> list[Array]:
        """Its neurons, as an affine map of the first layer's, and the output."""
        plain = multiplied(np.array(self.exponents, object) * self.step, y_map)
        plain[:, -1] += _BIAS
        check_time()
        nudged = plain + multiplied(self.mixing * np.array(self.nudges)[:, None], a_map)
        inverses = [1 / nudge for nudge in self.nudges]
        output = [*inverses, *(-each for each in inverses[1:]), -inverses[0] * self._constant]
        return [np.vstack([nudged, plain[1:]]), np.array([output])]


class StackedMaps(NamedTuple):
    """Three exact affine maps, with tanh between them, and a bound on their distance from the polynomial."""

    maps: list[Array]
    error: Real


def stacked_maps(
    polynomial: Polynomial, degree: int, steps: Steps, accuracy: Real, order: int, stretch: fmpq
) -> StackedMaps:
    """Within `accuracy` of a polynomial of degree at most m ≥ 1 on [−1, 1]^d, with its derivatives up to `order`.

    Each derivative counts `stretch` times more than the last.
    """
    table, inner = _divided(polynomial, degree, steps), first_exponents(steps, degree)
    margin = fmpq(min(order, degree), degree)
    with precision(_BOUNDING_BITS):
        radius = arb(1 + margin)
        cauchy = max([fmpq(1), *(math.factorial(each) * (stretch / margin) ** each for each in range(1, order + 1))])
        allowed = (ball(accuracy) / cauchy / _PARTS).lower()
        degrees = np.array([sum(index) for index in inner])
        weights = np.array(
            [[arb(np.abs(row[degrees == each]).sum()) for each in range(degrees[-1] + 1)] for row in table]
        )

        def first_layer(step: fmpq) -> _FirstLayer:
            return _FirstLayer(step, steps, degree, weights, radius)

        largest_step = _STRAY / (2 * radius * int(degrees[-1]))
        first = first_layer(_small_enough(lambda step: first_layer(step).error, largest_step, allowed))
        second = _SecondLayer(second_exponents(steps, degree), first, allowed)
        error = exact_real(((first.error + second.error) * cauchy).upper())
    bits = _bits_below_one(min(second.nudges)) + _bits_below_one(first.differences.step) * int(degrees[-1])
    check_size("bits in a weight", bits, limits.BUILT_BITS)
    check_total_bits(math.prod(stacked_widths(steps, degree)), bits)
    monomials = first.monomials()
    y_map = monomials[[inner.index(index) for index in step_exponents(steps)]]
    return StackedMaps([first.neurons(), *second.maps(y_map, multiplied(table, monomials))], error)


def _steps(plan: Plan) -> Steps:
    first, second = plan.guarantee.widths
    steps = plan.guarantee.steps or best_steps(plan.problem.d, plan.degree)
    if all(map(int.__le__, stacked_widths(steps, plan.degree), (first, second))):
        return steps
    if fitted := steps_within(plan.problem.d, plan.degree, (first, second)):
        return fitted
    raise NotBuiltError("no steps fit in the promised widths")


def build_stacked(plan: Plan) -> Built:
    """The error budget is proved for the exact weights returned, where the polynomial's own error is proved."""
    problem, bound = plan.problem, plan.guarantee.error_bound
    if plan.degree == 0:
        return build_constant(plan)
    with precision(plan.polynomial_bits):
        polynomial, error, proved_error = best_polynomial(problem, plan.degree, bound - plan.theorem_slack / 2)
        accuracy = plan.slack(error) if proved_error is None else bound - proved_error
    maps, distance = stacked_maps(polynomial, plan.degree, _steps(plan), accuracy, problem.k, plan.stretch)
    network = network_of([composed(maps[0], to_centred_cube(problem.box)), *maps[1:]])
    quick_to_certify = plan.degree <= _CERTIFIED_DEGREES.get(problem.d, 0)
    return Built(network, proved_error and proved_error + distance, certify_first=quick_to_certify)
