from collections.abc import Callable, Iterable
from contextlib import ExitStack
from functools import partial
from typing import Any

import click

import tanhbound
from tanhbound import limits
from tanhbound.cli import options as shared
from tanhbound.cli import rows as writers
from tanhbound.cli.comparisons import status_of
from tanhbound.cli.output import ANSWERED, BAD_INPUT, REFUTED, UNDECIDED, drop_output, progress_bar
from tanhbound.errors import InputError, quoted
from tanhbound.figures.widths import WidthCurves
from tanhbound.sizing.batches import BadLine
from tanhbound.sizing.comparison import Comparison


def _write_all(
    rows: Iterable[Comparison | BadLine],
    writer: Callable[[], writers.Writer],
    total: int | None,
    curves: WidthCurves | None,
) -> int:
    status = ANSWERED
    with progress_bar("Sweeping") as progress:
        write = writer()  # Only now, as the bar may have taken over stdout.
        for done, row in enumerate(rows, 1):
            own = status_of(row) if isinstance(row, Comparison) else UNDECIDED if row.out_of_time else BAD_INPUT
            status = max(status, own, key=(ANSWERED, UNDECIDED, REFUTED, BAD_INPUT).index)
            if curves and isinstance(row, Comparison):
                curves.add(row)
            try:
                write(row)
            except BrokenPipeError:
                drop_output()
                if not curves:  # The reader has what it wanted, unless a picture is still to be drawn.
                    break
            if progress:
                progress(total and done / total, f"{done:,} rows")
    if curves:
        curves.draw()
    return status


@click.command()
@shared.grid_options
@shared.equation_options
@shared.option("--max-residual", "R", "Gates on the residuals of --pde, as a list or a range, in place of --eps.")
@shared.depth_option
@shared.norm_options
@click.option("--from", "source", metavar="FILE|-", type=click.Path(), help="Read JSON Lines requests instead.")
@shared.max_width_option
@click.option("--csv", is_flag=True, help="Write CSV, one line for each method.")
@shared.plot_option
@shared.timeout_option(limits.SIZE_SECONDS, "Stop each row")
@shared.format_options
@shared.problem_option
def sweep(source: str | None, csv: bool, plot: str | None, **options: Any) -> int:
    """Run size over lists and ranges, or over a file of requests.

    --eps, --d, --k, --a and --depth take lists and ranges. With --from, the options are defaults for each request.

    \b
    Examples:
      tanhbound sweep --eps 1e-1..1e-12 --d 1,2 --a 2*pi,4*pi
      tanhbound sweep --eps 1e-1..1e-6 --k 0..2 --csv
      echo '{"eps": "1e-6", "d": 2}' | tanhbound sweep --from - --json
    """
    form = shared.take_format(options, machine=csv)
    if csv and form.json:
        raise InputError("--csv and --json each choose the output; keep one")
    curves = None if plot is None else WidthCurves(plot)
    with ExitStack() as stack:
        rows: Iterable[Comparison | BadLine]
        if source is not None:
            if options.pop("points") is not None:
                raise InputError("--points: it divides a range, and --from takes none; drop it")
            if options.pop("max_residual") is not None:
                raise InputError("--max-residual: --from takes tolerances on the error alone; drop one of the two")
            try:
                lines = stack.enter_context(click.open_file(source, encoding="utf-8-sig", errors="replace"))
            except OSError as error:
                raise InputError(f"--from: cannot read {quoted(source)}: {error.strerror}") from None
            rows, total = tanhbound.sweep_from(lines, **options), None
        else:
            rows = grid = tanhbound.sweep(**options)
            total = len(grid)
            if curves:
                spans = (grid.grid.eps, grid.grid.d, grid.grid.k, grid.grid.a, grid.grid.depth)
                curves.check_room(total, total // max(map(len, spans)))
        writer = writers.json_writer if form.json else writers.csv_writer if csv else writers.table_writer
        return _write_all(rows, partial(writer, form.digits), total, curves)
