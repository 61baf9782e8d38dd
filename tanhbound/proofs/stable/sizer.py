"""Has a search propose designs for a target, and proves them."""

from __future__ import annotations

import math
import operator
from collections.abc import Callable, Sequence
from functools import lru_cache, partial
from typing import NamedTuple, Protocol

from tanhbound.arithmetic.arrays import Array, Floats
from tanhbound.arithmetic.elementary import SAFETY, float_work
from tanhbound.arithmetic.integers import first_true
from tanhbound.arithmetic.real import Real
from tanhbound.errors import NotApplicableError
from tanhbound.polynomials.series import ChebyshevSeries
from tanhbound.problem.problem import Problem
from tanhbound.proofs.requests import Request
from tanhbound.proofs.rounding.arithmetic import Arithmetic
from tanhbound.proofs.stable.designs import Design, FloatBounds, proved_design
from tanhbound.proofs.stable.separated import (
    Separated,
    derivative_gain,
    interpolation_gain,
    of_class,
    of_series,
    series_coefficients,
)
from tanhbound.proofs.theorems.in_floats import size_of
from tanhbound.proofs.theorems.method import SMALL_SEMINORM
from tanhbound.proofs.theorems.polynomial_errors import polynomial_errors

# By dimension: the most nodes along an axis at which a class is interpolated.
_MOST_NODES = (384, 128, 40)
# The shares of the tolerance that the polynomial may take: where a closer one is cheap, where not, and at the most.
_CHEAP_SHARE, _COSTLY_SHARE, _MOST_SHARE = 1e-3, 0.05, 0.6
# A design that fails its proof is followed by the next wider one, this many times.
_TRIES = 8
# The least error is sought to within this factor.
_CLOSE_ENOUGH = 1.1
# Floats have room to work on a target whose size is between this and its reciprocal.
_LARGEST_SIZE = 1e100


class DesignChooser(Protocol):
    def narrowest(self, allowed: float, rooms: Sequence[int]) -> tuple[float, Design] | None:
        """A guess at the error, and a design within these hidden widths."""


class DesignSearches(NamedTuple):
    """`bases` chooses those for a polynomial's leading axes, and their products."""

    bases: Callable[[Floats], tuple[list[Floats], Array]]
    designs: Callable[[Problem, Separated, str, float], DesignChooser]
    request: Request


class ProvedDesign(NamedTuple):
    separated: Separated
    design: Design
    bounds: FloatBounds

    @property
    def error(self) -> float:
        """As it runs."""
        return (self.bounds.error + self.bounds.rounding) * SAFETY


