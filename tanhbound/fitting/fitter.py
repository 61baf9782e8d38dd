"""Runs the search, and certifies what it proposes."""

from __future__ import annotations

import math
import time
from dataclasses import dataclass

import numpy as np

from tanhbound.arithmetic.real import Real
from tanhbound.certificates.certificate import Certificate, prove, rounding_error_bound
from tanhbound.deadlines import OutOfTimeError, Progress
from tanhbound.errors import InputError
from tanhbound.fitting.growth import Grower
from tanhbound.fitting.workshop import Candidate, Workshop
from tanhbound.formulas.numbers import Number
from tanhbound.networks.network import Network
from tanhbound.networks.statement import with_problem
from tanhbound.problem.problem import Problem
from tanhbound.proofs.elementary import float_work

# What the last certificate may take once time is up.
_GRACE_SECONDS = 3
_MOST_VARIABLES = 3
_LARGEST_VALUE = {"float64": 1e100, "float32": 1e30}


@dataclass(frozen=True)
class Found:
    """A network with its certificate, and the bound on its rounding, which is None if it may overflow."""

    network: Network
    certificate: Certificate
    rounding_error_bound: Real | None

    def meets(self, tolerance: Real) -> bool:
        rounding = self.rounding_error_bound
        return rounding is not None and (self.certificate.upper + rounding).certainly_at_most(tolerance)


def certified(network: Network, problem: Problem, tolerance: Real, deadline: float) -> Found:
    """The one rule of success: the certificate plus the bound on rounding is within the tolerance."""
    rounding = rounding_error_bound(network, problem)
    room = tolerance - rounding if rounding is not None and rounding.certainly_below(tolerance) else None
    return Found(with_problem(network, problem), prove(network, problem, tolerance=room, deadline=deadline), rounding)


class Fitter:
    def __init__(self, problem: Problem, eps: Number, dtype: str, max_weight: Real | None, deadline: float) -> None:
        if problem.d > _MOST_VARIABLES:
            raise InputError(
                f"--d: fit takes up to {_MOST_VARIABLES} free variables, not {problem.d}; fix some, as in --domain t=0"
            )
        self.problem, self.eps, self.deadline = problem, eps, deadline
        largest = _LARGEST_VALUE[dtype]
        cap = None if max_weight is None else min(-float(-max_weight), largest)
        with float_work():
            self.shop = shop = Workshop(problem, min(float(eps.value), largest), dtype, cap, deadline)
        reach = max(np.abs(shop.sampler.pool.values).max(), np.abs(shop.stretch).max(), np.abs(shop.middle).max())
        if not reach < largest:
            raise InputError(
                f"--f, --domain: values or slopes pass {largest:g}, which is too much for {dtype}; rescale them"
            )
        if shop.tolerance <= (least := max(shop.least_rounding(), 1 / largest)):
            mend = "use --dtype float64" if dtype == "float32" else "use tanhbound build, which keeps exact weights"
            raise InputError(
                f"--eps: {dtype} cannot reach {eps.text}, as its rounding alone may add {least:.0e}; "
                f"loosen it, or {mend}"
            )
        self.found: Found | None = None
        zeros = np.zeros((1, problem.d + 1))
        nothing = Network.dense([(np.zeros((1, len(problem.box.inputs))), [0.0]), ([[0.0]], [0.0])], dtype=dtype)
        self.closest = Candidate(zeros, nothing, zeros, math.inf)

    def _offer(self, candidate: Candidate) -> bool:
        if self.progress:
            note = f", narrowest certified {self.found.network.widths[0]}" if self.found else ""
            self.progress(None, f"width {candidate.width}, sampled error {candidate.score:.1e}{note}")
        for _ in range(4):
            if candidate.score > self.shop.tolerance:
                break
            found = certified(candidate.network, self.problem, self.eps.value, self.deadline + _GRACE_SECONDS)
            if found.meets(self.eps.value):
                self.found = found
                return True
            self.shop.sampler.add_to_pool([float(each.value) for each in found.certificate.at])
            candidate = self.shop.levelled(candidate.hidden)
        if self.shop.tolerance < candidate.score < self.closest.score:
            self.closest = candidate
        return False

    def run(self, seed: int, progress: Progress | None) -> tuple[Found, str]:
        """The narrowest certified network, or else the closest, and why the search ended."""
        self.progress, ending = progress, "the error stopped falling as the network grew"
        try:
            with float_work():
                Grower(self.shop, seed, self._offer).run()
        except OutOfTimeError:
            ending = "time ran out; raise --timeout"
        except KeyboardInterrupt:
            ending = "it was interrupted"
        except np.linalg.LinAlgError:
            ending = "the least-squares problem broke down"
        return self.found or certified(
            self.closest.network, self.problem, self.eps.value, time.monotonic() + _GRACE_SECONDS
        ), ending
