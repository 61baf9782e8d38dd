"""`--help`: a command's options in groups, with the common ones first."""

from __future__ import annotations

import click

_COMMON = {
    "size": "--eps --f --domain --d --k --json",
    "bound": "--widths --N --s --f --domain --d --k --json",
    "constants": "--N --s --d --k --eps --json",
    "sweep": "--eps --f --domain --d --k --csv --json --plot",
    "check": "--property --eps --d --k --json",
    "certify": "--f --domain --eps --k --json --plot",
    "build": "--eps --f --domain --method --output --json",
    "fit": "--eps --f --domain --k --output --json",
    "reproduce": "--plot --json --a --eps --seed --d",
}
_GROUPS = {
    "The target and its box": "--f --domain --where --d --let --support --problem",
    "A class of functions as the target": "--a --analytic --lipschitz --seminorm",
    "Equations": "--pde --bc --periodic --max-residual --residual",
    "Another network as the target": "--against --against-activation",
    "The error": "--eps --k --norm --relative --pointwise --exact",
    "The network": "--depth --max-width --dtype --max-weight --activation --layers --outputs --output",
    "Theorems": "--method --N --s --delta --n --q --m --M --alpha --p --h",
    "The run": "--from --points --ratio --seed --timeout",
    "Output": "--json --csv --plot --digits --help",
}
UNGROUPED = "Other options"
# Where the help of every group starts, so that they line up.
_NAME_COLUMN = 26


def write_options(context: click.Context, formatter: click.HelpFormatter) -> None:
    """Each option stands in the first group that names it."""
    left = [each for each in context.command.get_params(context) if isinstance(each, click.Option)]
    every = " ".join(name for each in left for name in each.opts)
    groups = {"Common options": _COMMON[str(context.command.name)], **_GROUPS, UNGROUPED: every}
    for title, names in groups.items():
        chosen = dict.fromkeys(each for name in names.split() for each in left if name in each.opts)
        left = [each for each in left if each not in chosen]
        records = [record for each in chosen if (record := each.get_help_record(context))]
        if records:
            with formatter.section(title):
                formatter.write_dl([(name.ljust(_NAME_COLUMN), text) for name, text in records], col_max=_NAME_COLUMN)
