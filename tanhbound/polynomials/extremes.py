"""Encloses the range of a polynomial on its whole box, from its values at one grid."""

from __future__ import annotations

import math
from collections.abc import Iterator
from fractions import Fraction
from functools import lru_cache
from itertools import islice
from typing import NamedTuple

import numpy as np
from flint import arb, fmpq

from tanhbound.arithmetic.arrays import Floats
from tanhbound.arithmetic.elementary import SAFETY, TABLE_BITS
from tanhbound.deadlines import check_time
from tanhbound.graph.balls import precision
from tanhbound.polynomials.exact import Polynomial

# Points for each degree along an axis.
_DENSITIES = (4, 8, 16, 32, 64)
# A sign is sought from this many enclosures of a box before that is halved, and in this many boxes.
_TRIES, _MOST_BOXES = 3, 400
# The share of a polynomial's size that shortening its halves may take.
_SHORTENING = Fraction(1, 2**48)
_MOST_POINTS, _MOST_TABLE, _CHUNK = 3 * 10**7, 3 * 10**7, 10**6
# Bounds the rounding in a value, as a share of the coefficients' sum. With n terms along the axes together it is at
# most about (n + 10)·2^−53, and the limit on tables keeps n below 2^15.
_ROUNDING = 2.0**-32


class Range(NamedTuple):
    """Every value is in [low, high]. `least` and `greatest` are about the extremes at the grid, and only steer."""

    low: Fraction
    high: Fraction
    least: Fraction
    greatest: Fraction


@lru_cache(maxsize=32)
def _cosines(points: int) -> Floats:
    """cos(kπ/(2·points)), for k over one period."""
    with precision(TABLE_BITS):
        quarter = np.array([float(arb.cos_pi_fmpq(fmpq(step, 2 * points))) for step in range(points + 1)])
    half = np.concatenate([quarter, -quarter[-2::-1]])
    return np.concatenate([half, half[-2:0:-1]])


def _table(count: int, points: int) -> Floats:
    """Row j holds T_j at the zeros of T_points."""
    return np.asarray(_cosines(points)[np.outer(np.arange(count), 2 * np.arange(points) + 1) % (4 * points)])


def _at_grid(coefficients: Floats, points: list[int]) -> tuple[float, float]:
    first, *others = (_table(count, own) for count, own in zip(coefficients.shape, points, strict=True))
    least, greatest = math.inf, -math.inf
    for part in np.array_split(first, min(points[0], math.prod(points) // _CHUNK + 1), axis=1):
        check_time()
        values = coefficients
        for table in (part, *others):
            values = np.tensordot(values, table, (0, 0))
        least, greatest = min(least, values.min()), max(greatest, values.max())
    return least, greatest


def _overshoot(coefficients: Floats, points: list[int], half_width: float) -> float:
    """How far the range may reach past the grid's. In θ = arccos y, the grid is within π/(2·points) of any point.

    An extreme is a critical point in θ, which gives the first bound. The second is Ehlich and Zeller's: along an axis
    of degree n, the largest size is at most the grid's over cos(nπ/(2·points)), and cos s ≥ 1 − s²/2.
    """
    steps = [math.pi / (2 * each) for each in points]
    angles = np.tensordot(steps, np.indices(coefficients.shape), 1)
    by_curvature = float((np.abs(coefficients) * angles**2).sum()) / 2
    cosines = math.prod(
        1 - (step * (count - 1)) ** 2 / 2 for step, count in zip(steps, coefficients.shape, strict=True)
    )
    return min(by_curvature, half_width * (SAFETY / cosines - 1)) * SAFETY


def ranges_of(polynomial: Polynomial) -> Iterator[Range]:
    """Ever closer enclosures, of which there is at least one."""
    size = polynomial.size()
    yield Range(-size, size, size, -size)
    if not size:
        return
    coefficients = (polynomial.integers / int(size / polynomial.unit)).astype(float)
    for density in _DENSITIES:
        points = [max(1, density * degree) for degree in polynomial.degrees]
        if math.prod(points) > _MOST_POINTS or max(points) * max(coefficients.shape) > _MOST_TABLE:
            return
        least, greatest = _at_grid(coefficients, points)
        slack = Fraction(_overshoot(coefficients, points, (greatest - least) / 2 + _ROUNDING)) + Fraction(_ROUNDING)
        ends = Fraction(least), Fraction(greatest)
        yield Range((ends[0] - slack) * size, (ends[1] + slack) * size, ends[0] * size, ends[1] * size)


def close_range(polynomial: Polynomial, share: Fraction) -> tuple[Fraction, Fraction]:
    """An enclosure that is wider than the range by about this share of it at each end, if one is within reach."""
    for found in ranges_of(polynomial):
        if found.high - found.greatest <= share * (found.greatest - found.least):
            break
    return found.low, found.high


def _roughest_axis(polynomial: Polynomial) -> int:
    sizes = (np.abs(polynomial.integers) / np.abs(polynomial.integers).max()).astype(float)
    return int(np.argmax([(sizes * degrees**2).sum() for degrees in np.indices(sizes.shape)]))


def is_above(polynomial: Polynomial, level: Fraction) -> bool:
    """Whether it is proved to be above the level on all of its spans. Halving parts high peaks from low plains."""
    waiting = [(polynomial, level)]
    for _ in range(_MOST_BOXES):
        polynomial, level = waiting.pop()
        for found in islice(ranges_of(polynomial), _TRIES):
            if found.least <= level:
                return False
            if found.low > level:
                break
        else:
            axis = _roughest_axis(polynomial)
            for sign in (-1, 1):
                half, lost = polynomial.half(axis, sign).shortened(polynomial.size() * _SHORTENING)
                waiting.append((half, level + lost))
        if not waiting:
            return True
    return False
