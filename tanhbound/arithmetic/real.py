"""`Real`: a real number that can be enclosed to any precision, and is exact when that matters.

A `Real` remembers how it was made. Comparisons and printing ask for a short enclosure first, then
for the exact fraction or a longer enclosure. There is no global precision, and no `<`: an undecided
comparison must not pass for an answer.
"""

from __future__ import annotations

import math
import operator
from collections.abc import Callable, Iterable, Iterator
from fractions import Fraction
from functools import lru_cache, partial, reduce
from typing import Any

from tanhbound import limits
from tanhbound.arithmetic import enclosures
from tanhbound.arithmetic.decimals import Rounded
from tanhbound.arithmetic.enclosures import Ends, IndeterminateError, compare
from tanhbound.arithmetic.formatting import formatted

START_BITS = 88
_MOST_BITS = 4096
# A fraction this many times longer than an enclosure costs about as much to compute.
_EXACT_BITS_PER_BIT = 64
_SMALL, _SMALL_FACTORIAL = 1024, 256
_IRRATIONAL = math.inf


def _precisions(first: int, second: int = 0) -> Iterator[int]:
    yield first
    bits = max(second, 4 * first if first < _MOST_BITS else first + START_BITS)
    yield bits
    while bits < _MOST_BITS:
        bits *= 4
        yield bits


