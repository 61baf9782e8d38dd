"""Variable projection: the output weights are solved for, and Levenberg–Marquardt moves the rest."""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np

from tanhbound.fitting.neurons import Neurons
from tanhbound.fitting.samples import Samples
from tanhbound.formulas.arrays import Floats
from tanhbound.theory.counts import MultiIndex

_WINDOW = 15


class State(NamedTuple):
    """The best output weights, with the bias last, for some hidden ones. `basis` and `triangle` are a QR."""

    hidden: Floats
    neurons: Neurons
    basis: Floats
    triangle: Floats
    outer: Floats
    residual: Floats
    cost: float


class Objective:
    """The weighted root mean square error, with a ridge penalty on the output weights."""

    def __init__(
        self,
        samples: Samples,
        indices: Sequence[MultiIndex],
        stretch: Floats,
        ridge: float,
        weights: Floats | None = None,
    ) -> None:
        self.samples, self.indices, self.stretch, self.ridge = samples, indices, stretch, ridge
        self.rows = samples.values.size
        self.roots = np.sqrt(np.full(self.rows, 1 / self.rows) if weights is None else weights / weights.sum())
        self.wanted = samples.values.ravel() * self.roots

    def columns(self, hidden: Floats) -> Floats:
        return np.asarray(
            Neurons(hidden, self.samples.points, self.indices, self.stretch).values() * self.roots[:, None]
        )

    def at(self, hidden: Floats) -> State:
        neurons, width = Neurons(hidden, self.samples.points, self.indices, self.stretch), len(hidden)
        system = np.zeros((self.rows + width + 1, width + 1), order="F")
        np.multiply(neurons.values(), self.roots[:, None], out=system[: self.rows, :width])
        system[: len(self.samples.points), width] = self.roots[: len(self.samples.points)]
        np.fill_diagonal(system[self.rows :], self.ridge)
        basis, triangle = np.linalg.qr(system)
        outer = np.linalg.solve(triangle, self.wanted @ basis[: self.rows])
        residual = system @ outer
        residual[: self.rows] -= self.wanted
        residual -= basis @ (residual @ basis)
        return State(hidden, neurons, basis, triangle, outer, residual, math.sqrt(residual @ residual))

    def errors(self, state: State) -> Floats:
        return np.asarray(np.abs(state.residual[: self.rows]) / self.roots)

    def beyond(self, state: State, change: Floats) -> tuple[Floats, Floats]:
        """The part of a change at the samples that the output weights cannot undo, and the part they can."""
        absorbed = state.basis[: self.rows].T @ change
        rest = -(state.basis @ absorbed)
        rest[: self.rows] += change
        return rest, absorbed

    def descend(
        self, state: State, steps: int, progress: float, goal: float, restrain: Callable[[Floats], Floats]
    ) -> State:
        """Stops at the goal, or when the last steps gain less than the share `progress`."""
        costs, damping = [state.cost], state.cost**2
        for _ in range(steps):
            if state.cost <= goal or (len(costs) > _WINDOW and state.cost > (1 - progress) * costs[-1 - _WINDOW]):
                break
            # A steep neuron needs larger moves than a gentle one.
            scale = np.repeat(1 + np.abs(state.hidden).max(axis=1), state.hidden.shape[1])
            full = state.neurons.jacobian(state.outer[:-1]) * scale * self.roots[:, None]
            projected, absorbed = self.beyond(state, full)  # Kaufman's Jacobian.
            left, sizes, right = np.linalg.svd(projected, full_matrices=False)
            pull, following = state.residual @ left, np.linalg.solve(state.triangle, absorbed)[:-1]
            for _ in range(12):
                gains = -sizes / (sizes * sizes + damping)
                velocity = (gains * pull) @ right
                move = (velocity * scale).reshape(state.hidden.shape)
                bend = state.neurons.curvature(state.outer[:-1], move, -following @ velocity) * self.roots
                acceleration = (gains * (self.beyond(state, bend)[0] @ left)) @ right  # Follows the valley's geodesic.
                if acceleration @ acceleration <= velocity @ velocity < 4:
                    trial = self.at(restrain(state.hidden + move + (acceleration * scale / 2).reshape(move.shape)))
                    if trial.cost < state.cost:
                        break
                damping *= 3
            else:
                break
            state, damping = trial, damping / 5
            costs.append(state.cost)
        return state
