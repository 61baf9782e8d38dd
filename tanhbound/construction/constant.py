"""A polynomial of degree 0, which is a network as it is."""

from itertools import pairwise

import numpy as np

from tanhbound.arithmetic.balls import precision
from tanhbound.construction.approximants import best_polynomial
from tanhbound.construction.plan import Built, Plan
from tanhbound.models.exact_maps import network_of


def build_constant(plan: Plan) -> Built:
    problem = plan.problem
    with precision(plan.polynomial_bits):
        polynomial, _, proved_error = best_polynomial(problem, 0, plan.guarantee.error_bound)
    sizes = [len(problem.box.inputs), *plan.guarantee.widths, 1]
    maps = [np.zeros((outputs, inputs + 1), object) for inputs, outputs in pairwise(sizes)]
    maps[-1][0, -1] = polynomial.get((0,) * problem.d, 0)
    return Built(network_of(maps), proved_error, certify_first=True)
