"""Graphs in plain float64. Nothing here is certified: it serves searches, and users who call a model.

A value has a row for each entry of its node, and a column for each point.
"""

from __future__ import annotations

from collections.abc import Callable, Sequence

import numpy as np
from numpy.typing import ArrayLike

from tanhbound.arithmetic import elementary
from tanhbound.arithmetic.arrays import Floats, filled, floats, nearest_float
from tanhbound.graph.evaluation import Algebra
from tanhbound.graph.tree import Node
from tanhbound.graph.vectors import picked, stacked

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
    in_numpy = getattr(np, node.operation, None)
    return np.asarray(in_numpy(value)) if in_numpy else elementary.values(node.operation, value)


class FloatValues(Algebra[Floats]):
    def __init__(self, apply: Callable[[Node, Floats], Floats] = _apply) -> None:
        super().__init__(lambda value: np.full((1, 1), nearest_float(value)), lambda: np.full((1, 1), np.pi), apply)

    def constants(self, node: Node) -> Floats:
        return floats(node.data.values)[:, None]

    def affine(self, node: Node, value: Floats, with_bias: bool) -> Floats:
        matrix = constant_values(node.data.matrix).reshape(node.size, -1)
        image = matrix @ filled(value, matrix.shape[1])
        return image + constant_values(node.data.bias)[:, None] if with_bias and node.data.bias else image

    def pick(self, node: Node, value: Floats) -> Floats:
        return picked(node, value)

    def concat(self, node: Node, values: Sequence[Floats]) -> Floats:
        return stacked(node, values)

    def step(self, node: Node, operands: list[Floats], inputs: Sequence[Floats]) -> Floats:
        if node.operation == "call" and node.data in _STEADIER:
            return _STEADIER[node.data](operands[1])
        return super().step(node, operands, inputs)


PLAIN_FLOATS = FloatValues()


def constant_values(node: Node) -> Floats:
    """The entries of a node that depends on no input."""
    if node.operation == "constants":
        return floats(node.data.values)
    with np.errstate(all="ignore"):
        return filled(PLAIN_FLOATS.evaluate(node, ()), node.size)[:, 0]


def outputs_at(graph: Node, inputs: int, points: ArrayLike) -> Floats:
    """A row of outputs for each row of inputs."""
    rows = np.asarray(points, float).reshape(-1, inputs)
    if not len(rows):
        return np.zeros((0, graph.size))
    with np.errstate(all="ignore"):
        values = PLAIN_FLOATS.evaluate(graph, [column[None] for column in rows.T])
    return np.array(np.broadcast_to(values, (graph.size, len(rows))).T)
