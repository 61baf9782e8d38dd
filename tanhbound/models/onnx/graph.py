"""Follows an ONNX graph from its inputs to its outputs, and finds which axes hold the samples of a batch."""

from __future__ import annotations

import math
import re
from collections.abc import Iterator, Mapping, Sequence
from typing import Any, NamedTuple

import onnx
from onnx import helper, numpy_helper

from tanhbound import limits
from tanhbound.arithmetic.arrays import Array
from tanhbound.deadlines import check_time
from tanhbound.errors import InputError, quoted
from tanhbound.models.chains import as_layers
from tanhbound.models.network import narrowest_type
from tanhbound.models.onnx.nodes import RULES
from tanhbound.models.onnx.rewrites import as_run, may_hold_gelu
from tanhbound.models.onnx.steps import Step
from tanhbound.models.tracing import tensors
from tanhbound.models.tracing.tensors import Batch, Computed, Input, MisfitError, MixingError, Outputs, Tensor

TYPES = {"float64": onnx.TensorProto.DOUBLE, "float32": onnx.TensorProto.FLOAT, "float16": onnx.TensorProto.FLOAT16}
MALFORMED = (ValueError, LookupError, TypeError, AttributeError, ArithmeticError, OSError, onnx.checker.ValidationError)
_BATCH, _OTHER_BATCHES = 3, (1, 2, 4)
# With these, what a graph does can depend on the size of the batch.
_SEEING_SIZES = {"Shape", "Size", "Reshape", "Squeeze", "Slice", "Expand", "Tile", "Where"}
_WAYS_OUT = {
    "If|Loop|Scan": "write the model without branches or loops that depend on tensors",
    "Floor|Ceil|Round|Arg.*|TopK|.*(Classifier|TreeEnsemble.*|ZipMap)": "its value jumps; export what comes before it",
    "Random.*|Bernoulli|Multinomial": "it is random; call model.eval() before exporting",
    ".*Quantize.*|QLinear.*|.*Integer.*": "export the model before it is quantised",
    "com.microsoft.*": "export the model before onnxruntime optimises it",
}


class Operation(NamedTuple):
    kind: str
    label: str
    operands: Sequence[str]
    results: Sequence[str]
    attributes: Mapping[str, Any]


class Reading(NamedTuple):
    """A graph, followed for one batch."""

    batch: Batch
    outputs: Outputs
    output_shapes: list[tuple[int, ...]]
    dtype: str
    settled: list[object]


class _BadShapeError(InputError):
    """The graph cannot run on this batch."""


def _attribute(attribute: onnx.AttributeProto) -> object:
    if attribute.type == onnx.AttributeProto.TENSOR:
        return stored(attribute.t)
    return helper.get_attribute_value(attribute)


def stored(tensor: onnx.TensorProto) -> Array:
    if tensor.data_location == onnx.TensorProto.EXTERNAL:
        raise InputError("its side file was not loaded")
    return numpy_helper.to_array(tensor)


def _operation(node: onnx.NodeProto) -> Operation:
    kind = node.op_type if node.domain in ("", "ai.onnx") else f"{node.domain}.{node.op_type}"
    if kind not in RULES:
        way_out = next((way for names, way in _WAYS_OUT.items() if re.fullmatch(names, str(kind))), None)
        raise InputError(
            f"it has a {quoted(kind)} node, which is not read: "
            + (way_out or "write that step with the nodes that docs/manual/networks.md lists")
        )
    for attribute in node.attribute:
        if attribute.name not in RULES[kind].attributes.split():
            raise InputError(
                f"its {kind} node has the attribute {quoted(attribute.name)}, which is not read; "
                "export it with opset 13 or later"
            )
    label = f"the {kind} node {quoted(node.name or ''.join(map(str, node.output[:1])))}"
    return Operation(kind, label, node.input, node.output, {each.name: _attribute(each) for each in node.attribute})


def needed_nodes(graph: onnx.GraphProto) -> list[onnx.NodeProto]:
    if len(graph.node) > limits.GRAPH_NODES:
        raise InputError(f"it has {len(graph.node):,} nodes, past the limit of {limits.GRAPH_NODES:,}")
    needed, nodes = {each.name for each in graph.output}, []
    for node in reversed(graph.node):
        if not needed.isdisjoint(node.output):
            needed.update(filter(None, node.input))
            nodes.append(node)
    return nodes[::-1]


def _declared(value: onnx.ValueInfoProto) -> tuple[list[int | None], str]:
    """An input's shape, with None for a size that is left open, and its type."""
    kind = value.type.tensor_type
    dtype = next((name for name, code in TYPES.items() if code == kind.elem_type), None)
    if dtype is None or not kind.HasField("shape"):
        raise InputError(f"its input {quoted(value.name)} must have a shape, and one of the types {', '.join(TYPES)}")
    return [size.dim_value if size.dim_value > 0 else None for size in kind.shape.dim], dtype


