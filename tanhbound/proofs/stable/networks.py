"""The network of a design, for one function of its target."""

from __future__ import annotations

import math
from collections.abc import Sequence
from itertools import product

import numpy as np
from flint import arb

from tanhbound.arithmetic.arrays import Array, Floats, array, balls, elementwise, floats, matrix
from tanhbound.arithmetic.balls import fraction, precision
from tanhbound.models.exact_maps import midpoint
from tanhbound.models.float_chains import network_on
from tanhbound.models.network import Network
from tanhbound.problem.problem import Problem
from tanhbound.proofs.stable.designs import Design
from tanhbound.proofs.stable.products import multiplier
from tanhbound.proofs.stable.separated import Separated

# Enough for output weights that cancel as far as float64 lets them.
_BITS = 192


def designed_network(
    problem: Problem, separated: Separated, design: Design, dtype: str, coefficients: Floats
) -> Network:
    """For the function whose θ are these `coefficients`. Its weights are worked out in Arb, and then rounded."""
    assert (abs(coefficients) <= separated.bounds).all()
    first = np.zeros((design.widths(separated)[0], problem.d + 1))
    starts = np.cumsum([0, *(len(layer.weights) for layer in design.layers)])
    for axis, layer in enumerate(design.layers):
        first[starts[axis] : starts[axis + 1], [axis, -1]] = np.column_stack(layer[:2])
    kept = max(1, len(design.gains))
    with precision(_BITS):
        rows = [balls(layer.outputs)[separated.terms[:kept, axis]] for axis, layer in enumerate(design.layers[:-1])]
        rows.append(array(matrix(coefficients[:kept]) * matrix(design.layers[-1].outputs)))
        later = [rows[0]] if problem.d == 1 else _product_layers(rows, separated.is_active, design.gains, starts)
    return network_on(
        problem.box,
        [
            first,
            *(
                floats(elementwise(lambda weight: fraction(midpoint(weight)))(each)).astype(dtype).astype(float)
                for each in later
            ),
        ],
        "tanh",
        dtype,
    )


def _product_layers(rows: Sequence[Array], is_active: Array, gains: Floats, starts: Array) -> list[Array]:
    second, outer = [], []
    for term, own_gains in enumerate(gains):
        axes = np.flatnonzero(is_active[term]).tolist()
        centre, slope, _ = multiplier(len(axes))
        weight = 1 / (2 ** len(axes) * slope * math.prod(map(arb, own_gains[axes])))
        for signs in product((1, -1), repeat=len(axes)):
            neuron = np.array([*[arb(0)] * starts[-1], centre])
            for axis, sign in zip(axes, signs, strict=True):
                scaled = rows[axis][term] * arb(sign * own_gains[axis])
                neuron[starts[axis] : starts[axis + 1]] = scaled[:-1]
                neuron[-1] += scaled[-1]
            second.append(neuron)
            outer.append(weight * math.prod(signs))
    return [np.array(second), np.array([[*outer, arb(0)]])]
