"""`Planner`: draws up a short list of blueprints for a formula, and picks from it.

The list does not depend on the tolerance, and grows with the depth. So a looser tolerance or more depth is never wider.
"""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from contextlib import suppress
from functools import cached_property, partial

from tanhbound.analysis.intervals import UnboundedError
from tanhbound.arithmetic.balls import ball, precision
from tanhbound.arithmetic.real import Real
from tanhbound.graph.tree import Node, in_order
from tanhbound.problem.formula import FormulaTarget
from tanhbound.proofs.plans.block_errors import PlanChoice
from tanhbound.proofs.plans.boxes import Ranges
from tanhbound.proofs.plans.layouts import Layout
from tanhbound.proofs.plans.sums import as_sum
from tanhbound.proofs.plans.wiring import wired
from tanhbound.proofs.theorems.method import has_room
from tanhbound.search.plans.degrees import Sharing
from tanhbound.search.plans.layouts import Alternatives, LayoutSearch, signature
from tanhbound.search.plans.schedules import Schedule
from tanhbound.theory.counts import parameter_count

# A plan uses at most this many layers, however many it may.
PLANNED_DEPTH = 12
# A graph that is deeper than this is taken only as one block.
PLANNED_NESTING = 100
# The accuracies, in digits, for which layouts are drawn up.
_DIGITS = (6.5, 3, 16)
_LISTED = 2
# A formula of more nodes than this for each input, counting up to three, is laid out for the first accuracy only.
_LONG_FORMULA, _LONGER_FOR_INPUTS = 30, 3


def _nesting(root: Node) -> int:
    depths: dict[Node, int] = {}
    for node in in_order(root):
        depths[node] = 1 + max((depths[operand] for operand in node.operands), default=0)
    return depths[root]


class Planner:
    """Taking the whole formula as one block, is left out."""

    def __init__(self, target: FormulaTarget, ranges: Ranges, order: int, depth: int) -> None:
        self._root, self._order, self._bits = target.root, order, target.bits
        self._depth, self._ranges = min(depth, PLANNED_DEPTH), ranges

    def _is_one_block(self, layout: Layout) -> bool:
        if len(layout.units) != 1 or len(layout.output.terms) != 1:
            return False
        (part,) = layout.units
        linear = all(as_sum(argument).is_linear for argument in part.arguments)
        return part.kind.is_polynomial and linear and len(part.arguments) == len(self._ranges.cell)

    def _layouts(self) -> Iterator[Layout]:
        """At each depth, the best layouts of that depth or less, with their blocks spread over it."""
        shared = Alternatives(self._ranges, self._order)
        is_long = len(in_order(self._root)) > _LONG_FORMULA * min(_LONGER_FOR_INPUTS, len(self._ranges.cell))
        searches = [LayoutSearch(shared, digits) for digits in (_DIGITS[:1] if is_long else _DIGITS)]
        shallower: list[list[Layout]] = [[] for _ in searches]
        for depth in range(1, self._depth + 1):
            for search, earlier in zip(searches, shallower, strict=True):
                fresh = [each for each in search.best(self._root, depth) if not self._is_one_block(each)]
                distinct = {signature(each): each for each in (*fresh[:_LISTED], *earlier)}
                spread = [Schedule(each, search.widths).improved(depth) for each in distinct.values()]
                yield from (layout for _, layout in sorted(spread, key=lambda pair: pair[0])[:_LISTED])
                earlier += fresh[:1]

    @cached_property
    def _listed(self) -> list[Sharing]:
        if _nesting(self._root) > PLANNED_NESTING or not as_sum(self._root).terms:
            return []
        listed = []
        for layout in {signature(each): each for each in self._layouts()}.values():
            with suppress(UnboundedError, OverflowError):
                listed.append(Sharing(layout, wired(layout, self._ranges, self._order, self._bits)))
        return [each for each in listed if each.usable]

    def _cost(self, widths: Sequence[int]) -> tuple[int, int]:
        return max(widths), parameter_count(len(self._ranges.cell), widths)

    def narrowest(self, tolerance: Real, rival: Sequence[int] | None = None) -> PlanChoice | None:
        """The least wide, then smallest, whose error is at most the tolerance. It must beat the rival's widths."""
        best, cost = None, self._cost(rival) if rival else None
        with precision(self._bits):
            goal = ball(tolerance).lower()
            hopes = [(self._cost(each.least_widths(goal)), each) for each in self._listed]
            for hope, sharing in sorted(hopes, key=lambda pair: pair[0]):
                found = sharing.narrowest(goal) if cost is None or hope < cost else None
                if found and (cost is None or self._cost(found.widths) < cost):
                    best, cost = found.choice, self._cost(found.widths)
        return best

    def within(self, rooms: Sequence[int]) -> PlanChoice | None:
        """The one of least error that fits in these hidden widths."""
        fits = partial(has_room, rooms=rooms, inputs=len(self._ranges.cell))
        with precision(self._bits):
            found = [sized for each in self._listed if (sized := each.within(fits))]
        return min(found, key=lambda each: (each.error, self._cost(each.widths))).choice if found else None
