"""The least number of parameters that any continuous method needs for a class. See `docs/proofs/floor.md`.

Floats choose a space of functions and a rate τ. Only `_radius` and `_growth`, in `Real`s, decide what is claimed.
"""

from __future__ import annotations

import math
from collections import Counter
from collections.abc import Callable, Sequence
from fractions import Fraction
from functools import cached_property, lru_cache
from itertools import takewhile
from typing import NamedTuple

from tanhbound.arithmetic.integers import last_true
from tanhbound.arithmetic.real import ONE, PI, ZERO, Real, dyadic, largest, real, smallest
from tanhbound.graph import tree
from tanhbound.problem.problem import Problem
from tanhbound.problem.targets import Analytic, Frequency, Seminorms, SmoothClass, Target
from tanhbound.proofs.theorems.method import CACHE_SIZE
from tanhbound.theory.counts import least_width
from tanhbound.theory.polynomials import chebyshev_peak

_MOST_DEGREE = 10**4
# The logarithm of a rate is sought within this of 0, by this many steps.
_LOG_REACH, _STEPS = 1e5, 60
# A choice is made with this much to spare in a logarithm, so that its proof does not fail.
_SPARE = 1e-9
# With a few different sides, the degrees are also raised from so many lower levels.
_FEW_SIDES, _EARLIER_LEVELS = 4, 12


class Floor(NamedTuple):
    """A network whose weights depend continuously on the target needs this many `parameters` for the whole class.

    At the depth that was asked for, that forces this `width`.
    """

    parameters: int
    width: int


class _Axes(NamedTuple):
    """So many axes, each with this side, and with polynomials of this degree along it."""

    side: Real
    number: int
    degree: int


def _dimension(space: tuple[_Axes, ...]) -> int:
    return math.prod((axes.degree + 1) ** axes.number for axes in space)


def _rate(logarithm: float) -> Real:
    doublings, rest = divmod(logarithm / math.log(2), 1)
    return dyadic(int(2 ** (rest + 52)), int(doublings) - 52)


def _orders(target: Target, rate: Real) -> Sequence[int]:
    """Those at which B_s/τ^s can be least."""
    if isinstance(target, Analytic):
        return [(least := (target.radius * rate).floor()), least + 1]
    return target.orders if isinstance(target, Seminorms) else [0]


def _radius(target: Target, rate: Real) -> Real:
    """The least B_s/τ^s. For a frequency, τ must be at most a."""
    return smallest((target.seminorm(order) or ZERO) / rate**order for order in _orders(target, rate))


@lru_cache(maxsize=64)
def _log_radius(target: Target) -> Callable[[float], float]:
    """The same in floats, between logarithms."""
    if isinstance(target, Analytic):
        scale, radius = target.scale.log_estimate(), target.radius.log_estimate()

        def at_the_least_order(rate: float) -> float:
            order = int(math.exp(min(radius + rate, 30)))
            return scale + math.lgamma(order + 1) - order * (radius + rate)

        return at_the_least_order
    bounds = {order: (target.seminorm(order) or ZERO).log_estimate() for order in _orders(target, ONE)}
    return lambda rate: min(bound - order * rate for order, bound in bounds.items())


def _peak_order(degree: int, log_stretch: float) -> int:
    """About the β at which T_m^(β)(1)/stretch^β is greatest. From each β to the next it gains (m² − β²)/(2β + 1)."""
    stretch = math.exp(min(max(log_stretch, -50), 50))
    root = (degree**2 - stretch) / (math.sqrt(max(0, stretch**2 - stretch + degree**2)) + stretch)
    return min(degree, max(0, math.ceil(root)))


def _growth(axes: _Axes, rate: Real) -> Real:
    """At least the greatest (2/(Lτ))^β T_m^(β)(1). Its gains fall, so it is enough to see them pass 1."""
    stretch, degree = axes.side * rate / 2, axes.degree
    order = _peak_order(degree, stretch.log_estimate())
    low, high = max(0, order - 1), min(degree, order + 1)
    assert low == 0 or stretch.certainly_at_most(Fraction(degree**2 - (low - 1) ** 2, 2 * low - 1))
    assert real(Fraction(degree**2 - high**2, 2 * high + 1)).certainly_at_most(stretch)
    greatest = chebyshev_peak(degree, low) / stretch**low
    for each in range(low, high):
        greatest *= largest([1, Fraction(degree**2 - each**2, 2 * each + 1) / stretch])
    return greatest


