"""Options that commands share. Values stay text: the API reads them, for both kinds of caller."""

from __future__ import annotations

from collections.abc import Callable, Iterable
from functools import wraps
from typing import Any, NamedTuple, Protocol, TypeVar, cast

import click
from click.core import ParameterSource

from tanhbound import limits
from tanhbound.problem.reading.numbers import read_integer
from tanhbound.sizing.methods import METHODS

Command = TypeVar("Command", bound=Callable[..., Any])
_TABLE_DIGITS, _JSON_DIGITS = 6, 12


class Decorator(Protocol):
    def __call__(self, command: Command, /) -> Command: ...


def option(name: str, metavar: str, help: str, **settings: Any) -> Decorator:
    """An option whose parameter keeps the letter case of its name, as --N and --n differ."""
    return click.option(name, name[2:].replace("-", "_"), metavar=metavar, help=help, **settings)


def together(*decorators: Decorator) -> Decorator:
    def decorate(command: Command) -> Command:
        for decorator in reversed(decorators):
            command = decorator(command)
        return command

    return decorate


def completing(names: Iterable[str]) -> Callable[[click.Context, click.Parameter, str], list[str]]:
    return lambda context, parameter, start: [name for name in names if name.startswith(start)]


_input_options = together(
    option("--let", "NAME=VALUE", "A number, or a formula in the inputs, for a name. Repeatable.", multiple=True),
    option("--d", "D", "The dimension. Default: from the formula or the domain, else 1."),
    option(
        "--domain", "[NAME=]LO:HI", "Once per axis, or once for all. t=0 fixes an input. Default: 0:1.", multiple=True
    ),
    option("--k", "K", "Measure derivatives up to order K. Default: 0."),
)
_FORMULA_HELP = "The target as a formula, such as '1/(1+25x^2)'."
formula_options = together(option("--f", "FORMULA", _FORMULA_HELP), _input_options)
# For a network that may have several outputs, in place of `formula_options`.
named_formula_options = together(
    option("--f", "FORMULA", f"{_FORMULA_HELP} With --outputs, 'v = FORMULA'. Repeatable.", multiple=True),
    _input_options,
)
norm_options = together(
    option("--where", "CONDITION", "Only where this holds, as in 'x^2 + y^2 <= 1'. Repeatable.", multiple=True),
    option(
        "--norm",
        "NORM",
        "max, L2, or H1, H2, ..., where Hk is L2 with --k K. Default: max.",
        shell_complete=completing(("max", "L2", "H1", "H2")),
    ),
    click.option(
        "--relative", is_flag=True, default=None, help="Divide the error by one number: the same norm of the target."
    ),
    click.option(
        "--pointwise", is_flag=True, default=None, help="Divide the error at each point by the target's size there."
    ),
)
exact_option: Decorator = click.option(
    "--exact", is_flag=True, default=None, help="Judge the weights in exact arithmetic, not as they run."
)
depth_option = option("--depth", "L", "At most L hidden layers.")
equation_options = together(
    option("--pde", "EQUATION", "Holds on the whole box, as in 'u_t + u*u_x = 0.01*u_xx'. Repeatable.", multiple=True),
    click.option(
        "--bc",
        "--ic",
        "bc",
        metavar="CONDITION",
        multiple=True,
        help="A boundary or initial condition, as in 'u(0, x) = sin(x)' or 'x=-1,1: u = 0'. Repeatable.",
    ),
    option(
        "--outputs", "U,V,P", "Names for the outputs, in order. Default: the model's own, or the equation's unknown."
    ),
    option("--periodic", "X", "The outputs and their slopes agree on the two faces of X. Repeatable.", multiple=True),
)
frequency_option = option("--a", "A", "Derivatives of order s are at most A^s, as for sin(Ax). Default: 2*pi.")
support_option = option("--support", "LO:HI", "The target vanishes outside this box. Once per axis.", multiple=True)
target_options = together(
    frequency_option,
    option("--analytic", "Q,R", "Derivatives of order s are at most Q s!/R^s."),
    option("--lipschitz", "L", "The target is Lipschitz with constant L."),
    option("--seminorm", "S=B", "Derivatives of order S are at most B. Repeatable.", multiple=True),
    formula_options,
    support_option,
)
tolerance_options = together(
    option("--eps", "E", "The tolerance, such as 1e-6."),
    option("--max-residual", "R", "Every residual of --pde and its conditions is to be at most R."),
)
eps_option = option("--eps", "E", "The tolerance, such as 1e-6.", required=True)
delta_option = option("--delta", "D", "The slack in the factor 1+delta, between 0 and 5/6. Default: chosen for you.")
_METHOD_HELP = f"One of {', '.join(METHODS)}. Repeatable. Default: those that suit the target."
method_options = together(
    option("--method", "M", _METHOD_HELP, multiple=True, shell_complete=completing(METHODS)), delta_option
)
float_options = together(
    option(
        "--dtype",
        "TYPE",
        "float64 or float32: the guarantee must hold as the network runs in it.",
        shell_complete=completing(("float64", "float32")),
    ),
    option("--max-weight", "W", "No weight or bias may exceed W. It implies --dtype float64, unless that is given."),
)
max_width_option = option("--max-width", "W", "Exit 1 if the narrowest guaranteed network is wider than W.")
grid_options = together(
    option("--eps", "E", "Tolerances: a list such as 1e-2,1e-6, or a range such as 1e-1..1e-12."),
    option("--points", "P", "The number of points in a range of tolerances. Default: one a decade."),
    target_options,
    method_options,
    float_options,
)
plot_option = option("--plot", "FILE", "Also draw a picture: .png, .svg or .pdf.", type=click.Path())


