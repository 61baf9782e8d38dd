"""A network's error against the solution of its equations."""

from __future__ import annotations

from dataclasses import replace
from fractions import Fraction
from typing import NamedTuple

from tanhbound.arithmetic.printing import round_up
from tanhbound.arithmetic.real import Real
from tanhbound.models.model import Model
from tanhbound.problem.box import fraction_above
from tanhbound.problem.problem import Problem
from tanhbound.proofs.errors.assessment import Assessment, assess
from tanhbound.proofs.errors.certificate import is_tight
from tanhbound.proofs.errors.references import Reference
from tanhbound.proofs.requests import Request
from tanhbound.proofs.solutions.proof import Pinning, Solution
from tanhbound.proofs.solutions.target import SolutionTarget

# The error against the polynomial is enclosed this many times more closely than asked, as the distance widens it.
_CLOSER = 3
# Dropping small coefficients may add this share of the distance.
_DROPPED_SHARE = Fraction(1, 16)


class Measured(NamedTuple):
    """Every classical solution is `within` this distance of the reference's polynomial."""

    reference: Reference
    within: Real
    assessment: Assessment


def reference_solution(pinning: Pinning, problem: Problem, is_typical: bool) -> tuple[Real, Reference]:
    """The largest distance to the closest solution, and that as a reference.

    If `is_typical`, the reference's own distance bounds only the root mean square.
    """
    assert isinstance(problem.target, SolutionTarget) and problem.target.equations is pinning.equations

    def distance(solution: Solution) -> Real:
        return solution.typically_within(problem.box) if is_typical else solution.within

    solution = pinning.found[-1].shortened(fraction_above(distance(pinning.found[-1])) * _DROPPED_SHARE)
    graph = solution.polynomial.graph()
    return solution.within, Reference(problem.target, (pinning.form.output,), (graph,), distance(solution))


def against_solution(model: Model, problem: Problem, pinning: Pinning, request: Request, exact: bool) -> Measured:
    within, reference = reference_solution(pinning, problem, problem.norm != "max")
    closer = request._replace(ratio=1 + (request.ratio - 1) / _CLOSER)
    found = assess(model, reference, problem, closer, exact=exact, each_part=True)
    certificate = replace(
        found.certificate, tight=is_tight(found.certificate.lower, found.certificate.upper, request.ratio)
    )
    found = replace(found, certificate=certificate)
    if request.tolerance is not None and certificate.verdict(request.tolerance) == "undecided":
        distance = round_up(within, 2)
        reason = f"the tolerance lies inside the enclosure of the error, with the solution pinned within {distance}"
        found = replace(found, reason=reason)
    return Measured(reference, within, found)
