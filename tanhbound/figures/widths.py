"""Guaranteed width against tolerance, or against whichever of d, k, a and the depth varies most."""

from __future__ import annotations

import math
from collections import defaultdict
from collections.abc import Callable
from typing import TYPE_CHECKING, Any

from tanhbound import limits
from tanhbound.errors import InputError
from tanhbound.figures.canvas import canvas, check_picture, shortened
from tanhbound.files import PathLike
from tanhbound.problem.targets import Frequency
from tanhbound.proofs.theorems.method import DEFAULT_DEPTH
from tanhbound.sizing.comparison import Comparison

if TYPE_CHECKING:
    from matplotlib.axis import Axis

_DASHES: dict[str, Any] = {
    "deep": "-",
    "shallow": "--",
    "narrow": ":",
    "stacked": "-.",
    "composed": (0, (5, 1, 1, 1, 1, 1)),
    "sobolev": (0, (9, 2, 1, 2)),
    "lipschitz": (0, (6, 3)),
    "spline": (0, (1, 3)),
    "stable": (0, (3, 1)),
}
_AXES = ("tolerance", "dimension d", "derivative order k", "a", "most hidden layers")
_FLOOR = "floor, for\ncontinuous methods"
_WIDEST_LINEAR = 400
_USUAL_DEPTH = f"depth {DEFAULT_DEPTH}"


def _style(method: str, marker: str = "") -> dict[str, Any]:
    return {"linewidth": 2.5, "alpha": 0.4} if method == _FLOOR else {"linestyle": _DASHES[method], "marker": marker}


def label_decades(axis: Axis) -> None:
    """Labels an axis that holds log10 of its values, which may lie far outside a double's range."""
    from matplotlib.ticker import MaxNLocator

    axis.set_major_locator(MaxNLocator(8, integer=True))
    axis.set_major_formatter(lambda value, _: f"{10 ** (value % 1):.3g}e{math.floor(value)}")


class WidthCurves:
    def __init__(self, path: PathLike, title: str = "Least guaranteed width") -> None:
        check_picture(path)
        self._path, self._title = path, title
        self._points: list[tuple[tuple[float, ...], tuple[str, ...], dict[str, int]]] = []

    @staticmethod
    def check_room(rows: int, curves: int) -> None:
        if rows > limits.PLOTTED_ROWS or curves > limits.PLOTTED_CURVES:
            raise InputError(
                f"--plot: {rows:,} rows on {curves:,} curves is past the limit of {limits.PLOTTED_ROWS:,} rows "
                f"on {limits.PLOTTED_CURVES} curves; shorten a range"
            )

    def add(self, row: Comparison) -> None:
        assert row.eps
        self.check_room(len(self._points) + 1, 1)
        target, d, k = row.problem.target, row.problem.d, row.problem.k
        frequency = float(target.frequency) if isinstance(target, Frequency) else 0
        place = row.eps.value.log_estimate() / math.log(10), d, k, frequency, row.depth
        labels = f"eps = {row.eps.text}", f"d = {d}", f"k = {k}", shortened(target.label, 30), f"depth {row.depth}"
        widths = {each.method: each.width for each in row.results}
        self._points.append((place, labels, widths | ({_FLOOR: floor.width} if (floor := row.floor) else {})))

    def draw(self) -> None:
        from matplotlib.lines import Line2D

        across = max(range(len(_AXES)), key=lambda axis: len({place[axis] for place, _, _ in self._points}))
        varied = [
            axis
            for axis in range(len(_AXES))
            if axis != across and len({names[axis] for _, names, _ in self._points}) > 1
        ]
        curves: dict[str, dict[str, list[tuple[float, int]]]] = defaultdict(lambda: defaultdict(list))
        for place, labels, widths in self._points:
            for method, width in widths.items():
                curves[", ".join(labels[axis] for axis in varied)][method].append((place[across], width))
        self.check_room(len(self._points), len(curves))
        linear = all(width <= _WIDEST_LINEAR for _, _, widths in self._points for width in widths.values())
        height: Callable[[int], float] = float if linear else lambda width: math.log10(max(1, width))
        with canvas(self._path) as figure:
            axes = figure.subplots()
            for colour, methods in enumerate(curves.values()):
                for method, points in methods.items():
                    places, sizes = zip(*sorted(points), strict=True)
                    marker = "." if len(points) <= 30 else ""
                    axes.plot(places, list(map(height, sizes)), color=f"C{colour}", **_style(method, marker))
            drawn = dict.fromkeys(method for methods in curves.values() for method in methods)
            keys = [Line2D([], [], color="k", label=method, **_style(method)) for method in drawn]
            keys += [
                Line2D([], [], color=f"C{colour}", linewidth=4, label=name)
                for colour, name in enumerate(curves)
                if name
            ]
            figure.legend(handles=keys, loc="outside right upper", ncols=1 + len(keys) // 22)
            fixed = [
                label
                for _, labels, _ in self._points[:1]
                for axis, label in enumerate(labels)
                if axis not in (across, *varied) and label != _USUAL_DEPTH
            ]
            axes.set(
                title=", ".join([self._title, *fixed]), xlabel=_AXES[across], ylabel="width of the widest hidden layer"
            )
            if across == 0:
                label_decades(axes.xaxis)
                axes.invert_xaxis()
            if linear:
                axes.set_ylim(bottom=0)
                axes.locator_params(axis="y", integer=True)
            else:
                label_decades(axes.yaxis)
