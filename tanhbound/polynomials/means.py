"""The mean of a Chebyshev series over its box, and the mean of its square."""

from __future__ import annotations

from collections.abc import Callable
from fractions import Fraction

import numpy as np
from flint import arb

from tanhbound.arithmetic.arrays import Array, array, matrix
from tanhbound.arithmetic.balls import ball
from tanhbound.polynomials.transforms import along_ball_axes


def mean_products(count: int, number: Callable[[Fraction], object]) -> Array:
    """The means of T_i T_j, in this kind of number.

    T_i T_j is half of T_{i+j} + T_{|i−j|}, and the mean of T_n is 1/(1 − n²) for an even n and 0 for an odd one.
    """
    halves = np.array([number(Fraction(0) if n % 2 else Fraction(1, 2 - 2 * n**2)) for n in range(2 * count)])
    first, second = np.indices((count, count))
    return np.asarray(halves[first + second] + halves[abs(first - second)])


def ball_means(coefficients: Array) -> tuple[arb, arb]:
    """Balls that hold the polynomial's mean and its root mean square."""
    paired = along_ball_axes(
        coefficients, lambda rows: array(matrix(rows) * matrix(mean_products(rows.shape[1], ball)))
    )
    return paired.flat[0], (coefficients * paired).sum().nonnegative_part().sqrt()
