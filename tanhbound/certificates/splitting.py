"""Reads what a walk met, to judge which pieces are too large and which way to split them. It only steers."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

from tanhbound.formulas.arrays import Array, Floats
from tanhbound.formulas.primitives import PRIMITIVES
from tanhbound.proofs.discs import Bend
from tanhbound.proofs.expression import Polydiscs, Term
from tanhbound.proofs.pieces import Pieces

# A function that grows by more than this off the real axis is cheaper to split than to interpolate.
_MOST_GROWTH = 2.0**10
_NEGLIGIBLE, _SHARP = 1e-12, 0.15
# A smooth piece is at most this many times longer than it is wide.
_MOST_ASPECT = 20
# One split in this many is of the longest side, in case what is in the way has been misjudged.
_TURNS = 4


def _is_entire(bend: Bend) -> bool:
    primitive = PRIMITIVES.get(bend.node.operation)
    return primitive.reach is None if primitive else not bend.expansion.share.any()


def _is_wild(bend: Bend) -> Array:
    found = bend.expansion
    return np.asarray(~(found.rest <= _MOST_GROWTH * (1 + np.abs(found.value) + np.abs(found.slope) * bend.radius)))


def calm(bends: Sequence[Bend], count: int) -> Array:
    """The pieces on which no entire function grows wildly."""
    found = np.ones(count, bool)
    for bend in filter(_is_entire, bends):
        found &= ~_is_wild(bend).any(axis=0)
    return found


def calm_terms(discs: Polydiscs, terms: Sequence[Term]) -> Array:
    """The pieces on which no term grows wildly, as one of many products can with no function to show it."""
    found = np.ones(len(discs.pieces.half), bool)
    for term in terms:
        if not term.is_formula and term.for_discs is term.node:
            bent, centre = discs.walk.bent_part(term.node), discs.walk.real_range(term.node).centre[0]
            size = np.fmax(np.abs(centre), 1)
            found &= ~discs.walk.analytic(term.node) | (bent <= _MOST_GROWTH**2 * size)
    return found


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
            used = pieces.half * np.isin(np.arange(pieces.half.shape[1]), list(bend.node.axes))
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
