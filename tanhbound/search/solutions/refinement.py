"""Chooses a mesh: higher degrees or more cells where the highest terms matter, and fewer where they no longer do."""

from __future__ import annotations

import math
from collections.abc import Sequence

import numpy as np

from tanhbound.arithmetic.arrays import Array, Floats
from tanhbound.proofs.solutions.rows import NormalForm
from tanhbound.search.solutions.meshes import CutAxis, Mesh, OnMesh

# By dimension: the terms along an axis of space at first, and those along time.
_FIRST_TERMS, _TIME_TERMS = {1: 17, 2: 17, 3: 9}, {1: 13, 2: 9, 3: 7}
_MOST_TERMS, _MORE_TERMS = 17, 4
# The most entries in the band of the matrix, for one slab of many and for an equilibrium.
_SLAB_ENTRIES, _WHOLE_ENTRIES = 8 * 10**6, 3 * 10**7
# An axis is worth refining if its tail is this share of the worst, and a cell along it at this share of that.
_WORTH_REFINING, _CELL_SHARE = 0.1, 1e-3
# A slab is doubled if its tail in time is this share of what is allowed, or is only rounding.
_DOUBLING_SHARE, _ROUNDING = 1 / 60, 1e-15
# Two cells are merged if p's tail is then this share of what is allowed, and w's this share of w.
_MERGED_SHARE, _MERGED_BARRIER = 0.02, 1e-6


def first_mesh(form: NormalForm) -> Mesh:
    dimension, time = form.box.dimension, form.start and form.start.axis
    terms = ((_TIME_TERMS if axis == time else _FIRST_TERMS)[dimension] for axis in range(dimension))
    return Mesh(
        (CutAxis(np.array([0.0, 1]), count, axis in form.periodic) for axis, count in enumerate(terms)),
        len(form.equations),
    )


class Refiner:
    """`accuracy` is the share of the solution's size that a tail may have. With `one_cell`, only degrees may rise."""

    def __init__(self, form: NormalForm, accuracy: float, one_cell: bool) -> None:
        self._time, self.accuracy = form.start and form.start.axis, accuracy
        self._most_terms = math.inf if one_cell else _MOST_TERMS
        self._most_entries = _SLAB_ENTRIES if form.start else _WHOLE_ENTRIES

    def _finer(self, mesh: Mesh, axis: int, chosen: Array) -> Mesh | None:
        own = mesh.axes[axis]
        if own.terms < self._most_terms:
            finer = own._replace(terms=own.terms + max(_MORE_TERMS, own.terms // 6 * 2))
        else:  # At a kink or a jump, a tail falls slowly or never.
            finer = own.split(chosen & (own.widths > math.sqrt(self.accuracy)))
        found = mesh.with_axis(axis, finer)
        return found if mesh.size < found.size <= self._most_entries / found.band else None

    def refined(self, mesh: Mesh, tails: Sequence[Floats], length: float) -> tuple[Mesh, bool]:
        """From tails as shares of the size: a finer mesh in space or the same one, and whether to halve the slab.

        A front that is not resolved in space also looks rough in time, so only the roughest axes are refined. None is
        refined far past one that can go no further.
        """
        worst, finer = [each.max() for each in tails], mesh
        least = max(self.accuracy, _WORTH_REFINING * max(worst))
        for axis in np.argsort(worst)[::-1].tolist():
            if axis != self._time and worst[axis] > least:
                finer = self._finer(finer, axis, tails[axis] > max(self.accuracy, _CELL_SHARE * worst[axis])) or finer
        if self._time is None or length <= self.accuracy:
            return finer, False
        return finer, worst[self._time] > least if finer is mesh else worst[self._time] == max(worst)

    def may_double(self, tails: Sequence[Floats], length: float) -> bool:
        """Whether a slab twice as long is worth a try."""
        assert self._time is not None
        allowed = max(self.accuracy, _WORTH_REFINING * max(each.max() for each in tails))
        return length <= self.accuracy or tails[self._time].max() < max(allowed * _DOUBLING_SHARE, _ROUNDING)

    def coarsened(self, centre: OnMesh, margin: OnMesh, size: float) -> Mesh:
        mesh = centre.mesh
        for axis, own in enumerate(mesh.axes):
            if (spare := own.spare_cuts()).size:
                merged = mesh.with_axis(axis, own._replace(cuts=np.delete(own.cuts, spare)))
                of_centre, of_margin = (merged.tails(each.on(merged))[axis] for each in (centre, margin))
                is_smooth = of_centre < _MERGED_SHARE * self.accuracy * size
                is_smooth &= of_margin < _MERGED_BARRIER * abs(margin.coefficients).max()
                chosen = spare[is_smooth[spare - 1 - np.arange(len(spare))]]
                mesh = mesh.with_axis(axis, own._replace(cuts=np.delete(own.cuts, chosen)))
        return mesh
