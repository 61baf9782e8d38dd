"""`fit`."""

from __future__ import annotations

import time
from dataclasses import dataclass
from functools import cached_property as cached_in_turn
from typing import Unpack

from tanhbound import limits
from tanhbound.api.fit_targets import TargetOptions, confirm_target, read_target, with_what_a_file_holds
from tanhbound.arithmetic.printing import round_up
from tanhbound.arithmetic.real import Real
from tanhbound.deadlines import Progress
from tanhbound.errors import InputError
from tanhbound.figures.canvas import check_picture
from tanhbound.figures.errors import draw_fit
from tanhbound.files import PathLike
from tanhbound.fitting.allowance import LARGEST_VALUE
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
from tanhbound.proofs.errors.certificate import Certificate
from tanhbound.proofs.plans.fit_task import Task
from tanhbound.proofs.theorems.method import DEFAULT_DEPTH
from tanhbound.sizing.comparison import Comparison, read_depth

DTYPES = ("float64", "float32")


@dataclass(frozen=True, repr=False)
class Fit:
    """The narrowest network found, not the least possible. It is true only if it is proved; else `reason` says why.

    `proof` is "certify" or "block by block". `depth` is the most hidden layers that were allowed. If the target is
    an equation's solution, it was pinned to `solution_within`, which the certificate counts. If it is a file of
    bare weights, `left_out` names what else is in that.
    """

    network: Network
    certificate: Certificate
    rounding_error_bound: Real | None
    problem: Problem
    eps: Number
    reason: str | None
    proof: str
    depth: int
    seconds_left: float
    solution_within: Real | None
    left_out: tuple[str, ...]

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
        return f"<Fit: {verdict}, {self.network.description}, error at most {round_up(self.certificate.upper, 4)}>"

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


def fit(
    eps: NumberLike,
    *,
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

    The target is formulas `f`, the solution of `pde` with `bc`, or the network `against`.
    """
    deadline, tolerance = time.monotonic() + read_seconds(timeout, limits.FIT_SECONDS), read_tolerance(eps)
    float_type = read_name(dtype or DTYPES[0], "--dtype", DTYPES)
    function, cap = _read_activation(activation, target.get("against") is not None), _read_cap(max_weight, float_type)
    start, layers = read_integer(0 if seed is None else seed, "--seed", 0), read_depth(depth)
    if output is not None:
        check_destination(output)
    if plot is not None:
        check_picture(plot)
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
