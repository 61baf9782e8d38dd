"""`NormBounds`: all that is proved about the norm of each component of an expression."""

from __future__ import annotations

import math
from fractions import Fraction
from functools import reduce

from tanhbound.arithmetic.real import dyadic
from tanhbound.problem.norms import Norm
from tanhbound.proofs.errors.bounds import Bound, measure_of
from tanhbound.proofs.errors.cover import IntegralCover, NormCover, SupremumCover
from tanhbound.proofs.errors.expression import Expression
from tanhbound.proofs.errors.samples import SampledSizes


class NormBounds:
    """A search samples the expression, and opens covers and works on them. This takes the best of what they hold."""

    def __init__(self, expression: Expression, norm: Norm) -> None:
        self.expression, self.norm, self.samples = expression, norm, SampledSizes(expression)
        self.measure = measure_of(expression.frame, norm)
        self._covers: list[NormCover] = []

    def open_cover(self, unit: int) -> NormCover:
        """A new one, of the whole box, in units of 2^unit."""
        if self.norm == "max":
            self._covers.append(
                SupremumCover(self.expression, unit, self.expression.start, self.samples.attained(unit))
            )
        else:
            self._covers.append(IntegralCover(self.expression, unit))
        return self._covers[-1]

    def _bounds_of(self, cover: NormCover) -> list[Bound]:
        """A cover's integrals are means, so the measure of the box scales them."""
        below, above = (each * dyadic(1, cover.unit) for each in self.measure)
        seen = cover.attained if isinstance(cover, SupremumCover) else self.samples.attained(cover.unit)
        return [
            Bound(below * Fraction(lower), above * Fraction(upper) if upper < math.inf else None, point, scale)
            for lower, upper, point, scale in zip(cover.lowers(), cover.uppers(), seen.points, seen.scales, strict=True)
        ]

    def bounds(self) -> list[Bound]:
        found = map(self._bounds_of, self._covers or [self.open_cover(0)])
        return [reduce(Bound.best_with, own) for own in zip(*found, strict=True)]
