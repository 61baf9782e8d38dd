"""A network's error against a reference, in the problem's norm, with what rounding can add and the verdict."""

from __future__ import annotations

import time
from dataclasses import dataclass, replace
from fractions import Fraction

import numpy as np

from tanhbound.arithmetic.elementary import float_work
from tanhbound.arithmetic.real import ONE, ZERO, Real, largest, real, smallest
from tanhbound.errors import InputError
from tanhbound.graph import tree
from tanhbound.models.model import Model
from tanhbound.problem.norms import MAY_VANISH
from tanhbound.problem.problem import Problem
from tanhbound.problem.reading.numbers import Number
from tanhbound.proofs.deciding import Question, Rounding
from tanhbound.proofs.errors.bounds import measure_of
from tanhbound.proofs.errors.certificate import Certificate, certificate_of, is_tight, outputs_on
from tanhbound.proofs.errors.expression import Expression
from tanhbound.proofs.errors.references import Reference
from tanhbound.proofs.numbers.pieces import Frame
from tanhbound.proofs.requests import Request, share_of
from tanhbound.proofs.rounding.models import in_norm, running_errors
from tanhbound.proofs.verdicts import Gate, Verdict, counts_rounding

# Shares of the time that is left: for the bound on rounding, and for the target's own norm.
ROUNDING_SHARE, _NORM_SHARE = 0.3, 0.4
# The target's own norm is pinned this many times more closely than the error.
_CLOSER_NORM = 20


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


class _Assessor:
    def __init__(self, model: Model, reference: Reference, problem: Problem, request: Request, each_part: bool) -> None:
        self.model, self.reference, self.problem, self.request = model, reference, problem, request
        self.each_part, self.frame = each_part, Frame(problem.box)
        own = outputs_on(model, problem.box, problem.k)
        self.errors = [node - own[output] for output, node in zip(reference.outputs, reference.nodes, strict=True)]
        # How far the norm of the target, or of an error, may be from that of its reference.
        self.distance = reference.within * measure_of(self.frame, problem.norm)[1]
        # The error is divided by a figure between these two.
        self.least_norm, self.greatest_norm = ONE, ONE
        # What rounding adds is divided by this too.
        self.least_size = ONE
        if problem.pointwise:
            self._divide_at_each_point()
        elif problem.relative:
            self.least_norm, self.greatest_norm = self._target_norm()

    def _divide_at_each_point(self) -> None:
        """Let the target f be within Δ of the reference p, and ρ = Δ/min|p|.

        Then |N − f|/|p| is within ρ of |N − p|/|p|, and |f|/|p| is within ρ of 1.
        """
        nodes, request = self.reference.nodes, self.request.until(share_of(self.request.deadline, _NORM_SHARE))
        if self.reference.piecewise:
            with float_work():
                self.least_size = real(Fraction(self.reference.piecewise.least_size()))
        elif self.reference.keeps_off_zero(self.problem.box, request):
            reciprocals = [tree.power(node, -1) for node in nodes]
            self.errors = [error * reciprocal for error, reciprocal in zip(self.errors, reciprocals, strict=True)]
            self.least_size = 1 / certificate_of(Expression(reciprocals, self.frame, 0), request, False).upper
        else:
            self.least_size = ZERO
        if not self.least_size.certainly_above(0):
            raise InputError(MAY_VANISH)
        self.distance = self.reference.within / self.least_size
        self.least_norm, self.greatest_norm = 1 - self.distance, 1 + self.distance
        if not self.least_norm.certainly_above(0):
            raise InputError(MAY_VANISH)

    def _widened(self, lower: Real, upper: Real) -> tuple[Real, Real]:
        return (
            (lower, upper)
            if self.reference.within is ZERO
            else (largest([0, lower - self.distance]), upper + self.distance)
        )

    def _target_norm(self) -> tuple[Real, Real]:
        ratio, deadline = 1 + (self.request.ratio - 1) / _CLOSER_NORM, share_of(self.request.deadline, _NORM_SHARE)
        request = Request(self.request.searches, self.problem.norm, ratio, deadline=deadline)
        if self.reference.piecewise:
            with float_work():
                ends = zip(
                    self.reference.piecewise.norm(request.norm), measure_of(self.frame, request.norm), strict=True
                )
            lower, upper = self._widened(*(measure * Fraction(end) for end, measure in ends))
        else:
            found = certificate_of(Expression(self.reference.nodes, self.frame, self.problem.k), request, False)
            lower, upper = self._widened(found.lower, found.upper)
        if not lower.certainly_above(0):
            raise InputError("--relative: the target cannot be told from zero on the domain; drop --relative")
        return lower, upper

    def certificate(self, tolerance: Real | None) -> Certificate:
        room = None if tolerance is None else tolerance * self.least_norm - self.distance
        request = self.request._replace(tolerance=room if room and room.certainly_above(0) else None)
        added = self.reference.piecewise
        if added:  # An error below the distance cannot be told from zero.
            request = request._replace(enough=smallest(filter(None, [self.distance, request.tolerance])))
        expression = Expression(self.errors, self.frame, self.problem.k, added, bool(added) and self.problem.pointwise)
        found = certificate_of(expression, request, self.each_part)
        if self.reference.within is ZERO and not self.problem.relative:
            return found
        lower, upper = self._widened(found.lower, found.upper)
        lower, upper = (lower / self.greatest_norm).as_lower_bound(), upper / self.least_norm
        parts = []
        for part in found.parts:
            own_lower, own_upper = self._widened(part.lower, part.upper)
            parts.append(part._replace(lower=own_lower.as_lower_bound(), upper=own_upper))
        return replace(found, lower=lower, upper=upper, tight=is_tight(lower, upper, request.ratio), parts=tuple(parts))

    def rounding(self, effort: int) -> Rounding:
        runs, other = [(self.model, self.reference.outputs)], self.reference.model
        if other and other.has_float_weights:
            runs.append((other, self.reference.model_outputs))
        errors, cut_short = np.zeros(1), False
        for model, outputs in runs:
            deadline = share_of(self.request.deadline, ROUNDING_SHARE)
            own = running_errors(model, outputs, self.frame, self.problem.k, self.request.until(deadline), effort)
            errors = np.nextafter(errors + own, np.inf) if errors.any() else own
            cut_short |= time.monotonic() > deadline
        bound = in_norm(errors, self.frame, self.problem.norm)
        if bound is not None and self.problem.relative:
            bound /= self.least_norm * self.least_size
        return Rounding(bound, cut_short)


