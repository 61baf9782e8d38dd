"""Guesses, from Chebyshev coefficients in floats, the degree that a polynomial block needs."""

from __future__ import annotations

import math
from functools import lru_cache

import numpy as np

from tanhbound.analysis.ranges import Cell
from tanhbound.arithmetic.arrays import Floats, nearest_float
from tanhbound.arithmetic.balls import fraction
from tanhbound.graph.float_values import PLAIN_FLOATS
from tanhbound.graph.tree import Node
from tanhbound.polynomials import transforms
from tanhbound.proofs.plans.sums import CACHED_NODES

# The degrees along each axis that are tried in turn, for one, two and three forms.
_GRIDS = ((128, 2048), (32, 96), (20,))
# Coefficients below this share of the largest may be rounding noise.
_NOISE = 1e-12
_SLOWEST_DECAY = 1e-4


def _largest_by_degree(function: Node, ranges: Cell, degree: int) -> Floats:
    """Entry n is the largest coefficient of total degree n or more, up to half of what the grid resolves."""
    count, shape = len(ranges), (1, *[degree + 1] * len(ranges))
    ends = [[nearest_float(fraction(end)) for end in span] for span in ranges]
    axes = [(low + high) / 2 + (high - low) / 2 * transforms.nodes(degree + 1, with_ends=True) for low, high in ends]
    values = transforms.rough_coefficients(np.broadcast_to(PLAIN_FLOATS.evaluate(function, np.ix_(*axes)), shape)[0])
    largest = np.zeros(count * degree + 1)
    np.maximum.at(largest, np.indices(values.shape).sum(axis=0).ravel(), np.abs(values).ravel())
    return np.asarray(np.maximum.accumulate(largest[::-1])[::-1][: degree + 1])


class Decay:
    """The logarithms of a function's coefficients from degree 0 on, as far as floats resolve them."""

    def __init__(self, sizes: Floats, settled: bool) -> None:
        self._logs, self._settled = np.log(sizes), settled

    def least_degree(self, log_error: float) -> int:
        """No polynomial of a lower degree is likely to come within this error."""
        return max(1, int(np.count_nonzero(self._logs > log_error)) - 1)

    def degree(self, digits: float) -> int:
        """For this many digits of the function's own variation."""
        logs = self._logs[min(1, len(self._logs) - 1) :]
        goal = logs[0] - digits * math.log(10)
        if logs[-1] <= goal:
            return self.least_degree(goal)
        later = len(logs) // 2
        decay = max(_SLOWEST_DECAY, (logs[later] - logs[-1]) / max(1, len(logs) - 1 - later))
        return len(logs) + (math.ceil((logs[-1] - goal) / decay) if decay > _SLOWEST_DECAY or not self._settled else 0)


@lru_cache(CACHED_NODES)
def estimate(function: Node, ranges: Cell) -> Decay | None:
    """None if the function seems not to be finite on the ranges."""
    for degree in _GRIDS[len(ranges) - 1]:
        with np.errstate(all="ignore"):
            sizes = _largest_by_degree(function, ranges, degree)
        if not (np.isfinite(sizes).all() and sizes[0] > 0):
            return None
        resolved = sizes[sizes > _NOISE * sizes[0]]
        if len(resolved) < len(sizes):
            break
    return Decay(resolved, len(resolved) < len(sizes))
