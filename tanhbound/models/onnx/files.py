"""ONNX files."""

from __future__ import annotations

import json
import math
import re
from pathlib import Path

import onnx
import onnx.inliner
from google.protobuf.message import DecodeError
from onnx import external_data_helper, helper, numpy_helper

from tanhbound import limits
from tanhbound.errors import InputError
from tanhbound.models import json_format
from tanhbound.models.export_lines import KERAS_EXPORT
from tanhbound.models.model import GraphModel, Model, simplest
from tanhbound.models.network import Network
from tanhbound.models.onnx.graph import MALFORMED, TYPES, Graph
from tanhbound.models.onnx.nodes import FUNCTIONS
from tanhbound.models.onnx.running import OnnxOriginal
from tanhbound.version import __version__

_CAUSE_CHARACTERS = 300
_OPSET, _IR_VERSION = 13, 7
# For the activations that opset 13 lacks.
_LATER_OPSET, _LATER_IR_VERSION = 20, 9


def _load_side_files(model: onnx.ModelProto, folder: Path) -> None:
    stored = [*model.graph.initializer, *(each.t for node in model.graph.node for each in node.attribute)]
    outside = [tensor for tensor in stored if external_data_helper.uses_external_data(tensor)]
    size = 0
    for tensor in outside:
        where = external_data_helper.ExternalDataInfo(tensor)
        size += where.length or (folder / where.location).stat().st_size
        if size > limits.FILE_BYTES:
            raise InputError(f"its weights pass the limit of {limits.FILE_BYTES:,} bytes")
    if outside:
        external_data_helper.load_external_data_for_model(model, str(folder))


def _with_defaults(model: onnx.ModelProto) -> onnx.ModelProto:
    """A copy in which each call states its function's default attributes, as ONNX's inliner would drop them."""
    copy = onnx.ModelProto()
    copy.CopyFrom(model)
    defaults = {(each.domain, each.name): each.attribute_proto for each in copy.functions}
    for caller in (copy.graph, *copy.functions):
        may_be_absent = caller.attribute if isinstance(caller, onnx.FunctionProto) else ()
        for node in caller.node:
            given = {each.name: each for each in node.attribute}
            for default in defaults.get((node.domain, node.op_type), ()):
                if default.name not in given:
                    node.attribute.append(default)
                elif given[default.name].ref_attr_name in may_be_absent:
                    raise InputError(
                        "its functions hand on an attribute that may be absent; export it with them inlined"
                    )
    return copy


def _check_valid(model: onnx.ModelProto) -> None:
    """Each node must be as its opset defines it, with types that agree. Like runtimes, it forgives declared shapes."""
    bare = onnx.ModelProto()
    bare.CopyFrom(model)
    for value in (*bare.graph.output, *bare.graph.value_info):
        if value.type.HasField("tensor_type"):
            value.type.tensor_type.ClearField("shape")
    context = onnx.checker.C.CheckerContext()
    try:
        context.ir_version = model.ir_version
        context.opset_imports = {each.domain.removesuffix("ai.onnx"): each.version for each in model.opset_import}
        for node in bare.graph.node:
            node.domain = node.domain.removesuffix("ai.onnx")
            onnx.checker.check_node(node, context)
        onnx.shape_inference.infer_shapes(bare, check_type=True, strict_mode=True)
    except (*MALFORMED, onnx.shape_inference.InferenceError) as error:
        cause = " ".join(str(error).split())[:_CAUSE_CHARACTERS]
        raise InputError(
            f"it is not a valid ONNX model ({cause}); export it again, with an example input of the weights' own type"
        ) from None


def _inlined(model: onnx.ModelProto) -> onnx.ModelProto:
    """With the functions that the file defines written out, once it is known that they stay within the limit."""
    bodies = {(each.domain, each.name): each.node for each in model.functions}
    sizes = dict.fromkeys(bodies, math.inf)
    for _ in range(limits.FORMULA_NESTING):
        before = sizes
        sizes = {key: sum(before.get((each.domain, each.op_type), 1) for each in bodies[key]) for key in bodies}
        if sizes == before:
            break
    has_branches = any(each.HasField("g") for body in bodies.values() for node in body for each in node.attribute)
    if has_branches or len(bodies) < len(model.functions):
        raise InputError("it defines functions with branches or overloads; export it with its functions inlined")
    if sum(sizes.get((each.domain, each.op_type), 1) for each in model.graph.node) > limits.GRAPH_NODES:
        raise InputError(f"its functions make more than {limits.GRAPH_NODES:,} nodes, which is the limit")
    return onnx.inliner.inline_local_functions(_with_defaults(model))


