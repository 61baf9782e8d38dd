"""Proves that every solution lies between p − w and p + w, slab by slab. The polynomials may come from anywhere."""

from __future__ import annotations

from collections.abc import Sequence
from functools import partial
from operator import itemgetter
from typing import NamedTuple

import numpy as np

from tanhbound.arithmetic.arrays import Floats
from tanhbound.arithmetic.elementary import float_work
from tanhbound.errors import NoBoundError
from tanhbound.graph import tree
from tanhbound.graph.primitives import NONNEGATIVE, NONZERO
from tanhbound.graph.tree import Node
from tanhbound.polynomials.enclosure import Enclosure
from tanhbound.proofs.errors.piecewise import Piecewise
from tanhbound.proofs.numbers.chebyshev_models import ChebyshevModels, coordinates, is_positive_on, range_of
from tanhbound.proofs.numbers.domains import Sign, known_sign
from tanhbound.proofs.numbers.pieces import Frame, Pieces
from tanhbound.proofs.solutions.monotonicity import slope_along
from tanhbound.proofs.solutions.rows import NormalForm, Row
from tanhbound.proofs.solutions.slabs import Glued, Slab, cells_of
from tanhbound.proofs.solutions.solution import Solution, joined_solutions


def on_place(row: Row, cells: Pieces, function: Enclosure) -> Enclosure:
    """A function of a slab's cells, where the row holds: on them all, or on their sides that lie in its face."""
    if row.face is None:
        return function
    axis, sign = row.face
    return function.take(np.flatnonzero(cells.centre[:, axis] + sign * cells.half[:, axis] == (sign > 0))).at_end(
        axis, sign
    )


def inputs_on(row: Row, frame: Frame, cells: Pieces) -> list[Enclosure]:
    """The row's own free inputs."""
    every = enumerate(coordinates(frame, cells))
    return [on_place(row, cells, each) for axis, each in every if row.face is None or axis != row.face.axis]


class _Substitution:
    """One row, with a barrier in the place of its own unknown. Any other may be anywhere between its barriers."""

    def __init__(
        self, row: Row, frame: Frame, cells: Pieces, functions: Sequence[tuple[Glued, Glued]], sign: int
    ) -> None:
        self._row, self._sign, self._models = row, sign, ChebyshevModels(frame.dimension)
        self._inputs, margins = inputs_on(row, frame, cells), []
        self._others: list[int] = []
        for unknown, index in row.derivatives:
            centre, margin = (on_place(row, cells, each.derivative(index)) for each in functions[unknown])
            if unknown == row.own:
                centre += margin.scaled(sign)
            else:
                self._others.append(len(self._inputs))
                margins.append(margin)
            self._inputs.append(centre)
        self._inputs += margins

    def _anywhere(self, inputs: Sequence[Enclosure]) -> list[Enclosure]:
        blurred = list(inputs)
        for variable, margin in zip(self._others, inputs[len(inputs) - len(self._others) :], strict=True):
            blurred[variable] = inputs[variable].widened(range_of(margin).largest_size())
        return blurred

    def _is_positive(self, node: Node) -> bool:
        return is_positive_on(lambda inputs: self._models.evaluate(node, self._anywhere(inputs)), self._inputs)

    def meets(self, node: Node, requirement: str) -> bool:
        """Whether a node in the row's variables, which must be defined, is proved to meet it on the row's place."""
        if requirement == NONNEGATIVE and known_sign(node, exact=True) >= Sign.NOT_NEGATIVE:
            return True
        return self._is_positive(node) or (requirement == NONZERO and self._is_positive(tree.scaled(-1, node)))

    def _least_residual(self, inputs: Sequence[Enclosure]) -> Enclosure:
        """By the mean value theorem, another unknown can take off at most its margin times the largest slope in it."""
        least, anywhere = self._models.evaluate(self._row.root, inputs).scaled(self._sign), self._anywhere(inputs)
        for variable, margin in zip(self._others, inputs[len(inputs) - len(self._others) :], strict=True):
            slope = self._models.evaluate(slope_along(self._row.root, variable), anywhere)
            least += margin.scaled(-range_of(slope).largest_size())
        return least

    def check(self) -> None:
        """That it is a strict supersolution of the row if the sign is 1, and a strict subsolution if it is −1."""
        row = self._row
        for node, requirement, _ in row.equation.conditions:
            if row.involves_any(node) and not self.meets(node, requirement):
                raise NoBoundError(
                    f"{row.name} needs a value that is {requirement}, which is not proved near the solution"
                )
        for coefficient, fault in row.leading:
            if row.involves_any(coefficient) and not self.meets(coefficient, NONNEGATIVE):
                raise NoBoundError(fault)
        if not row.is_outflow and not is_positive_on(self._least_residual, self._inputs):
            raise NoBoundError(f"no strict {'super' if self._sign > 0 else 'sub'}solution was proved for {row.name}")


