"""Evaluates a formula of polynomials as one polynomial with a remainder, on many cells at once, and proves its sign.

The terms of a residual cancel in its coefficients, so as a rule no cell needs to be looked at in parts.
"""

from __future__ import annotations

import math
import operator
from collections.abc import Callable, Sequence
from contextlib import suppress
from fractions import Fraction
from functools import lru_cache, reduce

import numpy as np

from tanhbound.analysis import ranges
from tanhbound.arithmetic.arrays import Array, Floats, nearest_float
from tanhbound.arithmetic.balls import fraction, precision, rational
from tanhbound.arithmetic.elementary import SAFETY, TABLE_BITS, TINY, UNIT
from tanhbound.errors import InputError
from tanhbound.graph import tree
from tanhbound.graph.evaluation import Algebra
from tanhbound.graph.tree import Node
from tanhbound.polynomials.enclosure import Enclosure, joined_pieces
from tanhbound.polynomials.operations import trimmed
from tanhbound.problem.formula import problem_of
from tanhbound.proofs.numbers.domains import needs
from tanhbound.proofs.numbers.float_intervals import FLOAT_INTERVALS, FloatInterval, doubles, outward
from tanhbound.proofs.numbers.pieces import Frame, Pieces

_MOST_COEFFICIENTS, _MOST_TERMS, _MULTIPLIED_POWER, _MOST_GROUPINGS = 300_000, 250, 16, 4
# A function's operand has its range rounded out to a grid of this share of its width, so that near ones share a series.
_RANGE_SHARE = Fraction(1, 64)
_SERIES_ACCURACY = Fraction(1, 2**53)
# Parts of a grid for each degree, in the order in which they are tried for a sign.
_DENSITIES = (0, 2, 6)
_MOST_POINTS = 4 * 10**6
# A sign is sought on at most this many halves of cells, and through so many halvings.
_MOST_CELLS, _MOST_HALVINGS = 4_000, 60


def constant(values: Floats, errors: Floats | float, dimension: int) -> Enclosure:
    return Enclosure.of(np.reshape(values, (-1, *[1] * dimension)), np.ravel(errors))


def range_of(function: Enclosure) -> FloatInterval:
    least, greatest, slack = function.extremes(_DENSITIES[-1] if _has_room(function, _DENSITIES[-1]) else 2)
    return outward(least - slack, greatest + slack)


def _has_room(function: Enclosure, density: int) -> bool:
    return math.prod(max(2, density * count) for count in function.series.shape[1:]) <= _MOST_POINTS


@lru_cache(maxsize=256)
def _series(function: Node, low: Fraction, high: Fraction) -> tuple[list[float], float, float] | None:
    """For a function of one input on [low, high]: Chebyshev coefficients, their error, and a bound on its slope."""
    cell = ((rational(low), rational(high)),)
    with precision(TABLE_BITS):
        if any(ranges.find_doubt(node, requirement, cell) for node, requirement in needs(function)):
            return None
    with suppress(InputError, OverflowError):
        target = problem_of(function, cell, 0).target
        size, slope = target.seminorm(0), target.seminorm(1)
        for series in target.chebyshev_series(0) if target.has_series and size and slope else ():
            assert size and slope
            orders = range(1, min(series.full_order, _MOST_TERMS) + 1)
            if order := next(
                (each for each in orders if series.error(each).certainly_at_most(size * _SERIES_ACCURACY)), None
            ):
                terms = [nearest_float(fraction(value)) for _, value in series.terms(order, 1)]
                return terms, (float(series.error(order)) + UNIT * sum(map(abs, terms))) * SAFETY, float(slope)
            if series.full_order > _MOST_TERMS:
                break
    return None


def _clenshaw(terms: Sequence[float], position: Enclosure) -> Enclosure:
    """Σ terms[k] T_k(position), for a polynomial with values in [−1, 1] and no remainder.

    What is lost in step k acts as a change in terms[k], and so adds no more than itself.
    """
    dimension = position.series.ndim - 1
    current = later = constant(np.zeros(1), 0, dimension)
    error = np.zeros(len(position.series))
    for degree in reversed(range(len(terms))):
        step = (
            (position * current).scaled(2 if degree else 1)
            + later.scaled(-1)
            + constant(np.array(terms[degree]), 0, dimension)
        )
        if step.series[0].size > _MOST_COEFFICIENTS:
            return constant(np.zeros(1), np.inf, dimension)
        series, lost = trimmed(step.series, np.full(len(step.series), UNIT * sum(map(abs, terms)) / len(terms)))
        current, later, error = Enclosure.of(series), current, error + step.remainder + lost
    return Enclosure.of(current.series, error)


