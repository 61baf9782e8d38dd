"""Widths, steps and weight growth of the monomial and product networks of section 3."""

from fractions import Fraction

from tanhbound.arithmetic.real import Real, largest, real, smallest
from tanhbound.theory.appendix import chain_rule_factor, even_power_amplification
from tanhbound.theory.counts import monomial_count
from tanhbound.theory.dyson import inverse_norm_bound
from tanhbound.theory.tanh import derivative_bound

PAIR_WIDTH = 6
# tanh at the bias of Lemma 3.8, where tanh⁗ vanishes and the error falls from h² to h⁴.
SQUARE_BIAS_TANH = real(Fraction(2, 3)).sqrt()


def odd_width(degree: int) -> int:
    """Lemma 3.1: neurons for the odd powers up to this degree."""
    return degree // 2 + 1


def univariate_width(degree: int) -> int:
    """Lemma 3.2: neurons for all powers up to this degree, 3⌈(n+1)/2⌉."""
    return 3 * odd_width(degree)


def homogeneous_width(degree: int, variables: int) -> int:
    """Lemma 3.5. Corollary 3.6 is q = d+1, and Corollary 3.7 is n = q = d."""
    return univariate_width(degree) * monomial_count(degree, variables)


def polynomial_width(degree: int, dimension: int) -> int:
    """Neurons for all monomials up to this degree: Lemma 3.2 in one variable, else Corollary 3.6."""
    return univariate_width(degree) if dimension == 1 else homogeneous_width(degree, dimension + 1)


def product_width(factors: int) -> int:
    """Neurons that multiply this many numbers in one layer: (51) for two, else Corollary 3.7."""
    return PAIR_WIDTH if factors == 2 else homogeneous_width(factors, factors)


def deep_product_shape(factors: int) -> tuple[int, int]:
    """Lemma 3.8: hidden layers, and the most neurons in one."""
    return (factors - 1).bit_length(), 3 * factors


def odd_error_factor(degree: int, order: int, radius: Real) -> Real:
    """The factor of h² in (23), repaired with max(1, M)."""
    reach = largest([1, radius])
    return (2 * (degree + 2) * degree * reach) ** (degree + 3) + real(2 * degree * order) ** (order + 1)


def odd_step(degree: int, order: int, radius: Real, accuracy: Real) -> Real:
    """A step h that suffices in Lemma 3.1: (23) solved for h, within the proof's h < 2/(sM) and h < 1."""
    cap = 1 / (2 * degree * largest([1, radius]))
    return smallest([(accuracy / odd_error_factor(degree, order, radius)).sqrt(), cap])


def univariate_step(degree: int, order: int, radius: Real, accuracy: Real) -> Real:
    """A step h that suffices in Lemma 3.2, by (34) on the range that the shifts widen."""
    return odd_step(degree | 1, order, radius + 1, accuracy / even_power_amplification(degree | 1))


def homogeneous_step(degree: int, variables: int, order: int, radius: Real, accuracy: Real) -> Real:
    """A step h that suffices in Lemma 3.5, by (41), (42) and (44)."""
    loss = inverse_norm_bound(degree, variables) * chain_rule_factor(order, variables, 1, radius)
    return univariate_step(degree, order, radius, accuracy / loss)


def square_bias() -> Real:
    """x₀ = artanh √(2/3), the repair to Lemma 3.8."""
    return ((1 + SQUARE_BIAS_TANH) / (1 - SQUARE_BIAS_TANH)).ln() / 2


def square_curvature() -> Real:
    """tanh″(x₀)."""
    return -2 * SQUARE_BIAS_TANH / 3


def pair_step(order: int, radius: Real, accuracy: Real) -> Real:
    """A step h that suffices for one product (51) in Lemma 3.8, by Taylor's remainder of order 6."""
    remainder = derivative_bound(max(6, order)) * largest([1, 2 * radius]) ** 6 / -square_curvature()
    return smallest([(accuracy / remainder).sqrt().sqrt(), 1])


def odd_weight_growth(degree: int, radius: Real, accuracy: Real) -> Real:
    """Lemma 3.1's order of growth."""
    base = 2 * (degree + 2) * (2 * largest([1, radius])).sqrt()
    return accuracy ** Fraction(-degree, 2) * base ** (degree * (degree + 3))


def univariate_weight_growth(degree: int, radius: Real, accuracy: Real) -> Real:
    """Lemma 3.2's order of growth, (36)."""
    base = largest([1, radius]).sqrt() * (degree + 2)
    return accuracy ** Fraction(-degree, 2) * base ** (3 * degree * (degree + 3) // 2)


def homogeneous_weight_growth(degree: int, accuracy: Real) -> Real:
    """The order of growth (47) of Lemma 3.5 and Corollary 3.6."""
    return accuracy ** Fraction(-degree, 2) * real(degree * (degree + 2)) ** (3 * (degree + 2) ** 2)


def shallow_product_weight_growth(factors: int, accuracy: Real) -> Real:
    """Corollary 3.7's order of growth, with the exponent (d+1)/2 that even d really gives."""
    return accuracy ** Fraction(-(factors | 1), 2)


def deep_product_weight_growth(accuracy: Real) -> Real:
    """Lemma 3.8's order of growth."""
    return 1 / accuracy.sqrt()
