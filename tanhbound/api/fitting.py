"""`fit`."""

from __future__ import annotations

import time
from dataclasses import dataclass
from functools import cached_property as cached_in_turn
from typing import Unpack

from tanhbound import limits
from tanhbound.api.fit_targets import TargetOptions, confirm_target, read_target, with_what_a_file_holds
from tanhbound.api.problems import read_question
from tanhbound.arithmetic.printing import round_up
from tanhbound.arithmetic.real import Real
from tanhbound.deadlines import Progress
from tanhbound.errors import InputError, NoBoundError, NotApplicableError
from tanhbound.figures.canvas import check_picture
from tanhbound.figures.errors import draw_certification, draw_fit
from tanhbound.files import PathLike
from tanhbound.fitting.allowance import LARGEST_VALUE
from tanhbound.fitting.by_residuals import ResidualFitter
from tanhbound.fitting.fitter import FEW_VARIABLES, Fitter
from tanhbound.fitting.theorems import widths_in_time
from tanhbound.models.float_chains import GAIN_AND_SHIFT
from tanhbound.models.network import Network
from tanhbound.models.storage import check_destination, save_network
from tanhbound.problem.problem import Problem
from tanhbound.problem.reading.choices import read_name
from tanhbound.problem.reading.numbers import (
    Number,
    NumberLike,
    read_integer,
    read_positive,
    read_seconds,
    read_tolerance,
)
from tanhbound.problem.reading.options import is_given
from tanhbound.proofs.errors.certificate import Certificate
from tanhbound.proofs.errors.references import Reference
from tanhbound.proofs.errors.residuals import ResidualBound
from tanhbound.proofs.plans.fit_task import Task
from tanhbound.proofs.theorems.method import DEFAULT_DEPTH
from tanhbound.sizing.comparison import Comparison, read_depth

DTYPES = ("float64", "float32")


_RESIDUAL_DEPTH = 2


@dataclass(frozen=True, repr=False)
class Fit:
    """The narrowest network found, not the least possible. It is true only if it is proved; else `reason` says why.

    `proof` is "certify" or "block by block". `depth` is the most hidden layers that were allowed. If the target is
    an equation's solution, it was pinned to `solution_within`, which the certificate counts. If it is a file of
    bare weights, `left_out` names what else is in that. If it has `residuals`, then `eps` is their gate.
    """

    network: Network
    error: Certificate | None
    rounding_error_bound: Real | None
    problem: Problem
    eps: Number
    reason: str | None
    proof: str
    depth: int
    seconds_left: float
    solution_within: Real | None
    left_out: tuple[str, ...]
    residuals: tuple[ResidualBound, ...] = ()

    @property
    def certificate(self) -> Certificate:
        if self.error is None:
            raise NoBoundError("only the residuals were gated; give eps too")
        return self.error

    @property
    def proved(self) -> bool:
        return self.reason is None

    @property
    def widths(self) -> tuple[int, ...]:
        return self.network.widths

    @property
    def width(self) -> int:
        return max(self.widths)

    def __bool__(self) -> bool:
        return self.proved

    def __repr__(self) -> str:
        verdict = "proved" if self.proved else "undecided"
        error = f", error at most {round_up(self.error.upper, 4)}" if self.error else ""
        return f"<Fit: {verdict}, {self.network.description}{error}>"

    @cached_in_turn
    def guaranteed(self) -> Comparison:
        """What `size` gives for the same problem, in what the fit left of its timeout."""
        return widths_in_time(self.problem, self.eps, time.monotonic() + self.seconds_left)


def _read_activation(given: str | None, has_against: bool) -> str:
    try:
        return read_name("tanh" if given is None else given, "--activation", list(GAIN_AND_SHIFT))
    except InputError as error:
        hint = ". It is the fitted network's; for the file of --against, use --against-activation"
        raise InputError(f"{error}{hint if has_against else ''}") from None


def _read_cap(given: NumberLike | None, dtype: str) -> float | None:
    if given is None:
        return None
    cap = min(float(read_positive(given, "--max-weight", "100").value.as_lower_bound()), LARGEST_VALUE[dtype])
    if cap < 1 / LARGEST_VALUE[dtype]:
        raise InputError(f"--max-weight: it is too small for {dtype}; give at least {1 / LARGEST_VALUE[dtype]:g}")
    return cap


