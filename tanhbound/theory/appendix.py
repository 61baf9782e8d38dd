"""The constants of the appendix's general lemmas."""

from fractions import Fraction

from tanhbound.arithmetic.real import PI, E, Real, RealLike, factorial, largest, real

_FOURTH_ROOT_OF_PI = PI.sqrt().sqrt()


def product_rule_factor(order: int) -> int:
    """Lemma A.6, (A.22): ‖fg‖ is at most this times ‖f‖‖g‖."""
    return int(2**order)


def chain_rule_factor(order: int, inputs: int, inner_outputs: int, inner_norm: RealLike) -> Real:
    """Lemma A.7, (A.23), repaired with max(1, ‖f‖): ‖g∘f‖ is at most this times ‖g‖."""
    return 16 * (E**2 * (order**4 * inner_outputs * inputs**2) * largest([1, inner_norm])) ** order


def taylor_term(radius: RealLike, power: int) -> Real:
    return real(radius) ** power / factorial(power)


def largest_taylor_term(radius: Real, lowest: int, highest: int) -> Real:
    """The largest radius^n/n! over a range of n. The terms rise until n reaches the radius."""
    if lowest == highest or radius.certainly_at_most(lowest):
        return taylor_term(radius, lowest)
    peaks = {min(highest, max(lowest, peak)) for peak in (radius.floor(), radius.ceiling())}
    return largest(taylor_term(radius, power) for power in peaks)


def taylor_factor(radius: Real, order: int, smoothness: int) -> Real:
    """Lemma A.9, (A.35): Taylor's W^{k,∞} error for a unit seminorm, within an ℓ¹ radius of the centre."""
    return largest_taylor_term(radius, smoothness - order, smoothness)


def bramble_hilbert_factor(radius: Real, order: int, smoothness: int) -> Real:
    """Lemma A.8, (A.27), as (78) takes it: the most of π^¼ √s r^(s−ℓ)/(s−ℓ−1)! over ℓ ≤ k."""
    term = radius * taylor_factor(radius, order, smoothness - 1)
    return _FOURTH_ROOT_OF_PI * real(smoothness).sqrt() * term


def bramble_hilbert_radius(dimension: int, diameter: Real) -> Real:
    """d √(de) h in (A.27), which holds while this is below 1."""
    return dimension * (dimension * E).sqrt() * diameter


def even_power_amplification(degree: int) -> Real:
    """Lemma A.2, (A.3), which is the factor of (34) with √e for √ε."""
    return E.sqrt() * (2 * degree * E) ** Fraction(degree, 2)
