"""Subdivides the box until the bound on a network's rounding has settled."""

from __future__ import annotations

import math

import numpy as np

from tanhbound.proofs.numbers.affine_forms import BLOCKS
from tanhbound.proofs.rounding.cover import RoundingCover
from tanhbound.search.errors import splitting

# A bound has settled once splitting along every axis leaves more than this share of it.
_SETTLED = 0.6
_WORK, _MOST_PIECES, _ROUNDS, _FIRST_HALVINGS = 1_500_000, 1024, 24, 5


def search_rounding(cover: RoundingCover, is_chain: bool, effort: int) -> None:
    most, dimension = max(1, min(_MOST_PIECES * effort, _WORK * effort // cover.run.cost)), cover.run.frame.dimension
    cover.halve_all(min(_FIRST_HALVINGS, most.bit_length() // 2) if dimension else 0)
    bends = cover.tighten(np.arange(len(cover.highs)), BLOCKS)
    # One hidden layer's bound hardly depends on the pieces. A deep network's falls as its slopes come into focus.
    in_focus = (len(bends) <= 1 and is_chain) or all(splitting.is_sharp(bend) for bend in bends)
    if not dimension or (in_focus and effort == 1 and cover.highs.max() < np.inf):
        return
    influence, history = splitting.influences(bends, cover.pieces), [math.inf] * dimension + [cover.highs.max()]
    for _ in range(_ROUNDS * effort):
        worst = (cover.highs >= cover.highs.max() / 2).any(axis=1) & cover.pieces.divisible().all(axis=1)
        if not worst.any() or len(worst) + worst.sum() > most:
            return
        scores = splitting.side_scores(
            influence[worst], cover.pieces.take(worst), worst[worst], np.ones(dimension, bool)
        )
        cover.split(np.flatnonzero(worst), scores.argmax(axis=1))
        halves = np.arange(len(worst) - worst.sum(), len(cover.highs))
        bends = cover.tighten(halves, BLOCKS)
        influence = np.concatenate([influence[~worst], splitting.influences(bends, cover.pieces.take(halves))])
        history.append(cover.highs.max())
        # Until expansions hold for every neuron, a bound that has stopped falling may yet fall far.
        in_focus = all(bend.expansion.analytic.all() for bend in bends if bend.node.operation != "kink")
        if _SETTLED ** (1 / effort) * history[-1 - dimension] < history[-1] < np.inf and in_focus:
            return
