"""The answer of `certify`, as JSON and for people."""

from __future__ import annotations

from typing import TYPE_CHECKING

from tanhbound.api.certifying import Certification
from tanhbound.arithmetic.printing import round_down, round_up
from tanhbound.arithmetic.real import largest
from tanhbound.cli import enclosures
from tanhbound.cli.documents import Document, down, problem_document, unrounded
from tanhbound.cli.solutions import solution_document, solution_facts
from tanhbound.problem.reading.numbers import Number
from tanhbound.proofs.deciding import Figure
from tanhbound.proofs.errors.residuals import ResidualBound

if TYPE_CHECKING:
    from tanhbound.api.fitting import Fit

_PLACE_DIGITS = 4


def residual_document(row: ResidualBound, digits: int) -> Document:
    document: Document = {
        "equation": row.equation,
        "where": row.where,
        "lower": down(row.lower, digits),
        "upper": enclosures.bound_json(row.upper, digits),
        "at": [each.json() for each in row.at],
        "rounding_error_bound": enclosures.bound_json(row.rounding.bound, digits) if row.rounding else None,
        "tight": row.tight,
        "verdict": row.verdict,
        "reason": row.reason,
    }
    return {key: value for key, value in document.items() if value not in (None, [])}


def _partial_document(result: Certification, digits: int) -> Document:
    if not (part := result.partial):
        return {}
    return {
        "error_at_least": down(part.lower, digits),
        **({"at": [each.json() for each in part.at]} if part.at else {}),
    }


def document(result: Certification, digits: int) -> Document:
    problem = problem_document(result.problem, digits, result.eps)
    problem |= {"output": result.output} if len(result.outputs) == 1 else {"outputs": list(result.outputs)}
    if result.max_residual:
        problem["max_residual"] = unrounded(result.max_residual.value, digits).json()
    network = result.network
    found: Document = {"problem": problem, "network": network.description, "widths": list(network.widths)}
    if result.left_out:
        found["left_out"] = list(result.left_out)
    if network.original:
        found["second_opinion"] = network.original.name
    if result.error:
        found |= enclosures.certificate_document(result.certificate, digits)
        found["parts"] = enclosures.parts_document(result.certificate, digits)
        found |= enclosures.rounding_document(result.rounding_error_bound, network.dtype, digits)
        found |= solution_document(result.problem.target, digits)
    else:
        found |= {"dtype": network.dtype, "solution": {"reason": result.missing} | _partial_document(result, digits)}
    if result.residuals:
        found["residuals"] = [residual_document(row, digits) for row in result.residuals]
    outcome = {"verdict": result.verdict, "reason": result.reason}
    found |= {"exact": not result.counts_rounding, "tight": result.tight}
    return found | {key: value for key, value in outcome.items() if value}


def _verdict_text(result: Certification) -> str:
    if result.reason and result.reason == result.missing:
        return "undecided, as the error is not known"
    if result.verdict != "proved":
        return f"{result.verdict}: {result.reason}" if result.reason else str(result.verdict)
    if result.counts_rounding:
        return f"proved, as it runs in {result.network.dtype}"
    return "proved in exact arithmetic" + (
        "" if result.network.has_float_weights else ", as no float type holds its weights"
    )


def _short_place(row: ResidualBound, result: Certification | Fit) -> str:
    """To a few digits: the JSON has the exact point."""
    inputs = result.problem.box.inputs
    pairs = [(axis.name, float(each.value)) for axis, each in zip(inputs, row.at, strict=False) if not axis.fixed]
    return " ".join(f"{name}={place:.{_PLACE_DIGITS}g}" for name, place in pairs)


def show_residuals(result: Certification | Fit, gate: Number | None, digits: int) -> None:
    from tanhbound.cli.tables import say, table

    has_points = result.problem.norm == "max"
    rows = [
        [
            row.equation,
            row.where,
            str(round_down(row.lower, digits)),
            "unbounded" if row.upper is None else str(round_up(row.upper, digits)),
            *([_short_place(row, result)] if has_points else []),
        ]
        for row in result.residuals
    ]
    limit = f", each to be at most {gate.text}" if gate else ""
    say("", f"{'Largest' if has_points else 'L2'} residuals (certified, in exact arithmetic){limit}:")
    say(table(["equation", "where", ">at least", ">at most", *(["worst near"] if has_points else [])], rows))
    for row in result.residuals:
        if row.upper is None:
            say(f"No bound for {row.equation} ({row.where}): {row.reason}.")
        elif row.verdict == "refuted":
            say(f"Over the gate: {row.equation} ({row.where}).")
    added = [row.rounding.bound for row in result.residuals if row.rounding and row.rounding.bound is not None]
    if len(added) == len(result.residuals):
        most = round_up(largest(added), min(3, digits))
        say(f"Running it in {result.network.dtype} adds at most {most} to any of them.")


def _setting_facts(result: Certification) -> list[tuple[str, str]]:
    from tanhbound.cli.tables import problem_facts

    network = result.network
    chosen = f", output {result.output}" if len(result.outputs) < network.outputs and len(result.outputs) == 1 else ""
    return [
        ("Network", f"{network.description}, {network.dtype}{chosen}"),
        *enclosures.left_out_facts(result.left_out),
        *problem_facts(result.problem, result.eps),
    ]


def _error_facts(result: Certification, digits: int) -> list[tuple[str, str]]:
    if not result.error:
        shown = f"at least {round_down(result.partial.lower, digits)}, and no more is" if result.partial else "not"
        return [("Error", f"{shown} known: {result.missing}")]
    rows = enclosures.certificate_facts(result.certificate, result.problem, digits)
    rows += enclosures.parts_facts(result.certificate, result.problem, digits)
    rows += solution_facts(result.problem.target)
    if result.network.has_float_weights:
        rows.append(enclosures.rounding_fact(result.rounding_error_bound, result.network.dtype, digits))
    return rows


def _verdict_facts(result: Certification) -> list[tuple[str, str]]:
    return [("Verdict", _verdict_text(result))] if result.verdict else []


def _show_looseness(result: Certification) -> None:
    from tanhbound.cli.tables import say

    if not result.tight and result.verdict is None:
        figures: list[Figure] = [*result.residuals, *([result.certificate] if result.error else [])]
        mend = " A longer --timeout may narrow it." if any(each.cut_short for each in figures) else ""
        if result.within is not None and not result.certificate.tight:
            mend += " The error's is widened at each end by the distance to the solution."
        say(f"Each enclosure is true, but one is wider than --ratio asks.{mend}")


def show_before_solution(result: Certification, digits: int) -> None:
    """What is known while the solution is still to be sought."""
    from tanhbound.cli.tables import facts, say

    say(facts(_setting_facts(result)))
    show_residuals(result, result.max_residual, digits)


def show(result: Certification, digits: int) -> None:
    """With the solution as the target, it follows `show_before_solution`."""
    from tanhbound.cli.tables import facts, say

    error, verdict = _error_facts(result, digits), _verdict_facts(result)
    if result.within is not None or not result.error:
        say("", facts(error + verdict))
    elif result.residuals:
        say(facts(_setting_facts(result) + error))
        show_residuals(result, result.max_residual, digits)
        if verdict:
            say("", facts(verdict))
    else:
        say(facts(_setting_facts(result) + error + verdict))
    _show_looseness(result)
