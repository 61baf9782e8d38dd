"""When a cover is good enough, and how accurate the next enclosures should be."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Iterable
from typing import NamedTuple

import numpy as np

from tanhbound.arithmetic.arrays import Array, Floats
from tanhbound.deadlines import check_time
from tanhbound.polynomials.chebyshev import Chebyshev
from tanhbound.proofs.errors.cover import Enclosed, IntegralCover, NormCover, SupremumCover
from tanhbound.proofs.errors.straddling import MOST_CELLS

# Leaves room for moving the worst point to a short decimal, and for rounding the printed figures.
_RATIO_SHARE = 0.8
# The safety factors in the bounds blur any finer difference.
_FINEST = 5e-7
# A part of a figure that is this much smaller than the whole is not pinned down.
_MINOR_SHARE = 1e-7
_FIRST_GRID, _COARSEST_GRID, _MOST_GRID = {1: 128, 2: 24, 3: 12}, 6, 2_200_000


class Aim(NamedTuple):
    """Each group of components makes one figure, whose upper end should be within `ratio` of its lower end.

    `groups` and `one_whole` are as in `Figures`. A figure below `floor` counts as zero. `gate` is a tolerance for the
    whole, or else for each figure.
    """

    ratio: float
    floor: float
    gate: float | None
    groups: Array
    one_whole: bool
    stops_at_verdict: bool


class Goal(ABC):
    def __init__(self, aim: Aim, cover: NormCover) -> None:
        self.aim, self.cover = aim, cover
        self.ratio = 1 + (aim.ratio - 1) * _RATIO_SHARE
        self._members = aim.groups[:, None] == np.arange(aim.groups.max() + 1)

    def absorb(self, components: Iterable[Enclosed]) -> tuple[Floats, Floats]:
        """Has the cover record each. Returns their remainders, and rounding's part in those."""
        remainders, roundings = [], []
        for enclosed in components:
            self._record(enclosed)
            remainders.append(enclosed.enclosure.remainder)
            roundings.append(enclosed.enclosure.rounding)
        return np.fmin(np.transpose(remainders), np.inf), np.fmin(np.transpose(roundings), np.inf)

    def _record(self, enclosed: Enclosed) -> None:
        enclosed.record()

    @abstractmethod
    def urgency(self, places: Array | slice) -> Floats:
        """For each piece and component, a number that is above 1 if it needs more work."""

    @abstractmethod
    def budgets(self, places: Array, rough: Array) -> Floats:
        """For each piece and component, a remainder that should settle it. A `rough` one settles most pieces."""

    @abstractmethod
    def tidy(self, stuck: Array) -> Array:
        """Ends a round, given the pieces that cannot be improved. Returns which are still in the cover."""

    @abstractmethod
    def has_verdict(self) -> bool: ...


class LargestGoal(Goal):
    cover: SupremumCover

    def _lowers(self) -> Floats:
        """Each component's group's."""
        if len(self._members) == self._members.shape[1]:
            return self.cover.lowers()
        return np.asarray((self._members * self.cover.lowers()[:, None]).max(axis=0)[self.aim.groups])

    def _refuted(self, lower: float) -> bool:
        return self.aim.gate is not None and lower > self.aim.gate * (1 + _FINEST)

    def _thresholds(self) -> Floats:
        """A component's bound on a piece is good enough if it is at most this."""
        aim, lowers = self.aim, self._lowers()
        worst = float(lowers.max())
        wanted = np.maximum(self.ratio * lowers, max(aim.floor, _MINOR_SHARE * worst if aim.one_whole else 0))
        if aim.gate is not None and not self._refuted(worst):
            deciding = max(aim.gate, worst * (1 + _FINEST))
            wanted = np.full(len(lowers), deciding) if aim.stops_at_verdict else np.minimum(wanted, deciding)
        # What has been retired already sets the answer, so nothing below it is worth work.
        return np.maximum(wanted, self.cover.retired)

    def _record(self, enclosed: Enclosed) -> None:
        """From ever finer grids, while that could still settle a piece."""
        (_, high), component, polynomial = enclosed.record(), enclosed.component, enclosed.enclosure.polynomial
        if not isinstance(polynomial, Chebyshev):
            return
        count, dimension = polynomial.series.shape[1], self.cover.expression.dimension
        parts, hopeful = _FIRST_GRID.get(dimension, _COARSEST_GRID), np.isfinite(high)
        threshold = self._thresholds()[component]
        most = MOST_CELLS.get(dimension, 0) if self.cover.expression.frame.box.is_cut else _MOST_GRID
        while (parts + 1) ** dimension * (count if dimension == 1 else 1) <= _MOST_GRID and parts <= most:
            still_open = np.flatnonzero(hopeful & (self.cover.highs[enclosed.places, component] > threshold))
            if not still_open.size:
                return
            check_time()
            enclosed = enclosed.take(still_open)
            (low, high), remainder = enclosed.record(parts), enclosed.enclosure.remainder
            threshold = self._thresholds()[component]
            without_slack, gap = low + 2 * remainder, threshold - self._lowers()[component]
            hopeful = (without_slack < threshold) | (high - without_slack > np.maximum(remainder, gap / 4))
            parts *= 2

    def urgency(self, places: Array | slice) -> Floats:
        return np.asarray(self.cover.highs[places] / self._thresholds())

    def budgets(self, places: Array, rough: Array) -> Floats:
        thresholds = self._thresholds()
        wanted = np.where(rough[:, None], thresholds / 6, (thresholds - self._lowers()) / 5)
        return np.where(self.cover.highs[places] > thresholds, wanted, np.inf)

    def tidy(self, stuck: Array) -> Array:
        leaving = stuck | ~(self.urgency(slice(None)).max(axis=1) > 1)
        self.cover.retire(leaving)
        return np.asarray(~leaving)

    def has_verdict(self) -> bool:
        gate = self.aim.gate
        return gate is not None and (self._refuted(self.cover.lowers().max()) or self.cover.uppers().max() <= gate)


