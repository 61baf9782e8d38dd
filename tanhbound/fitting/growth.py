"""Grows networks of one depth until they seem to meet the tolerance, and prunes them while they still do.

Effort is counted in steps, never in seconds, so that a seed always gives the same network.
"""

from __future__ import annotations

import math
from collections.abc import Iterable, Iterator
from typing import NamedTuple

import numpy as np

from tanhbound.fitting.descent import Effort, State
from tanhbound.fitting.neurons import Hidden, widths_of
from tanhbound.fitting.starts import Starts
from tanhbound.fitting.trainer import Candidate, Trainer
from tanhbound.theory.counts import parameter_count

Widths = tuple[int, ...]


class _Efforts(NamedTuple):
    """For comparing starts, and for training one that is far from the tolerance, or near it."""

    trial: Effort
    far: Effort
    near: Effort


_SHALLOW = _Efforts(Effort(20, 0.3), Effort(120, 0.15), Effort(300, 0.04))
_DEEP = _Efforts(Effort(20, 0.3), Effort(200, 0.15, 30), Effort(500, 0.08, 30))
# Costs, in tolerances, below which a fit is levelled, is worth pruning again, and counts as near.
_LEVELLED, _HOPEFUL, _NEAR = 1.3, 6, 30
_PATIENCE, _PRUNING_ROUNDS, _CUTS = 10, 3, 3
# A network grows by one neuron, and one more for each this many that it has.
_STRIDE, _FINE_STRIDE, _DEEP_STRIDE = 8, 24, 5
# Past this many hidden weights a step is costly, so fewer starts are trained.
_MANY_WEIGHTS = 90
# The most entries in a Jacobian, which bounds the memory that a step takes.
LARGEST_JACOBIAN = 15 * 10**6


def _best_first(states: Iterable[State]) -> list[State]:
    return sorted(states, key=lambda each: each.cost)


class Grower:
    """Its searches yield every candidate that they train. `cost` is the least at the `width` last grown to."""

    def __init__(self, trainer: Trainer, depth: int) -> None:
        self.trainer, self.depth, self.sampler = trainer, depth, trainer.sampler
        self.starts = Starts(trainer, np.random.default_rng(trainer.task.seed))
        self.efforts = _SHALLOW if depth == 1 else _DEEP
        self.width, self.cost = 0, math.inf
        self._least_cost, self._stale = math.inf, 0
        # For each shape, the costs and hidden layers of the two best fits.
        self._best: dict[Widths, list[tuple[float, Hidden]]] = {}

    def meets(self, candidate: Candidate) -> bool:
        return candidate.score <= self.trainer.tolerance

    def _hidden_weights(self, widths: Widths) -> int:
        return parameter_count(self.sampler.dimension, widths) - widths[-1] - 1

    def can_train(self, widths: Widths) -> bool:
        samples = self.sampler.count(widths) * self.sampler.pool.values[..., 0].size
        return samples * self._hidden_weights(widths) <= LARGEST_JACOBIAN

    def finished(self, hidden: Hidden, near: bool = True) -> Candidate:
        trainer, widths = self.trainer, widths_of(hidden)
        for _ in range(3):
            state = trainer.trained(hidden, self.efforts.near if near else self.efforts.far)
            objective = trainer.objective(widths)
            candidate, hidden = trainer.judged(objective, state), state.hidden
            overlooked = trainer.overlooked(objective, state, candidate)
            self.sampler.note_trouble(overlooked, (10 + 2 * sum(widths)) * self.sampler.dimension)
            if not (near and len(overlooked.points)) or candidate.score < 4 * trainer.tolerance:
                break
        self._best[widths] = sorted([*self._best.get(widths, []), (state.cost, hidden)], key=lambda each: each[0])[:2]
        return trainer.levelled(hidden) if state.cost < _LEVELLED * trainer.tolerance else candidate

    def _compete(self, relatives: Iterable[Hidden], widths: Widths, near: bool, growing: bool) -> Iterator[Candidate]:
        """Trains the most promising relatives, and new starts, which begin behind but may pass them."""
        trials = _best_first(self.trainer.trained(each, self.efforts.trial) for each in relatives)
        costly = self._hidden_weights(widths) * math.sqrt(len(self.sampler.indices)) > _MANY_WEIGHTS
        starts = [each.hidden for each in trials[: 2 if near and not costly and self.depth == 1 else 1]]
        if not (costly and trials):
            starts.append(self.starts.fresh(widths))
            starts += [self.starts.resampled(each) for each in trials[:1] if widths[-1] > 3]
        elif growing and self.depth > 1:  # A deep network seldom outgrows a poor beginning.
            starts.insert(0, self.starts.fresh(widths))
        for hidden in starts:
            yield self.finished(hidden, near)

    @property
    def _near(self) -> bool:
        return self.cost < _NEAR * self.trainer.tolerance

    @property
    def next_width(self) -> int:
        if self.depth > 1:
            return self.width + 1 + self.width // _DEEP_STRIDE
        return self.width + 1 + self.width // (_FINE_STRIDE if self._near and self.sampler.dimension == 1 else _STRIDE)

    @property
    def exhausted(self) -> bool:
        return self._stale > _PATIENCE or not self.can_train((self.next_width,) * self.depth)

    def grown(self, width: int) -> Iterator[Candidate]:
        """Networks with this many neurons in every layer."""
        widths = (width,) * self.depth
        parents = [hidden for _, hidden in self._best.get((self.width,) * self.depth, [])]
        if not parents and self.depth == 1:
            parents = [(np.zeros((0, self.sampler.dimension + 1)),)]
        yield from self._compete(self.starts.wider(parents, widths), widths, self._near, growing=True)
        self.width, self.cost = width, self._best[widths][0][0]
        self._stale = 0 if self.cost < 0.9 * self._least_cost else self._stale + 1
        self._least_cost = min(self._least_cost, self.cost)

    def _cut(self, hidden: Hidden, place: int, rounds: int) -> Iterator[Candidate]:
        """Networks with one neuron fewer in this layer."""
        cuts = self.starts.narrower(hidden, place, _CUTS * rounds)
        widths = widths_of(cuts[0])
        for attempt in range(rounds):
            earlier = [each for _, each in self._best.get(widths, [])[:1]]
            if attempt:  # Exchanges a neuron of the best fit of this shape.
                earlier = list(self.starts.wider(self.starts.narrower(earlier[0], place, 2), widths))
            yield from self._compete([*cuts[_CUTS * attempt :][:_CUTS], *earlier], widths, near=True, growing=False)
            if self._best[widths][0][0] > _HOPEFUL * self.trainer.tolerance or widths[place] == 1:
                break

    def pruned(self, winner: Candidate) -> Iterator[Candidate]:
        """Ever smaller networks that seem to meet the tolerance. The widest layer is cut first."""
        settled: set[int] = set()
        while places := [place for place, width in enumerate(winner.widths) if width > 1 and place not in settled]:
            place = max(places, key=lambda each: (winner.widths[each], each))
            if settled:  # The width is final, so only parameters are at stake.
                cuts = [self.finished(cut) for cut in self.starts.narrower(winner.hidden, place, 1)]
                narrower = next(filter(self.meets, cuts), None)
            else:
                narrower = next(filter(self.meets, self._cut(winner.hidden, place, _PRUNING_ROUNDS)), None)
            if narrower:
                yield (winner := narrower)
            else:
                settled.add(place)
