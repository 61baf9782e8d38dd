"""The names in a formula: which may be inputs, and what to type in place of one that is not known."""

from __future__ import annotations

import re
from collections.abc import Callable, Collection, Iterable, Sequence

from tanhbound.errors import quoted
from tanhbound.graph.tree import Node
from tanhbound.problem.box import Box
from tanhbound.problem.reading.calls import MAIN_CALLS
from tanhbound.problem.reading.formulas import CONSTANTS
from tanhbound.problem.reading.tokens import FUNCTIONS, Source, Token

TIME = "t"
LETTERS = ("x", "y", "z", TIME)
NORMAL = "n"
# The call that u(x, t) becomes, so that its arguments can be checked once the inputs are known.
APPLIED = "applied"
# The call that u(0, x) becomes. Its second argument counts through the text's `Application`s.
AT = "at"
_LONGEST_SUBSCRIPT = 300


def position(name: str) -> int | None:
    """The input, counted from 0, that a name such as x2 stands for."""
    return int(name[1:]) - 1 if re.fullmatch(r"x[1-9][0-9]{0,4}", name) else None


def doubt_about_number(name: str, inputs: Sequence[str]) -> str | None:
    """x1 is the first input, but beside inputs named t and x, it could as well be the first in space."""
    place = position(name)
    if name in inputs or place is None or place >= len(inputs) or TIME not in inputs[: place + 1]:
        return None
    return f"{name} is ambiguous, as the inputs are named {', '.join(inputs)}; use those names"


def readings(subscript: str, inputs: Collection[str]) -> list[tuple[str, ...]]:
    """Up to two ways in which a subscript such as xxt or x1x2 lists inputs, each way sorted."""
    subscript = re.sub(r"(?<=x)_(?=[0-9])", "", subscript)
    if len(subscript) > _LONGEST_SUBSCRIPT:
        return []
    ways: dict[int, list[tuple[str, ...]]] = {0: [()]}
    names = {*inputs, *re.findall(r"x[1-9][0-9]{0,4}", subscript)}
    for start in range(len(subscript)):
        for way in ways.pop(start, []):
            steps = [(name, (name,)) for name in names if subscript.startswith(name, start)]
            for text, added in [("_", ()), *steps] if subscript[start] == "_" else steps:
                known = ways.setdefault(start + len(text), [])
                longer = tuple(sorted((*way, *added)))
                if len(known) < 2 and longer not in known:
                    known.append(longer)
    return sorted(way for way in ways.get(len(subscript), []) if way)


def is_subscripted(name: str, inputs: Iterable[str]) -> bool:
    """Whether the name has the form of u_xt."""
    stem, _, subscript = name.partition("_")
    return bool(stem and subscript and readings(subscript, {*LETTERS, *inputs}))


def _mend(name: str, following: str, known: Collection[str]) -> str:
    if quotient := re.fullmatch(r"d([A-Za-z]\w*?)d([A-Za-z]\w*)", name):
        return f"for a derivative, type d{quotient[1]}/d{quotient[2]}, in an equation"
    pieces = "|".join(sorted(map(re.escape, {*known, *LETTERS, *CONSTANTS}), key=len, reverse=True))
    parts = re.findall(pieces, name)
    if "".join(parts) == name:
        return f"for a product, type {'*'.join(parts)}"
    for function in sorted(FUNCTIONS):
        if name.endswith(function) and re.fullmatch(pieces, name.removesuffix(function)):
            return f"for a product, type {name.removesuffix(function)}*{function}"
        if name.startswith(function) and re.fullmatch(pieces, name.removeprefix(function)):
            return f"type {function}({name.removeprefix(function)})"
    if name in ("i", "j", "I"):
        return f"numbers are real, so write the real and imaginary parts as two outputs, or give --let {name}=VALUE"
    if name == "x0":
        return "inputs count from x1, or from x[0]"
    if following == "(" and len(name) > 1:
        listed = ", ".join(sorted(FUNCTIONS | MAIN_CALLS))
        return f"if it is a function, it is not one of those that are read, which are {listed}"
    return f"give it a value with --let {name}=VALUE, or make it an input with --domain {name}=LO:HI"


# Given an unknown name, it may say what to type.
Hint = Callable[[str], str | None]


def inputs_used(
    source: Source, tokens: Sequence[Token], inputs: Collection[str], others: Collection[str], hint: Hint
) -> list[str]:
    """The inputs that expanded tokens name: of `inputs`, the letters, and x1, x2, …

    `others` have another meaning. Any other name is refused.
    """
    used: dict[str, None] = {}
    indices = {token.text for token in tokens if token.kind == "index"}
    for place, token in enumerate(tokens):
        name = token.text
        is_input = name in inputs or name in LETTERS or position(name) is not None
        if token.kind == "index" and (is_input or name in others):
            raise source.error(token.start, f"{name} has a meaning already; sum over another letter, such as m")
        if token.kind != "name" or name in CONSTANTS or name in others:
            continue
        if not is_input:
            following = "".join(each.text for each in tokens[place + 2 : place + 3])
            mend = hint(name) or _mend(name, following, [*inputs, *others, *indices])
            raise source.error(token.start, f"{quoted(name)} is not known: {mend}")
        used[name] = None
    return list(used)


def named_nodes(source: Source, tokens: Sequence[Token], box: Box, nodes: Sequence[Node]) -> dict[str, Node]:
    """The node of each input, by its name and by its number."""
    names = [axis.name for axis in box.inputs]
    for token in tokens:
        if (
            token.kind == "name"
            and token.form not in ("picked", "last")
            and (doubt := doubt_about_number(token.text, names))
        ):
            raise source.error(token.start, doubt)
        if token.form == "last" and position(token.text) != len(names) - 1:
            raise source.error(token.start, f"of {len(names)} inputs this picks several; pick one, as x[:, 1:2] does")
        if token.form in ("picked", "last") and token.text in names and names.index(token.text) != position(token.text):
            raise source.error(token.start, f"the inputs are named {', '.join(names)}; use one of those names here")
    return {f"x{place + 1}": node for place, node in enumerate(nodes)} | dict(zip(names, nodes, strict=True))
