"""What must hold of the values inside a graph for it to be defined."""

from __future__ import annotations

from tanhbound.formulas import tree
from tanhbound.formulas.primitives import DEFINITIONS, NONNEGATIVE, NONZERO, POSITIVE, PRIMITIVES
from tanhbound.formulas.tree import Node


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


def never_negative(root: Node) -> bool:
    """Whether the graph's shape alone shows that. It then holds in IEEE arithmetic too."""
    known: set[Node] = set()
    for node in tree.in_order(root):
        inherited = all(operand in known for operand in node.operands)
        match node.operation:
            case "number" | "sum":
                holds = inherited and min(node.numbers) >= 0
            case "constants":
                holds = bool((node.data.values >= 0).all())
            case "affine":
                holds = inherited and all(never_negative(each) for each in (node.data.matrix, node.data.bias) if each)
            case "product":
                holds = inherited or (len(node.operands) == 2 and node.operands[0] is node.operands[1])
            case "power":
                holds = inherited or node.numbers[0].numerator % 2 == 0 or node.numbers[0].denominator > 1
            case "kink":
                holds = node.numbers[1] >= 0
            case "call":
                holds = node.data in ("power", "sqrt", "square", "abs", "relu") and node.operands[0] in known
            case "perturbed":
                holds = inherited and node.numbers[0] < 1 and not node.numbers[1]
            case "pick" | "concat" | "either":
                holds = inherited
            case _:
                holds = node.operation in ("exp", "pi")
        if holds:
            known.add(node)
    return root in known


def conditions(root: Node) -> list[tuple[Node, str]]:
    """All that the graph requires, each after those that it rests on. A `call` answers for its own insides."""
    steps = tree.in_order(root)
    reached = {root}
    for node in reversed(steps):
        if node in reached:
            reached.update(node.operands[1:] if node.operation == "call" else node.operands)
    found = []
    for node in filter(reached.__contains__, steps):
        if node.operation == "affine":
            found += [each for weights in (node.data.matrix, node.data.bias) if weights for each in conditions(weights)]
        found += needs(node)
    return found
