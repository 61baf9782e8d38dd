"""Theorem 5.1's network (82): each cell's Taylor polynomial times its bumps."""

from __future__ import annotations

from itertools import accumulate, product

import numpy as np
from flint import arb, fmpq

from tanhbound.arithmetic.balls import exact_real, fraction, precision
from tanhbound.arithmetic.real import Real, largest, real
from tanhbound.construction.blocks import side_by_side
from tanhbound.construction.partitions import bumps, joint_neurons
from tanhbound.construction.plan import Built, Plan
from tanhbound.construction.ridges import RidgeDemand
from tanhbound.construction.sizes import check_dyson_size
from tanhbound.construction.sums import pair_block, polynomial_block, product_block
from tanhbound.models.exact_maps import composed, network_of, short_below, to_centred_cube, to_unit_cube
from tanhbound.problem.box import Axis, Box
from tanhbound.problem.reading.numbers import rational_number
from tanhbound.proofs.theorems.deep import Deep
from tanhbound.theory import budget, partition, theorem
from tanhbound.theory.localised import active_range


def _active_ranges(plan: Plan, cells: int) -> list[range]:
    # The cells divide the box with rational ends that the network is built on.
    built_on = Box(Axis(axis.name, *map(rational_number, axis.outer_span())) for axis in plan.problem.box.axes)
    support = plan.problem._replace(box=built_on).unit_support()
    spans = [active_range(cells, span) for span in support] if support else [(0, cells)] * plan.problem.d
    return [range(first, first + count) for first, count in spans]


def _unit_seminorm(plan: Plan, deep: Deep, order: int) -> Real:
    """On the unit cube, for the box with rational ends that the network is built on."""
    return real(fraction(2 * max(plan.approximants().halves))) ** order * deep.seminorm(order)


def build_deep(plan: Plan) -> Built:
    """The error budget is proved for the exact weights returned, so they must be saved as they are."""
    problem, deep, cells, smoothness, delta = (
        plan.problem,
        plan.method,
        plan.guarantee.N,
        plan.guarantee.s,
        plan.guarantee.delta,
    )
    assert isinstance(deep, Deep) and cells is not None
    deep = deep.loosened(cells, smoothness, delta, plan.guarantee.error_bound)
    d, k = problem.d, problem.k
    check_dyson_size(max(plan.degree, d + 1), d + 1)
    spans = _active_ranges(plan, cells)
    active = list(product(*spans))
    seminorm = _unit_seminorm(plan, deep, smoothness)
    steepness = partition.steepness(cells, k, deep.leak(cells, smoothness, delta) / plan.caution)
    push_forward = largest([1, fraction(plan.stretch / 2)]) ** k
    if not active:
        nothing = budget.partition_error(d, k, cells, smoothness, seminorm, real(0), steepness)
        return Built(network_of([np.zeros((1, len(problem.box.inputs) + 1), object)]), push_forward * nothing)
    share = (
        theorem.polynomial_accuracy(k, cells, smoothness, deep.constant(smoothness), delta) * 9 / (10 * plan.caution)
    )

    approximants = plan.approximants()
    with precision(plan.polynomial_bits + max(0, plan.theorem_slack.magnitude() - share.magnitude()) + 2 * smoothness):
        expansions = [
            approximants.taylor([fmpq(2 * place + 1, cells) - 1 for place in cell], plan.degree) for cell in active
        ]
        slip = exact_real(max(arb(each * 2**k).abs_upper() for _, each in expansions))
    plan.check_time()
    # A derivative along the unit cube is twice that along y.
    polynomials = polynomial_block(
        [each for each, _ in expansions], plan.degree, d, RidgeDemand(share, k, stretch=fmpq(2)), prune=True
    )
    accuracy = exact_real(polynomials.error) + slip

    norm = largest(_unit_seminorm(plan, deep, order) for order in range(k + 1))
    reach = -short_below(-budget.polynomial_reach(d, k, smoothness, seminorm, norm, accuracy))
    joints = joint_neurons(cells, steepness, range(1, cells))
    alpha = real(fraction(joints[0, 0]))
    loss = len(active) * real(fraction(reach)) * budget.product_loss(d, k, alpha)
    multiplier = (
        pair_block(RidgeDemand(share / loss, k))
        if d == 1
        else product_block(d + 1, RidgeDemand(share / loss, k), prune=True)
    )

    unit = to_unit_cube(problem.box)
    first = np.vstack(
        [composed(polynomials.hidden, to_centred_cube(problem.box)), *(composed(joints, row[None]) for row in unit)]
    )
    factors = side_by_side([polynomials.outputs / reach, *(bumps(cells, span) for span in spans)])
    starts = list(accumulate([len(active), *map(len, spans[:-1])]))
    second = []
    for number, cell in enumerate(active):
        plan.check_time()
        rows = [number, *(start + span.index(place) for start, span, place in zip(starts, spans, cell, strict=True))]
        second.append(composed(multiplier.hidden, factors[rows]))
    output = (
        np.append(np.tile(multiplier.outputs[0, :-1], len(active)), len(active) * multiplier.outputs[0, -1]) * reach
    )
    error = budget.partition_error(d, k, cells, smoothness, seminorm, accuracy, alpha) + loss * exact_real(
        multiplier.error
    )
    return Built(network_of([first, np.vstack(second), output[None]]), push_forward * error if d > 1 else None)
