"""Walks the graph in any kind of number: balls, intervals, series, discs or arrays."""

from __future__ import annotations

import operator
from collections.abc import Callable, Sequence
from fractions import Fraction
from functools import lru_cache, reduce
from typing import Generic, Protocol, Self, TypeVar

from tanhbound.deadlines import check_time
from tanhbound.graph.tree import Node, in_order


class Ring(Protocol):
    def __add__(self, other: Self, /) -> Self: ...
    def __mul__(self, other: Self, /) -> Self: ...


Value = TypeVar("Value", bound=Ring)


class Algebra(Generic[Value]):
    """A kind of number: how it makes a rational and π, and how it applies a node of one operand.

    A kind that holds vectors also overrides `constants`, `affine`, `pick` and `concat`.
    """

    def __init__(
        self,
        number: Callable[[Fraction], Value],
        pi: Callable[[], Value],
        apply: Callable[[Node, Value], Value],
    ) -> None:
        self.number, self.pi, self.apply = number, pi, apply

    def constants(self, node: Node) -> Value:
        raise TypeError("this kind of number holds no vectors")

    def affine(self, node: Node, value: Value, with_bias: bool) -> Value:
        raise TypeError("this kind of number holds no vectors")

    def pick(self, node: Node, value: Value) -> Value:
        raise TypeError("this kind of number holds no vectors")

    def concat(self, node: Node, values: Sequence[Value]) -> Value:
        raise TypeError("this kind of number holds no vectors")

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
            case "affine":
                check_time()
                return self.affine(node, operands[0], with_bias=True)
            case "constants":
                return self.constants(node)
            case "pick":
                return self.pick(node, operands[0])
            case "concat":
                return self.concat(node, operands)
            case "call" | "perturbed" | "either":
                return operands[0]
        return self.apply(node, operands[0])

    def values(self, root: Node, inputs: Sequence[Value]) -> dict[Node, Value]:
        """The value of every node under the root."""
        values: dict[Node, Value] = {}
        for node, _ in _schedule(root):
            values[node] = self.step(node, [values[operand] for operand in node.operands], inputs)
        return values

    def evaluate_all(self, roots: Sequence[Node], inputs: Sequence[Value]) -> list[Value]:
        """The value of each root. What they share is evaluated once, and dropped after its last use."""
        check_time()
        values: dict[Node, Value] = {}
        for node, spent in _schedule(*roots):
            values[node] = self.step(node, [values[operand] for operand in node.operands], inputs)
            for operand in spent:
                del values[operand]
        return [values[root] for root in roots]

    def evaluate(self, root: Node, inputs: Sequence[Value]) -> Value:
        return self.evaluate_all((root,), inputs)[0]


@lru_cache(maxsize=256)
def _schedule(*roots: Node) -> list[tuple[Node, list[Node]]]:
    """Each node after its operands, with those of them that nothing later needs."""
    needed, steps = set(roots), []
    for node in reversed(in_order(*roots)):
        steps.append((node, [operand for operand in dict.fromkeys(node.operands) if operand not in needed]))
        needed.update(node.operands)
    return steps[::-1]
