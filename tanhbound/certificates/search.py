"""Branch and bound over pieces of the box, the worst first, so that it can stop at any time."""

from __future__ import annotations

import math
import time
from contextlib import suppress

import numpy as np

from tanhbound import limits
from tanhbound.certificates.discs import Forms, Passage, numbers_per_piece
from tanhbound.certificates.error import NO_BOUND, ErrorFunction
from tanhbound.certificates.goal import Goal
from tanhbound.certificates.interpolation import Interpolator
from tanhbound.certificates.rounding import OWN_ARITHMETIC, deviation
from tanhbound.certificates.witnesses import look_at
from tanhbound.deadlines import OutOfTimeError, Progress
from tanhbound.formulas.arrays import Array, Floats
from tanhbound.proofs.elementary import SAFETY
from tanhbound.proofs.pieces import Pieces
from tanhbound.theory.counts import monomial_count, multi_indices_up_to

# What a piece gets next: a split, a quick interpolant, an accurate one, or one in Arb.
_SPLIT, _ROUGH, _FINE, _PRECISE = range(4)
FAST_DIMENSION = 3
_BATCH_NUMBERS, _BATCH_NODES, _MOST_NUMBERS = 300_000, 150_000, 8_000_000
_SPREAD_BITS, _FEW_PIECES = 8, 128
_SMALL_PIECE, _FAR_LARGER = 2.0**-7, 1e6


