"""Pieces of the box. They are dyadic parts of the unit cube, so floats hold them exactly."""

from __future__ import annotations

import math
from fractions import Fraction
from typing import NamedTuple

import numpy as np
from flint import arb

from tanhbound.analysis.intervals import INTERVALS, Interval
from tanhbound.arithmetic.arrays import Array, Floats
from tanhbound.arithmetic.balls import magnitude, precision, rational
from tanhbound.arithmetic.elementary import SAFETY, TINY, UNIT, float_above
from tanhbound.arithmetic.spread import spread_points
from tanhbound.graph.balls import BALLS
from tanhbound.graph.regions import Region
from tanhbound.problem.box import Box
from tanhbound.proofs.numbers.float_intervals import FLOAT_INTERVALS, FloatInterval, around

WORKING_BITS = 128
_MOST_TRIED = 200_000
# A half-width must stay above the last digit of its centre, and far above TINY.
_FINEST_SHARE, _FINEST_HALF = 2.0**-50, 2.0**-200


class Pieces(NamedTuple):
    """A row for each piece, and a column for each free input. A piece with no width is a point."""

    centre: Floats
    half: Floats

    @classmethod
    def whole(cls, dimension: int) -> Pieces:
        return cls(np.full((1, dimension), 0.5), np.full((1, dimension), 0.5))

    @classmethod
    def points(cls, centres: Floats) -> Pieces:
        return cls(centres, np.zeros_like(centres))

    def take(self, chosen: Array | slice) -> Pieces:
        return Pieces(self.centre[chosen], self.half[chosen])

    def joined(self, other: Pieces) -> Pieces:
        return Pieces(np.concatenate([self.centre, other.centre]), np.concatenate([self.half, other.half]))

    def divisible(self) -> Array:
        """The axes along which floats hold both halves exactly."""
        return (self.half > self.centre * _FINEST_SHARE) & (self.half > _FINEST_HALF)

    def split(self, axes: Array) -> Pieces:
        """All the lower halves, then all the upper halves."""
        step = np.where(np.arange(self.half.shape[1]) == axes[:, None], self.half / 2, 0)
        return Pieces(np.concatenate([self.centre - step, self.centre + step]), np.concatenate([self.half - step] * 2))

    def volumes(self) -> Floats:
        return np.asarray((2 * self.half).prod(axis=1))


class Frame:
    """The map from the unit cube onto the box's free inputs. `start` and `sides` are its nearest doubles.

    `bits` is a precision at which Arb tells the points of the box apart.
    """

    def __init__(self, box: Box) -> None:
        self.box, self.dimension = box, box.dimension
        self._starts = [axis.low.node for axis in box.axes]
        self._sides = [axis.high.node - axis.low.node for axis in box.axes]
        self.bits = WORKING_BITS
        while True:
            with precision(self.bits):
                starts, sides = self._balls()
                blurs = [(start.rad() + side.rad()) / side for start, side in zip(starts, sides, strict=True)]
                if all(abs(blur) < 2.0**-100 for blur in blurs):
                    break
            self.bits *= 2
        self.bits += max((max(0, magnitude(start) - magnitude(sides.min())) for start in starts), default=0)
        self.start, self.sides = starts.astype(float), sides.astype(float)
        self._start_error = np.array([float_above(start.rad(), TINY) for start in starts])

    def _balls(self) -> tuple[Array, Array]:
        starts, sides = (np.array(BALLS.evaluate_all(nodes, ()), object) for nodes in (self._starts, self._sides))
        return starts, sides

    def points(self, unit_points: Floats) -> Floats:
        return np.asarray(self.start + unit_points * self.sides)

    def point_error(self, pieces: Pieces) -> Floats:
        """How far the `points` of centre + half·t may be from the true ones, for a rounded t in [−1, 1]."""
        farthest = np.abs(self.start) + (pieces.centre + pieces.half) * self.sides
        return np.asarray(8 * UNIT * farthest + self._start_error)

    def boxes(self, pieces: Pieces) -> list[FloatInterval]:
        """For each free input, a row of intervals that hold it on the pieces."""
        box = around(self.points(pieces.centre).T, ((pieces.half * self.sides + self.point_error(pieces)) * SAFETY).T)
        return [FloatInterval(low[None], high[None]) for low, high in zip(box.low, box.high, strict=True)]

    def coordinates(self, units: Array) -> Array:
        """Rows of balls for the free inputs, from rows of points of the unit cube."""
        starts, sides = self._balls()
        return np.asarray(starts + sides * units)

    def intervals(self, piece: Pieces) -> list[Interval]:
        """The free inputs on one piece, with ends that are exact where the box's are rational."""
        found = []
        for start, side, centre, half in zip(self._starts, self._sides, piece.centre[0], piece.half[0], strict=True):
            units = Interval(*(rational(Fraction(centre) + sign * Fraction(half)) for sign in (-1, 1)))
            found.append(INTERVALS.evaluate(start, ()) + INTERVALS.evaluate(side, ()) * units)
        return found

    def volume(self) -> arb:
        return math.prod(self._balls()[1].tolist(), start=BALLS.evaluate(self.box.stretch, ()))

    def surely_in(self, region: Region, pieces: Pieces) -> Array:
        """The pieces that are proved to lie well inside a region of the free inputs."""
        boxes = self.boxes(pieces) if region.inequalities() else []
        with np.errstate(all="ignore"):
            found = region.holds(lambda each: FLOAT_INTERVALS.evaluate(each.node, boxes).low[0] > 0)
        return np.broadcast_to(found, len(pieces.half))

    def inside(self, pieces: Pieces) -> Array:
        return self.surely_in(self.box.cut, pieces)

    def outside(self, pieces: Pieces) -> Array:
        return self.surely_in(~self.box.cut, pieces)

    def spread(self, count: int) -> Floats:
        """About so many points of the unit cube, or as many as are found in its region. It may have none."""
        for tried in (count, 4 * count, 32 * count, 1024 * count):
            points = spread_points(min(tried, max(count, _MOST_TRIED)), self.dimension)
            if len(points := points[self.inside(Pieces.points(points))]) >= count or self.box.curve:
                break
        return points[:count]