def _load(content: bytes, folder: Path) -> onnx.ModelProto:
    try:
        model = onnx.load_model_from_string(content)
    except DecodeError:
        raise InputError("it is not an ONNX model, or it is cut short; download or export it again") from None
    if not model.graph.node:
        raise InputError("it is not an ONNX model: it holds no graph")
    try:
        _load_side_files(model, folder)
    except MALFORMED as error:
        raise InputError(f"its side file of weights cannot be read; keep that beside the model ({error})") from None
    return model


def _input_names(graph: Graph, inputs: int) -> tuple[str, ...] | None:
    """The names of several tensors of one input each, if people chose them."""
    names = tuple(graph.inputs)
    are_plain = all(isinstance(name, str) and re.fullmatch("[A-Za-z][A-Za-z0-9_]*", name) for name in names)
    return names if len(names) == inputs > 1 and are_plain else None


def read(content: bytes, folder: Path, inputs: int | None) -> Model:
    model = _load(content, folder)
    try:
        flat = _inlined(model) if model.functions else model
        graph = Graph(flat)
    except InputError:
        raise
    except (*MALFORMED, RuntimeError) as error:
        raise InputError(f"a weight or a node is malformed ({error})") from None
    if any(re.fullmatch(r".*normalization.*/(Sub/y|Sqrt/x):0", str(name)) for name in graph.inputs):
        raise InputError(
            f"a Keras Normalization's statistics are among its inputs; export it again with {KERAS_EXPORT}"
        )
    reading = graph.read(inputs)
    _check_valid(flat)
    count = reading.batch.inputs
    saved = next((each.value for each in model.metadata_props if each.key == json_format.HEADER_KEY), "{}")
    problem = json_format.read_saved_problem(json_format.parse(saved), count)
    names = _input_names(graph, count), reading.outputs.names(graph.outputs)
    original = OnnxOriginal(model, graph, reading)
    return simplest(GraphModel(reading.outputs.graph, count, reading.dtype, names[0], problem, names[1], original))


def _activation_nodes(name: str, operand: str, result: str) -> list[onnx.NodeProto]:
    if name == "silu":
        gate = helper.make_node("Sigmoid", [operand], [f"{result}_gate"])
        return [gate, helper.make_node("Mul", [operand, gate.output[0]], [result])]
    if name == "gelu_tanh":
        return [helper.make_node("Gelu", [operand], [result], approximate="tanh")]
    if name.title() not in (*FUNCTIONS, "Gelu", "Elu"):
        raise InputError(f"-o: ONNX has no node for {name}; save the network as .json or .npz")
    return [helper.make_node(name.title(), [operand], [result])]


def write(network: Network) -> bytes:
    nodes, weights, current = [], [], "input"
    for place, layer in enumerate(network.layers):
        for name, values in (("weight", layer.weight), ("bias", layer.bias)):
            weights.append(numpy_helper.from_array(values.astype(network.dtype), f"{name}{place}"))
        nodes.append(helper.make_node("Gemm", [current, f"weight{place}", f"bias{place}"], [f"sum{place}"], transB=1))
        if layer.activation:
            nodes += _activation_nodes(layer.activation, f"sum{place}", f"hidden{place}")
        current = nodes[-1].output[0]
    nodes[-1].output[0] = "output"
    inputs, outputs = (
        [helper.make_tensor_value_info(name, TYPES[network.dtype], ["batch", size])]
        for name, size in (("input", network.inputs), ("output", network.outputs))
    )
    is_later = any(node.op_type in ("Gelu", "Mish") for node in nodes)
    model = helper.make_model(
        helper.make_graph(nodes, "network", inputs, outputs, weights),
        opset_imports=[helper.make_opsetid("", _LATER_OPSET if is_later else _OPSET)],
        ir_version=_LATER_IR_VERSION if is_later else _IR_VERSION,
        producer_name="tanhbound",
        producer_version=__version__,
    )
    helper.set_model_props(model, {json_format.HEADER_KEY: json.dumps(json_format.header(network))})
    return bytes(model.SerializeToString())
