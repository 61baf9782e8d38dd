"""How many monomials, neurons and parameters there are."""

import math
from collections.abc import Iterator, Sequence
from itertools import pairwise

from tanhbound.arithmetic.integers import first_true
from tanhbound.arithmetic.real import ONE, PI, E, Real, smallest

MultiIndex = tuple[int, ...]


def monomial_count(degree: int, dimension: int) -> int:
    """P(n, d) of Lemma 2.1: the monomials of exactly this degree."""
    return math.comb(degree + dimension - 1, degree)


def monomial_count_bound(degree: int, dimension: int) -> Real:
    """The bound (4) on P(n, d); the count is 1 where the lemma does not reach."""
    if degree == 0 or dimension == 1:
        return ONE
    return PI.sqrt() * smallest([(E * degree) ** (dimension - 1), (E * (dimension - 1)) ** degree])


def diagonal_count_bound(dimension: int) -> int:
    """The bound (4) on P(d, d)."""
    return int(5**dimension)


def odd_monomial_count(degree: int, dimension: int) -> int:
    """P(1, d) + P(3, d) + … + P(m, d) for odd m, in d steps however large m is."""
    count, up_to_degree = 0, 1
    for variables in range(1, dimension + 1):
        # The odd and the even degrees add up to C(m+d, d), and differ by the count in d−1 variables.
        up_to_degree = up_to_degree * (degree + variables) // variables
        count = (up_to_degree + count) // 2
    return count


def common_bias_width(dimension: int, degree: int) -> int:
    """Mhaskar's count C(m+d, d) − 1, for neurons that share one bias."""
    return monomial_count(degree, dimension + 1) - 1


def narrow_width(dimension: int, degree: int) -> int:
    """W(d, m) of the narrow theorem."""
    return max(1, min(odd_monomial_count(degree | 1, dimension), common_bias_width(dimension, degree)))


def parameter_count(dimension: int, widths: Sequence[int], outputs: int = 1) -> int:
    """Weights and biases of the dense network with these hidden widths."""
    return sum((before + 1) * after for before, after in pairwise([dimension, *widths, outputs]))


def multi_indices(degree: int, dimension: int) -> Iterator[MultiIndex]:
    """The set P_{n,d} of Lemma 2.1."""
    if dimension == 1 or degree == 0:
        yield (degree,) + (0,) * (dimension - 1)
        return
    for first in range(degree, -1, -1):
        for rest in multi_indices(degree - first, dimension - 1):
            yield (first, *rest)


def multi_indices_up_to(degree: int, dimension: int) -> list[MultiIndex]:
    """Every multi-index of at most this degree, the lowest degrees first."""
    return [index for each in range(degree + 1) for index in multi_indices(each, dimension)]


def multi_factorial(index: MultiIndex) -> int:
    return math.prod(map(math.factorial, index))


def multinomial(index: MultiIndex) -> int:
    """The coefficient (1)."""
    return math.factorial(sum(index)) // multi_factorial(index)


def least_width(parameters: int, dimension: int, depth: int) -> int:
    """The least width at which so many hidden layers have this many weights and biases."""
    if not parameters:
        return 0
    square, linear = depth - 1, dimension + depth + 1
    guess = (
        (math.isqrt(linear**2 + 4 * square * parameters) - linear) // (2 * square) if square else parameters // linear
    )
    return first_true(lambda width: parameter_count(dimension, (width,) * depth) >= parameters, 0, None, guess)


def along(axis: int, order: int, dimension: int) -> MultiIndex:
    return tuple(order if each == axis else 0 for each in range(dimension))
