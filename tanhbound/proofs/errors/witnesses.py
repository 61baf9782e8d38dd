"""Moves the worst point that a search saw to short decimals, and proves in Arb how large the expression is there."""

from __future__ import annotations

import math
import time
from fractions import Fraction
from typing import NamedTuple

import numpy as np

from tanhbound.analysis import ranges
from tanhbound.arithmetic.balls import ball, exact_real, fraction, precision, rational
from tanhbound.arithmetic.elementary import UNIT, float_work
from tanhbound.arithmetic.real import ZERO, Real, real
from tanhbound.deadlines import OutOfTimeError, time_limit
from tanhbound.graph.balls import BALLS
from tanhbound.graph.derivatives import indices_below
from tanhbound.graph.tree import Node
from tanhbound.problem.box import Chart, fraction_above
from tanhbound.problem.reading.numbers import Number, rational_number
from tanhbound.proofs.errors.bounds import Bound
from tanhbound.proofs.errors.expression import Expression
from tanhbound.proofs.numbers.pieces import Frame, Pieces
from tanhbound.proofs.numbers.points import resolved, smallest_sizes
from tanhbound.proofs.requests import GRACE_SECONDS
from tanhbound.theory.counts import MultiIndex

# The point moves by this share of the distance over which the expression changes, or by less if the bound is tighter.
_MOST_MOVE, _LEAST_MOVE = 1e-5, 1e-10
_CURVE_DIGITS = 12


class Witness(NamedTuple):
    """The expression is at least `size` in size at the point `at`, which lists every input and lies in the box.

    On a curve, that is only next to the point where it is.
    """

    size: Real
    at: tuple[Number, ...]


def _short_point(frame: Frame, bound: Bound) -> list[Fraction]:
    gap = 1 - float(bound.lower / bound.upper) if bound.upper and bound.upper.certainly_above(0) else 1
    point, move = [], min(_MOST_MOVE, max(_LEAST_MOVE, gap / 1000))
    for place, axis in enumerate(frame.box.axes):
        low, high = fraction_above(axis.low.value), -fraction_above(-axis.high.value)
        step = Fraction(10) ** math.floor(math.log10(bound.scale[place] * move) + math.log10(frame.sides[place]))
        nearest = round((low + (high - low) * Fraction(bound.point[place])) / step)
        point.append(step * max(math.ceil(low / step), min(math.floor(high / step), nearest)))
    return point


def _at(frame: Frame, point: list[Fraction]) -> tuple[Number, ...]:
    box, free = frame.box, iter(point)
    if not isinstance(box, Chart):
        return tuple(axis.low if axis.fixed else rational_number(next(free)) for axis in box.inputs)
    with precision(frame.bits):
        values = BALLS.evaluate_all(box.input_nodes(), list(map(ball, point)))
    steps = (
        Fraction(10) ** (math.floor(math.log10(float(axis.side) or 1)) - _CURVE_DIGITS) for axis in box.band.inputs
    )
    return tuple(
        axis.low if axis.fixed else rational_number(round(fraction(value.mid().fmpq()) / step) * step)
        for axis, value, step in zip(box.band.inputs, values, steps, strict=True)
    )


def witness(root: Node, index: MultiIndex, frame: Frame, bound: Bound, deadline: float) -> Witness:
    """For one derivative of the root. Its size is given as 0 if time runs out first."""
    point = _short_point(frame, bound)
    at = _at(frame, point)
    if not point or frame.box.curve:
        return Witness(bound.lower, at)
    with precision(frame.bits):
        if not ranges.is_inside(frame.box.cut, tuple((each, each) for each in map(rational, point))):
            return Witness(ZERO, at)
    bits = -(bound.lower if bound.lower.certainly_above(0) else bound.upper or ZERO).magnitude()
    try:
        with time_limit(max(deadline, time.monotonic()) + GRACE_SECONDS):
            values = resolved(
                root, lambda: np.array([list(map(ball, point))]), indices_below(index), frame.bits, bits, -1
            )
    except OutOfTimeError:
        return Witness(ZERO, at)
    with precision(53):
        return Witness(exact_real(smallest_sizes(values)[0, 0]), at)


def witness_of(expression: Expression, component: int, bound: Bound, deadline: float) -> Witness:
    """The same for a whole component. With a piecewise function added, it is proved in floats."""
    frame = expression.frame
    if not expression.added:
        return witness(*expression.components[component], frame, bound, deadline)
    point = _short_point(frame, bound)
    shares = [float((place - axis.low.value) / axis.side) for place, axis in zip(point, frame.box.axes, strict=True)]
    with float_work():
        size = (
            expression.near(Pieces(np.array([shares]), np.full((1, len(point)), 4 * UNIT)))[component].supremum(1).low
        )
    return Witness(real(Fraction(size.item())), _at(frame, point))
