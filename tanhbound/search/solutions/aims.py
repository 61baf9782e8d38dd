"""Pins a solution as closely as a question needs, and makes it a `Reference`."""

from __future__ import annotations

import math
from collections.abc import Callable
from fractions import Fraction
from typing import Unpack

import numpy as np

from tanhbound.api.solutions import SolutionOptions, read_solution
from tanhbound.arithmetic.arrays import Floats
from tanhbound.arithmetic.elementary import float_work
from tanhbound.arithmetic.printing import round_up
from tanhbound.arithmetic.real import Real
from tanhbound.arithmetic.spread import spread_points
from tanhbound.errors import NoBoundError
from tanhbound.graph import tree
from tanhbound.graph.tree import Node
from tanhbound.models.model import Model
from tanhbound.problem.box import fraction_above
from tanhbound.problem.problem import Problem
from tanhbound.proofs.deciding import MORE_TIME
from tanhbound.proofs.errors.bounds import Request, measure_of
from tanhbound.proofs.errors.certificate import outputs_on
from tanhbound.proofs.errors.references import Reference
from tanhbound.proofs.numbers.float_values import FLOAT_VALUES
from tanhbound.proofs.numbers.pieces import Frame
from tanhbound.proofs.solutions.form import NormalForm, normal_form
from tanhbound.proofs.solutions.proof import Solution
from tanhbound.proofs.solutions.target import VALUES_ONLY, SolutionTarget
from tanhbound.search.solutions.degrees import Search

_SAMPLES = 2_000
# Shares that the distance may take: of the gap that the ratio allows, of the room under a tolerance, and of a
# tolerance that a network is to be fitted to.
_RATIO_SHARE, _ROOM_SHARE, _FITTING_SHARE = 1 / 6, 1 / 4, 1 / 12
# A tolerance asks for at most this many times the accuracy that the ratio does.
_MOST_CLOSER = 1_000
# Dropping small coefficients may add this share of the distance.
_DROPPED_SHARE = Fraction(1, 16)

Distance = Callable[[Solution], Real]


class _Sampler:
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


def _form(problem: Problem, deadline: float) -> NormalForm:
    assert isinstance(problem.target, SolutionTarget)
    form = normal_form(problem.target.equations, deadline)
    if problem.k:
        raise NoBoundError(VALUES_ONLY)
    return form


def _pinned(search: Search, distance: Distance, aim: Callable[[Node], float], deadline: float) -> Solution:
    """The first that is as close as `aim` asks, given its polynomial, or else the closest."""
    solution = None
    while found := search.closer(deadline):
        solution = found.shortened(fraction_above(distance(found)) * _DROPPED_SHARE)
        if float(distance(solution)) <= aim(solution.polynomial.graph()):
            break
    if solution is None:
        raise NoBoundError(search.obstacle)
    return solution


def distance_in_norm(solution: Solution, problem: Problem) -> Real:
    """The size of a constant whose norm is at least that of any classical solution less the polynomial."""
    return solution.within if problem.norm == "max" else solution.typically_within(problem.box)


def solution_for(model: Model, problem: Problem, request: Request) -> tuple[int, Solution]:
    """The output that the equations are about, and a solution close enough to enclose its error as requested.

    If that is out of reach, it is the closest. `NoBoundError` says why there is none.
    """
    form, sampler = _form(problem, request.deadline), _Sampler(problem)
    output = outputs_on(model, problem.box, 0)[form.output]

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

    search = Search(form, patient=request.tolerance is not None)
    return form.output, _pinned(search, lambda solution: distance_in_norm(solution, problem), aim, request.deadline)


def pinned_solution(tolerance: Real, deadline: float, **options: Unpack[SolutionOptions]) -> tuple[Problem, Reference]:
    """The problem, and its solution within about a tenth of a tolerance in the problem's norm.

    `NoBoundError` says why, if it is not pinned within half of it.
    """
    problem = read_solution(**options)
    search, sampler = Search(_form(problem, deadline), patient=True), _Sampler(problem)
    solution = _pinned(
        search, lambda each: each.within, lambda graph: sampler.allowed(tolerance, graph) * _FITTING_SHARE, deadline
    )
    graph = solution.polynomial.graph()
    if not float(solution.within) <= sampler.allowed(tolerance, graph) / 2:
        raise NoBoundError(
            f"the solution was pinned only within {round_up(solution.within, 2)}, which is too far for the tolerance"
            + (MORE_TIME if search.cut_short else "")
        )
    return problem, Reference(problem.target, (0,), (graph,), solution.within)
