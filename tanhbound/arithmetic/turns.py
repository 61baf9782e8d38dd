"""Makes threads take turns, as Arb's precision and the limits on BLAS threads belong to the whole process."""

from __future__ import annotations

import os
import threading
from functools import cached_property
from typing import TYPE_CHECKING, Any, TypeVar

Value = TypeVar("Value")
_lock = threading.RLock()


def turn() -> threading.RLock:
    """The one lock, for a `with`. Its holder may take it again, but must not wait for another thread that needs it."""
    return _lock


class _CachedInTurn(cached_property[Value]):
    def __get__(self, instance: Any, owner: type[Any] | None = None) -> Any:
        with turn():
            return super().__get__(instance, owner)


# For what a result works out when it is first asked. Python 3.11's `cached_property` holds a lock of its own
# meanwhile, and two locks taken in either order can deadlock, so this one waits for the turn first.
if TYPE_CHECKING:
    from functools import cached_property as cached_in_turn
else:
    cached_in_turn = _CachedInTurn

__all__ = ["cached_in_turn", "turn"]


def _renew() -> None:
    """A child process lacks the thread that may hold its parent's lock."""
    global _lock
    _lock = threading.RLock()


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_renew)
