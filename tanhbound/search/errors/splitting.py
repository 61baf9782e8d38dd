"""Reads what a walk met, to judge which pieces are too large and which way to split them."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

from tanhbound.arithmetic.arrays import Array, Floats
from tanhbound.arithmetic.balls import magnitude, precision
from tanhbound.graph.balls import BALLS
from tanhbound.graph.primitives import PRIMITIVES
from tanhbound.graph.tree import Node
from tanhbound.proofs.errors.expression import NO_BOUND, Expression, Polydiscs, Term
from tanhbound.proofs.numbers.discs import Bend, Discs
from tanhbound.proofs.numbers.pieces import Pieces

# A function that grows by more than this off the real axis is cheaper to split than to interpolate.
_GROWTH_BITS = 10
_MOST_GROWTH = 2.0**_GROWTH_BITS
_NEGLIGIBLE, _SHARP = 1e-12, 0.15
# A smooth piece is at most this many times longer than it is wide.
_MOST_ASPECT = 20
# One split in this many is of the longest side, in case what is in the way has been misjudged.
_TURNS = 4


def _is_entire(bend: Bend) -> bool:
    name = bend.node.operation
    return PRIMITIVES[name].reach is None if name in PRIMITIVES else not bend.expansion.share.any()


def _is_wild(bend: Bend) -> Array:
    found = bend.expansion
    return np.asarray(~(found.rest <= _MOST_GROWTH * (1 + np.abs(found.value) + np.abs(found.slope) * bend.radius)))


class Growth:
    """Finds where an expression is so large off the real axis that splitting is cheaper than a high degree."""

    def __init__(self, expression: Expression, formulas_in_balls: bool) -> None:
        self.expression, self.formulas_in_balls = expression, formulas_in_balls
        # For each formula in Arb, the exponent of the largest value seen so far.
        self._sizes: dict[Term, int] = {}

    def calm(self, discs: Polydiscs) -> Array:
        """The pieces on which nothing grows so."""
        found = np.ones(len(discs.pieces.half), bool)
        for bend in filter(_is_entire, discs.walk.bends):
            found &= ~_is_wild(bend).any(axis=0)
        for terms, rows in zip(self.expression.terms, discs.exponents, strict=True):
            for term, exponents in zip(terms, rows, strict=True):
                if term.is_formula and self.formulas_in_balls:
                    found &= self._formula_is_calm(term, exponents, discs.pieces)
                elif not term.is_formula and term.for_discs is term.node:
                    found &= _products_are_calm(term.node, discs.walk)
        return found

    def _formula_is_calm(self, term: Term, exponents: Array, pieces: Pieces) -> Array:
        frame, size = self.expression.frame, self._sizes.get(term, -NO_BOUND)
        with precision(frame.bits):
            for centre in pieces.centre[(exponents > size + _GROWTH_BITS) & (exponents < NO_BOUND)]:
                value = BALLS.evaluate(term.node, list(frame.coordinates(centre.astype(object))))
                size = max(size, magnitude(value) + term.weight_exponent) if value.is_finite() else size
        self._sizes[term] = size
        return np.asarray((exponents <= size + _GROWTH_BITS) | (exponents == NO_BOUND))


def _products_are_calm(node: Node, walk: Discs) -> Array:
    """A node made of many products can grow wildly with no function to show it."""
    size = np.fmax(np.abs(walk.real_range(node).centre[0]), 1)
    return np.asarray(~walk.analytic(node) | (walk.bent_part(node) <= _MOST_GROWTH**2 * size))


def _hardness(bend: Bend) -> Floats:
    """About 1 where the operand's radius is as large as the function can bear."""
    found = bend.expansion
    if bend.node.operation == "kink" and bend.node.numbers[0].denominator == 1:
        return np.where(found.share < 1, 0.0, 2.0)
    if not _is_entire(bend):
        return np.fmin(found.share, 50)
    if bend.node.operation in PRIMITIVES:
        return np.where(found.rest < _NEGLIGIBLE, 0, np.fmin(bend.radius / 4, 50))
    return np.where(_is_wild(bend), 1.0, 0.0)


def is_sharp(bend: Bend) -> bool:
    """Whether the function is nearly linear on every piece."""
    return bool((_hardness(bend) < _SHARP).all())


def influences(bends: Sequence[Bend], pieces: Pieces) -> Floats:
    """How much each side of each piece widens the functions that are hard to bound."""
    total = np.zeros(pieces.half.shape)
    for bend in bends:
        hardness = _hardness(bend)
        weight = np.square(hardness * np.minimum(hardness, 2))
        shares = np.square(np.fmin(np.abs(bend.slopes) / bend.radius, 1))
        total += (shares * weight).sum(axis=1).T
        if bend.node.size == 1:  # What a formula's slopes do not explain is put down to its longest sides.
            used = pieces.half * [axis in bend.node.axes for axis in range(pieces.half.shape[1])]
            unexplained = np.square(1 - np.sqrt(shares).sum(axis=0).clip(0, 1)) * weight
            total += unexplained.T * np.square(used / used.max(axis=1, keepdims=True))
    return total


def side_scores(influence: Floats, pieces: Pieces, smooth: Array, used: Array) -> Floats:
    """The side with the highest score is to be split. `used` marks the inputs that the expression depends on."""
    lengths = pieces.half * np.where(used, 1, _NEGLIGIBLE)
    gains = np.sqrt(influence) / pieces.half
    balanced = lengths * (np.nan_to_num(gains / gains.max(axis=1, keepdims=True)) + 1 / _MOST_ASPECT)
    depths = -np.log2(2 * pieces.half).sum(axis=1)
    by_length = (depths % _TURNS == _TURNS - 1) | ~influence.any(axis=1)
    return np.where(smooth[:, None], balanced, np.where(by_length[:, None], lengths, influence))
