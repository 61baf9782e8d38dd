"""`fit`."""

from __future__ import annotations

import time
from dataclasses import dataclass
from typing import Unpack

from tanhbound import limits
from tanhbound.arithmetic.printing import round_up
from tanhbound.arithmetic.real import Real
from tanhbound.arithmetic.turns import cached_in_turn
from tanhbound.certificates.certificate import Certificate, formula_of
from tanhbound.certificates.references import Reference
from tanhbound.deadlines import Progress
from tanhbound.errors import InputError
from tanhbound.figures.canvas import check_picture
from tanhbound.figures.errors import draw_fit
from tanhbound.files import PathLike
from tanhbound.fitting.fitter import Fitter
from tanhbound.fitting.theorems import widths_in_time
from tanhbound.formulas.numbers import (
    Number,
    NumberLike,
    read_integer,
    read_positive,
    read_seconds,
    read_tolerance,
)
from tanhbound.networks.network import Network
from tanhbound.networks.statement import with_problem
from tanhbound.networks.storage import check_destination, save_network
from tanhbound.problem.problem import FormulaOptions, Problem, read_problem
from tanhbound.sizing.comparison import Comparison, read_name

DTYPES = ("float64", "float32")


@dataclass(frozen=True, repr=False)
class Fit:
    """The narrowest network found, not the least possible. It is true only if it is proved; else `reason` says why."""

    network: Network
    certificate: Certificate
    rounding_error_bound: Real | None
    problem: Problem
    eps: Number
    reason: str | None
    seconds_left: float = 0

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


def fit(
    eps: NumberLike,
    *,
    output: PathLike | None = None,
    dtype: str | None = None,
    max_weight: NumberLike | None = None,
    seed: NumberLike | None = None,
    timeout: NumberLike | None = None,
    plot: PathLike | None = None,
    progress: Progress | None = None,
    **target: Unpack[FormulaOptions],
) -> Fit:
    """Searches for a narrow float network of one hidden layer that is certified to meet the tolerance."""
    deadline, tolerance = time.monotonic() + read_seconds(timeout, limits.FIT_SECONDS), read_tolerance(eps)
    if target.get("f") is None:
        raise InputError('--f: it is missing; give the function to fit, as in --f "sin(2*pi*x)"')
    float_type = read_name(dtype or DTYPES[0], "--dtype", DTYPES)
    cap = None if max_weight is None else read_positive(max_weight, "--max-weight", "100").value
    start, problem = read_integer(0 if seed is None else seed, "--seed", 0), read_problem(**target)
    if output is not None:
        check_destination(output)
    if plot is not None:
        check_picture(plot)
    reference = Reference(problem.target, (0,), (formula_of(problem).root,))
    (network, assessment), ending = Fitter(problem, reference, tolerance, float_type, cap, deadline).run(
        start, progress
    )
    network = with_problem(network, problem)
    if output is not None:
        save_network(network, output)
    if plot is not None:
        draw_fit(plot, network, problem, reference, assessment.certificate)
    reason, left = None if assessment.verdict == "proved" else ending, max(0, deadline - time.monotonic())
    return Fit(network, assessment.certificate, assessment.rounding, problem, tolerance, reason, left)
