"""Ordinary equations: initial-value systems, and linear boundary-value problems. Their solution is proved to exist."""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from functools import reduce
from typing import NamedTuple

import numpy as np
from flint import arb, arb_poly

from tanhbound.analysis.ranges import resolve_kinks
from tanhbound.arithmetic.arrays import Array, array, balls, elementwise, matrix
from tanhbound.arithmetic.balls import ball, precision
from tanhbound.arithmetic.elementary import SAFETY, UNIT, float_above
from tanhbound.errors import NoBoundError
from tanhbound.graph import tree
from tanhbound.graph.balls import BALLS
from tanhbound.graph.primitives import NONZERO
from tanhbound.graph.rewriting import rewritten, substituted
from tanhbound.graph.tree import Node
from tanhbound.polynomials.enclosure import Enclosure
from tanhbound.polynomials.operations import sizes_of, trimmed
from tanhbound.polynomials.transforms import ball_nodes, row_coefficients
from tanhbound.problem.box import Chart
from tanhbound.problem.equations import Equations, PlacedEquation
from tanhbound.problem.formula import cell_of
from tanhbound.problem.targets import UNIQUE
from tanhbound.problem.unknowns import Equation, Unknown
from tanhbound.proofs.errors.interpolation import as_floats
from tanhbound.proofs.errors.piecewise import Piecewise
from tanhbound.proofs.numbers.pieces import Frame, Pieces
from tanhbound.proofs.solutions.monotonicity import slope_along
from tanhbound.proofs.solutions.solution import Solution
from tanhbound.proofs.solutions.taylor import Field, Integration, StoppedError, TaylorStep


class _LinearCondition(NamedTuple):
    """Σ weight·(an entry of the state, at a share of the way along the interval) + constant = 0."""

    terms: list[tuple[Node, int, Node]]
    constant: Node


def _affine_parts(equation: Equation, first: int, variables: Sequence[int]) -> tuple[list[Node], Node] | None:
    """Its slopes in these variables and its value where they vanish, if it is affine in them."""
    slopes = [slope_along(equation.root, each) for each in variables]
    kinks = (node for node in tree.in_order(equation.root) if node.operation in ("kink", "jump"))
    if any(node.axes & set(variables) for node in (*slopes, *kinks, *(each.node for each in equation.conditions))):
        return None
    inputs = [tree.ZERO if each in variables else tree.variable(each) for each in range(first + len(equation.unknowns))]
    return slopes, substituted(equation.root, inputs)


