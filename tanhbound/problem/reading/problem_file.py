"""`--problem FILE`: options as TOML, keyed by their names."""

from __future__ import annotations

import difflib
import os
import re
import tomllib
from collections.abc import Collection, Mapping
from pathlib import Path
from typing import Any

from tanhbound import limits
from tanhbound.errors import InputError, UnknownKeyError, quoted
from tanhbound.files import PathLike
from tanhbound.problem.reading.axes import is_one_pair
from tanhbound.problem.reading.lets import is_in_ranges
from tanhbound.problem.reading.options import EQUATION_OPTIONS, TARGET_OPTIONS, is_given
from tanhbound.problem.reading.tokens import canonical_name

# Options that say how a command works, and not what is asked. A command passes over those that it lacks,
# so that one file serves several commands. `dtype` and `max_weight` are not among them, as an answer that passed
# over either would be about other networks than were asked for.
_STEERING = frozenset(
    "network activation layers exact eps ratio max_residual max_width method delta depth seed timeout plot "
    "residual output json csv digits points property widths N s against_activation".split()
)
_SYNONYMS = {"file": "network", "from": "source"}
_FLAGS = frozenset(("relative", "residual", "pointwise", "exact", "json", "csv"))
_PATHS = frozenset(("network", "against", "plot", "output", "source"))
_REPEATED = frozenset("f let domain where support seminorm method property pde bc ic periodic".split())
_RANGES = ("domain", "support")
_CLASSES = frozenset(TARGET_OPTIONS) - {"f"}
_RIVALS = ({*TARGET_OPTIONS, "against"}, {"bc", "ic"}, {"json", "csv"}, {"widths", "N"}, {"widths", "s"})

Value = bool | str | list[str]


def _load(path: PathLike) -> dict[str, Any]:
    try:
        with Path(path).expanduser().open("rb") as stream:
            content = stream.read(limits.PROBLEM_FILE_BYTES + 1)
    except (OSError, RuntimeError, ValueError) as error:
        raise InputError(f"it cannot be read: {getattr(error, 'strerror', error)}") from None
    if len(content) > limits.PROBLEM_FILE_BYTES:
        raise InputError(f"it is past the limit of {limits.PROBLEM_FILE_BYTES:,} bytes")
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
    if isinstance(value, dict):
        raise InputError(f"{key} holds a table; give it one value, and put the other keys above every [heading]")
    if isinstance(value, bool) or not isinstance(value, str | int):
        raise InputError(f"{key} holds a {type(value).__name__}; give a number, or text in quotes")
    if isinstance(value, int):
        if value.bit_length() > limits.FORMULA_CHARACTERS:
            raise InputError(f"{key} holds a number that is too long; write it with an exponent")
        return str(value)
    if "\0" in value:
        raise InputError(f"{key} holds a null character; remove it")
    return value


def _range_or_text(value: object, key: str) -> str:
    if key in _RANGES and isinstance(value, list):
        if len(value) != 2:
            raise InputError(f"{key} holds a list of {len(value)}; give a range as [LO, HI]")
        return ":".join(_text(end, key) for end in value)
    return _text(value, key)


def _as_typed(value: object, key: str) -> Value:
    """The value as the command line would hold it."""
    if key in _FLAGS:
        if not isinstance(value, bool):
            raise InputError(f"{key} is a switch; give true or false, with no quotes")
        return value
    if key in _PATHS:
        return _text(value, key)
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
    if name in ("dtype", "max_weight"):
        raise UnknownKeyError(f"this command cannot keep to {quoted(key)}; drop it, or use fit, which can", name)
    shown = sorted(option.replace("_", "-") for option in options if option != "source")
    close = difflib.get_close_matches(name, shown, 1)
    mend = f"did you mean {close[0]}?" if close else f"the keys are {', '.join(shown)}"
    raise UnknownKeyError(f"{quoted(key)} is not an option of this command; {mend}", name)


