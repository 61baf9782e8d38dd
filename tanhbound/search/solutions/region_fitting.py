"""Finds p and w on a region, by least squares at scattered points."""

from __future__ import annotations

import math
from collections.abc import Sequence
from functools import reduce

import numpy as np
from numpy.polynomial import chebyshev

from tanhbound.arithmetic.arrays import Floats
from tanhbound.arithmetic.elementary import TINY
from tanhbound.deadlines import check_time
from tanhbound.problem.box import Box
from tanhbound.proofs.numbers.float_values import FLOAT_VALUES
from tanhbound.proofs.solutions.expansions import Expanded
from tanhbound.proofs.solutions.monotonicity import slope_along
from tanhbound.proofs.solutions.region_form import PlacedRow, RegionForm
from tanhbound.proofs.solutions.rows import float_spans
from tanhbound.search.solutions.region_samples import RegionSampler
from tanhbound.theory.counts import MultiIndex, multi_indices_up_to

# By dimension, the degree at each level.
DEGREES = {1: (12, 24, 48, 96), 2: (6, 10, 14, 18, 22, 26, 32, 38), 3: (6, 9, 12, 15, 18)}
_BARRIER_DEGREE = 8
_POINTS_FOR_A_TERM, _CHECKED = 4, 3
_NEWTON_STEPS, _STALLED = 20, 0.8
# Directions whose singular value is below this share are left out, which keeps the coefficients small.
_CUT_OFF = 1e-11
_ROOM, _LEAST_SHARE, _ROUNDING = 1.6, 0.05, 1e-13


class _Terms:
    """Products of Chebyshev polynomials up to a total degree, and then three terms for each pole."""

    def __init__(self, box: Box, degree: int, poles: Floats, distances: Floats) -> None:
        self._spans, self._degree, self._poles, self._distances = float_spans(box), degree, poles, distances
        self._degrees = np.array(multi_indices_up_to(degree, box.dimension))
        self.count = len(self._degrees) + 3 * len(poles)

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
        columns = np.ones((len(points), len(self._degrees)))
        for axis, ((low, high), order) in enumerate(zip(self._spans, index, strict=True)):
            slopes = chebyshev.chebder(np.eye(self._degree + 1), order, 2 / (high - low))
            table = chebyshev.chebvander((2 * points[:, axis] - low - high) / (high - low), len(slopes) - 1) @ slopes
            columns *= table[:, self._degrees[:, axis]]
        return np.hstack([columns, *self._of_poles(points, index)])

    def expanded(self, coefficients: Floats) -> Expanded:
        series = np.zeros((self._degree + 1,) * len(self._spans))
        series[tuple(self._degrees.T)] = coefficients[: len(self._degrees)]
        weights = coefficients[len(self._degrees) :].reshape(3, -1) * [
            self._distances,
            self._distances,
            1 + 0 * self._distances,
        ]
        return Expanded(series, self._poles, weights.T.copy())


class _Sampled:
    """One part of the problem at its points."""

    def __init__(self, part: PlacedRow, points: Floats, sampler: RegionSampler) -> None:
        self.part, self.points, self._inputs = part, points, sampler.inputs(points)
        count, root = len(self._inputs), part.equation.root
        self._nodes = [root, *(slope_along(root, count + place) for place in range(len(part.row.orders)))]
        self._size = sampler.size

    def tables(self, terms: _Terms) -> list[Floats]:
        return [terms.at(self.points, index) for index in self.part.row.orders]

    def linearised(self, tables: Sequence[Floats], coefficients: Floats) -> tuple[Floats, list[Floats]]:
        """Its residual, and its slope in each derivative, in units of the error that they stand for."""
        found = FLOAT_VALUES.evaluate_all(self._nodes, self._inputs + [(each @ coefficients)[None] for each in tables])
        residual, *slopes = (np.nan_to_num(np.broadcast_to(each[0], len(self.points))) for each in found)
        sizes = (
            abs(slope).mean() * (3 / self._size) ** sum(index)
            for slope, index in zip(slopes, self.part.row.orders, strict=True)
        )
        unit = 1 / (sum(sizes) or 1)
        return residual * unit, [each * unit for each in slopes]


def _image(slopes: Sequence[Floats], tables: Sequence[Floats]) -> Floats:
    return reduce(np.add, (slope[:, None] * table for slope, table in zip(slopes, tables, strict=True)))


