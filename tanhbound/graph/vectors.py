"""The nodes of a graph that hold several values: constants, affine maps, picks and concatenations.

Sums, products and functions act on each entry, and an operand of size 1 stands for as many copies as are needed.
"""

from __future__ import annotations

import zlib
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from fractions import Fraction

import numpy as np

from tanhbound.arithmetic.arrays import Array
from tanhbound.graph import tree
from tanhbound.graph.tree import Node


class Table:
    """Exact numbers in a flat array: doubles, or objects that are integers, fractions or balls of radius zero."""

    __slots__ = ("_hash", "values")

    def __init__(self, values: Array) -> None:
        self.values = np.array(values, object if values.dtype == object else float).ravel()
        self._hash = len(self.values) if values.dtype == object else zlib.crc32(self.values.data)

    def __hash__(self) -> int:
        return self._hash

    def __eq__(self, other: object) -> bool:
        # It uses no global, and no method that imports one, as a weak table may call it while Python shuts down.
        if other.__class__ is not self.__class__:
            return False
        mine, theirs = self.values, other.values
        if mine.dtype.hasobject or theirs.dtype.hasobject:
            return bool(mine.tolist() == theirs.tolist())
        return bool(mine.tobytes() == theirs.tobytes())


@dataclass(frozen=True)
class Weights:
    """Two nodes that depend on no input: a matrix, row by row with a row for each output, and a bias or None."""

    matrix: Node
    bias: Node | None

    def __hash__(self) -> int:
        return hash((self.matrix.rank, self.bias.rank if self.bias else 0))


def constants(values: Array) -> Node:
    """The entries of an array, in row-major order."""
    return tree.node("constants", data=Table(values), size=values.size)


def affine(operand: Node, matrix: Node, bias: Node | None, outputs: int) -> Node:
    """matrix @ operand + bias."""
    weights = Weights(matrix, None if bias is None else spread(bias, outputs))
    return tree.node("affine", [spread(operand, matrix.size // outputs)], data=weights, size=outputs)


def dense(operand: Node, weight: Array, bias: Array | None = None) -> Node:
    """The same from arrays. The weight is outputs by inputs."""
    return affine(operand, constants(weight), None if bias is None else constants(bias), len(weight))


def pick(operand: Node, places: Iterable[int]) -> Node:
    """The entries at these places, which may repeat."""
    chosen = tuple(map(int, places))
    if chosen == tuple(range(operand.size)):
        return operand
    if operand.operation == "pick":
        return pick(operand.operands[0], (operand.data[place] for place in chosen))
    if operand.operation == "constants":
        return constants(operand.data.values[list(chosen)])
    if operand.operation == "concat":
        start = 0
        for part in operand.operands:
            if start <= min(chosen) and max(chosen) < start + part.size:
                return pick(part, (place - start for place in chosen))
            start += part.size
    return tree.node("pick", [operand], data=chosen, size=len(chosen))


def spread(operand: Node, size: int) -> Node:
    """A node of this size, from one of this size or of size 1."""
    if operand.size not in (1, size):
        raise ValueError(f"a node of size {operand.size} cannot stand for {size} values")
    return operand if operand.size == size else pick(operand, [0] * size)


def concat(parts: Sequence[Node]) -> Node:
    return parts[0] if len(parts) == 1 else tree.node("concat", parts, size=sum(part.size for part in parts))


def inputs(count: int) -> Node:
    return concat([tree.variable(axis) for axis in range(count)])


def as_number(node: Node) -> Node:
    """A table that holds one value throughout as that number, so that sums and products can simplify."""
    values = node.data.values
    return tree.number(Fraction(values[0])) if (values == values[0]).all() else node


def stacked(node: Node, values: Sequence[Array]) -> Array:
    """The arrays of a node's operands, one above another. A single row or column stands for as many as are needed."""
    columns = max(value.shape[-1] for value in values)
    shapes = ((operand.size, columns) for operand in node.operands)
    return np.concatenate(
        [v if v.shape == shape else np.broadcast_to(v, shape) for v, shape in zip(values, shapes, strict=True)]
    )


def picked(node: Node, value: Array) -> Array:
    return value if len(value) == 1 else value.take(node.data, axis=0)
