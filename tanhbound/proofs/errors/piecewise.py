"""`Piecewise`: functions that are polynomials on dyadic cells of the unit cube."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from fractions import Fraction
from typing import NamedTuple

import numpy as np

from tanhbound.arithmetic.arrays import Array, Floats
from tanhbound.arithmetic.elementary import SAFETY, TINY, UNIT, float_work
from tanhbound.deadlines import check_time
from tanhbound.polynomials.enclosure import Enclosure, joined_pieces
from tanhbound.polynomials.operations import values_at
from tanhbound.problem.norms import Norm
from tanhbound.proofs.numbers.cover import Cover
from tanhbound.proofs.numbers.float_intervals import FloatInterval
from tanhbound.proofs.numbers.pieces import Pieces

_PAIRS_AT_A_TIME = 2_000_000
# The least size is sought on cells that are halved this many times, in all.
_SIZE_HALVINGS = 2**10
_GRID_DENSITY = 8


def _inside(pieces: Pieces, cell: Pieces) -> Array:
    return np.asarray((abs(pieces.centre - cell.centre) + pieces.half <= cell.half).all(axis=-1))


def _descend(function: Enclosure, cell: Pieces, pieces: Pieces, rows: Array) -> Iterator[tuple[Array, Enclosure]]:
    """From a function on one cell, the same on each of these pieces inside it. What they share is halved once."""
    is_smaller = pieces.half[rows] < cell.half
    while is_smaller.any():
        check_time()
        axis = int(np.argmax(is_smaller.sum(axis=0) * (1 + 1e-4 * np.array(function.series.shape[1:]))))
        halves, chosen = cell.split(np.array([axis])), is_smaller[:, axis]
        for side, sign in enumerate((-1, 1)):
            own = rows[chosen & (sign * (pieces.centre[rows, axis] - cell.centre[0, axis]) > 0)]
            if own.size:
                yield from _descend(function.on_half(axis, sign), halves.take(np.array([side])), pieces, own)
        rows, is_smaller = rows[~chosen], is_smaller[~chosen]
    if rows.size:
        yield rows, function


class Piecewise(NamedTuple):
    """On each of the `cells`, which do not overlap, each of the `components` is within a remainder of a polynomial."""

    cells: Pieces
    components: Sequence[Enclosure]

    @property
    def is_whole(self) -> bool:
        return sum(map(Fraction, self.cells.volumes())) == 1

    def on(self, component: int, pieces: Pieces) -> Enclosure:
        """Each piece must be dyadic, and lie in a cell."""
        function, places, parts = self.components[component], [], []
        for cell in range(len(self.cells.half)):
            own = self.cells.take(np.array([cell]))
            if (inside := np.flatnonzero(_inside(pieces, own))).size:
                for rows, found in _descend(function.take(np.array([cell])), own, pieces, inside):
                    places.append(rows)
                    parts.append(found.take(np.zeros(len(rows), int)))
        order = np.concatenate(places)
        if len(order) != len(pieces.half):
            raise ValueError("a piece lies in no one cell")
        return joined_pieces(parts).take(np.argsort(order))

    def near(self, component: int, points: Pieces) -> Enclosure:
        """Constants that hold it within tiny half-widths of these points. Off the cells, nothing is known."""
        low, high = np.full(len(points.half), np.inf), np.full(len(points.half), -np.inf)
        function, step = (
            self.components[component],
            max(1, _PAIRS_AT_A_TIME // max(len(self.cells.half), self.components[component].series[0].size)),
        )
        for first in range(0, len(low), step):
            centres, blurs = (each[first : first + step, None] for each in points)
            rows, cells = np.nonzero((abs(centres - self.cells.centre) <= self.cells.half + blurs).all(axis=2))
            own = self.cells.take(cells)
            local, blur = (centres[rows, 0] - own.centre) / own.half, 2 * blurs[rows, 0] / own.half
            values, errors = values_at(function.series[cells], local.clip(-1, 1), blur)
            errors = (errors + function.remainder[cells] + UNIT * abs(values)) * SAFETY
            np.minimum.at(low, rows + first, values - errors)
            np.maximum.at(high, rows + first, values + errors)
        middle, radius = FloatInterval(low, high).middle_and_radius()
        return Enclosure.of(middle.reshape(-1, *[1] * points.half.shape[1]), radius)

    def values(self, points: Floats) -> Floats:
        """A row for each component, at rows of points of the unit cube, with no bound on their error."""
        places = Pieces.points(points.clip(0, 1))
        with float_work():
            return np.array([self.near(each, places).series.ravel() for each in range(len(self.components))])

    def norm(self, norm: Norm) -> tuple[float, float]:
        """Bounds on the largest size of any component, or on the root of the sum of their mean squares."""
        if norm == "max":
            peaks = [each.supremum(_GRID_DENSITY * max(each.series.shape[1:])) for each in self.components]
            return max(each.low.max() for each in peaks), max(each.high.max() for each in peaks)
        squares = sum(np.square(each.root_mean_square()) for each in self.components)
        low, high = np.sqrt(squares @ self.cells.volumes())
        return max(0, low / SAFETY - TINY), high * SAFETY + TINY

    def least_size(self) -> float:
        """A lower bound on the size of every component at every point, which may be 0."""
        cover = Cover(self.cells, 1)
        cover.halve_all(max(0, (_SIZE_HALVINGS // len(self.cells.half)).bit_length() - 1))
        found = (self.on(component, cover.pieces).extremes(2) for component in range(len(self.components)))
        return max(0, min((np.maximum(least, -greatest) - slack).min() for least, greatest, slack in found) / SAFETY)
