"""Splits a pasted formula into tokens, and settles what Python's grammar does not know."""

from __future__ import annotations

import re
from collections.abc import Callable, Mapping, Sequence
from typing import Literal, NamedTuple

from tanhbound import limits
from tanhbound.errors import InputError
from tanhbound.graph.primitives import DEFINITIONS, PRIMITIVES
from tanhbound.problem.reading.calls import CALLS, MAIN_CALLS

FUNCTIONS = frozenset([*PRIMITIVES, *DEFINITIONS, "min", "max", "pow"])
_SYNONYMS = {
    **{f"arc{name}": f"a{name}" for name in ("sin", "cos", "tan", "sinh", "cosh", "tanh")},
    **{f"ar{name}": f"a{name}" for name in ("sinh", "cosh", "tanh")},
    "ln": "log",
    "fabs": "abs",
    "absolute": "abs",
    "power": "pow",
    "minimum": "min",
    "maximum": "max",
    "expit": "sigmoid",
    "swish": "silu",
}
_MODULES = "np numpy torch jnp jax tf math mpmath scipy special sp sympy nn functional F dde backend bkd".split()
# Each character becomes one other, so that a place in the text stays where it was.
LOOKALIKES = str.maketrans("−–×·⋅∗÷∆′’″”", "--****/Δ''\"\"")
SUPERSCRIPTS = str.maketrans("⁰¹²³⁴⁵⁶⁷⁸⁹⁻", "0123456789-")
IMPLIED_PRODUCT = "@"
_SYMBOLS = {"**": "^", "≤": "<=", "≥": ">=", "&": "and", "&&": "and", "|": "or", "||": "or", "~": "not"}
LOGIC = ("and", "or", "not", "<", "<=", ">", ">=")
NAME = r"[A-Za-z_][A-Za-z0-9_]*|[Α-Ωα-ω]"
DERIVATIVE_HINT = 'a derivative belongs in an equation, as in --pde "u_t = u_xx" or --pde "u\'\' + u = 0"'

_TOKEN = re.compile(
    rf"""(?P<number>(?:[0-9]+(?:_[0-9]+)*\.?[0-9]*|\.[0-9]+)(?:[eE][-+]?[0-9]+)?)
    | (?P<indexed>[xX]\s*\[\s*(?:(?::|\.\.\.)\s*,\s*)?
        (?P<first>[0-9]{{1,4}}|(?=:\s*1\s*\]))\s*(?:(?P<slice>:)\s*(?:(?P<stop>[0-9]{{1,4}})\s*)?)?\])
    | (?P<modules>(?:(?:{"|".join(_MODULES)})\.)*)(?P<name>{NAME})
    | (?P<superscript>⁻?[⁰¹²³⁴-⁹]+)
    | (?P<symbol>\*\*|[<>]=?|&&?|\|\|?|[-+*/^(),≤≥~])
    | (?P<other>\S)""",
    re.VERBOSE,
)
_HEADER = re.compile(r"\s*([^\W\d]\w*)\s*(?:\(([\w\s,]*)\)\s*)?=(?!=)")
_LATEX = "LaTeX is not read. Type \\frac{a}{b} as (a)/(b), \\sin(\\pi x) as sin(pi*x), and e^{-x} as e^(-x)"
_HINTS = {
    **dict.fromkeys("\\{}$", _LATEX),
    **dict.fromkeys("∂∇", DERIVATIVE_HINT),
    **dict.fromkeys("'\"", f"a quotation mark has no meaning here, and {DERIVATIVE_HINT}"),
    "[": "square brackets only pick one input, counted from 0, as in x[0] or x[:, 0]; group with ( )",
    "=": "only a leading 'y =' or 'f(x) =' in --f may hold '='; an equation belongs in --pde",
    "√": "type √u as sqrt(u)",
}


class Token(NamedTuple):
    """`kind` is number, name, index (of a sum), function or symbol, or prefix for a derivative that awaits its operand.

    `form` keeps what the text alone would lose:
    "picked" for x[0], "last" for x[:, 1:], "raised" for a superscript, and "unseen" for a bracket that was not typed.
    """

    kind: str
    text: str
    start: int
    form: Literal["", "picked", "last", "raised", "unseen"] = ""


