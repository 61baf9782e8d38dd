"""`Method`, the interface of a sizing theorem, and `Guarantee`, what it proves."""

from __future__ import annotations

import math
from abc import ABC, abstractmethod
from collections.abc import Sequence
from fractions import Fraction
from functools import lru_cache
from typing import ClassVar, NamedTuple, Self

from tanhbound.arithmetic.integers import first_true
from tanhbound.arithmetic.printing import count_text, round_down, round_up
from tanhbound.arithmetic.real import START_BITS, Real, power_of_ten, real
from tanhbound.errors import NotApplicableError
from tanhbound.problem.problem import Problem
from tanhbound.theory.counts import parameter_count

CACHE_SIZE = 2048
DEFAULT_DEPTH = 4
_HAIR_MORE = real(1 + Fraction(1, 2**50))
_ROOMY_DELTA = real(Fraction(1, 2))
_ROOMY_FACTOR = 1 + _ROOMY_DELTA
# With no tolerance to meet, any positive δ will do, and so will any positive small seminorm for a zero seminorm.
SMALL_DELTA = power_of_ten(-6)
SMALL_SEMINORM = power_of_ten(-30)


class Guarantee(NamedTuple):
    """A network with these hidden widths exists whose error is at most `error_bound`.

    `steps` are those of the stacked theorem. `plan` lists each hidden layer's blocks in words, and `blueprint`
    is whatever a method hands to its own builder. With a `dtype`, the bound holds as the network runs in that type,
    and no weight or bias exceeds `max_weight`.
    """

    method: str
    source: str
    N: int | None
    s: int
    delta: Real
    widths: tuple[int, ...]
    parameters: int
    error_bound: Real
    evidence: str = "theorem"
    steps: tuple[int, ...] | None = None
    plan: tuple[tuple[str, ...], ...] | None = None
    blueprint: object = None
    dtype: str | None = None
    max_weight: Real | None = None

    @property
    def width(self) -> int:
        return max(self.widths)

    def __repr__(self) -> str:
        widths = ", ".join(map(count_text, self.widths))
        return f"Guarantee({self.method}: widths {widths}, error <= {round_up(self.error_bound, 6)})"

    def __reduce__(self) -> tuple[type[Guarantee], tuple[object, ...]]:
        """The blueprint serves only the builder in this process."""
        return Guarantee, tuple(self._replace(blueprint=None))


class Estimate(NamedTuple):
    """An error bound. While `delta` is None it lacks its factor 1+δ, and δ is still free."""

    bound: Real
    delta: Real | None

    def meets(self, tolerance: Real, size: int = 0) -> bool:
        """`size` is the integer being searched for: neighbours' bounds differ by one part in that many."""
        bits = size.bit_length() + START_BITS
        if self.delta is None:
            return self.bound.certainly_below(tolerance, bits)
        return self.bound.certainly_at_most(tolerance, bits)


@lru_cache(maxsize=16)  # A bound that is level in s stays one object, and so is known to equal itself.
def with_slack(bare: Real, delta: Real | None) -> Estimate:
    return Estimate(bare if delta is None else (1 + delta) * bare, delta)


def unknown_seminorm(order: int) -> NotApplicableError:
    return NotApplicableError(f"the target has no known bound at order s = {count_text(order)}")


def positive_seminorm(problem: Problem, order: int, small_seminorm: Real) -> Real:
    """B_s. The theorems need it positive, as no network is exactly a polynomial."""
    if (seminorm := problem.target.seminorm(order)) is None:
        raise unknown_seminorm(order)
    return seminorm if seminorm.upper_dyadic()[0] else small_seminorm


# `narrow` and `stacked` ask these two the same questions, one after the other.
@lru_cache(maxsize=1)
def printable_bound(bound: Real, tolerance: Real) -> Real:
    """A bound that meets the tolerance. One so close that rounding it up would pass the tolerance is replaced by it."""
    return bound if (bound * _HAIR_MORE).certainly_below(tolerance) else tolerance


