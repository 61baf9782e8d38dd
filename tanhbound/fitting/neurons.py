"""The neurons' values and derivatives at the samples, and how those change with the hidden weights.

`hidden` has a row (w, b) for each neuron, in the coordinates of [−1, 1]^d.
"""

from __future__ import annotations

import math
from collections.abc import Sequence

import numpy as np

from tanhbound.formulas.arrays import Floats
from tanhbound.theory.counts import MultiIndex
from tanhbound.theory.tanh import derivative_polynomial


def _stacked(blocks: list[Floats]) -> Floats:
    return blocks[0] if len(blocks) == 1 else np.concatenate(blocks)


class Neurons:
    """Matrices have a row for each derivative at each point, and a column for each neuron."""

    def __init__(self, hidden: Floats, points: Floats, indices: Sequence[MultiIndex], stretch: Floats) -> None:
        self.points, self.stretch, self.slopes = points, stretch, hidden[:, :-1] * stretch
        self.factors = [[axis for axis, count in enumerate(index) for _ in range(count)] for index in indices]
        self._orders = [np.tanh(points @ hidden.T)]

    def _tanh(self, order: int) -> Floats:
        while len(self._orders) <= order:
            value, known = self._orders[0], len(self._orders)
            if known <= 2:
                self._orders.append(1 - value * value if known == 1 else -2 * value * self._orders[1])
            else:
                self._orders.append(np.polyval(np.array(derivative_polynomial(known)[::-1], float), value))
        return np.asarray(self._orders[order])

    def _gain(self, axes: Sequence[int]) -> Floats | int:
        return math.prod(self.slopes[:, axis] for axis in axes)

    def values(self) -> Floats:
        return _stacked([self._tanh(len(axes)) * self._gain(axes) if axes else self._tanh(0) for axes in self.factors])

    def jacobian(self, outer: Floats) -> Floats:
        """Of Σ outer·neuron, with a column for each entry of `hidden`."""
        blocks = []
        for axes in self.factors:
            block = (self._tanh(len(axes) + 1) * (outer * self._gain(axes)))[:, :, None] * self.points[:, None, :]
            for place, axis in enumerate(axes):
                others = self._gain([*axes[:place], *axes[place + 1 :]])
                block[:, :, axis] += self._tanh(len(axes)) * (outer * others * self.stretch[axis])
            blocks.append(block.reshape(len(self.points), -1))
        return _stacked(blocks)

    def curvature(self, outer: Floats, move: Floats, outer_move: Floats) -> Floats:
        """The second derivative of Σ outer·neuron along a move of both kinds of weight."""
        shift, blocks = self.points @ move.T, []
        for axes in self.factors:
            # The series, to second order in the move, of each neuron's factor outer·Π w.
            constant, linear, quadratic = outer, outer_move, np.zeros_like(outer)
            for axis in axes:
                own, change = self.slopes[:, axis], move[:, axis] * self.stretch[axis]
                constant, linear, quadratic = (
                    constant * own,
                    linear * own + constant * change,
                    quadratic * own + linear * change,
                )
            order = len(axes)
            block = (self._tanh(order + 2) * shift * shift) @ constant + (self._tanh(order + 1) * shift) @ (2 * linear)
            blocks.append(block + self._tanh(order) @ (2 * quadratic) if axes else block)
        return _stacked(blocks)
