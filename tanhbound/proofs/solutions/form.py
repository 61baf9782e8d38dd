"""Brings equations to their normal form, and proves the hypotheses that need no solution."""

from __future__ import annotations

from collections.abc import Collection, Iterable, Sequence
from contextlib import suppress

import numpy as np

from tanhbound import limits
from tanhbound.arithmetic.elementary import float_work
from tanhbound.errors import NoBoundError
from tanhbound.graph import tree
from tanhbound.graph.primitives import NONNEGATIVE, POSITIVE
from tanhbound.graph.rewriting import substituted
from tanhbound.graph.tree import Node
from tanhbound.problem.box import Box, Chart
from tanhbound.problem.equations import Equations, PlacedEquation
from tanhbound.problem.reading.names import TIME
from tanhbound.problem.targets import CLASSICAL, WITH_A_JUMP
from tanhbound.problem.unknowns import Direction
from tanhbound.proofs.errors.signs import meets
from tanhbound.proofs.numbers.float_values import FLOAT_VALUES
from tanhbound.proofs.requests import Request
from tanhbound.proofs.solutions.corners import data_disagree
from tanhbound.proofs.solutions.monotonicity import is_defined_everywhere, never_falls, slope_along
from tanhbound.proofs.solutions.rows import Leading, NormalForm, Row, face_text, float_spans, given_value
from tanhbound.proofs.solutions.waves import as_first_order
from tanhbound.theory.counts import MultiIndex, along

_SIGN_SAMPLES, _NEAR = 64, 1e-3


def row_of(name: str, face: Direction | None, piece: PlacedEquation, box: Box, outputs: Sequence[int]) -> Row:
    """Its own unknown is the one that it differentiates, or else the first."""
    orders = []
    for unknown in piece.local.unknowns:
        pairs = list(zip(box.inputs, unknown.orders, strict=True))
        if fixed := [axis.name for axis, order in pairs if order and axis.fixed]:
            raise NoBoundError(f"{name} has a derivative along {fixed[0]}, which the domain fixes")
        if unknown.output not in outputs:
            raise NoBoundError(f"{name} is about an unknown that has no equation")
        orders.append(tuple(order for axis, order in pairs if not axis.fixed))
    unknowns = tuple(outputs.index(each.output) for each in piece.local.unknowns)
    own = {unknown for unknown, index in zip(unknowns, orders, strict=True) if any(index)} or {unknowns[0]}
    if len(own) > 1:
        raise NoBoundError(
            "this system couples its unknowns through their derivatives, as those of fluids and of Schrödinger do"
        )
    return Row(name, face, piece.place.box, piece.local, unknowns, tuple(orders), min(own))


def _face_of(place: Box, box: Box) -> Direction | None:
    """The outward direction, if the place is one whole face."""
    own = [narrowed for narrowed, axis in zip(place.inputs, box.inputs, strict=True) if not axis.fixed]
    fixed = [axis for axis, narrowed in enumerate(own) if narrowed.fixed]
    if len(fixed) != 1 or place.is_cut or isinstance(place, Chart):
        return None
    (axis,) = fixed
    ends = {box.axes[axis].low.node: Direction(axis, -1), box.axes[axis].high.node: Direction(axis, 1)}
    return ends.get(own[axis].low.node)


def _periodic_match(piece: PlacedEquation, box: Box) -> tuple[int, int, int] | None:
    """The output, the axis and the order, if it says that one derivative across an axis agrees on its two faces."""
    unknowns, face = piece.local.unknowns, _face_of(piece.place.box, box)
    if face is None or len(unknowns) != 2 or unknowns[0][:2] != unknowns[1][:2]:
        return None
    axis, first = box.axes[face.axis], piece.place.box.dimension
    place, weights = box.inputs.index(axis), [slope_along(piece.local.root, first + each) for each in (0, 1)]
    ends = {dict(each.at).get(place, piece.place.box.inputs[place].low.node) for each in unknowns}
    is_difference = piece.local.root is tree.scaled(
        weights[0].value or 0, tree.variable(first) - tree.variable(first + 1)
    )
    is_across = ends == {axis.low.node, axis.high.node} and sum(unknowns[0].orders) == unknowns[0].orders[place]
    return (unknowns[0].output, face.axis, sum(unknowns[0].orders)) if is_difference and is_across else None


