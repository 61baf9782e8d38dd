"""Covers that enclose the norm of each component of an expression.

A search chooses pieces, ways and degrees. A cover fetches each quantity that the bound needs by itself.
"""

from __future__ import annotations

import math
from abc import ABC, abstractmethod
from collections.abc import Iterable, Iterator
from functools import cached_property

import numpy as np

from tanhbound.arithmetic.arrays import Array, Floats
from tanhbound.arithmetic.elementary import SAFETY, TINY
from tanhbound.arithmetic.real import dyadic
from tanhbound.deadlines import check_time
from tanhbound.polynomials.enclosure import Enclosure
from tanhbound.proofs.errors.expression import Expression, Polydiscs
from tanhbound.proofs.errors.localising import WideLayer
from tanhbound.proofs.errors.samples import Attained
from tanhbound.proofs.errors.straddling import mean_in_region, peak_in_region, spots_near
from tanhbound.proofs.numbers.cover import Cover
from tanhbound.proofs.numbers.discs import Bend
from tanhbound.proofs.numbers.pieces import Pieces

_LEAST_VOLUME = 2.0**-1000


class Enclosed:
    """One component's enclosure on some pieces of a cover. It counts there once it is recorded."""

    def __init__(self, cover: NormCover, places: Array, component: int, enclosure: Enclosure) -> None:
        self._cover, self._made_for = cover, cover.pieces
        self.places, self.component, self.enclosure = places, component, enclosure

    def take(self, chosen: Array) -> Enclosed:
        self._check()
        return Enclosed(self._cover, self.places[chosen], self.component, self.enclosure.take(chosen))

    def _check(self) -> None:
        if self._cover.pieces is not self._made_for:
            raise ValueError("the cover has changed since these pieces were enclosed")

    def record(self, parts: int = 0) -> tuple[Floats, Floats]:
        """Returns the bounds that it gives on each piece. `parts` says how fine a grid to look at, if one is needed."""
        self._check()
        return self._cover._tighten(self.places, self.component, self.enclosure, parts)


class NormCover(Cover, ABC):
    """Its bounds are in units of 2^unit. The expression that is wanted is within `neglected` of the one at hand."""

    def __init__(self, expression: Expression, unit: int, start: Pieces, neglected: float = 0) -> None:
        super().__init__(start, len(expression.components), expression.frame)
        self.expression, self.unit, self._neglected = expression, unit, neglected
        self._discs: Polydiscs | None = None

    def _keep(self, rows: Array, pieces: Pieces) -> None:
        super()._keep(rows, pieces)
        self._discs = None

    @abstractmethod
    def _tighten(self, places: Array, component: int, enclosure: Enclosure, parts: int) -> tuple[Floats, Floats]: ...

    @abstractmethod
    def lowers(self) -> Floats:
        """A lower bound on each component's norm."""

    def _enclosed(self, places: Array, enclosures: Iterable[Enclosure]) -> Iterator[Enclosed]:
        made_for = self.pieces
        for component, enclosure in enumerate(
            self.expression.with_added(self.pieces.take(places), enclosures, unit=self.unit)
        ):
            check_time()
            assert self.pieces is made_for
            yield Enclosed(self, places, component, enclosure.widened(self._neglected))

    def by_forms(self, places: Array, quadratic: bool, blocks: int) -> tuple[list[Enclosed], list[Bend]]:
        """As `Expression.by_forms`. The unit must be 1."""
        assert not self.unit
        enclosures, bends = self.expression.by_forms(self.pieces.take(places), quadratic, blocks)
        return list(self._enclosed(places, enclosures)), bends

    def look_at(self, places: Array) -> list[Enclosure]:
        """Each component at the centres of these pieces. The unit must be 1."""
        assert not self.unit
        return self.expression.near(Pieces.points(self.pieces.centre[places]))

    def polydiscs(self, places: Array, blocks: int, formulas_in_balls: bool) -> Polydiscs:
        """Bounds the expression around these pieces. The `rows` of the three methods below count among them."""
        self._discs = self.expression.polydiscs(self.pieces.take(places), blocks, formulas_in_balls)
        self._disc_places = places.copy()
        self._noise = np.full((len(self.expression.roots), len(places)), np.inf)
        return self._discs

    def noise(self, rows: Array, blocks: int) -> Floats:
        """Bounds the rounding in each root's float values, which is otherwise taken to be infinite."""
        assert self._discs
        noise = self._noise[:, rows] = self.expression.noise(self._discs, rows, blocks)
        return noise

    def in_floats(self, rows: Array, count: int) -> Iterator[Enclosed]:
        """Interpolates at `count` nodes along each axis. The unit must be 1."""
        assert self._discs and not self.unit
        pieces, exponents = self._discs.pieces.take(rows), self._discs.of_roots()[:, rows]
        return self._enclosed(
            self._disc_places[rows], self.expression.in_floats(pieces, count, exponents, self._noise[:, rows])
        )

    def in_balls(self, row: int, count: int, bits: int) -> Iterator[Enclosed]:
        """The same for one piece in Arb, with values within about 2^−bits."""
        assert self._discs
        return self._enclosed(
            self._disc_places[[row]], self.expression.in_balls(self._discs, row, count, bits, self.unit)
        )


