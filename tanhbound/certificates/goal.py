"""The worst error seen so far, and how tight the upper bound must therefore be.

All of this only steers. The lower bound that is reported is proved afresh, in Arb, at the point found.
"""

from __future__ import annotations

import numpy as np

from tanhbound.formulas.arrays import Floats

# Leaves room for moving the point to a short decimal, and for rounding the printed figures.
_RATIO_SHARE = 0.8
# The safety factors in the bounds blur any finer difference.
_FINEST = 5e-7


class Goal:
    """Errors are floats in units of 2^unit. Below `floor` an error counts as none; `gate` is a tolerance."""

    def __init__(self, dimension: int, ratio: float, unit: int, floor: float, gate: float | None) -> None:
        self.unit, self.floor, self.gate = unit, floor, gate
        self.ratio = 1 + (ratio - 1) * _RATIO_SHARE
        self.lower, self.point, self.scale = 0.0, np.full(dimension, 0.5), np.full(dimension, 0.5)

    def witness(self, size: float, point: Floats, scale: Floats) -> None:
        """Notes an error at a point of the unit cube, which changes little within a share of `scale` of it."""
        if self.lower < size < np.inf:
            self.lower, self.point, self.scale = float(size), point.clip(0, 1), scale

    @property
    def threshold(self) -> float:
        """A piece whose upper bound is at most this is settled."""
        wanted = max(self.ratio * self.lower, self.floor)
        if self.gate is None or self.refuted:
            return wanted
        return min(wanted, max(self.gate, self.lower * (1 + _FINEST)))

    @property
    def refuted(self) -> bool:
        return self.gate is not None and self.lower > self.gate * (1 + _FINEST)

    @property
    def gap(self) -> float:
        return self.threshold - self.lower
