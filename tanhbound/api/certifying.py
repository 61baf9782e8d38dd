"""`certify`."""

from __future__ import annotations

import time
from dataclasses import dataclass
from typing import Unpack

from tanhbound import limits
from tanhbound.arithmetic.printing import power_of_ten
from tanhbound.arithmetic.real import Real
from tanhbound.certificates.certificate import (
    DEFAULT_RATIO,
    Certificate,
    Verdict,
    prove,
    rounding_error_bound,
)
from tanhbound.deadlines import Progress
from tanhbound.errors import InputError
from tanhbound.figures.errors import check_drawable, draw_error
from tanhbound.files import PathLike
from tanhbound.formulas.numbers import (
    Number,
    NumberLike,
    read_integer,
    read_number,
    read_seconds,
    read_tolerance,
)
from tanhbound.networks.network import Network
from tanhbound.networks.statement import problem_for
from tanhbound.networks.storage import load_network
from tanhbound.problem.problem import FormulaOptions, Problem

_RATIO_PLACES = 6


@dataclass(frozen=True)
class Certification:
    """`rounding_error_bound` is what running the network in its float type can add to its value: None if
    it may overflow."""

    problem: Problem
    network: Network
    output: int
    eps: Number | None
    certificate: Certificate
    rounding_error_bound: Real | None

    @property
    def lower(self) -> Real:
        return self.certificate.lower

    @property
    def upper(self) -> Real:
        return self.certificate.upper

    @property
    def verdict(self) -> Verdict | None:
        return self.certificate.verdict(self.eps.value) if self.eps else None


def _read_ratio(given: NumberLike | None) -> Real:
    ratio = read_number(DEFAULT_RATIO if given is None else given, "--ratio").value
    if not (1 + power_of_ten(-_RATIO_PLACES)).certainly_at_most(ratio) or ratio.certainly_above(10**6):
        raise InputError(f"--ratio: give a value from 1 + 1e-{_RATIO_PLACES} to 1e6, such as 1.01")
    return ratio


def certify(
    network: Network | PathLike,
    *,
    eps: NumberLike | None = None,
    ratio: NumberLike | None = None,
    output: NumberLike | None = None,
    timeout: NumberLike | None = None,
    plot: PathLike | None = None,
    progress: Progress | None = None,
    **target: Unpack[FormulaOptions],
) -> Certification:
    """Encloses a network's worst error against a formula. Options that are left out come from its file."""
    deadline = time.monotonic() + read_seconds(timeout, limits.CERTIFY_SECONDS)
    tolerance, wanted = None if eps is None else read_tolerance(eps), _read_ratio(ratio)
    whole = network if isinstance(network, Network) else load_network(network)
    if output is None and whole.outputs > 1:
        raise InputError(
            f"--output: the network has {whole.outputs} outputs; choose one, from 0 to {whole.outputs - 1}"
        )
    chosen = read_integer(0 if output is None else output, "--output", 0, whole.outputs - 1)
    problem, single = problem_for(whole, **target), whole.for_output(chosen)
    if plot is not None:
        check_drawable(plot, problem)
    certificate = prove(
        single, problem, tolerance=tolerance and tolerance.value, ratio=wanted, deadline=deadline, progress=progress
    )
    if plot is not None:
        draw_error(plot, single, problem, certificate)
    return Certification(problem, whole, chosen, tolerance, certificate, rounding_error_bound(single, problem))
