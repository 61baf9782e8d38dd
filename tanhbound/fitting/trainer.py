"""Trains hidden layers for one task, and judges them as the float networks that they would be saved as."""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from tanhbound.arithmetic.arrays import Floats
from tanhbound.deadlines import check_time
from tanhbound.fitting.allowance import Allowance
from tanhbound.fitting.descent import Effort, Objective, State
from tanhbound.fitting.encoding import Encoding
from tanhbound.fitting.jets import input_jet
from tanhbound.fitting.neurons import Hidden, Neurons, widths_of
from tanhbound.fitting.samples import Sampler, Samples
from tanhbound.graph.primitives import accuracy
from tanhbound.models.float_chains import GAIN_AND_SHIFT
from tanhbound.proofs.errors.assessment import Assessment
from tanhbound.proofs.plans.fit_task import Task
from tanhbound.proofs.rounding.models import running_errors
from tanhbound.search.requests import searching

# The output weights stay below about this many times the target's size.
LARGEST_SUM = 3e6
_LAWSON_ROUNDS, _LAWSON_PATIENCE, _LAWSON_STEP = 40, 8, Effort(4)
# Training ends at this share of the tolerance.
_GOAL = 0.05
# The true bound on rounding is asked for if the guess at it passes this share of the tolerance.
_NOTABLE_ROUNDING = 0.01
_TINY = float(np.finfo(float).tiny)


class Candidate(NamedTuple):
    """`saved` is the layers of a float network. `errors` are its worst at each point of the pool.

    `error` and `rounding` are guesses at the two parts of its certificate, in the allowance's measure.
    """

    hidden: Hidden
    saved: Hidden
    errors: Floats
    error: float
    rounding: float

    @property
    def score(self) -> float:
        total = self.error + self.rounding
        return math.inf if math.isnan(total) else total

    @property
    def widths(self) -> tuple[int, ...]:
        return widths_of(self.hidden)


class Surroundings(NamedTuple):
    """For a block of a larger network: the rounding in each of its inputs, and the most that it may hand on."""

    noise: float = 0
    largest_sum: float = LARGEST_SUM


