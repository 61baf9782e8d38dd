"""The network of a blueprint, proved block by block for the exact weights that are returned."""

from __future__ import annotations

import math
from fractions import Fraction

import numpy as np
from flint import arb, fmpq

from tanhbound import limits
from tanhbound.arithmetic.balls import ball, exact_real, fraction, magnitude, precision, rational
from tanhbound.arithmetic.real import Real
from tanhbound.construction.limit_blocks import BlockNetwork, limit_block
from tanhbound.construction.narrow import build_narrow
from tanhbound.construction.plan import Built, NotBuiltError, Plan
from tanhbound.construction.sizes import check_size
from tanhbound.construction.stacked import build_stacked
from tanhbound.graph import tree
from tanhbound.graph.primitives import function
from tanhbound.graph.tree import ONE, ZERO
from tanhbound.models.exact_maps import composed, maps_of, network_of, with_digits
from tanhbound.models.network import Network
from tanhbound.proofs.numbers.ball_arrays import lost_bits
from tanhbound.proofs.plans.block_errors import block_problem, own_error
from tanhbound.proofs.plans.blockwise import certified_block
from tanhbound.proofs.plans.blueprint import Block, Blueprint, centred, unit_cell
from tanhbound.proofs.plans.boxes import Ranges
from tanhbound.proofs.plans.identities import Part
from tanhbound.proofs.plans.joining import constants_of, joined
from tanhbound.proofs.plans.kinds import FIRST, FIXED, Kind, block_steps, product_node
from tanhbound.proofs.plans.layouts import Layout, Linear, Unit
from tanhbound.proofs.plans.propagation import influence, propagated
from tanhbound.proofs.plans.wiring import wired
from tanhbound.proofs.theorems.narrow import Narrow
from tanhbound.proofs.theorems.stacked import Stacked
from tanhbound.search.requests import searching

# The blocks and the coefficients together take one part in this many of what the plan leaves free.
_PARTS = 2
_GUARD_BITS = 32
# `certify` is tried on the whole network if it has one input, or at most this many and weights this short.
_CERTIFIED_DIMENSION, _CERTIFIED_BITS = 3, 140


def proved_distance(network: Network, block: Block, order: int, goal: Real, deadline: float) -> arb:
    request = searching(deadline)._replace(tolerance=goal, enough=goal)
    return ball(certified_block(block, order, network, request).certificate.upper).upper()


