"""How far rounding can move the derivatives that automatic differentiation works out, in any mode."""

from __future__ import annotations

from collections import Counter
from collections.abc import Sequence
from fractions import Fraction

import numpy as np

from tanhbound.arithmetic.arrays import Floats, filled, nearest_float
from tanhbound.arithmetic.elementary import SAFETY, TINY, UNIT
from tanhbound.graph import tree
from tanhbound.graph.evaluation import Algebra
from tanhbound.graph.tree import Node
from tanhbound.graph.vectors import picked, stacked
from tanhbound.proofs.numbers.affine_forms import ZEROS
from tanhbound.proofs.numbers.float_intervals import float_layer
from tanhbound.proofs.rounding.runtime import RuntimeRounding


class Products:
    """A derivative, as the sum of products of weights and slopes that every mode of differentiation works out.

    `size` bounds the sum of the products' sizes, and `error` what rounding does to it in any order of work.
    `reach` is the same sum with every partial result raised to at least 1, which bounds all that any mode holds.
    """

    __slots__ = ("error", "order", "reach", "size")

    def __init__(self, size: Floats, error: Floats, reach: Floats, order: int) -> None:
        self.size, self.error, self.reach, self.order = size, error, reach, order

    def __add__(self, other: Products) -> Products:
        return Products(self.size + other.size, self.error + other.error, self.reach + other.reach, self.order)

    def __mul__(self, other: Products) -> Products:
        error = self.size * other.error + self.error * (other.size + other.error)
        return Products(self.size * other.size, error, self.reach * other.reach, self.order + other.order)


class Differentiation(Algebra[Products]):
    """`roundings` bounds those that a product meets at one node, beside the sums of an affine map."""

    def __init__(self, rounding: RuntimeRounding, roundings: int) -> None:
        super().__init__(self._seed, lambda: self._seed(Fraction(4)), lambda node, value: value)
        self.rounding, self.roundings = rounding, roundings
        self.operations = 0
        self.largest_reach, self.reach_of_an_order = np.ones(1), np.ones(1)

    def _seed(self, value: Fraction) -> Products:
        """Only an input's derivative, 0 or 1, is made here."""
        return Products(np.array([[float(value)]]), ZEROS, np.ones((1, 1)), 1)

    def _rounded(self, exact: Products, roundings: int) -> Products:
        """(1 + u)^n − 1 ≤ nu/(1 − nu)."""
        share = min(roundings, 2**60) * self.rounding.arithmetic.unit
        growth = share / (1 - share) if share < 0.5 else np.inf
        error = (exact.error + growth * (exact.size + exact.error)) * SAFETY + TINY
        reach = np.maximum(exact.reach * ((1 + growth) * SAFETY), 1)
        highest = reach.max(axis=0)
        self.operations += roundings * len(reach)
        self.largest_reach = np.maximum(self.largest_reach, highest)
        self.reach_of_an_order = np.maximum(self.reach_of_an_order, 2 * highest ** (1 / max(1, exact.order)))
        return Products(exact.size * SAFETY, error, reach, exact.order)

    def weighted_sum(self, terms: Sequence[tuple[Fraction | int, Products]]) -> Products:
        sizes = (np.array([[abs(nearest_float(Fraction(weight)))]]) for weight, _ in terms)
        first, *others = (
            value if size == 1 else value * Products(size, ZEROS, np.maximum(size, 1), 0)
            for size, (_, value) in zip(sizes, terms, strict=True)
        )
        return self._rounded(sum(others, first), self.roundings + len(terms))

    def affine(self, node: Node, value: Products, with_bias: bool) -> Products:
        weights, inputs = float_layer(node).size * (1 + 2 * UNIT), node.operands[0].size
        size, error, reach = (filled(each, inputs) for each in (value.size, value.error, value.reach))
        held, moved = self.rounding.constant_error(node.data.matrix), weights @ error
        if held is not None:
            held = filled(held, weights.size).reshape(weights.shape)
            weights = weights + held
            moved = moved + held @ (size + error)
        image = Products(weights @ size, moved, weights @ reach, value.order)
        return self._rounded(image, self.roundings + max(weights.shape))

    def pick(self, node: Node, value: Products) -> Products:
        size, error, reach = (picked(node, each) for each in (value.size, value.error, value.reach))
        return Products(size, error, reach, value.order)

    def concat(self, node: Node, values: Sequence[Products]) -> Products:
        size, error, reach = (
            stacked(node, [getattr(each, part) for each in values]) for part in ("size", "error", "reach")
        )
        return Products(size, error, reach, max(each.order for each in values))

    def step(self, node: Node, operands: list[Products], inputs: Sequence[Products]) -> Products:
        if node.operation == "perturbed":
            first, relative = operands[0], nearest_float(node.numbers[0])
            error = first.error + relative * (first.size + first.error)
            return Products(first.size, error, first.reach * (1 + relative), first.order)
        if node.operation == "either":
            size, error, reach = (
                np.maximum.reduce(np.broadcast_arrays(*(getattr(each, part) for each in operands)))
                for part in ("size", "error", "reach")
            )
            return Products(size, error, reach, operands[0].order)
        return super().step(node, operands, inputs)

    def lost_to_range(self, order: int) -> Floats:
        """What underflow can lose, or infinity if a partial result may overflow.

        What is lost is later multiplied by factors below it, and by factors above it, each of at most this order.
        """
        lost = np.float64(np.finfo(self.rounding.dtype).tiny) * self.operations * 2**order
        for _ in range(2 * order):
            lost = lost * self.reach_of_an_order
        return np.where(self.largest_reach < self.rounding.arithmetic.largest, lost, np.inf)


def fan_out(roots: Sequence[Node]) -> int:
    """The most contributions that reverse differentiation adds up for one entry of a node."""
    uses: Counter[Node] = Counter()
    for node in tree.in_order(*roots):
        for operand in node.operands[-1:] if node.operation == "call" else node.operands:
            if node.operation == "pick":
                uses[operand] += max(Counter(node.data).values())
            else:
                uses[operand] += 1 if node.operation in ("affine", "concat") else node.size // operand.size
    return max((count for node, count in uses.items() if node.axes), default=1)
