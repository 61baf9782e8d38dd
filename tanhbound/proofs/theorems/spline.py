"""Hahm and Hong's spline operator of order 0, with tanh for its steps."""

from __future__ import annotations

import math
from collections.abc import Sequence
from functools import cached_property
from typing import TYPE_CHECKING

from tanhbound.arithmetic.integers import first_true
from tanhbound.arithmetic.printing import count_text
from tanhbound.arithmetic.real import Real, real
from tanhbound.errors import NotApplicableError
from tanhbound.proofs.theorems.cells import FirstOrderMethod
from tanhbound.proofs.theorems.in_floats import FloatMethod, size_of
from tanhbound.proofs.theorems.method import Estimate, Guarantee, printable_bound
from tanhbound.theory.localised import spline_bound

if TYPE_CHECKING:
    from tanhbound.proofs.stable.splines import FloatSplineShape

# In floats, the best N is sought among the powers of 2, up to about 1e12.
_DOUBLINGS = 39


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


class FloatSpline(FloatMethod):
    """A guarantee's `blueprint` is its `FloatSplineShape`. It chooses δ itself, and makes no use of a support."""

    name, source = Spline.name, Spline.source

    @cached_property
    def _lipschitz(self) -> Real:
        exact = Spline(self.problem)
        exact.lowest_order()
        size_of(self.problem)
        low, high = self.problem.box.axes[0].outer_span()
        return exact.seminorm(1) * (high - low)

    def _shape(self, cells: int) -> FloatSplineShape | None:
        lipschitz = self._lipschitz
        from tanhbound.proofs.stable.splines import best_spline_shape  # Loads NumPy.

        return best_spline_shape(self.problem, lipschitz, cells, self.dtype, self.cap)

    def _error(self, cells: int) -> float:
        return shape.error if (shape := self._shape(cells)) else math.inf

    @cached_property
    def _best_cells(self) -> int:
        """About where rounding, or the cap, starts to cost more than another cell gains."""
        return min((2 << power for power in range(_DOUBLINGS)), key=self._error)

    def at(self, cells: int | None, smoothness: int | None) -> Guarantee:
        if cells is None or not Spline.least_cells <= cells <= 10**12:
            raise NotApplicableError(f"it needs --N from {Spline.least_cells} to 1e12")
        if (shape := self._shape(cells)) is None:
            raise self._out_of_reach(self._rounding_obstacle, None)
        return self._in_floats(cells, 1, real(shape.delta), (cells - 1,), shape.error, shape.bounds.max_weight, shape)

    def narrowest(self, tolerance: Real) -> Guarantee:
        allowed, least = float(tolerance.as_lower_bound()), self._error(self._best_cells)
        if not least <= allowed or least == math.inf:
            raise self._out_of_reach(self._rounding_obstacle, least if least < math.inf else None)
        row = self.at(
            first_true(lambda cells: self._error(cells) <= allowed, Spline.least_cells, self._best_cells), None
        )
        return row._replace(error_bound=printable_bound(row.error_bound, tolerance))

    def within(self, widths: Sequence[int]) -> Guarantee:
        cells = min(widths[0] + 1, self._best_cells)
        if len(widths) > 1:
            raise NotApplicableError(f"its network has just 1 hidden layer; try --widths {count_text(widths[0])}")
        return self.at(cells, None)
