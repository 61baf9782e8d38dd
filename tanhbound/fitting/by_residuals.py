"""Looks for a narrow network that passes the gate on residuals, by following polynomials that pass it with ease."""

from __future__ import annotations

import math
import time
from contextlib import suppress
from fractions import Fraction
from typing import NamedTuple

import numpy as np

from tanhbound.arithmetic.elementary import float_work
from tanhbound.arithmetic.real import real
from tanhbound.deadlines import OUT_OF_TIME, OutOfTimeError, Progress, time_limit
from tanhbound.errors import NoBoundError
from tanhbound.fitting.search import NetworkSearch
from tanhbound.graph.rewriting import substituted
from tanhbound.graph.tree import Node
from tanhbound.models.network import Network
from tanhbound.proofs.errors.assessment import Assessment
from tanhbound.proofs.errors.certificate import outputs_on
from tanhbound.proofs.errors.residuals import ResidualBound, residual_bounds
from tanhbound.proofs.plans.fit_task import Task
from tanhbound.proofs.requests import GRACE_SECONDS, share_of
from tanhbound.proofs.solutions.errors import against_solution
from tanhbound.proofs.verdicts import overall
from tanhbound.search.requests import searching
from tanhbound.sizing.residuals import ResidualErrors

# The polynomials are sought with this share of the gate, in at most this share of the time.
_POLYNOMIAL_SHARE, _POLYNOMIAL_TIME = 1 / 8, 0.35
# Each round aims at this share of the gate, and takes at most this share of the time that is left.
_AIM, _ROUND_TIME, _ROUNDS = 0.8, 0.6, 6
# A network that passes within this share of the gate is taken to be about the narrowest.
_CLOSE, _MOST_CHANGE = 0.5, 30


class Gated(NamedTuple):
    """`error` is there if the problem has a gate on that too."""

    network: Network
    residuals: tuple[ResidualBound, ...]
    error: Assessment | None
    # About how many times the worst figure is its gate.
    excess: float

    @property
    def proved(self) -> bool:
        return (
            overall([*(each.verdict for each in self.residuals), self.error.verdict if self.error else None])
            == "proved"
        )


class ResidualFitter:
    """The task has the problem about residuals, and their gate as its tolerance. Its reference is not used."""

    def __init__(self, task: Task, progress: Progress | None) -> None:
        self._task, self._progress, self._errors = task, progress, ResidualErrors(task.problem)
        self._target = self._errors.target
        self._found: list[Gated] = []

    def _polynomials(self) -> list[Node]:
        search, gate = self._errors.search, self._target.gate
        aim = min(float(self._task.tolerance), float(gate.eps.value) if gate else math.inf) * _POLYNOMIAL_SHARE
        with time_limit(math.inf):
            search.guess(2)
        with suppress(OutOfTimeError), time_limit(share_of(self._task.deadline, _POLYNOMIAL_TIME)):
            any(search.guess(order) < aim for order in search.ladder(search.most_order))
        return [
            substituted(each, self._task.problem.box.input_nodes()) for each in self._errors.graphs(search.best_order)
        ]

    def _gated(self, network: Network) -> Gated:
        task, target, error = self._task, self._target, None
        request = searching(max(task.deadline, time.monotonic() + GRACE_SECONDS))._replace(
            norm=task.problem.norm, tolerance=task.tolerance
        )
        rows = residual_bounds(target.equations.residuals(outputs_on(network, None, 0)), network, request, False)
        shares = [
            float((row.upper + ((row.rounding and row.rounding.bound) or 0)) / task.tolerance)
            if row.upper
            else math.inf
            for row in rows
        ]
        if target.gate and (solution := self._errors.solution):
            error = against_solution(
                network, target.solved, solution, request._replace(tolerance=target.gate.eps.value), False
            )
            shares.append(float(error.certificate.upper / target.gate.eps.value))
        return Gated(network, rows, error, max(shares))

    def _round(self, following: Task) -> tuple[Network, float] | None:
        """A network within about the task's tolerance of the polynomials, or the closest, and its distance."""
        search = NetworkSearch(following, None, progress=self._progress)
        with suppress(OutOfTimeError, np.linalg.LinAlgError), time_limit(share_of(following.deadline, _ROUND_TIME)):
            search.grow()
        candidate = search.best or (search.hopefuls[-1] if search.hopefuls else search.closest)
        return candidate and (search.network(candidate), candidate.score * search.allowance.in_norm)

    def _look(self) -> None:
        task, nodes = self._task, tuple(self._polynomials())
        order = max(sum(each.orders) for each in self._target.equations.unknowns())
        following = task._replace(
            problem=task.problem._replace(k=order), reference=task.reference._replace(nodes=nodes)
        )
        tolerance = float(task.tolerance)
        for _ in range(_ROUNDS):
            with float_work():
                found = self._round(following._replace(tolerance=real(Fraction(tolerance))))
            if not found:
                return
            self._found.append(gated := self._gated(found[0]))
            if (gated.proved and gated.excess > _CLOSE) or time.monotonic() > task.deadline:
                return
            tolerance = found[1] * min(
                max(_AIM / gated.excess, 1 / _MOST_CHANGE), _MOST_CHANGE if gated.proved else _AIM
            )
            if gated.proved and max(gated.network.widths) == 1:
                return

    def run(self) -> Gated:
        """The narrowest that is proved, or else the closest."""
        with time_limit(self._task.deadline):
            self._errors.check_possible(self._task.tolerance)
            _ = self._errors.solution  # A gate on the error that cannot be judged is refused before any training.
        with suppress(KeyboardInterrupt):
            self._look()
        if proved := [each for each in self._found if each.proved]:
            return min(proved, key=lambda each: (max(each.network.widths), sum(each.network.widths)))
        if not self._found:
            raise NoBoundError(OUT_OF_TIME)
        return min(self._found, key=lambda each: each.excess)
