"""Brings a problem on a region to its normal form, and proves that its conditions cover the whole boundary."""

from __future__ import annotations

from collections.abc import Sequence
from itertools import permutations
from typing import NamedTuple

from tanhbound import limits
from tanhbound.analysis.zero_sets import same_side
from tanhbound.errors import NoBoundError
from tanhbound.graph import tree
from tanhbound.graph.derivatives import derivative
from tanhbound.graph.primitives import NONNEGATIVE, POSITIVE
from tanhbound.graph.regions import Region, above, joined_by
from tanhbound.graph.rewriting import substituted
from tanhbound.problem.box import Box
from tanhbound.problem.curves import face_curve, faces_of, has_points, is_empty
from tanhbound.problem.equations import Equations, PlacedEquation, piece_at
from tanhbound.problem.reading.names import TIME
from tanhbound.problem.reading.places import Place, boundary_of, restricted
from tanhbound.problem.unknowns import Direction, Equation
from tanhbound.proofs.errors.signs import meets
from tanhbound.proofs.plans.spelling import spelled
from tanhbound.proofs.requests import Request
from tanhbound.proofs.solutions.form import check_monotone, check_orders, normal_equation, oriented, row_of, start_of
from tanhbound.proofs.solutions.rows import Leading, Row


class PlacedRow(NamedTuple):
    """A row on its `place`, and the same `equation` in all the inputs, with the row's sign."""

    row: Row
    place: Place
    equation: Equation


class RegionForm(NamedTuple):
    """The equation is its first part. If it `is_laplacian`, the second derivatives occur only as u_xx + u_yy."""

    box: Box
    output: int
    parts: tuple[PlacedRow, ...]
    is_laplacian: bool


def _named(box: Box, part: Place) -> str:
    assert part.curve
    face = next((each for each in faces_of(box) if face_curve(box, each) is part.curve), None)
    if face:
        axis = box.inputs[face.axis]
        return f"{axis.name}={(axis.high if face.sign > 0 else axis.low).text}"
    return f"the curve {spelled(part.curve, [axis.name for axis in box.inputs])} = 0"


def _misses(place: Box, region: Region) -> bool:
    return is_empty(place, place.cut & region.at(place.input_nodes()))


def _with_sign(piece: PlacedEquation, before: Row, row: Row) -> PlacedRow:
    root = tree.scaled(1 if row.root is before.root else -1, piece.equation.root)
    return PlacedRow(row, piece.place, piece.equation._replace(root=root))


def _condition(box: Box, part: Place, piece: PlacedEquation, name: str, output: int) -> PlacedRow:
    """c u − g, or β·∇u + K with β pointing strictly outward."""
    row, value = row_of(name, Direction(0), piece, box, [output]), (0,) * box.dimension
    gradient = tuple(filter(any, row.orders))
    if any(sum(index) > 1 for index in gradient) or any(each.at for each in piece.local.unknowns):
        raise NoBoundError(f"{name} is not a Dirichlet, Neumann or Robin condition")
    if not row.is_affine_in(gradient or row.orders) or any(row.involves_any(row.slope(each)) for each in gradient):
        raise NoBoundError(f"{name} is not linear in the {'derivatives' if gradient else 'value'} of the solution")
    if not gradient:
        return _with_sign(piece, row, oriented(row, [], row.slope(value)))
    assert part.curve
    normal = part.normal
    if (
        normal is None
        or any(box.axes[index.index(1)].name == TIME for index in gradient)
        or any(box.inputs[axis].name == TIME for axis in part.curve.axes)
    ):
        raise NoBoundError(f"{name} has a derivative, and its place moves with time or is an end of it")
    slopes = (derivative(part.curve, box.for_every_input(index)) for index in gradient)
    outward = tree.combination(
        (-1, substituted(slope, row.box.input_nodes()) * row.slope(index))
        for slope, index in zip(slopes, gradient, strict=True)
    )
    leading = Leading(outward, f"the derivative in {name} is not proved to point out of the region")
    return _with_sign(piece, row, oriented(row, [leading], outward))


