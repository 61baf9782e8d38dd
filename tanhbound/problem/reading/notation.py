"""Turns derivatives as people type them into calls of `diff` and `laplacian`.

This file only reads text. `differentiating` gives those calls their meaning.
"""

from __future__ import annotations

import re
from collections.abc import Collection, Sequence
from functools import cached_property
from itertools import groupby

from tanhbound import limits
from tanhbound.errors import InputError
from tanhbound.problem.reading.arguments import Application, Argument
from tanhbound.problem.reading.axes import is_identifier
from tanhbound.problem.reading.calls import CALLS
from tanhbound.problem.reading.lets import Lets
from tanhbound.problem.reading.names import APPLIED, AT, LETTERS, NORMAL, position, readings
from tanhbound.problem.reading.tokens import (
    LOOKALIKES,
    SUPERSCRIPTS,
    Source,
    Token,
    bracketed,
    canonical_name,
    check_size,
    joined,
    partner,
    scan,
    spell,
    tokenize,
)

_ARGUMENTS = r"\((?:[^()]|\([^()]*\))*\)"
_LETTER = "A-Za-z0-9_Α-Ωα-ω"
_WORD = re.compile(rf"(?:[A-Za-z][A-Za-z0-9_]*|[Α-Ωα-ω](?:_[A-Za-z0-9_]*)?)(?:(?<=_)\{{[{_LETTER} ]*\}})?[{_LETTER}]*")
_SUBSCRIPT = rf"_(?:\{{[{_LETTER} ]+\}}|[{_LETTER}]+)"
_POWER = r"(?:\s*(?:\^|\*\*)\s*[0-9]{1,3}(?![0-9.])|[⁰¹²³⁴-⁹]{1,3})"
_OPERATOR = re.compile(r"(?:(?:sp|sympy)\.)?(diff|laplacian)(?=\s*\()", re.IGNORECASE)
_LAPLACIAN = re.compile(rf"(?P<sign>[Δ∇])(?P<power>{_POWER})?")
_PARTIAL = re.compile(rf"∂(?P<before>{_POWER})?(?P<subscript>{_SUBSCRIPT})(?P<after>{_POWER})?")
_PRIMES = re.compile("['\"‴⁗]+")
_PRIME_ORDERS = {"'": 1, '"': 2, "‴": 3, "⁗": 4}
_SPELLINGS = "type u_x, du/dx, d^2u/dx^2, or diff(EXPR, x)"


def _call(name: str, operand: Sequence[Token], arguments: Sequence[str], place: int) -> list[Token]:
    inside = list(operand)
    for argument in arguments:
        kind = "number" if argument.isdigit() else "name"
        inside += [Token("symbol", ",", place), Token(kind, argument, place, "unseen")]
    return [Token("function", name, place, "unseen"), *bracketed(inside, place)]


def _along(variables: Sequence[str]) -> list[str]:
    """The arguments of `diff` after its first."""
    return [text for name in dict.fromkeys(variables) for text in (name, str(variables.count(name)))]


def _any_of(names: Collection[str]) -> str:
    return "|".join(map(re.escape, sorted(names, key=len, reverse=True)))


