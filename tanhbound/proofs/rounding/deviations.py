"""How far rounding can move each node from its exact value, on pieces of the box.

A deviation is a `AffineForm` about zero, so that errors which take several paths can cancel. The ranges of the
exact values come from an earlier walk. NaN or infinity means that there is no bound, as after an overflow.
"""

from __future__ import annotations

from collections.abc import Callable, Sequence
from fractions import Fraction
from functools import lru_cache
from itertools import accumulate

import numpy as np

from tanhbound.arithmetic import elementary
from tanhbound.arithmetic.arrays import Floats, filled, nearest_float
from tanhbound.arithmetic.elementary import SAFETY, TANH_ERROR, TINY, UNIT
from tanhbound.graph import tree
from tanhbound.graph.derivatives import slope
from tanhbound.graph.primitives import PRIMITIVES, function
from tanhbound.graph.tree import Node
from tanhbound.proofs.numbers.affine_forms import ZEROS, AffineArithmetic, AffineForm
from tanhbound.proofs.numbers.discs import Range
from tanhbound.proofs.numbers.float_intervals import FLOAT_INTERVALS, FloatInterval, around, doubles, float_layer
from tanhbound.proofs.numbers.float_values import power_error
from tanhbound.proofs.rounding.arithmetic import Arithmetic


def within(bound: Floats) -> AffineForm:
    return AffineForm(ZEROS, {}, bound, ZEROS)


@lru_cache(maxsize=256)
def _function_and_slope(operation: str, numbers: tuple[Fraction, ...], name: object) -> tuple[Node, Node]:
    operand = tree.variable(0)
    if operation != "call":
        node = tree.node(operation, [operand], numbers)
        return node, slope(node)
    value = tree.power(operand, *numbers) if numbers else function(str(name), operand)
    return value, slope(tree.node("call", [value, operand], numbers, name))


def _values_and_slopes(node: Node, operand: FloatInterval) -> tuple[FloatInterval, FloatInterval]:
    if node.operation == "tanh":  # The same as below, in far fewer steps.
        ends = elementary.tanh(np.array([operand.low, operand.high, operand.smallest_size()]))
        squares = ends * ends
        flattest, steepest = 1 - np.maximum(squares[0], squares[1]), 1 - squares[2]
        return (
            FloatInterval(ends[0] - 2 * TANH_ERROR, ends[1] + 2 * TANH_ERROR),
            FloatInterval(flattest - 3 * TANH_ERROR, steepest + 3 * TANH_ERROR),
        )
    values, slopes = FLOAT_INTERVALS.evaluate_all(
        _function_and_slope(node.operation, node.numbers, node.data), [operand]
    )
    return values, slopes


