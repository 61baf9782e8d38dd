"""Proves that polynomials have small residuals, which networks that tend to them then have too."""

from __future__ import annotations

from collections.abc import Sequence
from fractions import Fraction
from typing import NamedTuple

import numpy as np

from tanhbound.arithmetic.arrays import Floats
from tanhbound.arithmetic.real import Real, largest, real
from tanhbound.errors import NotApplicableError
from tanhbound.graph import tree, vectors
from tanhbound.graph.primitives import NONNEGATIVE, POSITIVE
from tanhbound.graph.tree import Node
from tanhbound.models.model import GraphModel
from tanhbound.problem.equations import Face
from tanhbound.problem.problem import Problem
from tanhbound.problem.reading.numbers import Number
from tanhbound.problem.targets import ListedTarget, Pinned
from tanhbound.proofs.errors.residuals import residual_bounds
from tanhbound.proofs.requests import Request
from tanhbound.proofs.solutions.errors import against_solution
from tanhbound.proofs.solutions.expansions import Expanded
from tanhbound.proofs.solutions.region_barriers import RegionSolution
from tanhbound.proofs.solutions.solution import Solution
from tanhbound.proofs.solutions.target import SolutionTarget

_RATIO = Fraction(21, 20)


class ErrorGate(NamedTuple):
    """The error is to be at most `eps`, beside residuals of at most `residual`."""

    eps: Number
    residual: Real


class ResidualTarget(ListedTarget):
    """Its figure is the largest of the residuals' norms. With a `gate`, the error counts too, scaled to that."""

    orders = ()

    def __init__(self, solved: Problem, gate: ErrorGate | None) -> None:
        """`solved` has the equations' solution as its target."""
        assert isinstance(solved.target, SolutionTarget)
        self.solved, self.equations, self.gate = solved, solved.target.equations, gate
        self.outputs = 1 + max(each.output for each in self.equations.unknowns())
        self.fields = {**solved.target.fields, "class": "residual"}
        self.text = f"small residuals in {'; '.join(each.text for each in self.equations.pdes)}, and its conditions"

    def seminorm(self, order: int) -> None:
        return None

    @property
    def label(self) -> str:
        return self.solved.target.label.replace("solution of", "residuals of", 1)

    @property
    def pinned(self) -> Pinned | None:
        return self.solved.target.pinned

    def check_continuous(self) -> None:
        """In the unknowns, so that what is true of the polynomials is true of all that is near enough to them."""
        for box, equation in (each for row in self.equations.rows() for each in row):
            for node in (each for each in tree.in_order(equation.root) if max(each.axes, default=-1) >= box.dimension):
                if node.operation == "jump" or (node.operation == "kink" and node.numbers[0] <= 0):
                    raise NotApplicableError("an equation may jump as the unknowns vary")
        for unknown in self.equations.unknowns():
            if any(order and axis.fixed for order, axis in zip(unknown.orders, self.equations.box.inputs, strict=True)):
                raise NotApplicableError("it has a derivative along an input that the domain fixes; give that a range")

    def graphs(self, series: Sequence[Floats], smoothness: int) -> list[Node]:
        """In all the inputs, from the terms of total degree below s of each output's Chebyshev series."""
        cut = (each * (np.indices(each.shape).sum(axis=0) < smoothness) for each in series)
        return [Expanded(each, np.zeros((0, 2)), np.zeros((0, 3))).polynomial(self.equations.box, True) for each in cut]

    def proved(
        self, graphs: Sequence[Node], request: Request, solution: Solution | RegionSolution | None
    ) -> Real | None:
        """A bound on the figure of these polynomials, if one is found. A `gate` needs the solution."""
        self.check_continuous()
        request = request._replace(norm=self.solved.norm, ratio=real(_RATIO), tolerance=None)

        def with_room(face: Face) -> Face:
            return face._replace(
                conditions=tuple((node, POSITIVE if need == NONNEGATIVE else need) for node, need in face.conditions)
            )

        residuals = [
            each._replace(faces=tuple(map(with_room, each.faces))) for each in self.equations.residuals(graphs)
        ]
        model = GraphModel(vectors.concat(graphs), len(self.equations.box.inputs), "float64")
        uppers = [row.upper for row in residual_bounds(residuals, model, request, exact=True)]
        if self.gate:
            assert solution
            error = against_solution(model, self.solved, solution, request._replace(enough=None), exact=True)
            uppers.append(error.certificate.upper * self.gate.residual / self.gate.eps.value)
        return largest(filter(None, uppers)) if None not in uppers else None
