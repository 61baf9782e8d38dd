"""Chebyshev series at a tensor grid of points, in plain floats."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from functools import lru_cache

import numpy as np
from numpy.polynomial import chebyshev

from tanhbound.arithmetic.arrays import Array, Floats
from tanhbound.deadlines import check_time
from tanhbound.graph.tree import Node
from tanhbound.polynomials import transforms
from tanhbound.proofs.numbers.float_values import FLOAT_VALUES
from tanhbound.proofs.solutions.form import Row
from tanhbound.theory.counts import MultiIndex

Shape = tuple[int, ...]
Spans = Sequence[tuple[float, float]]


@lru_cache(maxsize=32)
def _table(count: int, points: int, order: int) -> Floats:
    """A derivative of each T_j, in a column, at the extreme points from −1 to 1."""
    values = chebyshev.chebvander(chebyshev.chebpts2(points), count - 1)
    derivatives = chebyshev.chebder(np.eye(count), order)
    return np.asarray(values[:, : len(derivatives)] @ derivatives)


def multiplied_along(values: Floats, matrices: Sequence[Floats]) -> Floats:
    """Multiplies each axis by its matrix, which has a row for each new entry."""
    return np.asarray(transforms.along_axes(values[None], [each.T for each in matrices])[0])


def resized(coefficients: Array, shape: Shape) -> Array:
    """Cut, or filled with zeros."""
    result = np.zeros(shape, coefficients.dtype)
    shared = tuple(map(slice, np.minimum(shape, coefficients.shape)))
    result[shared] = coefficients[shared]
    return result


class Grid:
    """For series of this `shape`, with `density` points for each coefficient along an axis, faces included."""

    def __init__(self, spans: Spans, shape: Shape, density: float) -> None:
        self.spans, self.shape = tuple(spans), shape
        self.points = tuple(int(count * density) + 2 for count in shape)
        self.halves = [(high - low) / 2 for low, high in spans]
        lines = [np.interp(chebyshev.chebpts2(self.points[axis]), (-1, 1), span) for axis, span in enumerate(spans)]
        self.coordinates = np.meshgrid(*lines, indexing="ij")

    def table(self, axis: int, order: int) -> Floats:
        return _table(self.shape[axis], self.points[axis], order) / self.halves[axis] ** order

    def place(self, row: Row) -> tuple[slice, ...]:
        """The points at which a row holds."""
        slices = [slice(None)] * len(self.shape)
        if row.face:
            slices[row.face.axis] = slice(-1, None) if row.face.sign > 0 else slice(0, 1)
        return tuple(slices)

    def values(self, coefficients: Floats, index: MultiIndex) -> Floats:
        return multiplied_along(coefficients, [self.table(axis, order) for axis, order in enumerate(index)])

    def transposed(self, values: Floats, index: MultiIndex) -> Floats:
        return multiplied_along(values, [self.table(axis, order).T for axis, order in enumerate(index)])

    def derivatives(self, coefficients: Floats, rows: Sequence[Row]) -> dict[MultiIndex, Floats]:
        check_time()
        indices = dict.fromkeys(index for row in rows for index in row.orders)
        return {index: self.values(coefficients, index) for index in indices}

    def on_row(self, nodes: Sequence[Node], row: Row, derivatives: Mapping[MultiIndex, Floats]) -> list[Floats]:
        """Nodes in a row's variables, at its points."""
        place = self.place(row)
        free = [each for axis, each in enumerate(self.coordinates) if not row.face or axis != row.face.axis]
        inputs = [each[place] for each in (*free, *(derivatives[index] for index in row.orders))]
        found = FLOAT_VALUES.evaluate_all(nodes, [each.reshape(1, -1) for each in inputs])
        return [np.broadcast_to(each[0], inputs[0].size).reshape(inputs[0].shape) for each in found]

    def residuals(self, coefficients: Floats, rows: Sequence[Row]) -> list[Floats]:
        derivatives = self.derivatives(coefficients, rows)
        return [self.on_row([row.root], row, derivatives)[0] for row in rows]
