"""A network's error: a curve for one free variable, a heat map for two."""

from __future__ import annotations

import math

import numpy as np
from flint import arb

from tanhbound.arithmetic.printing import power_of_ten, round_down, round_up
from tanhbound.certificates.certificate import Certificate, formula_of
from tanhbound.certificates.error import ErrorFunction
from tanhbound.errors import InputError
from tanhbound.figures.canvas import canvas, check_picture, shortened
from tanhbound.files import PathLike
from tanhbound.formulas.arrays import Floats
from tanhbound.formulas.balls import ball, precision
from tanhbound.networks.network import Network
from tanhbound.problem.problem import Problem
from tanhbound.proofs.elementary import float_work
from tanhbound.proofs.pieces import Pieces

_POINTS, _SLOW_POINTS = {1: 1200, 2: 160}, {1: 400, 2: 40}


def check_drawable(path: PathLike, problem: Problem) -> None:
    check_picture(path)
    if problem.d > 2:
        raise InputError(
            f"--plot: it draws one or two free variables, not {problem.d}; fix the others, as in --domain t=0"
        )


def _samples(error: ErrorFunction, certificate: Certificate, decade: int) -> tuple[list[Floats], Floats]:
    """The unit cube's grid lines, through the worst point, and the worst derivative there over 10^decade."""
    frame = error.frame
    index = tuple(certificate.derivative[place] for place in frame.free)
    worst = [
        (float(certificate.at[place].value) - frame.start[place]) / side
        for place, side in zip(frame.free, frame.sides, strict=True)
    ]

    def grid(count: int) -> tuple[list[Floats], Floats]:
        lines = [np.union1d(np.linspace(0, 1, count), [min(1, max(0, each))]) for each in worst]
        return lines, np.stack(np.meshgrid(*lines, indexing="ij"), axis=-1).reshape(-1, len(lines))

    lines, points = grid(_POINTS[error.dimension])
    with float_work():
        parts = np.array_split(points, 1 + len(points) * error.model.neurons // 10**6)
        found = [error.on_boxes(Pieces(part, 0 * part), error.indices)[index].middle_and_radius() for part in parts]
        values, radii = (np.concatenate(each) / np.float64(10) ** decade for each in zip(*found, strict=True))
    if not np.median(radii) < 0.02:
        lines, points = grid(_SLOW_POINTS[error.dimension])
        with precision(error.bits_for(math.floor(decade * math.log2(10)))):
            exact = error.at_unit_points(points)[error.indices.index(index)] * ball(power_of_ten(-decade))
            values = np.array(list(map(float, map(arb.mid, exact))))
    return lines, values.reshape([len(line) for line in lines])


def draw_error(
    path: PathLike, network: Network, problem: Problem, certificate: Certificate, with_fit: bool = False
) -> None:
    error = ErrorFunction(network.with_tanh(), formula_of(problem), problem.k)
    shown = certificate.upper if certificate.tight or not certificate.lower.certainly_above(0) else certificate.lower
    decade = round_up(shown, 1).exponent
    lines, values = _samples(error, certificate, decade)
    frame, names = error.frame, [axis.name for axis in problem.box.axes]
    lines = [frame.start[place] + side * line for place, side, line in zip(frame.free, frame.sides, lines, strict=True)]
    worst = [float(certificate.at[place].value) for place in frame.free]
    along = "".join(axis.name * order for axis, order in zip(problem.box.inputs, certificate.derivative, strict=True))
    label = f"{f'(f − network)_{along}' if along else 'f − network'}, sampled, in units of 1e{decade}"
    with canvas(path, (10.5, 4.2) if with_fit else (7.5, 4.4)) as figure:
        *fit_axes, axes = figure.subplots(1, 1 + with_fit, squeeze=False)[0]
        bounds = f"[{round_down(certificate.lower, 4)}, {round_up(certificate.upper, 4)}]"
        figure.suptitle(f"{shortened(problem.target.label, 50)}: worst error certified in {bounds}", fontsize="medium")
        limit = float(shown * power_of_ten(-decade))
        if problem.d == 1:
            axes.plot(lines[0], values, linewidth=1)
            for sign in (-1, 1) if shown is certificate.upper else ():
                axes.axhline(
                    sign * limit, color="C3", linestyle="--", linewidth=1, label="certified bound" * (sign > 0)
                )
            axes.plot(worst, np.interp(worst, lines[0], values), "ko", markersize=4, label="worst point")
            axes.set(xlabel=names[0], ylabel=label)
            figure.legend(loc="outside lower right", ncols=2)
        else:
            mesh = axes.pcolormesh(
                lines[0], lines[1], values.T, cmap="RdBu_r", vmin=-limit, vmax=limit, rasterized=True
            )
            axes.plot(*worst, "ko", markerfacecolor="none", markersize=10, clip_on=False)
            axes.set(xlabel=names[0], ylabel=names[1], title="the ring marks the worst point")
            axes.grid(False)
            figure.colorbar(mesh, label=label)
        for left in fit_axes:
            points = np.tile(frame.start, (values.size, 1))
            points[:, frame.free] = np.stack(np.meshgrid(*lines, indexing="ij"), axis=-1).reshape(-1, problem.d)
            outputs = network(points).reshape(values.shape)
            if problem.d == 1:
                left.plot(lines[0], outputs)
            else:
                figure.colorbar(left.pcolormesh(lines[0], lines[1], outputs.T, rasterized=True))
                left.grid(False)
            left.set(xlabel=names[0], ylabel=(*names, "network")[1], title=f"the network, width {network.widths[0]}")
