"""Walks the tree in any kind of number: balls, intervals, series or arrays."""

from __future__ import annotations

import operator
from collections.abc import Callable, Sequence
from fractions import Fraction
from functools import lru_cache, reduce
from typing import Generic, Protocol, Self, TypeVar

from tanhbound.formulas.tree import Node, in_order


class Ring(Protocol):
    def __add__(self, other: Self, /) -> Self: ...
    def __mul__(self, other: Self, /) -> Self: ...


Value = TypeVar("Value", bound=Ring)


class Algebra(Generic[Value]):
    """A kind of number: how it makes a rational and π, and how it applies a node of one operand."""

    def __init__(
        self,
        number: Callable[[Fraction], Value],
        pi: Callable[[], Value],
        apply: Callable[[Node, Value], Value],
    ) -> None:
        self.number, self.pi, self.apply = number, pi, apply

    def weighted_sum(self, terms: Sequence[tuple[Fraction | int, Value]]) -> Value:
        parts = (value if weight == 1 else value * self.number(Fraction(weight)) for weight, value in terms)
        result: Value = reduce(operator.add, parts)
        return result

    def step(self, node: Node, operands: list[Value], inputs: Sequence[Value]) -> Value:
        match node.operation:
            case "number":
                return self.number(node.numbers[0])
            case "pi":
                return self.pi()
            case "input":
                return inputs[int(node.numbers[0])]
            case "sum":
                terms = self.weighted_sum(list(zip(node.numbers[1:], operands, strict=True)))
                return terms + self.number(node.numbers[0]) if node.numbers[0] else terms
            case "product":
                result: Value = reduce(operator.mul, operands)
                return result
        return self.apply(node, operands[0])

    def values(self, root: Node, inputs: Sequence[Value]) -> dict[Node, Value]:
        """The value of every node under the root."""
        values: dict[Node, Value] = {}
        for node in _schedule(root):
            values[node] = self.step(node, [values[operand] for operand in node.operands], inputs)
        return values

    def evaluate(self, root: Node, inputs: Sequence[Value]) -> Value:
        return self.values(root, inputs)[root]


_schedule = lru_cache(maxsize=256)(in_order)
