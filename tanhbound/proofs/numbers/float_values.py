"""Graphs in float64 with proved functions. `deviations.OwnRounding` bounds the error of exactly this."""

from __future__ import annotations

from collections.abc import Sequence
from fractions import Fraction

import numpy as np

from tanhbound.arithmetic import elementary
from tanhbound.arithmetic.arrays import Floats, nearest_float
from tanhbound.graph.evaluation import Algebra
from tanhbound.graph.float_values import FloatValues
from tanhbound.graph.primitives import PRIMITIVES
from tanhbound.graph.tree import Node
from tanhbound.proofs.numbers.float_intervals import FLOAT_INTERVALS, FloatInterval, doubles, float_layer


def _apply(node: Node, points: Floats) -> Floats:
    if node.operation in PRIMITIVES:
        return elementary.values(node.operation, points)
    if node.operation == "power" and node.numbers[0] == 2:
        return points * points
    return FLOAT_INTERVALS.apply(node, FloatInterval(points, points)).middle_and_radius()[0]


def power_error(exponent: Fraction, value: Floats) -> Floats:
    """Bounds the error of a power or a kink, whose value is at most this large.

    An interval's ends move by 3u at each product, and squaring doubles a relative error. A root other than
    the square root goes through log and exp, whose operand is at most 710 in size.
    """
    units = 6 * abs(exponent.numerator) + 4 if exponent.denominator <= 2 else 16_000 + 16 * abs(exponent)
    underflow = 4 * elementary.TINY if exponent.denominator <= 2 else 2.0 ** (-400 * min(1.0, abs(float(exponent))) + 2)
    return np.asarray(float(units) * elementary.UNIT * value + underflow * (1 + value * value))


class _ProvedFloats(FloatValues):
    def step(self, node: Node, operands: list[Floats], inputs: Sequence[Floats]) -> Floats:
        return Algebra.step(self, node, operands, inputs) if node.axes else doubles(node).middle

    def weighted_sum(self, terms: Sequence[tuple[Fraction | int, Floats]]) -> Floats:
        (weight, total), *others = terms
        total = total if weight == 1 else total * nearest_float(Fraction(weight))
        for weight, value in others:
            if weight == -1:
                total = total - value
            else:
                total = total + (value if weight == 1 else value * nearest_float(Fraction(weight)))
        return total

    def affine(self, node: Node, value: Floats, with_bias: bool) -> Floats:
        return float_layer(node).image(value, with_bias)


FLOAT_VALUES = _ProvedFloats(_apply)
