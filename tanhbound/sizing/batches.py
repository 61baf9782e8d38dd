"""`size` over JSON Lines requests."""

from __future__ import annotations

import json
from collections.abc import Iterable, Iterator, Mapping
from typing import Any, NamedTuple

from tanhbound.arithmetic.turns import turn
from tanhbound.deadlines import OUT_OF_TIME
from tanhbound.errors import InputError, quoted
from tanhbound.problem.reading.numbers import read_tolerance
from tanhbound.problem.reading.options import EQUATION_OPTIONS, TARGET_OPTIONS, ProblemReader, SizedOptions, is_given
from tanhbound.proofs.theorems.method import Method
from tanhbound.sizing.comparison import (
    Comparison,
    choose_methods,
    compare_widths,
    read_max_width,
    read_sizing_seconds,
    within_seconds,
)

_KEYS = ("eps", *SizedOptions.__annotations__, "method", "delta", "depth", "max_width", "timeout")
_TARGET_KEYS = (*TARGET_OPTIONS, "pde")
_PROBLEM_FILE_KEY = "problem"


class BadLine(NamedTuple):
    """A request with no answer. It is `out_of_time` if only that stood in the way."""

    line: int
    error: str

    @property
    def out_of_time(self) -> bool:
        return self.error == OUT_OF_TIME


def _once_each(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    if len(dict(pairs)) < len(pairs):
        raise InputError("a key is given twice; give each once")
    return dict(pairs)


def _read_request(text: str) -> dict[str, Any]:
    if "\0" in text or "\ufffd" in text:
        raise InputError("this line is not UTF-8 text; if the file is UTF-16, save it as UTF-8")
    try:
        # Numbers stay as they are spelled, so that 1e-700 is not read as 0.
        request = json.loads(text, parse_float=str, parse_int=str, parse_constant=str, object_pairs_hook=_once_each)
    except (json.JSONDecodeError, RecursionError) as error:
        cause = f"{error.msg} at column {error.colno}" if isinstance(error, json.JSONDecodeError) else "too deep"
        raise InputError(f'this line is not JSON ({cause}); write one request a line, as in {{"eps": 1e-6}}') from None
    if not isinstance(request, dict):
        raise InputError('a request is one JSON object, as in {"eps": 1e-6}')
    request = _once_each([(key.strip().lower().lstrip("-").replace("-", "_"), value) for key, value in request.items()])
    for key in request:
        if key not in (*_KEYS, _PROBLEM_FILE_KEY):
            raise InputError(f"{quoted(key)} is not an option; the keys are {', '.join(_KEYS)}")
    given = {key: value for key, value in request.items() if is_given(value)}
    if (targets := request.keys() & _TARGET_KEYS) and not given.keys() & targets:
        raise InputError(f'"{min(targets)}" has no value, and no other target is given; give one, or drop the key')
    if (path := given.pop(_PROBLEM_FILE_KEY, None)) is None:
        return given
    from tanhbound.problem.reading.problem_file import overridden, read_problem_file

    return overridden(read_problem_file(str(path), _KEYS), given)


def _replaced_by(request: Mapping[str, Any]) -> set[str]:
    """The defaults that give way. A request's own equation keeps the default conditions, unless it has some."""
    replaced = {"bc", "ic"} if request.keys() & {"bc", "ic"} else set()
    if request.keys() & _TARGET_KEYS:
        replaced |= set(_TARGET_KEYS)
        replaced |= set() if "pde" in request else {*EQUATION_OPTIONS, "outputs"}
        replaced |= set() if request.keys() & {"f", "pde"} else {"let"}
    return replaced


class _Answerer:
    """Neighbouring lines often differ only in tolerance, so it keeps the last line's methods."""

    def __init__(self, defaults: Mapping[str, Any], read: ProblemReader) -> None:
        self._defaults, self._read = defaults, read
        self._methods: list[Method] = []
        self._last_options = ""

    def answer(self, text: str) -> Comparison:
        request = _read_request(text)
        replaced = _replaced_by(request)
        options = {name: value for name, value in self._defaults.items() if name not in replaced} | request
        eps, max_width = options.pop("eps", None), read_max_width(options.pop("max_width", None))
        if eps is None:
            raise InputError('"eps" is missing; add it to the request, or give --eps')
        tolerance = read_tolerance(eps)
        with within_seconds(read_sizing_seconds(options.pop("timeout", None))):
            spelled, last, self._last_options = repr(options), self._last_options, ""
            if spelled != last:
                names, delta, depth = (options.pop(name, None) for name in ("method", "delta", "depth"))
                self._methods = choose_methods(self._read(**options), names, delta, depth)
            row = compare_widths(self._methods, tolerance, max_width)
        self._last_options = "" if row.out_of_time else spelled  # Work that was broken off is not built on.
        return row


def answer_lines(
    lines: Iterable[str], defaults: Mapping[str, Any], read: ProblemReader
) -> Iterator[Comparison | BadLine]:
    """One answer for each line that is not blank. A request's own target replaces the default one."""
    answerer = _Answerer(defaults, read)
    for number, text in enumerate(lines, 1):
        if not (text := text.lstrip("\ufeff").strip()):
            continue
        try:
            with turn():
                row: Comparison | BadLine = answerer.answer(text)
        except InputError as error:
            row = BadLine(number, str(error))
        yield row
