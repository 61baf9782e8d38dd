"""Cells with polynomials on them that join with their slopes, and the numbers that are then still free.

An array of coefficients has an axis for the unknown, then for the cell along each axis, and then for each degree.
"""

from __future__ import annotations

import math
from collections.abc import Iterable, Sequence
from functools import cached_property, lru_cache, reduce
from typing import NamedTuple

import numpy as np
from numpy.polynomial import chebyshev

from tanhbound.arithmetic.arrays import Array, Floats
from tanhbound.polynomials import transforms


@lru_cache(maxsize=16)
def _joining_basis(count: int) -> Floats:
    """Rows of coefficients: for the value and the slope at −1, then for none of those, then for the two at 1."""
    degrees = np.arange(count)
    ends = np.array([(-1.0) ** degrees, -((-1.0) ** degrees) * degrees**2, degrees**0, degrees**2])
    weights = 1 / (1.0 + degrees) ** 2  # Least in this norm, they are smooth and still far from dependent.
    carriers, flat = np.linalg.pinv(ends * weights).T, np.linalg.qr((ends * weights).T, "complete")[0].T[4:]
    return np.asarray(np.vstack([carriers[:2], flat, carriers[2:]]) * weights)


class CutAxis(NamedTuple):
    """`cuts` are the ends of its cells in the unit interval. Each cell has so many `terms` along it."""

    cuts: Floats
    terms: int
    is_periodic: bool = False

    @property
    def cells(self) -> int:
        return len(self.cuts) - 1

    @property
    def widths(self) -> Floats:
        return np.diff(self.cuts)

    @property
    def size(self) -> int:
        return self.cells * (self.terms - 2) + 2 * (not self.is_periodic)

    @property
    def basis(self) -> Floats:
        return _joining_basis(self.terms) if self.cells > 1 or self.is_periodic else np.eye(self.terms)

    def numbers(self) -> Array:
        """For each cell, those of its basis among the free ones. A ring is folded, so that neighbours stay near."""
        numbers = (np.arange(self.cells)[:, None] * (self.terms - 2) + np.arange(self.terms)) % self.size
        return np.minimum(2 * numbers, 2 * (self.size - numbers) - 1) if self.is_periodic else numbers

    def scales(self) -> Floats:
        """A slope is shared with the next cell in the units of the whole axis."""
        return np.where(np.isin(np.arange(self.terms), (1, self.terms - 1)), self.widths[:, None], 1)

    def places(self, points: int) -> Floats:
        """Chebyshev's extreme points in each cell."""
        return np.asarray(self.cuts[:-1, None] + self.widths[:, None] * (1 + chebyshev.chebpts2(points)) / 2)

    def split(self, chosen: Array) -> CutAxis:
        return self._replace(cuts=np.union1d(self.cuts, (self.cuts[:-1] + self.widths / 2)[chosen]))

    def spare_cuts(self) -> Array:
        """The places of those that part the two halves of one dyadic cell."""
        is_pair = (self.widths[:-1] == self.widths[1:]) & (self.cuts[:-2] % (2 * self.widths[1:]) == 0)
        return np.flatnonzero(is_pair) + 1


def on_axis(values: Array, axis: int, dimension: int) -> Array:
    """Values by the cell and the place in it along one axis, shaped to broadcast against those of a mesh."""
    shape = [1] * (2 * dimension)
    shape[axis], shape[dimension + axis] = values.shape
    return values.reshape(shape)


def in_each_cell(values: Floats, matrices: Sequence[Array]) -> Floats:
    """Applies a matrix, with a column for each new entry, to each of the last axes."""
    outer, inner = values.shape[: -len(matrices)], values.shape[-len(matrices) :]
    found = transforms.along_axes(values.reshape(-1, *inner), matrices)
    return found.reshape(*outer, *found.shape[1:])


