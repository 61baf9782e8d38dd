"""The one rule by which anything is proved of a network: an error or a residual, in `certify`, `fit` or `build`."""

from __future__ import annotations

from collections.abc import Iterable
from typing import Literal, NamedTuple

from tanhbound.arithmetic.real import Real
from tanhbound.models.model import Model

Verdict = Literal["proved", "refuted", "undecided"]


class Gate(NamedTuple):
    """A figure is to be at most `tolerance`: as the network runs if it `counts_rounding`, else in exact arithmetic."""

    tolerance: Real
    counts_rounding: bool = False

    def verdict(self, lower: Real, upper: Real | None, rounding: Real | None = None) -> Verdict:
        """On a figure that lies in [lower, upper] in exact arithmetic, and that running moves by at most `rounding`.

        None stands for no bound.
        """
        if lower.certainly_above(self.tolerance):
            return "refuted"
        if self.counts_rounding:
            upper = None if upper is None or rounding is None else upper + rounding
        return "proved" if upper is not None and upper.certainly_at_most(self.tolerance) else "undecided"


def counts_rounding(model: Model, exact: bool) -> bool:
    """It does unless the user opts out, or no float type holds the weights, so that there is no running them."""
    return not exact and model.has_float_weights


def overall(verdicts: Iterable[Verdict | None]) -> Verdict | None:
    """The verdict on several gates at once, or None if there is no gate."""
    worst_first: tuple[Verdict, ...] = ("refuted", "undecided", "proved")
    return min(filter(None, verdicts), key=worst_first.index, default=None)
