"""Samples an expression before a search, to learn its scale and to start from a good lower bound."""

from __future__ import annotations

import math
from itertools import product

import numpy as np
from flint import arb

from tanhbound.arithmetic.arrays import Array, Floats
from tanhbound.arithmetic.balls import precision
from tanhbound.arithmetic.spread import spread_points
from tanhbound.graph import tree
from tanhbound.proofs.errors.cover import Attained
from tanhbound.proofs.errors.expression import ORDINARY_EXPONENT, Expression
from tanhbound.proofs.numbers.float_intervals import FLOAT_INTERVALS
from tanhbound.proofs.numbers.pieces import Pieces
from tanhbound.proofs.numbers.points import resolved, smallest_sizes

_POINTS_FOR_AN_INPUT, _POINTS_IN_BALLS, _MOST_NUMBERS = 64, 16, 2 * 10**6
# Leibniz's rule takes this many products for a node, at the most.
_MOST_PRODUCTS = 3_000
_CLIMBED_DIMENSION, _CLIMBING_STEPS, _CLIMBING_POINTS, _ALL_CORNERS = 4, 16, 256, 9
_NEAR, _RESOLVED, _FIRST_BITS = 1e-6, 1e-3, 100


class Pilot:
    """`sizes` holds a ball at most each component's largest size, which is reached at its row of `points`.

    `typical` guesses each one's root mean square as a share of that.
    """

    def __init__(self, expression: Expression) -> None:
        self.dimension, self._whole = expression.dimension, expression
        order = expression.order
        while math.comb(order + 2 * self.dimension, order) > _MOST_PRODUCTS and order > 1:
            order -= 1
        self._sampled = Expression(expression.roots, expression.frame, order)
        starts = np.arange(len(expression.roots)) * len(expression.indices)
        self._components = np.add.outer(starts, np.arange(len(self._sampled.indices))).ravel()
        values = sum(node.size for node in tree.in_order(*expression.roots)) * len(self._sampled.indices)
        self._most_points = max(4, _MOST_NUMBERS // values)
        count = len(expression.components)
        self.sizes: Array = np.full(count, arb(0))
        self.points, self.typical = np.full((count, self.dimension), 0.5), np.zeros(count)
        self.formulas_in_balls = False

    def sample(self) -> None:
        """In floats where they resolve the expression, else in Arb."""
        points = spread_points(min(self._most_points, _POINTS_FOR_AN_INPUT * min(4, self.dimension)), self.dimension)
        lows, highs = self._in_floats(points)
        if highs.max() < 1.5 * lows.max() < 2.0**ORDINARY_EXPONENT:
            self._note(points, lows)
            if self.dimension >= _CLIMBED_DIMENSION:
                self._climb()
        else:
            self.formulas_in_balls = not self._floats_follow_formulas(points)
            self.in_balls(_POINTS_IN_BALLS)

    def _in_floats(self, points: Floats) -> tuple[Floats, Floats]:
        peaks = [each.supremum(0) for each in self._sampled.by_intervals(Pieces.points(points))]
        return np.array([peak.low for peak in peaks]), np.array([peak.high for peak in peaks])

    def _floats_follow_formulas(self, points: Floats) -> bool:
        formulas = [term.node for terms in self._whole.terms for term in terms if term.is_formula]
        for value in FLOAT_INTERVALS.evaluate_all(formulas, self._whole.frame.boxes(Pieces.points(points))):
            size = np.clip(value.largest_size().max(), 2.0**-ORDINARY_EXPONENT, 2.0**ORDINARY_EXPONENT)
            if not (value.high - value.low).max() < _RESOLVED * size:
                return False
        return True

    def in_balls(self, count: int) -> None:
        frame, indices, points = self._whole.frame, self._sampled.indices, spread_points(count, self.dimension)
        found = [
            resolved(root, lambda: frame.coordinates(points.astype(object)), indices, frame.bits, _FIRST_BITS)
            for root in self._whole.roots
        ]
        with precision(frame.bits):
            self._note(points, smallest_sizes(np.concatenate(found)))

    def _note(self, points: Floats, sizes: Array) -> None:
        """`sizes` has a row of proved lower bounds for each sampled component."""
        for component, row in zip(self._components, sizes, strict=True):
            if (largest := row.max()) > self.sizes[component]:
                if self.sizes[component].is_zero():
                    self.typical[component] = np.sqrt(np.square((row / largest).astype(float)).mean())
                self.sizes[component], self.points[component] = arb(largest), points[row.argmax()]

    def _climb(self) -> None:
        """With many inputs the pieces stay too coarse to find the worst point. Try corners, then near the best."""
        random, shape = np.random.default_rng(0), (min(self._most_points, _CLIMBING_POINTS), self.dimension)
        if self.dimension <= _ALL_CORNERS and 2**self.dimension <= self._most_points:
            corners = np.array(list(product((0.0, 1.0), repeat=self.dimension)))
        else:
            corners = random.integers(0, 2, shape).astype(float)
        self._note(corners, self._in_floats(corners)[0])
        for step in range(_CLIMBING_STEPS):
            moves = random.normal(size=shape) * (random.random(shape) < 0.5) * 0.7**step
            points = (self.points[self.sizes.argmax()] + moves).clip(0, 1)
            self._note(points, self._in_floats(points)[0])

    def attained(self, unit: int) -> Attained:
        """In units of 2^unit, and rounded down."""
        found = Attained(len(self.sizes), self.dimension)
        with precision(53):
            sizes = np.array([float((size * arb((1, -unit))).abs_lower()) for size in self.sizes])
        found.sizes = np.where(sizes > 2.0**-1000, np.minimum(sizes, 2.0**1000), 0)
        found.points, found.scales = self.points.copy(), np.full_like(self.points, _NEAR)
        return found