def _solved(matrix: Floats, wanted: Floats) -> Floats:
    check_time()
    scales = 1 / np.fmax(abs(matrix).max(axis=0), 1)
    return np.asarray(np.linalg.lstsq(matrix * scales, wanted, _CUT_OFF)[0] * scales)


class RegionFit:
    """At one level. `centre` is p, and `margin` the series of a w that seems to do, if there is one."""

    def __init__(self, form: RegionForm, sampler: RegionSampler, level: int) -> None:
        self._form, self._sampler, dimension = form, sampler, form.box.dimension
        nothing = np.zeros((0, dimension)), np.zeros(0), np.zeros((0, dimension))
        # Where the equation has u itself, or its slopes, a pole would leave a residual as large as itself.
        has_poles = form.is_laplacian and all(sum(index) == 2 for index in form.parts[0].row.orders)
        poles, distances, self._near = sampler.poles(level) if has_poles else nothing
        self._terms = _Terms(form.box, DEGREES[dimension][level], poles, distances)
        self._coefficients = self._fitted(self._samples(1))
        self.centre = self._terms.expanded(self._coefficients)
        self.margin, self.distance = self._barrier(_Terms(form.box, _BARRIER_DEGREE, *nothing[:2]))

    def _samples(self, density: int) -> list[_Sampled]:
        dimension, sampler = self._form.box.dimension, self._sampler
        count = _POINTS_FOR_A_TERM * density * self._terms.count
        along_edge = int(6 * density * self._terms.count ** (1 - 1 / dimension)) * dimension
        near = np.vstack([self._near, *((self._near[4:] + self._near[:-4]) / 2,) * (density > 1)])
        edges = [_Sampled(part, sampler.on(part.place, along_edge, near), sampler) for part in self._form.parts[1:]]
        inside = np.vstack([sampler.inside(count), *(each.points[::2] for each in edges)])
        return [_Sampled(self._form.parts[0], inside, sampler), *(each for each in edges if len(each.points))]

    def _fitted(self, samples: Sequence[_Sampled]) -> Floats:
        """By Gauss and Newton's method."""
        tables, best, size = [each.tables(self._terms) for each in samples], np.zeros(self._terms.count), math.inf
        trial, is_affine = best, all(each.part.row.is_affine for each in samples)
        for _ in range(_NEWTON_STEPS):
            found = [each.linearised(own, trial) for each, own in zip(samples, tables, strict=True)]
            residuals = np.concatenate([residual for residual, _ in found])
            if not (smaller := float(np.linalg.norm(residuals))) < size:
                trial = (trial + best) / 2
                continue
            is_stalled, best, size = smaller > _STALLED * size, trial, smaller
            if is_stalled:
                break
            trial = best - _solved(
                np.vstack([_image(slopes, own) for (_, slopes), own in zip(found, tables, strict=True)]), residuals
            )
            if is_affine:
                return trial
        return best

    def _barrier(self, terms: _Terms) -> tuple[Floats | None, float]:
        samples, value = self._samples(_CHECKED), (0,) * self._form.box.dimension
        found = [each.linearised(each.tables(self._terms), self._coefficients) for each in samples]
        sizes = [abs(residual) + _ROUNDING * abs(self._coefficients).sum() + TINY for residual, _ in found]
        levels = [max(each.max(), _LEAST_SHARE * max(map(np.max, sizes))) for each in sizes]
        levels[1:] = [max(levels[1:])] * len(levels[1:])
        matrix = np.vstack(
            [_image(slopes, each.tables(terms)) for each, (_, slopes) in zip(samples, found, strict=True)]
        )
        wanted, heights = np.repeat(levels, list(map(len, sizes))), terms.at(samples[0].points, value)
        margin, raised = np.zeros(terms.count), wanted
        for _ in range(_NEWTON_STEPS):  # Only what falls short counts, so the rest is asked for as it is.
            margin = _solved(matrix / wanted[:, None], raised / wanted)
            raised = np.maximum(wanted, matrix @ margin)
            if (matrix @ margin / wanted).min() > 0.7:
                break
        if not ((matrix @ margin).min() > 0 and (heights @ margin).min() > 0):
            return None, math.inf
        margin = margin * _ROOM * max((np.concatenate(sizes) / (matrix @ margin)).max(), _LEAST_SHARE)
        return terms.expanded(margin).series, float((heights @ margin).max())
