"""The points of [−1, 1]^d on which a fit is trained and checked, and the target's values there."""

from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from tanhbound.certificates.certificate import formula_of
from tanhbound.certificates.spread import spread_points
from tanhbound.errors import InputError
from tanhbound.formulas.arrays import Array, Floats
from tanhbound.formulas.derivatives import partials
from tanhbound.problem.problem import Problem
from tanhbound.proofs.float_intervals import FLOAT_INTERVALS, FloatInterval
from tanhbound.proofs.pieces import Frame
from tanhbound.theory.counts import multi_indices_up_to

_POOL_SIDE = {1: 2001, 2: 81, 3: 25}
_REFINEMENTS = 24


class Samples(NamedTuple):
    """`points` has a column of ones at its end. `values` has a row for each derivative."""

    points: Floats
    values: Floats

    def take(self, chosen: Array) -> Samples:
        return Samples(self.points[chosen], self.values[:, chosen])

    def joined(self, other: Samples) -> Samples:
        return Samples(np.vstack([self.points, other.points]), np.hstack([self.values, other.values]))


class Sampler:
    """A dense `pool` for checking, and training sets that grow with the width."""

    def __init__(self, problem: Problem) -> None:
        self.root, self.frame, self.dimension = formula_of(problem).root, Frame(problem.box), problem.d
        self.indices = multi_indices_up_to(problem.k, problem.d)
        line = -np.cos(np.linspace(0, np.pi, _POOL_SIDE[problem.d]))
        self.pool = self.at(np.stack(np.meshgrid(*[line] * problem.d, indexing="ij"), axis=-1).reshape(-1, problem.d))
        if problem.d == 1:
            self._resolve_fronts()
        self.trouble = self.pool.take(np.zeros(0, int))
        self._sets: dict[int, Samples] = {}

    def at(self, points: Floats) -> Samples:
        inputs = self.frame.points((points + 1) / 2)
        found = partials(
            FLOAT_INTERVALS, self.root, [FloatInterval(each, each) for each in inputs.T[:, None]], self.indices
        )
        middles, radii = np.array(
            [np.broadcast_arrays(*each.middle_and_radius(), points.T[:1])[:2] for each in found.values()]
        ).swapaxes(0, 1)[:, :, 0]
        # A derivative has no value exactly on a kink.
        known = (radii <= 1e-3 * (np.abs(middles).max(where=np.isfinite(middles), initial=0) + 1e-100)).all(axis=0)
        if len(points) > 100 and known.mean() < 0.9:
            raise InputError("--f: float64 cannot evaluate this formula on the domain; rescale it, or use build")
        return Samples(np.column_stack([points, np.ones(len(points))]), middles).take(known)

    def _resolve_fronts(self) -> None:
        for _ in range(_REFINEMENTS):
            points, values = self.pool.points[:, 0], self.pool.values[0]
            steep = np.flatnonzero(np.abs(np.diff(values)) > np.ptp(values) / 100)
            if not 0 < len(steep) < len(points) // 2:
                return
            self.pool = self.pool.joined(self.at((points[steep, None] + points[steep + 1, None]) / 2))
            self.pool = self.pool.take(np.argsort(self.pool.points[:, 0]))

    def _along_the_line(self, count: int) -> Samples:
        """Chebyshev's spacing, with a third of the points drawn to where the target bends."""
        points, values = self.pool.points[:, 0], self.pool.values[0]
        angles = np.arccos(-points)
        bends = np.abs(np.diff(np.diff(values) / np.diff(points), prepend=np.nan))[1:]
        masses = np.cbrt(np.append(bends, bends[-1]) * np.diff(points) ** 2) + 1e-300
        shares = 2 / 3 * angles / np.pi + np.append(0, np.cumsum(masses / masses.sum())) / 3
        return self.at(-np.cos(np.interp(np.linspace(0, 1, count), shares, angles))[:, None])

    def training(self, width: int) -> Samples:
        count = (9 * width + 50) if self.dimension == 1 else (self.dimension + 2) * (4 * width + 16 * self.dimension)
        count = max(count // min(2, len(self.indices)), 40)
        if count not in self._sets:
            corners = np.stack(np.meshgrid(*[[-1.0, 1.0]] * self.dimension), axis=-1).reshape(-1, self.dimension)
            spread = np.vstack([corners, 2 * spread_points(count, self.dimension) - 1])
            self._sets[count] = self._along_the_line(count) if self.dimension == 1 else self.at(spread)
        return self._sets[count].joined(self.trouble)

    def note_trouble(self, samples: Samples, most: int) -> None:
        """Trains on these points too from now on, keeping the newest."""
        self.trouble = self.trouble.joined(samples)
        self.trouble = self.trouble.take(np.arange(len(self.trouble.points))[-most:])

    def add_to_pool(self, inputs: Sequence[float]) -> None:
        """Adds the neighbourhood of a point of the box at which a certificate found the fit wanting."""
        centre = (
            2
            * (np.array(inputs)[[not axis.fixed for axis in self.frame.box.inputs]] - self.frame.start)
            / self.frame.sides
            - 1
        )
        steps = np.array([0, *(sign * 4.0**-power for power in range(3, 9) for sign in (-1, 1))])
        near = self.at(
            np.unique(
                (centre + steps[:, None, None] * np.eye(self.dimension)).reshape(-1, self.dimension).clip(-1, 1), axis=0
            )
        )
        self.note_trouble(self.at(centre[None].clip(-1, 1)), len(self.trouble.points) + 1)
        self.pool = self.pool.joined(near)
        self.pool = self.pool.take(np.unique(self.pool.points, axis=0, return_index=True)[1])
