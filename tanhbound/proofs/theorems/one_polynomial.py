"""Methods whose network imitates one polynomial on the whole box."""

from __future__ import annotations

from collections.abc import Sequence
from functools import cached_property

from tanhbound.arithmetic.integers import last_true
from tanhbound.arithmetic.printing import count_text
from tanhbound.arithmetic.real import Real
from tanhbound.errors import NotApplicableError
from tanhbound.proofs.theorems.method import SMALL_DELTA, Estimate, Guarantee, Theorem, rooms, unknown_seminorm
from tanhbound.proofs.theorems.polynomial_errors import PolynomialErrors, polynomial_errors


class PolynomialMethod(Theorem):
    """Its error is (1+δ)E(s). A constant is a network as it is, so it needs no δ."""

    has_cells = False

    @cached_property
    def errors(self) -> PolynomialErrors:
        return polynomial_errors(self.problem, self._small_seminorm)

    def lowest_order(self) -> int:
        try:
            return super().lowest_order()
        except NotApplicableError:
            # No derivative of higher order is known, but a constant or a series may still serve.
            if self.errors.best_order(self.problem.k + 1) is None:
                raise
            return 1

    def _estimate(self, cells: int, smoothness: int) -> Estimate:
        bare, delta = self.errors.by_routes(smoothness), self.delta or SMALL_DELTA
        if constant := self.errors.constant_within(bare and (1 + delta) * bare):
            return Estimate(constant, delta)
        if bare is None:
            raise unknown_seminorm(smoothness)
        return self.with_slack(bare)

    def at(self, cells: int | None, smoothness: int | None) -> Guarantee:
        guarantee = super().at(cells, smoothness)
        order = self.errors.serving_order(guarantee.s)
        return guarantee._replace(error_bound=self._guarantee(1, order).error_bound)

    def _narrowest(self, tolerance: Real) -> tuple[int, int]:
        if order := self.errors.least_order(tolerance, self.delta):
            return 1, order
        if (top := self.errors.last_order()) is None:
            top = super().lowest_order()
        raise NotApplicableError(f"its bound misses the tolerance at every s up to {count_text(top)}")

    def _best_within(self, widths: Sequence[int]) -> tuple[int, int] | None:
        top = self._last_order_within(widths)
        order = self.errors.best_order(top) if top else None
        return (1, order) if order else None

    def _last_order_within(self, widths: Sequence[int]) -> int:
        """The greatest s whose network fits in these hidden widths, or 0."""
        ((room,),) = rooms(widths, self.problem.d, 1)
        return last_true(lambda order: self.widths(1, order)[0] <= room, 1, None)
