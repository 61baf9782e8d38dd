"""How far running a model in its float type can move its outputs, or a residual, on the whole box."""

from __future__ import annotations

from collections.abc import Sequence
from contextlib import suppress
from fractions import Fraction

import numpy as np

from tanhbound.arithmetic.arrays import Floats
from tanhbound.arithmetic.elementary import float_work
from tanhbound.arithmetic.real import Real, real
from tanhbound.deadlines import OutOfTimeError, time_limit
from tanhbound.graph import vectors
from tanhbound.models.model import Model
from tanhbound.models.network import Network
from tanhbound.problem.equations import Face
from tanhbound.problem.norms import Norm
from tanhbound.proofs.errors.bounds import joint_norm, measure_of
from tanhbound.proofs.numbers.pieces import Frame
from tanhbound.proofs.requests import Request
from tanhbound.proofs.rounding.cover import RoundingCover
from tanhbound.proofs.rounding.residuals import ResidualRun
from tanhbound.proofs.rounding.running import Run
from tanhbound.proofs.rounding.runtime import as_run
from tanhbound.theory.counts import multi_indices_up_to


def _on_the_box(run: Run | ResidualRun, is_chain: bool, request: Request, effort: int) -> Floats:
    cover = RoundingCover(run)
    with suppress(OutOfTimeError), float_work(), time_limit(request.deadline):
        request.searches.for_rounding(cover, is_chain, effort)
    return cover.uppers()


def running_errors(
    model: Model, outputs: Sequence[int], frame: Frame, order: int, request: Request, effort: int = 1
) -> Floats:
    """How far running the model in its float type can move each derivative of each of these outputs, on the box.

    The model must be defined there. A bound is infinite if it may overflow, or if time ran out before any was found.
    """
    graph, indices = (
        as_run(model.graph, frame.box.input_nodes(), order > 0),
        multi_indices_up_to(order, frame.dimension),
    )
    run = Run([vectors.pick(graph, [output]) for output in outputs], model.dtype, frame, indices)
    return _on_the_box(run, isinstance(model, Network), request, effort)


def residual_rounding(model: Model, face: Face, request: Request, effort: int) -> Real | None:
    """What running the model can add to the norm of a residual on one face. None means no bound."""
    box = face.box.band
    run = ResidualRun(model.graph, model.dtype, Frame(box), face.on_band or face.equation)
    return in_norm(_on_the_box(run, False, request, effort), Frame(face.box), request.norm)


def in_norm(errors: Floats, frame: Frame, norm: Norm) -> Real | None:
    """A bound on the norm of what moves by at most these errors, or None if one is infinite."""
    if not errors.max() < np.inf:
        return None
    if norm == "max":
        return real(Fraction(errors.max()))
    return joint_norm(norm, [real(Fraction(each)) for each in errors]) * measure_of(frame, norm)[1]
