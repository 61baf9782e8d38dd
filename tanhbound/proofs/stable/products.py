"""A product of q factors from 2^q neurons.

The sum of Πσ·tanh(x₀ + σ·v) over all signs σ is 2^q Πv times the mean of tanh^(q)(x₀ + s·v) over s in [−1, 1]^q.
At an x₀ where tanh^(q+2) vanishes, that mean is tanh^(q)(x₀), but for terms of fourth order in v.
"""

from __future__ import annotations

import math
from functools import cache
from typing import NamedTuple

import numpy as np
from flint import arb

from tanhbound.analysis.series import tanh_coefficients
from tanhbound.arithmetic.arrays import Array, Floats
from tanhbound.arithmetic.balls import precision
from tanhbound.arithmetic.elementary import float_above

_BITS = 128


class Multiplier(NamedTuple):
    """`centre` is x₀, and `slope` is tanh^(q) there. The relative error is at most `bend`·max|v_i|⁴."""

    centre: arb
    slope: arb
    bend: float


@cache
def multiplier(factors: int) -> Multiplier:
    """For one to three factors. |tanh^(n)| ≤ n!(2/π)^(n−1), as tanh is a sum over its poles."""
    with precision(_BITS):
        squared_tanh = (arb(1) / 3, arb(2) / 3, (15 - arb(105).sqrt()) / 30)[factors - 1]
        centre = squared_tanh.sqrt().atanh()
        slope = tanh_coefficients(centre, factors + 1)[factors] * math.factorial(factors)
        fourth_moment = arb(factors) / 5 + arb(factors * (factors - 1)) / 3
        later_derivative = math.factorial(factors + 4) * (2 / arb.pi()) ** (factors + 3)
        return Multiplier(centre, slope, float_above(later_derivative * fourth_moment / 24 / abs(slope)))


def multipliers(counts: Array) -> tuple[Floats, Floats, Floats]:
    """|x₀|, |tanh^(q)(x₀)| and the bend for each count of factors. The first two are nearest doubles."""
    table = np.array([[float(centre), abs(float(slope)), bend] for centre, slope, bend in map(multiplier, (1, 2, 3))])
    return table[counts - 1, 0], table[counts - 1, 1], table[counts - 1, 2]
