"""Least-squares collocation at scattered points, for any equations. Coefficients have a row for each output."""

from __future__ import annotations

import math
from collections.abc import Sequence
from functools import lru_cache
from typing import Any

import numpy as np
from numpy.polynomial import chebyshev

from tanhbound.arithmetic.arrays import Floats
from tanhbound.arithmetic.elementary import TINY
from tanhbound.deadlines import check_time
from tanhbound.graph.tree import Node
from tanhbound.problem.box import Box
from tanhbound.proofs.numbers.float_values import FLOAT_VALUES
from tanhbound.proofs.solutions.expansions import Expanded
from tanhbound.proofs.solutions.monotonicity import slope_along
from tanhbound.proofs.solutions.rows import float_spans
from tanhbound.theory.counts import MultiIndex, multi_indices_up_to

_NEWTON_STEPS, _STALLED = 25, 0.9
# A penalty on the coefficients, which keeps them small where the points do not settle them.
_RIDGE = 1e-11
_NO_POLES = np.zeros((0, 2))


class TrialTerms:
    """Products of Chebyshev polynomials up to a total degree, and then three terms for each pole."""

    def __init__(self, box: Box, degree: int, poles: Floats = _NO_POLES, distances: Floats = _NO_POLES[:, 0]) -> None:
        self._spans, self._degree, self._poles, self._distances = float_spans(box), degree, poles, distances
        self.degrees = np.array(multi_indices_up_to(degree, box.dimension))
        self.count = len(self.degrees) + 3 * len(poles)

    def _of_poles(self, points: Floats, index: MultiIndex) -> list[Floats]:
        """1/z has the parts x/d² and −y/d², and 2 ln z the real part ln d². Second derivatives cancel."""
        if not len(self._poles) or sum(index) > 1:
            return [np.zeros((len(points), 3 * len(self._poles)))]
        gaps = (points[:, None] - self._poles) @ np.array([1, 1j])
        turn = 1j ** index[1]
        inverse, logarithm = (-turn / gaps**2, 2 * turn / gaps) if any(index) else (1 / gaps, 2 * np.log(gaps))
        return [inverse.real * self._distances, -inverse.imag * self._distances, logarithm.real]

    def at(self, points: Floats, index: MultiIndex) -> Floats:
        """One derivative of each term, in a column."""
        columns = np.ones((len(points), len(self.degrees)))
        for axis, ((low, high), order) in enumerate(zip(self._spans, index, strict=True)):
            slopes = chebyshev.chebder(np.eye(self._degree + 1), order, 2 / (high - low))
            table = chebyshev.chebvander((2 * points[:, axis] - low - high) / (high - low), len(slopes) - 1) @ slopes
            columns *= table[:, self.degrees[:, axis]]
        return np.hstack([columns, *self._of_poles(points, index)])

    def expanded(self, coefficients: Floats) -> Expanded:
        series = np.zeros((self._degree + 1,) * len(self._spans))
        series[tuple(self.degrees.T)] = coefficients[: len(self.degrees)]
        weights = coefficients[len(self.degrees) :].reshape(3, -1) * [
            self._distances,
            self._distances,
            1 + 0 * self._distances,
        ]
        return Expanded(series, self._poles, weights.T.copy())


class Sampled:
    """A residual at some points, each with one of the `weights`.

    The root is in the `known` variables and then the `unknowns`: each an output, a derivative, and where it is taken.
    """

    def __init__(self, root: Node, known: Sequence[Floats], unknowns: Sequence[tuple[int, MultiIndex, Floats]]) -> None:
        self._known, self.unknowns = list(known), unknowns
        self._nodes = [root, *(slope_along(root, len(known) + place) for place in range(len(unknowns)))]
        self.weights = np.ones(len(unknowns[0][2]))
        self._tables = lru_cache(1)(self._tables_of)

    def _tables_of(self, terms: TrialTerms) -> list[Floats]:
        return [terms.at(points, index) for _, index, points in self.unknowns]

    def linearised(self, terms: TrialTerms, coefficients: Floats) -> tuple[Floats, list[Floats]]:
        """The residual, and its slope in each unknown, times the weights."""
        pairs = zip(self._tables(terms), self.unknowns, strict=True)
        found = FLOAT_VALUES.evaluate_all(
            self._nodes, self._known + [(table @ coefficients[output])[None] for table, (output, _, _) in pairs]
        )
        residual, *slopes = (each[0] * self.weights for each in found)
        return residual, [np.nan_to_num(each, posinf=0, neginf=0) for each in slopes]

    def image(self, terms: TrialTerms, slopes: Sequence[Floats], outputs: int) -> Floats:
        """The change in the residual for each coefficient, in a column."""
        matrix = np.zeros((len(self.weights), outputs, terms.count))
        for slope, table, (output, _, _) in zip(slopes, self._tables(terms), self.unknowns, strict=True):
            matrix[:, output] += slope[:, None] * table
        return matrix.reshape(len(matrix), -1)


def _solved(matrix: Floats, wanted: Floats) -> Floats:
    from scipy.linalg import solve_triangular  # Slow to load.

    check_time()
    sizes, count = np.linalg.norm(matrix, axis=0), matrix.shape[1]
    scales = 1 / np.fmax(sizes, np.median(sizes) / 1000 + TINY)
    triangle: Any = np.linalg.qr(
        np.vstack([np.column_stack([matrix * scales, wanted]), _RIDGE * np.eye(count, count + 1)]), "r"
    )
    return np.asarray(solve_triangular(triangle[:count, :count], triangle[:count, count], check_finite=False) * scales)


def collocated(samples: Sequence[Sampled], terms: TrialTerms, start: Floats, steps: int = _NEWTON_STEPS) -> Floats:
    """By Gauss and Newton's method, until the sum of the squared residuals stalls."""

    def misfit(coefficients: Floats) -> float:
        return float(sum(np.square(each.linearised(terms, coefficients)[0]).sum() for each in samples))

    best, size = start, misfit(start)
    for _ in range(steps):
        found = [each.linearised(terms, best) for each in samples]
        matrix = np.vstack(
            [each.image(terms, slopes, len(best)) for each, (_, slopes) in zip(samples, found, strict=True)]
        )
        residuals = np.nan_to_num(np.concatenate([residual for residual, _ in found]), posinf=0, neginf=0)
        change = _solved(matrix, residuals)
        trials = [best - change.reshape(best.shape) / 2**halvings for halvings in range(8)]
        smaller, place = min((np.nan_to_num(misfit(each), nan=math.inf), place) for place, each in enumerate(trials))
        # Where the tangent is right, one more step would gain nothing.
        is_done = smaller > _STALLED * size or smaller < np.square(residuals - matrix @ change).sum() / _STALLED
        if not smaller >= size:
            best, size = trials[place], smaller
        if is_done:
            break
    return best
