"""A tanh chain as a `Network` on a box, with tanh or the sigmoid as its activation."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

from tanhbound.arithmetic.arrays import Array
from tanhbound.models.network import Network
from tanhbound.problem.box import Box

# tanh z = gain·g(gain·z) − shift, for each activation g.
GAIN_AND_SHIFT = {"tanh": (1, 0), "sigmoid": (2, 1)}


def in_activation(layer: Array, activation: str, *, first: bool, last: bool) -> Array:
    """A layer of a tanh chain, with its biases last, for the same function with this activation. Fractions stay so."""
    gain, shift = GAIN_AND_SHIFT[activation]
    if not first:
        layer = np.column_stack([layer[:, :-1] * gain, layer[:, -1] - shift * layer[:, :-1].sum(axis=1)])
    return layer if last else layer * gain


def network_on(box: Box, layers: Sequence[Array], activation: str, dtype: str) -> Network:
    """From layers with their biases last, the first of which takes the free inputs. A fixed input gets no weight."""
    first = np.zeros((len(layers[0]), len(box.inputs) + 1), layers[0].dtype)
    first[:, [*(not axis.fixed for axis in box.inputs), True]] = layers[0]
    return Network.dense([(layer[:, :-1], layer[:, -1]) for layer in (first, *layers[1:])], activation, dtype)
