"""Branch and bound over pieces of the box, the worst first, so that it can stop at any time.

It only chooses pieces and ways. Every bound goes from the `Expression` through the `Goal` to its `Cover`.
"""

from __future__ import annotations

import math
from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from tanhbound.certificates import splitting
from tanhbound.certificates.degrees import BITS_FOR_A_NODE, merged, most_nodes, node_counts
from tanhbound.certificates.goals import Goal
from tanhbound.formulas import tree
from tanhbound.formulas.arrays import Array, Floats
from tanhbound.formulas.balls import BALLS, magnitude, precision
from tanhbound.proofs.cover import Cover
from tanhbound.proofs.expression import NO_BOUND, Expression, Polydiscs, Term, exponent_of_sum
from tanhbound.proofs.forms import MOST_COEFFICIENTS
from tanhbound.proofs.pieces import Pieces

# What a piece gets next: a quick interpolant, an accurate one, one in Arb, a split, or nothing more.
_ROUGH, _FINE, _PRECISE, _SPLIT, _STUCK = range(5)
# Up to this many inputs, interpolation beats forms. Up to the second, forms can afford their terms of second order.
_INTERPOLATED_DIMENSION, _QUADRATIC_DIMENSION = 3, 12
BLOCKS, _NOISE_MARGIN = 6, 10
_BATCH_NUMBERS, _BATCH_NODES, _MOST_NUMBERS = 1_000_000, 150_000, 8_000_000
# What a form costs, counted in points. It is set low, as remainders at first fall faster than the cube of the width.
_POINTS_FOR_A_FORM, _FEWEST_NODES = 15, 6
_FLOAT_BITS, _SPREAD_BITS, _FEW_PIECES = 64, 8, 128
_SMALL_PIECE, _FAR_MORE_URGENT = 2.0**-11, 1e6


class Scale(NamedTuple):
    """Bounds are in units of 2^unit. `formulas_in_balls` says that floats cannot follow the formulas' terms."""

    unit: int
    formulas_in_balls: bool


class _Batch:
    """The pieces of one round, with what each should get next and what the walks say about splitting it."""

    def __init__(self, places: Array, pieces: Pieces, stages: Array) -> None:
        self.places, self.pieces, self.stages = places, pieces, stages
        self.after = np.full(len(places), _SPLIT)
        self.influence, self.smooth = np.zeros(pieces.half.shape), np.zeros(len(places), bool)


