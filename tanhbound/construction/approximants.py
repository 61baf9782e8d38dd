"""Polynomials that follow a formula, in the coordinates y of [−1, 1]^d, and their sampled errors."""

from __future__ import annotations

import math
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from functools import reduce
from itertools import product
from typing import NamedTuple

import numpy as np
from flint import arb, fmpq, fmpq_mpoly_ctx, fmpq_poly, fmpz_poly

from tanhbound.arithmetic.arrays import Array, array, elementwise, matrix, monomial_values
from tanhbound.arithmetic.balls import ball, exact_real, fraction, rational
from tanhbound.arithmetic.real import Real, real, smallest
from tanhbound.arithmetic.spread import spread_points
from tanhbound.construction.sums import Polynomial
from tanhbound.deadlines import check_time
from tanhbound.graph.balls import BALLS
from tanhbound.graph.derivatives import partials
from tanhbound.models.exact_maps import NotBuiltError, midpoint
from tanhbound.polynomials import transforms
from tanhbound.polynomials.series import ChebyshevSeries
from tanhbound.problem.formula import FormulaTarget
from tanhbound.problem.problem import Problem
from tanhbound.proofs.errors.certificate import formula_of
from tanhbound.theory.appendix import taylor_factor
from tanhbound.theory.counts import MultiIndex, multi_factorial, multi_indices_up_to
from tanhbound.theory.polynomials import JACKSON_ORDERS, TensorJackson, korovkin_factor

_MOST_NODES, _SAMPLES = 300_000, 400
# A builder may spend this many times the work that sizing does on a series.
_SERIES_EFFORT = 8


def from_chebyshev(series: Polynomial) -> Polynomial:
    """The monomial coefficients of Σ c_α T_α."""
    for axis in range(len(next(iter(series)))):
        expanded: dict[MultiIndex, fmpq] = {}
        for index, value in series.items():
            check_time()
            for power, weight in enumerate(fmpz_poly.chebyshev_t(index[axis]).coeffs()):
                key = (*index[:axis], power, *index[axis + 1 :])
                expanded[key] = expanded.get(key, 0) + value * weight
        series = expanded
    return series


def _korovkin_multipliers(degree: int) -> Array:
    """The Fourier coefficients of the Fejér–Korovkin kernel.

    Its mean over the nodes is exact up to one degree more than its own, so item 6 holds for that mean too.
    """
    parts, angle = degree + 2, arb.pi() / (degree + 2)
    return np.array(
        [((parts - j) * (j * angle).cos() + (j * angle).sin() * angle.cot()) / parts for j in range(degree + 1)]
    )


def _rounded(series: Array, error: Real) -> tuple[Polynomial, Real]:
    """The polynomial whose Chebyshev coefficients are these balls' middles, with what that adds to the error."""
    middles = {index: midpoint(value) for index, value in np.ndenumerate(series)}
    return from_chebyshev(middles), error + exact_real(sum((each.rad() for each in series.flat), arb(0)).upper())


class NoTaylorPolynomialError(NotBuiltError):
    """The derivatives at a point could not be enclosed."""


