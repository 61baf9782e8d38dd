"""Guesses where a formula has a pole. It only steers: a guess ends a search that could not have succeeded."""

from __future__ import annotations

from collections.abc import Callable

from tanhbound.graph import tree
from tanhbound.graph.tree import Node

_MOST_STEPS = 12
_FIRST_STEP, _LAST_STEP = 2.0**-10, 2.0**-44
_FARTHEST = 4


def denominators(root: Node) -> list[Node]:
    """Nodes whose zeros are poles of a part of the formula."""
    found = []
    for node in tree.in_order(root):
        if node.axes and node.operation in ("tanh", "sech"):
            found.append(tree.power(node, -1))
        elif node.axes and node.operation == "power" and node.numbers[0] < 0:
            found.append(node.operands[0])
    return found


def find_zero(function: Callable[[complex], complex], start: complex) -> complex | None:
    """By the secant method, on a scale where the start is about 1 in size. None if that does not settle."""
    earlier, later = start, start + _FIRST_STEP
    earlier_value = function(earlier)
    for _ in range(_MOST_STEPS):
        value = function(later)
        if value == earlier_value:
            return None
        step = value * (later - earlier) / (value - earlier_value)
        earlier, later, earlier_value = later, later - step, value
        if abs(step) < _LAST_STEP:
            return later
        if not abs(later) < _FARTHEST:
            return None
    return None
