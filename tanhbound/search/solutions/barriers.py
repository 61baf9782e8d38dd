"""Finds a small w whose own residuals outweigh those of p, as far as a fine grid shows."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

from tanhbound.arithmetic.arrays import Floats
from tanhbound.search.solutions.collocation import Collocation, kind_of, units_of
from tanhbound.search.solutions.grids import Grid
from tanhbound.search.solutions.least_squares import Linearised, Solver

NOT_POSITIVE = "no positive barrier was found"
_CHECKED_DENSITY = 2.5
# The barrier outweighs each sampled residual by this factor, which leaves room between the points and for the proof.
_ROOM = 1.4
# No kind of row gets less than this share of the barrier.
_LEAST_SHARE = 0.03
# A barrier is mended this many times at most, wherever it falls short by more than the spare factor.
_MENDINGS, _SPARE = 8, 1.15
# A barrier is shaped this many times at most, and no more once that gains less than this share.
_SHAPINGS, _LEAST_GAIN = 16, 0.03
_ROUNDING, _LEAST_SIZE = 1e-15, 1e-30
# The share of its squared misfit that a solve for a barrier may leave.
_ROUGHLY = 1e-10
_LEAST_EFFECT, _GREATEST_EFFECT = 1e-6, 1e12
_CLEARLY_NEGATIVE = 0.02


def _neighbours(values: Floats, axis: int) -> Floats:
    """Each value and those on either side of it, along a new first axis."""
    places = np.arange(values.shape[axis])
    return np.array([values.take(places + step, axis, mode="clip") for step in (-1, 0, 1)])


def _envelope(sizes: Floats, points: Sequence[int]) -> Floats:
    """A smooth function above the sizes, at a coarser grid."""
    for axis, count in enumerate(points):
        sizes = _neighbours(_neighbours(sizes, axis).max(axis=0), axis).mean(axis=0)
        sizes = sizes.take(np.linspace(0, sizes.shape[axis] - 1, count).round().astype(int), axis)
    return sizes


class Barriers:
    """Around the centre of a collocation that has been solved. Residuals here are in `units_of`."""

    def __init__(self, collocation: Collocation, solver: Solver) -> None:
        self._collocation, self._solver, self._coarse = collocation, solver, collocation.linearised()
        self._rows, self._centre = collocation.rows, collocation.centre
        self._grid = Grid(collocation.grid.spans, self._centre.shape, _CHECKED_DENSITY)
        units = units_of(self._grid, self._rows, self._centre)
        self._linear = Linearised(self._grid, self._rows, self._centre, units)
        # Far from the origin, floats place the ends and the points less well within the box.
        remoteness = max(max(-low, high) / (high - low) for low, high in self._grid.spans)
        floor = _ROUNDING * max(1, remoteness) * (np.abs(self._centre).sum() or _LEAST_SIZE)
        residuals = self._grid.residuals(self._centre, self._rows)
        self._sizes = [abs(each) * unit + floor for each, unit in zip(residuals, units, strict=True)]
        # For each kind of row, the response to a unit residual in those rows alone, and its largest size.
        kinds = list(map(kind_of, self._rows))
        self._responses = {
            kind: self._response([1.0 if own == kind else 0.0 for own in kinds]) for kind in dict.fromkeys(kinds)
        }
        self.effects = {
            kind: float(np.clip(self.largest(each), _LEAST_EFFECT, _GREATEST_EFFECT))
            for kind, each in self._responses.items()
        }

    def _values(self, coefficients: Floats) -> Floats:
        return self._grid.values(coefficients, (0,) * coefficients.ndim)

    def largest(self, coefficients: Floats) -> float:
        return float(np.abs(self._values(coefficients)).max())

    def _response(self, residuals: Sequence[Floats | float]) -> Floats:
        """The solution of the linearised problem with these residuals at the collocation's own grid."""
        parts = zip(residuals, self._collocation.weights, self._collocation.units, strict=True)
        return self._solver.solve(self._coarse, [each * weight / unit for each, weight, unit in parts], _ROUGHLY)

    def _lacks(self, margin: Floats, factor: float) -> list[Floats]:
        """How far a multiple of its residuals falls short of p's."""
        pairs = zip(self._sizes, self._linear.image(margin), strict=True)
        return [np.maximum(size - factor * image, 0) for size, image in pairs]

    def _levels(self, sizes: Sequence[Floats]) -> dict[str, float]:
        """The largest of these in each kind of row."""
        levels = dict.fromkeys(self._responses, 0.0)
        for row, size in zip(self._rows, sizes, strict=True):
            levels[kind_of(row)] = np.maximum(levels[kind_of(row)], size.max())
        return levels

    def _raised(self, margin: Floats) -> Floats:
        """With enough of each even response added."""
        levels = self._levels(self._lacks(margin, 1))
        least = _LEAST_SHARE * (self.largest(margin) + sum(levels[kind] * self.effects[kind] for kind in levels))
        levels = {kind: max(level, least / self.effects[kind]) for kind, level in levels.items()}
        for _ in range(_MENDINGS):
            margin = margin + np.sum([levels[kind] * self._responses[kind] for kind in levels], axis=0)
            levels = self._levels(self._lacks(margin, _SPARE))
            if not any(levels.values()):
                break
        return _ROOM * margin

    def fortified(self, margin: Floats) -> Floats:
        """About three times as large, with room for what peaks between the points and for terms that are not linear."""
        even = np.sum([each / self.effects[kind] for kind, each in self._responses.items()], axis=0)
        return np.asarray(2 * margin + even * (self.largest(margin) / len(self._responses)))

    def candidates(self) -> list[Floats]:
        """One whose residuals are even, and others that follow those of p ever more closely. The smallest is first."""
        shaped = np.zeros(self._centre.shape)
        found = [self._raised(shaped)]
        for _ in range(_SHAPINGS):
            pairs = zip(self._lacks(shaped, 1), self._collocation.weights, strict=True)
            shaped = shaped + self._response([_envelope(lack, weight.shape) for lack, weight in pairs])
            found.append(self._raised(shaped))
            if not self.largest(found[-1]) < (1 - _LEAST_GAIN) * self.largest(found[-2]):
                break
        return sorted([*found, self.fortified(min(found, key=self.largest))], key=self.largest)

    def fault(self, margin: Floats) -> str | None:
        """The hypothesis that p and this w are seen to fail, if there is one."""
        values, derivatives = self._values(margin), self._grid.derivatives(self._centre, self._rows)
        for row in self._rows:
            for coefficient, fault in (each for each in row.leading if row.involves(each.coefficient, row.orders)):
                if self._grid.on_row([coefficient], row, derivatives)[0].min() < 0:
                    return fault
        if values.min() < -_CLEARLY_NEGATIVE * values.max():
            return NOT_POSITIVE
        for sign, kind in ((1, "supersolution"), (-1, "subsolution")):
            residuals = self._grid.residuals(self._centre + sign * margin, self._rows)
            for row, residual in zip(self._rows, residuals, strict=True):
                if not (sign * residual).min() > 0:
                    return f"no strict {kind} was found for {row.name}"
        return None if values.min() > 0 else NOT_POSITIVE

    def best(self) -> tuple[Floats, str | None]:
        """The smallest that has no fault, or else the smallest with its fault."""
        candidates = self.candidates()
        sound = next((each for each in candidates if not self.fault(each)), None)
        return (candidates[0], self.fault(candidates[0])) if sound is None else (sound, None)
