"""Bounds the error on pieces where it is analytic, through its Chebyshev interpolant."""

from __future__ import annotations

import math
from collections.abc import Mapping
from typing import NamedTuple

import numpy as np
from flint import arb

from tanhbound.certificates.error import ErrorFunction
from tanhbound.certificates.goal import Goal
from tanhbound.formulas.arrays import Array, Floats
from tanhbound.formulas.balls import precision
from tanhbound.proofs import chebyshev
from tanhbound.proofs.elementary import SAFETY, TINY, UNIT, float_above
from tanhbound.proofs.pieces import Pieces
from tanhbound.theory.counts import MultiIndex

_LOG2_ELLIPSE = math.log2(chebyshev.ELLIPSE)
MOST_NODES, _MOST_GRID, _MOST_DEGREE = 600_000, 2_200_000, 2_000
# High derivatives multiply coefficients by so much that TINY would swamp them.
_SMALLEST = 2.0**-1000
_FIRST_GRID = {1: 128, 2: 24, 3: 12}


class Series(NamedTuple):
    """Coefficients in the goal's unit, a bound on the error of each, and one on the values behind them."""

    coefficients: Floats
    errors: Floats
    noise: Floats


class Interpolator:
    def __init__(self, error: ErrorFunction, goal: Goal) -> None:
        self.error, self.goal = error, goal
        self.most_nodes = min(_MOST_DEGREE, int(MOST_NODES ** (1 / error.dimension)))

    def _stretch(self, pieces: Pieces, index: MultiIndex) -> Floats:
        """What this derivative gains from [−1, 1]^d to each piece."""
        gain = np.ones(len(pieces.half))
        for axis, order in enumerate(index):
            for _ in range(order):
                gain = gain / (pieces.half[:, axis] * self.error.frame.sides[axis])
                gain[gain < _SMALLEST] = np.nan  # Underflow would lose its accuracy.
        return gain

    def _tail(self, exponents: Array, count: int, index: MultiIndex) -> Floats:
        share, exponent = chebyshev.tail(count, index)
        return np.asarray(
            np.ldexp(share, np.clip(exponents + (exponent - self.goal.unit), -1000, 2000).astype(np.intc))
        )

    def node_counts(self, pieces: Pieces, exponents: Array, log2_budgets: Floats | float) -> Array:
        """Nodes along each axis for a tail near the budget. It only steers: `bound` proves the tail."""
        order, dimension = self.error.order, self.error.dimension
        narrowest = (pieces.half * self.error.frame.sides).min(axis=1)
        bits = exponents - self.goal.unit - log2_budgets + math.log2(6 * dimension) + dimension - 1
        counts = np.maximum(bits / _LOG2_ELLIPSE, order + 2)
        for _ in range(3 * bool(order)):
            markov = order * np.log2((counts + 1) ** 2 / narrowest) - math.log2(math.prod(range(1, 2 * order, 2)))
            counts = np.maximum((bits + np.maximum(markov, 0)) / _LOG2_ELLIPSE, order + 2)
        return np.asarray(np.ceil(np.fmin(counts, 10**6)).astype(int))

    def in_floats(self, pieces: Pieces, count: int, network_noise: Floats) -> Series:
        values, noise = self.error.at_nodes(pieces, count)
        return Series(*chebyshev.coefficients(values), noise + network_noise)

    def in_balls(self, piece: Pieces, count: int, exponent: int, with_formula: bool, deadline: float) -> float:
        """An upper bound for one piece. Without the formula, the network alone is interpolated and f's range added."""
        # Rounding must be as small as the tail, which the count has put near 2^exponent·3^−count.
        bits = max(32, math.ceil(count * _LOG2_ELLIPSE) - max(exponent, self.goal.unit - 300) + 24)
        ranges = {} if with_formula else self.error.formula_ranges(piece, bits)
        level = ranges[self.error.indices[0]].mid() if ranges else None
        for _ in range(4):
            exact = self.error.ball_series(piece, count, bits, deadline, level)
            with precision(128):
                exact = exact * arb((1, -self.goal.unit))
            radii = np.array([float_above(each.rad(), _SMALLEST) for each in exact.ravel()]).reshape(exact.shape)
            if radii.max() <= 2 * _SMALLEST + self._tail(np.array(exponent), count, self.error.indices[0]):
                break
            bits *= 2
        middles = exact.astype(float)
        series = Series(middles[None], (radii + np.abs(middles) * (2 * UNIT))[None], np.zeros(1))
        with precision(128):
            unit = arb((1, -self.goal.unit))
            offsets = {
                index: (float(each * unit) * any(index), float_above(each.rad() * unit))
                for index, each in ranges.items()
            }
        return float(self.bound(piece, np.array([exponent]), series, offsets)[0][0])

    def bound(
        self, pieces: Pieces, exponents: Array, series: Series, offsets: Mapping[MultiIndex, tuple[float, float]]
    ) -> tuple[Floats, Floats]:
        """Upper bounds for the pieces, and the part of each that is rounding.

        An offset is the middle and radius of a range to add to a derivative.
        """
        count, dimension = series.coefficients.shape[1], self.error.dimension
        uppers, roundings = np.zeros((2, len(exponents)))
        for index in reversed(self.error.indices):  # The highest derivative is usually the worst.
            stretch = self._stretch(pieces, index)
            derivative, rounding = chebyshev.differentiated(*series, index)
            derivative, rounding = derivative * stretch.reshape(-1, *(1,) * dimension), rounding * stretch
            unknown = (rounding + self._tail(exponents, count, index) * stretch) * SAFETY + TINY
            if index in offsets:
                middle, radius = offsets[index]
                derivative = derivative.copy()
                derivative.reshape(len(exponents), -1)[:, 0] += middle
                unknown += (radius + 4 * (count + 4) * dimension * UNIT * abs(middle)) * SAFETY
            uppers = np.maximum(uppers, self._peaks(pieces, derivative, unknown, index))
            roundings = np.maximum(roundings, rounding)
        return np.where(np.isnan(uppers), np.inf, uppers), np.where(np.isnan(roundings), np.inf, roundings)

    def _peaks(self, pieces: Pieces, series: Floats, unknown: Floats, index: MultiIndex) -> Floats:
        """Bounds each polynomial from ever finer grids, while that could still settle its piece."""
        goal, dimension = self.goal, self.error.dimension
        total, curvature = chebyshev.sums(series)
        uppers, parts = (total + unknown) * (1 + 4 * UNIT), _FIRST_GRID.get(dimension, 6)
        open_pieces = np.flatnonzero((uppers > goal.threshold) & np.isfinite(uppers))
        while (
            open_pieces.size
            and (points := (parts + 1) ** dimension) * (series.shape[1] if dimension == 1 else 1) <= _MOST_GRID
        ):
            rows, peaks = _MOST_GRID // max(points, series[0].size) // 4 + 1, []
            for first in range(0, len(open_pieces), rows):
                chunk = open_pieces[first : first + rows]
                sizes = np.abs(chebyshev.grid_values(series[chunk], parts))
                peaks.append(sizes.max(axis=1))
                best = int(np.argmax(peaks[-1] - unknown[chunk]))
                place = chebyshev.grid_points(parts)[
                    list(np.unravel_index(sizes[best].argmax(), (parts + 1,) * dimension))
                ]
                centre, half = pieces.take(chunk[best])
                goal.witness(peaks[-1][best] - unknown[chunk[best]], centre + half * place, half / series.shape[1] ** 2)
            known, slack = np.concatenate(peaks) + unknown[open_pieces], curvature[open_pieces] / parts**2
            uppers[open_pieces] = np.minimum(uppers[open_pieces], (known + slack) * (1 + 8 * UNIT))
            hopeful = (known < goal.threshold) | (slack > np.maximum(unknown[open_pieces], goal.gap / 4))
            open_pieces, parts = open_pieces[(uppers[open_pieces] > goal.threshold) & hopeful], 2 * parts
        return uppers
