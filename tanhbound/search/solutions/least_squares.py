"""The linearised problem at a grid, and its least-squares solutions."""

from __future__ import annotations

import math
from collections.abc import Sequence
from itertools import product

import numpy as np

from tanhbound.arithmetic.arrays import Floats
from tanhbound.deadlines import check_time
from tanhbound.proofs.solutions.form import Row
from tanhbound.search.solutions.grids import Grid
from tanhbound.theory.counts import MultiIndex

# Added to the unit diagonal, so that rounding leaves the matrix positive. Conjugate gradients make up for it.
_SHIFTS = (1e-14, 1e-12, 1e-9, 1e-5)
_FEW_STEPS, _MOST_STEPS = 20, 40
# Steps end once one gains less than this share of the squared misfit that is left.
_LEAST_GAIN = 1e-4


def squared_size(parts: Sequence[Floats]) -> float:
    return float(sum(np.vdot(each, each) for each in parts))


class Linearised:
    """The map from a small change in the coefficients to the change in each row's residual, times its weight."""

    def __init__(self, grid: Grid, rows: Sequence[Row], coefficients: Floats, weights: Sequence[Floats] = ()) -> None:
        self.grid, self.rows = grid, rows
        derivatives = grid.derivatives(coefficients, rows)
        self.slopes: list[dict[MultiIndex, Floats]] = []
        for row, weight in zip(rows, weights or [np.ones(1)] * len(rows), strict=True):
            found = grid.on_row(list(map(row.slope, row.orders)), row, derivatives)
            finite = (np.nan_to_num(each, posinf=0, neginf=0) * weight for each in found)
            self.slopes.append(dict(zip(row.orders, finite, strict=True)))

    def image(self, change: Floats) -> list[Floats]:
        derivatives = self.grid.derivatives(change, self.rows)
        return [
            np.sum([slope * derivatives[index][self.grid.place(row)] for index, slope in slopes.items()], axis=0)
            for row, slopes in zip(self.rows, self.slopes, strict=True)
        ]

    def transposed(self, parts: Sequence[Floats]) -> Floats:
        sums: dict[MultiIndex, Floats] = {}
        for row, slopes, part in zip(self.rows, self.slopes, parts, strict=True):
            for index, slope in slopes.items():
                sums.setdefault(index, np.zeros(self.grid.points))[self.grid.place(row)] += slope * part
        return np.asarray(np.sum([self.grid.transposed(each, index) for index, each in sums.items()], axis=0))

    def products(self) -> dict[tuple[MultiIndex, MultiIndex], Floats]:
        """For each pair of derivatives, the product of their slopes at each point, summed over the rows."""
        sums: dict[tuple[MultiIndex, MultiIndex], Floats] = {}
        for row, slopes in zip(self.rows, self.slopes, strict=True):
            for first, second in product(slopes, repeat=2):
                total = sums.setdefault((first, second), np.zeros(self.grid.points))
                total[self.grid.place(row)] += slopes[first] * slopes[second]
        return sums


def _normal_matrix(linear: Linearised, axes: Sequence[int]) -> Floats:
    """The upper triangle of JᵀJ, with the coefficients in row-major order along these axes.

    J is never formed. For each degree along the first axis, the sum over the points goes one axis at a time.
    """
    grid, (first, *others) = linear.grid, axes
    products = {pair: each.transpose(axes).reshape(grid.points[first], -1) for pair, each in linear.products().items()}
    tables = {(axis, order): grid.table(axis, order) for axis in axes for order in range(3)}
    squares = {
        (axis, left, right): np.einsum("pi,pj->pij", tables[axis, left], tables[axis, right])
        for axis in others
        for left, right in {(one[axis], other[axis]) for one, other in products}
    }
    matrix, block = np.zeros((math.prod(grid.shape),) * 2), math.prod(grid.shape[axis] for axis in others)
    for degree in range(grid.shape[first]):
        check_time()
        # Terms are keyed by their orders along the axes that are still to be summed, and added up where those agree.
        terms: dict[tuple[tuple[int, int], ...], Floats] = {}
        for (left, right), each in products.items():
            weighted = each * tables[first, left[first]][:, degree, None]
            key = tuple((left[axis], right[axis]) for axis in others)
            terms[key] = terms.get(key, 0) + weighted.T @ tables[first, right[first]][:, degree:]
        for axis in others:
            summed = {}
            for rest in sorted({key[1:] for key in terms}):
                keys = [key for key in terms if key[1:] == rest]
                stacked = np.concatenate([terms[key].reshape(grid.points[axis], -1) for key in keys])
                factors = np.concatenate([squares[axis, *key[0]] for key in keys])
                summed[rest] = stacked.T @ factors.reshape(len(factors), -1)
            terms = summed
        # Its axes are the column's degree along the first, and then the row's and the column's along each other.
        entries = terms[()].reshape(-1, *(grid.shape[axis] for axis in others for _ in range(2)))
        by_row = entries.transpose(*range(1, entries.ndim, 2), *range(0, entries.ndim, 2))
        matrix[degree * block : (degree + 1) * block, degree * block :] = by_row.reshape(block, -1)
    return matrix


class Solver:
    """Least squares for one linearised problem, and for any that is close to it. It `is_stale` for one that is not."""

    def __init__(self, linear: Linearised) -> None:
        self._axes = np.argsort(linear.grid.shape)[::-1].tolist()
        self.factorise(linear)

    def factorise(self, linear: Linearised) -> None:
        from scipy.linalg import lapack  # Slow to load, and only an equation's solution needs it.

        self.is_stale = False
        for shift in _SHIFTS:
            self._factor = np.zeros(0)  # There is memory for one matrix only.
            self._factor = _normal_matrix(linear, self._axes).T
            self._scales = 1 / np.sqrt(np.fmax(self._factor.diagonal(), np.finfo(float).tiny))
            self._factor *= self._scales
            self._factor *= self._scales[:, None]
            np.fill_diagonal(self._factor, 1 + shift)
            self._factor, failure = lapack.dpotrf(self._factor, lower=True, overwrite_a=True, clean=False)
            if not failure:
                break

    def _preconditioned(self, gradient: Floats) -> Floats:
        from scipy.linalg import blas

        ordered = gradient.transpose(self._axes)
        half = blas.dtrsv(self._factor, ordered.ravel() * self._scales, lower=True)
        whole = blas.dtrsv(self._factor, half, lower=True, trans=True) * self._scales
        return np.asarray(whole.reshape(ordered.shape).transpose(np.argsort(self._axes)))

    def solve(self, linear: Linearised, wanted: Sequence[Floats], enough: float = 1e-24) -> Floats:
        """The change whose image is closest to what is wanted, by conjugate gradients.

        They stop once the squared misfit is the share `enough` of the first.
        """
        misfits, change, direction = list(wanted), np.zeros(linear.grid.shape), np.zeros(linear.grid.shape)
        last_size = np.inf
        for count in range(_MOST_STEPS):
            self.is_stale = count > _FEW_STEPS
            gradient = linear.transposed(misfits)
            step = self._preconditioned(gradient)
            size = float(np.vdot(gradient, step))
            direction = step + direction * np.divide(size, last_size)
            image = linear.image(direction)
            length = np.vdot(gradient, direction) / np.float64(squared_size(image))
            if not np.isfinite(length):
                break
            change += length * direction
            misfits = [misfit - length * each for misfit, each in zip(misfits, image, strict=True)]
            if length * size < _LEAST_GAIN * squared_size(misfits) or squared_size(misfits) < enough * squared_size(
                wanted
            ):
                break
            last_size = size
        return change
