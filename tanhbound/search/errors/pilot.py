"""Samples an expression before a search, to learn its scale and to start from a good lower bound."""

from __future__ import annotations

from itertools import product

import numpy as np

from tanhbound.arithmetic.arrays import Floats
from tanhbound.arithmetic.spread import spread_points
from tanhbound.graph import tree
from tanhbound.proofs.errors.expression import ORDINARY_EXPONENT, Expression
from tanhbound.proofs.errors.samples import SampledSizes
from tanhbound.proofs.numbers.float_intervals import FLOAT_INTERVALS
from tanhbound.proofs.numbers.pieces import Pieces

_POINTS_FOR_AN_INPUT = 64
_POINTS_IN_BALLS = 16
# The values of nodes that one pass may hold.
_MOST_NUMBERS = 2 * 10**6
# From this many inputs on, the pilot also climbs toward the worst point.
_CLIMBED_DIMENSION = 4
_CLIMBING_STEPS, _CLIMBING_POINTS = 16, 256
# Up to this many inputs, it tries every corner.
_ALL_CORNERS = 9
# Floats follow a formula if their intervals are narrower than this share of its size.
_RESOLVED = 1e-3


class Pilot:
    """`typical` guesses each component's root mean square, as a share of its largest size."""

    def __init__(self, expression: Expression, samples: SampledSizes) -> None:
        self.dimension, self._whole, self._samples = expression.dimension, expression, samples
        values = sum(node.size for node in tree.in_order(*expression.roots)) * len(samples.sampled.indices)
        self._most_points = max(4, _MOST_NUMBERS // values)
        self.typical = np.zeros(len(expression.components))
        self.formulas_in_balls = False

    def sample(self) -> None:
        """In floats where they resolve the expression, else in Arb."""
        points = self._whole.frame.spread(min(self._most_points, _POINTS_FOR_AN_INPUT * min(4, self.dimension)))
        if not len(points):
            self._samples.on_curve(spread_points(_POINTS_FOR_AN_INPUT, self.dimension))
            return
        lows, highs = self._samples.in_floats(points)
        if not highs.max() < 1.5 * lows.max() < 2.0**ORDINARY_EXPONENT:
            self.formulas_in_balls = not self._floats_follow_formulas(points)
            lows = self._samples.in_balls(self._whole.frame.spread(_POINTS_IN_BALLS))
        elif self.dimension >= _CLIMBED_DIMENSION:
            self._climb()
        for component, row in zip(self._samples.components, lows, strict=True):
            if row.max() > 0:
                self.typical[component] = np.sqrt(np.square((row / row.max()).astype(float)).mean())

    def _floats_follow_formulas(self, points: Floats) -> bool:
        formulas = [term.node for terms in self._whole.terms for term in terms if term.is_formula]
        for value in FLOAT_INTERVALS.evaluate_all(formulas, self._whole.frame.boxes(Pieces.points(points))):
            size = np.clip(value.largest_size().max(), 2.0**-ORDINARY_EXPONENT, 2.0**ORDINARY_EXPONENT)
            if not (value.high - value.low).max() < _RESOLVED * size:
                return False
        return True

    def _climb(self) -> None:
        """With many inputs the pieces stay too coarse to find the worst point. Try corners, then near the best."""
        random, shape = np.random.default_rng(0), (min(self._most_points, _CLIMBING_POINTS), self.dimension)
        if self.dimension <= _ALL_CORNERS and 2**self.dimension <= self._most_points:
            self._samples.in_floats(np.array(list(product((0.0, 1.0), repeat=self.dimension))))
        else:
            self._samples.in_floats(random.integers(0, 2, shape).astype(float))
        for step in range(_CLIMBING_STEPS):
            moves = random.normal(size=shape) * (random.random(shape) < 0.5) * 0.7**step
            self._samples.in_floats((self._samples.points[self._samples.sizes.argmax()] + moves).clip(0, 1))
