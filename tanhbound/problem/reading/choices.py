"""Reads names that are chosen from a list."""

from __future__ import annotations

from collections.abc import Sequence

from tanhbound.errors import InputError, quoted

NamesLike = str | Sequence[str] | None


def read_name(given: str, option: str, known: Sequence[str]) -> str:
    """One name of a list, in any letter case."""
    for name in known:
        if name.lower() == str(given).strip().lower():
            return name
    raise InputError(f"{option}: {quoted(given)} is not known; choose from {', '.join(known)}")


def read_names(given: NamesLike, option: str, known: Sequence[str]) -> list[str]:
    """The names chosen from a list, given one by one or with commas."""
    items = given if isinstance(given, list | tuple) else [] if given is None else [given]
    return list(dict.fromkeys(read_name(name, option, known) for item in items for name in str(item).split(",")))


def read_texts(given: object, option: str) -> list[str]:
    """The items of a repeatable option."""
    items = list(given) if isinstance(given, list | tuple) else [] if given is None else [given]
    for item in items:
        if not isinstance(item, str):
            raise InputError(f"{option}: {quoted(item)} is not text; give text, or a list of texts")
    return list(map(str, items))
