"""Exit statuses, and the writing of JSON and progress."""

from __future__ import annotations

import json
import os
import sys
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager

ANSWERED, REFUTED, BAD_INPUT, UNDECIDED = 0, 1, 2, 3
# EX_SOFTWARE in sysexits.h: a fault of the program, which must never pass for a verdict.
CRASHED = 70
INTERRUPTED, PIPE_CLOSED = 130, 141
SCHEMA = 1


def write_json(document: Mapping[str, object]) -> None:
    """One object on one line, so that any run's output is also JSON Lines."""
    sys.stdout.write(json.dumps({"schema": SCHEMA, **document}, allow_nan=False) + "\n")
    sys.stdout.flush()


def report_undecided(obstacle: Exception, as_json: bool) -> int:
    """For when nothing at all could be bounded."""
    if as_json:
        write_json({"verdict": "undecided", "reason": str(obstacle)})
    sys.stderr.write(f"Undecided: {obstacle}\n")
    return UNDECIDED


def drop_output() -> None:
    """Keeps Python from complaining at exit about output that can no longer be written."""
    os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())


@contextmanager
def progress_bar(label: str) -> Iterator[Callable[[float | None, str], None] | None]:
    """A function that takes the share done and a note, or None where stderr is not a terminal."""
    if not sys.stderr.isatty():
        yield None
        return
    from rich.console import Console
    from rich.progress import BarColumn, Progress, TextColumn, TimeElapsedColumn

    columns = TextColumn(label), BarColumn(20), TimeElapsedColumn(), TextColumn("{task.description}", markup=False)
    console = Console(stderr=True, soft_wrap=True, markup=False, highlight=False, emoji=False)
    with Progress(*columns, console=console, transient=True, redirect_stdout=sys.stdout.isatty()) as bar:
        task = bar.add_task("", total=None)
        yield lambda share, note: bar.update(task, total=share and 1, completed=share, description=note)
