"""Proves what must hold of an equation for all real values of its unknowns, which no box can cover."""

from __future__ import annotations

from fractions import Fraction

from flint import fmpq

from tanhbound.analysis import ranges
from tanhbound.arithmetic.balls import precision, rational
from tanhbound.graph import tree
from tanhbound.graph.derivatives import derivative
from tanhbound.graph.primitives import NONNEGATIVE, NONZERO, POSITIVE, PRIMITIVES
from tanhbound.graph.rewriting import rebuilt
from tanhbound.graph.tree import Node
from tanhbound.problem.box import Box
from tanhbound.problem.unknowns import Equation
from tanhbound.proofs.numbers.pieces import Frame


def slope_along(node: Node, variable: int) -> Node:
    return derivative(node, (0,) * variable + (1,))


class _Signs:
    """Signs of nodes on a box, whose further variables may be any real numbers. The nodes must be defined there."""

    def __init__(self, box: Box, unknowns: int) -> None:
        self.bits, self.unknowns = Frame(box).bits, frozenset(range(box.dimension, box.dimension + unknowns))
        spans = [*(axis.outer_span() for axis in box.axes), *[(Fraction(0), Fraction(0))] * unknowns]
        self.cell = [(rational(low), rational(high)) for low, high in spans]

    def _bounded(self, root: Node) -> tuple[Node, ranges.Cell] | None:
        """The node with a new variable for each bounded function of the unknowns, if that leaves none of them."""
        cell = list(self.cell)

        def replacement(node: Node, operands: list[Node]) -> Node | None:
            bounds = PRIMITIVES[node.operation].bounds if node.operation in PRIMITIVES else None
            if bounds is None or not node.axes & self.unknowns:
                return None
            low, high = bounds
            cell.append((fmpq(low), fmpq(high)))
            return tree.variable(len(cell) - 1)

        replaced = rebuilt(root, replacement)
        return None if replaced.axes & self.unknowns else (replaced, tuple(cell))

    def _sum_meets(self, node: Node, requirement: str) -> bool:
        terms = list(tree.terms_of(node))
        bounded = tree.combination(term for term in terms if self._bounded(term[1]))
        others = [(weight, term) for weight, term in terms if not self._bounded(term)]

        def checks(need: str) -> list[bool]:
            return [self.meets(bounded, need), *(self._term_meets(weight, term, need) for weight, term in others)]

        return all(checks(NONNEGATIVE)) and (requirement == NONNEGATIVE or any(checks(POSITIVE)))

    def _term_meets(self, weight: Fraction, term: Node, requirement: str) -> bool:
        factors = term.operands if term.operation == "product" else (term,)
        bounded = tree.scaled(weight, tree.product(each for each in factors if self._bounded(each)))
        others = [each for each in factors if not self._bounded(each)]
        return all(self.meets(each, requirement) for each in (bounded, *others))

    def meets(self, node: Node, requirement: str) -> bool:
        if requirement == NONZERO:
            return self.meets(node, POSITIVE) or self.meets(tree.scaled(-1, node), POSITIVE)
        if bounded := self._bounded(node):
            with precision(self.bits):
                return ranges.find_doubt(bounded[0], requirement, bounded[1], ranges.DOMAIN_BUDGET) is None
        match node.operation:
            case "sum":
                return self._sum_meets(node, requirement)
            case "product":
                return self._term_meets(Fraction(1), node, requirement)
            case "power" if requirement == NONNEGATIVE and node.numbers[0].numerator % 2 == 0:
                return True
            case "kink" if requirement == NONNEGATIVE and node.numbers[1] >= 0:
                return True
            case "power":
                return self.meets(node.operands[0], requirement)
        return node.operation == "exp"


def _is_steep(node: Node) -> bool:
    """Whether it jumps, or has no bounded slope, where its operand is 0."""
    return node.operation == "jump" or (node.operation in ("power", "kink") and node.numbers[0] < 1)


def is_defined_everywhere(equation: Equation, box: Box) -> bool:
    """Whether it is proved to be defined on the box for all real values of its unknowns."""
    signs = _Signs(box, len(equation.unknowns))
    return all(signs.meets(each.node, each.requirement) for each in equation.conditions)


def never_falls(root: Node, variable: int, box: Box, unknowns: int) -> bool:
    """Whether a node that is defined everywhere is proved to be continuous and nondecreasing in one unknown.

    With no steep part it is locally Lipschitz in that unknown, and so the integral of its slope.
    """
    signs = _Signs(box, unknowns)
    steep = [node for node in tree.in_order(root) if variable in node.axes and _is_steep(node)]
    if not all(signs.meets(node.operands[0], NONZERO) for node in steep):
        return False
    return signs.meets(slope_along(root, variable), NONNEGATIVE)