class Search:
    def __init__(self, error: ErrorFunction, goal: Goal, deadline: float, start: Pieces) -> None:
        self.error, self.goal, self.deadline = error, goal, deadline
        self.interpolator = Interpolator(error, goal)
        self.floats_usable = goal.unit == 0 and error.model.fits_floats
        first_stage = (
            _PRECISE if error.discs.expansion or not self.floats_usable else _ROUGH if error.dimension > 1 else _FINE
        )
        self.pieces = start.halved({1: 3, 2: 2}.get(error.dimension, 0) * (first_stage != _PRECISE))
        self.uppers, self.stages = (
            np.full(len(self.pieces.half), np.inf),
            np.full(len(self.pieces.half), first_stage),
        )
        # The halves of a piece that needed Arb try floats again, which costs little beside Arb.
        self.split_stage = max(first_stage, _FINE)
        self.settled, self.formula_exponent = 0.0, 0
        self.slope_indices = error.indices
        if monomial_count(error.order + 1, error.dimension + 1) <= limits.PARTIAL_DERIVATIVES:
            self.slope_indices = multi_indices_up_to(error.order + 1, error.dimension)
        numbers = max(
            error.model.neurons * len(self.slope_indices), numbers_per_piece(error.model.layers, error.dimension)
        )
        self.batch = max(4, _BATCH_NUMBERS // numbers)

    def _by_intervals(self, pieces: Pieces) -> tuple[Floats, Floats, Floats]:
        """Bounds by the mean value theorem, which need no analyticity; each axis's part in them; and rounding's."""
        at_centres, blur = look_at(self.error, self.goal, pieces.centre, pieces.half)
        sizes = {
            index: value.largest_size() for index, value in self.error.on_boxes(pieces, self.slope_indices).items()
        }
        lengths, uppers, pulls = pieces.half * self.error.frame.sides * SAFETY, [], np.zeros_like(pieces.half)
        for index, at_centre in zip(self.error.indices, at_centres, strict=True):
            steeper = [(*index[:axis], order + 1, *index[axis + 1 :]) for axis, order in enumerate(index)]
            changes = np.stack([sizes.get(each, at_centre + np.inf) for each in steeper], axis=1) * lengths
            uppers.append(np.fmin(sizes[index], (at_centre + changes.sum(axis=1)) * SAFETY))
            pulls += np.where(np.isfinite(changes).all(axis=1, keepdims=True), changes, pieces.half * 1e100)
        return np.max(uppers, axis=0), pulls, blur

    def _formula_is_tame(self, pieces: Pieces, exponents: Array) -> Array:
        """Where f is analytic, and not so large off the real axis that splitting is cheaper than a high degree."""
        wild = (exponents > self.formula_exponent + _SPREAD_BITS) & (exponents < NO_BOUND)
        if wild.any():
            centres = self.error.frame.boxes(Pieces(pieces.centre[wild], 0 * pieces.half[wild]))
            (value,) = self.error.formula_on_boxes(centres, self.error.indices[:1]).values()
            size = float(value.largest_size().max())
            self.formula_exponent = max(
                self.formula_exponent, math.frexp(size)[1] if size < np.inf else int(exponents[wild].min())
            )
        return exponents <= min(self.formula_exponent + _SPREAD_BITS, NO_BOUND - 1)

    def _in_floats(self, pieces: Pieces, exponents: Array, noise: Floats, stages: Array) -> tuple[Floats, Array]:
        """Upper bounds, and the stage that each piece needs next."""
        goal, uppers, after = self.goal, np.full(len(stages), np.inf), np.full(len(stages), _SPLIT)
        budgets = np.where(stages == _ROUGH, goal.threshold / 6, goal.gap / 5)
        log2_budgets = np.maximum(np.log2(budgets), exponents - 64.0)
        counts = self.interpolator.node_counts(pieces, exponents, np.fmax(log2_budgets, np.log2(noise)))
        if self.error.dimension == 1:
            counts[:] = counts.max() + -counts.max() % 4  # One pass is quicker than several small ones.
        done = 0
        for count in sorted(set(counts[counts <= self.interpolator.most_nodes].tolist())):
            group, size = np.flatnonzero(counts == count), count**self.error.dimension
            for first in range(0, len(group), rows := _BATCH_NODES // size + 1):
                chunk = group[first : first + rows]
                if done and time.monotonic() > self.deadline:
                    after[chunk] = stages[chunk]
                    continue
                series = self.interpolator.in_floats(pieces.take(chunk), count, noise[chunk])
                uppers[chunk], rounding = self.interpolator.bound(pieces.take(chunk), exponents[chunk], series, {})
                after[chunk] = np.where(
                    stages[chunk] == _ROUGH, _FINE, np.where(rounding > goal.gap / 4, _PRECISE, _SPLIT)
                )
                done += 1
        return uppers, after

    def _in_balls(self, piece: Pieces, exponent: int, with_formula: bool) -> float:
        exponents = np.array([exponent])
        count = int(self.interpolator.node_counts(piece, exponents, math.log2(self.goal.gap / 5))[0])
        if count > self.interpolator.most_nodes:
            return math.inf
        count += -count % 4 if self.error.dimension == 1 else 0
        return self.interpolator.in_balls(piece, count, exponent, with_formula, self.deadline)

    def _network_noise(self, pieces: Pieces, passage: Passage, chosen: Array) -> Floats:
        frame, own = self.error.frame, pieces.take(chosen)
        inputs = Forms.of_inputs(frame, own, 1)
        ranges = [(centre[chosen], radius[chosen]) for centre, radius in passage.ranges]
        sizes = np.abs(inputs.centre) + inputs.radius()
        return deviation(self.error.model.layers, ranges, sizes, frame.slip(own), OWN_ARITHMETIC)

    def _first_pulls(self, pieces: Pieces, passage: Passage, tame: Array) -> Floats:
        """How much splitting along each axis should help with whatever stands in the way."""
        used = np.array([axis in self.error.target.root.axes for axis in range(self.error.dimension)])
        for_formula = pieces.half * np.where(tame[:, None], 1, used + 1e-9)
        return np.where(passage.analytic[:, None], for_formula, passage.influence + 1e-30 * pieces.half)

    def _work_on(self, pieces: Pieces, uppers: Floats, stages: Array) -> tuple[Array, Floats]:
        """Lowers the uppers in place. Returns each piece's next stage, and each axis's claim to be split."""
        error, goal, many_axes = self.error, self.goal, self.error.dimension > FAST_DIMENSION
        passage, spreads = error.discs.over(pieces), np.full(len(uppers), NO_BOUND)
        if (
            error.dimension == 1
            and len(uppers) < _FEW_PIECES
            and not passage.analytic[pieces.half[:, 0] > _SMALL_PIECE / 16].all()
        ):
            return np.where(passage.analytic, stages, _SPLIT), pieces.half  # They will all go in one pass.
        smooth = passage.analytic & (self.interpolator.most_nodes > 2 + error.order)
        spreads[smooth] = error.formula_spread_exponents(pieces.take(smooth))
        tame, kinked = (
            self._formula_is_tame(pieces, spreads),
            smooth & (spreads == NO_BOUND) & error.target.finite_smoothness,
        )
        # On the polydisc, the error is within 2^exponent of an affine function, which interpolates exactly.
        exponents = np.frexp(passage.forms.rest[:, 0])[1] + np.int64(error.discs.shift)
        exponents = np.where(tame, np.maximum(exponents, spreads) + 1, exponents)
        after, pulls, precise = (
            np.full(len(uppers), _SPLIT),
            self._first_pulls(pieces, passage, tame),
            stages == _PRECISE,
        )

        small = (pieces.half.min(axis=1) < _SMALL_PIECE) & (error.dimension > 1)
        crude = np.flatnonzero(many_axes | ~tame & (passage.analytic | small))
        if crude.size and self.floats_usable:
            bounds, slopes, blur = self._by_intervals(pieces.take(crude))
            uppers[crude] = np.minimum(uppers[crude], bounds)
            steered = (kinked[crude] | many_axes) & ~precise[crude]
            pulls[crude[steered]] = slopes[steered] + 1e-300 * pieces.half[crude[steered]]
            blurred = (blur > goal.gap / 4) & (bounds < goal.threshold + 8 * blur)
            if error.dimension == 1 or error.order == 0:  # Along a kink, a derivative's jump would pass for blur.
                after[crude[(kinked & ~precise)[crude] & blurred]] = _PRECISE

        if (chosen := np.flatnonzero(tame & ~precise & (uppers > goal.threshold))).size:
            noise = self._network_noise(pieces, passage, chosen)
            bounds, after[chosen] = self._in_floats(pieces.take(chosen), exponents[chosen], noise, stages[chosen])
            uppers[chosen] = np.minimum(uppers[chosen], bounds)

        # Arb is slow, so it waits while other pieces may hide a far larger error, which would settle these.
        waiting = precise & (uppers < self.uppers.max() / _FAR_LARGER)
        after[waiting] = _PRECISE
        for place in np.flatnonzero((tame | kinked) & precise & ~waiting):
            if uppers[place] > goal.threshold:
                bound = self._in_balls(pieces.take(slice(place, place + 1)), int(exponents[place]), tame[place])
                uppers[place] = min(uppers[place], bound)
        return after, pulls

    def _round(self) -> None:
        error, batch = self.error, self.batch
        if len(self.uppers) > batch:
            # Among equal bounds the smallest pieces go first, which follows a thin ridge down to its height.
            depths = -np.log2(self.pieces.half).sum(axis=1)
            order = np.argpartition(-np.minimum(self.uppers, 1e300) * (1 + 1e-7 * depths), batch)
            self.pieces, self.uppers, self.stages = self.pieces.take(order), self.uppers[order], self.stages[order]
        pieces, uppers, stages = self.pieces.take(slice(batch)), self.uppers[:batch], self.stages[:batch]
        after, pulls = self._work_on(pieces, uppers, stages)
        divisible = pieces.divisible()
        axes = np.argmax(np.where(divisible, np.nan_to_num(pulls), -1), axis=1)
        stuck = (after == _SPLIT) & ~divisible.any(axis=1)
        self.settled = max(self.settled, uppers[stuck].max(initial=0))
        splitting = (after == _SPLIT) & ~stuck & (uppers > self.goal.threshold)
        self.stages[:batch] = np.where(after == _SPLIT, stages, after)
        parts, copies = pieces.take(splitting).split(axes[splitting]), 2
        if error.dimension == 1 and len(parts.half) < 32 and parts.divisible().all() and not (stages == _PRECISE).any():
            parts, copies = parts.split(np.zeros(len(parts.half), int)), 4
        kept = np.concatenate([~(splitting | stuck), np.ones(len(self.uppers) - len(uppers), bool)])
        self.pieces = self.pieces.take(kept).joined(parts)
        self.uppers = np.concatenate([self.uppers[kept], np.tile(uppers[splitting], copies)])
        self.stages = np.concatenate(
            [self.stages[kept], np.tile(np.minimum(stages[splitting], self.split_stage), copies)]
        )

    @property
    def upper(self) -> float:
        return max(self.settled, float(self.uppers.max(initial=0)))

    def run(self, stop_at_verdict: bool, progress: Progress | None) -> None:
        goal = self.goal
        with suppress(OutOfTimeError):
            while True:
                self._round()
                # What is stuck above the threshold sets the answer, so nothing below it is worth work.
                unsettled = self.uppers > max(goal.threshold, self.settled)
                self.settled = max(self.settled, float(self.uppers[~unsettled].max(initial=0)))
                self.pieces, self.uppers, self.stages = (
                    self.pieces.take(unsettled),
                    self.uppers[unsettled],
                    self.stages[unsettled],
                )
                decided = goal.refuted or self.upper <= (goal.gate or -1)
                too_many = self.pieces.half.size > _MOST_NUMBERS
                if (
                    not len(self.uppers)
                    or too_many
                    or (stop_at_verdict and decided)
                    or time.monotonic() > self.deadline
                ):
                    return
                if progress:
                    note = f"error in [{goal.lower:.2e}, {self.upper:.2e}], roughly" if goal.unit == 0 else ""
                    progress(1 - float((2 * self.pieces.half).prod(axis=1).sum()), note)