class OrdinaryProblem:
    """Its state lists each output and its derivatives below the highest. `NoBoundError` says why it is not one."""

    def __init__(self, equations: Equations) -> None:
        (self._axis,), self._box = equations.box.axes, equations.box
        self._place = self._box.inputs.index(self._axis)
        pdes, self._highest = [each.pieces[0].local for each in equations.pdes], dict[int, int]()
        for unknown in (unknown for each in pdes for unknown in each.unknowns):
            self._highest[unknown.output] = max(self._order(unknown), self._highest.get(unknown.output, 0))
        self.outputs = tuple(sorted(self._highest))
        if len(pdes) != len(self.outputs) or not all(self._highest.values()):
            raise NoBoundError("it does not have one differential equation for each unknown")
        self._entries = [(output, order) for output in self.outputs for order in range(self._highest[output])]
        self.field = self._field(pdes)
        self._conditions = [self._condition(piece) for each in equations.conditions for piece in each.pieces]
        for entry, (_, order) in enumerate(self._entries if equations.periodic else ()):
            ends = [(tree.ONE, entry, self._axis.low.node), (tree.number(-1), entry, self._axis.high.node)]
            self._conditions += [_LinearCondition(ends, tree.ZERO)] * (order < 2)
        if len(self._conditions) != len(self._entries):
            raise NoBoundError(
                f"it is an ordinary problem of order {len(self._entries)} with {len(self._conditions)} condition(s)"
            )

    def _order(self, unknown: Unknown) -> int:
        if sum(unknown.orders) != unknown.orders[self._place]:
            raise NoBoundError("it has a derivative along an input that the domain fixes")
        return unknown.orders[self._place]

    def _field(self, pdes: Sequence[Equation]) -> Field:
        """Each equation is solved for a highest derivative of its own, which may then stand in the later ones."""
        known = {entry: tree.variable(1 + place) for place, entry in enumerate(self._entries)}
        waiting, needs = list(pdes), list[tuple[Node, str]]()
        while waiting:
            keys = {each: [(unknown.output, self._order(unknown)) for unknown in each.unknowns] for each in waiting}
            equation = next((each for each in waiting if sum(key not in known for key in keys[each]) == 1), None)
            if equation is None:
                raise NoBoundError("its equations are not solved for one highest derivative each")
            (top,) = (key for key in keys[equation] if key not in known)
            if not (parts := _affine_parts(equation, 1, [1 + keys[equation].index(top)])):
                raise NoBoundError("it is not linear in its highest derivative")
            inputs = [tree.variable(0), *(known.get(key, tree.ZERO) for key in keys[equation])]
            slope, rest = (substituted(each, inputs) for each in (parts[0][0], parts[1]))
            known[top] = tree.scaled(-1, rest) * tree.power(slope, -1)
            needs += [
                (slope, NONZERO),
                *((substituted(each.node, inputs), each.requirement) for each in equation.conditions),
            ]
            waiting.remove(equation)
        slopes = [known[output, order + 1] for output, order in self._entries]
        cell = cell_of(self._box.axes)
        with precision(Frame(self._box).bits):
            slopes = [
                rewritten(each, lambda node: resolve_kinks(node, cell) if node.axes == {0} else node) for each in slopes
            ]
        if any(node.operation in ("kink", "jump") and node.axes for node in tree.in_order(*slopes)):
            raise NoBoundError("its equation has a kink")
        if any(":" in node.operation and node.axes for node in tree.in_order(*slopes)):
            raise NoBoundError("its equation has a special function")
        return Field(tuple(slopes), tuple(each for each in needs if each[0].axes))

    def _condition(self, piece: PlacedEquation) -> _LinearCondition:
        equation, here = piece.local, piece.place.box.inputs[self._place]
        keys = [(unknown.output, self._order(unknown)) for unknown in equation.unknowns]
        parts = (
            _affine_parts(equation, 0, range(len(keys)))
            if here.fixed and not isinstance(piece.place.box, Chart)
            else None
        )
        if not parts or not set(keys) <= set(self._entries):
            raise NoBoundError("a condition is not linear in the derivatives below the highest")
        places = [dict(unknown.at).get(self._place, here.low.node) for unknown in equation.unknowns]
        return _LinearCondition(list(zip(parts[0], map(self._entries.index, keys), places, strict=True)), parts[1])

    @property
    def _places(self) -> set[Node]:
        return {place for each in self._conditions for _, _, place in each.terms}

    def _first_state(self, state_at: Callable[[Node], Array]) -> list[arb]:
        """`state_at` gives the state at a place, as an affine map of the first state, with its constant last."""
        rows = []
        for terms, constant in self._conditions:
            rows.append(
                np.sum([state_at(place)[entry] * BALLS.evaluate(weight, ()) for weight, entry, place in terms], axis=0)
            )
            rows[-1][-1] += BALLS.evaluate(constant, ())
        try:
            found: list[arb] = matrix(np.array(rows)[:, :-1]).solve(matrix(-np.array(rows)[:, -1:])).entries()
        except ZeroDivisionError:
            raise StoppedError(
                "its conditions are not proved to single out one solution, as at a resonance", [], True
            ) from None
        return found

    def _linear_states(self, start: arb, span: arb) -> Callable[[Node], Array]:
        """By one solution from the state 0, and one from each unit state."""
        size = len(self._entries)
        slopes = (slope_along(each, 1 + entry) for each in self.field.slopes for entry in range(size))
        if any(node.axes - {0} for node in (*slopes, *(node for node, _ in self.field.needs))):
            raise NoBoundError("it is a boundary-value problem that is not linear")
        runs = [
            Integration(self.field, start, span, list(map(arb, first))).run()
            for first in np.eye(size + 1, size, dtype=int).tolist()
        ]

        def state_at(place: Node) -> Array:
            share = (BALLS.evaluate(place, ()) - start) / span
            columns = np.array([_state_at(steps, share) for steps in runs]).T
            columns[:, :-1] -= columns[:, -1:]
            return columns

        return state_at

    def steps(self) -> list[TaylorStep]:
        """At Arb's current precision. It may raise `StoppedError`."""
        ends = (self._axis.high, self._axis.low) if self.is_backward else (self._axis.low, self._axis.high)
        start, span = BALLS.evaluate_all([ends[0].node, ends[1].node - ends[0].node], ())
        if self._places == {ends[0].node}:
            identity = balls(np.eye(len(self._entries), len(self._entries) + 1))
            return Integration(self.field, start, span, self._first_state(lambda place: identity)).run()
        try:
            return Integration(self.field, start, span, self._first_state(self._linear_states(start, span))).run()
        except StoppedError as stop:  # Those steps may be of another solution.
            raise StoppedError(str(stop), [], stop.lost_accuracy) from None

    @property
    def is_backward(self) -> bool:
        return self._places == {self._axis.high.node}

    def solution(self, steps: Sequence[TaylorStep], order: int) -> Solution:
        """With its derivatives up to this order, from steps of `steps`."""
        sign, count = -1 if self.is_backward else 1, len(steps[0].terms[0])
        if order >= count - 1:
            raise StoppedError("its derivatives of so high an order were not reached", [], True)
        lengths = np.array([step.length for step in steps])
        middles = np.array([float(step.start + step.length / 2) for step in steps])
        cells = Pieces((middles if sign > 0 else 1 - middles)[:, None], (lengths / 2).astype(float)[:, None])
        shares = (1 + sign * ball_nodes(count, with_ends=True)) / 2
        to_series = matrix(
            row_coefficients(np.cumprod([shares * 0 + 1, *[shares] * (count - 1)], axis=0), with_ends=True)
        )
        components, margins = [], []
        for output in self.outputs:
            terms = np.array([step.terms[self._entries.index((output, 0))] for step in steps])
            for _ in range(order + 1):
                # Each power of s is at most 1, so the radii of the terms add up.
                blur = [float_above(sum((each.rad() for each in row), arb(0))) for row in terms]
                (series,), (errors,) = as_floats(array(matrix(elementwise(arb.mid)(terms)) * to_series), 0)
                series, lost = trimmed(series, UNIT * sizes_of(series))
                components.append(Enclosure.of(series))
                margins.append((blur + errors.sum(axis=1) + lost) * SAFETY)
                slopes = (
                    terms[:, 1:]
                    * np.arange(1, count).astype(object)
                    / (balls(lengths)[:, None] * (sign * ball(self._axis.side)))
                )
                terms = np.column_stack([slopes, [arb(0)] * len(steps)])
        if not np.max(margins) < math.inf:
            raise NoBoundError("the solution grows past what floats can hold")
        return Solution(self.outputs, Piecewise(cells, components), np.array(margins), np.array(margins), UNIQUE)


def _state_at(steps: Sequence[TaylorStep], share: arb) -> list[arb]:
    """At a share of the way, which lies in [0, 1]. A ball that may lie in several steps gets them all."""
    touched = [step for step in steps if not (share < ball(step.start) or share > ball(step.start + step.length))]
    found = [
        [arb_poly(each)((share - ball(step.start)) / ball(step.length)) for each in step.terms] for step in touched
    ]
    return [reduce(arb.union, each) for each in zip(*found, strict=True)]
