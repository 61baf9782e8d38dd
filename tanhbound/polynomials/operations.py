"""Sums, products and restrictions of tensor Chebyshev series in floats. The first axis of an array is the piece."""

from __future__ import annotations

from collections.abc import Sequence
from functools import lru_cache

import numpy as np
from numpy.polynomial.chebyshev import chebvander

from tanhbound.arithmetic.arrays import Array, Floats
from tanhbound.arithmetic.elementary import SAFETY, TINY, UNIT
from tanhbound.deadlines import check_time


def sizes_of(series: Floats) -> Floats:
    """The sum of the coefficients' sizes, which bounds each piece's polynomial."""
    return np.asarray(np.abs(series).reshape(len(series), -1).sum(axis=1) * SAFETY)


def padded(series: Floats, counts: Sequence[int]) -> Floats:
    if series.shape[1:] == tuple(counts):
        return series
    longer = np.zeros((len(series), *counts))
    longer[(slice(None), *map(slice, series.shape[1:]))] = series
    return longer


def trimmed(series: Floats, allowed: Floats) -> tuple[Floats, Floats]:
    """Without the highest degrees, as far as that loses about what is allowed on each piece; and what it loses."""
    lost = np.zeros(len(series))
    for axis in range(1, series.ndim):
        if (count := series.shape[axis]) > 1:
            tails = (
                np.abs(np.moveaxis(series, axis, 1)).reshape(len(series), count, -1).sum(axis=2)[:, ::-1].cumsum(axis=1)
            )
            if dropped := int((~(tails[:, :-1] > allowed[:, None])).all(axis=0).sum()):
                series, lost = series.take(range(count - dropped), axis), lost + tails[:, dropped - 1]
    return series, lost * SAFETY


def product_of(first: Floats, second: Floats) -> tuple[Floats, Floats]:
    """With a bound on its rounding. Along each axis 2 T_i T_j = T_{i+j} + T_{|i−j|}.

    So it is a convolution with one factor mirrored, which is then folded at degree 0.
    """
    short, long = sorted((first, second), key=lambda each: each[0].size)
    mirrored, counts = long, short.shape[1:]
    for axis in (axis for axis, count in enumerate(counts, 1) if count > 1):
        lines = np.moveaxis(mirrored, axis, 0) / 2
        mirrored = np.moveaxis(np.concatenate([lines[:0:-1], 2 * lines[:1], lines[1:]]), 0, axis)
    result: Array = np.zeros((max(len(short), len(long)), *np.add(mirrored.shape[1:], counts) - 1))
    by_degree: Array = np.moveaxis(short, 0, -1)
    for index in np.argwhere(short.any(axis=0)).tolist():
        check_time()
        place = (slice(start, start + length) for start, length in zip(index, mirrored.shape[1:], strict=True))
        result[(slice(None), *place)] += mirrored * by_degree[tuple(index)].reshape(-1, *[1] * len(index))
    for axis in (axis for axis, count in enumerate(counts, 1) if count > 1):
        lines, zero = np.moveaxis(result, axis, 0), long.shape[axis] - 1
        lines[zero + 1 : 2 * zero + 1] += lines[:zero][::-1]
        result = np.moveaxis(lines[zero:], 0, axis)
    return result, (short[0].size + len(counts) + 1) * UNIT * sizes_of(first) * sizes_of(second) + TINY


@lru_cache(maxsize=32)
def _halving(count: int, sign: int) -> Floats:
    """Row j holds the nearest doubles to the Chebyshev coefficients of T_j((z + sign)/2), by the recurrence."""
    rows = np.zeros((count + 1, count + 2), object)
    rows[0, 0] = 2**count
    rows[1, :2] = sign * 2 ** (count - 1), 2 ** (count - 1)
    for degree in range(1, count - 1):
        row, doubled = rows[degree], np.zeros(count + 2, object)  # 2z·T_k = T_{k+1} + T_{|k−1|}.
        doubled[1:] += row[:-1]
        doubled[:-1] += row[1:]
        doubled[1] += row[0]
        rows[degree + 1] = doubled // 2 + sign * row - rows[degree - 1]  # Row j is a multiple of 2^(count − j).
    return np.asarray((rows[:count, :count] / 2**count).astype(float))


def _along(series: Floats, axis: int, table: Array) -> tuple[Floats, Floats]:
    """Times a table with a column for each new entry along one axis, and a bound on the rounding in that."""
    lines = np.moveaxis(series, axis + 1, -1)
    rounding = (len(table) + 2) * UNIT * sizes_of(np.abs(lines) @ np.abs(table).sum(axis=1)) + TINY
    return np.moveaxis(lines @ table, -1, axis + 1), rounding


def on_half(series: Floats, axis: int, sign: int) -> tuple[Floats, Floats]:
    """The same function on the upper half of one axis if the sign is 1, or on the lower if it is −1."""
    count = series.shape[axis + 1]
    return _along(series, axis, _halving(count + -count % 2 ** max(2, count.bit_length() - 2), sign)[:count, :count])


def at_end(series: Floats, axis: int, sign: int) -> tuple[Floats, Floats]:
    """Its values where one coordinate is this sign, as a series that is constant along it."""
    return _along(series, axis, float(sign) ** np.arange(series.shape[axis + 1])[:, None])


def values_at(series: Floats, points: Floats, blur: Floats) -> tuple[Floats, Floats]:
    """Each piece's polynomial at its row of points in [−1, 1]^d, and how far it can be from that within the blur.

    A slope of T_j is at most j², and so is what its recurrence magnifies the roundings by.
    """
    values, sizes, error = series, np.abs(series), np.zeros(len(series))
    for axis, count in enumerate(series.shape[1:]):
        by_degree = np.moveaxis(sizes, axis + 1, 1).reshape(len(series), count, -1).sum(axis=2)
        error += (
            by_degree @ np.arange(count) ** 2 * (blur[:, axis] + 4 * UNIT) + by_degree.sum(axis=1) * (count + 2) * UNIT
        )
        values = np.einsum("pj,pj...->p...", chebvander(points[:, axis], count - 1), values)
    return values, error * SAFETY + TINY
