"""Errors and residuals: a curve for one free variable, and else a heat map."""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from functools import partial
from typing import TYPE_CHECKING, NamedTuple

import numpy as np
from flint import arb

from tanhbound.arithmetic.arrays import Floats
from tanhbound.arithmetic.balls import ball, precision
from tanhbound.arithmetic.elementary import float_work
from tanhbound.arithmetic.printing import round_down, round_up
from tanhbound.arithmetic.real import Real, power_of_ten
from tanhbound.errors import InputError
from tanhbound.figures.canvas import canvas, shortened
from tanhbound.files import PathLike
from tanhbound.graph import tree
from tanhbound.graph.derivatives import derivative
from tanhbound.graph.tree import Node
from tanhbound.models.model import Model
from tanhbound.problem.box import Box, Chart
from tanhbound.problem.problem import Problem
from tanhbound.problem.reading.numbers import Number
from tanhbound.proofs.errors.certificate import Certificate, outputs_on
from tanhbound.proofs.errors.expression import Expression
from tanhbound.proofs.errors.references import Reference
from tanhbound.proofs.errors.residuals import ResidualBound
from tanhbound.proofs.numbers.ball_arrays import lost_bits, partials_at
from tanhbound.proofs.numbers.pieces import Frame, Pieces
from tanhbound.theory.counts import multi_indices_up_to

if TYPE_CHECKING:
    from matplotlib.artist import Artist
    from matplotlib.axes import Axes

_POINTS, _SLOW_POINTS = {1: 1200, 2: 160}, {1: 400, 2: 40}
_MOST_NUMBERS, _VISIBLE_BLUR = 10**6, 0.02
_ONE_PANEL, _PANEL, _COLUMNS = (7.5, 4.4), (5.4, 3.9), 2


class Panel(NamedTuple):
    """`root` is drawn over `box`. It is about `size` at most, and that is a proved `bound` if so marked."""

    title: str
    label: str
    root: Node
    box: Box
    size: Real
    bound: bool
    worst: tuple[Number, ...]
    # Takes the root's values and their points in the unit cube, and gives what is drawn.
    against: Callable[[Floats, Floats], Floats] | None = None


class _Plotted(NamedTuple):
    lines: list[Floats]
    values: Floats
    decade: int
    through: Floats


def _in_floats(root: Node, frame: Frame, points: Floats) -> tuple[Floats, Floats]:
    """Middles and radii."""
    expression = Expression([root], frame, 0)
    chunks = 1 + len(points) * max(node.size for node in tree.in_order(root)) // _MOST_NUMBERS
    with float_work():
        found = [expression.by_intervals(Pieces.points(part))[0] for part in np.array_split(points, chunks)]
    middles = np.concatenate([each.polynomial.constant for each in found])  # type: ignore[attr-defined]
    return middles, np.concatenate([each.remainder for each in found])


def _samples(panel: Panel) -> _Plotted:
    """On a grid along the first two free inputs, through the worst point, in units of 10^decade."""
    frame, drawn = Frame(panel.box), min(2, panel.box.dimension)
    decade = round_up(panel.size, 1).exponent
    worst = [float(each.value) for each, axis in zip(panel.worst, panel.box.inputs, strict=False) if not axis.fixed]
    through = ((worst - frame.start) / frame.sides).clip(0, 1) if worst else np.full(frame.dimension, 0.5)

    def grid(count: int) -> tuple[list[Floats], Floats]:
        lines = [np.union1d(np.linspace(0, 1, count), [each]) for each in through[:drawn]]
        return lines, np.stack(np.meshgrid(*lines, *through[drawn:], indexing="ij"), axis=-1).reshape(-1, len(through))

    lines, points = grid(_POINTS[drawn])
    with float_work():
        values, radii = (each / np.float64(10) ** decade for each in _in_floats(panel.root, frame, points))
        if panel.against:
            values = panel.against(values * np.float64(10) ** decade, points) / np.float64(10) ** decade
    if not (panel.against or np.median(radii[~frame.outside(Pieces.points(points))]) < _VISIBLE_BLUR):
        lines, points = grid(_SLOW_POINTS[drawn])
        with precision(frame.bits + lost_bits(panel.root) + max(0, math.ceil(-decade * math.log2(10)))):
            (exact,) = partials_at(panel.root, frame.coordinates(points.astype(object)), [(0,) * len(through)]).values()
            values = np.array(list(map(float, map(arb.mid, exact * ball(power_of_ten(-decade))))))
    values = np.where(frame.outside(Pieces.points(points)), np.nan, values)
    lines = [start + side * line for start, side, line in zip(frame.start, frame.sides, lines, strict=False)]
    return _Plotted(lines, values.reshape([len(line) for line in lines]), decade, frame.points(through))


def _draw(axes: Axes, panel: Panel) -> None:
    lines, values, decade, through = _samples(panel)
    names = [axis.name for axis in panel.box.axes]
    label = panel.label + (f" / 1e{decade}" if decade else "")
    limit = float(panel.size * power_of_ten(-decade)) if panel.bound else np.nanmax(np.abs(values))
    section = [f"{axis.name} = {axis.low.text}" for axis in panel.box.band.inputs if axis.fixed]
    section += [f"{name} = {place:.4g}" for name, place in zip(names[2:], through[2:], strict=True)]
    drawn_at = f"\ndrawn at {shortened(', '.join(section), 50)}" if section else ""
    axes.set(xlabel=names[0], title=panel.title + drawn_at)
    if len(lines) == 1:
        axes.plot(lines[0], values, linewidth=1)
        axes.set(ylabel=label)
        if panel.bound:
            axes.axhline(limit, color="C3", linestyle="--", linewidth=1, label="certified bound")
            axes.axhline(-limit, color="C3", linestyle="--", linewidth=1)
        if panel.worst:
            axes.plot(through, np.interp(through, lines[0], values), "ko", markersize=4, label="worst point")
        return
    mesh = axes.pcolormesh(lines[0], lines[1], values.T, cmap="RdBu_r", vmin=-limit, vmax=limit, rasterized=True)
    if panel.worst:
        axes.plot(*through[:2], "ko", markerfacecolor="none", markersize=10, clip_on=False, label="worst point")
    axes.set(ylabel=names[1])
    axes.grid(False)
    axes.figure.colorbar(mesh, label=label)


