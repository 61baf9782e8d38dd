"""What a command says when it is given a target, a norm or a file that only other commands take."""

from __future__ import annotations

from collections.abc import Sequence

import click

from tanhbound.errors import InputError, quoted

_KINDS = {
    "class": "--a --analytic --lipschitz --seminorm",
    "formula": "--f --let --domain --k",
    "network": "--against",
    "equation": "--pde --bc --ic --periodic --outputs",
    "region": "--where",
    "norm": "--norm --relative --pointwise",
}
_NETWORK_SUFFIXES = (".onnx", ".json", ".npz", ".safetensors", ".pt", ".pth")
_A_NETWORK = (
    "the theorems take a formula or a class of functions, and not a network; "
    "`tanhbound fit --against FILE --eps E` finds a narrow network that follows it, and certifies that"
)
_ONE_FUNCTION = (
    "works on one function, and a class holds many; give it with --f, or size the class with `tanhbound size`"
)
_THE_PAPER = "reproduce keeps to the paper's own targets and norm; `tanhbound sweep --plot FILE` draws widths for yours"
# By command and kind.
_REASONS: dict[tuple[str, str], str] = {
    **{(command, "network"): _A_NETWORK for command in ("size", "bound", "sweep", "check", "constants", "build")},
    **{(command, "class"): f"{command} {_ONE_FUNCTION}" for command in ("certify", "build", "fit")},
    **{("reproduce", kind): _THE_PAPER for kind in _KINDS},
    **{
        (command, "region"): f"{command} works on the whole box; drop it, or use `tanhbound fit`"
        for command in ("check", "constants", "build")
    },
    ("check", "equation"): "a solution is pinned anew for each tolerance, so its bounds need not be monotone; "
    "`tanhbound size --pde` gives its width at one",
    ("constants", "equation"): "the papers' constants need bounds on derivatives, and none are proved of a solution; "
    "`tanhbound size --pde` sizes it by its polynomial",
    ("check", "norm"): "check compares bounds on the largest error, from which the other norms' bounds follow; "
    "drop it, or list their widths with `tanhbound sweep`",
    ("constants", "norm"): "the papers' constants are for the largest absolute error; "
    "drop it, or use `tanhbound bound`, which takes every norm",
    ("build", "norm"): "the constructions are for the largest absolute error; "
    "drop it, and measure the saved network in that norm with `tanhbound certify`, or use `tanhbound fit`",
}


def _commands_with(option: str, context: click.Context) -> list[str]:
    root = context.find_root()
    assert isinstance(root.command, click.Group)
    commands = [root.command.get_command(root, name) for name in root.command.list_commands(root)]
    return [str(each.name) for each in commands if each and any(option in known.opts for known in each.params)]


def _reason(option: str, context: click.Context) -> str | None:
    kind = next((kind for kind, options in _KINDS.items() if option in options.split()), "")
    return _REASONS.get((str(context.command.name), kind))


def refuse_key(key: str, context: click.Context) -> None:
    """Raises `InputError` if a problem file's key is a target or a norm that the command cannot take."""
    if reason := _reason(f"--{key}", context):
        raise InputError(f"--problem: {quoted(key)} is not an option of this command; {reason}")


def refuse_option(option: str, context: click.Context) -> None:
    """Raises `InputError` if the option belongs to other commands. One that none has is left to click."""
    command = context.command.name
    if reason := _reason(option, context):
        raise InputError(f"{option}: {reason}")
    if others := _commands_with(option, context):
        raise InputError(
            f"{option}: {command} does not take it; it is an option of {', '.join(others)}. "
            f"`tanhbound {command} --help` lists those of {command}"
        )


def refuse_arguments(arguments: Sequence[str], context: click.Context) -> None:
    """Raises `InputError` for words that no option took."""
    command, first = context.command.name, arguments[0]
    if first.lower().endswith(".toml"):
        mend = "give a problem file after --problem"
    elif not first.lower().endswith(_NETWORK_SUFFIXES):
        mend = 'give each value after its option, in quotes if it has spaces, as in --f "1 + x^2"'
    elif command == "certify":
        mend = "give one network, or give the second after --against to make it the target"
    elif command == "fit":
        mend = "give it after -o to save the fit there, or after --against to make it the target"
    else:
        mend = (
            f"{command} reads no network. `tanhbound certify FILE` measures one, "
            "and `tanhbound bound --widths` says what its shape can reach"
        )
    raise InputError(f"{quoted(first)} follows no option; {mend}")
