"""Builds the network that a guarantee promises, and proves it as it will be saved."""

from __future__ import annotations

import math
import time
from collections.abc import Callable
from dataclasses import dataclass, replace
from fractions import Fraction
from typing import NamedTuple

from tanhbound import limits
from tanhbound.arithmetic.printing import round_up
from tanhbound.arithmetic.real import ZERO, Real, largest, smallest
from tanhbound.construction.composed import build_composed
from tanhbound.construction.deep import build_deep
from tanhbound.construction.narrow import build_narrow
from tanhbound.construction.plan import Built, NotBuiltError, Plan
from tanhbound.construction.shallow import build_shallow
from tanhbound.construction.sizes import check_size, check_total_bits
from tanhbound.construction.spline import build_spline
from tanhbound.construction.stacked import build_stacked
from tanhbound.deadlines import OUT_OF_TIME, OutOfTimeError, Progress, time_limit
from tanhbound.errors import InputError
from tanhbound.models.exact_maps import with_digits
from tanhbound.models.network import Network
from tanhbound.models.statement import with_problem
from tanhbound.problem.problem import Problem
from tanhbound.problem.reading.numbers import Number
from tanhbound.proofs.errors.certificate import Certificate, formula_of, prove, sampled_certificate
from tanhbound.proofs.numbers.ball_arrays import lost_bits
from tanhbound.proofs.numbers.pieces import Frame
from tanhbound.proofs.rounding.models import in_norm, running_errors
from tanhbound.proofs.theorems.long_sums import narrowest_sizing
from tanhbound.proofs.theorems.method import Guarantee, Method
from tanhbound.proofs.verdicts import Gate, counts_rounding
from tanhbound.search.requests import searching

BUILDERS: dict[str, Callable[[Plan], Built]] = {
    "deep": build_deep,
    "shallow": build_shallow,
    "narrow": build_narrow,
    "stacked": build_stacked,
    "composed": build_composed,
    "spline": build_spline,
}
_CAUTIONS = (1, 16, 4096)
# The theorems can be pessimistic by many orders, and pinning so small an error down would take long.
_WELL_WITHIN = Fraction(1, 10**5)
# A bound further below the tolerance than this is raised to it, as meeting it would only make the weights longer.
_FINEST_PROMISE = Fraction(1, 10**20)
# Where a builder has its own proof, `certify` gets this long, and at most half of the time that is left.
_CERTIFY_FIRST_SECONDS = 20
# The promise is worth this much of an overrun, as it can be reported even if nothing is built.
_SIZING_GRACE_SECONDS = 1
_ONLY_EXACTLY = (
    "float64 holds its weights, but running it in that may add more than the tolerance; "
    "give --exact for a verdict on its weights alone"
)


class Saving(NamedTuple):
    """Whether the weights are to be rounded to float64, and whether the verdict leaves out the rounding in a run."""

    as_floats: bool
    exact: bool


@dataclass(frozen=True)
class ProvedNetwork:
    """A built network. `proof` is "certify", "error budget" or "block by block".

    `bits` of precision are enough to run it. If float64 holds its weights, running it in that adds at most `rounding`.
    """

    network: Network
    certificate: Certificate
    proof: str
    bits: int
    rounding: Real | None


@dataclass(frozen=True)
class Construction:
    """If no network was proved to meet the tolerance, `reason` says why, and `witness` may be None.

    `guarantee` is None only if time ran out before the method had answered. For a member of a class, `rests_on` says
    what is taken on trust.
    """

    problem: Problem
    eps: Number
    method: str
    guarantee: Guarantee | None
    witness: ProvedNetwork | None
    reason: str | None = None
    rests_on: str | None = None

    @property
    def proved(self) -> bool:
        return self.reason is None

    def __bool__(self) -> bool:
        return self.proved

    def __repr__(self) -> str:
        if not self.proved:
            return f"Construction({self.method}, undecided: {self.reason})"
        widths, upper = ", ".join(map(str, self.widths)), round_up(self.certificate.upper, 6)
        trust = f", on {self.rests_on}" if self.rests_on else ""
        return f"Construction({self.method}, proved: widths {widths}, error <= {upper}{trust})"

    def _witness(self) -> ProvedNetwork:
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


def _rounding(network: Network, problem: Problem) -> Real | None:
    frame = Frame(problem.box)
    return in_norm(running_errors(network, [0], frame, problem.k, searching()), frame, problem.norm)


def _needs_exact_weights(network: Network) -> InputError:
    return InputError(
        f"-o: this network has weights up to {round_up(network.max_weight, 2)} and fails in float64; "
        "save it as .json, which keeps exact weights, or add --dtype float64, or use tanhbound fit"
    )


def _fewest_stacked_bits(guarantee: Guarantee, steps: tuple[int, ...], problem: Problem) -> int:
    """A low estimate. Each power in the first layer costs a factor 1/h, and h is about the relative accuracy."""
    slope = problem.target.seminorm(1)
    if slope is None or not slope.certainly_above(0):
        return 0
    top_degree = min(guarantee.s - 1, sum(steps) - len(steps))
    return top_degree * ((slope * problem.box.shortest).magnitude() - guarantee.error_bound.magnitude()) // 2


