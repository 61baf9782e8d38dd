"""`Expression`: graphs on a box, and the ways to enclose them and their derivatives on pieces of it.

Any way may be asked about any piece. What it returns is true, though it may say that nothing is known.
"""

from __future__ import annotations

import math
from collections.abc import Iterable, Iterator, Sequence
from fractions import Fraction
from functools import cached_property
from typing import NamedTuple

import numpy as np
from flint import acb, arb

from tanhbound.analysis.complex_balls import COMPLEX_BALLS
from tanhbound.analysis.intervals import INTERVALS, UnboundedError
from tanhbound.arithmetic.arrays import Array, Floats
from tanhbound.arithmetic.balls import ball, magnitude, precision
from tanhbound.arithmetic.elementary import SAFETY, UNIT, float_above
from tanhbound.deadlines import check_time
from tanhbound.graph import tree
from tanhbound.graph.derivatives import partials
from tanhbound.graph.evaluation import Algebra, Value
from tanhbound.graph.tree import Node
from tanhbound.polynomials import tails, transforms
from tanhbound.polynomials.chebyshev import Chebyshev
from tanhbound.polynomials.enclosure import Enclosure, Quadratic
from tanhbound.proofs.errors import interpolation
from tanhbound.proofs.errors.cancellation import DISC_BITS, Cancellation, has_huge_weights, normalised
from tanhbound.proofs.errors.interpolation import Interpolant
from tanhbound.proofs.errors.piecewise import Piecewise
from tanhbound.proofs.numbers.affine_forms import LINEAR, QUADRATIC, AffineForm, affine_maps_before
from tanhbound.proofs.numbers.ball_arrays import lost_bits
from tanhbound.proofs.numbers.discs import Bend, Discs, RealForms
from tanhbound.proofs.numbers.float_intervals import FLOAT_INTERVALS, outward
from tanhbound.proofs.numbers.pieces import Frame, Pieces
from tanhbound.proofs.rounding.deviations import OwnRounding, within
from tanhbound.theory.counts import MultiIndex, multi_indices_up_to

NO_BOUND = 2**30
# Floats have room to work on values within this many doublings of 1.
ORDINARY_EXPONENT = 200
_VECTOR_OPERATIONS = ("constants", "affine", "pick", "concat", "call")
_GUARD_BITS = 32
_FLOAT_EXPONENT = 1000


def is_formula(node: Node) -> bool:
    """Whether every kind of number can evaluate it, vectors or not."""
    return not any(each.operation in _VECTOR_OPERATIONS for each in tree.in_order(node))


class Term:
    """One term, weight·node, of a root. Its enclosures on polydiscs are 2^shift times those of `for_discs`."""

    def __init__(self, weight: Fraction, node: Node, frame: Frame) -> None:
        self.weight, self.node, self.is_formula = weight, node, is_formula(node)
        self.cancellation, self.shift, self.for_discs = None, 0, node
        if not self.is_formula and has_huge_weights(node):
            self.cancellation = Cancellation.find(node, frame)
            shift, scaled = normalised(self.cancellation.surrogate(DISC_BITS) if self.cancellation else node)
            if self.cancellation or shift > ORDINARY_EXPONENT:
                self.shift, self.for_discs = shift, scaled
        with precision(64):
            self.weight_exponent = magnitude(ball(weight))


class Polydiscs(NamedTuple):
    """On each piece's polydisc, a term is analytic and within 2^exponent of an affine function, or has NO_BOUND.

    `exponents` has an array for each root, with a row for each of its terms.
    """

    pieces: Pieces
    walk: Discs
    exponents: tuple[Array, ...]

    def of_roots(self) -> Array:
        return np.array([exponent_of_sum(rows) for rows in self.exponents])


def exponent_of_sum(exponents: Array) -> Array:
    """For each column an n with Σ 2^exponent ≤ 2^n."""
    if len(exponents) <= 1:
        return np.asarray(exponents.max(axis=0, initial=-NO_BOUND))
    top = exponents.max(axis=0)
    # Terms that underflow are covered by the safety factor.
    shares = np.ldexp(SAFETY, np.maximum(exponents - top, -100).astype(np.intc)).sum(axis=0)
    return np.asarray(np.minimum(top + np.frexp(shares)[1], NO_BOUND))


def _enclosure_of(form: AffineForm, pieces: Pieces) -> Enclosure:
    count, dimension = pieces.half.shape
    own = form.without([key for key in form.terms if key not in (LINEAR, QUADRATIC)])
    linear = own.terms.get(LINEAR, np.zeros((dimension, 1, 1)))[:, 0]
    second = own.terms.get(QUADRATIC, np.zeros((0, 1, 1)))[:, 0]
    constant, linear, second, remainder = (
        each + np.zeros(count) for each in (own.centre[0], linear, second, own.rest[0])
    )
    return Enclosure(Quadratic(constant, linear, second), remainder, np.zeros(count))


