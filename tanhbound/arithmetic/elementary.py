"""Elementary functions on float64 arrays, with proved errors. NumPy's own promise no accuracy.

Only + − × ÷ and sqrt are trusted, as IEEE 754 defines them. Every other value comes from Arb.
"""

from __future__ import annotations

import math
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import cache, partial

import numpy as np
from flint import arb, arb_series
from threadpoolctl import ThreadpoolController

from tanhbound.arithmetic.arrays import Floats
from tanhbound.arithmetic.balls import precision, series_terms
from tanhbound.arithmetic.in_arb import in_arb

UNIT = 2.0**-53
# Covers the rounding in a bound that is itself a sum of products of positive floats.
SAFETY = 1 + 2.0**-24
# Covers underflow. It is far above the subnormal range, where arithmetic is slow.
TINY = 2.0**-400
TANH_ERROR = 6 * UNIT
TABLE_BITS = 80

_TANH_STEPS, _TANH_REACH = 128, 20
# For each tabled function: its table's ends, the entries in each unit, and the Taylor terms in each entry.
_TABLES = {
    "exp": (-0.375, 0.375, 64, 7),
    "sin": (-3.25, 3.25, 8, 9),
    "cos": (-3.25, 3.25, 8, 9),
    "log": (0.5, 1, 64, 9),
    "atan": (-1, 1, 32, 9),
    "erf": (-6, 6, 8, 11),
}
_TABLE_ERROR = 8 * UNIT
LN2 = 0.6931471805599453
_LEAST_EXP, _MOST_EXP = -300, 710


@cache
def _threads(with_scipy: bool) -> ThreadpoolController:
    """It knows only the libraries that are loaded when it is made."""
    return ThreadpoolController()


@contextmanager
def float_work() -> Iterator[None]:
    """Overflow and NaN are expected, and read as "no bound". The matrices are small, so threads only cost time."""
    with np.errstate(all="ignore"), _threads("scipy.linalg" in sys.modules).limit(limits=1, user_api="blas"):
        yield


def float_above(value: arb, floor: float = TINY) -> float:
    """A double at least |value|. Arb's own conversion may round down."""
    return float(value.abs_upper()) * (1 + 4 * UNIT) + floor if value.is_finite() else math.inf


@cache
def _tanh_table() -> Floats:
    with precision(TABLE_BITS):
        half = np.array([float(arb(step / _TANH_STEPS).tanh()) for step in range(_TANH_STEPS * _TANH_REACH + 1)])
    return np.concatenate([-half[:0:-1], half])


def tanh(points: Floats) -> Floats:
    """Within TANH_ERROR of the truth: a table, a short series, and the addition formula."""
    offset = points.clip(-_TANH_REACH, _TANH_REACH)
    offset *= _TANH_STEPS
    work = np.rint(offset)
    offset -= work
    work += _TANH_STEPS * _TANH_REACH
    nearest = _tanh_table().take(work.astype(np.intp), mode="clip")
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


@cache
def _table(name: str) -> Floats:
    """Row j holds the Taylor coefficients of order j, in units of the step. Arb checks the table's error."""
    low, high, steps, terms = _TABLES[name]
    rows, worst = [], arb(0)
    with precision(TABLE_BITS, terms + 1):
        for step in range(int(low * steps), int(high * steps) + 1):
            at_centre, nearby = (
                series_terms(getattr(arb_series([arb(step / steps, reach / steps), 1 / steps]), name)())
                for reach in (0, 0.5)
            )
            # Lagrange's remainder, and for each term Horner's rule and the coefficient's own rounding.
            missed = abs(nearby[terms]) / 2**terms
            for order, term in enumerate(at_centre[:terms]):
                missed += (abs(term) * ((2 * order + 3) * UNIT) + term.rad()) / 2**order
            worst = worst.max(missed)
            rows.append(list(map(float, at_centre[:terms])))
    if not worst <= _TABLE_ERROR:
        raise ArithmeticError(f"the table of {name} is too coarse")
    return np.array(rows).T.copy()


def _tabled(name: str, points: Floats) -> Floats:
    """Within _TABLE_ERROR of the function at the points, once those are clipped to the table."""
    low, high, steps, _ = _TABLES[name]
    offset = points.clip(low, high) * steps
    nearest = np.rint(offset)
    offset -= nearest
    places = (nearest - low * steps).astype(np.intp)
    *lower, total = _table(name).take(places, axis=1, mode="clip")
    for row in reversed(lower):
        total *= offset
        total += row
    return np.asarray(total)


def _exp(points: Floats) -> Floats:
    clipped = points.clip(_LEAST_EXP, _MOST_EXP)
    doublings = np.rint(clipped * (1 / LN2))
    return np.asarray(np.ldexp(_tabled("exp", clipped - doublings * LN2), doublings.astype(np.intc)))


def _wave(name: str, points: Floats) -> Floats:
    return _tabled(name, points - np.rint(points * (1 / math.tau)) * math.tau)


def _log(points: Floats) -> Floats:
    mantissas, exponents = np.frexp(points)
    return np.where((points > 0) & (points < np.inf), _tabled("log", mantissas) + exponents * LN2, np.nan)


def _atan(points: Floats) -> Floats:
    far = np.abs(points) > 1
    near = _tabled("atan", np.where(far, 1 / points, points))
    return np.where(far, np.copysign(math.pi / 2, points) - near, near)


def _sech(points: Floats) -> Floats:
    decay = _exp(-np.abs(points))
    return 2 * decay / (1 + decay * decay)


def _exp_error(operand: Floats, value: Floats) -> Floats:
    return np.asarray((20 + 4 * np.minimum(operand, _MOST_EXP)) * UNIT * value + TINY)


def _through_arb(name: str, points: Floats) -> Floats:
    def nearest(point: float) -> float:
        found = in_arb(name)(arb(point))
        return float(found) if found.rad() <= UNIT * (1 + found.abs_lower() / 2) else math.nan

    with precision(TABLE_BITS):
        return np.asarray(np.vectorize(nearest, otypes=[float])(points))


# A quick routine, and its error from bounds on |x| and |g(x)|. A primitive that has none goes through Arb.
_ROUTINES: dict[str, tuple[Callable[[Floats], Floats], Callable[[Floats, Floats], Floats | float]]] = {
    "tanh": (tanh, lambda operand, value: TANH_ERROR),
    "exp": (_exp, _exp_error),
    "sech": (_sech, _exp_error),
    "sin": (partial(_wave, "sin"), lambda operand, value: _TABLE_ERROR + 8 * UNIT * operand),
    "cos": (partial(_wave, "cos"), lambda operand, value: _TABLE_ERROR + 8 * UNIT * operand),
    "log": (_log, lambda operand, value: _TABLE_ERROR + 4 * UNIT * (1 + value)),
    "atan": (_atan, lambda operand, value: _TABLE_ERROR + 5 * UNIT),
    "erf": (partial(_tabled, "erf"), lambda operand, value: _TABLE_ERROR + UNIT),
}


def values(name: str, points: Floats) -> Floats:
    """A primitive at an array of points, within `error` of the truth, or NaN."""
    return _ROUTINES[name][0](points) if name in _ROUTINES else _through_arb(name, points)


def error(name: str, operand: Floats, value: Floats) -> Floats | float:
    """How far `values` can be from the truth, given bounds on the sizes of the operand and of the value."""
    return _ROUTINES[name][1](operand, value) if name in _ROUTINES else 2 * UNIT * (1 + value)