class Deviations(AffineArithmetic):
    """A subclass gives the `arithmetic`, and says how accurate its constants and functions are."""

    arithmetic: Arithmetic

    def __init__(self, exact_range: Callable[[Node], Range], naming: frozenset[Node], most_blocks: int) -> None:
        super().__init__(self._function, naming, most_blocks)
        self.exact_range = lru_cache(maxsize=None)(exact_range)

    def constant_error(self, node: Node) -> Floats | None:
        """How far a node that depends on no input may be from its exact value. None stands for not at all."""
        raise NotImplementedError

    def function_error(self, node: Node, operand: FloatInterval, value: Floats) -> Floats | float:
        """The error of a function, at any operand in this interval, where its size is at most `value`."""
        raise NotImplementedError

    def _rounded(self, moved: AffineForm, error: Floats | float, size: Floats) -> AffineForm:
        """Adds a step's own error, provided that `size`, which bounds all its intermediate results, is in range."""
        return moved.widened(np.where(size + error < self.arithmetic.largest, error, np.inf))

    def _computed_size(self, node: Node, moved: AffineForm) -> Floats:
        return self.exact_range(node).size() + moved.radius()

    def _sum(self, node: Node, operands: list[AffineForm]) -> AffineForm:
        constant, *weights = node.numbers
        moved = self.weighted_sum(list(zip(weights, operands, strict=True)))
        if not constant and weights == [-1]:
            return moved
        sizes = [self._computed_size(*pair) for pair in zip(node.operands, operands, strict=True)]
        scaled = [abs(nearest_float(weight)) * size for weight, size in zip(weights, sizes, strict=True)]
        terms = abs(nearest_float(constant)) + sum(scaled, ZEROS)
        # A runtime may add the other terms into a matrix product's own sums.
        count = len(operands) + sum(part.operands[0].size for part in node.operands if part.operation == "affine")
        error = self.arithmetic.sum_error(count, terms, self._computed_size(node, moved))
        # Weights may themselves be rounded, and subnormal weights or operands may be read as zero.
        if any(abs(number) not in (0, 1) for number in node.numbers):
            largest_weight = max(abs(nearest_float(weight)) for weight in weights)
            error = (
                error
                + 2 * self.arithmetic.unit * terms
                + self.arithmetic.underflow * (sum(sizes, ZEROS) + count * largest_weight)
            )
        return self._rounded(moved, error, terms)

    def _product(self, node: Node, operands: list[AffineForm]) -> AffineForm:
        """(a + δa)(b + δb) − ab = a δb + b δa + δa δb, one factor at a time."""
        moved = operands[0]
        ranges = list(map(self.exact_range, node.operands))
        for first, second, other in zip(accumulate(ranges[:-1], Range.times), ranges[1:], operands[1:], strict=True):
            own_gap, other_gap = moved.radius(), other.radius()
            own_size, other_size = first.size() + own_gap, second.size() + other_gap
            unsigned = first.radius * other_gap + (second.radius + other_gap) * own_gap
            signed = other.varying_part(first.centre, ZEROS, unsigned) + moved.varying_part(second.centre)
            size = own_size * other_size
            moved = self._rounded(
                signed, self.arithmetic.unit * size + self.arithmetic.underflow * (1 + own_size + other_size), size
            )
        return moved

    def _affine(self, node: Node, operand: AffineForm) -> AffineForm:
        layer, inputs = float_layer(node), node.operands[0].size
        moved = self.affine(node, operand, with_bias=False)
        sizes = filled(self._computed_size(node.operands[0], operand), inputs)
        # Weights and biases as they are held may differ from the exact ones.
        weights, bias, held = layer.size, ZEROS if layer.bias is None else np.abs(layer.bias), ZEROS
        if (weight_error := self.constant_error(node.data.matrix)) is not None:
            weight_error = filled(weight_error, weights.size).reshape(weights.shape)
            weights, held = weights * (1 + 2 * UNIT) + weight_error, weight_error @ sizes
        if node.data.bias and (bias_error := self.constant_error(node.data.bias)) is not None:
            bias, held = bias * (1 + 2 * UNIT) + bias_error, held + bias_error
        moved = moved.widened(held)
        return self._rounded(
            moved, *self.arithmetic.layer_error(weights, bias, sizes, self._computed_size(node, moved))
        )

    def _function(self, node: Node, operand: AffineForm) -> AffineForm:
        """By the mean value theorem, on an interval that holds both the exact operand and the computed one."""
        centre, radius = self.exact_range(node.operands[-1])
        operand = operand.widened(self.arithmetic.underflow)
        gap = operand.radius()
        both = around(centre, (radius + gap) * SAFETY)
        values, slopes = _values_and_slopes(node, both)
        middle, spread = slopes.middle_and_radius()
        unsigned = gap * spread
        if not (unsigned < np.inf).all():  # At a step, or at a root's zero, the width of the range still bounds it.
            steep = ~(unsigned < np.inf) & (gap < np.inf)
            middle, unsigned = np.where(steep, 0, middle), np.where(steep, values.high - values.low, unsigned)
        size = values.largest_size()
        return self._rounded(operand.varying_part(middle, ZEROS, unsigned), self.function_error(node, both, size), size)

    def step(self, node: Node, operands: list[AffineForm], inputs: Sequence[AffineForm]) -> AffineForm:
        match node.operation:
            case "sum":
                return self._sum(node, operands)
            case "product":
                return self._product(node, operands)
            case "affine":
                return self._affine(node, operands[0])
        return super().step(node, operands, inputs)


class OwnRounding(Deviations):
    """Of `FLOAT_VALUES`."""

    arithmetic = Arithmetic(UNIT, TINY, 1e300)

    def constant_error(self, node: Node) -> Floats | None:
        return doubles(node).radius

    def function_error(self, node: Node, operand: FloatInterval, value: Floats) -> Floats | float:
        if node.operation in PRIMITIVES:
            return elementary.error(node.operation, operand.largest_size(), value)
        return power_error(node.numbers[0], value) if node.numbers else 0.0

    def step(self, node: Node, operands: list[AffineForm], inputs: Sequence[AffineForm]) -> AffineForm:
        if node.axes:
            return super().step(node, operands, inputs)
        error = self.constant_error(node)
        return within(ZEROS if error is None else error)
