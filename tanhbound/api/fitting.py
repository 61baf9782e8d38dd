"""`fit`."""

from __future__ import annotations

import time
from dataclasses import dataclass
from functools import cached_property
from typing import Unpack

from tanhbound import limits
from tanhbound.certificates.certificate import formula_of
from tanhbound.certificates.references import Reference
from tanhbound.deadlines import Progress
from tanhbound.errors import InputError
from tanhbound.figures.canvas import check_picture
from tanhbound.figures.errors import draw_fit
from tanhbound.files import PathLike
from tanhbound.fitting.fitter import Fitter, Found
from tanhbound.formulas.numbers import (
    Number,
    NumberLike,
    read_integer,
    read_positive,
    read_seconds,
    read_tolerance,
)
from tanhbound.networks.storage import check_destination, save_network
from tanhbound.problem.problem import FormulaOptions, Problem, read_problem
from tanhbound.sizing.comparison import Comparison, choose_methods, compare_widths, read_name

DTYPES = ("float64", "float32")


@dataclass(frozen=True)
class Fit(Found):
    """The narrowest network found, not the least possible. If it misses the tolerance, `reason` says why."""

    problem: Problem
    eps: Number
    reason: str | None

    @property
    def proved(self) -> bool:
        return self.reason is None

    @property
    def width(self) -> int:
        return self.network.widths[0]

    @cached_property
    def guaranteed(self) -> Comparison:
        """What `size` gives for the same problem."""
        return compare_widths(choose_methods(self.problem, None, None), self.eps)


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
    found, ending = Fitter(problem, tolerance, float_type, cap, deadline).run(start, progress)
    reason = None if found.meets(tolerance.value) else ending
    if output is not None:
        save_network(found.network, output)
    if plot is not None:
        draw_fit(
            plot,
            found.network,
            problem,
            Reference(problem.target, (0,), (formula_of(problem).root,)),
            found.certificate,
        )
    return Fit(found.network, found.certificate, found.rounding_error_bound, problem, tolerance, reason)
