"""How far a runtime's rounding can move each value of a network, step by step as it is written."""

from __future__ import annotations

from collections.abc import Callable, Sequence

import numpy as np

from tanhbound.arithmetic.arrays import Floats, nearest_float
from tanhbound.arithmetic.elementary import SAFETY, TINY
from tanhbound.graph import tree
from tanhbound.graph.primitives import NONNEGATIVE, accuracy
from tanhbound.graph.rewriting import rebuilt
from tanhbound.graph.tree import Node
from tanhbound.proofs.numbers.affine_forms import ZEROS, AffineForm
from tanhbound.proofs.numbers.discs import Range
from tanhbound.proofs.numbers.domains import known_sign, needs
from tanhbound.proofs.numbers.float_intervals import FLOAT_INTERVALS, Doubles, FloatInterval, doubles
from tanhbound.proofs.rounding.arithmetic import Arithmetic
from tanhbound.proofs.rounding.deviations import Deviations, within

_EXACT_STEPS = ("input", "pick", "concat")


class RuntimeRounding(Deviations):
    """Of a runtime that follows a graph from `networks.written` in this float type."""

    def __init__(self, dtype: str, exact_range: Callable[[Node], Range], naming: frozenset[Node], blocks: int) -> None:
        super().__init__(exact_range, naming, blocks)
        self.dtype, self.arithmetic = dtype, Arithmetic.of(dtype)
        self._constant_errors: dict[Node, Floats | None] = {}

    def holding_error(self, given: Doubles) -> Floats | None:
        """The error in holding given numbers in the float type. None stands for no error."""
        middle, radius = given
        if self.dtype == "float64":
            return radius
        error = np.abs(middle.astype(self.dtype) - middle) * SAFETY + (0 if radius is None else radius)
        return error if error.any() else None

    def constant_error(self, node: Node) -> Floats | None:
        if node not in self._constant_errors:
            found = self.evaluate(node, ()).radius() if node.operands else self.holding_error(doubles(node))
            self._constant_errors[node] = found
        return self._constant_errors[node]

    def _stays_defined(self, node: Node, operand: FloatInterval) -> Floats | bool:
        """Whether the computed operand is in the function's domain, given that the exact one is."""
        written, defined = node.operands[-1], np.array(True)
        requirements = needs(
            tree.node(node.operation, [tree.variable(0)] * len(node.operands), node.numbers, node.data)
        )
        if not requirements or all(each.operation in _EXACT_STEPS for each in tree.in_order(_unsealed(written))):
            return True
        for value, requirement in requirements:
            if not (requirement == NONNEGATIVE and value is tree.variable(0) and known_sign(written, exact=False)):
                defined = defined & FLOAT_INTERVALS.evaluate(value, [operand]).surely(requirement)
        return defined

    def function_error(self, node: Node, operand: FloatInterval, value: Floats) -> Floats | float:
        name = node.data or node.operation
        if name == "jump" or (name == "kink" and node.numbers[0] in (0, 1)):
            return 0.0
        if node.operation == "power" and node.numbers[0] == -1:
            units = value
        else:
            absolute, relative, of_operand = accuracy("power" if name == "kink" else name, self.dtype)
            units = absolute + relative * value + (of_operand * operand.largest_size() if of_operand else 0)
        return np.where(
            self._stays_defined(node, operand),
            self.arithmetic.unit * units * SAFETY + self.arithmetic.underflow,
            np.inf,
        )

    def _either(self, first: AffineForm, others: Sequence[AffineForm]) -> AffineForm:
        """Each other way's deviation is the first's, plus their difference."""
        rest = first.rest
        for other in others:
            difference = AffineForm(ZEROS, other.terms, other.rest, other.spread) + -AffineForm(
                ZEROS, first.terms, ZEROS, first.spread
            )
            rest = np.maximum(rest, difference.radius())
        return AffineForm(ZEROS, first.terms, rest, first.spread)

    def step(self, node: Node, operands: list[AffineForm], inputs: Sequence[AffineForm]) -> AffineForm:
        match node.operation:
            case "number" | "pi" | "constants":
                error = self.constant_error(node)
                return within(ZEROS if error is None else error)
            case "call":
                return self._function(node, operands[1])
            case "either":
                return self._either(operands[0], operands[1:])
            case "perturbed" if any(node.numbers):
                relative, absolute = (nearest_float(each) * SAFETY for each in node.numbers)
                size = self._computed_size(node, operands[0])
                return self._rounded(operands[0], relative * size + absolute + TINY, size)
        return super().step(node, operands, inputs)


def _unsealed(node: Node) -> Node:
    return node.operands[0] if node.operation == "perturbed" and not any(node.numbers) else node


def as_run(graph: Node, inputs: Sequence[Node], with_slopes: bool) -> Node:
    """The graph with these nodes as its inputs, step for step.

    `with_slopes` seals each function's operand, so that writing out its slope cannot simplify those steps away.
    """

    def rule(node: Node, operands: list[Node]) -> Node | None:
        if node.operation == "input":
            return inputs[int(node.numbers[0])]
        is_function = node.operation not in ("sum", "product", "affine", "pick", "concat", "perturbed", "either")
        if with_slopes and is_function and operands and operands[-1].operation in ("sum", "product", "power", "kink"):
            sealed = tree.node("perturbed", operands[-1:], [0, 0])
            return tree.node(node.operation, [*operands[:-1], sealed], node.numbers, node.data)
        return None

    return rebuilt(graph, rule)