def _draw_all(path: PathLike, panels: Sequence[Panel]) -> None:
    if not (panels := [panel for panel in panels if panel.box.dimension]):
        raise InputError("--plot: there is nothing to draw, as every input is fixed; give one a range, or drop it")
    rows, columns = -(-len(panels) // _COLUMNS), min(len(panels), _COLUMNS)
    with canvas(path, _ONE_PANEL if len(panels) == 1 else (_PANEL[0] * columns, _PANEL[1] * rows)) as figure:
        keys: dict[str, Artist] = {}
        for place, panel in enumerate(panels, 1):
            _draw(axes := figure.add_subplot(rows, columns, place), panel)
            keys |= {label: handle for handle, label in zip(*axes.get_legend_handles_labels(), strict=True)}
        if keys:
            figure.legend(list(keys.values()), list(keys), loc="outside lower right", ncols=len(keys))


def _summary(problem: Problem, what: str, order: int, lower: Real, upper: Real) -> str:
    if problem.norm == "max":
        figure = f"worst {what}" + (f" up to order {order}" if order else "")
    else:
        figure = f"H{order} {what}" if order else f"L2 {what}"
    return f"{figure} certified in [{round_down(lower, 4)}, {round_up(upper, 4)}]"


def _error_panels(model: Model, problem: Problem, reference: Reference, certificate: Certificate) -> list[Panel]:
    box, own = problem.box, outputs_on(model, problem.box, 0)
    orders = certificate.derivative or (0,) * len(box.inputs)
    along = "".join(axis.name * order for axis, order in zip(box.inputs, orders, strict=True))
    index = tuple(order for axis, order in zip(box.inputs, orders, strict=True) if not axis.fixed)
    part = next(each for each in certificate.parts if each.derivative == orders)
    bound = problem.norm == "max" and (certificate.tight or not part.lower.certainly_above(0))
    kind = "relative error" if problem.relative else "error"
    summary = _summary(problem, kind, problem.k, certificate.lower, certificate.upper)
    summary = summary if len(reference.outputs) == 1 else f"together: {summary}"
    panels = []
    indices = multi_indices_up_to(problem.k, problem.d)

    def against_solution(component: int, values: Floats, points: Floats) -> Floats:
        assert reference.piecewise
        solution = reference.piecewise.values(points)[component]
        return np.asarray((solution + values) / (solution if problem.pointwise else 1))

    for place, (output, node) in enumerate(zip(reference.outputs, reference.nodes, strict=True)):
        name = shortened(problem.target.label, 50) if len(reference.outputs) == 1 else f"output {output}"
        label = f"error_{along} (sampled)" if along else f"{'relative ' * problem.pointwise}error (sampled)"
        error = (node - own[output]) * (
            tree.power(node, -1) if problem.pointwise and not reference.piecewise else tree.ONE
        )
        against = (
            partial(against_solution, place * len(indices) + indices.index(index)) if reference.piecewise else None
        )
        size = part.upper if bound or not part.lower.certainly_above(0) else part.lower
        panels.append(
            Panel(f"{name}\n{summary}", label, derivative(error, index), box, size, bound, certificate.at, against)
        )
    return panels


def _residual_panel(problem: Problem, row: ResidualBound, upper: Real) -> Panel:
    """Of its worst face."""
    face = row.faces[0]
    box = Box(face.box.inputs, face.box.region) if face.box.curve else face.box
    title = f"{shortened(row.equation, 36)} ({shortened(row.where, 20)})"
    summary = _summary(problem, "residual", 0, row.lower, upper)
    bound = problem.norm == "max" and row.tight
    size = upper if bound or not row.lower.certainly_above(0) else row.lower
    return Panel(
        f"{title}\n{summary}",
        "residual (sampled)",
        face.expression,
        box,
        size,
        bound,
        () if isinstance(box, Chart) else row.at,
    )


def draw_certification(
    path: PathLike,
    model: Model,
    problem: Problem,
    reference: Reference | None,
    certificate: Certificate | None,
    residuals: Sequence[ResidualBound] = (),
) -> None:
    panels = _error_panels(model, problem, reference, certificate) if reference and certificate else []
    _draw_all(path, panels + [_residual_panel(problem, row, row.upper) for row in residuals if row.upper is not None])


def draw_fit(path: PathLike, model: Model, problem: Problem, reference: Reference, certificate: Certificate) -> None:
    """The network's first output, beside its error."""
    output, frame = outputs_on(model, problem.box, 0)[reference.outputs[0]], Frame(problem.box)
    size = np.abs(_in_floats(output, frame, frame.spread(9))[0]).max()
    scale = power_of_ten(0 if 1e-3 < size < 1e4 or not size else math.floor(math.log10(size)))
    network = Panel(f"the network, {model.description}", "network", output, problem.box, scale, False, certificate.at)
    _draw_all(path, [network, *_error_panels(model, problem, reference, certificate)])
