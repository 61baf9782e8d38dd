"""Trains hidden layers for one problem, and judges them as the float networks that they would be saved as."""

from __future__ import annotations

import math
from typing import NamedTuple

import numpy as np

from tanhbound.certificates.rounding import running_errors
from tanhbound.deadlines import check_deadline
from tanhbound.fitting.descent import Objective, State
from tanhbound.fitting.neurons import Neurons
from tanhbound.fitting.samples import Sampler, Samples
from tanhbound.formulas.arrays import Floats
from tanhbound.formulas.primitives import accuracy
from tanhbound.networks.network import Network
from tanhbound.problem.problem import Problem

_LARGEST_SUM = 3e6
_LAWSON_ROUNDS = 40
# The pool misses a little of the true maximum, and a certificate needs a little room.
_POOL_MARGIN = 1.004


class Candidate(NamedTuple):
    """A float network, its errors on the pool, and the bound on its rounding."""

    hidden: Floats
    network: Network
    errors: Floats
    rounding: float

    @property
    def score(self) -> float:
        return float(np.nan_to_num(self.errors.max() * _POOL_MARGIN + self.rounding, nan=np.inf))

    @property
    def width(self) -> int:
        return len(self.hidden)


class Workshop:
    def __init__(
        self, problem: Problem, tolerance: float, dtype: str, max_weight: float | None, deadline: float
    ) -> None:
        self.sampler, self.tolerance, self.dtype, self.deadline = Sampler(problem), tolerance, dtype, deadline
        self.unit, self.dimension = float(np.finfo(dtype).eps) / 2, problem.d
        # Rounding a weight to the float type must not carry it over the cap.
        self.cap = max_weight and max_weight * (1 - 4 * self.unit)
        frame = self.sampler.frame
        self.stretch = 2 / frame.sides
        self.middle = frame.start + frame.sides / 2
        self.order, self.tanh_units = problem.k, accuracy("tanh", dtype).absolute
        self.size = float(np.abs(self.sampler.pool.values[0]).max())

    def least_rounding(self) -> float:
        """No network that follows the target has a smaller bound on rounding."""
        values = self.sampler.pool.values[0]
        # Along any line, each neuron travels at most twice its output weight.
        travel = float(np.abs(np.diff(values)).sum() if self.dimension == 1 else np.ptp(values))
        return self.unit * (2 * self.size + self.tanh_units * travel / 2)

    def on_box(self, hidden: Floats) -> Floats:
        slopes = hidden[:, :-1] * self.stretch
        return np.column_stack([slopes, hidden[:, -1] - slopes @ self.middle])

    def on_cube(self, rows: Floats) -> Floats:
        return np.column_stack([rows[:, :-1] / self.stretch, rows[:, -1] + rows[:, :-1] @ self.middle])

    def restrain(self, hidden: Floats) -> Floats:
        check_deadline(self.deadline)
        if not self.cap:
            return hidden
        rows = self.on_box(hidden)  # Shrinking a whole row keeps the neuron's place.
        return np.asarray(hidden / np.maximum(1, np.abs(rows).max(axis=1, keepdims=True) / self.cap))

    def _least_ridge(self, width: int) -> float:
        """Keeps the output weights moderate even where rounding would not."""
        largest = min(_LARGEST_SUM * max(self.size, self.tolerance), (self.cap or math.inf) * math.sqrt(width) * 3)
        return self.tolerance / largest

    def objective(self, width: int) -> Objective:
        """The ridge makes the penalty about what the output weights will cost in rounding."""
        offset = float(np.abs(self.middle * self.stretch).sum())
        rounding = self.unit * (self.tanh_units + 2 + width / 2 + 2 * offset) * math.sqrt(width) / 3
        return Objective(
            self.sampler.training(width), self.sampler.indices, self.stretch, max(rounding, self._least_ridge(width))
        )

    def trained(self, hidden: Floats, steps: int, progress: float) -> State:
        objective = self.objective(len(hidden))
        return objective.descend(
            objective.at(self.restrain(hidden)), steps, progress, self.tolerance / 20, self.restrain
        )

    def _pool_errors(self, hidden: Floats, outer: Floats) -> Floats:
        pool = self.sampler.pool
        fitted = (Neurons(hidden, pool.points, self.sampler.indices, self.stretch).values() @ outer[:-1]).reshape(
            pool.values.shape
        )
        fitted[0] += outer[-1]
        return np.asarray(np.abs(fitted - pool.values).max(axis=0))

    def judged(self, objective: Objective, state: State) -> Candidate:
        rows = self.on_box(state.hidden).astype(self.dtype).astype(float)
        outer = state.outer if self.dtype == "float64" else objective.at(self.on_cube(rows)).outer
        outer = outer.clip(-(self.cap or np.inf), self.cap or np.inf).astype(self.dtype).astype(float)
        errors, frame = self._pool_errors(self.on_cube(rows), outer), self.sampler.frame
        weight = np.zeros((len(rows), len(frame.box.inputs)))
        weight[:, [not axis.fixed for axis in frame.box.inputs]] = rows[:, :-1]
        network = Network.dense(
            [(weight, rows[:, -1]), (np.nan_to_num(outer[None, :-1]), np.nan_to_num(outer[-1:]))], dtype=self.dtype
        )
        return Candidate(state.hidden, network, errors, running_errors(network, [0], frame, self.order).max())

    def overlooked(self, objective: Objective, state: State, candidate: Candidate) -> Samples:
        """Points of the pool where the error is worse than training knows."""
        points, errors, width = self.sampler.pool.points, candidate.errors.copy(), candidate.width
        above = objective.errors(state).max() * (1.02 if errors.max() < 2 * self.tolerance else 1.5)
        chosen: list[int] = []
        while len(chosen) < 3 * self.dimension**2 and errors.max() > above:
            chosen.append(worst := int(errors.argmax()))
            errors[np.abs(points - points[worst]).max(axis=1) < (0.5 / (width + 4)) ** (1 / self.dimension) / 2] = 0
        return self.sampler.pool.take(np.array(chosen, int))

    def levelled(self, hidden: Floats) -> Candidate:
        """Lawson's rule: weighting each point by its error moves least squares toward the least maximum."""
        objective, least_ridge = self.objective(len(hidden)), self._least_ridge(len(hidden))
        state, weights = objective.at(hidden), np.ones(objective.samples.values.shape)
        best = candidate = self.judged(objective, state)
        stale, overlooked = 0, objective.samples.take(np.zeros(0, int))
        for _ in range(_LAWSON_ROUNDS):
            errors = objective.errors(state).reshape(weights.shape)
            mean = math.sqrt(np.sum(weights * errors**2) / weights.sum())  # The least maximum is no smaller.
            if best.score <= self.tolerance or stale >= 8 or mean > self.tolerance:
                break
            weights = weights * (errors / (errors.max() or 1) + 0.02)
            weights = weights / weights.mean() + 1e-4
            weights = np.hstack([weights, np.full(overlooked.values.shape, np.quantile(weights, 0.9))])
            if self.cap and np.abs(state.outer).max() > self.cap:
                least_ridge = 1.5 * max(least_ridge, objective.ridge)
            # At this ridge, trading error against output weights leaves error plus rounding unchanged.
            balanced = math.sqrt(
                mean * min(candidate.rounding, 10 * self.tolerance) / (state.outer @ state.outer + 1e-300)
            )
            ridge = max(least_ridge, math.sqrt(objective.ridge * balanced))
            objective = Objective(
                objective.samples.joined(overlooked), objective.indices, self.stretch, ridge, weights.ravel()
            )
            state = objective.descend(objective.at(state.hidden), 4, 0, 0, self.restrain)
            candidate = self.judged(objective, state)
            overlooked = self.overlooked(objective, state, candidate)
            stale = 0 if candidate.score < 0.99 * best.score else stale + 1
            best = min(best, candidate, key=lambda each: each.score)
        return best
