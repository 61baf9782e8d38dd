"""The answer of `certify`, as JSON and for people."""

from __future__ import annotations

from tanhbound.api.certifying import Certification
from tanhbound.arithmetic.printing import round_down, round_up
from tanhbound.certificates.residuals import ResidualBound
from tanhbound.cli import certificates
from tanhbound.cli.documents import Document, down, problem_document, unrounded, up

_PLACE_DIGITS = 4


def _residual_document(row: ResidualBound, digits: int) -> Document:
    document: Document = {
        "equation": row.equation,
        "where": row.where,
        "lower": down(row.lower, digits),
        "upper": "unbounded" if row.upper is None else up(row.upper, digits),
        "at": [each.json() for each in row.at],
        "tight": row.tight,
        "verdict": row.verdict,
        "reason": row.reason,
    }
    return {key: value for key, value in document.items() if value not in (None, [])}


def document(result: Certification, digits: int) -> Document:
    problem = problem_document(result.problem, digits, result.eps)
    problem |= {"output": result.output} if len(result.outputs) == 1 else {"outputs": list(result.outputs)}
    if result.max_residual:
        problem["max_residual"] = unrounded(result.max_residual.value, digits).json()
    network = result.network
    found: Document = {"problem": problem, "network": network.description, "widths": list(network.widths)}
    if result.error:
        found |= certificates.certificate_document(result.certificate, digits)
        found["parts"] = certificates.parts_document(result.certificate, digits)
        found |= certificates.rounding_document(result.rounding_error_bound, network.dtype, digits)
        found["exact"] = not result.error.counts_rounding
    else:
        found |= {"dtype": network.dtype, "solution": {"reason": result.missing}}
    if result.residuals:
        found["residuals"] = [_residual_document(row, digits) for row in result.residuals]
    outcome = {"verdict": result.verdict, "reason": result.reason}
    return found | {"tight": result.tight} | {key: value for key, value in outcome.items() if value}


def _verdict_text(result: Certification) -> str:
    if result.verdict != "proved" or not (result.error and result.eps):
        return f"{result.verdict}: {result.reason}" if result.reason else str(result.verdict)
    if result.error.counts_rounding:
        return f"proved, as it runs in {result.network.dtype}"
    return "proved in exact arithmetic" + (
        "" if result.network.has_float_weights else ", as no float type holds its weights"
    )


def _short_place(row: ResidualBound, result: Certification) -> str:
    """To a few digits: the JSON has the exact point."""
    inputs = result.problem.box.inputs
    pairs = [(axis.name, float(each.value)) for axis, each in zip(inputs, row.at, strict=False) if not axis.fixed]
    return " ".join(f"{name}={place:.{_PLACE_DIGITS}g}" for name, place in pairs)


def _show_residuals(result: Certification, digits: int) -> None:
    from tanhbound.cli.tables import say, table

    largest = result.problem.norm == "max"
    rows = [
        [
            row.equation,
            row.where,
            str(round_down(row.lower, digits)),
            "unbounded" if row.upper is None else str(round_up(row.upper, digits)),
            *([_short_place(row, result)] if largest else []),
        ]
        for row in result.residuals
    ]
    gate = f", each to be at most {result.max_residual.text}" if result.max_residual else ""
    say("", f"{'Largest' if largest else 'L2'} residuals (certified, in exact arithmetic){gate}:")
    say(table(["equation", "where", ">at least", ">at most", *(["worst near"] if largest else [])], rows))
    for row in result.residuals:
        if row.reason:
            say(f"No bound for {row.equation} ({row.where}): {row.reason}.")
        elif row.verdict == "refuted":
            say(f"Over the gate: {row.equation} ({row.where}).")


def show(result: Certification, digits: int) -> None:
    from tanhbound.cli.tables import facts, problem_facts, say

    network, problem = result.network, result.problem
    chosen = f", output {result.output}" if len(result.outputs) < network.outputs and len(result.outputs) == 1 else ""
    rows = [("Network", f"{network.description}, {network.dtype}{chosen}"), *problem_facts(problem, result.eps)]
    if result.error:
        rows += certificates.certificate_facts(result.certificate, problem, digits)
        rows += certificates.parts_facts(result.certificate, problem, digits)
        if network.has_float_weights:
            rows.append(certificates.rounding_fact(result.rounding_error_bound, network.dtype, digits))
    else:
        rows.append(("Error", f"not known: {result.missing}"))
    verdict = [("Verdict", _verdict_text(result))] if result.verdict else []
    if result.residuals:
        say(facts(rows))
        _show_residuals(result, digits)
        if verdict:
            say("", facts(verdict))
    else:
        say(facts(rows + verdict))
    if not result.tight and result.verdict is None:
        say("Each enclosure is true, but one is wider than --ratio asks. A longer --timeout may narrow it.")