class _Builder:
    def __init__(self, plan: Plan, order: int, bits: int) -> None:
        self._plan, self._order, self._bits = plan, order, bits

    def _polynomial(self, block: Block, bare: arb, spare: arb) -> BlockNetwork:
        """By the builder of `narrow` or `stacked`, on the block's own problem."""
        problem, goal = block_problem(block.function, block.box, self._order), exact_real(bare) + exact_real(spare)
        bare_error = goal / 2 if bare.is_zero() else exact_real(bare)
        guarantee = self._plan.guarantee._replace(
            s=block.degree + 1,
            widths=block.widths,
            steps=block_steps(len(block.forms), block.degree),
            error_bound=goal,
            delta=goal / bare_error - 1,
        )
        if block.kind is Kind.STACKED:
            network, proved, *_ = build_stacked(self._plan._replace(method=Stacked(problem), guarantee=guarantee))
        else:
            check_size("as its polynomials' degree", block.degree, limits.BUILT_DEGREE)
            network, proved, *_ = build_narrow(self._plan._replace(method=Narrow(problem), guarantee=guarantee))
            # Newton's method leaves far more digits than are needed.
            slopes = 2 * self._order * (block.degree + self._order).bit_length()
            bits = lost_bits(network.graph) + slopes + max(0, -magnitude(spare)) + _GUARD_BITS
            network = with_digits(network, math.ceil(bits * math.log10(2)))
        if proved is not None:
            return BlockNetwork(maps_of(network), ball(proved).upper())
        return BlockNetwork(maps_of(network), proved_distance(network, block, self._order, goal, self._plan.deadline))

    def _kink(self, block: Block, allowed: arb) -> BlockNetwork:
        """u^p·(a + b·tanh αu), which is itself a blueprint of a tanh, a carried form and a product."""
        power, left = int(block.function.numbers[0]), block.function.numbers[1]
        below = -left if power % 2 else left
        farthest, radius = max(map(abs, block.box[0])), block.radii[0]
        # Cauchy's estimate on the disc of radius |u|/2 around u, where |tanh αu ∓ 1| ≤ 2/α|u|.
        per_slope = max(
            2 * fmpq(3, 2) ** power * math.factorial(each) * (2 * radius) ** each * farthest ** (power - each - 1)
            for each in range(self._order + 1)
        )
        slope = Fraction(2) ** magnitude(2 * per_slope / allowed)
        u, centre = centred(FIRST, block.box), fraction(sum(block.box[0], fmpq(0)) / 2)
        middle, height = tree.number((1 + below) / 2), tree.number((1 - below) / 2)

        def linear(scale: Fraction | int) -> Linear:
            return Linear(tree.number(scale * centre), {0: tree.number(scale * fraction(radius))})

        step = Part(Kind.TANH, FIXED[Kind.TANH].function, (tree.scaled(slope, u),))
        factors = (*[u] * power, middle + height * function("tanh", step.arguments[0]))
        whole = Part(Kind.PRODUCT if power > 1 else Kind.QUADRATIC, product_node(power + 1), factors)
        units = {
            step: Unit(step.kind, (linear(slope),), 1),
            whole: Unit(whole.kind, (*[linear(1)] * power, Linear(middle, {step: height})), 2),
        }
        layout = Layout(tree.product(factors), Linear(ZERO, {whole: ONE}), units)
        inner = wired(layout, Ranges(unit_cell(1)), self._order, self._bits)
        maps, error = self.chain(inner, allowed / 2)
        return BlockNetwork(maps, (error + per_slope / rational(slope)).upper())

    def _block_network(self, block: Block, bare: arb, spare: arb) -> BlockNetwork:
        self._plan.check_time()
        if block.kind.is_polynomial:
            return self._polynomial(block, bare, spare)
        return self._kink(block, spare) if block.kind is Kind.KINK else limit_block(block, self._order, spare)

    def chain(self, blueprint: Blueprint, goal: arb) -> BlockNetwork:
        """Affine maps of the blueprint's inputs, and a bound on their error that is meant to be within the goal."""
        bare = [own_error(block, self._order) for block in blueprint.blocks]
        planned = propagated(blueprint, dict(enumerate(bare)))
        shares = _PARTS * (len(bare) + 1) * self._plan.caution

        def affordable(place: int | None) -> arb:
            """An error that takes one share of what is free, both of the goal and of every margin."""
            sensitivity, strain = influence(blueprint, place)
            load = sensitivity / (goal - planned.error) + strain / (1 - planned.strain)
            if not load.is_finite():
                raise NotBuiltError("the slopes of a block could not be bounded")
            return arb((1, -magnitude(load * shares)))

        block_networks = [
            self._block_network(block, bare[place], affordable(place)) for place, block in enumerate(blueprint.blocks)
        ]
        rational_forms = all(each.value is not None for each in constants_of(blueprint))
        rounding = arb(0) if rational_forms else affordable(None)
        proved = propagated(blueprint, {place: each.error for place, each in enumerate(block_networks)}, rounding).bound
        return BlockNetwork(joined(blueprint, [each.maps for each in block_networks], rounding), proved)


def build_composed(plan: Plan) -> Built:
    problem, guarantee = plan.problem, plan.guarantee
    if not isinstance(blueprint := guarantee.blueprint, Blueprint):
        return build_stacked(plan) if guarantee.steps else build_narrow(plan)
    with precision(blueprint.bits):
        maps, error = _Builder(plan, blueprint.order, blueprint.bits).chain(blueprint, ball(guarantee.error_bound))
    if not error.is_finite():
        raise NotBuiltError("the error of one of its blocks could not be bounded")
    bits = max(fmpq(weight).height_bits() for table in maps for weight in table.flat)
    check_size("bits in a weight", bits, limits.BUILT_BITS)
    # A fixed input gets no weight.
    free_inputs = np.eye(len(problem.box.inputs) + 1, dtype=int).astype(object)
    rows = free_inputs[[problem.box.inputs.index(axis) for axis in problem.box.axes]]
    network = network_of([composed(maps[0], rows), *maps[1:]])
    certifiable = problem.d == 1 or (problem.d <= _CERTIFIED_DIMENSION and lost_bits(network.graph) <= _CERTIFIED_BITS)
    return Built(network, exact_real(error), "block by block", certify_first=certifiable)
