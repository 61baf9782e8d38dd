"""A surrogate for a network whose weights are huge and cancel.

The networks of the proofs sum nearly flat neurons with weights like 1e86. Discs would lose the
cancellation, and evaluating them takes thousands of bits. So those neurons are expanded in Arb, once
for the whole box, and summed into the polynomial that they really feed the next layer.
"""

from __future__ import annotations

import math
from itertools import groupby

import numpy as np
from flint import arb

from tanhbound.analysis.series import STRIP, tanh_coefficients, tanh_tail
from tanhbound.arithmetic.arrays import Array, array, elementwise, filled, matrix
from tanhbound.arithmetic.balls import ball, magnitude, precision
from tanhbound.arithmetic.elementary import SAFETY, float_above
from tanhbound.deadlines import check_time
from tanhbound.graph import tree, vectors
from tanhbound.graph.derivatives import partials
from tanhbound.graph.rewriting import rebuilt
from tanhbound.graph.tree import Node
from tanhbound.polynomials.tails import REACH
from tanhbound.proofs.numbers.ball_arrays import BALL_ARRAYS, lost_bits, single
from tanhbound.proofs.numbers.float_intervals import float_layer
from tanhbound.proofs.numbers.pieces import Frame
from tanhbound.theory.counts import MultiIndex, monomial_count, multi_indices_up_to, multinomial

# Discs cope with weights up to these sizes: into a hidden layer, and into the output.
_HIDDEN_LIMIT, _OUTPUT_LIMIT = 2.0**20, 2.0**40
# A neuron is heavy if a weight out of it has more bits than this, and its series converges this fast.
_HEAVY_BITS, _SLOWEST_RATIO = 10, 2 / 3
DISC_BITS = 12
_MONOMIALS_FOR_A_TANH = 40
_MOST_ORDER, _MOST_PRODUCTS = 600, 2 * 10**7
_GUARD_BITS = 128
_magnitudes = elementwise(magnitude)


def _is_affine_in_inputs(node: Node) -> bool:
    linear = ("input", "sum", "affine", "pick", "concat")
    return all(each.operation in linear or not each.axes for each in tree.in_order(node))


def reads_first_layer(node: Node) -> bool:
    """Whether the node is an affine map of tanh of an affine function of the inputs."""
    return (
        node.operation == "affine"
        and node.operands[0].operation == "tanh"
        and _is_affine_in_inputs(node.operands[0].operands[0])
    )


def has_huge_weights(root: Node) -> bool:
    """Whether floats would lose what a later layer cancels, or cannot hold a weight at all."""
    for node in tree.in_order(root):
        if node.operation == "affine":
            layer = float_layer(node)
            largest = layer.size.max()
            if not largest < np.inf or (layer.bias is not None and not np.isfinite(layer.bias).all()):
                return True
            limit = _OUTPUT_LIMIT if node is root else _HIDDEN_LIMIT
            if largest > limit and not _is_affine_in_inputs(node):
                return True
    return False


def _ball_weights(node: Node) -> tuple[Array, Array]:
    """An affine node's weight, outputs by inputs, and its bias."""
    weight = filled(BALL_ARRAYS.evaluate(node.data.matrix, ()), node.data.matrix.size).reshape(node.size, -1)
    return weight, filled(BALL_ARRAYS.evaluate(node.data.bias or tree.ZERO, ()), node.size)[:, 0]


def normalised(root: Node) -> tuple[int, Node]:
    """(n, node) such that the root is 2^n times the node, whose last weights floats can hold."""
    if root.operation != "affine":
        return 0, root
    with precision(_GUARD_BITS):
        weight, bias = _ball_weights(root)
        shift = int(max(_magnitudes(weight).max(), _magnitudes(bias).max()))
        return shift, vectors.dense(root.operands[0], weight * arb((1, -shift)), bias * arb((1, -shift)))


def _monomials(coordinates: list[Node], indices: list[MultiIndex]) -> Node:
    factors = []
    for coordinate, exponents in zip(coordinates, zip(*indices, strict=True), strict=True):
        powers = tree.ONE
        while powers.size <= max(exponents):
            powers = vectors.concat([powers, tree.node("product", [powers, tree.power(coordinate, powers.size)])])
        factors.append(vectors.pick(powers, exponents))
    return tree.node("product", factors)


