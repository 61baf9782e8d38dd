"""`Layout`: blocks in layers, whose output equals an expression.

Only the functions here make one, each from an identity and from layouts of its pieces. A search picks among them.
"""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import NamedTuple

from tanhbound.graph.tree import ONE, ZERO, Node
from tanhbound.proofs.plans.identities import Part, Way, multiple_angles, ways
from tanhbound.proofs.plans.kinds import Kind
from tanhbound.proofs.plans.sums import as_sum, times


class Linear(NamedTuple):
    """constant + Σ coefficient·source, where a source is a block, or an input by its axis."""

    constant: Node
    terms: Mapping[Part | int, Node]


class Unit(NamedTuple):
    """Where a part stands, and for each of its arguments a sum that equals it."""

    kind: Kind
    forms: tuple[Linear, ...]
    layer: int

    @property
    def last_layer(self) -> int:
        return self.layer + self.kind.layers - 1


class Layout(NamedTuple):
    """`output` equals `value`. Each unit starts after the last layer of every part that it reads."""

    value: Node | Part
    output: Linear
    units: Mapping[Part, Unit]

    @property
    def depth(self) -> int:
        return max((unit.last_layer for unit in self.units.values()), default=0)


class Identity(NamedTuple):
    """The way equals the value."""

    value: Node
    way: Way


def identities_of(node: Node, order: int, thorough: bool, is_long_wave: bool) -> list[Identity]:
    """As `ways`. A long wave may also be made from a slower one."""
    return [
        Identity(node, way) for way in (*ways(node, order, thorough), *(multiple_angles(node) if is_long_wave else ()))
    ]


def kinds_for(part: Part) -> tuple[Kind, ...]:
    return (Kind.STACKED, Kind.NARROW) if part.kind.is_polynomial else (part.kind,)


def without_blocks(node: Node) -> Layout | None:
    """If the expression is linear in the inputs."""
    linear = as_sum(node)
    if not linear.is_linear:
        return None
    return Layout(node, Linear(linear.constant, {min(term.axes): each for term, each in linear.terms.items()}), {})


def _joined(layouts: Sequence[Layout]) -> dict[Part, Unit]:
    """The units of them all. A part that several have is built once, where it ends soonest."""
    units: dict[Part, Unit] = {}
    for layout in layouts:
        for part, unit in layout.units.items():
            if part not in units or unit.last_layer < units[part].last_layer:
                units[part] = unit
    return units


def _used(output: Linear, units: dict[Part, Unit]) -> dict[Part, Unit]:
    kept, stack = {}, [output]
    while stack:
        for source in stack.pop().terms:
            if isinstance(source, Part) and source not in kept:
                kept[source] = units[source]
                stack += units[source].forms
    return kept


def summed(identity: Identity, pieces: Sequence[Layout]) -> Layout:
    """From a layout of each piece of the identity."""
    constant, terms = identity.way.constant, dict[Part | int, Node]()
    for (coefficient, piece), (value, output, _) in zip(identity.way.pieces, pieces, strict=True):
        assert value == piece
        if output.constant is not ZERO:
            constant += times(coefficient, output.constant)
        for source, weight in output.terms.items():
            added = times(coefficient, weight)
            terms[source] = terms[source] + added if source in terms else added
    output = Linear(constant, {source: weight for source, weight in terms.items() if weight is not ZERO})
    return Layout(identity.value, output, _used(output, _joined(pieces)))


def placed(part: Part, kind: Kind, arguments: Sequence[Layout]) -> Layout:
    """One block, just after a layout of each of its arguments."""
    assert kind in kinds_for(part) and tuple(each.value for each in arguments) == part.arguments
    unit = Unit(kind, tuple(each.output for each in arguments), 1 + max(each.depth for each in arguments))
    return Layout(part, Linear(ZERO, {part: ONE}), {part: unit} | _joined(arguments))


def rescheduled(layout: Layout, slots: Mapping[Part, tuple[Kind, int]]) -> Layout:
    """With another kind and first layer for each block. Wiring it checks that none is read before it ends."""
    assert slots.keys() == layout.units.keys() and all(kind in kinds_for(part) for part, (kind, _) in slots.items())
    units = {part: layout.units[part]._replace(kind=kind, layer=layer) for part, (kind, layer) in slots.items()}
    return layout._replace(units=units)
