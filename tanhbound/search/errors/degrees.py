"""Chooses how many Chebyshev nodes a piece gets. It only steers: an interpolant bounds its own tail."""

from __future__ import annotations

import math
from collections import Counter
from functools import lru_cache

import numpy as np

from tanhbound.arithmetic.arrays import Array, Floats
from tanhbound.polynomials.tails import ELLIPSE, tail
from tanhbound.proofs.errors.expression import Expression
from tanhbound.proofs.numbers.pieces import Pieces
from tanhbound.theory.counts import MultiIndex

BITS_FOR_A_NODE = math.log2(ELLIPSE)
_MOST_NODES, _MOST_DEGREE, _HOPELESS = 600_000, 2_000, 10**6
_POINTS_FOR_A_PASS = 1_500
_USUAL_COUNT, _ITERATIONS = 16, 5


def most_nodes(dimension: int) -> int:
    """Along each axis."""
    return min(_MOST_DEGREE, int(_MOST_NODES ** (1 / dimension)))


@lru_cache(maxsize=4096)
def _tail_model(index: MultiIndex) -> tuple[float, int]:
    """(a, p) for which this derivative's tail is about 2^a·n^p·ρ^−n."""
    count, power = max(_USUAL_COUNT, 3 * sum(index)), 2 * max(index)
    share, exponent = tail(count, index)
    return math.log2(share) + exponent + count * BITS_FOR_A_NODE - power * math.log2(count), power


def node_counts(expression: Expression, pieces: Pieces, bits: Floats) -> Array:
    """Nodes along each axis, for a tail that is this many bits below each component's bound on the polydisc."""
    indices, least = [index for _, index in expression.components], expression.order + 2
    factors, powers = np.array(list(map(_tail_model, indices))).T
    bits = bits + factors
    if expression.order:
        bits = bits - np.log2(pieces.half * expression.frame.sides) @ np.transpose(indices)
    counts = np.fmax(bits / BITS_FOR_A_NODE, least)
    for _ in range(_ITERATIONS if expression.order else 0):
        counts = np.fmax((bits + powers * np.log2(counts + 1)) / BITS_FOR_A_NODE, least)
    return np.asarray(np.ceil(np.minimum(counts.max(axis=1), _HOPELESS)).astype(int))


def merged(counts: Array, wanted: Array, dimension: int) -> Array:
    """The wanted counts, each raised to a higher one where that costs less than a pass of its own would."""
    raised, top = counts.copy(), 0
    for count, pieces in sorted(Counter(counts[wanted].tolist()).items(), reverse=True):
        if not top or pieces * (top**dimension - count**dimension) > _POINTS_FOR_A_PASS:
            top = count + (-count % 4 if dimension == 1 else 0)  # Few lengths of table are then needed.
        raised[counts == count] = top
    return raised
