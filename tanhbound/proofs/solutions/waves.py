"""Writes a wave in one space variable as a system of first order, in u, α = u_t + c u_x and β = u_t − c u_x."""

from __future__ import annotations

from bisect import bisect_left
from collections.abc import Collection, Sequence
from fractions import Fraction
from itertools import permutations

from tanhbound.analysis.ranges import kinks
from tanhbound.errors import NoBoundError
from tanhbound.graph import tree
from tanhbound.graph.derivatives import has_jumps
from tanhbound.graph.primitives import NONZERO, POSITIVE
from tanhbound.graph.rewriting import substituted
from tanhbound.graph.tree import Node
from tanhbound.problem.unknowns import Direction
from tanhbound.proofs.errors.signs import meets
from tanhbound.proofs.requests import Request
from tanhbound.proofs.solutions.corners import surely_differ, values_differ
from tanhbound.proofs.solutions.monotonicity import slope_along
from tanhbound.proofs.solutions.rows import Row, given_value
from tanhbound.theory.counts import along

_VALUE, _LEFTWARD, _RIGHTWARD = 0, 1, 2


class _Wave:
    def __init__(self, equation: Row, start: Direction, request: Request) -> None:
        self.box, self._equation, self.time, self.space = equation.box, equation, start.axis, 1 - start.axis
        self._forward = -start.sign
        highest = tuple(along(axis, 2, self.box.dimension) for axis in (self.time, self.space))
        self.inertia, stiffness = map(equation.slope, highest)
        squared = tree.scaled(-1, stiffness) * tree.power(self.inertia, -1)
        is_smooth = not kinks(squared) and not equation.involves_any(self.inertia) and squared.axes <= {self.space}
        if not (equation.is_affine_in(highest) and is_smooth and meets(self.inertia, NONZERO, self.box, request)):
            raise NoBoundError("it is a wave whose speed depends on time or on the solution, or is not smooth")
        if not meets(squared, POSITIVE, self.box, request):
            raise NoBoundError("it has two initial conditions, but is not proved to be a wave")
        self.speed = tree.power(squared, Fraction(1, 2))

    def _inputs(self, row: Row) -> list[Node]:
        return [node for node, axis in zip(row.box.input_nodes(), self.box.inputs, strict=True) if not axis.fixed]

    def _in_new_unknowns(self, row: Row, node: Node) -> Node:
        """A node in a row's variables, as one in its inputs and then u, α and β. Second derivatives become 0."""
        first, speed = row.box.dimension, substituted(self.speed, self._inputs(row))
        value, leftward, rightward = map(tree.variable, range(first, first + 3))
        known = {
            along(0, 0, self.box.dimension): value,
            along(self.time, 1, self.box.dimension): tree.scaled(Fraction(1, 2), leftward + rightward),
            along(self.space, 1, self.box.dimension): tree.scaled(Fraction(1, 2), leftward - rightward)
            * tree.power(speed, -1),
        }
        return substituted(
            node, [*map(tree.variable, range(first)), *(known.get(index, tree.ZERO) for index in row.orders)]
        )

    def _row(self, like: Row, own: int, root: Node, derivatives: Sequence[int] = ()) -> Row:
        """The root is in the inputs, then u, α and β, and then the derivatives of its own unknown along these axes."""
        first, value = like.box.dimension, along(0, 0, self.box.dimension)
        every = [
            (0, value),
            (1, value),
            (2, value),
            *((own, along(axis, 1, self.box.dimension)) for axis in derivatives),
        ]
        needs = [each._replace(node=self._in_new_unknowns(like, each.node)) for each in like.equation.conditions]
        used = [
            place
            for place in range(len(every))
            if any(first + place in node.axes for node in (root, *(each.node for each in needs)))
        ]
        inputs = [
            *map(tree.variable, range(first)),
            *(tree.variable(first + bisect_left(used, place)) for place in range(len(every))),
        ]
        unknowns, orders = zip(*(every[place] for place in used), strict=True)
        conditions = tuple(each._replace(node=substituted(each.node, inputs)) for each in needs)
        equation = like.equation._replace(root=substituted(root, inputs), conditions=conditions)
        return like._replace(equation=equation, unknowns=unknowns, orders=orders, own=own)

    def equations(self) -> list[Row]:
        """α_t − c α_x = Q = β_t + c β_x, where Q = F − c c′ u_x."""
        row, (_, leftward, rightward, in_time, in_space) = self._equation, map(tree.variable, range(2, 7))
        forcing = tree.scaled(-1, self._in_new_unknowns(row, row.root)) * tree.power(self.inertia, -1)
        source = forcing - slope_along(self.speed, self.space) * tree.scaled(Fraction(1, 2), leftward - rightward)
        return [
            self._row(row, _VALUE, in_time - tree.scaled(Fraction(1, 2), leftward + rightward), [self.time]),
            self._row(row, _LEFTWARD, in_time - self.speed * in_space - source, [self.time, self.space]),
            self._row(row, _RIGHTWARD, in_time + self.speed * in_space - source, [self.time, self.space]),
        ]

    def starts(self, position: Row, velocity: Row) -> list[Row]:
        shape, speed = given_value(position), substituted(self.speed, self._inputs(position))
        if has_jumps(shape, 1):
            raise NoBoundError("it is a wave whose start has a jump")
        slope = speed * slope_along(shape, 0)
        values = shape, given_value(velocity) + slope, given_value(velocity) - slope
        return [self._row(position, own, tree.variable(1 + own) - value) for own, value in enumerate(values)]

    def on_face(self, row: Row, position: Row) -> Row:
        """It gives the one of α and β that enters there. A given value is differentiated along the face."""
        assert row.face
        own = _LEFTWARD if row.face.sign * self._forward > 0 else _RIGHTWARD
        if any(sum(index) > 1 for index in row.orders):
            raise NoBoundError(f"{row.name} has a second derivative")
        if any(map(any, row.orders)):
            return self._row(row, own, self._in_new_unknowns(row, row.root))
        if not row.is_affine or has_jumps(given_value(row), 1) or values_differ(self.box, (row, position)):
            raise NoBoundError(
                f"it is a wave whose start does not meet {row.name} exactly, so it has no classical solution"
            )
        return self._row(
            row, own, tree.variable(2) + tree.variable(3) - tree.scaled(2, slope_along(given_value(row), 0))
        )

    def check_periodic(self, position: Row) -> None:
        ends = self.box.axes[self.space].low.node, self.box.axes[self.space].high.node
        for node in (given_value(position), self.speed, slope_along(self.speed, self.space)):
            if surely_differ(*(substituted(node, [end, end]) for end in ends)):
                raise NoBoundError("it is a periodic wave whose start or speed is not periodic")


def as_first_order(
    pdes: Sequence[Row], conditions: Sequence[Row], periodic: Collection[int], request: Request
) -> tuple[list[Row], list[Row]] | None:
    """Its equations and conditions, if it is one equation in two inputs, with u and its velocity given on one face."""
    box, (equation, *others) = pdes[0].box, pdes
    if others or box.dimension != 2 or not {along(axis, 2, box.dimension) for axis in (0, 1)} <= set(equation.orders):
        return None
    for position, velocity in permutations(conditions, 2):
        start = position.face
        assert start
        kinds = position.orders, velocity.orders
        if (
            velocity.face == start
            and kinds == ((along(0, 0, box.dimension),), (along(start.axis, 1, box.dimension),))
            and position.is_affine
            and velocity.is_affine
        ):
            wave, rest = (
                _Wave(equation, start, request),
                [row for row in conditions if row is not position and row is not velocity],
            )
            if any(row.face and row.face.axis == start.axis for row in rest):
                raise NoBoundError(
                    "it is a wave with more conditions in time than its position and velocity at the start"
                )
            if periodic:
                wave.check_periodic(position)
            return wave.equations(), [*wave.starts(position, velocity), *(wave.on_face(row, position) for row in rest)]
    return None
