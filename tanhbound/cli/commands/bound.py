from typing import Any

import click

import tanhbound
from tanhbound import limits
from tanhbound.cli import options as shared
from tanhbound.cli.comparisons import report
from tanhbound.cli.output import report_undecided
from tanhbound.errors import NoBoundError


@click.command()
@shared.option("--N", "N", "Cells along each side of the box.")
@shared.option("--s", "S", "The smoothness used: polynomials have degree below S.")
@shared.option("--widths", "W1,W2,...", "The hidden widths of your network, in place of --N and --s.")
@shared.target_options
@shared.equation_options
@click.option("--residual", is_flag=True, default=None, help="Bound the residuals of --pde, and not the error.")
@shared.norm_options
@shared.method_options
@shared.depth_option
@shared.float_options
@shared.timeout_option(limits.SIZE_SECONDS)
@shared.format_options
@shared.problem_option
def bound(**options: Any) -> int:
    """Give the error guaranteed for N and s, or for your widths.

    \b
    Examples:
      tanhbound bound --N 4 --s 15
      tanhbound bound --widths 64,64 --f "exp(x)*sin(5x)"
    """
    form = shared.take_format(options)
    try:
        return report(tanhbound.bound(**options), form)
    except NoBoundError as obstacle:
        return report_undecided(obstacle, form.json)
