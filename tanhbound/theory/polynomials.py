"""E(s): how well a polynomial of degree below s follows f on a box. `docs/proofs/polynomials.md` numbers the items."""

import math
from collections import Counter
from collections.abc import Sequence
from fractions import Fraction
from functools import lru_cache

from tanhbound.arithmetic.real import ONE, PI, Real, falling_factorial, real, smallest, total
from tanhbound.theory.appendix import largest_taylor_term, taylor_term

# A formula that has more derivatives than this is served better by its ellipses.
JACKSON_ORDERS = 63
_MOST_TERMS = 2048
_EXACT_SUM_BITS = 20_000
# Taylor's series of the sine, cut after a positive term, is an upper bound.
_SINE_TERMS = 7


class ChebyshevSum:
    """Item 1 for a unit seminorm: Σ_{|α|=s} Π κ_{α_i}(L_i), the coefficient of t^s in Π (2e^{L_i t/4} − 1)."""

    def __init__(self, longest: Real, shares: Sequence[Fraction]) -> None:
        """`shares` are upper bounds on each side's share of the longest."""
        steps = math.lcm(*(share.denominator for share in shares))
        terms = self._expand(shares, steps)
        if terms is None:  # Too many different sides: lengthen them to a few, which keeps the bound true.
            steps = (_MOST_TERMS - 1) // len(shares)
            terms = self._expand(shares, steps)
        assert terms is not None
        self._terms, self._unit = terms, longest / (4 * steps)

    @staticmethod
    def _expand(shares: Sequence[Fraction], steps: int) -> dict[int, int] | None:
        terms = Counter({0: 1})
        for share in shares:
            step, earlier = math.ceil(share * steps), terms
            terms = Counter({length + step: 2 * weight for length, weight in earlier.items()})
            terms.subtract(earlier)
            if len(terms) > _MOST_TERMS:
                return None
        return terms

    def __call__(self, smoothness: int) -> Real:
        if smoothness * max(self._terms).bit_length() <= _EXACT_SUM_BITS:
            powers = real(sum(weight * length**smoothness for length, weight in self._terms.items()))
        else:
            powers = total(weight * real(length) ** smoothness for length, weight in self._terms.items())
        return powers * taylor_term(self._unit, smoothness)


@lru_cache(maxsize=16)
def integration_factor(side: Real, order: int) -> Real:
    """What integrating up to k times from the centre can make of an error, in items 2 and 4."""
    return largest_taylor_term(side / 2, 0, order)


def chebyshev_derivative_factor(side: Real, order: int, smoothness: int) -> Real:
    """Item 2 for a unit seminorm."""
    return 2 * taylor_term(side / 4, smoothness - order) * integration_factor(side, order)


@lru_cache(maxsize=16)
def jackson_scale(side: Real) -> Real:
    return PI * side / 4


def jackson_factor(side: Real, order: int, known_order: int, smoothness: int) -> Real:
    """Item 4 for a unit seminorm of order r."""
    gained = known_order - order
    return (
        jackson_scale(side) ** gained / falling_factorial(smoothness - order, gained) * integration_factor(side, order)
    )


def korovkin_factor(radius: Real, degree: int) -> Real:
    """Item 6 for a unit B_1: Σ L_i sin(π/(2n+4)), where `radius` is half the sum of the sides."""
    angle = PI / (2 * degree + 4)
    square, series = angle**2, ONE
    for place in range(_SINE_TERMS - 1, 0, -1):
        series = 1 - square * series / (2 * place * (2 * place + 1))
    return 2 * radius * angle * series


class TensorJackson:
    """Item 7 for a unit seminorm of order r: (1+Λ) Σ Λ^(i−1) J_i, at a degree n ≥ 1 along each axis."""

    def __init__(self, longest: Real, shares: Sequence[Fraction]) -> None:
        """`shares` are upper bounds on each side's share of the longest."""
        self._longest, self._shares = longest, sorted(Counter(shares).items(), reverse=True)

    def __call__(self, known_order: int, degree: int) -> Real:
        lebesgue = 1 + 2 / PI * real(degree + 1).ln()
        terms, earlier_axes = [], 0
        for share, axes in self._shares:
            geometric_sum = (lebesgue**axes - 1) / (lebesgue - 1)
            terms.append(real(share) ** known_order * lebesgue**earlier_axes * geometric_sum)
            earlier_axes += axes
        return (1 + lebesgue) * total(terms) * jackson_factor(self._longest, 0, known_order, degree + 1)


def chebyshev_peak(degree: int, order: int) -> int:
    """T_n^(b)(1), the largest size of that derivative on [−1, 1]."""
    return math.prod(degree**2 - step**2 for step in range(order)) // math.prod(range(1, 2 * order, 2))


def _ellipse_count(dimension: int, order: int, degree: int) -> int:
    """The coefficient of t^n in t^m (1+t)^d/(1−t)^(2m+d)."""
    poles = 2 * order + dimension - 1
    shifts = range(min(dimension, degree - order) + 1)
    return sum(math.comb(dimension, shift) * math.comb(degree - order - shift + poles, poles) for shift in shifts)


@lru_cache(maxsize=1024)
def ellipse_tail(dimension: int, order: int, degree: int, ellipse: Fraction) -> Real:
    """Item 5 on [−1, 1]^d for M = 1: Σ_{|α|≥s} 2^#α ρ^−|α| Π T_{α_i}^(β_i)(1), at most, over |β| = m.

    The terms' generating function is β! (2t)^m (1+t)^d/(1−t)^(2m+d) at t = 1/ρ. Its coefficients are
    log-concave, so a geometric series bounds the tail.
    """
    ratio, start = 1 / ellipse, max(degree, order)
    sums = [real(ratio**order * (1 + ratio) ** dimension / (1 - ratio) ** (2 * order + dimension))]
    first, second = (_ellipse_count(dimension, order, each) for each in (start, start + 1))
    if second * ratio < first:
        sums.append(real(ratio) ** start * (first / (1 - ratio * second / first)))
    return real(smallest(sums) * (math.factorial(order) * 2**order))
