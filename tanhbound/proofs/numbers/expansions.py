"""Each function of one operand, to second order, on discs with real centres."""

from __future__ import annotations

from fractions import Fraction
from functools import lru_cache
from typing import NamedTuple

import numpy as np

from tanhbound.arithmetic import elementary
from tanhbound.arithmetic.arrays import Array, Floats
from tanhbound.arithmetic.elementary import LN2, SAFETY, TANH_ERROR, TINY, UNIT
from tanhbound.graph import tree
from tanhbound.graph.derivatives import derivative
from tanhbound.graph.primitives import PRIMITIVES
from tanhbound.graph.tree import Node
from tanhbound.proofs.numbers.float_intervals import FLOAT_INTERVALS, FloatInterval, around

# A disc may reach this share of the way to a singularity.
MOST_SHARE = 0.9
_TWO_OVER_LN2_DOWN, _MOST_DOUBLINGS = 2.885, 300


class Expansion(NamedTuple):
    """Where `analytic`, g is analytic on the disc, and g(centre + δ) is within `rest` of

        value + slope·δ + curvature·δ².

    `share` is the radius over the distance to a singularity, or 0 if there is none.
    """

    value: Floats
    slope: Floats
    curvature: Floats
    rest: Floats
    analytic: Array
    share: Floats


class _FloatDiscs(NamedTuple):
    centre: Floats
    radius: Floats
    share: Floats

    def exp(self, exponent: Floats) -> Floats:
        """2^t lies below its chord between whole numbers."""
        doublings = np.clip(exponent / LN2 + 1e-9, -_MOST_DOUBLINGS, 2000)
        whole = np.floor(doublings)
        return np.asarray(np.ldexp((1 + (doublings - whole)) * SAFETY, whole.astype(np.intc)))


def _share(name: str, centre: Floats, radius: Floats) -> Floats:
    reach = PRIMITIVES[name].reach
    if reach is None:
        return np.zeros_like(radius)
    # A square that overflows or underflows must not pass for a longer distance.
    squared = np.minimum(reach(centre), 1e300)
    return np.asarray(radius * SAFETY / np.sqrt(np.where(squared > TINY * TINY, squared, 0)))


@lru_cache(maxsize=256)
def derivatives_of(operation: str, numbers: tuple[Fraction, ...]) -> tuple[Node, Node, Node]:
    """g, g′ and g″/2, as graphs of one input."""
    function = tree.node(operation, [tree.variable(0)], numbers)
    return function, derivative(function, (1,)), tree.scaled(Fraction(1, 2), derivative(function, (2,)))


def _from_tail(node: Node, centre: Floats, radius: Floats, tail: Floats, analytic: Array, share: Floats) -> Expansion:
    """`tail` bounds the Taylor terms of order 3 and above."""
    found = FLOAT_INTERVALS.evaluate_all(derivatives_of(node.operation, node.numbers), [FloatInterval(centre, centre)])
    (value, value_error), (slope, slope_error), (curvature, curvature_error) = (
        each.middle_and_radius() for each in found
    )
    rest = (value_error + radius * (slope_error + radius * curvature_error) + tail + TINY) * SAFETY
    return Expansion(value, slope, curvature, rest, analytic, share)


def _power(node: Node, centre: Floats, radius: Floats) -> Expansion:
    """The third derivative of ±|z|^p, over 3!, is C(p, 3)|z|^(p−3) in size."""
    exponent = node.numbers[0] if node.numbers else Fraction(0)
    polynomial = exponent.denominator == 1 and exponent >= 0
    share = np.zeros_like(radius) if polynomial and node.operation == "power" else radius / np.abs(centre) * SAFETY
    analytic = share < (1 if polynomial else MOST_SHARE)
    if node.operation == "power" and exponent.denominator > 1:
        analytic = analytic & (centre > 0)
    tail = np.zeros_like(radius)
    if binomial := abs(exponent * (exponent - 1) * (exponent - 2) / 6):
        third = abs(around(centre, radius)).size_power(exponent - 3).largest_size()
        tail = float(binomial) * (third * radius * radius * radius)
    if node.operation == "kink" and not node.numbers[1]:
        tail = np.where(centre < 0, 0, tail)
    return _from_tail(node, centre, radius, tail, analytic, share)


def _square(centre: Floats, radius: Floats) -> Expansion:
    value = centre * centre
    return Expansion(value, 2 * centre, np.ones((1, 1)), 2 * UNIT * value + TINY, radius >= 0, np.zeros((1, 1)))


def _reciprocal(centre: Floats, radius: Floats) -> Expansion:
    """A geometric series. Each coefficient is within 6u."""
    value = 1 / centre
    share = radius * np.abs(value) * SAFETY
    rest = (np.abs(value) * (share * share * share / (1 - share) + 18 * UNIT) + TINY * np.square(1 + radius)) * SAFETY
    slope = -value * value
    return Expansion(value, slope, -slope * value, rest, share <= MOST_SHARE, share)


def _tanh(centre: Floats, radius: Floats) -> Expansion:
    """Sharper and quicker than the general route, since nearly all the work is here."""
    value = elementary.tanh(centre)
    square = value * value
    slope = 1 - square
    share = _share("tanh", centre, radius)
    # The terms of orders 3 and 4 are written out, so the geometric tail starts two orders later.
    third_and_fourth = np.abs(1 - 3 * square) + radius * np.abs(value * (2 - 3 * square))
    tail = PRIMITIVES["tanh"].tail(_FloatDiscs(centre, radius, share)) * share * share
    rounding = 8 * TANH_ERROR * np.square(np.square(1 + radius))
    rest = (np.abs(slope) * third_and_fourth * (radius * radius * radius / 3) + tail + rounding) * SAFETY
    curvature = -value * slope
    # Far from the imaginary axis, |tanh z ∓ 1| ≤ 2/(exp(2|Re z|) − 1).
    doublings = np.fmin(np.fmax((np.abs(centre) - radius) * _TWO_OVER_LN2_DOWN, 0), _MOST_DOUBLINGS).astype(np.intc)
    flat_rest = 2 * SAFETY / (np.ldexp(1.0, doublings) - 1)
    short_of_poles = share <= MOST_SHARE
    flat = (doublings > 0) & ~(short_of_poles & (rest + np.abs(curvature) * radius * radius < flat_rest))
    if not flat.any():
        return Expansion(value, slope, curvature, rest, short_of_poles, share)
    return Expansion(
        np.where(flat, np.sign(centre), value),
        np.where(flat, 0, slope),
        np.where(flat, 0, curvature),
        np.where(flat, flat_rest, rest),
        short_of_poles | flat,
        np.where(flat, 0, share),
    )


def expansion(node: Node, centre: Floats, radius: Floats) -> Expansion:
    if node.operation == "tanh":
        return _tanh(centre, radius)
    if node.operation == "power" and node.numbers[0] == 2:
        return _square(centre, radius)
    if node.operation == "power" and node.numbers[0] == -1:
        return _reciprocal(centre, radius)
    if node.operation in ("power", "kink", "jump"):
        return _power(node, centre, radius)
    share = _share(node.operation, centre, radius)
    tail = PRIMITIVES[node.operation].tail(_FloatDiscs(centre, radius, share))
    return _from_tail(node, centre, radius, tail, share <= MOST_SHARE, share)
