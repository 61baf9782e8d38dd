"""What every public function shares: the keyword `problem`, and safety among threads."""

from __future__ import annotations

from collections.abc import Callable
from functools import wraps
from typing import TYPE_CHECKING, Any, ParamSpec, Protocol, TypeVar, cast, get_args, get_type_hints, overload

from tanhbound.arithmetic.turns import turn

if TYPE_CHECKING:
    from tanhbound.files import PathLike

Options = ParamSpec("Options")
Result = TypeVar("Result", covariant=True)


class Entry(Protocol[Options, Result]):
    @overload
    def __call__(self, *arguments: Options.args, **options: Options.kwargs) -> Result: ...
    @overload
    def __call__(self, *arguments: Any, problem: PathLike | None, **options: Any) -> Result: ...


def _with_file(
    function: Callable[..., object], path: PathLike, arguments: tuple[object, ...], options: dict[str, Any]
) -> dict[str, Any]:
    """The keywords that were given, and the file's for all that was not."""
    import inspect

    from tanhbound.problem.reading.problem_file import overridden, read_problem_file

    names: list[str] = []
    for name, parameter in inspect.signature(function).parameters.items():
        if parameter.kind is parameter.VAR_KEYWORD:
            (keywords,) = get_args(get_type_hints(function)[name])
            names += getattr(keywords, "__annotations__", ())
        elif name not in ("progress", "lines", "on_residuals"):
            names.append(name)
    positional = list(inspect.signature(function).parameters)[: len(arguments)]
    saved = read_problem_file(path, names)
    return overridden({name: value for name, value in saved.items() if name not in positional}, options)


def entry(function: Callable[Options, Result]) -> Entry[Options, Result]:
    """The function as `tanhbound` exports it. A call starts, and so does its timeout, once it has its turn."""
    call: Callable[..., Result] = function

    @wraps(function)
    def public(*arguments: Any, problem: PathLike | None = None, **options: Any) -> Result:
        if problem is not None:
            options = _with_file(function, problem, arguments, options)
        with turn():
            return call(*arguments, **options)

    public.__module__ = "tanhbound"  # Where pickle looks for it.
    return cast(Entry[Options, Result], public)
