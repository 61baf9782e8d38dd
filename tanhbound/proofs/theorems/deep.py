"""Theorem 5.1 with Taylor's constant (76)."""

from __future__ import annotations

import math
from collections.abc import Callable, Iterator
from functools import cached_property, lru_cache

from tanhbound.arithmetic.integers import first_true
from tanhbound.arithmetic.real import ZERO, Real, largest, power_of_ten, real
from tanhbound.errors import NotApplicableError
from tanhbound.problem.targets import Stretch
from tanhbound.proofs.theorems.cells import CellMethod
from tanhbound.proofs.theorems.method import CACHE_SIZE, Estimate
from tanhbound.theory import theorem

# Far more than floats lose in a logarithm.
_LOG_MARGIN = 1e-9


class Deep(CellMethod):
    name = "deep"
    source = "Theorem 5.1, (76)"
    hidden_layers = 2
    threshold = staticmethod(theorem.taylor_threshold)
    unit_constant = staticmethod(theorem.taylor_constant)

    # An order, and what its seminorm is raised to.
    _floor: tuple[int, Real] = (0, ZERO)

    def seminorm(self, smoothness: int) -> Real:
        order, floor = self._floor
        return largest([super().seminorm(smoothness), floor]) if smoothness == order else super().seminorm(smoothness)

    def loosened(self, cells: int, smoothness: int, delta: Real, bound: Real) -> Deep:
        """With B_s raised about as far as this bound allows, as a tiny B_s asks for needlessly long weights."""

        def with_floor(places: int) -> Deep:
            method = type(self)(self.problem, delta, self.depth, self._small_seminorm)
            method._floor = smoothness, power_of_ten(-places)
            return method

        def meets(places: int) -> bool:
            return with_floor(places).estimate(cells, smoothness).bound.certainly_at_most(bound)

        own_places = int(-self.seminorm(smoothness).log_estimate() / math.log(10))
        places = first_true(meets, min(0, own_places), own_places, own_places)
        return with_floor(places) if places <= own_places else self

    @cached_property
    def least_cells(self) -> int:  # type: ignore[override]
        return math.floor(self.threshold(self.problem.d)) + 1

    @cached_property
    def constant(self) -> Callable[[int], Real]:
        """𝒞 at order s, for the target pulled back to the unit cube."""
        d, k, longest = self.problem.d, self.problem.k, self.problem.box.longest
        return lru_cache(CACHE_SIZE)(lambda s: self.unit_constant(d, k, s, longest**s * self.seminorm(s)))

    @cached_property
    def _log_constant(self) -> Callable[[int], float]:
        return lru_cache(CACHE_SIZE)(lambda s: self.constant(s).log_estimate())

    def rough_log_bound(self, cells: int, smoothness: int) -> float:
        if self.problem.k:
            return -math.inf
        gain, loss = smoothness * math.log(cells), self._log_constant(smoothness)
        return loss - gain - _LOG_MARGIN * (1 + abs(loss) + gain)

    @cached_property
    def norm(self) -> Real:
        if (norm := self.problem.unit_norm()) is None:
            raise NotApplicableError(
                f"(74) also needs bounds at orders 0 to {self.problem.k}; add them with --seminorm"
            )
        return norm

    @cached_property
    def _log_beta(self) -> Callable[[int], Real]:
        """ln β at order s, for δ = 1."""
        d, k = self.problem.d, self.problem.k
        return lru_cache(CACHE_SIZE)(lambda s: theorem.beta(d, k, self.constant(s), self.norm, 1).ln())

    @cached_property
    def _push_forward(self) -> Real:
        return self.problem.push_forward_factor()

    def lowest_order(self) -> int:
        lowest = super().lowest_order()
        if self.problem.k:
            _ = self.norm
        return lowest

    def layers(self, cells: int, smoothness: int, active: int) -> tuple[int, ...]:
        return theorem.first_width(self.problem.d, cells, smoothness), theorem.block_width(self.problem.d) * active

    def stretches(self) -> Iterator[Stretch]:
        def at_least_one_or_falling(order: int) -> bool:
            return not self.constant(order).certainly_below(1) or not self.constant(order).certainly_below(
                self.constant(order + 1)
            )

        for low, high in self.problem.target.stretches(self.problem.k, real(self.threshold(self.problem.d))):
            # β has a corner where 𝒞 rises through 1, and (74) may turn upward again there.
            if (
                self.problem.k
                and low < high
                and low < (corner := first_true(at_least_one_or_falling, low, high)) <= high
            ):
                yield low, corner - 1
                low = corner
            yield low, high

    def leak(self, cells: int, smoothness: int, delta: Real) -> Real:
        """The ε that the proof asks of the partition of unity."""
        d, k = self.problem.d, self.problem.k
        if k == 0:
            return theorem.value_leak(d, cells, smoothness, delta)
        return theorem.derivative_leak(d, k, cells, smoothness, self.constant(smoothness), self.norm, delta)

    def _estimate(self, cells: int, smoothness: int) -> Estimate:
        d, k, constant = self.problem.d, self.problem.k, self.constant(smoothness)
        if k == 0:
            return self.with_slack(theorem.value_bound(constant, cells, smoothness))
        log_term = theorem.logarithm(d, cells, smoothness, self._log_beta(smoothness))
        delta = self.delta or real(theorem.best_delta(k, log_term))
        bound = theorem.derivative_bound(d, k, cells, smoothness, constant, log_term - delta.ln(), delta)
        return Estimate(self._push_forward * bound, delta)