class Graph:
    """The nodes of a model that its outputs need, with its constants and its declared inputs."""

    def __init__(self, model: onnx.ModelProto) -> None:
        graph = model.graph
        self.nodes = needed_nodes(graph)
        self.operations = [_operation(node) for node in self.nodes]
        self.kinds = {each.kind for each in self.operations}
        self.opset = max((each.version for each in model.opset_import if each.domain in ("", "ai.onnx")), default=1)
        self.constants = {each.name: stored(each) for each in graph.initializer}
        self.inputs = {each.name: _declared(each) for each in graph.input if each.name not in self.constants}
        self.outputs = [each.name for each in graph.output]
        literals = [value for each in self.operations if each.kind == "Constant" for value in each.attributes.values()]
        self._may_hold_gelu = may_hold_gelu(self.kinds, [*self.constants.values(), *literals])
        if not self.inputs or not self.outputs:
            raise InputError("it has no input or no output")

    def _results(self, operation: Operation, known: Mapping[str, Tensor], settled: list[object]) -> list[Tensor]:
        try:
            for name in set(operation.operands) - known.keys() - {""}:
                raise InputError(f"no node before it that is read gives {quoted(name)}")
            given = [known.get(name) for name in operation.operands]
            count = len([name for name in operation.results if name])
            found = as_run(
                operation.kind, Step(given, operation.attributes, self.opset, count, settled), self._may_hold_gelu
            )
        except InputError as error:
            raise type(error)(f"{operation.label} is not read: {error}") from None
        except MALFORMED as error:
            raise _BadShapeError(f"{operation.label} is not read: it is malformed ({error})") from None
        return found if isinstance(found, list) else [found]

    def _follow(self, inputs: Sequence[Input]) -> Reading:
        batch = tensors.batch_of(inputs)
        known: dict[str, Tensor] = {**self.constants, **dict(zip(self.inputs, batch.tensors, strict=True))}
        settled: list[object] = []
        entries = 0
        for operation in self.operations:
            check_time()
            for name, result in zip(operation.results, self._results(operation, known, settled), strict=False):
                if name in known:
                    raise InputError(f"it gives the name {quoted(name)} to two tensors")
                known |= {name: result} if name else {}
                entries += result.size
            if entries > limits.GRAPH_ENTRIES:
                raise InputError(
                    f"its tensors pass the limit of {limits.GRAPH_ENTRIES:,} entries; export a smaller batch"
                )
        for name in set(self.outputs) - known.keys():
            raise InputError(f"no node that is read gives its output {quoted(name)}")
        results = [known[name] for name in self.outputs]
        dtype = narrowest_type(each.dtype for each in known.values() if isinstance(each, Computed))
        shapes = [result.shape for result in results]
        return Reading(batch, tensors.outputs_of(results, batch.samples), shapes, dtype, settled)

    def _open_batch(self, size: int, features: int | None) -> Reading:
        """With every open axis an axis of samples, but for a last one that `features` fills."""
        inputs = []
        for shape, dtype in self.inputs.values():
            if features and len(shape) > 1 and shape[-1] is None and None in shape[:-1]:
                shape = [*shape[:-1], features]
            axes = tuple(axis for axis, given in enumerate(shape) if given is None)
            inputs.append(Input(tuple(given or size for given in shape), axes, dtype))
        return self._follow(inputs)

    def _for_any_batch(self, features: int | None) -> Reading:
        try:
            reading = self._open_batch(_BATCH, features)
        except MisfitError:  # That step takes one size alone, so if a single sample fits, no batch does.
            return self._open_batch(1, features)
        for size in _OTHER_BATCHES if self.kinds & _SEEING_SIZES else ():
            try:
                other = self._open_batch(size, features)
            except (MisfitError, _BadShapeError):
                continue
            # A single sample shows no axis of samples, so its steps are not told apart in the same way.
            if other.outputs.graph is not reading.outputs.graph or (size > 1 and other.settled != reading.settled):
                raise MixingError("what it computes depends on the number of samples in the batch")
        return reading

    def _fixed_layouts(self) -> Iterator[list[Input]]:
        """A batch of a fixed size looks like any other axis. It is tried first, then last, then as no batch."""
        shapes = [tuple(size or 1 for size in shape) for shape, _ in self.inputs.values()]
        types = [dtype for _, dtype in self.inputs.values()]
        for axis in (0, -1):
            count = max(shape[axis] if shape else 1 for shape in shapes)
            axes = [(axis % len(shape),) if shape and shape[axis] == count else () for shape in shapes]
            if count > 1:
                yield list(map(Input, shapes, axes, types))
            elif axis == 0:
                break
        yield list(map(Input, shapes, [()] * len(shapes), types))

    def _for_fixed_batch(self, hint: int | None) -> Reading:
        def count(layout: list[Input]) -> int:
            return sum(math.prod(each.features) for each in layout)

        errors = []
        for layout in sorted(self._fixed_layouts(), key=lambda layout: count(layout) != hint):
            try:
                reading = self._follow(layout)
            except InputError as error:
                errors.append(error)
                continue
            keeps_batch_axis = all(shape[:1] == layout[0].shape[:1] for shape in reading.output_shapes)
            is_doubtful = errors and reading.batch.samples == 1 and keeps_batch_axis and count(layout) != hint
            if not is_doubtful or as_layers(reading.outputs.graph, reading.batch.inputs):
                return reading
            raise InputError(f"{errors[0]}; if it has no batch but {count(layout)} inputs, give a --domain for each")
        raise next((error for error in errors if not isinstance(error, MixingError)), errors[0])

    def read(self, hint: int | None) -> Reading:
        """The hint is the number of inputs that the user expects. It settles only what the shapes leave open."""
        shapes = [shape for shape, _ in self.inputs.values()]
        if not any(None in shape for shape in shapes):
            return self._for_fixed_batch(hint)
        if not any(shape and shape[-1] is None and None in shape[:-1] for shape in shapes):
            return self._for_any_batch(None)
        try:
            return self._for_any_batch(hint if hint and len(shapes) == 1 else 1)
        except MisfitError as error:
            raise InputError(f"{error}; it leaves its number of inputs open, so give a --domain for each") from None
