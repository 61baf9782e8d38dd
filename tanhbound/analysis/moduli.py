"""Bounds |f| on complex neighbourhoods of a box, for Cauchy's estimates and Bernstein's."""

from __future__ import annotations

import math
from collections.abc import Callable
from fractions import Fraction
from itertools import cycle
from typing import NamedTuple

from flint import acb, arb

from tanhbound.analysis.complex_balls import COMPLEX_BALLS
from tanhbound.analysis.intervals import UnboundedError
from tanhbound.analysis.poles import denominators, find_zero
from tanhbound.analysis.ranges import Cell
from tanhbound.analysis.subdivision import Subdivision
from tanhbound.arithmetic.balls import ball, magnitude
from tanhbound.graph import tree
from tanhbound.graph.tree import Node

_NODE_BUDGET, _MOST_CELLS = 16_000, 1_600
_FINEST = 2.0**-40
_REFINEMENTS = 20
_SMALLEST_SIZE, _LARGEST_SIZE = Fraction(1, 2**34), 2**14
_MOST_MODULUS_BITS = 10**5
# After these many splits that have left a rectangle without a bound, a pole is looked for near it.
_POLE_SEARCHES = (12, 24, 48, 96, 192, 384)
_BISECTIONS, _QUICK_BISECTIONS = 7, 3


class Oval(NamedTuple):
    """Around [−1, 1]: the segment [−flat, flat] plus an ellipse with these two half-axes."""

    flat: int
    across: Fraction
    up: Fraction


def ellipse(excess: Fraction) -> Oval:
    """Bernstein's ellipse with ρ = 1 + excess."""
    rho = 1 + excess
    return Oval(0, (rho + 1 / rho) / 2, (rho - 1 / rho) / 2)


def stadium(radius: Fraction) -> Oval:
    return Oval(1, radius, radius)


# Centres and half-widths of the real and imaginary part of each variable, as shares of the region's own.
_Rectangle = tuple[tuple[float, float], ...]


