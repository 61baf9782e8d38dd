"""A network's error against the solution of its equations."""

from __future__ import annotations

from dataclasses import replace
from typing import NamedTuple

from tanhbound.arithmetic.printing import round_up
from tanhbound.arithmetic.real import Real
from tanhbound.models.model import Model
from tanhbound.problem.problem import Problem
from tanhbound.proofs.errors.assessment import Assessment, assess, share_of
from tanhbound.proofs.errors.bounds import Request
from tanhbound.proofs.errors.certificate import is_tight
from tanhbound.proofs.errors.references import Reference
from tanhbound.search.solutions.aims import distance_in_norm, solution_for

_SEARCH_SHARE = 0.6
# The error against the polynomial is enclosed this many times more closely than asked, as the distance widens it.
_CLOSER = 3


class Measured(NamedTuple):
    """Every classical solution is `within` this distance of the reference's polynomial."""

    reference: Reference
    within: Real
    assessment: Assessment


def against_solution(model: Model, problem: Problem, request: Request, exact: bool) -> Measured:
    """`NoBoundError` names the hypothesis that failed, or says that time ran out."""
    if request.progress:
        request.progress(None, "seeking the solution")
    output, solution = solution_for(
        model, problem, request._replace(deadline=share_of(request.deadline, _SEARCH_SHARE))
    )
    reference = Reference(
        problem.target, (output,), (solution.polynomial.graph(),), distance_in_norm(solution, problem)
    )
    closer = request._replace(ratio=1 + (request.ratio - 1) / _CLOSER)
    found = assess(model, reference, problem, closer, exact=exact, each_part=True)
    certificate = replace(
        found.certificate, tight=is_tight(found.certificate.lower, found.certificate.upper, request.ratio)
    )
    found = replace(found, certificate=certificate)
    if request.tolerance is not None and certificate.verdict(request.tolerance) == "undecided":
        distance = round_up(solution.within, 2)
        reason = f"the tolerance lies inside the enclosure of the error, with the solution pinned within {distance}"
        found = replace(found, reason=reason)
    return Measured(reference, solution.within, found)
