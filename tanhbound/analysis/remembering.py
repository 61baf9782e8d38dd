"""An `Algebra` for walking one formula thousands of times."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from fractions import Fraction
from functools import lru_cache

from flint import ctx

from tanhbound.graph.evaluation import Algebra, Value
from tanhbound.graph.tree import Node

_REMEMBERED_NODES = 4096


class Remembering(Algebra[Value]):
    """It converts a sum's weights once for each of Arb's precisions. Its values must never be changed in place."""

    def __init__(
        self, number: Callable[[Fraction], Value], pi: Callable[[], Value], apply: Callable[[Node, Value], Value]
    ) -> None:
        super().__init__(number, pi, apply)
        self._numbers = lru_cache(_REMEMBERED_NODES)(self._converted)
        self._constants = lru_cache(_REMEMBERED_NODES)(self._constant)

    def _converted(self, node: Node, bits: int) -> list[Value | None]:
        """The constant and the weights. None stands for a constant of 0, or a weight of 1."""
        constant, *weights = node.numbers
        return [self.number(constant) if constant else None, *(None if w == 1 else self.number(w) for w in weights)]

    def _constant(self, node: Node, bits: int) -> Value:
        return super().step(node, [self._constants(operand, bits) for operand in node.operands], ())

    def step(self, node: Node, operands: list[Value], inputs: Sequence[Value]) -> Value:
        if not node.axes:
            return self._constants(node, ctx.prec)
        if node.operation != "sum":
            return super().step(node, operands, inputs)
        constant, *weights = self._numbers(node, ctx.prec)
        total = None
        for weight, part in zip(weights, operands, strict=True):
            term = part if weight is None else part * weight
            total = term if total is None else total + term
        assert total is not None
        return total if constant is None else total + constant
