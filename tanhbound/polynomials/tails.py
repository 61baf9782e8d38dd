"""What interpolation at Chebyshev nodes misses of a function that is analytic on a polydisc."""

from __future__ import annotations

import math
from fractions import Fraction
from functools import lru_cache

from tanhbound.arithmetic.elementary import SAFETY
from tanhbound.arithmetic.real import real
from tanhbound.theory.counts import MultiIndex
from tanhbound.theory.polynomials import ellipse_tail

ELLIPSE = Fraction(3)
# The radius, a hair over (ρ + 1/ρ)/2, of the disc that holds that Bernstein ellipse.
REACH = 1.6667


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
