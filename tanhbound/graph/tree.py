"""The one graph of formulas, networks and equations, which every kind of evaluation walks.

Equal expressions are one object, and sums are kept as linear combinations. So shared parts are
evaluated once, and `u - u` is exactly zero, which interval arithmetic could never show.
"""

from __future__ import annotations

import math
import threading
import zlib
from collections.abc import Hashable, Iterable
from fractions import Fraction
from typing import Any
from weakref import WeakValueDictionary

from tanhbound import limits

_MOST_BITS = 4 * math.ceil(limits.DECIMAL_EXPONENT * math.log2(10))

Rational = int | Fraction


class Node:
    """One operation, whose value is a vector of `size` entries that depend on the inputs in `axes`.

    | operation  | numbers           | data     | value                                                   |
    | number     | value             |          |                                                         |
    | pi         |                   |          |                                                         |
    | input      | axis              |          |                                                         |
    | sum        | constant, weights |          | the constant, plus each operand times its weight        |
    | product    |                   |          |                                                         |
    | power      | p                 |          | u^p                                                     |
    | kink       | p, left           |          | u^p for u > 0, and left·|u|^p for u < 0                 |
    | jump       |                   |          | a step's derivative: zero, but unbounded where u = 0    |
    | exp, sin…  |                   |          | a function in `primitives`                              |
    | constants  |                   | Table    | these four are made in `vectors`                        |
    | affine     |                   | Weights  |                                                         |
    | pick       |                   | places   |                                                         |
    | concat     |                   |          |                                                         |
    | call       |                   | name     | the first operand, which is that function of the second |
    | perturbed  | how far           |          | the operand; these three are made in `networks.written` |
    | either     |                   |          | the first operand                                       |
    """

    __slots__ = ("__weakref__", "axes", "data", "numbers", "operands", "operation", "rank", "size")

    def __init__(
        self, operation: str, operands: tuple[Node, ...], numbers: tuple[Fraction, ...], data: Any, size: int
    ) -> None:
        self.operation, self.operands, self.numbers, self.data, self.size = operation, operands, numbers, data, size
        own = [int(numbers[0])] if operation == "input" else []
        self.axes: frozenset[int] = frozenset(own).union(*(operand.axes for operand in operands))
        # Orders operands by structure alone, so that float sums round alike in every run.
        name, rest = (operation + data, ()) if isinstance(data, str) else (operation, data)
        self.rank: int = hash((zlib.crc32(name.encode()), _ratios(numbers), rest, *(part.rank for part in operands)))

    @property
    def value(self) -> Fraction | None:
        return self.numbers[0] if self.operation == "number" else None

    def __add__(self, other: Node) -> Node:
        return combination([(1, self), (1, other)])

    def __sub__(self, other: Node) -> Node:
        return combination([(1, self), (-1, other)])

    def __mul__(self, other: Node) -> Node:
        return product([self, other])

    def __reduce__(self) -> tuple[Any, ...]:
        """As a flat list, since a deep graph would exhaust pickle's recursion."""
        places = {each: place for place, each in enumerate(in_order(self))}
        rows = [(e.operation, [places[part] for part in e.operands], e.numbers, e.data, e.size) for e in places]
        return _from_rows, (rows,)


def _from_rows(rows: list[tuple[str, list[int], tuple[Fraction, ...], Hashable, int]]) -> Node:
    nodes: list[Node] = []
    for operation, places, numbers, data, size in rows:
        nodes.append(node(operation, [nodes[place] for place in places], numbers, data, size))
    return nodes[-1]


_interned: WeakValueDictionary[tuple[object, ...], Node] = WeakValueDictionary()
_interning = threading.RLock()


def node(
    operation: str,
    operands: Iterable[Node] = (),
    numbers: Iterable[Rational] = (),
    data: Hashable = (),
    size: int | None = None,
) -> Node:
    """The one node with these parts, not simplified. With no size given, it acts on each entry of its operands."""
    parts = tuple(operands)
    exact = tuple(each if type(each) is Fraction else Fraction(each) for each in numbers)
    if size is None:
        sizes = {part.size for part in parts} - {1}
        if len(sizes) > 1:
            raise ValueError(f"the operands of a {operation} differ in size")
        size = sizes.pop() if sizes else 1
    key = operation, parts, _ratios(exact), data, size
    with _interning:
        if (found := _interned.get(key)) is None:
            if any(_height(value) > _MOST_BITS for value in exact):
                raise OverflowError
            found = _interned[key] = Node(operation, parts, exact, data, size)
    return found


def _ratios(numbers: tuple[Fraction, ...]) -> tuple[tuple[int, int], ...]:
    """These hash far faster than fractions do."""
    return tuple(map(Fraction.as_integer_ratio, numbers))


def _height(value: Fraction) -> int:
    return max(value.numerator.bit_length(), value.denominator.bit_length())


def number(value: Rational) -> Node:
    return node("number", (), [value])


def variable(axis: int) -> Node:
    return node("input", (), [axis])


ZERO, ONE, PI = number(0), number(1), node("pi")


