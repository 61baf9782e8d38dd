"""The special functions, one record each. `docs/proofs/functions.md` derives their bounds.

Each states only its slope, its domain and a bound on its size off the real axis. Cauchy's estimate gives the rest.
"""

from __future__ import annotations

import math
from collections.abc import Callable, Iterator
from fractions import Fraction
from functools import cache
from itertools import count
from typing import Any, Literal, NamedTuple

import numpy as np
from flint import arb

from tanhbound.arithmetic.balls import ball, precision
from tanhbound.arithmetic.elementary import float_above
from tanhbound.arithmetic.in_arb import in_arb
from tanhbound.graph import tree
from tanhbound.graph.primitives import POSITIVE, Disc, Needs, Operand, Primitive, function, special_function
from tanhbound.graph.tree import Node

_BITS = 64
_HALF = Fraction(1, 2)
# The radii that Cauchy's estimate tries: shares of the way to a singularity, and lengths that fall short of it.
_SHARES, _RADII = (0.5, 0.875), (1, 4, 16, 64, 256, 1024)
_TAIL_RADIUS = 3


class Special(NamedTuple):
    """`modulus(low, high, r)` bounds |g| within r of [low, high], where that stays between the two `ends`.

    Those are just inside its domain. `needs` and `shape` are as in a `Primitive`.
    """

    slope: Callable[[Node, Node], Node]
    modulus: Callable[[arb, arb, arb], arb]
    ends: tuple[float, float] = (-math.inf, math.inf)
    needs: Needs = lambda u: ()
    shape: Literal["increasing", "any"] = "any"

    def bound(self, low: arb, high: arb, radius: arb) -> arb:
        """The same, but infinite where it reaches an end."""
        is_clear = low - radius > self.ends[0] and high + radius < self.ends[1]
        found = self.modulus(low, high, radius) if is_clear else arb.nan()
        return found.abs_upper() if found.is_finite() else arb.pos_inf()

    def terms(self, u: Operand) -> Iterator[arb]:
        room = min(float(u.low) - self.ends[0], self.ends[1] - float(u.high))
        radii = [each for each in (*(room * share for share in _SHARES), *_RADII) if 0 < each < room]
        discs = [(self.bound(u.low, u.high, arb(each)), arb(each)) for each in radii]
        finite = [(size, radius) for size, radius in discs if size.is_finite()]
        for order in count(1):
            yield min(((size / radius**order).upper() for size, radius in finite), default=arb.pos_inf())

    def reach(self, centre: Any) -> Any:
        return np.square(np.minimum(centre - self.ends[0], self.ends[1] - centre).clip(0))

    def _tail(self, centre: float, radius: float) -> float:
        room = min(centre - self.ends[0], self.ends[1] - centre)
        outer = min(max(2 * radius, _TAIL_RADIUS), (room + radius) / 2)
        if not radius < outer < math.inf:
            return math.inf
        share = arb(radius) / outer
        return float_above(self.bound(arb(centre), arb(centre), arb(outer)) * share * share * share / (1 - share))

    def tail(self, disc: Disc) -> Any:
        with precision(_BITS):
            return np.vectorize(self._tail, otypes=[float])(disc.centre, disc.radius)

    def primitive(self) -> Primitive:
        return Primitive(
            self.slope,
            self.shape,
            None,
            self.terms,
            None if self.ends[0] == -math.inf else self.reach,
            self.tail,
            {},
            lambda real, imaginary: self.ends[0] < real < self.ends[1],
            self.needs,
            modulus=self.bound,
        )


def _on_the_right(slope: Callable[[Node, Node], Node], modulus: Callable[[arb, arb, arb], arb]) -> Special:
    return Special(slope, modulus, (0, math.inf), lambda u: [(u, POSITIVE)])


def _farthest(low: arb, high: arb, radius: arb) -> arb:
    return low.abs_upper().max(high.abs_upper()) + radius


