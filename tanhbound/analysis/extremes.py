"""Encloses a formula's largest value on a box, by splitting the piece with the highest bound."""

from __future__ import annotations

import math
from contextlib import suppress
from operator import itemgetter
from typing import NamedTuple

from flint import arb, fmpq

from tanhbound.analysis.intervals import INTERVALS, UnboundedError
from tanhbound.analysis.ranges import Cell, centre, halves, intervals, lowest_face, slopes_on
from tanhbound.analysis.subdivision import Subdivision
from tanhbound.graph import tree
from tanhbound.graph.balls import BALLS
from tanhbound.graph.tree import Node

# The budget counts evaluations of one node or one of its slopes.
_BUDGET = 6_000
_SAMPLES, _SAMPLE_GRAIN = 24, 2**20


class Maximum(NamedTuple):
    """The formula is at least `attained` somewhere, and at most `bound` everywhere. Either may be infinite."""

    attained: arb
    bound: arb


def sample_places(cell: Cell) -> list[list[fmpq]]:
    """The centre, two corners, and points spread by the multiples of irrational numbers."""
    strides = [math.cbrt(2 + axis) * math.pi for axis in range(len(cell))]
    shares = [[fmpq(half, 2)] * len(cell) for half in range(3)]
    for place in range(1, _SAMPLES):
        shares.append([fmpq(int(place * stride % 1 * _SAMPLE_GRAIN), _SAMPLE_GRAIN) for stride in strides])
    return [[low + (high - low) * share for (low, high), share in zip(cell, row, strict=True)] for row in shares]


def sampled_values(root: Node, cell: Cell) -> list[arb]:
    """Finite balls, each of which holds a value that the formula takes on the cell."""
    values = (BALLS.evaluate(root, list(map(arb, place))) for place in sample_places(cell))
    return [value for value in values if value.is_finite()]


def _on_piece(root: Node, piece: Cell) -> tuple[Maximum, Cell]:
    """The peak on a piece, and the face of it that holds the peak, as far as the signs of the slopes show."""
    slopes, attained, bound = [], arb.neg_inf(), arb.pos_inf()
    with suppress(UnboundedError):
        slopes = slopes_on(root, piece)
    face = lowest_face(piece, [-slope for slope in slopes])
    with suppress(UnboundedError):
        middle = INTERVALS.evaluate(root, intervals(centre(face)))
        attained = max(attained, arb(middle.low).lower())
        bound = min(bound, arb(INTERVALS.evaluate(root, intervals(face)).high).upper())
        if slopes:
            rise = sum(slope.largest_size() * (high - low) / 2 for slope, (low, high) in zip(slopes, face, strict=True))
            bound = min(bound, (arb(middle.high) + rise).upper())
    return Maximum(attained, bound), face


def highest(root: Node, cell: Cell, gap: arb) -> Maximum:
    """It stops once the two ends are within `gap`, or when its budget is spent."""
    attained = max((value.lower() for value in sampled_values(root, cell)), default=arb.neg_inf())

    def examine(piece: Cell) -> tuple[arb, Cell]:
        nonlocal attained
        peak, face = _on_piece(root, piece)
        attained = max(attained, peak.attained)
        return peak.bound, face

    pieces = Subdivision([cell], examine, [itemgetter(0)], newest_first=True)
    splits = _BUDGET // (len(tree.in_order(root)) * (3 + len(root.axes)))
    while True:
        _, (bound, face) = pieces.worst()
        free = [axis for axis in root.axes if face[axis][0] < face[axis][1]]
        splits -= 1
        if splits < 0 or not free or bound - attained <= gap:
            return Maximum(attained, bound)
        pieces.split(halves(face, cell, free))
