"""`--let`: names for numbers, and for formulas."""

from __future__ import annotations

import re
from collections.abc import Callable, Collection, Mapping, Sequence
from typing import Any

from tanhbound import limits
from tanhbound.errors import InputError, quoted
from tanhbound.problem.box import Axis
from tanhbound.problem.reading.axes import read_axes, read_identifier
from tanhbound.problem.reading.formulas import CONSTANTS, read_formula
from tanhbound.problem.reading.numbers import Number, NumberLike, read_number
from tanhbound.problem.reading.slips import refuse_lost_superscript, refuse_split_exponent
from tanhbound.problem.reading.tokens import (
    IMPLIED_PRODUCT,
    NAME,
    Source,
    Token,
    bracketed,
    check_size,
    spell,
    tokenize,
)

PairsLike = str | Sequence[str] | Mapping[str, NumberLike] | Mapping[int, NumberLike]


def read_pairs(given: PairsLike | None, option: str, example: str) -> list[tuple[str, NumberLike]]:
    """The NAME=VALUE items of a repeatable option."""
    if isinstance(given, Mapping):
        return [(str(name), value) for name, value in given.items()]
    items = given if isinstance(given, list | tuple) else [] if given is None else [given]
    for item in items:
        if not isinstance(item, str) or "=" not in item:
            raise InputError(f"{option}: {quoted(item)} needs an =, as in {example}")
    return [(name, value) for name, _, value in (str(item).partition("=") for item in items)]


class Lets:
    """Each value may use the names before it. One that uses no input is a constant, and any other a formula."""

    def __init__(self, let: PairsLike | None, tokenizer: Callable[[Source, Lets], list[Token]] | None = None) -> None:
        pairs = read_pairs(let, "--let", "nu=0.01")
        if len(pairs) > limits.LET_NAMES:
            raise InputError(f"--let: {len(pairs):,} names is past the limit of {limits.LET_NAMES:,}")
        self.names = [read_identifier(text, "--let") for text, _ in pairs]
        if len(set(self.names)) < len(pairs):
            raise InputError(f"--let: {max(self.names, key=self.names.count)} is given twice; give it once")
        self.constants: dict[str, Number] = {}
        self.formulas: dict[str, tuple[Source, list[Token]]] = {}
        self._spellings: dict[str, str] = {}
        for name, (_, value) in zip(self.names, pairs, strict=True):
            if isinstance(value, str):
                source = Source(f"--let {name}", value)
                self._define(name, source, tokenizer(source, self) if tokenizer else tokenize(source))
            else:
                self._define_constant(name, read_number(value, f"--let {name}"))

    def _define(self, name: str, source: Source, tokens: list[Token]) -> None:
        refuse_lost_superscript(source)
        refuse_split_exponent(source, tokens)
        tokens = self.expanded(source, tokens)
        unknown = [token for token in tokens if token.kind == "name" and not self.is_constant(token.text)]
        for token in unknown:
            if token.text in self.names:
                raise source.error(token.start, f"{token.text} has no value yet; give its --let before this one")
        if unknown:
            self.formulas[name] = source, tokens
        else:
            self._define_constant(name, self.number(source, tokens))

    def _define_constant(self, name: str, number: Number) -> None:
        self.constants[name] = number
        self._spellings[name] = number.text if re.fullmatch(r"[0-9.]+|pi", number.text) else f"({number.text})"

    def number(self, source: Source, tokens: list[Token]) -> Number:
        """The value of tokens that name only constants."""
        if not any(token.text in self.constants for token in tokens):
            return read_number(source.text, source.option)
        names = {name: constant.node for name, constant in self.constants.items()}
        read_formula(source, tokens, names)  # Refuses what has two readings, which spelling it out would hide.
        return read_number(self.spell(tokens), source.option)

    def is_constant(self, name: str) -> bool:
        return name in CONSTANTS or name in self.constants

    def spell(self, tokens: Sequence[Token]) -> str:
        """Text that needs no `--let`, from expanded tokens."""
        return spell(tokens, self._spellings)

    def expanded(self, source: Source, tokens: Sequence[Token]) -> list[Token]:
        """The tokens with each formula in place of its name. An error inside one points at that name."""
        result: list[Token] = []
        tokens = [each for token in tokens for each in self._as_own_name(token)]
        for place, token in enumerate(tokens):
            if token.kind != "name" or token.text not in self.formulas:
                result.append(token)
                continue
            after = [(each.text, each.form) for each in tokens[place + 1 : place + 3]]
            if after == [(IMPLIED_PRODUCT, ""), ("(", "")]:
                name = token.text
                raise source.error(token.start, f"this is ambiguous: type {name} alone, or {name}*(…) for a product")
            body = [each._replace(start=token.start) for each in self.formulas[token.text][1]]
            result += bracketed(body, token.start)
            if len(result) > limits.FORMULA_CHARACTERS:
                raise InputError(f"{source.option}: with its --let formulas put in, it is too long; shorten it")
        check_size(source._replace(option=f"{source.option}, with its --let formulas put in"), result)
        return result

    def _as_own_name(self, token: Token) -> list[Token]:
        """A name such as gamma or k0 is the user's own before it is a function."""
        is_own = token.kind == "function" and token.text in self.names
        return [token._replace(kind="name"), Token("symbol", IMPLIED_PRODUCT, token.start)] if is_own else [token]

    def refuse_clash(self, names: Collection[str], what: str) -> None:
        if clashes := set(self.names) & set(names):
            raise InputError(f"--let: {min(clashes)} is also {what}; drop one of the two")


def is_in_ranges(options: Mapping[str, Any]) -> bool:
    """Whether the domain or the support uses a name of `--let`."""
    words = re.findall(NAME, f"{options.get('domain')} {options.get('support')}")
    return any(name.strip() in words for name, _ in read_pairs(options.get("let"), "--let", "nu=0.01"))


def _tokens_if_plain(source: Source, lets: Lets) -> list[Token]:
    """What is no plain formula is no constant either, and is read once the outputs are known."""
    try:
        return tokenize(source)
    except InputError:
        return [Token("name", "", 0)]


def read_ranges(options: Mapping[str, Any], name: str = "domain") -> list[Axis]:
    """The ranges of `domain` or `support`, whose ends may use those names of `let` that are constants."""
    if not is_in_ranges(options):
        return read_axes(options.get(name), f"--{name}")
    lets = Lets(options["let"], _tokens_if_plain)

    def number(given: NumberLike, option: str) -> Number:
        if not isinstance(given, str):
            return read_number(given, option)
        source = Source(option, given)
        return lets.number(source, tokenize(source))

    return read_axes(options.get(name), f"--{name}", number)
