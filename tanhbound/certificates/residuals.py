"""Encloses the residuals of equations and conditions, for the network's weights in exact arithmetic."""

from __future__ import annotations

import time
from collections.abc import Sequence
from dataclasses import dataclass, field

import numpy as np

from tanhbound.arithmetic.real import ZERO, Real
from tanhbound.certificates.assessment import share_of
from tanhbound.certificates.bounds import GRACE_SECONDS, Bound, Request, ends
from tanhbound.certificates.certificate import Verdict, is_tight, verdict_on
from tanhbound.certificates.enclosing import enclose
from tanhbound.certificates.signs import first_unmet
from tanhbound.certificates.witnesses import witness
from tanhbound.formulas.derivatives import has_jumps
from tanhbound.formulas.numbers import Number
from tanhbound.formulas.tree import Node
from tanhbound.problem.equations import Face, Residual
from tanhbound.proofs.expression import Expression
from tanhbound.proofs.pieces import Frame

# A box that is not the last takes at most this share of the time that is left.
_FACE_SHARE = 0.25
_CLOSER = 100


@dataclass(frozen=True)
class ResidualBound:
    """The norm of one equation's residual, over all of its place, lies in [lower, upper].

    If there is no `upper`, `reason` says why. For the largest size, the residual is at least `lower` at the point
    `at`, which lists every input. `faces` holds the residual itself, with the worst face first.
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


def _place(face: Face) -> tuple[Node, ...]:
    return tuple(end.node for axis in face.box.inputs for end in (axis.low, axis.high))


def _obstacle(face: Face, deadline: float) -> str | None:
    if has_jumps(face.expression, 0):
        return "it takes more derivatives than are bounded at a kink"
    if need := first_unmet(face.conditions, face.box, deadline):
        return f"it is not proved to be defined everywhere, as it needs a value that is {need}"
    return None


def _enclose_faces(faces: Sequence[Face], request: Request) -> dict[Face, Bound]:
    """Faces of one box share a search, and with it the work on the network. The cheapest boxes go first."""
    boxes: dict[tuple[Node, ...], list[Face]] = {}
    for face in sorted(faces, key=lambda each: each.box.dimension):
        boxes.setdefault(_place(face), []).append(face)
    found: dict[Face, Bound] = {}
    for count, own in enumerate(boxes.values(), 1):
        if time.monotonic() > request.deadline + GRACE_SECONDS:
            middle = np.full(own[0].box.dimension, 0.5)
            found |= dict.fromkeys(own, Bound(ZERO, None, middle, middle))
            continue
        deadline = (
            request.deadline if count == len(boxes) else min(request.deadline, share_of(request.deadline, _FACE_SHARE))
        )
        expression = Expression([face.expression for face in own], Frame(own[0].box), 0)
        found |= zip(
            own, enclose(expression, request._replace(deadline=deadline), np.arange(len(own)), False), strict=True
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
    verdict = None if request.tolerance is None else verdict_on(lower, upper, request.tolerance)
    reason = "no bound was found in time" if upper is None else None
    tight = is_tight(lower, upper, request.ratio)
    return ResidualBound(
        residual.equation, residual.where, lower.as_lower_bound(), upper, at, tight, verdict, reason, tuple(faces)
    )


def residual_bounds(residuals: Sequence[Residual], request: Request) -> tuple[ResidualBound, ...]:
    """A row for each residual. The request's tolerance is a gate on each."""
    obstacles = [
        next(filter(None, (_obstacle(face, share_of(request.deadline, _FACE_SHARE)) for face in each.faces)), None)
        for each in residuals
    ]
    sound = [each for each, obstacle in zip(residuals, obstacles, strict=True) if not obstacle]
    bounds, rows = _enclose_faces([face for each in sound for face in each.faces], request), []
    for residual, obstacle in zip(residuals, obstacles, strict=True):
        if obstacle:
            verdict: Verdict | None = None if request.tolerance is None else "undecided"
            rows.append(ResidualBound(residual.equation, residual.where, ZERO, None, (), False, verdict, obstacle))
            continue
        row = _row(residual, bounds, request)
        if row.verdict == "undecided" and row.tight:  # A search stops at a verdict on another row, or on one face.
            closer = request._replace(ratio=1 + (request.ratio - 1) / _CLOSER)
            again = _row(residual, _enclose_faces(residual.faces, closer), request)
            row = again if again.tight else row
        rows.append(row)
    return tuple(rows)
