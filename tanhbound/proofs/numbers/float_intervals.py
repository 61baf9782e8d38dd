"""Graphs on arrays of float64 intervals, rounded outward. NaN at either end means "unknown".

An array has a row for each entry of its node and a column for each box.
"""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from fractions import Fraction
from functools import lru_cache
from typing import NamedTuple
from weakref import WeakKeyDictionary

import numpy as np
from flint import arb

from tanhbound.analysis.images import image
from tanhbound.arithmetic import elementary
from tanhbound.arithmetic.arrays import Array, Floats, elementwise, filled, floats, nearest_float
from tanhbound.arithmetic.balls import precision
from tanhbound.arithmetic.elementary import SAFETY, TINY, UNIT, float_above
from tanhbound.graph.evaluation import Algebra
from tanhbound.graph.primitives import NONZERO
from tanhbound.graph.special import enclosed
from tanhbound.graph.tree import Node
from tanhbound.graph.vectors import picked, stacked

_QUARTER_TURN = math.pi / 2 * SAFETY


class FloatInterval:
    """An array of `AnyInterval`."""

    __slots__ = ("high", "low")

    def __init__(self, low: Floats, high: Floats) -> None:
        self.low, self.high = low, high

    def __add__(self, other: FloatInterval) -> FloatInterval:
        return outward(self.low + other.low, self.high + other.high)

    def __neg__(self) -> FloatInterval:
        return FloatInterval(-self.high, -self.low)

    def __mul__(self, other: FloatInterval) -> FloatInterval:
        first, second, third, fourth = (
            mine * theirs for mine in (self.low, self.high) for theirs in (other.low, other.high)
        )
        low = np.minimum(np.minimum(first, second), np.minimum(third, fourth))
        return outward(low, np.maximum(np.maximum(first, second), np.maximum(third, fourth)))

    def __abs__(self) -> FloatInterval:
        return FloatInterval(self.smallest_size(), self.largest_size())

    def largest_size(self) -> Floats:
        return np.fmin(np.maximum(-self.low, self.high), np.inf)

    def smallest_size(self) -> Floats:
        return np.fmax(np.maximum(self.low, -self.high), 0)

    def middle_and_radius(self) -> tuple[Floats, Floats]:
        middle = (self.low + self.high) / 2
        return middle, np.maximum(self.high - middle, middle - self.low) * SAFETY

    def surely(self, requirement: str) -> Array:
        """Where every value meets a requirement of `primitives`, with room to spare."""
        return self._excludes_zero() if requirement == NONZERO else self.low > 0

    def _excludes_zero(self) -> Array:
        return (self.low > 0) | (self.high < 0)

    def zero(self) -> FloatInterval:
        return _number(Fraction(0))

    def jump(self) -> FloatInterval:
        zero = np.where(self._excludes_zero(), 0.0, np.nan)
        return FloatInterval(zero, zero)

    def positive_part(self) -> FloatInterval:
        return FloatInterval(np.maximum(self.low, 0), np.maximum(self.high, 0))

    def reciprocal(self) -> FloatInterval:
        signed = self._excludes_zero()
        return outward(np.where(signed, 1 / self.high, np.nan), np.where(signed, 1 / self.low, np.nan))

    def size_power(self, exponent: Fraction) -> FloatInterval:
        if exponent < 0:
            return self.size_power(-exponent).reciprocal()
        if exponent.denominator > 2:
            logarithm = _between("log", np.maximum(self.low, TINY), np.maximum(self.high, TINY))
            raised = (logarithm * _number(exponent)).rising("exp")
            return FloatInterval(np.where(self.low > TINY, np.maximum(raised.low, 0), 0), raised.high)
        base = self if exponent.denominator == 1 else outward(np.sqrt(self.low), np.sqrt(self.high)).positive_part()
        result = base if exponent else _number(Fraction(1))
        for bit in f"{exponent.numerator:b}"[1:]:
            for factor in (result, base) if bit == "1" else (result,):
                result = outward(result.low * factor.low, result.high * factor.high).positive_part()
        return result

    def by_sign(
        self, above: Callable[[], FloatInterval], below: Callable[[], FloatInterval], continuous: bool
    ) -> FloatInterval:
        right, left = above(), below()
        # Comparisons with NaN are false, so an unknown operand takes the hull of both sides.
        positive, negative = self.low > 0, self.high < 0
        return FloatInterval(
            np.where(positive, right.low, np.where(negative, left.low, np.minimum(right.low, left.low))),
            np.where(positive, right.high, np.where(negative, left.high, np.maximum(right.high, left.high))),
        )

    def rising(self, name: str) -> FloatInterval:
        found = _between(name, self.low, self.high)
        # atan2 is 0/0 at the origin, and an angle all the same.
        return (
            FloatInterval(np.fmax(found.low, -_QUARTER_TURN), np.fmin(found.high, _QUARTER_TURN))
            if name == "atan"
            else found
        )

    def falling(self, name: str) -> FloatInterval:
        return _between(name, self.high, self.low)

    def anywhere(self, name: str) -> FloatInterval:
        def ends(low: float, high: float) -> tuple[float, float]:
            found = enclosed(name, arb(low), arb(high))
            return (float(found.lower()), float(found.upper())) if found.is_finite() else (math.nan, math.nan)

        if self.low is self.high:
            return around(*at_points(name, self.low))
        with precision(elementary.TABLE_BITS):
            return outward(*np.vectorize(ends, otypes=[float, float])(self.low, self.high))

    def wave(self, name: str) -> FloatInterval:
        """A wave's slope is at most 1 in size."""
        middle, radius = (self.low, 0.0) if self.low is self.high else self.middle_and_radius()
        values, errors = at_points(name, middle)
        wave = around(values, (errors + radius) * SAFETY)
        return FloatInterval(np.fmax(wave.low, -1), np.fmin(wave.high, 1))