class Source(NamedTuple):
    """A formula's text, and the option that it came from."""

    option: str
    text: str

    def error(self, place: int, message: str) -> InputError:
        """An error that points at one character."""
        first = max(0, place - 40)
        shown = "".join(letter if letter.isprintable() else " " for letter in self.text[first : first + 70])
        return InputError(f"{self.option}: {message}\n  {shown}\n  {' ' * (place - first)}^")

    def check_length(self) -> None:
        if len(self.text) > limits.FORMULA_CHARACTERS:
            raise InputError(
                f"{self.option}: {len(self.text):,} characters is past the limit of "
                f"{limits.FORMULA_CHARACTERS:,}; shorten it"
            )


class Header(NamedTuple):
    """A leading `f(t, x) =`, and where it ends."""

    name: str = ""
    arguments: tuple[str, ...] = ()
    end: int = 0


# Given the text, a place in it and the tokens so far, it may add tokens, and then returns where they end.
Notation = Callable[[str, int, list[Token]], int | None]


def read_header(text: str) -> Header:
    if not (match := _HEADER.match(text)):
        return Header()
    arguments = tuple(map(canonical_name, re.findall(r"\w+", match[2] or "")))
    return Header(canonical_name(match[1]), arguments, match.end())


def canonical_name(name: str) -> str:
    lowered = name.lower()
    if lowered in FUNCTIONS or lowered in _SYNONYMS:
        return _SYNONYMS.get(lowered, lowered)
    return "pi" if lowered in ("pi", "π") else re.sub(r"^[xX]_?(?=[0-9]+$)", "x", name)


def _picked_input(source: Source, match: re.Match[str]) -> Token:
    first = int(match["first"] or 0)
    if match["stop"] and int(match["stop"]) != first + 1:
        raise source.error(match.start(), "a slice must pick one input, as x[:, 0:1] does")
    return Token("name", f"x{first + 1}", match.start(), "last" if match["slice"] and not match["stop"] else "picked")


def _name(source: Source, match: re.Match[str]) -> Token:
    name, modules = canonical_name(match["name"]), match["modules"]
    if name in LOGIC:
        return Token("symbol", name, match.start("name"))
    if name in CALLS and match.string[match.end() :].lstrip().startswith("("):
        if name == "sinc" and modules == "sp.":
            raise source.error(match.start(), "SciPy's sinc has a π in it, and SymPy's has not; type np.sinc or sinc")
        has_pi = name == "sinc" and modules and not modules.startswith(("math", "mpmath", "sympy"))
        return Token("function", "sinc_pi" if has_pi else name, match.start("name"))
    if name == "gelu" and modules.startswith(("jax.", "nn.")) and "functional" not in modules:
        raise source.error(match.start(), "JAX's gelu is by default its tanh form; type gelu_tanh(x), or gelu(x)")
    if modules and name not in FUNCTIONS and name.lower() not in ("pi", "e", "sum"):
        known = ", ".join(sorted(FUNCTIONS | MAIN_CALLS))
        raise source.error(match.start("name"), f"{modules}{name} is not one of the functions that are read: {known}")
    if name.lower() == "sum" and match.string[match.end() :].lstrip().startswith("("):
        return Token("function", "sum", match.start("name"))
    return Token("function" if name in FUNCTIONS else "name", name, match.start("name"))


def _read(source: Source, match: re.Match[str]) -> list[Token]:
    kind = str(match.lastgroup)
    text, start = match[kind], match.start(kind)
    match kind:
        case "other":
            raise source.error(start, _HINTS.get(text, f"{text!r} has no meaning here; remove it"))
        case "indexed":
            return [_picked_input(source, match)]
        case "superscript":
            return [Token("symbol", "^", start), Token("number", text.translate(SUPERSCRIPTS), start, "raised")]
        case "name":
            return [_name(source, match)]
    return [Token(kind, _SYMBOLS.get(text, text), start)]


def scan(source: Source, start: int = 0, stop: int | None = None, notation: Notation | None = None) -> list[Token]:
    """The tokens that were typed in a part of the text."""
    source.check_length()
    text, place = source.text.translate(LOOKALIKES)[:stop], start
    tokens: list[Token] = []
    while place < len(text):
        if notation and (end := notation(text, place, tokens)):
            place = end
        elif match := _TOKEN.match(text, place):
            tokens += _read(source, match)
            place = match.end()
        else:
            place += 1  # Only white space matches nothing.
    return tokens


def bracketed(tokens: Sequence[Token], place: int) -> list[Token]:
    return [Token("symbol", "(", place, "unseen"), *tokens, Token("symbol", ")", place, "unseen")]


