"""A network laid out along the formula, as `docs/composed.md` has it."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from fractions import Fraction
from functools import cached_property
from typing import TYPE_CHECKING

from tanhbound.arithmetic.real import Real, smallest
from tanhbound.errors import NotApplicableError
from tanhbound.problem.problem import Problem
from tanhbound.proofs.theorems.method import (
    SMALL_DELTA,
    SMALL_SEMINORM,
    Guarantee,
    Method,
    printable_bound,
    short_delta,
)
from tanhbound.proofs.theorems.narrow import Narrow
from tanhbound.proofs.theorems.stacked import Stacked
from tanhbound.theory.counts import parameter_count

if TYPE_CHECKING:
    from tanhbound.search.plans.degrees import Sized
    from tanhbound.search.plans.planner import Planner

# The least share of the tolerance that is left for the limits.
_LEAST_DELTA = Fraction(1, 2**20)
_DELTA_BITS = 64
_NO_PLAN = "no plan of its blocks was found"


class Composed(Method):
    """A guarantee's `blueprint` is a `composing.blueprint.Blueprint`, or None if the whole formula is one block."""

    name = "composed"
    source = "composed blocks"

    @classmethod
    def shown_by_default(cls, problem: Problem) -> bool:
        return problem.target.fields["class"] == "formula"

    @cached_property
    def planner(self) -> Planner:
        if not self.shown_by_default(self.problem):
            raise NotApplicableError("it follows a formula; give one with --f")
        from tanhbound.proofs.plans.block_errors import planner_for  # Loads Arb, which a class never needs.

        return planner_for(self.problem, self.depth)

    @cached_property
    def _whole_methods(self) -> list[Method]:
        return [kind(self.problem, self.delta) for kind in (Narrow, Stacked) if kind.hidden_layers <= self.depth]

    def _as_one_block(self, ask: Callable[[Method], Guarantee]) -> tuple[list[Guarantee], str]:
        """What `narrow` and `stacked` answer, and why the last of them does not, if it does not."""
        found, reason = [], ""
        for method in self._whole_methods:
            try:
                found.append(ask(method))
            except NotApplicableError as error:
                reason = str(error)
        return found, reason

    def _renamed(self, whole: Guarantee | None, reason: str) -> Guarantee:
        from tanhbound.proofs.plans.words import one_block_in_words

        if whole is None:
            raise NotApplicableError(f"{_NO_PLAN} within {self.depth} layers, and as one block, {reason}")
        ranges = {axis.name: f"[{axis.low.text}, {axis.high.text}]" for axis in self.problem.box.axes}
        words = one_block_in_words(str(self.problem.target.fields["f"]), ranges, whole.s - 1, whole.widths, whole.steps)
        return whole._replace(method=self.name, source=self.source, plan=words)

    def _guarantee(self, sized: Sized, delta: Real, bound: Real) -> Guarantee:
        from tanhbound.proofs.plans.words import in_words

        blueprint = sized.blueprint
        widths, order = blueprint.widths, 1 + max(block.degree for block in blueprint.blocks)
        words = in_words(blueprint, [axis.name for axis in self.problem.box.axes])
        parameters = parameter_count(self.problem.d, widths)
        return Guarantee(
            self.name, self.source, None, order, delta, widths, parameters, bound, plan=words, blueprint=blueprint
        )

    def in_blocks(self, tolerance: Real, rival: Sequence[int] | None = None) -> Guarantee | None:
        """The narrowest that does not take the whole formula as one block, if it beats the rival's widths."""
        sized = self.planner.narrowest(tolerance / (1 + (self.delta or _LEAST_DELTA)), rival)
        if sized is None:
            return None
        # A plan of limits alone comes as close as is asked.
        bare = tolerance / 2 if sized.error.is_zero() else sized.real_error
        delta = self.delta or short_delta(bare, tolerance, _DELTA_BITS)
        return self._guarantee(sized, delta, printable_bound((1 + delta) * bare, tolerance))

    def narrowest(self, tolerance: Real) -> Guarantee:
        _ = self.planner
        wholes, reason = self._as_one_block(lambda method: method.narrowest(tolerance))
        whole = min(wholes, key=lambda each: (each.width, each.parameters), default=None)
        return self.in_blocks(tolerance, whole.widths if whole else None) or self._renamed(whole, reason)

    def at(self, cells: int | None, smoothness: int | None) -> Guarantee:
        raise NotApplicableError("each of its blocks has an s of its own; give --widths")

    def within(self, widths: Sequence[int]) -> Guarantee:
        sized = self.planner.within(widths)
        wholes, reason = self._as_one_block(lambda method: method.within(widths))
        whole = None
        for each in wholes:
            whole = each if whole is None or each.error_bound.certainly_below(whole.error_bound) else whole
        if sized is None:
            return self._renamed(whole, reason)
        delta = self.delta or SMALL_DELTA
        if sized.error.is_zero():
            bound = smallest([SMALL_SEMINORM, whole.error_bound]) if whole else SMALL_SEMINORM
            return self._guarantee(sized, delta, bound)
        bound = (1 + delta) * sized.real_error
        if whole and not bound.certainly_below(whole.error_bound):
            return self._renamed(whole, reason)
        return self._guarantee(sized, delta, bound)
