"""`Original`: the user's own model, which can be run to confirm how it was read."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from typing import NamedTuple, Protocol

import numpy as np

from tanhbound.arithmetic.arrays import Array, Floats
from tanhbound.problem.unknowns import Unknown


class Trial(NamedTuple):
    """What one run gave, in the way that `how` says, at the points with these `rows`.

    `values` has an array for each output and derivative that the run worked out, with an entry for each of the rows.
    """

    how: str
    rows: Array
    values: dict[Unknown, Floats]


class Original(Protocol):
    """`name` says what runs it, and `dtype` is the narrowest float type that this computes in."""

    @property
    def name(self) -> str: ...
    @property
    def dtype(self) -> str: ...

    def trials(self, points: Floats, derivatives: Sequence[Unknown]) -> Iterator[Trial]:
        """Runs it at rows of inputs in each way that a user may, with these derivatives if it can differentiate."""


def by_output(rows: Floats, inputs: int) -> dict[Unknown, Floats]:
    """A trial's values, from a row of outputs for each point."""
    return {Unknown(output, (0,) * inputs): column for output, column in enumerate(rows.T)}


def probe_points(count: int, inputs: int) -> Floats:
    """Rows of inputs, for when no domain is known. The first lies in the unit cube, where most models are defined."""
    points = np.random.default_rng(0).uniform(-1, 1, (count, inputs))
    points[0] = np.abs(points[0])
    return points
