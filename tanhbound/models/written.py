"""Builds a network's graph as it is written, one node for each step that a runtime rounds.

Nothing is simplified or reordered, since the bound on rounding follows these steps. Every node means
exact arithmetic on its operands; `formulas.rewriting.substituted` turns the graph into a plain expression.
`formulas.vectors` gives the constants, affine maps, picks and concatenations.
"""

from __future__ import annotations

from fractions import Fraction

from tanhbound.graph import primitives, tree, vectors
from tanhbound.graph.tree import Node


def add(first: Node, second: Node) -> Node:
    """A constant added to a bare matrix product becomes its bias, as runtimes may sum the terms in any order."""
    for product, bias in ((first, second), (second, first)):
        if product.operation == "affine" and product.data.bias is None and not bias.axes and bias.size <= product.size:
            return vectors.affine(product.operands[0], product.data.matrix, bias, product.size)
    return tree.node("sum", [first, second], [0, 1, 1])


def negate(operand: Node) -> Node:
    return tree.node("sum", [operand], [0, -1])


def subtract(first: Node, second: Node) -> Node:
    return tree.node("sum", [first, second], [0, 1, -1])


def multiply(first: Node, second: Node) -> Node:
    return tree.node("product", [first, second])


def reciprocal(operand: Node) -> Node:
    return tree.node("power", [operand], [-1])


def divide(first: Node, second: Node) -> Node:
    """As a reciprocal and a product. Those two roundings cover a division's one."""
    return multiply(first, reciprocal(second))


def power(base: Node, exponent: Fraction) -> Node:
    """A runtime's Pow with a constant exponent."""
    if exponent in (0, 1):
        return base if exponent else vectors.spread(tree.ONE, base.size)
    return tree.node("call", [tree.node("power", [base], [exponent]), base], [exponent], data="power")


def call(name: str, operand: Node) -> Node:
    """A runtime's own routine for a function of `formulas.primitives`, as accurate as its record assumes."""
    if name in primitives.PRIMITIVES:
        return tree.node(name, [operand])
    value = tree.node("call", [primitives.function(name, operand), operand], data=name)
    return with_headroom(value, primitives.DEFINITIONS[name].headroom)


def perturbed(operand: Node, relative: Fraction, absolute: Fraction = Fraction(0)) -> Node:
    """The operand, which a runtime may move by up to relative·|operand| + absolute, as a cast does."""
    return tree.node("perturbed", [operand], [relative, absolute])


def either(first: Node, *others: Node) -> Node:
    """Ways to work out the same exact value, of which a runtime may take any, as when it fuses two nodes."""
    return tree.node("either", [first, *others]) if others else first


def with_headroom(operand: Node, factor: int) -> Node:
    """The operand, of which a runtime may form up to this multiple on its way, and so overflow."""
    if factor == 1:
        return operand
    power_of_two = 2 ** (factor - 1).bit_length()
    enlarged = multiply(operand, tree.number(power_of_two))
    return either(operand, multiply(enlarged, tree.number(Fraction(1, power_of_two))))


def step(operand: Node) -> Node:
    """1 where the operand is positive, and 0 where it is negative."""
    return tree.node("kink", [operand], [0, 0])


def function_name(node: Node) -> str | None:
    """The name of the function that `call` made this node of, if it did."""
    if node.operation == "call":
        return str(node.data)
    return node.operation if node.operation in primitives.PRIMITIVES else None


def unbounded(operand: Node) -> Node:
    """The operand, of which a runtime may make anything. One way to it overflows in every float type."""
    huge = tree.number(2**1023)
    return either(operand, add(operand, subtract(add(huge, huge), add(huge, huge))))