def partner(source: Source, tokens: Sequence[Token], index: int) -> int:
    """The index of the bracket that matches this one."""
    opens, depth = tokens[index].text == "(", 0
    for other in range(index, len(tokens)) if opens else range(index, -1, -1):
        depth += {"(": 1, ")": -1}.get(tokens[other].text, 0)
        if not depth:
            return other
    fault = "is never closed; add a )" if opens else "closes nothing; remove it"
    raise source.error(tokens[index].start, f"this bracket {fault}")


def _join(source: Source, before: Token, token: Token) -> list[Token]:
    """The token, after the multiplication that is implied in front of it, if one is."""
    if before.kind == "function" and token.text != "(":
        name = before.text
        raise source.error(token.start, f"{name} needs brackets straight after it: {name}(x), or {name}(x)^2")
    if before.text in ("(", ",") and token.text in ("*", "/", "^", ",", ")"):
        raise source.error(token.start, "a number or a name is missing here")
    if (before.kind == "symbol" and before.text != ")") or before.kind == "function":
        return [token]
    if token.kind == "symbol" and token.text != "(":
        return [token]
    if token.kind == "number":
        raise source.error(token.start, "an operator is missing before this number: type * or ^")
    return [Token("symbol", IMPLIED_PRODUCT, token.start), token]


def count_operations(tokens: Sequence[Token]) -> int:
    return sum(token.kind in ("function", "prefix") or token.text in "+-*/^@" for token in tokens)


def check_size(source: Source, tokens: Sequence[Token]) -> None:
    """Refuses brackets that do not match or nest too deep, and too many operations."""
    opened: list[int] = []
    for token in tokens:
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
    operations = count_operations(tokens)
    if operations > limits.FORMULA_OPERATIONS:
        raise InputError(
            f"{source.option}: {operations:,} operations is past the limit of {limits.FORMULA_OPERATIONS}; "
            "shorten it, or type a series as sum(EXPR, n, 1, 200)"
        )


def _mark_index(source: Source, tokens: list[Token], call: int) -> None:
    """In the `sum(EXPR, n, A, B)` that starts at `call`, makes n an index wherever EXPR has it."""
    commas, place, end = [], call + 2, partner(source, tokens, call + 1)
    while place < end:
        if tokens[place].text == ",":
            commas.append(place)
        place = 1 + (partner(source, tokens, place) if tokens[place].text == "(" else place)
    if len(commas) != 3 or commas[1] != commas[0] + 2 or tokens[commas[0] + 1].kind not in ("name", "index"):
        raise source.error(tokens[call].start, "type a sum as sum(EXPR, n, FIRST, LAST), as in sum(x^n/n, n, 1, 20)")
    index = tokens[commas[0] + 1].text
    for place in range(call, commas[1]):
        if tokens[place].kind == "name" and tokens[place].text == index:
            tokens[place] = tokens[place]._replace(kind="index")


def joined(source: Source, typed: Sequence[Token]) -> list[Token]:
    """The tokens ready to be read: with implied products put in, and within the limits."""
    if not typed:
        raise InputError(f"{source.option}: it is empty; give a value")
    tokens = [typed[0]]
    for token in typed[1:]:
        tokens += _join(source, tokens[-1], token)
    check_size(source, tokens)
    for place, token in enumerate(tokens):
        if (token.kind, token.text) == ("function", "sum"):
            _mark_index(source, tokens, place)
    return tokens


def tokenize(source: Source, start: int = 0) -> list[Token]:
    return joined(source, scan(source, start))


def _spelling(token: Token, before: Token | None, names: Mapping[str, str]) -> str:
    if token.text in "+-" and before and (before.kind != "symbol" or before.text == ")"):
        return f" {token.text} "
    if token.text in LOGIC:
        return "not " if token.text == "not" else f" {token.text} "
    if token.kind == "name":
        return names.get(token.text, token.text)
    return {IMPLIED_PRODUCT: "*", ",": ", "}.get(token.text, token.text)


def spell(tokens: Sequence[Token], names: Mapping[str, str] | None = None) -> str:
    """The tokens as they were read, with every product written out and `names` replaced."""
    pairs = zip(tokens, [None, *tokens], strict=False)
    return "".join(_spelling(token, before, names or {}) for token, before in pairs)


def outside_brackets(pattern: str, text: str, start: int, stop: int) -> list[tuple[int, int]]:
    """The parts of a stretch of text, split wherever the pattern stands outside all brackets."""
    depth, parts = 0, []
    for match in re.compile(rf"[(\[]|[)\]]|({pattern})").finditer(text, start, stop):
        depth += (match[0] in "([") - (match[0] in ")]")
        if match[1] and depth <= 0:
            parts.append((start, match.start()))
            start = match.end()
    return [*parts, (start, stop)]
