"""The answer of `fit`, as JSON and for people."""

from __future__ import annotations

from tanhbound.api.fitting import Fit
from tanhbound.arithmetic.printing import count_json, count_text, round_up
from tanhbound.cli import enclosures
from tanhbound.cli.certifications import residual_document, show_residuals
from tanhbound.cli.documents import Document, problem_document
from tanhbound.cli.solutions import solution_document, solution_facts
from tanhbound.models.network import Network


def _parameters(network: Network) -> int:
    return sum(layer.weight.size + layer.bias.size for layer in network.layers)


def document(result: Fit, saved: str | None, digits: int) -> Document:
    network = result.network
    rounding = enclosures.rounding_document(result.rounding_error_bound, network.dtype, digits)
    return {
        "problem": problem_document(result.problem, digits, result.eps) | {"depth": result.depth},
        **enclosures.network_document(network, result.error, digits),
        **({"residuals": [residual_document(row, digits) for row in result.residuals]} if result.residuals else {}),
        "parameters": _parameters(network),
        "activation": network.layers[0].activation,
        "proof": result.proof,
        **({"left_out": list(result.left_out)} if result.left_out else {}),
        **solution_document(result.problem.target, digits),
        **{key: value for key, value in rounding.items() if result.error or key != "rounding_error_bound"},
        "guaranteed_widths": {row.method: count_json(row.width, digits) for row in result.guaranteed.results},
        **enclosures.outcome_document(result.reason, saved),
    }


def show(result: Fit, saved: str | None, digits: int) -> None:
    from tanhbound.cli.tables import facts, problem_facts, say

    network = result.network
    found = "the narrowest found, not the least possible" if result else "the closest found; it is not proved"
    promised = ", ".join(f"{row.method} {count_text(row.width)}" for row in result.guaranteed.results)
    rows = [
        *problem_facts(result.problem, result.eps),
        *enclosures.left_out_facts(result.left_out),
        ("Width", f"{result.width}, {found}"),
        ("Network", f"{network.description}, {_parameters(network):,} parameters"),
        *([("Theorems", f"guarantee widths: {promised}")] if promised else []),
        *(enclosures.certificate_facts(result.error, result.problem, digits) if result.error else []),
        *([] if result.proof == "certify" else [("Proof", result.proof)]),
        *solution_facts(result.problem.target),
        *([enclosures.rounding_fact(result.rounding_error_bound, network.dtype, digits)] if result.error else []),
        ("Weights", f"up to {round_up(network.max_weight, 3)}"),
    ]
    if result.residuals:
        say(facts(rows))
        show_residuals(result, result.eps, digits)
        say("")
    say(facts(([] if result.residuals else rows) + enclosures.outcome_facts(result.reason, saved)))
