"""The derivatives of tanh."""

from fractions import Fraction
from functools import cache

from tanhbound.arithmetic import enclosures
from tanhbound.arithmetic.real import ZERO, Real, RealLike, real

_polynomials = [[0, 1]]


def _differentiated(polynomial: list[int]) -> list[int]:
    return [power * coefficient for power, coefficient in enumerate(polynomial)][1:]


def derivative_polynomial(order: int) -> list[int]:
    """The coefficients, lowest first, of the polynomial P with tanh^(m) = P(tanh)."""
    while len(_polynomials) <= order:
        slope = _differentiated(_polynomials[-1])
        _polynomials.append([own - lower for own, lower in zip([*slope, 0, 0], [0, 0, *slope], strict=True)])
    return _polynomials[order]


def derivative_at_zero(order: int) -> int:
    """tanh^(m)(0), whose size is (A.2) for odd m."""
    return derivative_polynomial(order)[0]


def derivative_bound(order: int, distance: RealLike = 0) -> Real:
    """The bound (A.15) of Lemma A.4 on |tanh^(m)(x)| where |x| ≥ distance, for m ≥ 1."""
    peak = real(2 * order) ** (order + 1)
    return peak if distance == 0 else peak * (-2 * real(distance)).exp()


def _value(polynomial: list[int], point: Fraction) -> Fraction:
    numerator, scale = 0, 1
    for coefficient in reversed(polynomial):
        numerator = numerator * point.numerator + coefficient * scale
        scale *= point.denominator
    return Fraction(numerator * point.denominator, scale)


def _largest_root(polynomial: list[int]) -> Real:
    """The largest root of a polynomial whose roots are all real and below 1.

    Above every root, Newton's step is at most the distance to the largest, and at least 1/degree of it.
    """
    slope, degree = _differentiated(polynomial), len(polynomial) - 1

    def enclose(bits: int) -> enclosures.Ends:
        point, places = Fraction(1), 64
        while (step := _value(polynomial, point) / _value(slope, point)) * degree * 2**bits > 1:
            places = max(places, min(bits + 16, 2 * (step.denominator // step.numerator).bit_length()))
            point = Fraction(-((step - point) * 2**places // 1), 2**places)
        return enclosures.rational(point - degree * step, bits)[0], enclosures.rational(point, bits)[1]

    return Real(enclose)


@cache
def decay_threshold(order: int) -> Real:
    """R of (53): the largest zero of tanh^(k+1), past which the first k derivatives only shrink."""
    if order <= 1:
        return ZERO
    root = _largest_root(_differentiated(derivative_polynomial(order)))
    return ((1 + root) / (1 - root)).ln() / 2
