"""Tensor Chebyshev series in floats, on many pieces at once: their derivatives, their ranges and their mean squares."""

from __future__ import annotations

import math
from functools import lru_cache
from typing import NamedTuple

import numpy as np

from tanhbound.arithmetic.arrays import Array, Floats
from tanhbound.arithmetic.elementary import SAFETY, UNIT
from tanhbound.polynomials.means import mean_products
from tanhbound.polynomials.transforms import along_axes, lebesgue_constant, nodes, synthesis
from tanhbound.theory.counts import MultiIndex

_GRID_CHUNK = 200_000


@lru_cache(maxsize=256)
def _differentiation(count: int, order: int) -> Floats:
    """Row m holds the Chebyshev coefficients of T_m^(order), none of which is negative."""
    if order == 0:
        return np.eye(count)
    degree, lower = np.ogrid[:count, :count]
    once = np.where((degree > lower) & ((degree - lower) % 2 == 1), np.where(lower, 2.0, 1.0) * degree, 0)
    return np.asarray(_differentiation(count, order - 1) @ once)


def differentiated(series: Floats, errors: Floats, noise: Floats, index: MultiIndex) -> tuple[Floats, Floats]:
    """A derivative's coefficients, and for each piece a bound on what three things add to its values:

    the coefficients' errors, the rounding in differentiating and then scaling, and `noise` in the values at the nodes.
    """
    matrices = list(map(_differentiation, series.shape[1:], index))
    markov = [each.sum(axis=1, keepdims=True) for each in matrices]
    slip = (sum(index) + len(index)) * (max(series.shape[1:]) + 6) * UNIT
    rounding = along_axes(errors + slip * np.abs(series), markov).ravel()
    total = rounding + noise * math.prod(lebesgue_constant(len(each)) * each[-1, 0] for each in markov)
    return along_axes(series, matrices) if any(index) else series, total * SAFETY


@lru_cache(maxsize=64)
def _curvatures(counts: tuple[int, ...], parts: tuple[int, ...]) -> Floats:
    """In θ = arccos x an extreme is a critical point, within π/(2·parts) of the grid along each axis.

    So a term T_α can carry it at most (Σ α_i π/(2·parts_i))²/2 past the grid's values.
    """
    angles = np.tensordot(math.pi / 2 / np.array(parts), np.indices(counts), 1)
    return np.asarray(angles.ravel() ** 2 / 2 * SAFETY)


@lru_cache(maxsize=16)
def _mean_products(count: int) -> Floats:
    return mean_products(count, float)


class Peak(NamedTuple):
    """On each piece, a function's size is at least `low` at the point `place`, and nowhere above `high`."""

    low: Floats
    high: Floats
    place: Floats


class _GridValues(NamedTuple):
    """For each piece, the least and the greatest value at a grid, and their places in it.

    Each is within `rounding` of a true value, and the true extremes lie at most `overshoot` further out.
    """

    ends: Floats
    places: Array
    rounding: Floats
    overshoot: Floats


class Chebyshev(NamedTuple):
    """A polynomial on [−1, 1]^d for each piece: the first axis is the piece, and the others are degrees."""

    series: Floats

    def take(self, chosen: Array) -> Chebyshev:
        return Chebyshev(self.series[chosen])

    def _sizes(self) -> Floats:
        return np.abs(self.series).reshape(len(self.series), -1)

    def _on_grid(self, parts: tuple[int, ...]) -> _GridValues:
        """At the points cos(jπ/parts) along each axis."""
        pieces, counts = len(self.series), self.series.shape[1:]
        ends, places = np.empty((2, pieces)), np.empty((2, pieces), int)
        rows = _GRID_CHUNK // math.prod(np.maximum(counts, np.add(parts, 1))) + 1
        for first in range(0, pieces, rows):
            chunk = slice(first, first + rows)
            grid = along_axes(self.series[chunk], list(map(synthesis, counts, parts)))
            values = grid.reshape(len(grid), -1)
            places[:, chunk] = values.argmin(axis=1), values.argmax(axis=1)
            ends[:, chunk] = values[np.arange(len(values)), places[:, chunk]]
        sizes = self._sizes()
        rounding = (sum(counts) + 6 * len(counts) + 4) * UNIT * sizes.sum(axis=1) * SAFETY
        return _GridValues(ends, places, rounding, sizes @ _curvatures(counts, parts))

    def peak(self, parts: int) -> Peak:
        """From a grid with this many parts along each axis, or from the coefficients alone if `parts` is 0."""
        pieces, dimension = len(self.series), self.series.ndim - 1
        total = self._sizes().sum(axis=1) * SAFETY
        if not parts:
            return Peak(np.fmax(2 * self._sizes()[:, 0] - total, 0), total, np.zeros((pieces, dimension)))
        ends, places, rounding, overshoot = self._on_grid((parts,) * dimension)
        heights, place = np.abs(ends).max(axis=0), np.where(ends[1] >= -ends[0], places[1], places[0])
        points = nodes(parts + 1, with_ends=True)[np.stack(np.unravel_index(place, (parts + 1,) * dimension), axis=1)]
        return Peak(heights - rounding, np.minimum(total, heights + rounding + overshoot), points)

    def extremes(self, parts: tuple[int, ...]) -> tuple[Floats, Floats, Floats]:
        """The least and the greatest value at a grid, and how far the range may reach past them.

        Ehlich and Zeller give a second bound on that. Along an axis of degree n, with N ≥ 2n parts, the largest size
        is at most the grid's over cos(nπ/2N), and cos s ≥ 1 − s²/2.
        """
        (least, greatest), _, rounding, overshoot = self._on_grid(parts)
        angles = (np.array(self.series.shape[1:]) - 1) * math.pi / 2 / parts
        assert angles.max() < 1
        by_size = ((greatest - least) / 2 + rounding) * (SAFETY / np.prod(1 - angles**2 / 2) - 1)
        return least, greatest, (np.minimum(overshoot, by_size) + rounding) * SAFETY

    def mean_square(self) -> tuple[Floats, Floats]:
        """The mean of its square, and a bound on the rounding in that."""
        counts = self.series.shape[1:]
        weighted = along_axes(self.series, list(map(_mean_products, counts)))
        mean = (weighted * self.series).reshape(len(weighted), -1).sum(axis=1)
        steps = sum(counts) + 6 * len(counts) + math.prod(counts)
        return mean, steps * UNIT * self._sizes().sum(axis=1) ** 2 * SAFETY
