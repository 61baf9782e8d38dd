"""Finds a small w whose own residuals outweigh those of p, as far as a fine grid shows."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from functools import reduce

import numpy as np

from tanhbound.arithmetic.arrays import Floats
from tanhbound.errors import NoBoundError
from tanhbound.polynomials.operations import sizes_of
from tanhbound.proofs.numbers.pieces import Frame
from tanhbound.proofs.solutions.rows import Row
from tanhbound.proofs.solutions.slabs import Glued
from tanhbound.search.solutions.collocation import Collocation, gives_a_value, units_of
from tanhbound.search.solutions.grids import Grid
from tanhbound.search.solutions.least_squares import Linearised, Solver
from tanhbound.search.solutions.meshes import OnMesh

NOT_POSITIVE = "no positive barrier was found"
_CHECKED_DENSITY = 2.5
# The barrier outweighs each sampled residual by this factor, which leaves room between the points and for the proof.
_ROOM = 1.4
# No kind of row gets less than this share of the barrier.
_LEAST_SHARE = 0.03
# A barrier is mended this many times at most, wherever it falls short by more than the spare factor.
_MENDINGS, _SPARE = 8, 1.15
# A barrier is shaped this many times at most, and no more once that gains less than this share.
_SHAPINGS, _LEAST_GAIN = 16, 0.06
_ROUNDING, _LEAST_SIZE = 1e-15, 1e-30
# The share of its squared misfit that a solve for a barrier may leave.
_ROUGHLY = 1e-12
_LEAST_EFFECT, _GREATEST_EFFECT = 1e-6, 1e12
_CLEARLY_NEGATIVE = 0.02
# In an evolution w has only to stay above the misfit on a face, so the values that it is given there count for little.

_FACE_WEIGHT = 0.1
_COUPLING_ROOM = 1.02
_NONLINEAR_ROUNDS, _SAFER_TRIES = 3, 3


def _kind_of(row: Row) -> str:
    return "equation" if row.face is None else "value" if gives_a_value(row) else "flux"


def _neighbours(values: Floats) -> Floats:
    """Each value and those on either side of it along the first axis, along a new first axis."""
    places = np.arange(len(values))
    return np.array([values.take(places + step, 0, mode="clip") for step in (-1, 0, 1)])


def _envelope(sizes: Floats, shape: Sequence[int]) -> Floats:
    """A smooth function above the sizes, at a coarser grid."""
    dimension = sizes.ndim // 2
    for axis in range(dimension):
        cells = np.moveaxis(sizes, (axis, dimension + axis), (0, 1))
        smooth = _neighbours(_neighbours(cells.reshape(-1, *cells.shape[2:])).max(axis=0)).mean(axis=0)
        chosen = np.linspace(0, cells.shape[1] - 1, shape[dimension + axis]).round().astype(int)
        sizes = np.moveaxis(smooth.reshape(cells.shape)[:, chosen], (0, 1), (axis, dimension + axis))
    return sizes


def _compared(linear: Linearised) -> Linearised:
    """With each coupling at its largest, and of the worse sign."""
    for row, slopes in zip(linear.rows, linear.slopes, strict=True):
        for key in (key for key in slopes if key[0] != row.own):
            slopes[key] = np.full_like(slopes[key], -_COUPLING_ROOM * abs(slopes[key]).max())
    return linear


class Barriers:
    """Around the centre of a collocation that has been solved, and outside the `earlier` slab's w, if there is one.

    Residuals here are in `units_of`.
    """

    def __init__(self, collocation: Collocation, solver: Solver, earlier: OnMesh | None) -> None:
        self._collocation, self._rows, self._centre = collocation, collocation.rows, collocation.centre
        form, coarse = collocation.form, collocation.grid
        self._grid = Grid(coarse.spans, coarse.mesh, _CHECKED_DENSITY)
        self._units = units_of(self._grid, self._rows, self._centre)
        self._linear = _compared(Linearised(self._grid, self._rows, self._centre, self._units))
        self._weights = [
            weight * (_FACE_WEIGHT if form.start and row.face != form.start and gives_a_value(row) else 1)
            for row, weight in zip(self._rows, collocation.weights, strict=True)
        ]
        self._coarse = _compared(Linearised(coarse, self._rows, self._centre, self._weights))
        self._solver = Solver(self._coarse) if form.start else solver
        # For each kind of row, the response to a unit residual in those rows alone, and its largest size.
        kinds = list(map(_kind_of, self._rows))
        self._responses = {
            kind: self._response([1.0 if own == kind else 0.0 for own in kinds]) for kind in dict.fromkeys(kinds)
        }
        self._effects = {
            kind: float(np.clip(self.largest(each), _LEAST_EFFECT, _GREATEST_EFFECT))
            for kind, each in self._responses.items()
        }
        self._carried = self._carried_on(earlier)
        parts = zip(
            collocation.residuals(self._grid, self._centre),
            self._units,
            collocation.carried(earlier, self._grid),
            self._linear.image(self._carried),
            self._rounding(),
            strict=True,
        )
        # What is left for the rest of w to outweigh.
        self._sizes = [
            np.maximum(abs(each) * unit + held - image, 0) + floor for each, unit, held, image, floor in parts
        ]

    def _rounding(self) -> list[Floats]:
        """About what the proof cannot tell from zero."""
        grid, form = self._grid, self._collocation.form
        # Far from the origin, floats place the ends and the points less well within the box.
        remoteness = max(1, *(max(-low, high) / (high - low) for low, high in grid.spans))
        floor = _ROUNDING * remoteness * (self.largest(self._centre) or _LEAST_SIZE)
        functions = [Glued(each, grid.mesh.cuts, form.periodic, Frame(form.box)) for each in self._centre]
        found = []
        for row, slopes in zip(self._rows, self._linear.slopes, strict=True):
            total = np.full(1, floor)
            for (unknown, index), slope in slopes.items():
                series, remainder = (own := functions[unknown].derivative(index)).series, own.remainder
                blur = (2 * remainder + _ROUNDING * sizes_of(series)).reshape(
                    *grid.shape[: len(index)], *[1] * len(index)
                )
                total = total + abs(slope).max(tuple(range(-len(index), 0)), keepdims=True) * blur[grid.place(row)]
            found.append(total)
        return found

    def _carried_on(self, earlier: OnMesh | None) -> Floats:
        """What becomes of the earlier w. On the faces it is let fall by half."""
        grid, start = self._collocation.grid, self._collocation.form.start
        if earlier is None or start is None:
            return np.zeros(self._centre.shape)
        held, wanted = grid.mesh.joined(earlier.on(grid.mesh)), list[Floats]()
        falling = np.broadcast_to(1 - abs(grid.shares[start.axis] - (start.sign > 0)) / 2, grid.shape)
        for row, image in zip(self._rows, self._coarse.image(held), strict=True):
            wanted.append((image.clip(0) * falling[grid.place(row)] if row.face else 0) - image)
        return held + self._solver.solve(self._coarse, wanted, _ROUGHLY)

    def largest(self, coefficients: Floats) -> float:
        return float(np.abs(self._grid.values(coefficients)).max())

    def typical(self, coefficients: Floats) -> float:
        """About the mean."""
        means = coefficients.reshape(*coefficients.shape[: 1 + self._grid.mesh.dimension], -1)[..., 0].max(axis=0)
        return float(
            np.average(abs(means), weights=reduce(np.multiply.outer, (own.widths for own in self._grid.mesh.axes)))
        )

    def _cost(self, added: Floats) -> float:
        """The mean counts too, as it is what later slabs inherit, and all that can fall where the data jump."""
        return self.largest(self._carried + added) * self.typical(self._carried + added)

    def _response(self, residuals: Sequence[Floats | float]) -> Floats:
        """The solution of the linearised problem with these residuals at the collocation's own grid."""
        parts = zip(residuals, self._weights, self._collocation.units, strict=True)
        return self._solver.solve(self._coarse, [each * weight / unit for each, weight, unit in parts], _ROUGHLY)

    def _lacks(self, added: Floats, factor: float) -> list[Floats]:
        """How far a multiple of its residuals falls short."""
        pairs = zip(self._sizes, self._linear.image(added), strict=True)
        return [np.maximum(size - factor * image, 0) for size, image in pairs]

    def _levels(self, sizes: Sequence[Floats]) -> dict[str, float]:
        """The largest of these in each kind of row."""
        levels = dict.fromkeys(self._responses, 0.0)
        for row, size in zip(self._rows, sizes, strict=True):
            levels[_kind_of(row)] = np.maximum(levels[_kind_of(row)], size.max())
        return levels

    def _raised(self, added: Floats) -> Floats:
        """With enough of each even response added."""
        levels = self._levels(self._lacks(added, 1))
        least = _LEAST_SHARE * (self.typical(added) + sum(levels[kind] * self._effects[kind] for kind in levels))
        levels = {kind: max(level, least / self._effects[kind]) for kind, level in levels.items()}
        for _ in range(_MENDINGS):
            added = added + np.sum([levels[kind] * self._responses[kind] for kind in levels], axis=0)
            levels = self._levels(self._lacks(added, _SPARE))
            if not any(levels.values()):
                break
        return _ROOM * added

    def _shaped(self) -> Floats:
        """The best of one whose residuals are even, and others that follow the sizes ever more closely."""
        shaped = np.zeros(self._centre.shape)
        found = [self._raised(shaped)]
        costs = [self._cost(found[0])]
        while len(found) <= _SHAPINGS and min(costs) * (1 - _LEAST_GAIN) > self._cost(np.zeros_like(shaped)):
            pairs = zip(self._lacks(shaped, 1), self._weights, strict=True)
            shaped = shaped + self._response([_envelope(lack, weight.shape) for lack, weight in pairs])
            found.append(self._raised(shaped))
            costs.append(self._cost(found[-1]))
            if len(costs) > 2 and not costs[-1] < (1 - _LEAST_GAIN) * costs[-2]:
                break
        return found[int(np.argmin(costs))]

    def _nonlinear_parts(self, margin: Floats) -> list[Floats]:
        """How far each row's residual at p ± w strays from its tangent."""
        plain, moved = (self._grid.derivatives(each, self._rows) for each in (self._centre, margin))
        found = []
        for row, slopes, unit in zip(self._rows, self._linear.slopes, self._units, strict=True):
            own = [key for key in slopes if key[0] == row.own]
            below, middle, above = (
                self._grid.on_row([row.root], row, plain | {key: plain[key] + sign * moved[key] for key in own})[0]
                for sign in (-1, 0, 1)
            )
            tangent = sum(slopes[key] * moved[key][self._grid.place(row)] for key in own)
            found.append(np.maximum(tangent - unit * np.minimum(above - middle, middle - below), 0))
        return found

    def candidates(self) -> Iterator[Floats]:
        """Ever safer ones, with more room for what peaks between the points. `NoBoundError` says why there is none."""
        added, sizes = self._shaped(), self._sizes
        for _ in range(0 if all(row.is_affine for row in self._rows) else _NONLINEAR_ROUNDS):
            strays = self._nonlinear_parts(self._carried + added)
            self._sizes = list(map(np.add, sizes, strays))
            if not any(each.any() for each in self._lacks(added, 1 / _SPARE)):
                break
            added = self._shaped()
        values = self._grid.values(self._carried + added)
        if not values.min() >= -_CLEARLY_NEGATIVE * values.max():
            raise NoBoundError(NOT_POSITIVE)
        even = np.sum([each / self._effects[kind] for kind, each in self._responses.items()], axis=0)
        for _ in range(_SAFER_TRIES):
            yield self._grid.mesh.joined(self._carried + added)
            added = 2 * added + even * self.typical(added)
