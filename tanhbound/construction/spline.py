"""Hahm and Hong's localised network: each cell's centre value times its bump."""

import numpy as np
from flint import fmpq

from tanhbound.arithmetic.balls import precision
from tanhbound.construction.partitions import joint_neurons, weighted_bumps
from tanhbound.construction.plan import Built, Plan
from tanhbound.models.exact_maps import composed, midpoint, network_of, to_unit_cube
from tanhbound.theory.localised import active_range, spline_steepness


def build_spline(plan: Plan) -> Built:
    problem, approximants, cells = plan.problem, plan.approximants(), plan.guarantee.N
    assert cells is not None
    support = problem.unit_support()
    first, count = active_range(cells, support[0]) if support else (0, cells)
    # One idle cell on each side brings the network back to zero.
    start = min(max(0, first - 1), cells - 2)
    stop = max(start + 2, min(cells, first + count + 1))
    values = np.zeros(stop - start, object)
    with precision(plan.polynomial_bits):
        for cell in range(first, first + count):
            values[cell - start] = midpoint(approximants.derivatives([fmpq(2 * cell + 1, cells) - 1], [(0,)])[0,])
    steepness = spline_steepness(cells, plan.guarantee.delta / plan.caution)
    hidden = composed(joint_neurons(cells, steepness, range(start + 1, stop)), to_unit_cube(problem.box))
    exact = network_of([hidden, weighted_bumps(values[None])])
    # Doubles nearly always do. They are tried first, and exact weights if their certificate fails.
    return Built((plan.caution == 1 and exact.rounded()) or exact)
