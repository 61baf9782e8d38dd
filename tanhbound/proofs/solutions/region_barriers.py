"""Proves that every solution on a region lies between p − w and p + w, by the certifier of residuals."""

from __future__ import annotations

from fractions import Fraction
from itertools import product
from typing import NamedTuple

from tanhbound.analysis import ranges
from tanhbound.arithmetic.arrays import Floats
from tanhbound.arithmetic.balls import precision, rational
from tanhbound.arithmetic.real import Real, real
from tanhbound.errors import NoBoundError
from tanhbound.graph import tree
from tanhbound.graph.derivatives import derivative
from tanhbound.graph.primitives import NONNEGATIVE, POSITIVE
from tanhbound.graph.rewriting import substituted
from tanhbound.graph.tree import Node
from tanhbound.problem.formula import bits_for, cell_of
from tanhbound.problem.norms import Norm
from tanhbound.problem.targets import CLASSICAL, Target
from tanhbound.proofs.errors.certificate import certificate_of
from tanhbound.proofs.errors.expression import Expression
from tanhbound.proofs.errors.references import Reference
from tanhbound.proofs.errors.signs import meets
from tanhbound.proofs.numbers.pieces import Frame
from tanhbound.proofs.requests import Request
from tanhbound.proofs.solutions.expansions import Expanded
from tanhbound.proofs.solutions.region_form import RegionForm
from tanhbound.proofs.solutions.rows import Row

_PEAK_RATIO = Fraction(21, 20)


class RegionSolution(NamedTuple):
    """Every classical solution is `within` this distance of the node, on the closure of the region."""

    outputs: tuple[int, ...]
    node: Node
    within: Real
    holds_for: str = CLASSICAL

    @property
    def looseness(self) -> float:
        return float(self.within)

    @property
    def is_whole(self) -> bool:
        return True

    def reference(self, target: Target, norm: Norm) -> Reference:
        return Reference(target, self.outputs, (self.node,), self.within)


def _check_poles(form: RegionForm, poles: Floats) -> None:
    if len(poles) and not form.is_laplacian:
        raise ValueError("only the Laplacian in two variables takes poles")
    whole = cell_of(form.box.axes)
    with precision(bits_for(form.box)):
        for pole in poles.tolist():
            point = tuple((each, each) for each in map(rational, map(Fraction, pole)))
            in_box = all(low <= place <= high for (place, _), (low, high) in zip(point, whole, strict=True))
            if in_box and not ranges.is_outside(form.box.cut, point):
                raise NoBoundError("a pole is not proved to lie outside the region")


def _check_strict(form: RegionForm, row: Row, polynomial: Node, harmonic: Node, sign: int, request: Request) -> None:
    """The harmonic part adds nothing to u_xx + u_yy, and second derivatives occur in no other way."""
    place = [node for node, axis in zip(row.box.input_nodes(), form.box.inputs, strict=True) if not axis.fixed]
    unknowns = (derivative(polynomial + harmonic if sum(index) < 2 else polynomial, index) for index in row.orders)
    inputs = [*map(tree.variable, range(row.box.dimension)), *(substituted(each, place) for each in unknowns)]
    needs = [(node, need, f"{row.name} needs a value that is {need}") for node, need, _ in row.equation.conditions]
    needs += [(node, NONNEGATIVE, fault) for node, fault in row.leading if row.involves_any(node)]
    needs += [(tree.scaled(sign, row.root), POSITIVE, f"no strict barrier was proved for {row.name}")]
    for node, need, fault in needs:
        if not meets(substituted(node, inputs), need, row.box, request):
            raise NoBoundError(fault)


def proved_on_region(form: RegionForm, centre: Expanded, margin: Floats, request: Request) -> RegionSolution:
    """`margin` is the Chebyshev series of w. `NoBoundError` names what is not proved."""
    _check_poles(form, centre.poles)
    box, harmonic = form.box, centre.harmonic()
    barrier = centre._replace(series=margin).polynomial(box)
    if not meets(barrier, POSITIVE, box, request):
        raise NoBoundError("the barrier is not proved to be positive")
    for part, sign in product(reversed(form.parts), (1, -1)):
        _check_strict(form, part.row, centre.polynomial(box) + tree.scaled(sign, barrier), harmonic, sign, request)
    within = certificate_of(
        Expression([barrier], Frame(box), 0), request._replace(ratio=real(_PEAK_RATIO)), False
    ).upper
    return RegionSolution((form.output,), centre.polynomial(box) + harmonic, within)
