"""`--problem FILE`: options as TOML, keyed by their names."""

from __future__ import annotations

import difflib
import os
import tomllib
from collections.abc import Collection, Mapping
from pathlib import Path
from typing import Any

from tanhbound.errors import InputError, quoted
from tanhbound.files import PathLike
from tanhbound.formulas.tokens import canonical_name
from tanhbound.problem.box import is_one_pair
from tanhbound.problem.problem import TARGET_OPTIONS, is_given

PROBLEM_FILE_BYTES = 10**6

# Options that say how a command works, and not what is asked. A command passes over those that it lacks,
# so that one file serves several commands.
_STEERING = frozenset(
    "network activation layers exact eps ratio max_residual max_width method delta depth dtype seed timeout plot "
    "output json csv digits points property widths N s".split()
)
_SYNONYMS = {"file": "network", "from": "source"}
_FLAGS = frozenset(("relative", "exact", "json", "csv"))
_PATHS = frozenset(("network", "against", "plot", "output", "source"))
_REPEATED = frozenset("f let domain support seminorm method property pde bc ic periodic".split())
_RANGES = ("domain", "support")
_TARGETS = frozenset((*TARGET_OPTIONS, "against"))

Value = bool | str | list[str]


def _load(path: PathLike) -> dict[str, Any]:
    try:
        with Path(path).expanduser().open("rb") as stream:
            content = stream.read(PROBLEM_FILE_BYTES + 1)
    except (OSError, RuntimeError, ValueError) as error:
        raise InputError(f"it cannot be read: {getattr(error, 'strerror', error)}") from None
    if len(content) > PROBLEM_FILE_BYTES:
        raise InputError(f"it is past the limit of {PROBLEM_FILE_BYTES:,} bytes")
    try:
        # Numbers stay as they are spelled, so that 1e-700 is not read as 0.
        return tomllib.loads(content.decode("utf-8-sig"), parse_float=str)
    except UnicodeDecodeError:
        raise InputError("it is not UTF-8 text; save it as UTF-8") from None
    except (ValueError, RecursionError) as error:
        raise InputError(
            f'it is not TOML: {error}. Write each key once, with text in straight quotes, as in pde = "u_t = u_xx" '
            'and bc = ["x=0: u = 0", "x=1: u = 0"]'
        ) from None


def _text(value: object, key: str) -> str:
    if isinstance(value, bool) or not isinstance(value, str | int):
        raise InputError(f"{key} holds {quoted(value)}; give a number, or text in quotes")
    try:
        return str(value)
    except ValueError:
        raise InputError(f"{key} holds a number that is too long") from None


def _range_or_text(value: object, key: str) -> str:
    if key in _RANGES and isinstance(value, list):
        return ":".join(_text(end, key) for end in value)
    return _text(value, key)


def _as_typed(value: object, key: str) -> Value:
    """The value as the command line would hold it."""
    if key in _FLAGS:
        if not isinstance(value, bool):
            raise InputError(f"{key} holds {quoted(value)}; give true or false, with no quotes")
        return value
    if key not in _REPEATED:
        return ",".join(_text(each, key) for each in value) if isinstance(value, list) else _text(value, key)
    if isinstance(value, dict):
        joint = ": " if key in ("bc", "ic") else "="
        return [f"{name}{joint}{_range_or_text(each, key)}" for name, each in value.items()]
    if not isinstance(value, list) or (key in _RANGES and is_one_pair(value)):
        return [_range_or_text(value, key)]
    return [_range_or_text(each, key) for each in value]


def _option_name(key: str, options: Collection[str]) -> str:
    name = key.strip().lstrip("-").replace("-", "_")
    name = name if name in options or name in _STEERING else name.lower()
    name = _SYNONYMS.get(name, name)
    if name in options or name in _STEERING or (name == "ic" and "bc" in options):
        return name
    shown = sorted(option.replace("_", "-") for option in options if option != "source")
    close = difflib.get_close_matches(name, shown, 1)
    mend = f"did you mean {close[0]}?" if close else f"the keys are {', '.join(shown)}"
    raise InputError(f"{quoted(key)} is not an option of this command; {mend}")


def _read_options(path: PathLike, options: Collection[str]) -> dict[str, Value]:
    seen: set[str] = set()
    found: dict[str, Any] = {}
    for key, written in _load(path).items():
        name = _option_name(key, options)
        if name in seen:
            raise InputError(f"{name} is given twice; give it once")
        seen.add(name)
        value = _as_typed(written, name)
        if name in ("bc", "ic") and isinstance(value, list):
            name, value = "bc", [*found.get("bc", ()), *value]
        # In certify, an output is a number and not a file.
        if name in _PATHS and isinstance(value, str) and value != "-" and not value.isdecimal():
            value = os.path.join(Path(path).expanduser().parent, os.path.expanduser(value))
        found[name] = value
    if not found:
        raise InputError('it holds no options; write one a line, as in f = "sin(pi*x)"')
    if isinstance(found.get("f"), list) and len(found["f"]) == 1:
        (found["f"],) = found["f"]
    return {name: value for name, value in found.items() if name in options and is_given(value)}


def read_problem_file(path: PathLike, options: Collection[str]) -> dict[str, Value]:
    """What the file gives for these options, which are named as Python keywords."""
    if not isinstance(path, str | os.PathLike):
        raise InputError(f"--problem: {quoted(path)} is not the name of a file")
    try:
        return _read_options(path, options)
    except InputError as error:
        raise InputError(f"--problem {quoted(path)}: {error}") from None


def _by_name(items: object) -> dict[str, str] | None:
    """The NAME=VALUE items of an option, or None unless every item is one."""
    if isinstance(items, Mapping):
        return None
    texts = [str(item) for item in (items if isinstance(items, list | tuple) else [items])]
    if not all("=" in text and "<" not in text and ">" not in text for text in texts):
        return None
    named = {canonical_name(text.partition("=")[0].strip()): text for text in texts}
    return named if len(named) == len(texts) else None


def overridden(saved: Mapping[str, Value], given: Mapping[str, Any]) -> dict[str, Any]:
    """A file's options, under those that were given.

    A given target replaces the file's of any kind. `let` and `domain` are replaced name by name.
    """
    given = {name: value for name, value in given.items() if is_given(value)}
    replaced = _TARGETS if given.keys() & _TARGETS else frozenset()
    merged = {name: value for name, value in saved.items() if name not in replaced} | given
    for name in ("let", "domain"):
        old, new = _by_name(saved.get(name)), _by_name(given.get(name))
        if old and new:
            merged[name] = list((old | new).values())
    return merged
