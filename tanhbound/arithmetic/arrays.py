"""NumPy arrays of doubles, fractions and Arb's balls, and the ways between them."""

from __future__ import annotations

from collections.abc import Callable
from fractions import Fraction
from typing import Any

import numpy as np
from flint import arb_mat, fmpq_mat
from numpy.typing import NDArray

from tanhbound.arithmetic.balls import ball

Array = NDArray[Any]
Floats = NDArray[np.float64]


def elementwise(function: Callable[[Any], Any]) -> Callable[[Array], Array]:
    """The function, applied to each entry of an array to give an array of objects."""
    applied: Callable[[Array], Array] = np.frompyfunc(function, 1, 1)
    return applied


def fractions(values: Array) -> Array:
    return values if values.dtype == object else elementwise(Fraction)(values)


def nearest_float(value: Fraction) -> float:
    try:
        return float(value)
    except OverflowError:
        return np.inf if value > 0 else -np.inf


def floats(values: Array) -> Floats:
    """The nearest doubles, which are infinite where a fraction is too large for one."""
    return elementwise(nearest_float)(values).astype(float) if values.dtype == object else values


def balls(values: Array) -> Array:
    return elementwise(ball)(values)


def matrix(values: Array) -> arb_mat:
    return arb_mat(len(values), values.shape[1], values.ravel().tolist())


def array(values: arb_mat | fmpq_mat) -> Array:
    return np.fromiter(values.entries(), object).reshape(values.nrows(), values.ncols())


def monomial_values(points: Array, exponents: Array) -> Array:
    """A row for each point and a column for each monomial. Powers are products, so balls work too."""
    ladder = np.cumprod(np.stack([points * 0 + 1, *[points] * int(exponents.max())], axis=2), axis=2)
    return np.asarray(np.prod(ladder[:, np.arange(points.shape[1])[:, None], exponents.T], axis=1))


def filled(value: Array, rows: int) -> Array:
    return value if len(value) == rows else np.broadcast_to(value, (rows, value.shape[-1]))
