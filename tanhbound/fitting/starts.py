"""Hidden layers to start training from: new ones, and wider, narrower or shuffled relatives of a trained one."""

from __future__ import annotations

import math
from collections.abc import Iterator

import numpy as np

from tanhbound.fitting.descent import State
from tanhbound.fitting.workshop import Workshop
from tanhbound.formulas.arrays import Floats

_TRIED_NEURONS = 200


class Starts:
    def __init__(self, workshop: Workshop, seed: int) -> None:
        self.shop, self.random = workshop, np.random.default_rng(seed)

    def _directions(self, count: int) -> Floats:
        directions = self.random.normal(size=(count, self.shop.dimension))
        return np.asarray(directions / np.linalg.norm(directions, axis=1, keepdims=True))

    def fresh(self, width: int) -> Floats:
        """Gentle, evenly spaced neurons that reach past the box, which is what the best fits tend to have."""
        steepness = self.random.uniform(0.15, 0.5) * (1 + width ** (1 / self.shop.dimension) / 2)
        places = (np.arange(width) + self.random.uniform(0.3, 0.7, width)) / width * 2 - 1
        directions = self._directions(width) if self.shop.dimension > 1 else np.ones((width, 1))
        return np.asarray(steepness * np.column_stack([directions, places * self.random.uniform(1.2, 1.7)]))

    def resampled(self, state: State) -> Floats:
        """Shaken copies of the neurons that carry a fit. It sheds those that only patch the fit."""
        width, shares = len(state.hidden), np.abs(state.outer[:-1]) ** 0.25 + 1e-300
        chosen = np.searchsorted(np.cumsum(shares) / shares.sum(), (np.arange(width) + self.random.random()) / width)
        rows = state.hidden[chosen.clip(0, width - 1)] * np.exp(0.15 * self.random.normal(size=(width, 1)))
        if self.shop.dimension > 1:
            rows[:, :-1] += (
                0.1 * np.abs(rows[:, :-1]).max(axis=1, keepdims=True) * self.random.normal(size=rows[:, :-1].shape)
            )
        rows[:, -1] += 0.3 * self.random.normal(size=width)
        return np.asarray(rows)

    def _with_best_neurons(self, hidden: Floats, width: int) -> Floats:
        """Adds, one by one, the random neuron that best explains what is left of the target."""
        objective = self.shop.objective(width)
        while len(hidden) < width:
            state = objective.at(hidden)
            errors = objective.errors(state).reshape(len(objective.indices), -1).max(axis=0) + 1e-300
            anchors = objective.samples.points[
                self.random.choice(len(errors), _TRIED_NEURONS, p=errors / errors.sum()), :-1
            ]
            usual = float(np.median(np.abs(hidden[:, :-1]).max(axis=1))) if len(hidden) else 0
            sizes = np.exp(self.random.uniform(-1, math.log(2 * max(2, usual)), (_TRIED_NEURONS, 1)))
            slopes = self._directions(_TRIED_NEURONS) * sizes
            biases = self.random.normal(size=_TRIED_NEURONS) - (slopes * anchors).sum(axis=1)
            tried = self.shop.restrain(np.column_stack([slopes, biases]))
            columns = objective.columns(tried)
            novelty = (objective.beyond(state, columns)[0] ** 2).sum(axis=0) + objective.ridge**2
            gains = (state.residual[: objective.rows] @ columns) ** 2 / novelty
            hidden = np.vstack([hidden, tried[np.nan_to_num(gains).argmax()]])
        return hidden

    def _with_splits(self, hidden: Floats, width: int) -> Floats:
        while len(hidden) < width:
            chosen = self.random.integers(len(hidden))
            slopes, bias = hidden[chosen, :-1], hidden[chosen, -1]
            turn = 0.1 * self.random.normal(size=len(slopes)) * (0.3 + np.abs(slopes).max())
            # The bias follows the slopes, so that both halves stay near the neuron's place.
            nudge = np.append(turn, turn @ slopes * bias / (slopes @ slopes + 0.1) + 0.3 * self.random.normal())
            hidden = np.vstack([np.delete(hidden, chosen, 0), hidden[chosen] + nudge, hidden[chosen] - nudge])
        return hidden

    def wider(self, parents: list[Floats], width: int) -> Iterator[Floats]:
        for parent in parents:
            yield self._with_best_neurons(parent, width)
            if len(parent):
                yield self._with_splits(parent, width)

    def narrower(self, hidden: Floats, count: int) -> list[Floats]:
        """Without each of the neurons that the others can best stand in for."""
        state = self.shop.objective(len(hidden)).at(hidden)
        losses = state.outer**2 / (np.linalg.inv(state.triangle) ** 2).sum(axis=1)
        return [np.delete(hidden, neuron, 0) for neuron in np.argsort(losses[:-1])[:count]]
