"""Corollary 5.5's network: the Taylor polynomial at the centre, from monomials."""

from flint import fmpq

from tanhbound.arithmetic.balls import precision
from tanhbound.construction.approximants import BallSamples
from tanhbound.construction.plan import Built, Plan
from tanhbound.construction.ridges import RidgeDemand
from tanhbound.construction.sizes import check_dyson_size
from tanhbound.construction.sums import polynomial_block
from tanhbound.models.exact_maps import composed, network_of, to_centred_cube


def build_shallow(plan: Plan) -> Built:
    problem, approximants = plan.problem, plan.approximants()
    check_dyson_size(plan.degree, problem.d + 1)
    with precision(plan.polynomial_bits):
        polynomial, _ = approximants.taylor([fmpq(0)] * problem.d, plan.degree)
        samples = BallSamples(approximants, plan.degree)
        slack = plan.slack(samples.distance(samples.formula, samples.of_polynomial(polynomial)))
    demand = RidgeDemand(slack * 9 / 10, problem.k, stretch=plan.stretch)
    block = polynomial_block([polynomial], plan.degree, problem.d, demand, prune=True)
    return Built(network_of([composed(block.hidden, to_centred_cube(problem.box)), block.outputs]))
