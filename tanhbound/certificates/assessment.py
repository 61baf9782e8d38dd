"""The one rule by which a network is proved: its exact error, plus what rounding can add, is within the tolerance."""

from __future__ import annotations

import time
from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np

from tanhbound.arithmetic.real import ONE, ZERO, Real, largest
from tanhbound.certificates.bounds import GRACE_SECONDS, Request, measure_of
from tanhbound.certificates.certificate import Certificate, Verdict, certificate_of, is_tight, outputs_on
from tanhbound.certificates.references import Reference
from tanhbound.certificates.rounding import in_norm, running_errors
from tanhbound.errors import InputError
from tanhbound.networks import Model
from tanhbound.problem.problem import Problem
from tanhbound.proofs.pieces import Frame

# Shares of the time that is left: for the bound on rounding, and for the target's own norm.
_ROUNDING_SHARE, _NORM_SHARE = 0.3, 0.4
# The target's own norm is pinned this many times more closely than the error.
_CLOSER_NORM = 20
# The bound on rounding gets this much more work where it alone stands in the way of a proof.
_MORE_EFFORT, _WORTH_MORE_EFFORT = 8, 30


@dataclass(frozen=True)
class Assessment:
    """`rounding` bounds what running the network can add to the certificate's figure. None means no bound.

    `counts_rounding` says that the verdict is about the network as it runs. An undecided one has a `reason`.
    """

    certificate: Certificate
    rounding: Real | None
    counts_rounding: bool
    verdict: Verdict | None = None
    reason: str | None = None


def share_of(deadline: float, share: float) -> float:
    now = time.monotonic()
    return now + max(GRACE_SECONDS / 2, (deadline - now) * share)


class _Assessor:
    def __init__(self, model: Model, reference: Reference, problem: Problem, request: Request, each_part: bool) -> None:
        if problem.k and reference.within.certainly_above(0):
            raise ValueError("a stand-in says nothing about derivatives")
        self.model, self.reference, self.problem, self.request = model, reference, problem, request
        self.each_part, self.frame = each_part, Frame(problem.box)
        own = outputs_on(model, problem.box, problem.k)
        self.errors = [node - own[output] for output, node in zip(reference.outputs, reference.nodes, strict=True)]
        # How far the norm of the target, or of an error, may be from that of its stand-in.
        copies = 1 if problem.norm == "max" else len(self.errors)
        self.distance = reference.within * measure_of(self.frame, problem.norm)[1] * copies
        self.least_norm, self.greatest_norm = self._target_norm() if problem.relative else (ONE, ONE)

    def _widened(self, lower: Real, upper: Real) -> tuple[Real, Real]:
        return (
            (lower, upper)
            if self.reference.within is ZERO
            else (largest([0, lower - self.distance]), upper + self.distance)
        )

    def _target_norm(self) -> tuple[Real, Real]:
        ratio, deadline = 1 + (self.request.ratio - 1) / _CLOSER_NORM, share_of(self.request.deadline, _NORM_SHARE)
        request = Request(self.problem.norm, ratio, deadline=deadline)
        found = certificate_of(self.reference.nodes, self.frame, self.problem.k, request, False)
        lower, upper = self._widened(found.lower, found.upper)
        if not lower.certainly_above(0):
            raise InputError("--relative: the target cannot be told from zero on the domain; drop --relative")
        return lower, upper

    def certificate(self, tolerance: Real | None) -> Certificate:
        room = None if tolerance is None else tolerance * self.least_norm - self.distance
        request = self.request._replace(tolerance=room if room and room.certainly_above(0) else None)
        found = certificate_of(self.errors, self.frame, self.problem.k, request, self.each_part)
        if self.reference.within is ZERO and not self.problem.relative:
            return found
        lower, upper = self._widened(found.lower, found.upper)
        lower, upper = (lower / self.greatest_norm).as_lower_bound(), upper / self.least_norm
        parts = []
        for part in found.parts:
            own_lower, own_upper = self._widened(part.lower, part.upper)
            parts.append(part._replace(lower=own_lower.as_lower_bound(), upper=own_upper))
        return replace(found, lower=lower, upper=upper, tight=is_tight(lower, upper, request.ratio), parts=tuple(parts))

    def rounding(self, effort: int) -> Real | None:
        other, errors = self.reference.model, np.zeros(1)
        for model in (self.model, other) if other and other.has_float_weights else (self.model,):
            deadline = share_of(self.request.deadline, _ROUNDING_SHARE)
            own = running_errors(model, self.reference.outputs, self.frame, self.problem.k, deadline, effort)
            errors = np.nextafter(errors + own, np.inf) if errors.any() else own
        bound = in_norm(errors, self.frame, self.problem.norm)
        return bound / self.least_norm if bound and self.problem.relative else bound


def _fits(certificate: Certificate, rounding: Real | None, tolerance: Real) -> bool:
    return rounding is not None and (certificate.upper + rounding).certainly_at_most(tolerance)


def _only_exactly(model: Model, rounding: Real | None) -> str:
    trouble = (
        "may overflow or has no bound on its rounding" if rounding is None else "may add more than the tolerance leaves"
    )
    mend = "give" if model.dtype == "float64" else "convert the network to float64, or give"
    return (
        f"the tolerance holds in exact arithmetic, but running the network in {model.dtype} {trouble}; "
        f"{mend} --exact for a verdict on its weights alone"
    )


def _as_it_runs(assessor: _Assessor, tolerance: Real, has_time: Callable[[], bool]) -> Assessment:
    rounding = assessor.rounding(1)
    room = tolerance - rounding if rounding is not None and rounding.certainly_below(tolerance) else tolerance
    certificate = assessor.certificate(room)
    if room is not tolerance and certificate.verdict(tolerance) == "undecided" and certificate.tight and has_time():
        certificate = assessor.certificate(tolerance)
    if (exact := certificate.verdict(tolerance)) != "proved":
        return Assessment(certificate, rounding, True, exact)
    within_reach = rounding is None or rounding.certainly_below((tolerance - certificate.lower) * _WORTH_MORE_EFFORT)
    if not _fits(certificate, rounding, tolerance) and within_reach and has_time():
        closer = assessor.rounding(_MORE_EFFORT)
        rounding = closer if closer is not None and not (rounding and rounding.certainly_below(closer)) else rounding
    if _fits(certificate, rounding, tolerance):
        return Assessment(certificate, rounding, True, "proved")
    return Assessment(certificate, rounding, True, "undecided", _only_exactly(assessor.model, rounding))


def assess(
    model: Model, reference: Reference, problem: Problem, request: Request, *, exact: bool, each_part: bool
) -> Assessment:
    """The model's error in the problem's norm, and a verdict on the request's tolerance if it has one.

    The model must be defined on the box. The verdict is about exact arithmetic if that is asked for, or if no float
    type holds the weights.
    """
    assessor = _Assessor(model, reference, problem, request._replace(norm=problem.norm), each_part)
    tolerance, counts_rounding = request.tolerance, not exact and model.has_float_weights
    if tolerance is not None and counts_rounding:
        found = _as_it_runs(assessor, tolerance, lambda: time.monotonic() < request.deadline)
    else:
        rounding, certificate = assessor.rounding(1), assessor.certificate(tolerance)
        verdict = None if tolerance is None else certificate.verdict(tolerance)
        found = Assessment(certificate, rounding, counts_rounding, verdict)
    if found.verdict == "undecided" and not found.reason:
        mend = "" if found.certificate.tight else "; a longer --timeout may decide it"
        return replace(found, reason=f"the tolerance lies inside the enclosure of the error{mend}")
    return found
