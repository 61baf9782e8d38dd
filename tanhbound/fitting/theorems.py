"""The widths that the theorems guarantee, to set beside a fit."""

from __future__ import annotations

import time

from tanhbound.deadlines import OutOfTimeError, time_limit
from tanhbound.errors import InputError
from tanhbound.problem.formula import FormulaTarget
from tanhbound.problem.problem import Problem
from tanhbound.problem.reading.numbers import Number
from tanhbound.sizing.comparison import Comparison, choose_methods, compare_widths

# They get this long even when the deadline has passed.
_LEAST_SECONDS = 0.5


def widths_in_time(problem: Problem, eps: Number, deadline: float) -> Comparison:
    """As `size` gives them, but a method that the deadline cuts short is skipped. They need one formula, on a box."""
    if not isinstance(problem.target, FormulaTarget) or problem.box.is_cut:
        return Comparison(problem, (), (), eps)
    try:
        with time_limit(max(deadline, time.monotonic() + _LEAST_SECONDS)):
            return compare_widths(choose_methods(problem, None, None), eps)
    except (OutOfTimeError, InputError):  # The target's norm, for a relative error, was not bounded from below.
        return Comparison(problem, (), (), eps)
