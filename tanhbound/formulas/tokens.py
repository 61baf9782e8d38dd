"""Splits a pasted formula into tokens, and settles what Python's grammar does not know."""

from __future__ import annotations

import re
from typing import NamedTuple

from tanhbound import limits
from tanhbound.errors import InputError
from tanhbound.formulas.primitives import DEFINITIONS, PRIMITIVES

FUNCTIONS = frozenset([*PRIMITIVES, *DEFINITIONS, "min", "max", "pow"])
_SYNONYMS = {"ln": "log", "arctan": "atan", "fabs": "abs", "power": "pow", "minimum": "min", "maximum": "max"}
_LOOKALIKES = str.maketrans("−–×·⋅∗÷", "--****/")
_SUPERSCRIPTS = str.maketrans("⁰¹²³⁴⁵⁶⁷⁸⁹⁻", "0123456789-")
IMPLIED_PRODUCT = "@"

_TOKEN = re.compile(
    r"""\s*(?:
      (?P<number>(?:[0-9]+(?:_[0-9]+)*\.?[0-9]*|\.[0-9]+)(?:[eE][-+]?[0-9]+)?)
    | (?P<indexed>[xX]\s*\[\s*(?:(?::|\.\.\.)\s*,\s*)?(?P<first>[0-9]{1,4})\s*(?::\s*(?P<stop>[0-9]{1,4})\s*)?\])
    | (?:(?:np|numpy|torch|jnp|jax|tf|math)\.)*(?P<name>π|[A-Za-z_][A-Za-z0-9_]*|[Α-Ωα-ω])
    | (?P<superscript>⁻?[⁰¹²³⁴-⁹]+)
    | (?P<symbol>\*\*|[-+*/^(),])
    | (?P<other>\S))""",
    re.VERBOSE,
)
_HEADER = re.compile(r"\s*[^\W\d]\w*\s*(?:\(([\w\s,]*)\))?\s*=(?!=)")
_LATEX = "LaTeX is not read. Type \\frac{a}{b} as (a)/(b), \\sin(\\pi x) as sin(pi*x), and e^{-x} as e^(-x)"
_HINTS = dict.fromkeys("\\{}$", _LATEX) | {
    "|": "type |u| as abs(u)",
    "[": "square brackets only pick an input, as in x[0] or x[:, 0]; group with ( )",
    "=": "only a leading 'y =' or 'f(x) =' may hold '='",
    "√": "type √u as sqrt(u)",
}


class Token(NamedTuple):
    kind: str
    text: str
    start: int


class Source(NamedTuple):
    """A formula's text, and the option that it came from."""

    option: str
    text: str

    def error(self, place: int, message: str) -> InputError:
        """An error that points at one character."""
        first = max(0, place - 40)
        shown = "".join(letter if letter.isprintable() else " " for letter in self.text[first : first + 70])
        return InputError(f"{self.option}: {message}\n  {shown}\n  {' ' * (place - first)}^")


def header_names(text: str) -> list[str]:
    """The arguments of a leading `f(t, x) =`."""
    header = _HEADER.match(text)
    return re.findall(r"\w+", header[1] or "") if header else []


def canonical_name(name: str) -> str:
    lowered = name.lower()
    if lowered in FUNCTIONS or lowered in _SYNONYMS:
        return _SYNONYMS.get(lowered, lowered)
    return "pi" if lowered in ("pi", "π") else re.sub(r"^[xX]_?(?=[0-9]+$)", "x", name)


def _read(source: Source, match: re.Match[str]) -> list[Token]:
    kind = str(match.lastgroup)
    text, start = match[kind], match.start(kind)
    if kind == "other":
        raise source.error(start, _HINTS.get(text, f"{text!r} has no meaning here; remove it"))
    if kind == "indexed":
        if match["stop"] and int(match["stop"]) != int(match["first"]) + 1:
            raise source.error(start, "a slice must pick one input, as x[:, 0:1] does")
        return [Token("name", f"x{int(match['first']) + 1}", start)]
    if kind == "superscript":
        return [Token("symbol", "^", start), Token("number", text.translate(_SUPERSCRIPTS), start)]
    if kind == "name":
        text = canonical_name(text)
        return [Token("function" if text in FUNCTIONS else "name", text, start)]
    return [Token(kind, "^" if text == "**" else text, start)]


def _join(source: Source, before: Token, token: Token) -> list[Token]:
    """The token, after the multiplication that is implied in front of it, if one is."""
    if before.kind == "function" and token.text != "(":
        name = before.text
        raise source.error(token.start, f"{name} needs brackets straight after it: {name}(x), or {name}(x)^2")
    if (before.kind == "symbol" and before.text != ")") or before.kind == "function":
        return [token]
    if token.kind == "symbol" and token.text != "(":
        return [token]
    if token.kind == "number":
        raise source.error(token.start, "an operator is missing before this number: type * or ^")
    return [Token("symbol", IMPLIED_PRODUCT, token.start), token]


def tokenize(source: Source) -> list[Token]:
    if len(source.text) > limits.FORMULA_CHARACTERS:
        raise InputError(
            f"{source.option}: {len(source.text):,} characters is past the limit of "
            f"{limits.FORMULA_CHARACTERS:,}; shorten it"
        )
    header = _HEADER.match(source.text)
    tokens: list[Token] = []
    opened: list[int] = []
    for match in _TOKEN.finditer(source.text.translate(_LOOKALIKES).rstrip(), header.end() if header else 0):
        for token in _read(source, match):
            tokens += _join(source, tokens[-1], token) if tokens else [token]
            if token.text == "(":
                opened.append(token.start)
            elif token.text == ")" and not opened:
                raise source.error(token.start, "this bracket closes nothing; remove it")
            elif token.text == ")":
                opened.pop()
            if len(opened) > limits.FORMULA_NESTING:
                raise source.error(token.start, f"nesting is past the limit of {limits.FORMULA_NESTING}")
    if opened:
        raise source.error(opened[-1], "this bracket is never closed; add a )")
    if not tokens:
        raise InputError(f"{source.option}: it is empty; give a value")
    operations = sum(token.kind == "function" or token.text in "+-*/^@" for token in tokens)
    if operations > limits.FORMULA_OPERATIONS:
        raise InputError(
            f"{source.option}: {operations:,} operations is past the limit of {limits.FORMULA_OPERATIONS}; shorten it"
        )
    return tokens
