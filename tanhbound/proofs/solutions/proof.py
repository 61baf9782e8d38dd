"""Proves that every classical solution lies between p − w and p + w. The polynomials may come from anywhere."""

from __future__ import annotations

import math
from fractions import Fraction
from typing import NamedTuple, Protocol

from tanhbound.arithmetic.arrays import Floats, balls
from tanhbound.arithmetic.balls import exact_real, precision
from tanhbound.arithmetic.real import ONE, Real, real, smallest
from tanhbound.errors import NoBoundError
from tanhbound.graph import tree
from tanhbound.graph.primitives import NONNEGATIVE, NONZERO, POSITIVE
from tanhbound.graph.rewriting import substituted
from tanhbound.graph.tree import Node
from tanhbound.polynomials.exact import Polynomial
from tanhbound.polynomials.extremes import close_range, is_above
from tanhbound.polynomials.means import ball_means
from tanhbound.problem.box import Box, fraction_above
from tanhbound.problem.equations import Equations
from tanhbound.proofs.errors import signs
from tanhbound.proofs.numbers.domains import Sign, known_sign
from tanhbound.proofs.numbers.pieces import Frame
from tanhbound.proofs.requests import Request
from tanhbound.proofs.solutions.composition import ChebyshevModel, ChebyshevModels, NoModelError
from tanhbound.proofs.solutions.corners import check_corners
from tanhbound.proofs.solutions.form import NormalForm, Row, normal_form
from tanhbound.theory.counts import MultiIndex

# Models are first kept this much more closely than the barrier's share of the solution, and if need be, twice so.
_CLOSER = Fraction(1, 2**16)
_PEAK_SHARE = Fraction(1, 100)


class Solution(NamedTuple):
    """Every classical solution is `within` this distance of the polynomial, on the whole box.

    At each point it is even within the value of `margin`.
    """

    polynomial: Polynomial
    within: Real
    margin: Polynomial

    def typically_within(self, box: Box) -> Real:
        """A bound on the root mean square of the distance, which is far less where that peaks at a corner."""
        short, lost = self.margin.shortened(fraction_above(self.within) * _CLOSER)
        with precision(Frame(box).bits):
            over_spans = exact_real(ball_means(balls(short.coefficients()))[1].upper())
        spare_volume = math.prod(high - low for low, high in short.spans) / math.prod(box.sides, start=ONE)
        return smallest([over_spans * spare_volume.sqrt() + lost, self.within])

    def shortened(self, allowed: Fraction) -> Solution:
        """With a shorter polynomial, at a distance that is greater by at most about `allowed`."""
        polynomial, lost = self.polynomial.shortened(allowed)
        return Solution(polynomial, self.within + lost, self.margin + polynomial.constant(lost))


class _Substitution:
    """One row, with a polynomial v in the place of the solution."""

    def __init__(self, box: Box, row: Row, function: Polynomial, accuracy: Fraction, request: Request) -> None:
        self.box, self.row, self.function, self.accuracy, self.request = box, row, function, accuracy, request

    def _derivative(self, index: MultiIndex, accuracy: Fraction) -> ChebyshevModel:
        """On the row's place. A face that is irrational lies a hair inside the polynomial's span."""
        polynomial, face = self.function.derivative(index), self.row.face
        if face is None:
            return ChebyshevModel(polynomial, Fraction(0), accuracy)
        axis, (low, high) = self.box.axes[face.axis], polynomial.spans[face.axis]
        gap = fraction_above(high - axis.high.value if face.sign > 0 else axis.low.value - low)
        across = tuple(1 if each == face.axis else 0 for each in range(len(index)))
        remainder = gap and gap * polynomial.derivative(across).size()
        return ChebyshevModel(polynomial.at_end(*face), remainder, accuracy)

    def _model(self, node: Node, accuracy: Fraction) -> ChebyshevModel:
        models, face = ChebyshevModels(self.function, accuracy), self.row.face
        free = [axis for axis in range(self.box.dimension) if face is None or axis != face.axis]
        inputs = [models.exactly(self.function.coordinate(axis)) for axis in free]
        return models.evaluate(node, inputs + [self._derivative(index, accuracy) for index in self.row.orders])

    def _graph(self, node: Node) -> Node:
        inputs = zip(self.row.box.input_nodes(), self.box.inputs, strict=True)
        place = [each for each, axis in inputs if not axis.fixed]
        unknowns = [substituted(self.function.derivative(index).graph(), place) for index in self.row.orders]
        return substituted(node, [*map(tree.variable, range(self.row.box.dimension)), *unknowns])

    def _is_positive(self, node: Node) -> bool:
        try:
            return any(self._model(node, each).is_above_zero() for each in (self.accuracy, self.accuracy * _CLOSER))
        except NoModelError:  # As at a kink. The certifier of residuals takes it piece by piece.
            return signs.is_positive(self._graph(node), self.row.box, self.request)

    def meets(self, node: Node, requirement: str) -> bool:
        """Whether a node in the row's variables, which must be defined, is proved to meet it on the row's place."""
        if requirement == NONNEGATIVE and known_sign(node, exact=True) >= Sign.NOT_NEGATIVE:
            return True
        return self._is_positive(node) or (requirement == NONZERO and self._is_positive(tree.scaled(-1, node)))


