"""`Enclosure`: what every way of bounding an expression on pieces of the box produces."""

from __future__ import annotations

from typing import NamedTuple, Protocol

import numpy as np

from tanhbound.arithmetic.arrays import Array, Floats
from tanhbound.arithmetic.elementary import SAFETY, TINY, UNIT


class Peak(NamedTuple):
    """On each piece, a function's size is at least `low` at the point `place`, and nowhere above `high`."""

    low: Floats
    high: Floats
    place: Floats


class PiecePolynomials(Protocol):
    """One for each piece, in the piece's own coordinates, which fill [−1, 1]^d."""

    def take(self, chosen: Array) -> PiecePolynomials: ...

    def peak(self, parts: int) -> Peak:
        """`parts` says how fine a grid to look at, if one is needed."""

    def mean_square(self) -> tuple[Floats, Floats]:
        """The mean of its square, and a bound on the rounding in that."""


class Quadratic(NamedTuple):
    """constant + Σ linear_i ζ_i + Σ second_i (2ζ_i² − 1) + Σ second_ij ζ_i ζ_j, with a column for each piece.

    `second` lists the d squares and then the pairs i < j, or has no rows.
    """

    constant: Floats
    linear: Floats
    second: Floats

    def take(self, chosen: Array) -> Quadratic:
        return Quadratic(self.constant[chosen], self.linear[:, chosen], self.second[:, chosen])

    def peak(self, parts: int) -> Peak:
        """It is tried at the corner that its linear part points to."""
        dimension = len(self.linear)
        corner = np.sign(self.linear) * np.where(self.constant < 0, -1, 1)
        value = self.constant + (self.linear * corner).sum(axis=0)
        if len(self.second):
            rows, columns = np.triu_indices(dimension, 1)
            symbols = np.concatenate([2 * corner * corner - 1, corner[rows] * corner[columns]])
            value = value + (self.second * symbols).sum(axis=0)
        total = np.abs(self.constant) + np.abs(self.linear).sum(axis=0) + np.abs(self.second).sum(axis=0)
        rounding = (dimension + len(self.second) + 6) * UNIT * total
        return Peak(np.abs(value) - rounding, total + rounding, corner.T)

    def mean_square(self) -> tuple[Floats, Floats]:
        """The symbols are uncorrelated. ζ has variance 1/3, and 2ζ² − 1 has mean −1/3 and variance 16/45."""
        squares, pairs = self.second[: len(self.linear)], self.second[len(self.linear) :]
        mean = self.constant - squares.sum(axis=0) / 3
        variance = (self.linear**2).sum(axis=0) / 3 + (squares**2).sum(axis=0) * (16 / 45) + (pairs**2).sum(axis=0) / 9
        sizes = (np.abs(self.constant) + np.abs(squares).sum(axis=0)) ** 2 + variance
        return mean * mean + variance, 2 * (len(self.linear) + len(self.second) + 6) * UNIT * sizes


class Enclosure(NamedTuple):
    """On each piece, the expression is within `remainder` of `polynomial`. NaN means that nothing is known.

    `rounding` is the part of the remainder that more precision would remove. It only steers.
    """

    polynomial: PiecePolynomials
    remainder: Floats
    rounding: Floats

    def take(self, chosen: Array) -> Enclosure:
        return Enclosure(self.polynomial.take(chosen), self.remainder[chosen], self.rounding[chosen])

    def widened(self, more: float) -> Enclosure:
        return self._replace(remainder=(self.remainder + more) * SAFETY) if more else self

    def _outward(self, low: Floats, high: Floats) -> tuple[Floats, Floats]:
        """From the polynomial's norm to the expression's, by the triangle inequality."""
        lower = np.fmax((low - self.remainder) * (1 - 4 * UNIT), 0)
        upper = np.fmin((high + self.remainder) * (1 + 4 * UNIT) + TINY, np.inf)
        return np.where(upper < np.inf, lower, 0), upper

    def supremum(self, parts: int) -> Peak:
        """Holds the largest size of the expression on each piece."""
        low, high, place = self.polynomial.peak(parts)
        return Peak(*self._outward(low, high), place)

    def root_mean_square(self) -> tuple[Floats, Floats]:
        """Bounds from below and from above on the root of the mean of the expression's square."""
        mean, rounding = self.polynomial.mean_square()
        rounding = rounding + TINY * TINY
        return self._outward(np.sqrt(np.fmax(mean - rounding, 0)) / SAFETY, np.sqrt(mean + rounding) * SAFETY)
