"""Chooses the scales at which to cover the box: the one that a pilot saw, and then a lower one if need be."""

from __future__ import annotations

from functools import partial

import numpy as np

from tanhbound.arithmetic.balls import exact_real
from tanhbound.arithmetic.real import Real, dyadic, largest, smallest
from tanhbound.proofs.errors.bounds import FAST_DIMENSION, FLOOR, ends
from tanhbound.proofs.errors.cover import IntegralCover, LocalCover, NormCover, SupremumCover
from tanhbound.proofs.errors.expression import ORDINARY_EXPONENT
from tanhbound.proofs.errors.norms import NormBounds
from tanhbound.proofs.requests import Figures, Request
from tanhbound.search.errors.covers import CoverSearch
from tanhbound.search.errors.goals import Aim, Goal, LargestGoal, SquareGoal
from tanhbound.search.errors.pilot import Pilot
from tanhbound.search.errors.ways import suits_floats

_FLOOR = dyadic(1, -101)
# No figure below 2 to this power is pursued.
_DEEPEST_EXPONENT = -3000
# In a cover's unit, bounds cannot fall below TINY, so this is the least that can be asked of them.
_LEAST_FLOOR = 2.0**-300
_HIGHEST_GATE = 1e300
# Where nothing can be told from zero, a bound this many times below the tolerance will do.
_WELL_WITHIN = 2**10
# A part of the box is halved while it has more live neurons than this, and its halves have under 1.5 times as many.
_FEW_NEURONS, _WORTH_HALVING = 96, 1.5
# By dimension.
_FIRST_HALVINGS = {1: 4, 2: 2}


def _neurons(cover: SupremumCover) -> int:
    return cover.wide_layer.sums.size if cover.wide_layer else 0


class _Attempt:
    """The work on one cover, for an expression of about this `size`. Figures below `floor` count as zero."""

    def __init__(
        self, norms: NormBounds, request: Request, figures: Figures, pilot: Pilot, size: Real, floor: Real
    ) -> None:
        unit = size.magnitude() if abs(size.magnitude()) > ORDINARY_EXPONENT else 0
        self._cover, self._progress = norms.open_cover(unit), request.progress
        self._factor = norms.measure[1] * dyadic(1, unit)
        gate = min(self._in_unit(request.tolerance), _HIGHEST_GATE) if request.tolerance else 0
        self._aim = Aim(
            float(request.ratio),
            min(max(_LEAST_FLOOR, self._in_unit(floor)), 1 / _LEAST_FLOOR),
            gate if gate > _LEAST_FLOOR else None,
            *figures,
            request.stops_at_verdict or norms.expression.dimension > FAST_DIMENSION,
        )
        self._formulas_in_balls = pilot.formulas_in_balls or unit != 0
        self._typical = norms.samples.attained(unit).sizes * pilot.typical

    def _in_unit(self, figure: Real) -> float:
        return float((figure / self._factor).as_lower_bound())

    def _report(self, cover: NormCover) -> None:
        if self._progress:
            # A supremum's cover holds only what is left to do. An integral's holds all, bounded or not.
            left = np.isinf(cover.highs).any(axis=1) | isinstance(cover, SupremumCover)
            lower, upper = (float(each.max()) * float(self._factor) for each in (cover.lowers(), cover.uppers()))
            figures = "" if cover.unit else f"in [{lower:.2e}, {upper:.2e}], roughly"
            self._progress(1 - float(cover.pieces.volumes()[left].sum()), figures)

    def _work_on(self, cover: NormCover) -> None:
        if suits_floats(cover, self._formulas_in_balls):
            cover.halve_all(max(0, _FIRST_HALVINGS.get(cover.expression.dimension, 0) + 1 - len(cover.highs)))
        if isinstance(cover, SupremumCover):
            goal: Goal = LargestGoal(self._aim, cover)
        else:
            assert isinstance(cover, IntegralCover)
            goal = SquareGoal(self._aim, cover, self._typical)
        CoverSearch(goal, self._formulas_in_balls).run(self._report)

    def _part_by_part(self, cover: SupremumCover) -> None:
        """A steep, wide layer has few live neurons on each small part of the box."""
        if _neurons(cover) > _FEW_NEURONS and cover.pieces.divisible().all():
            cover.halve_all(1)
            halves = [LocalCover(cover, place) for place in (1, 0)]
            if sum(map(_neurons, halves)) < _WORTH_HALVING * _neurons(cover):
                for half in halves:
                    try:
                        self._part_by_part(half)
                    finally:
                        half.hand_back()
                return
        self._work_on(cover)

    def run(self) -> None:
        cover = self._cover
        if isinstance(cover, SupremumCover) and cover.wide_layer and _neurons(cover) > 2 * _FEW_NEURONS:
            neglected = cover.wide_layer.neglected(cover.expression.order) * dyadic(1, -cover.unit)
            if float(neglected) < self._aim.floor / _WELL_WITHIN:
                return self._part_by_part(cover)
        return self._work_on(cover)


def _lower_scales(norms: NormBounds, request: Request, seen: Real) -> list[Real]:
    """A figure below the floor is pursued if it is known not to be zero, or if the tolerance is lower still."""
    lower, upper = ends(request.norm, norms.bounds())
    if upper is None or not upper.certainly_at_most(FLOOR):
        return []
    known, tolerance = largest([lower, seen * norms.measure[1]]), request.tolerance
    scales = [known] if known.certainly_above(0) and not upper.certainly_at_most(request.ratio * lower) else []
    if tolerance and upper.certainly_above(tolerance) and not lower.certainly_above(tolerance):
        scales.append(tolerance)
    return [each for each in scales if each.magnitude() > _DEEPEST_EXPONENT]


def search_norms(norms: NormBounds, request: Request, figures: Figures) -> None:
    pilot, measure = Pilot(norms.expression, norms.samples), norms.measure[1]
    pilot.sample()
    seen = exact_real(norms.samples.sizes.max())
    attempt = partial(_Attempt, norms, request, figures, pilot)
    if request.enough is not None:
        attempt(largest([seen, request.enough / measure]), request.enough).run()
        return
    is_unseen = request.tolerance is not None and not seen.certainly_above(0)
    floor = largest([_FLOOR, request.tolerance / _WELL_WITHIN]) if request.tolerance and is_unseen else _FLOOR
    attempt(largest([seen, _FLOOR / measure]), floor).run()
    if scales := _lower_scales(norms, request, seen):
        attempt(largest(scales) / measure, smallest(scales) / _WELL_WITHIN).run()
