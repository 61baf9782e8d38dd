from typing import Any

import click

import tanhbound
from tanhbound import limits
from tanhbound.cli import options as shared
from tanhbound.cli.documents import problem_document
from tanhbound.cli.output import ANSWERED, REFUTED, UNDECIDED, progress_bar, write_json

_STATUS = {"proved": ANSWERED, "refuted": REFUTED, "undecided": UNDECIDED}


@click.command()
@click.argument("file", type=click.Path())
@shared.formula_options
@shared.option("--eps", "E", "Decide whether the error is at most E: exit 0 if proved, 1 if refuted, else 3.")
@shared.option("--ratio", "R", "Work until upper/lower is at most R. Default: 1.01.")
@shared.option("--output", "I", "Which output of several, counted from 0.")
@shared.timeout_option(limits.CERTIFY_SECONDS)
@shared.plot_option
@shared.format_options
def certify(file: str, **options: Any) -> int:
    """Enclose a network's true worst error against a formula.

    FILE is .json, .onnx or .npz. The problem comes from the file unless options give it.

    \b
    Examples:
      tanhbound certify sine.onnx --f "sin(2*pi*x)" --eps 1e-6
      tanhbound certify pinn.onnx --f "-sin(pi*x)" --domain t=0 --domain x=-1:1
    """
    from tanhbound.cli import certificates

    form = shared.take_format(options)
    with progress_bar("Certifying") as progress:
        result = tanhbound.certify(file, progress=progress, **options)
    certificate, network = result.certificate, result.network
    if form.json:
        write_json(
            {
                "problem": problem_document(result.problem, form.digits, result.eps) | {"output": result.output},
                **certificates.certificate_document(certificate, form.digits),
                "tight": certificate.tight,
                **({"verdict": result.verdict} if result.verdict else {}),
                "widths": list(network.widths),
                **certificates.rounding_document(result.rounding_error_bound, network.dtype, form.digits),
            }
        )
    else:
        from tanhbound.cli.tables import facts, problem_facts, say

        shape = "-".join(
            map(str, [network.inputs, *network.widths, *[network.outputs] * (not network.layers[-1].activation)])
        )
        kinds = " and ".join(sorted({layer.activation for layer in network.layers if layer.activation})) or "linear"
        rows = [("Network", f"{shape}, {kinds}" + f", output {result.output}" * (network.outputs > 1))]
        rows += problem_facts(result.problem, result.eps) + certificates.certificate_facts(
            certificate, result.problem, form.digits
        )
        rows.append(certificates.rounding_fact(result.rounding_error_bound, network.dtype, form.digits))
        say(facts(rows + ([("Verdict", result.verdict)] if result.verdict else [])))
        if not certificate.tight and result.verdict in (None, "undecided"):
            say("The enclosure is true, but wider than --ratio asks. A longer --timeout may narrow it.")
    return _STATUS[result.verdict or ("proved" if certificate.tight else "undecided")]