class SupremumCover(NormCover):
    """For the largest size. Pieces that need no more work leave their bounds in `retired`."""

    def __init__(
        self, expression: Expression, unit: int, start: Pieces, attained: Attained, neglected: float = 0
    ) -> None:
        super().__init__(expression, unit, start, neglected)
        self.attained, self.retired = attained, np.zeros(len(attained.sizes))

    def _tighten(self, places: Array, component: int, enclosure: Enclosure, parts: int) -> tuple[Floats, Floats]:
        pieces = self.pieces.take(places)
        peak = peak_in_region(enclosure, self.expression.frame, pieces, parts)
        self.highs[places, component] = np.minimum(self.highs[places, component], peak.high)
        self.attained.note(component, pieces, peak, pieces.half / max(1, parts))
        if self.expression.frame.box.curve and parts and not self.unit:
            self._sample(pieces.centre + pieces.half * peak.place, pieces.half / parts)
        return peak.low, peak.high

    def _sample(self, points: Floats, scales: Floats) -> None:
        if len((spots := spots_near(self.expression.frame, points)).half):
            for component, enclosure in enumerate(self.expression.near(spots)):
                peak = enclosure.widened(self._neglected).supremum(0)
                self.attained.note(component, spots, peak, np.broadcast_to(scales.min(axis=0), spots.half.shape))

    def look_at(self, places: Array) -> list[Enclosure]:
        found, pieces = super().look_at(places), self.pieces.take(places)
        for component, enclosure in enumerate(found):
            points = Pieces.points(pieces.centre)
            peak = peak_in_region(enclosure.widened(self._neglected), self.expression.frame, points, 0)
            self.attained.note(component, points, peak, pieces.half)
        return found

    def retire(self, leaving: Array) -> None:
        self.retired = np.maximum(self.retired, self.highs[leaving].max(axis=0, initial=0))
        self._keep(~leaving, self.pieces.take(~leaving))

    def lowers(self) -> Floats:
        return self.attained.sizes

    def uppers(self) -> Floats:
        return np.asarray(np.maximum(self.retired, super().uppers()))

    @cached_property
    def wide_layer(self) -> WideLayer | None:
        is_plain = len(self.expression.roots) == 1 and not self.expression.added
        return WideLayer.find(self.expression.roots[0]) if is_plain else None


class LocalCover(SupremumCover):
    """One piece of a cover that has a wide layer, without the neurons that are saturated there."""

    def __init__(self, parent: SupremumCover, place: int) -> None:
        whole, piece = parent.expression, parent.pieces.take(np.array([place]))
        assert parent.wide_layer
        own = Expression([parent.wide_layer.restricted(whole.frame, piece).root], whole.frame, whole.order)
        dropped = float(parent.wide_layer.neglected(whole.order) * dyadic(1, -parent.unit))
        super().__init__(own, parent.unit, piece, parent.attained, (parent._neglected + dropped) * SAFETY)
        self._parent, self._place, self._made_for = parent, place, parent.pieces

    def hand_back(self) -> None:
        """Gives its bounds to the piece that it covers."""
        assert self._parent.pieces is self._made_for
        self._parent.highs[self._place] = np.minimum(self._parent.highs[self._place], self.uppers())


class IntegralCover(NormCover):
    """For the root of the mean square over the unit cube. `lows` bounds that on each piece from below."""

    def __init__(self, expression: Expression, unit: int) -> None:
        super().__init__(expression, unit, expression.start)
        components = len(expression.components)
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

    def _tighten(self, places: Array, component: int, enclosure: Enclosure, parts: int) -> tuple[Floats, Floats]:
        low, high = mean_in_region(enclosure, self.expression.frame, self.pieces.take(places))
        self.lows[places, component] = np.maximum(self.lows[places, component], low)
        self.highs[places, component] = np.minimum(self.highs[places, component], high)
        return low, high

    def lowers(self) -> Floats:
        """The best so far, since splitting forgets what was known."""
        now = np.sqrt(self.pieces.volumes() @ np.square(self.lows)) / SAFETY - TINY
        self._best_lowers = np.maximum(self._best_lowers, np.where(now < np.inf, now, 0))
        return self._best_lowers

    def uppers(self) -> Floats:
        now = np.sqrt(np.maximum(self.pieces.volumes(), _LEAST_VOLUME) @ np.square(self.highs)) * SAFETY + TINY
        self._best_uppers = np.fmin(self._best_uppers, now)
        return np.asarray(self._best_uppers)
