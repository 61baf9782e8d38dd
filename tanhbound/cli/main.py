"""The entry point, and how every command ends."""

from __future__ import annotations

import io
import os
import sys
from importlib import import_module
from typing import Any

import click

from tanhbound.cli.output import BAD_INPUT, CRASHED, INTERRUPTED, PIPE_CLOSED, REFUTED, drop_output, report_undecided
from tanhbound.errors import InputError, NoBoundError, NotApplicableError, UnknownKeyError
from tanhbound.version import __version__

COMMANDS = ("size", "bound", "constants", "sweep", "check", "certify", "build", "fit", "reproduce")
_CAUSE_CHARACTERS = 200


def _report_crash(error: Exception) -> None:
    import textwrap
    import traceback

    cause = textwrap.shorten(f"{type(error).__name__}: {error}", _CAUSE_CHARACTERS)
    click.echo(f"Internal error, so there is no verdict. {cause}", err=True)
    if os.environ.get("TANHBOUND_TRACEBACK"):
        traceback.print_exception(error)
    else:
        click.echo("Run again with TANHBOUND_TRACEBACK=1 to see where it arose.", err=True)


class _Command(click.Command):
    """Help and refusals load only when they are needed, so an answer does not wait for them."""

    allow_extra_args = True

    def _refuse_repeats(self, ctx: click.Context, args: list[str]) -> None:
        """Click would keep the last value, and drop the others."""
        _, _, typed = self.make_parser(ctx).parse_args(list(args))
        for each in typed:
            if isinstance(each, click.Option) and not (each.multiple or each.is_flag) and typed.count(each) > 1:
                raise InputError(f"{each.opts[-1]}: it is given twice, and {self.name} takes one; keep one")

    def parse_args(self, ctx: click.Context, args: list[str]) -> list[str]:
        try:
            if not ctx.resilient_parsing:
                self._refuse_repeats(ctx, args)
            left_over = super().parse_args(ctx, args)
        except click.NoSuchOption as error:
            from tanhbound.cli.mismatches import refuse_option

            refuse_option(error.option_name, ctx)
            raise
        except UnknownKeyError as error:
            from tanhbound.cli.mismatches import refuse_key

            refuse_key(error.key, ctx)
            raise
        if left_over and not ctx.resilient_parsing:
            from tanhbound.cli.mismatches import refuse_arguments

            refuse_arguments(left_over, ctx)
        return left_over

    def format_options(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        from tanhbound.cli.help import write_options

        write_options(ctx, formatter)


class _Commands(click.Group):
    def main(self, *arguments: Any, **settings: Any) -> Any:
        if sys.stdout is None:
            click.echo("Error: standard output is closed, so there is nowhere to write an answer", err=True)
            sys.exit(BAD_INPUT)
        try:
            # On Windows, click would replace a formula such as x*x by the names of the files that match it.
            return super().main(*arguments, **{**settings, "windows_expand_args": False})
        except Exception as error:
            _report_crash(error)
            sys.exit(CRASHED)

    def parse_args(self, ctx: click.Context, args: list[str]) -> list[str]:
        try:
            return super().parse_args(ctx, args)
        except KeyboardInterrupt:  # click would exit 1.
            ctx.exit(INTERRUPTED)

    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(COMMANDS)

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        if cmd_name not in COMMANDS:
            return None
        plain: click.Command = getattr(import_module(f"tanhbound.cli.commands.{cmd_name}"), cmd_name)
        return _Command(cmd_name, callback=plain.callback, params=plain.params, help=plain.help)

    def invoke(self, ctx: click.Context) -> None:
        if isinstance(sys.stdout, io.TextIOWrapper):
            sys.stdout.reconfigure(errors="backslashreplace")
        try:
            status = super().invoke(ctx)
            sys.stdout.flush()
        except NoBoundError as obstacle:
            status = report_undecided(obstacle, False)
        except (InputError, NotApplicableError) as error:
            click.echo(f"Error: {error}", err=True)
            status = BAD_INPUT if isinstance(error, InputError) else REFUTED
        except KeyboardInterrupt:
            status = INTERRUPTED
        except BrokenPipeError:
            drop_output()
            status = PIPE_CLOSED
        except OSError as error:
            drop_output()
            click.echo(f"Error: {error}", err=True)
            status = BAD_INPUT
        except (EOFError, click.Abort) as error:  # click would exit 1.
            _report_crash(error)
            status = CRASHED
        ctx.exit(status or 0)


@click.group(cls=_Commands, context_settings={"help_option_names": ["--help", "-h"]})
@click.version_option(__version__, prog_name="tanhbound")
def main() -> None:
    """How wide must a tanh network be to approximate a function to a given accuracy?

    \b
    Examples:
      tanhbound size --d 1 --eps 1e-6
      tanhbound fit --f "sin(2*pi*x)" --eps 1e-6 -o sine.npz
      tanhbound certify sine.npz --eps 1e-6

    \b
    Shell completion (for zsh or fish, say so in place of bash):
      eval "$(_TANHBOUND_COMPLETE=bash_source tanhbound)"

    Exit status: 0 answered or proved, 1 refuted, 2 bad input, 3 undecided, 70 internal error.
    """
