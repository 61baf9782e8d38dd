"""Partial derivatives of a graph, in any kind of number, by Leibniz's rule."""

from __future__ import annotations

import math
from collections.abc import Mapping, Sequence
from fractions import Fraction
from functools import lru_cache
from itertools import product

from tanhbound.deadlines import check_time
from tanhbound.graph import tree
from tanhbound.graph.evaluation import Algebra, Value
from tanhbound.graph.primitives import DEFINITIONS, PRIMITIVES, function
from tanhbound.graph.rewriting import substituted
from tanhbound.graph.tree import Node
from tanhbound.theory.counts import MultiIndex

_LINEAR = ("sum", "affine", "pick", "concat", "perturbed", "either")


def slope(node: Node) -> Node:
    """g′(u), for a node g(u) whose last operand is u."""
    inner = node.operands[-1]
    match node.operation, *node.numbers:
        case "power" | "call", Fraction() as exponent:
            return tree.scaled(exponent, tree.power(inner, exponent - 1))
        case "kink", Fraction() as exponent, Fraction() as left if exponent:
            return tree.scaled(exponent, tree.kink(inner, exponent - 1, -left))
        case ("kink", _, _) | ("jump",):
            return tree.jump(inner)
        case ("call",) if stated := DEFINITIONS[node.data].slope:
            return stated(inner)
        case ("call",):
            return substituted(derivative(function(node.data, tree.variable(0)), (1,)), [inner])
    return PRIMITIVES[node.operation].slope(inner, node)


@lru_cache(maxsize=4096)
def _splits(index: MultiIndex, chained: bool) -> list[tuple[int, MultiIndex, MultiIndex]]:
    own = list(index)
    if chained:
        own[next(axis for axis, count in enumerate(index) if count)] -= 1
    return [
        (math.prod(map(math.comb, own, part)), part, tuple(map(int.__sub__, index, part)))
        for part in product(*(range(count + 1) for count in own))
    ]


def leibniz(
    algebra: Algebra[Value],
    index: MultiIndex,
    first: Mapping[MultiIndex, Value],
    second: Mapping[MultiIndex, Value],
    chained: bool = False,
) -> Value | None:
    """A derivative of a product, or None for zero. Derivatives that are absent are zero.

    If `chained`, it is that of g(u), from the derivatives of g′(u) and of u.
    """
    terms = [
        (count, first[part] * second[rest])
        for count, part, rest in _splits(index, chained)
        if part in first and rest in second
    ]
    return algebra.weighted_sum(terms) if terms else None


@lru_cache(maxsize=64)
def plan(root: Node, order: int) -> list[tuple[Node, int, Node | None]]:
    """Each node that derivatives of this order need, the order to which they do, and its slope if it has one."""
    orders: dict[Node, int] = {}
    slopes: dict[Node, Node] = {}
    stack = [(root, order)]
    while stack:
        node, needed = stack.pop()
        if orders.get(node, -1) >= needed:
            continue
        orders[node] = needed
        if needed and node.axes and node.operation not in ("input", "product", *_LINEAR):
            slopes[node] = slope(node)
            stack += [(node.operands[0], 0), (node.operands[-1], needed), (slopes[node], needed - 1)]
        else:
            stack += [(operand, needed) for operand in node.operands]
    return [(node, orders[node], slopes.get(node)) for node in tree.in_order(*orders)]


def _linear_image(algebra: Algebra[Value], node: Node, parts: Sequence[Value | None]) -> Value | None:
    """The derivative of a node that is linear in its operands, from theirs. None stands for zero."""
    if all(part is None for part in parts):
        return None
    if node.operation == "sum":
        weighted = zip(node.numbers[1:], parts, strict=True)
        return algebra.weighted_sum([(weight, part) for weight, part in weighted if part is not None])
    filled = [algebra.number(Fraction(0)) if part is None else part for part in parts]
    if node.operation == "affine":
        return algebra.affine(node, filled[0], with_bias=False)
    return algebra.step(node, filled, ())


