"""Finds a polynomial of given degrees whose residuals are small at a grid."""

from __future__ import annotations

import math
from collections.abc import Mapping, Sequence

import numpy as np

from tanhbound.arithmetic.arrays import Floats
from tanhbound.proofs.solutions.form import Row
from tanhbound.search.solutions.grids import Grid
from tanhbound.search.solutions.least_squares import Linearised, Solver, squared_size

# Points for each coefficient along an axis.
DENSITY = 1.3
_NEWTON_STEPS, _HALVINGS = 30, 10
# Newton's steps end once one leaves more than this share of the squared residual.
_STALLED = 0.95
# How much a condition counts, against the equation, beyond its effect on the solution.
_CONDITION_WEIGHT = 0.4
# Where a condition's coefficients nearly vanish, it is scaled as if they were this share of their mean.
_LEAST_SCALE = 0.05
_TAIL_PARTS = 8
# It makes up for the sine of π/4, halfway across the box.
_MIDWAY = math.sqrt(2)


def kind_of(row: Row) -> str:
    return "equation" if row.face is None else "flux" if row.leading else "value"


def units_of(grid: Grid, rows: Sequence[Row], centre: Floats) -> list[Floats]:
    """Factors that make each row's residual about as large as the error that it stands for."""
    found = []
    for row, slopes in zip(rows, Linearised(grid, rows, centre).slopes, strict=True):
        size = np.sum([abs(slope) / np.prod(np.power(grid.halves, index)) for index, slope in slopes.items()], axis=0)
        mean = size.mean() or 1.0
        found.append(1 / np.fmax(size, mean * _LEAST_SCALE) if row.face else np.full(size.shape, 1 / mean))
    return found


class Collocation:
    """`centre` holds the coefficients, and `offsets` what each row's residual should be.

    `effects` guesses, for each kind of row, how far a unit residual moves the solution.
    """

    def __init__(self, grid: Grid, rows: Sequence[Row], centre: Floats, effects: Mapping[str, float]) -> None:
        self.grid, self.rows, self.centre = grid, rows, centre
        self.offsets = [np.zeros(1)] * len(rows)
        self.units = units_of(grid, rows, centre)
        self.weights = [
            unit * effects.get(kind_of(row), 1) * self._emphasis(row)
            for row, unit in zip(rows, self.units, strict=True)
        ]

    def _emphasis(self, row: Row) -> Floats:
        """Near a face whose values are given, the equation's residual has little effect on the solution."""
        points = self.grid.points
        if row.face:
            return np.array(math.sqrt(points[row.face.axis]) * _CONDITION_WEIGHT)
        emphasis, places = np.ones(points), np.indices(points)
        for axis, sign in (each.face for each in self.rows if each.face and not each.leading):
            steps = points[axis] - places[axis] if sign > 0 else places[axis] + 1
            emphasis *= np.sin(steps * (math.pi / 2 / points[axis])) * _MIDWAY
        return emphasis

    def _misfits(self, coefficients: Floats) -> list[Floats]:
        parts = zip(self.offsets, self.grid.residuals(coefficients, self.rows), self.weights, strict=True)
        return [(offset - residual) * weight for offset, residual, weight in parts]

    def linearised(self) -> Linearised:
        return Linearised(self.grid, self.rows, self.centre, self.weights)

    def _step(self, change: Floats, size: float) -> float:
        """Takes as much of the change as helps, and returns the new squared residual."""
        for _ in range(_HALVINGS):
            if (smaller := squared_size(self._misfits(self.centre + change))) < size:
                self.centre = self.centre + change
                return smaller
            change = change / 2
        return size

    def solve(self, enough: float = 0) -> Solver:
        """By Gauss and Newton's method, until the squared residual stalls or is the share `enough` of the first.

        One factorisation serves for as long as its conjugate gradients converge quickly.
        """
        size = first = squared_size(self._misfits(self.centre))
        solver, is_affine = Solver(self.linearised()), all(row.is_affine for row in self.rows)
        for _ in range(_NEWTON_STEPS):
            linear = self.linearised()
            if solver.is_stale and not is_affine:
                solver.factorise(linear)
            before, size = size, self._step(solver.solve(linear, self._misfits(self.centre)), size)
            if not enough * first < size < _STALLED * before:
                break
        return solver

    def tails(self, coefficients: Floats) -> tuple[float, Floats]:
        """The share of the highest degrees in a series, and for each axis a mean of their size and their residual."""
        linear, sizes, residuals = self.linearised(), [], []
        for degrees, count in zip(np.indices(coefficients.shape), coefficients.shape, strict=True):
            tail = coefficients * (degrees >= count - max(2, count // _TAIL_PARTS))
            sizes.append(np.abs(tail).sum())
            residuals.append(math.sqrt(squared_size(linear.image(tail))))
        return np.max(sizes) / (np.abs(coefficients).sum() or 1), np.sqrt(sizes) * np.sqrt(residuals)
