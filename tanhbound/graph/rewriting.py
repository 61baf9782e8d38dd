"""Builds a graph anew from the leaves up, simplifying as it goes."""

from __future__ import annotations

from collections.abc import Callable, Sequence

from tanhbound.graph import tree
from tanhbound.graph.primitives import DEFINITIONS, function
from tanhbound.graph.tree import Node


def _with_operands(node: Node, operands: list[Node]) -> Node:
    match node.operation:
        case "number" | "pi" | "input":
            return node
        case "sum":
            return tree.combination(zip(node.numbers, [tree.ONE, *operands], strict=True))
        case "product":
            return tree.product(operands)
        case "power":
            return tree.power(operands[0], *node.numbers)
        case "kink":
            return tree.kink(operands[0], *node.numbers)
        case "jump":
            return tree.jump(operands[0])
        case "call" if node.data in DEFINITIONS and DEFINITIONS[node.data].slope:
            return tree.node("call", operands, data=node.data)
        case "call" | "perturbed" | "either":
            return operands[0]
        case "constants" | "affine" | "pick" | "concat":
            return _vector_with_operands(node, operands)
    return function(node.operation, operands[0])


def _vector_with_operands(node: Node, operands: list[Node]) -> Node:
    from tanhbound.graph import vectors  # Loads NumPy, which a formula never needs.

    # Simplifying can leave one value in place of several that are equal.
    parts = [vectors.spread(new, old.size) for new, old in zip(operands, node.operands, strict=True)]
    match node.operation:
        case "constants":
            return vectors.as_number(node)
        case "affine":
            return vectors.affine(parts[0], node.data.matrix, node.data.bias, node.size)
        case "pick":
            return operands[0] if operands[0].size == 1 else vectors.pick(parts[0], node.data)
    return vectors.concat(parts)


def rewritten(root: Node, rule: Callable[[Node], Node]) -> Node:
    """The graph with `rule` applied to every node, from the leaves up. Its size is the root's, or 1."""
    new: dict[Node, Node] = {}
    for node in tree.in_order(root):
        new[node] = rule(_with_operands(node, [new[operand] for operand in node.operands]))
    return new[root]


def rebuilt(root: Node, rule: Callable[[Node, list[Node]], Node | None]) -> Node:
    """The graph with nothing simplified. Given a node and its new operands, `rule` may give its replacement."""
    new: dict[Node, Node] = {}
    for node in tree.in_order(root):
        operands = [new[operand] for operand in node.operands]
        new[node] = rule(node, operands) or tree.node(node.operation, operands, node.numbers, node.data, node.size)
    return new[root]


def substituted(root: Node, inputs: Sequence[Node]) -> Node:
    """The same function, simplified, of these nodes in place of its inputs."""
    new: dict[Node, Node] = {}
    for node in tree.in_order(root):
        if node.operation == "input":
            new[node] = inputs[int(node.numbers[0])]
        else:
            new[node] = _with_operands(node, [new[operand] for operand in node.operands])
    return new[root]
