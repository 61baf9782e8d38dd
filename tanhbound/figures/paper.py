"""The figures and tables of De Ryck, Lanthaler and Mishra, recomputed."""

from __future__ import annotations

import math
from collections.abc import Callable
from fractions import Fraction
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from tanhbound.arithmetic.real import ONE, Real, real
from tanhbound.construction import odd_monomials, partition_of_unity
from tanhbound.construction.deep import build_deep
from tanhbound.construction.plan import Plan
from tanhbound.figures.canvas import canvas
from tanhbound.figures.training import PAPER_RESULTS, train_monomial
from tanhbound.figures.widths import WidthCurves, label_decades
from tanhbound.files import PathLike
from tanhbound.problem.reading.options import read_problem
from tanhbound.proofs.theorems.deep import Deep
from tanhbound.proofs.theorems.method import DEFAULT_DEPTH
from tanhbound.sizing.grids import ValuesLike
from tanhbound.sizing.sweeps import Sweep, SweepGrid
from tanhbound.theory import analytic

if TYPE_CHECKING:
    from matplotlib.axes import Axes

Cell = int | float | str | Real


class Reproduction(NamedTuple):
    """A figure's data. `evidence` says what its numbers rest on, and `draw` saves its picture."""

    name: str
    title: str
    columns: tuple[str, ...]
    rows: list[tuple[Cell, ...]]
    evidence: str
    note: str
    draw: Callable[[PathLike], None]


def _picture(title: str, paint: Callable[[list[Axes]], None], panels: int = 1) -> Callable[[PathLike], None]:
    def draw(path: PathLike) -> None:
        with canvas(path, (7.5 if panels == 1 else 9.5, 4.4)) as figure:
            figure.suptitle(title, fontsize="medium")
            paint(list(figure.subplots(1, panels, squeeze=False)[0]))
            figure.legend(loc="outside right center")

    return draw


def figure1() -> Reproduction:
    cells, leak = 7, "0.01"
    network, title = partition_of_unity(cells, leak), f"Figure 1: an approximate partition of unity, N = {cells}"

    def paint(panels: list[Axes]) -> None:
        points = np.linspace(0, 1, 701)
        values = network(points)
        for cell in range(cells):
            panels[0].plot(points, values[:, cell], linewidth=1, label=f"ρ{cell + 1}")
        panels[0].plot(points, values[:, 2:5].sum(axis=1), "k--", label="ρ3 + ρ4 + ρ5")
        panels[0].plot(points, values.sum(axis=1), "k", linewidth=2.5, label="sum of all")
        panels[0].set(xlabel="y", ylabel="value")

    points = np.linspace(0, 1, 4 * cells + 1)
    rows = [tuple(round(each, 4) for each in row) for row in np.column_stack([points, network(points)]).tolist()]
    columns = ("y", *(f"rho_{cell + 1}" for cell in range(cells)))
    return Reproduction(
        "figure1",
        title,
        columns,
        rows,
        "sampled",
        f"(55) to (57), with the steepness for eps = {leak}.",
        _picture(title, paint),
    )


def figure2(a: ValuesLike = "2*pi,4*pi,8*pi", eps: ValuesLike = "1e-1..1e-16") -> Reproduction:
    title, grid = "Figure 2: width needed for sin(ax)", SweepGrid(eps, {"a": a})
    sweep = Sweep(grid, None)
    WidthCurves.check_room(len(sweep), len(grid.a))
    answers, names = list(sweep), ("deep", "shallow", "narrow", "stacked")
    rows: list[tuple[Cell, ...]] = []
    for answer in answers:
        assert answer.eps and answer.floor
        widths: dict[str, Cell] = {row.method: row.width for row in answer.results}
        rows.append(
            (
                str(answer.problem.target.fields["a"]),
                answer.eps.value,
                *(widths[name] for name in names),
                answer.floor.width,
            )
        )

    def draw(path: PathLike) -> None:
        curves = WidthCurves(path, title)
        for answer in answers:
            curves.add(answer)
        curves.draw()

    note = (
        "deep is (129) with N > 3/2, shallow is (130), and narrow and stacked are this project's theorems. No method "
        f"whose weights depend continuously on the target is narrower than the floor, at depth {DEFAULT_DEPTH}."
    )
    return Reproduction("figure2", title, ("a", "eps", *names, "floor"), rows, "theorem", note, draw)


