from __future__ import annotations

from typing import TYPE_CHECKING, Any

import click

import tanhbound
from tanhbound import limits
from tanhbound.arithmetic.printing import round_up
from tanhbound.cli import options as shared
from tanhbound.cli.documents import Document, problem_document, row_document
from tanhbound.cli.output import ANSWERED, UNDECIDED, progress_bar, write_json
from tanhbound.theory.stacked import steps_text

if TYPE_CHECKING:
    from tanhbound.construction.builder import Construction

_METHODS = ("deep", "shallow", "narrow", "stacked", "composed", "spline", "stable")


def _document(result: Construction, saved: str | None, digits: int) -> Document:
    from tanhbound.cli import enclosures

    document: Document = {"problem": problem_document(result.problem, digits, result.eps), "method": result.method}
    if result.guarantee:
        document |= row_document(result.guarantee, "error", digits)
        document["promised_widths"] = document["widths"]
    if witness := result.witness:
        document |= enclosures.network_document(witness.network, witness.certificate, digits)
        share = float(round(witness.network.nonzero_fraction, 6))
        document |= {"proof": witness.proof, "bits": witness.bits, "nonzero_fraction": share}
        if witness.rounding is not None:
            document |= enclosures.rounding_document(witness.rounding, witness.network.dtype, digits)
    return document | enclosures.outcome_document(result.reason, saved)


def _show(result: Construction, saved: str | None, digits: int) -> None:
    from tanhbound.cli import enclosures
    from tanhbound.cli.tables import facts, plan_facts, problem_facts, say, widths_text

    rows = problem_facts(result.problem, result.eps)
    if promise := result.guarantee:
        choices = [promise.source, *([f"N = {promise.N}"] if promise.N else []), f"s = {promise.s}"]
        choices += [f"steps {steps_text(promise.steps)}"] if promise.steps else []
        claim = f"widths {widths_text(promise.widths)} and error <= {round_up(promise.error_bound, digits)}"
        rows += [("Theorem", f"{', '.join(choices)}: {claim}"), *plan_facts(promise)]
    if witness := result.witness:
        network = witness.network
        nonzero = f"{float(network.nonzero_fraction):.0%} of weights nonzero"
        rows.append(("Built", f"widths {widths_text(network.widths) or 'none'}, {nonzero}"))
        rows += enclosures.certificate_facts(witness.certificate, result.problem, digits)
        enough = f"{witness.bits} bits of precision are enough to run it"
        rows += [("Proof", witness.proof), ("Weights", f"up to {round_up(network.max_weight, 3)}; {enough}")]
        if witness.rounding is not None:
            rows.append(enclosures.rounding_fact(witness.rounding, network.dtype, digits))
    say(facts(rows + enclosures.outcome_facts(result.reason, saved)))


@click.command()
@shared.eps_option
@shared.option(
    "--method",
    "M",
    f"One of {', '.join(_METHODS)}. Default: narrow, or with --dtype the narrowest.",
    shell_complete=shared.completing(_METHODS),
)
@shared.output_option
@shared.formula_options
@shared.equation_options
@shared.frequency_option
@shared.support_option
@shared.delta_option
@shared.depth_option
@shared.float_options
@shared.exact_option
@shared.timeout_option(limits.BUILD_SECONDS)
@shared.format_options
@shared.problem_option
def build(**options: Any) -> int:
    """Build the network of a proof, and prove it as saved.

    With no formula it builds for sin(ax).

    \b
    Examples:
      tanhbound build --eps 1e-6 --method narrow -o narrow.json
      tanhbound build --f "exp(sin(3x))" --eps 1e-6 --dtype float64 -o stable.onnx
      tanhbound build --f "abs(x-1/3)" --eps 1e-2 --method spline -o kink.onnx
    """
    form = shared.take_format(options)
    with progress_bar("Building") as progress:
        result = tanhbound.build(progress=progress, **options)
    saved = options["output"] if result.proved else None
    if form.json:
        write_json(_document(result, saved, form.digits))
    else:
        _show(result, saved, form.digits)
    return ANSWERED if result.proved else UNDECIDED
