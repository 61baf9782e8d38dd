"""How far running a network in its own float type can move its outputs, and their automatic derivatives."""

from __future__ import annotations

from collections import Counter
from collections.abc import Callable, Sequence
from fractions import Fraction

import numpy as np

from tanhbound.formulas import tree
from tanhbound.formulas.arrays import Floats, nearest_float
from tanhbound.formulas.derivatives import partials, plan
from tanhbound.formulas.evaluation import Algebra
from tanhbound.formulas.primitives import NONNEGATIVE, NONZERO, PRIMITIVES, accuracy
from tanhbound.formulas.rewriting import rebuilt
from tanhbound.formulas.tree import Node
from tanhbound.problem.box import Box
from tanhbound.proofs.ball_arrays import filled, picked, stacked
from tanhbound.proofs.deviations import Deviations, within
from tanhbound.proofs.discs import Bend, Range, RealForms
from tanhbound.proofs.domains import known_sign, needs
from tanhbound.proofs.elementary import SAFETY, TINY, UNIT
from tanhbound.proofs.float_intervals import FLOAT_INTERVALS, FloatInterval, doubles, float_layer
from tanhbound.proofs.forms import ZEROS, Form, affine_maps_before
from tanhbound.proofs.pieces import Frame, Pieces
from tanhbound.theory.counts import multi_indices_up_to

_EXACT_STEPS = ("input", "pick", "concat")
# A runtime's formula for a slope need not be ours. It is assumed to be at most this many times less accurate.
SLOPE_MARGIN = 2


class RuntimeRounding(Deviations):
    """Of a runtime that follows a graph from `networks.written` in this float type."""

    def __init__(self, dtype: str, exact_range: Callable[[Node], Range], naming: frozenset[Node], blocks: int) -> None:
        super().__init__(exact_range, naming, blocks)
        limits = np.finfo(dtype)
        self.dtype, self.smallest_normal = dtype, float(limits.tiny)
        self.unit, self.underflow, self.largest = float(limits.eps) / 2, max(TINY, float(limits.tiny)), limits.max / 2.0
        self._constant_errors: dict[Node, Floats | None] = {}

    def _held(self, node: Node) -> Floats | None:
        """The error in holding given numbers in the float type."""
        middle, radius = doubles(node)
        if self.dtype == "float64":
            return radius
        error = np.abs(middle.astype(self.dtype) - middle) * SAFETY + (0 if radius is None else radius)
        return error if error.any() else None

    def constant_error(self, node: Node) -> Floats | None:
        if node not in self._constant_errors:
            self._constant_errors[node] = self.evaluate(node, ()).radius() if node.operands else self._held(node)
        return self._constant_errors[node]

    def _stays_defined(self, node: Node, operand: FloatInterval) -> Floats | bool:
        """Whether the computed operand is in the function's domain, given that the exact one is."""
        written, defined = node.operands[-1], np.array(True)
        requirements = needs(
            tree.node(node.operation, [tree.variable(0)] * len(node.operands), node.numbers, node.data)
        )
        if not requirements or all(each.operation in _EXACT_STEPS for each in tree.in_order(_unsealed(written))):
            return True
        for value, requirement in requirements:
            if not (requirement == NONNEGATIVE and value is tree.variable(0) and known_sign(written, exact=False)):
                found = FLOAT_INTERVALS.evaluate(value, [operand])
                defined = defined & ((found.smallest_size() if requirement == NONZERO else found.low) > 0)
        return defined

    def function_error(self, node: Node, operand: FloatInterval, value: Floats) -> Floats | float:
        name = node.data or node.operation
        if name == "jump" or (name == "kink" and node.numbers[0] in (0, 1)):
            return 0.0
        if node.operation == "power" and node.numbers[0] == -1:
            units = value
        else:
            absolute, relative, of_operand = accuracy("power" if name == "kink" else name, self.dtype)
            units = absolute + relative * value + (of_operand * operand.largest_size() if of_operand else 0)
        return np.where(self._stays_defined(node, operand), self.unit * units * SAFETY + self.underflow, np.inf)

    def _either(self, first: Form, others: Sequence[Form]) -> Form:
        """Each other way's deviation is the first's, plus their difference."""
        rest = first.rest
        for other in others:
            difference = Form(ZEROS, other.terms, other.rest, other.spread) + -Form(
                ZEROS, first.terms, ZEROS, first.spread
            )
            rest = np.maximum(rest, difference.radius())
        return Form(ZEROS, first.terms, rest, first.spread)

    def step(self, node: Node, operands: list[Form], inputs: Sequence[Form]) -> Form:
        match node.operation:
            case "number" | "pi" | "constants":
                error = self.constant_error(node)
                return within(ZEROS if error is None else error)
            case "call":
                return self._function(node, operands[1])
            case "either":
                return self._either(operands[0], operands[1:])
            case "perturbed" if any(node.numbers):
                relative, absolute = (nearest_float(each) * SAFETY for each in node.numbers)
                size = self._computed_size(node, operands[0])
                return self._rounded(operands[0], relative * size + absolute + TINY, size)
        return super().step(node, operands, inputs)


