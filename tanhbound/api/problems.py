"""Reads a target of any kind that can be sized: a class, a formula, or the solution of an equation."""

from __future__ import annotations

from typing import Any

from tanhbound.errors import InputError
from tanhbound.problem.problem import Problem
from tanhbound.problem.reading.numbers import Number, NumberLike, read_positive, read_tolerance
from tanhbound.problem.reading.options import (
    EQUATION_OPTIONS,
    ClassOptions,
    EquationOptions,
    is_given,
    read_problem,
    with_floats,
)


def read_residual_problem(eps: NumberLike | None, residual: Number | None, **given: Any) -> Problem:
    """`eps` is a gate on the error, beside that on the `residual`."""
    from tanhbound.proofs.solutions.small_residuals import ErrorGate, ResidualTarget  # Loads NumPy and Arb.

    if not is_given(given.get("pde")):
        raise InputError("--max-residual: there is no equation; add --pde, or use --eps for the error")
    solved = read_any_problem(**given | {"f": None})
    if eps is not None and (is_given(given.get("f")) or residual is None):
        raise InputError("--eps: beside residuals it is one tolerance, for the solution and not for --f; drop one")
    if eps is None and (solved.k or solved.relative):
        raise InputError("--k, --relative: they are about the error, and not the residuals; drop them, or add --eps")
    gate = None if eps is None or residual is None else ErrorGate(read_tolerance(eps), residual.value)
    return solved._replace(target=ResidualTarget(solved, gate), k=0, relative=False, pointwise=False)


def read_max_residual(given: NumberLike) -> Number:
    return read_positive(given, "--max-residual", "1e-2")


def read_question(eps: NumberLike | None, max_residual: NumberLike | None, **given: Any) -> tuple[Problem, Number]:
    """The problem, and the tolerance that it is to be sized for."""
    if max_residual is not None:
        gate = read_max_residual(max_residual)
        return read_residual_problem(eps, gate, **given), gate
    if eps is None:
        raise InputError("--eps: it is missing; give the tolerance, as in --eps 1e-6, or --max-residual with --pde")
    tolerance = read_tolerance(eps)
    return read_any_problem(**given), tolerance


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
