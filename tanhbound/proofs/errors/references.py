"""What a network's outputs are measured against: formulas, another network, or a reference solution."""

from __future__ import annotations

from collections.abc import Mapping
from typing import NamedTuple

from tanhbound.arithmetic.elementary import float_work
from tanhbound.arithmetic.real import ZERO, Real
from tanhbound.errors import InputError
from tanhbound.graph.primitives import NONZERO
from tanhbound.graph.tree import Node
from tanhbound.models.model import Model
from tanhbound.models.statement import Statement
from tanhbound.problem.box import Box
from tanhbound.problem.targets import ListedTarget, Target
from tanhbound.proofs.errors.certificate import check_defined, check_smoothness, outputs_on
from tanhbound.proofs.errors.piecewise import Piecewise
from tanhbound.proofs.errors.signs import meets
from tanhbound.proofs.requests import Request


class Described(ListedTarget):
    """A target that is only named in the output. No theorem has bounds on its derivatives."""

    orders = ()

    def __init__(self, fields: Mapping[str, object], text: str) -> None:
        self.fields, self.text = fields, text

    def seminorm(self, order: int) -> None:
        return None


class Reference(NamedTuple):
    """For each of these `outputs`, a node in the box's free inputs that is defined on the box.

    A solution is `piecewise`, with a component for each output and derivative, and its nodes are zero. It is `within`
    this distance of those: at each point, or in L² as the root of the sum of their mean squares. If the target is a
    `model`, its own rounding counts too, at its `model_outputs`.
    """

    target: Target
    outputs: tuple[int, ...]
    nodes: tuple[Node, ...]
    within: Real = ZERO
    model: Model | None = None
    model_outputs: tuple[int, ...] = ()
    piecewise: Piecewise | None = None

    def keeps_off_zero(self, box: Box, request: Request) -> bool:
        if self.piecewise:
            with float_work():
                return self.piecewise.least_size() > 0
        return all(meets(node, NONZERO, box, request) for node in self.nodes)


def of_formulas(statement: Statement) -> Reference:
    outputs, targets = zip(*statement.targets, strict=True)
    for target in targets:
        check_smoothness(target, statement.measure.k)
    shown: Target = targets[0]
    if len(targets) > 1:
        formulas = {statement.outputs[output]: target.formula.text for output, target in statement.targets}
        text = "; ".join(f"{name} = {formula}" for name, formula in formulas.items())
        shown = Described({"class": "formula", "f": text, "formulas": formulas}, text)
    return Reference(shown, outputs, tuple(target.root for target in targets))


def _places_by_name(model: Model, other: Model) -> list[int]:
    """For each output of the model, the other's of the same name, or else the one in the same place."""
    own, theirs = model.output_names or (), other.output_names or ()
    moved = [name for place, name in enumerate(own) if name and name in theirs and theirs.index(name) != place]
    if not moved:
        return list(range(model.outputs))
    if not all(own) or set(own) != set(theirs):
        raise InputError(f"--against: it has the output {moved[0]} in another place; give both the same outputs' names")
    return list(map(theirs.index, own))


def of_network(other: Model, name: str, model: Model, statement: Statement, request: Request) -> Reference:
    """Every output is compared with the other network's, unless the statement chose one."""
    if (other.inputs, other.outputs) != (model.inputs, model.outputs):
        raise InputError(
            f"--against: it has {other.inputs} input(s) and {other.outputs} output(s), "
            f"but the network has {model.inputs} and {model.outputs}; give one of the same shape"
        )
    names = [each.problem.variables or each.input_names for each in (model, other)]
    if names[0] and names[1] and names[0] != names[1] and set(names[0]) == set(names[1]):
        raise InputError(
            f"--against: it takes {', '.join(names[1])}, but the network takes {', '.join(names[0])}; "
            "export both with their inputs in one order"
        )
    check_defined(other, statement.box, request)
    outputs = tuple(range(model.outputs)) if statement.output is None else (statement.output,)
    places = _places_by_name(model, other)
    theirs = tuple(places[output] for output in outputs)
    nodes = outputs_on(other, statement.box, statement.measure.k)
    shown = Described(
        {"class": "network", "file": name}, f"the network {name} ({other.description})".replace("  ", " ")
    )
    return Reference(shown, outputs, tuple(nodes[output] for output in theirs), ZERO, other, theirs)
