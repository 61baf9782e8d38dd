"""Proved lower bounds on a formula's norms, which a relative error divides by."""

from __future__ import annotations

from collections.abc import Iterator

from flint import arb

from tanhbound.analysis.extremes import highest, sample_places
from tanhbound.analysis.ranges import Cell
from tanhbound.graph import tree
from tanhbound.graph.balls import BALLS
from tanhbound.graph.derivatives import derivative, partials
from tanhbound.graph.tree import Node
from tanhbound.theory.counts import monomial_count, multi_indices_up_to

# Leaving a derivative out keeps a lower bound true, so only this many are sampled, and the largest worked on.
_SAMPLED_DERIVATIVES, _INTEGRATED_DERIVATIVES, _MAXIMISED_DERIVATIVES = 240, 24, 3
_PEAK_PARTS = 10_000


def _largest_derivatives(root: Node, cell: Cell, order: int, most: int) -> Iterator[tuple[Node, arb]]:
    """The derivatives that look largest, each with a size that it reaches."""
    while order and monomial_count(order, len(cell) + 1) > _SAMPLED_DERIVATIVES:
        order -= 1
    indices = multi_indices_up_to(order, len(cell))
    sizes = dict.fromkeys(indices, arb(0))
    for place in sample_places(cell):
        for index, value in partials(BALLS, root, list(map(arb, place)), indices).items():
            if value.is_finite():
                sizes[index] = max(sizes[index], value.abs_lower())
    for index in sorted(indices, key=sizes.__getitem__, reverse=True)[:most]:
        yield derivative(root, index), sizes[index]


def least_largest_size(root: Node, cell: Cell, order: int) -> arb:
    """At most the W^{k,∞} norm. The formula has that many bounded derivatives."""
    attained = (
        max(size, highest(tree.scaled(sign, node), cell, size / _PEAK_PARTS).attained)
        for node, size in _largest_derivatives(root, cell, order, _MAXIMISED_DERIVATIVES)
        for sign in (1, -1)
    )
    return max(attained)


def least_mean_square(root: Node, cell: Cell, order: int) -> arb:
    """At most the square of the H^k norm, over the cell's volume."""
    from tanhbound.analysis.integrals import Integrator  # Loads NumPy.

    integrator = Integrator(cell)
    derivatives = _largest_derivatives(root, cell, order, _INTEGRATED_DERIVATIVES)
    return sum((integrator.least_mean_square(node) for node, _ in derivatives), arb(0)).lower()
