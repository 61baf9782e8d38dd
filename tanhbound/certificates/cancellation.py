"""Handles networks whose weights are huge and cancel.

The networks of the proofs sum nearly flat neurons with weights like 1e86. Discs would lose the
cancellation, and evaluating them takes thousands of bits. So those neurons are expanded in Arb, once
for the whole box, and summed into the polynomial that they really feed the next layer.
"""

from __future__ import annotations

import math
from collections.abc import Callable
from itertools import dropwhile, groupby
from typing import NamedTuple

import numpy as np
from flint import arb

from tanhbound.analysis.series import STRIP, tanh_coefficients, tanh_tail
from tanhbound.certificates.discs import Forms, Passage, carry
from tanhbound.certificates.models import FloatLayer, Model
from tanhbound.formulas.arrays import Array, array, balls, elementwise, matrix, monomial_values
from tanhbound.formulas.balls import magnitude, precision
from tanhbound.networks.network import Layer
from tanhbound.proofs.chebyshev import REACH
from tanhbound.proofs.elementary import SAFETY, TINY, UNIT, float_above
from tanhbound.proofs.pieces import Frame, Pieces
from tanhbound.theory.counts import monomial_count, multi_indices_up_to, multinomial

# Discs cope with weights up to these sizes: into a hidden layer, and into the output.
_HIDDEN_LIMIT, _OUTPUT_LIMIT = 2.0**20, 2.0**40
_HEAVY_BITS, _DISC_BITS = 10, 12
_MONOMIALS_FOR_A_TANH = 40
_MOST_ORDER, _MOST_PRODUCTS = 600, 2 * 10**7
_magnitudes, _radii, _tanh = map(elementwise, (magnitude, arb.rad, arb.tanh))


def _monomial_factors(points: Array, exponents: Array) -> Array:
    """Axes: point, variable, monomial. Powers come from products, as NumPy's own promise no accuracy."""
    ladder = np.cumprod(np.stack([points * 0 + 1, *[points] * int(exponents.max())], axis=2), axis=2)
    return ladder[:, np.arange(points.shape[1])[:, None], exponents.T]


class Polynomials(NamedTuple):
    """Each next sum's bias and heavy neurons, as Σ coefficients·t^exponents within `tails` on the polydisc."""

    bits: int
    exponents: Array
    coefficients: Array
    tails: Array


