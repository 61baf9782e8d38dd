"""Localised approximation. Numbers here cite Hahm and Hong."""

import math
from fractions import Fraction

from tanhbound.arithmetic.real import Real, RealLike, real

Span = tuple[Fraction, Fraction]
_HALF = Fraction(1, 2)


def active_range(cells: int, span: Span) -> tuple[int, int]:
    """The first cell, counted from 0, whose centre lies inside the span, and how many do."""
    first = math.floor(cells * span[0] + _HALF)
    return first, max(0, math.ceil(cells * span[1] + _HALF) - first - 1)


def active_cells(cells: int, support: tuple[Span, ...]) -> int:
    """K: the cells whose Taylor polynomial need not vanish."""
    return math.prod(active_range(cells, span)[1] for span in support)


def fewest_active_cells(cells: int, support: tuple[Span, ...]) -> int:
    """A lower bound on K that, unlike K, never falls as N grows."""
    return math.prod(max(0, math.ceil(cells * (high - low)) - (high - low < 1)) for low, high in support)


def spline_constant(order: int) -> Fraction:
    """c_m in the bound c_m ΣL_i/n on the spline operator (4.1)."""
    overshoot = Fraction(4 * order**order, (order + 2) ** (order + 2) * math.factorial(order))
    return Fraction(order, 2) + overshoot if order else _HALF


def spline_bound(order: int, cells: int, lipschitz_sum: Real) -> Real:
    """Lemma 4.2, made explicit. For m = 0 it is the spline network's bound without 1+δ."""
    return spline_constant(order) * lipschitz_sum / cells


def spline_steepness(cells: int, delta: Real) -> Real:
    """The α at which smoothing the steps adds δ times the spline's own error."""
    return 2 * cells * real(2).ln() / delta


def translation_count(dimension: int, cells: int, diameter: Real, delta: RealLike) -> Real:
    """Theorem 3.1's order of growth Λ(f, n, t), with t = n^(d+δ)."""
    return (diameter**dimension + real(cells) ** -dimension) * real(cells) ** (dimension + real(delta))


def defeated_neurons(side: Fraction, clearance: Fraction) -> int:
    """Lemma 4.3, repaired: the most neurons m with (2^m − 1)·side ≤ clearance."""
    return math.floor(clearance / side + 1).bit_length() - 1


def missed_share(neurons: int) -> Fraction:
    """Lemma 4.3, repaired: the share of ‖F‖∞ by which one hidden layer of m neurons must miss F."""
    return Fraction(1, 2**neurons)


def least_cells_for_lower_bound(dimension: int) -> int:
    return 3 * (dimension + 2)


def neuron_lower_bound(dimension: int, cells: int) -> Real:
    """Theorem 3.2, repaired, for p = 1, d ≥ 2 and n ≥ 3(d+2)."""
    doublings = (1 + cells // (dimension + 2)).bit_length() - 1
    return real(cells) ** dimension * doublings / (1 + (2 * (dimension + 2) * real(dimension).sqrt()) ** dimension)
