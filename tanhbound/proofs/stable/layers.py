"""One axis's neurons: how closely they give each polynomial of its basis, and how they round."""

from __future__ import annotations

import cmath
import math
from fractions import Fraction
from typing import NamedTuple

import numpy as np
from flint import arb

from tanhbound.analysis.series import STRIP, STRIP_BOUND
from tanhbound.arithmetic.arrays import Floats, array, balls, elementwise, matrix
from tanhbound.arithmetic.balls import precision
from tanhbound.arithmetic.elementary import SAFETY
from tanhbound.arithmetic.real import real
from tanhbound.polynomials.chebyshev import differentiated
from tanhbound.polynomials.transforms import ball_nodes, row_coefficients
from tanhbound.proofs.errors.interpolation import as_floats
from tanhbound.proofs.rounding.arithmetic import Arithmetic, activation_error
from tanhbound.proofs.stable.separated import largest_sizes
from tanhbound.theory.localised import Span
from tanhbound.theory.polynomials import ellipse_tail

_BITS = 128
# A neuron's series is followed until what it misses is this many bits below 1.
_SERIES_BITS = 72
_MOST_NODES = 4_000


class AxisLayer(NamedTuple):
    """The neurons tanh(weight·x + bias), in the user's own x. Each row of `outputs` combines them, and then 1."""

    weights: Floats
    biases: Floats
    outputs: Floats


def _ellipse(slope: Fraction, offset: Fraction) -> Fraction:
    """A ρ on whose Bernstein ellipse |tanh(slope·y + offset)| ≤ STRIP_BOUND.

    That holds where |Im z| ≤ STRIP, and where |Re z| ≥ 1/10, as |tanh z| ≤ coth|Re z|. So the ellipse need only
    miss the nearest corner of what is left.
    """
    steepness: Fraction = max(abs(slope), Fraction(1, 8))
    across, up = max(Fraction(0), abs(offset) - Fraction(1, 10)) / steepness, Fraction(STRIP) / steepness
    corner = complex(min(across, Fraction(10)), up)
    rho = 1 + Fraction((abs(corner + cmath.sqrt(corner - 1) * cmath.sqrt(corner + 1)) - 1) * 0.999)
    assert (2 * across / (rho + 1 / rho)) ** 2 + (2 * up / (rho - 1 / rho)) ** 2 >= 1
    return rho


def fitting_errors(layer: AxisLayer, basis: Floats, span: Span, order: int) -> Floats:
    """For each row, and each derivative up to `order` (columns): how far its combination is from its polynomial."""
    half, middle = (span[1] - span[0]) / 2, (span[0] + span[1]) / 2
    pairs = zip(map(Fraction, layer.weights), map(Fraction, layer.biases), strict=True)
    centred = [(weight * half, weight * middle + bias) for weight, bias in pairs]
    rho = min(_ellipse(slope, offset) for slope, offset in centred)
    count = max(basis.shape[1], math.ceil((_SERIES_BITS + 12 * order) / math.log2(rho)), order + 2)
    if count > _MOST_NODES:
        return np.full((len(basis), order + 1), np.inf)
    with precision(_BITS):
        sums = balls(np.array(centred))
        values = elementwise(arb.tanh)(sums[:, :1] * ball_nodes(count, with_ends=True) + sums[:, 1:])
        missed = array(matrix(layer.outputs[:, :-1]) * matrix(row_coefficients(values, with_ends=True)))
        missed[:, 0] += layer.outputs[:, -1].astype(object)
        missed[:, : basis.shape[1]] -= basis.astype(object)
    (series,), (errors,) = as_floats(missed, 0)
    found = []
    for each in range(order + 1):
        derivative, rounding = differentiated(series, errors, np.zeros(1), (each,))
        # A term that the nodes miss is also mistaken for one of lower degree.
        tail = float(2 * Fraction(STRIP_BOUND) * ellipse_tail(1, each, count, rho)) * np.abs(layer.outputs[:, :-1]).sum(
            axis=1
        )
        found.append((largest_sizes(derivative) + rounding + tail) * float(real(1 / half) ** each) * SAFETY)
    return np.transpose(found)


def neuron_errors(layer: AxisLayer, span: Span, dtype: str) -> Floats:
    """How far each neuron's computed value is from its true one, and then 0 for the constant. No slope exceeds 1."""
    arithmetic, farthest = Arithmetic.of(dtype), np.array([[float(real(max(-span[0], span[1])))]])
    sums, terms = arithmetic.layer_error(
        abs(layer.weights)[:, None], abs(layer.biases)[:, None], farthest, np.array(np.inf)
    )
    errors = np.where(terms + sums < arithmetic.largest, sums + activation_error("tanh", dtype), np.inf)
    return np.append(errors[:, 0] * SAFETY, 0)
