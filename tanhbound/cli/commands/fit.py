from typing import Any

import click

import tanhbound
from tanhbound import limits
from tanhbound.arithmetic.printing import count_json, count_text, round_up
from tanhbound.cli import options as shared
from tanhbound.cli.documents import problem_document
from tanhbound.cli.output import ANSWERED, UNDECIDED, progress_bar, write_json


@click.command()
@shared.eps_option
@shared.output_option
@shared.formula_options
@shared.norm_options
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
      tanhbound fit --f "exp(-x^2-y^2)" --eps 1e-3 --dtype float32 -o bell.npz
    """
    from tanhbound.certificates.certificate import NoBoundError
    from tanhbound.cli import certificates

    form = shared.take_format(options)
    try:
        with progress_bar("Fitting") as progress:
            result = tanhbound.fit(progress=progress, **options)
    except NoBoundError as obstacle:
        if form.json:
            write_json({"verdict": "undecided", "reason": str(obstacle)})
        click.echo(f"Undecided: {obstacle}", err=True)
        return UNDECIDED
    network, digits, guaranteed = result.network, form.digits, result.guaranteed.results
    if form.json:
        write_json(
            {
                "problem": problem_document(result.problem, digits, result.eps),
                **certificates.network_document(network, result.certificate, digits),
                **certificates.rounding_document(result.rounding_error_bound, network.dtype, digits),
                "guaranteed_widths": {row.method: count_json(row.width, digits) for row in guaranteed},
                **certificates.outcome_document(result.reason, options["output"]),
            }
        )
    else:
        from tanhbound.cli.tables import facts, problem_facts, say

        found = (
            "the narrowest found, not the least possible"
            if result.proved
            else "the closest found; it misses the tolerance"
        )
        promised = ", ".join(f"{row.method} {count_text(row.width)}" for row in guaranteed)
        rows = [
            *problem_facts(result.problem, result.eps),
            ("Width", f"{result.width}, {found}"),
            ("Theorems", f"guarantee widths: {promised}" if promised else "none was found to apply"),
            *certificates.certificate_facts(result.certificate, result.problem, digits),
            certificates.rounding_fact(result.rounding_error_bound, network.dtype, digits),
            ("Weights", f"up to {round_up(network.max_weight, 3)}"),
        ]
        say(facts(rows + certificates.outcome_facts(result.reason, options["output"])))
    return ANSWERED if result.proved else UNDECIDED
