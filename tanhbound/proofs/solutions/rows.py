"""The normal form of a problem with a comparison principle: one row for each equation and each face."""

from __future__ import annotations

from typing import NamedTuple

from tanhbound.graph import tree
from tanhbound.graph.rewriting import substituted
from tanhbound.graph.tree import Node
from tanhbound.problem.box import Box
from tanhbound.problem.unknowns import Direction, Equation
from tanhbound.proofs.solutions.monotonicity import slope_along
from tanhbound.theory.counts import MultiIndex


class Leading(NamedTuple):
    """The coefficient of a leading derivative, with the sign that must be at least 0. `fault` says that it is not."""

    coefficient: Node
    fault: str


class Row(NamedTuple):
    """The equation of the unknown `own`, or its condition on a `face`: root = 0 on `box`, in the normal form's sign.

    Its variables are the box's free inputs, and then the derivatives in `orders` of the `unknowns`. Those, and `face`,
    count the free inputs of the whole box. The root is affine in its leading derivatives, of which a value condition
    has none. An outflow face has no condition, and its row only says what must be at least 0 there.
    """

    name: str
    face: Direction | None
    box: Box
    equation: Equation
    unknowns: tuple[int, ...]
    orders: tuple[MultiIndex, ...]
    own: int = 0
    leading: tuple[Leading, ...] = ()
    is_outflow: bool = False

    @property
    def root(self) -> Node:
        return self.equation.root

    @property
    def derivatives(self) -> list[tuple[int, MultiIndex]]:
        return list(zip(self.unknowns, self.orders, strict=True))

    @property
    def own_orders(self) -> tuple[MultiIndex, ...]:
        return tuple(index for unknown, index in self.derivatives if unknown == self.own)

    def variable(self, index: MultiIndex) -> int:
        return self.box.dimension + self.derivatives.index((self.own, index))

    def slope(self, index: MultiIndex) -> Node:
        """The root's derivative with respect to one derivative of its own unknown."""
        return slope_along(self.root, self.variable(index)) if index in self.own_orders else tree.ZERO

    def involves(self, node: Node, indices: tuple[MultiIndex, ...]) -> bool:
        return any(self.variable(index) in node.axes for index in indices if index in self.own_orders)

    def involves_any(self, node: Node) -> bool:
        """Whether it depends on any unknown."""
        return max(node.axes, default=-1) >= self.box.dimension

    def is_affine_in(self, indices: tuple[MultiIndex, ...]) -> bool:
        """For all their real values: no slope, kink or need for being defined involves them."""
        slopes, needs = map(self.slope, indices), (each.node for each in self.equation.conditions)
        kinks = (node for node in tree.in_order(self.root) if node.operation in ("kink", "jump"))
        return not any(self.involves(node, indices) for node in (*slopes, *needs, *kinks))

    @property
    def is_affine(self) -> bool:
        return self.is_affine_in(self.orders)


class NormalForm(NamedTuple):
    """A problem with a comparison principle, once each row's leading coefficients are at least 0.

    The unknowns are counted from 0, and the first of them are the network's `outputs`. Each one's equation comes first,
    in order. `start` is the face of the initial conditions, and None for an equilibrium.
    """

    box: Box
    outputs: tuple[int, ...]
    rows: tuple[Row, ...]
    start: Direction | None
    periodic: frozenset[int]
    holds_for: str

    @property
    def equations(self) -> list[Row]:
        return [row for row in self.rows if row.face is None]


def float_spans(box: Box) -> list[tuple[float, float]]:
    return [(float(low), float(high)) for low, high in (axis.outer_span() for axis in box.axes)]


def face_text(face: Direction, box: Box) -> str:
    axis = box.axes[face.axis]
    return f"{axis.name}={(axis.high if face.sign > 0 else axis.low).text}"


def given_value(row: Row) -> Node:
    """What a condition c u − g = 0 gives u, as a node in its face's inputs."""
    inputs = [*map(tree.variable, range(row.box.dimension)), *[tree.ZERO] * len(row.orders)]
    return substituted(tree.scaled(-1, row.root) * tree.power(row.slope(row.own_orders[0]), -1), inputs)