class Approximants:
    """Everything here works at Arb's current precision."""

    def __init__(self, target: FormulaTarget, order: int) -> None:
        self.target, self.order, self.dimension = target, order, len(target.cell)
        self.halves = [(high - low) / 2 for low, high in target.cell]

    def derivatives(self, point: Sequence[arb | fmpq], indices: Sequence[MultiIndex]) -> dict[MultiIndex, arb]:
        """Of f, along y, at a point y."""
        check_time()
        inputs = [
            arb(low + half * (1 + each))
            for (low, _), half, each in zip(self.target.cell, self.halves, point, strict=True)
        ]
        found = partials(BALLS, self.target.root, inputs, indices)
        return {index: value * math.prod(map(pow, self.halves, index)) for index, value in found.items()}

    def taylor(self, centre: Sequence[fmpq], degree: int) -> tuple[Polynomial, arb]:
        """The Taylor polynomial, and a bound on what rounding it changes in any derivative on the cube."""
        found = self.derivatives(centre, multi_indices_up_to(degree, self.dimension))
        if not all(value.is_finite() for value in found.values()):
            raise NoTaylorPolynomialError("a Taylor polynomial's centre lies on a kink; move the domain a little")
        terms = {index: value / multi_factorial(index) for index, value in found.items()}
        ring = fmpq_mpoly_ctx.get(("y", self.dimension))
        local = ring.from_dict({index: midpoint(value) for index, value in terms.items() if not value.mid().is_zero()})
        shifted = local.compose(*(variable - each for variable, each in zip(ring.gens(), centre, strict=True)))
        slip = sum(value.rad() * 2 ** sum(index) * max(1, sum(index)) ** self.order for index, value in terms.items())
        return {tuple(map(int, index)): value for index, value in shifted.to_dict().items()}, arb(slip)

    def _chebyshev(self, degree: int, count: int, derivative: int = 0) -> Polynomial:
        """The Chebyshev series of f, or of a derivative in one variable, cut at a total degree."""
        indices = multi_indices_up_to(derivative, self.dimension)
        points = product(transforms.ball_nodes(count), repeat=self.dimension)
        values = np.array([self.derivatives(point, indices)[indices[-1]].mid() for point in points], object)
        series = transforms.ball_coefficients(values.reshape((count,) * self.dimension))
        return from_chebyshev({index: midpoint(series[index]) for index in multi_indices_up_to(degree, self.dimension)})

    def _integrated(self, degree: int, count: int) -> Polynomial:
        top = self._chebyshev(degree - self.order, count, self.order)
        result = fmpq_poly([top.get((power,), 0) for power in range(degree - self.order + 1)])
        for value in reversed(self.derivatives([fmpq(0)], multi_indices_up_to(self.order - 1, 1)).values()):
            result = result.integral() + midpoint(value)
        return {(power,): value for power, value in enumerate(result.coeffs())}

    def cut_series(self, series: ChebyshevSeries, degree: int) -> Polynomial:
        return from_chebyshev(dict(series.terms(degree + 1, self.dimension)))

    def own_series(self, degree: int) -> ChebyshevSeries | None:
        """The series that sizing took for this degree, if it had one."""
        found = []
        for series in self.target.chebyshev_series(self.order):
            found.append(series)
            if degree < series.sharp_order:
                break
        return min(found, key=lambda series: series.error(degree + 1).log_estimate(), default=None)

    def proved_taylor(self, degree: int) -> tuple[Polynomial, Real] | None:
        """Taylor's polynomial at the centre, with a bound on its error in W^{k,∞}."""
        if degree < self.order or (seminorm := self.target.seminorm(degree + 1)) is None:
            return None
        try:
            polynomial, slip = self.taylor([fmpq(0)] * self.dimension, degree)
        except NoTaylorPolynomialError:
            return None
        stretch = max(fmpq(1), 1 / min(self.halves)) ** self.order
        remainder = seminorm * taylor_factor(real(fraction(sum(self.halves, fmpq(0)))), self.order, degree + 1)
        return polynomial, remainder + exact_real((slip * stretch).upper())

    def proved_tensors(self, degree: int) -> Iterator[tuple[Polynomial, Real]]:
        """The polynomials of Jackson's two bounds in several variables, with those bounds. For k = 0."""
        own, halves = degree // self.dimension, list(map(fraction, self.halves))
        if self.order or self.dimension == 1 or (own + 1) ** self.dimension > _MOST_NODES:
            return
        zero, shape = (0,) * self.dimension, (own + 1,) * self.dimension
        points = product(transforms.ball_nodes(own + 1), repeat=self.dimension)
        values = np.array([self.derivatives(point, [zero])[zero] for point in points], object)
        if not all(value.is_finite() for value in values):
            return
        series = transforms.ball_coefficients(values.reshape(shape))
        if slope := self.target.seminorm(1):
            damped = series * reduce(np.multiply.outer, [_korovkin_multipliers(own)] * self.dimension)
            yield _rounded(damped, slope * korovkin_factor(real(sum(halves)), own))
        jackson = TensorJackson(real(2 * max(halves)), [half / max(halves) for half in halves])
        orders = range(1, min(own + 1, JACKSON_ORDERS) + 1) if own else ()
        if bounds := [bound * jackson(order, own) for order in orders if (bound := self.target.seminorm(order))]:
            yield _rounded(series, smallest(bounds))

    def candidates(self, degree: int) -> Iterator[Polynomial]:
        """The polynomials behind E(s): Chebyshev's, Chebyshev's of f^(k) integrated, and Taylor's."""
        count = 4 * degree + 16 if self.dimension == 1 else degree + 2 + 16 // self.dimension
        if series := self.own_series(degree):
            yield self.cut_series(series, degree)
        if count**self.dimension <= _MOST_NODES and not (series and degree < series.sharp_order):
            yield self._chebyshev(degree, count)
        if self.dimension == 1 and 0 < self.order <= degree:
            yield self._integrated(degree, count)
        if self.target.smoothness is None or degree < self.target.smoothness:
            with suppress(NoTaylorPolynomialError):
                yield self.taylor([fmpq(0)] * self.dimension, degree)[0]