def _unsealed(node: Node) -> Node:
    return node.operands[0] if node.operation == "perturbed" and not any(node.numbers) else node


def as_run(graph: Node, box: Box, with_slopes: bool) -> Node:
    """The graph in the box's free inputs, step for step.

    `with_slopes` seals each function's operand, so that writing out its slope cannot simplify those steps away.
    """
    inputs = box.input_nodes()

    def rule(node: Node, operands: list[Node]) -> Node | None:
        if node.operation == "input":
            return inputs[int(node.numbers[0])]
        is_function = node.operation not in ("sum", "product", "affine", "pick", "concat", "perturbed", "either")
        if with_slopes and is_function and operands and operands[-1].operation in ("sum", "product", "power", "kink"):
            sealed = tree.node("perturbed", operands[-1:], [0, 0])
            return tree.node(node.operation, [*operands[:-1], sealed], node.numbers, node.data)
        return None

    return rebuilt(graph, rule)


class _Products:
    """A derivative, as the sum of products of weights and slopes that every mode of differentiation works out.

    `size` bounds the sum of the products' sizes, and `error` what rounding does to it in any order of work.
    `reach` is the same sum with every partial result raised to at least 1, which bounds all that any mode holds.
    """

    __slots__ = ("error", "order", "reach", "size")

    def __init__(self, size: Floats, error: Floats, reach: Floats, order: int) -> None:
        self.size, self.error, self.reach, self.order = size, error, reach, order

    def __add__(self, other: _Products) -> _Products:
        return _Products(self.size + other.size, self.error + other.error, self.reach + other.reach, self.order)

    def __mul__(self, other: _Products) -> _Products:
        error = self.size * other.error + self.error * (other.size + other.error)
        return _Products(self.size * other.size, error, self.reach * other.reach, self.order + other.order)


class _Differentiation(Algebra[_Products]):
    """`roundings` bounds those that a product meets at one node, beside the sums of an affine map."""

    def __init__(self, rounding: RuntimeRounding, roundings: int) -> None:
        super().__init__(self._seed, lambda: self._seed(Fraction(4)), lambda node, value: value)
        self.rounding, self.roundings = rounding, roundings
        self.operations = 0
        self.largest_reach, self.reach_of_an_order = np.ones(1), np.ones(1)

    def _seed(self, value: Fraction) -> _Products:
        """Only an input's derivative, 0 or 1, is made here."""
        return _Products(np.array([[float(value)]]), ZEROS, np.ones((1, 1)), 1)

    def _rounded(self, exact: _Products, roundings: int) -> _Products:
        """(1 + u)^n − 1 ≤ nu/(1 − nu)."""
        share = min(roundings, 2**60) * self.rounding.unit
        growth = share / (1 - share) if share < 0.5 else np.inf
        error = (exact.error + growth * (exact.size + exact.error)) * SAFETY + TINY
        reach = np.maximum(exact.reach * ((1 + growth) * SAFETY), 1)
        highest = reach.max(axis=0)
        self.operations += roundings * len(reach)
        self.largest_reach = np.maximum(self.largest_reach, highest)
        self.reach_of_an_order = np.maximum(self.reach_of_an_order, 2 * highest ** (1 / max(1, exact.order)))
        return _Products(exact.size * SAFETY, error, reach, exact.order)

    def weighted_sum(self, terms: Sequence[tuple[Fraction | int, _Products]]) -> _Products:
        sizes = (np.array([[abs(nearest_float(Fraction(weight)))]]) for weight, _ in terms)
        first, *others = (
            value if size == 1 else value * _Products(size, ZEROS, np.maximum(size, 1), 0)
            for size, (_, value) in zip(sizes, terms, strict=True)
        )
        return self._rounded(sum(others, first), self.roundings + len(terms))

    def affine(self, node: Node, value: _Products, with_bias: bool) -> _Products:
        weights, inputs = float_layer(node).size * (1 + 2 * UNIT), node.operands[0].size
        size, error, reach = (filled(each, inputs) for each in (value.size, value.error, value.reach))
        held, moved = self.rounding.constant_error(node.data.matrix), weights @ error
        if held is not None:
            held = filled(held, weights.size).reshape(weights.shape)
            weights = weights + held
            moved = moved + held @ (size + error)
        image = _Products(weights @ size, moved, weights @ reach, value.order)
        return self._rounded(image, self.roundings + max(weights.shape))

    def pick(self, node: Node, value: _Products) -> _Products:
        size, error, reach = (picked(node, each) for each in (value.size, value.error, value.reach))
        return _Products(size, error, reach, value.order)

    def concat(self, node: Node, values: Sequence[_Products]) -> _Products:
        size, error, reach = (
            stacked(node, [getattr(each, part) for each in values]) for part in ("size", "error", "reach")
        )
        return _Products(size, error, reach, max(each.order for each in values))

    def step(self, node: Node, operands: list[_Products], inputs: Sequence[_Products]) -> _Products:
        if node.operation == "perturbed":
            first, relative = operands[0], nearest_float(node.numbers[0])
            error = first.error + relative * (first.size + first.error)
            return _Products(first.size, error, first.reach * (1 + relative), first.order)
        if node.operation == "either":
            size, error, reach = (
                np.maximum.reduce(np.broadcast_arrays(*(getattr(each, part) for each in operands)))
                for part in ("size", "error", "reach")
            )
            return _Products(size, error, reach, operands[0].order)
        return super().step(node, operands, inputs)

    def lost_to_range(self, order: int) -> Floats:
        """What underflow can lose, or infinity if a partial result may overflow.

        What is lost is later multiplied by factors below it, and by factors above it, each of at most this order.
        """
        lost = np.float64(self.rounding.smallest_normal) * self.operations * 2**order
        for _ in range(2 * order):
            lost = lost * self.reach_of_an_order
        return np.where(self.largest_reach < self.rounding.largest, lost, np.inf)


