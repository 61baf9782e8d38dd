"""Between a polynomial's values at Chebyshev nodes and its coefficients, in floats and in Arb.

The n nodes are the zeros of T_n, or `with_ends` the extremes of T_{n−1}. They fall from 1 toward −1.
"""

from __future__ import annotations

from collections.abc import Callable, Sequence
from functools import lru_cache

import numpy as np
from flint import acb, arb, arb_mat, ctx, fmpq

from tanhbound.arithmetic.arrays import Array, Floats, array, matrix
from tanhbound.arithmetic.balls import precision
from tanhbound.arithmetic.elementary import SAFETY, TABLE_BITS, UNIT
from tanhbound.deadlines import check_time

# Past this many nodes, a fast Fourier transform beats a matrix.
LONG_COUNT = 129


def _cosines(parts: int, bits: int) -> Array:
    """cos(jπ/parts) for j from 0 to 2·parts − 1, as balls."""
    with precision(bits):
        quarter = [arb.cos_pi_fmpq(fmpq(step, parts)) for step in range(parts // 2 + 1)]
        half = quarter + [-each for each in reversed(quarter[: (parts + 1) // 2])]
    return np.array(half + half[-2:0:-1], object)


@lru_cache(maxsize=64)
def _float_cosines(parts: int) -> Floats:
    return _cosines(parts, TABLE_BITS).astype(float)


def _angles(count: int, with_ends: bool) -> tuple[Array, int]:
    """The nodes are cos(jπ/parts) for these j."""
    return (np.arange(count), count - 1) if with_ends else (2 * np.arange(count) + 1, 2 * count)


def nodes(count: int, with_ends: bool = False) -> Floats:
    steps, parts = _angles(count, with_ends)
    return np.asarray(_float_cosines(parts)[steps])


def ball_nodes(count: int, with_ends: bool = False) -> Array:
    steps, parts = _angles(count, with_ends)
    return np.asarray(_cosines(parts, ctx.prec)[steps])


def along_axes(values: Floats, matrices: Sequence[Array]) -> Floats:
    """Applies one matrix to each axis after the first. A matrix has a column for each new entry."""
    for each in reversed(matrices):
        product = (values.reshape(-1, len(each)) @ each).reshape(*values.shape[:-1], -1)
        values = np.moveaxis(product, -1, 1)
    return values


def along_ball_axes(values: Array, transform: Callable[[Array], Array]) -> Array:
    """Transforms each line of an array along each axis in turn. `transform` takes and gives rows."""
    for _ in range(values.ndim):
        check_time()
        values = np.moveaxis(transform(values.reshape(-1, values.shape[-1])).reshape(values.shape), -1, 0)
    return values


@lru_cache(maxsize=64)
def synthesis(count: int, parts: int) -> Floats:
    """Row j holds T_j at the points cos(iπ/parts), for i from 0 to `parts`."""
    return _float_cosines(parts)[np.outer(np.arange(count), np.arange(parts + 1)) % (2 * parts)]


def _analysis(count: int, with_ends: bool, cosines: Callable[[int], Array]) -> Array:
    """From values to coefficients, by the discrete orthogonality of the T_j at the nodes."""
    steps, parts = _angles(count, with_ends)
    entries = (cosines(parts) * 2 / (count - with_ends))[np.outer(steps, np.arange(count)) % (2 * parts)]
    entries[:, 0] /= 2
    if with_ends:
        entries[:, -1] /= 2
        entries[[0, -1]] /= 2
    return np.asarray(entries)


@lru_cache(maxsize=64)
def float_analysis(count: int) -> Floats:
    return _analysis(count, False, _float_cosines)


@lru_cache(maxsize=2)
def _ball_analysis(count: int, with_ends: bool, bits: int) -> arb_mat:
    return matrix(_analysis(count, with_ends, lambda parts: _cosines(parts, bits)))


def coefficients(values: Floats) -> tuple[Floats, Floats]:
    """Of the polynomial through each piece's values at the zeros, and one bound on the error of each."""
    count, dimension = values.shape[1], values.ndim - 1
    sizes = np.abs(values).max(axis=tuple(range(1, values.ndim)), keepdims=True)
    rounding = dimension * (count + 6) * 2**dimension * UNIT * SAFETY
    return along_axes(values, [float_analysis(count)] * dimension), sizes * rounding


def ball_coefficients(values: Array, with_ends: bool = False) -> Array:
    """The same for one piece, in Arb."""
    return along_ball_axes(values, lambda rows: row_coefficients(rows, with_ends))


def row_coefficients(rows: Array, with_ends: bool) -> Array:
    """The same for each row of values of a function of one variable."""
    count = rows.shape[1]
    if not with_ends or count <= LONG_COUNT:
        return array(matrix(rows) * _ball_analysis(count, with_ends, ctx.prec))
    sums = np.array([[term.real for term in acb.dft([*row, *row[-2:0:-1]])[:count]] for row in rows])
    sums[:, [0, -1]] /= 2
    return np.asarray(sums / (count - 1))


def lebesgue_constant(count: int) -> float:
    """At least 1 + (2/π) ln n: an interpolant at the zeros is at most so many times its largest value there."""
    return 1 + 0.45 * count.bit_length()


def rough_coefficients(values: Floats) -> Floats:
    """From nodes `with_ends`, with no bound on their error. They are those of exp(ijθ), where x = cos θ."""
    for _ in range(values.ndim):
        mirrored = np.concatenate([values, values[..., -2:0:-1]], axis=-1)
        values = np.moveaxis(np.fft.rfft(mirrored).real / mirrored.shape[-1], -1, 0)
    return values
