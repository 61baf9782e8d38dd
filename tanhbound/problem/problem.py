"""`Problem`: a target, a box and a norm."""

from __future__ import annotations

from typing import NamedTuple

from tanhbound.arithmetic.real import ONE, Real, largest
from tanhbound.problem.box import Axis, Box
from tanhbound.problem.norms import Measure
from tanhbound.problem.norms import Norm as Norm
from tanhbound.problem.reading.numbers import Number
from tanhbound.problem.targets import Target
from tanhbound.theory.localised import Span


class Problem(NamedTuple):
    """Approximate `target` on `box`, in W^{k,∞} or, if `norm` is "L2", in H^k.

    `relative` and `pointwise` are as in a `Measure`. The target vanishes outside `support`, if that is given.
    With a `dtype`, the network must meet the tolerance as it runs in that type, with weights up to `max_weight`.
    """

    target: Target
    box: Box
    k: int
    support: tuple[Axis, ...] = ()
    norm: Norm = "max"
    relative: bool = False
    pointwise: bool = False
    dtype: str | None = None
    max_weight: Number | None = None

    @classmethod
    def of(cls, target: Target, box: Box, measure: Measure, support: tuple[Axis, ...] = ()) -> Problem:
        return cls(target, box, measure.k, support, measure.norm, measure.relative, measure.pointwise)

    def divisor(self) -> Real:
        """A positive lower bound on what the error is divided by."""
        if self.pointwise:
            return self.target.least_size()
        return self.target.least_norm(self.norm, self.k) if self.relative else ONE

    @property
    def is_about_residuals(self) -> bool:
        return self.target.fields["class"] == "residual"

    @property
    def figure(self) -> str:
        return "residual" if self.is_about_residuals else "error"

    @property
    def d(self) -> int:
        return self.box.dimension

    def unit_support(self) -> tuple[Span, ...] | None:
        """The support as part of the unit cube, or None if it is all of it."""
        spans = self.box.pulled_back([axis.outer_span() for axis in self.support]) if self.support else ()
        return spans if any(high - low < 1 for low, high in spans) else None

    def unit_norm(self) -> Real | None:
        """A bound on the W^{k,∞} norm of the target pulled back to the unit cube."""
        terms = []
        for order in range(self.k + 1):
            if (seminorm := self.target.seminorm(order)) is None:
                return None
            terms.append(self.box.longest**order * seminorm)
        return largest(terms)

    def push_forward_factor(self) -> Real:
        """What a W^{k,∞} error on the unit cube can gain on the box."""
        return largest([1, 1 / self.box.shortest]) ** self.k
