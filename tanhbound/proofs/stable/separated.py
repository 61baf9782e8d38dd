"""`Separated`: a target as a sum of products of polynomials, one for each axis."""

from __future__ import annotations

import math
from collections.abc import Sequence

import numpy as np

from tanhbound.arithmetic.arrays import Array, Floats, nearest_float
from tanhbound.arithmetic.balls import fraction
from tanhbound.arithmetic.elementary import SAFETY, TINY, UNIT
from tanhbound.arithmetic.real import Real, largest
from tanhbound.polynomials.chebyshev import Chebyshev
from tanhbound.polynomials.series import ChebyshevSeries
from tanhbound.polynomials.transforms import lebesgue_constant
from tanhbound.problem.problem import Problem
from tanhbound.proofs.stable.coefficients import coefficient_bounds
from tanhbound.theory.polynomials import chebyshev_peak

# A polynomial's size is bounded from a grid with this many parts for each of its coefficients.
_GRID_DENSITY = 16


def largest_sizes(series: Floats) -> Floats:
    """Bounds each row's polynomial on [−1, 1]."""
    return np.asarray(Chebyshev(series).peak(_GRID_DENSITY * series.shape[1]).high * SAFETY + TINY)


def derivative_gain(problem: Problem, degree: int) -> float:
    """A polynomial of this degree has a W^{k,∞} norm at most so many times its size, by Markov's inequality."""
    return float(
        largest(chebyshev_peak(degree, order) * (2 / problem.box.shortest) ** order for order in range(problem.k + 1))
    )


class Separated:
    """Each function of the target is within `cut`, in W^{k,∞}, of a sum of products with one factor for each axis.

    An axis has a basis, whose rows are Chebyshev series on its outer span. Along every axis but the last, the factor of
    product t is the row that `terms[t]` names. Along the last, it is Σ_m θ[t, m]·row m, for some |θ| ≤ `bounds`.
    `sizes[t]` bounds each factor, and the largest products come first. A class takes its θ from values at `nodes`
    points along each axis. A single function has `nodes` = 0, and θ = `bounds`.
    """

    def __init__(self, bases: Sequence[Floats], terms: Array, bounds: Floats, cut: float, nodes: int) -> None:
        self.bases, self.cut, self.nodes = bases, cut, nodes
        *leading, last = map(largest_sizes, bases)
        sizes = np.column_stack(
            [*(own[terms[:, axis]] for axis, own in enumerate(leading)), bounds @ last * SAFETY + TINY]
        )
        order = np.argsort(-sizes.prod(axis=1), kind="stable")
        self.terms, self.bounds, self.sizes = terms[order], bounds[order], sizes[order]
        # A factor that is the constant 1 needs no neurons.
        is_one = [(basis[:, 0] == 1) & ~basis[:, 1:].any(axis=1) for basis in bases[:-1]]
        self.is_active = np.column_stack(
            [*(~own[self.terms[:, axis]] for axis, own in enumerate(is_one)), np.ones(len(terms), bool)]
        )

    def dropped(self, kept: int) -> float:
        """The cut, with all but the first so many products. In one variable there is one product."""
        return float(self.cut + self.sizes[kept:].prod(axis=1).sum() * SAFETY) * SAFETY

    def per_factor(self, axis: int, per_row: Floats) -> Floats:
        """From a bound on something linear in each row of this axis's basis, one for each product's factor."""
        own = self.bounds @ per_row * SAFETY if axis == len(self.bases) - 1 else per_row[self.terms[:, axis]]
        return np.asarray((own.T * self.is_active[:, axis]).T)


def _tuples(counts: Sequence[int]) -> Array:
    return np.array(list(np.ndindex(*counts)), int).reshape(math.prod(counts), len(counts))


def interpolation_gain(problem: Problem, count: int) -> float:
    """An interpolant errs at most so many times as much as the best polynomial of its degree, by Lebesgue's lemma."""
    return (1 + lebesgue_constant(count) ** problem.d * derivative_gain(problem, count - 1)) * SAFETY


def of_class(problem: Problem, count: int, distance: Real) -> Separated:
    """By the interpolant at `count` zeros along each axis. Some polynomial of lower degree is within `distance`.

    What it misses moves a coefficient by at most 2^d times as much, once in the series and once in the interpolant.
    """
    dimension, missed = problem.d, float(distance)
    cut = missed * interpolation_gain(problem, count)
    bounds = (coefficient_bounds(problem, count) + 2 ** (dimension + 1) * missed) * SAFETY
    return Separated(
        [np.eye(count)] * dimension, _tuples([count] * (dimension - 1)), bounds.reshape(-1, count), cut, count
    )


def series_coefficients(series: ChebyshevSeries, smoothness: int, dimension: int) -> Floats:
    """The nearest doubles to its terms of total degree below s."""
    terms = dict(series.terms(smoothness, dimension))
    coefficients = np.zeros(np.max(list(terms), axis=0) + 1)
    for index, value in terms.items():
        coefficients[index] = nearest_float(fraction(value))
    return coefficients


def of_series(
    problem: Problem, series: ChebyshevSeries, smoothness: int, bases: Sequence[Floats], terms: Array
) -> Separated:
    """A series cut below degree s, in any bases for the leading axes, with any of their products."""
    exact = series_coefficients(series, smoothness, problem.d)
    rows, leading = exact.reshape(-1, exact.shape[-1]), np.ones((len(terms), 1))
    for axis, basis in enumerate(bases):
        leading = (leading[:, :, None] * basis[terms[:, axis]][:, None, :]).reshape(len(terms), -1)
    last = leading @ rows
    # What those products miss of each coefficient, with the rounding in finding that and in the doubles above.
    rounding = (len(terms) + problem.d + 2) * UNIT * (abs(leading.T) @ abs(last) + abs(rows)) + TINY
    gains = np.array([derivative_gain(problem, degree) for degree in range(rows.shape[1])] if problem.k else [1])
    missed = ((abs(rows - leading.T @ last) + rounding) * gains).sum()
    cut = (float(series.error(smoothness)) + missed) * SAFETY
    return Separated([*bases, last], terms, np.eye(len(terms)), float(cut), 0)
