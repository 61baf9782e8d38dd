"""Exact affine maps, as rational matrices whose last column is the constant term."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Sequence
from fractions import Fraction
from typing import Any

import numpy as np
from flint import arb, fmpq, fmpq_mat

from tanhbound.arithmetic.arrays import Array, array, elementwise, fractions
from tanhbound.arithmetic.balls import exact_real, fraction, rational
from tanhbound.arithmetic.printing import round_down
from tanhbound.arithmetic.real import Real
from tanhbound.deadlines import check_time
from tanhbound.models.network import Layer, Network
from tanhbound.problem.box import Box

_PRODUCTS_AT_ONCE = 100_000


class NotBuiltError(Exception):
    """The construction did not reach a network. The message says why."""


def rational_matrix(values: Array | Sequence[Sequence[Any]]) -> fmpq_mat:
    table = np.asarray(values, object)
    return fmpq_mat(len(table), table.shape[1], table.ravel().tolist())


def in_blocks(first: Array, second: Array, as_matrix: Callable[[Array], Any]) -> Array:
    """The product in that kind of matrix, a few rows at a time, so that a deadline can stop it."""
    right, rows = as_matrix(second), max(1, _PRODUCTS_AT_ONCE // max(1, second.size))
    blocks = []
    for start in range(0, max(1, len(first)), rows):
        check_time()
        blocks.append(array(as_matrix(first[start : start + rows]) * right))
    return np.vstack(blocks)


def multiplied(first: Array, second: Array) -> Array:
    return in_blocks(first, second, rational_matrix)


def _by_rows(function: Callable[[Any], Any], values: Array) -> Array:
    """The function of each entry. A deadline can stop it."""
    each, result = elementwise(function), np.empty(values.shape, object)
    for place, row in enumerate(values):
        check_time()
        result[place] = each(row)
    return result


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
    *hidden, last = (_by_rows(lambda weight: fraction(fmpq(weight)) if weight else 0, each) for each in maps)
    return Network((*(Layer(each[:, :-1], each[:, -1], "tanh") for each in hidden), Layer(last[:, :-1], last[:, -1])))


def with_digits(network: Network, digits: int) -> Network:
    """Each weight cut to this many significant decimal digits, to keep the file small."""

    def cut(weight: Fraction | int) -> Fraction | int:
        if not weight:
            return 0
        length = weight.numerator.bit_length() - weight.denominator.bit_length()
        return round(Fraction(weight), digits + 1 - length * 30103 // 100_000)

    layers = (Layer(_by_rows(cut, each.weight), _by_rows(cut, each.bias), each.activation) for each in network.layers)
    return Network(tuple(layers))


def maps_of(network: Network) -> list[Array]:
    tables = (np.column_stack([fractions(layer.weight), fractions(layer.bias)]) for layer in network.layers)
    return [elementwise(rational)(table) for table in tables]
