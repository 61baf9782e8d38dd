"""What IEEE 754 arithmetic can lose in one step, and in a sum."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from tanhbound.arithmetic.arrays import Array, Floats
from tanhbound.arithmetic.elementary import SAFETY, TINY
from tanhbound.graph.primitives import accuracy


class Arithmetic(NamedTuple):
    """A step errs by at most `unit` times its result, plus `underflow`. Results must stay below `largest`."""

    unit: float
    underflow: float
    largest: float

    @classmethod
    def of(cls, dtype: str) -> Arithmetic:
        """Subnormal numbers may be flushed to zero."""
        limits = np.finfo(dtype)
        return cls(float(limits.eps) / 2, max(TINY, float(limits.tiny)), float(limits.max) / 2)

    def saving_error(self, sizes: Floats) -> Floats:
        """Of rounding numbers of at most these sizes to the type, by way of float64."""
        return np.asarray(self.unit * SAFETY * sizes + self.underflow)

    def sum_error(self, count: Array | int, terms: Floats, total: Floats) -> Floats:
        """Of adding `count` + 1 terms in any order, each of which came of at most one rounding.

        Their sizes add up to `terms`, and their sum has size `total`. No partial sum exceeds the mean of those two.
        """
        growth = 1 - 2 * (count + 4) * self.unit
        error = self.unit * (terms + count * (terms + np.minimum(total, terms)) / 2) + 2 * (count + 1) * self.underflow
        return np.where(growth > 0.5, error / growth * SAFETY, np.inf)

    def layer_error(self, weights: Floats, bias: Floats, sizes: Floats, total: Floats) -> tuple[Floats, Floats]:
        """Of an affine map, from the sizes of its weights, bias, operands and results. Also the sizes of its terms."""
        terms = weights @ sizes + bias
        flushed = self.underflow * (weights.sum(axis=1, keepdims=True) + sizes.sum(axis=0))
        return self.sum_error(np.count_nonzero(weights, axis=1, keepdims=True), terms, total) + flushed, terms


def activation_error(name: str, dtype: str) -> float:
    """What is assumed of a runtime's tanh or sigmoid, whose values and slopes are at most 1 in size."""
    arithmetic, assumed = Arithmetic.of(dtype), accuracy(name, dtype)
    assert not assumed.operand
    return (arithmetic.unit * (assumed.absolute + assumed.relative) + 2 * arithmetic.underflow) * SAFETY
