"""`Model`: whatever can be certified. It is a dense chain, or any other graph."""

from __future__ import annotations

from dataclasses import dataclass, field, replace
from typing import Any

from numpy.typing import ArrayLike

from tanhbound.arithmetic.arrays import Floats
from tanhbound.graph import tree
from tanhbound.graph.float_values import outputs_at
from tanhbound.graph.tree import Node
from tanhbound.models.chains import as_layers
from tanhbound.models.network import Network, SavedProblem, sizes_in_short
from tanhbound.models.originals import Original
from tanhbound.models.written import function_name


@dataclass(frozen=True, eq=False, repr=False)
class GraphModel:
    """A model that is no dense chain. `graph` holds its outputs, step by step as they are run.

    `dtype` is the narrowest float type that it computes in.
    """

    graph: Node
    inputs: int
    dtype: str
    input_names: tuple[str, ...] | None = None
    problem: SavedProblem = field(default_factory=SavedProblem)
    output_names: tuple[str, ...] | None = None
    original: Original | None = None
    left_out = ()

    def __reduce__(self) -> tuple[Any, ...]:
        return GraphModel, (self.graph, self.inputs, self.dtype, self.input_names, self.problem, self.output_names)

    def written_as(self, graph: Node, original: Original | None) -> GraphModel:
        return replace(self, graph=graph, original=original)

    @property
    def outputs(self) -> int:
        return self.graph.size

    @property
    def has_float_weights(self) -> bool:
        return True

    def _steps(self) -> list[Node]:
        """The nodes that depend on the inputs, without the insides of functions and what runtimes may do instead."""
        return [node for node in tree.written_steps(self.graph) if node.axes]

    @property
    def widths(self) -> tuple[int, ...]:
        """The sizes of the dense maps that feed another, but for those that give one value, as a sum does."""
        maps = [node for node in self._steps() if node.operation == "affine"]
        feeding = set(tree.in_order(*(node.operands[0] for node in maps)))
        return tuple(node.size for node in maps if node in feeding and node.size > 1)

    @property
    def description(self) -> str:
        steps = self._steps()
        sizes = [self.inputs, *self.widths, self.outputs]
        functions = dict.fromkeys(filter(None, map(function_name, steps)))
        return ", ".join(["a graph " + sizes_in_short(sizes), *functions])

    def __call__(self, points: ArrayLike) -> Floats:
        """Outputs in plain float64, a row for each row of inputs. Nothing about them is certified."""
        return outputs_at(self.graph, self.inputs, points)

    def __repr__(self) -> str:
        return f"<GraphModel: {self.description}, {self.dtype}>"


Model = Network | GraphModel


def simplest(model: GraphModel) -> Model:
    """As a `Network` if it is a dense chain. Either way, it keeps its graph."""
    if not (layers := as_layers(model.graph, model.inputs)):
        return model
    network = Network(layers, model.dtype, model.problem, model.input_names, output_names=model.output_names)
    return network.written_as(model.graph, model.original)