def _bessel(family: str, order: Fraction) -> Special:
    """2 C′ = ±C_{ν−1} ± C_{ν+1}. The bounds are from Schläfli's integrals, whose second part is at most e^x K(x)."""
    signs = {"bessel_i": (1, 1), "bessel_k": (-1, -1)}.get(family, (1, -1))

    def slope(u: Node, value: Node) -> Node:
        steps = zip(signs, (-1, 1), strict=True)
        return tree.combination((sign * _HALF, special_function(family, order + step, u)) for sign, step in steps)

    def first_part(low: arb, high: arb, radius: arb) -> arb:
        return (_farthest(low, high, radius) if family == "bessel_i" else radius).exp()

    def modulus(low: arb, high: arb, radius: arb) -> arb:
        least = (low - radius).lower()
        decaying = least.bessel_k(ball(order))
        return decaying if family == "bessel_k" else first_part(low, high, radius) + least.exp() * decaying

    is_entire = family in ("bessel_j", "bessel_i") and order.denominator == 1
    return Special(slope, first_part) if is_entire else _on_the_right(slope, modulus)


def _log_gamma(order: int) -> Special:
    """From the second on, a derivative is largest at the least real part. The others are its integrals."""

    def modulus(low: arb, high: arb, radius: arb, own: int = order) -> arb:
        sizes: list[arb] = [abs(in_arb(f"lgamma:{own}")(end)) for end in (low if own < 2 else low - radius, high)]
        if own >= 2:
            return sizes[0]
        # The logarithm is convex, and above −1/8.
        return sizes[0].max(sizes[1]).max(arb(0.125)) + radius * modulus(low, high, radius, own + 1)

    return _on_the_right(lambda u, value: special_function("lgamma", order + 1, u), modulus)


_LAMBERT = Special(
    lambda u, value: function("exp", tree.scaled(-1, value)) * tree.power(tree.ONE + value, -1),
    lambda low, high, radius: arb.pi() + (3 + _farthest(low, high, radius)).log(),
    (-0.3678794411714423, math.inf),
    lambda u: [(u + function("exp", tree.number(-1)), POSITIVE)],
    "increasing",
)
# None of its Taylor coefficients at 0 is negative.
_INVERSE_ERF = Special(
    lambda u, value: tree.scaled(_HALF, tree.power(tree.PI, _HALF) * function("exp", tree.power(value, 2))),
    lambda low, high, radius: _farthest(low, high, radius).upper().erfinv(),
    (-1, 1),
    lambda u: [(tree.ONE + u, POSITIVE), (tree.ONE - u, POSITIVE)],
    "increasing",
)


def _special(family: str, order: Fraction) -> Special:
    match family:
        case "lgamma":
            return _log_gamma(int(order))
        case "sinc":
            return Special(
                lambda u, value: tree.scaled(-1, u * special_function(family, order + 1, u)),
                lambda low, high, radius: radius.exp() / math.prod(range(1, 2 * int(order) + 2, 2)),
            )
        case "exprel":
            return Special(
                lambda u, value: special_function(family, order + 1, u),
                lambda low, high, radius: (high + radius).max(arb(0)).exp(),
                shape="increasing",
            )
    return {"lambertw": _LAMBERT, "erfinv": _INVERSE_ERF}.get(family) or _bessel(family, order)


@cache
def special_record(name: str) -> Primitive:
    family, order = name.split(":")
    return _special(family, Fraction(order)).primitive()


def enclosed(name: str, low: arb, high: arb) -> arb:
    """Its values on [low, high], by the mean value theorem. The ball may be infinite."""
    record, middle = special_record(name), ((low + high) / 2).mid()
    assert record.modulus
    size = arb(0, record.modulus(low, high, arb(0)))
    if not size.is_finite():
        return arb.nan()
    steepest = next(iter(record.terms(Operand(arb(1), low, arb(0), high, lambda name: size))))
    near: arb = in_arb(name)(middle) + arb(0, (low - middle).abs_upper().max((high - middle).abs_upper()) * steepest)
    return near.intersection(size) if near.is_finite() else size
