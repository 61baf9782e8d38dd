"""What is asked of a search, the bounds that it gives, and how those combine into a norm."""

from __future__ import annotations

import math
from fractions import Fraction
from typing import NamedTuple

from tanhbound.arithmetic.arrays import Floats
from tanhbound.arithmetic.balls import exact_real, precision
from tanhbound.arithmetic.real import ONE, Real, largest, power_of_ten, real, total
from tanhbound.deadlines import Progress
from tanhbound.problem.norms import Norm
from tanhbound.proofs.numbers.pieces import Frame

DEFAULT_RATIO = Fraction(101, 100)
FLOOR = power_of_ten(-30)
# Up to this many free inputs, a search reaches its ratio as a rule.
FAST_DIMENSION = 4
# What may be spent past a deadline, to finish with true figures.
GRACE_SECONDS = 0.7


class Request(NamedTuple):
    """What a search should reach: each figure within `ratio`, and past that whatever decides the `tolerance`.

    It stops short of the ratio at an upper bound that is low `enough`.
    """

    norm: Norm = "max"
    ratio: Real = real(DEFAULT_RATIO)
    tolerance: Real | None = None
    enough: Real | None = None
    deadline: float = math.inf
    progress: Progress | None = None
    stops_at_verdict: bool = False


class Bound(NamedTuple):
    """A component's norm is in [lower, upper]. None means that no upper bound was found.

    For the largest size, it was seen at `point` of the unit cube, and should change little within `scale` of that.
    It is `cut_short` if time ran out on its search.
    """

    lower: Real
    upper: Real | None
    point: Floats
    scale: Floats
    cut_short: bool = False


def joined(norm: Norm, figures: list[Real]) -> Real:
    """The norm of several components together, from the norm of each."""
    return largest(figures) if norm == "max" or len(figures) == 1 else total(each**2 for each in figures).sqrt()


def ends(norm: Norm, bounds: list[Bound]) -> tuple[Real, Real | None]:
    uppers = [bound.upper for bound in bounds if bound.upper is not None]
    return joined(norm, [bound.lower for bound in bounds]), joined(norm, uppers) if len(uppers) == len(bounds) else None


def measure_of(frame: Frame, norm: Norm) -> tuple[Real, Real]:
    """Bounds on the norm of the constant 1."""
    if norm == "max":
        return ONE, ONE
    with precision(frame.bits):
        root = frame.volume().sqrt()
        return exact_real(root.lower()), exact_real(root.upper())
