"""Writes a sweep's rows as they come: as JSON Lines, CSV or a table."""

from __future__ import annotations

import csv
import sys
import textwrap
from collections.abc import Callable, Iterable, Sequence

import click

from tanhbound.arithmetic.printing import count_json, count_text
from tanhbound.cli.documents import comparison_document, gates_of, row_document, unrounded
from tanhbound.cli.output import write_json
from tanhbound.cli.skipped import skipped_sentences
from tanhbound.sizing.batches import BadLine
from tanhbound.sizing.comparison import Comparison
from tanhbound.sizing.methods import METHODS

Writer = Callable[[Comparison | BadLine], None]
_CSV_COLUMNS = (
    "eps d k target method N s delta widths width parameters error_bound evidence best note depth norm relative "
    "pointwise dtype max_weight floor_parameters floor_width max_residual residual_bound"
).split()
_LINE, _EPS_COLUMN, _ROOMY_COLUMN, _TIGHT_COLUMN, _MOST_DIGITS = 80, 12, 10, 7, 4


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
                **{name: unrounded(each.value, digits) for name, each in gates_of(problem, row.eps).items()},
                "d": problem.d,
                "k": problem.k,
                "target": problem.target.label,
                "depth": row.depth,
                "norm": problem.norm,
                "relative": str(problem.relative).lower(),
                "pointwise": str(problem.pointwise).lower(),
            }
            if floor := row.floor:
                common |= {
                    f"floor_{name}": count_json(count, digits, upward=False) for name, count in floor._asdict().items()
                }
            best = row.results and row.best
            for each in row.results:
                cells = row_document(each, problem.figure, digits)
                cells["widths"] = " ".join(map(str, cells["widths"]))  # type: ignore[call-overload]
                sheet.writerow(common | cells | {"best": str(each is best).lower()})
            sheet.writerows(common | {"method": method, "note": reason} for method, reason in row.skipped)
        sys.stdout.flush()

    return write


def _column_widths(names: Sequence[str]) -> list[int]:
    roomy = _EPS_COLUMN + len(names) * (_ROOMY_COLUMN + 1) <= _LINE
    return [max(len(name), _ROOMY_COLUMN if roomy else _TIGHT_COLUMN) for name in names]


def _fitted(count: int, room: int) -> str:
    """With as many digits as fit."""
    texts = [count_text(count, digits) for digits in range(_MOST_DIGITS, 0, -1)]
    return next((text for text in texts if len(text) <= room), texts[-1])


def table_writer(digits: int) -> Writer:
    """A rich table must hold every row before it prints one, so these columns have fixed widths."""
    last_heading = last_reasons = ""

    def line(first: str, cells: Iterable[str], columns: Sequence[int]) -> str:
        return " ".join([first.rjust(_EPS_COLUMN), *map(str.rjust, cells, columns)])

    def write(row: Comparison | BadLine) -> None:
        nonlocal last_heading, last_reasons
        if isinstance(row, BadLine):
            click.echo(f"line {row.line}: {row.error}", err=True)
            return
        assert row.eps
        widths = {each.method: each.width for each in row.results}
        asked = {*widths, *(each.method for each in row.skipped)}
        names = [name for name in METHODS if name in asked]
        columns = _column_widths(names)
        heading = f"\n{row.setting}\n{line('residual' if row.problem.is_about_residuals else 'eps', names, columns)}"
        if not last_heading:
            print("The least width at which each theorem says that a network exists.")
        if heading != last_heading:
            print(last_heading := heading)
        cells = (
            _fitted(widths[name], room) if name in widths else "-" for name, room in zip(names, columns, strict=True)
        )
        print(line(str(unrounded(row.eps.value, digits)), cells, columns), flush=True)
        reasons = "" if row.results and not row.out_of_time else " ".join(skipped_sentences(row))
        if reasons and reasons != last_reasons:
            print(textwrap.fill(reasons, _LINE), flush=True)
        last_reasons = reasons

    return write
