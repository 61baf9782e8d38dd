"""`SolutionTarget`: the solution of an equation, as the sizing methods see a target."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from fractions import Fraction
from itertools import count

from tanhbound.arithmetic.elementary import float_work
from tanhbound.arithmetic.real import Real, real
from tanhbound.deadlines import OutOfTimeError, current_deadline
from tanhbound.errors import InputError, NoBoundError, NotApplicableError
from tanhbound.polynomials.series import ChebyshevSeries
from tanhbound.problem.equations import Equations
from tanhbound.problem.norms import MAY_VANISH, Norm
from tanhbound.problem.targets import ListedTarget, Pinned
from tanhbound.proofs.errors.bounds import measure_of
from tanhbound.proofs.numbers.pieces import Frame
from tanhbound.proofs.requests import share_of
from tanhbound.proofs.solutions.one_series import SolutionSeries
from tanhbound.proofs.solutions.pinning import SolutionFinder
from tanhbound.proofs.solutions.region_barriers import RegionSolution
from tanhbound.proofs.solutions.solution import Solution

# The search takes this share of the time, and leaves these seconds, so that what it has found can still be sized.
_SEARCH_SHARE, _KEPT_SECONDS = 0.7, 0.5
_STUCK = 20
# For its norm, the solution is pinned to this share of its size.
_NORM_SHARE = 1 / 200


class SolutionTarget(ListedTarget):
    """It stands for every solution of the equations. It searches only when it is asked for a figure."""

    orders = ()
    has_series = True

    def __init__(self, equations: Equations, finder: Callable[[Equations, int, float], SolutionFinder]) -> None:
        self.equations, self._finder = equations, finder
        pdes = [each.text for each in equations.pdes]
        conditions = [f"{each.where}: {each.text}" for each in equations.conditions]
        periodic = [equations.box.inputs[place].name for place in equations.periodic]
        self.fields = {
            "class": "equation",
            "pde": pdes,
            "bc": conditions,
            **({"periodic": periodic} if periodic else {}),
        }
        self.text = f"the solution of {'; '.join(pdes)}" if pdes else "given by its conditions"
        self.outputs = len({unknown.output for each in equations.pdes for unknown in each.pieces[0].local.unknowns})
        self._label = "solution of " + "; ".join([*pdes, *conditions])
        self._search: SolutionFinder | None = None
        self._series: list[ChebyshevSeries] = []

    def __reduce__(self) -> tuple[type[SolutionTarget], tuple[object, ...]]:
        return SolutionTarget, (self.equations, self._finder)

    @property
    def label(self) -> str:
        return self._label

    def seminorm(self, order: int) -> None:
        return None

    def search(self, order: int, deadline: float) -> SolutionFinder:
        """For the solution with its derivatives up to this order."""
        if self._search is None or self._search.pinning.order != order:
            self._search, self._series = self._finder(self.equations, order, deadline), []
        assert self._search.pinning.equations is self.equations and self._search.pinning.order == order
        return self._search

    @property
    def closest(self) -> Solution | RegionSolution | None:
        """So far. If there is none on the whole box, it is the one on the most of it."""
        pinning = self._search and self._search.pinning
        return (pinning.found[-1] if pinning.found else pinning.partial) if pinning else None

    @property
    def pinned(self) -> Pinned | None:
        solution = self.closest
        return Pinned(solution.within, solution.holds_for) if solution and solution.is_whole else None

    @property
    def cut_short(self) -> bool:
        return self._search is not None and self._search.cut_short

    def _solutions(self, order: int) -> Iterator[Solution]:
        """Ever closer ones. `NoBoundError` says why there is none."""
        if self.equations.box.is_cut:
            raise NoBoundError("the solution is not defined on the whole box, which the theorems need; use `fit`")
        for place in count():
            deadline = current_deadline() - _KEPT_SECONDS
            search = self.search(order, deadline)
            if place == len(search.pinning.found):
                search.closer(share_of(deadline, _SEARCH_SHARE))
            if not search.pinning.found:
                raise OutOfTimeError if search.cut_short else NoBoundError(search.obstacle)
            if place == len(search.pinning.found):
                return
            solution = search.pinning.found[place]
            assert isinstance(solution, Solution)
            yield solution

    def _series_of(self, solution: Solution, order: int) -> ChebyshevSeries:
        first, *others = (SolutionSeries(solution, place, self.equations.box, order) for place in range(self.outputs))
        for other in others:
            first.answer_for(other)
        return first

    def chebyshev_series(self, order: int) -> Iterator[ChebyshevSeries]:
        try:
            for place, solution in enumerate(self._solutions(order)):
                if place == len(self._series):
                    self._series.append(self._series_of(solution, order))
                yield (series := self._series[place])
                if series.error(series.full_order).certainly_above(_STUCK * solution.within):
                    return  # It is the one polynomial that falls short, and a closer solution would not help.
        except NoBoundError as obstacle:
            raise NotApplicableError(str(obstacle)) from None

    def _least(self, figure: Callable[[Solution], float], order: int, option: str) -> tuple[Solution, Real]:
        """The first solution whose distance is small beside its figure, or else the closest, and that figure."""
        try:
            for solution in self._solutions(order):
                with float_work():
                    least = figure(solution)
                if float(solution.within) <= least * _NORM_SHARE:
                    break
        except NoBoundError as obstacle:
            raise InputError(f"{option}: the solution's size is not known: {obstacle}") from None
        return solution, real(Fraction(least))

    def least_norm(self, norm: Norm, order: int) -> Real:
        solution, size = self._least(lambda each: each.polynomials.norm(norm)[0], order, "--relative")
        least = (size - solution.reference(self, norm).within) * measure_of(Frame(self.equations.box), norm)[0]
        if not least.certainly_above(0):
            raise InputError("--relative: the solution cannot be told from zero on the domain; drop --relative")
        return least

    def least_size(self) -> Real:
        solution, size = self._least(lambda each: each.polynomials.least_size(), 0, "--pointwise")
        if not (least := size - solution.within).certainly_above(0):
            raise InputError(MAY_VANISH)
        return least
