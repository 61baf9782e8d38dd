"""A chain's neurons at the samples, with their derivatives, and how those change with the hidden weights.

It is backpropagation done in jets, so it serves every depth and every order of derivative.
"""

from __future__ import annotations

import numpy as np

from tanhbound.arithmetic.arrays import Floats
from tanhbound.fitting.jets import Jet

# For each hidden layer, a row of weights for each neuron, with the bias last. The inputs are those of [−1, 1]^d.
Hidden = tuple[Floats, ...]


def widths_of(hidden: Hidden) -> tuple[int, ...]:
    return tuple(map(len, hidden))


def shaped_like(hidden: Hidden, weights: Floats) -> Hidden:
    """A list of all the hidden weights, cut into layers."""
    layers, start = [], 0
    for layer in hidden:
        layers.append(weights[start : start + layer.size].reshape(layer.shape))
        start += layer.size
    return tuple(layers)


class Neurons:
    """For each layer: its `inputs` with a column of ones, its `outputs`, and their `slopes`. Rows are points.

    Below, `outer` is the output layer's weights without the biases, and a sample is one derivative at one point.
    """

    def __init__(self, hidden: Hidden, points: Jet) -> None:
        self.hidden, self.inputs = hidden, [points]
        self.outputs: list[Jet] = []
        self.slopes: list[Jet] = []
        for layer in hidden:
            if self.outputs:
                self.inputs.append(self.outputs[-1].with_ones())
            outputs, slopes = (self.inputs[-1] @ layer.T).tanh()
            self.outputs.append(outputs)
            self.slopes.append(slopes)

    def values(self) -> Floats:
        """Of the last layer, by sample and neuron."""
        return self.outputs[-1].stacked()

    def influences(self, outer: Floats) -> list[Jet]:
        """For each layer, the slope of the outputs along its neurons' sums, by output, point and neuron."""
        found = [self.slopes[-1].mapped(lambda part: part * outer[:, None])]
        for layer, slopes in zip(self.hidden[:0:-1], self.slopes[-2::-1], strict=True):
            found.append((found[-1] @ layer[:, :-1]) * slopes)
        return found[::-1]

    def jacobian(self, outer: Floats) -> Floats:
        """By output, sample and hidden weight."""
        blocks = []
        for influence, inputs in zip(self.influences(outer), self.inputs, strict=True):
            products = influence.mapped(lambda part: part[..., None]) * inputs.mapped(lambda part: part[:, None])
            block = products.stacked(axis=1)
            blocks.append(block.reshape(*block.shape[:2], -1))
        return blocks[0] if len(blocks) == 1 else np.concatenate(blocks, axis=2)

    def curvature(self, outer: Floats, move: Hidden, outer_move: Floats) -> Floats:
        """Half the second derivative along a move of all the weights, by output and sample."""
        # The terms of first and second order in the move: of a layer's sums, and then of its outputs.
        linear, quadratic = self.inputs[0] @ move[0].T, None
        for place, (outputs, slopes) in enumerate(zip(self.outputs, self.slopes, strict=True)):
            if quadratic is not None:
                weights, change = self.hidden[place][:, :-1].T, move[place].T
                quadratic = quadratic @ weights + linear @ change[:-1]
                linear = linear @ weights + self.inputs[place] @ change
            moved = slopes * linear
            bend = (outputs * moved * linear).mapped(np.negative)
            quadratic = bend if quadratic is None else bend + slopes * quadratic
            linear = moved
        assert quadratic is not None
        return (quadratic @ outer.T + linear @ outer_move.T).stacked().T