def _refuse_strays(document: Mapping[str, Any], options: Collection[str]) -> None:
    """In TOML every key below a heading belongs to it, so an option put there would pass for an unused name."""
    tables = {key: value for key, value in document.items() if isinstance(value, dict)}
    values = [list(value.values()) if key in tables else value for key, value in document.items()]
    used = set(re.findall("[A-Za-z]+", str(values)))
    for key, table in tables.items():
        for name in list(table)[1:]:
            if name.replace("-", "_") in {*options, *_STEERING} and name not in used:
                raise InputError(
                    f"{name} stands under [{key}], and no formula in the file uses it; move it above every [heading], "
                    f'or write {key} = ["{name}=…", …] if it is a name'
                )


def _read_options(path: PathLike, options: Collection[str]) -> dict[str, Value]:
    seen: set[str] = set()
    found: dict[str, Any] = {}
    document = _load(path)
    for key, written in document.items():
        name = _option_name(key, options)
        if name in seen:
            raise InputError(f"{name} is given twice; give it once")
        seen.add(name)
        value = _as_typed(written, name)
        if name in ("bc", "ic") and isinstance(value, list):
            name, value = "bc", [*found.get("bc", ()), *value]
        # An output is a file to fit and build, but to certify it is one of the network's, by number or name.
        is_path = name in _PATHS and value != "-" and (name != "output" or "." in str(value))
        if is_path and name == "output" and "network" in options:
            continue
        if is_path and isinstance(value, str):
            value = os.path.join(Path(path).expanduser().parent, os.path.expanduser(value))
        found[name] = value
    _refuse_strays(document, options)
    if not seen:
        raise InputError('it holds no options; write one a line, as in f = "sin(pi*x)"')
    if "network" not in options and ("f" in found or "pde" not in found):
        found.pop("max_residual", None)  # Beside another target, it is the gate of `certify` alone.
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
        error.args = (f"--problem {quoted(path)}: {error}",)
        raise


def _by_name(items: object) -> dict[str, object] | None:
    """An option's values by name, or None unless every item is NAME=VALUE."""
    if isinstance(items, Mapping):
        return {canonical_name(str(name)): value for name, value in items.items()}
    texts = [str(item) for item in (items if isinstance(items, list | tuple) else [items])]
    if not all("=" in text and "<" not in text and ">" not in text for text in texts):
        return None
    named: dict[str, object] = {
        canonical_name(text.partition("=")[0].strip()): text.partition("=")[2] for text in texts
    }
    return named if len(named) == len(texts) else None


def _states_order(norm: object) -> bool:
    return str(norm).strip().lower().startswith("h")


def overridden(saved: Mapping[str, Value], given: Mapping[str, Any]) -> dict[str, Any]:
    """A file's options, under those that were given.

    A given option also replaces its rivals, as a target does one of another kind. `let` and `domain` are replaced
    name by name.
    """
    given = {name: value for name, value in given.items() if is_given(value)}
    replaced = {name for rivals in _RIVALS if given.keys() & rivals for name in rivals}
    if given.keys() & _CLASSES:
        replaced |= {*EQUATION_OPTIONS, "outputs", *(() if is_in_ranges(saved) or "where" in saved else ("let",))}
    if "pde" in given:
        replaced |= _CLASSES
    if _states_order(given.get("norm")):
        replaced.add("k")
    merged = {name: value for name, value in saved.items() if name not in replaced} | given
    if "k" in given and "norm" not in given and _states_order(saved.get("norm")):
        merged["norm"] = "L2"
    if (
        "f" in saved
        and "let" not in given
        and not (merged.keys() & {"f", "pde", "bc", "ic", "where"} or is_in_ranges(merged))
    ):
        merged.pop("let", None)  # Its formula is gone.
    for name in ("let", "domain"):
        old, new = _by_name(saved.get(name)), _by_name(given.get(name))
        if old and new and old.keys() - new.keys():
            merged[name] = old | new
    return merged
