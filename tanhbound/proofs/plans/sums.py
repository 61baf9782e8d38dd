"""Expressions as sums and as products, whose coefficients are constant expressions such as π."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from fractions import Fraction
from functools import lru_cache
from typing import NamedTuple

from tanhbound.arithmetic.balls import precision
from tanhbound.graph import tree
from tanhbound.graph.balls import BALLS
from tanhbound.graph.tree import ONE, ZERO, Node

CACHED_NODES = 8192
_SIGN_BITS = 128


class Sum(NamedTuple):
    """constant + Σ coefficient·term. `terms` maps each term, which is no sum itself, to its coefficient."""

    constant: Node
    terms: Mapping[Node, Node]

    @property
    def is_linear(self) -> bool:
        return all(term.operation == "input" for term in self.terms)


def total(nodes: Iterable[Node]) -> Node:
    return tree.combination((1, node) for node in nodes)


def weighted(terms: Mapping[Node, Node]) -> Node:
    return total(times(coefficient, term) for term, coefficient in terms.items())


def times(first: Node, second: Node) -> Node:
    if first.value is not None:
        return second if first is ONE else tree.scaled(first.value, second)
    if second.value is not None:
        return times(second, first)
    return first * second if first.axes or second.axes else _merged(first, second, 1)


def sign(constant: Node) -> int:
    """1 or −1 where that is proved, and otherwise 0."""
    with precision(_SIGN_BITS):
        value = BALLS.evaluate(constant, ())
    return 1 if value > 0 else -1 if value < 0 else 0


def _constant_factors(constant: Node) -> tuple[Fraction, dict[Node, Fraction]]:
    """A constant as a rational times powers."""
    if constant.value is not None:
        return constant.value, {}
    if constant.operation == "sum" and constant.numbers[1] != 1:
        rational, powers = _constant_factors(tree.scaled(1 / constant.numbers[1], constant))
        return rational * constant.numbers[1], powers
    powers = {}
    for factor in constant.operands if constant.operation == "product" else (constant,):
        raised = factor.operation == "power"
        base = factor.operands[0] if raised else factor
        powers[base] = powers.get(base, 0) + (factor.numbers[0] if raised else Fraction(1))
    return Fraction(1), powers


@lru_cache(CACHED_NODES)
def _merged(first: Node, second: Node, side: int) -> Node:
    """first·second^side for two constants, with their common factors cancelled."""
    rational, powers = _constant_factors(first)
    other_rational, others = _constant_factors(second)
    for base, exponent in others.items():
        powers[base] = powers.get(base, 0) + side * exponent
    return tree.scaled(rational * other_rational**side, multiplied(powers))


def quotient(above: Node, below: Node) -> Node:
    """Of two constants. The second must not be zero."""
    return _merged(above, below, -1)


def _order(term: Node) -> tuple[list[int], int]:
    return sorted(term.axes), term.rank


@lru_cache(CACHED_NODES)
def as_sum(node: Node) -> Sum:
    """With constant factors multiplied in. The terms come in the order of their inputs."""
    if not node.axes:
        return Sum(node, {})
    if node.operation == "sum":
        parts = [(tree.number(weight), part) for weight, part in zip(node.numbers, (ONE, *node.operands), strict=True)]
    elif node.operation == "product" and not all(factor.axes for factor in node.operands):
        fixed = tree.product(factor for factor in node.operands if not factor.axes)
        parts = [(fixed, tree.product(factor for factor in node.operands if factor.axes))]
    else:
        return Sum(ZERO, {node: ONE})
    found: dict[Node, Node] = {}
    for weight, part in parts:
        inner = as_sum(part)
        for term, coefficient in ((ONE, inner.constant), *inner.terms.items()):
            if coefficient is not ZERO:
                added = times(weight, coefficient)
                found[term] = found[term] + added if term in found else added
    constant = found.pop(ONE, ZERO)
    return Sum(constant, {term: found[term] for term in sorted(found, key=_order) if found[term] is not ZERO})


@lru_cache(CACHED_NODES)
def direction(node: Node) -> tuple[Node, Node]:
    """(a, u) such that the node is its constant plus a·u. Nodes that differ in scale and shift share u."""
    terms = as_sum(node).terms
    scale = next(iter(terms.values()), ZERO)
    if not sign(scale):
        return ONE, weighted(terms)
    return scale, weighted({term: quotient(coefficient, scale) for term, coefficient in terms.items()})


@lru_cache(CACHED_NODES)
def as_product(node: Node) -> tuple[Node, Mapping[Node, Fraction]]:
    """(c, factors) such that the node is c·Π base^exponent. Only whole powers of products are opened."""
    if not node.axes:
        return node, {}
    if node.operation == "product":
        parts = [(factor, Fraction(1)) for factor in node.operands]
    elif node.operation == "power" and node.numbers[0].denominator == 1:
        parts = [(node.operands[0], node.numbers[0])]
    elif node.operation == "power":
        return ONE, {node.operands[0]: node.numbers[0]}
    elif node.operation == "sum" and len(node.operands) == 1 and not node.numbers[0]:
        parts = [(tree.number(node.numbers[1]), Fraction(1)), (node.operands[0], Fraction(1))]
    else:
        return ONE, {node: Fraction(1)}
    coefficient, factors = ONE, dict[Node, Fraction]()
    for part, outer in parts:
        constant, inner = as_product(part)
        coefficient = times(coefficient, tree.power(constant, outer))
        for base, exponent in inner.items():
            factors[base] = factors.get(base, 0) + outer * exponent
    return coefficient, {base: factors[base] for base in sorted(factors, key=_order) if factors[base]}


def multiplied(factors: Mapping[Node, Fraction]) -> Node:
    return tree.product(tree.power(base, exponent) for base, exponent in factors.items())


def connected(supports: Iterable[frozenset[int]]) -> list[list[int]]:
    """The places of these sets, in groups that share no member with one another."""
    groups: list[tuple[frozenset[int], list[int]]] = []
    for place, support in enumerate(supports):
        touched = [group for group in groups if group[0] & support]
        groups = [group for group in groups if not group[0] & support]
        places = sorted([place, *(other for _, others in touched for other in others)])
        groups.append((support.union(*(members for members, _ in touched)), places))
    return sorted(places for _, places in groups)