class Scanner:
    """Reads one text. A token of the kind "prefix" stands for d/dx or Δ until its operand is known."""

    def __init__(self, source: Source, outputs: Collection[str], inputs: Collection[str], lets: Lets) -> None:
        """`inputs` are those that have names so far. Each list of arguments that is met joins `applications`."""
        self.source, self.outputs, self.lets = source, outputs, lets
        self.applications: list[Application] = []
        self.is_condition = source.option == "--bc"
        self._square_brackets = 0
        self.defined = {*outputs, *inputs, *lets.names}
        self.subjects = {*outputs, *lets.formulas}
        self.inputs = {*inputs, *LETTERS} - {*outputs, *lets.names}
        self.variables = self.inputs | {NORMAL}
        variable = rf"[xX]_?[0-9]+|{_any_of(self.variables)}"
        self.factor = re.compile(rf"[d∂]\s*(?P<variable>{variable})(?P<power>{_POWER}|[0-9](?![0-9.]))?")

    @cached_property
    def quotient(self) -> re.Pattern[str]:
        """du/dx and its kin. Each factor below is atomic, or dx1dx1… would be tried in exponentially many ways."""
        factor = "(?>" + re.sub(r"\?P<\w+>", "?:", self.factor.pattern) + ")"
        return re.compile(
            rf"[d∂](?P<order>{_POWER}|[0-9])?\s*(?:(?P<subject>{_any_of(self.subjects)})\s*(?P<arguments>{_ARGUMENTS})?)?\s*/\s*"
            rf"(?P<below>\(\s*{factor}(?:\s*\*?\s*{factor})*\s*\)|{factor}(?:\s*{factor})*(?![{_LETTER}]))"
        )

    def ambiguous(self, place: int, spellings: str) -> InputError:
        return self.source.error(place, f"this is ambiguous: {spellings}")

    def order(self, power: str | None, place: int) -> int:
        order = int(re.sub(r"[\s^*]", "", power.translate(SUPERSCRIPTS))) if power else 1
        if not 1 <= order <= limits.DERIVATIVE_ORDER:
            raise self.source.error(
                place, f"the order of a derivative runs from 1 to the limit of {limits.DERIVATIVE_ORDER}"
            )
        return order

    def __call__(self, text: str, place: int, tokens: list[Token]) -> int | None:
        if match := _OPERATOR.match(text, place):
            if match[1] in self.defined:
                raise self.ambiguous(place, f"{match[1]} is also a name of yours; rename it")
            tokens.append(Token("function", match[1].lower(), place))
        elif text[place] in "d∂" and (match := self.quotient.match(text, place)):
            tokens += self.leibniz(match)
        elif match := _LAPLACIAN.match(text, place):
            tokens += self.laplacians(match)
        elif match := _PARTIAL.match(text, place):
            repeats = self.order(match["before"], place) * self.order(match["after"], place)
            tokens.append(Token("prefix", " ".join(_along(self.listed(match["subscript"], place) * repeats)), place))
        elif match := _PRIMES.match(text, place):
            self.differentiate_last(tokens, [str(sum(map(_PRIME_ORDERS.__getitem__, match[0])))], place)
        elif text[place - 1 : place] == ")" and (match := re.compile(_SUBSCRIPT).match(text, place)):
            self.differentiate_last(tokens, _along(self.listed(match[0], place)), place)
        elif self.is_bracket_or_sign(text[place], tokens):
            tokens.append(Token("symbol", {"[": "(", "]": ")"}.get(text[place], "="), place))
            return place + 1
        elif text[place] == "∂":
            raise self.source.error(place, f"this is not a derivative of {', '.join(self.outputs)}; {_SPELLINGS}")
        elif (match := _WORD.match(text, place)) and (found := self.subscripted(match[0], place)):
            tokens += found
        elif match and match[0] in self.defined and match[0] in CALLS:
            tokens.append(Token("name", match[0], place))
        else:
            return None
        return match.end()

    def is_bracket_or_sign(self, letter: str, tokens: Sequence[Token]) -> bool:
        """Square brackets group, as in d/dt [u], unless they follow a name. An = here is that of u(x=0)."""
        if letter == "[" and (not tokens or tokens[-1].kind == "prefix" or tokens[-1].text in "+-*/^(,"):
            self._square_brackets += 1
            return True
        if letter == "]" and self._square_brackets:
            self._square_brackets -= 1
            return True
        return letter == "=" and self.is_condition

    def leibniz(self, match: re.Match[str]) -> list[Token]:
        """du/dx, ∂²u/∂x∂y or d/dx."""
        place, variables = match.start(), []
        for factor in self.factor.finditer(match["below"]):
            if f"d{factor['variable']}" in self.defined and factor[0].startswith("d"):
                raise self.ambiguous(place, f"d{factor['variable']} is also a name of yours; rename it")
            variables += [canonical_name(factor["variable"])] * self.order(factor["power"], place)
        if variables == [f"x{match['order']}"] and variables[0] not in self.defined and match["order"] != "1":
            variables = ["x"] * self.order(match["order"], place)  # d2u/dx2
        if len(variables) != self.order(match["order"], place):
            raise self.ambiguous(place, "the orders above and below differ; type d^2u/dx^2, d^2u/dxdy or (du/dx)^2")
        if not match["subject"]:
            return [Token("prefix", " ".join(_along(variables)), place)]
        arguments = scan(self.source, *match.span("arguments"), self) if match["arguments"] else []
        if self.has_output(arguments):
            raise self.ambiguous(place, "for the derivative of a product, type diff(EXPR, x)")
        return _call("diff", [Token("name", match["subject"], place)], _along(variables), place) + arguments

    def laplacians(self, match: re.Match[str]) -> list[Token]:
        """Δ, Δ², ∇² or ∇⁴."""
        place, count = match.start(), self.order(match["power"], match.start())
        if match["sign"] in self.defined:
            raise self.ambiguous(place, "Δ is also a name of yours; rename it")
        if match["sign"] == "∇":
            if count % 2:
                raise self.source.error(place, "vectors are not read; type each part, as in u_x + v_y, or ∇²u")
            count //= 2
        return [Token("prefix", "laplacian", place)] * count

    def listed(self, subscript: str, place: int) -> list[str]:
        """The inputs that a subscript lists."""
        ways = readings(re.sub(r"[{} ]", "", subscript), self.variables)
        if len(ways) > 1:
            first, second = (", ".join(way) for way in ways)
            raise self.ambiguous(place, f"type diff(u, {first}) or diff(u, {second})")
        if not ways:
            message = "this subscript does not list inputs; name them with --domain, and type a product as u_x*u"
            raise self.source.error(place, message)
        return list(ways[0])

    def subscripted(self, word: str, place: int) -> list[Token]:
        """The tokens of a word such as u_xt, or none if it is some other word."""
        subjects = sorted(name for name in self.subjects if word.startswith(f"{name}_"))
        plain = re.sub(r"[{} ]", "", word)
        fitting = [name for name in subjects if readings(plain[len(name) :], self.variables)]
        if word in self.defined:
            if set(fitting) & set(self.outputs):
                raise self.ambiguous(place, f"{word} is a name of yours, and a derivative of {fitting[0]}; rename it")
            return []
        if len(fitting) > 1:
            raise self.ambiguous(place, f"type diff({fitting[0]}, …) or diff({fitting[1]}, …)")
        if not fitting:
            return []
        variables = self.listed(word[len(fitting[0]) :], place)
        return _call("diff", [Token("name", fitting[0], place)], _along(variables), place)

    def differentiate_last(self, tokens: list[Token], arguments: Sequence[str], place: int) -> None:
        """Applies a prime or a subscript to the name or the brackets in front of it."""
        if tokens and tokens[-1].text == ")":
            start = partner(self.source, tokens, len(tokens) - 1)
            if start and tokens[start - 1].kind == "function":
                start -= 1
            elif start and tokens[start - 1].text in self.subjects:
                raise self.ambiguous(place, "type u'(x), u*(…)' or (u*(…))'")
        elif tokens and tokens[-1].kind == "name" and tokens[-1].text in self.subjects:
            start = len(tokens) - 1
        else:
            name = tokens[-1].text if tokens and tokens[-1].kind == "name" else "y"
            message = (
                f"a prime follows an output, here {', '.join(self.outputs)}; to call it {name}, add --outputs {name}"
            )
            raise self.source.error(place, message)
        tokens[start:] = _call("diff", tokens[start:], arguments, tokens[start].start)

    def is_function_of_inputs(self, tokens: Sequence[Token], place: int) -> bool:
        token = tokens[place]
        return (
            token.text in self.subjects if token.kind == "name" else (token.kind, token.form) == ("function", "unseen")
        )

    def operand_end(self, tokens: Sequence[Token], place: int) -> int:
        """Where the name, the call or the brackets that start here end."""
        opening = place + 1 if tokens[place].kind == "function" else place
        if opening < len(tokens) and tokens[opening].text == "(":
            return partner(self.source, tokens, opening) + 1
        return place + 1

    def has_output(self, tokens: Sequence[Token]) -> bool:
        inner = [self.lets.formulas[token.text][1] for token in tokens if token.text in self.lets.formulas]
        return any(token.text in self.outputs for part in (tokens, *inner) for token in part)

    def settle_brackets(self, tokens: list[Token], place: int) -> None:
        """After u, u_x or a formula's name, brackets hold its inputs, or a factor as in u(1-u), or are refused."""
        end = self.operand_end(tokens, place)
        if end == len(tokens) or tokens[end].text != "(":
            return
        close = partner(self.source, tokens, end)
        inside, start = tokens[end + 1 : close], tokens[end].start
        arguments, of_output = self.arguments(inside), self.has_output(tokens[place:end])
        application = Application(self.source, start, arguments or (), of_output)
        if arguments and (self.is_condition or not application.has_values):
            self.applications.append(application)
            name, listed = (APPLIED, [each.name for each in arguments])
            if application.has_values:
                name, listed = AT, [str(len(self.applications) - 1)]
            tokens[place : close + 1] = _call(name, tokens[place:end], listed, tokens[place].start)
            return
        is_nonlinearity = tokens[place].text in self.lets.formulas and of_output
        if len(inside) == 1 or is_nonlinearity or not self.has_output(inside):
            raise self.ambiguous(start, 'for a product, type * here; for a value at a place, type --bc "u(0) = 1"')
        tokens.insert(end, Token("symbol", "*", start))

    def arguments(self, inside: Sequence[Token]) -> tuple[Argument, ...] | None:
        """What stands in brackets, if each part of it is an input, a number, or INPUT=NUMBER."""
        found = []
        for is_comma, part in groupby(inside, lambda token: token.text == ","):
            if is_comma:
                continue
            first, *rest = tokens = list(part)
            is_input = first.text in self.inputs or position(first.text) is not None
            name, value = (first.text, rest[1:]) if is_input and (not rest or rest[0].text == "=") else ("", tokens)
            if (rest and not value) or any(
                each.kind == "name" and not self.lets.is_constant(each.text) for each in value
            ):
                return None
            number = Source(self.source.option, spell(joined(self.source, value))) if value else None
            found.append(Argument(name, number and self.lets.number(number, tokenize(number))))
        return tuple(found) if len(found) == 1 + sum(token.text == "," for token in inside) else None

    def apply_prefix(self, tokens: list[Token], place: int) -> None:
        prefix = tokens[place]
        after = place + 1
        if after == len(tokens) or not (
            tokens[after].text == "(" or tokens[after].kind == "function" or tokens[after].text in self.subjects
        ):
            raise self.source.error(prefix.start, f"put {', '.join(self.outputs)} or brackets straight after this")
        end = self.operand_end(tokens, after)
        if end < len(tokens) and (tokens[end].kind != "symbol" or tokens[end].text in ("^", "(")):
            raise self.ambiguous(tokens[end].start, "show how far the derivative reaches, as in (Δu)^2 or Δ(u^2)")
        name, arguments = ("laplacian", []) if prefix.text == "laplacian" else ("diff", prefix.text.split())
        tokens[place:end] = _call(name, tokens[after:end], arguments, prefix.start)

    def refuse_bracketed_order(self, tokens: Sequence[Token], place: int) -> None:
        """u^(4) is a power to some, and a fourth derivative to others."""
        after = tokens[place + 1 : place + 5]
        match = re.fullmatch(r"\^\(([0-9]+)\)", "".join(token.text for token in after))
        if match and self.source.text[after[0].start] == "^":
            name = tokens[place].text
            raise self.ambiguous(after[0].start, f"type {name}^{match[1]}, or diff({name}, x, {match[1]})")

    def tokens(self, start: int = 0, stop: int | None = None) -> list[Token]:
        """Those of one side of an equation."""
        tokens = scan(self.source, start, stop, self)
        check_size(self.source, tokens)  # Now, as the work below grows with the square of the size.
        for place in reversed(range(len(tokens))):  # From the right, so that each operand is finished first.
            if tokens[place].kind == "prefix":
                self.apply_prefix(tokens, place)
            elif self.is_function_of_inputs(tokens, place):
                self.settle_brackets(tokens, place)
            if tokens[place].text in self.outputs:
                self.refuse_bracketed_order(tokens, place)
        for token in tokens:
            if token.text == "=":
                raise self.source.error(token.start, "inside brackets, = only gives an input a number, as in u(x=0)")
        return joined(self.source, tokens)


