"""Chooses how many Chebyshev nodes a piece gets. It only steers: an interpolant bounds its own tail."""

from __future__ import annotations

import math
from functools import lru_cache

import numpy as np

from tanhbound.formulas.arrays import Array, Floats
from tanhbound.proofs.chebyshev import ELLIPSE, tail
from tanhbound.proofs.expression import Expression
from tanhbound.proofs.pieces import Pieces

BITS_FOR_A_NODE = math.log2(ELLIPSE)
_MOST_NODES, _MOST_DEGREE, _HOPELESS = 600_000, 2_000, 10**6
_POINTS_FOR_A_PASS = 1_500


def most_nodes(dimension: int) -> int:
    """Along each axis."""
    return min(_MOST_DEGREE, int(_MOST_NODES ** (1 / dimension)))


@lru_cache(maxsize=64)
def _log2_odd_factorial(order: int) -> float:
    return math.log2(math.prod(range(1, 2 * order, 2)))


@lru_cache(maxsize=64)
def _log2_value_factor(dimension: int) -> float:
    share, exponent = tail(1, (0,) * dimension)
    return math.log2(share) + exponent + BITS_FOR_A_NODE


def node_counts(expression: Expression, pieces: Pieces, bits: Floats) -> Array:
    """Nodes along each axis, for a tail that is this many bits below each component's bound on the polydisc."""
    dimension, least = expression.dimension, expression.order + 2
    # The factor in front of ρ^−n in the tail. A derivative's is larger than the value's.
    bits = bits + (math.log2(6 * dimension) + dimension - 1 if expression.order else _log2_value_factor(dimension))
    counts = np.fmax(bits / BITS_FOR_A_NODE, least)
    if expression.order:
        # Markov's inequality: a derivative of order m gains n^2m/(2m − 1)!! on [−1, 1], and more on a small piece.
        orders = np.array([sum(index) for _, index in expression.components])
        divisors = np.array(list(map(_log2_odd_factorial, orders.tolist())))
        narrowest = (pieces.half * expression.frame.sides).min(axis=1, keepdims=True)
        for _ in range(3):
            gains = orders * np.log2((counts + 1) ** 2 / narrowest) - divisors
            counts = np.fmax((bits + np.maximum(gains, 0)) / BITS_FOR_A_NODE, least)
    return np.asarray(np.ceil(np.minimum(counts.max(axis=1), _HOPELESS)).astype(int))


def merged(counts: Array, wanted: Array, dimension: int) -> Array:
    """The wanted counts, each raised to a higher one where that costs less than a pass of its own would."""
    raised, top = counts.copy(), 0
    for count, pieces in reversed(list(zip(*np.unique(counts[wanted], return_counts=True), strict=True))):
        if not top or pieces * (top**dimension - count**dimension) > _POINTS_FOR_A_PASS:
            top = count + (-count % 4 if dimension == 1 else 0)  # Few lengths of table are then needed.
        raised[counts == count] = top
    return raised
