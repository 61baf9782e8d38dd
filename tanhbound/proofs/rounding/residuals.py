"""How far a network's rounding can move a residual, which is worked out exactly from what the network computes."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

from tanhbound.arithmetic.arrays import Floats
from tanhbound.arithmetic.elementary import SAFETY, TINY
from tanhbound.graph import tree, vectors
from tanhbound.graph.derivatives import derivative, indices_below
from tanhbound.graph.primitives import NONNEGATIVE
from tanhbound.graph.tree import Node
from tanhbound.problem.unknowns import Equation, Unknown
from tanhbound.proofs.numbers.discs import Bend
from tanhbound.proofs.numbers.domains import known_sign
from tanhbound.proofs.numbers.float_intervals import FLOAT_INTERVALS, FloatInterval, doubles
from tanhbound.proofs.numbers.pieces import Frame, Pieces
from tanhbound.proofs.rounding.running import Run
from tanhbound.proofs.rounding.runtime import as_run


def _run_for(graph: Node, dtype: str, frame: Frame, unknowns: Sequence[Unknown]) -> tuple[Run, list[int]]:
    """A run of unknowns that are all taken at one place, and the column of each in what the run gives."""
    box, elsewhere = frame.box, dict(unknowns[0].at)
    inputs = [elsewhere.get(axis, node) for axis, node in enumerate(box.input_nodes())]
    free = [axis for axis, each in enumerate(box.inputs) if not each.fixed]
    across = [axis for axis in range(len(inputs)) if axis not in free and any(each.orders[axis] for each in unknowns)]
    held = [doubles(inputs[axis]) for axis in across]
    for place, axis in enumerate(across, len(free)):
        inputs[axis] = tree.variable(place)
    wanted = [tuple(each.orders[axis] for axis in free + across) for each in unknowns]
    indices, outputs = indices_below(*wanted), sorted({each.output for each in unknowns})
    running = as_run(graph, inputs, len(indices) > 1)
    run = Run([vectors.pick(running, [output]) for output in outputs], dtype, frame, indices, held)
    pairs = zip(unknowns, wanted, strict=True)
    return run, [outputs.index(each.output) * len(indices) + indices.index(index) for each, index in pairs]


class ResidualRun:
    """An equation G(x, U) = 0 in the frame's free inputs x and its unknowns U, of a graph that runs in `dtype`.

    If running moves each U_j by at most δ_j, then by the mean value theorem G moves by at most Σ δ_j max|∂G/∂U_j|,
    where the maximum is over all U within δ of the exact ones, provided that G is defined at them all.
    """

    columns = 1

    def __init__(self, graph: Node, dtype: str, frame: Frame, equation: Equation) -> None:
        self.frame, self._equation = frame, equation
        variables = range(frame.dimension, frame.dimension + len(equation.unknowns))
        self._slopes = [derivative(equation.root, (0,) * variable + (1,)) for variable in variables]
        self._conditions = [
            each
            for each in equation.conditions
            if not (each.requirement == NONNEGATIVE and known_sign(each.node, exact=True))
        ]
        needed = [*self._slopes, *(each.node for each in self._conditions)]
        self._is_linear = not any(variable in node.axes for node in needed for variable in variables)
        by_place: dict[object, list[Unknown]] = {}
        for unknown in equation.unknowns:
            by_place.setdefault(unknown.at, []).append(unknown)
        self._runs = [(group, *_run_for(graph, dtype, frame, group)) for group in by_place.values()]
        self.cost = sum(run.cost for _, run, _ in self._runs)

    def moved(self, pieces: Pieces, blocks: int) -> tuple[Floats, list[Bend]]:
        """A column with a bound for each piece."""
        gaps: dict[Unknown, Floats] = {}
        reached: dict[Unknown, FloatInterval] = {}
        bends = []
        for unknowns, run, columns in self._runs:
            moved, own_bends = run.moved(pieces, blocks)
            bends += own_bends
            gaps |= {unknown: moved[:, column] for unknown, column in zip(unknowns, columns, strict=True)}
            if not self._is_linear:
                exact = run.exact(pieces, blocks)
                for unknown, column in zip(unknowns, columns, strict=True):
                    reached[unknown] = exact[column] + FloatInterval(-gaps[unknown], gaps[unknown])
        inputs = [*self.frame.boxes(pieces), *(reached[each] for each in self._equation.unknowns if reached)]
        total = np.zeros(len(pieces.half))
        for unknown, slope in zip(
            self._equation.unknowns, FLOAT_INTERVALS.evaluate_all(self._slopes, inputs), strict=True
        ):
            total = total + gaps[unknown] * slope.largest_size()[0]
        for node, requirement, _ in self._conditions:
            total = np.where(FLOAT_INTERVALS.evaluate(node, inputs).surely(requirement)[0], total, np.inf)
        return np.fmin(total * SAFETY + TINY, np.inf)[:, None], bends
