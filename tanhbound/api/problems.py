"""Reads a target of any kind that can be sized: a class, a formula, or the solution of an equation."""

from __future__ import annotations

from typing import Any

from tanhbound.errors import InputError
from tanhbound.problem.problem import Problem
from tanhbound.problem.reading.options import (
    EQUATION_OPTIONS,
    ClassOptions,
    EquationOptions,
    is_given,
    read_problem,
    with_floats,
)


def read_any_problem(**given: Any) -> Problem:
    """As in `certify`, a formula beside equations is the target, so that one problem file serves both."""
    options = {name: value for name, value in given.items() if is_given(value)}
    if "outputs" in options and not options.keys() & {"f", *EQUATION_OPTIONS}:
        raise InputError("--outputs: it names the unknown of an equation; add --pde, or drop it")
    if "f" in options or not options.keys() & EQUATION_OPTIONS:
        return read_problem(
            **{name: value for name, value in given.items() if name not in EquationOptions.__annotations__}
        )
    if rivals := options.keys() & {"a", *ClassOptions.__annotations__}:
        raise InputError(f"--{min(rivals)} and an equation each describe the target; keep one")
    from tanhbound.api.solutions import read_solution  # Loads NumPy and Arb, which a class never needs.

    dtype, max_weight = options.pop("dtype", None), options.pop("max_weight", None)
    return with_floats(read_solution(**options), dtype, max_weight)
