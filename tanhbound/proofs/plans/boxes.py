"""Proves the range of each form, and finds a box around those ranges on which a block's function is defined."""

from __future__ import annotations

from contextlib import suppress
from functools import lru_cache

from flint import arb, fmpq

from tanhbound.analysis.extremes import highest, sampled_values
from tanhbound.analysis.intervals import INTERVALS, End, Interval, UnboundedError, greater, lesser
from tanhbound.analysis.ranges import Cell, find_doubt, intervals
from tanhbound.arithmetic.balls import magnitude
from tanhbound.graph import tree
from tanhbound.graph.primitives import NONZERO, POSITIVE, PRIMITIVES
from tanhbound.graph.tree import Node
from tanhbound.proofs.plans.sums import CACHED_NODES, connected

Span = tuple[fmpq, fmpq]

# A range is sought to one part in this many of its width, and its ends are cut to this many bits of that width.
_RANGE_PARTS, _END_BITS = 4096, 40
# A form that is larger than this in bits, or spans less, would need too long a fraction.
_MOST_BITS = 4096
# A margin is at most this share of the way to where the function fails. It shrinks by as much until that holds.
_CLEARANCE, _SHRINKINGS = 16, 8


def _outward(value: Interval) -> Span:
    width = arb(value.high - value.low)
    if not width.is_finite() or max(abs(magnitude(width)), magnitude(value.largest_size())) > _MOST_BITS:
        raise UnboundedError
    grain = fmpq(2) ** (magnitude(width) - _END_BITS)

    def below(end: End) -> fmpq:
        return end if isinstance(end, fmpq) else grain * (end / grain).lower().floor().lower().fmpq()

    return below(value.low), -below(-value.high)


class Ranges:
    """The values of expressions on one cell, on which they must be defined. It works at Arb's current precision."""

    def __init__(self, cell: Cell) -> None:
        self.cell = cell
        self._known: dict[tuple[Node, bool], Interval] = {}

    def span(self, node: Node, tight: bool = True) -> Span:
        """Holds every value. Raises `UnboundedError` if no bound of a workable size is found."""
        return _outward(self._interval(node, tight))

    def _interval(self, node: Node, tight: bool) -> Interval:
        if (node, True) in self._known:
            return self._known[node, True]
        if (node, tight) not in self._known:
            self._known[node, tight] = self._enclosed(node, tight)
        return self._known[node, tight]

    def _enclosed(self, node: Node, tight: bool) -> Interval:
        groups = connected(operand.axes for operand in node.operands)
        independent = len(groups) == len(node.operands)
        if node.operation == "sum" and not independent and len(groups) > 1:
            weights = node.numbers[1:]
            parts = (tree.combination((weights[place], node.operands[place]) for place in group) for group in groups)
            return sum((self._interval(part, tight) for part in parts), INTERVALS.number(node.numbers[0]))
        try:
            operands = [self._interval(operand, tight and independent) for operand in node.operands]
            found = INTERVALS.step(node, operands, intervals(self.cell))
        except UnboundedError:
            return self._searched(node)
        if independent or not tight:
            return found
        with suppress(UnboundedError):
            searched = self._searched(node)
            return Interval(greater(found.low, searched.low), lesser(found.high, searched.high))
        return found

    def _searched(self, node: Node) -> Interval:
        values = sampled_values(node, self.cell) or [arb(0)]
        spread = max(value.mid() for value in values) - min(value.mid() for value in values)
        top, depth = (highest(tree.scaled(side, node), self.cell, spread / _RANGE_PARTS).bound for side in (1, -1))
        if not (top.is_finite() and depth.is_finite()):
            raise UnboundedError
        return Interval(-depth, top)


def _needs(node: Node) -> list[tuple[Node, str]]:
    """What must hold for a node to be analytic. A kink is defined everywhere."""
    if node.operation in PRIMITIVES:
        return list(PRIMITIVES[node.operation].needs(node.operands[0]))
    if node.operation == "power" and node.numbers[0].denominator > 1:
        return [(node.operands[0], POSITIVE)]
    return [(node.operands[0], NONZERO)] if node.operation == "power" and node.numbers[0] < 0 else []


def _widened(ranges: Cell, share: fmpq) -> Cell:
    margins = (share * (high - low or 1) for low, high in ranges)
    return tuple((low - margin, high + margin) for (low, high), margin in zip(ranges, margins, strict=True))


@lru_cache(CACHED_NODES)
def box_around(function: Node, ranges: Cell, share: fmpq) -> Cell | None:
    """The ranges, each widened by up to this share of its width, such that the function is proved defined there."""
    needs = [need for node in tree.in_order(function) if node.axes for need in _needs(node)]

    def defined_on(box: Cell) -> bool:
        return not any(find_doubt(node, requirement, box) for node, requirement in needs)

    for attempt in range(_SHRINKINGS):
        if defined_on(_widened(ranges, share * _CLEARANCE)):
            return _widened(ranges, share)
        if attempt == 0 and not defined_on(_widened(ranges, share / _CLEARANCE ** (_SHRINKINGS - 2))):
            break
        share /= _CLEARANCE
    return None
