from typing import Any

import click

import tanhbound
from tanhbound.arithmetic.printing import count_json, count_text, round_down, round_up
from tanhbound.cli import options as shared
from tanhbound.cli.documents import Document, problem_document, row_document
from tanhbound.cli.output import ANSWERED, REFUTED, UNDECIDED, write_json
from tanhbound.sizing.monotonicity import PROPERTIES, Case, CheckReport, Counterexample, Property, free_parameters


def _setting(case: Case) -> str:
    problem, row = case.problem, case.guarantee
    cells = "" if row.N is None else f"N = {count_text(row.N)}, "
    where = f"eps = {case.eps.text}" if case.eps else f"{cells}s = {count_text(row.s)}"
    return f"{where}, d = {problem.d}, k = {problem.k}, {problem.target.label}"


def _message(name: str, found: Counterexample, digits: int) -> str:
    (quantity, varied), first, second = name.split("-vs-"), found.before.guarantee, found.after.guarantee
    if found.floor:
        own, floor = count_text(free_parameters(found.before)), count_text(found.floor.parameters)
        return f"{first.method}: it has {own} parameters, below the floor of {floor} ({_setting(found.before)})."
    if quantity == "width":
        change = f"width falls from {count_text(first.width)}", count_text(second.width)
    else:
        change = (
            f"bound rises from at most {round_up(first.error_bound, digits)}",
            f"at least {round_down(second.error_bound, digits)}",
        )
    message = f"{first.method}: the {change[0]} ({_setting(found.before)}) to {change[1]} ({_setting(found.after)})."
    if found.falls_from is not None:
        message += f" This is a hump: the bound starts to fall at {varied} = {count_text(found.falls_from)}."
    return message


def _document(result: Property, digits: int) -> Document:
    counterexample: Document = {}
    if found := result.counterexample:
        counterexample = {
            "method": found.before.guarantee.method,
            "message": _message(result.name, found, digits),
            "hump": found.falls_from is not None,
        }
        for side, case in (("before", found.before), ("after", found.after)):
            problem = problem_document(case.problem, digits, case.eps)
            counterexample[side] = {"problem": problem, **row_document(case.guarantee, "error", digits)}
        if found.falls_from is not None:
            counterexample["falls_from"] = count_json(found.falls_from, digits)
    return result._asdict() | {"ok": result.ok, "counterexample": counterexample or False}


def _show(report: CheckReport, digits: int) -> None:
    from tanhbound.cli.tables import say, table

    say(
        table(
            ["property", ">cases", "result"],
            [[each.name, f"{each.cases:,}", each.verdict] for each in report.properties],
        )
    )
    for each in report.properties:
        if each.counterexample:
            say("", f"{each.name}, {_message(each.name, each.counterexample, digits)}")


@click.command()
@shared.option(
    "--property",
    "P",
    f"One of {', '.join(PROPERTIES)}. Repeatable. Default: all.",
    multiple=True,
    shell_complete=shared.completing(PROPERTIES),
)
@shared.option("--N", "N", "A list or range of cells. Default: those just past the bound's hump.")
@shared.option("--s", "S", "A list or range of orders. Default: those just past the bound's hump.")
@shared.grid_options
@shared.depth_option
@shared.format_options
@shared.problem_option
def check(**options: Any) -> int:
    """Test that widths and bounds are monotone on a grid.

    The default grid is --eps 1e-1..1e-12 --d 1..3 --k 0..2 --a pi,2*pi,4*pi.

    \b
    Examples:
      tanhbound check
      tanhbound check --property bound-vs-N --k 6 --s 7 --N 2..50 --delta 0.1
    """
    form = shared.take_format(options)
    report = tanhbound.check(**options)
    if form.json:
        properties = [_document(each, form.digits) for each in report.properties]
        write_json({"problem": report.grid, "ok": report.ok, "properties": properties})
    else:
        _show(report, form.digits)
    return REFUTED if any(each.counterexample for each in report.properties) else ANSWERED if report.ok else UNDECIDED
