"""Writes a graph as a formula that `--f` would read."""

from __future__ import annotations

from collections.abc import Sequence
from fractions import Fraction
from functools import cache

from tanhbound.arithmetic.decimals import exact_text
from tanhbound.graph import tree
from tanhbound.graph.tree import ZERO, Node
from tanhbound.proofs.plans.sums import as_product, as_sum, times

# A graph that shares its parts can have a text of exponential length, which is cut here.
_LONGEST = 20_000
# How tightly a text holds together.
_SUM, _PRODUCT, _POWER, _ATOM = range(4)

_Text = tuple[str, int]


def _bracketed(text: _Text, needed: int) -> str:
    return text[0] if text[1] >= needed else f"({text[0]})"


def _number(value: Fraction) -> _Text:
    text = exact_text(value)
    return text, _SUM if value < 0 else _PRODUCT if "/" in text else _ATOM


def _raised(base: _Text, exponent: Fraction) -> _Text:
    if exponent == 1:
        return base
    if exponent == Fraction(1, 2):
        return f"sqrt({base[0]})", _ATOM
    return f"{_bracketed(base, _ATOM)}^{_bracketed(_number(exponent), _ATOM)}", _POWER


def _signed_terms(node: Node) -> list[tuple[Fraction, Node]]:
    """Rational multiples that add up to the node, the highest powers first and the constant last."""
    constant, terms = as_sum(node)
    found: list[tuple[Fraction, Node]] = []
    ordered = sorted(terms, key=lambda term: (sorted(term.axes), -sum(as_product(term)[1].values())))
    for part in (*(times(terms[term], term) for term in ordered), constant):
        if part.operation == "sum":
            found += zip((*part.numbers[1:], part.numbers[0]), (*part.operands, tree.ONE), strict=True)
        elif part is not ZERO:
            found.append((Fraction(1), part) if part.value is None else (part.value, tree.ONE))
    return [(weight, part) for weight, part in found if weight]


def spelled(root: Node, names: Sequence[str]) -> str:
    """Input i has the name `names[i]`."""

    @cache
    def whole(node: Node) -> _Text:
        terms = _signed_terms(node)
        if len(terms) == 1 and terms[0][0] > 0:
            text, grip = multiple(*terms[0])
            return (text if len(text) <= _LONGEST else "…"), grip
        parts = (f"{'-' if weight < 0 else '+'} {multiple(abs(weight), part)[0]}" for weight, part in terms)
        text = " ".join(parts) or "+ 0"
        return ("…" if len(text) > _LONGEST else text[2:] if text[0] == "+" else f"-{text[2:]}"), _SUM

    def multiple(weight: Fraction, node: Node) -> _Text:
        if node is tree.ONE:
            return _number(weight)
        decimal = "/" not in exact_text(weight)
        top, bottom = (weight, Fraction(1)) if decimal else (Fraction(weight.numerator), Fraction(weight.denominator))
        above, below = ([_number(each)] if each != 1 else [] for each in (top, bottom))
        for factor in sorted(node.operands if node.operation == "product" else [node], key=lambda f: sorted(f.axes)):
            if factor.operation == "power" and factor.numbers[0] < 0:
                below.append(_raised(whole(factor.operands[0]), -factor.numbers[0]))
            else:
                above.append(single(factor))
        if len(above) == 1 and not below:
            return above[0]
        text = "*".join(_bracketed(each, _PRODUCT) for each in above) or "1"
        return "/".join([text, *(_bracketed(each, _POWER) for each in below)]), _PRODUCT

    def single(node: Node) -> _Text:
        match node.operation:
            case "pi":
                return "pi", _ATOM
            case "input":
                return names[min(node.axes)], _ATOM
            case "sum" | "number":
                return whole(node)
            case "power":
                return _raised(whole(node.operands[0]), node.numbers[0])
            case "kink":
                return kink(node.operands[0], *node.numbers)
            case "call":
                return whole(node.operands[0])
        name, _, order = node.operation.partition(":")
        shown = f"{order}, " if name.startswith("bessel") or order not in ("", "0") else ""
        return f"{name.replace('_', '')}({shown}{whole(node.operands[0])[0]})", _ATOM

    def kink(inner: Node, exponent: Fraction, left: Fraction) -> _Text:
        if left >= 0:
            return _raised((f"{'abs' if left else 'relu'}({whole(inner)[0]})", _ATOM), exponent)
        right, other = (kink(side, exponent, Fraction(0))[0] for side in (inner, ZERO - inner))
        return f"({right} - {other})", _ATOM

    return whole(root)[0]
