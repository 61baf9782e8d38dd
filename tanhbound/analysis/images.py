"""The image of an interval under a node of one operand, for every kind of interval.

Operands are clamped to each function's domain, which they must have been proved to lie in.
"""

from __future__ import annotations

from collections.abc import Callable
from fractions import Fraction
from typing import Protocol, Self, TypeVar

from tanhbound.graph.primitives import PRIMITIVES
from tanhbound.graph.tree import Node


class AnyInterval(Protocol):
    """Each result holds the function's value at every u in the interval.

    Where no finite interval is known to, a kind raises or marks the result as unknown.
    """

    def __neg__(self) -> Self: ...
    def __abs__(self) -> Self: ...
    def zero(self) -> Self: ...
    def positive_part(self) -> Self: ...
    def reciprocal(self) -> Self: ...
    def size_power(self, exponent: Fraction) -> Self:
        """u^p, on an interval that is not negative."""

    def by_sign(self, above: Callable[[], Self], below: Callable[[], Self], continuous: bool) -> Self:
        """A function that lies in `above` for u > 0 and `below` for u < 0. If continuous, either holds it at 0."""

    def jump(self) -> Self:
        """0, but unknown at u = 0."""

    def rising(self, name: str) -> Self:
        """A primitive that increases on the interval."""

    def falling(self, name: str) -> Self:
        """A primitive that decreases on the interval."""

    def anywhere(self, name: str) -> Self:
        """A function of `special`."""

    def wave(self, name: str) -> Self:
        """The sine or the cosine."""


Kind = TypeVar("Kind", bound=AnyInterval)


def _size(value: Kind) -> Kind:
    return value.__abs__()  # To mypy, `abs` would give any kind of interval.


def _two_sided_power(value: Kind, exponent: Fraction, left: Fraction | int) -> Kind:
    """u^p for u > 0, and left·|u|^p for u < 0, where `left` is 1, 0 or −1."""
    if left == 1:
        return _size(value).size_power(exponent)
    assert left in (0, -1)
    below = (lambda: -(-value).positive_part().size_power(exponent)) if left else value.zero
    return value.by_sign(lambda: value.positive_part().size_power(exponent), below, continuous=exponent.numerator > 0)


def _power(value: Kind, exponent: Fraction) -> Kind:
    if exponent == -1:
        return value.reciprocal()
    if exponent.denominator > 1:
        return value.positive_part().size_power(exponent)
    return _two_sided_power(value, exponent, -1 if exponent.numerator % 2 else 1)


def image(node: Node, value: Kind) -> Kind:
    """Holds the node's value wherever its operand lies in `value`."""
    match node.operation:
        case "power":
            return _power(value, node.numbers[0])
        case "kink":
            return _two_sided_power(value, *node.numbers)
        case "jump":
            return value.jump()
    match PRIMITIVES[node.operation].shape:
        case "increasing":
            return value.rising(node.operation)
        case "bell":
            return _size(value).falling(node.operation)
        case "sine" | "cosine":
            return value.wave(node.operation)

        case "any":
            return value.anywhere(node.operation)
