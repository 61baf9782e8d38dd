"""The functions that stand in for a solution on a region, as graphs."""

from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from tanhbound.arithmetic.arrays import Floats
from tanhbound.graph import tree, vectors
from tanhbound.graph.primitives import function
from tanhbound.graph.tree import Node
from tanhbound.problem.box import Box


def _chebyshev_basis(position: Node, count: int) -> Node:
    """T_0, …, T_{count−1} of a node, by T_{i+j} = 2 T_i T_j − T_{j−i} with j − i either 0 or 1."""
    known = vectors.concat([tree.ONE, position])
    while known.size < count:
        degrees = range(known.size, min(count, 2 * known.size - 1))
        lower = vectors.pick(known, (degree // 2 for degree in degrees))
        upper = vectors.pick(known, (degree - degree // 2 for degree in degrees))
        difference = vectors.pick(known, (degree % 2 for degree in degrees))
        known = vectors.concat([known, tree.scaled(2, lower * upper) - difference])
    return vectors.pick(known, range(count))


def _polynomial(series: Floats, positions: Sequence[Node]) -> Node:
    """One axis is summed at a time, from the last."""
    bases = list(map(_chebyshev_basis, positions, series.shape))
    sums = vectors.dense(bases[-1], series.reshape(-1, series.shape[-1]))
    for basis in reversed(bases[:-1]):
        groups = sums.size // basis.size
        terms = sums * vectors.pick(basis, list(range(basis.size)) * groups)
        sums = vectors.dense(terms, np.repeat(np.eye(groups), basis.size, axis=1))
    return sums


class Expanded(NamedTuple):
    """A Chebyshev `series` on the box, plus terms in two variables whose Laplacian is exactly 0.

    For each row (a, b) of `poles`, with d² = (x − a)² + (y − b)², its row of `weights` is for (x − a)/d²,
    (y − b)/d² and ln d².
    """

    series: Floats
    poles: Floats
    weights: Floats

    def polynomial(self, box: Box, in_all_inputs: bool = False) -> Node:
        places = list(map(box.inputs.index, box.axes)) if in_all_inputs else range(box.dimension)
        positions = [
            tree.combination([(2 / (high - low), tree.variable(places[axis])), ((low + high) / (low - high), tree.ONE)])
            for axis, (low, high) in enumerate(each.outer_span() for each in box.axes)
        ]
        return _polynomial(self.series, positions)

    def harmonic(self) -> Node:
        if not len(self.poles):
            return tree.ZERO
        across, up = (
            vectors.dense(tree.variable(axis), np.ones((len(self.poles), 1)), -self.poles[:, axis]) for axis in (0, 1)
        )
        square = tree.power(across, 2) + tree.power(up, 2)
        terms = across * tree.power(square, -1), up * tree.power(square, -1), function("log", square)
        return tree.combination(
            (1, vectors.dense(each, own[None])) for each, own in zip(terms, self.weights.T, strict=True) if own.any()
        )