def assess(
    model: Model, reference: Reference, problem: Problem, request: Request, *, exact: bool, each_part: bool
) -> Assessment:
    """The model's error in the problem's norm, and a verdict on the request's tolerance if it has one.

    The model must be defined on the box. The verdict is about exact arithmetic if that is asked for, or if no float
    type holds the weights.
    """
    assert reference.piecewise is None or reference.piecewise.is_whole
    assessor = _Assessor(model, reference, problem, request._replace(norm=problem.norm), each_part)
    tolerance, as_it_runs, rounding = request.tolerance, counts_rounding(model, exact), assessor.rounding(1)
    if tolerance is None:
        return Assessment(assessor.certificate(None), rounding.bound, as_it_runs)
    leaves_room = as_it_runs and rounding.bound is not None and rounding.bound.certainly_below(tolerance)
    first = assessor.certificate(tolerance - rounding.bound if leaves_room and rounding.bound else tolerance)
    question = Question(
        Gate(tolerance, as_it_runs), model.dtype, assessor.certificate, assessor.rounding, request.deadline
    )
    found = question.decide(first, rounding)
    return Assessment(found.figure, (found.rounding or rounding).bound, as_it_runs, found.verdict, found.reason)


def least_error(
    model: Model, reference: Reference, problem: Problem, request: Request
) -> tuple[Real, tuple[Number, ...]]:
    """A lower bound on the absolute error, and where it is seen, from a reference that covers only part of the box."""
    assert not problem.relative
    found = _Assessor(model, reference, problem, request._replace(norm=problem.norm), False).certificate(
        request.tolerance
    )
    return found.lower, found.at