def outward(low: Floats, high: Floats) -> FloatInterval:
    """Widens two ends that each came of one rounded operation."""
    return FloatInterval(low - (np.abs(low) * (2 * UNIT) + TINY), high + (np.abs(high) * (2 * UNIT) + TINY))


def around(middle: Floats, radius: Floats | float) -> FloatInterval:
    return outward(middle - radius, middle + radius)


@lru_cache(maxsize=1024)
def _number(value: Fraction) -> FloatInterval:
    nearest = np.array([[nearest_float(value)]])
    return FloatInterval(nearest, nearest) if nearest.item() == value else outward(nearest, nearest)


def at_points(name: str, points: Floats) -> tuple[Floats, Floats | float]:
    """A primitive's values, and bounds on their errors."""
    values = elementary.values(name, points)
    return values, elementary.error(name, np.abs(points), np.abs(values)) * SAFETY


def _between(name: str, first: Floats, last: Floats) -> FloatInterval:
    """From the value at `first` up to the value at `last`."""
    values, errors = at_points(name, np.array(np.broadcast_arrays(first, last)))
    low, high = (errors, errors) if isinstance(errors, float) else errors
    return outward(values[0] - low, values[1] + high)


class Doubles(NamedTuple):
    """A constant node in float64: each true entry is within `radius` of `middle`. None stands for no radius."""

    middle: Floats
    radius: Floats | None


def _radius(value: object) -> float:
    return float_above(value.rad()) if isinstance(value, arb) else 0.0


def _table_as_doubles(values: Array) -> Doubles:
    middle = floats(values)[:, None]
    if values.dtype != object:
        return Doubles(middle, None)
    own = elementwise(_radius)(values).astype(float)[:, None]
    return Doubles(middle, (2 * UNIT * np.abs(middle) + own) * SAFETY + TINY)


_doubles: WeakKeyDictionary[Node, Doubles] = WeakKeyDictionary()


def doubles(node: Node) -> Doubles:
    """A node that depends on no input, as a column."""
    if node not in _doubles:
        if node.operation == "constants":
            _doubles[node] = _table_as_doubles(node.data.values)
        elif node.value is not None and nearest_float(node.value) == node.value:
            _doubles[node] = Doubles(np.array([[float(node.value)]]), None)
        else:
            middle, radius = FLOAT_INTERVALS.evaluate(node, ()).middle_and_radius()
            _doubles[node] = Doubles(filled(middle, node.size), filled(radius, node.size) if radius.any() else None)
    return _doubles[node]


class FloatLayer(NamedTuple):
    """An affine map in float64. The true weights and bias are within the radii of these."""

    weight: Floats
    size: Floats
    weight_radius: Floats | None
    bias: Floats | None
    bias_radius: Floats | None

    def image(self, points: Floats, with_bias: bool) -> Floats:
        points = filled(points, self.weight.shape[1])
        sums = self.weight * points if len(points) == 1 else self.weight @ points
        if with_bias and self.bias is not None:
            sums += self.bias
        return sums

    def error(self, sizes: Floats, radii: Floats | float, with_bias: bool) -> Floats:
        """How far the `image` of a point may be from the true image of any point within the radii of it.

        `sizes` bounds both points.
        """
        inputs = self.weight.shape[1]
        share, sizes = (inputs + 2) * UNIT, filled(sizes, inputs)
        error = self.size @ (radii + share * sizes) + TINY
        if self.weight_radius is not None:
            error += self.weight_radius @ sizes
        if with_bias and self.bias is not None:
            error += share * np.abs(self.bias) + (0 if self.bias_radius is None else self.bias_radius)
        return np.asarray(error * SAFETY)


_layers: WeakKeyDictionary[Node, FloatLayer] = WeakKeyDictionary()


def float_layer(node: Node) -> FloatLayer:
    if (layer := _layers.get(node)) is None:
        middle, radius = doubles(node.data.matrix)
        weight = middle.reshape(node.size, -1)
        bias, bias_radius = doubles(node.data.bias) if node.data.bias else (None, None)
        weight_radius = None if radius is None else radius.reshape(weight.shape)
        layer = _layers[node] = FloatLayer(weight, np.abs(weight), weight_radius, bias, bias_radius)
    return layer


class _FloatIntervals(Algebra[FloatInterval]):
    def __init__(self) -> None:
        super().__init__(_number, lambda: around(np.array([[math.pi]]), 0.0), image)

    def weighted_sum(self, terms: Sequence[tuple[Fraction | int, FloatInterval]]) -> FloatInterval:
        return super().weighted_sum([(1, -value) if weight == -1 else (weight, value) for weight, value in terms])

    def constants(self, node: Node) -> FloatInterval:
        middle, radius = doubles(node)
        return FloatInterval(middle, middle) if radius is None else around(middle, radius)

    def affine(self, node: Node, value: FloatInterval, with_bias: bool) -> FloatInterval:
        layer = float_layer(node)
        middle, radius = value.middle_and_radius()
        return around(layer.image(middle, with_bias), layer.error(np.abs(middle) + radius, radius, with_bias))

    def pick(self, node: Node, value: FloatInterval) -> FloatInterval:
        return FloatInterval(picked(node, value.low), picked(node, value.high))

    def concat(self, node: Node, values: Sequence[FloatInterval]) -> FloatInterval:
        return FloatInterval(
            stacked(node, [each.low for each in values]), stacked(node, [each.high for each in values])
        )


FLOAT_INTERVALS = _FloatIntervals()
