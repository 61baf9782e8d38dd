"""Chooses how closely a question needs its solution to be pinned."""

from __future__ import annotations

import math
from collections.abc import Callable

import numpy as np

from tanhbound.arithmetic.arrays import Floats
from tanhbound.arithmetic.elementary import float_work
from tanhbound.arithmetic.printing import round_up
from tanhbound.arithmetic.real import Real
from tanhbound.arithmetic.spread import spread_points
from tanhbound.errors import NoBoundError
from tanhbound.graph import tree
from tanhbound.graph.tree import Node
from tanhbound.models.model import Model
from tanhbound.problem.problem import Problem
from tanhbound.proofs.deciding import MORE_TIME
from tanhbound.proofs.errors.bounds import measure_of
from tanhbound.proofs.errors.certificate import outputs_on
from tanhbound.proofs.numbers.float_values import FLOAT_VALUES
from tanhbound.proofs.numbers.pieces import Frame
from tanhbound.proofs.requests import Request, share_of
from tanhbound.proofs.solutions.errors import reference_solution
from tanhbound.proofs.solutions.proof import Pinning
from tanhbound.proofs.solutions.target import VALUES_ONLY, SolutionTarget
from tanhbound.search.solutions.degrees import SolutionSearch

_SAMPLES = 2_000
# The share of the time that `certify` gives to the search.
_SEARCH_SHARE = 0.6
# Shares that the distance may take: of the gap that the ratio allows, of the room under a tolerance, and of a
# tolerance that a network is to be fitted to.
_RATIO_SHARE, _ROOM_SHARE, _FITTING_SHARE = 1 / 6, 1 / 4, 1 / 12
# A tolerance asks for at most this many times the accuracy that the ratio does.
_MOST_CLOSER = 1_000


class _NormGuesser:
    """Guesses norms, as the size of a constant that would have that norm."""

    def __init__(self, problem: Problem) -> None:
        frame, units = Frame(problem.box), spread_points(_SAMPLES, problem.d)
        self._problem, self._inputs = problem, [row[None] for row in frame.points(units).T]
        self._weights = np.sqrt(units * (1 - units)).prod(axis=1)  # They crowd toward the faces.
        self._measure = float(measure_of(frame, problem.norm)[1])

    def _sizes(self, node: Node) -> Floats:
        with float_work():
            return np.broadcast_to(np.abs(FLOAT_VALUES.evaluate(node, self._inputs)[0]), _SAMPLES)

    def size(self, node: Node) -> float:
        values = self._sizes(node)
        return (
            float(values.max())
            if self._problem.norm == "max"
            else math.sqrt(np.average(values**2, weights=self._weights))
        )

    def divisor(self, solution: Node) -> float:
        """What a relative error is divided by, at the least."""
        return float(self._sizes(solution).min()) if self._problem.pointwise else self.size(solution)

    def allowed(self, tolerance: Real, solution: Node) -> float:
        return float(tolerance) * (self.divisor(solution) if self._problem.relative else 1 / self._measure)


def _pinned(
    search: SolutionSearch, problem: Problem, is_typical: bool, aim: Callable[[Node], float], deadline: float
) -> None:
    """Until the solution is as close as `aim` asks, given its polynomial, or as close as it gets."""
    if problem.k:
        raise NoBoundError(VALUES_ONLY)
    while search.closer(deadline):
        _, reference = reference_solution(search.pinning, problem, is_typical)
        if float(reference.within) <= aim(reference.nodes[0]):
            return
    if not search.pinning.found:
        raise NoBoundError(search.obstacle)


def pinned_for_error(model: Model, problem: Problem, request: Request) -> Pinning:
    """Closely enough to enclose the model's error as requested, if that is in reach. It may raise `NoBoundError`."""
    assert isinstance(problem.target, SolutionTarget)
    if request.progress:
        request.progress(None, "seeking the solution")
    deadline = share_of(request.deadline, _SEARCH_SHARE)
    search, sampler = (
        SolutionSearch(problem.target.equations, deadline, request.tolerance is not None),
        _NormGuesser(problem),
    )
    output = outputs_on(model, problem.box, 0)[search.form.output]

    def aim(polynomial: Node) -> float:
        error = sampler.size(polynomial - output)
        scale = min(error, sampler.divisor(polynomial)) if problem.relative else error
        if problem.pointwise:
            error = scale = sampler.size((polynomial - output) * tree.power(polynomial, -1)) * sampler.divisor(
                polynomial
            )
        for_ratio = scale * min(float(request.ratio) - 1, 1) * _RATIO_SHARE
        if request.tolerance is None:
            return for_ratio
        room = abs(sampler.allowed(request.tolerance, polynomial) - error) * _ROOM_SHARE
        return min(for_ratio, max(room, for_ratio / _MOST_CLOSER))

    _pinned(search, problem, problem.norm != "max", aim, deadline)
    return search.pinning


def pinned_for_fit(problem: Problem, tolerance: Real, deadline: float) -> Pinning:
    """Within about a tenth of a tolerance in the problem's norm. `NoBoundError` says why, if not within half of it."""
    assert isinstance(problem.target, SolutionTarget)
    search, sampler = SolutionSearch(problem.target.equations, deadline), _NormGuesser(problem)
    _pinned(search, problem, False, lambda graph: sampler.allowed(tolerance, graph) * _FITTING_SHARE, deadline)
    within, reference = reference_solution(search.pinning, problem, False)
    if not float(within) <= sampler.allowed(tolerance, reference.nodes[0]) / 2:
        raise NoBoundError(
            f"the solution was pinned only within {round_up(within, 2)}, which is too far for the tolerance"
            + (MORE_TIME if search.cut_short else "")
        )
    return search.pinning
