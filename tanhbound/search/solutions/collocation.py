"""Finds polynomials on a mesh whose residuals are small at a grid."""

from __future__ import annotations

import math
from collections.abc import Sequence

import numpy as np

from tanhbound.arithmetic.arrays import Floats
from tanhbound.graph import tree
from tanhbound.proofs.solutions.rows import NormalForm, Row, float_spans
from tanhbound.search.solutions.grids import Grid
from tanhbound.search.solutions.least_squares import Linearised, Solver, squared_size
from tanhbound.search.solutions.meshes import Mesh, OnMesh, in_each_cell

# Points for each coefficient along an axis.
DENSITY = 1.3
_NEWTON_STEPS, _HALVINGS = 30, 10
# Newton's steps end once one leaves more than this share of the squared residual.
_STALLED = 0.8
# A step is solved for until it would leave this share.
_STEP_SHARE = 1e-10
# How much a condition counts, against the equation, beyond its effect on the solution.
_CONDITION_WEIGHT = 0.4
# Where a condition's coefficients nearly vanish, it is scaled as if they were this share of their mean.
_LEAST_SCALE = 0.05


def gives_a_value(row: Row) -> bool:
    return row.face is not None and not row.leading and len(row.orders) == 1


def units_of(grid: Grid, rows: Sequence[Row], centre: Floats) -> list[Floats]:
    """Factors that make each row's residual about as large as the error that it stands for."""
    found, halves = [], np.divide(grid.sides, 2)
    for row, slopes in zip(rows, Linearised(grid, rows, centre).slopes, strict=True):
        own = ((slope, index) for (unknown, index), slope in slopes.items() if unknown == row.own)
        size = np.sum([abs(slope) / np.prod(np.power(halves, index)) for slope, index in own], axis=0)
        mean = size.mean() or 1.0
        found.append(1 / np.fmax(size, mean * _LEAST_SCALE) if row.face else np.full(size.shape, 1 / mean))
    return found


class Collocation:
    """`centre` holds the coefficients. After an `earlier` slab, each unknown starts from where that one ended."""

    def __init__(self, form: NormalForm, mesh: Mesh, guess: Floats, earlier: OnMesh | None) -> None:
        self.form, self.grid, self.centre = form, Grid(float_spans(form.box), mesh, DENSITY), mesh.joined(guess)
        self.rows, self._earlier = [row for row in form.rows if not row.is_outflow], earlier
        for place, row in enumerate(self.rows):
            if self._is_carried(row):
                self.rows[place] = row._replace(equation=row.equation._replace(root=tree.variable(row.box.dimension)))
        self.units = units_of(self.grid, self.rows, self.centre)
        self.weights = [unit * self._emphasis(row) for row, unit in zip(self.rows, self.units, strict=True)]
        self._offsets = self.carried(earlier, self.grid)

    def _is_carried(self, row: Row) -> bool:
        return self._earlier is not None and row.face == self.form.start

    def carried(self, functions: OnMesh | None, grid: Grid) -> list[Floats]:
        """For each row that is carried over, the values at which these functions ended, and for any other 0."""
        if functions is None:
            return [np.zeros(1)] * len(self.rows)
        held = functions.at(grid.mesh, grid.points)
        return [held[row.own][grid.place(row)] if self._is_carried(row) else np.zeros(1) for row in self.rows]

    def residuals(self, grid: Grid, coefficients: Floats) -> list[Floats]:
        offsets = self._offsets if grid is self.grid else self.carried(self._earlier, grid)
        return list(map(np.subtract, grid.residuals(coefficients, self.rows), offsets))

    def _emphasis(self, row: Row) -> Floats:
        """Near a face whose values are given, the equation's residual has little effect on an equilibrium."""
        points = self.grid.points
        if row.face:
            return np.array(math.sqrt(points[row.face.axis]) * _CONDITION_WEIGHT)
        emphasis = np.ones(self.grid.shape)
        for other in self.rows if self.form.start is None else ():
            if other.face and gives_a_value(other):
                axis, sign = other.face
                distance = abs(self.grid.shares[axis] - (sign > 0))
                emphasis *= np.sqrt(2 * distance + self.grid.mesh.axes[axis].widths.min() * (2 / points[axis]) ** 2)
        return emphasis

    def misfits(self, coefficients: Floats) -> list[Floats]:
        return [
            -each * weight for each, weight in zip(self.residuals(self.grid, coefficients), self.weights, strict=True)
        ]

    def _step(self, change: Floats, size: float) -> float:
        """Takes as much of the change as helps, and returns the new squared residual."""
        for _ in range(_HALVINGS):
            if (smaller := squared_size(self.misfits(self.centre + change))) < size:
                self.centre = self.centre + change
                return smaller
            change = change / 2
        return size

    def solve(self) -> Solver:
        """By Gauss and Newton's method, until the squared residual stalls.

        One factorisation serves for as long as its conjugate gradients converge quickly.
        """
        size, solver = squared_size(self.misfits(self.centre)), None
        is_affine = all(row.is_affine and len(set(row.unknowns)) == 1 for row in self.rows)
        for _ in range(_NEWTON_STEPS):
            linear = Linearised(self.grid, self.rows, self.centre, self.weights)
            if solver is None or (solver.is_stale and not is_affine):
                solver = Solver(linear)
            before, size = size, self._step(solver.solve(linear, self.misfits(self.centre), _STEP_SHARE), size)
            if not size < _STALLED * before:
                break
        assert solver
        self.centre = self.grid.mesh.joined(self.centre)
        return solver


def level_start(form: NormalForm, mesh: Mesh) -> Floats:
    """The initial values, held for all time. With none, the mean of the values on the faces."""
    grid = Grid(float_spans(form.box), mesh, DENSITY)
    values, levels = np.zeros((mesh.unknowns, *grid.shape)), []
    for row in filter(gives_a_value, form.rows):
        constant, slope = grid.on_row(
            [row.root, row.slope(row.orders[0])], row, {(row.own, row.orders[0]): 0 * values[0]}
        )
        given = np.nan_to_num(-constant / slope, posinf=0, neginf=0)
        levels.append(given.mean())
        if row.face == form.start:
            values[row.own] = given
    values += 0 if form.start else np.mean(levels or [0.0])
    return in_each_cell(values, [np.linalg.pinv(grid.table(axis, 0)) for axis in range(mesh.dimension)])
