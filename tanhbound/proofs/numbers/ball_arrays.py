"""Graphs in Arb, at many points at once. A value has a row for each entry of its node, and a column for each point."""

from __future__ import annotations

from collections.abc import Sequence
from functools import partial
from weakref import WeakKeyDictionary

import numpy as np
from flint import arb, arb_mat, ctx

from tanhbound.arithmetic.arrays import Array, array, balls, elementwise, filled, matrix
from tanhbound.arithmetic.balls import ball, magnitude, precision
from tanhbound.arithmetic.in_arb import in_arb
from tanhbound.graph import tree
from tanhbound.graph.balls import BALLS
from tanhbound.graph.derivatives import partials
from tanhbound.graph.evaluation import Algebra
from tanhbound.graph.primitives import PRIMITIVES
from tanhbound.graph.tree import Node
from tanhbound.graph.vectors import picked, stacked
from tanhbound.theory.counts import MultiIndex

_ROUGH_BITS = 64
_matrices: WeakKeyDictionary[Node, tuple[int, int, arb_mat]] = WeakKeyDictionary()
_columns: WeakKeyDictionary[Node, tuple[int, Array]] = WeakKeyDictionary()
_lost_bits: WeakKeyDictionary[Node, int] = WeakKeyDictionary()


def single(value: object) -> Array:
    return np.full((1, 1), value, object)


def _apply(node: Node, values: Array) -> Array:
    if node.operation in PRIMITIVES:
        return elementwise(in_arb(node.operation))(values)
    return elementwise(partial(BALLS.apply, node))(values)


class _BallArrays(Algebra[Array]):
    def __init__(self) -> None:
        super().__init__(lambda value: single(ball(value)), lambda: single(arb.pi()), _apply)

    def constants(self, node: Node) -> Array:
        if _columns.get(node, (0,))[0] < ctx.prec:
            _columns[node] = ctx.prec, balls(node.data.values)[:, None]
        return _columns[node][1]

    def affine(self, node: Node, value: Array, with_bias: bool) -> Array:
        image = array(self._matrix(node) * matrix(filled(value, node.operands[0].size)))
        return image + self.evaluate(node.data.bias, ()) if with_bias and node.data.bias else image

    def pick(self, node: Node, value: Array) -> Array:
        return picked(node, value)

    def concat(self, node: Node, values: Sequence[Array]) -> Array:
        return stacked(node, values)

    def _matrix(self, node: Node) -> arb_mat:
        entries = node.data.matrix
        bits, rows, found = _matrices.get(entries, (0, 0, arb_mat(0, 0)))
        if bits < ctx.prec or rows != node.size:
            doubles = entries.operation == "constants" and entries.data.values.dtype != object
            values = entries.data.values if doubles else filled(self.evaluate(entries, ()), entries.size)
            found = matrix(values.reshape(node.size, -1))
            _matrices[entries] = ctx.prec, node.size, found
        return found


BALL_ARRAYS = _BallArrays()


def partials_at(root: Node, points: Array, indices: Sequence[MultiIndex]) -> dict[MultiIndex, Array]:
    """Balls that hold each derivative of a node of size 1 at each row of balls, at Arb's current precision."""
    found = partials(BALL_ARRAYS, root, [column[None] for column in points.T], indices)
    return {index: np.broadcast_to(value[0], len(points)) for index, value in found.items()}


def _constant_bits(node: Node | None) -> int:
    if node is None:
        return 0
    with precision(_ROUGH_BITS):
        values = node.data.values if node.operation == "constants" else BALL_ARRAYS.evaluate(node, ())
        largest = ball(np.abs(values).max())
        return magnitude(largest) if largest.is_finite() else 0


def lost_bits(root: Node) -> int:
    """Roughly the bits that a graph's affine maps can lose. It picks a precision, and no bound rests on it."""
    for node in tree.in_order(root) if root not in _lost_bits else ():
        if node not in _lost_bits:
            own = 0
            if node.operation == "affine":
                terms = _constant_bits(node.data.matrix) + node.operands[0].size.bit_length()
                own = max(0, terms, _constant_bits(node.data.bias))
            _lost_bits[node] = own + max((_lost_bits[operand] for operand in node.operands), default=0)
    return _lost_bits[root]
