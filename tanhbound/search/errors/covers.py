"""Branch and bound over pieces of the box, the worst first, so that it can stop at any time."""

from __future__ import annotations

from collections.abc import Callable

import numpy as np

from tanhbound.arithmetic.arrays import Array, Floats
from tanhbound.graph import tree
from tanhbound.proofs.errors.cover import NormCover
from tanhbound.proofs.errors.expression import Expression
from tanhbound.proofs.numbers.affine_forms import MOST_COEFFICIENTS
from tanhbound.search.errors import splitting
from tanhbound.search.errors.batches import Stage, Workload
from tanhbound.search.errors.goals import Goal
from tanhbound.search.errors.ways import WayChooser, suits_floats

# The numbers that one round may hold, and that the cover may.
_ROUND_NUMBERS, _COVER_NUMBERS = 1_000_000, 8_000_000
_LEAST_BATCH, _MOST_BATCH, _FEW_SPLITS = 4, 2048, 16
_HIGHEST_URGENCY, _DEPTH_BONUS = 1e300, 1e-7


def _batch_size(expression: Expression) -> int:
    sizes = [node.size for node in tree.in_order(*expression.roots)]
    values = sum(sizes) // 2 * max(2 + expression.dimension, len(expression.indices))
    symbols = min(MOST_COEFFICIENTS, max(sizes) ** 2) // 4
    return min(_MOST_BATCH, max(_LEAST_BATCH, _ROUND_NUMBERS // (1 + values + symbols)))


class CoverSearch:
    """Works on the goal's cover. `stages` says what each of its pieces gets next."""

    def __init__(self, goal: Goal, formulas_in_balls: bool) -> None:
        self.goal, self.cover, self.ways = goal, goal.cover, WayChooser(goal, formulas_in_balls)
        expression = goal.cover.expression
        self.dimension, self.batch_size = expression.dimension, _batch_size(expression)
        nodes = [*expression.roots, *(each.node for each in expression.frame.box.cut.inequalities())]
        self.used = np.array([any(axis in node.axes for node in nodes) for axis in range(self.dimension)])
        in_floats = Stage.ROUGH if self.dimension > 1 else Stage.FINE
        first = in_floats if suits_floats(self.cover, formulas_in_balls) else Stage.PRECISE
        self.stages: Array = np.full(len(self.cover.highs), first)
        # The halves of a piece that needed Arb try floats again, which costs little beside Arb.
        self.highest_after_split = max(first, Stage.FINE)

    def run(self, after_round: Callable[[NormCover], None]) -> None:
        """Until the goal is met or the cover is too large to keep. It raises `OutOfTimeError` at a time limit."""
        while (urgency := self._urgency()).max(initial=0) > 1:
            places = self._most_urgent(urgency)
            batch = Workload.of(places, self.cover.pieces.take(places), self.stages[places])
            self.ways.work_on(batch, urgency.max())
            self._advance(batch)
            self.stages = self.stages[self.goal.tidy(self.stages == Stage.STUCK)]
            too_large = self.cover.highs.size + self.cover.pieces.half.size > _COVER_NUMBERS
            if too_large or (self.goal.aim.stops_at_verdict and self.goal.has_verdict()):
                return
            after_round(self.cover)

    def _urgency(self) -> Floats:
        return np.where(self.stages == Stage.STUCK, 0, self.goal.urgency(slice(None)).max(axis=1, initial=0))

    def _most_urgent(self, urgency: Floats) -> Array:
        places = np.flatnonzero(urgency > 1)
        if len(places) <= self.batch_size:
            return places
        # Among equal bounds the smallest pieces go first, which follows a thin ridge down to its height.
        depths = -np.log2(self.cover.pieces.half[places]).sum(axis=1)
        scores = np.minimum(urgency[places], _HIGHEST_URGENCY) * (1 + _DEPTH_BONUS * depths)
        return places[np.argpartition(-scores, self.batch_size)[: self.batch_size]]

    def _advance(self, batch: Workload) -> None:
        """Moves each piece to its next stage, or splits it."""
        to_split = batch.notes.next_stages == Stage.SPLIT
        self.stages[batch.places] = np.where(to_split, batch.stages, batch.notes.next_stages)
        to_split &= self.goal.urgency(batch.places).max(axis=1) > 1
        divisible = batch.pieces.divisible().any(axis=1)
        self.stages[batch.places[to_split & ~divisible]] = Stage.STUCK
        if (chosen := batch.take(to_split & divisible)).size:
            self.stages[chosen.places] = np.minimum(chosen.stages, self.highest_after_split)
            self._split(chosen.places, self._axes(chosen))
            # On a line, a round costs more than a few more pieces do.
            if self.dimension == 1 and chosen.size < _FEW_SPLITS and (batch.stages < Stage.PRECISE).all():
                halves = np.arange(len(self.stages) - 2 * chosen.size, len(self.stages))
                halves = halves[self.cover.pieces.take(halves).divisible()[:, 0]]
                self._split(halves, np.zeros(len(halves), int))

    def _axes(self, batch: Workload) -> Array:
        if self.dimension == 1:
            return np.zeros(batch.size, int)
        influence, smooth = batch.notes.influence[batch.rows], batch.notes.smooth[batch.rows]
        scores = splitting.side_scores(influence, batch.pieces, smooth, self.used)
        return np.asarray(np.where(batch.pieces.divisible(), np.nan_to_num(scores), -1).argmax(axis=1))

    def _split(self, places: Array, axes: Array) -> None:
        self.stages = self.stages[self.cover.split(places, axes)]
