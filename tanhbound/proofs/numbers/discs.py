"""Walks in forms: on a complex polydisc around each piece, and on the real piece itself."""

from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from tanhbound.arithmetic.arrays import Array, Floats
from tanhbound.arithmetic.elementary import SAFETY, TINY, UNIT
from tanhbound.graph.tree import Node
from tanhbound.proofs.numbers.affine_forms import LINEAR, QUADRATIC, ZEROS, AffineArithmetic, AffineForm, constant_form
from tanhbound.proofs.numbers.expansions import Expansion, expansion
from tanhbound.proofs.numbers.float_intervals import FLOAT_INTERVALS, around
from tanhbound.proofs.numbers.pieces import Frame, Pieces

_SLIGHT = 2.0**-10


class Range(NamedTuple):
    """A node's entries, at the real points of each piece, are within `radius` of `centre`."""

    centre: Floats
    radius: Floats

    def size(self) -> Floats:
        return np.abs(self.centre) + self.radius

    def times(self, other: Range) -> Range:
        radius = self.size() * (other.radius + 2 * UNIT * other.size()) + self.radius * np.abs(other.centre)
        return Range(self.centre * other.centre, radius * SAFETY + TINY)


class Bend(NamedTuple):
    """What a walk met at one function, for a search to judge which way to split."""

    node: Node
    slopes: Floats
    radius: Floats
    expansion: Expansion


class _Walk(AffineArithmetic):
    """Input i is its piece's centre, plus `reach` half-widths times ζ_i."""

    def __init__(self, frame: Frame, pieces: Pieces, reach: float, naming: frozenset[Node], most_blocks: int) -> None:
        super().__init__(self._function, naming, most_blocks)
        self.reach = reach
        self.bends: list[Bend] = []
        self._seen: dict[Node, AffineForm] = {}
        centres, errors = frame.points(pieces.centre).T, 2 * frame.point_error(pieces).T
        slopes = np.eye(frame.dimension)[:, :, None] * (reach * pieces.half * frame.sides).T
        self.inputs = [
            AffineForm(centres[[axis]], {LINEAR: slopes[:, [axis]]}, errors[[axis]]) for axis in range(frame.dimension)
        ]

    def _function(self, node: Node, operand: AffineForm) -> AffineForm:
        raise NotImplementedError

    def _note(self, node: Node, operand: AffineForm, radius: Floats, found: Expansion) -> None:
        if LINEAR in operand.terms:
            self.bends.append(Bend(node, operand.terms[LINEAR], radius, found))

    def step(self, node: Node, operands: list[AffineForm], inputs: Sequence[AffineForm]) -> AffineForm:
        form = super().step(node, operands, inputs) if node.axes else constant_form(node)
        # Only the LINEAR block is kept, to save memory. The spread still counts the others.
        linear = {LINEAR: form.terms[LINEAR]} if LINEAR in form.terms else {}
        self._seen[node] = AffineForm(form.centre, linear, form.rest, form.spread)
        return form

    def real_range(self, node: Node, chosen: Array | slice = slice(None)) -> Range:
        """Of a node that has been walked, on the chosen pieces. At real points, |ζ_i| ≤ 1/reach."""
        if not node.axes:
            constant = constant_form(node)
            return Range(constant.centre, constant.rest)
        form = self._seen[node]
        radius = form.radius()
        if self.reach > 1:
            radius = radius - form.block_size(LINEAR) * (1 - 1 / self.reach)
        return Range(*(each if each.shape[1] == 1 else each[:, chosen] for each in (form.centre, radius)))


