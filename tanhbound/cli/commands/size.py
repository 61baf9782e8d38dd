from typing import Any

import click

import tanhbound
from tanhbound import limits
from tanhbound.cli import options as shared
from tanhbound.cli.comparisons import report
from tanhbound.cli.output import report_undecided
from tanhbound.errors import NoBoundError


@click.command()
@shared.tolerance_options
@shared.target_options
@shared.equation_options
@shared.norm_options
@shared.method_options
@shared.depth_option
@shared.float_options
@shared.max_width_option
@shared.timeout_option(limits.SIZE_SECONDS)
@shared.format_options
@shared.problem_option
def size(**options: Any) -> int:
    """Find the narrowest network that provably meets a tolerance.

    \b
    Examples:
      tanhbound size --d 1 --eps 1e-6
      tanhbound size --d 1 --eps 1e-6 --dtype float64
      tanhbound size --f "1/(1+25x^2)" --domain -1:1 --eps 1e-6
      tanhbound size --pde "u'' = exp(u)" --bc "x=0,1: u = 0" --eps 1e-6
      tanhbound size --lipschitz 1 --eps 0.01 --max-width 64 --json
    """
    form = shared.take_format(options)
    try:
        return report(tanhbound.size(**options), form)
    except NoBoundError as obstacle:
        return report_undecided(obstacle, form.json)
