from functools import partial
from typing import Any

import click

import tanhbound
from tanhbound import limits
from tanhbound.cli import options as shared
from tanhbound.cli.output import ANSWERED, REFUTED, UNDECIDED, progress_bar, report_undecided, write_json
from tanhbound.errors import NoBoundError


@click.command()
@click.argument("file", type=click.Path())
@shared.named_formula_options
@shared.option("--eps", "E", "Decide whether the error is at most E: exit 0 if proved, 1 if refuted, else 3.")
@shared.norm_options
@shared.option("--against", "FILE", "The target is another network.", type=click.Path())
@shared.equation_options
@shared.option("--max-residual", "R", "Decide whether every residual is at most R, as --eps does for the error.")
@shared.exact_option
@shared.option("--activation", "NAME", "For a file of bare weights: the function between its dense layers.")
@shared.option(
    "--layers", "A,B,C", "For a file of bare weights: its layers in order, by name. All else in it is left out."
)
@shared.option("--dtype", "TYPE", "Refuse a network that does not run in this float type.")
@shared.option("--max-weight", "W", "Refuse a network with a weight or bias above W.")
@shared.option("--output", "I", "Which output of several: its name, or its place counted from 0.")
@shared.option("--ratio", "R", "Work until upper/lower is at most R. Default: 1.01.")
@shared.timeout_option(limits.CERTIFY_SECONDS)
@shared.plot_option
@shared.format_options
@shared.problem_option
def certify(file: str, **options: Any) -> int:
    """Enclose a network's true error, and its residuals.

    FILE is .onnx, .json, .npz, .safetensors, .pt or .pth. The problem comes from the file unless options give it.
    With --pde and no --f, the error is against the equation's solution, where a theorem pins that.

    \b
    Examples:
      tanhbound certify sine.onnx --f "sin(2*pi*x)" --eps 1e-6
      tanhbound certify pinn.onnx --pde "u'' = -sin(x)" --bc "x=0,1: u = 0"
    """
    from tanhbound.cli import certifications

    form = shared.take_format(options)
    on_residuals = None if form.json else partial(certifications.show_before_solution, digits=form.digits)
    try:
        with progress_bar("Certifying") as progress:
            result = tanhbound.certify(file, progress=progress, on_residuals=on_residuals, **options)
    except NoBoundError as obstacle:
        return report_undecided(obstacle, form.json)
    if form.json:
        write_json(certifications.document(result, form.digits))
    else:
        certifications.show(result, form.digits)
    return ANSWERED if result else REFUTED if result.verdict == "refuted" else UNDECIDED
