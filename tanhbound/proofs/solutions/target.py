"""`SolutionTarget`: the solution of an equation, as the sizing methods see a target."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from fractions import Fraction
from itertools import count

from flint import arb

from tanhbound.arithmetic.arrays import balls
from tanhbound.arithmetic.balls import ball, precision, rational
from tanhbound.arithmetic.real import Real, largest
from tanhbound.deadlines import OutOfTimeError, current_deadline
from tanhbound.errors import InputError, NoBoundError, NotApplicableError
from tanhbound.polynomials.extremes import close_range
from tanhbound.polynomials.series import ChebyshevSeries, SeriesAxis
from tanhbound.problem.equations import Equations
from tanhbound.problem.norms import MAY_VANISH, Norm
from tanhbound.problem.targets import ListedTarget
from tanhbound.proofs.errors.bounds import measure_of
from tanhbound.proofs.errors.certificate import certificate_of
from tanhbound.proofs.numbers.pieces import Frame
from tanhbound.proofs.requests import Request
from tanhbound.proofs.solutions.proof import Solution, SolutionFinder

# The search ends this long before the deadline, so that what it has found can still be sized.
_KEPT_SECONDS = 0.5
VALUES_ONLY = "a solution is pinned in its values alone, and nothing is proved of its derivatives; use k = 0"
_SERIES_BITS = 192
# A series serves the orders at which it cuts off this many times its own distance. A closer one is costly.
_NEGLIGIBLE = 10
# For its norm, the solution is pinned to this share of its size.
_NORM_SHARE = Fraction(1, 200)


class _SolutionSeries(ChebyshevSeries):
    def __init__(self, solution: Solution) -> None:
        polynomial = solution.polynomial
        axes = [SeriesAxis(axis, rational(high - low) / 2) for axis, (low, high) in enumerate(polynomial.spans)]
        with precision(_SERIES_BITS):
            distance: arb = ball(solution.within).upper()
            super().__init__(balls(polynomial.coefficients()), axes, {(0,) * len(axes): distance})

    @property
    def sharp_order(self) -> int:
        least = _NEGLIGIBLE * self.error(self.full_order)
        return sum(1 for order in range(1, self.full_order) if self.error(order).certainly_above(least))


class SolutionTarget(ListedTarget):
    """It stands for every classical solution of the equations. It searches only when it is asked for a figure."""

    orders = ()
    has_series = True

    def __init__(self, equations: Equations, finder: Callable[[Equations, float], SolutionFinder]) -> None:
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

    @property
    def within(self) -> Real | None:
        return self._search.pinning.found[-1].within if self._search and self._search.pinning.found else None

    @property
    def cut_short(self) -> bool:
        return self._search is not None and self._search.cut_short

    def _solutions(self) -> Iterator[Solution]:
        """Ever closer ones. `NoBoundError` says why there is none."""
        for place in count():
            deadline = current_deadline() - _KEPT_SECONDS
            search = self._search = self._search or self._finder(self.equations, deadline)
            assert search.pinning.equations is self.equations
            if place == len(search.pinning.found):
                search.closer(deadline)
            if not search.pinning.found:
                raise OutOfTimeError if search.cut_short else NoBoundError(search.obstacle)
            if place == len(search.pinning.found):
                return
            yield search.pinning.found[place]

    def chebyshev_series(self, order: int) -> Iterator[ChebyshevSeries]:
        if order:
            raise NotApplicableError(VALUES_ONLY)
        try:
            for place, solution in enumerate(self._solutions()):
                if place == len(self._series):
                    self._series.append(_SolutionSeries(solution))
                yield self._series[place]
        except NoBoundError as obstacle:
            raise NotApplicableError(str(obstacle)) from None

    def _pinned_to(self, scale: Callable[[Solution], Fraction], option: str) -> Solution:
        """The first solution whose distance is small beside its scale, or else the closest."""
        try:
            for solution in self._solutions():
                if solution.within.certainly_at_most(scale(solution) * _NORM_SHARE):
                    break
        except NoBoundError as obstacle:
            raise InputError(f"{option}: the solution's size is not known, as {obstacle}") from None
        return solution

    def least_norm(self, norm: Norm, order: int) -> Real:
        if order:
            raise InputError(f"--relative: {VALUES_ONLY}")
        solution = self._pinned_to(lambda each: each.polynomial.size(), "--relative")
        assert self._search
        request = self._search.pinning.request.until(current_deadline())._replace(norm=norm)
        return least_norm(solution, Frame(self.equations.box), request)

    def least_size(self) -> Real:
        def clearance(solution: Solution) -> Fraction:
            low, high = close_range(solution.polynomial, _NORM_SHARE**2)
            return max(low, -high)

        solution = self._pinned_to(lambda each: abs(clearance(each)), "--pointwise")
        if not (least := clearance(solution) - solution.within).certainly_above(0):
            raise InputError(MAY_VANISH)
        return least


def least_norm(solution: Solution, frame: Frame, request: Request) -> Real:
    """A positive lower bound on the norm of every classical solution."""
    rough = solution.shortened(solution.polynomial.size() * _NORM_SHARE**2)
    found = certificate_of([rough.polynomial.graph()], frame, 0, request, False)
    least = largest([0, found.lower - rough.within * measure_of(frame, request.norm)[1]])
    if not least.certainly_above(0):
        raise InputError("--relative: the solution cannot be told from zero on the domain; drop --relative")
    return least
