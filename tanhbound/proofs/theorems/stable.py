"""One network shape for a whole class, which runs in floats. `docs/proofs/stable.md` has the proof."""

from __future__ import annotations

import math
from abc import abstractmethod
from collections.abc import Sequence
from functools import cached_property
from typing import TYPE_CHECKING

from tanhbound import limits
from tanhbound.arithmetic.printing import count_text
from tanhbound.arithmetic.real import ZERO, Real
from tanhbound.errors import NotApplicableError
from tanhbound.problem.problem import Problem
from tanhbound.proofs.theorems.in_floats import FloatMethod
from tanhbound.proofs.theorems.method import Guarantee, printable_bound

if TYPE_CHECKING:
    from tanhbound.proofs.stable.sizer import DesignSearches, ProvedDesign, StableSizer

_ALL_ROOM = (limits.STABLE_DIMENSION * limits.STABLE_NEURONS, limits.STABLE_PRODUCTS)
# A layer this wide is taken to have been stopped by the limit on neurons.
_NEARLY_FULL = limits.STABLE_NEURONS * 3 // 4


class Stable(FloatMethod):
    """A guarantee's `blueprint` is its `ProvedDesign`."""

    name = "stable"
    source = "stable theorem"

    @classmethod
    def shown_by_default(cls, problem: Problem) -> bool:
        return problem.dtype is not None

    @abstractmethod
    def searches(self) -> DesignSearches: ...

    @property
    def _layers(self) -> int:
        return min(2, self.problem.d)

    def check_suited(self) -> None:
        if self._layers > self.depth:
            raise NotApplicableError("it needs 2 hidden layers in several variables, and --depth is 1")

    @cached_property
    def _sizer(self) -> StableSizer:
        if self.problem.d > limits.STABLE_DIMENSION:
            raise NotApplicableError(f"it takes up to {limits.STABLE_DIMENSION} free inputs")
        if self.problem.target.outputs > 1:
            raise NotApplicableError("it has one output, and this system has several unknowns; `fit` takes them all")
        if self.problem.k and self.problem.d > 1:
            raise NotApplicableError("it covers derivatives in one variable only")
        from tanhbound.proofs.stable.sizer import StableSizer  # Loads NumPy, which the other methods never need.

        return StableSizer(self.problem, self.dtype, self.cap, self.searches())

    @cached_property
    def _closest(self) -> ProvedDesign | None:
        return self._sizer.closest(_ALL_ROOM)

    def _guarantee(self, found: ProvedDesign) -> Guarantee:
        order, widths = max(basis.shape[1] for basis in found.separated.bases), found.design.widths(found.separated)
        return self._in_floats(None, order, ZERO, widths, found.error, found.bounds.max_weight, found)

    def narrowest(self, tolerance: Real) -> Guarantee:
        allowed = float(tolerance.as_lower_bound())
        if (limit := self._sizer.polynomial_limit(allowed)) is not None:
            raise self._out_of_reach("the degree that its polynomial would need", limit if limit < math.inf else None)
        found = self._sizer.narrowest(allowed, _ALL_ROOM) or self._closest
        if found and found.error <= allowed:
            guarantee = self._guarantee(found)
            return guarantee._replace(error_bound=printable_bound(guarantee.error_bound, tolerance))
        obstacle = self._rounding_obstacle
        if found and max(len(layer.weights) for layer in found.design.layers) > _NEARLY_FULL:
            obstacle = f"its limit of {limits.STABLE_NEURONS} neurons along an axis"
        raise self._out_of_reach(obstacle, found and found.error)

    def at(self, cells: int | None, smoothness: int | None) -> Guarantee:
        raise NotApplicableError("its error depends on its widths; give --widths")

    def within(self, widths: Sequence[int]) -> Guarantee:
        """A layer that only passes values on would add rounding of its own, so the depth must be the method's."""
        sizer = self._sizer
        if len(widths) != self._layers:
            own = ",".join(map(count_text, (*widths, *widths)[: self._layers]))
            raise NotApplicableError(f"its network has just {self._layers} hidden layer(s); try --widths {own}")
        if found := sizer.closest([min(pair) for pair in zip(widths, _ALL_ROOM, strict=False)]):
            return self._guarantee(found)
        raise NotApplicableError("no network of its kind fits in these widths")