def _read_conditions(
    equations: Equations, pdes: Sequence[Row], outputs: Sequence[int]
) -> tuple[list[Row], frozenset[int]]:
    """Those on faces, and the periodic axes."""
    box, rows, matches = equations.box, dict[object, Row](), set[tuple[int, int, int]]()
    for stated in equations.conditions:
        for piece in stated.pieces:
            if match := _periodic_match(piece, box):
                matches.add(match)
            elif (face := _face_of(piece.place.box, box)) is None or any(each.at for each in piece.local.unknowns):
                raise NoBoundError(f"it has a condition at {stated.where}, and not on one whole face of the domain")
            else:
                row = row_of(f"the condition at {face_text(face, box)}", face, piece, box, outputs)
                rows[face, row.root, row.unknowns, row.orders] = row
    periodic = {box.axes.index(box.inputs[place]) for place in equations.periodic}
    for axis in {axis for _, axis, _ in matches} - periodic:
        needed = {
            (outputs[row.own], axis, order)
            for row in pdes
            for order in range(max(each[axis] for each in row.own_orders))
        }
        if not needed <= matches:
            raise NoBoundError(
                f"its conditions tie the two faces of {box.axes[axis].name}, but are not all of the periodic ones"
            )
        periodic.add(axis)
    if tied := [row for row in rows.values() if row.face and row.face.axis in periodic]:
        raise NoBoundError(f"{tied[0].name} is on a face that is periodic too")
    return list(rows.values()), frozenset(periodic)


def check_orders(row: Row) -> None:
    if any(sum(index) > 2 for index in row.orders):
        raise NoBoundError("its equation is of order above two, as those of dispersive waves and of plates are")
    if any(sum(index) > max(index) for index in row.orders):
        raise NoBoundError("its equation has a mixed derivative")


def start_of(pdes: Sequence[Row], conditions: Sequence[Row]) -> Direction | None:
    """Time is an input with a first derivative in each equation, no second, and conditions at just one end."""
    box, faces = pdes[0].box, {row.face for row in conditions if row.face}
    for axis in sorted(range(box.dimension), key=lambda each: box.axes[each].name != TIME):
        ends = [face for face in faces if face.axis == axis]
        if len(ends) == 1 and all(max(index[axis] for index in row.own_orders) == 1 for row in pdes):
            return ends[0]
    return None


def _outflow(equation: Row, face: Direction, start: Direction | None) -> Row | None:
    """What a face with no condition needs. One across which nothing is differentiated needs nothing."""
    box, name = equation.box, face_text(face, equation.box)
    if not any(index[face.axis] for index in equation.own_orders):
        return None
    axis = box.axes[face.axis]
    end = axis.high if face.sign > 0 else axis.low
    place = Box(each._replace(low=end, high=end) if each is axis else each for each in box.inputs)
    inputs = [node for node, each in zip(place.input_nodes(), box.inputs, strict=True) if not each.fixed]
    inputs += map(tree.variable, range(place.dimension, place.dimension + len(equation.orders)))
    across, gradient = along(face.axis, 1, box.dimension), tuple(filter(any, equation.own_orders))
    outward = tree.scaled(face.sign, equation.slope(across))
    has_diffusion = substituted(equation.slope(along(face.axis, 2, box.dimension)), inputs) is not tree.ZERO
    is_plain = not any(
        equation.involves(each, gradient) for each in (outward, *(own.coefficient for own in equation.leading))
    )
    if (
        start is None
        or face.axis == start.axis
        or has_diffusion
        or not is_plain
        or not equation.is_affine_in((across,))
    ):
        raise NoBoundError(f"the face {name} has no condition")
    leading = Leading(
        substituted(outward, inputs), f"the face {name} has no condition, and the flow is not proved to leave by it"
    )
    nothing = equation.equation._replace(root=tree.ZERO, conditions=())
    return equation._replace(
        name=f"the face {name}", face=face, box=place, equation=nothing, leading=(leading,), is_outflow=True
    )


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


