"""Pieces that fill a part of the box, with what has been proved on each. A search says which to work on.

Whatever a search does with a cover, its bounds stay true: they only ever come from enclosures.
"""

from __future__ import annotations

import math
from abc import ABC, abstractmethod

import numpy as np

from tanhbound.arithmetic.arrays import Array, Floats
from tanhbound.arithmetic.elementary import SAFETY, TINY
from tanhbound.polynomials.enclosure import Enclosure, Peak
from tanhbound.proofs.numbers.pieces import Pieces

_LEAST_VOLUME = 2.0**-1000


class Attained:
    """Each component reaches its entry of `sizes` somewhere in the box, near its row of `points`.

    `scales` is a distance over which it should change little.
    """

    def __init__(self, components: int, dimension: int) -> None:
        self.sizes = np.zeros(components)
        self.points = np.full((components, dimension), 0.5)
        self.scales = np.full((components, dimension), 0.5)

    def note(self, component: int, pieces: Pieces, peak: Peak, scales: Floats) -> None:
        best = int(peak.low.argmax())
        if peak.low[best] > self.sizes[component]:
            self.sizes[component] = peak.low[best]
            self.points[component] = pieces.centre[best] + pieces.half[best] * peak.place[best]
            self.scales[component] = scales[best]


class Cover(ABC):
    """`highs` has a row for each piece, and bounds each component's norm there."""

    def __init__(self, start: Pieces, components: int) -> None:
        self.pieces = start
        self.highs = np.full((len(start.half), components), np.inf)

    def _keep(self, rows: Array, pieces: Pieces) -> None:
        self.pieces, self.highs = pieces, self.highs[rows]

    def split(self, places: Array, axes: Array) -> Array:
        """Halves these pieces, which must be divisible. Returns the old place of each piece of the new cover."""
        chosen = self.pieces.take(places)
        if not chosen.divisible()[np.arange(len(places)), axes].all():
            raise ValueError("floats cannot hold the halves of this piece")
        kept = np.ones(len(self.highs), bool)
        kept[places] = False
        origins = np.concatenate([np.flatnonzero(kept), places, places])
        self._keep(origins, self.pieces.take(kept).joined(chosen.split(axes)))
        self._halved(slice(len(origins) - 2 * len(places), None))
        return origins

    @abstractmethod
    def _halved(self, halves: slice) -> None:
        """Mends what the halves have inherited."""

    @abstractmethod
    def lowers(self) -> Floats:
        """A lower bound on each component's norm."""

    @abstractmethod
    def uppers(self) -> Floats:
        """An upper bound on each component's norm."""


class SupremumCover(Cover):
    """For the largest size. Pieces that need no more work leave their bounds in `retired`."""

    def __init__(self, start: Pieces, attained: Attained) -> None:
        super().__init__(start, len(attained.sizes))
        self.attained, self.retired = attained, np.zeros(len(attained.sizes))

    def _halved(self, halves: slice) -> None:
        """A bound on a piece's largest size holds on its halves."""

    def tighten(self, places: Array, component: int, enclosure: Enclosure, parts: int) -> Peak:
        peak, pieces = enclosure.supremum(parts), self.pieces.take(places)
        self.highs[places, component] = np.minimum(self.highs[places, component], peak.high)
        self.attained.note(component, pieces, peak, pieces.half / max(1, parts))
        return peak

    def retire(self, leaving: Array) -> None:
        self.retired = np.maximum(self.retired, self.highs[leaving].max(axis=0, initial=0))
        self._keep(~leaving, self.pieces.take(~leaving))

    def lowers(self) -> Floats:
        return self.attained.sizes

    def uppers(self) -> Floats:
        return np.asarray(np.maximum(self.retired, self.highs.max(axis=0, initial=0)))


class IntegralCover(Cover):
    """For the root of the mean square over the unit cube. `lows` bounds that on each piece from below."""

    def __init__(self, start: Pieces, components: int) -> None:
        super().__init__(start, components)
        self.lows = np.zeros_like(self.highs)
        self._best_lowers: Floats = np.zeros(components)
        self._best_uppers: Floats = np.full(components, np.inf)

    def _keep(self, rows: Array, pieces: Pieces) -> None:
        super()._keep(rows, pieces)
        self.lows = self.lows[rows]

    def _halved(self, halves: slice) -> None:
        """Either half may hold all of the integral, or none of it."""
        self.lows[halves] = 0
        self.highs[halves] *= math.sqrt(2) * SAFETY

    def tighten(self, places: Array, component: int, enclosure: Enclosure) -> None:
        low, high = enclosure.root_mean_square()
        self.lows[places, component] = np.maximum(self.lows[places, component], low)
        self.highs[places, component] = np.minimum(self.highs[places, component], high)

    def lowers(self) -> Floats:
        """The best so far, since splitting forgets what was known."""
        now = np.sqrt(self.pieces.volumes() @ np.square(self.lows)) / SAFETY - TINY
        self._best_lowers = np.maximum(self._best_lowers, np.where(now < np.inf, now, 0))
        return self._best_lowers

    def uppers(self) -> Floats:
        now = np.sqrt(np.maximum(self.pieces.volumes(), _LEAST_VOLUME) @ np.square(self.highs)) * SAFETY + TINY
        self._best_uppers = np.fmin(self._best_uppers, now)
        return np.asarray(self._best_uppers)