def _check_apart(box: Box, parts: Sequence[PlacedRow]) -> None:
    """Two parts with a derivative may meet only if both are faces, with the derivative straight across."""
    sloped = [each for each in parts if each.row.leading]
    for first, second in permutations(sloped, 2):
        assert first.place.curve and second.place.curve
        is_square = all(
            isinstance(each.place.normal, Direction) and sum(map(any, each.row.orders)) == 1 for each in (first, second)
        )
        if is_square or first.place.curve is second.place.curve:
            continue
        meeting = (
            above(second.place.curve)
            & above(tree.scaled(-1, second.place.curve))
            & second.place.box.band.region.closed()
        )
        if not _misses(first.place.box, meeting):
            raise NoBoundError(
                f"{first.row.name} has a derivative, and meets another that has, at a corner of the region"
            )


def _on_boundary(equations: Equations, part: Place, output: int) -> list[PlacedRow]:
    """The conditions on one part of the boundary. `NoBoundError` says that they do not cover it, if there are any."""
    box, found, restrictions = equations.box, [], []
    assert part.curve
    for stated in equations.conditions:
        for piece in (each for each in stated.pieces if each.place.curve):
            assert piece.place.curve
            side, place = same_side(piece.place.curve, part.curve), restricted(part, piece.place.restriction)
            if (side > 0 or (side and not piece.place.normal)) and has_points(place.box):
                found.append(
                    _condition(
                        box,
                        part,
                        piece_at(stated.source, piece.equation, place),
                        f"the condition at {stated.where}",
                        output,
                    )
                )
                restrictions.append(place.restriction)
    if found and not _misses(part.box, ~joined_by("any", restrictions).closed()):
        raise NoBoundError(f"a part of the boundary on {_named(box, part)} has no condition")
    return found


def region_form(equations: Equations, request: Request) -> RegionForm:
    """Raises `NoBoundError`, naming the hypothesis that fails."""
    box, (piece, *others) = equations.box, (each.pieces[0] for each in equations.pdes)
    outputs = {unknown.output for unknown in equations.unknowns()}
    if others or len(outputs) > 1 or equations.periodic or box.dimension > limits.SOLVED_DIMENSION:
        raise NoBoundError("it is on a region, and is a system, is periodic, or has over three free inputs")
    if any(each.place.curve is None for stated in equations.conditions for each in stated.pieces):
        raise NoBoundError("it has a condition at a point or an edge, and not along the boundary")
    typed = row_of("the equation", None, piece, box, list(outputs))
    check_orders(typed)
    boundary = [(part, _on_boundary(equations, part, min(outputs))) for part in boundary_of(box)]
    free = [place for place, axis in enumerate(box.inputs) if not axis.fixed]
    faces = {face_curve(box, face): Direction(free.index(face.axis), face.sign) for face in faces_of(box)}
    valued = {faces[part.curve]: own for part, own in boundary if own and part.curve in faces}
    start = start_of([typed], [own[0].row._replace(face=face) for face, own in valued.items()])
    depths = [max(index[axis] for index in typed.orders) for axis in range(box.dimension)]
    if any(depth == 1 and (start is None or axis != start.axis) for axis, depth in enumerate(depths)):
        raise NoBoundError("it is on a region, and has a flow with no diffusion along it")
    if start and any(each.row.leading for each in valued[start]):
        raise NoBoundError("its initial condition must give the value of the solution")
    for part, own in boundary:
        face = faces.get(part.curve or tree.ZERO)
        if not own and not (face and (not depths[face.axis] or (start and face.axis == start.axis))):
            raise NoBoundError(f"the part of the boundary on {_named(box, part)} has no condition")
    parts = (_with_sign(piece, typed, normal_equation(typed, start, 0)), *(each for _, own in boundary for each in own))
    _check_apart(box, parts[1:])
    for row in (each.row for each in parts):
        for coefficient, fault in (each for each in row.leading if not row.involves_any(each.coefficient)):
            if not meets(coefficient, POSITIVE if row.face else NONNEGATIVE, row.box, request):
                raise NoBoundError(fault)
    if start is None and not all(each.row.is_affine for each in parts):
        for row in (each.row for each in parts if each.row.face is None or each.row.leading):
            check_monotone(row, (0,) * box.dimension)
    is_laplacian = depths == [2, 2] and typed.slope((2, 0)) is typed.slope((0, 2))
    return RegionForm(box, min(outputs), parts, is_laplacian)
