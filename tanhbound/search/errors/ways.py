"""Chooses, for each piece of a batch, the way to enclose it: affine forms, or interpolation in floats or in Arb."""

from __future__ import annotations

import math

import numpy as np

from tanhbound.arithmetic.arrays import Array, Floats
from tanhbound.graph import tree
from tanhbound.proofs.errors.cover import NormCover
from tanhbound.proofs.errors.expression import NO_BOUND, Polydiscs, exponent_of_sum
from tanhbound.proofs.numbers.affine_forms import BLOCKS
from tanhbound.proofs.numbers.pieces import Pieces
from tanhbound.search.errors import splitting
from tanhbound.search.errors.batches import Stage, Workload
from tanhbound.search.errors.degrees import BITS_FOR_A_NODE, merged, most_nodes, node_counts
from tanhbound.search.errors.goals import Goal

# Up to this many inputs, interpolation beats forms.
_INTERPOLATED_DIMENSION = 3
# Up to this many, forms can afford their terms of second order.
_QUADRATIC_DIMENSION = 12
# What a form costs, counted in points. It is set low, as remainders at first fall faster than the cube of the width.
_POINTS_FOR_A_FORM = 15
_FEWEST_NODES = 6
_NODES_AT_A_TIME = 150_000
# A round costs about as much as this many values of nodes do.
_VALUES_FOR_A_ROUND = 2_000_000
# In floats, a tail that is this many bits below the function's size is lost in rounding.
_FLOAT_BITS = 64
# Arb works with this many bits more than the tail needs, with at least so many, and for sizes down to 2^−300.
_GUARD_BITS, _LEAST_BITS, _LEAST_EXPONENT = 24, 32, -300
# A cheap bound on the noise will do while it is this many times below the budget.
_NOISE_MARGIN = 10
# Rounding hides an enclosure whose remainder is less than this many times the blur at its centre.
_BLUR_MARGIN = 8
_TRIES_IN_ARB = 4
# Arb is cheap for a graph with fewer values than this.
_FEW_VALUES = 100
# On a line, fewer pieces than this wait for one another.
_FEW_PIECES = 128
_SMALL_PIECE = 2.0**-11
_FAR_MORE_URGENT = 1e6


def suits_floats(cover: NormCover, formulas_in_balls: bool) -> bool:
    """`formulas_in_balls` says that floats cannot follow the formulas' terms."""
    return not (cover.unit or formulas_in_balls or cover.expression.has_surrogates)


