"""Theorem 5.1 and Corollary 5.4, on the unit cube."""

import math
from fractions import Fraction
from functools import cache

from tanhbound.arithmetic.real import Real, RealLike, largest, real, smallest
from tanhbound.theory.appendix import bramble_hilbert_factor, taylor_factor
from tanhbound.theory.monomials import homogeneous_width, polynomial_width, product_width
from tanhbound.theory.tanh import decay_threshold

DELTA_LIMIT = Fraction(5, 6)
_LARGEST_CHOSEN_DELTA = 0.83
# Corollary 5.4 needs 5(1+δ)π^¼ ≤ 7.
LIPSCHITZ_DELTA = Fraction(1, 20)


def taylor_threshold(dimension: int) -> Fraction:
    """N₀ of (76), which N must exceed."""
    return Fraction(3 * dimension, 2)


def sobolev_threshold(dimension: int) -> Fraction:
    """N₀ of (77), which N must exceed."""
    return Fraction(5 * dimension**2)


def taylor_constant(dimension: int, order: int, smoothness: int, seminorm: Real) -> Real:
    """The constant 𝒞(d, k, s, f) of (76)."""
    return seminorm * taylor_factor(real(taylor_threshold(dimension)), order, smoothness)


def sobolev_constant(dimension: int, order: int, smoothness: int, seminorm: Real) -> Real:
    """The constant 𝒞(d, k, s, f) of (77)."""
    return seminorm * bramble_hilbert_factor(real(sobolev_threshold(dimension)), order, smoothness)


def first_width(dimension: int, cells: int, smoothness: int) -> int:
    return polynomial_width(smoothness - 1, dimension) + partition_width(dimension, cells)


def partition_width(dimension: int, cells: int) -> int:
    return dimension * (cells - 1)


@cache
def block_width(dimension: int) -> int:
    """Second-layer neurons of Theorem 5.1 for each cell."""
    return product_width(dimension + 1)


@cache
def lipschitz_block_width(dimension: int) -> int:
    """Second-layer neurons of Corollary 5.4 for each cell."""
    return block_width(1) if dimension == 1 else homogeneous_width(dimension, dimension)


def value_bound(constant: Real, cells: int, smoothness: int) -> Real:
    """(73) without its factor 1+δ."""
    return constant / real(cells) ** smoothness


def beta(dimension: int, order: int, constant: Real, norm: Real, delta: RealLike) -> Real:
    """β of (75)."""
    ratio = dimension * largest([1, norm]) / smallest([1, constant])
    return real(ratio.sqrt() * (order**3 * 2**dimension) / delta)


def logarithm(dimension: int, cells: int, smoothness: int, log_beta: Real) -> Real:
    """ln(β N^(s+d+2)) in (74)."""
    return log_beta + (smoothness + dimension + 2) * real(cells).ln()


def derivative_bound(
    dimension: int, order: int, cells: int, smoothness: int, constant: Real, log_term: Real, delta: Real
) -> Real:
    """(74), for k ≥ 1, given its `logarithm`."""
    factor = (1 + delta) * (3**dimension * (2 * (order + 1)) ** (3 * order))
    growth = largest([decay_threshold(order), log_term]) ** order
    return real(factor * growth * value_bound(constant, cells, smoothness - order))


def best_delta(order: int, log_term_at_one: Real) -> Fraction:
    """The δ of four digits in (0, 0.83] that makes (1+δ)(L − ln δ)^k, and so (74), least."""
    level, delta = float(log_term_at_one), _LARGEST_CHOSEN_DELTA
    for _ in range(30):
        delta = min(_LARGEST_CHOSEN_DELTA, order / max(level - math.log(delta) - order, 1e-9))
    return Fraction(f"{delta:.3e}")


def value_leak(dimension: int, cells: int, smoothness: int, delta: Real) -> Real:
    """The partition's ε for k = 0, which gives its leak a third of δ𝒞/N^s."""
    return delta * real(Fraction(3, 2 * cells)) ** smoothness / (3 * dimension)


def derivative_leak(
    dimension: int, order: int, cells: int, smoothness: int, constant: Real, norm: Real, delta: Real
) -> Real:
    """ε of (101)."""
    grid = real(cells) ** (2 * smoothness + 2 * dimension + order)
    counts = order**order * 2 ** ((order + 1) * dimension) * dimension
    return real(delta**2 * smallest([1, constant]) / (grid * counts * largest([1, norm])))


def polynomial_accuracy(order: int, cells: int, smoothness: int, constant: Real, delta: Real) -> Real:
    """η: a third of δ𝒞/N^s for k = 0, else (97)."""
    return delta * value_bound(constant, cells, smoothness) / (6 if order else 3)


def weight_growth(dimension: int, order: int, cells: int, smoothness: int, constant: Real) -> Real:
    """The order of growth of Theorem 5.1's weights."""
    grid = real(cells) ** Fraction(dimension * (dimension + smoothness**2 + order**2), 2)
    monomials = real(smoothness * (smoothness + 2)) ** (3 * smoothness * (smoothness + 2))
    return constant ** Fraction(-smoothness, 2) * grid * monomials


def lipschitz_bound(dimension: int, cells: int, lipschitz: Real) -> Real:
    """(107) of Corollary 5.4."""
    return 7 * dimension**2 * lipschitz / cells
