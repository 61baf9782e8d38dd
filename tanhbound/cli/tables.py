"""Tables for people. Everything is printed as plain text, never as markup."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Sequence

from rich import box
from rich.console import Console
from rich.table import Table

from tanhbound.arithmetic.printing import count_text, round_up
from tanhbound.cli.documents import gates_of, unrounded
from tanhbound.cli.skipped import skipped_sentences
from tanhbound.cli.solutions import solution_facts
from tanhbound.problem.box import Axis
from tanhbound.problem.problem import Problem
from tanhbound.problem.reading.numbers import Number
from tanhbound.proofs.theorems.method import Guarantee
from tanhbound.sizing.comparison import Comparison

_HEADINGS = ("method", "theorem", ">N", ">s", ">delta", ">widths", ">parameters", ">max weight", ">error <=")
_OWN_METHODS = ("narrow", "stacked", "composed", "stable")
_SYMBOLS = "N is the cells along a side, s − 1 the degree, and delta the slack in the bound."
_LINE, _GAP = 80, 2


class _Console(Console):
    def on_broken_pipe(self) -> None:
        raise BrokenPipeError  # rich would exit 1, which here means "refuted".


def say(*lines: str | Table, style: str | None = None) -> None:
    console = _Console(markup=False, highlight=False, emoji=False)
    for line in lines:
        console.print(line, style=style)


def table(headings: Sequence[str], rows: Iterable[Sequence[str]], bold: int | None = None) -> Table:
    """A heading that starts with > marks a column of figures, which is set to the right."""
    drawn = Table(box=box.SIMPLE_HEAD, pad_edge=False, show_edge=False, collapse_padding=True)
    for heading in headings:
        drawn.add_column(heading.lstrip(">"), justify="right" if heading[0] == ">" else "left", overflow="fold")
    for place, row in enumerate(rows):
        drawn.add_row(*row, style="bold" if place == bold else None)
    return drawn


def facts(rows: Iterable[tuple[str, str]]) -> Table:
    drawn = Table.grid(padding=(0, 2))
    drawn.add_column(style="bold", no_wrap=True)
    drawn.add_column(overflow="fold")
    for row in rows:
        drawn.add_row(*row)
    return drawn


def _ranges(axes: Sequence[Axis]) -> str:
    spans = [f"= {axis.low.text}" if axis.fixed else f"in [{axis.low.text}, {axis.high.text}]" for axis in axes]
    if len(axes) > 4 and len(set(spans)) == 1:
        return f"{axes[0].name} to {axes[-1].name} {spans[0]}"
    return ", ".join(f"{axis.name} {span}" for axis, span in zip(axes, spans, strict=True))


def _norm_text(problem: Problem) -> str:
    if problem.norm == "max":
        text = "largest error in values and derivatives" if problem.k else "largest error"
    else:
        text = f"H{problem.k} error" if problem.k else "L2 error"
    if problem.k and 0 < len(problem.box.axes) < len(problem.box.inputs):
        text += f", differentiated along {', '.join(axis.name for axis in problem.box.axes)} only"
    if problem.pointwise:
        return f"{text}, relative to the target's size at each point"
    if problem.relative and problem.norm == "max":
        return f"{text}, relative to the target's largest size on the whole domain, and not at each point"
    return f"{text}, relative to the target's norm" if problem.relative else text


def _asked(problem: Problem, eps: Number | None) -> Iterator[tuple[str, str]]:
    gates, measured = gates_of(problem, eps), getattr(problem.target, "solved", problem)
    if problem.is_about_residuals:
        most = f", each at most {gates['max_residual'].text}" if eps else ""
        yield (
            "Residuals",
            f"{'largest' if problem.norm == 'max' else 'L2'}{most}. A small residual is not a small error.",
        )
    if "eps" in gates or not problem.is_about_residuals:
        yield "Norm", f"{_norm_text(measured)} (k = {measured.k})" + (f", tolerance {gates['eps'].text}" if eps else "")


def problem_facts(problem: Problem, eps: Number | None = None) -> list[tuple[str, str]]:
    cap = f", with weights up to {problem.max_weight.text}" if problem.max_weight else ""
    whole = "" if problem.box.is_cut else " (the figures hold on the whole box, and so there too)"
    return [
        ("Target", problem.target.text),
        ("Domain", f"{_ranges(problem.box.inputs)} (d = {problem.d})"),
        *([("Where", "; ".join(problem.box.where) + whole)] if problem.box.where else []),
        *([("Support", _ranges(problem.support))] if problem.support else []),
        *_asked(problem, eps),
        *([("Runs in", problem.dtype + cap)] if problem.dtype else []),
    ]


def widths_text(widths: Iterable[int], digits: int = 6) -> str:
    return ", ".join(count_text(width, digits) for width in widths)


def _row(row: Guarantee, digits: int) -> dict[str, str]:
    """Its cells, by their headings. A network that runs in floats is known by its widths alone."""
    cells = {"method": row.method, "theorem": row.source}
    if row.max_weight is None:
        cells[">N"] = "-" if row.N is None else count_text(row.N, digits)
        cells |= {">s": count_text(row.s, digits), ">delta": str(unrounded(row.delta, digits))}
    cells |= {">widths": widths_text(row.widths, digits), ">parameters": count_text(row.parameters, digits)}
    if row.max_weight is not None:
        cells[">max weight"] = str(round_up(row.max_weight, min(3, digits)))
    return cells | {">error <=": str(round_up(row.error_bound, digits))}


def _fits(headings: Sequence[str], cells: Sequence[Sequence[str]]) -> bool:
    columns = zip((heading.lstrip(">") for heading in headings), *cells, strict=True)
    return sum(max(map(len, column)) + _GAP for column in columns) - _GAP <= _LINE


def _show_rows(rows: Sequence[Guarantee], best: Guarantee, figure: str, digits: int) -> None:
    """As a table, with the theorems' names below it if it is too wide for them, or else a paragraph for each."""
    named = [_row(row, digits) for row in rows]
    headings = [heading for heading in _HEADINGS if any(heading in each for each in named)]
    cells = [[each.get(heading, "-") for heading in headings] for each in named]
    headings[-1] = f">{figure} <="
    brief_headings, *brief = ([line[0], *line[2:]] for line in (headings, *cells))
    if _fits(headings, cells):
        say(table(headings, cells, rows.index(best)), "")
    elif _fits(brief_headings, brief):
        sources = "; ".join(f"{row.method} is {row.source}" for row in rows if row.method not in row.source)
        say(table(brief_headings, brief, rows.index(best)), "", *([f"Theorems: {sources}.", ""] if sources else []))
    else:
        names = [heading.lstrip(">") for heading in headings[2:]]
        figures = (zip(names, line[2:], strict=True) for line in cells)
        labelled = (", ".join(f"{name} {cell}" for name, cell in pairs if cell != "-") for pairs in figures)
        say(facts((row.method, f"{row.source}: {rest}") for row, rest in zip(rows, labelled, strict=True)), "")


