"""Finds where two faces' values disagree. No solution is then continuous, so the bound must say what it is about."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from contextlib import suppress
from fractions import Fraction
from itertools import combinations, islice, product

from tanhbound import limits
from tanhbound.arithmetic.balls import exact_real, precision
from tanhbound.arithmetic.real import Real
from tanhbound.graph import tree
from tanhbound.graph.balls import BALLS
from tanhbound.graph.rewriting import substituted
from tanhbound.graph.tree import Node
from tanhbound.problem.box import Axis, Box
from tanhbound.problem.equations import Equations
from tanhbound.proofs.solutions.monotonicity import slope_along
from tanhbound.proofs.solutions.rows import Row, given_value

# Where along an edge the values are compared.
_SHARES = tuple(Fraction(each, 97) for each in (0, 11, 29, 48, 71, 89, 97))


# Enough to see the least number that can be typed.
_BITS = 4 * limits.DECIMAL_EXPONENT


def _places(axis: Axis, signs: list[int]) -> list[Node]:
    """The end that a face picks, or else a few points of the axis."""
    if signs:
        return [(axis.high if signs[0] > 0 else axis.low).node]
    return [tree.combination([(1 - share, axis.low.node), (share, axis.high.node)]) for share in _SHARES]


def surely_differ(first: Node, second: Node) -> bool:
    """Of two constants, as far as very many bits show."""
    with precision(_BITS):
        return bool(abs(BALLS.evaluate(first - second, ())) > 0)


def values_differ(box: Box, pair: Sequence[Row]) -> bool:
    """Whether the values that two conditions give are seen to differ where their faces meet."""
    faces = [row.face for row in pair if row.face]
    lines = [_places(axis, [face.sign for face in faces if face.axis == own]) for own, axis in enumerate(box.axes)]
    for point in product(*lines):
        given = zip(pair, faces, strict=True)
        with suppress(ZeroDivisionError):
            if surely_differ(
                *(substituted(given_value(row), point[: face.axis] + point[face.axis + 1 :]) for row, face in given)
            ):
                return True
    return False


def data_disagree(box: Box, rows: Sequence[Row]) -> bool:
    valued = [(row, row.face.axis) for row in rows if row.face and not row.leading and len(row.orders) == 1]
    pairs = ((first, second) for (first, one), (second, other) in combinations(valued, 2) if one != other)
    return any(values_differ(box, pair) for pair in pairs if pair[0].own == pair[1].own)


def _meeting_points(first: Box, second: Box) -> Iterator[tuple[Node, ...]]:
    lines = []
    for pair in zip(first.inputs, second.inputs, strict=True):
        if len(fixed := {axis.low.node for axis in pair if axis.fixed}) > 1:
            return
        lines.append(list(fixed) or _places(pair[0], []))
    yield from islice(product(*lines), len(_SHARES) ** 2)


def least_residual(equations: Equations) -> tuple[Real, str] | None:
    """Where two conditions on one unknown meet and disagree: the least that the larger residual can be, and why.

    If they are a U + b and c U + d, that is |ad − bc|/(|a| + |c|).
    """
    count, found = len(equations.box.inputs), []
    pieces = [
        (each, piece) for each in equations.conditions for piece in each.pieces if not piece.place.box.band.is_cut
    ]
    for (one, first), (other, second) in combinations(pieces, 2):
        pair = first.equation, second.equation
        slopes = [slope_along(each.root, count) for each in pair]
        is_alike = pair[0].unknowns == pair[1].unknowns and len(pair[0].unknowns) == 1 and not pair[0].unknowns[0].at
        if is_alike and not any(count in each.axes for each in slopes):
            for point in _meeting_points(first.place.box, second.place.box):
                with precision(_BITS), suppress(ZeroDivisionError):
                    inputs = BALLS.evaluate_all([*point, tree.ZERO], ())
                    a, c, b, d = BALLS.evaluate_all([*slopes, *(each.root for each in pair)], inputs)
                    if (least := abs(a * d - b * c) / (abs(a) + abs(c))) > 0:
                        found.append(
                            (
                                least.lower(),
                                f"{one.text} at {one.where} and {other.text} at {other.where} disagree where they meet",
                            )
                        )
    return max(
        ((exact_real(least), cause) for least, cause in found), key=lambda each: each[0].log_estimate(), default=None
    )