class WayChooser:
    def __init__(self, goal: Goal, formulas_in_balls: bool) -> None:
        self.goal, self.cover, self.formulas_in_balls = goal, goal.cover, formulas_in_balls
        self.expression = expression = goal.cover.expression
        self.dimension = expression.dimension
        nodes = tree.in_order(*expression.roots)
        self._values = sum(node.size for node in nodes)
        self.arb_is_cheap = self.dimension == 1 and self._values < _FEW_VALUES
        self.has_kinks = any(node.operation in ("kink", "jump") and node.axes for node in nodes)
        self.forms_first = self.dimension > _INTERPOLATED_DIMENSION and self.cover.unit == 0
        # A cheap bound on the noise serves until it is seen to matter. Derivatives magnify it.
        self._noise_blocks = BLOCKS if expression.order or self.dimension == 1 else 0
        self._growth = splitting.Growth(expression, self.formulas_in_balls)

    def work_on(self, batch: Workload, highest_urgency: float) -> None:
        """Encloses what is worth enclosing, and notes what each piece needs next. That is a split by default."""
        most = np.full(batch.size, float(most_nodes(self.dimension)))
        if self.forms_first:
            batch.notes.smooth[:] = not self.has_kinks
            remainders = self._by_forms(batch)
            if suits_floats(self.cover, self.formulas_in_balls):
                most = np.minimum(most, self._worth_interpolating(batch, remainders))
            hopeful = (self._urgency(batch) > 1) & (most >= max(_FEWEST_NODES, self.expression.order + 2))
            batch, most = batch.take(hopeful), most[hopeful]
        if batch.size:
            self._by_polydiscs(batch, most, highest_urgency)

    def _urgency(self, batch: Workload) -> Floats:
        return np.asarray(self.goal.urgency(batch.places).max(axis=1))

    def _budgets(self, batch: Workload) -> Floats:
        return self.goal.budgets(batch.places, batch.stages == Stage.ROUGH)

    def _fine_budgets(self, batch: Workload) -> Floats:
        return self.goal.budgets(batch.places, np.zeros(batch.size, bool))

    def _by_forms(self, batch: Workload) -> Floats:
        """Returns the remainders."""
        quadratic = self.forms_first and self.dimension <= _QUADRATIC_DIMENSION
        enclosures, bends = self.cover.by_forms(batch.places, quadratic, BLOCKS)
        if self.dimension > 1:
            batch.notes.influence[batch.rows] = splitting.influences(bends, batch.pieces)
        return self.goal.absorb(enclosures)[0]

    def _worth_interpolating(self, batch: Workload, remainders: Floats) -> Floats:
        """The most nodes along an axis that would be cheaper than splitting until forms settle each piece."""
        excess = (remainders / (3 * self._budgets(batch))).max(axis=1)
        return np.asarray(np.cbrt(np.fmax(excess, 1)) * _POINTS_FOR_A_FORM ** (1 / self.dimension))

    def _near_kinks(self, batch: Workload) -> None:
        """Forms enclose the pieces, and their centres show the error. Where rounding hides it, Arb takes over."""
        remainders = self._by_forms(batch)
        blur = np.transpose([each.remainder for each in self.cover.look_at(batch.places)])
        if self.dimension == 1 or self.expression.order == 0:  # Along a kink, a derivative's jump would pass for blur.
            hidden = (blur > self._fine_budgets(batch)) & (remainders < _BLUR_MARGIN * blur)
            batch.take(hidden.any(axis=1) & (batch.stages != Stage.PRECISE)).send_to(Stage.PRECISE)

    def _networks_are_analytic(self, discs: Polydiscs) -> Array:
        found = np.ones(len(discs.pieces.half), bool)
        for terms, rows in zip(self.expression.terms, discs.exponents, strict=True):
            found &= (rows[[not term.is_formula for term in terms]] < NO_BOUND).all(axis=0)
        return found

    def _by_polydiscs(self, batch: Workload, most: Floats, highest_urgency: float) -> None:
        """`most` is the most nodes that each piece may have along an axis."""
        discs = self.cover.polydiscs(batch.places, BLOCKS, self.formulas_in_balls)
        calm, analytic_networks = self._growth.calm(discs), self._networks_are_analytic(discs)
        ready = calm & (discs.of_roots() < NO_BOUND).all(axis=0)
        small, precise = batch.pieces.half.min(axis=1) < _SMALL_PIECE, batch.stages == Stage.PRECISE
        if self.dimension > 1 and not self.forms_first:
            batch.notes.influence[batch.rows] = splitting.influences(discs.walk.bends, batch.pieces)
            batch.notes.smooth[batch.rows] = ready
        if (
            self.dimension == 1
            and batch.size < _FEW_PIECES
            and not self.has_kinks
            and (~analytic_networks & ~small).any()
        ):
            batch.take(ready).send_to(batch.stages[ready])  # They wait, so that all go in one pass.
            return
        splitting_may_not_help = ~ready & (self.has_kinks | small | analytic_networks)
        if splitting_may_not_help.any() and self.cover.unit == 0 and not self.forms_first:
            self._near_kinks(batch.take(splitting_may_not_help))
        if (chosen := np.flatnonzero(ready & ~precise)).size:
            self._in_floats(batch.take(chosen), discs, chosen, most[chosen])
            if self.arb_is_cheap:  # What floats could not settle goes on at once, with the same polydiscs.
                precise[chosen] = batch.notes.next_stages[batch.rows[chosen]] == Stage.PRECISE
                batch.take(precise).send_to(Stage.SPLIT)
                highest_urgency = min(highest_urgency, self.goal.urgency(slice(None)).max())
        # Arb can also take a piece on which only a formula has a kink, as it encloses that term apart.
        suits_arb = ready | (calm & analytic_networks & self.has_kinks)
        for place in np.flatnonzero(precise & suits_arb).tolist():
            piece = batch.take(slice(place, place + 1))
            # Arb is slow, so it waits while other pieces may hide a far larger error, which would settle this one.
            if (urgency := self._urgency(piece)[0]) < highest_urgency / _FAR_MORE_URGENT:
                piece.send_to(Stage.PRECISE)
            elif urgency > 1:
                self._in_balls(piece, discs, place)

    def _counts(self, pieces: Pieces, exponents: Array, budgets: Floats) -> Array:
        """`exponents` has a row for each root, in the goal's unit."""
        bounds = np.repeat(exponents.T, len(self.expression.indices), axis=1)
        return node_counts(self.expression, pieces, bounds - np.log2(budgets))

    def _noise(self, chosen: Array, budgets: Floats) -> Floats:
        noise = self.cover.noise(chosen, self._noise_blocks)
        if self._noise_blocks or noise.max() * _NOISE_MARGIN < budgets.min():
            return noise
        self._noise_blocks = BLOCKS
        return self.cover.noise(chosen, BLOCKS)

    def _in_floats(self, batch: Workload, discs: Polydiscs, chosen: Array, most: Floats) -> None:
        """`chosen` are the batch's places among the discs."""
        exponents = discs.of_roots()[:, chosen]
        if (batch.stages == Stage.ROUGH).any():
            points = np.sum(
                self._counts(batch.pieces, exponents, self._fine_budgets(batch)).astype(float) ** self.dimension
            )
            if points * self._values < _VALUES_FOR_A_ROUND:  # A rough pass would save less than another round costs.
                batch = batch._replace(stages=np.full(batch.size, Stage.FINE))
        budgets = self._budgets(batch)
        noise = self._noise(chosen, budgets)
        reachable = np.maximum(noise, np.exp2(exponents - _FLOAT_BITS)).T.repeat(len(self.expression.indices), axis=1)
        counts = self._counts(batch.pieces, exponents, np.fmax(budgets, reachable))
        affordable, blurred = counts <= most, np.zeros(batch.size, bool)
        counts = merged(counts, affordable, self.dimension)
        for count in sorted(set(counts[affordable].tolist())):
            group = np.flatnonzero(affordable & (counts == count))
            passes = min(len(group), len(group) * count**self.dimension // _NODES_AT_A_TIME + 1)
            for rows in np.array_split(group, passes):
                part = batch.take(rows)
                _, roundings = self.goal.absorb(self.cover.in_floats(chosen[rows], count))
                blurred[rows] = (roundings > self._fine_budgets(part)).any(axis=1)
        rough = batch.stages == Stage.ROUGH
        batch.take(affordable & rough).send_to(Stage.FINE)
        if (blurred := blurred & ~rough).any():
            self._send_to_arb(batch.take(blurred), noise[:, blurred])

    def _send_to_arb(self, batch: Workload, noise: Floats) -> None:
        """Rounding hides these pieces' bounds. They go to Arb, unless it is their width that overstates the noise."""
        if self.arb_is_cheap:
            batch.send_to(Stage.PRECISE)
            return
        centres = self.expression.polydiscs(Pieces.points(batch.pieces.centre), BLOCKS, False)
        least = self.expression.noise(centres, np.arange(batch.size), BLOCKS)
        overstated = (noise > least * 4 ** (self.expression.order + 1)).any(axis=0)
        batch.take(~overstated).send_to(Stage.PRECISE)

    def _in_balls(self, piece: Workload, discs: Polydiscs, place: int) -> None:
        """`place` is the piece's among the discs."""
        unit, budgets = self.cover.unit, self._fine_budgets(piece)
        analytic_terms = [each[each[:, place] < NO_BOUND, place : place + 1] for each in discs.exponents]
        exponents = np.array(list(map(exponent_of_sum, analytic_terms))) - unit
        counts = self._counts(piece.pieces, exponents, budgets)
        if counts[0] > most_nodes(self.dimension):
            return
        count = int(merged(counts, np.ones(1, bool), self.dimension)[0])
        # Rounding must be as small as the tail, which the count has put near 2^exponent·3^−count.
        tail_exponent = max(_LEAST_EXPONENT, int(exponents.min())) - count * BITS_FOR_A_NODE
        bits = max(_LEAST_BITS, _GUARD_BITS - unit - math.floor(min(math.log2(budgets.min()), tail_exponent)))
        for _ in range(_TRIES_IN_ARB):
            _, roundings = self.goal.absorb(self.cover.in_balls(place, count, bits))
            if self._urgency(piece)[0] <= 1 or not (roundings > budgets).any():
                return
            bits *= 2
