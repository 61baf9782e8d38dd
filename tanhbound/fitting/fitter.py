"""Runs the search, and certifies what it proposes."""

from __future__ import annotations

import math
import time
from typing import NamedTuple

import numpy as np

from tanhbound.arithmetic.real import Real
from tanhbound.certificates.assessment import Assessment, assess
from tanhbound.certificates.bounds import GRACE_SECONDS, Request
from tanhbound.certificates.references import Reference
from tanhbound.deadlines import OutOfTimeError, Progress
from tanhbound.errors import InputError
from tanhbound.fitting.growth import Grower
from tanhbound.fitting.workshop import Candidate, Workshop
from tanhbound.formulas.numbers import Number
from tanhbound.networks.network import Network
from tanhbound.problem.problem import Problem
from tanhbound.proofs.elementary import float_work
from tanhbound.sizing.norms import largest_error_allowed

# The share of the time that is kept for certifying the closest network, and the most that is.
_KEPT_SHARE, _KEPT_SECONDS = 0.2, 6
_MOST_VARIABLES = 3
_LARGEST_VALUE = {"float64": 1e100, "float32": 1e30}


class Found(NamedTuple):
    network: Network
    assessment: Assessment


class Fitter:
    def __init__(
        self, problem: Problem, reference: Reference, eps: Number, dtype: str, max_weight: Real | None, deadline: float
    ) -> None:
        if problem.d > _MOST_VARIABLES:
            raise InputError(
                f"--d: fit takes up to {_MOST_VARIABLES} free variables, not {problem.d}; fix some, as in --domain t=0"
            )
        self.problem, self.reference, self.eps, self.deadline = problem, reference, eps, deadline
        largest = _LARGEST_VALUE[dtype]
        cap = None if max_weight is None else min(-float(-max_weight), largest)
        kept = min(_KEPT_SECONDS, _KEPT_SHARE * (deadline - time.monotonic()))
        tolerance = min(float(largest_error_allowed(problem, eps.value)), largest)
        with float_work():
            self.shop = shop = Workshop(problem, tolerance, dtype, cap, deadline - kept)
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

    def _assessed(self, network: Network, deadline: float) -> Found:
        request = Request(tolerance=self.eps.value, deadline=deadline)
        return Found(network, assess(network, self.reference, self.problem, request, exact=False, each_part=False))

    def _offer(self, candidate: Candidate) -> bool:
        if self.progress:
            note = f", narrowest certified {self.found.network.widths[0]}" if self.found else ""
            self.progress(None, f"width {candidate.width}, sampled error {candidate.score:.1e}{note}")
        for _ in range(4):
            if candidate.score > self.shop.tolerance:
                break
            found = self._assessed(candidate.network, self.deadline)
            if found.assessment.verdict == "proved":
                self.found = found
                return True
            if not (worst := found.assessment.certificate.at):
                break
            self.shop.sampler.add_to_pool([float(each.value) for each in worst])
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
        now = time.monotonic()
        deadline = min(max(self.deadline, now + GRACE_SECONDS), now + _KEPT_SECONDS)
        return self.found or self._assessed(self.closest.network, deadline), ending
