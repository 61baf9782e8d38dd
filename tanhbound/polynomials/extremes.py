"""Encloses the range of an exact polynomial on its whole box, from its values at one grid."""

from __future__ import annotations

import math
from collections.abc import Iterator
from fractions import Fraction
from itertools import islice
from typing import NamedTuple

import numpy as np

from tanhbound.arithmetic.elementary import UNIT
from tanhbound.deadlines import check_time
from tanhbound.polynomials.chebyshev import Chebyshev
from tanhbound.polynomials.exact import Polynomial

# Points for each degree along an axis.
_DENSITIES = (4, 8, 16, 32, 64)
# A sign is sought from this many enclosures of a box before that is halved, and in this many boxes.
_TRIES, _MOST_BOXES = 3, 400
# The share of a polynomial's size that shortening its halves may take.
_SHORTENING = Fraction(1, 2**48)


_MOST_POINTS = 9 * 10**6


class _ValueRange(NamedTuple):
    """Every value is in [low, high]. `least` and `greatest` are about the extremes at the grid, and only steer."""

    low: Fraction
    high: Fraction
    least: Fraction
    greatest: Fraction


def ranges_of(polynomial: Polynomial) -> Iterator[_ValueRange]:
    """Ever closer enclosures, of which there is at least one."""
    size = polynomial.size()
    yield _ValueRange(-size, size, size, -size)
    if not size:
        return
    # Their sizes add up to 1, so rounding them moves a value by at most one unit.
    in_floats = Chebyshev((polynomial.integers / int(size / polynomial.unit)).astype(float)[None])
    for density in _DENSITIES:
        parts = tuple(max(1, density * degree) for degree in polynomial.degrees)
        if max(math.prod(parts), max(parts) * max(polynomial.degrees)) > _MOST_POINTS:
            return
        check_time()
        least, greatest, slack = (Fraction(each.item()) * size for each in in_floats.extremes(parts))
        slack += Fraction(2 * UNIT) * size
        yield _ValueRange(least - slack, greatest + slack, least, greatest)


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
