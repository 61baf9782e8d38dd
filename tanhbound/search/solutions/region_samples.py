"""Points in a region and on its boundary, and places outside it for poles."""

from __future__ import annotations

import math
from functools import cached_property
from itertools import combinations

import numpy as np

from tanhbound.arithmetic.arrays import Array, Floats
from tanhbound.arithmetic.spread import spread_points
from tanhbound.graph import tree
from tanhbound.graph.derivatives import derivative
from tanhbound.graph.regions import Region
from tanhbound.graph.tree import Node
from tanhbound.problem.reading.places import Place
from tanhbound.problem.unknowns import Direction
from tanhbound.proofs.numbers.float_values import FLOAT_VALUES
from tanhbound.proofs.numbers.pieces import Frame
from tanhbound.proofs.solutions.region_form import RegionForm
from tanhbound.theory.counts import along

_PROJECTIONS, _ON_IT = 12, 1e-11
_DIRECTIONS, _CORNER_RADIUS = 256, 1e-4
# Gopal and Trefethen's spacing of poles toward a corner.
_CROWDING = 4
_SAMPLES_FOR_A_POLE = 4


class RegionSampler:
    """Points are rows of the free inputs."""

    def __init__(self, form: RegionForm) -> None:
        self._box, self._frame = form.box, Frame(form.box)
        self.size = float(self._frame.sides.max())
        self._places = [each.place for each in form.parts[1:]]

    def inputs(self, points: Floats) -> list[Floats]:
        """A row of values for every input."""
        free = iter(points.T)
        return [
            np.full((1, len(points)), float(axis.low.value)) if axis.fixed else next(free)[None]
            for axis in self._box.inputs
        ]

    def _values(self, node: Node, points: Floats) -> Floats:
        return np.broadcast_to(FLOAT_VALUES.evaluate(node, self.inputs(points))[0], len(points))

    def _gradient(self, curve: Node, points: Floats) -> Floats:
        indices = (
            self._box.for_every_input(along(axis, 1, self._box.dimension)) for axis in range(self._box.dimension)
        )
        return np.column_stack([self._values(derivative(curve, index), points) for index in indices])

    def _holds(self, region: Region, points: Floats, slack: float = 0) -> Array:
        in_box = (abs((points - self._frame.start) / self._frame.sides - 0.5) <= 0.5 + slack).all(axis=1)
        return np.asarray(in_box & region.holds(lambda each: self._values(each.node, points) >= -slack))

    def _projected(self, place: Place, points: Floats) -> tuple[Floats, Array]:
        """Onto its curve, by Newton's method, and whether each then lies on the place."""
        assert place.curve
        for _ in range(_PROJECTIONS):
            gradient = self._gradient(place.curve, points)
            step = gradient * (self._values(place.curve, points) / np.square(gradient).sum(axis=1))[:, None]
            points = points - step
        own = place.box.band
        return points, (abs(step).max(axis=1) < _ON_IT * self.size) & self._holds(own.region, points, _ON_IT)

    def inside(self, count: int) -> Floats:
        return self._frame.points(self._frame.spread(count))

    def on(self, place: Place, count: int, near: Floats) -> Floats:
        """About so many that are spread along it, and those that it has next to the points that are `near`."""
        if place.box.curve:
            starts = self._frame.points(spread_points(count, self._box.dimension))
        else:
            own = Frame(place.box)
            inputs = [each[None] for each in own.points(own.spread(count)).T]
            nodes = (
                node for node, axis in zip(place.box.input_nodes(), self._box.inputs, strict=True) if not axis.fixed
            )
            starts = np.column_stack(np.broadcast_arrays(*(FLOAT_VALUES.evaluate(each, inputs)[0] for each in nodes)))
        points, is_on = self._projected(place, np.vstack([starts, near]))
        return np.asarray(points[is_on])

    @cached_property
    def _corners(self) -> list[tuple[Floats, Floats, float]]:
        """In two variables: where two parts meet, the way out of the region there, and the region's share of a turn."""
        found: dict[tuple[float, ...], tuple[Floats, Floats, float]] = {}
        angles = (np.arange(_DIRECTIONS) + 0.5) * math.tau / _DIRECTIONS
        ring = np.column_stack([np.cos(angles), np.sin(angles)])
        for first, second in combinations(self._places, 2):
            assert first.curve and second.curve
            points = self.on(first, 8, np.zeros((0, 2)))
            for _ in range(_PROJECTIONS):
                slopes = np.stack([self._gradient(each, points) for each in (first.curve, second.curve)], axis=1)
                values = np.column_stack([self._values(each, points) for each in (first.curve, second.curve)])
                points = points - (np.linalg.pinv(np.nan_to_num(slopes)) @ values[..., None])[..., 0]
            (one, on_one), (other, on_other) = self._projected(first, points), self._projected(second, points)
            for point in points[on_one & on_other & (abs(one - other).max(axis=1) < _ON_IT * self.size)]:
                is_in = self._holds(self._box.region, point + _CORNER_RADIUS * self.size * ring)
                way = -ring[is_in].sum(axis=0)
                if 0 < is_in.mean() < 1 and abs(is_in.mean() - 0.5) > 0.01:
                    found[tuple(np.round(point / self.size, 7) + 0.0)] = point, way / np.hypot(*way), is_in.mean()
        return list(found.values())

    def poles(self, level: int) -> tuple[Floats, Floats, Floats]:
        """Places outside, about their distances from the boundary, and points that are worth sampling near them."""
        places, distances, near = [np.zeros((0, 2))], [np.zeros(0)], [np.zeros((0, 2))]
        for point, way, share in self._corners:
            count = (3 + 2 * level) * (3 if share > 0.5 else 1)
            crowded = (
                self.size
                / 2
                * np.exp(
                    -_CROWDING * (math.sqrt(count) - np.sqrt(np.linspace(0.5, count, _SAMPLES_FOR_A_POLE * count + 1)))
                )
            )
            own = crowded[_SAMPLES_FOR_A_POLE::_SAMPLES_FOR_A_POLE]
            places, distances = [*places, point + own[:, None] * way], [*distances, own]
            around = np.array([way, -way, way[::-1] * (1, -1), way[::-1] * (-1, 1)])
            near.append((point + crowded[:, None, None] * around).reshape(-1, 2))
        for place in (each for each in self._places if not isinstance(each.normal, Direction)):
            assert place.curve
            points = self._evenly(self.on(place, 400, np.zeros((0, 2))), 4 + 3 * level)
            if len(points) > 1 and any(
                derivative(place.curve, self._box.for_every_input(index)) is not tree.ZERO
                for index in ((2, 0), (0, 2), (1, 1))
            ):
                gaps = np.sort(np.linalg.norm(points[:, None] - points, axis=2), axis=1)[:, 1]
                gradient, depth = (
                    self._gradient(place.curve, points),
                    np.minimum(2 * gaps.mean(), 0.3 * np.ptp(points, axis=0).max()),
                )
                places.append(points - depth * gradient / np.linalg.norm(gradient, axis=1)[:, None])
                distances.append(np.full(len(points), depth))
        every, sizes = np.vstack(places), np.concatenate(distances)
        steps = 0.3 * np.array([(0, 0), (1, 0), (-1, 0), (0, 1), (0, -1)])
        is_clear = ~np.any([self._holds(self._box.region, every + sizes[:, None] * step, 0) for step in steps], axis=0)
        return every[is_clear], sizes[is_clear], np.vstack(near)

    @staticmethod
    def _evenly(points: Floats, count: int) -> Floats:
        """So many of them, at even steps along the path that always goes on to the nearest."""
        if len(points) < 2:
            return points
        gaps = np.linalg.norm(points[:, None] - points, axis=2)
        order, lengths = [int(gaps[0].argmax())], [0.0]
        while len(order) < len(points):
            gaps[:, order[-1]] = np.inf
            lengths.append(gaps[order[-1]].min())
            order.append(int(gaps[order[-1]].argmin()))
        along_it = np.cumsum(np.minimum(lengths, 10 * np.median(lengths)))
        return np.asarray(
            points[np.array(order)[np.searchsorted(along_it, (np.arange(count) + 0.5) / count * along_it[-1])]]
        )
