"""Formulas on arrays of float64 intervals, rounded outward. NaN at either end means "unknown"."""

from __future__ import annotations

import math
from fractions import Fraction
from functools import lru_cache

import numpy as np

from tanhbound.formulas.arrays import Floats, floats
from tanhbound.formulas.evaluation import Algebra
from tanhbound.formulas.tree import Node
from tanhbound.proofs import elementary
from tanhbound.proofs.elementary import SAFETY, TANH_ERROR, TINY, UNIT

_LARGEST_EXP, _LARGEST_ARGUMENT = 700.0, 1e300


class FloatInterval:
    __slots__ = ("high", "low")

    def __init__(self, low: Floats, high: Floats) -> None:
        self.low, self.high = low, high

    def __add__(self, other: FloatInterval) -> FloatInterval:
        return outward(self.low + other.low, self.high + other.high)

    def __neg__(self) -> FloatInterval:
        return FloatInterval(-self.high, -self.low)

    def __mul__(self, other: FloatInterval) -> FloatInterval:
        first, second, third, fourth = (
            mine * theirs for mine in (self.low, self.high) for theirs in (other.low, other.high)
        )
        low = np.minimum(np.minimum(first, second), np.minimum(third, fourth))
        return outward(low, np.maximum(np.maximum(first, second), np.maximum(third, fourth)))

    def largest_size(self) -> Floats:
        size = np.maximum(-self.low, self.high)
        return np.where(np.isnan(size), np.inf, size)

    def smallest_size(self) -> Floats:
        return np.fmax(np.maximum(self.low, -self.high), 0)

    def middle_and_radius(self) -> tuple[Floats, Floats]:
        middle = (self.low + self.high) / 2
        return middle, np.maximum(self.high - middle, middle - self.low) * SAFETY


def outward(low: Floats, high: Floats) -> FloatInterval:
    """Widens two ends that each came of one rounded operation."""
    return FloatInterval(low - (np.abs(low) * (2 * UNIT) + TINY), high + (np.abs(high) * (2 * UNIT) + TINY))


def around(middle: Floats, radius: Floats | float) -> FloatInterval:
    return outward(middle - radius, middle + radius)


@lru_cache(maxsize=1024)
def _number(value: Fraction) -> FloatInterval:
    nearest = floats(np.array([value], object)).reshape(())
    return FloatInterval(nearest, nearest) if nearest.item() == value else outward(nearest, nearest)


def _at_points(name: str, points: Floats) -> FloatInterval:
    known = ~np.isnan(points)
    values, errors = elementary.with_error(
        name, np.where(known, points, 0.5).clip(-_LARGEST_ARGUMENT, _LARGEST_ARGUMENT)
    )
    # Past the largest argument, erf and atan are within TINY of their limits.
    return around(np.where(known, values, np.nan), errors + TINY)


def _increasing(name: str, low: Floats, high: Floats) -> FloatInterval:
    both = _at_points(name, np.stack(np.broadcast_arrays(low, high)))
    return FloatInterval(both.low[0], both.high[1])


def _exp(value: FloatInterval) -> FloatInterval:
    # Below the clip, exp is less than the TINY by which the lower end is widened.
    result = _increasing("exp", *(np.clip(end, -_LARGEST_EXP / 2, _LARGEST_EXP) for end in (value.low, value.high)))
    return FloatInterval(np.maximum(result.low, 0), np.where(value.high > _LARGEST_EXP, np.inf, result.high))


def _log(value: FloatInterval) -> FloatInterval:
    usable = [(end > 0) & (end < np.inf) for end in (value.low, value.high)]
    (low, low_exponent), (high, high_exponent) = (
        np.frexp(np.where(ok, end, 1.0)) for ok, end in zip(usable, (value.low, value.high), strict=True)
    )
    ln2 = _at_points("log", np.array(2.0))
    shifts = [FloatInterval(each * 1.0, each * 1.0) * ln2 for each in (low_exponent, high_exponent)]
    result = _increasing("log", low, high) + FloatInterval(shifts[0].low, shifts[1].high)
    return FloatInterval(np.where(usable[0], result.low, -np.inf), np.where(usable[1], result.high, np.inf))


def _reciprocal(value: FloatInterval) -> FloatInterval:
    signed = (value.low > 0) | (value.high < 0)
    return outward(np.where(signed, 1 / value.high, np.nan), np.where(signed, 1 / value.low, np.nan))


def _not_negative(value: FloatInterval) -> FloatInterval:
    return FloatInterval(np.maximum(value.low, 0), np.maximum(value.high, 0))


def _size_power(size: FloatInterval, exponent: Fraction) -> FloatInterval:
    if exponent < 0:
        return _reciprocal(_size_power(size, -exponent))
    if exponent.denominator > 2:
        return _exp(_log(size) * _number(exponent))
    if exponent.denominator == 2:
        size = _not_negative(outward(np.sqrt(size.low), np.sqrt(size.high)))
    result = size if exponent else _number(Fraction(1))
    for bit in f"{exponent.numerator:b}"[1:]:
        for factor in (result, size)[: 1 + (bit == "1")]:
            result = _not_negative(outward(result.low * factor.low, result.high * factor.high))
    return result


def _two_sided_power(value: FloatInterval, exponent: Fraction, left: Fraction | int) -> FloatInterval:
    """u^p for u > 0, and left·|u|^p for u < 0."""
    if left == 1:
        return _size_power(FloatInterval(value.smallest_size(), value.largest_size()), exponent)
    above = _size_power(_not_negative(value), exponent)
    below = -_size_power(_not_negative(-value), exponent) if left else _number(Fraction(0))
    # Comparisons with NaN are false, so an unknown operand takes the hull of both sides.
    positive, negative = value.low > 0, value.high < 0
    return FloatInterval(
        np.where(positive, above.low, np.where(negative, below.low, np.minimum(above.low, below.low))),
        np.where(positive, above.high, np.where(negative, below.high, np.maximum(above.high, below.high))),
    )


def tanh(value: FloatInterval) -> FloatInterval:
    low, high = elementary.tanh(np.array([value.low, value.high], float))
    return outward(low - TANH_ERROR, high + TANH_ERROR)


def _apply(node: Node, value: FloatInterval) -> FloatInterval:
    match node.operation:
        case "power" if node.numbers[0].denominator > 1:
            return _size_power(_not_negative(value), node.numbers[0])
        case "power":
            return _two_sided_power(value, node.numbers[0], -1 if node.numbers[0] % 2 else 1)
        case "kink":
            return _two_sided_power(value, *node.numbers)
        case "jump":
            zero = np.where((value.low > 0) | (value.high < 0), 0.0, np.nan)
            return FloatInterval(zero, zero)
        case "exp" | "log" | "tanh":
            return {"exp": _exp, "log": _log, "tanh": tanh}[node.operation](value)
        case "sech":
            decay = _exp(FloatInterval(-value.largest_size(), -value.smallest_size()))
            return (decay + decay) * _reciprocal(_number(Fraction(1)) + decay * decay)
        case "sin" | "cos":
            middle, radius = value.middle_and_radius()
            wave = _at_points(node.operation, middle) + FloatInterval(-radius, radius)
            sound = np.abs(middle) < _LARGEST_ARGUMENT
            return FloatInterval(np.where(sound, np.fmax(wave.low, -1), -1), np.where(sound, np.fmin(wave.high, 1), 1))
    return _increasing(node.operation, value.low, value.high)


FLOAT_INTERVALS = Algebra(_number, lambda: around(np.array(math.pi), 0.0), _apply)
