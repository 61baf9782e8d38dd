"""Writes an expression as a function of a few of its own parts, its cores: exp(−r²)(1 − r²) has the core r²."""

from __future__ import annotations

import math
from collections.abc import Iterator, Mapping, Sequence
from fractions import Fraction
from functools import cache, lru_cache

from tanhbound.graph import tree
from tanhbound.graph.rewriting import substituted
from tanhbound.graph.tree import ONE, Node
from tanhbound.proofs.plans.sums import (
    CACHED_NODES,
    as_product,
    as_sum,
    direction,
    multiplied,
    quotient,
    sign,
    times,
    total,
    weighted,
)

# Of a deeply nested expression, only this many of the outermost cores are kept, and of the innermost.
_CORES_AT_EACH_END = 3


class _OutsideCoresError(Exception):
    """An input is reached other than through a core."""


def _multiple(terms: Mapping[Node, Node], core: Node) -> Node | None:
    """The a for which the terms include all of a·core."""
    own = as_sum(core).terms
    if not own.keys() <= terms.keys():
        return None
    first = next(iter(own))
    if own[first] is not ONE or not sign(terms[first]):
        return None
    return terms[first] if all(quotient(terms[term], terms[first]) is own[term] for term in own) else None


def _whole_power(factors: Mapping[Node, Fraction], own: Mapping[Node, Fraction]) -> Fraction | None:
    """The whole n for which the factors include the n-th power of a core's own."""
    ratios = {factors.get(base, 0) / exponent for base, exponent in own.items()}
    ratio = ratios.pop()
    return ratio if ratio and ratio.denominator == 1 and not ratios else None


def with_operand(node: Node, operand: Node) -> Node:
    """The function that a node of one operand applies, applied to another."""
    return substituted(tree.node(node.operation, [tree.variable(0)], node.numbers), [operand])


def in_terms_of(root: Node, cores: Sequence[Node]) -> Node | None:
    """A function g with root = g(cores), or None if none is found. Each core is a `direction`."""

    @cache
    def of_sum(node: Node) -> Node:
        constant, terms = as_sum(node)
        parts = [constant]
        # The terms are not copied: most cores fail at the first term left, and a sum may have thousands of each.
        taken: set[Node] = set()
        for place, core in enumerate(cores):
            own = as_sum(core).terms
            if taken.isdisjoint(own) and (multiple := _multiple(terms, core)) is not None:
                parts.append(times(multiple, tree.variable(place)))
                taken.update(own)
        rest = (times(coefficient, of_term(term)) for term, coefficient in terms.items() if term not in taken)
        return total([*parts, *rest])

    def of_term(term: Node) -> Node:
        if term.operation == "input":
            raise _OutsideCoresError
        if term.operation not in ("product", "power"):
            return with_operand(term, of_sum(term.operands[0]))
        coefficient, factors = as_product(term)
        parts, rest = [coefficient], dict(factors)
        for place, core in enumerate(cores):
            own_coefficient, own = as_product(core)
            if own and own_coefficient is ONE and (exponent := _whole_power(rest, own)):
                parts.append(tree.power(tree.variable(place), exponent))
                rest = {base: power for base, power in rest.items() if base not in own}
        return tree.product([*parts, *(tree.power(of_sum(base), power) for base, power in rest.items())])

    try:
        return of_sum(root)
    except _OutsideCoresError:
        return None


def _next_inward(node: Node) -> Iterator[Node]:
    """The directions one step inside a direction."""
    terms = as_sum(node).terms
    if node not in terms:
        yield from terms
    elif node.operation in ("product", "power"):
        factors = as_product(node)[1]
        whole = all(exponent.denominator == 1 for exponent in factors.values())
        if whole and (common := math.gcd(*map(int, factors.values()))) > 1:
            yield direction(multiplied({base: exponent / common for base, exponent in factors.items()}))[1]
        for base, exponent in factors.items():
            if exponent % 2 == 0 and tree.power(base, 2) is not node:
                yield direction(tree.power(base, 2))[1]
            yield direction(base)[1]
    else:
        yield from (direction(operand)[1] for operand in node.operands)


@lru_cache(CACHED_NODES)
def single_cores(node: Node) -> Mapping[Node, Node]:
    """For each u strictly inside the node of which it is a function alone, that function. The outermost is first."""
    own = direction(node)[1]
    inner = [part for part in _next_inward(own) if part.axes == node.axes and part is not own]
    tried = dict.fromkeys(core for part in inner for core in (part, *single_cores(part)))
    found = {core: function for core in tried if (function := in_terms_of(node, [core])) is not None}
    kept = sorted(found, key=lambda core: -len(tree.in_order(core)))
    return {core: found[core] for core in kept[:_CORES_AT_EACH_END] + kept[-_CORES_AT_EACH_END:]}


def innermost_core(node: Node) -> Node:
    return [direction(node)[1], *single_cores(node)][-1]


@lru_cache(CACHED_NODES)
def linear_cores(node: Node) -> tuple[Node, ...]:
    """The directions of the linear forms through which the inputs enter."""
    terms = as_sum(node).terms
    linear = {term: coefficient for term, coefficient in terms.items() if term.operation == "input"}
    found = [direction(weighted(linear))[1]] if linear else []
    found += [core for term in terms for operand in term.operands for core in linear_cores(operand)]
    return tuple(dict.fromkeys(core for core in found if core.axes))
