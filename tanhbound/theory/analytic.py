"""Section 5.2's corollaries for analytic functions, and the rates of Table 2."""

from fractions import Fraction

from tanhbound.arithmetic.real import Real, factorial, real
from tanhbound.theory.counts import monomial_count
from tanhbound.theory.monomials import univariate_width


def analytic_seminorm(scale: Real, radius: Real, order: int) -> Real:
    """The class (109)."""
    return scale * factorial(order) / radius**order


def _root(size: int, dimension: int) -> Real:
    return real(size) ** Fraction(1, dimension + 1)


def exponential_rate(dimension: int, order: int, size: int, exponent: Real) -> Real:
    """The order of growth (112) of Corollary 5.6, at width 𝒩."""
    root = _root(size, dimension)
    return root**order * (-exponent * root * real(size).ln()).exp()


def entire_smoothness(dimension: int, size: int, frequency: Real) -> int:
    """The s = ⌈𝒩 + 5Cd⌉ behind Corollary 5.8, which the paper drops for d = 1."""
    return (size + 5 * dimension * frequency).ceiling()


def entire_width(dimension: int, smoothness: int) -> int:
    """Corollary 5.8's width."""
    return univariate_width(smoothness - 1) * (1 if dimension == 1 else monomial_count(smoothness, dimension + 1))


def entire_bound(size: int) -> Real:
    """(118) of Corollary 5.8."""
    return real(-size).exp()


def holomorphic_rate(size: int, summability: Real) -> Real:
    """The order of growth (125) of Corollary 5.10."""
    return real(size) ** (1 - 1 / summability)


def holomorphic_width_growth(size: int) -> Real:
    """Corollary 5.10's order of growth of the width, with its hidden C set to 1."""
    return size * real(size).ln() ** real(size).ln()


def mhaskar_rate(dimension: int, size: int, ellipse: Real) -> Real:
    """Table 2, first row."""
    return ellipse ** -_root(size, dimension - 1)


def e_wang_rate(dimension: int, size: int, margin: Real) -> Real:
    """Table 2, second row."""
    return (-dimension * margin * _root(size, 2 * dimension - 1)).exp()


def opschoor_rate(dimension: int, size: int, exponent: Real) -> Real:
    """Table 2, third row."""
    return (-exponent * _root(size, dimension)).exp()
