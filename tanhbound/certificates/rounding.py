"""Subdivides the box until the bound on a network's rounding has settled."""

from __future__ import annotations

import math
from collections.abc import Sequence
from contextlib import suppress
from fractions import Fraction

import numpy as np

from tanhbound.arithmetic.real import Real, real
from tanhbound.certificates import splitting
from tanhbound.certificates.bounds import joined, measure_of
from tanhbound.certificates.ways import BLOCKS
from tanhbound.deadlines import OutOfTimeError, time_limit
from tanhbound.formulas import vectors
from tanhbound.formulas.arrays import Floats
from tanhbound.networks import Model
from tanhbound.networks.network import Network
from tanhbound.problem.norms import Norm
from tanhbound.proofs.elementary import float_work
from tanhbound.proofs.pieces import Frame, Pieces
from tanhbound.proofs.running import Run
from tanhbound.proofs.runtime import as_run

# A bound has settled once splitting along every axis leaves more than this share of it.
_SETTLED = 0.6
_WORK, _MOST_PIECES, _ROUNDS, _FIRST_HALVINGS = 1_500_000, 1024, 24, 5


def _most_pieces(run: Run, effort: int) -> int:
    nodes = [*run.nodes, *run.slope_nodes]
    weights = sum(node.data.matrix.size for node in nodes if node.operation == "affine")
    values = sum(node.size for node in nodes) * (len(run.indices) + run.frame.dimension)
    return max(1, min(_MOST_PIECES * effort, _WORK * effort // (weights * len(run.indices) + values)))


def running_errors(
    model: Model, outputs: Sequence[int], frame: Frame, order: int, deadline: float = math.inf, effort: int = 1
) -> Floats:
    """How far running the model in its float type can move each derivative of each of these outputs, on the box.

    The model must be defined there. A bound is infinite if it may overflow, or if time ran out before any was found.
    """
    graph = as_run(model.graph, frame.box, order > 0)
    run = Run([vectors.pick(graph, [output]) for output in outputs], model.dtype, frame, order)
    most, dimension = _most_pieces(run, effort), frame.dimension
    pieces = Pieces.whole(dimension).halved(min(_FIRST_HALVINGS, most.bit_length() // 2) if dimension else 0)
    bounds = np.full((1, len(outputs) * len(run.indices)), np.inf)
    with suppress(OutOfTimeError), float_work(), time_limit(deadline):
        bounds, bends = run.moved(pieces, BLOCKS)
        # One hidden layer's bound hardly depends on the pieces. A deep network's falls as its slopes come into focus.
        in_focus = (len(bends) <= 1 and isinstance(model, Network)) or all(splitting.is_sharp(bend) for bend in bends)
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
    return np.asarray(bounds.max(axis=0))


def in_norm(errors: Floats, frame: Frame, norm: Norm) -> Real | None:
    """A bound on the norm of what moves by at most these errors, or None if one is infinite."""
    if not errors.max() < np.inf:
        return None
    if norm == "max":
        return real(Fraction(errors.max()))
    return joined(norm, [real(Fraction(each)) for each in errors]) * measure_of(frame, norm)[1]
