"""The entry point, and how every command ends."""

from __future__ import annotations

import io
import sys
from importlib import import_module

import click

from tanhbound.cli.output import BAD_INPUT, INTERRUPTED, PIPE_CLOSED, REFUTED, drop_output
from tanhbound.errors import InputError, NotApplicableError
from tanhbound.version import __version__

COMMANDS = ("size", "bound", "constants", "sweep", "check", "certify", "build", "fit", "reproduce")


class _Commands(click.Group):
    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(COMMANDS)

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        if cmd_name not in COMMANDS:
            return None
        command: click.Command = getattr(import_module(f"tanhbound.cli.commands.{cmd_name}"), cmd_name)
        return command

    def invoke(self, ctx: click.Context) -> None:
        if isinstance(sys.stdout, io.TextIOWrapper):
            sys.stdout.reconfigure(errors="backslashreplace")
        try:
            status = super().invoke(ctx)
            sys.stdout.flush()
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
        ctx.exit(status or 0)


@click.group(cls=_Commands, context_settings={"help_option_names": ["--help", "-h"]})
@click.version_option(__version__, prog_name="tanhbound")
def main() -> None:
    """How wide must a tanh network be to approximate a function to a given accuracy?

    \b
    Example:
      tanhbound size --d 1 --eps 1e-6

    \b
    Shell completion (for zsh or fish, say so in place of bash):
      eval "$(_TANHBOUND_COMPLETE=bash_source tanhbound)"

    Exit status: 0 answered or proved, 1 refuted, 2 bad input, 3 undecided.
    """