def terms_of(node: Node) -> Iterable[tuple[Fraction, Node]]:
    """The node as Σ coefficient·term. A constant is a multiple of ONE."""
    if node.operation == "sum":
        return zip(node.numbers, (ONE, *node.operands), strict=True)
    return [(Fraction(1), node) if node.value is None else (node.value, ONE)]


def combination(terms: Iterable[tuple[Rational, Node]]) -> Node:
    """Σ coefficient·node."""
    weights: dict[Node, Fraction] = {}
    for outer, term in terms:
        for inner, part in terms_of(term):
            weights[part] = weights.get(part, 0) + outer * inner
    constant = weights.pop(ONE, Fraction(0))
    parts = sorted((part for part in weights if weights[part]), key=lambda part: part.rank)
    if not parts:
        return number(constant)
    if not constant and len(parts) == 1 and weights[parts[0]] == 1:
        return parts[0]
    return node("sum", parts, [constant, *(weights[part] for part in parts)])


def scaled(factor: Rational, node: Node) -> Node:
    return combination([(factor, node)])


def _without_coefficient(node: Node) -> tuple[Fraction, Node]:
    if node.value is not None:
        return node.value, ONE
    if node.operation == "sum" and len(node.operands) == 1 and not node.numbers[0]:
        return node.numbers[1], node.operands[0]
    return Fraction(1), node


def product(factors: Iterable[Node]) -> Node:
    coefficient = Fraction(1)
    counts: dict[Node, Fraction] = {}
    for factor in factors:
        own, rest = _without_coefficient(factor)
        coefficient = number(coefficient * own).numbers[0]  # Refuses a product that grows too long.
        for part in rest.operands if rest.operation == "product" else (rest,):
            raised = part.operation == "power" and part.numbers[0] > 0
            base, exponent = (part.operands[0], part.numbers[0]) if raised else (part, Fraction(1))
            counts[base] = counts.get(base, 0) + exponent
    counts.pop(ONE, None)
    parts = sorted((power(base, count) for base, count in counts.items()), key=lambda part: part.rank)
    return scaled(coefficient, node("product", parts) if len(parts) > 1 else (*parts, ONE)[0])


def _as_ramp(node: Node) -> Node:
    """c(|u| ± u) as 2c·max(±u, 0), whose powers are smoother than their parts."""
    if node.operation == "sum":
        for weight, part in terms_of(node):
            if part.operation == "kink" and part.numbers[0] == part.numbers[1] == 1:
                for side in (part.operands[0], scaled(-1, part.operands[0])):
                    if combination([(weight, part), (weight, side)]) is node:
                        return scaled(2 * weight, kink(side, 1, 0))
    return node


def power(base: Node, exponent: Rational) -> Node:
    """base^exponent, where that is defined: the reader records what must be checked."""
    if exponent in (0, 1):
        return base if exponent else ONE
    whole = exponent.denominator == 1
    coefficient, rest = _without_coefficient(_as_ramp(base))
    if whole and coefficient != 1:
        if (_height(coefficient) - 1) * abs(int(exponent)) > _MOST_BITS:
            raise OverflowError
        return scaled(coefficient ** int(exponent), power(rest, exponent))
    if base is ONE or (base is ZERO and exponent > 0):
        return base
    if abs(Fraction(exponent)) > limits.FORMULA_POWER:
        raise OverflowError
    if rest.operation == "kink" and exponent > 0 and coefficient > 0 and rest.numbers[1] >= 0:
        raised = kink(rest.operands[0], rest.numbers[0] * exponent, rest.numbers[1])
        return raised if coefficient == 1 else product([power(number(coefficient), exponent), raised])
    if base.operation == "power":
        inner, merged = base.operands[0], base.numbers[0] * exponent
        if whole or base.numbers[0] % 2:
            return power(inner, merged)
        if merged > 0:
            return kink(inner, merged, 1)
    return node("power", [base], [exponent])


def kink(operand: Node, exponent: Rational, left: Rational) -> Node:
    """u^p for u > 0 and left·|u|^p for u < 0: |u| is (1, 1), max(u, 0) is (1, 0), sign u is (0, −1)."""
    if exponent > limits.FORMULA_POWER:
        raise OverflowError
    if exponent.denominator == 1 and left == (-1 if exponent % 2 else 1):
        return power(operand, exponent)
    if operand.value is not None and exponent > 0:
        return scaled(1 if operand.value > 0 else left, power(number(abs(operand.value)), exponent))
    return node("kink", [operand], [exponent, left])


def jump(operand: Node) -> Node:
    return node("jump", [operand])


def in_order(*roots: Node) -> list[Node]:
    """Every node under the roots, each after its operands."""
    done: dict[Node, None] = {}
    stack = list(roots)
    while stack:
        waiting = [operand for operand in stack[-1].operands if operand not in done]
        if waiting:
            stack.extend(waiting)
        else:
            done[stack.pop()] = None
    return list(done)


def written_steps(root: Node) -> list[Node]:
    """As `in_order`, without the insides of a `call` or the other ways of an `either`."""
    ordered, reached = in_order(root), {root}
    for each in reversed(ordered):
        if each in reached:
            kept = {"call": slice(1, None), "either": slice(1)}.get(each.operation, slice(None))
            reached.update(each.operands[kept])
    return [each for each in ordered if each in reached]