class Expression:
    """`roots` are nodes of size 1, which must be defined on the whole box.

    Each way gives an enclosure for each of the `components`: a root's derivative, up to `order`. The ways in
    Arb give them in units of 2^unit. The ways in floats are for a unit of 1.

    Each component may have a piecewise function `added` to it, and pieces must then lie in its cells. If that
    `divides`, the sum is also divided by it.
    """

    def __init__(
        self, roots: Sequence[Node], frame: Frame, order: int, added: Piecewise | None = None, divides: bool = False
    ) -> None:
        self.added, self.divides = added, divides
        self.roots, self.frame, self.order, self.dimension = tuple(roots), frame, order, frame.dimension
        self.indices = multi_indices_up_to(order, frame.dimension)
        self.components = [(root, index) for root in self.roots for index in self.indices]

    @property
    def start(self) -> Pieces:
        """The largest pieces that it can be enclosed on."""
        return self.added.cells if self.added else Pieces.whole(self.dimension)

    @cached_property
    def terms(self) -> list[list[Term]]:
        """The terms of each root that depend on an input."""
        return [
            [Term(weight, node, self.frame) for weight, node in tree.terms_of(root) if node.axes] for root in self.roots
        ]

    @cached_property
    def has_surrogates(self) -> bool:
        """If it has, floats cannot evaluate it well, and `noise` may not be asked for."""
        return any(term.for_discs is not term.node for terms in self.terms for term in terms)

    def _components(self, algebra: Algebra[Value], inputs: Sequence[Value]) -> list[Value]:
        if not self.order:
            return algebra.evaluate_all(self.roots, inputs)
        return [value for root in self.roots for value in partials(algebra, root, inputs, self.indices).values()]

    def with_added(
        self, pieces: Pieces, enclosures: Iterable[Enclosure], at_points: bool = False, unit: int = 0
    ) -> Iterator[Enclosure]:
        """From enclosures of the roots alone, which is what each way below gives, those of the whole components."""
        for component, enclosure in enumerate(enclosures):
            if self.added is None:
                yield enclosure
                continue
            added = self.added.near(component, pieces) if at_points else self.added.on(component, pieces)
            total = enclosure + added.scaled(math.ldexp(1, -unit) if abs(unit) < _FLOAT_EXPONENT else math.nan)
            if self.divides:
                least, greatest, slack = added.extremes(2)
                total = total.scaled(*outward(least - slack, greatest + slack).reciprocal().middle_and_radius())
            yield total

    def by_intervals(self, pieces: Pieces) -> list[Enclosure]:
        """Constants, from interval arithmetic. It suits pieces that are points."""
        zeros, flat = np.zeros(len(pieces.half)), np.zeros(pieces.half.T.shape)
        found = []
        for value in self._components(FLOAT_INTERVALS, self.frame.boxes(pieces)):
            middle, radius = (each[0] + zeros for each in value.middle_and_radius())
            found.append(Enclosure(Quadratic(middle, flat, flat[:0]), radius, radius))
        return found

    def near(self, points: Pieces) -> list[Enclosure]:
        """The whole components, at points or within tiny half-widths of them."""
        return list(self.with_added(points, self.by_intervals(points), at_points=True))

    def by_forms(self, pieces: Pieces, quadratic: bool, blocks: int) -> tuple[list[Enclosure], list[Bend]]:
        """Polynomials of degree one or two. They need no analyticity, and stay cheap with many inputs."""
        walk = RealForms(self.frame, pieces, quadratic, affine_maps_before(self.roots, 1), blocks)
        return [_enclosure_of(form, pieces) for form in self._components(walk, walk.inputs)], walk.bends

    def polydiscs(self, pieces: Pieces, blocks: int, formulas_in_balls: bool) -> Polydiscs:
        walked = tuple(
            term.for_discs for terms in self.terms for term in terms if not (formulas_in_balls and term.is_formula)
        )
        walk = Discs(self.frame, pieces, tails.REACH, affine_maps_before(walked, 2), blocks)
        whole = not (formulas_in_balls or self.has_surrogates)
        walk.evaluate_all(self.roots if whole else walked, walk.inputs)

        def exponents(term: Term) -> Array:
            if formulas_in_balls and term.is_formula:
                own = self._formula_exponents(term.node, pieces)
            else:
                bent = walk.bent_part(term.for_discs)
                own = np.where(bent < np.inf, np.frexp(bent)[1], NO_BOUND)
            return np.where(own < NO_BOUND, own + np.int64(term.shift + term.weight_exponent), NO_BOUND)

        shape = -1, len(pieces.half)
        found = tuple(np.array(list(map(exponents, terms)), int).reshape(shape) for terms in self.terms)
        for each in found:
            each.flags.writeable = False  # A search reads them.
        return Polydiscs(pieces, walk, found)

    def _formula_exponents(self, formula: Node, pieces: Pieces) -> Array:
        """From Arb's rectangles, which hold the Bernstein ellipses and have no limit on their range."""
        exponents = np.full(len(pieces.half), NO_BOUND)
        with precision(self.frame.bits):
            rectangle = acb(arb(0, tails.REACH), arb(0, tails.REACH - 1 / 3))
            regions = self.frame.coordinates(pieces.centre.astype(object) + pieces.half.astype(object) * rectangle)
            for place, inputs in enumerate(regions.tolist()):
                try:
                    spread = COMPLEX_BALLS.evaluate(formula, inputs).rad()
                except UnboundedError:
                    continue
                if spread.is_finite():
                    exponent = -NO_BOUND if spread.is_zero() else magnitude(spread)
                    exponents[place] = max(-NO_BOUND, min(NO_BOUND, exponent))
        return exponents

    def noise(self, discs: Polydiscs, chosen: Array, blocks: int) -> Floats:
        """For each root, how far its float values may be from the true ones, on chosen pieces where it is analytic."""
        own = OwnRounding(lambda node: discs.walk.real_range(node, chosen), affine_maps_before(self.roots, 2), blocks)
        inputs = [within(errors[None]) for errors in self.frame.point_error(discs.pieces.take(chosen)).T]
        return np.array([moved.radius()[0] + np.zeros(len(chosen)) for moved in own.evaluate_all(self.roots, inputs)])

    def in_floats(self, pieces: Pieces, count: int, exponents: Array, noise: Floats) -> Iterator[Enclosure]:
        """Interpolates at `count` nodes along each axis, given the pieces' `Polydiscs.of_roots` and `noise`."""
        values = interpolation.float_values(self.roots, self.frame, pieces, count)
        for own_values, own_noise, own_exponents in zip(values, noise, exponents, strict=True):
            series, errors = transforms.coefficients(own_values)
            interpolant = Interpolant(pieces.half * self.frame.sides, series, errors, own_noise, own_exponents)
            yield from map(interpolant.enclosure, self.indices)

    def in_balls(self, discs: Polydiscs, place: int, count: int, bits: int, unit: int) -> Iterator[Enclosure]:
        """Interpolates one piece in Arb, with values within about 2^−bits.

        A term that is a formula, and is not analytic there, is left out and enclosed by intervals.
        """
        piece = discs.pieces.take(slice(place, place + 1))
        for root, terms, exponents in zip(self.roots, self.terms, discs.exponents, strict=True):
            kinked = (exponents[:, place] == NO_BOUND) & np.array([term.is_formula for term in terms], bool)
            apart = tree.combination((term.weight, term.node) for term, out in zip(terms, kinked, strict=True) if out)
            smooth = root - apart
            for term in terms:
                if term.cancellation:
                    quickest = term.cancellation.quickest(bits + max(0, term.weight_exponent))
                    smooth = tree.combination([(1, smooth), (-term.weight, term.node), (term.weight, quickest)])
            exponent = exponent_of_sum(exponents[~kinked, place : place + 1]) - unit
            with precision(self.frame.bits + lost_bits(smooth) + bits + _GUARD_BITS):
                ranges = self._ranges(apart, piece)
                # The middle of the range joins the series, since the two may cancel.
                series = interpolation.ball_series(smooth, self.frame, piece, count)
                series[self.indices[0]] += ranges[0].mid()
                ranges[0] -= ranges[0].mid()
                scaled = [each * arb((1, -unit)) for each in ranges]
            middles, errors = interpolation.as_floats(series, unit)
            interpolant = Interpolant(piece.half * self.frame.sides, middles, errors, np.zeros(1), exponent)
            for index, added in zip(self.indices, scaled, strict=True):
                check_time()
                yield _plus_range(interpolant.enclosure(index), added, index)

    def _ranges(self, formula: Node, piece: Pieces) -> list[arb]:
        """Balls that hold each derivative of a formula on one piece, kinks and all. They may be infinite."""
        if formula is tree.ZERO:
            return [arb(0)] * len(self.indices)
        try:
            found = partials(INTERVALS, formula, self.frame.intervals(piece), self.indices)
        except UnboundedError:
            return [arb(0, math.inf)] * len(self.indices)
        return [arb(value.low).union(arb(value.high)) for value in found.values()]


def _plus_range(enclosure: Enclosure, added: arb, index: MultiIndex) -> Enclosure:
    if added.is_zero():
        return enclosure
    assert isinstance(enclosure.polynomial, Chebyshev)
    series, constant_term = enclosure.polynomial.series.copy(), (0,) * (1 + len(index))
    series[constant_term] += float(added)
    rounding = 4 * UNIT * (abs(float(added)) + abs(series[constant_term]))
    return enclosure._replace(polynomial=Chebyshev(series)).widened(float_above(added.rad()) + rounding)
