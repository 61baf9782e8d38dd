"""The points of [−1, 1]^d on which a fit is trained and checked, and the target's values there."""

from __future__ import annotations

import math
from collections.abc import Sequence
from itertools import pairwise, product
from typing import NamedTuple

import numpy as np

from tanhbound.arithmetic.arrays import Array, Floats, balls
from tanhbound.arithmetic.balls import precision
from tanhbound.arithmetic.spread import spread_points
from tanhbound.errors import InputError
from tanhbound.fitting.jets import Jet, input_jet
from tanhbound.graph import tree
from tanhbound.graph.derivatives import partials
from tanhbound.proofs.numbers.ball_arrays import lost_bits, partials_at
from tanhbound.proofs.numbers.float_values import FLOAT_VALUES
from tanhbound.proofs.numbers.pieces import Frame, Pieces
from tanhbound.proofs.plans.fit_task import Task
from tanhbound.theory.counts import multi_indices_up_to

# The pool is a grid of this many points a side, or in more variables, this many points in all.
_POOL_SIDE, _POOL_POINTS = {1: 2001, 2: 81, 3: 25, 4: 12}, 20_000
_REFINEMENTS, _ANCHORS = 24, 500
# Neighbours whose values differ by more than this share of the range get a point between them.
_FRONT = 0.01
_NUMBERS_AT_ONCE = 2 * 10**6
# Floats are trusted if, at this many points, they are within a share of the tolerance or of the target's size.
_PROBES, _SHARE_OF_TOLERANCE, _SHARE_OF_SIZE = 12, 0.02, 1e-14
_LEAST_KNOWN_SHARE = 0.9
_FEWEST_POINTS = 40
_POINTS_FOR_A_DEEP_WEIGHT = 2
# Keeps the points on the faces from counting for nothing in an integral.
_LEAST_SINE_SQUARED = 1e-3


class Samples(NamedTuple):
    """`points` has a column of ones at its end. `values` is by output, derivative and point."""

    points: Floats
    values: Floats

    def take(self, chosen: Array) -> Samples:
        return Samples(self.points[chosen], self.values[..., chosen])

    def joined(self, other: Samples) -> Samples:
        return Samples(np.vstack([self.points, other.points]), np.concatenate([self.values, other.values], axis=2))

    def emptied(self) -> Samples:
        return self.take(np.zeros(0, int))

    def volumes(self) -> Floats:
        """About the share of the box that each point stands for, if they are spaced as Chebyshev's are."""
        places = self.points[:, :-1]
        if places.shape[1] > 1:
            volumes = np.sqrt(1 + _LEAST_SINE_SQUARED - places**2).prod(axis=1)
        else:
            order, volumes = np.argsort(places[:, 0]), np.zeros(len(places))
            volumes[order] = np.gradient(places[order, 0]) + np.finfo(float).eps
        return np.asarray(volumes / volumes.sum())


