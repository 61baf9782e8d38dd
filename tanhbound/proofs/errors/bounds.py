"""Bounds on the norm of one component, and how those of several combine."""

from __future__ import annotations

from typing import NamedTuple

from tanhbound.arithmetic.arrays import Floats
from tanhbound.arithmetic.balls import exact_real, precision
from tanhbound.arithmetic.real import ONE, Real, largest, power_of_ten, smallest, total
from tanhbound.problem.norms import Norm
from tanhbound.proofs.numbers.pieces import Frame

FLOOR = power_of_ten(-30)
# Up to this many free inputs, a search reaches its ratio as a rule.
FAST_DIMENSION = 4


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

    def best_with(self, other: Bound) -> Bound:
        uppers = [each.upper for each in (self, other) if each.upper is not None]
        higher = other if other.lower.certainly_above(self.lower) else self
        return higher._replace(upper=smallest(uppers) if uppers else None)


def joint_norm(norm: Norm, figures: list[Real]) -> Real:
    """The norm of several components together, from the norm of each."""
    return largest(figures) if norm == "max" or len(figures) == 1 else total(each**2 for each in figures).sqrt()


def ends(norm: Norm, bounds: list[Bound]) -> tuple[Real, Real | None]:
    uppers = [bound.upper for bound in bounds if bound.upper is not None]
    return joint_norm(norm, [bound.lower for bound in bounds]), joint_norm(norm, uppers) if len(uppers) == len(
        bounds
    ) else None


def measure_of(frame: Frame, norm: Norm) -> tuple[Real, Real]:
    """Bounds on the norm of the constant 1."""
    if norm == "max":
        return ONE, ONE
    with precision(frame.bits):
        root = frame.volume().sqrt()
        return exact_real(root.lower()), exact_real(root.upper())
