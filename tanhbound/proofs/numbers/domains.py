"""What must hold of the values inside a graph for it to be defined."""

from __future__ import annotations

from enum import IntEnum

from tanhbound.graph import tree
from tanhbound.graph.primitives import DEFINITIONS, NONNEGATIVE, NONZERO, POSITIVE, PRIMITIVES
from tanhbound.graph.tree import Node


class Sign(IntEnum):
    UNKNOWN = 0
    NOT_NEGATIVE = 1
    POSITIVE = 2


def needs(node: Node) -> list[tuple[Node, str]]:
    """What this one step requires, as nodes with the sign that each entry must have."""
    if node.operation in PRIMITIVES:
        return list(PRIMITIVES[node.operation].needs(node.operands[0]))
    if node.operation == "call" and node.data in DEFINITIONS:
        return list(DEFINITIONS[node.data].needs(node.operands[1]))
    if node.operation in ("power", "call"):
        base, exponent = node.operands[-1], node.numbers[0]
        if exponent.denominator > 1:
            return [(base, NONNEGATIVE if exponent > 0 else POSITIVE)]
        return [(base, NONZERO)] if exponent < 0 else []
    return []


def _sign(node: Node, signs: list[Sign], exact: bool) -> Sign:
    """From the signs of its operands."""
    least = min(signs, default=Sign.POSITIVE)
    match node.operation:
        case "number" | "sum" if least and min(node.numbers) >= 0:
            terms = zip(node.numbers, [Sign.POSITIVE, *signs], strict=True)
            return max((sign for weight, sign in terms if weight), default=Sign.NOT_NEGATIVE)
        case "constants" if (node.data.values >= 0).all():
            return Sign.POSITIVE if (node.data.values > 0).all() else Sign.NOT_NEGATIVE
        case "affine":
            weight, bias = (known_sign(each or tree.ZERO, exact) for each in (node.data.matrix, node.data.bias))
            rows_used = (
                node.data.matrix.operation == "constants"
                and node.data.matrix.data.values.reshape(node.size, -1).any(axis=1).all()
            )
            products = min(least, Sign.POSITIVE if rows_used and weight else weight)
            return max(products, bias) if products and bias else Sign.UNKNOWN
        case "product":
            is_square = len(node.operands) == 2 and node.operands[0] is node.operands[1]
            return max(least, Sign.NOT_NEGATIVE) if is_square else least
        case "power":
            even = node.numbers[0].numerator % 2 == 0 or node.numbers[0].denominator > 1
            return max(least, Sign.NOT_NEGATIVE) if even else least
        case "kink" if node.numbers[1] >= 0:
            return max(least, Sign.NOT_NEGATIVE)
        case "call" | "perturbed" | "either" if exact:
            return signs[0]
        case "call" if node.data in ("power", "sqrt", "square", "abs", "relu"):
            return signs[0]
        case "perturbed" if node.numbers[0] < 1 and not node.numbers[1]:
            return least
        case "pick" | "concat" | "either":
            return least
        case "exp" | "pi":
            return Sign.POSITIVE
    return Sign.UNKNOWN


def known_sign(root: Node, exact: bool) -> Sign:
    """What the shape of a graph that is defined shows of all its entries, in exact arithmetic or as it is run."""
    signs: dict[Node, Sign] = {}
    for node in tree.in_order(root):
        signs[node] = _sign(node, [signs[operand] for operand in node.operands], exact)
    # In floats, what is positive may underflow.
    return signs[root] if exact else min(signs[root], Sign.NOT_NEGATIVE)


def conditions(root: Node) -> list[tuple[Node, str]]:
    """All that exact arithmetic requires, each after those that it rests on. A `call` answers for its insides."""
    found = []
    for node in tree.written_steps(root):
        if node.operation == "affine":
            found += [each for weights in (node.data.matrix, node.data.bias) if weights for each in conditions(weights)]
        found += needs(node)
    return found
