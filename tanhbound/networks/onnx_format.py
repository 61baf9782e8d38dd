"""ONNX files."""

from __future__ import annotations

import json
from pathlib import Path

import numpy as np
import onnx
from google.protobuf.message import DecodeError
from onnx import helper, numpy_helper

from tanhbound.errors import InputError, quoted
from tanhbound.formulas.arrays import Array
from tanhbound.networks import json_format, onnx_graph
from tanhbound.networks.network import Layer, Network
from tanhbound.networks.npz_format import HEADER_KEY
from tanhbound.version import __version__

_TYPES = {"float64": onnx.TensorProto.DOUBLE, "float32": onnx.TensorProto.FLOAT, "float16": onnx.TensorProto.FLOAT16}
_OPSET, _IR_VERSION = 13, 7
_MALFORMED = (ValueError, IndexError, KeyError, TypeError, OverflowError, OSError, onnx.checker.ValidationError)


def _load(path: Path) -> onnx.ModelProto:
    try:
        model = onnx.load(path, format="protobuf")
    except DecodeError:
        raise InputError("it is not an ONNX model; if it is a Git LFS pointer, run git lfs pull") from None
    except _MALFORMED as error:
        raise InputError(f"its side file of weights cannot be read; keep that beside the model ({error})") from None
    if not model.graph.node:
        raise InputError("it is not an ONNX model: it holds no graph")
    for node in model.graph.node:
        if node.op_type not in onnx_graph.ATTRIBUTES or node.domain not in ("", "ai.onnx"):
            name = quoted(f"{node.domain}.{node.op_type}".lstrip("."))
            raise InputError(f"it has a {name} node; only dense layers with Tanh or Sigmoid are read")
        for attribute in node.attribute:
            if attribute.name not in onnx_graph.ATTRIBUTES[node.op_type]:
                raise InputError(
                    f"its {node.op_type} node has the attribute {quoted(attribute.name)}, which is not read"
                )
    return model


def _attribute(attribute: onnx.AttributeProto) -> object:
    if attribute.type == onnx.AttributeProto.TENSOR:
        if attribute.t.data_location == onnx.TensorProto.EXTERNAL:
            raise InputError("its side file was not loaded")
        return numpy_helper.to_array(attribute.t)
    return helper.get_attribute_value(attribute)


def _follow(graph: onnx.GraphProto, tensors: dict[str, onnx_graph.Tensor]) -> tuple[Layer, ...]:
    for node in graph.node:
        try:
            names = list(node.input)
            while names and not names[-1]:  # An optional operand that is left out.
                names.pop()
            attributes = {each.name: _attribute(each) for each in node.attribute}
            (output,) = node.output
            tensors[output] = onnx_graph.apply_node(node.op_type, [tensors[name] for name in names], attributes)
        except _MALFORMED as error:
            cause = error if isinstance(error, InputError) else f"it is malformed ({error})"
            raise InputError(
                f"the {node.op_type} node {quoted(node.name or ''.join(map(str, node.output)))} is not read: {cause}"
            ) from None
    return onnx_graph.finish(tensors.get(graph.output[0].name, np.zeros(0)))


def read(path: Path) -> Network:
    model = _load(path)
    graph = model.graph
    try:
        constants: dict[str, Array] = {each.name: numpy_helper.to_array(each) for each in graph.initializer}
    except _MALFORMED as error:
        raise InputError(f"a weight is malformed ({error})") from None
    inputs = [each for each in graph.input if each.name not in constants]
    if len(inputs) != 1 or len(graph.output) != 1:
        raise InputError(
            f"it has {len(inputs)} input and {len(graph.output)} output tensors; export it with one of each"
        )
    kind = inputs[0].type.tensor_type
    dtype = next((name for name, code in _TYPES.items() if code == kind.elem_type), None)
    if dtype is None or not kind.shape.dim:
        raise InputError(f"its input must have a shape, and one of the types {', '.join(_TYPES)}")
    shape = [max(1, size.dim_value) for size in kind.shape.dim]
    # A batch of a fixed size looks like any other axis. Only one reading can fit the first dense layer.
    errors = []
    for batch_axis in (None, *(axis for axis in (len(shape) - 1, 0) if shape[axis] > 1)):
        tensors: dict[str, onnx_graph.Tensor] = {**constants, inputs[0].name: onnx_graph.start(shape, batch_axis)}
        try:
            layers = _follow(graph, tensors)
        except InputError as error:
            errors.append((len(tensors), error))
        else:
            saved = next((each.value for each in model.metadata_props if each.key == HEADER_KEY), "{}")
            return json_format.with_header(Network(layers, dtype), json_format.parse(saved))
    raise max(errors, key=lambda each: each[0])[1]  # The reading that got furthest.


def write(network: Network) -> bytes:
    nodes, weights, current = [], [], "input"
    for place, layer in enumerate(network.layers):
        for name, values in (("weight", layer.weight), ("bias", layer.bias)):
            weights.append(numpy_helper.from_array(values.astype(network.dtype), f"{name}{place}"))
        nodes.append(helper.make_node("Gemm", [current, f"weight{place}", f"bias{place}"], [f"sum{place}"], transB=1))
        if layer.activation:
            nodes.append(helper.make_node(layer.activation.title(), [f"sum{place}"], [f"hidden{place}"]))
        current = nodes[-1].output[0]
    nodes[-1].output[0] = "output"
    inputs, outputs = (
        [helper.make_tensor_value_info(name, _TYPES[network.dtype], ["batch", size])]
        for name, size in (("input", network.inputs), ("output", network.outputs))
    )
    model = helper.make_model(
        helper.make_graph(nodes, "network", inputs, outputs, weights),
        opset_imports=[helper.make_opsetid("", _OPSET)],
        ir_version=_IR_VERSION,
        producer_name="tanhbound",
        producer_version=__version__,
    )
    helper.set_model_props(model, {HEADER_KEY: json.dumps(json_format.header(network))})
    return bytes(model.SerializeToString())
