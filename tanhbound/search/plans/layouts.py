"""Chooses among the ways to write a formula, by the widths that they seem to need. It only steers."""

from __future__ import annotations

import math
from collections.abc import Iterator, Sequence
from functools import cache

from tanhbound.analysis.intervals import UnboundedError
from tanhbound.analysis.ranges import kinks
from tanhbound.graph.tree import ONE, ZERO, Node
from tanhbound.proofs.plans.boxes import Ranges
from tanhbound.proofs.plans.identities import Part, Way, multiple_angles, ways
from tanhbound.proofs.plans.kinds import Kind, block_widths
from tanhbound.proofs.plans.sums import as_sum, times
from tanhbound.proofs.plans.wiring import Layout, Linear, Unit, whole_degree
from tanhbound.search.plans.estimates import Estimate, estimate
from tanhbound.search.plans.schedules import Schedule, Score

_KEPT = 3
# After this many expressions, only the plainest ways are looked at.
_THOROUGH_EXPRESSIONS = 150
# A wave is made from a slower one only if its phase spans more than this.
_LONG_PHASE = 16


class Ways:
    """What the searches at every accuracy share: each expression's ways, and each polynomial block's estimate."""

    def __init__(self, ranges: Ranges, order: int) -> None:
        self.ranges, self.order = ranges, order
        self._known: dict[Node, list[Way]] = {}
        self.estimate = cache(self._estimate)

    def of(self, node: Node) -> list[Way]:
        if node not in self._known:
            thorough = len(self._known) < _THOROUGH_EXPRESSIONS
            try:
                found = ways(node, self.order, thorough)
                self._known[node] = [*found, *(multiple_angles(node) if thorough and self._is_long_wave(node) else ())]
            except (OverflowError, UnboundedError):
                self._known[node] = []
        return self._known[node]

    def _is_long_wave(self, node: Node) -> bool:
        if node.operation not in ("sin", "cos"):
            return False
        low, high = self.ranges.span(node.operands[0])
        return high - low > _LONG_PHASE

    def _estimate(self, part: Part) -> Estimate | None:
        if any(math.floor(node.numbers[0]) <= self.order for node in kinks(part.function)):
            return None
        try:
            return estimate(part.function, tuple(map(self.ranges.span, part.arguments)))
        except UnboundedError:
            return None


def _joined(layouts: Sequence[Layout]) -> dict[Part, Unit]:
    """The units of them all. A part that several have is built once, where it ends soonest."""
    units: dict[Part, Unit] = {}
    for layout in layouts:
        for part, unit in layout.units.items():
            if part not in units or unit.last_layer < units[part].last_layer:
                units[part] = unit
    return units


def _used(output: Linear, units: dict[Part, Unit]) -> Layout:
    kept, stack = {}, [output]
    while stack:
        for source in stack.pop().terms:
            if isinstance(source, Part) and source not in kept:
                kept[source] = units[source]
                stack += units[source].forms
    return Layout(output, kept)


def _summed(way: Way, layouts: Sequence[Layout]) -> Layout:
    constant, terms = way.constant, dict[Part | int, Node]()
    for (coefficient, _), (output, _) in zip(way.pieces, layouts, strict=True):
        if output.constant is not ZERO:
            constant += times(coefficient, output.constant)
        for source, weight in output.terms.items():
            added = times(coefficient, weight)
            terms[source] = terms[source] + added if source in terms else added
    terms = {source: weight for source, weight in terms.items() if weight is not ZERO}
    return _used(Linear(constant, terms), _joined(layouts))


def signature(layout: Layout) -> frozenset[tuple[Part, Kind, int]]:
    return frozenset((part, unit.kind, unit.layer) for part, unit in layout.units.items())


class LayoutSearch:
    """The best layouts if every polynomial block needs this many digits."""

    def __init__(self, shared: Ways, digits: float) -> None:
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
        linear = as_sum(node)
        if linear.is_linear:
            return [Layout(Linear(linear.constant, {min(term.axes): each for term, each in linear.terms.items()}), {})]
        found: dict[frozenset[tuple[Part, Kind, int]], Layout] = {}
        for way in self._shared.of(node) if depth else ():
            for layout in self._along(way, depth):
                found.setdefault(signature(layout), layout)
        for key in found.keys() - self._scores.keys():
            self._scores[key] = Schedule(found[key], self.widths).score()
        return [found[key] for key in sorted(found, key=self._scores.__getitem__)[:_KEPT]]

    def _along(self, way: Way, depth: int) -> Iterator[Layout]:
        """Every piece at its best, then every piece at its second best, and so on."""
        choices = []
        for _, piece in way.pieces:
            choices.append(list(self._placed(piece, depth)) if isinstance(piece, Part) else self.best(piece, depth))
            if not choices[-1]:
                return
        for rank in range(max(map(len, choices))):
            yield _summed(way, [each[min(rank, len(each) - 1)] for each in choices])

    def _placed(self, part: Part, depth: int) -> Iterator[Layout]:
        for kind in (Kind.STACKED, Kind.NARROW) if part.kind.is_polynomial else (part.kind,):
            if depth < kind.layers:
                continue
            below = [self.best(argument, depth - kind.layers) for argument in part.arguments]
            if all(below) and self.widths(part, kind):
                chosen = [each[0] for each in below]
                unit = Unit(kind, tuple(each.output for each in chosen), 1 + max(each.depth for each in chosen))
                yield Layout(Linear(ZERO, {part: ONE}), {part: unit} | _joined(chosen))