@lru_cache(maxsize=1)
def short_delta(bare: Real, tolerance: Real, bits: int) -> Real:
    """A δ of one digit with (1+δ)·bare ≤ tolerance, given that bare < tolerance."""
    if (bare * _ROOMY_FACTOR).certainly_at_most(tolerance):
        return _ROOMY_DELTA
    slack = tolerance / bare - 1
    while True:
        slack.ends(bits)
        if (delta := round_down(slack, 1)).mantissa > 0:
            return real(delta.fraction())
        bits *= 2


class Method(ABC):
    """One way to get guarantees in W^{k,∞} for one problem, with at most `depth` hidden layers.

    Each question raises `NotApplicableError`, with the reason, where the method has no answer.
    """

    name: ClassVar[str]
    source: ClassVar[str]
    # The fewest that it can do with.
    hidden_layers: ClassVar[int] = 1
    has_cells: ClassVar[bool] = False
    runs_in_floats: ClassVar[bool] = False
    least_cells = 1

    def __init__(self, problem: Problem, delta: Real | None = None, depth: int = DEFAULT_DEPTH) -> None:
        self.problem, self.delta, self.depth = problem, delta, depth

    @classmethod
    def shown_by_default(cls, problem: Problem) -> bool:
        return True

    @abstractmethod
    def narrowest(self, tolerance: Real) -> Guarantee:
        """The guarantee of least width, then fewest parameters, that meets the tolerance."""

    @abstractmethod
    def at(self, cells: int | None, smoothness: int | None) -> Guarantee:
        """The guarantee at this N and s."""

    @abstractmethod
    def within(self, widths: Sequence[int]) -> Guarantee:
        """The guarantee of least error whose network fits in these hidden widths."""

    def check_suited(self) -> None:
        """To the float type and the depth that are asked for."""
        if self.problem.dtype and not self.runs_in_floats:
            raise NotApplicableError(f"its weights can be huge, so it is not proved to run in {self.problem.dtype}")
        if self.hidden_layers > self.depth:
            raise NotApplicableError(f"it needs {self.hidden_layers} hidden layers, and --depth is {self.depth}")

    def for_tolerance(self, tolerance: Real) -> Self:
        """The method as it answers at this tolerance."""
        return self


