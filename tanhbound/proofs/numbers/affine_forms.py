"""`AffineForm`: a node's value on many pieces at once, as an affine function of bounded symbols plus a rest."""

from __future__ import annotations

import operator
from collections.abc import Callable, Sequence
from fractions import Fraction
from functools import lru_cache, reduce
from itertools import count

import numpy as np

from tanhbound.arithmetic.arrays import Array, Floats, filled, nearest_float
from tanhbound.arithmetic.elementary import SAFETY, TINY, UNIT
from tanhbound.graph import tree
from tanhbound.graph.evaluation import Algebra
from tanhbound.graph.tree import Node
from tanhbound.graph.vectors import picked, stacked
from tanhbound.proofs.numbers.float_intervals import Doubles, FloatLayer, doubles, float_layer

# Blocks of symbols. LINEAR holds a piece's own coordinates ζ_i. QUADRATIC holds 2ζ_i² − 1, and then ζ_i ζ_j for
# i < j. Each later block names the rests of one node, so that they can cancel in the nodes that follow.
LINEAR, QUADRATIC = 0, 1
_fresh_blocks = count(2)
# The blocks of symbols that a walk keeps as a rule.
BLOCKS = 6
MOST_COEFFICIENTS = 2**16
ZEROS = np.zeros((1, 1))

Terms = dict[int, Floats]


def _size(block: Floats) -> Floats:
    return np.asarray(np.abs(block[0]) if len(block) == 1 else np.abs(block).sum(axis=0))


def _spread(terms: Terms) -> Floats:
    return reduce(operator.add, map(_size, terms.values())) * SAFETY if terms else ZEROS


class AffineForm:
    """centre + Σ coefficient·symbol + r, where each |symbol| ≤ 1 and |r| ≤ `rest`. Symbols and r may be complex.

    `centre` and `rest` have a row for each entry of the node and a column for each piece. `terms` has, for each
    block, such an array for each of its symbols. `spread` bounds the sum of the coefficients' sizes.
    """

    __slots__ = ("centre", "rest", "spread", "terms")

    def __init__(self, centre: Floats, terms: Terms, rest: Floats, spread: Floats | None = None) -> None:
        self.centre, self.terms, self.rest = centre, terms, rest
        self.spread = _spread(terms) if spread is None else spread

    def radius(self) -> Floats:
        return (self.spread + self.rest) * SAFETY

    def size(self) -> Floats:
        return np.abs(self.centre) + self.radius()

    def block_size(self, block: int) -> Floats:
        return _size(self.terms[block]) if block in self.terms else ZEROS

    def widened(self, more: Floats | float) -> AffineForm:
        return AffineForm(self.centre, self.terms, (self.rest + more) * SAFETY, self.spread)

    def __neg__(self) -> AffineForm:
        return AffineForm(-self.centre, {key: -block for key, block in self.terms.items()}, self.rest, self.spread)

    def __add__(self, other: AffineForm) -> AffineForm:
        common = {key: self.terms[key] + other.terms[key] for key in self.terms.keys() & other.terms.keys()}
        terms = self.terms | other.terms | common
        centre, spread = self.centre + other.centre, _spread(terms) if common else (self.spread + other.spread) * SAFETY
        return AffineForm(
            centre, terms, (self.rest + other.rest + 2 * UNIT * (np.abs(centre) + spread)) * SAFETY, spread
        )

    def varying_part(self, factor: Floats, centre: Floats = ZEROS, more: Floats | float = 0.0) -> AffineForm:
        """`centre`, plus `factor` times this form less its own centre, with `more` added to the rest."""
        size = np.abs(factor) * SAFETY
        rest = (self.rest * size + (more + TINY)) * SAFETY
        if not self.terms:
            return AffineForm(centre, {}, rest, ZEROS)
        spread = self.spread * size
        return AffineForm(
            centre, {key: block * factor for key, block in self.terms.items()}, rest + 2 * UNIT * spread, spread
        )

    def scaled(self, factor: Fraction | int) -> AffineForm:
        if factor in (1, -1):
            return self if factor == 1 else -self
        nearest = nearest_float(Fraction(factor))
        rounding = (4 * UNIT * abs(nearest) + TINY) * self.size()
        return self.varying_part(np.array([[nearest]]), self.centre * nearest, rounding)

    def __mul__(self, other: AffineForm) -> AffineForm:
        centre = self.centre * other.centre
        if not (self.terms and other.terms):
            varying, plain = (self, other) if self.terms else (other, self)
            return varying.varying_part(plain.centre, centre, varying.size() * plain.rest + UNIT * np.abs(centre))
        product = self.varying_part(other.centre, centre) + other.varying_part(self.centre)
        if QUADRATIC in self.terms and QUADRATIC in other.terms:
            return product + self.varying_product(other)
        return product.widened(self.radius() * other.radius())

    def varying_product(self, other: AffineForm) -> AffineForm:
        """The product of two real forms less their centres, with that of their LINEAR blocks written out."""
        first, second = self.terms[LINEAR], other.terms[LINEAR]
        rows, columns = _pairs(len(first))
        halved_squares = first * second / 2
        mixed = first[rows] * second[columns] + first[columns] * second[rows]
        radii = self.radius() * other.radius()
        written_out = self.block_size(LINEAR) * other.block_size(LINEAR)
        rest = radii * SAFETY - written_out / SAFETY + TINY  # The safety factors also cover the rounding above.
        return AffineForm(halved_squares.sum(axis=0), {QUADRATIC: np.concatenate([halved_squares, mixed])}, rest)

    def without(self, blocks: Sequence[int]) -> AffineForm:
        """With these blocks put into the rest."""
        kept = {key: block for key, block in self.terms.items() if key not in blocks}
        return (
            AffineForm(self.centre, kept, (self.rest + sum(map(self.block_size, blocks))) * SAFETY) if blocks else self
        )

    def through(self, layer: FloatLayer, with_bias: bool, naming: bool) -> AffineForm:
        """The image under an affine map. If `naming`, the rests become a new block of symbols."""
        inputs = layer.weight.shape[1]
        sizes = self.size()
        terms = {
            key: layer.weight * block if inputs == 1 else layer.weight @ _with_rows(block, inputs)
            for key, block in self.terms.items()
        }
        if naming:
            terms[next(_fresh_blocks)] = layer.weight.T[:, :, None] * filled(self.rest, inputs)[:, None, :]
        rest = layer.error(sizes, 0.0 if naming else self.rest, with_bias)
        return AffineForm(layer.image(self.centre, with_bias), terms, rest)


