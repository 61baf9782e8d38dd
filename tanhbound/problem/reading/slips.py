"""Refuses numbers whose power of ten was typed or pasted in a way that reads as arithmetic."""

from __future__ import annotations

import re
from collections.abc import Sequence

from tanhbound.problem.reading.tokens import IMPLIED_PRODUCT, LOOKALIKES, Source, Token, spell

# What follows the e in 5 e-3, 5e^-3 and 5e^(-3), with the tokens set apart by spaces.
_AFTER_E = re.compile(r"(?:(?P<raised>\^ )(?:\( (?=[-+ 0-9]*\)))?)?(?P<power>(?:[-+] ?)?[0-9]+)(?! \^)(?= |$)")
_LONGEST_AFTER_E = 6
_LOST_SUPERSCRIPT = re.compile(r"\s*(?P<base>(?:[0-9.]+\s*\*\s*)?10|2)(?P<minus>\s*-\s*)(?P<power>[0-9]+)\s*")


def refuse_split_exponent(source: Source, tokens: Sequence[Token]) -> None:
    """In 5 e-3 and 5e^-3, the e may be Euler's number or part of 5e-3."""
    for place, (number, product, name) in enumerate(zip(tokens, tokens[1:], tokens[2:], strict=False)):
        if (number.kind, number.form, product.text, name.text) != ("number", "", IMPLIED_PRODUCT, "e"):
            continue
        after = tokens[place + 3 : place + 3 + _LONGEST_AFTER_E]
        if match := _AFTER_E.match(" ".join(token.text for token in after)):
            power = match["power"].replace(" ", "")
            euler = f"exp({power})" if match["raised"] else spell([name, *after[:2]])
            raise source.error(name.start, f"this is ambiguous: type {number.text}e{power} or {number.text}*{euler}")


def refuse_lost_superscript(source: Source) -> None:
    """10⁻³ copied from a page often arrives as 10−3."""
    match = _LOST_SUPERSCRIPT.fullmatch(source.text.translate(LOOKALIKES))
    if match and source.text[match.start("minus") : match.end("minus")] != " - ":
        base, power = match["base"], match["power"]
        message = f"this is ambiguous: type {base}^-{power}, or {base} - {power} with spaces for a difference"
        raise source.error(match.start("minus"), message)