def _fan_out(roots: Sequence[Node]) -> int:
    """The most contributions that reverse differentiation adds up for one entry of a node."""
    uses: Counter[Node] = Counter()
    for node in tree.in_order(*roots):
        for operand in node.operands[-1:] if node.operation == "call" else node.operands:
            if node.operation == "pick":
                uses[operand] += max(Counter(node.data).values())
            else:
                uses[operand] += 1 if node.operation in ("affine", "concat") else node.size // operand.size
    return max((count for node, count in uses.items() if node.axes), default=1)


class Run:
    """Outputs of size 1, from `as_run`, which must be defined on the whole box. Inputs are of the float type."""

    def __init__(self, outputs: Sequence[Node], dtype: str, frame: Frame, order: int) -> None:
        self.outputs, self.dtype, self.frame, self.order = tuple(outputs), dtype, frame, order
        self.indices = multi_indices_up_to(order, frame.dimension)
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

    def moved(self, pieces: Pieces, blocks: int) -> tuple[Floats, list[Bend]]:
        """For each piece (rows), bounds on how far each derivative of each output can move (columns)."""
        naming = affine_maps_before(self.outputs, 1)
        walk = RealForms(self.frame, pieces, False, naming, blocks)
        walk.evaluate_all(self.outputs, walk.inputs)
        bends, rounding = list(walk.bends), RuntimeRounding(self.dtype, walk.real_range, naming, blocks)
        needed = self.nodes if self.order else self.outputs
        deviations = rounding.evaluate_all(needed, [within(ZEROS)] * self.frame.dimension)
        gaps = {node: moved.radius() for node, moved in zip(needed, deviations, strict=True)}
        for node in self.slope_nodes:  # No affine map follows these, so their symbols would have nothing to cancel.
            ranges = map(rounding.exact_range, node.operands)
            walk.step(node, [Form(centre, {}, radius, ZEROS) for centre, radius in ranges], ())
            gap = rounding.step(node, [within(gaps[operand]) for operand in node.operands], ()).radius()
            if node.operation in PRIMITIVES and node in self.routines:
                inherited = max(accuracy(name, self.dtype).absolute for name in self.routines[node])
                gap = gap + SLOPE_MARGIN * inherited * rounding.unit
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
            values[node] = _Products(size, gap, np.maximum(size + gap, 1), 0)
        # Nested to order k, a node's contributions double k times. A product also rounds once for each factor.
        longest_product = max(len(node.operands) for node in gaps)
        algebra = _Differentiation(rounding, 2**self.order * _fan_out([output]) + longest_product)
        _, *found = partials(algebra, output, (), self.indices, values).values()
        lost = algebra.lost_to_range(self.order)
        # A derivative is lost with the value, if that overflows.
        return [
            np.where(gaps[output] < np.inf, SLOPE_MARGIN * (each.error + lost) * SAFETY, np.inf)[0] for each in found
        ]