def timeout_option(seconds: int, action: str = "Stop") -> Decorator:
    return option("--timeout", "S", f"{action} after S seconds with what is known. Default: {seconds}.")


output_option: Decorator = click.option(
    "-o", "--output", metavar="FILE", type=click.Path(), help="Save the network here: .json, .onnx or .npz."
)
format_options = together(
    click.option("--json", is_flag=True, help="Write JSON alone to stdout."),
    option("--digits", "N", f"Digits to print. Default: {_TABLE_DIGITS}, or {_JSON_DIGITS} in JSON."),
)


def _keyword(parameter: click.Parameter) -> str:
    """The parameter's name in a problem file."""
    return "network" if parameter.name == "file" else str(parameter.name)


def _load_problem(context: click.Context, own: click.Parameter, path: str | None) -> dict[str, Any]:
    """The file's options. Click learns of those that it requires, so as not to ask for them."""
    if path is None or context.resilient_parsing:
        return {}
    from tanhbound.problem.reading.problem_file import read_problem_file

    parameters = {_keyword(each): each for each in context.command.params if each is not own}
    saved = {str(parameters[key].name): value for key, value in read_problem_file(path, parameters).items()}
    context.default_map = {
        each.name: saved[each.name] for each in parameters.values() if each.required and each.name in saved
    }
    return saved


def problem_option(command: Command) -> Command:
    """Adds --problem. The command gets the file's options as if they had been typed, and never the file."""

    @wraps(command)
    def with_file(problem: dict[str, Any], **options: Any) -> Any:
        if not problem:
            return command(**options)
        from tanhbound.problem.reading.problem_file import overridden

        source = click.get_current_context().get_parameter_source
        typed = {name: value for name, value in options.items() if source(name) is ParameterSource.COMMANDLINE}
        return command(**options | overridden(problem, typed))

    decorate = option(
        "--problem",
        "FILE",
        "Any of these options, as TOML keyed by their names. The command line overrides it.",
        type=click.Path(),
        is_eager=True,
        callback=_load_problem,
    )
    return cast(Command, decorate(with_file))


class Format(NamedTuple):
    json: bool
    digits: int


def take_format(options: dict[str, Any], machine: bool = False) -> Format:
    """Removes --json and --digits from a command's options, leaving those of its function."""
    as_json, digits = options.pop("json"), options.pop("digits")
    usual = _JSON_DIGITS if as_json or machine else _TABLE_DIGITS
    return Format(as_json, usual if digits is None else read_integer(digits, "--digits", 1, limits.DIGITS))
