"""`Slab`: polynomials on a grid of cells, and the functions that they stand for, which are C¹ across its cuts."""

from __future__ import annotations

from collections.abc import Collection, Sequence
from functools import cache
from itertools import product
from typing import NamedTuple

import numpy as np

from tanhbound.arithmetic.arrays import Floats
from tanhbound.arithmetic.elementary import SAFETY, UNIT
from tanhbound.polynomials.chebyshev import differentiated
from tanhbound.polynomials.enclosure import Enclosure
from tanhbound.proofs.numbers.pieces import Frame, Pieces
from tanhbound.theory.counts import MultiIndex

# Bounds on the Chebyshev coefficients of the cubics that have a unit value, or a unit slope, at −1, and are flat at 1.
_FOR_A_VALUE, _FOR_A_SLOPE = np.array([8, 9, 0, 1]) / 16, np.array([2, 1, 2, 1]) / 16


class Slab(NamedTuple):
    """`cuts` has the ends of the cells along each axis, in the unit interval. Each cell must be dyadic.

    `centres` and `margins` hold p and w. Their axes are the unknown, the cell along each axis, and then the degrees.
    """

    cuts: tuple[Floats, ...]
    centres: Floats
    margins: Floats


def cells_of(cuts: Sequence[Floats]) -> Pieces:
    centres, halves = ([join(each[1:], each[:-1]) / 2 for each in cuts] for join in (np.add, np.subtract))
    cells = Pieces(*(np.array(list(product(*each))) for each in (centres, halves)))
    if not (
        (np.frexp(cells.half)[0] == 0.5)
        & (cells.centre % (2 * cells.half) == cells.half)
        & (cells.centre < 1)
        & (cells.centre > 0)
    ).all():
        raise ValueError("a cell is not dyadic")
    return cells


def _joining_errors(series: Floats, cuts: Sequence[Floats], periodic: Collection[int]) -> Floats:
    """Bounds on the coefficients of corrections that make it exactly C¹ across each cut, one axis after another.

    Each cell gets cubics that mend the value and the slope at its lower end, and leave its upper end alone.
    """
    dimension, errors = len(cuts), np.zeros(series.shape)
    for axis in (axis for axis in range(dimension) if len(cuts[axis]) > 2 or axis in periodic):
        own, bounds = (np.moveaxis(each, (axis, dimension + axis), (-2, -1)) for each in (series, errors))
        degrees, widths = np.arange(own.shape[-1]), np.diff(cuts[axis])
        uncertain = bounds + (len(degrees) + 2) * UNIT * abs(own)
        is_cut = (np.arange(len(widths)) > 0) | (axis in periodic)
        for order, cubic in enumerate((_FOR_A_VALUE, _FOR_A_SLOPE)):
            weights, stretch = degrees ** (2 * order), (widths / np.roll(widths, 1)) ** order
            before, here = np.roll(own @ weights, 1, -1) * stretch, own @ (weights * (-1) ** (degrees + order))
            jumps = abs(before - here) + np.roll(uncertain @ weights, 1, -1) * stretch + uncertain @ weights
            bounds[..., : len(cubic)] += (jumps * is_cut * SAFETY)[..., None] * cubic
    return errors


class Glued:
    """One function of a slab, with its corrections."""

    def __init__(self, series: Floats, cuts: Sequence[Floats], periodic: Collection[int], frame: Frame) -> None:
        shape = (-1, *series.shape[len(cuts) :])
        self.series, self._errors = series.reshape(shape), _joining_errors(series, cuts, periodic).reshape(shape)
        self._half_widths = cells_of(cuts).half * frame.sides
        self.derivative = cache(self._derivative)

    def _derivative(self, index: MultiIndex) -> Enclosure:
        """Along the box's own inputs."""
        series, rounding = differentiated(self.series, self._errors, np.zeros(1), index)
        stretch = 1 / np.repeat(self._half_widths, index, axis=1).prod(axis=1)
        return Enclosure.of(series, rounding).scaled(stretch, 4 * sum(index) * UNIT * stretch)
