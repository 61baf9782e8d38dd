"""How far running a network in floats can move its output from the exact value."""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from tanhbound.certificates.discs import Forms, Passage, carry, numbers_per_piece
from tanhbound.certificates.models import FloatLayer
from tanhbound.formulas.arrays import Floats
from tanhbound.networks.network import Network
from tanhbound.proofs import elementary
from tanhbound.proofs.elementary import SAFETY, TANH_ERROR, TINY, UNIT
from tanhbound.proofs.pieces import Frame, Pieces

# The assumption on a user's runtime: its tanh or sigmoid is within this many units of rounding.
ACTIVATION_UNITS = 8
_SETTLED = 0.6
_WORK, _MOST_PIECES, _ROUNDS = 1_500_000, 1024, 24


class Arithmetic(NamedTuple):
    unit: float
    tanh_error: float
    underflow: float
    largest: float


OWN_ARITHMETIC = Arithmetic(UNIT, TANH_ERROR, TINY, 1e300)


def _sum_error(layer: FloatLayer, sizes: Floats, total: Floats, arithmetic: Arithmetic) -> Floats:
    """The rounding in one layer's sums, in any order: no partial sum exceeds (Σ|terms| + |total|)/2."""
    count = np.count_nonzero(layer.weight, axis=0)
    terms = sizes @ layer.size + np.abs(layer.bias)
    units = (3 if layer.rounded else 1) * terms + count * (terms + np.minimum(total, terms)) / 2
    lost = arithmetic.underflow * (layer.size.sum(axis=0) + sizes.sum(axis=1, keepdims=True) + 2 * count + 2)
    growth = 1 - 2 * (count + 4) * arithmetic.unit
    sound = (growth > 0.5) & (2 * np.maximum(terms, sizes.max(axis=1, keepdims=True)) < arithmetic.largest)
    return np.asarray(np.where(sound, (units * arithmetic.unit + lost) / growth * SAFETY, np.inf))


def deviation(
    layers: Sequence[FloatLayer],
    ranges: Sequence[tuple[Floats, Floats]],
    sizes: Floats,
    slip: Floats,
    arithmetic: Arithmetic,
) -> Floats:
    """A bound for each piece, from the exact inputs' sizes and how far the computed ones slip from them."""
    # How far the computed values are from the exact ones, as a form about zero, so that signs can cancel.
    moved, steps = Forms(np.zeros_like(slip), np.zeros((len(slip), 0, slip.shape[1])), slip), []
    depth = remaining = sum(layer.squashed for layer in layers)
    for layer, (centre, radius) in zip(layers, ranges, strict=True):
        carried = moved.through(layer._replace(bias=np.zeros_like(layer.bias)))
        reach = np.abs(centre) + radius
        local = _sum_error(layer, sizes + moved.radius(), reach + carried.radius(), arithmetic)
        moved, sizes, slopes = carried._replace(rest=carried.rest + local), reach, np.ones((2, 1, 1))
        if layer.squashed:
            # Both the exact sum and the computed one lie in this range.
            far = (reach + (gap := moved.radius())) * SAFETY
            ends = elementary.tanh(np.array([np.maximum(2 * np.abs(centre) / SAFETY - far, 0), far]))
            slopes = np.array([1 - ends[0] ** 2 + 3 * TANH_ERROR, 1 - ends[1] ** 2 - 3 * TANH_ERROR])
            middle, spread = (slopes[0] + slopes[1]) / 2, (slopes[0] - slopes[1]) / 2 + 4 * UNIT
            rest = (moved.rest * np.abs(middle) + gap * spread + arithmetic.tanh_error) * SAFETY
            moved = Forms(moved.centre, moved.slopes * middle[:, None], rest).for_depth(0, remaining := remaining - 1)
            sizes = np.fmin(ends[1] + TANH_ERROR, 1)
        steps.append((layer, local, slopes))
    forward = moved.radius()[:, 0]
    if depth > 1:
        forward = np.fmin(forward, _weighted_by_sensitivity(steps, slip, arithmetic))
    return np.where(np.isnan(forward), np.inf, forward)


