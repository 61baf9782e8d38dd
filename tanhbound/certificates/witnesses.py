"""Finds points where the error is large, and proves how large it is there."""

from __future__ import annotations

import math
import time
from collections.abc import Callable
from fractions import Fraction

import numpy as np
from flint import arb

from tanhbound.arithmetic.real import Real
from tanhbound.certificates.error import ErrorFunction
from tanhbound.certificates.goal import Goal
from tanhbound.certificates.spread import spread_points
from tanhbound.formulas.arrays import Array, Floats, elementwise
from tanhbound.formulas.balls import ball, exact_real, precision
from tanhbound.formulas.numbers import Number, rational_number
from tanhbound.problem.box import fraction_above
from tanhbound.proofs.pieces import Frame, Pieces
from tanhbound.theory.counts import MultiIndex

_FIRST_EXPONENT = -100
_CLIMBING_STEPS = 40


def _resolved(error: ErrorFunction, evaluate: Callable[[], Array], exponent: int) -> Array:
    """Lower bounds on the sizes of some balls, at a precision that tells the largest from zero if one can."""
    for _ in range(4):
        with precision(error.bits_for(exponent)):
            values = evaluate()
            sizes = elementwise(lambda each: each.abs_lower() if each.is_finite() else arb(0))(values)
        if sizes.max() > 0 and values.flat[sizes.argmax()].rel_accuracy_bits() > 48:
            break
        exponent = 3 * min(exponent, _FIRST_EXPONENT)
    return sizes


def _short_point(frame: Frame, goal: Goal) -> list[Fraction]:
    """The goal's point as short decimals inside the box."""
    point, share = [], min(1e-2, goal.gap / goal.threshold) * 1e-3
    for place, axis in enumerate(frame.box.axes):
        step = Fraction(10) ** math.floor(math.log10(goal.scale[place] * share) + math.log10(frame.sides[place]))
        first, last = (
            math.ceil(fraction_above(axis.low.value) / step),
            math.floor(-fraction_above(-axis.high.value) / step),
        )
        point.append(step * max(first, min(last, round(frame.exact_coordinate(place, goal.point[place]) / step))))
    return point


def attained(error: ErrorFunction, goal: Goal) -> tuple[Real, tuple[Number, ...], MultiIndex]:
    """A proved lower bound, with the point and the derivative at which the error reaches it."""
    frame = error.frame
    point = _short_point(frame, goal)
    exponent = goal.unit + math.frexp(goal.threshold)[1]
    sizes = _resolved(error, lambda: error.at_points(np.array([[ball(each) for each in point]], object)), exponent)[
        :, 0
    ]
    free = dict(zip(frame.free, zip(point, error.indices[int(sizes.argmax())], strict=True), strict=True))
    at = tuple(
        rational_number(free[place][0]) if place in free else axis.low for place, axis in enumerate(frame.box.inputs)
    )
    with precision(53):
        return (
            exact_real(sizes.max().abs_lower()),
            at,
            tuple(free[place][1] if place in free else 0 for place in range(len(at))),
        )


def worst_in_balls(error: ErrorFunction, count: int) -> tuple[arb, Floats]:
    """The largest error seen in Arb at a few points, and the point."""
    points = spread_points(count, error.dimension)
    sizes = _resolved(error, lambda: error.at_unit_points(points), _FIRST_EXPONENT).max(axis=0)
    return sizes.max(), points[sizes.argmax()]


def look_at(error: ErrorFunction, goal: Goal, points: Floats, scales: Floats) -> tuple[Floats, Floats]:
    """Witnesses the error, in floats, at points of the unit cube.

    Returns bounds on each derivative there, and by how much rounding blurs the worst at each point.
    """
    values = error.on_boxes(Pieces(points, np.zeros_like(points)), error.indices).values()
    sizes = np.max([value.smallest_size() for value in values], axis=0)
    goal.witness(sizes.max(), points[sizes.argmax()], scales[sizes.argmax()])
    bounds = np.array([value.largest_size() for value in values])
    return bounds, bounds.max(axis=0) - sizes


def climb(error: ErrorFunction, goal: Goal, deadline: float) -> None:
    """With many inputs, the pieces stay too coarse to find the worst point, so look near the best so far."""
    random = np.random.default_rng(0)
    shape = max(8, min(512, 10**6 // (error.model.neurons * len(error.indices)))), error.dimension
    for step in range(_CLIMBING_STEPS):
        if time.monotonic() < deadline:
            moves = random.normal(size=shape) * (random.random(shape) < 0.5) * 0.85**step
            look_at(error, goal, (goal.point + moves).clip(0, 1), np.full(shape, 1e-4))
