"""The partition of unity (55) to (57), as affine maps."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np
from flint import fmpq

from tanhbound.arithmetic.arrays import Array
from tanhbound.arithmetic.real import Real
from tanhbound.models.exact_maps import short_below

_STEEPNESS_DIGITS = 4


def joint_neurons(cells: int, steepness: Real, joints: Sequence[int]) -> Array:
    """tanh(α(y − j/N)) for each joint j, with α rounded up to a short decimal."""
    alpha = -short_below(-steepness, _STEEPNESS_DIGITS)
    return np.array([[alpha, -alpha * fmpq(joint, cells)] for joint in joints], object).reshape(-1, 2)


def weighted_bumps(values: Array) -> Array:
    """Σ_j values[j]·ρ_j, as weights of all N−1 joints' neurons and a constant. The last axis is j."""
    return np.asarray(np.concatenate([np.diff(values), values[..., :1] + values[..., -1:]], axis=-1) * fmpq(1, 2))


def bumps(cells: int, chosen: Sequence[int]) -> Array:
    """A row for each chosen ρ_j, counted from 0."""
    return weighted_bumps((np.array(chosen)[:, None] == np.arange(cells)).astype(int).astype(object))
