"""Brings equations to their normal form, and proves the hypotheses that need no solution."""

from __future__ import annotations

from collections.abc import Iterable
from contextlib import suppress
from typing import NamedTuple

import numpy as np

from tanhbound import limits
from tanhbound.arithmetic.elementary import float_work
from tanhbound.errors import NoBoundError
from tanhbound.graph import tree
from tanhbound.graph.primitives import NONNEGATIVE, POSITIVE
from tanhbound.graph.rewriting import substituted
from tanhbound.graph.tree import Node
from tanhbound.problem.box import Box
from tanhbound.problem.equations import Equations, PlacedEquation
from tanhbound.problem.reading.names import TIME
from tanhbound.problem.unknowns import Direction, Equation
from tanhbound.proofs.errors.signs import meets
from tanhbound.proofs.numbers.float_values import FLOAT_VALUES
from tanhbound.proofs.requests import Request
from tanhbound.proofs.solutions.monotonicity import is_defined_everywhere, never_falls, slope_along
from tanhbound.theory.counts import MultiIndex

_SIGN_SAMPLES, _NEAR = 64, 1e-3


class Leading(NamedTuple):
    """The coefficient of a leading derivative, with the sign that must be at least 0. `fault` says that it is not."""

    coefficient: Node
    fault: str


class Row(NamedTuple):
    """The equation, or the condition on one `face`, as root = 0 on `box`. Its sign is that of the normal form.

    Its variables are the box's free inputs, and then the derivatives of u in `orders`. Those, and `face`, count the
    free inputs of the whole box. The root is affine in its leading derivatives, of which a value condition has none.
    """

    name: str
    face: Direction | None
    box: Box
    equation: Equation
    orders: tuple[MultiIndex, ...]
    leading: tuple[Leading, ...] = ()

    @property
    def root(self) -> Node:
        return self.equation.root

    def variable(self, index: MultiIndex) -> int:
        return self.box.dimension + self.orders.index(index)

    def slope(self, index: MultiIndex) -> Node:
        """The root's derivative with respect to one derivative of u."""
        return slope_along(self.root, self.variable(index)) if index in self.orders else tree.ZERO

    def involves(self, node: Node, indices: tuple[MultiIndex, ...]) -> bool:
        return any(self.variable(index) in node.axes for index in indices if index in self.orders)

    def is_affine_in(self, indices: tuple[MultiIndex, ...]) -> bool:
        """For all their real values: no slope, kink or need for being defined involves them."""
        slopes, needs = map(self.slope, indices), (each.node for each in self.equation.conditions)
        kinks = (node for node in tree.in_order(self.root) if node.operation in ("kink", "jump"))
        return not any(self.involves(node, indices) for node in (*slopes, *needs, *kinks))

    @property
    def is_affine(self) -> bool:
        return self.is_affine_in(self.orders)


class NormalForm(NamedTuple):
    """A problem with a comparison principle, once each row's leading coefficients are at least 0.

    The first row is the equation. `start` is the face of the initial condition, and None for an equilibrium.
    """

    box: Box
    output: int
    rows: tuple[Row, ...]
    start: Direction | None


def _along(axis: int, order: int, box: Box) -> MultiIndex:
    return tuple(order if each == axis else 0 for each in range(box.dimension))


def float_spans(box: Box) -> list[tuple[float, float]]:
    return [(float(low), float(high)) for low, high in (axis.outer_span() for axis in box.axes)]


def face_text(face: Direction, box: Box) -> str:
    axis = box.axes[face.axis]
    return f"{axis.name}={(axis.high if face.sign > 0 else axis.low).text}"


def _row(name: str, face: Direction | None, piece: PlacedEquation, box: Box) -> Row:
    orders = []
    for unknown in piece.local.unknowns:
        pairs = list(zip(box.inputs, unknown.orders, strict=True))
        if fixed := [axis.name for axis, order in pairs if order and axis.fixed]:
            raise NoBoundError(f"{name} has a derivative along {fixed[0]}, which the domain fixes")
        orders.append(tuple(order for axis, order in pairs if not axis.fixed))
    return Row(name, face, piece.place.box, piece.local, tuple(orders))


def _face_of(place: Box, box: Box) -> Direction | None:
    """The outward direction, if the place is one whole face."""
    own = [narrowed for narrowed, axis in zip(place.inputs, box.inputs, strict=True) if not axis.fixed]
    fixed = [axis for axis, narrowed in enumerate(own) if narrowed.fixed]
    if len(fixed) != 1:
        return None
    (axis,) = fixed
    ends = {box.axes[axis].low.node: Direction(axis, -1), box.axes[axis].high.node: Direction(axis, 1)}
    return ends.get(own[axis].low.node)


