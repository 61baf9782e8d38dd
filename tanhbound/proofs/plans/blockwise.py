"""Joins fitted blocks into one float chain, and proves it as saved and as it runs."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np
from flint import arb, fmpq

from tanhbound.arithmetic.arrays import Array, Floats, balls, elementwise, floats
from tanhbound.arithmetic.balls import ball, exact_real, fraction, precision
from tanhbound.arithmetic.elementary import float_above
from tanhbound.arithmetic.real import ONE, ZERO, Real, largest, smallest
from tanhbound.errors import NoBoundError
from tanhbound.graph.tree import Node
from tanhbound.models.exact_maps import maps_of
from tanhbound.models.float_chains import GAIN_AND_SHIFT, in_activation, network_on
from tanhbound.models.network import Network
from tanhbound.proofs.errors.assessment import Assessment
from tanhbound.proofs.errors.bounds import joint_norm
from tanhbound.proofs.errors.certificate import Certificate, DerivativeBound, prove, sampled_certificate
from tanhbound.proofs.numbers.pieces import Frame
from tanhbound.proofs.plans.block_errors import block_problem
from tanhbound.proofs.plans.blueprint import Block, Blueprint
from tanhbound.proofs.plans.fit_task import Found, Task
from tanhbound.proofs.plans.joining import constants_of, joined
from tanhbound.proofs.plans.propagation import check_identities, propagated
from tanhbound.proofs.requests import Request
from tanhbound.proofs.rounding.arithmetic import Arithmetic, activation_error
from tanhbound.proofs.rounding.models import running_errors
from tanhbound.proofs.theorems.norms import norm_factor
from tanhbound.proofs.verdicts import Gate

# The forms' irrational coefficients are taken this closely, which is far below any rounding.
_COEFFICIENT_ERROR = arb((1, -600))


class Chain:
    """One output's blueprint, with a tanh network of one hidden layer standing in for each block.

    `exact` has the layers of the joint_norm chain in the task's activation, as fractions with the biases last.
    """

    def __init__(self, task: Task, blueprint: Blueprint, block_networks: Sequence[Network]) -> None:
        assert all(block.kind.layers == 1 for block in blueprint.blocks)
        self.blueprint, self.block_networks, self._task = blueprint, block_networks, task
        with precision(blueprint.bits):
            maps = joined(blueprint, list(map(maps_of, block_networks)), _COEFFICIENT_ERROR)
        tables = (elementwise(lambda weight: fraction(fmpq(weight)))(table) for table in maps)
        self.exact = [
            in_activation(table, task.activation, first=place == 0, last=place == len(maps) - 1)
            for place, table in enumerate(tables)
        ]

    @property
    def saved(self) -> list[Floats]:
        return [floats(layer).astype(self._task.dtype).astype(float) for layer in self.exact]


def _sum_errors(exact: Array, saved: Floats, sizes: Sequence[arb], arithmetic: Arithmetic | None) -> list[arb]:
    """For each row: how far its computed sum is from the exact row's, at the same operands, of at most these sizes.

    With no `arithmetic`, only the saving of the weights counts.
    """
    rounded, operands = np.zeros((len(saved), 1)), np.array([*sizes, arb(1)])
    if arithmetic:
        reach = np.array([[float_above(each)] for each in sizes])
        with np.errstate(all="ignore"):
            rounded, terms = arithmetic.layer_error(abs(saved[:, :-1]), abs(saved[:, -1:]), reach, np.array(np.inf))
            rounded = np.where(terms + rounded < arithmetic.largest, rounded, np.inf)
    errors = []
    for exact_row, saved_row, own in zip(exact, saved, rounded[:, 0], strict=True):
        used = np.flatnonzero(exact_row)
        errors.append(sum(np.abs(balls(saved_row[used]) - balls(exact_row[used])) * operands[used], arb(own)).upper())
    return errors


def _block_deviation(block_network: Network, sum_errors: Sequence[arb], value_error: arb) -> arb:
    """How far errors in its neurons' sums and values can move a block network's output, for y in [−1, 1]^q."""
    inner, outer = block_network.layers
    deviation = arb(0)
    for weights, bias, weight, error in zip(inner.weight, inner.bias, outer.weight[0], sum_errors, strict=True):
        nearest_to_zero = (abs(ball(bias)) - sum(np.abs(balls(weights)), error)).lower()
        slope = nearest_to_zero.sech() ** 2 if nearest_to_zero > 0 else arb(1)
        deviation += abs(ball(weight)) * (slope * error + value_error)
    return deviation


def value_error(task: Task, chain: Chain, block_errors: Mapping[int, arb], as_run: bool) -> arb:
    """Bounds the error in the values of the saved chain, in exact arithmetic or as it runs. The order must be 0.

    A block's output is never formed, so take it to be the exact sum of its computed neurons. Each neuron of the next
    layer then has its exact sum, but for an error of its own. So rounding is one more error of each block.
    """
    blueprint, arithmetic = chain.blueprint, Arithmetic.of(task.dtype) if as_run else None
    in_values = arb(activation_error(task.activation, task.dtype) if as_run else 0)
    gain, _ = GAIN_AND_SHIFT[task.activation]
    sizes, errors = [arb(max(-low, high)) for low, high in blueprint.cell], dict(block_errors)
    for layer, (exact, saved) in enumerate(zip(chain.exact, chain.saved, strict=True), 1):
        sum_errors = _sum_errors(exact, saved, sizes, arithmetic)
        unread = iter(sum_errors)
        for place, (block, block_network) in enumerate(zip(blueprint.blocks, chain.block_networks, strict=True)):
            if block.layer == layer:
                own = [next(unread) / gain for _ in range(block_network.widths[0])]
                errors[place] += _block_deviation(block_network, own, gain * in_values)
        sizes = [1 + in_values] * len(exact)
    (in_the_output,) = sum_errors
    uppers = {place: error.upper() for place, error in errors.items()}
    return propagated(blueprint, uppers, _coefficient_error(blueprint)).bound + in_the_output


def _coefficient_error(blueprint: Blueprint) -> arb:
    return arb(0) if all(each.value is not None for each in constants_of(blueprint)) else _COEFFICIENT_ERROR


def _bounds(task: Task, chain: Chain, block_errors: Mapping[int, arb], request: Request) -> tuple[arb, arb]:
    """On the W^{k,∞} error of the saved chain, and on what running it can add to that bound."""
    if not task.problem.k:
        exact, as_run = (value_error(task, chain, block_errors, each).upper() for each in (False, True))
        return exact, as_run - exact
    # This covers holding the exact weights in floats, with or without any rounding after that.
    unrounded = network_on(task.problem.box, chain.exact, task.activation, task.dtype)
    moved = arb(running_errors(unrounded, [0], Frame(task.problem.box), task.problem.k, request).max())
    return propagated(chain.blueprint, block_errors, _coefficient_error(chain.blueprint)).bound + moved, moved


def side_by_side(chains: Sequence[Sequence[Floats]]) -> list[Floats]:
    """One chain with all their outputs. They have one depth and the same inputs, and share no neuron."""
    layers = [np.vstack([chain[0] for chain in chains])]
    for parts in zip(*(chain[1:] for chain in chains), strict=True):
        layer, row, column = np.zeros((sum(map(len, parts)), len(layers[-1]) + 1)), 0, 0
        for part in parts:
            rows, operands = slice(row, row + len(part)), part.shape[1] - 1
            layer[rows, column : column + operands], layer[rows, -1] = part[:, :-1], part[:, -1]
            row, column = rows.stop, column + operands
        layers.append(layer)
    return layers


class Conversion(NamedTuple):
    """An absolute error in the problem's norm is at most `factor` times the W^{k,∞} error of the worst output.

    The problem's figure is at most that over `divisor`.
    """

    factor: Real
    divisor: Real = ONE

    @classmethod
    def of(cls, task: Task) -> Conversion:
        problem = task.problem
        absolute = problem._replace(target=task.formulas[0], relative=False, pointwise=False)
        factor = joint_norm(problem.norm, [norm_factor(absolute)] * len(task.formulas))
        divisors = [problem._replace(target=each).divisor() for each in task.formulas]
        return cls(
            factor,
            joint_norm(problem.norm, divisors) if problem.relative and not problem.pointwise else smallest(divisors),
        )

    def figure(self, largest_error: Real) -> Real:
        return largest_error * self.factor / self.divisor


def _certificate(
    task: Task, network: Network, largest_error: Real, conversion: Conversion, request: Request
) -> Certificate:
    """Only the largest absolute error of one output gets a lower end, from a few points."""
    problem, upper, zero = task.problem, conversion.figure(largest_error), ZERO.as_lower_bound()
    if problem.norm == "max" and not problem.relative and network.outputs == 1:
        return sampled_certificate(network, problem, upper, request)
    values = DerivativeBound((0,) * network.inputs, zero, largest_error * conversion.factor)
    return Certificate(zero, upper, (), (), tight=False, parts=(values,))


class CertifiedBlock(NamedTuple):
    """A tanh network's W^{k,∞} error on [−1, 1]^q against a block's centred function is within the certificate."""

    function: Node
    order: int
    network: Network
    certificate: Certificate


def certified_block(block: Block, order: int, network: Network, request: Request) -> CertifiedBlock:
    certificate = prove(network, block_problem(block.function, block.box, order), request)
    return CertifiedBlock(block.centred, order, network, certificate)


def proved_blocks(task: Task, plans: Sequence[tuple[Blueprint, Sequence[CertifiedBlock]]], request: Request) -> Found:
    """For each output, a blueprint of its formula, and a network for each of its blocks."""
    for formula, (blueprint, blocks) in zip(task.formulas, plans, strict=True):
        assert (blueprint.output.value, blueprint.cell, blueprint.order) == (formula.root, formula.cell, task.problem.k)
        assert [each[:2] for each in blocks] == [(block.centred, task.problem.k) for block in blueprint.blocks]
        check_identities(blueprint)
    chains = [Chain(task, blueprint, [each.network for each in blocks]) for blueprint, blocks in plans]
    return proved_chain(task, chains, [[each.certificate.upper for each in blocks] for _, blocks in plans], request)


def proved_chain(task: Task, chains: Sequence[Chain], errors: Sequence[Sequence[Real]], request: Request) -> Found:
    """`errors` bounds the W^{k,∞} error of the network for each block of each chain."""
    conversion = Conversion.of(task)
    with np.errstate(over="ignore"):
        layers = side_by_side([chain.saved for chain in chains])
    if not all(np.isfinite(layer).all() for layer in layers):
        raise NoBoundError(f"the weights of the joint_norm blocks overflow {task.dtype}")
    uppers, roundings = [], []
    for chain, own in zip(chains, errors, strict=True):
        with precision(chain.blueprint.bits):
            upper, rounding = _bounds(
                task, chain, {place: ball(each).upper() for place, each in enumerate(own)}, request
            )
            if not (upper.is_finite() and rounding.is_finite()):
                raise NoBoundError(f"rounding in {task.dtype} carries the joint_norm blocks too far to be bounded")
            uppers.append(exact_real(upper.upper()))
            roundings.append(exact_real(rounding.abs_upper()))
    network = network_on(task.problem.box, layers, task.activation, task.dtype)
    certificate = _certificate(task, network, largest(uppers), conversion, request)
    added = conversion.figure(largest(roundings))
    verdict = Gate(task.tolerance, counts_rounding=True).verdict(certificate.lower, certificate.upper, added)
    return Found(network, Assessment(certificate, added, True, verdict), "block by block")
