"""Encloses the residuals of equations and conditions, and gives the verdict on each."""

from __future__ import annotations

import time
from collections.abc import Sequence
from dataclasses import dataclass, field, replace

import numpy as np

from tanhbound.arithmetic.real import ZERO, Real
from tanhbound.graph.derivatives import has_jumps
from tanhbound.models.model import Model
from tanhbound.problem.equations import Face, Residual
from tanhbound.problem.reading.numbers import Number
from tanhbound.proofs.deciding import Question, Rounding
from tanhbound.proofs.errors.assessment import ROUNDING_SHARE
from tanhbound.proofs.errors.bounds import Bound, ends, joint_norm
from tanhbound.proofs.errors.certificate import is_tight, no_bound_reason
from tanhbound.proofs.errors.enclosing import enclose
from tanhbound.proofs.errors.expression import Expression
from tanhbound.proofs.errors.signs import first_unmet
from tanhbound.proofs.errors.witnesses import witness
from tanhbound.proofs.numbers.pieces import Frame
from tanhbound.proofs.requests import GRACE_SECONDS, Figures, Request, share_of
from tanhbound.proofs.rounding.models import residual_rounding
from tanhbound.proofs.verdicts import Gate, Verdict, counts_rounding

# A box that is not the last takes at most this share of the time that is left.
_FACE_SHARE = 0.25
_CLOSER = 100


@dataclass(frozen=True)
class ResidualBound:
    """The norm of one equation's residual, over all of its place, lies in [lower, upper] in exact arithmetic.

    `reason` says why there is no `upper`, or why the verdict is undecided. For the largest size, the residual is at
    least `lower` at the point `at`, which lists every input. `faces` holds the residual itself, with the worst face
    first. `rounding` is what running the network can add, where the verdict needed to know.
    """

    equation: str
    where: str
    lower: Real
    upper: Real | None
    at: tuple[Number, ...]
    tight: bool
    verdict: Verdict | None
    reason: str | None = None
    faces: tuple[Face, ...] = field(default=(), repr=False)
    rounding: Rounding | None = None
    cut_short: bool = False


def _place(face: Face) -> tuple[object, ...]:
    return (
        *(end.node for axis in face.box.inputs for end in (axis.low, axis.high)),
        *face.box.input_nodes(),
        face.box.cut,
    )


def _obstacle(face: Face, request: Request) -> str | None:
    if face.box.curve and request.norm != "max":
        return "of curves, only lines and circles have an L2 norm; use --norm max"
    if has_jumps(face.expression, 0):
        return "it takes more derivatives than are bounded at a kink"
    if need := first_unmet(face.conditions, face.box, request.until(share_of(request.deadline, _FACE_SHARE))):
        return f"it is not proved to be defined everywhere, as it needs a value that is {need}"
    return None


def _enclose_faces(faces: Sequence[Face], request: Request) -> dict[Face, Bound]:
    """Faces of one box share a search, and with it the work on the network. The cheapest boxes go first."""
    boxes: dict[tuple[object, ...], list[Face]] = {}
    for face in sorted(faces, key=lambda each: each.box.dimension):
        boxes.setdefault(_place(face), []).append(face)
    found: dict[Face, Bound] = {}
    for count, own in enumerate(boxes.values(), 1):
        if time.monotonic() > request.deadline + GRACE_SECONDS:
            middle = np.full(own[0].box.dimension, 0.5)
            found |= dict.fromkeys(own, Bound(ZERO, None, middle, middle, cut_short=True))
            continue
        deadline = (
            request.deadline if count == len(boxes) else min(request.deadline, share_of(request.deadline, _FACE_SHARE))
        )
        expression = Expression([face.expression for face in own], Frame(own[0].box), 0)
        found |= zip(
            own,
            enclose(expression, request._replace(deadline=deadline), Figures(np.arange(len(own)), False)),
            strict=True,
        )
    return found


def _row(residual: Residual, bounds: dict[Face, Bound], request: Request) -> ResidualBound:
    faces = sorted(residual.faces, key=lambda face: -bounds[face].lower.log_estimate())
    (lower, upper), at = ends(request.norm, [bounds[face] for face in faces]), tuple[Number, ...]()
    if request.norm == "max" and (upper is not None or lower.certainly_above(0)):
        worst = faces[0]
        lower, at = witness(
            worst.expression, (0,) * worst.box.dimension, Frame(worst.box), bounds[worst], request.deadline
        )
    cut_short = any(bounds[face].cut_short for face in faces)
    return ResidualBound(
        residual.equation,
        residual.where,
        lower.as_lower_bound(),
        upper,
        at,
        is_tight(lower, upper, request.ratio),
        verdict=None,
        reason=no_bound_reason(cut_short) if upper is None else None,
        faces=tuple(faces),
        cut_short=cut_short,
    )


def _decided(row: ResidualBound, residual: Residual, model: Model, gate: Gate, request: Request) -> ResidualBound:
    def enclose_alone(level: Real) -> ResidualBound:
        """A shared search stops at a verdict on another row, or on one face."""
        closer = request._replace(tolerance=level, ratio=1 + (request.ratio - 1) / _CLOSER)
        return _row(residual, _enclose_faces(residual.faces, closer), request)

    def bound_rounding(effort: int) -> Rounding:
        deadline, bounds = share_of(request.deadline, ROUNDING_SHARE), []
        for face in residual.faces:
            if (bound := residual_rounding(model, face, request._replace(deadline=deadline), effort)) is None:
                return Rounding(None, cut_short=time.monotonic() > deadline)
            bounds.append(bound)
        return Rounding(joint_norm(request.norm, bounds))

    found = Question(gate, model.dtype, enclose_alone, bound_rounding, request.deadline).decide(row)
    reason = found.figure.reason or found.reason
    return replace(found.figure, verdict=found.verdict, reason=reason, rounding=found.rounding)


def residual_bounds(
    residuals: Sequence[Residual], model: Model, request: Request, exact: bool
) -> tuple[ResidualBound, ...]:
    """A row for each residual of the model. The request's tolerance is a gate on each."""
    obstacles = [next(filter(None, (_obstacle(face, request) for face in each.faces)), None) for each in residuals]
    sound = [each for each, obstacle in zip(residuals, obstacles, strict=True) if not obstacle]
    bounds, rows = _enclose_faces([face for each in sound for face in each.faces], request), []
    for residual, obstacle in zip(residuals, obstacles, strict=True):
        if obstacle:
            row = ResidualBound(residual.equation, residual.where, ZERO, None, (), False, None, obstacle)
        else:
            row = _row(residual, bounds, request)
        if request.tolerance is not None:
            row = _decided(row, residual, model, Gate(request.tolerance, counts_rounding(model, exact)), request)
        rows.append(row)
    return tuple(rows)
