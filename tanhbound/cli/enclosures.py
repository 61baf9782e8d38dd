"""How a certificate is written, by `certify`, `build` and `fit` alike."""

from __future__ import annotations

from collections.abc import Sequence

from tanhbound.arithmetic.printing import round_down, round_up
from tanhbound.arithmetic.real import Real
from tanhbound.cli.documents import Document, Figure, down, up
from tanhbound.models.network import Network
from tanhbound.models.weights.layer_order import listed
from tanhbound.problem.box import Box
from tanhbound.problem.problem import Problem
from tanhbound.problem.reading.numbers import Number
from tanhbound.proofs.errors.certificate import Certificate
from tanhbound.theory.counts import MultiIndex, parameter_count

ROUNDING_ASSUMPTION = (
    "IEEE arithmetic with sums in any order, inputs of that type, functions as accurate as the manual lists, "
    "the rewrites of onnxruntime 1.23 to 1.32, and derivatives by automatic differentiation"
)
_MOST_PARTS_SHOWN = 15


def certificate_document(certificate: Certificate, digits: int) -> Document:
    worst = {"at": [each.json() for each in certificate.at], "derivative": list(certificate.derivative)}
    return {
        "lower": down(certificate.lower, digits),
        "upper": up(certificate.upper, digits),
        **(worst if certificate.at else {}),
        "evidence": certificate.evidence,
    }


def parts_document(certificate: Certificate, digits: int) -> list[Document]:
    return [
        {"derivative": list(part.derivative), "lower": down(part.lower, digits), "upper": up(part.upper, digits)}
        for part in certificate.parts
    ]


def bound_json(bound: Real | None, digits: int) -> Figure:
    return "unbounded" if bound is None else up(bound, digits)


def rounding_document(bound: Real | None, dtype: str, digits: int) -> Document:
    return {
        "dtype": dtype,
        "rounding_error_bound": bound_json(bound, digits),
        "rounding_assumption": ROUNDING_ASSUMPTION,
    }


def enclosure_text(lower: Real, upper: Real, digits: int) -> str:
    return f"[{round_down(lower, digits)}, {round_up(upper, digits)}]"


def point_text(point: Sequence[Number], box: Box) -> str:
    return ", ".join(f"{axis.name} = {each.text}" for axis, each in zip(box.inputs, point, strict=True))


def _along(derivative: MultiIndex, box: Box) -> str:
    orders = zip(box.inputs, derivative, strict=True)
    return " ".join(f"d{axis.name}^{order}" if order > 1 else f"d{axis.name}" for axis, order in orders if order)


def certificate_facts(certificate: Certificate, problem: Problem, digits: int) -> list[tuple[str, str]]:
    bounds = enclosure_text(certificate.lower, certificate.upper, digits)
    rows = [("Error", f"in {bounds} ({certificate.evidence}, in exact arithmetic)")]
    if certificate.at:
        along = _along(certificate.derivative, problem.box)
        kind = f", in the derivative along {along}" if along else ", in the value" if problem.k else ""
        rows.append(("Worst at", point_text(certificate.at, problem.box) + kind))
    return rows


def parts_facts(certificate: Certificate, problem: Problem, digits: int) -> list[tuple[str, str]]:
    """The figure of each derivative, where that adds to the whole's."""
    if len(certificate.parts) == 1 and (problem.pointwise or not problem.relative):
        return []
    shown = certificate.parts[:_MOST_PARTS_SHOWN]
    names = [_along(part.derivative, problem.box) or "value" for part in shown]
    width = max(map(len, names))
    lines = [f"{name:{width}}  {enclosure_text(*part[1:], digits)}" for name, part in zip(names, shown, strict=True)]
    if hidden := len(certificate.parts) - len(shown):
        lines.append(f"and {hidden} more, which --json lists")
    return [("Absolute" if problem.relative else "Parts", "\n".join(lines))]


def rounding_fact(bound: Real | None, dtype: str, digits: int) -> tuple[str, str]:
    if bound is None:
        return "Rounding", f"no bound was found, so {dtype} may overflow"
    return "Rounding", f"{dtype} adds at most {round_up(bound, min(3, digits))}, in a standard runtime"


def network_document(network: Network, certificate: Certificate | None, digits: int) -> Document:
    return {
        "widths": list(network.widths),
        "width": max(network.widths, default=0),
        "parameters": parameter_count(network.inputs, network.widths),
        **({"certificate": certificate_document(certificate, digits)} if certificate else {}),
        "max_weight": up(network.max_weight, digits),
    }


def outcome_document(reason: str | None, saved: str | None) -> Document:
    document: Document = {"verdict": "undecided", "reason": reason} if reason else {"verdict": "proved"}
    return document | ({"file": saved} if saved else {})


def outcome_facts(reason: str | None, saved: str | None) -> list[tuple[str, str]]:
    return [("Verdict", f"undecided: {reason}" if reason else "proved"), *([("Saved", saved)] if saved else [])]


def left_out_facts(names: Sequence[str]) -> list[tuple[str, str]]:
    return [("Left out", listed(names).replace(",", ", "))] if names else []
