"""Evaluates a formula of polynomials as one polynomial with a remainder, on the whole box at once.

The terms of a residual cancel in its coefficients, so no piece of the box needs to be looked at apart.
"""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from fractions import Fraction
from functools import lru_cache

from tanhbound.analysis import ranges
from tanhbound.arithmetic.balls import fraction, precision, rational
from tanhbound.graph import tree
from tanhbound.graph.balls import BALLS
from tanhbound.graph.evaluation import Algebra
from tanhbound.graph.tree import Node
from tanhbound.polynomials.exact import Polynomial
from tanhbound.polynomials.extremes import close_range, is_above
from tanhbound.problem.box import fraction_above
from tanhbound.problem.formula import problem_of
from tanhbound.proofs.numbers.domains import needs

_CONSTANT_BITS = 256
_MOST_COEFFICIENTS, _MOST_TERMS, _MULTIPLIED_POWER = 300_000, 600, 16
# A function's operand has its range enclosed to this share of the width, and rounded out to a grid as fine.
_RANGE_SHARE = Fraction(1, 1024)


class NoModelError(Exception):
    """A function is not analytic on the range of its operand, or would need too many coefficients."""


@dataclass(frozen=True)
class ChebyshevModel:
    """A function within `remainder` of the polynomial. A product is kept to about the share `accuracy` of its size."""

    polynomial: Polynomial
    remainder: Fraction
    accuracy: Fraction

    def __add__(self, other: ChebyshevModel) -> ChebyshevModel:
        return ChebyshevModel(self.polynomial + other.polynomial, self.remainder + other.remainder, self.accuracy)

    def __mul__(self, other: ChebyshevModel) -> ChebyshevModel:
        own_size, other_size = self.polynomial.size(), other.polynomial.size()
        product, lost = _product(self.polynomial, other.polynomial).shortened(own_size * other_size * self.accuracy)
        carried = self.remainder * other_size + other.remainder * own_size + self.remainder * other.remainder
        return ChebyshevModel(product, carried + lost, self.accuracy)

    def is_above_zero(self) -> bool:
        return is_above(self.polynomial, self.remainder)


def _product(first: Polynomial, second: Polynomial) -> Polynomial:
    size = 1
    for one, other in zip(first.degrees, second.degrees, strict=True):
        size *= one + other + 1
    if size > _MOST_COEFFICIENTS:
        raise NoModelError
    return first * second


@lru_cache(maxsize=64)
def _series(
    function: Node, low: Fraction, high: Fraction, accuracy: Fraction
) -> tuple[list[Fraction], Fraction, Fraction]:
    """For a function of one input on [low, high]: Chebyshev coefficients, their error, and a bound on its slope."""
    cell = ((rational(low), rational(high)),)
    with precision(_CONSTANT_BITS):
        if any(ranges.find_doubt(node, requirement, cell) for node, requirement in needs(function)):
            raise NoModelError
    target = problem_of(function, cell, 0).target
    size, slope = target.seminorm(0), target.seminorm(1)
    if target.has_series and size is not None and slope is not None:
        allowed = size * accuracy
        for series in target.chebyshev_series(0):
            orders = range(1, min(series.full_order, _MOST_TERMS) + 1)
            if order := next((each for each in orders if series.error(each).certainly_at_most(allowed)), None):
                terms = [fraction(value) for _, value in series.terms(order, 1)]
                return terms, fraction_above(series.error(order)), fraction_above(slope)
            if series.full_order > _MOST_TERMS:
                break
    raise NoModelError


def _clenshaw(terms: Sequence[Fraction], position: Polynomial, allowed: Fraction) -> tuple[Polynomial, Fraction]:
    """Σ terms[k] T_k(position), for a position in [−1, 1], and a bound on its error.

    What is lost in step k acts as a change in terms[k], and so adds no more than itself.
    """
    current = later = position.constant(Fraction(0))
    error = Fraction(0)
    for degree in reversed(range(len(terms))):
        product = _product(position, current).scaled(Fraction(2 if degree else 1))
        step, lost = (product - later + position.constant(terms[degree])).shortened(allowed / len(terms))
        current, later = step, current
        error += lost
    return current, error


def _outward(low: Fraction, high: Fraction) -> tuple[Fraction, Fraction]:
    """Short numbers, strictly outside. Ranges that are almost equal then share one series."""
    width = max(high - low, abs(high) * _RANGE_SHARE) or Fraction(1)
    step = Fraction(2) ** (width.numerator.bit_length() - width.denominator.bit_length()) * _RANGE_SHARE
    return (low // step - 1) * step, (high // step + 1) * step


def _composed(node: Node, operand: ChebyshevModel) -> ChebyshevModel:
    inner, lost = operand.polynomial.shortened(operand.polynomial.size() * operand.accuracy)
    moved = operand.remainder + lost
    least, greatest = close_range(inner, _RANGE_SHARE)
    low, high = _outward(least - moved, greatest + moved)
    function = tree.node(node.operation, [tree.variable(0)], node.numbers)
    terms, error, slope = _series(function, low, high, operand.accuracy)
    position = (inner - inner.constant((low + high) / 2)).scaled(2 / (high - low))
    polynomial, rounding = _clenshaw(terms, position, sum(map(abs, terms)) * operand.accuracy)
    return ChebyshevModel(polynomial, slope * moved + error + rounding, operand.accuracy)


def _apply(node: Node, operand: ChebyshevModel) -> ChebyshevModel:
    if node.operation == "power" and node.numbers[0].denominator == 1 and 0 < node.numbers[0] <= _MULTIPLIED_POWER:
        result = operand
        for _ in range(int(node.numbers[0]) - 1):
            result = result * operand
        return result
    return _composed(node, operand)


class ChebyshevModels(Algebra[ChebyshevModel]):
    """On the spans of `like`. It remembers nothing that depends on its inputs."""

    def __init__(self, like: Polynomial, accuracy: Fraction) -> None:
        super().__init__(lambda value: self.exactly(like.constant(value)), lambda: self._constant(tree.PI), _apply)
        self._like, self._accuracy = like, accuracy

    def exactly(self, polynomial: Polynomial) -> ChebyshevModel:
        return ChebyshevModel(polynomial, Fraction(0), self._accuracy)

    def _constant(self, node: Node) -> ChebyshevModel:
        with precision(_CONSTANT_BITS):
            value = BALLS.evaluate(node, ())
        if not value.is_finite():
            raise NoModelError
        return ChebyshevModel(
            self._like.constant(fraction(value.mid().fmpq())), fraction(value.rad().fmpq()), self._accuracy
        )

    def weighted_sum(self, terms: Sequence[tuple[Fraction | int, ChebyshevModel]]) -> ChebyshevModel:
        total = self.number(Fraction(0))
        for weight, model in terms:
            total += ChebyshevModel(
                model.polynomial.scaled(Fraction(weight)), model.remainder * abs(Fraction(weight)), self._accuracy
            )
        return total

    def step(self, node: Node, operands: list[ChebyshevModel], inputs: Sequence[ChebyshevModel]) -> ChebyshevModel:
        is_constant = not node.axes and node.value is None
        return self._constant(node) if is_constant else super().step(node, operands, inputs)
