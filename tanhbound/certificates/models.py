"""One output of a tanh network, in float64 and in Arb, with its derivatives in each."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Sequence
from fractions import Fraction
from functools import cached_property
from typing import Any, NamedTuple, Protocol

import numpy as np
from flint import arb, arb_mat, ctx

from tanhbound.analysis.series import tanh_range
from tanhbound.formulas.arrays import Array, Floats, array, balls, elementwise, floats, matrix
from tanhbound.formulas.balls import BALLS, ball, magnitude, precision
from tanhbound.formulas.derivatives import leibniz
from tanhbound.formulas.evaluation import Algebra, Value
from tanhbound.networks.network import Layer, Network
from tanhbound.proofs import elementary, float_intervals
from tanhbound.proofs.elementary import SAFETY, TINY, UNIT
from tanhbound.proofs.float_intervals import FLOAT_INTERVALS, FloatInterval, around
from tanhbound.theory.counts import MultiIndex

_CHUNK = 24_000


class Step(Protocol[Value]):
    """A layer, in some kind of number."""

    @property
    def squashed(self) -> bool: ...
    def image(self, value: Value, with_bias: bool) -> Value: ...


class FloatLayer(NamedTuple):
    """The weight is inputs by outputs here. If `rounded`, each number is within 2 units of the true one."""

    weight: Floats
    bias: Floats
    size: Floats
    squashed: bool
    rounded: bool

    @classmethod
    def of(cls, layer: Layer) -> FloatLayer:
        weight = np.ascontiguousarray(floats(layer.weight).T)
        rounded = object in (layer.weight.dtype, layer.bias.dtype)
        return cls(weight, floats(layer.bias), np.abs(weight), bool(layer.activation), rounded)

    def spread(self, sizes: Floats, radii: Floats) -> Floats:
        """How far the computed image of a point of these sizes may be from that of any point within the radii."""
        slip = (len(self.weight) + 4) * UNIT
        underflow = TINY * (1 + (sizes + radii).sum(axis=-1, keepdims=True))
        return np.asarray(
            ((radii + slip * (sizes + radii)) @ self.size + slip * np.abs(self.bias) + underflow) * SAFETY
        )

    def image(self, value: FloatInterval, with_bias: bool) -> FloatInterval:
        middle, radius = value.middle_and_radius()
        return around(middle @ self.weight + (self.bias if with_bias else 0), self.spread(np.abs(middle), radius))


class BallLayer(NamedTuple):
    weight: arb_mat
    bias: Array
    squashed: bool

    @classmethod
    def of(cls, layer: Layer) -> BallLayer:
        weight = layer.weight.T if layer.weight.dtype != object else balls(layer.weight.T)
        return cls(matrix(weight), balls(layer.bias), bool(layer.activation))

    def image(self, value: Array, with_bias: bool) -> Array:
        product = array(matrix(value) * self.weight)
        return product + self.bias if with_bias else product


def _ball_tanh(value: arb) -> arb:
    return value.tanh() if value.rad() < 1e-3 else tanh_range(value)


def _partials(
    algebra: Algebra[Value],
    layers: Iterable[Step[Value]],
    tanh: Callable[[Value], Value],
    jet: dict[MultiIndex, Value],
    indices: Sequence[MultiIndex],
) -> dict[MultiIndex, Value]:
    """Carries derivatives through the layers by y′ = (1 − y²) z′. Those that are absent are zero."""
    zero, top = indices[0], sum(indices[-1])
    minus_one, one = algebra.number(Fraction(-1)), algebra.number(Fraction(1))
    for layer in layers:
        jet = {index: layer.image(value, index == zero) for index, value in jet.items()}
        if layer.squashed:
            inner, jet = jet, {zero: tanh(jet[zero])}
            slope: dict[MultiIndex, Value] = {}
            for index in indices:
                if index != zero and (found := leibniz(algebra, index, slope, inner, chained=True)) is not None:
                    jet[index] = found
                if sum(index) < top and (square := leibniz(algebra, index, jet, jet)) is not None:
                    slope[index] = square * minus_one + one if index == zero else square * minus_one
    return jet


class Model:
    """`free` lists the network's inputs that vary. Derivatives are taken along those."""

    def __init__(self, network: Network, free: Sequence[int]) -> None:
        self.network, self.free = network, list(free)
        self.layers = [FloatLayer.of(layer) for layer in network.layers]
        self.fits_floats = all(np.isfinite(layer.size).all() and np.isfinite(layer.bias).all() for layer in self.layers)
        self.neurons = sum(len(layer.bias) for layer in self.layers)
        self._ball_layers: tuple[int, list[BallLayer]] = 0, []

    @cached_property
    def amplification_bits(self) -> int:
        """Roughly the bits that the layers can lose."""
        if self.fits_floats:
            sums = [
                arb(float((layer.size.sum(axis=0) + np.abs(layer.bias)).max())).min(arb(1e308)) for layer in self.layers
            ]
        else:
            with precision(elementary.TABLE_BITS):
                sums = [ball(Network((layer,)).max_weight) * layer.weight.shape[1] for layer in self.network.layers]
        return sum(max(0, magnitude(each)) if each.is_finite() else 1024 for each in sums)

    def values(self, points: Floats) -> Floats:
        """The output at each row of points. `rounding.deviation` bounds its error."""
        rows = max(16, _CHUNK // max(len(layer.bias) for layer in self.layers))
        outputs = np.empty(len(points))
        for first in range(0, len(points), rows):
            values = points[first : first + rows]
            for layer in self.layers:
                values = values * layer.weight if len(layer.weight) == 1 else values @ layer.weight
                values += layer.bias
                values = elementary.tanh(values) if layer.squashed else values
            outputs[first : first + rows] = values[:, 0]
        return outputs

    def _directions(self, indices: Sequence[MultiIndex]) -> dict[MultiIndex, Floats]:
        identity = np.eye(self.network.inputs)
        return {index: identity[[self.free[index.index(1)]]] for index in indices if sum(index) == 1}

    def interval_partials(self, boxes: FloatInterval, indices: Sequence[MultiIndex]) -> dict[MultiIndex, FloatInterval]:
        seeds = {index: FloatInterval(unit, unit) for index, unit in self._directions(indices).items()}
        jet = _partials(FLOAT_INTERVALS, self.layers, float_intervals.tanh, {indices[0]: boxes, **seeds}, indices)
        return {index: FloatInterval(value.low[:, 0], value.high[:, 0]) for index, value in jet.items()}

    def ball_partials(
        self, points: Array, indices: Sequence[MultiIndex], wide: bool = False
    ) -> dict[MultiIndex, Array]:
        """At each row of an array of balls, at Arb's current precision."""
        if self._ball_layers[0] < ctx.prec:
            self._ball_layers = ctx.prec, [BallLayer.of(layer) for layer in self.network.layers]
        tanh = elementwise(_ball_tanh if wide else arb.tanh)
        algebra: Algebra[Any] = BALLS  # Its numbers combine with whole arrays of balls.
        jet = _partials(algebra, self._ball_layers[1], tanh, {indices[0]: points, **self._directions(indices)}, indices)
        return {index: np.broadcast_to(value[:, 0], len(points)) for index, value in jet.items()}
