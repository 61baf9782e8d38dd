"""Bounds on all partial derivatives at once, in any dimension, by the product and chain rules.

A node's majorant is a series whose coefficient of order s is at least max_{|α|=s} |D^α u|/s! on the
cell. Sums, products and compositions of majorants are majorants. Parts that share no variable do better.
"""

from __future__ import annotations

import operator
from collections.abc import Iterable, Iterator
from fractions import Fraction
from functools import reduce
from itertools import count, islice

from flint import arb, arb_series, ctx

from tanhbound.analysis.intervals import INTERVALS, Interval, UnboundedError
from tanhbound.analysis.ranges import Cell, intervals
from tanhbound.analysis.series import coefficients
from tanhbound.formulas import tree
from tanhbound.formulas.balls import ball
from tanhbound.formulas.tree import Node

_LONGEST_MAXIMUM = 128
# Cramér's constant in |H_n(x)| exp(−x²/2) ≤ K √(2ⁿ n!), rounded up.
_CRAMER = Fraction(1087, 1000)


def _running(first: arb, ratios: Iterable[arb]) -> Iterator[arb]:
    yield first
    for ratio in ratios:
        yield (first := first * ratio)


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
    least = value.smallest_size()
    match node.operation:
        case "exp":
            yield from _running(arb(value.high).exp(), (1 / arb(order) for order in count(2)))
        case "sin" | "cos":
            names = ("sin", "cos") if node.operation == "sin" else ("cos", "sin")
            sizes = [INTERVALS.apply(tree.function(name, tree.PI), value).largest_size() for name in names]
            inverse_factorials = _running(arb(1), (1 / arb(order) for order in count(2)))
            yield from (sizes[order % 2] * each for order, each in enumerate(inverse_factorials, 1))
        case "log":
            yield from (1 / (order * least**order) for order in count(1))
        case "atan":
            reach = (1 + least**2).sqrt()
            yield from (1 / (order * reach ** max(2, order)) for order in count(1))
        case "tanh" | "sech":
            # Both are sums of ±1/(u − p) over the poles p = (n+½)πi, and Σ 1/|u − p|² = tanh(u)/u.
            reach = (least**2 + arb.pi() ** 2 / 4).sqrt()
            poles = least.tanh() / least if least > 0 else arb(1)
            yield least.sech() ** 2 if node.operation == "tanh" else least.sech().min(arb(0.5))
            yield from _running(poles / reach, (1 / reach for _ in count()))
        case "erf":
            scale, bell = 2 / arb.pi().sqrt(), (-(least**2) / 2).exp()
            yield scale * bell**2
            ratios = (arb(2 * order).sqrt() / (order + 1) for order in count(2))
            yield from _running(scale * bell * ball(_CRAMER) / arb(2).sqrt(), ratios)
        case _:
            yield from _power_terms(node, value)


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
    factorials = list(islice(_running(arb(1), map(arb, count(1))), ctx.cap))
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