class BallSamples:
    """Points of [−1, 1]^d at which to compare functions. What they show only guides a construction."""

    def __init__(self, approximants: Approximants, degree: int) -> None:
        dimension = approximants.dimension
        spread = 2 * spread_points(_SAMPLES, dimension) - 1
        if dimension == 1:
            spread = np.cos(np.linspace(0, np.pi, 8 * degree + 16))[:, None]
        self.points = elementwise(arb)(spread)
        self.indices = multi_indices_up_to(approximants.order, dimension)
        self.stretches = [1 / math.prod(map(pow, approximants.halves, index)) for index in self.indices]
        self.formula = np.array(
            [list(approximants.derivatives(point, self.indices).values()) for point in self.points], object
        ).T
        self._monomials = multi_indices_up_to(degree, dimension)
        self._table = matrix(monomial_values(self.points, np.array(self._monomials)))

    def of_polynomial(self, polynomial: Polynomial) -> Array:
        """A row for each derivative."""
        columns = []
        for index in self.indices:
            raised = (tuple(map(int.__add__, each, index)) for each in self._monomials)
            columns.append([polynomial.get(each, 0) * math.prod(map(math.perm, each, index)) for each in raised])
        return array(self._table * matrix(np.array(columns, object).T)).T

    def distance(self, first: Array, second: Array) -> arb:
        """In the W^{k,∞} norm of the box itself."""
        gaps = ((one - other) * stretch for one, other, stretch in zip(first, second, self.stretches, strict=True))
        return max((abs(each.mid()) for row in gaps for each in row if each.is_finite()), default=arb(0))

    def closest(self, candidates: Iterable[Polynomial]) -> tuple[Polynomial, arb]:
        """The one that looks closest to the formula, and how close."""
        errors = ((each, self.distance(self.formula, self.of_polynomial(each))) for each in candidates)
        return min(errors, key=lambda pair: pair[1])


class Approximant(NamedTuple):
    """A polynomial in y. `error` is its W^{k,∞} error on the box: `proved_error` if there is one, else as sampled."""

    polynomial: Polynomial
    error: arb
    proved_error: Real | None


def _proved_polynomials(problem: Problem, degree: int, goal: Real | None) -> Iterator[tuple[Polynomial, Real]]:
    """Polynomials with bounds on their errors, the cheapest first. Some that miss the goal are left out."""
    target = formula_of(problem)
    approximants = Approximants(target, problem.k)
    if degree == 0 and (constant := target.constant(problem.box, problem.k, goal)) and constant.value is not None:
        yield {(0,) * problem.d: rational(constant.value)}, constant.error
    polynomial_target = (vanishing := target.vanishing_order(problem.k)) is not None and vanishing <= degree + 1
    if not polynomial_target and (series := approximants.own_series(degree)):
        yield approximants.cut_series(series, degree), series.error(degree + 1)
    if taylor := approximants.proved_taylor(degree):
        yield taylor
    if not target.has_series:
        yield from approximants.proved_tensors(degree)
    for series in target.series_ladder(problem.k, _SERIES_EFFORT):
        yield approximants.cut_series(series, degree), series.error(degree + 1)
        if degree < series.sharp_order:
            return


def best_polynomial(problem: Problem, degree: int, goal: Real | None = None) -> Approximant:
    """The polynomial behind E(degree + 1), at Arb's current precision.

    It is one that is proved to be within the goal, or failing that, the one that looks closest.
    """
    for polynomial, error in _proved_polynomials(problem, degree, goal):
        if goal is None or error.certainly_at_most(goal):
            return Approximant(polynomial, ball(error), error)
    approximants = Approximants(formula_of(problem), problem.k)
    return Approximant(*BallSamples(approximants, degree).closest(approximants.candidates(degree)), None)
