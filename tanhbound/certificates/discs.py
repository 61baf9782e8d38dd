"""Carries each neuron over a polydisc as an affine form plus a disc, for many pieces at once."""

from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from tanhbound.certificates.models import FloatLayer
from tanhbound.formulas.arrays import Array, Floats
from tanhbound.proofs import elementary
from tanhbound.proofs.elementary import SAFETY, TANH_ERROR
from tanhbound.proofs.pieces import Frame, Pieces

_MOST_SLOPES = 2**16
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

    def lifted(self) -> Forms:
        """With each neuron's disc as a new ζ. A disc grows by |W| in every later layer, where a ζ can cancel."""
        own = self.rest[:, :, None] * np.eye(self.rest.shape[1])
        return Forms(self.centre, np.concatenate([self.slopes, own], axis=1), np.zeros_like(self.rest))

    def lowered(self, dimension: int) -> Forms:
        """With all but the inputs' ζ back in the discs."""
        rest = (self.rest + np.abs(self.slopes[:, dimension:]).sum(axis=1)) * SAFETY
        return Forms(self.centre, self.slopes[:, :dimension], rest)

    def for_depth(self, dimension: int, squashings_left: int) -> Forms:
        """Lifted where enough layers follow to repay it, as far as memory allows."""
        width = self.rest.shape[1]
        forms = self.lowered(dimension) if (self.slopes.shape[1] + width) * width > _MOST_SLOPES else self
        return forms.lifted() if squashings_left > 1 and (dimension + width) * width <= _MOST_SLOPES else forms

    def through(self, layer: FloatLayer) -> Forms:
        rest = layer.spread(np.abs(self.centre) + np.abs(self.slopes).sum(axis=1), self.rest)
        slopes = self.slopes.reshape(-1, len(layer.weight)) @ layer.weight
        return Forms(
            self.centre @ layer.weight + layer.bias, slopes.reshape(*self.slopes.shape[:2], len(layer.bias)), rest
        )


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
    analytic, influence, ranges = np.ones(len(forms.centre), bool), np.zeros(forms.slopes.shape[:2]), []
    dimension, remaining = forms.slopes.shape[1], sum(layer.squashed for layer in layers)
    for layer in layers:
        forms = forms.through(layer)
        radius, of_inputs = forms.radius(), forms.slopes[:, :dimension]
        ranges.append((forms.centre, radius * SAFETY - np.abs(of_inputs).sum(axis=1) * (1 - 1 / reach)))
        if layer.squashed:
            if dimension > 1:
                live = np.abs(forms.centre) < radius + 1
                influence += np.einsum("pin,pin,pn->pi", of_inputs, of_inputs, live * np.fmin(radius, 2) ** 2)
            forms, poleless = _squashed(forms, radius)
            analytic &= poleless.all(axis=1)
            forms = forms.for_depth(dimension, remaining := remaining - 1)
    forms = forms.lowered(dimension)
    return Passage(forms, analytic & np.isfinite(forms.radius()).all(axis=1), influence, ranges)


def numbers_per_piece(layers: Sequence[FloatLayer], dimension: int) -> int:
    """About how many floats `carry` holds for each piece."""
    widths = [len(layer.bias) for layer in layers]
    lifted = min(_MOST_SLOPES, sum(widths) * max(widths)) // 8 * (sum(layer.squashed for layer in layers) > 2)
    return sum(widths) * (2 + dimension) + lifted