def pieces_at_a_time(expression: Expression) -> int:
    nodes = tree.in_order(*expression.roots)
    values = sum(node.size for node in nodes) // 2 * max(2 + expression.dimension, len(expression.indices))
    widest = max(node.size for node in nodes)
    return max(4, _BATCH_NUMBERS // (1 + values + min(MOST_COEFFICIENTS, widest * widest) // 4))


class Search:
    def __init__(self, expression: Expression, goal: Goal, scale: Scale) -> None:
        self.expression, self.goal, self.cover, self.scale = expression, goal, goal.cover, scale
        self.dimension, self.batch_size = expression.dimension, pieces_at_a_time(expression)
        nodes = tree.in_order(*expression.roots)
        self.used = np.array([any(axis in root.axes for root in expression.roots) for axis in range(self.dimension)])
        self.in_floats = scale == Scale(0, False) and not expression.has_stand_ins
        self.has_kinks = any(node.operation in ("kink", "jump") and node.axes for node in nodes)
        self.forms_first = self.dimension > _INTERPOLATED_DIMENSION and scale.unit == 0
        first = _PRECISE if not self.in_floats else _ROUGH if self.dimension > 1 else _FINE
        # The halves of a piece that needed Arb try floats again, which costs little beside Arb.
        self.highest_after_split = max(first, _FINE)
        self.stages = np.full(len(self.cover.highs), first)
        # A cheap bound on the noise serves until it is seen to matter. Derivatives magnify it.
        self._noise_blocks = BLOCKS if expression.order else 0
        self._formula_sizes: dict[Term, int] = {}

    def _is_open(self, places: Array) -> Array:
        return np.asarray(self.goal.urgency(places).max(axis=1) > 1)

    def _by_forms(self, batch: _Batch, rows: Array) -> Floats:
        """Returns the remainders."""
        pieces = batch.pieces.take(rows)
        quadratic = self.forms_first and self.dimension <= _QUADRATIC_DIMENSION
        enclosures, bends = self.expression.by_forms(pieces, quadratic, BLOCKS)
        if self.dimension > 1:
            batch.influence[rows] = splitting.influences(bends, pieces)
        return self.goal.absorb(batch.places[rows], enclosures)[0]

    def _worth_interpolating(self, batch: _Batch, rows: Array, remainders: Floats) -> Floats:
        """The most nodes along an axis that would be cheaper than splitting until forms settle each piece."""
        excess = (remainders / (3 * self.goal.budgets(batch.places[rows], batch.stages[rows] == _ROUGH))).max(axis=1)
        return np.asarray(np.cbrt(np.fmax(excess, 1)) * _POINTS_FOR_A_FORM ** (1 / self.dimension))

    def _formulas_are_calm(self, discs: Polydiscs) -> Array:
        """Where no formula in Arb is so large off the real axis that splitting is cheaper than a high degree."""
        found, frame = np.ones(len(discs.pieces.half), bool), self.expression.frame
        for terms, rows in zip(self.expression.terms, discs.exponents, strict=True):
            for term, exponents in ((term, row) for term, row in zip(terms, rows, strict=True) if term.is_formula):
                size = self._formula_sizes.get(term, -NO_BOUND)
                with precision(frame.bits):
                    for centre in discs.pieces.centre[(exponents > size + _SPREAD_BITS) & (exponents < NO_BOUND)]:
                        value = BALLS.evaluate(term.node, list(frame.coordinates(centre.astype(object))))
                        size = max(size, magnitude(value) + term.weight_exponent) if value.is_finite() else size
                self._formula_sizes[term] = size
                found &= (exponents <= size + _SPREAD_BITS) | (exponents == NO_BOUND)
        return found

    def _counts(self, pieces: Pieces, exponents: Array, budgets: Floats) -> Array:
        """`exponents` has a row for each root, in the goal's unit."""
        bounds = np.repeat(exponents.T, len(self.expression.indices), axis=1)
        return node_counts(self.expression, pieces, bounds - np.log2(budgets))

    def _interpolate_in_floats(self, batch: _Batch, rows: Array, discs: Polydiscs, chosen: Array, most: Floats) -> None:
        """`rows` are the chosen discs' rows in the batch, and `most` the most nodes that each may have."""
        expression, places, stages = self.expression, batch.places[rows], batch.stages[rows]
        exponents, budgets = discs.of_roots()[:, chosen], self.goal.budgets(places, stages == _ROUGH)
        noise = expression.noise(discs, chosen, self._noise_blocks)
        if not self._noise_blocks and not noise.max() * _NOISE_MARGIN < budgets.min():
            self._noise_blocks = BLOCKS
            noise = expression.noise(discs, chosen, BLOCKS)
        reachable = np.repeat(np.maximum(noise, np.exp2(exponents - _FLOAT_BITS)).T, len(expression.indices), axis=1)
        counts = self._counts(batch.pieces.take(rows), exponents, np.fmax(budgets, reachable))
        counts = np.where(counts <= most, merged(counts, counts <= most, self.dimension), np.inf)
        for count in map(int, np.unique(counts[counts < np.inf])):
            group = np.flatnonzero(counts == count)
            for part in np.array_split(group, min(len(group), len(group) * count**self.dimension // _BATCH_NODES + 1)):
                enclosures = expression.in_floats(
                    batch.pieces.take(rows[part]), count, exponents[:, part], noise[:, part]
                )
                _, roundings = self.goal.absorb(places[part], enclosures)
                blurred = (roundings > self.goal.budgets(places[part], np.zeros(len(part), bool))).any(axis=1)
                batch.after[rows[part]] = np.where(stages[part] == _ROUGH, _FINE, np.where(blurred, _PRECISE, _SPLIT))
        if (noisy := np.flatnonzero(batch.after[rows] == _PRECISE)).size:
            # A wide piece overstates the noise. If its centre has far less, splitting is cheaper than Arb.
            centres = expression.polydiscs(Pieces.points(batch.pieces.centre[rows[noisy]]), BLOCKS, False)
            least = expression.noise(centres, np.arange(len(noisy)), BLOCKS)
            overstated = (noise[:, noisy] > least * 4 ** (expression.order + 1)).any(axis=0)
            batch.after[rows[noisy[overstated]]] = _SPLIT

    def _interpolate_in_balls(self, batch: _Batch, row: int, discs: Polydiscs, place: int) -> None:
        places, unit = batch.places[row : row + 1], self.scale.unit
        columns = [each[each[:, place] < NO_BOUND, place : place + 1] for each in discs.exponents]
        exponents = np.array(list(map(exponent_of_sum, columns))) - unit
        budgets = self.goal.budgets(places, np.zeros(1, bool))
        count = int(self._counts(discs.pieces.take(slice(place, place + 1)), exponents, budgets)[0])
        if count > most_nodes(self.dimension):
            return
        count += -count % 4 if self.dimension == 1 else 0
        # Rounding must be as small as the tail, which the count has put near 2^exponent·3^−count.
        smallest = min(math.log2(budgets.min()), max(-300, int(exponents.min())) - count * BITS_FOR_A_NODE)
        bits = max(32, 24 - math.floor(smallest) - unit)
        for _ in range(4):
            _, roundings = self.goal.absorb(places, self.expression.in_balls(discs, place, count, bits, unit))
            if not self._is_open(places)[0] or not (roundings > budgets).any():
                return
            bits *= 2

    def _only_formulas_fail(self, discs: Polydiscs) -> Array:
        found = np.ones(len(discs.pieces.half), bool)
        for terms, rows in zip(self.expression.terms, discs.exponents, strict=True):
            found &= (rows[[not term.is_formula for term in terms]] < NO_BOUND).all(axis=0)
        return found

    def _near_kinks(self, batch: _Batch, rows: Array) -> None:
        """Forms enclose the pieces, and their centres show the error. Where rounding hides it, Arb takes over."""
        places = batch.places[rows]
        remainders = self._by_forms(batch, rows)
        blur = self.goal.look_at(self.expression, batch.pieces.take(rows))
        if self.dimension == 1 or self.expression.order == 0:  # Along a kink, a derivative's jump would pass for blur.
            budgets = self.goal.budgets(places, np.zeros(len(rows), bool))
            batch.after[rows[((blur > budgets) & (remainders < 8 * blur)).any(axis=1)]] = _PRECISE

    def _interpolate(self, batch: _Batch, rows: Array, most: Floats) -> None:
        pieces, precise = batch.pieces.take(rows), batch.stages[rows] == _PRECISE
        discs = self.expression.polydiscs(pieces, BLOCKS, self.scale.formulas_in_balls)
        calm = splitting.calm(discs.walk.bends, len(rows))
        calm = calm & splitting.calm_terms(discs, [term for terms in self.expression.terms for term in terms])
        calm = calm & self._formulas_are_calm(discs) if self.scale.formulas_in_balls else calm
        ready = calm & (discs.of_roots() < NO_BOUND).all(axis=0)
        if self.dimension > 1 and not self.forms_first:
            batch.influence[rows], batch.smooth[rows] = splitting.influences(discs.walk.bends, pieces), ready
        small, sound_networks = pieces.half.min(axis=1) < _SMALL_PIECE, self._only_formulas_fail(discs)
        if self.dimension == 1 and len(rows) < _FEW_PIECES and (~sound_networks & ~small).any() and not self.has_kinks:
            batch.after[rows[ready]] = batch.stages[rows[ready]]  # They will all go in one pass.
            return
        crude = rows[~ready & (self.has_kinks | small | sound_networks)]
        if crude.size and self.scale.unit == 0 and not self.forms_first:
            self._near_kinks(batch, crude)
        if (chosen := np.flatnonzero(ready & ~precise)).size:
            self._interpolate_in_floats(batch, rows[chosen], discs, chosen, most[chosen])
        batch.after[rows[precise]] = _SPLIT
        suited = np.flatnonzero(precise & calm & (ready | (sound_networks & self.has_kinks)))
        most_urgent = self.goal.urgency(slice(None)).max() if suited.size else 0
        for place in suited.tolist():
            urgency = self.goal.urgency(batch.places[rows[place : place + 1]]).max()
            # Arb is slow, so it waits while other pieces may hide a far larger error, which would settle these.
            if urgency < most_urgent / _FAR_MORE_URGENT:
                batch.after[rows[place]] = _PRECISE
            elif urgency > 1:
                self._interpolate_in_balls(batch, rows[place], discs, place)

    def _work_on(self, batch: _Batch) -> None:
        rows = np.arange(len(batch.places))
        most = np.full(len(rows), float(most_nodes(self.dimension)))
        if self.forms_first:
            batch.smooth[:] = not self.has_kinks
            remainders = self._by_forms(batch, rows)
            if self.in_floats:
                most = np.minimum(most, self._worth_interpolating(batch, rows, remainders))
            rows = rows[self._is_open(batch.places) & (most >= max(_FEWEST_NODES, self.expression.order + 2))]
        if rows.size:
            self._interpolate(batch, rows, most[rows])

    def _split(self, batch: _Batch) -> None:
        divisible = batch.pieces.divisible()
        wanted = (batch.after == _SPLIT) & self._is_open(batch.places)
        self.stages[batch.places] = np.where(batch.after == _SPLIT, batch.stages, batch.after)
        self.stages[batch.places[wanted & ~divisible.any(axis=1)]] = _STUCK
        if not (rows := np.flatnonzero(wanted & divisible.any(axis=1))).size:
            return
        axes = np.zeros(len(rows), int)
        if self.dimension > 1:
            scores = splitting.side_scores(
                batch.influence[rows], batch.pieces.take(rows), batch.smooth[rows], self.used
            )
            axes = np.where(divisible[rows], np.nan_to_num(scores), -1).argmax(axis=1)
        self.stages[batch.places[rows]] = np.minimum(batch.stages[rows], self.highest_after_split)
        self.stages = self.stages[self.cover.split(batch.places[rows], axes)]
        # On a line, a round costs more than a few more pieces do.
        halves = np.arange(len(self.stages) - 2 * len(rows), len(self.stages))
        if self.dimension == 1 and len(rows) < _FEW_PIECES // 8 and (batch.stages < _PRECISE).all():
            halves = halves[self.cover.pieces.take(halves).divisible()[:, 0]]
            self.stages = self.stages[self.cover.split(halves, np.zeros(len(halves), int))]

    def _most_urgent(self) -> Array:
        urgency = np.where(self.stages == _STUCK, 0, self.goal.urgency(slice(None)).max(axis=1, initial=0))
        places = np.flatnonzero(urgency > 1)
        if len(places) > self.batch_size:
            # Among equal bounds the smallest pieces go first, which follows a thin ridge down to its height.
            depths = -np.log2(self.cover.pieces.half[places]).sum(axis=1)
            scores = np.minimum(urgency[places], 1e300) * (1 + 1e-7 * depths)
            places = places[np.argpartition(-scores, self.batch_size)[: self.batch_size]]
        return places

    def run(self, after_round: Callable[[Cover], None]) -> None:
        """Until the goal is met or the cover is too large to keep. It raises `OutOfTimeError` at a time limit."""
        while (places := self._most_urgent()).size:
            batch = _Batch(places, self.cover.pieces.take(places), self.stages[places])
            self._work_on(batch)
            self._split(batch)
            self.stages = self.stages[self.goal.tidy(self.stages == _STUCK)]
            if self.cover.highs.size + self.cover.pieces.half.size > _MOST_NUMBERS:
                return
            if self.goal.aim.stops_at_verdict and self.goal.has_verdict():
                return
            after_round(self.cover)