def _weighted_by_sensitivity(
    steps: Sequence[tuple[FloatLayer, Floats, Floats]], slip: Floats, arithmetic: Arithmetic
) -> Floats:
    """Each local error times the output's sensitivity to it, which keeps the signs that cancel."""
    middle, radius, total = np.ones((len(slip), 1)), np.zeros((len(slip), 1)), np.zeros(len(slip))
    for layer, local, (most, least) in reversed(steps):
        size = np.abs(middle) + radius
        if layer.squashed:
            total += size.sum(axis=1) * arithmetic.tanh_error
            slope, spread = (most + least) / 2, (most - least) / 2
            middle, radius = middle * slope, radius * np.abs(slope) + size * (spread + 4 * UNIT)
        size = np.abs(middle) + radius
        total += (size * local).sum(axis=1)
        slip_share = (len(layer.bias) + 4) * UNIT
        middle, radius = (
            middle @ layer.weight.T,
            (radius + slip_share * size) @ layer.size.T * SAFETY + TINY * (1 + size.sum(axis=1, keepdims=True)),
        )
    return np.asarray((total + ((np.abs(middle) + radius) * slip).sum(axis=1)) * SAFETY)


def running_error(network: Network, frame: Frame) -> float:
    """A bound over the box for a network of one output, run in its own float type on inputs of that type."""
    limits = np.finfo(network.dtype)
    unit, exact = float(limits.eps) / 2, network.fits_float_type()
    if not exact and network.rounded() is None:
        return math.inf
    has_sigmoid = any(layer.activation == "sigmoid" for layer in network.layers)
    # An error in a sigmoid is twice as large in the tanh that stands for it, whose sum is half as large.
    scale = 1 + has_sigmoid
    arithmetic = Arithmetic(
        unit, ACTIVATION_UNITS * unit * scale, max(TINY, float(limits.tiny) * scale), float(limits.max) / scale
    )
    layers = [FloatLayer.of(layer) for layer in network.with_tanh().layers]
    if not exact:
        layers = [layer._replace(rounded=True) for layer in layers]

    def on(pieces: Pieces) -> tuple[Floats, Passage]:
        inputs = Forms.of_inputs(frame, pieces, 1)
        passage, sizes = carry(layers, inputs, 1), np.abs(inputs.centre) + inputs.radius()
        return deviation(layers, passage.ranges, sizes, np.zeros_like(sizes), arithmetic), passage

    dimension = len(frame.free)
    most = min(
        _MOST_PIECES,
        _WORK // (sum(layer.weight.size for layer in layers) // 4 + numbers_per_piece(layers, dimension)),
    )
    pieces = Pieces.whole(dimension).halved(min(5, most.bit_length() // 2))
    bounds, passage = on(pieces)
    influence, history = passage.influence, [math.inf] * dimension + [bounds.max()]
    # One hidden layer's bound hardly depends on the pieces. A deep network's falls as its slopes come into focus.
    for _ in range(_ROUNDS * (len(network.widths) > 1)):
        worst = bounds >= bounds.max() / 2
        if len(bounds) + worst.sum() > most:
            break
        parts = pieces.take(worst).split(np.argmax(influence[worst] + 1e-30 * pieces.half[worst], axis=1))
        found, passage = on(parts)
        found = np.minimum(found, np.tile(bounds[worst], 2))
        pieces, bounds = pieces.take(~worst).joined(parts), np.concatenate([bounds[~worst], found])
        influence = np.concatenate([influence[~worst], passage.influence])
        history.append(bounds.max())
        # Until discs hold every neuron, a bound that has stopped falling may yet fall far.
        if _SETTLED * history[-1 - dimension] < history[-1] and passage.analytic.all():
            break
    return float(bounds.max())
