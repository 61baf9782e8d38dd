"""Cancels the factor that makes a quotient such as sin(x)/x, or x/(exp(x) − 1), singular at a point."""

from __future__ import annotations

import math
from collections import Counter
from fractions import Fraction

from tanhbound.graph import tree
from tanhbound.graph.primitives import function, special_function
from tanhbound.graph.tree import Node

_HALF = Fraction(1, 2)


def _with_its_zero(node: Node) -> Node | None:
    """The same function, as a multiple of the operand at which it vanishes."""
    family, _, order = node.operation.partition(":")
    terms = {part: weight for weight, part in tree.terms_of(node)} if node.operation == "sum" else {}
    part = node.operands[0] if node.operands else node
    u = part.operands[0] if terms and part.operands else part
    if family == "sin":
        return u * special_function("sinc", 0, u)
    if family == "tanh":
        return function("sinh", u) * function("sech", u)
    if family in ("bessel_j", "bessel_i") and order.isdigit() and (whole := int(order)):
        lower, higher = (special_function(family, whole + step, u) for step in (-1, 1))
        return tree.scaled(Fraction(1, 2 * whole), u * (lower + higher if family == "bessel_j" else lower - higher))
    if terms and part.operation == "cos" and node is tree.scaled(terms[part], part - tree.ONE):
        return tree.scaled(-2 * terms[part], tree.power(function("sin", tree.scaled(_HALF, u)), 2))
    if terms and part.operation == "exp":
        for lower, gap in ((tree.ONE, u), (function("exp", tree.scaled(-1, u)), tree.scaled(2, u))):
            if node is tree.scaled(terms[part], part - lower):
                return tree.scaled(terms[part], lower * gap * special_function("exprel", 0, gap))
    return None


def _factors(node: Node) -> tuple[Fraction, Counter[Node]]:
    """A number, and how often each other factor occurs. A sum has 1 as its first weight."""
    if node.value is not None:
        return node.value, Counter()
    if node.operation == "sum" and (lead := node.numbers[1]) != 1:
        scale, found = _factors(tree.scaled(1 / lead, node))
        return lead * scale, found
    if node.operation == "product":
        parts = list(map(_factors, node.operands))
        return math.prod((scale for scale, _ in parts), start=Fraction(1)), sum((each for _, each in parts), Counter())
    if node.operation == "power" and node.numbers[0].denominator == 1 and (times := int(node.numbers[0])) > 0:
        scale, found = _factors(node.operands[0])
        return scale**times, Counter({part: count * times for part, count in found.items()})
    return _factors(other) if (other := _with_its_zero(node)) else (Fraction(1), Counter([node]))


def cancelled(top: Node, bottom: Node) -> tuple[Node, Node] | None:
    """The two without their common factors, if they are seen to have any that depends on an input."""
    if not top.axes & bottom.axes:
        return None
    parts = _factors(top), _factors(bottom)
    common = parts[0][1] & parts[1][1]
    if not any(each.axes for each in common):
        return None
    first, second = (
        tree.scaled(scale, tree.product(tree.power(*each) for each in (factors - common).items()))
        for scale, factors in parts
    )
    return first, second
