"""Runs the user's own model, and refuses it if what was read of it differs by more than rounding can explain."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from itertools import product

import numpy as np

from tanhbound.arithmetic.arrays import Floats
from tanhbound.arithmetic.elementary import float_work
from tanhbound.errors import InputError
from tanhbound.graph import tree, vectors
from tanhbound.graph.derivatives import indices_below
from tanhbound.models.model import Model
from tanhbound.models.originals import probe_points
from tanhbound.problem.box import Box
from tanhbound.problem.reading.numbers import Number
from tanhbound.problem.unknowns import Unknown
from tanhbound.proofs.numbers.affine_forms import BLOCKS
from tanhbound.proofs.numbers.float_intervals import Doubles, FloatInterval
from tanhbound.proofs.numbers.pieces import Frame, Pieces
from tanhbound.proofs.rounding.running import Run
from tanhbound.proofs.rounding.runtime import as_run
from tanhbound.theory.counts import multi_indices_up_to

# Derivatives are compared up to this order. Nested autograd takes exponentially long, and a fault shows at the first.
COMPARED_ORDER = 4
# With more free inputs than this, as many corners are drawn at random.
_ALL_CORNERS = 6
_SPREAD_POINTS, _PROBES = 24, 8
_DIGITS = 9


def _allowed(model: Model, dtype: str, points: Floats, unknowns: Sequence[Unknown]) -> dict[Unknown, FloatInterval]:
    """What each unknown can come to at each point, if the model runs as it was read. NaN stands for anything."""
    indices, outputs = indices_below(*(each.orders for each in unknowns)), sorted({each.output for each in unknowns})
    graph = as_run(model.graph, list(map(tree.variable, range(model.inputs))), len(indices) > 1)
    held = [Doubles(column[None], None) for column in points.T]
    run = Run([vectors.pick(graph, [output]) for output in outputs], dtype, Frame(Box([])), indices, held)
    pieces = Pieces.points(np.zeros((len(points), 0)))
    with float_work():
        found = zip(product(outputs, indices), run.exact(pieces, BLOCKS), run.moved(pieces, BLOCKS)[0].T, strict=True)
        return {Unknown(*key): exact + FloatInterval(-gap, gap) for key, exact, gap in found}


def _refusal(model: Model, unknown: Unknown, place: str, read: float, found: float, how: str) -> InputError:
    assert model.original
    what = f"output {unknown.output}" if model.outputs > 1 else "output"
    if any(unknown.orders):
        what, mend = f"derivative {unknown.orders} of its {what}", "drop any detach, backward hook or custom backward"
    else:
        mend = "make it compute the same in every call, with plain operations" if how else "export the model again"
    return InputError(
        f"the model does not run as it was read, so no certificate would be about it. At {place}, its {what} is "
        f"{read:.{_DIGITS}g} as read, but {model.original.name} gives {found:.{_DIGITS}g}{how and ' '}{how}; {mend}"
    )


def _compare(model: Model, points: Floats, derivatives: Sequence[Unknown], names: Sequence[str] | None) -> None:
    """With no `names` for the inputs, the model may be undefined at the points."""
    assert model.original
    values = [Unknown(output, (0,) * model.inputs) for output in range(model.outputs)]
    allowed: dict[Unknown, FloatInterval] = {}
    for trial in model.original.trials(points, derivatives):
        for unknown, found in trial.values.items():
            if unknown not in allowed:
                allowed |= _allowed(model, model.original.dtype, points, derivatives if any(unknown.orders) else values)
            low, high = allowed[unknown].low[0, trial.rows], allowed[unknown].high[0, trial.rows]
            is_known = np.isfinite(low) & np.isfinite(high) & (np.isfinite(found) | bool(names))
            for row in np.flatnonzero(is_known & ~((low <= found) & (found <= high))):
                labels = names or [f"x{place + 1}" for place in range(model.inputs)]
                pairs = zip(labels, points[trial.rows[row]], strict=True)
                place = ", ".join(f"{name} = {value:.{_DIGITS}g}" for name, value in pairs)
                raise _refusal(model, unknown, place, (low[row] + high[row]) / 2, found[row], trial.how)


def _in_type(points: Floats, dtype: str, low: Floats, high: Floats) -> Floats:
    """The nearest numbers of the float type, moved back between the ends if rounding took them out."""
    with np.errstate(over="ignore"):
        near = points.astype(dtype)
        near = np.where((near < low) & (low < high), np.nextafter(near, np.inf), near)
        return np.where((near > high) & (low < high), np.nextafter(near, -np.inf), near).astype(float)


def _spread(box: Box) -> Floats:
    """The corners of the box, and seeded points inside it, as shares of the way along each input."""
    random, free = np.random.default_rng(0), [not axis.fixed for axis in box.inputs]
    corners = random.integers(0, 2, (2 ** min(box.dimension, _ALL_CORNERS), len(free))).astype(float)
    if box.dimension <= _ALL_CORNERS:
        corners[:, free] = list(product((0, 1), repeat=box.dimension))
    if not box.is_cut:
        return np.vstack([corners, random.random((_SPREAD_POINTS, len(free)))])
    inside = Frame(box).spread(len(corners) + _SPREAD_POINTS)
    shares = np.zeros((len(inside), len(free)))
    shares[:, free] = inside
    return shares


def confirm_on(
    model: Model, box: Box, derivatives: Iterable[Unknown], worst: Sequence[Sequence[Number]] | None = None
) -> None:
    """At the `worst` points if they are given, and else all over the box. The model must be defined there."""
    if model.original is None or worst == []:
        return
    low = np.array([float(axis.low.value) for axis in box.inputs])
    high = np.array([float(axis.high.value if axis.fixed else axis.high.value.as_lower_bound()) for axis in box.inputs])
    points = np.array([list(map(float, point)) for point in worst]) if worst else low + _spread(box) * (high - low)
    if not len(points):
        return
    compared = {each._replace(at=()) for each in derivatives if 0 < sum(each.orders) <= COMPARED_ORDER}
    _compare(model, _in_type(points, model.dtype, low, high), sorted(compared), [axis.name for axis in box.inputs])


def confirm_somewhere(model: Model) -> None:
    """Its values at a few points near the origin, for when no domain is known."""
    if model.original is not None:
        _compare(model, probe_points(_PROBES, model.inputs).astype(model.dtype).astype(float), (), None)


def derivatives_up_to(order: int, outputs: Iterable[int], box: Box) -> list[Unknown]:
    """Those that a norm measures, as far as they are compared."""
    indices = multi_indices_up_to(min(order, COMPARED_ORDER), box.dimension)
    return [Unknown(output, box.for_every_input(index)) for output in outputs for index in indices]