class StableSizer:
    """It raises `NotApplicableError` if the target has no bound on its size, or no polynomial."""

    def __init__(self, problem: Problem, dtype: str, cap: float, searches: DesignSearches) -> None:
        self._problem, self._dtype, self._cap, self._searches = problem, dtype, cap, searches
        self._errors = polynomial_errors(problem, SMALL_SEMINORM**3)
        self._chooser = lru_cache(8)(self._new_chooser)
        self._has_series = problem.target.has_series and any(problem.target.chebyshev_series(problem.k))
        if self._has_series:
            series = next(problem.target.chebyshev_series(problem.k))
            self.size = float(abs(series_coefficients(series, series.full_order, problem.d)).sum())
        else:
            self.size = float(size_of(problem))
        if not self.size < _LARGEST_SIZE or 0 < self.size < 1 / _LARGEST_SIZE:
            raise NotApplicableError(
                f"the target's size is not between {1 / _LARGEST_SIZE:g} and {_LARGEST_SIZE:g}; rescale it"
            )

    def _distance(self, count: int) -> Real | None:
        return self._errors.at(self._errors.serving_order(count))

    def _nodes(self, tolerance: float) -> int | None:
        """So many that interpolation costs next to nothing, if that is in reach, and else as few as will do."""
        problem, most = self._problem, _MOST_NODES[self._problem.d - 1]

        def costs_at_most(allowed: float, for_coefficients: int, count: int) -> bool:
            factor = interpolation_gain(problem, count) + for_coefficients * count**problem.d * derivative_gain(
                problem, count
            )
            return (distance := self._distance(count)) is not None and float(distance) * factor <= allowed

        negligible = self.size * Arithmetic.of(self._dtype).unit
        for test in (
            partial(costs_at_most, negligible, 2 ** (problem.d + 1)),
            partial(costs_at_most, tolerance * _CHEAP_SHARE, 2 ** (problem.d + 1)),
            partial(costs_at_most, tolerance * _MOST_SHARE, 0),
        ):
            if test(most):
                return first_true(test, problem.k + 1, most)
        return None

    def _polynomial(self, tolerance: float) -> tuple[ChebyshevSeries | None, int] | None:
        """A series and the order at which to cut it, or no series and a count of nodes."""
        target = self._problem.target
        if not self._has_series:
            return (None, count) if (count := self._nodes(tolerance)) else None
        for series in target.chebyshev_series(self._problem.k):
            allowed = tolerance * (_CHEAP_SHARE if target.pinned is None else _COSTLY_SHARE)
            if (least := float(series.error(series.full_order))) <= allowed:
                break
        order = first_true(lambda each: float(series.error(each)) <= least + allowed, 1, series.full_order)
        return (series, min(order, _MOST_NODES[0] * 2)) if least < tolerance else None

    def _new_chooser(self, series: ChebyshevSeries | None, count: int) -> tuple[Separated, DesignChooser]:
        problem = self._problem
        if series:
            separated = of_series(
                problem, series, count, *self._searches.bases(series_coefficients(series, count, problem.d))
            )
        else:
            distance = self._distance(count)
            assert distance is not None
            separated = of_class(problem, count, distance)
        return separated, self._searches.designs(problem, separated, self._dtype, self._cap)

    def _proposed(self, allowed: float, rooms: Sequence[int]) -> tuple[float, Separated, Design] | None:
        with float_work():
            if not (polynomial := self._polynomial(allowed)):
                return None
            separated, chooser = self._chooser(*polynomial)
            found = chooser.narrowest(allowed, rooms)
        return found and (found[0], separated, found[1])

    def _proved(self, separated: Separated, design: Design, rooms: Sequence[int]) -> ProvedDesign | None:
        bounds = proved_design(self._problem, separated, design, self._dtype, self._searches.request)
        fits = all(map(operator.le, design.widths(separated), rooms)) and bounds.max_weight <= self._cap
        return ProvedDesign(separated, design, bounds) if fits and bounds.error + bounds.rounding < math.inf else None

    def narrowest(self, tolerance: float, rooms: Sequence[int]) -> ProvedDesign | None:
        allowed = min(tolerance, _LARGEST_SIZE**2)
        for attempt in range(_TRIES):
            if not (proposal := self._proposed(allowed, rooms)):
                return None
            guess, separated, design = proposal
            if (found := self._proved(separated, design, rooms)) and found.error <= tolerance:
                return found
            allowed = guess * 0.99 / 1.2**attempt
        return None

    def closest(self, rooms: Sequence[int]) -> ProvedDesign | None:
        """About the least error within these hidden widths."""
        best, step = self._proposed(_LARGEST_SIZE**2, rooms), 100.0
        while best and step > _CLOSE_ENOUGH and best[0] > 1 / _LARGEST_SIZE:
            if closer := self._proposed(best[0] / step, rooms):
                best = closer
            else:
                step = math.sqrt(step)
        return best and self._proved(*best[1:], rooms)

    def polynomial_limit(self, tolerance: float) -> float | None:
        """If no polynomial within reach is close enough for the tolerance, about the least that one allows."""
        if self._polynomial(tolerance):
            return None
        if self._has_series:
            *_, series = self._problem.target.chebyshev_series(self._problem.k)
            return float(series.error(series.full_order))
        distance = self._distance(count := _MOST_NODES[self._problem.d - 1])
        return (
            math.inf if distance is None else float(distance) * interpolation_gain(self._problem, count) / _MOST_SHARE
        )
