"""Makes threads take turns, as Arb's precision and the limits on BLAS threads belong to the whole process."""

from __future__ import annotations

import os
import threading

_lock = threading.RLock()


def turn() -> threading.RLock:
    """The one lock, for a `with`. Its holder may take it again, but must not wait for another thread that needs it."""
    return _lock


def _renew() -> None:
    """A child process lacks the thread that may hold its parent's lock."""
    global _lock
    _lock = threading.RLock()


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_renew)
