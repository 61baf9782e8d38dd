"""Between the layers that are trained, with tanh on [−1, 1]^d, and those that are saved."""

from __future__ import annotations

import numpy as np

from tanhbound.arithmetic.arrays import Floats
from tanhbound.fitting.neurons import Hidden
from tanhbound.models.float_chains import GAIN_AND_SHIFT, in_activation, network_on
from tanhbound.models.network import Network
from tanhbound.proofs.numbers.pieces import Frame
from tanhbound.proofs.plans.fit_task import Task

# Rounding a weight to the float type must not carry it over the cap.
_CAP_EPSILONS = 2


class Encoding:
    """Layers are counted from 0, and have their biases last."""

    def __init__(self, task: Task, frame: Frame) -> None:
        self._task, self.stretch, self.middle = task, 2 / frame.sides, frame.start + frame.sides / 2
        self.cap = task.max_weight and task.max_weight * (1 - _CAP_EPSILONS * float(np.finfo(task.dtype).eps))

    def _saved(self, layer: Floats, place: int, last: bool = False) -> Floats:
        if place == 0:
            slopes = layer[:, :-1] * self.stretch
            layer = np.column_stack([slopes, layer[:, -1] - slopes @ self.middle])
        return in_activation(layer, self._task.activation, first=place == 0, last=last)

    def trained(self, layer: Floats, place: int, last: bool = False) -> Floats:
        """What a saved layer stands for."""
        gain, shift = GAIN_AND_SHIFT[self._task.activation]
        layer = layer if last else layer / gain
        if place == 0:
            return np.column_stack([layer[:, :-1] / self.stretch, layer[:, -1] + layer[:, :-1] @ self.middle])
        weights = layer[:, :-1] / gain
        return np.column_stack([weights, layer[:, -1] + shift * weights.sum(axis=1)])

    def saved(self, layer: Floats, place: int, last: bool = False) -> Floats:
        """Within the cap, and rounded to the float type."""
        limit = self.cap or float(np.finfo(self._task.dtype).max)
        return np.nan_to_num(self._saved(layer, place, last)).clip(-limit, limit).astype(self._task.dtype).astype(float)

    def capped(self, layer: Floats, place: int) -> Floats:
        """Shrinking a whole row keeps the neuron's place."""
        if not self.cap:
            return layer
        return np.asarray(layer / np.maximum(1, np.abs(self._saved(layer, place)).max(axis=1)[:, None] / self.cap))

    def passes_cap(self, outer: Floats, place: int) -> bool:
        return bool(self.cap and np.abs(self._saved(outer, place, last=True)).max() > self.cap)

    def network(self, saved: Hidden) -> Network:
        return network_on(self._task.problem.box, saved, self._task.activation, self._task.dtype)
