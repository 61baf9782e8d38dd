"""Finds neurons along one axis, and ridge least-squares fits of each polynomial on them."""

from __future__ import annotations

import math
from bisect import bisect_left
from functools import cache, lru_cache
from itertools import product
from typing import NamedTuple

import numpy as np
from numpy.polynomial import Polynomial, chebyshev

from tanhbound import limits
from tanhbound.arithmetic.arrays import Floats
from tanhbound.deadlines import check_time
from tanhbound.graph.primitives import accuracy
from tanhbound.proofs.rounding.arithmetic import Arithmetic
from tanhbound.proofs.stable.layers import AxisLayer
from tanhbound.theory.localised import Span

# The candidates do not depend on the tolerance, so a looser one never needs more neurons. Centres crowd toward the
# ends by a bend, they reach past the ends by a factor, and each slope is a share of one over their spacing.
_BENDS = (1e-3, 0.6, 0.85, 0.97)
_REACHES = (0.85, 1, 1.2, 1.5, 2)
_SLOPES = np.geomspace(0.06, 1.2, 11)
# Past this many neurons, only the candidates that suit a wide layer are tried.
_FEW_NEURONS = 40
_WIDE_BENDS = (1e-3, 0.8, 0.9999)
_WIDE_SLOPES = (0.2, 0.28, 0.4)
# A wide layer's centres reach past the ends by these, over the square of its neurons.
_WIDE_MARGINS = (120, 300, 800)
_RIDGES = np.geomspace(1e-16, 1e3, 39)
# Under a cap, large weights are also made this many times dearer than their rounding makes them.
_PREMIUMS = np.geomspace(1, 1e14, 43)
# This many of the best fits by their mean squares are measured by their largest errors, out of at most so many.
_MEASURED, _MOST_TRIED = 4, 600
# A largest error is about this many times a root mean square, and its proof adds a little.
_PEAK_FACTOR, _PROOF_FACTOR = 1.6, 1.02
_LADDER = (1, 2, 4, 8, 12, 16, 24, 32, 48, 64, 96, 128, 192, limits.STABLE_NEURONS)
# A layer stops growing after this many rungs that gain less than a tenth, once it follows its polynomials at all.
_IDLE_RUNGS = 2
# A wide layer is sized to about one part in this many.
_FINEST_PART = 24


class Loads(NamedTuple):
    """What each row of the basis costs the network: for a unit of error, and for a unit in the sum of its weights.

    Each row of `weights` turns the rows' weights into weights of the network.
    """

    errors: Floats
    noise: Floats
    weights: Floats


class LayerFit(NamedTuple):
    cost: float
    layer: AxisLayer


class _Decomposed(NamedTuple):
    """For each candidate: its neurons, their prices, and the singular values and vectors of their priced values."""

    weights: Floats
    biases: Floats
    prices: Floats
    singular: Floats
    directions: Floats
    projections: Floats
    squared_errors: Floats
    squared_norms: Floats


@cache
def _candidates(count: int) -> tuple[Floats, Floats]:
    """Slopes and centres on [−1, 1]."""
    even, slopes, centres = np.linspace(-1, 1, count) if count > 1 else np.zeros(1), [], []
    wide = _WIDE_BENDS, [1 + margin / count**2 for margin in _WIDE_MARGINS], _WIDE_SLOPES
    for bend, reach, share in product(*(wide if count > _FEW_NEURONS else (_BENDS, _REACHES, _SLOPES))):
        centres.append(reach * np.sin(even * math.asin(bend)) / bend)
        slopes.append(share / (np.gradient(centres[-1]) if count > 1 else reach * np.ones(1)))
    return np.array(slopes), np.array(centres)


