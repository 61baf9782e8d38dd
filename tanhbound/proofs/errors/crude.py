"""A quick, crude bound on the whole box, for when time runs out before every piece has one."""

from __future__ import annotations

import math
from collections.abc import Sequence
from fractions import Fraction
from functools import reduce

import numpy as np
from flint import arb

from tanhbound.analysis.intervals import INTERVALS, Interval, UnboundedError
from tanhbound.analysis.subdivision import Subdivision
from tanhbound.arithmetic.balls import ball, precision, rational
from tanhbound.graph import tree
from tanhbound.graph.derivatives import partials
from tanhbound.graph.evaluation import Algebra
from tanhbound.graph.rewriting import rebuilt
from tanhbound.graph.tree import Node
from tanhbound.proofs.numbers.pieces import Frame, Pieces

_MOST_SPLITS = 99


def _up_to(size: arb) -> Interval:
    return Interval(-size, size)


class _Hulls(Algebra[Interval]):
    """One interval for all the entries of a node."""

    def __init__(self) -> None:
        super().__init__(INTERVALS.number, INTERVALS.pi, INTERVALS.apply)

    def constants(self, node: Node) -> Interval:
        return Interval(ball(np.min(node.data.values)), ball(np.max(node.data.values)))

    def affine(self, node: Node, value: Interval, with_bias: bool) -> Interval:
        size = self.evaluate(node.data.matrix, ()).largest_size() * value.largest_size() * node.operands[0].size
        return _up_to(size) + self.evaluate(node.data.bias, ()) if with_bias and node.data.bias else _up_to(size)

    def pick(self, node: Node, value: Interval) -> Interval:
        return value

    def concat(self, node: Node, values: Sequence[Interval]) -> Interval:
        return reduce(Interval.hull, values)


def _along_a_line(root: Node, dimension: int) -> Node:
    """The root at x + s·v, as a function of s, then x, then v."""

    def moved(node: Node, operands: list[Node]) -> Node | None:
        if node.operation != "input":
            return None
        axis = int(node.numbers[0])
        return tree.variable(1 + axis) + tree.variable(0) * tree.variable(1 + dimension + axis)

    return rebuilt(root, moved)


def crude_bounds(root: Node, frame: Frame, order: int) -> list[arb] | None:
    """For each order up to this one, a bound on all the partial derivatives. None if a pole may be near.

    It bounds the derivatives along every v in [−1, 1]^d. By polarisation, a mixed one of order m is at most
    m^m/m! times as large.
    """
    line, hulls = _along_a_line(root, frame.dimension), _Hulls()
    orders = [(m,) for m in range(order + 1)]

    def examine(piece: Pieces) -> list[arb] | None:
        directions = [Interval(rational(-1), rational(1))] * frame.dimension
        try:
            found = partials(hulls, line, [hulls.number(Fraction(0)), *frame.intervals(piece), *directions], orders)
            return [value.largest_size() for value in found.values()]
        except UnboundedError:
            return None

    with precision(frame.bits):
        pieces, splits = Subdivision([Pieces.whole(frame.dimension)], examine), 0
        while (piece := pieces.unsettled()) is not None:
            splits += 1
            if splits > _MOST_SPLITS or not piece.divisible().all():
                return None
            pieces.split(piece.split(piece.half.argmax(axis=1)).take(np.array([side])) for side in (0, 1))
        bounds = map(max, zip(*pieces.findings(), strict=True))
        return [(bound * m**m / math.factorial(m)).abs_upper() for m, bound in enumerate(bounds)]
