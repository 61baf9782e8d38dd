"""Chooses among the ways to write a formula, by the widths that they seem to need."""

from __future__ import annotations

import math
from collections.abc import Iterator
from functools import cache

from tanhbound.analysis.intervals import UnboundedError
from tanhbound.analysis.ranges import kinks
from tanhbound.graph.tree import Node
from tanhbound.proofs.plans.boxes import Ranges
from tanhbound.proofs.plans.identities import Part
from tanhbound.proofs.plans.kinds import Kind, block_widths
from tanhbound.proofs.plans.layouts import (
    Identity,
    Layout,
    identities_of,
    kinds_for,
    placed,
    summed,
    without_blocks,
)
from tanhbound.proofs.plans.wiring import whole_degree
from tanhbound.search.plans.estimates import Decay, estimate
from tanhbound.search.plans.schedules import Schedule, Score

_KEPT = 3
# After this many expressions, only the plainest ways are looked at.
_THOROUGH_EXPRESSIONS = 150
# A wave is made from a slower one only if its phase spans more than this.
_LONG_PHASE = 16


class Alternatives:
    """What the searches at every accuracy share: each expression's ways, and each polynomial block's estimate."""

    def __init__(self, ranges: Ranges, order: int) -> None:
        self.ranges, self.order = ranges, order
        self._known: dict[Node, list[Identity]] = {}
        self.estimate = cache(self._estimate)

    def of(self, node: Node) -> list[Identity]:
        if node not in self._known:
            thorough = len(self._known) < _THOROUGH_EXPRESSIONS
            try:
                self._known[node] = identities_of(node, self.order, thorough, thorough and self._is_long_wave(node))
            except (OverflowError, UnboundedError):
                self._known[node] = []
        return self._known[node]

    def _is_long_wave(self, node: Node) -> bool:
        if node.operation not in ("sin", "cos"):
            return False
        low, high = self.ranges.span(node.operands[0])
        return high - low > _LONG_PHASE

    def _estimate(self, part: Part) -> Decay | None:
        if any(math.floor(node.numbers[0]) <= self.order for node in kinks(part.function)):
            return None
        try:
            return estimate(part.function, tuple(map(self.ranges.span, part.arguments)))
        except UnboundedError:
            return None


def signature(layout: Layout) -> frozenset[tuple[Part, Kind, int]]:
    return frozenset((part, unit.kind, unit.layer) for part, unit in layout.units.items())


class LayoutSearch:
    """The best layouts if every polynomial block needs this many digits."""

    def __init__(self, shared: Alternatives, digits: float) -> None:
        self._shared, self._digits = shared, digits
        self._best: dict[tuple[Node, int], list[Layout]] = {}
        self._scores: dict[frozenset[tuple[Part, Kind, int]], Score] = {}
        self.widths = cache(self._widths)

    def _degree(self, part: Part) -> int | None:
        if whole := whole_degree(part.function):
            return whole
        guess = self._shared.estimate(part)
        return guess.degree(self._digits) if guess else None

    def _widths(self, part: Part, kind: Kind) -> tuple[int, ...]:
        """Empty if the part cannot be built."""
        degree = self._degree(part) if kind.is_polynomial else 0
        return () if degree is None else block_widths(kind, part.function, len(part.arguments), degree)

    def best(self, node: Node, depth: int) -> list[Layout]:
        """A few layouts of an expression within this many layers, the best first."""
        if (node, depth) not in self._best:
            self._best[node, depth] = []  # A way that leads back here is no way.
            self._best[node, depth] = self._search(node, depth)
        return self._best[node, depth]

    def _search(self, node: Node, depth: int) -> list[Layout]:
        if linear := without_blocks(node):
            return [linear]
        found: dict[frozenset[tuple[Part, Kind, int]], Layout] = {}
        for identity in self._shared.of(node) if depth else ():
            for layout in self._along(identity, depth):
                found.setdefault(signature(layout), layout)
        for key in found.keys() - self._scores.keys():
            self._scores[key] = Schedule(found[key], self.widths).score()
        return [found[key] for key in sorted(found, key=self._scores.__getitem__)[:_KEPT]]

    def _along(self, identity: Identity, depth: int) -> Iterator[Layout]:
        """Every piece at its best, then every piece at its second best, and so on."""
        choices = []
        for _, piece in identity.way.pieces:
            choices.append(list(self._placed(piece, depth)) if isinstance(piece, Part) else self.best(piece, depth))
            if not choices[-1]:
                return
        for rank in range(max(map(len, choices))):
            yield summed(identity, [each[min(rank, len(each) - 1)] for each in choices])

    def _placed(self, part: Part, depth: int) -> Iterator[Layout]:
        for kind in kinds_for(part):
            if depth < kind.layers:
                continue
            below = [self.best(argument, depth - kind.layers) for argument in part.arguments]
            if all(below) and self.widths(part, kind):
                yield placed(part, kind, [each[0] for each in below])
