"""E(s) for the polynomial blocks of a composed network, and with that the error of a whole plan."""

from __future__ import annotations

from collections.abc import Callable
from functools import cache, cached_property, lru_cache
from typing import NamedTuple

from flint import arb

from tanhbound.analysis.ranges import Cell
from tanhbound.analysis.zero_sets import polynomial_degree
from tanhbound.arithmetic.balls import ball, exact_real, precision
from tanhbound.arithmetic.real import Real
from tanhbound.errors import InputError
from tanhbound.graph.tree import Node
from tanhbound.problem.formula import FormulaTarget, problem_of
from tanhbound.problem.problem import Problem
from tanhbound.proofs.plans.blueprint import Block, Blueprint, centred, unit_cell
from tanhbound.proofs.plans.boxes import Ranges
from tanhbound.proofs.plans.layouts import Layout
from tanhbound.proofs.plans.propagation import check_identities, propagated
from tanhbound.proofs.plans.wiring import errs, wired
from tanhbound.proofs.theorems.polynomial_errors import PolynomialErrors
from tanhbound.proofs.theorems.routes import Route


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


def own_error(block: Block, order: int) -> arb:
    """What no limit removes from a block's error: how close some polynomial of its degree is to its function."""
    degree = polynomial_degree(block.function)
    if not block.kind.is_polynomial or (degree is not None and degree <= block.degree):
        return arb(0)
    return _errors(block.function, block.box, order)(block.degree)


def limit_error(blueprint: Blueprint) -> arb:
    """Networks of its widths come arbitrarily close to this error. It is infinite where nothing is proved."""
    erring = {place: own_error(block, blueprint.order) for place, block in enumerate(blueprint.blocks) if errs(block)}
    return propagated(blueprint, erring).bound


class PlanChoice(NamedTuple):
    """What a search hands over: a layout, and a degree for each block that errs, by its place once it is wired."""

    layout: Layout
    degrees: dict[int, int]


def proved_plan(choice: PlanChoice, target: FormulaTarget, ranges: Ranges, order: int) -> tuple[Blueprint, Real] | None:
    """The blueprint and its `limit_error`, if that is finite."""
    assert choice.layout.value is target.root and ranges.cell == target.cell
    with precision(target.bits):
        blueprint = wired(choice.layout, ranges, order, target.bits)
        assert all(errs(blueprint.blocks[place]) for place in choice.degrees)
        blueprint = blueprint.with_degrees(choice.degrees)
        check_identities(blueprint)
        error = limit_error(blueprint)
    return (blueprint, exact_real(error)) if error.is_finite() else None