def plan_facts(row: Guarantee) -> list[tuple[str, str]]:
    """A line for each block of each hidden layer."""
    return [(f"Layer {place}", "\n".join(blocks)) for place, blocks in enumerate(row.plan or (), 1)]


def _floor_lines(comparison: Comparison, digits: int) -> list[str]:
    if not (floor := comparison.floor) or not floor.parameters:
        return []
    parameters, width = (count_text(each, digits, upward=False) for each in floor)
    size = f"{parameters} parameters, so width {width} at depth {comparison.depth}"
    return [f"Floor: {size}, for any continuous method."]


def _evidence_lines(rows: Sequence[Guarantee], problem: Problem) -> Iterator[str]:
    if any(row.dtype is None for row in rows):
        way = "`fit`" if problem.target.outputs > 1 or problem.is_about_residuals else "--dtype float64"
        yield f"These networks can need more than float64; {way} gives one that runs."
        yield _SYMBOLS
    else:
        yield f"Each bound holds as the network runs in {rows[0].dtype}. `tanhbound build` makes it."
    own = [row.method for row in rows if row.method in _OWN_METHODS]
    yield "Evidence: theorem." + (f" This project's own, not peer reviewed: {', '.join(own)}." if own else "")


def show_comparison(comparison: Comparison, digits: int) -> None:
    given = [("Widths", widths_text(comparison.widths))] if comparison.widths else []
    given += solution_facts(comparison.problem.target)
    say(facts(problem_facts(comparison.problem, comparison.eps) + given), "")
    if rows := comparison.results:
        best = comparison.best
        _show_rows(rows, best, comparison.problem.figure, digits)
    for row in rows:
        if row.plan:
            say(f"The plan of {row.method}:", facts(plan_facts(row)), "")
    say(*skipped_sentences(comparison))
    if comparison.out_of_time:
        say("Undecided: time ran out, and a longer --timeout may find more.", style="bold")
    if not rows:
        if comparison.out_of_time:
            return
        say("No method applies.", style="bold")
        say(*_floor_lines(comparison, digits))
        if comparison.eps and comparison.problem.target.fields["class"] == "formula":
            say("`tanhbound fit` needs no theorem, and may still find a network.")
        elif comparison.eps and comparison.problem.dtype and comparison.problem.target.fields["class"] != "equation":
            say("For one formula, `tanhbound fit` may do better.")
        return
    if any(0 in row.widths for row in rows):
        say("A width of 0 means that no cell is active: the zero network meets that bound.")
    size = f"width {count_text(best.width, digits)}, {count_text(best.parameters, digits)} parameters"
    chosen = "Narrowest" if comparison.eps else f"Least {comparison.problem.figure}"
    say(f"{chosen}: {best.method}, {size}.", style="bold")
    if comparison.max_width is not None:
        say(f"That is {'within' if comparison.ok else 'over'} --max-width {count_text(comparison.max_width)}.")
    say(*_floor_lines(comparison, digits), *_evidence_lines(rows, comparison.problem))
