"""The error e = f − network, enclosed at points, on boxes and at the nodes of pieces."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from functools import cached_property
from itertools import product

import numpy as np
from flint import acb, arb

from tanhbound.analysis.complex_balls import COMPLEX_BALLS
from tanhbound.analysis.intervals import INTERVALS, Interval, UnboundedError
from tanhbound.certificates.cancellation import DiscModel
from tanhbound.certificates.models import Model
from tanhbound.deadlines import check_deadline
from tanhbound.formulas.arrays import Array, Floats
from tanhbound.formulas.balls import BALLS, magnitude, precision, rational
from tanhbound.formulas.derivatives import partials
from tanhbound.networks.network import Network
from tanhbound.problem.formula import FormulaTarget
from tanhbound.proofs import chebyshev
from tanhbound.proofs.elementary import SAFETY, UNIT
from tanhbound.proofs.float_intervals import FLOAT_INTERVALS, FloatInterval, around
from tanhbound.proofs.pieces import Frame, Pieces
from tanhbound.theory.counts import MultiIndex, multi_indices_up_to

NO_BOUND = 2**30
_BALL_CHUNK = 40_000


class ErrorFunction:
    """The network has one output and no sigmoid."""

    def __init__(self, network: Network, target: FormulaTarget, order: int) -> None:
        self.target, self.order, self.frame = target, order, Frame(target.box)
        self.dimension = target.box.dimension
        self.indices = multi_indices_up_to(order, self.dimension)
        self.model = Model(network, self.frame.free)
        self._evaluators: dict[int, tuple[int, Callable[[Array], Array]]] = {}

    @cached_property
    def discs(self) -> DiscModel:
        return DiscModel(self.model, self.frame)

    def bits_for(self, accuracy_exponent: int) -> int:
        """A precision at which values should be within 2^accuracy_exponent."""
        return 64 * -(-(self.target.bits - 64 + self.model.amplification_bits + max(0, -accuracy_exponent)) // 64)

    def formula_on_boxes(self, boxes: FloatInterval, indices: Sequence[MultiIndex]) -> dict[MultiIndex, FloatInterval]:
        return partials(FLOAT_INTERVALS, self.target.root, self.frame.columns(boxes), indices)

    def on_boxes(self, pieces: Pieces, indices: Sequence[MultiIndex]) -> dict[MultiIndex, FloatInterval]:
        boxes, zeros = self.frame.boxes(pieces), np.zeros(len(pieces.half))
        formula, network = self.formula_on_boxes(boxes, indices), self.model.interval_partials(boxes, indices)
        errors = {index: value + -network[index] if index in network else value for index, value in formula.items()}
        return {index: FloatInterval(value.low + zeros, value.high + zeros) for index, value in errors.items()}

    def at_points(self, points: Array, indices: Sequence[MultiIndex] | None = None) -> Array:
        """Balls for each index (rows) at each row of balls for the free inputs (columns)."""
        indices = indices or self.indices
        network = self.model.ball_partials(self.frame.with_fixed(points), indices)
        formula = np.array(
            [list(partials(BALLS, self.target.root, list(point), indices).values()) for point in points], object
        ).T
        return np.array([own - network.get(index, 0) for index, own in zip(indices, formula, strict=True)], object)

    def at_unit_points(self, unit_points: Floats) -> Array:
        return self.at_points(self.frame.coordinates(unit_points.astype(object)))

    def formula_spread_exponents(self, pieces: Pieces) -> Array:
        """For each piece an n such that f is analytic on its polydisc and within 2^n of a constant, or NO_BOUND."""
        exponents = np.full(len(pieces.half), NO_BOUND)
        with precision(self.target.bits):
            frames = [(arb(low), arb(high - low)) for low, high in self.target.cell]
            square = acb(arb(0, chebyshev.REACH), arb(0, chebyshev.REACH - 1 / 3))
            for place, (centres, halves) in enumerate(zip(pieces.centre.tolist(), pieces.half.tolist(), strict=True)):
                inputs = [
                    start + side * (centre + half * square)
                    for (start, side), centre, half in zip(frames, centres, halves, strict=True)
                ]
                try:
                    spread = COMPLEX_BALLS.evaluate(self.target.root, inputs).rad()
                except UnboundedError:
                    continue
                if spread.is_finite():
                    exponents[place] = (
                        -NO_BOUND if spread.is_zero() else max(-NO_BOUND, min(NO_BOUND, magnitude(spread)))
                    )
        return exponents

    def formula_ranges(self, piece: Pieces, bits: int) -> dict[MultiIndex, arb]:
        """Balls that hold each derivative of f on one piece, kinks and all. They may be infinite."""
        ends = [
            Interval(*(rational(self.frame.exact_coordinate(axis, centre + side * half)) for side in (-1, 1)))
            for axis, (centre, half) in enumerate(zip(piece.centre[0].tolist(), piece.half[0].tolist(), strict=True))
        ]
        with precision(self.target.bits + bits):
            try:
                found = partials(INTERVALS, self.target.root, ends, self.indices)
            except UnboundedError:
                return dict.fromkeys(self.indices, arb.nan())
            return {index: arb(value.low).union(arb(value.high)) for index, value in found.items()}

    def at_nodes(self, pieces: Pieces, count: int) -> tuple[Floats, Floats]:
        """Float values on each piece's tensor grid, and the most by which the formula's part of them errs."""
        frame, dimension = self.frame, self.dimension
        shape = (len(pieces.half), *(count,) * dimension)
        units = pieces.centre[:, :, None] + pieces.half[:, :, None] * chebyshev.nodes(count)
        points, slip, columns = np.empty((*shape, len(frame.start))), frame.slip(pieces), []
        points[...] = frame.start
        for axis, place in enumerate(frame.free):
            line = (frame.start[place] + units[:, axis] * frame.sides[axis]).reshape(
                -1, *(count if each == axis else 1 for each in range(dimension))
            )
            points[..., place] = line
            columns.append(around(line, slip[:, place].reshape(-1, *(1,) * dimension)))
        middle, radius = FLOAT_INTERVALS.evaluate(self.target.root, columns).middle_and_radius()
        values = middle - self.model.values(points.reshape(-1, len(frame.start))).reshape(shape)
        noise = (radius + np.abs(values) * (2 * UNIT)).reshape(len(values), -1).max(axis=1)
        return values, noise * SAFETY

    def _evaluator(self, bits: int) -> tuple[int, Callable[[Array], Array]]:
        """A precision, and a map from rows of points of the unit cube to the network's values within about 2^−bits."""
        if bits not in self._evaluators:
            zero = self.indices[:1]
            if self.discs.expansion and (quick := self.discs.expansion.evaluator(bits)):
                self._evaluators[bits] = max(quick[0], self.target.bits + bits), lambda units: quick[1](2 * units - 1)
            else:
                self._evaluators[bits] = (
                    self.bits_for(-bits),
                    lambda units: self.model.ball_partials(self.frame.with_fixed(self.frame.coordinates(units)), zero)[
                        zero[0]
                    ],
                )
        return self._evaluators[bits]

    def ball_series(self, piece: Pieces, count: int, bits: int, deadline: float, level: arb | None) -> Array:
        """The Chebyshev coefficients on one piece, as balls of radius about 2^−bits. A `level` stands in for f."""
        working_bits, network = self._evaluator(-(-bits // 32) * 32)
        with precision(working_bits):
            lines = piece.centre.T.astype(object) + piece.half.T.astype(object) * chebyshev.ball_nodes(count)
            units, values, rows = (
                np.array(list(product(*lines)), object),
                [],
                max(1, _BALL_CHUNK // (self.model.neurons + 10)),
            )
            for first in range(0, len(units), rows):
                check_deadline(deadline)
                chunk = units[first : first + rows]
                points = self.frame.coordinates(chunk).tolist() if level is None else []
                formula = np.array([BALLS.evaluate(self.target.root, point) for point in points], object)
                values.append((formula if level is None else level) - network(chunk))
            return chebyshev.ball_coefficients(np.concatenate(values).reshape((count,) * self.dimension))
