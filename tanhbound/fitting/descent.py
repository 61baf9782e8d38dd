"""Variable projection: the output weights are solved for, and Levenberg–Marquardt moves the rest."""

from __future__ import annotations

import math
from collections.abc import Callable
from functools import cached_property
from typing import NamedTuple

import numpy as np

from tanhbound.arithmetic.arrays import Floats
from tanhbound.fitting.jets import Jet
from tanhbound.fitting.neurons import Hidden, Neurons, shaped_like
from tanhbound.fitting.samples import Samples

_TRIES, _MORE_DAMPING, _LESS_DAMPING, _LESS_AFTER_REFUSAL = 12, 3, 4, 1.2
# In units of each neuron's own size.
_LONGEST_MOVE = 2
_LEAST_EFFECT = 0.1
# Below this share of their trace, damping is lost in the rounding of the normal equations.
_LEAST_PLAIN_DAMPING = 1e-15


class Effort(NamedTuple):
    """At most `steps`, and only while the last `window` of them gain the share `progress`."""

    steps: int
    progress: float = 0
    window: int = 15


class State(NamedTuple):
    """The best output layer for some hidden ones. `basis` and `triangle` are a QR. `residual` has a row an output."""

    hidden: Hidden
    neurons: Neurons
    basis: Floats
    triangle: Floats
    outer: Floats
    residual: Floats
    cost: float


class _NormalEquations:
    """Solves (JᵀJ + damping)·x = g: directly while that is accurate, and else through a QR of J."""

    def __init__(self, jacobian: Floats) -> None:
        self._jacobian, self._identity = jacobian, np.eye(jacobian.shape[1])
        self._trace = float(np.vdot(jacobian, jacobian))

    @cached_property
    def _square(self) -> Floats:
        return self._jacobian.T @ self._jacobian

    @cached_property
    def _triangle(self) -> Floats:
        return np.asarray(np.linalg.qr(self._jacobian, "r"))

    def solver(self, damping: float) -> Callable[[Floats], Floats]:
        if damping > _LEAST_PLAIN_DAMPING * self._trace:
            damped = self._square + damping * self._identity
            return lambda gradient: np.asarray(np.linalg.solve(damped, gradient), float)
        inverse = np.linalg.inv(np.linalg.qr(np.vstack([self._triangle, math.sqrt(damping) * self._identity]), "r"))
        return lambda gradient: np.asarray(inverse @ (gradient @ inverse))


def _natural_moves(hidden: Hidden, jacobian: Floats) -> Floats:
    """The unit in which each weight's move is damped. A steep neuron needs larger moves than a gentle one."""
    moves = np.concatenate([np.repeat(1 + np.abs(layer).max(axis=1), layer.shape[1]) for layer in hidden])
    # Weights differ widely in their effect, and going half-way to Marquardt's scaling evens them out.
    effects = moves * np.sqrt(np.einsum("ij,ij->j", jacobian, jacobian))
    usual = np.sort(effects)[len(effects) // 2]
    return np.asarray(moves / np.sqrt(effects / (usual or 1) + _LEAST_EFFECT))


class Objective:
    """The weighted root mean square error, with a ridge penalty on the output weights.

    `points` is the samples' jet, and `weights` has an entry for each derivative at each of them.
    """

    def __init__(self, samples: Samples, points: Jet, ridge: float, weights: Floats) -> None:
        self.samples, self.points, self.ridge, self.weights = samples, points, ridge, weights
        self.rows, outputs = weights.size, len(samples.values)
        self.roots = np.sqrt(weights.ravel() / (weights.sum() * outputs))
        self.wanted = samples.values.reshape(outputs, -1) * self.roots

    def at(self, hidden: Hidden) -> State:
        neurons, width, count = Neurons(hidden, self.points), len(hidden[-1]), len(self.samples.points)
        system = np.zeros((self.rows + width + 1, width + 1), order="F")
        np.multiply(neurons.values(), self.roots[:, None], out=system[: self.rows, :width])
        system[:count, width] = self.roots[:count]
        np.fill_diagonal(system[self.rows :], self.ridge)
        basis, triangle = np.linalg.qr(system)
        outer = np.linalg.solve(triangle, (self.wanted @ basis[: self.rows]).T).T
        residual = outer @ system.T
        residual[:, : self.rows] -= self.wanted
        residual -= (residual @ basis) @ basis.T
        return State(hidden, neurons, basis, triangle, outer, residual, math.sqrt(np.vdot(residual, residual)))

    def errors(self, state: State) -> Floats:
        """Of the worst output, shaped as `weights`."""
        return np.asarray(np.abs(state.residual[:, : self.rows]).max(axis=0) / self.roots).reshape(self.weights.shape)

    def beyond(self, state: State, changes: Floats) -> tuple[Floats, Floats]:
        """Of changes at the samples, a column each: the part that the output weights cannot undo, and the rest."""
        absorbed = -(state.basis[: self.rows].T @ changes)
        rest = state.basis @ absorbed
        rest[..., : self.rows, :] += changes
        return rest, absorbed

    def _step(self, state: State, damping: float, restrain: Callable[[Hidden], Hidden]) -> tuple[State, float] | None:
        """A state of lower cost, and the damping to try next."""
        full = state.neurons.jacobian(state.outer[:, :-1])
        full *= self.roots[:, None]
        projected, absorbed = self.beyond(state, full)  # Kaufman's Jacobian.
        jacobian = projected.reshape(-1, full.shape[2])
        scale = _natural_moves(state.hidden, jacobian)
        jacobian *= scale
        following = np.asarray(np.linalg.solve(state.triangle, absorbed), float)[:, :-1] * scale
        equations, gradient = _NormalEquations(jacobian), state.residual.ravel() @ jacobian
        weights = np.concatenate([layer.ravel() for layer in state.hidden])
        for refusals in range(_TRIES):
            solve = equations.solver(damping)
            velocity = -solve(gradient)
            if velocity @ velocity < _LONGEST_MOVE**2:
                move = shaped_like(state.hidden, velocity * scale)
                bend = state.neurons.curvature(state.outer[:, :-1], move, following @ velocity) * self.roots
                # Geodesic acceleration follows the bend of the valley.
                correction = -solve(self.beyond(state, bend.T)[0].T.ravel() @ jacobian)
                if 4 * (correction @ correction) <= velocity @ velocity:
                    trial = self.at(restrain(shaped_like(state.hidden, weights + (velocity + correction) * scale)))
                    if trial.cost < state.cost:
                        return trial, damping / (_LESS_AFTER_REFUSAL if refusals else _LESS_DAMPING)
            damping *= _MORE_DAMPING
        return None

    def descend(self, state: State, effort: Effort, goal: float, restrain: Callable[[Hidden], Hidden]) -> State:
        """Stops early once the cost is down to the goal."""
        costs, damping = [state.cost], state.cost**2
        for _ in range(effort.steps):
            stalled = len(costs) > effort.window and state.cost > (1 - effort.progress) * costs[-1 - effort.window]
            if state.cost <= goal or stalled or not (stepped := self._step(state, damping, restrain)):
                break
            state, damping = stepped
            costs.append(state.cost)
        return state
