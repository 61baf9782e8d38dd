"""Bounds on pieces that the edge of a region, or a curve, may pass through.

Each piece is cut into a grid of small cells. Only the cheap formulas of the region are evaluated on those, and the
expression's own polynomial serves for them all.
"""

from __future__ import annotations

from collections.abc import Iterator
from functools import lru_cache

import numpy as np
from numpy.polynomial import chebyshev

from tanhbound.arithmetic.arrays import Array, Floats
from tanhbound.arithmetic.elementary import SAFETY, TINY, UNIT
from tanhbound.graph import tree
from tanhbound.graph.derivatives import derivative
from tanhbound.graph.regions import above
from tanhbound.polynomials import transforms
from tanhbound.polynomials.chebyshev import Chebyshev, Peak, differentiated
from tanhbound.polynomials.enclosure import Enclosure, joined_pieces
from tanhbound.polynomials.operations import padded, product_of, sizes_of
from tanhbound.proofs.numbers.chebyshev_models import ChebyshevModels, coordinates
from tanhbound.proofs.numbers.float_values import FLOAT_VALUES
from tanhbound.proofs.numbers.pieces import Frame, Pieces
from tanhbound.theory.counts import along

# By dimension, the most small cells along a side. Each is a power of two.
MOST_CELLS = {1: 256, 2: 64, 3: 16}
# An integral needs finer ones, as it counts the whole of the edge.
_CELLS_FOR_A_MEAN = {1: 1024, 2: 128, 3: 16}
_CELLS_AT_A_TIME, _STEP = 1_000_000, 4
_NEWTON_STEPS, _SPOT = 8, 2.0**-39


def _middles(count: int) -> Floats:
    return (2 * np.arange(count) + 1) / count - 1


def _places(count: int, dimension: int) -> Floats:
    """The middles of the small cells, in a piece's own coordinates."""
    return _middles(count)[np.indices((count,) * dimension).reshape(dimension, -1).T]


def _sides(frame: Frame, pieces: Pieces, count: int) -> Array:
    """For each piece and small cell: 1 inside, −1 outside, and else 0. Only what straddles is cut further."""
    dimension, step = frame.dimension, min(count, _STEP)
    centres = (pieces.centre[:, None] + pieces.half[:, None] * _places(step, dimension)).reshape(-1, dimension)
    cells = Pieces(centres, np.repeat(pieces.half / step, step**dimension, axis=0))
    sides, rest = frame.inside(cells).astype(np.int8) - frame.outside(cells), count // step
    found = np.repeat(sides[:, None], rest**dimension, axis=1)
    if rest > 1 and not sides.all():
        found[sides == 0] = _sides(frame, cells.take(sides == 0), rest)
    pairs = (1 + axis + own * dimension for axis in range(dimension) for own in (0, 1))
    return (
        found.reshape(-1, *[step] * dimension, *[rest] * dimension).transpose(0, *pairs).reshape(len(pieces.half), -1)
    )


def _on_cells(function: Enclosure, count: int) -> tuple[Floats, Floats]:
    """Its size at each middle, and how far it can be from that in the cell. A slope of T_j is at most j²."""
    series, dimension = function.series, function.series.ndim - 1
    tables = [chebyshev.chebvander(_middles(count), own - 1).T for own in series.shape[1:]]
    slopes = (differentiated(series, 0 * series, np.zeros(1), along(axis, 1, dimension)) for axis in range(dimension))
    steepest = sum(sizes_of(each) + error for each, error in slopes)
    rounding = 8 * sum(np.square(series.shape[1:])) * UNIT * sizes_of(series)
    radius = (steepest / count + rounding + function.remainder) * SAFETY + TINY
    return abs(transforms.along_axes(series, tables)).reshape(len(series), -1), radius[:, None]


def _level_across(function: Enclosure, frame: Frame, pieces: Pieces) -> Enclosure:
    """On g = 0 it equals itself less λg, for any λ. This λ takes away most of its slope across the curve."""
    assert frame.box.vanishing
    curve = ChebyshevModels(frame.dimension).evaluate(frame.box.vanishing, coordinates(frame, pieces))
    counts = np.maximum(function.series.shape[1:], curve.series.shape[1:]).tolist()
    own, other = (padded(each.series, counts).reshape(len(pieces.half), -1)[:, 1:] for each in (function, curve))
    factors = (own * other).sum(axis=1) / np.square(other).sum(axis=1)
    levelled = function + curve.scaled(-factors)
    is_better = sizes_of(levelled.series) + levelled.remainder < sizes_of(function.series) + function.remainder
    return joined_pieces([function, levelled]).take(np.arange(len(factors)) + len(factors) * is_better)


