"""Options that commands share. Values stay text: the API reads them, for both kinds of caller."""

from __future__ import annotations

from collections.abc import Callable, Iterable
from typing import Any, NamedTuple, TypeVar

import click

from tanhbound import limits
from tanhbound.formulas.numbers import read_integer

Command = TypeVar("Command", bound=Callable[..., Any])
Decorator = Callable[[Command], Command]
_TABLE_DIGITS, _JSON_DIGITS = 6, 12


def option(name: str, metavar: str, help: str, **settings: Any) -> Decorator[Command]:
    """An option whose parameter keeps the letter case of its name, as --N and --n differ."""
    return click.option(name, name[2:].replace("-", "_"), metavar=metavar, help=help, **settings)


def together(*decorators: Decorator[Command]) -> Decorator[Command]:
    def decorate(command: Command) -> Command:
        for decorator in reversed(decorators):
            command = decorator(command)
        return command

    return decorate


def completing(names: Iterable[str]) -> Callable[[click.Context, click.Parameter, str], list[str]]:
    return lambda context, parameter, start: [name for name in names if name.startswith(start)]


def formula_options(command: Command) -> Command:
    return together(
        option("--f", "FORMULA", "The target as a formula, such as '1/(1+25x^2)'."),
        option("--let", "NAME=VALUE", "A value for a name in the formula. Repeatable.", multiple=True),
        option("--d", "D", "The dimension. Default: from the formula or the domain, else 1."),
        option("--domain", "[NAME=]LO:HI", "Once per axis, or once for all. t=0 fixes an input. Default: 0:1.", multiple=True),
        option("--k", "K", "Measure derivatives up to order K. Default: 0."),
    )(command)


def frequency_option(command: Command) -> Command:
    return option("--a", "A", "Derivatives of order s are at most A^s, as for sin(Ax). Default: 2*pi.")(command)


def support_option(command: Command) -> Command:
    return option("--support", "LO:HI", "The target vanishes outside this box. Once per axis.", multiple=True)(command)


def target_options(command: Command) -> Command:
    return together(
        frequency_option,
        option("--analytic", "Q,R", "Derivatives of order s are at most Q s!/R^s."),
        option("--lipschitz", "L", "The target is Lipschitz with constant L."),
        option("--seminorm", "S=B", "Derivatives of order S are at most B. Repeatable.", multiple=True),
        formula_options,
        support_option,
    )(command)


def eps_option(command: Command) -> Command:
    return option("--eps", "E", "The tolerance, such as 1e-6.", required=True)(command)


def delta_option(command: Command) -> Command:
    return option("--delta", "D", "The slack in the factor 1+delta, between 0 and 5/6. Default: chosen for you.")(command)


def method_options(command: Command) -> Command:
    from tanhbound.sizing.methods import METHODS

    text = f"One of {', '.join(METHODS)}. Repeatable. Default: those that suit the target."
    return option("--method", "M", text, multiple=True, shell_complete=completing(METHODS))(delta_option(command))


def max_width_option(command: Command) -> Command:
    return option("--max-width", "W", "Exit 1 if the narrowest guaranteed network is wider than W.")(command)


def grid_options(command: Command) -> Command:
    return together(
        option("--eps", "E", "Tolerances: a list such as 1e-2,1e-6, or a range such as 1e-1..1e-12."),
        option("--points", "P", "The number of points in a range of tolerances. Default: one a decade."),
        target_options,
        method_options,
    )(command)


def plot_option(command: Command) -> Command:
    return option("--plot", "FILE", "Also draw a picture: .png, .svg or .pdf.", type=click.Path())(command)


def timeout_option(seconds: int) -> Decorator[Command]:
    return option("--timeout", "S", f"Stop after S seconds with what is known. Default: {seconds}.")


def output_option(command: Command) -> Command:
    text = "Save the network here: .json, .onnx or .npz."
    return click.option("-o", "--output", metavar="FILE", type=click.Path(), help=text)(command)


def format_options(command: Command) -> Command:
    return together(
        click.option("--json", is_flag=True, help="Write JSON alone to stdout."),
        option("--digits", "N", f"Digits to print. Default: {_TABLE_DIGITS}, or {_JSON_DIGITS} in JSON."),
    )(command)


class Format(NamedTuple):
    json: bool
    digits: int


def take_format(options: dict[str, Any], machine: bool = False) -> Format:
    """Removes --json and --digits from a command's options, leaving those of its function."""
    as_json, digits = options.pop("json"), options.pop("digits")
    usual = _JSON_DIGITS if as_json or machine else _TABLE_DIGITS
    return Format(as_json, usual if digits is None else read_integer(digits, "--digits", 1, limits.DIGITS))
