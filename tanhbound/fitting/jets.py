"""Arrays of floats that carry their partial derivatives along the inputs."""

from __future__ import annotations

from collections.abc import Callable, Sequence

import numpy as np

from tanhbound.arithmetic.arrays import Floats
from tanhbound.graph.derivatives import leibniz
from tanhbound.proofs.numbers.float_values import FLOAT_VALUES
from tanhbound.theory.counts import MultiIndex


class Jet:
    """`parts` has some of the derivatives that `indices` lists, and the others are zero. The value comes first."""

    __slots__ = ("indices", "parts")

    def __init__(self, parts: dict[MultiIndex, Floats], indices: Sequence[MultiIndex]) -> None:
        self.parts, self.indices = parts, indices

    @property
    def value(self) -> Floats:
        return self.parts[self.indices[0]]

    def mapped(self, linear: Callable[[Floats], Floats]) -> Jet:
        return Jet({index: linear(part) for index, part in self.parts.items()}, self.indices)

    def __matmul__(self, matrix: Floats) -> Jet:
        return Jet({index: part @ matrix for index, part in self.parts.items()}, self.indices)

    def __add__(self, other: Jet) -> Jet:
        parts = dict(self.parts)
        for index, part in other.parts.items():
            parts[index] = parts[index] + part if index in parts else part
        return Jet(parts, self.indices)

    def __mul__(self, other: Jet) -> Jet:
        parts = {self.indices[0]: self.value * other.value}
        for index in self.indices[1:]:
            if (part := leibniz(FLOAT_VALUES, index, self.parts, other.parts)) is not None:
                parts[index] = part
        return Jet(parts, self.indices)

    def with_ones(self) -> Jet:
        """With a last column that is the constant 1, for a bias to multiply."""
        padded = self.mapped(lambda part: np.concatenate([part, np.zeros((len(part), 1))], axis=1))
        padded.value[:, -1] = 1
        return padded

    def tanh(self) -> tuple[Jet, Jet]:
        """tanh of it, and the slope of tanh there."""
        value = np.tanh(self.value)
        values, slopes = {self.indices[0]: value}, {self.indices[0]: 1 - value * value}
        for index in self.indices[1:]:
            own = leibniz(FLOAT_VALUES, index, slopes, self.parts, chained=True)
            assert own is not None
            values[index] = own
            square = leibniz(FLOAT_VALUES, index, values, values)
            assert square is not None
            slopes[index] = -square
        return Jet(values, self.indices), Jet(slopes, self.indices)

    def stacked(self, axis: int = 0) -> Floats:
        """Every derivative, one after another along the axis of the points. None may be absent."""
        if len(self.indices) == 1:
            return self.value
        return np.concatenate([self.parts[index] for index in self.indices], axis=axis)


def input_jet(points: Floats, indices: Sequence[MultiIndex], stretch: Floats) -> Jet:
    """Points of [−1, 1]^d with a column of ones, differentiated along the box, whose sides are 2/stretch."""
    slopes = {index: np.append(stretch * index, 0)[None] for index in indices if sum(index) == 1}
    return Jet({indices[0]: points, **slopes}, indices)
