"""Proves signs on a box by subdivision: that a formula is defined, where it has kinks, where it vanishes."""

from __future__ import annotations

from collections.abc import Collection, Iterable, Iterator, Sequence
from contextlib import suppress
from typing import NamedTuple

from flint import fmpq

from tanhbound.analysis.intervals import INTERVALS, Interval, UnboundedError
from tanhbound.analysis.subdivision import Subdivision
from tanhbound.analysis.zero_sets import same_side
from tanhbound.arithmetic.balls import rational
from tanhbound.graph import tree
from tanhbound.graph.derivatives import partials
from tanhbound.graph.primitives import NONNEGATIVE, NONZERO, POSITIVE
from tanhbound.graph.regions import EVERYWHERE, Region
from tanhbound.graph.rewriting import rewritten
from tanhbound.graph.tree import Node
from tanhbound.theory.counts import multi_indices_up_to

Cell = tuple[tuple[fmpq, fmpq], ...]
_FINEST = fmpq(1, 2**70)
# Budgets count evaluations of one node, so that a long formula gets fewer pieces.
DOMAIN_BUDGET, _KINK_BUDGET, _SUPPORT_PIECES = 30_000, 1_500, 400
_FEW_AXES = 8


class Doubt(NamedTuple):
    """A place where a requirement was not proved: it fails there, or the cell is a point, or work ran out."""

    cell: Cell
    outcome: str


FAILS, PINPOINTED, GAVE_UP = "fails", "pinpointed", "gave up"


def intervals(cell: Cell) -> list[Interval]:
    return [Interval(*ends) for ends in cell]


def centre(cell: Cell) -> Cell:
    return tuple(((low + high) / 2,) * 2 for low, high in cell)


def _with(cell: Cell, axis: int, low: fmpq, high: fmpq) -> Cell:
    return (*cell[:axis], (low, high), *cell[axis + 1 :])


def cut(cell: Cell, axis: int, place: fmpq) -> tuple[Cell, Cell]:
    return _with(cell, axis, cell[axis][0], place), _with(cell, axis, place, cell[axis][1])


def _share(cell: Cell, whole: Cell, axis: int) -> fmpq:
    return (cell[axis][1] - cell[axis][0]) / (whole[axis][1] - whole[axis][0])


def halves(cell: Cell, whole: Cell, axes: Collection[int]) -> tuple[Cell, Cell]:
    axis = max(sorted(axes), key=lambda each: _share(cell, whole, each))
    return cut(cell, axis, (cell[axis][0] + cell[axis][1]) / 2)


def slopes_on(node: Node, cell: Cell) -> list[Interval]:
    """The range of the node's slope along each axis."""
    _, *slopes = partials(INTERVALS, node, intervals(cell), multi_indices_up_to(1, len(cell))).values()
    return slopes


def lowest_face(cell: Cell, slopes: Sequence[Interval]) -> Cell:
    """The part of the cell that holds the minimum, as far as the signs of the slopes along the first axes show."""
    face = list(cell)
    for axis, slope in enumerate(slopes):
        low, high = cell[axis]
        if slope.low >= 0:
            face[axis] = low, low
        elif slope.high <= 0:
            face[axis] = high, high
    return tuple(face)


def _on_lowest_face(node: Node, cell: Cell) -> Interval:
    slopes = slopes_on(node, cell) if 0 < len(cell) <= _FEW_AXES else []
    return INTERVALS.evaluate(node, intervals(lowest_face(cell, slopes)))


def _holds(value: Interval, requirement: str) -> bool:
    if requirement == NONNEGATIVE:
        return value.low >= 0
    return value.low > 0 or (requirement == NONZERO and value.high < 0)


def _proved(node: Node, requirement: str, cell: Cell) -> bool:
    try:
        if _holds(INTERVALS.evaluate(node, intervals(cell)), requirement):
            return True
        signed = [node, tree.scaled(-1, node)] if requirement == NONZERO else [node]
        strictness = NONNEGATIVE if requirement == NONNEGATIVE else POSITIVE
        return any(_holds(_on_lowest_face(each, cell), strictness) for each in signed)
    except UnboundedError:
        return False


def _fails(node: Node, requirement: str, place: Cell) -> bool:
    try:
        value = INTERVALS.evaluate(node, intervals(place))
    except UnboundedError:
        return False
    if requirement == NONZERO:
        return value.low >= 0 and value.high <= 0
    return value.high < 0 if requirement == NONNEGATIVE else value.high <= 0


def _surely(region: Region, cell: Cell, strictly: bool) -> bool:
    def test(inequality: Region) -> bool:
        with suppress(UnboundedError):
            value = INTERVALS.evaluate(inequality.node, intervals(cell))
            return _holds(value, POSITIVE if strictly or inequality.kind == ">" else NONNEGATIVE)
        return False

    return bool(region.holds(test))