class Mesh:
    def __init__(self, axes: Iterable[CutAxis], unknowns: int) -> None:
        self.axes, self.unknowns = tuple(axes), unknowns
        self.dimension, self.cuts = len(self.axes), tuple(each.cuts for each in self.axes)
        self.counts = tuple(each.terms for each in self.axes)
        self.shape = (unknowns, *(each.cells for each in self.axes), *self.counts)
        self.size = unknowns * math.prod(each.size for each in self.axes)
        # The axis with the most cells is numbered slowest, which keeps the matrix in the narrowest band.
        self._order = sorted(range(self.dimension), key=lambda axis: self.axes[axis].cells)
        slowest = self.axes[self._order[-1]]
        self.band = min(self.size, self.size // slowest.size * slowest.terms * (1 + slowest.is_periodic))

    def with_axis(self, axis: int, own: CutAxis) -> Mesh:
        return Mesh((*self.axes[:axis], own, *self.axes[axis + 1 :]), self.unknowns)

    @cached_property
    def numbers(self) -> Array:
        numbers, stride = np.arange(self.unknowns).reshape(-1, *[1] * (2 * self.dimension)), self.unknowns
        for axis in self._order:
            numbers = numbers + stride * on_axis(self.axes[axis].numbers(), axis, self.dimension)
            stride *= self.axes[axis].size
        return numbers

    @cached_property
    def scales(self) -> Floats:
        parts = (on_axis(each.scales(), axis, self.dimension) for axis, each in enumerate(self.axes))
        return reduce(np.multiply, parts, np.ones(self.shape))

    @cached_property
    def _bases(self) -> list[Floats]:
        return [each.basis for each in self.axes]

    def coefficients(self, free: Floats) -> Floats:
        return in_each_cell(free[self.numbers] * self.scales, self._bases)

    def gathered(self, gradient: Floats) -> Floats:
        """The transpose of `coefficients`."""
        own = in_each_cell(gradient, [each.T for each in self._bases]) * self.scales
        return np.asarray(np.bincount(self.numbers.ravel(), own.ravel(), self.size), float)

    def joined(self, coefficients: Floats) -> Floats:
        """With the mean of the two sides at each cut. Only the change is rounded, so the rest stays as it is."""
        own = in_each_cell(coefficients, [np.linalg.inv(each) for each in self._bases]) / self.scales
        means = np.bincount(self.numbers.ravel(), own.ravel()) / np.bincount(self.numbers.ravel())
        return coefficients + in_each_cell((means[self.numbers] - own) * self.scales, self._bases)

    def tails(self, coefficients: Floats) -> list[Floats]:
        """For each axis and each cell along it, the size of the two highest degrees, as a symmetry may empty one."""
        found = []
        for axis in range(self.dimension):
            last = abs(coefficients.take((-2, -1), 1 + self.dimension + axis))
            sizes = np.moveaxis(last.reshape(*last.shape[: 1 + self.dimension], -1).sum(axis=-1), 1 + axis, 0)
            found.append(np.nan_to_num(sizes.reshape(len(sizes), -1).max(axis=1), nan=np.inf, posinf=np.inf))
        return found


class OnMesh(NamedTuple):
    """Functions that keep their last values beyond the mesh's ends."""

    mesh: Mesh
    coefficients: Floats

    def at(self, mesh: Mesh, points: Sequence[int]) -> Floats:
        """At so many `places` in each cell of another mesh."""
        values, dimension = self.coefficients, mesh.dimension
        for axis, (own, other) in enumerate(zip(self.mesh.axes, mesh.axes, strict=True)):
            places = other.places(points[axis]).clip(own.cuts[0], own.cuts[-1])
            cells = np.searchsorted(own.cuts[1:-1], places)
            table = chebyshev.chebvander(2 * (places - own.cuts[cells]) / own.widths[cells] - 1, own.terms - 1)
            lines = np.moveaxis(values, (1 + axis, 1 + dimension + axis), (0, 1))
            values = np.moveaxis(
                np.einsum("cpk,cpk...->cp...", table, lines[cells]), (0, 1), (1 + axis, 1 + dimension + axis)
            )
        return values

    def on(self, mesh: Mesh) -> Floats:
        """Coefficients on another mesh, which need not join."""
        tables = (chebyshev.chebvander(chebyshev.chebpts2(count), count - 1) for count in mesh.counts)
        return in_each_cell(self.at(mesh, mesh.counts), [np.linalg.inv(each).T for each in tables])