class Sampler:
    """A dense `pool` for checking, and training sets that grow with the network. A target is graphs or pieces."""

    def __init__(self, task: Task) -> None:
        problem = task.problem
        self.nodes, self.frame, self.dimension = task.reference.nodes, Frame(problem.box), problem.d
        self.indices, self.stretch = multi_indices_up_to(problem.k, problem.d), 2 / self.frame.sides
        self._piecewise = task.reference.piecewise
        self._needs_balls = self._floats_fail(float(task.tolerance), problem.relative)
        places = self._pool_places()
        self.pool = self.at(places)
        if len(self.pool.points) < _LEAST_KNOWN_SHARE * len(places):
            raise InputError("--f: float64 cannot hold the target's values on the domain; rescale it, or use build")
        if problem.d == 1:
            self.pool = self.pool.take(np.unique(self.pool.points[:, 0], return_index=True)[1])
            self._resolve_fronts()
        self.trouble = self.pool.emptied()
        self._sets: dict[int, Samples] = {}

    def _pool_places(self) -> Floats:
        if self.dimension not in _POOL_SIDE or (self.frame.box.is_cut and self.dimension > 1):
            return self._spread(_POOL_POINTS if self.dimension > 2 else _POOL_SIDE[2] ** 2)
        line = -np.cos(np.linspace(0, np.pi, _POOL_SIDE[self.dimension]))
        return self._in_region(
            np.stack(np.meshgrid(*[line] * self.dimension, indexing="ij"), axis=-1).reshape(-1, self.dimension)
        )

    def _in_region(self, places: Floats) -> Floats:
        """With each one that lies outside moved to the edge, on the way to the nearest of some that are inside."""
        is_out = ~self.frame.inside(Pieces.points((places + 1) / 2))
        if not is_out.any():
            return places
        anchors, outer = 2 * self.frame.spread(_ANCHORS) - 1, places[is_out]
        if not len(anchors):
            raise InputError("--where: the region is too small a part of its box to be sampled; narrow the --domain")
        inner = anchors[(np.square(anchors).sum(axis=1) - 2 * outer @ anchors.T).argmin(axis=1)]
        for _ in range(_REFINEMENTS):
            middle = (inner + outer) / 2
            is_in = self.frame.inside(Pieces.points((middle + 1) / 2))[:, None]
            inner, outer = np.where(is_in, middle, inner), np.where(is_in, outer, middle)
        moved = places.copy()
        moved[is_out] = inner
        return moved

    def _spread(self, count: int) -> Floats:
        corners = np.array(list(product((-1.0, 1.0), repeat=self.dimension)))
        places = np.vstack([corners, 2 * spread_points(count, self.dimension) - 1])
        if not self.frame.box.is_cut:
            return places
        # Some lie on the edge, where errors are often worst.
        return np.vstack([2 * self.frame.spread(count) - 1, self._in_region(places[: count // 2 + len(corners)])])

    def _in_floats(self, inputs: Floats) -> Floats:
        found = (partials(FLOAT_VALUES, node, list(inputs.T[:, None]), self.indices) for node in self.nodes)
        return np.array([[np.broadcast_to(part[0], len(inputs)) for part in each.values()] for each in found])

    def _in_balls(self, inputs: Floats) -> Floats:
        with precision(self.frame.bits + max(map(lost_bits, self.nodes))):
            found = [list(partials_at(node, balls(inputs), self.indices).values()) for node in self.nodes]
        return np.array(found).astype(float)

    def _floats_fail(self, tolerance: float, relative: bool) -> bool:
        """Whether the target cancels too badly for floats, as a network from `build` does."""
        inputs = self.frame.points(self.frame.spread(_PROBES))
        exact = self._in_balls(inputs)
        known = np.isfinite(exact)
        size = np.abs(exact[known]).max(initial=0)
        allowed = max(_SHARE_OF_SIZE * size, _SHARE_OF_TOLERANCE * tolerance * (size if relative else 1))
        return not (np.abs(self._in_floats(inputs) - exact)[known] <= allowed).all()

    def at(self, places: Floats) -> Samples:
        """Without any point where a derivative has no value."""
        places = self._in_region(places)
        evaluate = self._in_balls if self._needs_balls else self._in_floats
        numbers = len(places) * len(self.indices) * sum(node.size for node in tree.in_order(*self.nodes) if node.axes)
        chunks = np.array_split(self.frame.points((places + 1) / 2), min(len(places), 1 + numbers // _NUMBERS_AT_ONCE))
        values = np.concatenate([evaluate(chunk) for chunk in chunks], axis=2)
        if self._piecewise:
            values += self._piecewise.values((places + 1) / 2).reshape(values.shape)
        return Samples(np.column_stack([places, np.ones(len(places))]), values).take(np.isfinite(values).all((0, 1)))

    def jet(self, samples: Samples) -> Jet:
        return input_jet(samples.points, self.indices, self.stretch)

    def _resolve_fronts(self) -> None:
        for _ in range(_REFINEMENTS):
            points, values = self.pool.points[:, 0], self.pool.values[:, 0]
            steep = np.flatnonzero((np.abs(np.diff(values)) > _FRONT * np.ptp(values, axis=1)[:, None]).any(axis=0))
            if not 0 < len(steep) < len(points) // 2:
                return
            self.pool = self.pool.joined(self.at((points[steep, None] + points[steep + 1, None]) / 2))
            self.pool = self.pool.take(np.unique(self.pool.points[:, 0], return_index=True)[1])

    def _along_the_line(self, count: int) -> Floats:
        """Chebyshev's spacing, with a third of the points drawn to where the target bends."""
        points, values = self.pool.points[:, 0], self.pool.values[:, 0]
        angles = np.arccos(-points)
        bends = np.abs(np.diff(np.diff(values) / np.diff(points))).max(axis=0)
        masses = np.cbrt(np.append(bends, bends[-1]) * np.diff(points) ** 2) + np.finfo(float).tiny
        shares = 2 / 3 * angles / np.pi + np.append(0, np.cumsum(masses / masses.sum())) / 3
        return np.asarray(-np.cos(np.interp(np.linspace(0, 1, count), shares, angles))[:, None])

    def count(self, widths: Sequence[int]) -> int:
        """Of the points to train on: a few for each weight."""
        first = widths[0]
        count = (9 * first + 50) if self.dimension == 1 else (self.dimension + 2) * (4 * first + 16 * self.dimension)
        count += _POINTS_FOR_A_DEEP_WEIGHT * sum(map(math.prod, pairwise(widths)))
        return max(count // min(2, len(self.indices)), _FEWEST_POINTS)

    def training(self, widths: Sequence[int]) -> Samples:
        if (count := self.count(widths)) not in self._sets:
            self._sets[count] = self.at(self._along_the_line(count) if self.dimension == 1 else self._spread(count))
        return self._sets[count].joined(self.trouble)

    def note_trouble(self, samples: Samples, most: int) -> None:
        """Trains on these points too from now on, keeping the newest."""
        self.trouble = self.trouble.joined(samples)
        self.trouble = self.trouble.take(np.arange(len(self.trouble.points))[-most:])

    def add_to_pool(self, inputs: Sequence[float]) -> None:
        """Adds the neighbourhood of a point of the box at which a certificate found the fit wanting."""
        free = np.array(inputs)[[not axis.fixed for axis in self.frame.box.inputs]]
        centre = ((free - self.frame.start) * self.stretch - 1).clip(-1, 1)
        steps = np.array([0, *(sign * 4.0**-power for power in range(3, 9) for sign in (-1, 1))])
        near = (centre + steps[:, None, None] * np.eye(self.dimension)).reshape(-1, self.dimension).clip(-1, 1)
        self.note_trouble(self.at(centre[None]), len(self.trouble.points) + 1)
        self.pool = self.pool.joined(self.at(near))
        self.pool = self.pool.take(np.unique(self.pool.points, axis=0, return_index=True)[1])
