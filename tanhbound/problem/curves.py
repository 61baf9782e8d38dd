"""Places on curves, and the boundary of a region. `docs/proofs/regions.md` says why its parts cover that."""

from __future__ import annotations

from collections import deque
from collections.abc import Callable, Mapping
from fractions import Fraction
from itertools import combinations

from tanhbound.analysis import ranges
from tanhbound.analysis.ranges import Cell
from tanhbound.analysis.zero_sets import quadratic_terms, same_side
from tanhbound.arithmetic.balls import precision
from tanhbound.graph import tree
from tanhbound.graph.balls import constant_as_real
from tanhbound.graph.primitives import POSITIVE, function
from tanhbound.graph.regions import NOWHERE, Region, above, joined_by
from tanhbound.graph.rewriting import substituted
from tanhbound.graph.tree import Node
from tanhbound.problem.box import Axis, Box, Chart
from tanhbound.problem.formula import bits_for, cell_of
from tanhbound.problem.reading.numbers import read_number
from tanhbound.problem.unknowns import Direction

_MOST_CELLS, _MOST_INEQUALITIES = 1_500, 40
_HALF = Fraction(1, 2)


def has_points(box: Box) -> bool | None:
    """True if one is proved to lie in its cut, False if that is proved to be empty, and None if neither is."""
    whole = cell_of(box.axes)
    cells, axes = deque([whole]), {axis for each in box.cut.inequalities() for axis in each.node.axes}
    with precision(bits_for(box)):
        for _ in range(_MOST_CELLS):
            if not ranges.is_outside(box.cut, cell := cells.popleft()):
                if _shows_a_point(box, cell):
                    return True
                cells += ranges.halves(cell, whole, axes) if axes else [cell]
            if not cells:
                return False
    return None


def _shows_a_point(box: Box, cell: Cell) -> bool:
    if box.vanishing is None:
        return ranges.is_inside(box.part, ranges.centre(cell))
    places = [ranges.centre(cell), *(tuple((ends[side],) * 2 for ends in cell) for side in (0, 1))]
    sides = (above(tree.scaled(sign, box.vanishing), strictly=True) for sign in (1, -1))
    return ranges.is_inside(box.part, cell) and all(
        any(ranges.is_outside(side, each) for each in places) for side in sides
    )


def _chart(
    band: Box,
    parameters: Mapping[int, Axis | None],
    formulas: Callable[[list[Node]], Mapping[int, Node]],
    stretch: Node,
) -> Chart:
    """Each input in `parameters` gives way to one, or to nothing, and `formulas` gives it from the free ones."""
    inputs = [parameters.get(place, axis) or axis._replace(high=axis.low) for place, axis in enumerate(band.inputs)]
    nodes = Box(inputs).input_nodes()
    given = formulas(nodes)
    return Chart(inputs, band, [given.get(place, node) for place, node in enumerate(nodes)], stretch)


def _plane(band: Box, slopes: Mapping[int, Node], constant: Node) -> Chart:
    solved = max(slopes, key=lambda axis: abs(float(constant_as_real(slopes[axis]))))
    ratios = {axis: slope * tree.power(slopes[solved], -1) for axis, slope in slopes.items() if axis != solved}
    stretch = tree.power(tree.combination((1, tree.power(each, 2)) for each in (tree.ONE, *ratios.values())), _HALF)

    def formulas(nodes: list[Node]) -> dict[int, Node]:
        terms = [constant * tree.power(slopes[solved], -1), *(ratio * nodes[axis] for axis, ratio in ratios.items())]
        return {solved: tree.combination((-1, each) for each in terms)}

    return _chart(band, {solved: None}, formulas, stretch)


def _circle(band: Box, first: int, second: int, terms: Mapping[tuple[int, ...], Node]) -> Chart | None:
    scale = tree.power(terms[first, first], -1)
    centre = [tree.scaled(-_HALF, terms.get((axis,), tree.ZERO) * scale) for axis in (first, second)]
    square = centre[0] * centre[0] + centre[1] * centre[1] - terms.get((), tree.ZERO) * scale
    if not constant_as_real(square).certainly_above(0):
        return None
    radius = tree.power(square, _HALF)

    def formulas(nodes: list[Node]) -> dict[int, Node]:
        parts = zip((first, second), centre, ("cos", "sin"), strict=True)
        return {axis: middle + radius * function(name, nodes[first]) for axis, middle, name in parts}

    return _chart(
        band, {first: Axis("angle", read_number(0, ""), read_number("2*pi", "")), second: None}, formulas, radius
    )


