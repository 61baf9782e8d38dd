"""Bounds on the Chebyshev coefficients of every function whose derivatives are bounded by the B_s."""

from __future__ import annotations

import math
from fractions import Fraction

import numpy as np

from tanhbound.arithmetic import elementary
from tanhbound.arithmetic.arrays import Floats
from tanhbound.arithmetic.elementary import LN2
from tanhbound.arithmetic.real import PI, Real, real
from tanhbound.problem.problem import Problem
from tanhbound.problem.targets import SmoothClass

# Covers the errors of the proved logarithm, of the sums of logarithms, and of the proved exponential.
_LOG_MARGIN = 1e-8
# A formula's B_s get slow to prove past this order.
_LISTED_ORDERS = 32


def _log(value: Real | None) -> float:
    """Within the margin of at least its logarithm. A bound that is not known is infinite."""
    if value is None:
        return math.inf
    mantissa, exponent = value.upper_dyadic()
    more = mantissa.bit_length()
    share = (mantissa or 1) / 2**more
    return float(elementary.values("log", np.array([share]))[0]) + (exponent + more if mantissa else -(2**20)) * LN2


def _log_measures(count: int, side: Fraction) -> Floats:
    """log μ(j, r), where c_j is an integral of the r-th derivative against a measure of size μ(j, r)."""
    factorials = np.cumsum([0, *elementary.values("log", np.arange(1.0, count))])
    degree, order = np.indices((count, count))
    below = _log(4 / PI) + order * _log(real(side / 2)) + factorials[abs(degree - order)] - factorials[degree]
    at_top = LN2 * (degree > 0) + degree * _log(real(side / 4)) - factorials[degree]
    return np.where(order < degree, below, np.where(order == degree, at_top, np.inf))


def coefficient_bounds(problem: Problem, count: int) -> Floats:
    """C_α, for each α below `count` along every axis: the least of B_|β| Π μ(α_i, β_i) over β ≤ α."""
    target, orders = problem.target, problem.d * (count - 1) + 1
    is_known = [
        isinstance(target, SmoothClass) or target.finite_smoothness or order <= _LISTED_ORDERS
        for order in range(orders)
    ]
    # Its first axis is the order that the axes still to come will take, and its others are the degrees so far.
    logs = np.array([_log(target.seminorm(order)) if known else math.inf for order, known in enumerate(is_known)])
    for axis in reversed(problem.box.axes):
        low, high = axis.outer_span()
        measures, left = _log_measures(count, high - low), len(logs) - count + 1
        least = np.full((left, count, *logs.shape[1:]), np.inf)
        for order in range(count):
            own = measures[:, order].reshape(-1, *[1] * (logs.ndim - 1))
            least = np.minimum(least, logs[order : order + left, None] + own)
        logs = least
    return np.asarray(elementary.values("exp", logs[0] + _LOG_MARGIN * (1 + abs(logs[0]))))