class _Neighbourhood:
    """The product of one region around each side of the cell."""

    def __init__(self, root: Node, cell: Cell, region: Oval) -> None:
        self.root, self.region, self.axes = root, region, sorted(root.axes)
        self.frames = [(arb((low + high) / 2), arb((high - low) / 2)) for low, high in cell]
        self.reach = region.flat + region.across, region.up
        self.scales, self.lengths = [ball(each) for each in self.reach], [float(each) for each in self.reach]
        self._across = float(region.across)

    def misses(self, rectangle: _Rectangle, variable: int) -> bool:
        (real, width), (imaginary, height) = rectangle[2 * variable : 2 * variable + 2]
        across, up = max(0.0, abs(real) - width), max(0.0, abs(imaginary) - height)
        beyond = max(0.0, across * self.lengths[0] * (1 - 1e-14) - self.region.flat) / self._across
        return beyond**2 + up**2 > 1 + 1e-9  # The margins cover the rounding of this line and the last.

    def _value(self, node: Node, rectangle: _Rectangle) -> acb:
        inputs = [acb(0)] * len(self.frames)
        for place, axis in enumerate(self.axes):
            real = arb(*rectangle[2 * place]) * self.scales[0]
            imaginary = arb(*rectangle[2 * place + 1]) * self.scales[1]
            inputs[axis] = self.frames[axis][0] + self.frames[axis][1] * acb(real, imaginary)
        return COMPLEX_BALLS.evaluate(node, inputs)

    def modulus(self, rectangle: _Rectangle) -> arb | None:
        try:
            return self._value(self.root, rectangle).abs_upper()
        except UnboundedError:
            return None

    def _finds_pole(self, near: _Rectangle, attempt: int) -> bool:
        """Whether moving one variable from the rectangle's centre leads to a place in the region with no bound."""
        if not (candidates := denominators(self.root)):
            return False
        node = candidates[attempt % len(candidates)]
        variable = self.axes.index(sorted(node.axes)[attempt % len(node.axes)])
        stretch = self.lengths[1] / self.lengths[0]

        def around(point: complex, half: float) -> _Rectangle:
            middles = [middle for middle, _ in near]
            middles[2 * variable : 2 * variable + 2] = point.real, point.imag / stretch
            return tuple((middle, half) for middle in middles)

        start = complex(near[2 * variable][0], near[2 * variable + 1][0] * stretch)
        try:
            pole = find_zero(lambda point: complex(self._value(node, around(point, 0.0))), start)
        except (UnboundedError, OverflowError):
            return False
        if pole is None or any(self.misses(around(pole, 0.0), each) for each in range(len(self.axes))):
            return False
        return self.modulus(around(pole, _FINEST / 4)) is None

    def bound(self, refinements: int) -> arb | None:
        """On |f| over the region, once the worst rectangle is split this many times. None if a singularity is near."""
        # Real formulas are symmetric under conjugation.
        upper_half: _Rectangle = ((0.0, 1.0), (0.5, 0.5), *[(0.0, 1.0)] * (2 * len(self.axes) - 2))
        rectangles: Subdivision[_Rectangle, arb] = Subdivision([upper_half], self.modulus, [lambda modulus: modulus])
        budget = min(_MOST_CELLS, _NODE_BUDGET // len(tree.in_order(self.root))) - 1
        failures = 0
        while True:
            if (worst := rectangles.unsettled()) is not None:
                failures += 1
                if failures in _POLE_SEARCHES and self._finds_pole(worst, _POLE_SEARCHES.index(failures)):
                    return None
            else:
                worst, modulus = rectangles.worst()
                if budget <= 0 or refinements <= 0:
                    return modulus
                refinements -= 1
            sides = [half * length for (_, half), length in zip(worst, cycle(self.lengths))]
            part = sides.index(max(sides))
            middle, half = worst[part]
            if budget <= 0 or half < _FINEST:
                return None
            halves = [(*worst[:part], (middle + side * half / 2, half / 2), *worst[part + 1 :]) for side in (-1, 1)]
            inside = [each for each in halves if not self.misses(each, part // 2)]
            budget -= len(inside)
            rectangles.split(inside)


def moduli(root: Node, cell: Cell, region: Callable[[Fraction], Oval], quick: bool = False) -> dict[Fraction, arb]:
    """Bounds on |f| for a ladder of sizes of the region, crowding toward the first singularity.

    If `quick`, they are just those met on the way there, which are true but can be far from sharp.
    """
    met: dict[Fraction, arb] = {}

    def bounded(size: Fraction, refinements: int = 0) -> bool:
        modulus = _Neighbourhood(root, cell, region(size)).bound(refinements * min(3, len(root.axes)))
        if modulus is None or magnitude(modulus) >= _MOST_MODULUS_BITS:
            return False
        met[size] = modulus
        return True

    good, bad = Fraction(1), Fraction(2)
    while not bounded(good):
        good, bad = good / 4, good
        if good < _SMALLEST_SIZE:
            return {}
    while good >= 1 and bad <= _LARGEST_SIZE and bounded(bad):
        good, bad = bad, 2 * bad
    singular = bad <= _LARGEST_SIZE
    for _ in range(_QUICK_BISECTIONS if quick else _BISECTIONS) if singular else ():
        middle = (good + bad) / 2
        good, bad = (middle, bad) if bounded(middle) else (good, middle)
    if quick:
        for step in range(1, 4):
            bounded(min(good, Fraction(1)) / 2**step)
        return met
    sizes = [good, *(good - good / 2**step for step in range(2, 7) if singular)]
    sizes += [good / 2**step for step in range(1, 3 + max(0, math.ceil(math.log2(good))))]
    return {size: met[size] for size in sizes if bounded(size, _REFINEMENTS)}


def ellipse_moduli(root: Node, cell: Cell, quick: bool = False) -> dict[Fraction, arb]:
    """For several ρ, a bound on |f| on the product of the cell's Bernstein ellipses, where f is proved analytic."""
    return {1 + excess: modulus for excess, modulus in moduli(root, cell, ellipse, quick).items()}