def _conditions_by_face(equations: Equations) -> dict[Direction, Row]:
    box, found = equations.box, dict[Direction, Row]()
    for stated in equations.conditions:
        for piece in stated.pieces:
            if (face := _face_of(piece.place.box, box)) is None:
                raise NoBoundError(f"the condition at {stated.where} is not on a whole face of the domain")
            row = _row(f"the condition at {face_text(face, box)}", face, piece, box)
            first = found.setdefault(face, row)
            if (first.root, first.orders) != (row.root, row.orders):
                raise NoBoundError(f"the face {face_text(face, box)} has two conditions, and the theorem takes one")
    return found


def _check_orders(row: Row) -> None:
    if any(sum(index) > 2 for index in row.orders):
        raise NoBoundError("the equation is of order above two, where there is no comparison principle")
    if any(sum(index) > max(index) for index in row.orders):
        raise NoBoundError("the equation has a mixed derivative, which the theorem does not cover")


def _start(equation: Row, conditions: dict[Direction, Row]) -> Direction | None:
    """Time is an input with a first derivative, no second, and a condition at just one end, which is its start.

    Any other input has a condition at both ends, unless it is a parameter, with neither those nor derivatives.
    """
    box, start = equation.box, None
    for axis in sorted(range(box.dimension), key=lambda each: box.axes[each].name != TIME):
        order = max(index[axis] for index in equation.orders)
        bare = [face for face in (Direction(axis, -1), Direction(axis, 1)) if face not in conditions]
        if order == 1 and len(bare) == 1 and start is None:
            start = Direction(axis, -bare[0].sign)
        elif bare and (order or len(bare) == 1):
            raise NoBoundError(f"the face {face_text(bare[0], box)} has no condition, and the theorem needs one")
    return start


def _seems_negative(node: Node, row: Row, level: float) -> bool:
    """At a few points, with u near this level and small positive derivatives. What is needed of the sign is proved."""
    near = (level, level * (1 + _NEAR)) if level else (0.0, 1.0)
    spans = [*float_spans(row.box), *((0.0, 1.0) if any(index) else near for index in row.orders)]
    shares = np.random.default_rng(0).random((len(spans), 1, _SIGN_SAMPLES))
    with float_work():
        values = FLOAT_VALUES.evaluate(
            node, [low + (high - low) * own for (low, high), own in zip(spans, shares, strict=True)]
        )
    return bool(np.nansum(np.sign(values)) < 0)


def _given_value(row: Row) -> Node:
    """What a condition c u − g = 0 gives u, as a node in its face's inputs."""
    inputs = [*map(tree.variable, range(row.box.dimension)), tree.ZERO]
    return substituted(tree.scaled(-1, row.root) * tree.power(row.slope(row.orders[0]), -1), inputs)


def _level(conditions: Iterable[Row]) -> float:
    """About the mean of the values that conditions give to u, or 0."""
    values = []
    for row in (each for each in conditions if not each.leading):
        with float_work(), suppress(ZeroDivisionError):
            values.append(
                FLOAT_VALUES.evaluate(
                    _given_value(row), [np.linspace(*span, _SIGN_SAMPLES)[None] for span in float_spans(row.box)]
                ).mean()
            )
    mean = float(np.mean(np.nan_to_num(values, posinf=0, neginf=0))) if values else 0.0
    return mean if abs(mean) > _NEAR**2 else 0.0


def _oriented(row: Row, leading: list[Leading], guide: Node, level: float = 0) -> Row:
    """The row or its negative, whichever seems to make the guide positive."""
    sign = -1 if _seems_negative(guide, row, level) else 1
    return row._replace(
        equation=row.equation._replace(root=tree.scaled(sign, row.root)),
        leading=tuple(each._replace(coefficient=tree.scaled(sign, each.coefficient)) for each in leading),
    )


def _normal_equation(row: Row, start: Direction | None, level: float) -> Row:
    """m ∂u/∂t − Σ a_i ∂²u/∂x_i² + H, where t runs away from the start."""
    box, indices, leading = row.box, [], []
    if start:
        indices.append(_along(start.axis, 1, box))
        fault = f"the coefficient of the derivative along {box.axes[start.axis].name} is not proved to keep one sign"
        leading.append(Leading(tree.scaled(-start.sign, row.slope(indices[0])), fault))
    for index in (each for each in row.orders if sum(each) == 2):
        fault = f"the second derivative along {box.axes[index.index(2)].name} is not proved to have the sign of "
        fault += "diffusion (a backward heat equation has not)" if start else "an elliptic equation (a wave has not)"
        indices.append(index)
        leading.append(Leading(tree.scaled(-1, row.slope(index)), fault))
    if not row.is_affine_in(tuple(indices)):
        raise NoBoundError("the equation is not linear in its highest derivatives")
    return _oriented(row, leading, leading[0].coefficient if leading else row.slope(_along(0, 0, box)), level)


