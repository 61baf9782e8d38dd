"""Time limits, and reports of progress."""

from __future__ import annotations

import math
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar

# Takes the share of the work that is done, if that is known, and a note.
Progress = Callable[[float | None, str], None]

_DEADLINE: ContextVar[float] = ContextVar("deadline", default=math.inf)


OUT_OF_TIME = "time ran out; raise --timeout"


class OutOfTimeError(Exception):
    """The deadline passed in the middle of some work."""


def check_deadline(deadline: float) -> None:
    if time.monotonic() > deadline:
        raise OutOfTimeError


@contextmanager
def time_limit(deadline: float) -> Iterator[None]:
    """Inside, `check_time` raises once `time.monotonic()` passes the deadline. Every walk of a graph calls it."""
    token = _DEADLINE.set(deadline)
    try:
        yield
    finally:
        _DEADLINE.reset(token)


def current_deadline() -> float:
    return _DEADLINE.get()


def check_time() -> None:
    check_deadline(_DEADLINE.get())
