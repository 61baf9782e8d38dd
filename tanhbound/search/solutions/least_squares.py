"""The linearised problem at a grid, and its least-squares solutions."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Mapping, Sequence
from functools import partial, reduce
from itertools import product

import numpy as np

from tanhbound.arithmetic.arrays import Array, Floats
from tanhbound.arithmetic.elementary import float_work
from tanhbound.deadlines import check_time
from tanhbound.proofs.solutions.monotonicity import slope_along
from tanhbound.proofs.solutions.rows import Row
from tanhbound.search.solutions.grids import Derivative, Grid
from tanhbound.theory.counts import MultiIndex

# Shares that are added to the diagonal, so that rounding leaves it positive. Conjugate gradients make up for it.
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
        self.slopes: list[dict[Derivative, Floats]] = []
        for row, weight in zip(rows, weights or [np.ones(1)] * len(rows), strict=True):
            nodes = [slope_along(row.root, row.box.dimension + place) for place in range(len(row.orders))]
            finite = (np.nan_to_num(each, posinf=0, neginf=0) * weight for each in grid.on_row(nodes, row, derivatives))
            self.slopes.append(dict(zip(row.derivatives, finite, strict=True)))

    def image(self, change: Floats) -> list[Floats]:
        derivatives = self.grid.derivatives(change, self.rows)
        return [
            reduce(np.add, (slope * derivatives[key][self.grid.place(row)] for key, slope in slopes.items()))
            for row, slopes in zip(self.rows, self.slopes, strict=True)
        ]

    def transposed(self, parts: Sequence[Floats]) -> Floats:
        sums = defaultdict[Derivative, Floats](partial(np.zeros, self.grid.shape))
        for row, slopes, part in zip(self.rows, self.slopes, parts, strict=True):
            for key, slope in slopes.items():
                sums[key][self.grid.place(row)] += slope * part
        found = np.zeros(self.grid.mesh.shape)
        for (unknown, index), each in sums.items():
            found[unknown] += self.grid.transposed(each, index)
        return found

    def products(self, one: int, other: int) -> dict[tuple[MultiIndex, MultiIndex], Floats]:
        """For a derivative of each of two unknowns, the product of their slopes at each point, summed over the rows."""
        sums = defaultdict[tuple[MultiIndex, MultiIndex], Floats](partial(np.zeros, self.grid.shape))
        for row, slopes in zip(self.rows, self.slopes, strict=True):
            for first, second in product(slopes, repeat=2):
                if (first[0], second[0]) == (one, other):
                    sums[first[1], second[1]][self.grid.place(row)] += slopes[first] * slopes[second]
        return sums


def _blocks(grid: Grid, products: Mapping[tuple[MultiIndex, MultiIndex], Floats]) -> Floats:
    """Each cell's part of JᵀJ. Its axes are the cells', and then the row's and the column's along each axis.

    J is never formed. The sum over the points goes one axis at a time, and terms are added up as soon as their orders
    along the axes that are left agree.
    """
    mesh = grid.mesh
    terms = {
        tuple(zip(*pair, strict=True)): each * grid.stretch(tuple(np.add(*pair))) for pair, each in products.items()
    }
    for axis in reversed(range(mesh.dimension)):
        check_time()
        tables, summed = [mesh.axes[axis].basis @ grid.table(axis, order) for order in range(3)], {}
        for rest in sorted({key[:-1] for key in terms}):
            keys = [key for key in terms if key[:-1] == rest]
            squares = np.vstack([np.einsum("ip,jp->pij", *(tables[order] for order in key[-1])) for key in keys])
            stacked = np.concatenate([terms[key] for key in keys], mesh.dimension + axis)
            summed[rest] = np.tensordot(stacked, squares, (mesh.dimension + axis, 0))
        terms = summed
    return terms[()]


def _normal_band(linear: Linearised) -> Floats:
    """JᵀJ, with a row for each column of its lower triangle, from the diagonal down."""
    mesh, band = linear.grid.mesh, np.zeros(0)
    cells, ends = mesh.shape[1 : 1 + mesh.dimension], range(2 * mesh.dimension - 1, mesh.dimension - 1, -1)

    def laid_out(values: Array, side: int) -> Array:
        lengths = (count if own == side else 1 for count in reversed(mesh.counts) for own in (0, 1))
        return values.transpose(*range(mesh.dimension), *ends).reshape(*cells, *lengths)

    for one, other in product(range(mesh.unknowns), repeat=2):
        if products := linear.products(one, other):
            blocks = _blocks(linear.grid, products)
            blocks *= laid_out(mesh.scales[one], 0)
            blocks *= laid_out(mesh.scales[other], 1)
            rows, columns = laid_out(mesh.numbers[one], 0), laid_out(mesh.numbers[other], 1)
            is_lower = rows >= columns
            own = np.bincount((rows + columns * (mesh.band - 1))[is_lower], blocks[is_lower], mesh.size * mesh.band)
            band = band + own if band.size else np.asarray(own, float)
    return band.reshape(mesh.size, mesh.band)


class Solver:
    """Least squares for one linearised problem, and for any that is close to it. It `is_stale` for one that is not."""

    def __init__(self, linear: Linearised) -> None:
        from scipy.linalg import lapack  # Slow to load, and only an equation's solution needs it.

        self.is_stale, self._mesh, band = False, linear.grid.mesh, _normal_band(linear)
        band[:, 0] = np.fmax(band[:, 0], np.finfo(float).tiny)
        for shift in _SHIFTS:
            band[:, 0] *= 1 + shift
            with float_work():  # Again, as SciPy brings threads of its own.
                self._factor, failure = lapack.dpbtrf(band.T, lower=True)
            if not failure:
                break

    def _preconditioned(self, gradient: Floats) -> Floats:
        from scipy.linalg import lapack

        return self._mesh.coefficients(lapack.dpbtrs(self._factor, self._mesh.gathered(gradient), lower=True)[0])

    def solve(self, linear: Linearised, wanted: Sequence[Floats], enough: float) -> Floats:
        """The change whose image is closest to what is wanted, by conjugate gradients.

        They stop once the squared misfit is the share `enough` of the first.
        """
        misfits, change, direction = list(wanted), np.zeros(self._mesh.shape), np.zeros(self._mesh.shape)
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
