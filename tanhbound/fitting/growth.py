"""Grows a network until it is certified, then prunes it while it stays so."""

from __future__ import annotations

import math
from collections.abc import Callable, Iterator

import numpy as np

from tanhbound.fitting.descent import State
from tanhbound.fitting.workshop import Candidate, Workshop
from tanhbound.networks.network import Floats

_TRIED_NEURONS = 200
_NEAR, _FAR = 1.3, 30
_PATIENCE = 10
P = dict(short=20, long=300, prog=0.04, farprog=0.15, keep=1, rounds=3, cuts=3, far=120, lo=.15, hi=.5, hope=10, farkeep=1, steep=4, med=0, mix=0, pen=0)


class Grower:
    """`offer` is shown every candidate, and says whether it was certified."""

    def __init__(self, workshop: Workshop, seed: int, offer: Callable[[Candidate], bool]) -> None:
        self.shop, self.offer, self.random = workshop, offer, np.random.default_rng(seed)

    def _directions(self, count: int) -> Floats:
        directions = self.random.normal(size=(count, self.shop.dimension))
        return directions / np.linalg.norm(directions, axis=1, keepdims=True)  # type: ignore[no-any-return]

    def _fresh(self, width: int) -> Floats:
        """Evenly spaced neurons, of a random steepness."""
        steepness = self.random.uniform(P["lo"], P["hi"]) * (1 + width ** (1 / self.shop.dimension) / 2)
        places = (np.arange(width) + self.random.uniform(0.3, 0.7, width)) / width * 2 - 1
        directions = self._directions(width) if self.shop.dimension > 1 else np.ones((width, 1))
        return steepness * np.column_stack([directions, places * self.random.uniform(1.2, 1.7)])

    def _with_best_neuron(self, hidden: Floats, width: int) -> Floats:
        """Adds, one by one, the random neuron that best explains what is left of the target."""
        objective = self.shop.objective(width)
        while len(hidden) < width:
            state = objective.at(hidden)
            errors = objective.errors(state).reshape(len(objective.indices), -1).max(axis=0) + 1e-300
            anchors = objective.samples.points[self.random.choice(len(errors), _TRIED_NEURONS, p=errors / errors.sum()), :-1]
            steepest = P["steep"] * max(2, np.median(np.abs(hidden[:, :-1]).max(axis=1)) if P["med"] and len(hidden) else np.abs(hidden[:, :-1]).max(initial=0))
            slopes = self._directions(_TRIED_NEURONS) * np.exp(self.random.uniform(-1, math.log(steepest), (_TRIED_NEURONS, 1)))
            tried = self.shop.restrain(np.column_stack([slopes, self.random.normal(size=_TRIED_NEURONS) - (slopes * anchors).sum(axis=1)]))
            columns, basis = objective.columns(tried), state.basis[: objective.rows]
            shared = basis.T @ columns
            novelty = ((columns - basis @ shared) ** 2).sum(axis=0) + ((state.basis[objective.rows :] @ shared) ** 2).sum(axis=0)
            gains = (state.residual[: objective.rows] @ columns) ** 2 / (novelty + objective.ridge**2)
            hidden = np.vstack([hidden, tried[np.nan_to_num(gains).argmax()]])
        return hidden

    def _with_split(self, hidden: Floats, width: int) -> Floats:
        while len(hidden) < width:
            chosen = self.random.integers(len(hidden))
            nudge = 0.1 * self.random.normal(size=hidden.shape[1]) * (0.3 + np.abs(hidden[chosen, :-1]).max())
            nudge[-1] = nudge[:-1] @ hidden[chosen, :-1] * hidden[chosen, -1] / (hidden[chosen, :-1] @ hidden[chosen, :-1] + 0.1) + 0.3 * self.random.normal()
            hidden = np.vstack([np.delete(hidden, chosen, 0), hidden[chosen] + nudge, hidden[chosen] - nudge])
        return hidden

    def _resampled(self, state: State, width: int) -> Floats:
        """A new start from copies of the neurons that carry the fit, which sheds those that only patch it."""
        shares = np.abs(state.outer[:-1]) ** P["mix"] + 1e-300
        chosen = np.searchsorted(np.cumsum(shares) / shares.sum(), (np.arange(width) + self.random.random()) / width)
        rows = state.hidden[chosen.clip(0, width - 1)]
        rows = rows * np.exp(0.15 * self.random.normal(size=(width, 1)))
        rows[:, :-1] += 0.1 * np.abs(rows[:, :-1]).max(axis=1, keepdims=True) * self.random.normal(size=rows[:, :-1].shape) * (self.shop.dimension > 1)
        rows[:, -1] += 0.3 * self.random.normal(size=width)
        return rows

    def _wider(self, parents: list[Floats], width: int) -> Iterator[Floats]:
        for parent in parents:
            yield self._with_best_neuron(parent, width)
            if len(parent):
                yield self._with_split(parent, width)

    def _narrower(self, hidden: Floats, count: int) -> list[Floats]:
        """Without each of the neurons that the others can best stand in for."""
        state = self.shop.objective(len(hidden)).at(hidden)
        losses = state.outer**2 / (np.linalg.inv(state.triangle) ** 2).sum(axis=1)
        return [np.delete(hidden, neuron, 0) for neuron in np.argsort(losses[:-1])[:count]]

    def _finished(self, hidden: Floats, near: bool) -> tuple[State, Candidate]:
        shop, width = self.shop, len(hidden)
        for _ in range(3):
            state = shop.trained(hidden, P["long"] if near else P["far"], P["prog"] if near else P["farprog"])
            objective = shop.objective(width)
            candidate = shop.judged(objective, state)
            overlooked = shop.overlooked(objective, state, candidate)
            shop.sampler.note_trouble(overlooked, (10 + 2 * width) * shop.dimension)
            hidden = state.hidden
            if not (near and len(overlooked.points)) or candidate.score < 4 * shop.tolerance:
                break
        return state, shop.levelled(hidden) if state.cost < _NEAR * shop.tolerance else candidate

    def _compete(self, relatives: list[Floats], width: int, near: bool) -> tuple[list[State], Candidate | None]:
        """Trains the most promising relatives and a fresh start, which begins behind but may pass them.

        Returns them, the best first, or else a certified network.
        """
        trials = sorted((self.shop.trained(each, P["short"], 0.3) for each in relatives), key=lambda each: each.cost)
        finished = []
        others = [self._fresh(width)]
        if P["mix"] and width > 3 and trials:
            others.append(self._resampled(trials[0], width))
        for hidden in [*(each.hidden for each in trials[: P["keep"] if near else P["farkeep"]]), *others]:
            state, candidate = self._finished(hidden, near)
            if self.offer(candidate):
                return finished, candidate
            finished.append(state)
        return sorted(finished, key=lambda each: each.cost), None

    def run(self) -> None:
        shop, width, stale = self.shop, 0, 0
        history: dict[int, list[State]] = {}
        parents, cost, least, winner = [np.zeros((0, shop.dimension + 1))], math.inf, math.inf, None
        while winner is None:
            near = cost < _FAR * shop.tolerance
            width += 1 + width // (24 if near else 8)
            history[width], winner = self._compete(list(self._wider(parents, width)), width, near)
            if winner is None:
                parents, cost = [each.hidden for each in history[width][:2]], history[width][0].cost
                stale, least = 0 if cost < 0.9 * least else stale + 1, min(least, cost)
                if stale > _PATIENCE:
                    return
        while (width := winner.width - 1) > 0:
            narrower, cuts = None, self._narrower(winner.hidden, P["cuts"] * P["rounds"])
            for attempt in range(P["rounds"]):
                earlier = [each.hidden for each in history.get(width, [])[:1]]
                starts = cuts[P["cuts"] * attempt :][: P["cuts"]]
                if attempt == 0:
                    starts += earlier
                elif width > 1:
                    starts += self._wider(self._narrower(earlier[0], 2), width)
                states, narrower = self._compete(starts, width, True)
                history[width] = sorted([*states, *history.get(width, [])], key=lambda each: each.cost)[:2]
                if narrower or history[width][0].cost > P["hope"] * shop.tolerance:
                    break
            if narrower is None:
                return
            winner = narrower