class Real:
    """An immutable real number. Make one with `real`, and combine them with + − × ÷ and powers."""

    __slots__ = ("_bits", "_enclose", "_ends", "_height", "_operands", "_solve")
    _ends: Ends

    def __init__(
        self,
        enclose: Callable[..., Ends],
        operands: tuple[Real, ...] = (),
        solve: Callable[..., int | Fraction] | None = None,
        height: float = _IRRATIONAL,
    ) -> None:
        """`enclose` maps the operands' ends and a precision to ends; `solve` maps their exact values
        to this one, whose numerator and denominator have about `height` bits."""
        self._enclose, self._operands, self._solve, self._height = enclose, operands, solve, height
        self._bits = 0

    def _ends_at(self, bits: int) -> Ends:
        if self._bits < bits:
            operands = []
            for operand in self._operands:  # A comprehension would double the depth of the stack.
                operands.append(operand._ends_at(bits))
            self._ends, self._bits = self._enclose(*operands, bits), bits
        return self._ends

    def ends(self, bits: int = START_BITS) -> Ends:
        """Binary floats on either side of the value, computed with at least `bits` bits."""
        try:
            return self._ends if self._bits >= bits else self._ends_at(bits)
        except IndeterminateError:
            if bits >= _MOST_BITS:
                raise
            return self.ends(4 * bits)

    def _fraction(self) -> Fraction:
        assert self._solve is not None
        return Fraction(self._solve(*map(Real._fraction, self._operands)))

    def exact(self, bits: int = _MOST_BITS) -> Fraction | None:
        """The value as a fraction, if it is rational by construction and of a size to compute."""
        return self._fraction() if self._height <= _EXACT_BITS_PER_BIT * bits else None

    def compare(self, other: RealLike, bits: int = 0) -> int | None:
        """The sign of `self - other`, or None where the longest enclosures still overlap.

        `bits` is the precision to try second, for a caller who knows that the two may be very close.
        """
        other = real(other)
        if self._bits and other._bits and compare(self._ends[0], other._ends[1]) > 0:
            return 1  # Searches ask this of the same numbers again and again.
        for precision in _precisions(START_BITS, bits):
            (low, high), (other_low, other_high) = self.ends(precision), other.ends(precision)
            if compare(high, other_low) < 0:
                return -1
            if compare(low, other_high) > 0:
                return 1
            if self is other or low == high == other_low == other_high:
                return 0
            if max(self._height, other._height) <= _EXACT_BITS_PER_BIT * precision:
                mine, theirs = self._fraction(), other._fraction()
                return (mine > theirs) - (mine < theirs)
        return None

    def certainly_below(self, other: RealLike, bits: int = 0) -> bool:
        return self.compare(other, bits) == -1

    def certainly_at_most(self, other: RealLike, bits: int = 0) -> bool:
        return self.compare(other, bits) in (-1, 0)

    def certainly_above(self, other: RealLike) -> bool:
        return self.compare(other) == 1

    def magnitude(self) -> int:
        """An n with |value| < 2^n, close to the least."""
        return max((enclosures.magnitude(end) for end in self.ends() if end[1]), default=0)

    def ceiling(self) -> int:
        """An integer at least as large: the least one, unless a tie cannot be decided."""
        for precision in _precisions(max(START_BITS, self.magnitude() + START_BITS // 2)):
            low, high = map(enclosures.ceiling, self.ends(precision))
            if low == high:
                break
            if (exact := self.exact(precision)) is not None:
                return math.ceil(exact)
        return high

    def floor(self) -> int:
        """An integer at most as large: the greatest one, unless a tie cannot be decided."""
        return -(-self).ceiling()

    def upper_dyadic(self, bits: int = START_BITS) -> tuple[int, int]:
        """(m, e) with value ≤ m·2^e."""
        return enclosures.mantissa_and_exponent(self.ends(bits)[1])

    def log_estimate(self) -> float:
        """Roughly ln(value). It steers searches, and no guarantee may rest on it."""
        mantissa, exponent = self.upper_dyadic()
        return math.log(mantissa) + exponent * math.log(2) if mantissa > 0 else -math.inf

    def __float__(self) -> float:
        """A double at least as large, so that an upper bound stays one and never underflows to 0."""
        if self.magnitude() > 1024:
            return math.inf if self.upper_dyadic()[0] > 0 else math.nextafter(-math.inf, 0)
        mantissa, exponent = self.upper_dyadic()
        dropped = max(0, mantissa.bit_length() - 53, -1074 - exponent)
        try:
            return math.ldexp(-(-mantissa >> dropped), exponent + dropped)
        except OverflowError:
            return math.inf if mantissa > 0 else math.nextafter(-math.inf, 0)

    def __repr__(self) -> str:
        return f"Real(at most {self})"

    def to_digits(self, digits: int, upward: bool) -> Rounded:
        """A decimal of this many significant digits, at least this number if `upward`, and else at most it."""
        sign = self.compare(0)
        if sign is None:
            mantissa, exponent = (self if upward else -self).upper_dyadic()
            return ((1 if upward else -1) * mantissa * real(2) ** exponent).to_digits(digits, upward)
        if sign == 0:
            return Rounded(0, 0)
        size = _round_size(self if sign > 0 else -self, digits, upward == (sign > 0))
        return Rounded(sign * size.mantissa, size.exponent)

    def to_places(self, places: int, upward: bool) -> Rounded:
        """The same, with this many digits after the point."""
        if self.magnitude() > limits.DECIMAL_EXPONENT * math.ceil(math.log2(10)):
            raise OverflowError("this figure is too large to write out; use the format e or g")
        scaled = self * power_of_ten(places)
        return Rounded(scaled.ceiling() if upward else scaled.floor(), -places)

    def __format__(self, spec: str) -> str:
        """As for a float, but rounded in the safe direction."""
        return formatted(self, spec, "down" if isinstance(self, LowerBound) else "up")

    def __str__(self) -> str:
        return format(self, "")

    def __reduce__(self) -> tuple[Any, ...]:
        """The fraction, or else an enclosure long enough for any printing, as functions do not pickle."""
        exact = self.exact()
        return (_enclosed, (self.ends(_MOST_BITS),)) if exact is None else (real, (exact,))

    def as_lower_bound(self) -> Real:
        """The same number, which `float` and `format` round down."""
        return LowerBound(lambda ends, bits: ends, (self,), lambda value: value, self._height)

    def _combine(self, other: RealLike, enclose: Callable[..., Ends], solve: Callable[..., Fraction]) -> Real:
        other = real(other)
        return Real(enclose, (self, other), solve, self._height + other._height + 1)

    def __add__(self, other: RealLike) -> Real:
        return self._combine(other, enclosures.add, operator.add)

    def __sub__(self, other: RealLike) -> Real:
        return self._combine(other, enclosures.subtract, operator.sub)

    def __mul__(self, other: RealLike) -> Real:
        return self._combine(other, enclosures.multiply, operator.mul)

    def __truediv__(self, other: RealLike) -> Real:
        return self._combine(other, enclosures.divide, operator.truediv)

    __radd__, __rmul__ = __add__, __mul__

    def __rsub__(self, other: RealLike) -> Real:
        return real(other) - self

    def __rtruediv__(self, other: RealLike) -> Real:
        return real(other) / self

    def __neg__(self) -> Real:
        return Real(enclosures.negate, (self,), operator.neg, self._height)

    def __pow__(self, exponent: RealLike) -> Real:
        """Any base to a whole power, with 0⁰ = 1, or a positive base to any power."""
        if isinstance(exponent, Fraction) and exponent.denominator <= 2:
            return (self if exponent.denominator == 1 else self.sqrt()) ** exponent.numerator
        if not isinstance(exponent, int):
            return (self.ln() * exponent).exp()
        if exponent < 0:
            return ONE / self**-exponent
        if exponent <= 1:
            return self if exponent else ONE
        return Real(
            lambda base, bits: enclosures.power(base, exponent, bits),
            (self,),
            lambda base: base**exponent,
            self._height * min(exponent, 2**64),
        )

    def sqrt(self) -> Real:
        return Real(enclosures.sqrt, (self,))

    def exp(self) -> Real:
        return Real(enclosures.exp, (self,))

    def ln(self) -> Real:
        return Real(enclosures.ln, (self,))


class LowerBound(Real):
    """A figure that must not be overstated. Arithmetic on it gives a plain `Real`."""

    __slots__ = ()

    def __float__(self) -> float:
        """A double at most as large."""
        return 0.0 - float(-self)

    def __repr__(self) -> str:
        return f"Real(at least {self})"

    def __reduce__(self) -> tuple[Any, ...]:
        return Real.as_lower_bound, self._operands


def _enclosed(ends: Ends) -> Real:
    return Real(lambda bits: ends)


RealLike = Real | int | Fraction


def real(value: RealLike) -> Real:
    if isinstance(value, Real):
        return value
    return _small_integer(value) if type(value) is int and -_SMALL < value < _SMALL else _rational(value)


def _rational(value: int | Fraction) -> Real:
    height = max(value.numerator.bit_length(), value.denominator.bit_length())
    return Real(lambda bits: enclosures.rational(value, bits), (), lambda: value, height)


_small_integer = lru_cache(_SMALL)(_rational)


def dyadic(mantissa: int, exponent: int) -> Real:
    """mantissa·2^exponent, exactly, however large the exponent."""
    end = enclosures.dyadic(mantissa, exponent)
    height = mantissa.bit_length() + min(abs(exponent), 2**64) + 1
    return Real(lambda bits: (end, end), (), lambda: mantissa * Fraction(2) ** exponent, height)


def factorial(count: int) -> Real:
    if count <= _SMALL_FACTORIAL:
        return real(math.factorial(count))
    height = min(count, 2**64) * count.bit_length()

    def enclose(bits: int) -> Ends:
        # Stirling's series is slow at a precision near the length of the integer itself.
        if height <= _EXACT_BITS_PER_BIT * bits:
            return enclosures.rational(math.factorial(count), bits)
        return enclosures.factorial(count, bits)

    return Real(enclose, (), lambda: math.factorial(count), height)


def falling_factorial(top: int, length: int) -> Real:
    """top (top−1) … (top−length+1)."""
    if length * top.bit_length() <= 4 * _MOST_BITS:
        return real(math.perm(top, length))
    if length <= _SMALL_FACTORIAL:
        return math.prod((real(top - step) for step in range(length)), start=ONE)
    return factorial(top) / factorial(top - length)


def total(terms: Iterable[Real]) -> Real:
    """The sum of at least one term, as one step, so that a long sum is not a deep one."""
    operands = tuple(terms)

    def enclose(first: Ends, *rest: Any) -> Ends:
        for ends in rest[:-1]:
            first = enclosures.add(first, ends, rest[-1])
        return first

    return Real(enclose, operands, lambda *values: sum(values), sum(term._height + 1 for term in operands))


def _extreme(sign: int, first: Real, second: Real) -> Real:
    for upper, lower in ((first, second), (second, first)):
        if compare(upper.ends()[0], lower.ends()[1]) >= 0:
            return upper if sign > 0 else lower
    if sign < 0:
        return -_extreme(1, -first, -second)
    return Real(enclosures.larger, (first, second), max, max(first._height, second._height))


def largest(values: Iterable[RealLike]) -> Real:
    return reduce(partial(_extreme, 1), map(real, values))


def smallest(values: Iterable[RealLike]) -> Real:
    return reduce(partial(_extreme, -1), map(real, values))


ZERO, ONE = real(0), real(1)
PI = Real(enclosures.pi)
E = ONE.exp()


@lru_cache(maxsize=1024)
def power_of_ten(exponent: int) -> Real:
    return real(10) ** exponent


def _decade_estimate(size: Real) -> int:
    if abs(size.magnitude()) < 2**40:
        return math.floor(size.log_estimate() / math.log(10))
    return (size.ln() / real(10).ln()).floor()


def _round_size(size: Real, digits: int, upward: bool) -> Rounded:
    exponent = _decade_estimate(size) + 1 - digits
    for _ in range(3):  # The estimate may be one off, next to a power of ten.
        scaled = size * power_of_ten(-exponent)
        rounded = Rounded(scaled.ceiling() if upward else scaled.floor(), exponent)
        if 10 ** (digits - 1) <= rounded.mantissa <= 10**digits:
            break
        exponent += 1 if rounded.mantissa > 10**digits else -1
    return rounded
