"""How a certificate is written, by `certify`, `build` and `fit` alike."""

from __future__ import annotations

from tanhbound.arithmetic.printing import round_down, round_up
from tanhbound.arithmetic.real import Real
from tanhbound.certificates.certificate import Certificate
from tanhbound.certificates.rounding import ACTIVATION_UNITS
from tanhbound.cli.documents import Document, down, up
from tanhbound.networks.network import Network
from tanhbound.problem.problem import Problem
from tanhbound.theory.counts import parameter_count

ROUNDING_ASSUMPTION = (
    f"IEEE arithmetic with sums in any order, inputs of that type, and an activation within {ACTIVATION_UNITS // 2} "
    "machine epsilons; it covers the output's value, not its derivatives"
)


def certificate_document(certificate: Certificate, digits: int) -> Document:
    return {
        "lower": down(certificate.lower, digits),
        "upper": up(certificate.upper, digits),
        "at": [each.json() for each in certificate.at],
        "derivative": list(certificate.derivative),
        "evidence": certificate.evidence,
    }


def rounding_document(bound: Real | None, dtype: str, digits: int) -> Document:
    return {
        "dtype": dtype,
        "rounding_error_bound": "unbounded" if bound is None else up(bound, digits),
        "rounding_assumption": ROUNDING_ASSUMPTION,
    }


def certificate_facts(certificate: Certificate, problem: Problem, digits: int) -> list[tuple[str, str]]:
    inputs = problem.box.inputs
    place = ", ".join(f"{axis.name} = {each.text}" for axis, each in zip(inputs, certificate.at, strict=True))
    along = " ".join(
        f"d{axis.name}" + f"^{order}" * (order > 1)
        for axis, order in zip(inputs, certificate.derivative, strict=True)
        if order
    )
    bounds = f"[{round_down(certificate.lower, digits)}, {round_up(certificate.upper, digits)}]"
    return [
        ("Error", f"in {bounds} (certified, in exact arithmetic)"),
        ("Worst at", place + (f", in the derivative along {along}" if along else ", in the value" * bool(problem.k))),
    ]


def rounding_fact(bound: Real | None, dtype: str, digits: int) -> tuple[str, str]:
    if bound is None:
        return "Rounding", f"unbounded: running it in {dtype} may overflow"
    return "Rounding", f"{dtype} adds at most {round_up(bound, min(3, digits))}, assuming {ROUNDING_ASSUMPTION}"


def network_document(network: Network, certificate: Certificate, digits: int) -> Document:
    return {
        "widths": list(network.widths),
        "width": max(network.widths, default=0),
        "parameters": parameter_count(network.inputs, network.widths),
        "certificate": certificate_document(certificate, digits),
        "max_weight": up(network.max_weight, digits),
    }


def outcome_document(reason: str | None, saved: str | None) -> Document:
    document: Document = {"verdict": "undecided", "reason": reason} if reason else {"verdict": "proved"}
    return document | ({"file": saved} if saved else {})


def outcome_facts(reason: str | None, saved: str | None) -> list[tuple[str, str]]:
    return [("Verdict", f"undecided: {reason}" if reason else "proved"), *([("Saved", saved)] if saved else [])]
