"""Compares what was read of an ONNX file with ONNX's own reference evaluator.

The evaluator is given the model in float64, so that neither overflow nor cancellation can hide a difference.
"""

from __future__ import annotations

import numpy as np
import onnx
from onnx import helper, numpy_helper
from onnx.reference import ReferenceEvaluator

from tanhbound.errors import InputError
from tanhbound.formulas.arrays import Array
from tanhbound.networks.float_values import first_difference
from tanhbound.networks.onnx_graph import TYPES, Graph, Operation, Reading
from tanhbound.networks.tensors import type_of

_ADVICE = "upgrade the onnx package, or export the model again with opset 17 or later"
_MOST_POINTS = 8
_FLOOR = float(np.finfo(np.float32).tiny)
_FLOAT64_ROUNDING, _FLOAT32_ROUNDING = 2.0**-44, 2.0**-23
# The evaluator works out part of these in float32, whatever the type.
_IN_FLOAT32 = {"Erf", "Gelu", "Selu", "HardSwish", "LayerNormalization", "RMSNormalization"}


def _widened(values: Array) -> Array:
    return values.astype(float) if type_of(values) in TYPES else values


def _widened_node(node: onnx.NodeProto, operation: Operation) -> onnx.NodeProto:
    attributes = dict(operation.attributes)
    if operation.kind == "Constant":
        ((key, value),) = attributes.items()
        attributes = {"value": np.asarray(value, float if "float" in key else None)}
    elif operation.kind == "ConstantOfShape":
        attributes.setdefault("value", np.zeros(1))
    elif operation.kind == "Cast" and attributes["to"] in TYPES.values():
        attributes["to"] = TYPES["float64"]
    elif operation.kind == "BatchNormalization":
        # Before opset 14, the evaluator wrongly blends the batch's statistics in, unless this gives them no weight.
        attributes["momentum"] = 1.0
    elif node.domain != "ai.onnx":
        return node
    if isinstance(attributes.get("value"), np.ndarray):
        attributes["value"] = numpy_helper.from_array(_widened(attributes["value"]))
    return helper.make_node(node.op_type, node.input, node.output, **attributes)


def _reference_outputs(model: onnx.ModelProto, graph: Graph, arrays: list[Array]) -> list[Array]:
    feeds = {name: _widened(values) for name, values in graph.constants.items()}
    feeds |= dict(zip(graph.inputs, arrays, strict=True))
    # Older evaluators cannot run a Gelu unless the inputs have types.
    inputs = [helper.make_tensor_value_info(name, TYPES["float64"], None) for name in graph.inputs]
    bare = onnx.GraphProto(node=map(_widened_node, graph.nodes, graph.operations), input=inputs)
    opsets = {each.domain: each.version for each in model.opset_import} | {"": graph.opset}
    try:
        with np.errstate(all="ignore"):
            return [np.asarray(each) for each in ReferenceEvaluator(bare, opsets=opsets).run(graph.outputs, feeds)]
    except Exception as error:  # It raises whatever NumPy does, and more of its own.
        cause = str(error.__cause__ or error).partition("\n")[0][:200]
        raise InputError(
            f"ONNX's reference evaluator cannot run it, so its reading cannot be checked ({cause}); {_ADVICE}"
        ) from None


def check_reading(model: onnx.ModelProto, graph: Graph, reading: Reading) -> None:
    points = reading.batch.points(seed=0)
    arrays = _reference_outputs(model, graph, reading.batch.arrays(points))
    shapes = [array.shape for array in arrays]
    if shapes != reading.output_shapes:
        difference: object = (reading.output_shapes, shapes)
    else:
        rounding = _FLOAT32_ROUNDING if graph.kinds & _IN_FLOAT32 else _FLOAT64_ROUNDING
        expected = reading.outputs.rows(arrays)
        difference = first_difference(
            reading.outputs.graph, points[:_MOST_POINTS], expected[:_MOST_POINTS], rounding, _FLOOR
        )
    if isinstance(difference, tuple):
        raise InputError(
            f"as read it gives {difference[0]} where ONNX's reference evaluator gives {difference[1]}, so no "
            f"certificate would be about this file; {_ADVICE}"
        )
