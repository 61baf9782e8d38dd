"""Subdivides the box until the bound on a network's rounding has settled."""

from __future__ import annotations

import math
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
from tanhbound.proofs.errors.bounds import joined, measure_of
from tanhbound.proofs.numbers.pieces import Frame, Pieces
from tanhbound.proofs.rounding.residuals import ResidualRun
from tanhbound.proofs.rounding.running import Run
from tanhbound.proofs.rounding.runtime import as_run
from tanhbound.search.errors import splitting
from tanhbound.search.errors.ways import BLOCKS
from tanhbound.theory.counts import multi_indices_up_to

# A bound has settled once splitting along every axis leaves more than this share of it.
_SETTLED = 0.6
_WORK, _MOST_PIECES, _ROUNDS, _FIRST_HALVINGS = 1_500_000, 1024, 24, 5


def _settled(run: Run | ResidualRun, is_chain: bool, deadline: float, effort: int) -> Floats | None:
    """The largest of each of the run's bounds on the whole box, or None if time ran out before there were any."""
    most, dimension = max(1, min(_MOST_PIECES * effort, _WORK * effort // run.cost)), run.frame.dimension
    pieces = Pieces.whole(dimension).halved(min(_FIRST_HALVINGS, most.bit_length() // 2) if dimension else 0)
    bounds = None
    with suppress(OutOfTimeError), float_work(), time_limit(deadline):
        bounds, bends = run.moved(pieces, BLOCKS)
        # One hidden layer's bound hardly depends on the pieces. A deep network's falls as its slopes come into focus.
        in_focus = (len(bends) <= 1 and is_chain) or all(splitting.is_sharp(bend) for bend in bends)
        if not dimension or (in_focus and effort == 1 and bounds.max() < np.inf):
            return np.asarray(bounds.max(axis=0))
        influence, history = splitting.influences(bends, pieces), [math.inf] * dimension + [bounds.max()]
        for _ in range(_ROUNDS * effort):
            worst = (bounds >= bounds.max() / 2).any(axis=1) & pieces.divisible().all(axis=1)
            if not worst.any() or len(bounds) + worst.sum() > most:
                break
            scores = splitting.side_scores(influence[worst], pieces.take(worst), worst[worst], np.ones(dimension, bool))
            halves = pieces.take(worst).split(scores.argmax(axis=1))
            found, bends = run.moved(halves, BLOCKS)
            pieces = pieces.take(~worst).joined(halves)
            bounds = np.concatenate([bounds[~worst], np.minimum(found, np.tile(bounds[worst], (2, 1)))])
            influence = np.concatenate([influence[~worst], splitting.influences(bends, halves)])
            history.append(bounds.max())
            # Until expansions hold for every neuron, a bound that has stopped falling may yet fall far.
            in_focus = all(bend.expansion.analytic.all() for bend in bends if bend.node.operation != "kink")
            if _SETTLED ** (1 / effort) * history[-1 - dimension] < history[-1] < np.inf and in_focus:
                break
    return None if bounds is None else bounds.max(axis=0)


def running_errors(
    model: Model, outputs: Sequence[int], frame: Frame, order: int, deadline: float = math.inf, effort: int = 1
) -> Floats:
    """How far running the model in its float type can move each derivative of each of these outputs, on the box.

    The model must be defined there. A bound is infinite if it may overflow, or if time ran out before any was found.
    """
    graph, indices = (
        as_run(model.graph, frame.box.input_nodes(), order > 0),
        multi_indices_up_to(order, frame.dimension),
    )
    run = Run([vectors.pick(graph, [output]) for output in outputs], model.dtype, frame, indices)
    found = _settled(run, isinstance(model, Network), deadline, effort)
    return np.full(len(outputs) * len(indices), np.inf) if found is None else found


def residual_rounding(model: Model, face: Face, norm: Norm, deadline: float, effort: int) -> Real | None:
    """What running the model can add to the norm of a residual on one face. None means no bound."""
    run = ResidualRun(model.graph, model.dtype, Frame(face.box), face.equation)
    found = _settled(run, False, deadline, effort)
    return None if found is None else in_norm(found, run.frame, norm)


def in_norm(errors: Floats, frame: Frame, norm: Norm) -> Real | None:
    """A bound on the norm of what moves by at most these errors, or None if one is infinite."""
    if not errors.max() < np.inf:
        return None
    if norm == "max":
        return real(Fraction(errors.max()))
    return joined(norm, [real(Fraction(each)) for each in errors]) * measure_of(frame, norm)[1]