class Expansion:
    """A network in the coordinates t of [−1, 1]^d, with its first layer split into heavy and light neurons."""

    def __init__(self, model: Model, frame: Frame) -> None:
        first, *later = model.network.folded().layers
        self.dimension, self.lost_bits = len(frame.free), model.amplification_bits
        self._first, self._later, self._frame = first, later, frame
        self._polynomials: Polynomials | None = None
        self._convert(2 * _DISC_BITS)
        self.ratios = np.array([float_above(each) for each in np.abs(self.slopes).sum(axis=1)]) * (
            REACH / STRIP * SAFETY
        )
        self.loads = _magnitudes(self.later[0][0]).max(axis=1).astype(int)
        self.heavy = (self.loads > _HEAVY_BITS) & (self.ratios < 2 / 3)
        if not self._affordable(_DISC_BITS):
            self.heavy[:] = False

    def _convert(self, bits: int) -> None:
        """Weights as balls, good enough to leave the output within 2^−bits. They are inputs by outputs."""
        frame, self._bits = self._frame, self.lost_bits + bits + 128 + frame_bits(self._frame)
        with precision(self._bits):
            weight = balls(self._first.weight)
            middle = frame.with_fixed(frame.coordinates(np.full((1, self.dimension), arb(0.5))))
            self.centres = weight @ middle[0] + balls(self._first.bias)
            self.slopes = weight[:, frame.free] * balls(np.array([(high - low) / 2 for low, high in frame.spans]))
            self.later = [(balls(layer.weight.T), balls(layer.bias)) for layer in self._later]

    def _order(self, bits: int) -> int:
        needed = self.loads[self.heavy] + bits + 6 + len(self.loads).bit_length()
        return int(np.ceil(needed / -np.log2(self.ratios[self.heavy])).max(initial=0))

    def _affordable(self, bits: int, monomials_each: float = math.inf) -> bool:
        monomials, neurons = monomial_count(self._order(bits), self.dimension + 1), int(self.heavy.sum())
        return (
            self._order(bits) <= _MOST_ORDER
            and monomials * neurons <= _MOST_PRODUCTS
            and monomials <= monomials_each * max(1, neurons)
        )

    def polynomials(self, bits: int) -> Polynomials:
        """With tails below 2^−bits."""
        if self._polynomials and self._polynomials.bits >= bits:
            return self._polynomials
        self._convert(bits)
        heavy, order, outgoing = self.heavy, self._order(bits), self.later[0][0][self.heavy]
        indices = multi_indices_up_to(order, self.dimension)
        with precision(self._bits + 2 * order):
            expansions = [tanh_coefficients(centre, order + 1) for centre in self.centres[heavy]]
            series, slopes = np.array(expansions, object).reshape(-1, order + 1).T, self.slopes[heavy].T
            rows: list[Array] = []
            lower = powers = {indices[0]: np.ones(len(outgoing), object)}
            weights = matrix(outgoing)
            for degree, group in groupby(indices, sum):  # A degree at a time, to bound the memory.
                for index in group if degree else ():
                    axis = next(place for place, count in enumerate(index) if count)
                    powers[index] = lower[(*index[:axis], index[axis] - 1, *index[axis + 1 :])] * slopes[axis]
                terms = np.array([each * series[degree] for each in powers.values()], object).reshape(len(powers), -1)
                rows.append(
                    array(matrix(terms) * weights) * np.array([[multinomial(index)] for index in powers], object)
                )
                lower, powers = powers, {}
            rows[0] += self.later[0][1]  # The bias cancels as much as the neurons do.
            tails = np.array([tanh_tail(arb(ratio), order) for ratio in self.ratios[heavy]], object) @ np.abs(outgoing)
        self._polynomials = Polynomials(bits, np.array(indices), np.vstack(rows), tails + arb(0))
        return self._polynomials

    def later_bits(self) -> int:
        """Roughly the bits that the layers after the second can lose."""
        return sum(max(0, int(_magnitudes(weight).max())) + len(weight).bit_length() for weight, _ in self.later[1:])

    def evaluator(self, bits: int) -> tuple[int, Callable[[Array], Array]] | None:
        """A precision, and a map from rows of t to outputs within about 2^−bits. None if tanh is cheaper."""
        bits += self.later_bits()
        if not self._affordable(bits, _MONOMIALS_FOR_A_TANH):
            return None
        found, light = self.polynomials(-(-bits // 32) * 32), ~self.heavy
        second = np.vstack([self.later[0][0][light], found.coefficients])
        layers = [(matrix(second), np.array([arb(0, each.abs_upper()) for each in found.tails]))]
        layers += [(matrix(weight), bias) for weight, bias in self.later[1:]]

        def evaluate(points: Array) -> Array:
            values = np.hstack(
                [_tanh(points @ self.slopes[light].T + self.centres[light]), monomial_values(points, found.exponents)]
            )
            for place, (weight, bias) in enumerate(layers):
                values = array(matrix(_tanh(values) if place else values) * weight) + bias
            return values[:, 0]

        steepness = _magnitudes(self.slopes[light]).max(initial=0)
        return bits + max(0, _magnitudes(second).max()) + steepness + 32, evaluate


def frame_bits(frame: Frame) -> int:
    return max(0, math.frexp(float(np.abs(frame.start).max() + frame.sides.max()))[1])


def _float_layer(weight: Array, bias: Array, squashed: bool) -> FloatLayer:
    """From the midpoints of balls that are far narrower than a double's rounding."""
    layer = FloatLayer.of(Layer(weight.T.astype(float), bias.astype(float), "tanh" if squashed else None))
    return layer._replace(rounded=True)


def _monomial_forms(exponents: Array, pieces: Pieces) -> Forms:
    centre, width = 2 * pieces.centre - 1, 2 * REACH * pieces.half
    own = _monomial_factors(centre, exponents)
    lower = _monomial_factors(centre, np.maximum(exponents - 1, 0)) * exponents.T * width[:, :, None]
    slopes = np.stack([lower[:, axis] * np.delete(own, axis, 1).prod(axis=1) for axis in range(width.shape[1])], axis=1)
    # The terms of a monomial's expansion are bounded by those at |t|, which sum to this.
    outer = monomial_values(np.abs(centre) + width + 4 * UNIT, exponents)
    slip = 8 * (exponents.sum(axis=1) + width.shape[1]) * UNIT
    rest = outer * (1 + slip) - np.abs(own.prod(axis=1)) - np.abs(slopes).sum(axis=1)
    return Forms(own.prod(axis=1), slopes, rest * SAFETY + TINY)


class DiscModel:
    """Bounds a network on polydiscs. The output of `over` must be multiplied by 2^shift."""

    def __init__(self, model: Model, frame: Frame) -> None:
        self.frame, self.layers, self.shift = frame, model.layers, 0
        self.expansion: Expansion | None = None
        later = list(dropwhile(lambda layer: not layer.squashed, model.layers))[1:]
        huge = any(layer.size.max() > (_HIDDEN_LIMIT if layer.squashed else _OUTPUT_LIMIT) for layer in later)
        if model.network.widths and (huge or not model.fits_floats):
            expansion = Expansion(model, frame)
            if expansion.heavy.any() or not model.fits_floats:
                with precision(128):
                    self._stand_in(expansion)

    def _stand_in(self, expansion: Expansion) -> None:
        """Makes float layers in which the monomials take the heavy neurons' place."""
        self.expansion, found, light = expansion, expansion.polynomials(_DISC_BITS), ~expansion.heavy
        self._exponents = found.exponents
        sizes = np.array([arb(REACH * SAFETY) ** int(degree) for degree in found.exponents.sum(axis=1)], object)
        (outgoing, bias), *later = expansion.later
        parts = [
            [
                np.vstack([outgoing[light], found.coefficients]),
                np.full(len(bias), arb(0)),
                found.tails + sizes @ _radii(found.coefficients),
            ],
            *map(list, later),
        ]
        self.shift = max(_magnitudes(part).max() for part in parts[-1])
        parts[-1] = [part * arb((1, -self.shift)) for part in parts[-1]]
        self._rest = np.array([float_above(each) for each in parts[0][2]])
        self.layers = [_float_layer(expansion.slopes[light].T, expansion.centres[light], True)]
        self.layers += [_float_layer(part[0], part[1], part is not parts[-1]) for part in parts]

    def over(self, pieces: Pieces) -> Passage:
        if self.expansion is None:
            return carry(self.layers, Forms.of_inputs(self.frame, pieces, REACH), REACH)
        first, second, *later = self.layers
        parts, analytic, influence = (
            [_monomial_forms(self._exponents, pieces)],
            np.array(True),
            np.zeros_like(pieces.half),
        )
        if first.bias.size:
            light, analytic, influence, _ = carry(
                [first], _monomial_forms(np.eye(pieces.half.shape[1], dtype=int), pieces), REACH
            )
            parts.insert(0, light)
        sums = Forms(*(np.concatenate(each, axis=-1) for each in zip(*parts, strict=True))).through(second)
        identity = _float_layer(np.eye(len(self._rest)), np.zeros(len(self._rest)), second.squashed)
        rest = carry([identity, *later], sums._replace(rest=sums.rest + self._rest), REACH)
        return Passage(rest.forms, analytic & rest.analytic, influence + rest.influence, [])
