"""The box of inputs."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from fractions import Fraction
from functools import cached_property as cached_in_turn
from typing import NamedTuple

from tanhbound.arithmetic.real import ONE, ZERO, Real, largest, smallest, total
from tanhbound.errors import quoted
from tanhbound.graph import tree
from tanhbound.graph.regions import EVERYWHERE, Region, above, joined_by
from tanhbound.graph.rewriting import substituted
from tanhbound.graph.tree import Node
from tanhbound.problem.reading.numbers import Number
from tanhbound.theory.counts import MultiIndex
from tanhbound.theory.localised import Span

_OUTWARD_BITS = 128


class Axis(NamedTuple):
    """One input's range. A fixed input has the same number at both ends."""

    name: str
    low: Number
    high: Number

    @property
    def fixed(self) -> bool:
        return self.low.node is self.high.node

    @property
    def side(self) -> Real:
        return self.high.value - self.low.value

    def outer_span(self) -> Span:
        """Rational ends that hold the axis: its own, where they are rational."""
        return -fraction_above(-self.low.value), fraction_above(self.high.value)


def fraction_above(value: Real) -> Fraction:
    if (exact := value.exact()) is not None:
        return exact
    mantissa, exponent = value.upper_dyadic(_OUTWARD_BITS)
    return mantissa * Fraction(2) ** exponent


class Box:
    """Every input in order. Sides and the dimension count only those that are free, which may be none.

    Figures on it are about the closure of its `region`, or about the zeros of a `curve` there. Both are in all the
    inputs. `where` has the region in words.
    """

    # A length on its place, for each length in its free inputs.
    stretch = tree.ONE

    def __init__(
        self, inputs: Iterable[Axis], region: Region = EVERYWHERE, curve: Node | None = None, where: Sequence[str] = ()
    ) -> None:
        self.inputs, self.region, self.curve, self.where = tuple(inputs), region, curve, tuple(where)
        self.axes = tuple(axis for axis in self.inputs if not axis.fixed)
        self.dimension = len(self.axes)

    @cached_in_turn
    def part(self) -> Region:
        """The region in the free inputs, with its edges."""
        return self.region.closed().at(self.input_nodes())

    @cached_in_turn
    def vanishing(self) -> Node | None:
        """The curve in the free inputs."""
        return self.curve and substituted(self.curve, self.input_nodes())

    @cached_in_turn
    def cut(self) -> Region:
        """All that a point of the free inputs must meet."""
        return (
            self.part & above(self.vanishing) & above(tree.scaled(-1, self.vanishing)) if self.vanishing else self.part
        )

    @property
    def band(self) -> Box:
        """The same place in the inputs that a network takes."""
        return self

    @property
    def is_cut(self) -> bool:
        return self.cut != EVERYWHERE

    def __repr__(self) -> str:
        return f"Box({quoted(', '.join(f'{axis.name}={axis.low}:{axis.high}' for axis in self.inputs))})"

    def __reduce__(self) -> tuple[type[Box], tuple[object, ...]]:
        return Box, (self.inputs, self.region, self.curve, self.where)

    @cached_in_turn
    def sides(self) -> list[Real]:
        # Equal axes share one side, so that an irrational side is still known to equal itself.
        shared = {(axis.low.node, axis.high.node): axis.side for axis in self.axes}
        return [shared[axis.low.node, axis.high.node] for axis in self.axes]

    @cached_in_turn
    def longest(self) -> Real:
        return largest(dict.fromkeys(self.sides or [ONE]))

    @cached_in_turn
    def shortest(self) -> Real:
        return smallest(dict.fromkeys(self.sides or [ONE]))

    @cached_in_turn
    def radius(self) -> Real:
        """The ℓ¹ distance from the centre to a corner."""
        return total(self.sides or [ZERO]) / 2

    def input_nodes(self) -> list[Node]:
        """Each input, as its value if it is fixed, and else as a variable counted among the free ones."""
        free = iter(range(self.dimension))
        return [axis.low.node if axis.fixed else tree.variable(next(free)) for axis in self.inputs]

    def pinned(self, node: Node) -> Node:
        """A node in all the inputs, with the values of those that are fixed put in."""
        return substituted(
            node, [axis.low.node if axis.fixed else tree.variable(place) for place, axis in enumerate(self.inputs)]
        )

    def for_every_input(self, index: MultiIndex) -> MultiIndex:
        """A derivative along the free inputs, with a 0 for each fixed one."""
        free = iter(index)
        return tuple(0 if axis.fixed else next(free) for axis in self.inputs)

    def shares(self) -> list[Fraction]:
        """Upper bounds on each side's share of the longest."""
        return [min(Fraction(1), fraction_above(side / self.longest)) for side in self.sides]

    def pulled_back(self, spans: Sequence[Span]) -> tuple[Span, ...]:
        """The spans as parts of the unit cube, rounded outward and clipped to it."""
        pulled = []
        for axis, (low, high) in zip(self.axes, spans, strict=True):
            start = -fraction_above((axis.low.value - low) / axis.side)
            stop = fraction_above((high - axis.low.value) / axis.side)
            pulled.append((min(max(start, Fraction(0)), Fraction(1)), min(max(stop, Fraction(0)), Fraction(1))))
        return tuple(pulled)


class Chart(Box):
    """The line, plane or circle of `band`, by parameters. Those are its free inputs, and `nodes` the true ones."""

    def __init__(self, inputs: Sequence[Axis], band: Box, nodes: Sequence[Node], stretch: Node) -> None:
        ends = (
            above(gap)
            for place, axis in enumerate(band.inputs)
            for gap in (tree.variable(place) - axis.low.node, axis.high.node - tree.variable(place))
            if axis is not inputs[place] and not axis.fixed
        )
        super().__init__(inputs, joined_by("all", [band.region, *ends]))
        self._band, self._nodes, self.stretch = band, list(nodes), stretch

    @property
    def band(self) -> Box:
        return self._band

    def __reduce__(self) -> tuple[type[Box], tuple[object, ...]]:
        return Chart, (self.inputs, self.band, self._nodes, self.stretch)

    def input_nodes(self) -> list[Node]:
        return list(self._nodes)
