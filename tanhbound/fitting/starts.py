"""Hidden layers to start training from: new ones, and wider, narrower or shuffled relatives of trained ones."""

from __future__ import annotations

import math
from collections.abc import Iterator, Sequence

import numpy as np

from tanhbound.arithmetic.arrays import Floats
from tanhbound.fitting.descent import Objective, State
from tanhbound.fitting.neurons import Hidden, Neurons, widths_of
from tanhbound.fitting.trainer import Trainer

_TRIED_NEURONS = 200
# The spread, over the box, of the sum that a new inner neuron takes, and of its mean.
_INNER_SPREAD, _INNER_OFFSET = 0.7, 0.5
_INNER_NUDGE = 0.3
_TINY = float(np.finfo(float).tiny)
_LEAST_SPREAD = 1e-9


def _replaced(hidden: Hidden, place: int, *layers: Floats) -> Hidden:
    return (*hidden[:place], *layers, *hidden[place + len(layers) :])


class Starts:
    def __init__(self, trainer: Trainer, random: np.random.Generator) -> None:
        self.trainer, self.random, self.dimension = trainer, random, trainer.sampler.dimension

    def _directions(self, count: int, dimension: int) -> Floats:
        directions = self.random.normal(size=(count, dimension))
        return np.asarray(directions / np.linalg.norm(directions, axis=1, keepdims=True))

    def _even_layer(self, width: int) -> Floats:
        """Gentle, evenly spaced neurons that reach past the box, which is what the best fits tend to have."""
        steepness = self.random.uniform(0.15, 0.5) * (1 + width ** (1 / self.dimension) / 2)
        places = (np.arange(width) + self.random.uniform(0.3, 0.7, width)) / width * 2 - 1
        directions = self._directions(width, self.dimension) if self.dimension > 1 else np.ones((width, 1))
        return np.asarray(steepness * np.column_stack([directions, places * self.random.uniform(1.2, 1.7)]))

    def _random_layer(self, inputs: Floats, width: int) -> Floats:
        """Neurons that are neither flat nor saturated on these rows of inputs."""
        weights = self.random.normal(size=(width, inputs.shape[1]))
        weights *= _INNER_SPREAD / ((inputs @ weights.T).std(axis=0)[:, None] + _LEAST_SPREAD)
        biases = _INNER_OFFSET * self.random.normal(size=width) - weights @ inputs.mean(axis=0)
        return np.column_stack([weights, biases])

    def fresh(self, widths: Sequence[int]) -> Hidden:
        hidden: Hidden = (self._even_layer(widths[0]),)
        for width in widths[1:]:
            inputs = Neurons(hidden, self.trainer.objective(widths).points).outputs[-1].value
            hidden += (self._random_layer(inputs, width),)
        return hidden

    def resampled(self, state: State) -> Hidden:
        """With shaken copies of the last neurons that carry a fit. It sheds those that only patch the fit."""
        last = state.hidden[-1]
        width, shares = len(last), np.abs(state.outer[:, :-1]).max(axis=0) ** 0.25 + _TINY
        chosen = np.searchsorted(np.cumsum(shares) / shares.sum(), (np.arange(width) + self.random.random()) / width)
        rows = last[chosen.clip(0, width - 1)] * np.exp(0.15 * self.random.normal(size=(width, 1)))
        if (slopes := rows[:, :-1]).shape[1] > 1:
            slopes += 0.1 * np.abs(slopes).max(axis=1, keepdims=True) * self.random.normal(size=slopes.shape)
        rows[:, -1] += 0.3 * self.random.normal(size=width)
        return (*state.hidden[:-1], rows)

    def _best_neuron(self, objective: Objective, hidden: Hidden) -> Floats:
        """Of many random neurons for the last layer, the one that best explains what is left of the target."""
        state, last = objective.at(hidden), hidden[-1]
        inputs, errors = state.neurons.inputs[-1], objective.errors(state).max(axis=0) + _TINY
        anchors = inputs.value[self.random.choice(len(errors), _TRIED_NEURONS, p=errors / errors.sum()), :-1]
        usual = float(np.median(np.abs(last[:, :-1]).max(axis=1))) if len(last) else 0
        sizes = np.exp(self.random.uniform(-1, math.log(2 * max(2, usual)), (_TRIED_NEURONS, 1)))
        slopes = self._directions(_TRIED_NEURONS, anchors.shape[1]) * sizes
        biases = self.random.normal(size=_TRIED_NEURONS) - (slopes * anchors).sum(axis=1)
        tried = self.trainer.restrain((*hidden[:-1], np.column_stack([slopes, biases])))[-1]
        columns = Neurons((tried,), inputs).values() * objective.roots[:, None]
        novelty = (objective.beyond(state, columns)[0] ** 2).sum(axis=0) + objective.ridge**2
        gains = ((state.residual[:, : objective.rows] @ columns) ** 2).sum(axis=0) / novelty
        return np.asarray(tried[np.nan_to_num(gains).argmax()])

    def _with_new_neurons(self, hidden: Hidden, widths: Sequence[int]) -> Hidden:
        """Those of inner layers are random, and nothing reads them yet, so the fit is none the worse."""
        objective = self.trainer.objective(widths)
        for place, width in enumerate(widths[:-1]):
            if (added := width - len(hidden[place])) > 0:
                inputs = Neurons(hidden, objective.points).inputs[place].value[:, :-1]
                layer = np.vstack([hidden[place], self._random_layer(inputs, added)])
                hidden = _replaced(hidden, place, layer, np.insert(hidden[place + 1], [-1] * added, 0, axis=1))
        while len(hidden[-1]) < widths[-1]:
            hidden = (*hidden[:-1], np.vstack([hidden[-1], self._best_neuron(objective, hidden)]))
        return hidden

    def _split(self, hidden: Hidden, place: int) -> Hidden:
        """One neuron of this layer becomes two, and the next layer reads half of each."""
        layer, chosen = hidden[place], self.random.integers(len(hidden[place]))
        slopes, bias = layer[chosen, :-1], layer[chosen, -1]
        turn = 0.1 * self.random.normal(size=len(slopes)) * (0.3 + np.abs(slopes).max())
        # The bias follows the slopes, so that both halves stay near the neuron's place.
        nudge = np.append(turn, turn @ slopes * bias / (slopes @ slopes + 0.1) + 0.3 * self.random.normal())
        is_last = place == len(hidden) - 1
        nudge *= 1 if is_last else _INNER_NUDGE
        layer = np.vstack([np.delete(layer, chosen, 0), layer[chosen] + nudge, layer[chosen] - nudge])
        if is_last:
            return _replaced(hidden, place, layer)
        reader, half = np.delete(hidden[place + 1], chosen, 1), hidden[place + 1][:, chosen, None] / 2
        return _replaced(hidden, place, layer, np.hstack([reader[:, :-1], half, half, reader[:, -1:]]))

    def _with_splits(self, hidden: Hidden, widths: Sequence[int]) -> Hidden:
        for place, width in enumerate(widths):
            while len(hidden[place]) < width:
                hidden = self._split(hidden, place)
        return hidden

    def wider(self, parents: Sequence[Hidden], widths: Sequence[int]) -> Iterator[Hidden]:
        for parent in parents:
            yield self._with_new_neurons(parent, widths)
            if len(parent[-1]):
                yield self._with_splits(parent, widths)

    def narrower(self, hidden: Hidden, place: int, count: int) -> list[Hidden]:
        """Without each of the neurons of this layer that the others can best stand in for."""
        objective = self.trainer.objective(widths_of(hidden))
        state = objective.at(hidden)
        if place == len(hidden) - 1:
            losses = (state.outer**2).sum(axis=0) / (np.linalg.inv(state.triangle) ** 2).sum(axis=1)
            return [(*hidden[:-1], np.delete(hidden[-1], neuron, 0)) for neuron in np.argsort(losses[:-1])[:count]]
        outputs, cuts = state.neurons.inputs[place + 1].value, []
        for neuron in range(len(hidden[place])):
            imitation = np.linalg.lstsq(np.delete(outputs, neuron, 1), outputs[:, neuron])[0]
            reader = np.delete(hidden[place + 1], neuron, 1) + np.outer(hidden[place + 1][:, neuron], imitation)
            cuts.append(self.trainer.restrain(_replaced(hidden, place, np.delete(hidden[place], neuron, 0), reader)))
        return sorted(cuts, key=lambda cut: objective.at(cut).cost)[:count]