class LayerSearch:
    def __init__(self, basis: Floats, span: Span, order: int, dtype: str, cap: float) -> None:
        self._basis, self._order, self._dtype, self._cap = basis, order, dtype, cap
        self._half, self._middle = float((span[1] - span[0]) / 2), float((span[0] + span[1]) / 2)
        self._decomposed = lru_cache(16)(self._decompose)
        self._fits: dict[tuple[int, bytes], LayerFit] = {}

    def _targets(self, points: Floats, terms: int) -> Floats:
        """The rows' first terms and their derivatives at the points, with a column for each row."""
        series = (chebyshev.chebder(self._basis[:, :terms].T, m, 1 / self._half) for m in range(self._order + 1))
        return np.vstack([chebyshev.chebvander(points, len(each) - 1) @ each for each in series])

    def _neurons(self, weights: Floats, biases: Floats, points: Floats) -> Floats:
        """The same for the neurons and the constant, for one candidate or for each."""
        offsets = (weights.astype(np.longdouble) * self._middle + biases).astype(float)[..., None, :]
        values, in_tanh = np.tanh(weights[..., None, :] * self._half * points[:, None] + offsets), Polynomial([0, 1])
        blocks = []
        for order in range(self._order + 1):
            own = in_tanh(values) * weights[..., None, :] ** order if order else values
            blocks.append(np.concatenate([own, np.full_like(own[..., :1], order == 0)], axis=-1))
            in_tanh = in_tanh.deriv() * Polynomial([1, 0, -1])
        return np.concatenate(blocks, axis=-2)

    def _prices(self, weights: Floats, biases: Floats) -> Floats:
        """About the rounding that a unit of each output weight brings."""
        count, in_sums = weights.shape[1], 2 * (abs(weights) * (abs(self._middle) + self._half) + abs(biases))
        units = accuracy("tanh", self._dtype).absolute + in_sums + count / 2 + 2
        growth = np.max(
            [(1, 5, 30)[min(m, 2)] * math.factorial(m) / 2 * abs(2 * weights) ** m for m in range(self._order + 1)],
            axis=0,
        )
        prices = np.column_stack([units * np.maximum(growth, 1), np.full(len(units), count / 2 + 2)])
        return np.asarray(prices * Arithmetic.of(self._dtype).unit)

    def _decompose(self, count: int) -> _Decomposed:
        check_time()
        slopes, centres = _candidates(count)
        weights, places = slopes / self._half, self._middle + centres * self._half
        allowed = min(self._cap, Arithmetic.of(self._dtype).largest) * (1 - 1e-6)
        weights = np.minimum(weights, allowed / np.maximum(1, abs(places))).astype(self._dtype).astype(float)
        biases = (-weights * places).astype(self._dtype).astype(float)
        points, prices = chebyshev.chebpts1(2 * count + 16), self._prices(weights, biases)
        targets, scales = self._targets(points, len(points)), prices.min(axis=1, keepdims=True) / prices
        left, singular, right = np.linalg.svd(
            self._neurons(weights, biases, points) * scales[:, None], full_matrices=False
        )
        projections = left.transpose(0, 2, 1) @ targets
        outside = np.square(targets - left @ projections).sum(axis=1, keepdims=True)
        squares = np.square(singular)[:, None] + np.square(_RIDGES)[:, None]
        errors = (np.square(np.square(_RIDGES)[:, None] / squares) @ np.square(projections) + outside) / len(points)
        norms = np.square(singular[:, None] / squares) @ np.square(projections)
        return _Decomposed(weights, biases, prices, singular, right * scales[:, None], projections, errors, norms)

    def fitted(self, count: int, loads: Loads) -> LayerFit:
        """The best that is found with this many neurons. Each row takes its own ridge."""
        table, points = (
            self._decomposed(count),
            chebyshev.chebpts2(6 * count + 4 * min(self._basis.shape[1], 12 + count)),
        )
        errors = _PEAK_FACTOR * np.sqrt(table.squared_errors) * loads.errors
        norms = np.sqrt(table.squared_norms * count / 2) * (
            table.prices.min(axis=1)[:, None, None] * loads.errors + loads.noise
        )
        ridges = np.array(
            [(errors + premium * norms).argmin(axis=1) for premium in (_PREMIUMS if self._cap < math.inf else [1])]
        )
        rough, heaviest = (
            np.take_along_axis(each[None], ridges[:, :, None], 2)[:, :, 0]
            for each in (errors + norms, np.sqrt(table.squared_norms))
        )
        may_fit = (heaviest @ loads.weights.T).max(axis=2) < self._cap * math.sqrt(count + 1) * 0.7
        targets, rest = self._targets(points, len(points) // 2), abs(self._basis[:, len(points) // 2 :]).sum(axis=1)
        found = []
        for place in np.argsort(np.where(may_fit, rough.sum(axis=2), np.inf), axis=None)[:_MOST_TRIED]:
            candidate, ridge = place % len(errors), _RIDGES[ridges.reshape(-1, len(self._basis))[place]]
            singular = table.singular[candidate][:, None]
            outputs = (table.projections[candidate] * singular / (singular**2 + ridge**2)).T @ table.directions[
                candidate
            ]
            if (loads.weights @ abs(outputs)).max() < self._cap / _PROOF_FACTOR:
                layer = AxisLayer(table.weights[candidate], table.biases[candidate], outputs)
                missed = (
                    abs(self._neurons(layer.weights, layer.biases, points) @ outputs.T - targets).max(axis=0) + rest
                )
                cost = (missed * _PROOF_FACTOR + abs(outputs) @ table.prices[candidate]) @ loads.errors
                found.append(LayerFit(float(cost + abs(outputs).sum(axis=1) @ loads.noise), layer))
            if len(found) == _MEASURED:
                break
        nothing = AxisLayer(table.weights[0], table.biases[0], np.zeros((len(self._basis), count + 1)))
        return min(
            [*found, LayerFit(float((abs(targets).max(axis=0) + rest) @ loads.errors) * _PROOF_FACTOR, nothing)],
            key=lambda each: each.cost,
        )

    def narrowest(self, allowed: float, loads: Loads, most: int) -> LayerFit | None:
        """It climbs a fixed ladder and then bisects, so the answer is monotone in what is allowed."""

        def fitted(count: int) -> LayerFit:
            if (key := (count, loads.noise.tobytes() + loads.errors.tobytes())) not in self._fits:
                self._fits[key] = self.fitted(count, loads)
            return self._fits[key]

        below = idle = 0
        least = first = fitted(1).cost
        for count in sorted({min(each, most) for each in _LADDER}):
            if fitted(count).cost <= allowed:
                counts = range(count, below, -max(1, count // _FINEST_PART))[::-1]
                return fitted(
                    counts[bisect_left(counts, True, hi=len(counts) - 1, key=lambda each: fitted(each).cost <= allowed)]
                )
            is_resolved = least < first / 100 or count > 2 * self._basis.shape[1]
            idle = idle + 1 if is_resolved and fitted(count).cost > 0.9 * least else 0
            below, least = count, min(least, fitted(count).cost)
            if idle == _IDLE_RUNGS:
                break
        return None
