from typing import Any

import click

import tanhbound
from tanhbound.arithmetic.printing import round_up
from tanhbound.arithmetic.real import Real
from tanhbound.cli import options as shared
from tanhbound.cli.documents import up
from tanhbound.cli.output import write_json


@click.command()
@click.argument("name", shell_complete=shared.completing(["figure1", "figure2", "figure3", "table1", "table2"]))
@shared.option("--a", "A", "For figure2: the frequencies. Default: 2*pi,4*pi,8*pi.", multiple=True)
@shared.option("--eps", "E", "For figure2: the tolerances. Default: 1e-1..1e-16.")
@shared.option("--seed", "S", "For table1: the seed of the training. Default: 0.")
@shared.option("--d", "D", "For table2: the dimension. Default: 2.")
@shared.plot_option
@shared.format_options
@shared.problem_option
def reproduce(**options: Any) -> None:
    """Recompute a figure or table of the paper.

    \b
    NAME is one of:
      figure1  the partition of unity
      figure2  needed width against tolerance
      figure3  the share of nonzero weights
      table1   trained monomial networks
      table2   rates for analytic functions

    \b
    Example:
      tanhbound reproduce figure2 --plot figure2.png
    """
    form = shared.take_format(options)
    result = tanhbound.reproduce(**options)
    if form.json:
        rows = [[up(cell, form.digits) if isinstance(cell, Real) else cell for cell in row] for row in result.rows]
        write_json(
            {
                "problem": {"name": result.name, "title": result.title},
                "rows": [dict(zip(result.columns, row, strict=True)) for row in rows],
                "evidence": result.evidence,
                "note": result.note,
            }
        )
    else:
        from tanhbound.cli.tables import say, table

        cells = [
            [
                str(round_up(cell, form.digits))
                if isinstance(cell, Real)
                else f"{cell:g}"
                if isinstance(cell, float)
                else str(cell)
                for cell in row
            ]
            for row in result.rows
        ]
        say(
            result.title,
            "",
            table([f">{name}" for name in result.columns], cells),
            "",
            f"Evidence: {result.evidence}. {result.note}",
        )
