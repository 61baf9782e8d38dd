"""Drops the neurons of a wide, steep layer that are saturated on a piece of the box.

A spline network of N neurons needs about N pieces, so evaluating all of it on each would take N² steps.
"""

from __future__ import annotations

from fractions import Fraction
from typing import NamedTuple

import numpy as np

from tanhbound.arithmetic.arrays import Array, fractions
from tanhbound.arithmetic.real import Real, largest, real
from tanhbound.graph import tree, vectors
from tanhbound.graph.tree import Node
from tanhbound.proofs.numbers.float_intervals import FLOAT_INTERVALS
from tanhbound.proofs.numbers.pieces import Frame, Pieces
from tanhbound.theory.tanh import derivative_bound

_SATURATED = 100


def _is_table(node: Node) -> bool:
    weights = (node.data.matrix, node.data.bias) if node.operation == "affine" else (None,)
    return all(each and each.operation == "constants" for each in weights)


def _arrays(node: Node) -> tuple[Array, Array]:
    return node.data.matrix.data.values.reshape(node.size, -1), node.data.bias.data.values


class WideLayer(NamedTuple):
    """The expression `others` + `factor`·`output`, where `output` is a network of one hidden tanh layer."""

    others: Node
    factor: Fraction
    output: Node

    @classmethod
    def find(cls, root: Node) -> WideLayer | None:
        for factor, term in tree.terms_of(root):
            if _is_table(term) and term.operands[0].operation == "tanh":
                found = cls(root - tree.scaled(factor, term), factor, term)
                inputs = tree.in_order(*found.sums.operands)
                if _is_table(found.sums) and all(
                    each.operation in ("input", "concat") or not each.axes for each in inputs
                ):
                    return found
        return None

    @property
    def sums(self) -> Node:
        return self.output.operands[0].operands[0]

    @property
    def root(self) -> Node:
        return self.others + tree.scaled(self.factor, self.output)

    def restricted(self, frame: Frame, piece: Pieces) -> WideLayer:
        """With each neuron that is saturated on the whole piece replaced by its sign."""
        (hidden_weight, hidden_bias), (weight, bias) = _arrays(self.sums), _arrays(self.output)
        sums = FLOAT_INTERVALS.evaluate(self.sums, frame.boxes(piece))
        alive = sums.smallest_size()[:, 0] < _SATURATED
        alive[0] = True  # A layer cannot be empty.
        signed = weight[0, ~alive] * np.where(sums.low[~alive, 0] > 0, 1, -1)
        bias = fractions(bias) + sum(fractions(signed).tolist(), Fraction(0))
        hidden = vectors.dense(self.sums.operands[0], hidden_weight[alive], hidden_bias[alive])
        return self._replace(output=vectors.dense(tree.node("tanh", [hidden]), weight[:, alive], bias))

    def neglected(self, order: int) -> Real:
        """How far any chain of restrictions can move a derivative up to this order, on its last piece (Lemma A.4)."""
        steepest, weight = (real(Fraction(np.abs(_arrays(each)[0]).max())) for each in (self.sums, self.output))
        each_neuron = largest([1, steepest]) ** order * derivative_bound(max(1, order), _SATURATED)
        return abs(self.factor) * self.sums.size * weight * each_neuron
