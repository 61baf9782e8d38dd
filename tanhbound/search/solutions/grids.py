"""The polynomials of a mesh at a grid of points, in plain floats."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from functools import lru_cache, reduce

import numpy as np
from numpy.polynomial import chebyshev

from tanhbound.arithmetic.arrays import Floats
from tanhbound.deadlines import check_time
from tanhbound.graph.tree import Node
from tanhbound.proofs.numbers.float_values import FLOAT_VALUES
from tanhbound.proofs.solutions.rows import Row
from tanhbound.search.solutions.meshes import Mesh, in_each_cell, on_axis
from tanhbound.theory.counts import MultiIndex

# An unknown, and one of its derivatives.
Derivative = tuple[int, MultiIndex]
Spans = Sequence[tuple[float, float]]


@lru_cache(maxsize=64)
def _table(count: int, points: int, order: int) -> Floats:
    """A derivative of each T_j, in a row, at the extreme points from −1 to 1."""
    values = chebyshev.chebvander(chebyshev.chebpts2(points), count - 1)
    derivatives = chebyshev.chebder(np.eye(count), order)
    return np.ascontiguousarray((values[:, : len(derivatives)] @ derivatives).T)


class Grid:
    """`density` points for each coefficient along each axis of each cell, its sides included.

    An array of values has an axis for the cell along each axis, and then for the point along each.
    """

    def __init__(self, spans: Spans, mesh: Mesh, density: float) -> None:
        self.spans, self.mesh = tuple(spans), mesh
        self.points = tuple(int(count * density) + 2 for count in mesh.counts)
        self.shape = (*(each.cells for each in mesh.axes), *self.points)
        self.shares, self.coordinates, self._halves, self.sides = [], [], [], []
        for axis, (own, (low, high)) in enumerate(zip(mesh.axes, spans, strict=True)):
            places = on_axis(own.places(self.points[axis]), axis, mesh.dimension)
            self.shares.append((places - own.cuts[0]) / own.widths.sum())
            self.coordinates.append(np.broadcast_to(low + (high - low) * places, self.shape))
            self._halves.append(on_axis(own.widths[:, None] * (high - low) / 2, axis, mesh.dimension))
            self.sides.append(own.widths.sum() * (high - low))

    def table(self, axis: int, order: int) -> Floats:
        return _table(self.mesh.counts[axis], self.points[axis], order)

    def stretch(self, index: MultiIndex) -> Floats:
        """From a derivative in each cell's own coordinates to one in the box's."""
        return reduce(np.multiply, (half ** -float(order) for half, order in zip(self._halves, index, strict=True)))

    def place(self, row: Row) -> tuple[slice, ...]:
        """The points at which a row holds."""
        slices = [slice(None)] * self.mesh.dimension
        if row.face:
            slices[row.face.axis] = slice(-1, None) if row.face.sign > 0 else slice(0, 1)
        return tuple(slices * 2)

    def values(self, coefficients: Floats, index: MultiIndex = ()) -> Floats:
        index = index or (0,) * self.mesh.dimension
        return in_each_cell(coefficients, [self.table(*each) for each in enumerate(index)]) * self.stretch(index)

    def transposed(self, values: Floats, index: MultiIndex) -> Floats:
        return in_each_cell(values * self.stretch(index), [self.table(*each).T for each in enumerate(index)])

    def derivatives(self, coefficients: Floats, rows: Sequence[Row]) -> dict[Derivative, Floats]:
        check_time()
        needed = dict.fromkeys(each for row in rows for each in row.derivatives)
        return {(unknown, index): self.values(coefficients[unknown], index) for unknown, index in needed}

    def on_row(self, nodes: Sequence[Node], row: Row, derivatives: Mapping[Derivative, Floats]) -> list[Floats]:
        """Nodes in a row's variables, at its points."""
        place = self.place(row)
        free = [each for axis, each in enumerate(self.coordinates) if not row.face or axis != row.face.axis]
        inputs = [each[place] for each in (*free, *(derivatives[each] for each in row.derivatives))]
        found = FLOAT_VALUES.evaluate_all(nodes, [each.reshape(1, -1) for each in inputs])
        return [np.broadcast_to(each[0], inputs[0].size).reshape(inputs[0].shape) for each in found]

    def residuals(self, coefficients: Floats, rows: Sequence[Row]) -> list[Floats]:
        derivatives = self.derivatives(coefficients, rows)
        return [self.on_row([row.root], row, derivatives)[0] for row in rows]