def _peak(function: Enclosure, frame: Frame, pieces: Pieces, count: int) -> Peak:
    places, sides = _places(count, frame.dimension), _sides(frame, pieces, count)
    sizes, radius = _on_cells(_level_across(function, frame, pieces) if frame.box.vanishing else function, count)
    highs = np.where(sides < 0, 0, np.fmin(sizes + radius, np.inf))
    if frame.box.vanishing:
        return Peak(np.zeros(len(highs)), highs.max(axis=1) * SAFETY, places[highs.argmax(axis=1)])
    lows = np.fmax(sizes - radius, 0) * (sides > 0)
    return Peak(lows.max(axis=1) / SAFETY, highs.max(axis=1) * SAFETY, places[lows.argmax(axis=1)])


@lru_cache(maxsize=32)
def _means(terms: int, count: int) -> Floats:
    """Row j holds T_j's integral over each small cell, over the length of the whole."""
    ends = chebyshev.chebvander(np.linspace(-1, 1, count + 1), terms) @ chebyshev.chebint(np.eye(terms))
    return np.asarray(np.diff(ends, axis=0).T / 2)


def _root_mean_square(function: Enclosure, frame: Frame, pieces: Pieces, count: int) -> tuple[Floats, Floats]:
    square, rounding = product_of(function.series, function.series)
    sides, counts = _sides(frame, pieces, count), square.shape[1:]
    shares = transforms.along_axes(square, [_means(terms, count) for terms in counts]).reshape(len(square), -1)
    # The recurrence magnifies roundings by at most the square of the degree, at each end of each cell.
    rounding = rounding + (16 * count * sum(np.square(counts)) + shares.shape[1]) * UNIT * sizes_of(square)
    least, most = (np.einsum("pc,pc->p", shares, each) for each in (sides > 0, sides >= 0))
    low, high = np.sqrt(np.fmax(least - rounding, 0)) / SAFETY, np.sqrt(most + rounding) * SAFETY
    return np.fmax(low - function.remainder, 0), np.fmin((high + function.remainder) * SAFETY, np.inf)


def _chunks(function: Enclosure, frame: Frame, pieces: Pieces, count: int) -> Iterator[Array]:
    """The pieces that straddle, where the polynomial is of a kind to be looked at in cells."""
    if isinstance(function.polynomial, Chebyshev) and 1 < count <= _CELLS_FOR_A_MEAN.get(frame.dimension, 0):
        rows = np.flatnonzero(~frame.inside(pieces))
        yield from np.array_split(rows, 1 + len(rows) * count**frame.dimension // _CELLS_AT_A_TIME) if rows.size else ()


def peak_in_region(function: Enclosure, frame: Frame, pieces: Pieces, parts: int) -> Peak:
    """As `Enclosure.supremum`, for the part of each piece that counts."""
    low, high, place = function.supremum(parts)
    if frame.box.is_cut:
        low, place, count = low * frame.inside(pieces), np.array(place), 2 ** max(0, parts - 1).bit_length()
        for rows in _chunks(function, frame, pieces, count):
            own = _peak(function.take(rows), frame, pieces.take(rows), count)
            low[rows], high[rows], place[rows] = own.low, np.minimum(high[rows], own.high), own.place
    return Peak(low, high, place)


def mean_in_region(function: Enclosure, frame: Frame, pieces: Pieces) -> tuple[Floats, Floats]:
    """As `Enclosure.root_mean_square`, with the expression taken as 0 outside the region."""
    low, high = function.root_mean_square()
    if frame.box.is_cut:
        low, count = low * frame.inside(pieces), _CELLS_FOR_A_MEAN.get(frame.dimension, 0)
        for rows in _chunks(function, frame, pieces, count):
            low[rows], own = _root_mean_square(function.take(rows), frame, pieces.take(rows), count)
            high[rows] = np.minimum(high[rows], own)
    return low, high


def spots_near(frame: Frame, points: Floats) -> Pieces:
    """Tiny pieces that each hold a point that counts: those of these points that do, or some on the curve near them.

    Newton's method proposes one. The curve crosses it if its node has opposite signs at two points in it.
    """
    if not (curve := frame.box.vanishing):
        return Pieces.points(points[frame.inside(Pieces.points(points))])
    nodes = [curve, *(derivative(curve, along(axis, 1, frame.dimension)) for axis in range(frame.dimension))]
    for _ in range(_NEWTON_STEPS):
        value, *slopes = np.broadcast_arrays(
            *FLOAT_VALUES.evaluate_all(nodes, list(frame.points(points).T[:, None])), points[:, 0]
        )[:-1]
        gradient = np.vstack(slopes).T * frame.sides
        points = np.nan_to_num(points - gradient * (value[0] / np.square(gradient).sum(axis=1))[:, None]).clip(
            _SPOT, 1 - _SPOT
        )
    spots = Pieces(points, np.full(points.shape, _SPOT))
    ends = (
        frame.surely_in(above(tree.scaled(sign, curve)), Pieces.points(points + sign * np.sign(gradient) * _SPOT / 2))
        for sign in (1, -1)
    )
    return spots.take(next(ends) & next(ends) & frame.surely_in(frame.box.part, spots))
