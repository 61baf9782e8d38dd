"""Chooses how closely a question needs its solution to be pinned."""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence

import numpy as np

from tanhbound.arithmetic.arrays import Floats
from tanhbound.arithmetic.elementary import float_work
from tanhbound.arithmetic.printing import round_up
from tanhbound.arithmetic.real import Real
from tanhbound.errors import NoBoundError
from tanhbound.graph.derivatives import partials
from tanhbound.models.model import Model
from tanhbound.problem.problem import Problem
from tanhbound.problem.targets import WITH_A_JUMP
from tanhbound.proofs.deciding import MORE_TIME
from tanhbound.proofs.errors.bounds import measure_of
from tanhbound.proofs.errors.certificate import outputs_on
from tanhbound.proofs.errors.references import Reference
from tanhbound.proofs.numbers.float_values import FLOAT_VALUES
from tanhbound.proofs.numbers.pieces import Frame
from tanhbound.proofs.requests import Request, share_of
from tanhbound.proofs.solutions.region_barriers import RegionSolution
from tanhbound.proofs.solutions.solution import Solution
from tanhbound.proofs.solutions.target import SolutionTarget
from tanhbound.search.solutions.finder import USUAL_GAIN
from tanhbound.theory.counts import multi_indices_up_to

_SAMPLES = 2_000
# The share of the time that `certify` gives to the search.
_SEARCH_SHARE = 0.6
# Shares that the distance may take: of the gap that the ratio allows, of the room under a tolerance, and of a
# tolerance that a network is to be fitted to.
_RATIO_SHARE, _ROOM_SHARE, _FITTING_SHARE = 1 / 6, 1 / 4, 1 / 12
# A tolerance asks for at most this many times the accuracy that the ratio does.
_MOST_CLOSER = 1_000
# The search is asked for this many times the gain that seems to be needed.
_TO_SPARE = 5
_JUMP_SHARE = 0.2


class _NormGuesser:
    """Guesses norms from samples, as the size of a constant that would have that norm."""

    def __init__(self, problem: Problem) -> None:
        frame = Frame(problem.box)
        self._units = frame.spread(_SAMPLES)
        self._problem, self._inputs = problem, [row[None] for row in frame.points(self._units).T]
        self._weights = np.sqrt(self._units * (1 - self._units)).prod(axis=1)  # They crowd toward the faces.
        self._measure = float(measure_of(frame, problem.norm)[1])

    def of_solution(self, solution: Solution | RegionSolution) -> Floats:
        """By component and point."""
        if isinstance(solution, RegionSolution):
            with float_work():
                return FLOAT_VALUES.evaluate(solution.node, self._inputs)
        return solution.polynomials.values(self._units)

    def of_model(self, model: Model, outputs: Sequence[int]) -> Floats:
        nodes, indices = (
            outputs_on(model, self._problem.box, self._problem.k),
            multi_indices_up_to(self._problem.k, self._problem.d),
        )
        with float_work():
            found = [partials(FLOAT_VALUES, nodes[output], self._inputs, indices) for output in outputs]
        return np.array([np.broadcast_to(part[0], len(self._units)) for each in found for part in each.values()])

    def size(self, values: Floats) -> float:
        if self._problem.norm == "max":
            return float(abs(values).max())
        return math.sqrt(np.average((values**2).sum(axis=0), weights=self._weights))

    def divisor(self, solution: Floats) -> float:
        """What a relative error is divided by, at the least."""
        return float(abs(solution).min()) if self._problem.pointwise else self.size(solution)

    def allowed(self, tolerance: Real, solution: Floats) -> float:
        return float(tolerance) * (self.divisor(solution) if self._problem.relative else 1 / self._measure)


def _is_at_a_jump(solution: Solution | RegionSolution) -> bool:
    """Whether the largest distance is that of data which disagree widely, so that no mesh can lessen it."""
    return (
        isinstance(solution, Solution)
        and solution.holds_for == WITH_A_JUMP
        and float(solution.within) > _JUMP_SHARE * solution.polynomials.norm("max")[0]
    )


def _pinned(
    problem: Problem, aim: Callable[[Solution | RegionSolution], float], deadline: float
) -> Solution | RegionSolution:
    """As close as `aim` asks, or as close as it gets. `NoBoundError` says why there is none."""
    assert isinstance(problem.target, SolutionTarget)
    search, gain = problem.target.search(problem.k, deadline), USUAL_GAIN
    while search.closer(deadline, gain):
        solution = search.pinning.found[-1]
        with float_work():
            shortfall = np.divide(float(solution.reference(problem.target, problem.norm).within), aim(solution))
        if (problem.norm == "max" and _is_at_a_jump(solution)) or not shortfall > 1:
            break
        gain = _TO_SPARE * shortfall
    if not search.pinning.found:
        raise NoBoundError(search.obstacle)
    return search.pinning.found[-1]


def pinned_for_error(model: Model, problem: Problem, request: Request) -> Solution | RegionSolution:
    """Closely enough to enclose the model's error as requested, if that is in reach."""
    if request.progress:
        request.progress(None, "seeking the solution")
    sampler = _NormGuesser(problem)

    def aim(solution: Solution | RegionSolution) -> float:
        values = sampler.of_solution(solution)
        errors = values - sampler.of_model(model, solution.outputs)
        error = sampler.size(errors)
        scale = min(error, sampler.divisor(values)) if problem.relative else error
        if problem.pointwise:
            error = scale = sampler.size(errors / values) * sampler.divisor(values)
        for_ratio = scale * min(float(request.ratio) - 1, 1) * _RATIO_SHARE
        if request.tolerance is None:
            return for_ratio
        room = abs(sampler.allowed(request.tolerance, values) - error) * _ROOM_SHARE
        return min(for_ratio, max(room, for_ratio / _MOST_CLOSER))

    return _pinned(problem, aim, share_of(request.deadline, _SEARCH_SHARE))


def pinned_for_fit(problem: Problem, tolerance: Real, deadline: float) -> Reference:
    """Within about a tenth of a tolerance in the problem's norm. `NoBoundError` says why, if not within half of it."""
    sampler = _NormGuesser(problem)

    def allowed(solution: Solution | RegionSolution) -> float:
        return sampler.allowed(tolerance, sampler.of_solution(solution))

    solution = _pinned(problem, lambda each: allowed(each) * _FITTING_SHARE, deadline)
    reference = solution.reference(problem.target, problem.norm)
    if not float(reference.within) <= allowed(solution) / 2:
        raise NoBoundError(
            f"the solution was pinned only within {round_up(reference.within, 2)}, which is too far for the tolerance"
            + (MORE_TIME if problem.target.cut_short else "")
        )
    return reference