def _check_size(guarantee: Guarantee, problem: Problem) -> None:
    check_size("weights", guarantee.parameters, limits.WEIGHTS)
    if guarantee.plan:
        return  # Its builder checks each block.
    check_size(
        "as its polynomials' degree", guarantee.s - 1, limits.STACKED_DEGREE if guarantee.steps else limits.BUILT_DEGREE
    )
    if guarantee.steps:
        # Its builder knows the bits exactly, but only once it has the polynomial, which may take long.
        check_total_bits(math.prod(guarantee.widths), _fewest_stacked_bits(guarantee, guarantee.steps, problem))
        return
    # Each power costs a factor 1/h in the weights, and h is about the square root of the accuracy.
    size = (problem.target.seminorm(0) or guarantee.error_bound).magnitude()
    bits = guarantee.s * max(1, size - guarantee.error_bound.magnitude()) // 2
    check_size("bits in a weight, or so", bits, limits.BUILT_BITS)


def _certify(network: Network, plan: Plan, goal: Real, deadline: float, progress: Progress | None) -> Certificate:
    one_output, enough = network.for_output(0), goal * _WELL_WITHIN
    return prove(
        one_output, plan.problem, searching(deadline)._replace(tolerance=goal, enough=enough, progress=progress)
    )


def _proof(built: Built, plan: Plan, goal: Real, progress: Progress | None) -> tuple[Certificate, str]:
    """A certificate of the network, and the name of what it rests on."""
    if built.proved_error is None:
        return _certify(built.network, plan, goal, plan.deadline, progress), "certify"
    if built.certify_first:
        now = time.monotonic()
        sooner = now + min(_CERTIFY_FIRST_SECONDS, (plan.deadline - now) / 2)
        certificate = _certify(built.network, plan, goal, sooner, progress)
        if certificate.upper.certainly_at_most(goal):
            return certificate, "certify"
    with time_limit(plan.deadline):
        return sampled_certificate(built.network, plan.problem, built.proved_error, searching()), built.proof


def _as_saved(built: Built, plan: Plan, as_floats: bool) -> Built:
    """The network with the weights that its file will hold."""
    network = built.network
    if as_floats:
        if (rounded := network.rounded()) is None:
            raise _needs_exact_weights(network)
        return Built(rounded)
    if built.proved_error is None and network.layers[0].weight.dtype == object:
        bits = _bits_for(network, plan.problem, plan.theorem_slack / 1000)
        return Built(with_digits(network, math.ceil(bits * math.log10(2))))
    return built


def _attempt(
    plan: Plan, tolerance: Real, saving: Saving, progress: Progress | None
) -> tuple[ProvedNetwork, str | None]:
    """A network, and why it is not proved, if it is not."""
    if progress:
        progress(None, "constructing")
    with time_limit(plan.deadline):
        built = _as_saved(BUILDERS[plan.method.name](plan), plan, saving.as_floats)
    network, gate = built.network, Gate(tolerance, counts_rounding(built.network, saving.exact))
    rounding = _rounding(network, plan.problem) if gate.counts_rounding else None
    if gate.verdict(ZERO, ZERO, rounding) != "proved":
        raise _needs_exact_weights(network) if saving.as_floats else NotBuiltError(_ONLY_EXACTLY)
    # Exact weights are held to the theorem's own bound, and rounded ones to the tolerance.
    room = tolerance if rounding is None else tolerance - rounding
    goal = room if saving.as_floats else smallest([room, plan.guarantee.error_bound])
    certificate, proof = _proof(built, plan, goal, progress)
    proved = gate.verdict(certificate.lower, certificate.upper, rounding) == "proved" == certificate.verdict(goal)
    if saving.as_floats and not proved and plan.method.name != "spline" and time.monotonic() <= plan.deadline:
        raise _needs_exact_weights(network)
    bits = _bits_for(network, plan.problem, largest([tolerance - certificate.upper, tolerance / 2**60]))
    witness = ProvedNetwork(network, certificate, proof, bits, rounding)
    return witness, None if proved else "its certificate did not reach the bound"


def construct(method: Method, eps: Number, saving: Saving, deadline: float, progress: Progress | None) -> Construction:
    problem = method.problem
    result = Construction(problem, eps, method.name, None, None, OUT_OF_TIME)
    try:
        with time_limit(deadline + _SIZING_GRACE_SECONDS):
            sizing = narrowest_sizing(method, eps.value)
            method, guarantee, rest = sizing
            guarantee = guarantee._replace(error_bound=largest([guarantee.error_bound, eps.value * _FINEST_PROMISE]))
            result = replace(result, guarantee=sizing._replace(guarantee=guarantee).for_the_whole(eps.value))
            formula_of(problem)
            _check_size(guarantee, method.problem)
        tolerance = eps.value if rest is None else eps.value - rest
        for caution in _CAUTIONS:
            plan = Plan(method.for_tolerance(tolerance), guarantee, deadline, caution)
            plan.check_time()
            witness, reason = _attempt(plan, tolerance, saving, progress)
            if rest is not None:
                whole = sampled_certificate(witness.network, problem, witness.certificate.upper + rest, searching())
                witness = replace(witness, certificate=whole, proof="error budget")
            witness = replace(witness, network=with_problem(witness.network, problem))
            result = replace(result, witness=witness, reason=reason)
            if result.proved:
                return result
        plan.check_time()
    except (OutOfTimeError, NotBuiltError) as error:
        return replace(result, reason=str(error) or OUT_OF_TIME)
    return result
