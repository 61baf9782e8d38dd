"""The widths that the theorems guarantee, to set beside a fit."""

from __future__ import annotations

import time

from tanhbound.deadlines import OutOfTimeError, time_limit
from tanhbound.errors import InputError, NotApplicableError
from tanhbound.formulas.numbers import Number
from tanhbound.problem.formula import FormulaTarget
from tanhbound.problem.problem import Problem
from tanhbound.sizing.comparison import Comparison, choose_methods, compare
from tanhbound.sizing.method import Guarantee, Method
from tanhbound.sizing.norms import largest_error_allowed

# They get this long even when the deadline has passed.
_LEAST_SECONDS = 0.5


def widths_in_time(problem: Problem, eps: Number, deadline: float) -> Comparison:
    """As `size` gives them, but a method that the deadline cuts short is skipped. They need one formula."""
    if not isinstance(problem.target, FormulaTarget):
        return Comparison(problem, (), (), eps)
    deadline = max(deadline, time.monotonic() + _LEAST_SECONDS)

    def narrowest(method: Method) -> Guarantee:
        try:
            with time_limit(deadline):
                return method.narrowest(largest_error_allowed(problem, eps.value))
        except OutOfTimeError:
            raise NotApplicableError("time ran out; size has no time limit") from None

    try:
        with time_limit(deadline):
            methods = choose_methods(problem, None, None)
    except (OutOfTimeError, InputError):  # The target's norm, for a relative error, was not bounded from below.
        return Comparison(problem, (), (), eps)
    return compare(methods, narrowest, eps)
