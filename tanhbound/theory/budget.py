"""The error of Theorem 5.1's network from the errors of its blocks. `docs/proofs/constructions.md` derives it."""

import math

from tanhbound.arithmetic.real import ONE, Real, largest, real, total
from tanhbound.theory.appendix import chain_rule_factor, taylor_factor, taylor_term
from tanhbound.theory.tanh import derivative_bound
from tanhbound.theory.theorem import taylor_threshold


def polynomial_reach(dimension: int, order: int, smoothness: int, seminorm: Real, norm: Real, accuracy: Real) -> Real:
    """M: a bound on each cell's polynomial network over the whole cube, with its derivatives."""
    return largest([1, norm + seminorm * taylor_factor(real(dimension), order, smoothness) + accuracy])


def product_loss(dimension: int, order: int, steepness: Real) -> Real:
    """What the product block's error gains when the block is fed q/M and the bumps (Lemma A.7)."""
    if order == 0:
        return ONE
    bump_norm = largest([1, steepness]) ** order * derivative_bound(order)
    return chain_rule_factor(order, dimension, dimension + 1, bump_norm)


def partition_error(
    dimension: int, order: int, cells: int, smoothness: int, seminorm: Real, accuracy: Real, steepness: Real
) -> Real:
    """The W^{k,∞} norm of Σ_j (f − q_j)Φ_j, by Leibniz's rule. At k = 0 it is T + η + dεG."""
    decay, near_radius = (-2 * steepness / cells).exp(), taylor_threshold(dimension) / cells

    def term(derivative: int, on_bumps: int) -> Real:
        power = smoothness - derivative + on_bumps
        near, far = (seminorm * taylor_term(radius, power) for radius in (near_radius, dimension))
        bump_sum = (8 * on_bumps**2 * steepness / (1 - decay)) ** on_bumps
        return math.comb(derivative, on_bumps) * bump_sum * (near + accuracy + 2 * dimension * decay * far)

    return largest(total(term(derivative, each) for each in range(derivative + 1)) for derivative in range(order + 1))
