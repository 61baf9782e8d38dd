"""Enclosures of an analytic function and its derivatives, from its values at Chebyshev nodes."""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from functools import lru_cache
from itertools import product
from typing import NamedTuple

import numpy as np
from flint import arb

from tanhbound.arithmetic.arrays import Array, Floats
from tanhbound.arithmetic.balls import precision
from tanhbound.arithmetic.elementary import SAFETY, TINY, UNIT, float_above
from tanhbound.graph import tree
from tanhbound.graph.rewriting import rebuilt
from tanhbound.graph.tree import Node
from tanhbound.polynomials import chebyshev, tails, transforms
from tanhbound.polynomials.chebyshev import Chebyshev
from tanhbound.polynomials.enclosure import Enclosure
from tanhbound.proofs.numbers.ball_arrays import BALL_ARRAYS
from tanhbound.proofs.numbers.float_values import FLOAT_VALUES
from tanhbound.proofs.numbers.pieces import Frame, Pieces
from tanhbound.theory.counts import MultiIndex

# High derivatives multiply coefficients by so much that TINY would swamp them.
SMALLEST = 2.0**-1000
# Numbers in one node's value at a time: few enough floats to stay in the cache, and few enough balls to be quick.
_FLOAT_CHUNK, _BALL_CHUNK, _LEAST_COLUMNS = 24_000, 10_000, 16


def _tail(exponents: Array, count: int, index: MultiIndex) -> Floats:
    """Bounds a derivative of the interpolation error on [−1, 1]^d, where 2^exponent bounds the function's bent part."""
    share, exponent = tails.tail(count, index)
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
        remainder = (rounding + _tail(self.exponents, self.series.shape[1], index)) * stretch * SAFETY + TINY
        return Enclosure(Chebyshev(series * stretch.reshape(-1, *(1,) * len(index))), remainder, rounding * stretch)


def _widest(roots: Sequence[Node]) -> int:
    return max(node.size for node in tree.in_order(*roots))


@lru_cache(maxsize=16)
def _along_lines(roots: tuple[Node, ...]) -> tuple[list[Node], list[Node]]:
    """The largest parts that depend on one input, and the roots with part j as their input j."""
    several = [node for node in tree.in_order(*roots) if len(node.axes) > 1]
    met = [*roots, *(operand for node in several for operand in node.operands)]
    parts = list(dict.fromkeys(node for node in met if len(node.axes) == 1))
    inputs = {part: tree.node("input", (), [place], size=part.size) for place, part in enumerate(parts)}
    return parts, [rebuilt(root, lambda node, _: inputs.get(node)) for root in roots]


def _in_chunks(roots: Sequence[Node], inputs: Callable[[slice], list[Floats]], columns: int) -> list[Floats]:
    values, step = (
        [np.empty((root.size, columns)) for root in roots],
        max(_LEAST_COLUMNS, _FLOAT_CHUNK // _widest(roots)),
    )
    for first in range(0, columns, step):
        chunk = slice(first, first + step)
        for whole, found in zip(values, FLOAT_VALUES.evaluate_all(roots, inputs(chunk)), strict=True):
            whole[:, chunk] = found
    return values


def float_values(roots: tuple[Node, ...], frame: Frame, pieces: Pieces, count: int) -> list[Floats]:
    """`FLOAT_VALUES` of each root on each piece's tensor grid of nodes.

    What depends on one input alone is evaluated once for each line of the grid.
    """
    dimension, grid = frame.dimension, (len(pieces.half), *(count,) * frame.dimension)
    units = pieces.centre[:, None] + pieces.half[:, None] * transforms.nodes(count)[:, None]
    lines = np.ascontiguousarray(frame.points(units).reshape(-1, dimension).T)[:, None]
    parts, wholes = _along_lines(roots) if dimension > 1 else (roots, ())
    on_lines = _in_chunks(parts, lambda chunk: list(lines[:, :, chunk]), lines.shape[2]) if parts else []
    if not wholes:
        return [values.reshape(grid) for values in on_lines]
    piece, *steps = np.indices(grid, sparse=True)
    places = [np.broadcast_to(piece * count + step, grid).ravel() for step in steps]

    def inputs(chunk: slice) -> list[Floats]:
        return [values.take(places[min(part.axes)][chunk], 1) for part, values in zip(parts, on_lines, strict=True)]

    return [values.reshape(grid) for values in _in_chunks(wholes, inputs, math.prod(grid))]


def ball_series(root: Node, frame: Frame, piece: Pieces, count: int) -> Array:
    """Balls that hold the coefficients of the root's interpolant on one piece, at Arb's current precision."""
    lines = piece.centre.T.astype(object) + piece.half.T.astype(object) * transforms.ball_nodes(count)
    points = np.array(list(product(*frame.coordinates(lines.T).T)), object).T[:, None]
    values, columns = np.empty(points.shape[2], object), max(1, _BALL_CHUNK // _widest([root]))
    for first in range(0, len(values), columns):
        chunk = slice(first, first + columns)
        values[chunk] = BALL_ARRAYS.evaluate(root, list(points[:, :, chunk]))[0]
    return transforms.ball_coefficients(values.reshape((count,) * frame.dimension))


def as_floats(series: Array, unit: int) -> tuple[Floats, Floats]:
    """Balls in units of 2^unit, as one piece's coefficients and a bound on the error of each."""
    with precision(128):
        scaled = series * arb((1, -unit))
    middles = scaled.astype(float)
    radii = np.array([float_above(each.rad(), SMALLEST) for each in scaled.ravel()]).reshape(scaled.shape)
    return middles[None], ((radii + np.abs(middles) * (2 * UNIT)) * SAFETY)[None]