class Floors:
    """For one class on one box. It remembers what it has proved, so a sweep reuses that."""

    def __init__(self, problem: Problem) -> None:
        self._target, self._box = problem.target, problem.box
        self._sides = Counter(problem.box.sides)
        self._log_sides = {side: side.log_estimate() for side in self._sides}
        self._best_rate, self._polynomial_radius = (
            lru_cache(CACHE_SIZE)(self._find_rate),
            lru_cache(CACHE_SIZE)(self._prove),
        )
        self._last_level = 0
        bounds = self._target.bounds if isinstance(self._target, Seminorms) else {}
        self._by_order = {order: Seminorms({order: bound}) for order, bound in bounds.items()}

    def _parts(self, space: tuple[_Axes, ...]) -> list[Target]:
        """Classes that meet in this one. Listed orders get a τ each, and hold at once past the polynomials' degree."""
        degree = sum(axes.number * axes.degree for axes in space)
        return [part for order, part in self._by_order.items() if order <= degree] if self._by_order else [self._target]

    def _log_margin(self, part: Target, space: tuple[_Axes, ...], rate: float) -> float:
        total = _log_radius(part)(rate)
        for side, number, degree in space:
            stretch = self._log_sides[side] + rate - math.log(2)
            if order := _peak_order(degree, stretch):
                rising = math.lgamma(degree + order) - math.lgamma(degree - order + 1)
                falling = math.lgamma(2 * order + 1) - math.lgamma(order + 1)
                total -= number * (math.log(degree) + rising - falling + order * (math.log(2) - stretch))
        return total

    def _find_rate(self, part: Target, space: tuple[_Axes, ...]) -> tuple[float, float]:
        """The logarithms of the best τ for these polynomials, and of the radius that it gives, which is concave."""
        if isinstance(self._target, Frequency):
            low = self._target.frequency.log_estimate()
            return low, self._log_margin(part, space, low)
        low, high = -max(self._log_sides.values()) - 40, -min(self._log_sides.values()) + 30
        for _ in range(_STEPS // 3):
            middle = (low + high) / 2
            is_rising = self._log_margin(part, space, middle) < self._log_margin(part, space, middle + 1e-6)
            low, high = (middle, high) if is_rising else (low, middle)
        return low, self._log_margin(part, space, low)

    def _prove(self, part: Target, space: tuple[_Axes, ...]) -> Real:
        """The part holds every polynomial of these degrees that is at most this in size."""
        rate = part.frequency if isinstance(part, Frequency) else _rate(self._best_rate(part, space)[0])
        return _radius(part, rate) / math.prod((_growth(axes, rate) ** axes.number for axes in space), start=ONE)

    def _by_polynomials(self, tolerance: Real, log_rate: float) -> int:
        goal = tolerance.log_estimate() + _SPARE

        def holds(space: tuple[_Axes, ...]) -> bool:
            return all(self._best_rate(part, space)[1] > goal for part in self._parts(space))

        def degree_at(level: float, log_side: float) -> int:
            """Each degree costs the radius about a factor 4m/(Lτ), and gains the dimension one part in m + 1."""
            return last_true(lambda m: (m + 1) * (math.log(4 * m) - log_side - log_rate) <= level, 1, _MOST_DEGREE)

        def at_level(level: int) -> tuple[_Axes, ...]:
            if len(self._sides) == 1:
                return tuple(_Axes(side, number, level) for side, number in self._sides.items())
            return tuple(
                _Axes(side, number, degree_at(level / 2, self._log_sides[side])) for side, number in self._sides.items()
            )

        level = self._last_level = last_true(lambda each: holds(at_level(each)), 0, _MOST_DEGREE, self._last_level)
        if level < 0:
            return 0

        def raised(space: tuple[_Axes, ...], direction: int) -> tuple[_Axes, ...]:
            """With one more degree on as many axes as allow it, from the longest or from the shortest."""
            for side, number, degree in sorted(space, key=lambda axes: direction * self._log_sides[axes.side]):
                others = tuple(axes for axes in space if axes.side is not side)
                steps = (
                    (*others, _Axes(side, number - more, degree), _Axes(side, more, degree + 1))
                    for more in range(1, number + 1)
                )
                space = tuple(axes for axes in [space, *takewhile(holds, steps)][-1] if axes.number)
            return space

        earlier = _EARLIER_LEVELS if 1 < len(self._sides) <= _FEW_SIDES else 0
        starts = dict.fromkeys(map(at_level, range(max(0, level - earlier), level + 1)))
        space = max((raised(start, direction) for start in starts for direction in (-1, 1)), key=_dimension)
        is_proved = all(self._polynomial_radius(part, space).certainly_above(tolerance) for part in self._parts(space))
        return _dimension(space) if is_proved else 0

    @cached_property
    def _half_waves(self) -> int:
        """For a frequency: the dimension of the cosines that are no faster."""
        assert isinstance(self._target, Frequency)
        dimension = 1
        for axis in self._box.axes:
            count = (self._target.frequency * axis.side / PI).floor()
            # No enclosure shows that a whole number of half waves fits exactly.
            count += self._target.node * (axis.high.node - axis.low.node) is tree.scaled(count + 1, tree.PI)
            dimension *= count + 1
        return dimension

    def parameters(self, tolerance: Real) -> int:
        size = self._target.seminorm(0)
        if size is not None and not size.certainly_above(tolerance):
            return 0
        if isinstance(self._target, Frequency):
            return max(self._half_waves, self._by_polynomials(tolerance, self._target.frequency.log_estimate()))
        low, high, goal = -_LOG_REACH, _LOG_REACH, tolerance.log_estimate() + _SPARE
        for _ in range(_STEPS):
            middle = (low + high) / 2
            low, high = (middle, high) if _log_radius(self._target)(middle) > goal else (low, middle)
        rate = _rate(low) if _radius(self._target, _rate(low)).certainly_above(tolerance) else ZERO
        by_cosines = math.prod(((rate * side / PI).floor() + 1) ** number for side, number in self._sides.items())
        return max(by_cosines, self._by_polynomials(tolerance, low - 1))


_floors = lru_cache(maxsize=4)(Floors)


def floor_of(problem: Problem, tolerance: Real, depth: int) -> Floor | None:
    """There is none for one function, which may itself be a network, nor in L², nor with a support."""
    is_class = isinstance(problem.target, SmoothClass) or (
        isinstance(problem.target, Seminorms) and any(problem.target.orders)
    )
    if not is_class or problem.norm != "max" or problem.support:
        return None
    parameters = _floors(problem).parameters(tolerance)
    return Floor(parameters, least_width(parameters, problem.d, depth))
