"""How far running a network in its own float type can move its outputs, and their automatic derivatives."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

from tanhbound.arithmetic.arrays import Floats
from tanhbound.arithmetic.elementary import SAFETY
from tanhbound.graph import tree
from tanhbound.graph.derivatives import partials, plan
from tanhbound.graph.primitives import PRIMITIVES, accuracy
from tanhbound.graph.tree import Node
from tanhbound.proofs.numbers.affine_forms import ZEROS, AffineForm, affine_maps_before, form_of
from tanhbound.proofs.numbers.discs import Bend, RealForms
from tanhbound.proofs.numbers.float_intervals import Doubles, FloatInterval, around
from tanhbound.proofs.numbers.pieces import Frame, Pieces
from tanhbound.proofs.rounding.autodiff import Differentiation, Products, fan_out
from tanhbound.proofs.rounding.deviations import within
from tanhbound.proofs.rounding.runtime import RuntimeRounding
from tanhbound.theory.counts import MultiIndex

# A runtime's formula for a slope need not be ours. It is assumed to be at most this many times less accurate.
SLOPE_MARGIN = 2


class Run:
    """Outputs of size 1, from `as_run`, and their derivatives of these `indices`, as `partials` takes them.

    Its variables are the frame's free inputs, which are numbers of the float type, and then the `held` inputs,
    which are rounded to it. Those have one value, or one for each piece. The outputs must be defined there.
    """

    def __init__(
        self,
        outputs: Sequence[Node],
        dtype: str,
        frame: Frame,
        indices: Sequence[MultiIndex],
        held: Sequence[Doubles] = (),
    ) -> None:
        self.outputs, self.dtype, self.frame, self.indices, self.held = tuple(outputs), dtype, frame, indices, held
        self.order = order = sum(indices[-1])
        self.columns = len(outputs) * len(indices)
        self.nodes = tree.in_order(*outputs)
        planned = [step for output in outputs for step in plan(output, order)] if order else []
        # A function that a runtime has its own routine for passes its absolute error on to the parts of its slope.
        self.routines: dict[Node, list[str]] = {}
        for node, _, slope in planned:
            if slope and node.operation == "call":
                for part in set(tree.in_order(slope)) - set(tree.in_order(node.operands[1])):
                    self.routines.setdefault(part, []).append(node.data)
        walked = set(self.nodes) - self.routines.keys()
        self.slope_nodes = [node for node in tree.in_order(*(node for node, _, _ in planned)) if node not in walked]

    @property
    def cost(self) -> int:
        """About the operations that one piece takes."""
        nodes = [*self.nodes, *self.slope_nodes]
        weights = sum(node.data.matrix.size for node in nodes if node.operation == "affine")
        return weights * len(self.indices) + sum(node.size for node in nodes) * (
            len(self.indices) + self.frame.dimension
        )

    def _walk(self, pieces: Pieces, blocks: int) -> RealForms:
        walk = RealForms(self.frame, pieces, False, affine_maps_before(self.outputs, 1), blocks)
        walk.inputs += map(form_of, self.held)
        return walk

    def exact(self, pieces: Pieces, blocks: int) -> list[FloatInterval]:
        """Holds each derivative of each output, in exact arithmetic, on each piece."""
        walk = self._walk(pieces, blocks)
        forms = (form for output in self.outputs for form in partials(walk, output, walk.inputs, self.indices).values())
        return [around(form.centre, form.radius()) for form in forms]

    def moved(self, pieces: Pieces, blocks: int) -> tuple[Floats, list[Bend]]:
        """For each piece (rows), bounds on how far each derivative of each output can move (columns)."""
        walk = self._walk(pieces, blocks)
        walk.evaluate_all(self.outputs, walk.inputs)
        bends, rounding = list(walk.bends), RuntimeRounding(self.dtype, walk.real_range, walk.naming, blocks)
        errors: list[Floats | None] = [None] * self.frame.dimension
        if self.frame.box.curve:  # Its points are not numbers of the float type.
            errors = [
                each.largest_size() * rounding.arithmetic.unit + rounding.arithmetic.underflow
                for each in self.frame.boxes(pieces)
            ]
        errors += map(rounding.holding_error, self.held)
        needed = self.nodes if self.order else self.outputs
        deviations = rounding.evaluate_all(needed, [within(ZEROS if each is None else each) for each in errors])
        gaps = {node: moved.radius() for node, moved in zip(needed, deviations, strict=True)}
        for node in self.slope_nodes:  # No affine map follows these, so their symbols would have nothing to cancel.
            ranges = map(rounding.exact_range, node.operands)
            walk.step(node, [AffineForm(centre, {}, radius, ZEROS) for centre, radius in ranges], ())
            gap = rounding.step(node, [within(gaps[operand]) for operand in node.operands], ()).radius()
            if node.operation in PRIMITIVES and node in self.routines:
                inherited = max(accuracy(name, self.dtype).absolute for name in self.routines[node])
                gap = gap + SLOPE_MARGIN * inherited * rounding.arithmetic.unit
            gaps[node] = np.maximum(gap, gaps.get(node, gap))
        columns = []
        for output in self.outputs:
            columns.append(gaps[output][0])
            if self.order:
                columns += self._derivatives(output, rounding, gaps)
        bounds = np.stack(np.broadcast_arrays(*columns, pieces.half[:, :1].sum(axis=1))[:-1], axis=1)
        return np.fmin(bounds, np.inf), bends

    def _derivatives(self, output: Node, rounding: RuntimeRounding, gaps: dict[Node, Floats]) -> list[Floats]:
        values = {}
        for node, gap in gaps.items():
            size = rounding.exact_range(node).size()
            values[node] = Products(size, gap, np.maximum(size + gap, 1), 0)
        # Nested to order k, a node's contributions double k times. A product also rounds once for each factor.
        longest_product = max(len(node.operands) for node in gaps)
        algebra = Differentiation(rounding, 2**self.order * fan_out([output]) + longest_product)
        _, *found = partials(algebra, output, (), self.indices, values).values()
        lost = algebra.lost_to_range(self.order)
        # A derivative is lost with the value, if that overflows.
        return [
            np.where(gaps[output] < np.inf, SLOPE_MARGIN * (each.error + lost) * SAFETY, np.inf)[0] for each in found
        ]