def figure3() -> Reproduction:
    title, orders, counts = (
        "Figure 3: share of nonzero weights in Theorem 5.1's network, d = 1",
        range(2, 25, 2),
        (2, 4, 8, 16, 32),
    )
    method = Deep(read_problem(f="sin(2*pi*x)"), real(Fraction(1, 2)))
    shares = [
        [
            round(float(build_deep(Plan(method, method.at(cells, order), math.inf)).network.nonzero_fraction), 4)
            for cells in counts
        ]
        for order in orders
    ]

    def paint(panels: list[Axes]) -> None:
        panels[0].plot(orders, shares, marker=".", label=[f"N = {cells}" for cells in counts])
        panels[0].set(xlabel="s", ylabel="nonzero weights and biases / all", ylim=(0, 1), xticks=orders)

    rows: list[tuple[Cell, ...]] = [(order, *row) for order, row in zip(orders, shares, strict=True)]
    columns, note = ("s", *(f"N={cells}" for cells in counts)), "Counted on networks built for sin(2*pi*x)."
    return Reproduction("figure3", title, columns, rows, "counted", note, _picture(title, paint))


def table1(seed: int = 0) -> Reproduction:
    title = "Table 1: odd monomials on [0, 1], trained and constructed"
    rows: list[tuple[Cell, ...]] = []
    for power, (paper_error, paper_weight) in PAPER_RESULTS.items():
        error, weight = train_monomial(power, seed)
        built = odd_monomials(power, math.sqrt(paper_error)).for_output(power // 2)
        rows.append(
            (
                power,
                paper_error,
                float(f"{error:.3g}"),
                paper_weight,
                round(weight, 2),
                float(f"{float(built.max_weight):.3g}"),
            )
        )

    def paint(panels: list[Axes]) -> None:
        powers, *series = np.array(rows, float).T
        for panel, column, colour, label in (
            (0, 0, 0, None),
            (0, 1, 1, None),
            (1, 2, 0, "paper"),
            (1, 3, 1, "trained here"),
            (1, 4, 2, "Lemma 3.1"),
        ):
            panels[panel].plot(powers, np.log10(series[column]), f"C{colour}o-", label=label)
        for axes, name in zip(panels, ("mean squared error", "largest weight"), strict=True):
            axes.set(xlabel="power", ylabel=name, xticks=powers)
            label_decades(axes.yaxis)

    columns = ("power", "paper_mse", "our_mse", "paper_weight", "our_weight", "built_weight")
    note = (
        "Adam on 2000 uniform points for 2000 epochs, as in the paper; batches of 250 and rate 0.003 are ours. "
        "built_weight is the largest in Lemma 3.1's network whose worst error is the root of the paper's MSE."
    )
    return Reproduction("table1", title, columns, rows, "sampled", note, _picture(title, paint, 2))


def table2(d: int = 2) -> Reproduction:
    title = f"Table 2: rates for analytic functions, d = {d}"
    rates: dict[str, Callable[[int], Real]] = {
        "Mhaskar": lambda size: analytic.mhaskar_rate(d, size, real(2)),
        "E-Wang": lambda size: analytic.e_wang_rate(d, size, real(Fraction(1, 2))),
        "Opschoor et al.": lambda size: analytic.opschoor_rate(d, size, ONE / d),
        "Corollary 5.6": lambda size: analytic.exponential_rate(d, 0, size, ONE),
    }

    def paint(panels: list[Axes]) -> None:
        sizes = np.unique(np.geomspace(2, 10**4, 60).astype(int)).tolist()
        for name, rate in rates.items():
            panels[0].plot(np.log10(sizes), [rate(size).log_estimate() / math.log(10) for size in sizes], label=name)
        panels[0].set(xlabel="size N", ylabel="order of growth of the error (not a bound)")
        label_decades(panels[0].xaxis)
        label_decades(panels[0].yaxis)

    rows: list[tuple[Cell, ...]] = [
        (size, *(rate(size) for rate in rates.values())) for size in (10, 100, 1000, 10_000)
    ]
    note = (
        "The rates are rho^(-N^(1/d)), exp(-d delta N^(1/2d)), exp(-beta N^(1/(d+1))) and exp(-N^(1/(d+1)) ln N). "
        "Each hides a constant, and here rho = 2, delta = 1/2 and beta = 1/d, so none is a bound."
    )
    return Reproduction("table2", title, ("N", *rates), rows, "order of growth", note, _picture(title, paint))
