"""Sound interval operations on mpmath's raw floats. No other module imports mpmath.

Contract: each result contains the true value for every choice of points in the operands.
mpmath's own exp, ln and gamma intervals do not keep it, so those are rebuilt here with a margin.
They and π fill caches inside mpmath, so threads take turns at them.
"""

from collections.abc import Callable
from fractions import Fraction

from mpmath import libmp

from tanhbound.arithmetic.turns import turn

Float = tuple[int, int, int, int]
Ends = tuple[Float, Float]

_DOWN, _UP = libmp.round_floor, libmp.round_ceiling
_GUARD_BITS = 32
_MARGIN_BITS = 8

multiply: Callable[[Ends, Ends, int], Ends] = libmp.mpi_mul
compare: Callable[[Float, Float], int] = libmp.mpf_cmp


class IndeterminateError(ArithmeticError):
    """The operand's enclosure reaches outside the operation's domain."""


def rational(value: int | Fraction, bits: int) -> Ends:
    top, bottom = value.numerator, value.denominator
    low = libmp.from_int(top, bits, _DOWN)
    numerator = low, low if top.bit_length() <= bits else libmp.from_int(top, bits, _UP)
    return numerator if bottom == 1 else divide(numerator, rational(bottom, bits), bits)


def dyadic(mantissa: int, exponent: int) -> Float:
    value: Float = libmp.from_man_exp(mantissa, exponent)
    return value


def mantissa_and_exponent(value: Float) -> tuple[int, int]:
    negative, mantissa, exponent, _ = value
    return int(-mantissa if negative else mantissa), int(exponent)


def magnitude(value: Float) -> int:
    """The least n with |value| < 2^n, or 0 for zero."""
    return int(value[2] + value[3])


def ceiling(value: Float) -> int:
    return int(libmp.to_int(value, _UP))


def _is_positive(value: Float) -> bool:
    return not value[0] and bool(value[1])


def add(first: Ends, second: Ends, bits: int) -> Ends:
    # mpmath treats a far smaller term as infinitesimal, which is wrong beside one longer than the precision.
    ends: Ends = libmp.mpi_add(libmp.mpi_pos(first, bits), libmp.mpi_pos(second, bits), bits)
    return ends


def subtract(first: Ends, second: Ends, bits: int) -> Ends:
    return add(first, negate(second, bits), bits)


def negate(operand: Ends, bits: int) -> Ends:
    return libmp.mpf_neg(operand[1]), libmp.mpf_neg(operand[0])


def divide(top: Ends, bottom: Ends, bits: int) -> Ends:
    if not (_is_positive(bottom[0]) or bottom[1][0]):
        raise IndeterminateError("division by a number that may be zero")
    ends: Ends = libmp.mpi_div(top, bottom, bits)
    return ends


def power(base: Ends, exponent: int, bits: int) -> Ends:
    ends: Ends = libmp.mpi_pow_int(base, exponent, bits)
    return ends


def sqrt(operand: Ends, bits: int) -> Ends:
    if operand[0][0]:
        raise IndeterminateError("the square root of a number that may be negative")
    ends: Ends = libmp.mpi_sqrt(operand, bits)
    return ends


def larger(first: Ends, second: Ends, bits: int) -> Ends:
    low = first[0] if compare(first[0], second[0]) >= 0 else second[0]
    return low, first[1] if compare(first[1], second[1]) >= 0 else second[1]


def _widened(low: Float, high: Float, bits: int) -> Ends:
    below, above = (libmp.mpf_shift(libmp.mpf_abs(end), -bits - _MARGIN_BITS) for end in (low, high))
    return add((low, high), (libmp.mpf_neg(below), above), bits)


def _increasing(function: Callable[[Float, int], Float], operand: Ends, bits: int) -> Ends:
    # mpmath loses accuracy on an argument that is longer than the working precision.
    low, high = libmp.mpi_pos(operand, bits)
    with turn():
        return _widened(function(low, bits + _GUARD_BITS), function(high, bits + _GUARD_BITS), bits)


def exp(operand: Ends, bits: int) -> Ends:
    return _increasing(libmp.mpf_exp, operand, bits)


def ln(operand: Ends, bits: int) -> Ends:
    if not _is_positive(operand[0]):
        raise IndeterminateError("the logarithm of a number that may not be positive")
    return _increasing(libmp.mpf_log, operand, bits)


def pi(bits: int) -> Ends:
    with turn():
        value = libmp.mpf_pi(bits + _GUARD_BITS)
    return _widened(value, value, bits)


def factorial(count: int, bits: int) -> Ends:
    with turn():
        value = libmp.mpf_gamma(libmp.from_int(count + 1), bits + _GUARD_BITS)
    return _widened(value, value, bits)