def _check_strict(row: Row, substitution: _Substitution, sign: int) -> None:
    """That it is a strict supersolution of the row if the sign is 1, and a strict subsolution if it is −1."""
    for node, requirement, _ in row.equation.conditions:
        if not substitution.meets(node, requirement):
            raise NoBoundError(f"{row.name} needs a value that is {requirement}, which is not proved near the solution")
    for coefficient, fault in row.leading:
        if row.involves(coefficient, row.orders) and not substitution.meets(coefficient, NONNEGATIVE):
            raise NoBoundError(fault)
    if not substitution.meets(tree.scaled(sign, row.root), POSITIVE):
        raise NoBoundError(f"no strict {'super' if sign > 0 else 'sub'}solution was proved for {row.name}")


def proved(form: NormalForm, centre: Polynomial, margin: Polynomial, request: Request) -> Solution:
    """`centre` is p and `margin` is w, both on the box's outer spans. `NoBoundError` names what is not proved."""
    assert centre.spans == margin.spans == tuple(axis.outer_span() for axis in form.box.axes)
    if not is_above(margin, Fraction(0)):
        raise NoBoundError("the barrier is not proved to be positive")
    _, highest = close_range(margin, _PEAK_SHARE)
    share = highest / (highest + centre.size())
    accuracy = _CLOSER / 2 ** (share.denominator // share.numerator).bit_length()
    for row in reversed(form.rows):
        for sign, barrier in ((1, centre + margin), (-1, centre - margin)):
            _check_strict(row, _Substitution(form.box, row, barrier, accuracy, request), sign)
    return Solution(centre, real(highest), margin)


class Pinning:
    """Ever closer solutions of the equations, in `found`. A search proposes them, and only proved ones count."""

    def __init__(self, equations: Equations, request: Request) -> None:
        self.equations, self.form, self.request = equations, normal_form(equations, request), request
        check_corners(self.form)
        self.found: list[Solution] = []

    def attempt(self, centre: Floats, margin: Floats, deadline: float) -> bool:
        """From Chebyshev coefficients of p and w. Returns whether it is the closest yet, or raises `NoBoundError`."""
        spans = tuple(axis.outer_span() for axis in self.form.box.axes)
        solution = proved(
            self.form, Polynomial.near(centre, spans), Polynomial.near(margin, spans), self.request.until(deadline)
        )
        is_closer = not self.found or solution.within.certainly_below(self.found[-1].within)
        self.found += [solution] if is_closer else []
        return is_closer


class SolutionFinder(Protocol):
    """`obstacle` says in words why it has found nothing. It is `cut_short` if time ran out on its last step."""

    pinning: Pinning
    obstacle: str
    cut_short: bool

    def closer(self, deadline: float) -> bool:
        """Works until the pinning has one more solution. False means that it has ended, or that time ran out."""
