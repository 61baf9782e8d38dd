"""Classes of targets, each known by the bounds B_s on its derivatives."""

from __future__ import annotations

import math
from abc import ABC, abstractmethod
from collections.abc import Iterator, Mapping, Sequence
from fractions import Fraction
from typing import TYPE_CHECKING, NamedTuple

from tanhbound import limits
from tanhbound.arithmetic.real import ZERO, Real, largest, smallest
from tanhbound.errors import InputError
from tanhbound.problem.box import Box
from tanhbound.problem.norms import Norm
from tanhbound.problem.reading.numbers import Number
from tanhbound.theory.analytic import analytic_seminorm

if TYPE_CHECKING:
    from tanhbound.polynomials.series import ChebyshevSeries

Stretch = tuple[int, int]


class Constant(NamedTuple):
    """A constant within `error` of the target. A class has no one `value`: each of its members has its own."""

    error: Real
    value: Fraction | None = None


CLASSICAL, UNIQUE = "every classical solution", "the solution, which exists and is unique"
WITH_A_JUMP = "every bounded solution that lies between the data where they disagree, and is classical elsewhere"


class Pinned(NamedTuple):
    """What it `holds_for`, in words, is `within` this distance of the polynomials that stood in for it."""

    within: Real
    holds_for: str


class Target(ABC):
    """`fields` says what the target is for JSON, `text` says it for people, and `label` in a few words."""

    fields: Mapping[str, object]
    text: str
    finite_smoothness = False
    has_series = False
    # A system has several. Each gets neurons of its own, and the error of a series then holds for them all.
    outputs = 1
    # Past this order, a search for one polynomial ends as soon as its bound is seen to rise.
    patience = math.inf

    @property
    def label(self) -> str:
        return self.text

    @property
    def pinned(self) -> Pinned | None:
        """For the solution of an equation, once polynomials have been found to stand in for it."""
        return None

    @property
    def cut_short(self) -> bool:
        """For the solution of an equation: whether time ran out on the last search for a closer polynomial."""
        return False

    @abstractmethod
    def seminorm(self, order: int) -> Real | None:
        """An upper bound on every partial derivative of this order, if one is known."""

    @abstractmethod
    def stretches(self, order: int, radius: Real) -> Iterator[Stretch]:
        """Rising ranges that hold every known s > k. On each, B_s times a Taylor term of this radius
        rises and then falls, so that a search need only look at the ends."""

    def vanishing_order(self, order: int) -> int | None:
        """The least s > k whose seminorm is zero."""
        return None

    def ellipses(self) -> Sequence[tuple[Fraction, Real]]:
        """Pairs (ρ, M) with |f| ≤ M on the box's Bernstein ellipses of parameter ρ."""
        return ()

    def chebyshev_series(self, order: int) -> Iterator[ChebyshevSeries]:
        """Ever closer polynomials, each with a proved distance from the target in W^{k,∞}. Set `has_series` too.

        This is all that `narrow` and `stacked` need. A target within Δ of a polynomial yields, for k = 0,
        `ChebyshevSeries(coefficients, axes, {(0,) * len(axes): Δ})`.
        """
        return iter(())

    def heads(self, order: int, tolerance: Real) -> Iterator[tuple[Target, Real]]:
        """For a long sum: targets of its largest terms, each with a W^{k,∞} bound below the tolerance on the rest."""
        return iter(())

    def least_norm(self, norm: Norm, order: int) -> Real:
        """A positive lower bound on the target's own norm."""
        raise InputError(
            "--relative: a class of targets has no known norm, as it holds functions as small as you like; "
            "give the target with --f, or drop --relative"
        )

    def least_size(self) -> Real:
        """A positive lower bound on the target's size at every point."""
        raise InputError("--pointwise: a class holds functions that vanish; give the target with --f, or drop it")

    def constant(self, box: Box, order: int, limit: Real | None = None) -> Constant | None:
        """The best known constant in W^{k,∞}, if its error is at most the limit."""
        if not (level := self.level(box, limit)):
            return None
        error = level.error
        for each in range(1, order + 1):
            if (limit and error.certainly_above(limit)) or (seminorm := self.seminorm(each)) is None:
                return None
            error = largest([error, seminorm])
        return level._replace(error=error) if limit is None or error.certainly_at_most(limit) else None

    def level(self, box: Box, limit: Real | None) -> Constant | None:
        """The same for values alone, with a positive error. Work may be skipped if that is sure to pass the limit."""
        size, slope = self.seminorm(0), self.seminorm(1)
        errors = [error for error in (size, slope and slope * box.radius) if error]
        return Constant(error) if errors and (error := smallest(errors)).certainly_above(0) else None


class SmoothClass(Target):
    """A class with a bound at every order, and B_{s+1}/B_s = growth[0] + growth[1]·s."""

    growth: tuple[Real, Real]

    def stretches(self, order: int, radius: Real) -> Iterator[Stretch]:
        yield order + 1, limits.SEARCHED_ORDER


class Frequency(SmoothClass):
    def __init__(self, frequency: Number, assumed: bool = False) -> None:
        self.frequency, self.node, self.growth = frequency.value, frequency.node, (frequency.value, ZERO)
        self.fields = {"class": "frequency", "a": frequency.text, "assumed": assumed}
        self.text = f"derivatives of order s at most a^s, as for sin(ax), a = {frequency.text}"
        self.text += " (assumed, as no target was given)" if assumed else ""

    @property
    def label(self) -> str:
        return f"a = {self.fields['a']}"

    def seminorm(self, order: int) -> Real:
        return self.frequency**order


class Analytic(SmoothClass):
    def __init__(self, scale: Number, radius: Number) -> None:
        self.scale, self.radius, self.growth = scale.value, radius.value, (1 / radius.value,) * 2
        self.fields = {"class": "analytic", "Q": scale.text, "R": radius.text}
        self.text = f"analytic with Q = {scale.text}, R = {radius.text}"

    def seminorm(self, order: int) -> Real:
        return analytic_seminorm(self.scale, self.radius, order)

    def stretches(self, order: int, radius: Real) -> Iterator[Stretch]:
        # While the radius lies between s−k and s, B_s times the largest Taylor term is log-convex.
        start, bend = order + 1, min(radius.floor(), limits.SEARCHED_ORDER)
        for stop in range(max(start, bend), bend + order + 2) if order else ():
            yield start, stop
            start = stop + 1
        yield start, max(start, limits.SEARCHED_ORDER)


class ListedTarget(Target):
    """A target with bounds at the listed orders only, in no known pattern."""

    orders: Sequence[int]

    def stretches(self, order: int, radius: Real) -> Iterator[Stretch]:
        return ((each, each) for each in self.orders if each > order)


class Seminorms(ListedTarget):
    finite_smoothness = True

    def __init__(self, bounds: Mapping[int, Number]) -> None:
        self.bounds, self.orders = bounds, sorted(bounds)
        if self.orders == [1]:
            self.fields = {"class": "lipschitz", "lipschitz": bounds[1].text}
            self.text = f"Lipschitz with constant {bounds[1].text}"
        else:
            self.fields = {"class": "seminorms", "seminorms": {str(s): bounds[s].text for s in self.orders}}
            self.text = "seminorms " + ", ".join(f"B_{s} = {bounds[s].text}" for s in self.orders)

    def seminorm(self, order: int) -> Real | None:
        return self.bounds[order].value if order in self.bounds else None

    def vanishing_order(self, order: int) -> int | None:
        return next((s for s in self.orders if s > order and self.bounds[s].node.value == 0), None)
