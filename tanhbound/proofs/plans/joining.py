"""Joins networks that stand in for a blueprint's blocks into one dense chain, exactly."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np
from flint import arb, fmpq

from tanhbound.arithmetic.arrays import Array
from tanhbound.arithmetic.balls import magnitude, precision, rational
from tanhbound.deadlines import check_time
from tanhbound.graph.balls import BALLS
from tanhbound.graph.tree import Node
from tanhbound.models.exact_maps import composed, midpoint
from tanhbound.proofs.plans.blueprint import Blueprint, LinearForm

_GUARD_BITS = 16


def constants_of(blueprint: Blueprint) -> list[Node]:
    """The coefficients and constants of its forms."""
    forms = [blueprint.output, *(form for block in blueprint.blocks for form in block.forms)]
    return [each for form in forms for each in (form.constant, *(weight for _, weight in form.terms))]


def _near(constant: Node, accuracy: arb) -> fmpq:
    """A rational constant as it is, and any other within the accuracy."""
    if constant.value is not None:
        return rational(constant.value)
    bits = max(0, -magnitude(accuracy)) + _GUARD_BITS
    while True:
        check_time()
        with precision(bits):
            if (value := BALLS.evaluate(constant, ())).rad() <= accuracy:
                return midpoint(value)
        bits *= 2


def _spread(rows: Array, start: int, width: int) -> Array:
    """An affine map of some of a layer's neurons, from `start` on, as one of all of them."""
    table = np.full((len(rows), width + 1), fmpq(0), object)
    table[:, start : start + rows.shape[1] - 1], table[:, -1] = rows[:, :-1], rows[:, -1]
    return table


def joined(blueprint: Blueprint, block_networks: Sequence[Sequence[Array]], coefficient_error: arb) -> list[Array]:
    """The chain's affine maps. It computes each form, with its coefficients within that error, and each block network.

    Block network i is a list of affine maps of block i's y, one more than the block has layers. Their widths are free.
    """
    dimension = len(blueprint.cell)
    # Each source as an affine map of the layer in which it ends.
    sources = dict(enumerate(np.eye(dimension, dimension + 1, dtype=int).astype(object)))
    width, maps = dimension, []
    starts: dict[int, int] = {}

    def row_of(form: LinearForm) -> Array:
        row = np.full(width + 1, fmpq(0), object)
        row[-1] = _near(form.constant, coefficient_error)
        return sum((sources[source] * _near(weight, coefficient_error) for source, weight in form.terms), row)

    for layer in range(1, len(blueprint.widths) + 1):
        present = {
            place: block for place, block in enumerate(blueprint.blocks) if block.layer <= layer <= block.last_layer
        }
        rows: list[Array] = []
        for place, block in present.items():
            check_time()
            own = block_networks[place][layer - block.layer]
            if layer == block.layer:
                centred = np.array([row_of(form) for form in block.forms])
                centred[:, -1] -= [(low + high) / 2 for low, high in block.box]
                neurons = composed(own, centred / np.array(block.radii)[:, None])
            else:
                neurons = _spread(own, starts[place], width)
            starts[place] = len(rows)
            rows += list(neurons)
        maps.append(np.array(rows))
        width = len(rows)
        ending = [place for place, block in present.items() if block.last_layer == layer]
        sources = {dimension + place: _spread(block_networks[place][-1], starts[place], width)[0] for place in ending}
    return [*maps, row_of(blueprint.output)[None]]
