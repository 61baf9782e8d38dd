"""Tensor Chebyshev interpolation, with every bound that a certificate needs of it."""

from __future__ import annotations

import math
from collections.abc import Sequence
from fractions import Fraction
from functools import lru_cache
from typing import NamedTuple

import numpy as np
from flint import arb, arb_mat, ctx, fmpq

from tanhbound.arithmetic.arrays import Array, Floats, array, matrix
from tanhbound.arithmetic.elementary import SAFETY, TABLE_BITS, UNIT
from tanhbound.arithmetic.real import real
from tanhbound.graph.balls import precision
from tanhbound.polynomials.enclosure import Peak
from tanhbound.theory.counts import MultiIndex
from tanhbound.theory.polynomials import ellipse_tail

ELLIPSE = Fraction(3)
# The radius, a hair over (ρ + 1/ρ)/2, of the disc that holds that Bernstein ellipse.
REACH = 1.6667
_GRID_CHUNK = 200_000


def _cosines(parts: int, bits: int) -> Array:
    """cos(jπ/parts) for j from 0 to 2·parts − 1, as balls. `parts` is even."""
    with precision(bits):
        quarter = [arb.cos_pi_fmpq(fmpq(step, parts)) for step in range(parts // 2 + 1)]
        half = quarter + [-each for each in quarter[-2::-1]]
    return np.array(half + half[-2:0:-1], object)


@lru_cache(maxsize=64)
def _float_cosines(parts: int) -> Floats:
    return _cosines(parts, TABLE_BITS).astype(float)


def _analysis_angles(count: int) -> Array:
    return np.outer(2 * np.arange(count) + 1, np.arange(count)) % (4 * count)


def nodes(count: int) -> Floats:
    return _float_cosines(2 * count)[1 : 2 * count : 2]


def ball_nodes(count: int) -> Array:
    return _cosines(2 * count, ctx.prec)[1 : 2 * count : 2]


def _along_axes(values: Floats, matrices: Sequence[Floats]) -> Floats:
    """Applies one matrix to each axis after the first. Each pass brings the next axis to the end."""
    for each in reversed(matrices):
        product = (values.reshape(-1, len(each)) @ each).reshape(*values.shape[:-1], -1)
        values = np.moveaxis(product, -1, 1)
    return values


@lru_cache(maxsize=64)
def _analysis(count: int) -> Floats:
    return _float_cosines(2 * count)[_analysis_angles(count)] * np.where(np.arange(count), 2 / count, 1 / count)


def coefficients(values: Floats) -> tuple[Floats, Floats]:
    """Of the polynomial through each piece's values at the nodes, and one bound on the error of each."""
    count, dimension = values.shape[1], values.ndim - 1
    sizes = np.abs(values).max(axis=tuple(range(1, values.ndim)), keepdims=True)
    return _along_axes(values, [_analysis(count)] * dimension), sizes * (
        dimension * (count + 6) * 2**dimension * UNIT * SAFETY
    )


@lru_cache(maxsize=2)
def _ball_analysis(count: int, bits: int) -> arb_mat:
    cosines = _cosines(2 * count, bits) * 2 / count
    entries = cosines[_analysis_angles(count)]
    entries[:, 0] = cosines[0] / 2
    return matrix(entries)


def ball_coefficients(values: Array) -> Array:
    """The same for one piece, in Arb."""
    for _ in range(values.ndim):
        product = matrix(values.reshape(-1, len(values))) * _ball_analysis(len(values), ctx.prec)
        values = np.moveaxis(array(product).reshape(values.shape), -1, 0)
    return values


@lru_cache(maxsize=256)
def _differentiation(count: int, order: int) -> Floats:
    """Row m holds the Chebyshev coefficients of T_m^(order), none of which is negative."""
    if order == 0:
        return np.eye(count)
    degree, lower = np.ogrid[:count, :count]
    once = np.where((degree > lower) & ((degree - lower) % 2 == 1), np.where(lower, 2.0, 1.0) * degree, 0)
    return np.asarray(_differentiation(count, order - 1) @ once)


def differentiated(series: Floats, errors: Floats, noise: Floats, index: MultiIndex) -> tuple[Floats, Floats]:
    """A derivative's coefficients, and for each piece a bound on what three things add to its values:

    the coefficients' errors, the rounding in differentiating and then scaling, and `noise` in the values at the nodes.
    """
    count, dimension = series.shape[1], len(index)
    matrices = [_differentiation(count, order) for order in index]
    markov = [each.sum(axis=1, keepdims=True) for each in matrices]
    slip = (sum(index) + dimension) * (count + 6) * UNIT
    rounding = _along_axes(errors + slip * np.abs(series), markov).ravel()
    lebesgue = 1 + 0.45 * count.bit_length()  # At least 1 + (2/π) ln n.
    total = rounding + noise * math.prod(lebesgue * each[-1, 0] for each in markov)
    return _along_axes(series, matrices) if any(index) else series, total * SAFETY


@lru_cache(maxsize=64)
def _synthesis(count: int, parts: int) -> Floats:
    return _float_cosines(parts)[np.outer(np.arange(count), np.arange(parts + 1)) % (2 * parts)]


@lru_cache(maxsize=64)
def _squared_degrees(count: int, dimension: int) -> Floats:
    return np.asarray((np.indices((count,) * dimension).sum(axis=0).ravel() ** 2).astype(float))


@lru_cache(maxsize=16)
def _mean_products(count: int) -> Floats:
    """The mean of T_i T_j over [−1, 1]."""
    first, second = np.ogrid[:count, :count]
    even = (first + second) % 2 == 0
    return np.asarray(sum(even / np.where(even, 2.0 - 2 * each**2, 1) for each in (first + second, first - second)))


class Chebyshev(NamedTuple):
    """A polynomial on [−1, 1]^d for each piece: the first axis is the piece, and the others are degrees."""

    series: Floats

    def take(self, chosen: Array) -> Chebyshev:
        return Chebyshev(self.series[chosen])

    def _sizes(self) -> Floats:
        return np.abs(self.series).reshape(len(self.series), -1)

    def peak(self, parts: int) -> Peak:
        """From the points cos(jπ/parts) along each axis, or from the coefficients alone if `parts` is 0.

        In θ = arccos x the peak is a critical point, at most π/(2·parts) from the grid along each axis.
        """
        pieces, count, dimension = len(self.series), self.series.shape[1], self.series.ndim - 1
        sizes = self._sizes()
        total = sizes.sum(axis=1) * SAFETY
        if not parts:
            return Peak(np.zeros(pieces), total, np.zeros((pieces, dimension)))
        heights, places = np.empty(pieces), np.empty(pieces, int)
        rows = _GRID_CHUNK // max(count, parts + 1) ** dimension + 1
        for first in range(0, pieces, rows):
            chunk = slice(first, first + rows)
            grid = _along_axes(self.series[chunk], [_synthesis(count, parts)] * dimension)
            values = np.abs(grid).reshape(len(grid), -1)
            places[chunk] = values.argmax(axis=1)
            heights[chunk] = values[np.arange(len(values)), places[chunk]]
        rounding = (dimension * (count + 6) + 4) * UNIT * total
        slack = sizes @ _squared_degrees(count, dimension) * (math.pi**2 / 8 / parts**2 * SAFETY)
        points = _float_cosines(parts)[np.stack(np.unravel_index(places, (parts + 1,) * dimension), axis=1)]
        return Peak(heights - rounding, np.minimum(total, heights + rounding + slack), points)

    def mean_square(self) -> tuple[Floats, Floats]:
        """The mean of its square, and a bound on the rounding in that."""
        count, dimension = self.series.shape[1], self.series.ndim - 1
        weighted = _along_axes(self.series, [_mean_products(count)] * dimension)
        mean = (weighted * self.series).reshape(len(weighted), -1).sum(axis=1)
        steps = dimension * (count + 6) + count**dimension
        return mean, steps * UNIT * self._sizes().sum(axis=1) ** 2 * SAFETY


@lru_cache(maxsize=4096)
def _axis_tail(order: int, count: int) -> tuple[float, int]:
    mantissa, exponent = ellipse_tail(1, order, count, ELLIPSE).upper_dyadic()
    share, more = math.frexp(mantissa)
    return share, exponent + more


def _tail_of_values(count: int, dimension: int) -> tuple[float, int]:
    """By Parseval on the ellipses, Σ (ρ^|α| a_α/2^#α)² ≤ M², where #α counts the degrees that are not 0.

    So by Cauchy–Schwarz the lost |a_α| add to at most M times the root of their Σ 4^#α ρ^(−2|α|).
    """
    ratio = 1 / ELLIPSE**2
    lost_axis, other_axis = 4 * real(ratio) ** count / (1 - ratio), 1 + 4 * ratio / (1 - ratio)
    mantissa, exponent = (2 * (dimension * lost_axis * other_axis ** (dimension - 1)).sqrt()).upper_dyadic()
    share, more = math.frexp(mantissa)
    return share * SAFETY, exponent + more


@lru_cache(maxsize=4096)
def tail(count: int, index: MultiIndex) -> tuple[float, int]:
    """(m, e) such that m·2^e·M bounds that derivative of the interpolation error on [−1, 1]^d.

    A term with a degree of n or more is missed, and is also mistaken for one of lower degree: hence the 2.
    """
    if not any(index):
        return _tail_of_values(count, len(index))
    terms = []
    for axis in range(len(index)):
        factors = [_axis_tail(order, count if other == axis else 0) for other, order in enumerate(index)]
        terms.append((math.prod(share for share, _ in factors), sum(exponent for _, exponent in factors)))
    top = max(exponent for _, exponent in terms)
    return 2 * SAFETY * sum(math.ldexp(share, exponent - top) for share, exponent in terms), top
