"""Small ONNX files, written in ONNX's own text syntax, and onnxruntime to run them."""

import re

import numpy as np
import onnx
import onnx.parser
import onnxruntime
from onnx import numpy_helper

TYPE_WORDS = {"float16": "float16", "float32": "float", "float64": "double"}


def build(body, inputs="T[N,3] x", outputs="y", dtype="float32", opset=20, **constants):
    """A constant is an array, a number, a list of integers, or a shape to fill at random. T is the float type."""
    inputs = re.sub(r"\bT\b", TYPE_WORDS[dtype], inputs)
    head = f'<ir_version: 9, opset_import: ["": {opset}, "ai.onnx.ml": 1]>'
    model = onnx.parser.parse_model(f"{head} g ({inputs}) => ({outputs}) {{ {body} }}")
    random = np.random.default_rng(0)
    for name, value in constants.items():
        if isinstance(value, tuple):
            value = (random.normal(size=value) + 0.1).astype(dtype)
        elif isinstance(value, float):
            value = np.array(value, dtype)
        model.graph.initializer.append(numpy_helper.from_array(np.asarray(value), name))
    return model


def save(folder, *arguments, **options):
    onnx.save(build(*arguments, **options), folder / "model.onnx")
    return folder / "model.onnx"


def session(path):
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads, options.log_severity_level = 1, 4
    return onnxruntime.InferenceSession(path, options)


def run_rows(path, points):
    """A row of outputs for each row of inputs, from a model whose tensors all have the batch first."""
    runtime, feeds, start = session(path), {}, 0
    for each in runtime.get_inputs():
        width = int(np.prod(each.shape[1:]))
        dtype = {f"tensor({word})": name for name, word in TYPE_WORDS.items()}[each.type]
        feeds[each.name] = points[:, start : start + width].reshape(-1, *each.shape[1:]).astype(dtype)
        start += width
    results = runtime.run(None, feeds)
    assert all(len(each) % len(points) == 0 for each in results)
    return np.hstack([each.reshape(len(points), -1) for each in results]).astype(float)