def _rounded_out(low: float, high: float) -> tuple[Fraction, Fraction]:
    """Short numbers, well outside."""
    step = Fraction(2) ** math.frexp(max(high - low, abs(high) * 2**-10, TINY))[1] * _RANGE_SHARE
    return (Fraction(low) // step - 1) * step, (Fraction(high) // step + 2) * step


def _by_one_series(node: Node, operand: Enclosure, reach: FloatInterval) -> Enclosure | None:
    if node.operation == "jump" or not np.isfinite(reach.high - reach.low).all():
        return None
    low, high = _rounded_out(reach.low.min(), reach.high.max())
    if not (found := _series(tree.node(node.operation, [tree.variable(0)], node.numbers), low, high)):
        return None
    (terms, error, slope), middle, scale = found, float((low + high) / 2), float(2 / (high - low))
    centred = operand + constant(np.array(-middle), UNIT * abs(middle), operand.series.ndim - 1)
    position = centred.scaled(scale, UNIT * scale)
    if not range_of(position).largest_size().max() <= 1:
        return None
    return _clenshaw(terms, Enclosure.of(position.series)).widened(error + slope * position.remainder / scale * SAFETY)


def _composed(node: Node, operand: Enclosure, splits: int = _MOST_GROUPINGS) -> Enclosure:
    """By one series for all the cells, or else for groups of them. Where there is none, a cell gets its range."""
    reach = range_of(operand)
    if found := _by_one_series(node, operand, reach):
        return found
    if len(reach.low) == 1 or not splits or node.operation == "jump":
        return constant(*FLOAT_INTERVALS.apply(node, reach).middle_and_radius(), operand.series.ndim - 1)
    order = np.argsort(reach.low + reach.high)
    parts = [_composed(node, operand.take(group), splits - 1) for group in np.array_split(order, 2)]
    return joined_pieces(parts).take(np.argsort(order))


def _apply(node: Node, operand: Enclosure) -> Enclosure:
    exponent = node.numbers[0] if node.operation in ("power", "kink") else Fraction(0)
    if exponent.denominator > 1 or not 0 < exponent <= _MULTIPLIED_POWER:
        return _composed(node, operand)
    power = reduce(operator.mul, [operand] * int(exponent))
    if node.operation == "power":
        return power
    # A kink is the power of the side that each cell mostly lies on, but for what reaches over to the other.
    reach = range_of(operand)
    is_right = reach.high >= -reach.low
    over = np.maximum(0, np.where(is_right, -reach.low, reach.high))
    return power.scaled(np.where(is_right, 1, float(node.numbers[1]) * (-1) ** int(exponent))).widened(
        2 * over ** int(exponent) * SAFETY
    )


class ChebyshevModels(Algebra[Enclosure]):
    def __init__(self, dimension: int) -> None:
        super().__init__(lambda value: self._constant(tree.number(value)), lambda: self._constant(tree.PI), _apply)
        self._dimension = dimension

    def _constant(self, node: Node) -> Enclosure:
        middle, radius = doubles(node)
        return constant(middle, 0 if radius is None else radius, self._dimension)

    def step(self, node: Node, operands: list[Enclosure], inputs: Sequence[Enclosure]) -> Enclosure:
        return super().step(node, operands, inputs) if node.axes else self._constant(node)


def _sign(function: Enclosure) -> tuple[Array, bool]:
    """The cells on which it is not proved to be positive, and whether it seems not to be."""
    open_cells = np.arange(len(function.series))
    for density in (each for each in _DENSITIES if each <= 2 or _has_room(function, each)):
        own = function.take(open_cells)
        least, _, slack = own.extremes(density)
        if density and (least + own.remainder < 0).any():
            return open_cells, True
        if not (open_cells := open_cells[~(least > slack)]).size:
            break
    return open_cells, False


def is_positive_on(evaluate: Callable[[Sequence[Enclosure]], Enclosure], inputs: Sequence[Enclosure]) -> bool:
    """Whether what it makes of these functions is proved to be above 0 on all their cells, which it may halve."""
    cells = max(len(each.series) for each in inputs)
    budget = _MOST_CELLS
    for turn in range(_MOST_HALVINGS):
        found = evaluate(inputs)
        open_cells, seems_negative = _sign(found.take(np.arange(cells) % len(found.series)))
        if not open_cells.size:
            return True
        axes = np.flatnonzero(np.max([each.series.shape[1:] for each in inputs], axis=0) > 1).tolist()
        budget, cells = budget - 2 * len(open_cells), 2 * len(open_cells)
        if seems_negative or budget < 0 or not axes or cells * found.series[0].size > _MOST_POINTS:
            return False
        inputs = [
            joined_pieces([each.take(open_cells).on_half(axes[turn % len(axes)], sign) for sign in (-1, 1)])
            for each in inputs
        ]
    return False


def coordinates(frame: Frame, cells: Pieces) -> list[Enclosure]:
    """Each free input on the cells."""
    found = []
    for axis, own in enumerate(np.eye(frame.dimension, dtype=int)):
        line = np.column_stack([frame.points(cells.centre)[:, axis], cells.half[:, axis] * frame.sides[axis]])
        found.append(Enclosure.of(line.reshape(-1, *(own + 1)), frame.point_error(cells)[:, axis]))
    return found