def _level(conditions: Iterable[Row]) -> float:
    """About the mean of the values that conditions give to u, or 0."""
    values = []
    for row in (each for each in conditions if not each.leading):
        with float_work(), suppress(ZeroDivisionError):
            values.append(
                FLOAT_VALUES.evaluate(
                    given_value(row), [np.linspace(*span, _SIGN_SAMPLES)[None] for span in float_spans(row.box)]
                ).mean()
            )
    mean = float(np.mean(np.nan_to_num(values, posinf=0, neginf=0))) if values else 0.0
    return mean if abs(mean) > _NEAR**2 else 0.0


def oriented(row: Row, leading: list[Leading], guide: Node, level: float = 0) -> Row:
    """The row or its negative, whichever seems to make the guide positive."""
    sign = -1 if _seems_negative(guide, row, level) else 1
    return row._replace(
        equation=row.equation._replace(root=tree.scaled(sign, row.root)),
        leading=tuple(each._replace(coefficient=tree.scaled(sign, each.coefficient)) for each in leading),
    )


def normal_equation(row: Row, start: Direction | None, level: float) -> Row:
    """m ∂u/∂t − Σ a_i ∂²u/∂x_i² + H, where t runs away from the start."""
    box, indices, leading = row.box, [], []
    if start:
        indices.append(along(start.axis, 1, box.dimension))
        fault = f"the coefficient of the derivative along {box.axes[start.axis].name} is not proved to keep one sign"
        leading.append(Leading(tree.scaled(-start.sign, row.slope(indices[0])), fault))
    for index in (each for each in row.own_orders if sum(each) == 2):
        fault = f"the second derivative along {box.axes[index.index(2)].name} is not proved to have the sign of "
        fault += (
            "diffusion (a backward heat equation has not)"
            if start
            else "an elliptic equation (a wave in several variables has not)"
        )
        indices.append(index)
        leading.append(Leading(tree.scaled(-1, row.slope(index)), fault))
    if not row.is_affine_in(tuple(indices)):
        raise NoBoundError("the equation is not linear in its highest derivatives")
    return oriented(row, leading, leading[0].coefficient if leading else row.slope(along(0, 0, box.dimension)), level)


def _normal_condition(row: Row, box: Box, start: Direction | None) -> Row:
    """b ∂u/∂n + K(x, u), or c u − g."""
    assert row.face is not None
    value, across = along(0, 0, box.dimension), along(row.face.axis, 1, box.dimension)
    if row.face == start and row.orders != (value,):
        raise NoBoundError(f"{row.name} is the initial one, so it must give the value of one unknown alone")
    if not set(row.own_orders) <= {value, across}:
        raise NoBoundError(f"{row.name} is not a Dirichlet, Neumann or Robin condition")
    if across not in row.own_orders:
        if not row.is_affine:
            raise NoBoundError(f"{row.name} is not linear in the value of the solution")
        return oriented(row, [], row.slope(value))
    if not row.is_affine_in((across,)):
        raise NoBoundError(f"{row.name} is not linear in the derivative across that face")
    outward = tree.scaled(row.face.sign, row.slope(across))
    fault = f"in {row.name}, the coefficient of the derivative is not proved to keep one sign"
    return oriented(row, [Leading(outward, fault)], outward)


