"""E(s) for the polynomial blocks of a composed network."""

from __future__ import annotations

from collections.abc import Callable
from functools import cache, cached_property, lru_cache

from flint import arb

from tanhbound.analysis.ranges import Cell
from tanhbound.arithmetic.balls import ball
from tanhbound.errors import InputError
from tanhbound.graph.tree import Node
from tanhbound.problem.formula import FormulaTarget, problem_of
from tanhbound.problem.problem import Problem
from tanhbound.proofs.plans.blueprint import Block, centred, unit_cell
from tanhbound.proofs.theorems.polynomial_errors import PolynomialErrors
from tanhbound.proofs.theorems.routes import Route
from tanhbound.search.plans.planner import Planner


class _BlockErrors(PolynomialErrors):
    """An analytic block needs no B_s: its own coefficients serve, and past them its ellipses."""

    @cached_property
    def routes(self) -> list[Route]:
        return (
            list(self._analytic_routes()) if self.problem.target.ellipses() else PolynomialErrors(self.problem).routes
        )


def block_problem(function: Node, box: Cell, order: int) -> Problem:
    """The function on [−1, 1]^q, in the variables that run over it as the forms run over the box."""
    return problem_of(centred(function, box), unit_cell(len(box)), order)


@lru_cache(maxsize=256)
def _errors(function: Node, box: Cell, order: int) -> Callable[[int], arb]:
    try:
        errors = _BlockErrors(block_problem(function, box, order))
    except (InputError, OverflowError):  # On the wider box its numbers are out of range.
        return lambda degree: arb.pos_inf()

    @cache
    def at(degree: int) -> arb:
        bound = errors.by_routes(degree + 1)
        return arb.pos_inf() if bound is None else ball(bound).upper()

    return at


def polynomial_error(block: Block, order: int, degree: int) -> arb:
    """Some polynomial of this degree is so close to the block's centred function, or it is infinite."""
    return _errors(block.function, block.box, order)(degree)


def planner_for(problem: Problem, depth: int) -> Planner:
    target = problem.target
    assert isinstance(target, FormulaTarget)
    return Planner(target.root, target.cell, problem.k, target.bits, depth, polynomial_error)
