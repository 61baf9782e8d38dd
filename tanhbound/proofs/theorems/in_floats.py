"""Methods whose guarantee holds of a network with float weights, as it runs."""

from __future__ import annotations

import math
from fractions import Fraction

from tanhbound.arithmetic.printing import round_up
from tanhbound.arithmetic.real import Real, real
from tanhbound.errors import NotApplicableError
from tanhbound.problem.problem import Problem
from tanhbound.proofs.theorems.method import Guarantee, Method
from tanhbound.proofs.theorems.norms import norm_factor
from tanhbound.theory.counts import parameter_count


def size_of(problem: Problem) -> Real:
    """B_0. Rounding grows with the target."""
    if (size := problem.target.seminorm(0)) is None:
        lipschitz = problem.target.fields.get("lipschitz")
        mend = f"--seminorm 0=B --seminorm 1={lipschitz}" if lipschitz else "--seminorm 0=B beside the others"
        raise NotApplicableError(f"rounding grows with the target, and its size has no bound; give one, as in {mend}")
    return size


class FloatMethod(Method):
    """With no type given, it is for float64."""

    runs_in_floats = True

    @property
    def dtype(self) -> str:
        return self.problem.dtype or "float64"

    @property
    def cap(self) -> float:
        cap = self.problem.max_weight
        return math.inf if cap is None else float(cap.value.as_lower_bound())

    def _in_floats(
        self,
        cells: int | None,
        order: int,
        delta: Real,
        widths: tuple[int, ...],
        error: float,
        weight: float,
        blueprint: object,
    ) -> Guarantee:
        parameters = parameter_count(self.problem.d, widths)
        row = Guarantee(self.name, self.source, cells, order, delta, widths, parameters, real(Fraction(error)))
        return row._replace(dtype=self.dtype, max_weight=real(Fraction(weight)), blueprint=blueprint)

    def _out_of_reach(self, obstacle: str, closest: float | None) -> NotApplicableError:
        """`closest` is the least W^{k,∞} error that the method can promise."""
        reason = f"it is stopped by {obstacle}"
        if closest is not None:
            reason += f", and gets no closer than {round_up(Fraction(closest) * norm_factor(self.problem), 2)}"
        return NotApplicableError(reason)

    @property
    def _rounding_obstacle(self) -> str:
        is_far = any(
            max(-low, high) > 10 * (high - low) for low, high in (axis.outer_span() for axis in self.problem.box.axes)
        )
        obstacle = f"rounding in {self.dtype}" + (" on a domain so far from 0" if is_far else "")
        return obstacle + (" or by --max-weight" if self.cap < math.inf else "")
