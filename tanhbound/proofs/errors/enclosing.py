"""Runs the search on an expression, and turns what its cover has proved into bounds."""

from __future__ import annotations

import math
import time
from collections.abc import Iterator
from contextlib import suppress
from fractions import Fraction

import numpy as np

from tanhbound.arithmetic.arrays import Array, Floats
from tanhbound.arithmetic.balls import exact_real, precision
from tanhbound.arithmetic.elementary import float_work
from tanhbound.arithmetic.real import ZERO, Real, dyadic, largest, smallest
from tanhbound.deadlines import OutOfTimeError, time_limit
from tanhbound.graph import tree
from tanhbound.proofs.errors.bounds import FAST_DIMENSION, FLOOR, GRACE_SECONDS, Bound, Request, ends, measure_of
from tanhbound.proofs.errors.cover import Attained, Cover, IntegralCover, SupremumCover
from tanhbound.proofs.errors.crude import crude_bounds
from tanhbound.proofs.errors.expression import ORDINARY_EXPONENT, Expression
from tanhbound.proofs.errors.localising import WideLayer
from tanhbound.proofs.numbers.pieces import Frame, Pieces
from tanhbound.proofs.numbers.points import resolved
from tanhbound.search.errors.covers import Search
from tanhbound.search.errors.goals import Aim, LargestGoal, SquareGoal
from tanhbound.search.errors.pilot import Pilot
from tanhbound.search.errors.ways import Scale

_FLOOR_EXPONENT, _DEEPEST_EXPONENT = -101, -3000
_LEAST_FLOOR = 2.0**-300  # In the goal's unit, where bounds cannot fall below TINY.
# Where nothing can be told from zero, a bound this far below the tolerance will do.
_WELL_WITHIN_BITS = 10
_FEW_NEURONS, _WORTH_HALVING = 96, 1.5
_HIGHEST_GATE = 1e300
_FIRST_HALVINGS = {1: 4, 2: 2}


def _float_below(value: Real) -> float:
    return float(value.as_lower_bound())


def _parts(layer: WideLayer, frame: Frame) -> Iterator[tuple[Pieces, WideLayer]]:
    """Parts that fill the box, each with only those neurons of a wide layer that are alive there."""
    waiting = [(Pieces.whole(frame.dimension), layer)]
    while waiting:
        piece, own = waiting.pop()
        if own.sums.size > _FEW_NEURONS and piece.divisible().all():
            halves = [piece.halved(1).take(slice(side, side + 1)) for side in (0, 1)]
            smaller = [own.restricted(frame, half) for half in halves]
            if sum(each.sums.size for each in smaller) < _WORTH_HALVING * own.sums.size:
                waiting += zip(halves, smaller, strict=True)
                continue
        yield piece, own


class _Attempt:
    """One search, in units of 2^unit, in which figures below `floor` count as zero."""

    def __init__(self, job: _Job, unit: int, floor: Real) -> None:
        self.job, self.unit = job, unit
        # A cover's integrals are means, over the unit cube.
        self.lower_factor, self.upper_factor = (each * dyadic(1, unit) for each in job.measure)
        request, expression = job.request, job.expression
        gate = min(_float_below(request.tolerance / self.upper_factor), _HIGHEST_GATE) if request.tolerance else 0
        self.aim = Aim(
            float(request.ratio),
            min(max(_LEAST_FLOOR, _float_below(floor / self.upper_factor)), 1 / _LEAST_FLOOR),
            gate if gate > _LEAST_FLOOR else None,
            job.groups,
            job.one_whole,
            request.stops_at_verdict or expression.dimension > FAST_DIMENSION,
        )
        self.scale = Scale(unit, job.pilot.formulas_in_balls or unit != 0)
        self.attained: Attained = job.pilot.attained(unit)

    def _start(self, expression: Expression, piece: Pieces) -> Pieces:
        return piece.halved(_FIRST_HALVINGS.get(expression.dimension, 0) if self.scale.suits_floats(expression) else 0)

    def _report(self, cover: Cover) -> None:
        if progress := self.job.request.progress:
            # A supremum's cover holds only what is left to do. An integral's holds all, bounded or not.
            left = np.isinf(cover.highs).any(axis=1) | isinstance(cover, SupremumCover)
            lower, upper = (float(each.max()) * float(self.upper_factor) for each in (cover.lowers(), cover.uppers()))
            progress(
                1 - float(cover.pieces.volumes()[left].sum()),
                f"in [{lower:.2e}, {upper:.2e}], roughly" if self.unit == 0 else "",
            )

    def _largest_on(self, expression: Expression, piece: Pieces, neglected: float) -> Floats:
        """Upper bounds on one part of the box, for an expression that is within `neglected` of the job's there."""
        cover = SupremumCover(self._start(expression, piece), self.attained)
        with suppress(OutOfTimeError):
            Search(expression, LargestGoal(self.aim, cover, neglected), self.scale).run(self._report)
        return cover.uppers()

    def _largest(self) -> Floats:
        expression, frame = self.job.expression, self.job.expression.frame
        layer = WideLayer.find(expression.roots[0]) if len(expression.roots) == 1 else None
        if layer and layer.sums.size > 2 * _FEW_NEURONS:
            neglected = float(layer.neglected(expression.order) * dyadic(1, -self.unit))
            if neglected < self.aim.floor / 2**_WELL_WITHIN_BITS:
                parts = (
                    (Expression([own.root], frame, expression.order), piece) for piece, own in _parts(layer, frame)
                )
                return np.asarray(np.max([self._largest_on(*part, neglected) for part in parts], axis=0))
        return self._largest_on(expression, Pieces.whole(frame.dimension), 0.0)

    def _integral(self) -> tuple[Floats, Floats]:
        expression = self.job.expression
        cover = IntegralCover(self._start(expression, Pieces.whole(expression.dimension)), len(expression.components))
        goal = SquareGoal(self.aim, cover, self.attained.sizes * self.job.pilot.typical)
        with suppress(OutOfTimeError):
            Search(expression, goal, self.scale).run(self._report)
        return cover.lowers(), cover.uppers()

    def run(self) -> list[Bound]:
        lowers, uppers = np.zeros(len(self.attained.sizes)), np.full(len(self.attained.sizes), np.inf)
        with suppress(OutOfTimeError):  # Time may run out before every part of the box has a cover.
            if self.job.request.norm == "max":
                lowers = self.attained.sizes  # A search raises these in place.
                uppers = self._largest()
            else:
                lowers, uppers = self._integral()
        return list(map(self._bound, lowers, uppers, self.attained.points, self.attained.scales))

    def _bound(self, lower: float, upper: float, point: Floats, scale: Floats) -> Bound:
        proved_upper = self.upper_factor * Fraction(upper) if upper < math.inf else None
        return Bound(self.lower_factor * Fraction(lower), proved_upper, point, scale)


