"""Finds where two faces' values disagree. No solution is then continuous, and a bound on all of them is empty."""

from __future__ import annotations

from fractions import Fraction
from itertools import combinations, product

from tanhbound.arithmetic.balls import precision
from tanhbound.errors import NoBoundError
from tanhbound.graph import tree
from tanhbound.graph.balls import BALLS
from tanhbound.graph.tree import Node
from tanhbound.problem.box import Axis
from tanhbound.proofs.numbers.pieces import Frame
from tanhbound.proofs.solutions.form import NormalForm, Row, face_text

# Where along an edge the values are compared.
_SHARES = tuple(Fraction(each, 97) for each in (0, 11, 29, 48, 71, 89, 97))


def _places(axis: Axis, signs: list[int]) -> list[Node]:
    """The end that a face picks, or else a few points of the axis."""
    if signs:
        return [(axis.high if signs[0] > 0 else axis.low).node]
    return [tree.combination([(1 - share, axis.low.node), (share, axis.high.node)]) for share in _SHARES]


def _gap(form: NormalForm, pair: tuple[Row, Row]) -> float:
    """The largest difference that is sure, between the values that two conditions give where their faces meet."""
    faces, gaps = [row.face for row in pair if row.face], [0.0]
    lines = [_places(axis, [face.sign for face in faces if face.axis == own]) for own, axis in enumerate(form.box.axes)]
    for point in product(*lines):
        values = []
        for row, face in zip(pair, faces, strict=True):
            inputs = BALLS.evaluate_all([*point[: face.axis], *point[face.axis + 1 :], tree.ZERO], ())
            constant, slope = BALLS.evaluate_all([row.root, row.slope(row.orders[0])], inputs)
            values.append(constant / slope)
        if (difference := values[0] - values[1]).is_finite():
            gaps.append(float(difference.abs_lower()))
    return max(gaps)


def check_corners(form: NormalForm) -> None:
    valued = [(row, row.face) for row in form.rows if row.face and not row.leading]
    with precision(Frame(form.box).bits):
        for (first, one), (second, other) in combinations(valued, 2):
            if one.axis != other.axis and (gap := _gap(form, (first, second))):
                raise NoBoundError(
                    f"the data jump by about {gap:.2g} where {face_text(one, form.box)} meets "
                    f"{face_text(other, form.box)}, so there is no classical solution"
                )
