"""Points at which to sample a box."""

from __future__ import annotations

import numpy as np

from tanhbound.arithmetic.arrays import Floats


def spread_points(count: int, dimension: int) -> Floats:
    """Points of the unit cube that crowd toward its faces, where errors are often worst. Some lie on them."""
    root = 2.0
    for _ in range(30):
        root = (1 + root) ** (1 / (dimension + 1))
    even = (0.5 + np.arange(1, count + 1)[:, None] / root ** np.arange(1, dimension + 1)) % 1
    return (0.5 - 0.51 * np.cos(np.pi * even)).clip(0, 1)
