"""Turns a choice of blocks and layers into a `Blueprint`, by carrying every value to the layer that reads it."""

from __future__ import annotations

from collections.abc import Sequence

from flint import fmpq

from tanhbound.analysis.intervals import UnboundedError
from tanhbound.analysis.zero_sets import polynomial_degree
from tanhbound.graph import tree
from tanhbound.graph.rewriting import substituted
from tanhbound.graph.tree import ONE, ZERO, Node
from tanhbound.proofs.plans.blueprint import Block, Blueprint, LinearForm
from tanhbound.proofs.plans.boxes import Ranges, box_around
from tanhbound.proofs.plans.identities import Part
from tanhbound.proofs.plans.kinds import FIRST, Kind
from tanhbound.proofs.plans.layouts import Layout, Linear
from tanhbound.proofs.plans.sums import connected, quotient, sign, times, total

# A polynomial up to this degree is imitated whole, so it has no error of its own.
WHOLE_DEGREE = 9
# The shares of its width by which a form may err: one that is carried, one after a polynomial block, and any other.
_CARRIED_SHARE, _ERRING_SHARE, _LIMIT_SHARE = fmpq(1), fmpq(1, 2**7), fmpq(1, 2**12)

# The least that it is after blocks that are fitted in floats, which no limit makes exact.
_FITTED_SHARE = fmpq(1, 8)
_Terms = tuple[tuple[int, Node], ...]


def whole_degree(function: Node) -> int | None:
    degree = polynomial_degree(function)
    return max(1, degree) if degree is not None and degree <= WHOLE_DEGREE else None


def errs(block: Block) -> bool:
    """Whether the block has an error that no limit removes."""
    return block.kind.is_polynomial and whole_degree(block.function) is None


class _Pending:
    """A form on its way to its reader: `ready` over the last layer's outputs, and `waiting` over parts yet to end."""

    def __init__(self, value: Node, linear: Linear) -> None:
        self.value, self.constant = value, linear.constant
        self.ready = {source: weight for source, weight in linear.terms.items() if isinstance(source, int)}
        self.waiting = {source: weight for source, weight in linear.terms.items() if isinstance(source, Part)}

    def form(self) -> LinearForm:
        assert not self.waiting, "a block is read before it ends"
        return LinearForm(self.value, self.constant, tuple(self.ready.items()))

    def direction(self) -> tuple[Node, _Terms]:
        """What is ready, as a scale times terms that its multiples share."""
        terms = sorted(self.ready.items())
        scale = terms[0][1] if sign(terms[0][1]) else ONE
        return scale, tuple((source, quotient(weight, scale)) for source, weight in terms)


class _Wiring:
    def __init__(self, ranges: Ranges, in_floats: bool) -> None:
        self.ranges, self._in_floats = ranges, in_floats
        self.blocks: list[Block] = []
        self._values = [tree.variable(axis) for axis in range(len(ranges.cell))]
        self._erring: set[int] = set()

    def add(self, kind: Kind, function: Node, forms: Sequence[LinearForm], layer: int) -> int:
        """Returns the new block's number as a source."""
        after_error = any(source in self._erring for form in forms for source, _ in form.terms)
        share = _CARRIED_SHARE if kind is Kind.CARRY else _ERRING_SHARE if after_error else _LIMIT_SHARE
        spans = tuple(self.ranges.span(form.value, tight=kind is not Kind.CARRY) for form in forms)
        if self._in_floats and layer > 1:
            share = max(share, _FITTED_SHARE)
        if self._in_floats and kind is Kind.CARRY and (width := spans[0][1] - spans[0][0]):
            share = max(share, max(map(abs, spans[0])) / width * _FITTED_SHARE)  # Floats err by a share of the size.
        if (box := box_around(function, spans, share)) is None:
            raise UnboundedError
        degree = (whole_degree(function) or 1) if kind.is_polynomial else 0
        self.blocks.append(Block(kind, function, tuple(forms), layer, spans, box, degree))
        if after_error or errs(self.blocks[-1]):
            self._erring.add(len(self._values))
        self._values.append(substituted(function, [form.value for form in forms]))
        return len(self._values) - 1

    def _carried(self, terms: _Terms, layer: int) -> int:
        value = total(times(weight, self._values[source]) for source, weight in terms)
        return self.add(Kind.CARRY, FIRST, [LinearForm(value, ZERO, terms)], layer)

    def carry(self, pending: Sequence[_Pending], layer: int) -> None:
        """Of forms that share sources, it carries the sources or the forms, whichever are fewer."""
        for places in connected(frozenset(each.ready) for each in pending):
            group = [pending[place] for place in places if pending[place].ready]
            directions = [each.direction() for each in group]
            distinct = dict.fromkeys(terms for _, terms in directions)
            sources = sorted({source for each in group for source in each.ready})
            if len(distinct) < len(sources):
                forms = {terms: self._carried(terms, layer) for terms in distinct}
                for each, (scale, terms) in zip(group, directions, strict=True):
                    each.ready = {forms[terms]: scale}
            else:
                singles = {source: self._carried(((source, ONE),), layer) for source in sources}
                for each in group:
                    each.ready = {singles[source]: weight for source, weight in each.ready.items()}


def wired(layout: Layout, ranges: Ranges, order: int, bits: int, in_floats: bool = False) -> Blueprint:
    """Raises `UnboundedError` if some block's function is not proved to be defined around its forms' ranges."""
    assert isinstance(layout.value, Node)
    wiring, output = _Wiring(ranges, in_floats), _Pending(layout.value, layout.output)
    unread = {part: list(map(_Pending, part.arguments, unit.forms)) for part, unit in layout.units.items()}
    sources: dict[Part, int] = {}
    for layer in range(1, max(1, layout.depth) + 1):
        for part, unit in layout.units.items():
            if unit.layer == layer:
                sources[part] = wiring.add(unit.kind, part.function, [each.form() for each in unread.pop(part)], layer)
        pending = [output, *(each for forms in unread.values() for each in forms)]
        wiring.carry(pending, layer)
        for each in pending:
            for part in [part for part in each.waiting if layout.units[part].last_layer == layer]:
                each.ready[sources[part]] = each.waiting.pop(part)
    assert not unread, "a block has no layer"
    return Blueprint(ranges.cell, order, bits, tuple(wiring.blocks), output.form())


def lengthened(blueprint: Blueprint, ranges: Ranges) -> Blueprint:
    """With one more layer, which only carries the output."""
    output, source = blueprint.output, len(blueprint.cell) + len(blueprint.blocks)
    spans = (ranges.span(output.value, tight=False),)
    box = box_around(FIRST, spans, fmpq(1))
    assert box is not None
    block = Block(Kind.CARRY, FIRST, (output,), blueprint.depth + 1, spans, box)
    return blueprint._replace(
        blocks=(*blueprint.blocks, block), output=LinearForm(output.value, ZERO, ((source, ONE),))
    )
