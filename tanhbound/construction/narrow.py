"""The narrow theorem's network, by Newton's method on its equations. `docs/proofs/narrow.md` states them."""

from __future__ import annotations

import time

import numpy as np
from flint import arb, arb_mat, ctx, fmpq

from tanhbound import limits
from tanhbound.analysis.series import tanh_coefficients
from tanhbound.arithmetic.arrays import Array, array, elementwise, matrix, monomial_values
from tanhbound.arithmetic.balls import ball, magnitude, precision
from tanhbound.construction.approximants import BallSamples, from_chebyshev
from tanhbound.construction.constant import build_constant
from tanhbound.construction.plan import Built, NotBuiltError, Plan
from tanhbound.construction.sizes import check_size
from tanhbound.construction.sums import Polynomial
from tanhbound.deadlines import check_deadline, check_time
from tanhbound.models.exact_maps import composed, midpoint, network_of, short_below, to_centred_cube
from tanhbound.proofs.numbers.ball_arrays import partials_at
from tanhbound.theory.counts import (
    MultiIndex,
    common_bias_width,
    multi_indices,
    multi_indices_up_to,
    multinomial,
    odd_monomial_count,
)

# tanh of a rational other than 0 is transcendental, so none of its derivatives vanishes there.
_COMMON_BIAS = fmpq(1, 2)
_NEWTON_STEPS, _TRIALS = 60, 60
_QUICK_EQUATIONS, _TIMED_ROWS, _OVERRUN_SECONDS = 60, 4, 1
_FIRST_STEP, _LARGEST_STEP = fmpq(1, 1000), fmpq(1, 2)


def _directions(indices: list[MultiIndex]) -> Array:
    """Points at which these monomials are interpolated well, picked greedily from random ones."""
    exponents = np.array(indices)
    angles = np.random.default_rng(0).uniform(0, np.pi, (12 * len(indices) + 50, exponents.shape[1]))
    candidates = np.round(np.cos(angles) * 2**20)
    values = np.prod(
        [
            np.cos(np.outer(np.arccos(column / 2**20), powers))
            for column, powers in zip(candidates.T, exponents.T, strict=True)
        ],
        axis=0,
    )
    values = values - np.prod(np.cos(np.pi / 2 * exponents), axis=1)  # Each polynomial vanishes at 0.
    chosen = []
    for column in range(len(indices)):
        check_time()
        chosen.append(best := int(np.abs(values[:, column]).argmax()))
        values[:, column:] -= np.outer(values[:, column] / values[best, column], values[best, column:])
    return elementwise(lambda each: fmpq(int(each), 2**20))(candidates[chosen])


def _solved(system: arb_mat, right: Array) -> Array:
    return array(system.solve(matrix(right[:, None]), algorithm="approx"))[:, 0]


def _check_time_for(system: arb_mat, plan: Plan) -> None:
    """Arb's elimination cannot be interrupted. So a few rows are timed, and it is not begun if it would overrun."""
    if (rows := system.nrows()) > _QUICK_EQUATIONS:
        start = time.monotonic()
        _ = system * arb_mat([[system[row, column] for row in range(_TIMED_ROWS)] for column in range(system.ncols())])
        check_deadline(plan.deadline + _OVERRUN_SECONDS - (time.monotonic() - start) * rows / _TIMED_ROWS)


