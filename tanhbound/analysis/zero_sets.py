"""Reads a formula's shape: its degree, and whether it has the same zeros as another."""

from __future__ import annotations

from fractions import Fraction
from functools import lru_cache
from itertools import combinations_with_replacement

from tanhbound.graph import tree
from tanhbound.graph.derivatives import derivative
from tanhbound.graph.rewriting import substituted
from tanhbound.graph.tree import Node

_FEW_AXES = 12


def polynomial_degree(root: Node) -> int | None:
    degrees: dict[Node, int] = {}
    for node in tree.in_order(root):
        parts = [degrees[operand] for operand in node.operands]
        if not node.axes or node.operation == "input":
            degrees[node] = len(node.axes)
        elif node.operation in ("sum", "product"):
            degrees[node] = max(parts) if node.operation == "sum" else sum(parts)
        elif is_monomial(node):
            degrees[node] = parts[0] * int(node.numbers[0])
        else:
            return None
    return degrees[root]


def is_monomial(node: Node) -> bool:
    return node.operation == "power" and node.numbers[0].denominator == 1 and node.numbers[0] > 0


def quadratic_terms(node: Node) -> dict[tuple[int, ...], Node] | None:
    """If it is of degree two at most: for each product of inputs that it has, listed by their axes, a constant."""
    if (degree := polynomial_degree(node)) is None or degree > 2:
        return None
    count, terms = max(node.axes, default=0) + 1, {}
    for axes in (each for size in range(3) for each in combinations_with_replacement(sorted(node.axes), size)):
        value = substituted(derivative(node, tuple(map(axes.count, range(count)))), [tree.ZERO] * count)
        terms[axes] = tree.scaled(Fraction(1, 1 + len(axes) - len(set(axes))), value)
    return {axes: value for axes, value in terms.items() if value is not tree.ZERO}


@lru_cache(maxsize=1024)
def _weights(node: Node) -> dict[tuple[tuple[int, ...], Node], Fraction]:
    terms = (quadratic_terms(node) if len(node.axes) <= _FEW_AXES else None) or {(): node}
    return {(axes, part): weight for axes, value in terms.items() for weight, part in tree.terms_of(value) if weight}


def same_side(first: Node, second: Node) -> int:
    """1 if one is seen to be a positive multiple of the other, −1 if a negative one, and else 0."""
    own, other = _weights(first), _weights(second)
    ratios = {own[key] / other[key] for key in own} if own.keys() == other.keys() else set()
    return 0 if len(ratios) != 1 else 1 if min(ratios) > 0 else -1
