"""The Dyson matrix (39), and the norm of its inverse."""

import math
from collections.abc import Iterator
from fractions import Fraction

from tanhbound.arithmetic.real import PI, E, Real, factorial, real
from tanhbound.theory.counts import MultiIndex, monomial_count, multinomial

# About a second of the inner loop below.
_MOST_WORK = 12_000_000


def dyson_entry(row: MultiIndex, column: MultiIndex) -> Fraction:
    """D[α, β] of (39)."""
    degree = sum(row)
    return Fraction(multinomial(column) * math.prod(map(pow, row, column)), degree**degree)


def lemma_bound(degree: int, variables: int) -> Real:
    """(A.6) of Lemma A.3."""
    return factorial(degree) ** 3 * real(monomial_count(degree, variables)) ** 2 * real(2) ** degree


def stirling_bound(degree: int, variables: int) -> Real:
    """The right side of (43)."""
    return PI * E**3 * real(variables) ** (2 * degree) * real(degree) ** Fraction(6 * degree + 3, 2)


def sharp_bound(degree: int, variables: int) -> Real:
    """(n·min(n, q))ⁿ/n!, for sizes at which the exact norm would take too long."""
    return real(degree * min(degree, variables)) ** degree / factorial(degree)


def _partitions(total: int, parts: int, biggest: int) -> Iterator[MultiIndex]:
    if total == 0:
        yield ()
        return
    for first in range(min(total, biggest), -(-total // parts) - 1, -1):
        for rest in _partitions(total - first, parts - 1, first):
            yield (first, *rest)


def _row_sum(row: MultiIndex, stirling: list[list[int]], weights: list[int], left: int) -> int:
    """Σ_α (n!/α!) |Σ_γ weights[|γ|] Π s(α_i, γ_i) (β_i)_{γ_i}| over |α| = left, a variable at a time."""
    total = 0
    for own in range(left + 1) if row[1:] else (left,):
        factors = [stirling[own][low] * math.perm(row[0], low) for low in range(min(own, row[0]) + 1)]
        rest = [sum(map(int.__mul__, factors, weights[shift:])) for shift in range(min(left - own, sum(row[1:])) + 1)]
        total += math.comb(left, own) * (_row_sum(row[1:], stirling, rest, left - own) if row[1:] else abs(rest[0]))
    return total


def exact_inverse_norm(degree: int, variables: int) -> Fraction | None:
    """‖D⁻¹‖∞ by the repaired (A.9), or None where that would take much more than a second.

    Rows are symmetric under permutation, so one row for each partition of n is enough.
    """
    rows, work = [], degree**3
    for row in _partitions(degree, variables, degree):
        rows.append(row)
        work += monomial_count(degree, len(row)) * (40 + degree**2 // 6)
        if work > _MOST_WORK:
            return None
    stirling = [[1]]
    for size in range(degree):
        stirling.append([low - size * own for low, own in zip([0, *stirling[-1]], [*stirling[-1], 0], strict=True)])
    weights = [degree**low * math.factorial(degree - low) for low in range(degree + 1)]
    return Fraction(max(_row_sum(row, stirling, weights, degree) for row in rows), math.factorial(degree) ** 2)


def inverse_norm_bound(degree: int, variables: int) -> Real:
    """‖D⁻¹‖∞ itself where it is quick to find, else the best bound on it."""
    exact = exact_inverse_norm(degree, variables)
    return sharp_bound(degree, variables) if exact is None else real(exact)
