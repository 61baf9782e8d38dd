"""Tensor Chebyshev polynomials on a box, with exact coefficients, and their graphs."""

from __future__ import annotations

import math
from fractions import Fraction
from functools import lru_cache

import numpy as np
from flint import fmpz_mat, fmpz_poly

from tanhbound.arithmetic.arrays import Array, Floats, elementwise, floats
from tanhbound.deadlines import check_time
from tanhbound.graph import tree, vectors
from tanhbound.graph.tree import Node
from tanhbound.theory.counts import MultiIndex
from tanhbound.theory.localised import Span

# Coefficients are kept to this many bits below the largest.
_KEPT_BITS = 96


@lru_cache(maxsize=64)
def _basis(position: Node, count: int) -> Node:
    """T_0, …, T_{count−1} of a node, by T_{i+j} = 2 T_i T_j − T_{j−i} with j − i either 0 or 1."""
    known = vectors.concat([tree.ONE, position])
    while known.size < count:
        degrees = range(known.size, min(count, 2 * known.size - 1))
        lower = vectors.pick(known, (degree // 2 for degree in degrees))
        upper = vectors.pick(known, (degree - degree // 2 for degree in degrees))
        difference = vectors.pick(known, (degree % 2 for degree in degrees))
        known = vectors.concat([known, tree.scaled(2, lower * upper) - difference])
    return vectors.pick(known, range(count))


def _twice_derivative(integers: Array) -> Array:
    """Along the first axis: T_n′ = 2n (T_{n−1} + T_{n−3} + …), in which T_0 counts half."""
    count = len(integers)
    sums = np.zeros((count + 1, *integers.shape[1:]), object)
    for degree in range(count - 1, 0, -1):
        sums[degree - 1] = sums[degree + 1] + 2 * degree * integers[degree]
    sums[1:] *= 2
    return sums[: max(1, count - 1)]


def _convolved(first: Array, second: Array) -> Array:
    """As one product in one variable, with rows so long that none runs into the next."""
    shape = tuple(one + other - 1 for one, other in zip(first.shape, second.shape, strict=True))

    def flattened(integers: Array) -> fmpz_poly:
        padded = np.zeros((len(integers), *shape[1:]), object)
        padded[tuple(map(slice, integers.shape))] = integers
        return fmpz_poly(padded.ravel().tolist())

    entries = list(map(int, (flattened(first) * flattened(second)).coeffs()))
    product = np.zeros(math.prod(shape), object)
    product[: len(entries)] = entries
    return product.reshape(shape)


@lru_cache(maxsize=8)
def _halving(count: int, sign: int) -> fmpz_mat:
    """Row j holds the Chebyshev coefficients of 2^count·T_j((z + sign)/2), by the three-term recurrence."""
    rows = np.zeros((count + 1, count + 2), object)
    rows[0, 0] = 2**count
    rows[1, :2] = sign * 2 ** (count - 1), 2 ** (count - 1)
    for degree in range(1, count - 1):
        row, doubled = rows[degree], np.zeros(count + 2, object)  # 2z·T_k = T_{k+1} + T_{|k−1|}.
        doubled[1:] += row[:-1]
        doubled[:-1] += row[1:]
        doubled[1] += row[0]
        rows[degree + 1] = doubled // 2 + sign * row - rows[degree - 1]  # Row j is a multiple of 2^(count − j).
    return fmpz_mat(rows[:count, :count].tolist())


class Polynomial:
    """unit · Σ integers[α] T_α(y), where y_i runs from −1 to 1 as input i runs over `spans[i]`.

    The unit is positive. Arithmetic is exact, and is between polynomials with the same spans.
    """

    def __init__(self, integers: Array, unit: Fraction, spans: tuple[Span, ...]) -> None:
        self.integers, self.unit, self.spans = integers, unit, spans

    @classmethod
    def near(cls, coefficients: Floats, spans: tuple[Span, ...]) -> Polynomial:
        """A polynomial whose coefficients are close to these, which must be finite."""
        exponent = math.frexp(np.abs(coefficients).max())[1] - _KEPT_BITS
        return cls(elementwise(int)(np.ldexp(coefficients, -exponent)), Fraction(2) ** exponent, spans)

    @property
    def degrees(self) -> tuple[int, ...]:
        return tuple(count - 1 for count in self.integers.shape)

    def coefficients(self) -> Array:
        return np.asarray(self.integers * np.array(self.unit, object))

    def rounded(self) -> Floats:
        return floats(self.coefficients())

    def size(self) -> Fraction:
        """The sum of the coefficients' sizes, which bounds it on the spans."""
        return int(np.abs(self.integers).sum()) * self.unit

    def constant(self, value: Fraction) -> Polynomial:
        """On the same spans."""
        return Polynomial(np.ones((1,) * len(self.spans), object), Fraction(1), self.spans).scaled(value)

    def coordinate(self, axis: int) -> Polynomial:
        """One input, on the same spans."""
        low, high = self.spans[axis]
        shape = [2 if each == axis else 1 for each in range(len(self.spans))]
        position = Polynomial(np.array([0, 1], object).reshape(shape), (high - low) / 2, self.spans)
        return position + self.constant((low + high) / 2)

    def scaled(self, factor: Fraction) -> Polynomial:
        return Polynomial(self.integers * factor.numerator, self.unit / factor.denominator, self.spans)

    def __add__(self, other: Polynomial) -> Polynomial:
        unit = Fraction(
            math.gcd(self.unit.numerator, other.unit.numerator), math.lcm(self.unit.denominator, other.unit.denominator)
        )
        total = np.zeros(np.maximum(self.integers.shape, other.integers.shape), object)
        for part in (self, other):
            total[tuple(map(slice, part.integers.shape))] += part.integers * int(part.unit / unit)
        return Polynomial(total, unit, self.spans)

    def __sub__(self, other: Polynomial) -> Polynomial:
        return self + other.scaled(Fraction(-1))

    def __mul__(self, other: Polynomial) -> Polynomial:
        """Along each axis 2 T_i T_j = T_{i+j} + T_{|i−j|}: a convolution with a mirrored factor, folded at degree 0."""
        check_time()
        smaller, larger = sorted((self.integers, other.integers), key=np.size)
        if not any(first > 1 and second > 1 for first, second in zip(smaller.shape, larger.shape, strict=True)):
            return Polynomial(smaller * larger, self.unit * other.unit, self.spans)
        mirrored = smaller
        for _ in self.spans:
            mirrored = np.moveaxis(np.concatenate([mirrored[:0:-1], 2 * mirrored[:1], mirrored[1:]]), 0, -1)
        product = _convolved(mirrored, larger)
        for count in smaller.shape:
            negative, product = product[: count - 1], product[count - 1 :]
            product[1:count] += negative[::-1]
            product = np.moveaxis(product, 0, -1)
        return Polynomial(product, self.unit * other.unit / 2 ** len(self.spans), self.spans)

    def shortened(self, allowed: Fraction) -> tuple[Polynomial, Fraction]:
        """One with fewer degrees and digits, and a bound on the distance to it. That is at most about `allowed`."""
        integers, share = self.integers, allowed / self.unit // (len(self.spans) + 1)
        for _ in self.spans:
            tails = np.cumsum(np.abs(integers).reshape(len(integers), -1).sum(axis=1)[::-1])
            integers = np.moveaxis(integers[: max(1, np.count_nonzero(tails > share))], 0, -1)
        shift = max(0, (share // integers.size).bit_length() - 1)
        kept = integers >> shift
        lost = np.abs(self.integers).sum() - np.abs(integers).sum() + (integers - (kept << shift)).sum()
        return Polynomial(kept, self.unit * 2**shift, self.spans), int(lost) * self.unit

    def at_end(self, axis: int, sign: int) -> Polynomial:
        """Its values where y is this sign along one axis, as a polynomial that is constant along it."""
        signs = np.array([sign**degree for degree in range(self.integers.shape[axis])], object)
        summed = (np.moveaxis(self.integers, axis, -1) * signs).sum(axis=-1, keepdims=True)
        return Polynomial(np.moveaxis(summed, -1, axis), self.unit, self.spans)

    def half(self, axis: int, sign: int) -> Polynomial:
        """The same function, on the upper half of one span if the sign is 1, and on the lower if it is −1."""
        lines, count = np.moveaxis(self.integers, axis, -1), self.integers.shape[axis]
        product = fmpz_mat(lines.reshape(-1, count).tolist()) * _halving(count, sign)
        integers = np.array(list(map(int, product.entries())), object).reshape(lines.shape)
        low, high = self.spans[axis]
        span = ((low + high) / 2, high) if sign > 0 else (low, (low + high) / 2)
        spans = (*self.spans[:axis], span, *self.spans[axis + 1 :])
        return Polynomial(np.moveaxis(integers, -1, axis), self.unit / 2**count, spans)

    def derivative(self, index: MultiIndex) -> Polynomial:
        """Along the inputs. As dy/dx is 2/side, each step takes twice the derivative along y, over the side."""
        integers, unit = self.integers, self.unit
        for axis, (order, (low, high)) in enumerate(zip(index, self.spans, strict=True)):
            for _ in range(order):
                integers = np.moveaxis(_twice_derivative(np.moveaxis(integers, axis, 0)), 0, axis)
                unit /= high - low
        return Polynomial(integers, unit, self.spans)

    def _basis(self, axis: int) -> Node:
        low, high = self.spans[axis]
        position = tree.combination([(2 / (high - low), tree.variable(axis)), ((low + high) / (low - high), tree.ONE)])
        return _basis(position, self.integers.shape[axis])

    def graph(self) -> Node:
        """A node of size 1 that equals it. One axis is summed at a time, the longest first."""
        *others, longest = np.argsort(self.integers.shape).tolist()
        exact, doubles = self.coefficients(), self.rounded()
        ordered = (doubles if (exact == doubles).all() else exact).transpose(*others, longest)
        sums = vectors.dense(self._basis(longest), ordered.reshape(-1, ordered.shape[-1]))
        for axis in reversed(others):
            count = self.integers.shape[axis]
            groups = sums.size // count
            terms = sums * vectors.pick(self._basis(axis), list(range(count)) * groups)
            sums = vectors.dense(terms, np.repeat(np.eye(groups), count, axis=1))
        return sums
