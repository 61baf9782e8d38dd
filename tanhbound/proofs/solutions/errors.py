"""A network's error against the solution of its equations."""

from __future__ import annotations

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from tanhbound.arithmetic.printing import round_up
from tanhbound.arithmetic.real import Real
from tanhbound.models.model import Model
from tanhbound.problem.problem import Problem
from tanhbound.problem.reading.numbers import Number
from tanhbound.proofs.errors.assessment import Assessment, assess, least_error
from tanhbound.proofs.errors.certificate import is_tight
from tanhbound.proofs.requests import Request
from tanhbound.proofs.solutions.region_barriers import RegionSolution
from tanhbound.proofs.solutions.solution import Solution

# The error against the polynomials is enclosed this many times more closely than asked, as the distance widens it.
_CLOSER = 3


class PartialError(NamedTuple):
    """The solution is known on the share `covered` of the time. There the error is at least `lower`, `at` a point."""

    covered: float
    lower: Real
    at: tuple[Number, ...]


def against_solution(
    model: Model, problem: Problem, solution: Solution | RegionSolution, request: Request, exact: bool
) -> Assessment:
    closer = request._replace(ratio=1 + (request.ratio - 1) / _CLOSER)
    found = assess(
        model, solution.reference(problem.target, problem.norm), problem, closer, exact=exact, each_part=True
    )
    certificate = replace(
        found.certificate, tight=is_tight(found.certificate.lower, found.certificate.upper, request.ratio)
    )
    found = replace(found, certificate=certificate)
    if request.tolerance is not None and certificate.verdict(request.tolerance) == "undecided":
        distance = round_up(solution.within, 2)
        reason = f"the tolerance lies inside the enclosure of the error, with the solution pinned within {distance}"
        found = replace(found, reason=reason)
    return found


def against_a_part(model: Model, problem: Problem, solution: Solution, request: Request) -> PartialError:
    """For an absolute error. Only the cells on which the solution is known closely count, as the rest would blur it."""
    distances = solution.margins.max(axis=0)
    close = solution.take(np.flatnonzero(distances <= max(distances.min(), float(request.tolerance or 0) / _CLOSER)))
    return PartialError(
        solution.covered, *least_error(model, close.reference(problem.target, problem.norm), problem, request)
    )
