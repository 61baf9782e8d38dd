"""Reads an equation's tokens into a graph, in which each derivative of an output is one more variable."""

from __future__ import annotations

import ast
import math
from collections.abc import Sequence
from fractions import Fraction

from tanhbound import limits
from tanhbound.graph import tree
from tanhbound.graph.derivatives import derivative
from tanhbound.graph.primitives import NONZERO, POSITIVE
from tanhbound.graph.rewriting import substituted
from tanhbound.graph.tree import Node
from tanhbound.problem.box import Box
from tanhbound.problem.formula import holds_on
from tanhbound.problem.reading.formulas import Reader
from tanhbound.problem.reading.lets import Lets
from tanhbound.problem.reading.names import APPLIED, AT, NORMAL, TIME, named_nodes
from tanhbound.problem.reading.tokens import Source, Token
from tanhbound.problem.unknowns import Direction, Equation, Held, Slant, Unknown


class _EquationReader(Reader):
    def __init__(
        self,
        source: Source,
        tokens: list[Token],
        box: Box,
        outputs: Sequence[str],
        lets: Lets,
        normal: Direction | Slant | None,
        held: Sequence[Held],
    ) -> None:
        self.count, self.normal, self.held = len(box.inputs), normal, held
        self.input_names = [axis.name for axis in box.inputs]
        self.inputs = named_nodes(source, tokens, box, [tree.variable(axis) for axis in range(self.count)])
        self.unknowns: dict[Unknown, Node] = {}
        self.work = 0
        values = {name: self.variable(Unknown(place, (0,) * self.count)) for place, name in enumerate(outputs)}
        constants = {name: constant.node for name, constant in lets.constants.items()}
        self.first_unknown = self.count
        super().__init__(
            source,
            tokens,
            self.inputs | values | constants,
            lambda node, need: holds_on(box, substituted(node, box.input_nodes()), need),
        )

    def variable(self, unknown: Unknown) -> Node:
        return self.unknowns.setdefault(unknown, tree.variable(self.count + len(self.unknowns)))

    def leaf(self, token: Token) -> Node:
        if (token.kind, token.text) == ("name", NORMAL) and NORMAL not in self.names:
            raise self.source.error(token.start, "'n' is not known: give it a value with --let n=VALUE, or type u_n")
        return super().leaf(token)

    def operator(self, token: Token, arguments: list[ast.expr], depth: int) -> Node:
        if token.text == "sum":
            return super().operator(token, arguments, depth)
        known = len(self.conditions)
        node, place = self.node(arguments[0], depth), token.start
        if token.text == AT:
            inputs = self.inputs_at(self.held[self.whole_number(arguments[1], depth)])
            self.conditions[known:] = [
                each._replace(node=substituted(each.node, inputs)) for each in self.conditions[known:]
            ]
            return substituted(node, inputs)
        if token.text == APPLIED:
            self.check_arguments(node, arguments[1:], place)
            return node
        if token.text == "laplacian":
            space = [axis for axis, name in enumerate(self.input_names) if name != TIME]
            if len(arguments) > 1 or not space:
                raise self.source.error(place, "laplacian takes one expression, and needs an input other than t")
            return tree.combination((1, self.total_derivative(node, axis, 2, place)) for axis in space)
        for direction, order in self.steps(arguments[1:], place, depth):
            if isinstance(direction, Slant):
                node = self.slanted_derivative(node, direction, order, place)
            else:
                node = tree.scaled(direction.sign**order, self.total_derivative(node, direction.axis, order, place))
        return node

    def slanted_derivative(self, node: Node, slant: Slant, order: int, place: int) -> Node:
        if order != 1:
            raise self.source.error(place, "on a curve, only the first derivative along n is read")
        square = tree.combination((1, each * each) for each in slant.parts)
        self.require(square, POSITIVE, place)
        self.require_bounded(square, place)
        terms = (
            part * self.total_derivative(node, axis, 1, place)
            for axis, part in enumerate(slant.parts)
            if part is not tree.ZERO
        )
        return tree.combination((1, each) for each in terms) * tree.power(square, Fraction(-1, 2))

    def inputs_at(self, held: Held) -> list[Node]:
        """What each variable becomes where these inputs are held."""
        inputs = [dict(held).get(axis, tree.variable(axis)) for axis in range(self.count)]
        return inputs + [self.variable(each._replace(at=each.at or held)) for each in list(self.unknowns)]

    def check_arguments(self, node: Node, arguments: Sequence[ast.expr], place: int) -> None:
        """In u(x, t), the brackets must list what u depends on, in the order of the inputs but for t."""
        axes = [each.axis for each in map(self.direction, arguments) if isinstance(each, Direction)]
        needed = node.axes if max(node.axes, default=0) < self.count else range(self.count)
        space = [axis for axis in axes if self.input_names[axis] != TIME]
        if space != sorted(set(space)) or not set(needed) <= set(axes):
            inputs = ", ".join(self.input_names)
            raise self.source.error(place, f"this is ambiguous: list the inputs as ({inputs}), or type * for a product")

    def names_direction(self, part: ast.expr) -> bool:
        token = self.first(part)
        is_normal = token.text == NORMAL and (
            token.form == "unseen" or NORMAL not in self.names or self.normal is not None
        )
        return isinstance(part, ast.Name) and token.kind == "name" and (token.text in self.inputs or is_normal)

    def direction(self, part: ast.expr) -> Direction | Slant:
        token = self.first(part)
        if (
            token.text == NORMAL
            and self.normal
            and NORMAL in self.names
            and (NORMAL in self.inputs or token.form != "unseen")
        ):
            raise self.source.error(token.start, "this is ambiguous: n is a name of yours, and the normal; rename it")
        if token.text in self.inputs:
            return Direction(*self.inputs[token.text].axes)
        if self.normal is None:
            message = 'the outward normal n needs one face in space, as in --bc "x=0: u_n = 0"; else type u_x or u_t'
            raise self.source.error(token.start, message)
        return self.normal

    def steps(self, arguments: Sequence[ast.expr], place: int, depth: int) -> list[tuple[Direction | Slant, int]]:
        """The directions and orders in diff(EXPR, x, 2, y). With one input, its name may be left out."""
        waiting = list(arguments)
        steps: list[tuple[Direction | Slant, int]] = []
        while waiting or not steps:
            if waiting and self.names_direction(waiting[0]):
                direction = self.direction(waiting.pop(0))
            elif steps or (waiting and self.node(waiting[0], depth).value is None):
                message = f"differentiate along one of {', '.join(self.input_names)}, as in diff(u, x) or diff(u, x, 2)"
                raise self.source.error(self.first(waiting[0]).start, message)
            elif self.count > 1:
                spellings = " or ".join(f"u_{name}" for name in self.input_names[:2])
                raise self.source.error(place, f"this is ambiguous with {self.count} inputs: type {spellings}")
            else:
                direction = Direction(0)
            has_order = bool(waiting) and not self.names_direction(waiting[0])
            steps.append((direction, self.whole_number(waiting.pop(0), depth) if has_order else 1))
            if not 0 <= steps[-1][1] <= limits.DERIVATIVE_ORDER:
                raise self.order_error(place)
        return steps

    def order_error(self, place: int) -> Exception:
        return self.source.error(
            place, f"the order of a derivative runs from 0 to the limit of {limits.DERIVATIVE_ORDER}"
        )

    def raised(self, unknown: Unknown, axis: int, order: int, place: int) -> Node:
        orders = tuple(own + order if each == axis else own for each, own in enumerate(unknown.orders))
        if sum(orders) > limits.DERIVATIVE_ORDER:
            raise self.order_error(place)
        if max(len(self.unknowns), math.prod(own + 1 for own in orders)) > limits.PARTIAL_DERIVATIVES:
            message = f"this rests on more partial derivatives than the limit of {limits.PARTIAL_DERIVATIVES:,}"
            raise self.source.error(place, message)
        return self.variable(unknown._replace(orders=orders))

    def total_derivative(self, node: Node, axis: int, order: int, place: int) -> Node:
        """The derivative along an input, through the unknowns too.

        Move that input by a step h, and each unknown by its Taylor polynomial in h. The derivative of the result
        with respect to h, at h = 0, is the total derivative, by the chain rule.
        """
        self.work += len(tree.in_order(node)) * order**2
        if self.work > limits.DIFFERENTIATED_NODES:
            limit = limits.DIFFERENTIATED_NODES
            message = f"written out, the derivatives pass the limit of {limit:,} operations; simplify them"
            raise self.source.error(place, message)
        unknowns = list(self.unknowns)
        series = {
            each: [self.raised(unknowns[each - self.count], axis, power, place) for power in range(order + 1)]
            for each in sorted(node.axes)
            if each >= self.count
        }
        kept = [tree.variable(each) for each in range(self.count + len(self.unknowns))]
        step, moved = tree.variable(len(kept)), list(kept)
        moved[axis] += step
        for each, terms in series.items():
            moved[each] = tree.combination(
                (Fraction(1, math.factorial(power)), term * tree.power(step, power)) for power, term in enumerate(terms)
            )
        along_step = derivative(substituted(node, moved), (0,) * len(kept) + (order,))
        result = substituted(along_step, [*kept, tree.ZERO])
        self.require_bounded(result, place)
        return result

    def require_bounded(self, root: Node, place: int) -> None:
        """A derivative may need more than its function: √u needs u > 0, and a second one of |u| needs u ≠ 0."""
        for node in tree.in_order(root):
            if node.operation == "jump" or (node.operation in ("power", "kink") and node.numbers[0] < 0):
                is_root = node.operation == "power" and node.numbers[0].denominator > 1
                self.require(node.operands[0], POSITIVE if is_root else NONZERO, place)

    def equation(self) -> Equation:
        root = self.read()
        if max(root.axes, default=0) < self.count:
            raise self.source.error(0, "no output is left in this equation; write it in terms of u, as in u_x = 1")
        conditions = list(dict.fromkeys(self.conditions))
        axes = root.axes.union(*(condition.node.axes for condition in conditions))
        used = [unknown for unknown, node in self.unknowns.items() if node.axes <= axes]
        used.sort(key=lambda unknown: (unknown.output, unknown.orders))
        renamed = {unknown: tree.variable(self.count + place) for place, unknown in enumerate(used)}
        inputs = [*map(tree.variable, range(self.count)), *(renamed.get(each, tree.ZERO) for each in self.unknowns)]
        kept = tuple(condition._replace(node=substituted(condition.node, inputs)) for condition in conditions)
        return Equation(substituted(root, inputs), tuple(used), kept)


def read_equation(
    source: Source,
    tokens: list[Token],
    box: Box,
    outputs: Sequence[str],
    lets: Lets,
    normal: Direction | Slant | None,
    held: Sequence[Held],
) -> Equation:
    """`normal` is the outward direction of the face that the equation holds on, if there is one.

    `held` has, for each list of arguments, the inputs that it holds elsewhere than at the equation's own place.
    """
    return _EquationReader(source, tokens, box, outputs, lets, normal, held).equation()
