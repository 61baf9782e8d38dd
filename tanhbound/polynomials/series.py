"""A function's Chebyshev series on a whole box, and what cutting it at a total degree costs."""

from __future__ import annotations

import math
from collections.abc import Iterator, Mapping, Sequence
from itertools import accumulate
from typing import NamedTuple

import numpy as np
from flint import arb, fmpq

from tanhbound.arithmetic.arrays import Array, elementwise
from tanhbound.arithmetic.balls import exact_real, precision
from tanhbound.arithmetic.real import Real
from tanhbound.deadlines import check_time
from tanhbound.theory.counts import MultiIndex
from tanhbound.theory.polynomials import chebyshev_peak

_SUMMING_BITS = 64
# A series serves the orders s at which what it cuts off is this many times its own remainder.
_NEGLIGIBLE = 128


class SeriesAxis(NamedTuple):
    """The series has the variable y in [−1, 1] along this axis of the box, whose side is twice `half`."""

    axis: int
    half: fmpq


def _weighted(values: Array, index: MultiIndex) -> Array:
    """Each entry α times Π T_{α_i}^(β_i)(1), the most that this derivative of T_α can be."""
    for axis, order in enumerate(index):
        if order:
            peaks = np.array([chebyshev_peak(degree, order) for degree in range(values.shape[axis])], object)
            values = np.moveaxis(np.moveaxis(values, axis, -1) * peaks, -1, axis)
    return values


class ChebyshevSeries:
    """A polynomial Σ c_α T_α(y) that stands close to a target. The target does not depend on the other axes.

    `coefficients` is an array of balls with one dimension for each of `axes`. `remainders` has an entry for each
    derivative β that the norm measures: a bound on D^β, along y, of the target less that polynomial.
    """

    def __init__(self, coefficients: Array, axes: Sequence[SeriesAxis], remainders: Mapping[MultiIndex, arb]) -> None:
        self.coefficients, self.axes = coefficients, tuple(axes)
        sizes = elementwise(lambda each: each.mid().abs_upper())(coefficients)
        noise = max(each.rad() for each in coefficients.flat)
        degrees = np.indices(coefficients.shape).sum(axis=0).ravel()
        by_degree = np.argsort(degrees)
        starts = np.searchsorted(degrees[by_degree], np.arange(degrees.max() + 1))
        errors = []
        with precision(_SUMMING_BITS):
            for index, remainder in remainders.items():
                check_time()
                peaks = (
                    sum(chebyshev_peak(degree, order) for degree in range(count))
                    for order, count in zip(index, coefficients.shape, strict=True)
                )
                sums = np.add.reduceat(_weighted(sizes, index).ravel()[by_degree], starts)
                tails = accumulate(sums[::-1], initial=remainder + noise * math.prod(peaks))
                stretch = 1 / math.prod(axis.half**order for axis, order in zip(axes, index, strict=True))
                errors.append([(tail * stretch).upper() for tail in tails][::-1])
        self._errors = [max(column) for column in zip(*errors, strict=True)]

    @property
    def full_order(self) -> int:
        """The least s at which nothing is cut off."""
        return len(self._errors) - 1

    @property
    def sharp_order(self) -> int:
        """The last s at which a longer series could gain almost nothing."""
        return sum(1 for error in self._errors[1:] if error > _NEGLIGIBLE * self._errors[-1])

    def error(self, smoothness: int) -> Real:
        """Bounds the W^{k,∞} distance, on the box itself, from the target to the sum of `terms(smoothness)`."""
        return exact_real(self._errors[min(smoothness, self.full_order)])

    def terms(self, smoothness: int, dimension: int) -> Iterator[tuple[MultiIndex, fmpq]]:
        """Each α of total degree below s, as a multi-index of the whole box, with the middle of its coefficient."""
        for own, value in np.ndenumerate(self.coefficients):
            if sum(own) < smoothness:
                degrees = {axis.axis: degree for axis, degree in zip(self.axes, own, strict=True)}
                yield tuple(degrees.get(axis, 0) for axis in range(dimension)), value.mid().fmpq()
