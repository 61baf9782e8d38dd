"""Methods bound the largest error. This turns their bounds into L², H^k and relative ones."""

from __future__ import annotations

import math
from functools import lru_cache

from tanhbound.arithmetic.real import ONE, Real
from tanhbound.errors import InputError
from tanhbound.problem.problem import Problem
from tanhbound.proofs.theorems.method import Guarantee, printable_bound
from tanhbound.theory.counts import monomial_count


@lru_cache(maxsize=4)
def norm_factor(problem: Problem) -> Real:
    """An error in the problem's norm is at most this times the W^{k,∞} error."""
    factor = ONE
    if problem.norm == "L2" and not problem.is_about_residuals:  # Those are proved in their own norm.
        square = math.prod(problem.box.sides, start=ONE) * (
            monomial_count(problem.k, problem.d + 1) * problem.target.outputs
        )
        factor = ONE if square.compare(1) == 0 else square.sqrt()
    return factor / problem.divisor() if problem.relative else factor


def largest_error_allowed(problem: Problem, tolerance: Real) -> Real:
    """A W^{k,∞} error that meets the tolerance in the problem's norm."""
    factor = norm_factor(problem)
    return tolerance if factor is ONE else tolerance / factor


def in_problems_norm(problem: Problem, guarantee: Guarantee, tolerance: Real | None = None) -> Guarantee:
    """The same guarantee in the problem's norm. If a tolerance is given, it met `largest_error_allowed`."""
    if (factor := norm_factor(problem)) is ONE:
        return guarantee
    bound = guarantee.error_bound * factor
    return guarantee._replace(error_bound=bound if tolerance is None else printable_bound(bound, tolerance))


def require_largest_error(problem: Problem, command: str) -> None:
    if problem.norm != "max" or problem.relative:
        option = "--pointwise" if problem.pointwise else "--relative" if problem.relative else "--norm"
        raise InputError(f"{option}: {command} works with the largest absolute error alone; drop it")