def on_curve(box: Box, curve: Node, region: Region) -> Box:
    """Its zeros in a region of the box. A line, a plane or a circle gets parameters, which give its length too."""
    band, axes = Box(box.inputs, region, curve), sorted(box.pinned(curve).axes)
    terms = quadratic_terms(box.pinned(curve)) or {}
    squares = {key: value for key, value in terms.items() if len(key) == 2}
    if not squares and (slopes := {key[0]: value for key, value in terms.items() if key}):
        return _plane(band, slopes, terms.get((), tree.ZERO))
    is_round = len(axes) == 2 and list(squares) == [(axis, axis) for axis in axes] and len(set(squares.values())) == 1
    return (_circle(band, axes[0], axes[1], terms) if is_round else None) or band


def _settled(region: Region, curve: Node, sign: int) -> Region:
    def settled(inequality: Region) -> Region:
        side = same_side(inequality.node, curve)
        return above(tree.number(side * sign), inequality.kind == ">") if side else inequality

    return region.mapped(settled)


def on_side(box: Box, region: Region, curve: Node, sign: int) -> Region:
    """What is left of a region where the curve's node has this sign, which may be 0."""
    pinned = region.mapped(lambda each: each._replace(node=box.pinned(each.node)))
    return _settled(pinned, box.pinned(curve), sign)


def _any_possible(*regions: Region) -> Region:
    """A contradiction must go now, as it would hold along its curves once those are closed."""
    return joined_by("any", [each for each in regions if not _never_holds(each)])


def inner_edge(box: Box, curve: Node) -> Region:
    """The part of the boundary on a curve that has the region where its node is positive. A wall counts twice."""
    inner, on_it, outer = (on_side(box, box.region, curve, sign) for sign in (1, 0, -1))
    return _any_possible(inner & ~outer, inner & ~on_it, on_it & ~inner & ~outer)


def face_curve(box: Box, face: Direction) -> Node:
    """It is positive inside the box."""
    axis = box.inputs[face.axis]
    return tree.scaled(-face.sign, tree.variable(face.axis) - (axis.high if face.sign > 0 else axis.low).node)


def faces_of(box: Box) -> list[Direction]:
    return [Direction(place, sign) for place, axis in enumerate(box.inputs) if not axis.fixed for sign in (-1, 1)]


def _is_a_face(box: Box, node: Node) -> bool:
    return any(same_side(box.pinned(node), face_curve(box, face)) for face in faces_of(box))


def _never_holds(region: Region, rules_out: Callable[[Region], bool] = NOWHERE.__eq__) -> bool:
    """It tries each sign of each curve that is named from both sides, and then what is left must be ruled out."""
    nodes = [each.node for each in region.inequalities()]
    both_ways = next((first for first, second in combinations(nodes, 2) if same_side(first, second) < 0), None)
    if both_ways is None or len(nodes) > _MOST_INEQUALITIES:
        return rules_out(region)
    return all(_never_holds(_settled(region, both_ways, sign), rules_out) for sign in (1, 0, -1))


def is_empty(box: Box, region: Region) -> bool:
    """Whether a region of its free inputs, as that is typed, is proved to have no point in the box."""
    with precision(bits_for(box)):
        return _never_holds(
            region, lambda left: not ranges.find_doubt(tree.number(-1), POSITIVE, cell_of(box.axes), region=left)
        )


def on_face(box: Box, face: Direction, place: Box) -> Region:
    """The region's part of a face, which is this place. Points that curves only touch are left to their own parts."""
    inner, on_it = (on_side(box, box.region, face_curve(box, face), sign) for sign in (1, 0))
    nodes = [each.node for each in (inner | on_it).inequalities()]

    def opened(inequality: Region) -> Region:
        there = substituted(inequality.node, place.input_nodes())
        is_one_sided = all(same_side(inequality.node, each) >= 0 for each in nodes)
        return above(there, bool(there.axes) and is_one_sided and not _is_a_face(box, inequality.node))

    return NOWHERE if nodes and is_empty(place, (inner | on_it).mapped(opened)) else inner | on_it


def curves_of(box: Box) -> list[Node]:
    """Those of its region, once each, but for its own faces."""
    found: list[Node] = []
    for node in (box.pinned(each.node) for each in box.region.inequalities()):
        if node.axes and not _is_a_face(box, node) and not any(same_side(node, each) for each in found):
            found.append(node)
    return found


def has_wall(box: Box, curve: Node) -> bool:
    """Whether it is seen to part the region from itself, or to be a part with no interior."""
    inner, on_it, outer = (on_side(box, box.region, curve, sign) for sign in (1, 0, -1))
    if _is_a_face(box, curve):
        outer = NOWHERE
    return bool(has_points(on_curve(box, curve, _any_possible(inner & outer & ~on_it, on_it & ~inner & ~outer))))
