"""Grows a network until it is certified, then prunes it while it stays so.

Effort is counted in steps, never in seconds, so that a seed always gives the same network.
"""

from __future__ import annotations

import math
from collections.abc import Callable, Iterable

import numpy as np

from tanhbound.fitting.descent import State
from tanhbound.fitting.starts import Starts
from tanhbound.fitting.workshop import Candidate, Workshop
from tanhbound.formulas.arrays import Floats

# Steps of descent, and the least share that the last few must gain for it to go on.
_TRIAL, _FAR_TRAINING, _NEAR_TRAINING = (20, 0.3), (120, 0.15), (300, 0.04)
# Costs, in tolerances, below which a fit is levelled, is worth pruning again, and counts as near.
_LEVELLED, _HOPEFUL, _NEAR = 1.3, 10, 30
_PATIENCE, _PRUNING_ROUNDS, _CUTS = 10, 3, 3
# Past this many hidden weights a step is costly, so fewer starts are trained.
_MANY_WEIGHTS = 90


def _best_first(states: Iterable[State]) -> list[State]:
    return sorted(states, key=lambda each: each.cost)


class Grower:
    """`offer` is shown every candidate, and says whether it was certified."""

    def __init__(self, workshop: Workshop, seed: int, offer: Callable[[Candidate], bool]) -> None:
        self.shop, self.offer, self.starts = workshop, offer, Starts(workshop, seed)
        # For each width, the hidden layers and costs of the two best fits.
        self.best: dict[int, list[tuple[float, Floats]]] = {}

    def _finished(self, hidden: Floats, near: bool) -> tuple[State, Candidate]:
        shop, width = self.shop, len(hidden)
        for _ in range(3):
            state, objective = shop.trained(hidden, *(_NEAR_TRAINING if near else _FAR_TRAINING)), shop.objective(width)
            candidate, hidden = shop.judged(objective, state), state.hidden
            overlooked = shop.overlooked(objective, state, candidate)
            shop.sampler.note_trouble(overlooked, (10 + 2 * width) * shop.dimension)
            if not (near and len(overlooked.points)) or candidate.score < 4 * shop.tolerance:
                break
        return state, shop.levelled(hidden) if state.cost < _LEVELLED * shop.tolerance else candidate

    def _compete(self, relatives: Iterable[Floats], width: int, near: bool) -> Candidate | None:
        """Trains the most promising relatives, and new starts, which begin behind but may pass them."""
        trials = _best_first(self.shop.trained(each, *_TRIAL) for each in relatives)
        costly = width * (self.shop.dimension + 1) * len(self.shop.sampler.indices) ** 0.5 > _MANY_WEIGHTS
        starts = [each.hidden for each in trials[: 2 if near and not costly else 1]]
        if not (costly and trials):
            starts += [self.starts.fresh(width), *(self.starts.resampled(each) for each in trials[:1] if width > 3)]
        for hidden in starts:
            state, candidate = self._finished(hidden, near)
            if self.offer(candidate):
                return candidate
            self.best[width] = sorted(
                [*self.best.get(width, []), (state.cost, state.hidden)], key=lambda each: each[0]
            )[:2]
        return None

    def _grown(self) -> Candidate | None:
        parents, width, stale = [np.zeros((0, self.shop.dimension + 1))], 0, 0
        cost = least = math.inf
        while stale <= _PATIENCE:
            near = cost < _NEAR * self.shop.tolerance
            width += 1 + width // (24 if near and self.shop.dimension == 1 else 8)
            if winner := self._compete(self.starts.wider(parents, width), width, near):
                return winner
            parents, cost = [hidden for _, hidden in self.best[width]], self.best[width][0][0]
            stale, least = 0 if cost < 0.9 * least else stale + 1, min(least, cost)
        return None

    def _pruned(self, winner: Candidate) -> Candidate | None:
        width, cuts = winner.width - 1, self.starts.narrower(winner.hidden, _CUTS * _PRUNING_ROUNDS)
        for attempt in range(_PRUNING_ROUNDS if width else 0):
            earlier = [hidden for _, hidden in self.best.get(width, [])[:1]]
            if attempt:  # Exchanges a neuron of the best fit at this width.
                earlier = list(self.starts.wider(self.starts.narrower(earlier[0], 2), width))
            if narrower := self._compete([*cuts[_CUTS * attempt :][:_CUTS], *earlier], width, near=True):
                return narrower
            if self.best[width][0][0] > _HOPEFUL * self.shop.tolerance:
                break
        return None

    def run(self) -> None:
        winner = self._grown()
        while winner:
            winner = self._pruned(winner)
