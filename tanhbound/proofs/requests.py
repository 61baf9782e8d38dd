"""`Request`: what a proof should reach, by when, and the searches that choose its steps."""

from __future__ import annotations

import math
import time
from collections.abc import Callable
from fractions import Fraction
from typing import NamedTuple

from tanhbound.arithmetic.arrays import Array
from tanhbound.arithmetic.real import Real, real
from tanhbound.deadlines import Progress
from tanhbound.problem.norms import Norm
from tanhbound.proofs.errors.norms import NormBounds
from tanhbound.proofs.rounding.cover import RoundingCover


class Figures(NamedTuple):
    """`groups` numbers the figure that each component belongs to. If `one_whole`, the figures are parts of one."""

    groups: Array
    one_whole: bool


class Searches(NamedTuple):
    """Each is handed something to work on through its methods, and returns nothing.

    The search for rounding is also told whether the model is a dense chain, and how much effort to spend.
    """

    for_norms: Callable[[NormBounds, Request, Figures], None]
    for_rounding: Callable[[RoundingCover, bool, int], None]


DEFAULT_RATIO = Fraction(101, 100)
# What may be spent past a deadline, to finish with true figures.
GRACE_SECONDS = 0.7


class Request(NamedTuple):
    """What a search should reach: each figure within `ratio`, and past that whatever decides the `tolerance`.

    It stops short of the ratio at an upper bound that is low `enough`.
    """

    searches: Searches
    norm: Norm = "max"
    ratio: Real = real(DEFAULT_RATIO)
    tolerance: Real | None = None
    enough: Real | None = None
    deadline: float = math.inf
    progress: Progress | None = None
    stops_at_verdict: bool = False

    def until(self, deadline: float) -> Request:
        """A request for another figure, with the same searches and nothing else."""
        return Request(self.searches, deadline=deadline)


def share_of(deadline: float, share: float) -> float:
    now = time.monotonic()
    return now + max(GRACE_SECONDS / 2, (deadline - now) * share)
