"""Polynomials that follow a formula, in the coordinates y of [−1, 1]^d, and their sampled errors."""

from __future__ import annotations

import math
from collections.abc import Iterator, Sequence
from itertools import product

import numpy as np
from flint import arb, fmpq, fmpq_mpoly_ctx, fmpq_poly, fmpz_poly

from tanhbound.certificates.spread import spread_points
from tanhbound.construction.exact import midpoint
from tanhbound.construction.sums import Polynomial
from tanhbound.formulas.arrays import Array, array, elementwise, matrix, monomial_values
from tanhbound.formulas.balls import BALLS
from tanhbound.formulas.derivatives import partials
from tanhbound.problem.formula import FormulaTarget
from tanhbound.proofs import chebyshev
from tanhbound.theory.counts import MultiIndex, multi_factorial, multi_indices_up_to

_MOST_NODES, _SAMPLES = 300_000, 400


def from_chebyshev(series: Polynomial) -> Polynomial:
    """The monomial coefficients of Σ c_α T_α."""
    for axis in range(len(next(iter(series)))):
        expanded: dict[MultiIndex, fmpq] = {}
        for index, value in series.items():
            for power, weight in enumerate(fmpz_poly.chebyshev_t(index[axis]).coeffs()):
                key = (*index[:axis], power, *index[axis + 1 :])
                expanded[key] = expanded.get(key, 0) + value * weight
        series = expanded
    return series


class Approximants:
    """Everything here works at Arb's current precision."""

    def __init__(self, target: FormulaTarget, order: int) -> None:
        self.target, self.order, self.dimension = target, order, len(target.cell)
        self.halves = [(high - low) / 2 for low, high in target.cell]

    def derivatives(self, point: Sequence[arb | fmpq], indices: Sequence[MultiIndex]) -> dict[MultiIndex, arb]:
        """Of f, along y, at a point y."""
        inputs = [
            arb(low + half * (1 + each))
            for (low, _), half, each in zip(self.target.cell, self.halves, point, strict=True)
        ]
        found = partials(BALLS, self.target.root, inputs, indices)
        return {index: value * math.prod(map(pow, self.halves, index)) for index, value in found.items()}

    def taylor(self, centre: Sequence[fmpq], degree: int) -> tuple[Polynomial, arb]:
        """The Taylor polynomial, and a bound on what rounding it changes in any derivative on the cube."""
        found = self.derivatives(centre, multi_indices_up_to(degree, self.dimension))
        terms = {index: value / multi_factorial(index) for index, value in found.items()}
        ring = fmpq_mpoly_ctx.get(("y", self.dimension))
        local = ring.from_dict({index: midpoint(value) for index, value in terms.items() if not value.mid().is_zero()})
        shifted = local.compose(*(variable - each for variable, each in zip(ring.gens(), centre, strict=True)))
        slip = sum(value.rad() * 2 ** sum(index) * max(1, sum(index)) ** self.order for index, value in terms.items())
        return {tuple(map(int, index)): value for index, value in shifted.to_dict().items()}, arb(slip)

    def _chebyshev(self, degree: int, count: int, derivative: int = 0) -> Polynomial:
        """The Chebyshev series of f, or of a derivative in one variable, cut at a total degree."""
        indices = multi_indices_up_to(derivative, self.dimension)
        points = product(chebyshev.ball_nodes(count), repeat=self.dimension)
        values = np.array([self.derivatives(point, indices)[indices[-1]].mid() for point in points], object)
        series = chebyshev.ball_coefficients(values.reshape((count,) * self.dimension))
        return from_chebyshev({index: midpoint(series[index]) for index in multi_indices_up_to(degree, self.dimension)})

    def _integrated(self, degree: int, count: int) -> Polynomial:
        top = self._chebyshev(degree - self.order, count, self.order)
        result = fmpq_poly([top.get((power,), 0) for power in range(degree - self.order + 1)])
        for value in reversed(self.derivatives([fmpq(0)], multi_indices_up_to(self.order - 1, 1)).values()):
            result = result.integral() + midpoint(value)
        return {(power,): value for power, value in enumerate(result.coeffs())}

    def candidates(self, degree: int) -> Iterator[Polynomial]:
        """The polynomials behind E(s): Chebyshev's, Chebyshev's of f^(k) integrated, and Taylor's."""
        count = 4 * degree + 16 if self.dimension == 1 else degree + 2 + 16 // self.dimension
        if count**self.dimension <= _MOST_NODES:
            yield self._chebyshev(degree, count)
        if self.dimension == 1 and self.order:
            yield self._integrated(degree, count)
        if self.target.smoothness is None or degree < self.target.smoothness:
            yield self.taylor([fmpq(0)] * self.dimension, degree)[0]


class Samples:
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