def _normal_condition(row: Row, box: Box, start: Direction | None) -> Row:
    """b ∂u/∂n + K(x, u), or c u − g."""
    assert row.face is not None
    value, across = _along(0, 0, box), _along(row.face.axis, 1, box)
    if row.face == start and row.orders != (value,):
        raise NoBoundError(f"{row.name} is the initial one, so it must give the value of the solution")
    if not set(row.orders) <= {value, across}:
        raise NoBoundError(f"{row.name} is not a Dirichlet, Neumann or Robin condition")
    if across not in row.orders:
        if not row.is_affine:
            raise NoBoundError(f"{row.name} is not linear in the value of the solution")
        return _oriented(row, [], row.slope(value))
    if not row.is_affine_in((across,)):
        raise NoBoundError(f"{row.name} is not linear in the derivative across that face")
    outward = tree.scaled(row.face.sign, row.slope(across))
    fault = f"in {row.name}, the coefficient of the derivative is not proved to keep one sign"
    return _oriented(row, [Leading(outward, fault)], outward)


def _check_inflow(equation: Row, condition: Row, request: Request) -> None:
    """With no diffusion across a face, the equation itself settles u there, unless the flow enters by it.

    A condition is then one too many. As a rule no solution exists, and a bound on every solution would be empty.
    """
    face, box = condition.face, equation.box
    assert face is not None
    if _along(face.axis, 2, box) in equation.orders:
        return
    inward = tree.scaled(-face.sign, equation.slope(_along(face.axis, 1, box)))
    place = [node for node, axis in zip(condition.box.input_nodes(), box.inputs, strict=True) if not axis.fixed]
    if not condition.leading and not equation.involves(inward, tuple(filter(any, equation.orders))):
        with suppress(ZeroDivisionError):
            speed = substituted(inward, [*place, *[_given_value(condition)] * len(equation.orders)])
            if meets(speed, POSITIVE, condition.box, request):
                return
    raise NoBoundError(
        f"{condition.name} is on a face that the flow is not proved to enter by, where the equation already settles "
        "the solution, so there may be none"
    )


def _check_monotone(row: Row, value: MultiIndex) -> None:
    """What an equilibrium that is not linear needs of the equation and of each condition with a derivative."""
    if not is_defined_everywhere(row.equation, row.box):
        raise NoBoundError(f"{row.name} is not proved to be defined for all real values of the solution")
    if any(row.involves(each.coefficient, (value,)) for each in row.leading):
        raise NoBoundError(f"{row.name} has the solution in the coefficient of a highest derivative, and no time")
    if value in row.orders and not never_falls(row.root, row.variable(value), row.box, len(row.orders)):
        raise NoBoundError(
            f"the problem is not linear, and {row.name}, in normal form, is not proved to be continuous and "
            "nondecreasing in the solution, so there may be several solutions"
        )


def _only_output(equations: Equations) -> int:
    if not equations.pdes:
        raise NoBoundError("there are conditions but no --pde, so they name no solution")
    pieces = [piece for stated in (*equations.pdes, *equations.conditions) for piece in stated.pieces]
    outputs = {unknown.output for piece in pieces for unknown in piece.local.unknowns}
    if len(equations.pdes) > 1 or len(outputs) > 1:
        raise NoBoundError("this is a system, and the theorem covers one equation in one unknown")
    return min(outputs)


def normal_form(equations: Equations, request: Request) -> NormalForm:
    """Raises `NoBoundError`, naming the hypothesis that fails.

    Leading coefficients that involve the solution are left for `proof` to check along the two barriers.
    """
    box, output = equations.box, _only_output(equations)
    if equations.periodic or any(unknown.at for unknown in equations.unknowns()):
        raise NoBoundError("the theorem does not cover periodic conditions, or others between two places")
    if not 1 <= box.dimension <= limits.SOLVED_DIMENSION:
        raise NoBoundError(
            f"a solution is sought in 1 to {limits.SOLVED_DIMENSION} free inputs, not in {box.dimension}"
        )
    equation = _row("the equation", None, equations.pdes[0].pieces[0], box)
    _check_orders(equation)
    conditions = _conditions_by_face(equations)
    start = _start(equation, conditions)
    on_faces = [_normal_condition(row, box, start) for row in conditions.values()]
    level = _level([row for row in on_faces if row.face == start] or on_faces)
    rows = (_normal_equation(equation, start, level), *on_faces)
    for row in on_faces:
        if row.face != start:
            _check_inflow(rows[0], row, request)
    for row in rows:
        for coefficient, fault in row.leading:
            if not row.involves(coefficient, row.orders) and not meets(coefficient, NONNEGATIVE, row.box, request):
                raise NoBoundError(fault)
    if start is None and not all(row.is_affine for row in rows):
        for row in rows:
            if row.face is None or row.leading:
                _check_monotone(row, _along(0, 0, box))
    return NormalForm(box, output, rows, start)
