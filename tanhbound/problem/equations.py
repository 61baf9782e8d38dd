"""Equations and conditions, each tied to the places where it holds, and their residuals for a network."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cache
from typing import NamedTuple

from tanhbound.analysis.ranges import resolve_kinks
from tanhbound.arithmetic.balls import precision
from tanhbound.deadlines import check_time
from tanhbound.graph import tree
from tanhbound.graph.derivatives import derivative
from tanhbound.graph.rewriting import rewritten, substituted
from tanhbound.graph.tree import Node
from tanhbound.problem.box import Box, Chart
from tanhbound.problem.formula import FormulaTarget
from tanhbound.problem.reading.formulas import OUT_OF_RANGE, Formula
from tanhbound.problem.reading.places import Place, fixed_at
from tanhbound.problem.reading.tokens import Source
from tanhbound.problem.unknowns import Equation, Unknown
from tanhbound.theory.counts import along

INTERIOR = "interior"


class Face(NamedTuple):
    """`expression` should vanish on `box`. It is a node in that box's free inputs, of which there may be none.

    It is `equation`, in the same inputs, with a network's outputs and their derivatives as the unknowns.
    It is defined if each node in `conditions` meets its requirement on the box. That is still to be proved.
    If the box is a `Chart`, `on_band` is the equation in the inputs that the network is run on.
    """

    box: Box
    expression: Node
    equation: Equation
    conditions: tuple[tuple[Node, str], ...] = ()
    on_band: Equation | None = None


class Residual(NamedTuple):
    """One row of the answer: an equation and its place, as they were typed, and each face that it covers."""

    equation: str
    where: str
    faces: tuple[Face, ...]


class PlacedEquation(NamedTuple):
    """An equation at one place.

    `equation` is in all the inputs. `local` is the same in the place's free inputs, with unknown j as the variable
    after them plus j. Its conditions all involve unknowns: the others are proved.
    """

    place: Place
    equation: Equation
    local: Equation
    on_band: Equation | None = None


class Stated(NamedTuple):
    """One `--pde` or `--bc`."""

    text: str
    where: str
    pieces: tuple[PlacedEquation, ...]
    source: Source


@contextmanager
def refusing(source: Source, when: str) -> Iterator[None]:
    """Substitution is exact arithmetic, so it can meet a division by zero or a number too long to hold."""
    try:
        yield
    except ZeroDivisionError:
        raise source.error(0, f"{when}, this divides by zero; multiply it out") from None
    except OverflowError:
        raise source.error(0, f"{when}, its numbers grow too large; {OUT_OF_RANGE}") from None


def _may_bend(node: Node) -> bool:
    return node.operation == "kink" or (node.operation == "power" and node.numbers[0].denominator > 1)


def piece_at(source: Source, equation: Equation, place: Place) -> PlacedEquation:
    """Proves that all of the equation that involves no unknown is defined at the place, or refuses it."""
    check_time()
    free = place.box.dimension
    inputs = [*place.box.input_nodes(), *(tree.variable(free + each) for each in range(len(equation.unknowns)))]

    def is_known(node: Node) -> bool:
        return all(axis < free for axis in node.axes)

    with refusing(source, "at its place"):
        conditions = [each._replace(node=substituted(each.node, inputs)) for each in equation.conditions]
        known = tuple(each for each in conditions if is_known(each.node))
        needs_proof = known or any(map(_may_bend, tree.in_order(equation.root)))
        proved = FormulaTarget(Formula(source, source.text, tree.ZERO, known), place.box, ()) if needs_proof else None
        root = substituted(equation.root, inputs)
        if proved:
            cell = proved.cell
            with precision(proved.bits):
                root = rewritten(
                    root,
                    lambda node: (
                        resolve_kinks(node, cell, region=place.box.cut) if _may_bend(node) and is_known(node) else node
                    ),
                )
    left = tuple(each for each in conditions if not is_known(each.node))
    on_band = piece_at(source, equation, Place(place.box.band)).local if isinstance(place.box, Chart) else None
    return PlacedEquation(place, equation, Equation(root, equation.unknowns, left), on_band)


@dataclass(frozen=True)
class Equations:
    """`periodic` lists inputs, and `periodic_outputs` the outputs that must agree across each of them."""

    box: Box
    pdes: tuple[Stated, ...] = ()
    conditions: tuple[Stated, ...] = ()
    periodic: tuple[int, ...] = ()
    periodic_outputs: tuple[int, ...] = ()

    def __bool__(self) -> bool:
        return bool(self.pdes or self.conditions or self.periodic)

    def _periodic_unknowns(self, place: int) -> list[Unknown]:
        """Each output, and its slope along a periodic input."""
        indices = [along(place, order, len(self.box.inputs)) for order in (0, 1)]
        return [Unknown(output, index) for output in self.periodic_outputs for index in indices]

    def unknowns(self) -> list[Unknown]:
        """Every derivative of an output that a residual takes."""
        pieces = [piece for stated in (*self.pdes, *self.conditions) for piece in stated.pieces]
        stated = [unknown for piece in pieces for unknown in piece.local.unknowns]
        return stated + [unknown for place in self.periodic for unknown in self._periodic_unknowns(place)]

    def residuals(self, outputs: Sequence[Node]) -> list[Residual]:
        """Equations, conditions, then periodic rows. Each output is a node of size 1 in all the inputs."""

        @cache
        def partial(unknown: Unknown) -> Node:
            return derivative(outputs[unknown.output], unknown.orders)

        rows = []
        for stated in (*self.pdes, *self.conditions):
            with refusing(stated.source, "with the network put in"):
                rows.append(
                    Residual(
                        stated.text,
                        stated.where,
                        tuple(
                            _face(each.place.box, each.local, partial)._replace(on_band=each.on_band)
                            for each in stated.pieces
                        ),
                    )
                )
        for place in self.periodic:
            with refusing(Source("--periodic", self.box.inputs[place].name), "with the network put in"):
                rows.append(self._periodic_row(place, partial))
        return rows

    def periodic_faces(self, place: int) -> list[tuple[Box, Equation]]:
        """Each is the lower face, and its equation is the value on the upper one less that on the lower."""
        axis = self.box.inputs[place]
        lower = fixed_at(self.box, {place: axis.low}).box
        difference = tree.variable(lower.dimension + 1) - tree.variable(lower.dimension)
        pairs = ((here, here._replace(at=((place, axis.high.node),))) for here in self._periodic_unknowns(place))
        return [(lower, Equation(difference, pair, ())) for pair in pairs]

    def rows(self) -> list[list[tuple[Box, Equation]]]:
        """For each residual, each place with the equation in its free inputs."""
        stated = [[(piece.place.box, piece.local) for piece in each.pieces] for each in (*self.pdes, *self.conditions)]
        return stated + list(map(self.periodic_faces, self.periodic))

    def _periodic_row(self, place: int, partial: Callable[[Unknown], Node]) -> Residual:
        axis, faces = self.box.inputs[place], (_face(*each, partial) for each in self.periodic_faces(place))
        return Residual(f"periodic in {axis.name}", f"{axis.name}={axis.low.text},{axis.high.text}", tuple(faces))


def _face(box: Box, local: Equation, partial: Callable[[Unknown], Node]) -> Face:
    unknowns = []
    for unknown in local.unknowns:
        check_time()
        nodes = [dict(unknown.at).get(axis, node) for axis, node in enumerate(box.input_nodes())]
        unknowns.append(substituted(partial(unknown._replace(at=())), nodes))
    inputs = [*map(tree.variable, range(box.dimension)), *unknowns]
    conditions = dict.fromkeys((substituted(each.node, inputs), each.requirement) for each in local.conditions)
    return Face(box, substituted(local.root, inputs), local, tuple(conditions))
