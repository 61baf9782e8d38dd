"""The tolerance as the search sees it: a largest error, or a root mean square, at the samples. It only steers."""

from __future__ import annotations

import math

import numpy as np

from tanhbound.arithmetic.arrays import Floats
from tanhbound.errors import InputError
from tanhbound.fitting.samples import Sampler
from tanhbound.graph.primitives import accuracy
from tanhbound.proofs.deciding import MORE_EFFORT
from tanhbound.proofs.plans.fit_task import Task
from tanhbound.proofs.rounding.models import running_errors
from tanhbound.search.requests import searching

LARGEST_VALUE = {"float64": 1e100, "float32": 1e30}
# The pool misses a little of the true error, and a certificate needs a little room.
_POOL_MARGIN = {"max": 1.004, "L2": 1.012}
# A target's own rounding is worked out with more effort if it takes more than this share of the tolerance.
_LARGE_SHARE = 0.25


def out_of_reach(task: Task, least: float) -> InputError:
    mend = "use --dtype float64" if task.dtype == "float32" else "use tanhbound build, which keeps exact weights"
    return InputError(
        f"--eps: {task.dtype} cannot reach it, as its rounding alone may add {least:.0e}; loosen it, or {mend}"
    )


class Allowance:
    """A `measure` of 1 is about `in_norm` in the problem's norm. `tolerance` is what is left for the network.

    `taken` is what the target uses up itself: by its own rounding, or by being known only so closely.
    """

    def __init__(self, task: Task, sampler: Sampler) -> None:
        self._task, self._sampler, problem, pool = task, sampler, task.problem, sampler.pool
        self.is_integral, self.margin = problem.norm == "L2", _POOL_MARGIN[problem.norm]
        self.unit, self.size = float(np.finfo(task.dtype).eps) / 2, float(np.abs(pool.values[:, 0]).max())
        if problem.relative:
            divisor = float(np.abs(pool.values).min()) if problem.pointwise else self.measure(pool.values)
            self.in_norm = 1 / max(divisor, np.finfo(float).tiny)
        elif self.is_integral:
            self.in_norm = math.sqrt(pool.values[..., 0].size) * float(np.sqrt(sampler.frame.sides).prod())
        else:
            self.in_norm = 1.0
        whole = min(float(task.tolerance) / self.in_norm, LARGEST_VALUE[task.dtype])
        own_rounding = self._own_rounding(1)
        if own_rounding > _LARGE_SHARE * whole:
            own_rounding = min(own_rounding, self._own_rounding(MORE_EFFORT))
        self.taken = own_rounding + float(task.reference.within)
        self.tolerance = whole - self.taken

    def _own_rounding(self, effort: int) -> float:
        model, outputs = self._task.reference.model, self._task.reference.model_outputs
        if model is None or not model.has_float_weights:
            return 0.0
        return self.of_bounds(
            running_errors(
                model, outputs, self._sampler.frame, self._task.problem.k, searching(self._task.deadline), effort
            )
        )

    def measure(self, errors: Floats) -> float:
        """Of errors on the pool, by output, derivative and point."""
        largest = float(np.abs(errors).max())
        if not self.is_integral or not 0 < largest < math.inf:
            return largest
        return largest * math.sqrt(np.mean((errors / largest) ** 2, axis=(0, 1)) @ self._sampler.pool.volumes())

    def of_bounds(self, bounds: Floats) -> float:
        """The measure of errors that are everywhere this large, one for each derivative of each output."""
        return math.hypot(*bounds) / math.sqrt(len(bounds)) if self.is_integral else float(bounds.max())

    def least_rounding(self) -> float:
        """No network that follows the target has a smaller bound on rounding."""
        values = self._sampler.pool.values
        least = 2 * np.abs(values).max(axis=2)
        least[:, 0] += accuracy("tanh", self._task.dtype).absolute * self._travel(values[:, 0]) / 2
        return self.unit * self.of_bounds(least.ravel())

    def _travel(self, values: Floats) -> Floats:
        """Of each output. Along a line, each neuron of a single layer travels at most twice its output weight."""
        on_a_line = self._sampler.dimension == 1 and self._task.depth == 1
        return np.asarray(np.abs(np.diff(values)).sum(axis=1) if on_a_line else np.ptp(values, axis=1))
