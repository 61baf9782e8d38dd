"""Functions that are read only where a bracket follows, so that a name such as gamma or y0 stays free for a user."""

from __future__ import annotations

from collections.abc import Callable
from fractions import Fraction
from functools import partial
from typing import NamedTuple

from tanhbound import limits
from tanhbound.graph import tree
from tanhbound.graph.cancelling import cancelled
from tanhbound.graph.primitives import NONNEGATIVE, NONZERO, POSITIVE, PRIMITIVES, function, special_function
from tanhbound.graph.regions import Region, above, indicator
from tanhbound.graph.tree import Node

_HALF = Fraction(1, 2)


class Setting(NamedTuple):
    """`require` notes what a node must meet. `holds` says whether one is proved to, if the domain is known."""

    require: Callable[[Node, str], None]
    holds: Callable[[Node, str], bool] | None

    def special(self, family: str, order: Fraction | int, operand: Node) -> Node:
        for node, requirement in PRIMITIVES[f"{family}:{order}"].needs(operand):
            self.require(node, requirement)
        return special_function(family, order, operand)


def extreme(sign: int, first: Node, second: Node) -> Node:
    """The greater if the sign is 1, and the lesser if it is −1."""
    kept, other = sorted((first, second), key=lambda node: len(node.axes))
    return tree.combination([(1, kept), (sign, tree.kink(tree.combination([(sign, other), (-sign, kept)]), 1, 0))])


def chosen(region: Region, inside: Node, outside: Node) -> Node:
    """Where the two are seen to meet at the edge, it is a kink, and not a jump."""
    if region.kind in (">", ">=") and (found := cancelled(inside - outside, region.node)) and found[1].value:
        rest, order = tree.scaled(1 / found[1].value, found[0]), 1
        while (found := cancelled(rest, region.node)) and found[1].value:
            rest, order = tree.scaled(1 / found[1].value, found[0]), order + 1
        return outside + tree.kink(region.node, order, 0) * rest
    return outside + indicator(region) * (inside - outside)


def _length(first: Node, second: Node) -> Node:
    return tree.power(tree.power(first, 2) + tree.power(second, 2), _HALF)


def _half_angle(setting: Setting, across: Node, gap: Node) -> Node:
    """At the origin its operand is 0/0. Only atan's own range is known there, and that holds every angle."""
    if setting.holds is None:
        setting.require(gap, NONZERO)
    return tree.scaled(2, function("atan", across * tree.power(gap, -1)))


def _angle(setting: Setting, y: Node, x: Node) -> Node:
    """From the right, unless the domain may reach the cut. Then it is from the nearer of straight up and down."""
    holds, radius = setting.holds, _length(x, y)
    if x is tree.ZERO and y is tree.ZERO:
        return tree.ZERO
    if (holds is None and (x.value or 1) > 0) or (holds and (holds(x, NONNEGATIVE) or holds(radius + x, POSITIVE))):
        return _half_angle(setting, y, radius + x)
    side = tree.ONE - tree.scaled(2, indicator(above(tree.scaled(-1, y), strictly=True)))
    return side * (tree.scaled(_HALF, tree.PI) - _half_angle(setting, x, radius + tree.kink(y, 1, 1)))


def _bessel(kind: str, setting: Setting, order: Node, operand: Node) -> Node:
    if order.value is None or abs(order.value) > limits.BESSEL_ORDER:
        raise ValueError(f"its order comes first, and must be a rational number up to {limits.BESSEL_ORDER} in size")
    return setting.special(f"bessel_{kind}", order.value, operand)


def _of_order(kind: str, order: int, setting: Setting, operand: Node) -> Node:
    return _bessel(kind, setting, tree.number(order), operand)


_Call = tuple[int, Callable[..., Node]]
# How many values each takes, and its node from a `Setting` and those. `where` is the reader's own.
_MAIN: dict[str, _Call] = {
    **{f"bessel{kind}": (2, partial(_bessel, kind)) for kind in "jyik"},
    "gamma": (1, lambda setting, u: function("exp", setting.special("lgamma", 0, u))),
    "lgamma": (1, lambda setting, u: setting.special("lgamma", 0, u)),
    "lambertw": (1, lambda setting, u: setting.special("lambertw", 0, u)),
    "erfinv": (1, lambda setting, u: setting.special("erfinv", 0, u)),
    "sinc": (1, lambda setting, u: setting.special("sinc", 0, u)),
    "atan2": (2, _angle),
    "hypot": (2, lambda setting, x, y: _length(x, y)),
    "cbrt": (1, lambda setting, u: tree.kink(u, Fraction(1, 3), -1)),
    "sign": (
        1,
        lambda setting, u: tree.kink(u, 0, -1) if u.value is None else tree.number((u.value > 0) - (u.value < 0)),
    ),
    "clip": (3, lambda setting, u, low, high: extreme(-1, extreme(1, u, low), high)),
    "where": (3, chosen),
}
_ALSO = {"gammaln": "lgamma", "loggamma": "lgamma", "LambertW": "lambertw", "arctan2": "atan2", "clamp": "clip"}
_ALSO |= {f"{kind}{suffix}": f"bessel{kind}" for kind in "jyik" for suffix in "vn"}
MAIN_CALLS = frozenset(_MAIN)
CALLS: dict[str, _Call] = {
    **_MAIN,
    **{name: _MAIN[main] for name, main in _ALSO.items() if name != "in"},
    **{f"{kind}{order}": (1, partial(_of_order, kind, order)) for kind in "jyik" for order in (0, 1)},
    "sinc_pi": (1, lambda setting, u: setting.special("sinc", 0, tree.PI * u)),
}