class Cancellation:
    """The heavy neurons that `reader`, an affine node under the root, takes from the first layer.

    It works in coordinates t that put the box inside [−1, 1]^d.
    """

    def __init__(self, root: Node, reader: Node, frame: Frame) -> None:
        self.root, self.reader, self.frame = root, reader, frame
        self._spans = [axis.outer_span() for axis in frame.box.axes]
        self._surrogates: dict[int, Node] = {}
        with precision(self._working_bits(DISC_BITS)):
            slopes = self._neurons()[1]
            self.ratios = np.array([float_above(each) for each in np.abs(slopes).sum(axis=1)]) * (
                REACH / STRIP * SAFETY
            )
            self.loads = _magnitudes(_ball_weights(reader)[0]).max(axis=0).astype(int)
        self.heavy = (self.loads > _HEAVY_BITS) & (self.ratios < _SLOWEST_RATIO)

    @classmethod
    def find(cls, root: Node, frame: Frame) -> Cancellation | None:
        for reader in filter(reads_first_layer, tree.in_order(root)):
            found = cls(root, reader, frame)
            if found.heavy.any() and found._affordable(DISC_BITS, math.inf):
                return found
        return None

    def _working_bits(self, bits: int) -> int:
        return lost_bits(self.root) + bits + self.frame.bits + _GUARD_BITS

    def _neurons(self) -> tuple[Array, Array]:
        """Each neuron's sum at t = 0, and a row of its slopes along t."""
        sums, indices = self.reader.operands[0].operands[0], multi_indices_up_to(1, self.frame.dimension)
        middle = [single(ball((low + high) / 2)) for low, high in self._spans]
        centres, *slopes = (filled(each, sums.size) for each in partials(BALL_ARRAYS, sums, middle, indices).values())
        return centres[:, 0], np.hstack(slopes) * np.array([ball((high - low) / 2) for low, high in self._spans])

    def _order(self, bits: int) -> int:
        """A degree at which the tails should be below 2^−bits. It only steers, as `_expanded` bounds them."""
        needed = self.loads[self.heavy] + bits + 6 + len(self.loads).bit_length()
        return int(np.ceil(needed / -np.log2(self.ratios[self.heavy])).max())

    def _affordable(self, bits: int, monomials_each: float) -> bool:
        order, neurons = self._order(bits), int(self.heavy.sum())
        monomials = monomial_count(order, self.frame.dimension + 1)
        return order <= _MOST_ORDER and monomials * neurons <= _MOST_PRODUCTS and monomials <= monomials_each * neurons

    def _coefficients(self, centres: Array, slopes: Array, outgoing: Array, indices: list[MultiIndex]) -> Array:
        """Of Σ outgoing·tanh(centre + slopes·t): a row for each monomial, and a column for each output."""
        order = sum(indices[-1])
        series = np.array([tanh_coefficients(centre, order + 1) for centre in centres], object).T
        weights, rows = matrix(outgoing.T), []
        lower = powers = {indices[0]: np.ones(len(centres), object)}
        for degree, group in groupby(indices, sum):  # A degree at a time, to bound the memory.
            check_time()
            for index in group if degree else ():
                axis = next(place for place, count in enumerate(index) if count)
                powers[index] = lower[(*index[:axis], index[axis] - 1, *index[axis + 1 :])] * slopes[:, axis]
            terms = np.array([each * series[degree] for each in powers.values()], object)
            rows.append(array(matrix(terms) * weights) * np.array([[multinomial(index)] for index in powers], object))
            lower, powers = powers, {}
        return np.vstack(rows)

    def _expanded(self, bits: int) -> Node:
        heavy, light, order = self.heavy, ~self.heavy, self._order(bits)
        indices = multi_indices_up_to(order, self.frame.dimension)
        coordinates = [
            tree.scaled(2 / (high - low), tree.variable(axis) - tree.number((low + high) / 2))
            for axis, (low, high) in enumerate(self._spans)
        ]
        with precision(self._working_bits(bits) + 2 * order):
            (centres, slopes), (weight, bias) = self._neurons(), _ball_weights(self.reader)
            coefficients = self._coefficients(centres[heavy], slopes[heavy], weight[:, heavy], indices).T
            tails = np.abs(weight[:, heavy]) @ np.array([tanh_tail(arb(each), order) for each in self.ratios[heavy]])
            # The bias cancels as much as the neurons do, so it joins the constant term.
            coefficients[:, 0] += bias
            unknown = np.array([arb(0, each.abs_upper()) for each in tails])
        features = [_monomials(coordinates, indices)]
        if light.any():
            features.append(
                tree.node("tanh", [vectors.dense(vectors.concat(coordinates), slopes[light], centres[light])])
            )
        return vectors.dense(vectors.concat(features), np.hstack([coefficients, weight[:, light]]), unknown)

    def surrogate(self, bits: int) -> Node:
        """A graph whose enclosures hold the root, at each point of the whole box's polydisc.

        Its balls leave room for the tails, which add about 2^−bits to each entry of the reader.
        """
        if bits not in self._surrogates:
            expanded = self._expanded(bits)
            self._surrogates[bits] = rebuilt(self.root, lambda node, _: expanded if node is self.reader else None)
        return self._surrogates[bits]

    def quickest(self, bits: int) -> Node:
        """The root, or a surrogate within about 2^−bits of it if that is cheaper to evaluate."""
        bits += lost_bits(self.root) - lost_bits(self.reader)
        bits += -bits % 32
        return self.surrogate(bits) if self._affordable(bits, _MONOMIALS_FOR_A_TANH) else self.root