class Theorem(Method):
    """A method whose widths and bound are functions of N and s. It remembers bounds, so a sweep reuses them."""

    def __init__(
        self,
        problem: Problem,
        delta: Real | None = None,
        depth: int = DEFAULT_DEPTH,
        small_seminorm: Real = SMALL_SEMINORM,
    ) -> None:
        super().__init__(problem, delta, depth)
        self._small_seminorm = small_seminorm
        self.estimate = lru_cache(CACHE_SIZE)(self._estimate)

    @abstractmethod
    def widths(self, cells: int, smoothness: int) -> tuple[int, ...]:
        """The hidden widths. A method without cells ignores N."""

    @abstractmethod
    def _estimate(self, cells: int, smoothness: int) -> Estimate:
        """The error bound at an admissible (N, s)."""

    @abstractmethod
    def _narrowest(self, tolerance: Real) -> tuple[int, int]:
        """The (N, s) of least width, then fewest parameters, then least s, that meets the tolerance."""

    @abstractmethod
    def _best_within(self, widths: Sequence[int]) -> tuple[int, int] | None:
        """The (N, s) of least error whose network fits in these hidden widths."""

    def lowest_order(self) -> int:
        """The least admissible s. Raises where the theorem does not apply at all."""
        problem = self.problem
        for low, _ in problem.target.stretches(problem.k, problem.box.radius):
            return low
        if problem.target.has_series:
            raise NotApplicableError(
                f"it needs a bound on a derivative of order above k = {problem.k}, and none is proved"
            )
        raise NotApplicableError(
            f"every theorem needs a bounded derivative of order above k = {problem.k}, "
            f"and none is known for this target ({problem.target.text})"
        )

    def check_order(self, smoothness: int) -> None:
        if smoothness <= self.problem.k:
            raise NotApplicableError(f"it needs s > k = {self.problem.k}")

    def seminorm(self, smoothness: int) -> Real:
        return positive_seminorm(self.problem, smoothness, self._small_seminorm)

    def with_slack(self, bare: Real) -> Estimate:
        return with_slack(bare, self.delta)

    def _guarantee(self, cells: int, smoothness: int, tolerance: Real | None = None) -> Guarantee:
        bound, delta = self.estimate(cells, smoothness)
        if delta is None:
            bits = max(cells, smoothness).bit_length() + START_BITS
            delta = SMALL_DELTA if tolerance is None else short_delta(bound, tolerance, bits)
            bound = with_slack(bound, delta).bound
        if tolerance is not None:
            bound = printable_bound(bound, tolerance)
        widths = self.widths(cells, smoothness)
        parameters = parameter_count(self.problem.d, widths, self.problem.target.outputs)
        shown_cells = cells if self.has_cells else None
        return Guarantee(self.name, self.source, shown_cells, smoothness, delta, widths, parameters, bound)

    def _with_small_seminorm(self, places: int) -> Self:
        return type(self)(self.problem, self.delta, self.depth, power_of_ten(-places))

    def for_tolerance(self, tolerance: Real) -> Self:
        """This method, with a small seminorm for zero seminorms that is just small enough for the tolerance."""
        order = self.problem.target.vanishing_order(self.problem.k)
        if order is None:
            return self

        def small_enough(places: int) -> bool:
            return self._with_small_seminorm(places).estimate(self.least_cells, order).meets(tolerance / 2)

        guess = int(-tolerance.log_estimate() / math.log(10))
        return self._with_small_seminorm(first_true(small_enough, 0, None, guess))

    def narrowest(self, tolerance: Real) -> Guarantee:
        self.lowest_order()
        method = self.for_tolerance(tolerance)
        cells, smoothness = method._narrowest(tolerance)
        if not method.estimate(cells, smoothness).meets(tolerance, max(cells, smoothness)):
            raise NotApplicableError("its bound cannot be told from the tolerance")
        return method._guarantee(cells, smoothness, tolerance)

    def at(self, cells: int | None, smoothness: int | None) -> Guarantee:
        self.lowest_order()
        if smoothness is None:
            raise NotApplicableError("it needs --s")
        self.check_order(smoothness)
        if self.has_cells and (cells is None or cells < self.least_cells):
            raise NotApplicableError(f"it needs --N of at least {self.least_cells}")
        return self._guarantee(cells if cells and self.has_cells else 1, smoothness)

    def within(self, widths: Sequence[int]) -> Guarantee:
        least = self.widths(self.least_cells, self.lowest_order())
        if (best := self._best_within(widths)) is None:
            reason = f"it needs hidden widths of at least {', '.join(map(count_text, least))}"
            if len(widths) > len(least):
                reason += f", and {self.problem.d} in each layer before them"
                reason += f", and {count_text(min(least))} in each between them" if least[1:] else ""
            raise NotApplicableError(reason)
        return self._guarantee(*best)


def rooms(widths: Sequence[int], dimension: int, layers: int) -> list[tuple[int, ...]]:
    """The most neurons that each of a theorem's one or two layers may have, to fit in a deeper network.

    A layer before them must pass the d inputs on, and one between them the narrower of the two.
    """
    found: set[tuple[int, ...]] = set()
    for place, first in enumerate(widths):
        if layers == 1:
            found.add((first,))
        between = None
        for second in widths[place + 1 :] if layers == 2 else ():
            found |= {(min(first, between or first), second), (first, min(second, between or second))}
            between = min(between or second, second)
        if first < dimension:
            break
    kept: list[tuple[int, ...]] = []
    for room in sorted(found, reverse=True):
        if not kept or room[-1] > kept[-1][-1]:
            kept.append(room)
    return kept


def has_room(widths: Sequence[int], rooms: Sequence[int], inputs: int) -> bool:
    """Whether a network with these hidden widths fits inside one with the widths `rooms`.

    A layer of the larger network that comes before the smaller one starts needs a neuron for each input.
    """
    for start in range(len(rooms) - len(widths) + 1):
        if all(width <= room for width, room in zip(widths, rooms[start:], strict=False)):
            return True
        if rooms[start] < inputs:
            break
    return False
