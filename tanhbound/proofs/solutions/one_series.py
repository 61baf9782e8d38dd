"""One Chebyshev series on the whole box for a solution that is known in pieces, as the sizing theorems need."""

from __future__ import annotations

import math
from collections.abc import Sequence

import numpy as np
from flint import arb

from tanhbound.arithmetic.arrays import Floats, balls
from tanhbound.arithmetic.balls import ball, precision, rational
from tanhbound.arithmetic.elementary import SAFETY, float_work
from tanhbound.errors import NoBoundError
from tanhbound.polynomials import transforms
from tanhbound.polynomials.enclosure import Enclosure
from tanhbound.polynomials.operations import sizes_of, trimmed
from tanhbound.polynomials.series import ChebyshevSeries, SeriesAxis
from tanhbound.problem.box import Box
from tanhbound.proofs.errors.piecewise import Piecewise
from tanhbound.proofs.numbers.chebyshev_models import range_of
from tanhbound.proofs.numbers.pieces import Frame, Pieces
from tanhbound.proofs.solutions.slabs import Glued
from tanhbound.proofs.solutions.solution import Solution
from tanhbound.theory.counts import multi_indices_up_to

_SERIES_BITS = 192
# A series serves the orders at which it cuts off this many times its own distance. A closer one is costly.
_NEGLIGIBLE = 10
_FIRST_COUNT, MOST_COUNT, _MOST_COEFFICIENTS = 16, 1024, 70_000
# The last quarter of the coefficients along an axis may add up to this share of the solution's size, or its distance.
_ROUNDING = 1e-14


def _interpolated(solution: Solution, component: int, counts: Sequence[int]) -> Floats:
    lines = [(1 + transforms.nodes(count)) / 2 for count in counts]
    points = np.stack(np.meshgrid(*lines, indexing="ij"), axis=-1).reshape(-1, len(counts))
    cells, components = solution.polynomials
    series = Piecewise(cells, [components[component]]).values(points).reshape(1, *counts)
    return transforms.along_axes(series, list(map(transforms.float_analysis, counts)))


def _candidate(solution: Solution, component: int) -> Floats:
    """Its accuracy is proved afterwards."""
    counts = [_FIRST_COUNT] * solution.polynomials.cells.half.shape[1]
    while True:
        series = _interpolated(solution, component, counts)
        allowed = max(solution.margins[component].max(), _ROUNDING * sizes_of(series).item())
        tails = [abs(series[0].take(range(count * 3 // 4, count), axis)).sum() for axis, count in enumerate(counts)]
        worst = int(np.argmax(np.where(np.less(counts, MOST_COUNT), tails, 0)))
        is_full = counts[worst] >= MOST_COUNT or 2 * series.size > _MOST_COEFFICIENTS
        if is_full or not tails[worst] > max(allowed, max(tails) / _NEGLIGIBLE):
            return trimmed(series, np.array([allowed / _NEGLIGIBLE]))[0]
        counts[worst] *= 2


def _distance(solution: Solution, component: int, function: Enclosure) -> float:
    """From a function on the whole box."""
    cells = solution.polynomials.cells
    on_cells = Piecewise(Pieces.whole(cells.half.shape[1]), [function]).on(0, cells)
    gaps = on_cells + solution.polynomials.components[component].scaled(-1)
    return float((range_of(gaps).largest_size() + solution.margins[component]).max()) * SAFETY


class SolutionSeries(ChebyshevSeries):
    """For the output at this place in the solution, in W^{k,∞}."""

    def __init__(self, solution: Solution, place: int, box: Box, order: int) -> None:
        indices, frame = multi_indices_up_to(order, box.dimension), Frame(box)
        first, spans = place * len(indices), [axis.outer_span() for axis in box.axes]
        with float_work():
            series, whole = _candidate(solution, first), (np.array([0.0, 1]),) * box.dimension
            function = Glued(series.reshape(*[1] * box.dimension, *series.shape[1:]), whole, (), frame)
            distances = [
                _distance(solution, first + own, function.derivative(index)) for own, index in enumerate(indices)
            ]
        if not np.isfinite(distances).all():
            raise NoBoundError("the solution's distance from one polynomial could not be bounded")
        axes = [SeriesAxis(axis, rational(high - low) / 2) for axis, (low, high) in enumerate(spans)]
        with precision(frame.bits + _SERIES_BITS):
            # The theorems stretch it over rational spans, which moves y by a hair. Markov's inequality bounds the cost.
            shift = 4 * sum(2 * each.half / ball(side) - 1 for each, side in zip(axes, box.sides, strict=True))
            moved = shift * sizes_of(series).item() * (order + 1) * max(series.shape) ** (2 * order + 2)
            remainders = {
                index: abs(
                    distance * math.prod(each.half**own for each, own in zip(axes, index, strict=True)) + moved
                ).upper()
                for index, distance in zip(indices, map(arb, distances), strict=True)
            }
            super().__init__(balls(series[0]), axes, remainders)

    @property
    def sharp_order(self) -> int:
        least = _NEGLIGIBLE * self._errors[-1]
        return sum(1 for error in self._errors[1:-1] if error > least)

    def answer_for(self, other: SolutionSeries) -> None:
        """From now on its errors hold for the other output's series too."""
        longer = max(self.full_order, other.full_order)
        self._errors = [
            max(each._errors[min(order, each.full_order)] for each in (self, other)) for order in range(longer + 1)
        ]
