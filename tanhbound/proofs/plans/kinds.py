"""The kinds of block, and the neurons that each needs. `docs/proofs/composed.md` proves the counts."""

from __future__ import annotations

import math
from enum import StrEnum
from functools import lru_cache
from typing import NamedTuple

from flint import fmpq_mat

from tanhbound.arithmetic.balls import rational
from tanhbound.graph import tree
from tanhbound.graph.primitives import function
from tanhbound.graph.tree import ONE, ZERO, Node
from tanhbound.proofs.plans.sums import CACHED_NODES, as_product, as_sum, quotient, sign, times
from tanhbound.theory.counts import narrow_width
from tanhbound.theory.stacked import Steps, best_steps, stacked_widths

FIRST, SECOND = tree.variable(0), tree.variable(1)


class Kind(StrEnum):
    """Only the last two have an error that does not vanish: they imitate a polynomial near their function."""

    CARRY = "carried"
    TANH = "tanh"
    EXP = "exponential"
    BELL = "difference quotient of tanh"
    TIMES_EXP = "difference quotient of an exponential"
    TIMES_BELL = "difference quotient of tanh, along a form"
    QUADRATIC = "quadratic"
    PRODUCT = "product"
    KINK = "kink"
    NARROW = "narrow"
    STACKED = "stacked"

    @property
    def layers(self) -> int:
        return 2 if self in (Kind.KINK, Kind.STACKED) else 1

    @property
    def is_polynomial(self) -> bool:
        return self in (Kind.NARROW, Kind.STACKED)


class Fixed(NamedTuple):
    """A kind that always has the same function."""

    function: Node
    neurons: int


FIXED = {
    Kind.CARRY: Fixed(FIRST, 1),
    Kind.TANH: Fixed(function("tanh", FIRST), 1),
    Kind.EXP: Fixed(function("exp", FIRST), 1),
    Kind.BELL: Fixed(tree.power(function("sech", FIRST), 2), 2),
    Kind.TIMES_EXP: Fixed(SECOND * function("exp", FIRST), 2),
    Kind.TIMES_BELL: Fixed(SECOND * tree.power(function("sech", FIRST), 2), 2),
}


def product_node(count: int) -> Node:
    return tree.product(map(tree.variable, range(count)))


def product_width(count: int) -> int:
    return 3 if count == 2 else 1 << (count - 1)


@lru_cache(CACHED_NODES)
def top_part(quadratic: Node) -> tuple[Node, dict[tuple[int, int], Node]]:
    """(c, H) such that the second derivatives are c·H. H has no zero entries, and is rational if a c makes it so."""
    entries: dict[tuple[int, int], Node] = {}
    for term, outer in as_sum(quadratic).terms.items():
        if term.operation == "input":
            continue
        coefficient, factors = as_product(term)
        first, second = (as_sum(base).terms for base, exponent in factors.items() for _ in range(int(exponent)))
        for one, one_weight in first.items():
            for other, other_weight in second.items():
                weight = times(times(outer, coefficient), times(one_weight, other_weight))
                (row,), (column,) = one.axes, other.axes
                for place in ((row, column), (column, row)):
                    entries[place] = entries.get(place, ZERO) + weight
    scale = next((entry for entry in entries.values() if sign(entry)), ONE)
    return scale, {place: quotient(entry, scale) for place, entry in entries.items() if entry is not ZERO}


@lru_cache(CACHED_NODES)
def squares(quadratic: Node) -> int:
    """At least the rank of the top part."""
    entries = top_part(quadratic)[1]
    rows = sorted({row for row, _ in entries})
    if any(entry.value is None for entry in entries.values()):
        return len(rows)
    values = [rational(entries.get((row, column), ZERO).numbers[0]) for row in rows for column in rows]
    return int(fmpq_mat(len(rows), len(rows), values).rank())


def block_steps(forms: int, degree: int) -> Steps:
    """Steps of least width. For one form, neither layer narrows as the degree rises, so no plan does."""
    if forms > 1 or degree == 0:
        return best_steps(forms, degree)
    pairs = math.isqrt(degree // 2)
    while pairs * (2 * pairs + 1) < degree:
        pairs += 1
    return (max(2 * pairs - 1, -(-degree // pairs)),)


@lru_cache(CACHED_NODES)
def block_widths(kind: Kind, block_function: Node, forms: int, degree: int) -> tuple[int, ...]:
    """The neurons in each of a block's layers. Only a polynomial's depend on the degree."""
    match kind:
        case Kind.QUADRATIC:
            return (squares(block_function) + 1,)
        case Kind.PRODUCT:
            return (product_width(forms),)
        case Kind.KINK:
            return 2, product_width(int(block_function.numbers[0]) + 1)
        case Kind.NARROW:
            return (narrow_width(forms, degree),)
        case Kind.STACKED:
            return stacked_widths(block_steps(forms, degree), degree)
    return (FIXED[kind].neurons,)
