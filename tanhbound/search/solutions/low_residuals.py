"""Finds polynomials of a low total degree whose residuals are small."""

from __future__ import annotations

import math
from collections.abc import Iterator, Sequence

import numpy as np

from tanhbound.arithmetic.arrays import Floats
from tanhbound.arithmetic.elementary import TINY, float_work
from tanhbound.arithmetic.integers import first_true, last_true
from tanhbound.arithmetic.spread import spread_points
from tanhbound.polynomials.operations import padded
from tanhbound.problem.box import Box
from tanhbound.problem.equations import Equations
from tanhbound.problem.norms import Norm
from tanhbound.problem.unknowns import Equation
from tanhbound.proofs.errors.straddling import spots_near
from tanhbound.proofs.numbers.float_values import FLOAT_VALUES
from tanhbound.proofs.numbers.pieces import Frame
from tanhbound.search.solutions.scattered import Sampled, TrialTerms, collocated
from tanhbound.theory.counts import monomial_count

MOST_COEFFICIENTS, _MOST_ORDER = 2_700, 400
_POINTS_FOR_A_TERM, _CHECKED = 3, 2
_FIRST_ORDER, _GROWTH = 5, 1.3
# For the largest size, points are weighted by their residuals this many times, as Lawson does, while that is cheap.
_LAWSON_ROUNDS, _CHEAP_COEFFICIENTS = 6, 700
# A search ends after so many orders that each leave more than this share of the best.
_IDLE_ORDERS, _STALLED = 3, 0.9
# Until a solution's waves are resolved nothing is gained, so low orders count only once this share is reached.
_PATIENT_ORDER, _SHAPED = 30, 1e-3


class LowResiduals:
    def __init__(self, equations: Equations, norm: Norm, outputs: int) -> None:
        self._box, self._rows, self._norm, self._outputs = equations.box, equations.rows(), norm, outputs
        self._found: dict[int, tuple[float, Floats]] = {}
        room = MOST_COEFFICIENTS // outputs
        self.most_order = last_true(
            lambda order: monomial_count(order - 1, self._box.dimension + 1) <= room, 1, _MOST_ORDER
        )

    def _sampled(self, box: Box, equation: Equation, count: int) -> Sampled:
        frame = Frame(box)
        if box.curve:
            units = spots_near(frame, spread_points(count, box.dimension)).centre
        else:
            units = frame.spread(count) if box.dimension else np.zeros((1, 0))
        known, unknowns = list(frame.points(units).T[:, None]), []
        free = list(map(self._box.inputs.index, self._box.axes))
        for output, orders, at in equation.unknowns:
            nodes = [dict(at).get(axis, box.input_nodes()[axis]) for axis in free]
            points = np.column_stack(
                [np.broadcast_to(each[0], len(units)) for each in FLOAT_VALUES.evaluate_all(nodes, known)]
            )
            unknowns.append((output, tuple(orders[axis] for axis in free), points))
        found = Sampled(equation.root, known, unknowns)
        found.weights /= math.sqrt(len(units) or 1) if self._norm == "max" else 1
        if self._norm != "max" and len(units):  # The points crowd toward the faces.
            shares = np.sqrt(units * (1 - units) + 1 / count).prod(axis=1)
            found.weights = np.sqrt(shares / shares.sum() * float(frame.volume()))
        return found

    def _samples(self, order: int, density: int) -> list[list[Sampled]]:
        def count(box: Box) -> int:
            dimension = box.dimension - (box.curve is not None)
            spare = 1 if dimension == self._box.dimension > 1 else 2
            return density * _POINTS_FOR_A_TERM * spare * monomial_count(order + 2, dimension + 1)

        return [[self._sampled(box, equation, count(box)) for box, equation in row] for row in self._rows]

    def _figure(self, rows: Sequence[Sequence[Sampled]], terms: TrialTerms, coefficients: Floats) -> float:
        figures = []
        for row in rows:
            residuals = [
                each.linearised(terms, coefficients)[0] / (each.weights if self._norm == "max" else 1) for each in row
            ]
            figures.append(np.linalg.norm(np.concatenate(residuals), np.inf if self._norm == "max" else 2))
        return float(np.nan_to_num(np.max(figures), nan=math.inf))

    def _start(self, order: int, count: int) -> Floats:
        """The terms come lowest first, so those of the nearest order serve as they are."""
        if not self._found:
            return np.eye(1, count).repeat(self._outputs, axis=0) / 2
        nearest = min(self._found, key=lambda each: (each < order, abs(each - order)))
        return padded(self._found[nearest][1][:, :count], [count])

    def _fit(self, order: int) -> tuple[float, Floats]:
        terms, checks = TrialTerms(self._box, order - 1), self._samples(order, _CHECKED)
        samples = [each for row in self._samples(order, 1) for each in row]
        trials = [collocated(samples, terms, self._start(order, terms.count))]
        for _ in range(_LAWSON_ROUNDS if self._norm == "max" and trials[0].size <= _CHEAP_COEFFICIENTS else 0):
            sizes = [abs(each.linearised(terms, trials[-1])[0]) / each.weights for each in samples]
            worst = max(each.max(initial=TINY) for each in sizes)
            for each, size in zip(samples, sizes, strict=True):
                each.weights = each.weights * np.sqrt(np.nan_to_num(size / worst) + 0.05)
            trials.append(collocated(samples, terms, trials[-1], 2))
        return min(((self._figure(checks, terms, each), each) for each in trials), key=lambda each: each[0])

    def guess(self, order: int) -> float:
        """About the figure that is reached with degrees below this order."""
        if order not in self._found:
            with float_work():
                self._found[order] = self._fit(order)
        return self._found[order][0]

    def series(self, order: int) -> list[Floats]:
        self.guess(order)
        return [TrialTerms(self._box, order - 1).expanded(each).series for each in self._found[order][1]]

    def ladder(self, top: int) -> Iterator[int]:
        """Rising orders up to the top, while they help. Each starts from the last."""
        order, best, idle, top = _FIRST_ORDER, math.inf, 0, min(top, self.most_order)
        while idle < _IDLE_ORDERS:
            is_unshaped = order < _PATIENT_ORDER and best > _SHAPED * self.guess(min(_FIRST_ORDER, top))
            idle = 0 if is_unshaped or self.guess(min(order, top)) < _STALLED * best else idle + 1
            best = min(best, self.guess(min(order, top)))
            yield min(order, top)
            if order >= top:
                return
            order = math.ceil(order * _GROWTH)

    def least_order(self, figure: float) -> int | None:
        """About the least that seems to reach the figure."""
        low = 0
        for order in self.ladder(self.most_order):
            if self.guess(order) < figure:
                return first_true(lambda each: self.guess(each) < figure, low + 1, order)
            low = order
        return None

    @property
    def best_order(self) -> int:
        return min(self._found, key=self.guess)
