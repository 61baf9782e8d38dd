"""Pieces of the box. They are dyadic parts of the unit cube, so floats hold them exactly."""

from __future__ import annotations

from fractions import Fraction
from typing import NamedTuple

import numpy as np

from tanhbound.formulas.arrays import Array, Floats
from tanhbound.formulas.balls import ball
from tanhbound.problem.box import Box
from tanhbound.proofs.elementary import SAFETY, TINY, UNIT
from tanhbound.proofs.float_intervals import FloatInterval, around


class Pieces(NamedTuple):
    """A row for each piece, and a column for each free input."""

    centre: Floats
    half: Floats

    @classmethod
    def whole(cls, dimension: int) -> Pieces:
        return cls(np.full((1, dimension), 0.5), np.full((1, dimension), 0.5))

    def halved(self, times: int) -> Pieces:
        pieces = self
        for _ in range(times):
            pieces = pieces.split(pieces.half.argmax(axis=1))
        return pieces

    def take(self, chosen: Array | slice) -> Pieces:
        return Pieces(self.centre[chosen], self.half[chosen])

    def joined(self, other: Pieces) -> Pieces:
        return Pieces(np.concatenate([self.centre, other.centre]), np.concatenate([self.half, other.half]))

    def divisible(self) -> Array:
        return (self.half > self.centre * 2.0**-50) & (self.half > 2.0**-200)

    def split(self, axes: Array) -> Pieces:
        """All the lower halves, then all the upper halves."""
        step = np.where(np.arange(self.half.shape[1]) == axes[:, None], self.half / 2, 0)
        return Pieces(np.concatenate([self.centre - step, self.centre + step]), np.concatenate([self.half - step] * 2))


class Frame:
    """The map from the unit cube to all of a network's inputs. It covers the box, from rational ends."""

    def __init__(self, box: Box) -> None:
        self.box = box
        self.free = [place for place, axis in enumerate(box.inputs) if not axis.fixed]
        self.spans = [axis.outer_span() for axis in box.axes]
        self.start = np.array([float(axis.outer_span()[0]) for axis in box.inputs])
        self.sides = np.array([float(high - low) for low, high in self.spans])
        self.directions = np.eye(len(box.inputs))[self.free] * self.sides[:, None]

    def points(self, unit_points: Floats) -> Floats:
        return np.asarray(self.start + unit_points @ self.directions)

    def slip(self, pieces: Pieces) -> Floats:
        """How far the `points` of centre + half·t may be from the true ones, for a rounded t in [−1, 1]."""
        return np.asarray(8 * UNIT * (np.abs(self.start) + (pieces.centre + pieces.half) @ self.directions) + TINY)

    def boxes(self, pieces: Pieces) -> FloatInterval:
        return around(self.points(pieces.centre), (pieces.half @ self.directions + self.slip(pieces)) * SAFETY)

    def columns(self, boxes: FloatInterval) -> list[FloatInterval]:
        """The free inputs, as a formula takes them."""
        return [FloatInterval(boxes.low[:, place], boxes.high[:, place]) for place in self.free]

    def coordinates(self, units: Array) -> Array:
        """Rows of balls for the free inputs, from rows of points of the unit cube."""
        starts, sides = np.array([[ball(low), ball(high - low)] for low, high in self.spans], object).T
        return np.asarray(starts + sides * units)

    def exact_coordinate(self, axis: int, unit: float) -> Fraction:
        low, high = self.spans[axis]
        return low + (high - low) * Fraction(unit)

    def with_fixed(self, free_points: Array) -> Array:
        """Rows of balls for the free inputs, completed with the fixed ones."""
        points = np.empty((len(free_points), len(self.box.inputs)), object)
        points[:, self.free] = free_points
        for place, axis in enumerate(self.box.inputs):
            if axis.fixed:
                points[:, place] = ball(axis.low.value)
        return points
