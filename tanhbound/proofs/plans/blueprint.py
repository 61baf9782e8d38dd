"""`Blueprint`: the plan of a composed network, as data."""

from __future__ import annotations

from typing import NamedTuple

from flint import fmpq

from tanhbound.analysis.ranges import Cell
from tanhbound.arithmetic.balls import fraction
from tanhbound.graph import tree
from tanhbound.graph.rewriting import substituted
from tanhbound.graph.tree import Node
from tanhbound.proofs.plans.kinds import Kind, block_widths


class LinearForm(NamedTuple):
    """constant + Σ coefficient·source, where the constant and coefficients are constant expressions.

    With d inputs, the sources 0 to d − 1 are the inputs, and d + i is the output of block i.
    `value` is the function of the inputs that the form equals if no block errs.
    """

    value: Node
    constant: Node
    terms: tuple[tuple[int, Node], ...]


class Block(NamedTuple):
    """Neurons that compute `function`, whose input i is form i. They start in `layer`, counted from 1.

    Every source of its forms ends in the layer before. `ranges` holds the forms' values, and `box` is wider by the
    error that they may have. The function is defined on all of the box. `degree` is 0 but for a polynomial block.
    """

    kind: Kind
    function: Node
    forms: tuple[LinearForm, ...]
    layer: int
    ranges: Cell
    box: Cell
    degree: int = 0

    @property
    def widths(self) -> tuple[int, ...]:
        return block_widths(self.kind, self.function, len(self.forms), self.degree)

    @property
    def last_layer(self) -> int:
        return self.layer + self.kind.layers - 1

    @property
    def radii(self) -> list[fmpq]:
        return [(high - low) / 2 for low, high in self.box]

    @property
    def centred(self) -> Node:
        """The function in the variables y that run over [−1, 1] as the forms run over the box."""
        return centred(self.function, self.box)


class Blueprint(NamedTuple):
    """Blocks, each after its sources, whose `output` is the formula on the cell if none of them errs.

    The output's sources end in the last layer. Errors count derivatives up to `order`, and `bits` resolve the cell.
    """

    cell: Cell
    order: int
    bits: int
    blocks: tuple[Block, ...]
    output: LinearForm

    @property
    def widths(self) -> tuple[int, ...]:
        widths = [0] * self.depth
        for block in self.blocks:
            for layer, width in enumerate(block.widths, block.layer - 1):
                widths[layer] += width
        return tuple(widths)

    @property
    def depth(self) -> int:
        return max((block.last_layer for block in self.blocks), default=0)

    def with_degrees(self, degrees: dict[int, int]) -> Blueprint:
        """With a new degree for the blocks at these places."""
        blocks = list(self.blocks)
        for place, degree in degrees.items():
            blocks[place] = blocks[place]._replace(degree=degree)
        return self._replace(blocks=tuple(blocks))


def unit_cell(dimension: int) -> Cell:
    return ((fmpq(-1), fmpq(1)),) * dimension


def centred(function: Node, box: Cell) -> Node:
    inputs = [
        tree.combination([(fraction((low + high) / 2), tree.ONE), (fraction((high - low) / 2), tree.variable(axis))])
        for axis, (low, high) in enumerate(box)
    ]
    return substituted(function, inputs)
