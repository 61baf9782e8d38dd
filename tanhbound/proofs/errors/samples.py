"""Lower bounds on the largest size of an expression, from its values at points that a search chooses."""

from __future__ import annotations

import math

import numpy as np
from flint import arb

from tanhbound.arithmetic.arrays import Array, Floats
from tanhbound.arithmetic.balls import precision
from tanhbound.polynomials.chebyshev import Peak
from tanhbound.proofs.errors.expression import Expression
from tanhbound.proofs.errors.straddling import spots_near
from tanhbound.proofs.numbers.pieces import Pieces
from tanhbound.proofs.numbers.points import resolved, smallest_sizes

# Leibniz's rule takes this many products for a node, at the most.
_MOST_PRODUCTS = 3_000
_FIRST_BITS = 100
# A sampled size should change little within this distance.
_NEAR = 1e-6


class Attained:
    """Each component reaches its entry of `sizes` somewhere in the box, near its row of `points`.

    `scales` is a distance over which it should change little.
    """

    def __init__(self, sizes: Floats, points: Floats) -> None:
        self.sizes, self.points, self.scales = sizes, points, np.full_like(points, _NEAR)

    def note(self, component: int, pieces: Pieces, peak: Peak, scales: Floats) -> None:
        best = int(peak.low.argmax())
        if peak.low[best] > self.sizes[component]:
            self.sizes[component] = peak.low[best]
            self.points[component] = pieces.centre[best] + pieces.half[best] * peak.place[best]
            self.scales[component] = scales[best]


class SampledSizes:
    """Each component reaches its exact ball in `sizes`, at its row of `points` of the unit cube.

    Only the derivatives that are quick to find are sampled. They are the `components`, and are those of `sampled`.
    """

    def __init__(self, expression: Expression) -> None:
        order, count = expression.order, len(expression.components)
        while (
            math.comb(order + 2 * expression.dimension, order) > _MOST_PRODUCTS and order > 1 and not expression.added
        ):
            order -= 1
        self.sampled = Expression(expression.roots, expression.frame, order, expression.added, expression.divides)
        starts = np.arange(len(expression.roots)) * len(expression.indices)
        self.components = np.add.outer(starts, np.arange(len(self.sampled.indices))).ravel()
        self.sizes: Array = np.full(count, arb(0))
        self.points = np.full((count, expression.dimension), 0.5)

    def _note(self, points: Floats, sizes: Array) -> None:
        if not ((points >= 0) & (points <= 1)).all():
            raise ValueError("a point lies outside the box")
        self._keep(points, np.where(self.sampled.frame.inside(Pieces.points(points)), sizes, 0))

    def on_curve(self, points: Floats) -> None:
        """At points of the curve that are found from these."""
        if len((spots := spots_near(self.sampled.frame, points)).half):
            self._keep(spots.centre, np.array([each.supremum(0).low for each in self.sampled.near(spots)]))

    def _keep(self, points: Floats, sizes: Array) -> None:
        for component, row in zip(self.components, sizes, strict=True):
            if row.max() > self.sizes[component]:
                self.sizes[component], self.points[component] = arb(row.max()), points[row.argmax()]

    def in_floats(self, points: Floats) -> tuple[Floats, Floats]:
        """Returns bounds on the sizes at the points, with a row for each of the `components`."""
        peaks = [each.supremum(0) for each in self.sampled.near(Pieces.points(points))]
        lows = np.array([peak.low for peak in peaks])
        self._note(points, lows)
        return lows, np.array([peak.high for peak in peaks])

    def in_balls(self, points: Floats) -> Array:
        """The same in Arb. Returns the lower bounds. A piecewise function is known in floats only."""
        if self.sampled.added:
            return self.in_floats(points)[0]
        frame, indices = self.sampled.frame, self.sampled.indices
        found = [
            resolved(root, lambda: frame.coordinates(points.astype(object)), indices, frame.bits, _FIRST_BITS)
            for root in self.sampled.roots
        ]
        with precision(frame.bits):
            sizes = smallest_sizes(np.concatenate(found))
        self._note(points, sizes)
        return sizes

    def attained(self, unit: int) -> Attained:
        """In units of 2^unit, and rounded down."""
        with precision(53):
            sizes = np.array([float((size * arb((1, -unit))).abs_lower()) for size in self.sizes])
        return Attained(np.where(sizes > 2.0**-1000, np.minimum(sizes, 2.0**1000), 0), self.points.copy())
