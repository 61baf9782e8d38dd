"""The approximate partition of unity of section 4."""

from tanhbound.arithmetic.real import E, Real, largest, real
from tanhbound.theory.tanh import decay_threshold


def steepness(cells: int, order: int, leak: Real) -> Real:
    """α of (54), or its repair (N/2) ln(2/ε) at k = 0."""
    if order == 0:
        return cells * (2 / leak).ln() / 2
    ratio = real(2 * order) ** (order + 1) * (cells * order / E) ** order / leak
    return cells * largest([decay_threshold(order), ratio.ln()])


def near_sum_bound(dimension: int, order: int, leak: Real) -> Real:
    """Lemma 4.1, (60): how far the functions of a cell and its neighbours sum from 1."""
    return real(2) ** (dimension * order) * dimension * leak


def far_function_bound(order: int, alpha: Real, leak: Real) -> Real:
    """Lemma 4.2, (68): the size on a cell of a function that is not its neighbour's."""
    return largest([1, real(2 * order) ** (2 * order) * alpha**order]) * leak
