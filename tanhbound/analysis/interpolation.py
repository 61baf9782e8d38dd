"""Interpolates an analytic formula on one tensor grid over its box, with a proved remainder.

The nodes are cos(jπ/n). There a T_m of higher degree equals one of degree at most n, whose derivatives are no
larger. So each term that the grid misses costs at most twice its own size.
"""

from __future__ import annotations

import math
from collections.abc import Iterator, Mapping
from contextlib import suppress
from fractions import Fraction
from functools import partial

import numpy as np
from flint import arb

from tanhbound.analysis.intervals import INTERVALS, UnboundedError
from tanhbound.analysis.ranges import Cell, intervals
from tanhbound.arithmetic.arrays import Array, elementwise
from tanhbound.arithmetic.balls import ball, magnitude, precision
from tanhbound.arithmetic.in_arb import in_arb
from tanhbound.arithmetic.integers import first_true, last_true
from tanhbound.deadlines import check_time
from tanhbound.graph import tree
from tanhbound.graph.balls import BALLS
from tanhbound.graph.evaluation import Algebra
from tanhbound.graph.primitives import PRIMITIVES
from tanhbound.graph.tree import Node
from tanhbound.polynomials.series import ChebyshevSeries, SeriesAxis
from tanhbound.polynomials.transforms import LONG_COUNT, ball_coefficients, ball_nodes
from tanhbound.theory.counts import MultiIndex, monomial_count, multi_indices_up_to
from tanhbound.theory.polynomials import ellipse_tail

# The work allowed for one grid in one, two, and more variables, in operations on short balls.
GRID_WORK = (400_000, 1_000_000, 2_500_000)
# Each grid aims at half as many bits again as the last, relative to the formula's size.
_FIRST_GOAL_BITS, _LEAST_USEFUL_BITS = 24, 4
_SHORT_BITS, _SPARE_BITS, _ROUGH_BITS = 256, 64, 64
_WORK_IN_A_FUNCTION, _WORK_IN_A_TRANSFORM, _WORK_IN_A_LONG_TRANSFORM = 3, 2, 30


def _apply(node: Node, values: Array) -> Array:
    check_time()
    function = in_arb(node.operation) if node.operation in PRIMITIVES else partial(BALLS.apply, node)
    return elementwise(function)(values)


# A node's array has length 1 along the axes that it does not depend on, so it is evaluated only where it varies.
_GRIDS = Algebra[Array](lambda value: np.array([ball(value)]), lambda: np.array([arb.pi()]), _apply)


def _coefficients(root: Node, cell: Cell, degree: int) -> Array:
    """Balls that hold the coefficients of the interpolant, along the axes that the formula depends on."""
    axes, nodes = sorted(root.axes), ball_nodes(degree + 1, with_ends=True)
    inputs = [nodes] * len(cell)
    for place, axis in enumerate(axes):
        low, high = cell[axis]
        inputs[axis] = ((nodes + 1) * arb((high - low) / 2) + arb(low)).reshape(-1, *[1] * (len(axes) - place - 1))
    return ball_coefficients(_GRIDS.evaluate(root, inputs), with_ends=True)


def _remainder(index: MultiIndex, degree: int, rho: Fraction, modulus: arb) -> arb:
    """Bounds this derivative of the interpolation error on [−1, 1]^d, where |f| ≤ modulus on the ellipses."""
    whole = [ball(ellipse_tail(1, order, 0, rho)) for order in index]
    missed = (ball(ellipse_tail(1, order, degree + 1, rho)) / each for order, each in zip(index, whole, strict=True))
    return 2 * modulus * math.prod(whole) * sum(missed)


class Interpolator:
    """Ever finer series of a formula with |f| ≤ `moduli[ρ]` on its box's ellipses, for derivatives up to `order`."""

    def __init__(self, root: Node, cell: Cell, order: int, moduli: Mapping[Fraction, arb], bits: int) -> None:
        self.root, self.cell, self.order, self.moduli, self.bits = root, cell, order, moduli, bits
        self.size = min(moduli.values())
        with precision(bits), suppress(UnboundedError):
            self.size = min(self.size, INTERVALS.evaluate(root, intervals(cell)).largest_size())
        self.axes = [SeriesAxis(axis, (cell[axis][1] - cell[axis][0]) / 2) for axis in sorted(root.axes)]

    def _working_bits(self, degree: int, goal: int) -> int:
        return self.bits + max(0, goal + 2 * self.order * degree.bit_length() - _SPARE_BITS)

    def _work(self, degree: int, goal: int) -> float:
        count, dimension = degree + 1, len(self.axes)
        evaluating = sum(
            count ** len(node.axes)
            * (len(node.operands) if node.operation in ("sum", "product") else _WORK_IN_A_FUNCTION)
            for node in tree.in_order(self.root)
        )
        transform = _WORK_IN_A_LONG_TRANSFORM if count > LONG_COUNT else _WORK_IN_A_TRANSFORM
        summing = monomial_count(self.order, dimension + 1) * (1 + min(self.order, dimension))
        work: int = evaluating + count**dimension * (dimension * transform + summing)
        return work * max(1, self._working_bits(degree, goal) // _SHORT_BITS)

    def _best_ellipse(self, degree: int) -> tuple[Fraction, int]:
        """The ρ with the least remainder at this degree, and the bits by which that is below the size."""
        index = (self.order, *[0] * (len(self.axes) - 1))
        with precision(_ROUGH_BITS):
            sizes = {rho: magnitude(_remainder(index, degree, rho, modulus)) for rho, modulus in self.moduli.items()}
        rho = min(sizes, key=sizes.__getitem__)
        return rho, magnitude(self.size) - sizes[rho]

    def _series(self, degree: int, goal: int) -> ChebyshevSeries | None:
        rho, _ = self._best_ellipse(degree)
        with precision(self._working_bits(degree, goal)):
            coefficients = _coefficients(self.root, self.cell, degree)
            if not all(each.is_finite() for each in coefficients.flat):
                return None
            indices = multi_indices_up_to(self.order, len(self.axes))
            remainders = {index: _remainder(index, degree, rho, self.moduli[rho]) for index in indices}
        return ChebyshevSeries(coefficients, self.axes, remainders)

    def _rough_degree(self, goal: int) -> int:
        excesses = {rho: magnitude(modulus) - magnitude(self.size) + goal for rho, modulus in self.moduli.items()}
        return min(math.ceil(excess / math.log2(rho)) for rho, excess in excesses.items())

    def ladder(self, effort: int = 1) -> Iterator[ChebyshevSeries]:
        """The last is the finest that `effort` times the usual work allows."""
        budget, goal, degree = effort * GRID_WORK[min(len(self.axes), len(GRID_WORK)) - 1], _FIRST_GOAL_BITS, 0
        while rung := self._next_rung(degree, goal, budget):
            degree, reached = rung
            if not (series := self._series(degree, goal)):
                return
            yield series
            if reached < goal:
                return
            goal = max(goal, reached) * 3 // 2

    def _next_rung(self, coarser: int, goal: int, budget: int) -> tuple[int, int] | None:
        """The least degree that reaches the goal, or else the greatest within the budget, with the bits it reaches."""
        guess = self._rough_degree(goal)
        finest = last_true(lambda degree: self._work(degree, goal) <= budget, coarser + 1, None, guess)
        if finest <= coarser:
            return None
        degree = min(finest, first_true(lambda each: self._best_ellipse(each)[1] >= goal, coarser + 1, finest, guess))
        _, reached = self._best_ellipse(degree)
        return (degree, reached) if reached >= _LEAST_USEFUL_BITS else None
