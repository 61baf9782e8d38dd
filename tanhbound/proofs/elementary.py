"""Elementary functions on float64 arrays, with proved errors. NumPy's own promise no accuracy.

Only + − × ÷ and sqrt are trusted, as IEEE 754 defines them. Every other value comes from Arb.
"""

from __future__ import annotations

import math
from collections.abc import Iterator
from contextlib import contextmanager
from functools import lru_cache

import numpy as np
from flint import arb
from threadpoolctl import ThreadpoolController

from tanhbound.analysis.series import taylor_coefficients
from tanhbound.formulas import tree
from tanhbound.formulas.arrays import Floats
from tanhbound.formulas.balls import precision
from tanhbound.formulas.primitives import function

UNIT = 2.0**-53
# Covers the rounding in a bound that is itself a sum of products of positive floats.
SAFETY = 1 + 2.0**-24
# Covers underflow. It is far above the subnormal range, where arithmetic is slow.
TINY = 2.0**-400
TANH_ERROR = 6 * UNIT
TABLE_BITS = 80

_TANH_STEPS, _TANH_REACH = 128, 20
_STEPS, _TERMS = 32, 12
_FEW_POINTS, _WIDEST_TABLE = 1500, 2**20
_THREADS = ThreadpoolController()


@contextmanager
def float_work() -> Iterator[None]:
    """Overflow and NaN are expected, and read as "no bound". The matrices are small, so threads only cost time."""
    with np.errstate(all="ignore"), _THREADS.limit(limits=1, user_api="blas"):
        yield


def float_above(value: arb, floor: float = TINY) -> float:
    """A double at least |value|. Arb's own conversion may round down."""
    return float(value.abs_upper()) * (1 + 4 * UNIT) + floor if value.is_finite() else math.inf


def _tanh_table() -> Floats:
    with precision(TABLE_BITS):
        half = np.array([float(arb(step / _TANH_STEPS).tanh()) for step in range(_TANH_STEPS * _TANH_REACH + 1)])
    return np.concatenate([-half[:0:-1], half])


_TANH_TABLE = _tanh_table()


def tanh(values: Floats) -> Floats:
    """Within TANH_ERROR of the truth: a table, a short series, and the addition formula. Works in place."""
    offset = values.clip(-_TANH_REACH, _TANH_REACH, out=values)
    offset *= _TANH_STEPS
    work = np.rint(offset)
    offset -= work
    work += _TANH_STEPS * _TANH_REACH
    nearest = _TANH_TABLE.take(work.astype(np.intp), mode="clip")
    np.multiply(offset, offset, out=work)
    series = work * (2 / 15 / _TANH_STEPS**5)
    series -= 1 / 3 / _TANH_STEPS**3
    series *= work
    series += 1 / _TANH_STEPS
    offset *= series
    np.multiply(nearest, offset, out=work)
    work += 1
    offset += nearest
    offset /= work
    return offset


@lru_cache(maxsize=2**16)
def _expansion(name: str, step: int) -> tuple[float, ...]:
    """Taylor coefficients at step/32, then a bound on the error of using them within 1/64 of it."""
    node, centre, reach = function(name, tree.variable(0)), step / _STEPS, 0.5 / _STEPS
    with precision(TABLE_BITS, _TERMS + 1):
        *terms, _ = taylor_coefficients(node, arb(centre))
        error = abs(taylor_coefficients(node, arb(centre, reach))[-1]) * reach**_TERMS
        for order, term in enumerate(terms):
            error += (abs(term) * (2 * order + 4) * UNIT + term.rad()) * reach**order
        return *map(float, terms), float_above(error)


def with_error(name: str, points: Floats) -> tuple[Floats, Floats]:
    """Values of an Arb function at finite points inside its domain, and bounds on their errors."""
    steps = np.rint(points * _STEPS)
    if points.size <= _FEW_POINTS or not np.ptp(steps) < _WIDEST_TABLE:
        with precision(TABLE_BITS):
            balls = list(map(getattr(arb, name), map(arb, points.ravel().tolist())))
            values, radii = (
                np.array(list(map(float, each))).reshape(points.shape) for each in (balls, map(arb.rad, balls))
            )
        return values, (np.abs(values) * (2 * UNIT) + radii) * SAFETY + TINY
    first = steps.min()
    places = (steps - first).astype(np.intp)
    used = np.bincount(places.ravel()) > 0
    table = np.array([_expansion(name, int(first) + int(place)) for place in np.flatnonzero(used)]).T.copy()
    rows, offset = (np.cumsum(used) - 1)[places], points - steps / _STEPS
    values = table[_TERMS - 1].take(rows)
    for order in range(_TERMS - 2, -1, -1):
        values *= offset
        values += table[order].take(rows)
    return values, table[_TERMS].take(rows)
