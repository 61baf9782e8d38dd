"""`Pinning`: what has been proved of one problem's solution. A search only proposes."""

from __future__ import annotations

from contextlib import suppress
from functools import cached_property
from typing import Protocol

from tanhbound.arithmetic.arrays import Floats
from tanhbound.arithmetic.balls import precision
from tanhbound.arithmetic.elementary import float_work
from tanhbound.deadlines import current_deadline
from tanhbound.errors import NoBoundError
from tanhbound.problem.equations import Equations
from tanhbound.proofs.numbers.pieces import WORKING_BITS, Frame
from tanhbound.proofs.requests import Request
from tanhbound.proofs.solutions.barriers import March
from tanhbound.proofs.solutions.expansions import Expanded
from tanhbound.proofs.solutions.form import normal_form
from tanhbound.proofs.solutions.helmholtz import helmholtz_solution
from tanhbound.proofs.solutions.ordinary import OrdinaryProblem
from tanhbound.proofs.solutions.region_barriers import RegionSolution, proved_on_region
from tanhbound.proofs.solutions.region_form import RegionForm, region_form
from tanhbound.proofs.solutions.rows import NormalForm
from tanhbound.proofs.solutions.solution import Solution
from tanhbound.proofs.solutions.taylor import StoppedError

VALUES_ONLY = "nothing is proved of its solution's derivatives, as it is not an ordinary problem; use k = 0"


class Pinning:
    """`found` has ever closer solutions on the whole box. `partial` is the one that got furthest, if it stopped.

    Each has the derivatives up to `order`. An attempt returns whether it is the closest yet, or raises `NoBoundError`.
    """

    def __init__(self, equations: Equations, order: int, request: Request) -> None:
        self.equations, self.order, self._request = equations, order, request
        self.found: list[Solution | RegionSolution] = []
        self.partial: Solution | None = None

    @cached_property
    def form(self) -> NormalForm:
        if self.order:
            raise NoBoundError(VALUES_ONLY)
        assert not self.equations.box.is_cut
        return normal_form(self.equations, self._request)

    @cached_property
    def region_form(self) -> RegionForm:
        if self.order:
            raise NoBoundError(VALUES_ONLY)
        return region_form(self.equations, self._request)

    @cached_property
    def ordinary(self) -> OrdinaryProblem:
        assert not self.equations.box.is_cut
        return OrdinaryProblem(self.equations)

    def _keep(self, solution: Solution | RegionSolution | None) -> bool:
        if solution is None or (isinstance(solution, Solution) and not solution.is_whole):
            self.partial = max(filter(None, [solution, self.partial]), key=lambda each: each.covered, default=None)
            return False
        is_closer = not self.found or solution.looseness < self.found[-1].looseness
        self.found += [solution] if is_closer else []
        return is_closer

    def by_steps(self, bits: int) -> bool:
        """For an ordinary problem."""
        with precision(Frame(self.equations.box).bits - WORKING_BITS + bits), float_work():
            try:
                return self._keep(self.ordinary.solution(self.ordinary.steps(), self.order))
            except StoppedError as stop:
                with suppress(NoBoundError):
                    self._keep(self.ordinary.solution(stop.steps, self.order) if stop.steps else None)
                raise

    def by_barriers(self, march: March) -> bool:
        assert march.form is self.form
        return self._keep(march.solution())

    def on_region(self, centre: Expanded, margin: Floats) -> bool:
        return self._keep(proved_on_region(self.region_form, centre, margin, self._request.until(current_deadline())))

    def by_eigenvalues(self, centre: Floats) -> bool:
        """For Helmholtz's equation, from the coefficients of one polynomial."""
        return self._keep(helmholtz_solution(self.form, centre))


class SolutionFinder(Protocol):
    """`obstacle` says in words why it has found nothing. It is `cut_short` if time ran out on its last step."""

    pinning: Pinning
    obstacle: str
    cut_short: bool

    def closer(self, deadline: float, gain: float = ...) -> bool:
        """Works until the pinning has one more solution, which it tries to make this many times closer.

        False means that it has ended, or that time ran out.
        """