def _check_inflow(equation: Row, condition: Row, request: Request) -> None:
    """With no diffusion across a face, the equation itself settles u there, unless the flow enters by it.

    A condition is then one too many. As a rule no solution exists, and a bound on every solution would be empty.
    """
    face, box = condition.face, equation.box
    assert face is not None
    if along(face.axis, 2, box.dimension) in equation.own_orders:
        return
    inward = tree.scaled(-face.sign, equation.slope(along(face.axis, 1, box.dimension)))
    place = [node for node, axis in zip(condition.box.input_nodes(), box.inputs, strict=True) if not axis.fixed]
    is_known = not equation.involves_any(inward) or len({*equation.unknowns, *condition.unknowns}) == 1
    if is_known and not condition.leading and not equation.involves(inward, tuple(filter(any, equation.orders))):
        with suppress(ZeroDivisionError):
            speed = substituted(inward, [*place, *[given_value(condition)] * len(equation.orders)])
            if meets(speed, POSITIVE, condition.box, request):
                return
    raise NoBoundError(
        f"{condition.name} is on a face that the flow is not proved to enter by, where the equation already settles "
        "the solution, so there may be none"
    )


def check_monotone(row: Row, value: MultiIndex) -> None:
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


def _rows_of(
    equation: Row, conditions: Sequence[Row], start: Direction | None, periodic: Collection[int], request: Request
) -> list[Row]:
    """One unknown's equation, and then its rows on the faces."""
    box, faces = equation.box, [row.face for row in conditions]
    if twice := [row for row in conditions if faces.count(row.face) > 1]:
        raise NoBoundError(f"{twice[0].name} is one of two there, and the theorem takes one")
    on_faces = [_normal_condition(row, box, start) for row in conditions]
    equation = normal_equation(equation, start, _level([row for row in on_faces if row.face == start] or on_faces))
    for row in (each for each in on_faces if each.face != start):
        _check_inflow(equation, row, request)
    last_time = start and Direction(start.axis, -start.sign)
    every = (Direction(axis, sign) for axis in range(box.dimension) if axis not in periodic for sign in (-1, 1))
    outflows = (_outflow(equation, face, start) for face in every if face not in faces and face != last_time)
    return [equation, *on_faces, *filter(None, outflows)]


def normal_form(equations: Equations, request: Request) -> NormalForm:
    """Raises `NoBoundError`, naming the hypothesis that fails.

    Leading coefficients that involve the solution are left for `barriers` to check along the two barriers.
    """
    box, pieces = equations.box, [each.pieces[0] for each in equations.pdes]
    if not 1 <= box.dimension <= limits.SOLVED_DIMENSION:
        raise NoBoundError(
            f"it has {box.dimension} free inputs, and a solution is sought in 1 to {limits.SOLVED_DIMENSION}"
        )
    outputs = tuple(sorted({unknown.output for piece in pieces for unknown in piece.local.unknowns}))
    name = "the equation" if len(pieces) == 1 else "an equation"
    pdes = sorted((row_of(name, None, piece, box, outputs) for piece in pieces), key=lambda row: row.own)
    if [row.own for row in pdes] != list(range(len(outputs))):
        raise NoBoundError("this system does not have one equation in the derivatives of each unknown")
    for row in pdes:
        check_orders(row)
    conditions, periodic = _read_conditions(equations, pdes, outputs)
    if wave := as_first_order(pdes, conditions, periodic, request):
        pdes, conditions = wave
    start = start_of(pdes, conditions)
    if start is None and (len(pdes) > 1 or periodic):
        raise NoBoundError(f"it is a {'periodic problem' if periodic else 'system'} with no time")
    groups = [
        _rows_of(each, [row for row in conditions if row.own == each.own], start, periodic, request) for each in pdes
    ]
    rows = (*(group[0] for group in groups), *(row for group in groups for row in group[1:]))
    for row in rows:
        for coefficient, fault in row.leading:
            if not row.involves_any(coefficient) and not meets(coefficient, NONNEGATIVE, row.box, request):
                raise NoBoundError(fault)
    if start is None and not all(row.is_affine for row in rows):
        for row in rows:
            if row.face is None or row.leading:
                check_monotone(row, along(0, 0, box.dimension))
    return NormalForm(
        box, outputs, rows, start, periodic, WITH_A_JUMP if not wave and data_disagree(box, rows) else CLASSICAL
    )
