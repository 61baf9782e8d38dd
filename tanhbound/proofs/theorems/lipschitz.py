"""Corollary 5.4."""

from functools import cached_property

from tanhbound.arithmetic.real import real
from tanhbound.proofs.theorems.cells import FirstOrderMethod
from tanhbound.proofs.theorems.method import Estimate
from tanhbound.theory import theorem


class Lipschitz(FirstOrderMethod):
    name = "lipschitz"
    source = "Corollary 5.4"
    hidden_layers = 2

    @cached_property
    def least_cells(self) -> int:  # type: ignore[override]
        return int(theorem.sobolev_threshold(self.problem.d)) + 1

    def layers(self, cells: int, smoothness: int, active: int) -> tuple[int, ...]:
        return theorem.partition_width(self.problem.d, cells), theorem.lipschitz_block_width(self.problem.d) * active

    def _estimate(self, cells: int, smoothness: int) -> Estimate:
        bound = theorem.lipschitz_bound(self.problem.d, cells, self.unit_lipschitz())
        return Estimate(bound, real(theorem.LIPSCHITZ_DELTA))
