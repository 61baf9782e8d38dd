"""Fits a formula of many variables block by block, with more caution until the joined chain is proved."""

from __future__ import annotations

import math

import numpy as np

from tanhbound.arithmetic.real import ONE
from tanhbound.deadlines import Progress
from tanhbound.errors import NoBoundError
from tanhbound.fitting.allowance import LARGEST_VALUE, out_of_reach
from tanhbound.fitting.blocks import BlockFitter, Demand, NoBlockError
from tanhbound.proofs.plans.blockwise import Conversion, proved_blocks
from tanhbound.proofs.plans.blueprint import Blueprint
from tanhbound.proofs.plans.fit_task import Found, Task
from tanhbound.search.plans.float_plans import float_plans
from tanhbound.search.requests import searching

# Of each attempt: the share of the tolerance that the blocks get, and the caution in their weights.
_ATTEMPTS = ((0.97, 1), (0.6, 30), (0.4, 1000), (0.3, 30_000))
_DIGITS = 1, 16


class ManyVariables:
    """`found` is the chain that is proved, or else the last that could be bounded."""

    def __init__(self, task: Task, progress: Progress | None) -> None:
        self._task, self._progress = task, progress
        self.found: Found | None = None

    @property
    def is_proved(self) -> bool:
        return self.found is not None and self.found.proved

    def _attempt(self, plans: list[Blueprint], demand: Demand) -> Found:
        fitted = [BlockFitter(self._task, plan, demand, self._progress).fitted() for plan in plans]
        certified = [[each.certified for each in own if each.certified] for own in fitted]
        return proved_blocks(self._task, list(zip(plans, certified, strict=True)), searching(self._task.deadline))

    def run(self) -> str | None:
        """Why it ended, in case nothing was proved, or None if there is no plan."""
        task = self._task
        if not task.formulas:
            return None
        conversion = Conversion.of(task)
        factor = conversion.figure(ONE)
        allowed = min(float(task.tolerance / factor), LARGEST_VALUE[task.dtype])
        if not allowed > 1 / LARGEST_VALUE[task.dtype]:
            raise out_of_reach(task, float(factor) / LARGEST_VALUE[task.dtype])
        if not (plans := float_plans(task, float(np.clip(1 - math.log10(allowed), *_DIGITS)))):
            return None
        for share, caution in _ATTEMPTS:
            try:
                found = self._attempt(plans, Demand(share * allowed, True, caution))
            except NoBlockError as obstacle:
                return f"{obstacle}; loosen --eps"
            except NoBoundError as obstacle:
                ending = str(obstacle)
                continue
            if task.max_weight and found.network.max_weight > task.max_weight:
                ending = "the joined blocks have weights above --max-weight; raise it"
                continue
            self.found, ending = found, f"rounding in {task.dtype} spoils the joined blocks; loosen --eps"
            if found.proved:
                break
        return ending