def partials(
    algebra: Algebra[Value],
    root: Node,
    inputs: Sequence[Value],
    indices: Sequence[MultiIndex],
    values: Mapping[Node, Value] | None = None,
) -> dict[MultiIndex, Value]:
    """The derivatives of these multi-indices, which come lowest first and with all those below them.

    `values` may hold the nodes' own values, where they are known already.
    """
    zero, steps = indices[0], plan(root, sum(indices[-1]))
    jets: dict[Node, dict[MultiIndex, Value]] = {}
    # For each product: the derivatives of its first factor, of its first two, and so on.
    prefixes: dict[Node, list[dict[MultiIndex, Value]]] = {}
    for node, needed, _ in steps:
        operands = [jets[operand][zero] for operand in node.operands]
        if node.operation == "product" and needed:
            prefixes[node] = [jets[node.operands[0]]]
            for operand in operands[1:]:
                prefixes[node].append({zero: prefixes[node][-1][zero] * operand})
            jets[node] = prefixes[node][-1]
        else:
            jets[node] = {zero: values[node] if values else algebra.step(node, operands, inputs)}
    for index in indices[1:]:
        axes, order = {axis for axis, count in enumerate(index) if count}, sum(index)
        for node, needed, outer in steps:
            if order > needed or not axes <= node.axes:
                continue
            check_time()
            found = None
            if outer is not None:
                found = leibniz(algebra, index, jets[outer], jets[node.operands[-1]], chained=True)
            elif node.operation in _LINEAR:
                found = _linear_image(algebra, node, [jets[operand].get(index) for operand in node.operands])
            elif node.operation == "product":
                for before, after, factor in zip(prefixes[node], prefixes[node][1:], node.operands[1:], strict=False):
                    if (found := leibniz(algebra, index, before, jets[factor])) is not None:
                        after[index] = found
            elif order == 1:
                found = algebra.number(Fraction(1))
            if found is not None:
                jets[node][index] = found
    return {index: jets[root][index] if index in jets[root] else algebra.number(Fraction(0)) for index in indices}


def indices_below(*indices: MultiIndex) -> list[MultiIndex]:
    """The multi-indices that these derivatives rest on, themselves included, with the lowest first."""
    below = (each for index in indices for each in product(*(range(count + 1) for count in index)))
    return sorted(dict.fromkeys(below), key=sum)


class _Graphs(Algebra[Node]):
    """Numbers that are graphs themselves."""

    def __init__(self) -> None:
        super().__init__(tree.number, lambda: tree.PI, lambda node, value: node)

    def weighted_sum(self, terms: Sequence[tuple[Fraction | int, Node]]) -> Node:
        return tree.combination(terms)

    def affine(self, node: Node, value: Node, with_bias: bool) -> Node:
        from tanhbound.graph import vectors  # Loads NumPy, which a formula never needs.

        return vectors.affine(value, node.data.matrix, node.data.bias if with_bias else None, node.size)

    def pick(self, node: Node, value: Node) -> Node:
        from tanhbound.graph import vectors

        return value if value.size == 1 else vectors.pick(value, node.data)

    def concat(self, node: Node, values: Sequence[Node]) -> Node:
        from tanhbound.graph import vectors

        return vectors.concat([vectors.spread(new, old.size) for new, old in zip(values, node.operands, strict=True)])


def derivative(root: Node, index: MultiIndex) -> Node:
    """One partial derivative as a graph, which shares nodes with the root. Its size is the root's, or 1."""
    themselves = {node: node for node, _, _ in plan(root, sum(index))}
    return partials(_Graphs(), root, (), indices_below(index), themselves)[index]


def has_jumps(root: Node, order: int) -> bool:
    """Whether a derivative of this order may be unbounded at a kink."""
    return any(node.operation == "jump" for node, _, _ in plan(root, order))
