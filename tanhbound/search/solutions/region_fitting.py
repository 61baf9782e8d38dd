"""Finds p and w on a region, by least squares at scattered points."""

from __future__ import annotations

import math

import numpy as np

from tanhbound.arithmetic.arrays import Floats
from tanhbound.arithmetic.elementary import TINY
from tanhbound.proofs.solutions.region_form import PlacedRow, RegionForm
from tanhbound.search.solutions.region_samples import RegionSampler
from tanhbound.search.solutions.scattered import Sampled, TrialTerms, collocated

# By dimension, the degree at each level.
DEGREES = {1: (12, 24, 48, 96), 2: (6, 10, 14, 18, 22, 26, 32, 38), 3: (6, 9, 12, 15, 18)}
_BARRIER_DEGREE = 4
_POINTS_FOR_A_TERM, _CHECKED = 4, 3
_ROOM, _LEAST_SHARE, _ROUNDING = 1.6, 0.05, 1e-11
# No coefficient of a barrier passes this many times the residual that it is to outweigh.
_WILDEST = 1e4


class RegionFit:
    """At one level. `centre` is p, and `margin` the series of a w that seems to do, if there is one."""

    def __init__(self, form: RegionForm, sampler: RegionSampler, level: int) -> None:
        self._form, self._sampler, dimension = form, sampler, form.box.dimension
        nothing = np.zeros((0, dimension)), np.zeros(0), np.zeros((0, dimension))
        # Where the equation has u itself, or its slopes, a pole would leave a residual as large as itself.
        has_poles = form.is_laplacian and all(sum(index) == 2 for index in form.parts[0].row.orders)
        poles, distances, self._near = sampler.poles(level) if has_poles else nothing
        self._terms = TrialTerms(form.box, DEGREES[dimension][level], poles, distances)
        self._coefficients = np.zeros((1, self._terms.count))
        self._coefficients = collocated(self._samples(1), self._terms, self._coefficients)
        self.centre = self._terms.expanded(self._coefficients[0])
        self.margin, self.distance = self._barrier(TrialTerms(form.box, _BARRIER_DEGREE))

    def _sampled(self, part: PlacedRow, points: Floats) -> Sampled:
        """In units of the error that its residual stands for."""
        found = Sampled(
            part.equation.root, self._sampler.inputs(points), [(0, each, points) for each in part.row.orders]
        )
        slopes = zip(found.linearised(self._terms, self._coefficients)[1], part.row.orders, strict=True)
        found.weights /= sum(abs(each).mean() * (3 / self._sampler.size) ** sum(index) for each, index in slopes) or 1
        return found

    def _samples(self, density: int) -> list[Sampled]:
        dimension, sampler, (equation, *conditions) = self._form.box.dimension, self._sampler, self._form.parts
        along_edge = int(6 * density * self._terms.count ** (1 - 1 / dimension)) * dimension
        near = np.vstack([self._near, *((self._near[4:] + self._near[:-4]) / 2,) * (density > 1)])
        edges = [sampler.on(part.place, along_edge, near) for part in conditions]
        inside = np.vstack(
            [sampler.inside(_POINTS_FOR_A_TERM * density * self._terms.count), *(each[::2] for each in edges)]
        )
        return [
            self._sampled(*each) for each in zip((equation, *conditions), (inside, *edges), strict=True) if len(each[1])
        ]

    def _barrier(self, terms: TrialTerms) -> tuple[Floats | None, float]:
        """The least on average whose residuals outweigh p's largest, by a linear programme."""
        from scipy.optimize import linprog  # Slow to load.

        samples = self._samples(_CHECKED)
        found = [each.linearised(self._terms, self._coefficients) for each in samples]
        sizes = [abs(residual).max() + _ROUNDING * abs(self._coefficients).sum() + TINY for residual, _ in found]
        if not (largest := np.max(sizes)) < math.inf:
            return None, math.inf
        images = [each.image(terms, slopes, 1) for each, (_, slopes) in zip(samples, found, strict=True)]
        images[0], heights = (
            images[0][::_CHECKED],
            terms.at(samples[0].unknowns[0][2][::_CHECKED], (0,) * self._form.box.dimension),
        )
        wanted = np.repeat(np.fmax(np.append(sizes, 0) / largest, _LEAST_SHARE), list(map(len, (*images, heights))))
        best = linprog(heights.mean(axis=0), -np.vstack([*images, heights]), -wanted, bounds=(-_WILDEST, _WILDEST))
        if best.x is None:
            return None, math.inf
        margin = best.x * largest * _ROOM
        return terms.expanded(margin).series, float((heights @ margin).max())