def is_inside(region: Region, cell: Cell) -> bool:
    """With room to spare."""
    return _surely(region, cell, strictly=True)


def is_outside(region: Region, cell: Cell) -> bool:
    return region != EVERYWHERE and _surely(~region, cell, strictly=False)


def find_doubt(
    node: Node, requirement: str, whole: Cell, budget: int = _KINK_BUDGET, region: Region = EVERYWHERE
) -> Doubt | None:
    """None if the node is proved to meet the requirement on all of the cell that lies in the region."""
    bounding = region.parts if region.kind == "all" else [region]
    if requirement == NONNEGATIVE and any(each.kind == ">=" and same_side(node, each.node) > 0 for each in bounding):
        return None
    axes = node.axes.union(*(each.node.axes for each in region.inequalities()))
    cost = len(tree.in_order(node)) * (1 + len(node.axes)) // 2
    cells = Subdivision([whole], lambda cell: is_outside(region, cell) or _proved(node, requirement, cell) or None)
    while (cell := cells.unsettled()) is not None:
        for place in (centre(cell), *(tuple((ends[side],) * 2 for ends in cell) for side in (0, 1))):
            if _fails(node, requirement, place) and not is_outside(region, place):
                return Doubt(place, FAILS)
        if all(_share(cell, whole, axis) < _FINEST for axis in axes):
            return Doubt(cell, PINPOINTED)
        budget -= cost
        if budget < 0:
            return Doubt(cell, GAVE_UP)
        cells.split(reversed(halves(cell, whole, axes)))
    return None


def resolve_kinks(root: Node, cell: Cell, budget: int = _KINK_BUDGET, region: Region = EVERYWHERE) -> Node:
    """The same function on the region's part of the cell, in which every node but a kink is analytic there."""
    root_budget = DOMAIN_BUDGET if budget else 0

    def resolve(node: Node) -> Node:
        if node.operation not in ("kink", "power") or not node.axes:
            return node
        inner, exponent = node.operands[0], node.numbers[0]
        whole = exponent.denominator == 1
        if node.operation == "power":
            smooth = whole or exponent < 0 or not find_doubt(inner, POSITIVE, cell, root_budget, region)
            return node if smooth else tree.kink(inner, exponent, 0)
        for sign, factor in ((1, 1), (-1, node.numbers[1])):
            side = tree.scaled(sign, inner)
            if not find_doubt(
                side, NONNEGATIVE if (whole and exponent) or not factor else POSITIVE, cell, budget, region
            ):
                return tree.scaled(factor, tree.power(side, exponent))
        return node

    return rewritten(root, resolve)


def kinks(root: Node) -> list[Node]:
    return [node for node in tree.in_order(root) if node.operation == "kink" and node.axes]


def _cut_at_kink(nodes: Sequence[Node], cell: Cell, whole: Cell) -> tuple[Cell, Cell]:
    """Cuts exactly at a kink that is a plane across one axis, else in half."""
    for inner in (node.operands[0] for node in nodes):
        linear = inner.operation == "sum" and [part.operation for part in inner.operands] == ["input"]
        if linear or inner.operation == "input":
            (axis,), place = inner.axes, rational(-inner.numbers[0] / inner.numbers[1]) if linear else fmpq(0)
            if cell[axis][0] < place < cell[axis][1]:
                return cut(cell, axis, place)
    return halves(cell, whole, {axis for node in nodes for axis in node.axes})


def _outside(whole: Cell, support: Cell) -> Iterator[Cell]:
    """Slabs that cover the part of the whole that is not in the support."""
    for axis, ((low, high), (first, last)) in enumerate(zip(whole, support, strict=True)):
        if low < first:
            yield _with(whole, axis, low, first)
        if last < high:
            yield _with(whole, axis, last, high)


def find_nonzero(root: Node, whole: Cell, support: Cell) -> Cell | None:
    """None if the formula is proved to vanish outside the support, else a cell where that failed."""

    def resolved(node: Node, cells: Iterable[Cell]) -> list[tuple[Node, Cell]]:
        return [(resolve_kinks(node, cell, budget=0), cell) for cell in cells]

    slabs = resolved(root, _outside(whole, support))
    pieces = Subdivision(slabs, lambda piece: piece[0] is tree.ZERO or None)
    budget = _SUPPORT_PIECES + len(slabs)
    while (piece := pieces.unsettled()) is not None:
        node, cell = piece
        budget -= 1
        if not kinks(node) or _proved(node, NONZERO, centre(cell)) or budget < 0:
            return cell
        pieces.split(resolved(node, _cut_at_kink(kinks(node), cell, whole)))
    return None
