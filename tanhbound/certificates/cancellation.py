"""Bounds a network on polydiscs even where its weights are huge and cancel.

The networks of the proofs sum nearly flat neurons with weights like 1e86, and discs would lose the
cancellation. So those neurons are expanded in Arb, once for the whole box, and summed into the
polynomial that they really feed the next layer. Its monomials then take their place.
"""

from __future__ import annotations

import math
from itertools import dropwhile

import numpy as np
from flint import arb, ctx

from tanhbound.analysis.series import STRIP, tanh_coefficients, tanh_tail
from tanhbound.certificates.chebyshev import REACH
from tanhbound.certificates.discs import Forms, Passage, carry
from tanhbound.certificates.elementary import SAFETY, TINY, UNIT, float_above
from tanhbound.certificates.models import FloatLayer, Model, array, balls, matrix
from tanhbound.certificates.pieces import Frame, Pieces
from tanhbound.formulas.balls import magnitude, precision
from tanhbound.networks.network import Array, Floats, Layer
from tanhbound.theory.counts import monomial_count, multi_indices_up_to, multinomial

# Discs cope with weights up to these sizes: into a hidden layer, and into the output.
_HIDDEN_LIMIT, _OUTPUT_LIMIT = 2.0**20, 2.0**40
_HEAVY_BITS = 10
_MOST_PRODUCTS = 2 * 10**7


def _float_layer(weight: Array, bias: Array, squashed: bool) -> FloatLayer:
    """From the midpoints of balls. The weight is inputs by outputs."""
    layer = FloatLayer.of(Layer(weight.T.astype(float), bias.astype(float), "tanh" if squashed else None))
    return layer._replace(rounded=True)


def _monomial_forms(exponents: Array, pieces: Pieces) -> Forms:
    """The monomials of t = 2u − 1, where u is the point of the unit cube."""
    centre, width = 2 * pieces.centre - 1, 2 * REACH * pieces.half

    def factors(values: Floats, lowered: int) -> Floats:
        ladder = np.cumprod(np.stack([np.ones_like(values), *[values] * int(exponents.max())], axis=2), axis=2)
        return ladder[:, np.arange(values.shape[1])[:, None], np.maximum(exponents.T - lowered, 0)]

    own, lower = factors(centre, 0), factors(centre, 1) * exponents.T * width[:, :, None]
    slopes = np.stack([lower[:, axis] * np.delete(own, axis, 1).prod(axis=1) for axis in range(width.shape[1])], axis=1)
    # The coefficients of a monomial's expansion are bounded by those at |t|, which sum to this.
    outer = factors(np.abs(centre) + width + 4 * UNIT, 0).prod(axis=1)
    slip = 8 * (exponents.sum(axis=1) + width.shape[1]) * UNIT
    rest = outer * (1 + slip) - np.abs(own.prod(axis=1)) - np.abs(slopes).sum(axis=1)
    return Forms(own.prod(axis=1), slopes, rest * SAFETY + TINY)


class DiscModel:
    """`shift` is the power of two by which the output of `over` must be multiplied."""

    def __init__(self, model: Model, frame: Frame) -> None:
        self.frame, self.layers, self.shift = frame, model.layers, 0
        self.exponents: Array | None = None
        later = list(dropwhile(lambda layer: not layer.squashed, model.layers))[1:]
        huge = any(layer.size.max() > (_HIDDEN_LIMIT if layer.squashed else _OUTPUT_LIMIT) for layer in later)
        if model.network.widths and (huge or not model.fits_floats):
            with precision(model.amplification_bits + 128):
                self._expand(model)

    @property
    def expanded(self) -> bool:
        return self.exponents is not None

    def _expand(self, model: Model) -> None:
        first, second, *later = model.network.folded().layers
        frame, dimension = self.frame, len(self.frame.free)
        weight, outgoing = balls(first.weight), balls(second.weight.T)
        middle = frame.with_fixed(np.array([[frame.coordinate(axis, arb(0.5)) for axis in range(dimension)]]))
        centres = weight @ middle[0] + balls(first.bias)
        slopes = weight[:, frame.free] * balls(np.array([(high - low) / 2 for low, high in frame.spans]))
        ratios = np.array([float_above(each) for each in np.abs(slopes).sum(axis=1)]) * (REACH / STRIP * SAFETY)
        loads = np.array([max(map(magnitude, row)) for row in outgoing])
        heavy = (loads > _HEAVY_BITS) & (ratios < 2 / 3)
        order = int(np.ceil((loads[heavy] + 16 + len(loads).bit_length()) / -np.log2(ratios[heavy])).max(initial=0))
        if monomial_count(order, dimension + 1) * heavy.sum() > _MOST_PRODUCTS:
            heavy[:], order = False, 0
        if model.fits_floats and not heavy.any():
            return
        indices = multi_indices_up_to(order, dimension)
        self.exponents = np.array(indices)
        terms = np.empty((len(indices), int(heavy.sum())), object)
        with precision(ctx.prec + 2 * order, order + 1):
            series = np.array([tanh_coefficients(centre, order + 1) for centre in centres[heavy]], object).reshape(-1, order + 1).T
            powers = {indices[0]: np.ones(terms.shape[1], object)}
            for row, index in enumerate(indices):
                if row:
                    axis = next(place for place, count in enumerate(index) if count)
                    powers[index] = powers[(*index[:axis], index[axis] - 1, *index[axis + 1 :])] * slopes[heavy, axis]
                terms[row] = powers[index] * series[sum(index)] * multinomial(index)
            summed = array(matrix(terms) * matrix(outgoing[heavy]))
        tails = np.array([tanh_tail(arb(ratio), order) for ratio in ratios[heavy]], object)
        sizes = np.array([arb(REACH * SAFETY) ** sum(index) for index in indices], object)
        rest = tails @ np.abs(outgoing[heavy]) + sizes @ np.frompyfunc(arb.rad, 1, 1)(summed)
        parts = [[np.concatenate([outgoing[~heavy], summed]), balls(second.bias), rest]]
        parts += [[balls(layer.weight.T), balls(layer.bias)] for layer in later]
        self.shift = max(magnitude(each) for part in parts[-1] for each in part.ravel())
        parts[-1] = [part * arb((1, -self.shift)) for part in parts[-1]]
        self.rest = np.array([float_above(each) for each in parts[0][2]])
        self.layers = [_float_layer(weight[~heavy].T, balls(first.bias)[~heavy], True)]
        self.layers += [_float_layer(part[0], part[1], part is not parts[-1]) for part in parts]

    def over(self, pieces: Pieces) -> Passage:
        inputs = Forms.of_inputs(self.frame, pieces, REACH)
        if self.exponents is None:
            return carry(self.layers, inputs, REACH)
        parts, analytic, influence = [_monomial_forms(self.exponents, pieces)], True, pieces.half * math.ulp(1)
        if self.layers[0].bias.size:
            light, analytic, influence, _ = carry(self.layers[:1], inputs, REACH)
            parts.insert(0, light)
        sums = Forms(*(np.concatenate(each, axis=-1) for each in zip(*parts, strict=True))).through(self.layers[1])
        identity = FloatLayer.of(Layer(np.eye(len(self.rest)), np.zeros(len(self.rest))))._replace(squashed=self.layers[1].squashed)
        later = carry([identity, *self.layers[2:]], sums._replace(rest=sums.rest + self.rest), REACH)
        return Passage(later.forms, analytic & later.analytic, influence + later.influence, [])