class SquareGoal(Goal):
    """The gap between a figure's squared ends is shared equally among the pieces."""

    cover: IntegralCover

    def __init__(self, aim: Aim, cover: IntegralCover, sampled: Floats) -> None:
        """`sampled` is a guess at each component's root mean square."""
        super().__init__(aim, cover)
        self._guesses = np.square(sampled)
        self._review()

    def _wholes(self, squares: Floats) -> Floats:
        """The figures that the gate is about."""
        return np.sqrt(squares.sum(keepdims=True) if self.aim.one_whole else self._group_sums(squares))

    def _group_sums(self, squares: Floats) -> Floats:
        return np.asarray(np.minimum(squares, 1e300) @ self._members)

    def has_verdict(self) -> bool:
        lowers, uppers = (self._wholes(np.square(each)) for each in (self.cover.lowers(), self.cover.uppers()))
        gate = self.aim.gate
        return gate is not None and (lowers.max() > gate * (1 + _FINEST) or uppers.max() <= gate / (1 + _FINEST))

    def _review(self) -> None:
        """Sets the gap allowed to each group, which is infinite once the group is done."""
        lowers, uppers = np.square(self.cover.lowers()), np.square(self.cover.uppers())
        self._sizes = np.clip(self._guesses, lowers, uppers)
        lowers, uppers, sizes = map(self._group_sums, (lowers, uppers, self._sizes))
        floor = max(self.aim.floor**2 / len(lowers), _MINOR_SHARE**2 * lowers.sum() if self.aim.one_whole else 0)
        done = uppers <= np.maximum(self.ratio**2 * lowers, floor)
        if done.all() and self.aim.gate is not None and not self.has_verdict() and self.ratio > 1 + _FINEST:
            self.ratio = 1 + (self.ratio - 1) / 4
            return self._review()
        # A guess that is too high must not make every piece look good enough.
        allowed = np.minimum(np.maximum((self.ratio**2 - 1) * sizes, floor / 2), (uppers - lowers) * 0.9)
        self._allowed = np.where(done, np.inf, allowed)[self.aim.groups] / self._members.sum(axis=0)[self.aim.groups]
        return None

    def _shares(self, places: Array | slice) -> Floats:
        """The gap between the squared ends that each piece may have, for each component."""
        return np.asarray(self._allowed / (len(self.cover.highs) * self.cover.pieces.take(places).volumes()[:, None]))

    def urgency(self, places: Array | slice) -> Floats:
        gaps = np.square(self.cover.highs[places]) - np.square(self.cover.lows[places])
        return np.where(self._allowed < np.inf, np.fmin(gaps / self._shares(places), np.inf), 0)

    def budgets(self, places: Array, rough: Array) -> Floats:
        """A remainder τ beside a size s leaves a gap of 4sτ, or of τ² where s is small."""
        shares, highs = self._shares(places), self.cover.highs[places]
        sizes = np.where(rough[:, None], np.minimum(highs, np.sqrt(self._sizes)), highs)
        sizes = np.where(sizes < np.inf, sizes, np.sqrt(self._sizes))
        return np.where(self.urgency(places) > 1, shares / (6 * sizes + 3 * np.sqrt(shares)), np.inf)

    def tidy(self, stuck: Array) -> Array:
        self._review()
        return np.ones(len(stuck), bool)
