"""The spline's network in floats: each step of the target between two cells, times one tanh."""

from __future__ import annotations

import math
from collections.abc import Sequence
from fractions import Fraction
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from tanhbound.arithmetic.arrays import Floats, floats
from tanhbound.arithmetic.elementary import SAFETY, float_work
from tanhbound.arithmetic.printing import round_up
from tanhbound.arithmetic.real import Real, real
from tanhbound.models.float_chains import network_on
from tanhbound.models.network import Network
from tanhbound.problem.box import fraction_above
from tanhbound.problem.problem import Problem
from tanhbound.proofs.rounding.arithmetic import Arithmetic, activation_error
from tanhbound.proofs.stable.designs import FloatBounds
from tanhbound.proofs.theorems.in_floats import size_of
from tanhbound.theory.localised import spline_bound

# The δ that are tried. A larger one has gentler neurons.
_DELTAS = [Fraction(digit, 10**places) for places in (0, 1, 2, 3) for digit in (5, 2, 1)]


class FloatSplineShape(NamedTuple):
    """On the unit interval, its neurons are tanh(steepness·(y − j/N))."""

    cells: int
    steepness: Fraction
    delta: Fraction
    bounds: FloatBounds

    @property
    def error(self) -> float:
        return (self.bounds.error + self.bounds.rounding) * SAFETY


def spline_shape(problem: Problem, lipschitz: Real, cells: int, delta: Fraction, dtype: str) -> FloatSplineShape:
    """`lipschitz` is B_1 on the unit interval. The exact network errs by (1 + δ)·lipschitz/2N."""
    arithmetic, (low, high) = Arithmetic.of(dtype), problem.box.axes[0].outer_span()
    steepness, size, slope = fraction_above(2 * cells * real(2).ln() / delta), float(size_of(problem)), float(lipschitz)
    hidden = np.array([float(real(steepness / (high - low) * each)) for each in (1, max(-low, high))])
    farthest, spacing = float(real(max(-low, high))), float(real(steepness / cells).as_lower_bound())
    step = np.array(slope / 2 / cells * SAFETY)
    saved_step, saved_size = arithmetic.saving_error(step), arithmetic.saving_error(np.array(size))
    saved = arithmetic.saving_error(hidden)
    in_saved_sums = saved[0] * farthest + saved[1]
    terms = 2 * hidden[1] + in_saved_sums
    in_sums = arithmetic.sum_error(1, terms, terms) + arithmetic.underflow * (hidden[0] + farthest)

    def through_neurons(moved: Floats) -> float:
        """The neurons' slopes sum to at most their peak, plus their integral over the spacing of their centres."""
        return float(step * moved * (1 + (2 + 2 * moved) / spacing))

    exact = (
        float(spline_bound(0, cells, lipschitz) * (1 + delta))
        + through_neurons(in_saved_sums)
        + cells * saved_step
        + saved_size
    )
    weights, tanh = cells * (step + saved_step), activation_error("tanh", dtype)
    all_terms = weights * (1 + tanh) + size + saved_size
    rounding = (
        through_neurons(in_saved_sums + in_sums) + weights * tanh + arithmetic.sum_error(cells, all_terms, all_terms)
    )
    rounding += (
        arithmetic.underflow * (weights + 2 * cells) if max(terms, all_terms) < arithmetic.largest / 2 else math.inf
    )
    heaviest = max(*(hidden + saved), step + saved_step, size + saved_size)
    return FloatSplineShape(
        cells, steepness, delta, FloatBounds(float(exact * SAFETY), float(rounding * SAFETY), float(heaviest * SAFETY))
    )


def best_spline_shape(problem: Problem, lipschitz: Real, cells: int, dtype: str, cap: float) -> FloatSplineShape | None:
    """Of least error, among the usual δ and the least one that the cap allows."""
    with float_work():
        shapes = [spline_shape(problem, lipschitz, cells, delta, dtype) for delta in _DELTAS]
        if 0 < (excess := shapes[0].bounds.max_weight / cap * 1.001) < math.inf:
            shapes.append(
                spline_shape(problem, lipschitz, cells, round_up(_DELTAS[0] * Fraction(excess), 2).fraction(), dtype)
            )
    allowed = [each for each in shapes if each.bounds.max_weight <= cap and each.error < math.inf]
    return min(allowed, key=lambda each: each.error, default=None)


def spline_network(problem: Problem, shape: FloatSplineShape, dtype: str, values: Sequence[Fraction]) -> Network:
    """From the target's values at the centres of the cells."""
    (low, high), cells = problem.box.axes[0].outer_span(), shape.cells
    weight = shape.steepness / (high - low)
    hidden = [[weight, -weight * low - shape.steepness * joint / cells] for joint in range(1, cells)]
    outer = [[*((after - before) / 2 for before, after in pairwise(values)), (values[0] + values[-1]) / 2]]
    return network_on(
        problem.box, [floats(np.array(each)).astype(dtype).astype(float) for each in (hidden, outer)], "tanh", dtype
    )
