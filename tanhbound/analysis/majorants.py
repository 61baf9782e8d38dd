"""Bounds on all partial derivatives at once, in any dimension, by the product and chain rules.

A node's majorant is a series whose coefficient of order s is at least max_{|α|=s} |D^α u|/s! on the
cell. Sums, products and compositions of majorants are majorants. Parts that share no variable do better.
"""

from __future__ import annotations

import operator
from collections.abc import Iterator
from functools import reduce
from itertools import accumulate, count, islice

from flint import arb, arb_series, ctx

from tanhbound.analysis.intervals import INTERVALS, Interval, UnboundedError
from tanhbound.analysis.ranges import Cell, intervals
from tanhbound.analysis.series import coefficients
from tanhbound.formulas import tree
from tanhbound.formulas.balls import ball
from tanhbound.formulas.primitives import PRIMITIVES, Operand, function
from tanhbound.formulas.tree import Node

_LONGEST_MAXIMUM = 128


def _power_terms(node: Node, value: Interval) -> Iterator[arb]:
    exponent, binomial = node.numbers[0], arb(1)
    one_sided = node.operation == "kink" and not node.numbers[1]
    most, least = (value.positive_part() if one_sided else value).largest_size(), value.smallest_size()
    for order in count(1):
        if exponent == order - 1:
            return
        binomial *= ball(abs(exponent - order + 1) / order)
        size = most if exponent >= order else least
        yield binomial * (
            size ** ball(exponent - order) if exponent < order or not size.is_zero() else int(exponent == order)
        )


def _outer_terms(node: Node, value: Interval) -> Iterator[arb]:
    """Bounds on |g^(j)(u)|/j! for j = 1, 2, … over the operand's range."""
    if node.operation in ("power", "kink"):
        return _power_terms(node, value)

    def largest(name: str) -> arb:
        return INTERVALS.apply(function(name, tree.PI), value).largest_size()

    return iter(PRIMITIVES[node.operation].terms(Operand(arb(1), value.smallest_size(), arb(value.high), largest)))


def _uppers(series: arb_series) -> list[arb]:
    terms = [term.abs_upper() for term in series.coeffs()]
    if not all(term.is_finite() for term in terms):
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


def _separate_product(first: arb_series, second: arb_series) -> arb_series:
    """With no variable in common, each derivative of uv is one derivative of u times one of v."""
    factorials = list(accumulate(range(1, ctx.cap), operator.mul, initial=arb(1)))
    left, right = ([*map(operator.mul, _uppers(each), factorials)] for each in (first, second))
    if ctx.cap > _LONGEST_MAXIMUM:
        bounds = (arb_series(left) * arb_series(right)).coeffs()
    else:
        bounds = [
            max(
                (left[own] * right[order - own]).upper()
                for own in range(max(0, order - len(right) + 1), min(order + 1, len(left)))
            )
            for order in range(min(ctx.cap, len(left) + len(right) - 1) if left and right else 0)
        ]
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
        else:
            inner = node.operands[0]
            outer = arb_series([0, *islice(_outer_terms(node, values[inner]), ctx.cap - 1)])
            found = arb_series(_uppers(outer))(arb_series([0, *_uppers(series[inner])[1:]]))
        series[node] = arb_series([value.largest_size(), *found.coeffs()[1:]])
    return coefficients(arb_series(_uppers(series[root])))
