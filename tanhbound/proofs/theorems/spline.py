"""Hahm and Hong's spline operator of order 0, with tanh for its steps."""

from tanhbound.errors import NotApplicableError
from tanhbound.proofs.theorems.cells import FirstOrderMethod
from tanhbound.proofs.theorems.method import Estimate
from tanhbound.theory.localised import spline_bound


class Spline(FirstOrderMethod):
    name = "spline"
    source = "Hahm-Hong (4.1)"
    least_cells = 2

    def lowest_order(self) -> int:
        if self.problem.d > 1:
            raise NotApplicableError("it needs d = 1; in more variables use deep with --support")
        return super().lowest_order()

    def layers(self, cells: int, smoothness: int, active: int) -> tuple[int, ...]:
        return (min(cells - 1, active + 1),)

    def _estimate(self, cells: int, smoothness: int) -> Estimate:
        return self.with_slack(spline_bound(0, cells, self.unit_lipschitz()))
