"""Shares a tolerance among a blueprint's polynomial blocks. It only chooses their degrees."""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from functools import cache, lru_cache
from typing import NamedTuple

from flint import arb

from tanhbound import limits
from tanhbound.arithmetic.integers import first_true, last_true
from tanhbound.proofs.plans.block_errors import PlanChoice, limit_error, own_error
from tanhbound.proofs.plans.blueprint import Blueprint
from tanhbound.proofs.plans.layouts import Layout
from tanhbound.proofs.plans.propagation import influence
from tanhbound.proofs.plans.wiring import errs
from tanhbound.search.plans.estimates import estimate

PLANNED_DEGREE = 10**150
# A level is a whole number of these steps in the logarithm of an error.
_LEVEL_STEP = 2.0**-8
# Degrees rise one at a time up to here, and then by one part in as many.
_EVERY_DEGREE = 512
_LAST_RUNG = _EVERY_DEGREE + int(_EVERY_DEGREE * math.log(PLANNED_DEGREE / _EVERY_DEGREE))
_LOWEST_LEVEL = int(-3 * limits.DECIMAL_EXPONENT * math.log(10) / _LEVEL_STEP)


class Sized(NamedTuple):
    """A choice, with the widths and the error that it should be proved to have."""

    choice: PlanChoice
    widths: tuple[int, ...]
    error: arb


def _log(value: arb) -> float:
    if not value.is_finite():
        return math.inf
    return float(value.mid().log()) if value.mid() > 0 else -math.inf


def _degree_at(rung: int) -> int:
    return rung if rung <= _EVERY_DEGREE else math.ceil(_EVERY_DEGREE * math.exp(rung / _EVERY_DEGREE - 1))


class _Erring:
    """One polynomial block. At each level it takes the least degree whose error, at the output, is below that."""

    def __init__(self, blueprint: Blueprint, place: int, count: int) -> None:
        self.block, self._order = blueprint.blocks[place], blueprint.order
        sensitivity, strain = influence(blueprint, place)
        # The offset lets equal blocks step up one at a time.
        self.log_sensitivity = _log(sensitivity) + place * _LEVEL_STEP / count
        self._log_ceiling = -_log(strain * 2 * count)
        self._estimate = estimate(self.block.function, self.block.ranges)
        self._log_error = cache(lambda rung: _log(self.error(_degree_at(rung))))
        self._last_rung: int | None = None

    def error(self, degree: int) -> arb:
        return own_error(self.block._replace(degree=degree), self._order)

    def _allowed(self, log_error: float) -> float:
        return min(log_error - self.log_sensitivity, self._log_ceiling)

    def least_degree(self, log_error: float) -> int:
        """By the estimate, which proves nothing and errs on the low side."""
        return self._estimate.least_degree(self._allowed(log_error)) if self._estimate else 1

    def widths(self, degree: int) -> tuple[int, ...]:
        return self.block._replace(degree=degree).widths

    def degree(self, level: int) -> int:
        """Raised as far as it goes at no cost in neurons."""
        allowed = self._allowed(level * _LEVEL_STEP)
        guess = self._last_rung or min(_EVERY_DEGREE, self.least_degree(level * _LEVEL_STEP))
        self._last_rung = first_true(lambda rung: self._log_error(rung) <= allowed, 1, _LAST_RUNG - 1, guess)
        least = _degree_at(self._last_rung)
        if least >= _EVERY_DEGREE:
            return least
        return last_true(lambda degree: self.widths(degree) == self.widths(least), least, _EVERY_DEGREE)


class Sharing:
    """One blueprint's chain of degrees, the same at every tolerance. Its widths rise as its error falls."""

    def __init__(self, layout: Layout, blueprint: Blueprint) -> None:
        places = [place for place, block in enumerate(blueprint.blocks) if errs(block)]
        self._layout, self.blueprint = layout, blueprint
        self._erring = {place: _Erring(blueprint, place, len(places)) for place in places}
        self._sized = lru_cache(256)(self._sized_anew)

    @property
    def usable(self) -> bool:
        return all(math.isfinite(each.log_sensitivity) for each in self._erring.values())

    def _sized_anew(self, degrees: tuple[int, ...]) -> Sized:
        chosen = dict(zip(self._erring, degrees, strict=True))
        blueprint = self.blueprint.with_degrees(chosen)
        return Sized(PlanChoice(self._layout, chosen), blueprint.widths, limit_error(blueprint))

    def _degrees(self, level: int) -> tuple[int, ...]:
        return tuple(each.degree(level) for each in self._erring.values())

    def _widths(self, degrees: Sequence[int]) -> tuple[int, ...]:
        return self.blueprint.with_degrees(dict(zip(self._erring, degrees, strict=True))).widths

    def least_widths(self, goal: arb) -> tuple[int, ...]:
        """Widths that `narrowest` is most unlikely to beat. They are quick to find."""
        return self._widths([each.least_degree(_log(goal)) for each in self._erring.values()])

    def narrowest(self, goal: arb) -> Sized | None:
        """The first in the chain whose error is at most the goal."""
        top = math.ceil(_log(goal) / _LEVEL_STEP) + len(self.blueprint.blocks)
        sure = math.ceil(math.log(2 * len(self._erring) + 1) / _LEVEL_STEP) + len(self.blueprint.blocks)

        def meets(drop: int) -> bool:
            return bool(self._sized(self._degrees(top - drop)).error <= goal)

        for deepest in (sure, 8 * sure, 64 * sure):
            if meets(deepest):
                return self._sized(self._degrees(top - first_true(meets, 0, deepest, deepest // 2)))
        return None

    def within(self, fits: Callable[[Sequence[int]], bool]) -> Sized | None:
        """The last in the chain whose widths fit, with each block then raised into what room is left."""

        def level_fits(level: int) -> bool:
            return fits(self._widths(self._degrees(level)))

        if not fits(self._widths([1] * len(self._erring))) or not level_fits(-_LOWEST_LEVEL):
            return None
        level = first_true(level_fits, _LOWEST_LEVEL, -_LOWEST_LEVEL, 0)
        degrees = list(self._degrees(level))
        for place, spare in enumerate(self._degrees(level - math.ceil(math.log(_EVERY_DEGREE) / _LEVEL_STEP))):
            degrees[place] = self._raised(degrees, place, spare, fits)
        found = min(self._sized(tuple(degrees)), self._sized(self._degrees(level)), key=lambda each: each.error)
        return found if found.error.is_finite() else None

    def _raised(self, degrees: Sequence[int], place: int, top: int, fits: Callable[[Sequence[int]], bool]) -> int:
        def has_room(degree: int) -> bool:
            return fits(self._widths([*degrees[:place], degree, *degrees[place + 1 :]]))

        return last_true(has_room, degrees[place], max(top, degrees[place]))
