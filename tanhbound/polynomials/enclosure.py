"""`Enclosure`: what every way of bounding an expression on pieces of the box produces."""

from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple, Protocol

import numpy as np

from tanhbound.arithmetic.arrays import Array, Floats
from tanhbound.arithmetic.elementary import SAFETY, TINY, UNIT
from tanhbound.polynomials.chebyshev import Chebyshev, Peak
from tanhbound.polynomials.operations import at_end, on_half, padded, product_of, sizes_of, trimmed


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

    def widened(self, more: Floats | float) -> Enclosure:
        return self._replace(remainder=(self.remainder + more) * SAFETY) if np.any(more) else self

    @classmethod
    def of(cls, series: Floats, remainder: Floats | float = 0) -> Enclosure:
        """Of Chebyshev series."""
        return cls(Chebyshev(series), (np.zeros(len(series)) + remainder) * SAFETY, np.zeros(len(series)))

    @property
    def series(self) -> Floats:
        """Its Chebyshev coefficients. Only a polynomial that has no terms of second order is converted."""
        if isinstance(self.polynomial, Chebyshev):
            return self.polynomial.series
        assert isinstance(self.polynomial, Quadratic) and not len(self.polynomial.second)
        constant, linear, _ = self.polynomial
        series = np.zeros((len(constant), *[2] * len(linear)))
        for index, column in zip(np.eye(len(linear) + 1, len(linear), -1, int), (constant, *linear), strict=True):
            series[(slice(None), *index)] = column
        return series

    def __add__(self, other: Enclosure) -> Enclosure:  # type: ignore[override]
        counts = np.maximum(self.series.shape[1:], other.series.shape[1:]).tolist()
        series = padded(self.series, counts) + padded(other.series, counts)
        found = Enclosure.of(series, self.remainder + other.remainder + UNIT * sizes_of(series))
        return found._replace(rounding=self.rounding + other.rounding + found.rounding)

    def __mul__(self, other: Enclosure) -> Enclosure:  # type: ignore[override]
        own_size, other_size = sizes_of(self.series), sizes_of(other.series)
        series, rounding = product_of(self.series, other.series)
        series, lost = trimmed(series, UNIT * own_size * other_size)
        carried = self.remainder * other_size + other.remainder * (own_size + self.remainder)
        return Enclosure.of(series, carried + rounding + lost)

    def scaled(self, factor: Floats | float, error: Floats | float = 0) -> Enclosure:
        """Times a number for each piece, which is within `error` of the factor."""
        series, size = (self.series.T * factor).T, sizes_of(self.series)
        remainder = self.remainder * np.abs(factor) + (size + self.remainder) * error + UNIT * sizes_of(series) + TINY
        return Enclosure.of(series, remainder)._replace(rounding=self.rounding * np.abs(factor) + np.zeros(len(series)))

    def on_half(self, axis: int, sign: int) -> Enclosure:
        series, rounding = on_half(self.series, axis, sign)
        series, lost = trimmed(series, UNIT * sizes_of(series))
        return Enclosure.of(series, self.remainder + rounding + lost)

    def at_end(self, axis: int, sign: int) -> Enclosure:
        series, rounding = at_end(self.series, axis, sign)
        return Enclosure.of(series, self.remainder + rounding)

    def extremes(self, density: int) -> tuple[Floats, Floats, Floats]:
        """About its least and greatest value on each piece, and how far the true ones may be from those.

        They come from a grid with so many parts for each degree, or from the coefficients alone if that is 0.
        """
        series = self.series
        constant = series.reshape(len(series), -1)[:, 0]
        if density:
            parts = tuple(max(1, density * (count - 1)) for count in series.shape[1:])
            least, greatest, slack = Chebyshev(series).extremes(parts)
        else:
            least, greatest, slack = constant, constant, np.abs(series).reshape(len(series), -1)[:, 1:].sum(axis=1)
        return least, greatest, np.fmin((slack + self.remainder + 2 * UNIT * sizes_of(series)) * SAFETY + TINY, np.inf)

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


def joined_pieces(parts: Sequence[Enclosure]) -> Enclosure:
    """The pieces of each in turn."""
    counts = np.max([each.series.shape[1:] for each in parts], axis=0).tolist()
    series = np.concatenate([padded(each.series, counts) for each in parts])
    return Enclosure.of(series, np.concatenate([each.remainder for each in parts]))
