"""Spends more work on an enclosure, or on the bound on rounding, for as long as only their slack hides a verdict."""

from __future__ import annotations

import time
from collections.abc import Callable
from typing import Generic, NamedTuple, Protocol, TypeVar

from tanhbound.arithmetic.printing import round_up
from tanhbound.arithmetic.real import Real
from tanhbound.proofs.verdicts import Gate, Verdict

MORE_TIME = "; a longer --timeout may decide it"
# The bound on rounding gets this much more work where it stands in the way, and is within this factor of fitting.
MORE_EFFORT, _WITHIN_REACH = 8, 30


class Figure(Protocol):
    """In exact arithmetic it is in [lower, upper]. It is `cut_short` if time ran out on its search."""

    @property
    def lower(self) -> Real: ...
    @property
    def upper(self) -> Real | None: ...
    @property
    def tight(self) -> bool: ...
    @property
    def cut_short(self) -> bool: ...


Found = TypeVar("Found", bound=Figure)


class Rounding(NamedTuple):
    """What running a network can add to a figure. With no `bound`, it may overflow, unless it was `cut_short`."""

    bound: Real | None
    cut_short: bool = False


class Decision(NamedTuple, Generic[Found]):
    """`rounding` is None if the verdict did not need it. An undecided verdict has a `reason`."""

    figure: Found
    rounding: Rounding | None
    verdict: Verdict
    reason: str | None


class Question(NamedTuple, Generic[Found]):
    """Whether a figure of a network that runs in `dtype` passes the gate.

    `enclose` searches for the figure until it is told from a level. `bound_rounding` takes an effort, from 1 up.
    """

    gate: Gate
    dtype: str
    enclose: Callable[[Real], Found]
    bound_rounding: Callable[[int], Rounding]
    deadline: float

    def _has_time(self) -> bool:
        return time.monotonic() < self.deadline

    def _exactly(self, figure: Found) -> Verdict:
        return Gate(self.gate.tolerance).verdict(figure.lower, figure.upper)

    def _is_open(self, figure: Found, rounding: Rounding) -> bool:
        return self.gate.verdict(figure.lower, figure.upper, rounding.bound) == "undecided" and self._has_time()

    def _closer(self, figure: Found, level: Real) -> Found:
        again = self.enclose(level)
        return again if again.tight or self._exactly(again) != "undecided" else figure

    def _with_rounding(self, figure: Found, rounding: Rounding) -> tuple[Found, Rounding]:
        """For a figure that passes in exact arithmetic."""
        room = self.gate.tolerance - figure.lower
        first = rounding.bound
        if self._is_open(figure, rounding) and (first is None or first.certainly_below(room * _WITHIN_REACH)):
            second = self.bound_rounding(MORE_EFFORT)
            if first is None or (second.bound is not None and second.bound.certainly_below(first)):
                rounding = second
        if self._is_open(figure, rounding) and rounding.bound is not None and rounding.bound.certainly_below(room):
            figure = self._closer(figure, self.gate.tolerance - rounding.bound)
        return figure, rounding

    def _reason(self, figure: Found, rounding: Rounding | None) -> str:
        if rounding is None or self._exactly(figure) != "proved":
            return "the tolerance lies inside the enclosure" + (MORE_TIME if figure.cut_short else "")
        if rounding.bound is None and rounding.cut_short:
            return f"the tolerance holds in exact arithmetic, but time ran out on the bound on rounding{MORE_TIME}"
        trouble = "may overflow or has no bound on its rounding"
        if rounding.bound is not None:
            trouble = f"may add {round_up(rounding.bound, 2)}, which is more than the tolerance leaves"
        mend = "give" if self.dtype == "float64" else "convert the network to float64, or give"
        return (
            f"the tolerance holds in exact arithmetic, but running the network in {self.dtype} {trouble}; "
            f"{mend} --exact for a verdict on its weights alone"
        )

    def decide(self, figure: Found, rounding: Rounding | None = None) -> Decision[Found]:
        """From a first enclosure, and a first bound on rounding if there is one already."""
        if self._exactly(figure) == "undecided" and figure.tight and self._has_time():
            figure = self._closer(figure, self.gate.tolerance)
        if self.gate.counts_rounding and self._exactly(figure) == "proved":
            figure, rounding = self._with_rounding(figure, rounding or self.bound_rounding(1))
        verdict = self.gate.verdict(figure.lower, figure.upper, rounding.bound if rounding else None)
        return Decision(figure, rounding, verdict, self._reason(figure, rounding) if verdict == "undecided" else None)
