"""Decides which input each name in a formula stands for."""

from __future__ import annotations

import re
from collections.abc import Collection, Mapping, Sequence

from tanhbound import limits
from tanhbound.errors import InputError, quoted
from tanhbound.formulas import tree
from tanhbound.formulas.numbers import Number, NumberLike, read_number
from tanhbound.formulas.reader import CONSTANTS, Formula, read_formula, spell
from tanhbound.formulas.tokens import FUNCTIONS, Source, Token, header_names, tokenize
from tanhbound.problem.box import Axis, Box, read_identifier

LETTERS = ("x", "y", "z", "t")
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


def position(name: str) -> int | None:
    """The input, counted from 0, that a name such as x2 stands for."""
    return int(name[1:]) - 1 if re.fullmatch(r"x[1-9][0-9]{0,4}", name) else None


def _spellings(constants: Mapping[str, Number]) -> dict[str, str]:
    plain = re.compile(r"[0-9.]+|pi")
    return {name: each.text if plain.fullmatch(each.text) else f"({each.text})" for name, each in constants.items()}


def _read_constants(let: PairsLike | None) -> dict[str, Number]:
    constants: dict[str, Number] = {}
    for text, value in read_pairs(let, "--let", "nu=0.01"):
        name = read_identifier(text, "--let")
        if name in constants:
            raise InputError(f"--let: {name} is given twice; give it once")
        if isinstance(value, str):
            value = spell(tokenize(Source(f"--let {name}", value)), _spellings(constants))
        constants[name] = read_number(value, f"--let {name}")
    return constants


def _mend(name: str, following: str, known: Collection[str]) -> str:
    pieces = "|".join(sorted(map(re.escape, {*known, *LETTERS, *CONSTANTS}), key=len, reverse=True))
    parts = re.findall(pieces, name)
    if "".join(parts) == name:
        return f"for a product, type {'*'.join(parts)}"
    for function in sorted(FUNCTIONS):
        if name.endswith(function) and re.fullmatch(pieces, name.removesuffix(function)):
            return f"for a product, type {name.removesuffix(function)}*{function}"
        if name.startswith(function) and re.fullmatch(pieces, name.removeprefix(function)):
            return f"type {function}({name.removeprefix(function)})"
    if name == "x0":
        return "inputs count from x1, or from x[0]"
    if following == "(" and len(name) > 2:
        return f"the functions are {', '.join(sorted(FUNCTIONS))}"
    return f"give it a value with --let {name}=VALUE, or make it an input with --domain {name}=LO:HI"


def _default_names(count: int, letters: Sequence[str], taken: Collection[str], order: Sequence[str]) -> list[str]:
    """Names for `count` unnamed inputs that include the formula's letters; '' where an index will do."""
    spare = [letter for letter in order if letter not in letters and letter not in taken]
    chosen = sorted([*letters, *spare[: count - len(letters)]], key=order.index)
    return chosen + [""] * (count - len(chosen))


def arrange(
    given: Sequence[Axis], dimension: int | None, used: Sequence[str] = (), order: Sequence[str] = LETTERS
) -> Box:
    """Every input's name and range, from the ranges given, `--d`, and the names that a formula uses."""
    unit = Axis("", read_number(0, "--domain"), read_number(1, "--domain"))
    named = {axis.name: axis for axis in given if axis.name}
    free = [name for name in used if name not in named]
    letters = sorted((name for name in free if position(name) is None), key=order.index)
    indexed = [place + 1 for place in map(position, [*free, *named]) if place is not None]
    if letters and len(letters) < len(free):
        raise InputError("--f: it mixes letters with numbered inputs; use x, y, z, t or x1, x2, … throughout")
    needed = max([len(letters), *indexed, 1])
    if needed > limits.DIMENSION:
        raise InputError(f"--f: {needed:,} inputs is past the limit of {limits.DIMENSION}")
    if len(given) <= 1 and not named:
        slots = [(*given, unit)[0]] * (dimension or needed)
    elif len(indexed) >= len(named) == len(given) and all(position(name) is not None for name in named):
        slots = [named.get(f"x{place + 1}", unit) for place in range(max(needed, dimension or 0))]
    else:
        slots = list(given) + [unit] * (len(letters) if len(named) == len(given) else 0)
    unnamed = sum(not slot.name for slot in slots)
    if unnamed < len(letters) or max(indexed, default=0) > len(slots):
        option = "--domain" if len(given) > 1 or named else "--d"
        raise InputError(f"{option}: the formula uses {', '.join(used)}, which is more inputs than are given")
    numbered = bool(indexed) or (not letters and len(slots) > 3)
    names = iter([""] * unnamed if numbered and not letters else _default_names(unnamed, letters, named, order))
    box = Box(slot._replace(name=slot.name or next(names) or f"x{place + 1}") for place, slot in enumerate(slots))
    if dimension not in (None, len(slots), box.dimension):
        raise InputError(f"--d: it is {dimension}, but --domain gives {len(slots)} axes; make them agree")
    return box


class WrittenFormula:
    """A formula's tokens and `--let` values, before its names are tied to inputs."""

    def __init__(self, text: str, let: PairsLike | None, axis_names: Collection[str]) -> None:
        if not isinstance(text, str):
            text = read_number(text, "--f").text
        self.source = Source("--f", text)
        self.tokens = tokenize(self.source)
        self.constants = _read_constants(let)
        if clashes := self.constants.keys() & axis_names:
            raise InputError(f"--let: {min(clashes)} is also an input in --domain; drop one of the two")
        header = [name for name in header_names(text) if name in LETTERS]
        self.order = tuple(dict.fromkeys([*header, *LETTERS]))
        used: dict[str, None] = {}
        for token, following in zip(self.tokens, [*self.tokens[2:], *[Token("", "", 0)] * 2], strict=False):
            if token.kind == "name" and token.text not in CONSTANTS and token.text not in self.constants:
                if token.text not in (*LETTERS, *axis_names) and position(token.text) is None:
                    mend = _mend(token.text, following.text, [*self.constants, *axis_names])
                    raise self.source.error(token.start, f"{token.text!r} is not known: {mend}")
                used[token.text] = None
        self.used = list(used)

    def on(self, box: Box) -> Formula:
        """The formula in the box's free inputs, with fixed inputs and `--let` values put in."""
        free = iter(range(box.dimension))
        nodes = [axis.low.node if axis.fixed else tree.variable(next(free)) for axis in box.inputs]
        names = {f"x{place + 1}": node for place, node in enumerate(nodes)}
        names |= {axis.name: node for axis, node in zip(box.inputs, nodes, strict=True)}
        names |= {name: constant.node for name, constant in self.constants.items()}
        formula = read_formula(self.source, self.tokens, names)
        return formula._replace(text=spell(self.tokens, _spellings(self.constants)))
