"""A network laid out along the formula, as `docs/proofs/composed.md` has it."""

from __future__ import annotations

from abc import abstractmethod
from collections.abc import Callable, Sequence
from fractions import Fraction
from functools import cached_property
from typing import TYPE_CHECKING, Protocol, cast

from tanhbound.arithmetic.real import Real, smallest
from tanhbound.errors import NotApplicableError
from tanhbound.problem.problem import Problem
from tanhbound.proofs.theorems.method import (
    SMALL_DELTA,
    SMALL_SEMINORM,
    Guarantee,
    Method,
    has_room,
    printable_bound,
    short_delta,
)
from tanhbound.proofs.theorems.narrow import Narrow
from tanhbound.proofs.theorems.stacked import Stacked
from tanhbound.theory.counts import parameter_count

if TYPE_CHECKING:
    from tanhbound.problem.formula import FormulaTarget
    from tanhbound.proofs.plans.block_errors import PlanChoice
    from tanhbound.proofs.plans.blueprint import Blueprint
    from tanhbound.proofs.plans.boxes import Ranges

# The least share of the tolerance that is left for the limits.
_LEAST_DELTA = Fraction(1, 2**20)
_DELTA_BITS = 64
_NO_PLAN = "no plan of its blocks was found"


class PlanChooser(Protocol):
    def narrowest(self, tolerance: Real, rival: Sequence[int] | None) -> PlanChoice | None: ...
    def within(self, rooms: Sequence[int]) -> PlanChoice | None: ...


class Composed(Method):
    """A guarantee's `blueprint` is None if the whole formula is one block."""

    name = "composed"
    source = "composed blocks"

    @classmethod
    def shown_by_default(cls, problem: Problem) -> bool:
        return problem.target.fields["class"] == "formula"

    @abstractmethod
    def new_chooser(self, target: FormulaTarget, ranges: Ranges) -> PlanChooser: ...

    @cached_property
    def _planning(self) -> tuple[FormulaTarget, Ranges, PlanChooser]:
        if not self.shown_by_default(self.problem):
            raise NotApplicableError("it follows a formula; give one with --f")
        from tanhbound.proofs.plans.boxes import Ranges  # Loads Arb, which a class never needs.

        target = cast("FormulaTarget", self.problem.target)
        ranges = Ranges(target.cell)
        return target, ranges, self.new_chooser(target, ranges)

    def _proved(self, ask: Callable[[PlanChooser], PlanChoice | None]) -> tuple[Blueprint, Real] | None:
        from tanhbound.proofs.plans.block_errors import proved_plan

        target, ranges, chooser = self._planning
        choice = ask(chooser)
        return proved_plan(choice, target, ranges, self.problem.k) if choice else None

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

    def _guarantee(self, blueprint: Blueprint, delta: Real, bound: Real) -> Guarantee:
        from tanhbound.proofs.plans.words import in_words

        widths, order = blueprint.widths, 1 + max(block.degree for block in blueprint.blocks)
        words = in_words(blueprint, [axis.name for axis in self.problem.box.axes])
        parameters = parameter_count(self.problem.d, widths)
        return Guarantee(
            self.name, self.source, None, order, delta, widths, parameters, bound, plan=words, blueprint=blueprint
        )

    def in_blocks(self, tolerance: Real, rival: Sequence[int] | None = None) -> Guarantee | None:
        """The narrowest that does not take the whole formula as one block, if it beats the rival's widths."""
        goal = tolerance / (1 + (self.delta or _LEAST_DELTA))
        plan = self._proved(lambda chooser: chooser.narrowest(goal, rival))
        if plan is None or not plan[1].certainly_at_most(goal) or plan[0].depth > self.depth:
            return None
        blueprint, error = plan
        # A plan of limits alone comes as close as is asked.
        bare = error if error.certainly_above(0) else tolerance / 2
        delta = self.delta or short_delta(bare, tolerance, _DELTA_BITS)
        return self._guarantee(blueprint, delta, printable_bound((1 + delta) * bare, tolerance))

    def narrowest(self, tolerance: Real) -> Guarantee:
        _ = self._planning
        wholes, reason = self._as_one_block(lambda method: method.narrowest(tolerance))
        whole = min(wholes, key=lambda each: (each.width, each.parameters), default=None)
        return self.in_blocks(tolerance, whole.widths if whole else None) or self._renamed(whole, reason)

    def at(self, cells: int | None, smoothness: int | None) -> Guarantee:
        raise NotApplicableError("each of its blocks has an s of its own; give --widths")

    def within(self, widths: Sequence[int]) -> Guarantee:
        plan = self._proved(lambda chooser: chooser.within(widths))
        wholes, reason = self._as_one_block(lambda method: method.within(widths))
        whole = None
        for each in wholes:
            whole = each if whole is None or each.error_bound.certainly_below(whole.error_bound) else whole
        if plan is None or not has_room(plan[0].widths, widths, self.problem.d):
            return self._renamed(whole, reason)
        (blueprint, error), delta = plan, self.delta or SMALL_DELTA
        if not error.certainly_above(0):
            bound = smallest([SMALL_SEMINORM, whole.error_bound]) if whole else SMALL_SEMINORM
            return self._guarantee(blueprint, delta, bound)
        bound = (1 + delta) * error
        if whole and not bound.certainly_below(whole.error_bound):
            return self._renamed(whole, reason)
        return self._guarantee(blueprint, delta, bound)
