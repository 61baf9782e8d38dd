"""Partial derivatives of a formula, in any kind of number, by Leibniz's rule."""

from __future__ import annotations

import math
from collections.abc import Mapping, Sequence
from fractions import Fraction
from functools import lru_cache
from itertools import product

from tanhbound.formulas import tree
from tanhbound.formulas.evaluation import Algebra, Value
from tanhbound.formulas.tree import Node
from tanhbound.theory.counts import MultiIndex


def slope(node: Node) -> Node:
    """g′(u), for a node g(u) of one operand."""
    inner = node.operands[0]
    match node.operation, *node.numbers:
        case ("exp",):
            return node
        case ("log",):
            return tree.power(inner, -1)
        case ("sin",):
            return tree.function("cos", inner)
        case ("cos",):
            return tree.scaled(-1, tree.function("sin", inner))
        case ("tanh",):
            return tree.power(tree.function("sech", inner), 2)
        case ("sech",):
            return tree.scaled(-1, tree.product([node, tree.function("tanh", inner)]))
        case ("atan",):
            return tree.power(tree.combination([(1, tree.ONE), (1, tree.power(inner, 2))]), -1)
        case ("erf",):
            bell = tree.function("exp", tree.scaled(-1, tree.power(inner, 2)))
            return tree.product([tree.number(2), tree.power(tree.PI, Fraction(-1, 2)), bell])
        case "power", Fraction() as exponent:
            return tree.scaled(exponent, tree.power(inner, exponent - 1))
        case "kink", Fraction() as exponent, Fraction() as left if exponent:
            return tree.scaled(exponent, tree.kink(inner, exponent - 1, -left))
    return tree.jump(inner)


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
def _plan(root: Node, order: int) -> list[tuple[Node, int, Node | None]]:
    """Each node that is needed, the order to which it is, and its slope."""
    orders: dict[Node, int] = {}
    slopes: dict[Node, Node] = {}
    stack = [(root, order)]
    while stack:
        node, needed = stack.pop()
        if orders.get(node, -1) < needed:
            orders[node] = needed
            stack += [(operand, needed) for operand in node.operands]
            if needed and node.axes and node.operation not in ("input", "sum", "product"):
                slopes[node] = slope(node)
                stack.append((slopes[node], needed - 1))
    return [(node, orders[node], slopes.get(node)) for node in tree.in_order(*orders)]


def partials(
    algebra: Algebra[Value], root: Node, inputs: Sequence[Value], indices: Sequence[MultiIndex]
) -> dict[MultiIndex, Value]:
    """The derivatives of these multi-indices, which come lowest first and with all those below them."""
    zero, plan = indices[0], _plan(root, sum(indices[-1]))
    jets: dict[Node, dict[MultiIndex, Value]] = {}
    # For each product: the derivatives of its first factor, of its first two, and so on.
    prefixes: dict[Node, list[dict[MultiIndex, Value]]] = {}
    for node, needed, _ in plan:
        values = [jets[operand][zero] for operand in node.operands]
        if node.operation == "product" and needed:
            prefixes[node] = [jets[node.operands[0]]]
            for value in values[1:]:
                prefixes[node].append({zero: prefixes[node][-1][zero] * value})
            jets[node] = prefixes[node][-1]
        else:
            jets[node] = {zero: algebra.step(node, values, inputs)}
    for index in indices[1:]:
        axes, order = {axis for axis, count in enumerate(index) if count}, sum(index)
        for node, needed, outer in plan:
            if order > needed or not axes <= node.axes:
                continue
            found = None
            if outer is not None:
                found = leibniz(algebra, index, jets[outer], jets[node.operands[0]], chained=True)
            elif node.operation == "sum":
                weighted = zip(node.numbers[1:], node.operands, strict=True)
                terms = [(weight, jets[operand][index]) for weight, operand in weighted if index in jets[operand]]
                found = algebra.weighted_sum(terms) if terms else None
            elif node.operation == "product":
                for before, after, factor in zip(prefixes[node], prefixes[node][1:], node.operands[1:], strict=False):
                    if (found := leibniz(algebra, index, before, jets[factor])) is not None:
                        after[index] = found
            elif order == 1:
                found = algebra.number(Fraction(1))
            if found is not None:
                jets[node][index] = found
    return {index: jets[root][index] if index in jets[root] else algebra.number(Fraction(0)) for index in indices}
