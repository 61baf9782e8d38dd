"""Bounds on all partial derivatives at once, in any dimension, by the product and chain rules.

A node's majorant is a series whose coefficient of order s is at least max_{|α|=s} |D^α u|/s! on the
cell. Sums, products and compositions of majorants are majorants. Parts that share no variable do better.
"""

from __future__ import annotations

import math
import operator
from collections.abc import Iterator
from fractions import Fraction
from functools import cache, lru_cache, reduce
from itertools import accumulate, islice, takewhile

from flint import arb, arb_series, ctx

from tanhbound.analysis.intervals import INTERVALS, Interval, UnboundedError
from tanhbound.analysis.lengths import Length, as_length
from tanhbound.analysis.ranges import Cell, intervals
from tanhbound.analysis.series import composed
from tanhbound.arithmetic.balls import ball, series_terms
from tanhbound.graph import tree
from tanhbound.graph.primitives import PRIMITIVES, Operand, function
from tanhbound.graph.tree import Node

_LONGEST_MAXIMUM = 128


@lru_cache(maxsize=64)
def _binomials(exponent: Fraction, terms: int, bits: int) -> list[arb]:
    """|C(p, j)| for j from 0 on, ending before the first that is zero."""
    found = [arb(1)]
    for order in takewhile(lambda each: exponent != each - 1, range(1, terms)):
        found.append(found[-1] * ball(abs(exponent - order + 1) / order))
    return found


def _powers(exponent: Fraction, least: arb, most: arb) -> Iterator[arb]:
    """Bounds on r^(p−j) for j = 1, 2, …, where least ≤ r ≤ most."""
    whole = math.floor(exponent)
    for order in range(1, whole + 1):
        yield arb(1) if exponent == order else most if most.is_zero() else most ** ball(exponent - order)
    power = least ** ball(exponent - max(0, whole) - 1)
    while True:
        yield power
        power /= least


def _power_terms(node: Node, value: Interval) -> Iterator[arb]:
    exponent, one_sided = node.numbers[0], node.operation == "kink" and not node.numbers[1]
    most, least = (value.positive_part() if one_sided else value).largest_size(), value.smallest_size()
    return map(operator.mul, _binomials(exponent, ctx.cap, ctx.prec)[1:], _powers(exponent, least, most))


def _length(length: Length, square: Interval, cell: Cell) -> arb_series:
    """|v + th|^q is |v|^q (1 − ζt)^(q/2) (1 − ζ̄t)^(q/2) with |ζ| = |h|/|v|, which bounds its Taylor terms.

    Those bound the mixed derivatives too, as a symmetric form on a Euclidean space has its polynomial's norm.
    """
    half = arb_series(_binomials(length.exponent / 2, ctx.cap, ctx.prec))
    powers = _powers(length.exponent, square.smallest_size().sqrt(), square.largest_size().sqrt().upper())
    outer = arb_series([0, *map(operator.mul, (half * half).coeffs()[1:], powers)])
    entries = [
        (part.axes, [ball(weight) * term**2 for term in majorant(part, cell)])
        for weight, part in zip(length.weights, length.parts, strict=True)
    ]
    # A derivative along some axis sees only the entries that depend on that axis.
    groups = [[squares for axes, squares in entries if axis in axes] for axis in range(len(cell))]
    totals = [[sum(column, arb(0)).upper() for column in zip(*group, strict=True)] for group in groups if group]
    speeds = [max(column) for column in zip(*totals, strict=True)]
    return composed(arb_series(_uppers(outer)), [speed.sqrt().upper() for speed in speeds])


@cache
def _node_of(name: str) -> Node:
    """Any node of this primitive."""
    return function(name, tree.PI)


def _outer_terms(node: Node, value: Interval) -> Iterator[arb]:
    """Bounds on |g^(j)(u)|/j! for j = 1, 2, … over the operand's range."""
    if node.operation in ("power", "kink"):
        return _power_terms(node, value)

    def largest(name: str) -> arb:
        return INTERVALS.apply(_node_of(name), value).largest_size()

    return iter(
        PRIMITIVES[node.operation].terms(
            Operand(arb(1), arb(value.low), value.smallest_size(), arb(value.high), largest)
        )
    )


def _uppers(series: arb_series) -> list[arb]:
    terms = list(map(arb.abs_upper, series.coeffs()))
    if not all(map(arb.is_finite, terms)):
        raise UnboundedError
    return terms


def _sum(node: Node, series: dict[Node, arb_series]) -> arb_series:
    """A derivative along some axis sees only the terms that depend on that axis."""
    terms = {
        part: series[part] * ball(abs(weight)) for weight, part in zip(node.numbers[1:], node.operands, strict=True)
    }
    groups = {tuple(part for part in terms if axis in part.axes) for axis in node.axes}
    sums = [reduce(operator.add, (terms[part] for part in group)) for group in groups]
    if len(sums) == 1:
        return sums[0]
    rows = list(map(_uppers, sums))
    return arb_series([max(row[order] for row in rows if order < len(row)) for order in range(max(map(len, rows)))])


@lru_cache(maxsize=16)
def _factorials(terms: int, bits: int) -> list[arb]:
    return list(accumulate(range(1, terms), operator.mul, initial=arb(1)))


def _separate_product(first: arb_series, second: arb_series) -> arb_series:
    """With no variable in common, each derivative of uv is one derivative of u times one of v."""
    factorials = _factorials(ctx.cap, ctx.prec)
    left, right = ([*map(operator.mul, _uppers(each), factorials)] for each in (first, second))
    if ctx.cap > _LONGEST_MAXIMUM:
        bounds = (arb_series(left) * arb_series(right)).coeffs()
    else:
        bounds = []
        for order in range(min(ctx.cap, len(left) + len(right) - 1) if left and right else 0):
            shortest = max(0, order - len(right) + 1)
            bounds.append(max(map(arb.upper, map(operator.mul, left[shortest:], right[order - shortest :: -1]))))
    return arb_series(list(map(operator.truediv, bounds, factorials)))


def _product(node: Node, series: dict[Node, arb_series]) -> arb_series:
    groups: list[tuple[frozenset[int], arb_series]] = []
    for factor in node.operands:
        axes, joined = factor.axes, series[factor]
        for other_axes, other in [group for group in groups if group[0] & factor.axes]:
            axes, joined = axes | other_axes, joined * other
        groups = [*(group for group in groups if not group[0] & factor.axes), (axes, joined)]
    return reduce(_separate_product, (joined for _, joined in groups))


def majorant(root: Node, cell: Cell) -> list[arb]:
    """The first `ctx.cap` coefficients. The formula must have that many bounded derivatives."""
    values = INTERVALS.values(root, intervals(cell))
    series: dict[Node, arb_series] = {}
    for node, value in values.items():
        if not node.axes or node.operation == "input":
            found = arb_series([0, len(node.axes)])
        elif node.operation in ("sum", "product"):
            found = (_sum if node.operation == "sum" else _product)(node, series)
        elif node.operation == "kink" and (length := as_length(node)):
            found = _length(length, values[node.operands[0]], cell)
        else:
            inner = node.operands[0]
            outer = arb_series([0, *islice(_outer_terms(node, values[inner]), ctx.cap - 1)])
            found = composed(arb_series(_uppers(outer)), _uppers(series[inner]))
        series[node] = arb_series([value.largest_size(), *found.coeffs()[1:]])
    return series_terms(arb_series(_uppers(series[root])))
