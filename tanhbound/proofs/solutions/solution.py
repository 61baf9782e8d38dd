"""`Solution`: polynomials on cells, at a proved distance from the solution of some equations."""

from __future__ import annotations

import math
from collections.abc import Sequence
from fractions import Fraction
from functools import reduce
from typing import NamedTuple

import numpy as np

from tanhbound.arithmetic.arrays import Array, Floats
from tanhbound.arithmetic.elementary import SAFETY, TINY
from tanhbound.arithmetic.real import Real, real
from tanhbound.graph import tree
from tanhbound.polynomials.enclosure import joined_pieces
from tanhbound.problem.norms import Norm
from tanhbound.problem.targets import Target
from tanhbound.proofs.errors.piecewise import Piecewise
from tanhbound.proofs.errors.references import Reference
from tanhbound.proofs.numbers.pieces import Pieces


class Solution(NamedTuple):
    """`polynomials` has a component for each of the `outputs` and each derivative that counts, with no remainders.

    `margins` has a row for each component, which bounds its distance on each cell from what it `holds_for`. `typical`
    bounds the root mean square of that distance. The cells may cover only the start of the time.
    """

    outputs: tuple[int, ...]
    polynomials: Piecewise
    margins: Floats
    typical: Floats
    holds_for: str

    @property
    def within(self) -> Real:
        return real(Fraction(self.margins.max()))

    @property
    def is_whole(self) -> bool:
        return self.polynomials.is_whole

    @property
    def covered(self) -> float:
        """The share of the box."""
        return float(self.polynomials.cells.volumes().sum())

    def take(self, chosen: Array) -> Solution:
        """On some of its cells."""
        cells, components = self.polynomials
        polynomials = Piecewise(cells.take(chosen), [each.take(chosen) for each in components])
        return self._replace(polynomials=polynomials, margins=self.margins[:, chosen], typical=self.typical[:, chosen])

    @property
    def typically_within(self) -> float:
        """Bounds the root of the sum of the components' mean squared distances."""
        return math.hypot(*(self.typical * np.sqrt(self.polynomials.cells.volumes())).ravel()) * SAFETY + TINY

    @property
    def looseness(self) -> float:
        """It only ranks solutions. Where the data jump, the largest distance cannot fall, but the typical one can."""
        return math.sqrt(self.margins.max()) * math.sqrt(self.typically_within)

    def reference(self, target: Target, norm: Norm) -> Reference:
        within = self.within if norm == "max" else real(Fraction(self.typically_within))
        return Reference(target, self.outputs, (tree.ZERO,) * len(self.outputs), within, piecewise=self.polynomials)


def joined_solutions(parts: Sequence[Solution]) -> Solution:
    """From solutions on cells that do not overlap."""
    cells = reduce(Pieces.joined, (each.polynomials.cells for each in parts))
    components = list(map(joined_pieces, zip(*(each.polynomials.components for each in parts), strict=True)))
    margins, typical = np.hstack([each.margins for each in parts]), np.hstack([each.typical for each in parts])
    return parts[0]._replace(polynomials=Piecewise(cells, components), margins=margins, typical=typical)