class _Ending(NamedTuple):
    """Each unknown's upper barrier and its negated lower one, at one time. Its cells are those of the cuts."""

    cuts: tuple[Floats, ...]
    barriers: list[Enclosure]

    def is_inside(self, later: _Ending) -> bool:
        common = cells_of(list(map(np.union1d, self.cuts, later.cuts)))
        inner, outer = (Piecewise(cells_of(each.cuts), each.barriers) for each in (self, later))
        gaps = (outer.on(place, common) + inner.on(place, common).scaled(-1) for place in range(len(self.barriers)))
        return all(is_positive_on(itemgetter(0), [gap]) for gap in gaps)


class March:
    """Takes slabs from the start of the time on. An equilibrium is one slab. `reached` is the share that is proved."""

    def __init__(self, form: NormalForm) -> None:
        self.form, self._frame, self.reached = form, Frame(form.box), 0.0
        self._parts: list[Solution] = []
        self._ending: _Ending | None = None

    def _at(self, cuts: Sequence[Floats], functions: Sequence[tuple[Glued, Glued]], sign: int) -> _Ending:
        assert self.form.start
        axis, value = self.form.start.axis, (0,) * len(cuts)
        barriers = [
            (centre.derivative(value).scaled(side) + margin.derivative(value)).at_end(axis, sign)
            for centre, margin in functions
            for side in (1, -1)
        ]
        return _Ending((*cuts[:axis], np.array([0.0, 1]), *cuts[axis + 1 :]), barriers)

    def _length(self, cuts: Sequence[Floats]) -> float:
        """The slab's share of the time, once it is seen to span the box in space and to start where the last ended."""
        start, spans = self.form.start, [(each[0], each[-1]) for each in cuts]
        length = 1.0
        if start:
            low, high = cuts[start.axis]
            length, spans[start.axis] = high - low, ((low if start.sign < 0 else 1 - high) - self.reached, 1)
        if any(span != (0, 1) for span in spans) or self.reached == 1:
            raise ValueError("the slab does not follow the last")
        return length

    def advance(self, slab: Slab) -> None:
        """`NoBoundError` names what is not proved, and the march then stays as it was."""
        form, cells, length, value = self.form, cells_of(slab.cuts), self._length(slab.cuts), (0,) * len(slab.cuts)
        glued = partial(Glued, cuts=slab.cuts, periodic=form.periodic, frame=self._frame)
        with float_work():
            functions = [
                (glued(centre), glued(margin)) for centre, margin in zip(slab.centres, slab.margins, strict=True)
            ]
            if not all(is_positive_on(itemgetter(0), [margin.derivative(value)]) for _, margin in functions):
                raise NoBoundError("the barrier is not proved to be positive")
            if (
                form.start
                and self._ending
                and not self._ending.is_inside(self._at(slab.cuts, functions, form.start.sign))
            ):
                raise NoBoundError("a slab's barriers are not proved to start outside those of the last")
            for row in reversed(form.rows):
                for sign in (1, -1) if not (self._ending and row.face == form.start) else ():
                    _Substitution(row, self._frame, cells, functions, sign).check()
            shown = functions[: len(form.outputs)]
            distances = [
                margin.derivative(value).widened(centre.derivative(value).remainder) for centre, margin in shown
            ]
            polynomials = Piecewise(cells, [Enclosure.of(centre.series.copy()) for centre, _ in shown])
            margins = np.array([range_of(each).high for each in distances])
            typical = np.minimum([each.root_mean_square()[1] for each in distances], margins)
            ending = form.start and self._at(slab.cuts, functions, -form.start.sign)
        self._parts.append(Solution(form.outputs, polynomials, margins, typical, form.holds_for))
        self._ending, self.reached = ending, self.reached + length

    def solution(self) -> Solution | None:
        """On the slabs so far."""
        return joined_solutions(self._parts) if self._parts else None
