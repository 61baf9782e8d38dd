"""The answer of `fit`, as JSON and for people."""

from __future__ import annotations

from tanhbound.api.fitting import Fit
from tanhbound.arithmetic.printing import count_json, count_text, round_up
from tanhbound.cli import enclosures
from tanhbound.cli.documents import Document, problem_document
from tanhbound.cli.solutions import solution_document, solution_facts
from tanhbound.models.network import Network


def _parameters(network: Network) -> int:
    return sum(layer.weight.size + layer.bias.size for layer in network.layers)


def document(result: Fit, saved: str | None, digits: int) -> Document:
    network = result.network
    return {
        "problem": problem_document(result.problem, digits, result.eps) | {"depth": result.depth},
        **enclosures.network_document(network, result.certificate, digits),
        "parameters": _parameters(network),
        "activation": network.layers[0].activation,
        "proof": result.proof,
        **({"left_out": list(result.left_out)} if result.left_out else {}),
        **solution_document(result.problem.target, digits),
        **enclosures.rounding_document(result.rounding_error_bound, network.dtype, digits),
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
        *enclosures.certificate_facts(result.certificate, result.problem, digits),
        *([] if result.proof == "certify" else [("Proof", result.proof)]),
        *solution_facts(result.problem.target),
        enclosures.rounding_fact(result.rounding_error_bound, network.dtype, digits),
        ("Weights", f"up to {round_up(network.max_weight, 3)}"),
    ]
    say(facts(rows + enclosures.outcome_facts(result.reason, saved)))
