"""`composed`'s plans, drawn up for floats: every block has one layer and few forms."""

from __future__ import annotations

import math
from contextlib import suppress
from functools import cache

from tanhbound.analysis.intervals import UnboundedError
from tanhbound.analysis.ranges import kinks
from tanhbound.arithmetic.balls import precision
from tanhbound.graph.tree import Node
from tanhbound.problem.formula import FormulaTarget
from tanhbound.proofs.plans.blueprint import Blueprint
from tanhbound.proofs.plans.boxes import Ranges
from tanhbound.proofs.plans.fit_task import Task
from tanhbound.proofs.plans.identities import Part
from tanhbound.proofs.plans.kinds import Kind
from tanhbound.proofs.plans.wiring import lengthened, wired
from tanhbound.search.plans.layouts import Alternatives, LayoutSearch
from tanhbound.search.plans.planner import PLANNED_DEPTH
from tanhbound.search.plans.schedules import Schedule

# A fitted block takes at most this many forms.
BLOCK_FORMS = 3
_FORBIDDEN_WIDTH = 10**6
# A guess at the neurons of a function of one form that has a kink.
_KINK_WIDTH = 12


class _FloatLayouts(LayoutSearch):
    """Counts the neurons that fitting tends to need, and not those of the limits."""

    def __init__(self, shared: Alternatives, digits: float, most_forms: int) -> None:
        super().__init__(shared, digits)
        self._exact_widths, self._most_forms = self.widths, most_forms
        self.widths = cache(self._float_widths)

    def _float_widths(self, part: Part, kind: Kind) -> tuple[int, ...]:
        forms = len(part.arguments)
        if kind.layers > 1 or forms > self._most_forms:
            return ()
        if not (exact := self._exact_widths(part, kind)):
            return (_KINK_WIDTH,) if forms == 1 and kinks(part.function) else ()
        if kind.is_polynomial:  # Its hidden weights are fitted too.
            return (1 + math.ceil(2 * exact[0] / (forms + 2)),)
        return (exact[0] + 2 ** (forms - 1) // 2 * (forms - 1),)  # Longer steps need differences of higher order.


def _plan(root: Node, search: _FloatLayouts, ranges: Ranges, task: Task, bits: int) -> Blueprint | None:
    def widths(part: Part, kind: Kind) -> tuple[int, ...]:
        return search.widths(part, kind) or (_FORBIDDEN_WIDTH,) * kind.layers

    depths = range(1, min(task.depth, PLANNED_DEPTH) + 1)
    scored = [Schedule(layout, widths).improved(depth) for depth in depths for layout in search.best(root, depth)]
    for _, layout in sorted(scored, key=lambda pair: (pair[0][0], pair[1].depth, pair[0][1])):
        with suppress(UnboundedError, OverflowError):
            return wired(layout, ranges, task.problem.k, bits, in_floats=True)
    return None


def float_plans(task: Task, digits: float, most_forms: int = BLOCK_FORMS) -> list[Blueprint] | None:
    """A blueprint for each output, all of one depth, if each has a formula with a plan."""
    if not task.formulas:
        return None
    first: FormulaTarget = task.formulas[0]
    with precision(first.bits), suppress(UnboundedError):
        ranges = Ranges(first.cell)
        search = _FloatLayouts(Alternatives(ranges, task.problem.k), digits, most_forms)
        plans = []
        for formula in task.formulas:
            if (plan := _plan(formula.root, search, ranges, task, first.bits)) is None:
                return None
            plans.append(plan)
        depth = max(1, *(plan.depth for plan in plans))
        for place in range(len(plans)):
            while plans[place].depth < depth:
                plans[place] = lengthened(plans[place], ranges)
        return plans
    return None
