"""Cuts the box into parts on each of which few neurons of a wide, steep network are alive.

A spline network of N neurons needs about N pieces, so evaluating all of it on each would take N² steps.
"""

from __future__ import annotations

from collections.abc import Iterator
from fractions import Fraction
from typing import NamedTuple

import numpy as np

from tanhbound.arithmetic.real import ZERO, Real, largest, real
from tanhbound.certificates.models import FloatLayer, Model
from tanhbound.formulas.arrays import fractions
from tanhbound.networks.network import Layer, Network
from tanhbound.proofs.elementary import SAFETY
from tanhbound.proofs.pieces import Frame, Pieces
from tanhbound.theory.tanh import derivative_bound

_FEW_NEURONS, _SATURATED = 96, 100


class Part(NamedTuple):
    """On the piece, this network is within `neglected` of the whole one, derivatives included."""

    piece: Pieces
    network: Network
    neglected: Real


def _restricted(network: Network, piece: Pieces, frame: Frame) -> Network:
    """With each neuron that is saturated on the whole piece replaced by its sign."""
    hidden, output = network.layers
    sums = FloatLayer.of(hidden).image(frame.boxes(piece), with_bias=True)
    alive = sums.smallest_size()[0] < _SATURATED
    alive[0] = True
    signed = output.weight[0, ~alive] * np.sign(sums.low[0, ~alive]).astype(int)
    bias = fractions(output.bias) + sum(fractions(signed).tolist(), Fraction(0))
    return Network((Layer(hidden.weight[alive], hidden.bias[alive], "tanh"), Layer(output.weight[:, alive], bias)))


def parts(model: Model, frame: Frame, order: int) -> Iterator[Part]:
    network, whole = model.network, Pieces.whole(len(frame.free))
    if (
        [layer.squashed for layer in model.layers] != [True, False]
        or network.widths[0] <= 2 * _FEW_NEURONS
        or not model.fits_floats
    ):
        yield Part(whole, network, ZERO)
        return
    steepest, weight = (
        real(Fraction(float(each) * SAFETY)) for each in (model.layers[0].size.max(), model.layers[1].size.max())
    )
    neglected = (
        network.widths[0] * weight * largest([1, steepest]) ** order * derivative_bound(max(1, order), _SATURATED)
    )
    stack = [Part(whole, network, ZERO)]
    while stack:
        part = stack.pop()
        if (width := part.network.widths[0]) > _FEW_NEURONS and part.piece.divisible().all():
            halves = part.piece.split(part.piece.half.argmax(axis=1))
            pieces = [halves.take(slice(side, side + 1)) for side in (0, 1)]
            smaller = [Part(piece, _restricted(part.network, piece, frame), neglected) for piece in pieces]
            if sum(each.network.widths[0] for each in smaller) < 1.5 * width:
                stack += smaller
                continue
        yield part