@lru_cache(maxsize=16)
def _pairs(dimension: int) -> tuple[Array, ...]:
    return np.triu_indices(dimension, 1)


def _with_rows(block: Floats, rows: int) -> Floats:
    return block if block.shape[1] == rows else np.broadcast_to(block, (len(block), rows, block.shape[2]))


def form_of(given: Doubles) -> AffineForm:
    return AffineForm(given.middle, {}, ZEROS if given.radius is None else given.radius, ZEROS)


def constant_form(node: Node) -> AffineForm:
    return form_of(doubles(node))


@lru_cache(maxsize=1024)
def _number(value: Fraction) -> AffineForm:
    return constant_form(tree.number(value))


@lru_cache(maxsize=64)
def affine_maps_before(roots: tuple[Node, ...], later_maps: int) -> frozenset[Node]:
    """The affine maps that at least this many others follow."""
    following: dict[Node, int] = {}
    for node in reversed(tree.in_order(*roots)):
        below = following.setdefault(node, 0) + (1 if node.operation == "affine" else 0)
        for operand in node.operands:
            following[operand] = max(following.get(operand, 0), below)
    return frozenset(node for node, maps in following.items() if node.operation == "affine" and maps >= later_maps)


class AffineArithmetic(Algebra[AffineForm]):
    """The linear steps of a walk in forms.

    A rest grows by |W| at every affine map, where a symbol can cancel. So the maps in `naming` turn their
    operand's rests into symbols, of which the newest `most_blocks` are kept. Any choice of those is sound.
    """

    def __init__(
        self, apply: Callable[[Node, AffineForm], AffineForm], naming: frozenset[Node], most_blocks: int
    ) -> None:
        super().__init__(_number, lambda: constant_form(tree.PI), apply)
        self.naming, self.most_blocks = naming, most_blocks

    def weighted_sum(self, terms: Sequence[tuple[Fraction | int, AffineForm]]) -> AffineForm:
        first, *others = (value.scaled(weight) for weight, value in terms)
        return sum(others, first)

    def constants(self, node: Node) -> AffineForm:
        return constant_form(node)

    def affine(self, node: Node, value: AffineForm, with_bias: bool) -> AffineForm:
        inputs = node.operands[0].size
        room = min(self.most_blocks, MOST_COEFFICIENTS // (inputs * node.size))
        # The rests of inputs are mere rounding, and not worth symbols.
        naming = room > 0 and node in self.naming and not _moves_inputs(node.operands[0])
        named = sorted((key for key in value.terms if key > QUADRATIC), reverse=True)
        dropped = named[room - 1 :] if naming else named[max(1, room) :]
        return value.without(dropped).through(float_layer(node), with_bias, naming)

    def pick(self, node: Node, value: AffineForm) -> AffineForm:
        terms = {key: block if block.shape[1] == 1 else block.take(node.data, 1) for key, block in value.terms.items()}
        return AffineForm(picked(node, value.centre), terms, picked(node, value.rest), picked(node, value.spread))

    def concat(self, node: Node, values: Sequence[AffineForm]) -> AffineForm:
        terms: Terms = {}
        start = 0
        for operand, value in zip(node.operands, values, strict=True):
            for key, block in value.terms.items():
                if key not in terms:
                    pieces = max(each.terms[key].shape[2] for each in values if key in each.terms)
                    terms[key] = np.zeros((len(block), node.size, pieces))
                terms[key][:, start : start + operand.size] = block
            start += operand.size
        centre = stacked(node, [value.centre for value in values])
        rest = stacked(node, [value.rest for value in values])
        return AffineForm(centre, terms, rest, stacked(node, [value.spread for value in values]))


def _moves_inputs(node: Node) -> bool:
    return node.operation == "input" or (
        node.operation in ("pick", "concat") and all(map(_moves_inputs, node.operands))
    )