def _by_residuals(
    task: Task, gate: Number, output: PathLike | None, plot: PathLike | None, progress: Progress | None
) -> Fit:
    try:
        found = ResidualFitter(task, progress).run()
    except NotApplicableError as obstacle:
        raise NoBoundError(str(obstacle)) from None
    problem, error = task.problem, found.error
    network = with_what_a_file_holds(found.network, problem)
    if output is not None:
        save_network(network, output)
    if plot is not None:
        draw_certification(plot, network, problem, None, None, found.residuals)
    reason = None if found.proved else f"the closest network is at about {found.excess:.2g} times the gate"
    within = problem.target.pinned and problem.target.pinned.within
    return Fit(
        network,
        error.certificate if error else None,
        error.rounding if error else None,
        problem,
        gate,
        reason,
        "certify",
        task.depth,
        0,
        within,
        (),
        found.residuals,
    )


def fit(
    eps: NumberLike | None = None,
    *,
    max_residual: NumberLike | None = None,
    output: PathLike | None = None,
    depth: NumberLike | None = None,
    activation: str | None = None,
    dtype: str | None = None,
    max_weight: NumberLike | None = None,
    seed: NumberLike | None = None,
    timeout: NumberLike | None = None,
    plot: PathLike | None = None,
    progress: Progress | None = None,
    **target: Unpack[TargetOptions],
) -> Fit:
    """Searches for a narrow float network that is certified to meet the tolerance as it runs.

    The target is formulas `f`, the solution of `pde` with `bc`, or the network `against`. With `max_residual`,
    it is to pass that gate of `certify`, and the error is measured only if `eps` is given too.
    """
    deadline = time.monotonic() + read_seconds(timeout, limits.FIT_SECONDS)
    float_type = read_name(dtype or DTYPES[0], "--dtype", DTYPES)
    function, cap = _read_activation(activation, target.get("against") is not None), _read_cap(max_weight, float_type)
    start, layers = read_integer(0 if seed is None else seed, "--seed", 0), read_depth(depth)
    if output is not None:
        check_destination(output)
    if plot is not None:
        check_picture(plot)
    if max_residual is not None or eps is None:
        if any(is_given(target.get(name)) for name in ("against", "against_activation", "layers")) and max_residual:
            raise InputError("--against and --max-residual each describe the target; keep one")
        given = {name: value for name, value in target.items() if is_given(value)}
        problem, tolerance = read_question(eps, max_residual, **given)
        unused = Reference(problem.target, tuple(range(problem.target.outputs)), ())
        task = Task(
            problem,
            unused,
            tolerance.value,
            layers if depth else _RESIDUAL_DEPTH,
            float_type,
            function,
            cap,
            start,
            deadline,
        )
        return _by_residuals(task, tolerance, output, plot, progress)
    tolerance = read_tolerance(eps)
    problem, reference, formulas = read_target(target, tolerance.value, deadline)
    confirm_target(problem, reference)
    if depth is None:
        layers = 1 if problem.d <= FEW_VARIABLES else DEFAULT_DEPTH

    task = Task(problem, reference, tolerance.value, layers, float_type, function, cap, start, deadline, formulas)
    found, ending = Fitter(task, progress).run()
    network, assessment = with_what_a_file_holds(found.network, problem), found.assessment
    confirm_target(problem, reference, [assessment.certificate.at] if assessment.certificate.at else [])
    if output is not None:
        save_network(network, output)
    if plot is not None:
        draw_fit(plot, network, problem, reference, assessment.certificate)
    return Fit(
        network,
        assessment.certificate,
        assessment.rounding,
        problem,
        tolerance,
        reason=None if found.proved else ending,
        proof=found.proof,
        depth=layers,
        seconds_left=max(0, deadline - time.monotonic()),
        solution_within=problem.target.pinned.within if problem.target.pinned else None,
        left_out=reference.model.left_out if reference.model else (),
    )