def differentiated_names(text: str, inputs: Collection[str]) -> list[str]:
    """The names that an equation differentiates: y in y', T in T_xx, and c in dc/dt, diff(c, x) or Δc."""
    text, name = text.translate(LOOKALIKES), r"[A-Za-z][A-Za-z0-9]*|[Α-Ωα-ω]"
    before = (
        rf"(?:diff|laplacian)\s*\(|[Δ∇]{_POWER}?\s*\(?|[d∂]{_POWER}?\s*/\s*[d∂]\w+{_POWER}?\s*[(\[ ]|∂{_SUBSCRIPT}\s"
    )
    patterns = (
        rf"(?<![\w.])(?:[0-9.]*)({name})['\"‴⁗]",
        rf"(?<![A-Za-z_])[d∂](?:{_POWER}|[0-9])?\s*({name})\s*(?:{_ARGUMENTS})?\s*/\s*\(?[d∂]",
        rf"(?:{before})\s*({name})(?!\w)",
    )
    found = [each for pattern in patterns for each in re.findall(pattern, text)]
    for stem, subscript in re.findall(rf"(?<![A-Za-z_])({name})({_SUBSCRIPT})", text):
        found += [stem] if readings(re.sub(r"[{} ]", "", subscript), {*inputs, *LETTERS}) else []
    return list(dict.fromkeys(filter(is_identifier, map(canonical_name, found))))