class Discs(_Walk):
    """Where a node that has been walked is `analytic` on the polydisc, its form holds there."""

    def __init__(self, frame: Frame, pieces: Pieces, reach: float, naming: frozenset[Node], most_blocks: int) -> None:
        super().__init__(frame, pieces, reach, naming, most_blocks)
        self._everywhere = np.ones(len(pieces.half), bool)
        self._analytic: dict[Node, Array] = {}

    def analytic(self, node: Node) -> Array:
        return self._analytic.get(node, self._everywhere)

    def bent_part(self, node: Node) -> Floats:
        """How far a node of size 1 may be from an affine function of the inputs, on each polydisc."""
        form = self._seen[node]
        return np.where(self.analytic(node), (form.radius() - form.block_size(LINEAR))[0], np.inf)

    def step(self, node: Node, operands: list[AffineForm], inputs: Sequence[AffineForm]) -> AffineForm:
        for operand in node.operands:
            if operand in self._analytic:
                self._analytic[node] = self.analytic(node) & self._analytic[operand]
        return super().step(node, operands, inputs)

    def _function(self, node: Node, operand: AffineForm) -> AffineForm:
        radius = operand.radius()
        found = expansion(node, operand.centre, radius)
        self._note(node, operand, radius, found)
        value, slope, rest = found.value, found.slope, np.abs(found.curvature) * radius * radius + found.rest
        analytic = found.analytic & (rest < np.inf)
        if not analytic.all():
            self._analytic[node] = self.analytic(node) & analytic.all(axis=0)
            # These pieces are lost. Tame values let the walk go on to show what else stands in their way.
            value, slope, rest = np.where(analytic, value, 0), np.where(analytic, slope, 0), np.where(analytic, rest, 1)
        return operand.varying_part(slope, value, rest)


def _across_kink(node: Node, centre: Floats, radius: Floats, found: Expansion) -> Expansion:
    """Across 0, |centre + δ| − (centre + δ)·centre/radius lies between 0 and the gap (radius² − centre²)/radius."""
    even, odd = float(1 + node.numbers[1]) / 2, float(1 - node.numbers[1]) / 2
    across = ~found.analytic
    tilt = (centre / radius).clip(-1, 1)
    half_gap = (radius - centre * tilt) / 2
    value = odd * centre + even * (centre * tilt + half_gap)
    rest = even * np.abs(half_gap) + 16 * UNIT * radius + TINY
    return Expansion(
        np.where(across, value, found.value),
        np.where(across, odd + even * tilt, found.slope),
        ZEROS,
        np.where(across, rest, found.rest),
        np.ones((1, 1), bool),
        found.share,
    )


class RealForms(_Walk):
    """AffineArithmetic that hold at the real points of the pieces, whether or not the graph is analytic there.

    If `quadratic`, terms of second order are written out, so that only those of third order go into the rests.
    """

    def __init__(
        self, frame: Frame, pieces: Pieces, quadratic: bool, naming: frozenset[Node], most_blocks: int
    ) -> None:
        super().__init__(frame, pieces, 1, naming, most_blocks)
        for form in self.inputs if quadratic else ():
            form.terms[QUADRATIC] = np.zeros((frame.dimension * (frame.dimension + 1) // 2, 1, len(pieces.half)))

    def _function(self, node: Node, operand: AffineForm) -> AffineForm:
        radius = operand.radius()
        found = expansion(node, operand.centre, radius)
        self._note(node, operand, radius, found)
        if node.operation == "kink" and node.numbers[0] == 1:
            found = _across_kink(node, operand.centre, radius, found)
        value, slope, curvature, rest, usable, _ = found
        varying = (np.abs(slope) + np.abs(curvature) * radius) * radius
        if not (usable & (rest <= varying + _SLIGHT * np.abs(value))).all():
            # The plain range stands in where the expansion is no better than that.
            middle, half_width = FLOAT_INTERVALS.apply(node, around(operand.centre, radius)).middle_and_radius()
            usable = usable & ~(rest + np.abs(curvature) * radius * radius / 2 > half_width) & (rest < np.inf)
            value, rest = np.where(usable, value, middle), np.where(usable, rest, half_width)
            slope, curvature = np.where(usable, slope, 0), np.where(usable, curvature, 0)
            if node.operation == "atan":  # Its range holds even where nothing is known of its operand.
                terms = {key: np.where(usable, each, 0) for key, each in operand.terms.items()}
                operand = AffineForm(np.where(usable, operand.centre, 0), terms, np.where(usable, operand.rest, 0))
                radius = np.where(usable, radius, 0)
        if QUADRATIC in operand.terms:
            square = operand.varying_product(operand)
            shift = square.centre * curvature
            second = square.varying_part(curvature, shift).widened(2 * UNIT * np.abs(shift))
            return operand.varying_part(slope, value, rest) + second
        # δ² lies between 0 and radius².
        shift = curvature * (radius * radius / 2)
        return operand.varying_part(slope, value + shift, rest + np.abs(shift) + 2 * UNIT * np.abs(value))
