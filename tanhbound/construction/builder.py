"""Builds the network that a guarantee promises, and proves it as it will be saved."""

from __future__ import annotations

import math
import time
from collections.abc import Callable
from dataclasses import dataclass, replace
from fractions import Fraction

from tanhbound import limits
from tanhbound.arithmetic.printing import round_up
from tanhbound.arithmetic.real import Real, largest
from tanhbound.certificates.certificate import (
    Certificate,
    formula_of,
    prove,
    rounding_error_bound,
    sampled_certificate,
)
from tanhbound.construction.blocks import check_size
from tanhbound.construction.deep import build_deep
from tanhbound.construction.exact import with_digits
from tanhbound.construction.narrow import build_narrow
from tanhbound.construction.plan import Built, NotBuiltError, Plan
from tanhbound.construction.shallow import build_shallow
from tanhbound.construction.spline import build_spline
from tanhbound.deadlines import OutOfTimeError, Progress
from tanhbound.errors import InputError
from tanhbound.formulas.numbers import Number
from tanhbound.networks.network import Network
from tanhbound.networks.statement import with_problem
from tanhbound.problem.problem import Problem
from tanhbound.proofs.ball_arrays import lost_bits
from tanhbound.sizing.method import Guarantee, Method

BUILDERS: dict[str, Callable[[Plan], Built]] = {
    "deep": build_deep,
    "shallow": build_shallow,
    "narrow": build_narrow,
    "spline": build_spline,
}
_CAUTIONS = (1, 16, 4096)
# The theorems can be pessimistic by many orders, and pinning so small an error down would take long.
_WELL_WITHIN = Fraction(1, 10**5)


@dataclass(frozen=True)
class Witness:
    """A built network. `proof` is "certify" or "error budget"; `bits` of precision are enough to run it."""

    network: Network
    certificate: Certificate
    proof: str
    bits: int


@dataclass(frozen=True)
class Construction:
    """If no network was proved to meet the tolerance, `reason` says why, and `witness` may be None."""

    problem: Problem
    eps: Number
    guarantee: Guarantee
    witness: Witness | None
    reason: str | None = None

    @property
    def proved(self) -> bool:
        return self.reason is None

    def _witness(self) -> Witness:
        if self.witness is None:
            raise NotBuiltError(self.reason)
        return self.witness

    @property
    def network(self) -> Network:
        return self._witness().network

    @property
    def certificate(self) -> Certificate:
        return self._witness().certificate

    @property
    def widths(self) -> tuple[int, ...]:
        return self.network.widths


def _bits_for(network: Network, problem: Problem, allowance: Real) -> int:
    """A precision at which rounding every weight and every operation moves the error by less than this."""
    slopes = lost_bits(Network(network.layers[:1]).graph)
    inputs = max(0, *(end.value.magnitude() for axis in problem.box.inputs for end in (axis.low, axis.high)))
    derivatives = problem.k * (slopes + 2 * problem.k.bit_length() + 2)
    neurons = sum(network.widths) + network.outputs
    return lost_bits(network.graph) + inputs + derivatives + neurons.bit_length() + 4 + max(0, -allowance.magnitude())


def _in_floats(network: Network, problem: Problem, eps: Number) -> tuple[Network, Real]:
    """The network in float64, and the error that it may have before running it breaks the tolerance."""
    rounded = network.rounded()
    rounding = rounding_error_bound(rounded, problem) if rounded else None
    if rounded is None or rounding is None or not rounding.certainly_below(eps.value):
        raise _needs_exact_weights(network)
    return rounded, eps.value - rounding


def _needs_exact_weights(network: Network) -> InputError:
    return InputError(
        f"-o: this network has weights up to {round_up(network.max_weight, 2)} and fails in float64; "
        "save it as .json, which keeps exact weights, or use tanhbound fit for one that works in floats"
    )


def _check_size(guarantee: Guarantee, problem: Problem) -> None:
    check_size("weights", guarantee.parameters, limits.WEIGHTS)
    if guarantee.plan:
        return  # Its builder checks each block.
    check_size("as its polynomials' degree", guarantee.s - 1, limits.BUILT_DEGREE)
    # Each power costs a factor 1/h in the weights, and h is about the square root of the accuracy.
    size = (problem.target.seminorm(0) or guarantee.error_bound).magnitude()
    bits = guarantee.s * max(1, size - guarantee.error_bound.magnitude()) // 2
    check_size("bits in a weight, or so", bits, limits.BUILT_BITS)


def construct(method: Method, eps: Number, as_floats: bool, deadline: float, progress: Progress | None) -> Construction:
    problem, guarantee = method.problem, method.narrowest(eps.value)
    formula_of(problem)
    _check_size(guarantee, problem)
    result = Construction(problem, eps, guarantee, None, "time ran out; raise --timeout")
    for caution in _CAUTIONS:
        plan = Plan(method.for_tolerance(eps.value), guarantee, deadline, caution)
        if progress:
            progress(None, "constructing")
        try:
            network, proved_error, own_proof, _ = BUILDERS[method.name](plan)
        except (OutOfTimeError, NotBuiltError) as error:
            return replace(result, reason=str(error) or result.reason)
        goal = guarantee.error_bound
        if as_floats:
            (network, goal), proved_error = _in_floats(network, problem, eps), None
        elif proved_error is None and network.layers[0].weight.dtype == object:
            network = with_digits(network, math.ceil(0.302 * _bits_for(network, problem, plan.theorem_slack / 1000)))
        if proved_error is None:
            certificate = prove(
                network.for_output(0),
                problem,
                tolerance=goal,
                enough=goal * _WELL_WITHIN,
                deadline=deadline,
                progress=progress,
            )
        else:
            certificate = sampled_certificate(network, problem, proved_error)
        spare = largest([eps.value - certificate.upper, eps.value / 2**60])
        proof = "certify" if proved_error is None else own_proof
        witness = Witness(with_problem(network, problem), certificate, proof, _bits_for(network, problem, spare))
        if certificate.upper.certainly_at_most(goal):
            return replace(result, witness=witness, reason=None)
        if time.monotonic() > deadline:
            return replace(result, witness=witness)
        if as_floats and method.name != "spline":
            raise _needs_exact_weights(network)
        result = replace(result, witness=witness, reason="its certificate did not reach the bound")
    return result