class _Job:
    """All the searches that one request takes: at the scale that a pilot saw, and then lower if need be."""

    def __init__(self, expression: Expression, request: Request, groups: Array, one_whole: bool) -> None:
        self.expression, self.request, self.groups, self.one_whole = expression, request, groups, one_whole
        self.pilot = Pilot(expression)
        self.measure = measure_of(expression.frame, request.norm)

    def _attempt(self, size: Real, floor: Real) -> list[Bound]:
        """`size` is about as large as the expression's values."""
        exponent = size.magnitude()
        return _Attempt(self, exponent if abs(exponent) > ORDINARY_EXPONENT else 0, floor).run()

    def search(self) -> list[Bound]:
        request, (_, measure) = self.request, self.measure
        with suppress(OutOfTimeError):
            self.pilot.sample()
        seen = exact_real(self.pilot.sizes.max())
        if request.enough is not None:
            return self._attempt(largest([seen, request.enough / measure]), request.enough)
        floor = dyadic(1, _FLOOR_EXPONENT)
        if request.tolerance is not None and not seen.certainly_above(0):
            floor = largest([floor, request.tolerance * dyadic(1, -_WELL_WITHIN_BITS)])
        found = self._attempt(largest([seen, dyadic(1, _FLOOR_EXPONENT) / measure]), floor)
        lower, upper = ends(request.norm, found)
        if upper is None or not upper.certainly_at_most(FLOOR) or time.monotonic() > request.deadline:
            return found
        # A figure below the floor is pursued if it is known not to be zero, or if the tolerance is lower still.
        known = largest([lower, seen * measure])
        scales = [known] if known.certainly_above(0) and not upper.certainly_at_most(request.ratio * lower) else []
        if (
            request.tolerance
            and upper.certainly_above(request.tolerance)
            and not lower.certainly_above(request.tolerance)
        ):
            scales.append(request.tolerance)
        if not (scales := [each for each in scales if each.magnitude() > _DEEPEST_EXPONENT]):
            return found
        deeper = self._attempt(largest(scales) / measure, smallest(scales) / 2**_WELL_WITHIN_BITS)
        return [_better(*pair) for pair in zip(found, deeper, strict=True)]

    def completed(self, found: list[Bound]) -> list[Bound]:
        """With a crude upper bound wherever the search found none."""
        expression, width = self.expression, len(self.expression.indices)
        for place, root in enumerate(expression.roots):
            own = slice(place * width, (place + 1) * width)
            if root is tree.ZERO:
                found[own] = [bound._replace(upper=ZERO) for bound in found[own]]
            elif any(bound.upper is None for bound in found[own]) and (
                crude := crude_bounds(root, expression.frame, expression.order)
            ):
                uppers = (exact_real(crude[sum(index)]) * self.measure[1] for index in expression.indices)
                found[own] = [
                    _better(bound, bound._replace(upper=upper)) for bound, upper in zip(found[own], uppers, strict=True)
                ]
        return found


def _better(first: Bound, second: Bound) -> Bound:
    uppers = [each.upper for each in (first, second) if each.upper is not None]
    higher = second if second.lower.certainly_above(first.lower) else first
    return higher._replace(upper=smallest(uppers) if uppers else None)


def _at_the_only_point(expression: Expression, request: Request) -> list[Bound]:
    bits = max(-_FLOOR_EXPONENT, _WELL_WITHIN_BITS - request.tolerance.magnitude() if request.tolerance else 0)
    found = []
    for root in expression.roots:
        value = resolved(root, lambda: np.empty((1, 0), object), [()], expression.frame.bits, bits)[0, 0]
        with precision(expression.frame.bits):
            lower, upper = (
                (exact_real(value.abs_lower()), exact_real(value.abs_upper())) if value.is_finite() else (ZERO, None)
            )
        found.append(Bound(lower, upper, np.zeros(0), np.zeros(0)))
    return found


def enclose(expression: Expression, request: Request, groups: Array, one_whole: bool) -> list[Bound]:
    """Bounds on the norm of each component. `groups` and `one_whole` say which make up a figure, as in an `Aim`."""
    if not expression.dimension:
        return _at_the_only_point(expression, request)
    job = _Job(expression, request, groups, one_whole)
    with float_work(), time_limit(request.deadline):
        found = job.search()
    if time.monotonic() > request.deadline:
        found = [each._replace(cut_short=True) for each in found]
    with suppress(OutOfTimeError), time_limit(max(request.deadline, time.monotonic()) + GRACE_SECONDS):
        job.completed(found)
    return found
