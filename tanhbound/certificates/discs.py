"""Carries each neuron over a polydisc as an affine form plus a disc, for many pieces at once."""

from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from tanhbound.certificates import elementary
from tanhbound.certificates.elementary import SAFETY, TANH_ERROR
from tanhbound.certificates.models import FloatLayer
from tanhbound.certificates.pieces import Frame, Pieces
from tanhbound.networks.network import Array, Floats

_NEAREST_POLE = 0.9
_QUARTER_PI_SQUARED_DOWN, _TWO_OVER_LN2_DOWN = 2.4674, 2.885


class Forms(NamedTuple):
    """centre + Σ slopes_i ζ_i + a disc of radius `rest`, for |ζ_i| ≤ 1. Axes: piece, (input,) neuron."""

    centre: Floats
    slopes: Floats
    rest: Floats

    @classmethod
    def of_inputs(cls, frame: Frame, pieces: Pieces, reach: float) -> Forms:
        slopes = reach * pieces.half[:, :, None] * frame.directions
        return cls(frame.points(pieces.centre), slopes, 2 * frame.slip(pieces))

    def radius(self) -> Floats:
        return np.asarray((np.abs(self.slopes).sum(axis=1) + self.rest) * SAFETY)

    def through(self, layer: FloatLayer) -> Forms:
        rest = layer.spread(np.abs(self.centre) + np.abs(self.slopes).sum(axis=1), self.rest)
        slopes = self.slopes.reshape(-1, len(layer.weight)) @ layer.weight
        return Forms(self.centre @ layer.weight + layer.bias, slopes.reshape(*self.slopes.shape[:2], -1), rest)


def _squashed(forms: Forms, radius: Floats) -> tuple[Forms, Array]:
    """tanh of the forms, and which neurons are proved to have no pole. The others hold on real points only."""
    value = elementary.tanh(forms.centre.copy())
    size, square, distance = np.abs(value), value * value, np.abs(forms.centre)
    slope = 1 - square
    # Taylor's terms of orders 2 to 4, and a geometric series in the distance to the nearest pole for the rest.
    bend = radius * radius * (size + radius * (np.abs(1 - 3 * square) + radius * size * np.abs(2 - 3 * square)) / 3)
    share = radius / np.sqrt(distance * distance + _QUARTER_PI_SQUARED_DOWN)
    tail = radius * np.square(share * share) / ((1 - share) * np.maximum(1, distance))
    rest = (np.abs(slope) * (forms.rest + bend) + tail + 8 * TANH_ERROR * np.square(np.square(1 + radius))) * SAFETY
    linear = share <= _NEAREST_POLE
    # Far from the imaginary axis, |tanh z ∓ 1| ≤ 2/(exp(2|Re z|) − 1).
    doublings = np.fmin(np.fmax((distance - radius) * _TWO_OVER_LN2_DOWN, 0), 300).astype(np.intc)
    flat_rest = np.where(doublings > 0, 2 * SAFETY / (np.ldexp(1.0, doublings) - 1), np.inf)
    linear &= rest < flat_rest
    flat = ~linear & (doublings > 0)
    squashed = Forms(
        np.where(linear, value, np.where(flat, np.sign(forms.centre), 0)),
        np.where(linear[:, None], forms.slopes * slope[:, None], 0),
        np.where(linear, rest, np.where(flat, flat_rest, 1)),
    )
    return squashed, linear | flat


class Passage(NamedTuple):
    """`ranges` bounds each layer's sums at the real points of the pieces, as a centre and a radius."""

    forms: Forms
    analytic: Array
    influence: Floats
    ranges: list[tuple[Floats, Floats]]


def carry(layers: Sequence[FloatLayer], forms: Forms, reach: float) -> Passage:
    """`influence` says how much each input widens the neurons that are hard to bound."""
    analytic, influence = np.ones(len(forms.centre), bool), np.zeros(forms.slopes.shape[:2])
    ranges = []
    for layer in layers:
        forms = forms.through(layer)
        radius = forms.radius()
        ranges.append((forms.centre, (radius / reach + forms.rest * (1 - 1 / reach)) * SAFETY))
        if layer.squashed:
            if forms.slopes.shape[1] > 1:
                live = np.abs(forms.centre) < radius + 1
                influence += np.einsum("pin,pin,pn->pi", forms.slopes, forms.slopes, live * np.fmin(radius, 2) ** 2)
            forms, poleless = _squashed(forms, radius)
            analytic &= poleless.all(axis=1)
    return Passage(forms, analytic & np.isfinite(forms.radius()).all(axis=1), influence, ranges)
