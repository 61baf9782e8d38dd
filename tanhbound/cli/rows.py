"""Writes a sweep's rows as they come: as JSON Lines, CSV or a table."""

from __future__ import annotations

import csv
import sys
from collections.abc import Callable

import click

from tanhbound.arithmetic.printing import count_text, round_up
from tanhbound.cli.documents import comparison_document, row_document, unrounded
from tanhbound.cli.output import write_json
from tanhbound.sizing.batches import BadLine
from tanhbound.sizing.comparison import Comparison

Writer = Callable[[Comparison | BadLine], None]
_CSV_COLUMNS = "eps d k target method N s delta widths width parameters error_bound evidence best note".split()


def json_writer(digits: int) -> Writer:
    return lambda row: write_json(row._asdict() if isinstance(row, BadLine) else comparison_document(row, digits))


def csv_writer(digits: int) -> Writer:
    """One line for each method. Text cells open with our own words, so no spreadsheet takes one for a formula."""
    sheet = csv.DictWriter(sys.stdout, _CSV_COLUMNS, extrasaction="ignore", lineterminator="\n")
    sheet.writeheader()

    def write(row: Comparison | BadLine) -> None:
        if isinstance(row, BadLine):
            sheet.writerow({"note": f"line {row.line}: {' '.join(row.error.split())}"})
        else:
            assert row.eps
            problem = row.problem
            common = {
                "eps": unrounded(row.eps.value, digits),
                "d": problem.d,
                "k": problem.k,
                "target": problem.target.label,
            }
            best = row.results and row.best
            for each in row.results:
                cells = row_document(each, digits)
                cells["widths"] = " ".join(map(str, cells["widths"]))  # type: ignore[call-overload]
                sheet.writerow(common | cells | {"best": str(each is best).lower()})
            sheet.writerows(common | {"method": method, "note": reason} for method, reason in row.skipped)
        sys.stdout.flush()

    return write


def table_writer(digits: int) -> Writer:
    """A rich table must hold every row before it prints one, so these columns have fixed widths."""
    last_heading: list[str] = []

    def line(cells: list[str]) -> str:
        return " ".join(cell.rjust(10 if place < len(cells) - 1 else 12) for place, cell in enumerate(cells))

    def write(row: Comparison | BadLine) -> None:
        nonlocal last_heading
        if isinstance(row, BadLine):
            click.echo(f"line {row.line}: {row.error}", err=True)
            return
        assert row.eps
        widths = {each.method: count_text(each.width, 4) for each in row.results}
        names = sorted([*widths, *(each.method for each in row.skipped)])
        heading = [
            f"{row.problem.target.label}, d = {row.problem.d}, k = {row.problem.k}",
            line(["eps", *names, "error <="]) if len(names) < 6 else line(["eps", *names]),
        ]
        if heading != last_heading:
            print(
                *([""] if last_heading else ["Least width by each theorem; the error is the narrowest network's.", ""]),
                *heading,
                sep="\n",
            )
            last_heading = heading
        cells = [str(unrounded(row.eps.value, digits)), *(widths.get(name, "-") for name in names)]
        error = str(round_up(row.best.error_bound, digits)) if widths else "-"
        print(line([*cells, error] if len(names) < 6 else cells), flush=True)

    return write
