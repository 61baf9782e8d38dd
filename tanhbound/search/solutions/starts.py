"""First guesses at a solution, for Newton's method."""

from __future__ import annotations

import numpy as np
from numpy.polynomial import chebyshev

from tanhbound.arithmetic.arrays import Floats
from tanhbound.proofs.solutions.form import NormalForm, Row, float_spans
from tanhbound.search.solutions.collocation import DENSITY, Collocation
from tanhbound.search.solutions.grids import Grid, Shape, multiplied_along, resized

# By dimension: the slabs of time, and the coefficients along each other axis.
_SLABS, _SPACE_COUNTS = {1: 48, 2: 12, 3: 6}, {1: 1, 2: 32, 3: 9}
_SLAB_COUNT, _TIME_POINTS = 5, 129
_ROUGHLY = 1e-8


def _given_values(grid: Grid, row: Row) -> Floats:
    """What a condition on the value gives, at the points of its face."""
    (index,) = row.orders
    constant, slope = grid.on_row([row.root, row.slope(index)], row, {index: np.zeros(grid.points)})
    return np.nan_to_num(-constant / slope, posinf=0, neginf=0)


def level_start(form: NormalForm, shape: Shape) -> Floats:
    """The initial values, held for all time. With none, the mean of the values on the faces."""
    grid = Grid(float_spans(form.box), shape, DENSITY)
    valued = [row for row in form.rows if row.face and not row.leading]
    values = np.mean([_given_values(grid, row).mean() for row in valued] or [0.0])
    for row in valued:
        values = _given_values(grid, row) if row.face == form.start else values
    fits = [np.asarray(np.linalg.pinv(grid.table(axis, 0)), float) for axis in range(len(shape))]
    return multiplied_along(np.broadcast_to(values, grid.points), fits)


def _at_time(series: Floats, axis: int, position: float) -> Floats:
    """A series that is constant along time, with the values at this position from −1 to 1."""
    return np.expand_dims(chebyshev.chebval(position, np.moveaxis(series, axis, 0)), axis)


def marched_start(form: NormalForm) -> Floats:
    """An evolution solved slab by slab. Over the whole time, least squares can settle on a false branch."""
    assert form.start is not None
    axis, forward, dimension = form.start.axis, -form.start.sign, form.box.dimension
    shape = tuple(_SLAB_COUNT if each == axis else _SPACE_COUNTS[dimension] for each in range(dimension))
    spans, count = list(float_spans(form.box)), _SLABS[dimension]
    ends, initial = np.linspace(*spans[axis], count + 1), [row.face for row in form.rows].index(form.start)
    slabs, held = {}, level_start(form, shape)
    for place in range(count)[::forward]:
        spans[axis] = ends[place], ends[place + 1]
        collocation = Collocation(Grid(spans, shape, DENSITY), form.rows, held, {})
        (collocation.offsets[initial],) = collocation.grid.residuals(held, [form.rows[initial]])
        collocation.solve(_ROUGHLY)
        slabs[place] = collocation.centre
        held = resized(_at_time(collocation.centre, axis, forward), shape)
    times = chebyshev.chebpts1(_TIME_POINTS)
    places, shares = np.divmod((times + 1) / 2 * count, 1)
    values = [_at_time(slabs[int(place)], axis, 2 * share - 1) for place, share in zip(places, shares, strict=True)]
    fit = np.linalg.inv(chebyshev.chebvander(times, _TIME_POINTS - 1))
    return np.moveaxis(np.tensordot(fit, np.concatenate(values, axis), (1, axis)), 0, axis)
