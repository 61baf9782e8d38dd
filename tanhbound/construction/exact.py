"""Exact affine maps, as rational matrices whose last column is the constant term."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from fractions import Fraction
from typing import Any

import numpy as np
from flint import arb, fmpq, fmpq_mat

from tanhbound.arithmetic.printing import round_down
from tanhbound.arithmetic.real import Real
from tanhbound.formulas.arrays import Array, array, elementwise
from tanhbound.formulas.balls import exact_real, fraction, rational
from tanhbound.networks.network import Layer, Network
from tanhbound.problem.box import Box


class NotBuiltError(Exception):
    """The construction did not reach a network. The message says why."""


def rational_matrix(values: Array | Sequence[Sequence[Any]]) -> fmpq_mat:
    table = np.asarray(values, object)
    return fmpq_mat(len(table), table.shape[1], table.ravel().tolist())


def multiplied(first: Array, second: Array) -> Array:
    return array(rational_matrix(first) * rational_matrix(second))


def composed(outer: Array, inner: Array) -> Array:
    """The affine map outer∘inner."""
    return multiplied(outer, np.vstack([inner, [0] * (inner.shape[1] - 1) + [1]]))


def midpoint(value: arb) -> fmpq:
    return value.mid().fmpq()


def short_below(value: arb | Real, digits: int = 2) -> fmpq:
    return rational(round_down(value if isinstance(value, Real) else exact_real(value.lower()), digits).fraction())


def to_unit_cube(box: Box) -> Array:
    """The map from all of the inputs to the unit cube. A fixed input gets no weight."""
    rows = np.zeros((box.dimension, len(box.inputs) + 1), object)
    for row, axis in zip(rows, box.axes, strict=True):
        low, high = map(rational, axis.outer_span())
        row[box.inputs.index(axis)], row[-1] = 1 / (high - low), -low / (high - low)
    return rows


def to_centred_cube(box: Box) -> Array:
    """The same, to [−1, 1]^d."""
    rows = 2 * to_unit_cube(box)
    rows[:, -1] -= 1
    return rows


def network_of(maps: Iterable[Array]) -> Network:
    """With tanh after every map but the last."""
    to_fraction = elementwise(lambda each: fraction(fmpq(each)) if each else 0)
    *hidden, last = (to_fraction(each) for each in maps)
    return Network((*(Layer(each[:, :-1], each[:, -1], "tanh") for each in hidden), Layer(last[:, :-1], last[:, -1])))


def with_digits(network: Network, digits: int) -> Network:
    """Each weight cut to this many significant decimal digits, to keep the file small."""

    def cut(weight: Fraction | int) -> Fraction | int:
        if not weight:
            return 0
        length = weight.numerator.bit_length() - weight.denominator.bit_length()
        return round(Fraction(weight), digits + 1 - length * 30103 // 100_000)

    shorten = elementwise(cut)
    return Network(tuple(Layer(shorten(each.weight), shorten(each.bias), each.activation) for each in network.layers))
