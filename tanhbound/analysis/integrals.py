"""Encloses the mean of a formula, and of its square, over a box.

Parts that share no variable are independent, so sums and products of them need only their own means.
"""

from __future__ import annotations

import math
from collections.abc import Iterable, Sequence
from contextlib import suppress
from typing import NamedTuple

from flint import arb, ctx, fmpq

from tanhbound.analysis.extremes import sample_places
from tanhbound.analysis.interpolation import Interpolator
from tanhbound.analysis.intervals import INTERVALS, Interval, UnboundedError, ball_square
from tanhbound.analysis.moduli import ellipse_moduli
from tanhbound.analysis.ranges import Cell, halves, intervals, kinks
from tanhbound.analysis.subdivision import Subdivision
from tanhbound.arithmetic.arrays import elementwise
from tanhbound.arithmetic.balls import ball
from tanhbound.graph import tree
from tanhbound.graph.balls import BALLS
from tanhbound.graph.primitives import function
from tanhbound.graph.tree import Node
from tanhbound.polynomials.means import ball_means
from tanhbound.polynomials.series import ChebyshevSeries

# The budget counts evaluations of one node.
_BUDGET = 12_000
_MOST_SERIES_AXES, _LONGEST_SERIES = 4, 600
_SHRINKINGS = 40
# A series will do once it pins the mean square to one part in this many.
_SHARP_PARTS = 100


class Moments(NamedTuple):
    """Balls that hold the mean of a function and the mean of its square. They may be infinite."""

    mean: arb
    square: arb


def _independent(parts: Iterable[Node]) -> list[list[Node]]:
    """Groups of which no two share a variable."""
    groups: list[list[Node]] = []
    for part in parts:
        joined = [group for group in groups if any(part.axes & member.axes for member in group)]
        groups = [*(group for group in groups if group not in joined), [part, *(m for group in joined for m in group)]]
    return groups


def _terms(node: Node) -> list[Node]:
    if node.operation != "sum":
        return [node]
    return [tree.number(node.numbers[0]), *map(tree.scaled, node.numbers[1:], node.operands)]


def _summands(node: Node) -> list[Node]:
    """Independent parts whose sum is the node."""
    return [tree.combination((1, term) for term in group) for group in _independent(_terms(node))]


def _factors(node: Node) -> list[Node]:
    """Independent parts whose product is the node."""
    found: list[Node] = []
    for factor in node.operands if node.operation == "product" else [node]:
        if factor.operation == "exp":
            found += [function("exp", part) for part in _summands(factor.operands[0])]
        else:
            found.append(factor)
    return [tree.product(group) for group in _independent(found)]


def _varying(parts: Sequence[Node]) -> int:
    return sum(1 for part in parts if part.axes)


def _by_series(series: ChebyshevSeries) -> Moments:
    mean, size = ball_means(elementwise(arb.mid)(series.coefficients))
    distance = arb(0, ball(series.error(series.full_order)).upper())
    return Moments(mean + distance, ball_square(size + distance))


def _share(piece: Cell, cell: Cell) -> arb:
    return arb(math.prod((high - low) / (last - first) for (low, high), (first, last) in zip(piece, cell, strict=True)))


def _on_piece(value: Interval, share: arb) -> Moments:
    square = (value.smallest_size() ** 2).union(value.largest_size() ** 2)
    return Moments(arb(value.low).union(arb(value.high)) * share, square * share)


def _by_pieces(root: Node, cell: Cell) -> Moments:
    """Splits the piece whose square is least certain."""

    def examine(piece: Cell) -> Moments:
        try:
            return _on_piece(INTERVALS.evaluate(root, intervals(piece)), _share(piece, cell))
        except UnboundedError:
            return Moments(arb(0, math.inf), arb(0, math.inf))

    cover = Subdivision([cell], examine, [lambda found: found.square.rad()])
    for _ in range(_BUDGET // (2 * len(tree.in_order(root)))):
        worst, _ = cover.worst()
        cover.split(halves(worst, cell, root.axes))
    pieces = cover.findings()
    return Moments(sum((each.mean for each in pieces), arb(0)), sum((each.square for each in pieces), arb(0)))


def _around_a_point(root: Node, cell: Cell) -> arb:
    """At most the mean square: what one box around a large value holds. It serves where pieces are too many."""
    place = max(sample_places(cell), key=lambda point: BALLS.evaluate(root, list(map(arb, point))).abs_lower())
    best = arb(0)
    for step in range(1, _SHRINKINGS):
        kept = fmpq(3, 4) ** step
        shrunk = [
            (at + (low - at) * kept, at + (high - at) * kept) for at, (low, high) in zip(place, cell, strict=True)
        ]
        piece = tuple(shrunk[axis] if axis in root.axes else ends for axis, ends in enumerate(cell))
        with suppress(UnboundedError):
            least = INTERVALS.evaluate(root, intervals(piece)).smallest_size()
            best = max(best, (least**2 * _share(piece, cell)).lower())
    return best


class Integrator:
    """Works at Arb's current precision, on formulas that are proved to be defined, with their kinks resolved."""

    def __init__(self, cell: Cell) -> None:
        self.cell = cell
        self._known: dict[Node, Moments] = {}

    def least_mean_square(self, root: Node) -> arb:
        """An exact lower bound, which is positive wherever a sampled value is clearly not zero."""
        square = self.moments(root).square
        least = max(arb(0), square.lower()) if square.is_finite() else arb(0)
        return least if square.rad() < least else max(least, _around_a_point(root, self.cell))

    def moments(self, root: Node) -> Moments:
        if root not in self._known:
            self._known[root] = self._by_structure(root) or self._by_quadrature(root)
        return self._known[root]

    def _by_structure(self, root: Node) -> Moments | None:
        if not root.axes:
            value = BALLS.evaluate(root, ())
            return Moments(value, value * value)
        if root.operation == "sum" and len(root.operands) == 1:
            shift, scale = map(ball, root.numbers)
            mean, square = self.moments(root.operands[0])
            return Moments(scale * mean + shift, scale * scale * square + 2 * scale * shift * mean + shift * shift)
        if _varying(parts := _summands(root)) > 1:
            mean = square = arb(0)
            for part in map(self.moments, parts):
                mean, square = mean + part.mean, square + 2 * mean * part.mean + part.square
            return Moments(mean, square)
        if _varying(parts := _factors(root)) > 1:
            means, squares = zip(*map(self.moments, parts), strict=True)
            return Moments(math.prod(means, start=arb(1)), math.prod(squares, start=arb(1)))
        return None

    def _by_quadrature(self, root: Node) -> Moments:
        found = {}
        if len(root.axes) <= _MOST_SERIES_AXES and not kinks(root):
            found = ellipse_moduli(root, self.cell, quick=True)
        for series in Interpolator(root, self.cell, 0, found, ctx.prec).ladder() if found else ():
            if len(series.coefficients) > _LONGEST_SERIES:
                break
            moments = _by_series(series)
            if moments.square.rad() * _SHARP_PARTS < moments.square:
                return moments
        return _by_pieces(root, self.cell)
