"""Graphs in plain float64. Nothing here is certified: it serves users who call a model.

A value has a row for each entry of its node, and a column for each point.
"""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence

import numpy as np
from numpy.typing import ArrayLike

from tanhbound.arithmetic.arrays import Floats, floats, nearest_float
from tanhbound.graph.evaluation import Algebra
from tanhbound.graph.tree import Node

_NOT_IN_NUMPY: dict[str, Callable[[Floats], Floats]] = {
    "erf": np.vectorize(math.erf, otypes=[float]),
    "sech": lambda u: 1 / np.cosh(u),
}
# Their definitions overflow, or cancel, where the functions do not.
_STEADIER: dict[str, Callable[[Floats], Floats]] = {
    "softplus": lambda u: np.logaddexp(0, u),
    "mish": lambda u: u * np.tanh(np.logaddexp(0, u)),
}


def _apply(node: Node, value: Floats) -> Floats:
    if node.operation == "power":
        return value ** float(node.numbers[0])
    if node.operation == "kink":
        exponent, left = map(float, node.numbers)
        return np.asarray(np.where(value < 0, -left, 1) * np.sign(value) * np.abs(value) ** exponent)
    function: Callable[[Floats], Floats] = _NOT_IN_NUMPY.get(node.operation) or getattr(np, node.operation)
    return function(value)


def _filled(value: Floats, rows: int) -> Floats:
    return value if len(value) == rows else np.broadcast_to(value, (rows, value.shape[1]))


class _Floats(Algebra[Floats]):
    def __init__(self) -> None:
        super().__init__(lambda value: np.full((1, 1), nearest_float(value)), lambda: np.full((1, 1), np.pi), _apply)

    def constants(self, node: Node) -> Floats:
        return floats(node.data.values)[:, None]

    def affine(self, node: Node, value: Floats, with_bias: bool) -> Floats:
        matrix = constant_values(node.data.matrix).reshape(node.size, -1)
        image = matrix @ _filled(value, matrix.shape[1])
        return image + constant_values(node.data.bias)[:, None] if with_bias and node.data.bias else image

    def pick(self, node: Node, value: Floats) -> Floats:
        return value if len(value) == 1 else value.take(node.data, axis=0)

    def concat(self, node: Node, values: Sequence[Floats]) -> Floats:
        columns = max(value.shape[1] for value in values)
        pairs = zip(node.operands, values, strict=True)
        return np.concatenate([np.broadcast_to(value, (operand.size, columns)) for operand, value in pairs])

    def step(self, node: Node, operands: list[Floats], inputs: Sequence[Floats]) -> Floats:
        if node.operation == "call" and node.data in _STEADIER:
            return _STEADIER[node.data](operands[1])
        return super().step(node, operands, inputs)


_FLOATS = _Floats()


def constant_values(node: Node) -> Floats:
    """The entries of a node that depends on no input."""
    if node.operation == "constants":
        return floats(node.data.values)
    with np.errstate(all="ignore"):
        return _filled(_FLOATS.evaluate(node, ()), node.size)[:, 0]


def outputs_at(graph: Node, inputs: int, points: ArrayLike) -> Floats:
    """A row of outputs for each row of inputs."""
    rows = np.asarray(points, float).reshape(-1, inputs)
    if not len(rows):
        return np.zeros((0, graph.size))
    with np.errstate(all="ignore"):
        values = _FLOATS.evaluate(graph, [column[None] for column in rows.T])
    return np.array(np.broadcast_to(values, (graph.size, len(rows))).T)
