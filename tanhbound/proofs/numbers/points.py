"""An expression at single points, in Arb."""

from __future__ import annotations

from collections.abc import Callable, Sequence

import numpy as np
from flint import arb

from tanhbound.arithmetic.arrays import Array, elementwise
from tanhbound.arithmetic.balls import precision
from tanhbound.graph.tree import Node
from tanhbound.proofs.numbers.ball_arrays import lost_bits, partials_at
from tanhbound.theory.counts import MultiIndex

_TRIES, _ENOUGH_BITS, _FIRST_EXTRA_BITS = 4, 48, 100


def smallest_sizes(values: Array) -> Array:
    return elementwise(lambda each: each.abs_lower() if each.is_finite() else arb(0))(values)


def resolved(
    root: Node, points: Callable[[], Array], indices: Sequence[MultiIndex], base_bits: int, bits: int, first: int = 0
) -> Array:
    """Balls that hold each derivative from the `first` on (rows) at each point (columns), within about 2^−bits.

    `points` gives rows of balls at Arb's current precision. That rises until it tells the largest from zero, if it can.
    """
    for _ in range(_TRIES):
        working_bits = base_bits + lost_bits(root) + max(0, bits)
        with precision(working_bits + -working_bits % 64):
            values = np.array(list(partials_at(root, points(), indices).values())[first:], object)
            sizes = smallest_sizes(values)
        if sizes.max() > 0 and values.flat[sizes.argmax()].rel_accuracy_bits() > _ENOUGH_BITS:
            break
        bits = 3 * max(bits, _FIRST_EXTRA_BITS)
    return values
