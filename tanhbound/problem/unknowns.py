"""An equation as a graph in the inputs and in its unknowns, which are outputs and their derivatives."""

from __future__ import annotations

from typing import NamedTuple

from tanhbound.graph.tree import Node
from tanhbound.problem.reading.formulas import Condition
from tanhbound.theory.counts import MultiIndex

# Some inputs, each with the value at which it is held.
Held = tuple[tuple[int, Node], ...]


class Unknown(NamedTuple):
    """A partial derivative of one output. The multi-index counts all inputs, fixed ones too.

    `at` gives values to fixed inputs, where it is taken elsewhere than at its equation's place, as u(1) in u(0) = u(1).
    """

    output: int
    orders: MultiIndex
    at: Held = ()


class Direction(NamedTuple):
    """Along one input, upward if `sign` is 1 and downward if it is −1."""

    axis: int
    sign: int = 1


class Slant(NamedTuple):
    """A direction by a node for each input, in all the inputs. Its length need not be 1."""

    parts: tuple[Node, ...]


class Equation(NamedTuple):
    """`root` = 0, which is the left side less the right. `conditions` must hold for it to be defined.

    With n inputs, variable i is input i for i < n, and variable n + j is `unknowns[j]`.
    """

    root: Node
    unknowns: tuple[Unknown, ...]
    conditions: tuple[Condition, ...]