class _NewtonSystem:
    """Σ_i C_i tanh^(j)(b_i) (u_i·y)^j/j! = h^(m−j) p_j(y) for j = 1..m: one for each monomial."""

    def __init__(self, plan: Plan, polynomial: Polynomial, degree: int, moving_biases: bool) -> None:
        self.plan, self.polynomial, self.degree, self.moving_biases = plan, polynomial, degree, moving_biases
        self.indices = multi_indices_up_to(degree, plan.problem.d)[1:]
        self.orders = np.array([sum(index) for index in self.indices])
        self.linear = self.orders % 2 == 1 if moving_biases else self.orders > 0
        self.directions = _directions([index for index, used in zip(self.indices, self.linear, strict=True) if used])

    def solve(self, step: fmpq, slack: arb) -> list[Array] | None:
        """The network's two affine maps, or None if Newton's method does not converge at this step."""
        powers = monomial_values(elementwise(arb)(self.directions), np.array(self.indices)).T
        right = np.array(
            [
                arb(self.polynomial.get(index, 0) * step ** (self.degree - sum(index)) / multinomial(index))
                for index in self.indices
            ],
            object,
        )
        allowed = (
            slack
            * arb(step) ** self.degree
            / (2**16 * self.plan.problem.d**self.degree)
            / (1 + self.plan.stretch * self.degree) ** self.plan.problem.k
        )
        biases, weights, last = np.full(powers.shape[1], arb(0 if self.moving_biases else _COMMON_BIAS)), None, None
        for _ in range(_NEWTON_STEPS):
            self.plan.check_time()
            series = np.array([tanh_coefficients(bias, self.degree + 2) for bias in biases], object).T
            by_weight = series[self.orders] * powers
            if weights is None:
                _check_time_for(system := matrix(by_weight[self.linear]), self.plan)
                weights = _solved(system, right[self.linear])
            residual = right - array(matrix(by_weight) * matrix(weights[:, None]))[:, 0]
            if max(abs(each.mid()) for each in residual) <= allowed:
                weights = weights / arb(step) ** self.degree
                constant = self.polynomial.get((0,) * self.plan.problem.d, 0) - weights @ series[0]
                exact = elementwise(midpoint)
                return [
                    np.column_stack([self.directions * step, exact(biases)]),
                    exact(np.append(weights, constant))[None],
                ]
            # There are more unknowns than equations, so take the shortest step, with the weights to scale.
            scale = max(abs(each.mid()) for each in weights)
            with precision(min(ctx.prec, 256 + 10 * self.degree)):  # A step needs fewer bits than the residual.
                by_bias = series[self.orders + 1] * (self.orders[:, None] + 1).astype(object) * powers * weights
                jacobian = matrix(np.hstack([by_weight * scale, by_bias])).mid()
                _check_time_for(jacobian, self.plan)
                change = array(
                    jacobian.transpose() * matrix(_solved(jacobian * jacobian.transpose(), residual)[:, None])
                )[:, 0]
            size = max(abs(each.mid()) for each in change)
            if not size < (1 if last is None else 2 * last):
                return None
            middles, last = elementwise(arb.mid), size
            weights, biases = (
                middles(weights + change[: len(weights)] * scale),
                middles(biases + change[len(weights) :]),
            )
        return None


def _nudged(polynomial: Polynomial, degree: int, samples: BallSamples, allowance: arb) -> Polynomial:
    """With a top part that is not too small: the theorem's Newton step divides by it."""
    top = list(multi_indices(degree, samples.points.shape[1]))
    random = np.random.default_rng(1)
    nudge = from_chebyshev({index: fmpq(int(random.integers(500, 1000))) for index in top})
    scale = short_below(allowance / samples.distance(values := samples.of_polynomial(nudge), 0 * values))
    if max(abs(polynomial.get(index, fmpq(0))) for index in top) > 2 * scale * max(abs(nudge[index]) for index in top):
        return polynomial
    sign = -1 if polynomial.get(top[0], 0) < 0 else 1
    return {index: polynomial.get(index, 0) + sign * scale * nudge.get(index, 0) for index in {*polynomial, *nudge}}


def _at_largest_step(equations: _NewtonSystem, samples: BallSamples, slack: arb) -> list[Array]:
    plan, degree, rate = equations.plan, equations.degree, 1 + equations.moving_biases
    wanted, step = samples.of_polynomial(equations.polynomial), _FIRST_STEP
    best, works, fails = None, fmpq(0), 2 * _LARGEST_STEP
    for trial in range(_TRIALS):
        with precision(plan.polynomial_bits + degree * (10 - magnitude(arb(step))) - 2 * min(0, magnitude(slack))):
            try:
                maps = equations.solve(step, slack)
            except ZeroDivisionError:
                maps = None
            room = arb((1, -4 * rate * (1 + trial // 2)))
            if maps is not None:
                found = partials_at(network_of(maps).graph, samples.points, samples.indices)
                room = slack / max(
                    samples.distance(wanted, np.array([found[index] for index in samples.indices])),
                    slack.lower() / 2**60,
                )
        best, works, fails = (maps, step, fails) if room >= 1 else (best, works, step)
        if best and (1 <= room < 3 or fails <= 2 * works):
            return best
        step = min(_LARGEST_STEP, short_below(step * (room.mid() * 0.7).root(rate)))
        if not works < step < fails:
            step = short_below(arb(works * fails).sqrt())
    raise NotBuiltError("Newton's method found no solution of the narrow theorem's equations")


def build_narrow(plan: Plan) -> Built:
    if plan.degree == 0:
        return build_constant(plan)
    problem, approximants, d = plan.problem, plan.approximants(), plan.problem.d
    moving_biases = odd_monomial_count(plan.degree | 1, d) <= common_bias_width(d, plan.degree)
    degree = plan.degree | 1 if moving_biases else plan.degree
    check_size("equations", common_bias_width(d, degree), limits.BUILT_EQUATIONS)
    with precision(plan.polynomial_bits):
        samples = BallSamples(approximants, degree)
        polynomial, error = samples.closest(approximants.candidates(degree))
        slack = ball(plan.slack(error)).lower()
        polynomial = _nudged(polynomial, degree, samples, slack / 3) if moving_biases else polynomial
        maps = _at_largest_step(_NewtonSystem(plan, polynomial, degree, moving_biases), samples, slack / 2)
    return Built(network_of([composed(maps[0], to_centred_cube(problem.box)), maps[1]]))
