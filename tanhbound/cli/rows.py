"""Writes a sweep's rows as they come: as JSON Lines, CSV or a table."""

from __future__ import annotations

import csv
import sys
from collections.abc import Callable, Iterable

import click

from tanhbound.arithmetic.printing import count_text
from tanhbound.cli.documents import comparison_document, row_document, unrounded
from tanhbound.cli.output import write_json
from tanhbound.sizing.batches import BadLine
from tanhbound.sizing.comparison import Comparison
from tanhbound.sizing.methods import METHODS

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
    last_heading = ""

    def line(first: str, cells: Iterable[str]) -> str:
        return first.rjust(12) + "".join(" " + cell.rjust(10) for cell in cells)

    def write(row: Comparison | BadLine) -> None:
        nonlocal last_heading
        if isinstance(row, BadLine):
            click.echo(f"line {row.line}: {row.error}", err=True)
            return
        assert row.eps
        widths = {each.method: count_text(each.width, 4) for each in row.results}
        widths |= {each.method: "-" for each in row.skipped}
        names, problem = [name for name in METHODS if name in widths], row.problem
        heading = f"\n{problem.target.label}, d = {problem.d}, k = {problem.k}\n{line('eps', names)}"
        if not last_heading:
            print("The least width at which each theorem says that a network exists.")
        if heading != last_heading:
            print(last_heading := heading)
        print(line(str(unrounded(row.eps.value, digits)), map(widths.__getitem__, names)), flush=True)

    return write
