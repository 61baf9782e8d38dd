from typing import Any

import click

import tanhbound
from tanhbound import limits
from tanhbound.cli import options as shared
from tanhbound.cli.output import ANSWERED, UNDECIDED, progress_bar, report_undecided, write_json
from tanhbound.errors import NoBoundError


@click.command()
@shared.tolerance_options
@shared.output_option
@shared.named_formula_options
@shared.norm_options
@shared.equation_options
@shared.option("--against", "FILE", "The target is another network, which is then compressed.", type=click.Path())
@shared.option("--against-activation", "NAME", "If that file is bare weights: the function between its dense layers.")
@shared.option("--layers", "A,B,C", "If that file is bare weights: its layers in order, by name.")
@shared.option("--depth", "L", "At most L hidden layers. Default: 1 for up to three variables, else 4.")
@shared.option(
    "--activation",
    "NAME",
    "Of the fitted network: tanh (the default) or sigmoid.",
    shell_complete=shared.completing(["tanh", "sigmoid"]),
)
@shared.option(
    "--dtype", "TYPE", "float64 (the default) or float32.", shell_complete=shared.completing(["float64", "float32"])
)
@shared.option("--max-weight", "W", "Keep every weight and bias within W.")
@shared.option("--seed", "S", "The same seed gives the same network. Default: 0.")
@shared.timeout_option(limits.FIT_SECONDS)
@shared.plot_option
@shared.format_options
@shared.problem_option
def fit(**options: Any) -> int:
    """Find a narrow float network, and certify it.

    If it runs out of time or you press Ctrl-C, it keeps the best network so far.

    \b
    Examples:
      tanhbound fit --f "sin(2*pi*x)" --eps 1e-6 -o sine.onnx
      tanhbound fit --f "exp(-x^2-y^2)" --eps 1e-5 --depth 2 -o bell.npz
      tanhbound fit --against large.onnx --eps 1e-3 -o small.onnx
    """
    from tanhbound.cli import fits

    form = shared.take_format(options)
    try:
        with progress_bar("Fitting") as progress:
            result = tanhbound.fit(progress=progress, **options)
    except NoBoundError as obstacle:
        return report_undecided(obstacle, form.json)
    if form.json:
        write_json(fits.document(result, options["output"], form.digits))
    else:
        fits.show(result, options["output"], form.digits)
    return ANSWERED if result else UNDECIDED