class Trainer:
    """For networks of one depth, as what it learns about their rounding depends on that."""

    def __init__(self, task: Task, sampler: Sampler, allowance: Allowance, surroundings: Surroundings) -> None:
        self.task, self.sampler, self.allowance, self._surroundings = task, sampler, allowance, surroundings
        self.tolerance, self.encoding = allowance.tolerance, Encoding(task, sampler.frame)
        self._gain, _ = GAIN_AND_SHIFT[task.activation]
        self._tanh_units = self._gain * accuracy(task.activation, task.dtype).absolute
        # The true bound on rounding over the guess at it, as last seen, and the widths at which it has been.
        self._amplification = 1.0
        self._calibrated: set[tuple[int, ...]] = set()

    def restrain(self, hidden: Hidden) -> Hidden:
        check_time()
        return tuple(self.encoding.capped(layer, place) for place, layer in enumerate(hidden))

    def _least_ridge(self, width: int) -> float:
        """Keeps the output weights moderate even where rounding would not."""
        by_size = self._surroundings.largest_sum * max(self.allowance.size, self.tolerance)
        return self.tolerance / min(by_size, (self.encoding.cap or math.inf) / self._gain * math.sqrt(width) * 3)

    def _objective(self, samples: Samples, ridge: float, weights: Floats | None = None) -> Objective:
        if weights is None:
            weights = np.ones(samples.values.shape[1:]) * (samples.volumes() if self.allowance.is_integral else 1)
        return Objective(samples, self.sampler.jet(samples), ridge, weights)

    def objective(self, widths: Sequence[int]) -> Objective:
        """The ridge makes the penalty about what the output weights will cost in rounding."""
        width, offset = widths[-1], float(np.abs(self.encoding.middle * self.encoding.stretch).sum())
        units = self._tanh_units + 2 + width / 2 + 2 * offset
        rounding = self.allowance.unit * units * math.sqrt(width) / 3 * max(1, self._amplification)
        return self._objective(self.sampler.training(widths), max(rounding, self._least_ridge(width)))

    def trained(self, hidden: Hidden, effort: Effort) -> State:
        objective = self.objective(widths_of(hidden))
        return objective.descend(objective.at(self.restrain(hidden)), effort, _GOAL * self.tolerance, self.restrain)

    def _pool_errors(self, hidden: Hidden, outer: Floats) -> Floats:
        pool = self.sampler.pool
        fitted = (outer[:, :-1] @ Neurons(hidden, self.sampler.jet(pool)).values().T).reshape(pool.values.shape)
        fitted[:, 0] += outer[:, -1:]
        return np.asarray(np.abs(fitted - pool.values))

    def _rounding_guess(self, state: State, saved: Hidden) -> tuple[float, float]:
        """To first order, at the worst training point: the rounding of the values, and what the noise adds."""
        points = state.neurons.inputs[0].value
        neurons = Neurons(state.hidden, input_jet(points, self.sampler.indices[:1], self.sampler.stretch))
        influences = [each.value for each in neurons.influences(state.outer[:, :-1])]
        sizes = np.abs(points[:, :-1] / self.encoding.stretch + self.encoding.middle)
        units = np.zeros(influences[0].shape[:2])
        for place, layer in enumerate(saved):
            sums = layer.shape[1] * (sizes @ np.abs(layer[:, :-1]).T + np.abs(layer[:, -1]))
            if place == len(influences):
                units += sums.T + self._tanh_units * np.abs(state.outer[:, :-1]).sum(axis=1, keepdims=True)
                break
            units += (np.abs(influences[place]) * sums).sum(axis=2) / self._gain
            if place:
                units += self._tanh_units * np.abs(influences[place] @ state.hidden[place][:, :-1]).sum(axis=2)
            sizes = np.abs(neurons.outputs[place].value)
        passed_on = (np.abs(influences[0]) @ np.abs(state.hidden[0][:, :-1])).sum(axis=2)
        return self.allowance.unit * float(units.max()), self._surroundings.noise * float(passed_on.max())

    def _calibrate(self, saved: Hidden, guess: float, error: float) -> None:
        """The true bound is costly, so it is worked out once for each shape, and only where it may matter."""
        widths, order = widths_of(saved[:-1]), self.task.problem.k
        notable = guess * self._amplification > _NOTABLE_ROUNDING * self.tolerance
        matters = notable and error < 2 * self.tolerance
        if widths in self._calibrated or not (matters or (order and not self._calibrated)):
            return
        self._calibrated.add(widths)
        network = self.encoding.network(saved)
        bounds = running_errors(
            network, range(network.outputs), self.sampler.frame, order, searching(self.task.deadline)
        )
        self._learn_rounding(self.allowance.of_bounds(bounds) / max(guess, _TINY))

    def _learn_rounding(self, amplification: float) -> None:
        if 0 < amplification < math.inf:
            self._amplification = amplification

    def judged(self, objective: Objective, state: State) -> Candidate:
        encoding, depth = self.encoding, len(state.hidden)
        saved = tuple(encoding.saved(layer, place) for place, layer in enumerate(state.hidden))
        hidden = tuple(encoding.trained(layer, place) for place, layer in enumerate(saved))
        outer = state.outer if self.task.dtype == "float64" else objective.at(hidden).outer
        saved += (encoding.saved(outer, depth, last=True),)
        errors = self._pool_errors(hidden, encoding.trained(saved[-1], depth, last=True))
        error = self.allowance.measure(errors) * self.allowance.margin
        guess, from_noise = self._rounding_guess(state, saved)
        self._calibrate(saved, guess, error)
        return Candidate(state.hidden, saved, errors.max(axis=(0, 1)), error, guess * self._amplification + from_noise)

    def learn(self, candidate: Candidate, assessment: Assessment) -> None:
        """From the certificate of a candidate that seemed to meet the tolerance, and was not proved to."""
        allowance, certificate = self.allowance, assessment.certificate
        if assessment.rounding is not None and candidate.rounding:
            rounding = float(assessment.rounding) / allowance.in_norm - allowance.taken
            self._learn_rounding(self._amplification * max(1, rounding / candidate.rounding))
        if certificate.at:
            self.sampler.add_to_pool([float(each.value) for each in certificate.at])
        elif certificate.tight and candidate.error:
            allowance.margin *= min(2, max(1, float(certificate.upper) / allowance.in_norm / candidate.error))

    def overlooked(self, objective: Objective, state: State, candidate: Candidate) -> Samples:
        """Points of the pool where the error is worse than training knows."""
        points, errors, dimension = self.sampler.pool.points, candidate.errors.copy(), self.sampler.dimension
        above = objective.errors(state).max() * (1.02 if errors.max() < 2 * self.tolerance else 1.5)
        apart = (0.5 / (sum(candidate.widths) + 4)) ** (1 / dimension) / 2
        chosen: list[int] = []
        while len(chosen) < 3 * dimension**2 and errors.max() > above:
            chosen.append(worst := int(errors.argmax()))
            close = np.flatnonzero(np.abs(points[:, 0] - points[worst, 0]) < apart)
            errors[close[np.abs(points[close] - points[worst]).max(axis=1) < apart]] = 0
        return self.sampler.pool.take(np.array(chosen, int))

    def _reweighted(self, objective: Objective, errors: Floats, added: Samples) -> Floats | None:
        """Lawson's rule: weighting each point by its error moves least squares toward the least maximum."""
        if self.allowance.is_integral:
            return None
        weights = objective.weights * (errors / (errors.max() or 1) + 0.02)
        weights = weights / weights.mean() + 1e-4
        if not len(added.points):
            return np.asarray(weights)
        return np.hstack([weights, np.full(added.values.shape[1:], np.quantile(weights, 0.9))])

    def levelled(self, hidden: Hidden) -> Candidate:
        """Trained toward the least score, and no longer the least squares."""
        objective, least_ridge = self.objective(widths_of(hidden)), self._least_ridge(len(hidden[-1]))
        state = objective.at(hidden)
        best = candidate = self.judged(objective, state)
        stale, overlooked = 0, objective.samples.emptied()
        for _ in range(_LAWSON_ROUNDS):
            errors = objective.errors(state)
            mean = math.sqrt(np.average(errors**2, weights=objective.weights))  # The least maximum is no smaller.
            if best.score <= self.tolerance or stale >= _LAWSON_PATIENCE or mean > self.tolerance * len(state.outer):
                break
            if self.encoding.passes_cap(state.outer, len(hidden)):
                least_ridge = 1.5 * max(least_ridge, objective.ridge)
            # At this ridge, trading error against output weights leaves error plus rounding unchanged.
            rounding = min(candidate.rounding, 10 * self.tolerance)
            balanced = math.sqrt(mean * rounding / (np.vdot(state.outer, state.outer) + _TINY))
            ridge = max(least_ridge, math.sqrt(objective.ridge * balanced))
            weights = self._reweighted(objective, errors, overlooked)
            objective = self._objective(objective.samples.joined(overlooked), ridge, weights)
            state = objective.descend(objective.at(state.hidden), _LAWSON_STEP, 0, self.restrain)
            candidate = self.judged(objective, state)
            overlooked = self.overlooked(objective, state, candidate)
            stale = 0 if candidate.score < 0.99 * best.score else stale + 1
            best = min(best, candidate, key=lambda each: each.score)
        return best
