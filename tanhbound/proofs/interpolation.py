"""Enclosures of an analytic function and its derivatives, from its values at Chebyshev nodes."""

from __future__ import annotations

from collections.abc import Sequence
from itertools import product
from typing import NamedTuple

import numpy as np
from flint import arb

from tanhbound.formulas import tree
from tanhbound.formulas.arrays import Array, Floats
from tanhbound.formulas.balls import precision
from tanhbound.formulas.tree import Node
from tanhbound.proofs import chebyshev
from tanhbound.proofs.ball_arrays import BALL_ARRAYS
from tanhbound.proofs.chebyshev import Chebyshev
from tanhbound.proofs.elementary import SAFETY, TINY, UNIT, float_above
from tanhbound.proofs.enclosure import Enclosure
from tanhbound.proofs.float_values import FLOAT_VALUES
from tanhbound.proofs.pieces import Frame, Pieces
from tanhbound.theory.counts import MultiIndex

# High derivatives multiply coefficients by so much that TINY would swamp them.
SMALLEST = 2.0**-1000
# Numbers in one node's value at a time: few enough floats to stay in the cache, and few enough balls to be quick.
_FLOAT_CHUNK, _BALL_CHUNK, _LEAST_COLUMNS = 24_000, 10_000, 16


def tail(exponents: Array, count: int, index: MultiIndex) -> Floats:
    """Bounds a derivative of the interpolation error on [−1, 1]^d, where 2^exponent bounds the function's bent part."""
    share, exponent = chebyshev.tail(count, index)
    return np.asarray(np.ldexp(share, np.clip(exponents + exponent, -1000, 2000).astype(np.intc)))


class Interpolant(NamedTuple):
    """A function that on each piece's polydisc is analytic, and within 2^exponent of an affine function.

    `series` is within `errors` of the coefficients of a polynomial that at each node is within `noise` of it.
    """

    half_widths: Floats
    series: Floats
    errors: Floats
    noise: Floats
    exponents: Array

    def _stretch(self, index: MultiIndex) -> Floats:
        """What this derivative gains from [−1, 1]^d to each piece."""
        gain = np.ones(len(self.half_widths))
        for axis, order in enumerate(index):
            for _ in range(order):
                gain = gain / self.half_widths[:, axis]
                gain[gain < SMALLEST] = np.nan  # Underflow would lose its accuracy.
        return gain

    def enclosure(self, index: MultiIndex) -> Enclosure:
        stretch = self._stretch(index)
        series, rounding = chebyshev.differentiated(self.series, self.errors, self.noise, index)
        remainder = (rounding + tail(self.exponents, self.series.shape[1], index)) * stretch * SAFETY + TINY
        return Enclosure(Chebyshev(series * stretch.reshape(-1, *(1,) * len(index))), remainder, rounding * stretch)


def _widest(roots: Sequence[Node]) -> int:
    return max(node.size for node in tree.in_order(*roots))


def float_values(roots: Sequence[Node], frame: Frame, pieces: Pieces, count: int) -> Floats:
    """`FLOAT_VALUES` of each root on each piece's tensor grid of nodes."""
    dimension, grid = frame.dimension, (len(pieces.half), *(count,) * frame.dimension)
    lines = frame.points(pieces.centre + pieces.half * chebyshev.nodes(count)[:, None, None])
    points = np.empty((dimension, *grid))
    for axis in range(dimension):
        points[axis] = lines[:, :, axis].T.reshape(-1, *(count if each == axis else 1 for each in range(dimension)))
    points = points.reshape(dimension, 1, -1)
    values, columns = np.empty((len(roots), points.shape[2])), max(_LEAST_COLUMNS, _FLOAT_CHUNK // _widest(roots))
    for first in range(0, points.shape[2], columns):
        chunk = slice(first, first + columns)
        for place, found in enumerate(FLOAT_VALUES.evaluate_all(roots, list(points[:, :, chunk]))):
            values[place, chunk] = found[0]
    return values.reshape(len(roots), *grid)


def ball_series(root: Node, frame: Frame, piece: Pieces, count: int) -> Array:
    """Balls that hold the coefficients of the root's interpolant on one piece, at Arb's current precision."""
    lines = piece.centre.T.astype(object) + piece.half.T.astype(object) * chebyshev.ball_nodes(count)
    points = np.array(list(product(*frame.coordinates(lines.T).T)), object).T[:, None]
    values, columns = np.empty(points.shape[2], object), max(1, _BALL_CHUNK // _widest([root]))
    for first in range(0, len(values), columns):
        chunk = slice(first, first + columns)
        values[chunk] = BALL_ARRAYS.evaluate(root, list(points[:, :, chunk]))[0]
    return chebyshev.ball_coefficients(values.reshape((count,) * frame.dimension))


def as_floats(series: Array, unit: int) -> tuple[Floats, Floats]:
    """Balls in units of 2^unit, as one piece's coefficients and a bound on the error of each."""
    with precision(128):
        scaled = series * arb((1, -unit))
    middles = scaled.astype(float)
    radii = np.array([float_above(each.rad(), SMALLEST) for each in scaled.ravel()]).reshape(scaled.shape)
    return middles[None], ((radii + np.abs(middles) * (2 * UNIT)) * SAFETY)[None]
