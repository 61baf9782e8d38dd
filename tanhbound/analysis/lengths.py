"""Roots of sums of squares. The length of a vector is Lipschitz, though the square root is not."""

from __future__ import annotations

import math
from fractions import Fraction
from typing import NamedTuple

from tanhbound.graph import tree
from tanhbound.graph.balls import BALLS
from tanhbound.graph.tree import Node


class Length(NamedTuple):
    """|v|^exponent, for the vector v whose entries are √weight·part, with one more that is constant."""

    weights: tuple[Fraction, ...]
    parts: tuple[Node, ...]
    exponent: Fraction


def _square_root(term: Node) -> Node | None:
    """A node whose square is the term, and which is as smooth, if the term's form shows one."""
    if not term.axes:
        return tree.power(term, Fraction(1, 2)) if BALLS.evaluate(term, ()) > 0 else None
    if term.operation == "power" and term.numbers[0] % 2 == 0:
        return tree.power(term.operands[0], term.numbers[0] / 2)
    if term.operation == "kink" and term.numbers[0] % 2 == 0 and term.numbers[0] > 0 and term.numbers[1] == 0:
        return tree.kink(term.operands[0], term.numbers[0] / 2, 0)
    if term.operation == "product":
        roots = [root for root in map(_square_root, term.operands) if root]
        return tree.product(roots) if len(roots) == len(term.operands) else None
    return None


def as_length(kink: Node) -> Length | None:
    """A kink of a sum of squares, as a power of a length."""
    inner = kink.operands[0]
    constant, *weights = inner.numbers if inner.operation == "sum" else (Fraction(0), Fraction(1))
    if kink.operation != "kink" or constant < 0 or min(weights) < 0:
        return None
    parts = [part for part in map(_square_root, inner.operands if inner.operation == "sum" else [inner]) if part]
    return Length(tuple(weights), tuple(parts), 2 * kink.numbers[0]) if len(parts) == len(weights) else None


def kink_smoothness(kink: Node) -> int:
    """The last order at which this kink has bounded derivatives, if what it acts on has."""
    if not (length := as_length(kink)):
        return math.floor(kink.numbers[0])
    inner = (node for node in tree.in_order(*length.parts) if node.operation == "kink" and node.axes)
    return min([math.floor(length.exponent), *map(kink_smoothness, inner)])
