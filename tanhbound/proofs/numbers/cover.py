"""`Cover`: pieces that fill the unit cube, with what has been proved on each."""

from __future__ import annotations

import numpy as np

from tanhbound.arithmetic.arrays import Array, Floats
from tanhbound.proofs.numbers.pieces import Frame, Pieces


class Cover:
    """`highs` has a row for each piece, with a bound for each component.

    A search may say which pieces to split, and which to work on. The bounds come only from the cover's own methods,
    so they stay true whatever it says.
    """

    def __init__(self, start: Pieces, components: int, frame: Frame | None = None) -> None:
        """Nothing counts on a piece that lies outside the frame's region."""
        self.pieces, self._cut_frame = start, frame if frame and frame.box.is_cut else None
        self.highs = np.full((len(start.half), components), np.inf)
        self._clear_outside(slice(None))

    def _clear_outside(self, places: slice) -> None:
        if self._cut_frame:
            self.highs[places][self._cut_frame.outside(self.pieces.take(places))] = 0

    def _keep(self, rows: Array, pieces: Pieces) -> None:
        self.pieces, self.highs = pieces, self.highs[rows]

    def _halved(self, halves: slice) -> None:
        """Mends what the halves have inherited. A bound at every point of a piece needs no mending."""

    def split(self, places: Array, axes: Array) -> Array:
        """Halves these pieces, which must be divisible. Returns the old place of each piece of the new cover."""
        chosen, kept = self.pieces.take(places), np.ones(len(self.highs), bool)
        kept[places] = False
        if not chosen.divisible()[np.arange(len(places)), axes].all() or kept.sum() + len(places) != len(kept):
            raise ValueError("floats cannot hold the halves of this piece, or it is listed twice")
        origins = np.concatenate([np.flatnonzero(kept), places, places])
        self._keep(origins, self.pieces.take(kept).joined(chosen.split(axes)))
        self._halved(halves := slice(len(origins) - 2 * len(places), None))
        self._clear_outside(halves)
        return origins

    def halve_all(self, times: int) -> None:
        """Each time along each piece's longest side."""
        for _ in range(times):
            self.split(np.arange(len(self.highs)), self.pieces.half.argmax(axis=1))

    def uppers(self) -> Floats:
        """A bound for each component on the whole cube."""
        return np.asarray(self.highs.max(axis=0, initial=0))
