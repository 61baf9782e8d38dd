"""Graphs in the forms that exporters write, against onnxruntime."""

from fractions import Fraction

import numpy as np
import onnx
import onnxruntime
import pytest
from onnx import helper, numpy_helper

from tanhbound import InputError, load_network


def node(name, *operands, **attributes):
    """An operand is "x" for the tensor before, a tensor's number, a shape for random weights, or an array."""
    return name, operands, attributes


def ints(*values):
    return np.array(values, np.int64)


def save(path, shape, steps, **options):
    random, nodes, constants = np.random.default_rng(0), [], []
    for place, (name, operands, attributes) in enumerate(steps):
        inputs = []
        for operand in operands:
            if isinstance(operand, str | int):
                inputs.append(f"t{place if operand == 'x' else operand}")
            else:
                values = (random.normal(size=operand) + 0.1).astype("f") if isinstance(operand, tuple) else operand
                constants.append(numpy_helper.from_array(np.asarray(values), f"c{len(constants)}"))
                inputs.append(constants[-1].name)
        nodes.append(helper.make_node(name, inputs, [f"t{place + 1}"], **attributes))
    ends = [
        [helper.make_tensor_value_info(name, onnx.TensorProto.FLOAT, dims)]
        for name, dims in (("t0", shape), (f"t{len(steps)}", None))
    ]
    model = helper.make_model(
        helper.make_graph(nodes, "g", *ends, constants), opset_imports=[helper.make_opsetid("", 14)], ir_version=8
    )
    onnx.save(model, path, **options)
    return path


TANH = node("Tanh", "x")
PYTORCH = [node("Gemm", "x", (4, 2), (4,), transB=1), TANH, node("Gemm", "x", (3, 4), (3,), transB=1)]
FORMS = {
    "pytorch": (["N", 2], PYTORCH),
    "fixed batch": ([5, 2], [node("Reshape", "x", ints(5, 2)), *PYTORCH, TANH]),
    "no batch": ([2], [node("MatMul", "x", (2, 4)), TANH, node("MatMul", (3, 4), "x"), node("MatMul", "x", (3,))]),
    "tf2onnx": (
        ["N", 2],
        [
            node("MatMul", "x", (2, 3)),
            node("MatMul", "x", (3, 4)),
            node("Add", (4,), "x"),
            node("Sigmoid", "x"),
            node("Identity", "x"),
        ],
    ),
    "matlab": (
        ["N", 1, 1, 3],
        [
            node("Sub", "x", (1, 1, 1, 3)),
            node("Conv", "x", (4, 1, 1, 3), (4,), pads=[0] * 4),
            TANH,
            node("Conv", "x", (2, 4, 1, 1)),
            node("Flatten", "x"),
        ],
    ),
    "scaling": (
        ["N", 2],
        [
            node("Sub", (2,), "x"),
            node("Mul", (), "x"),
            node("Div", "x", (1, 2)),
            node("Sub", "x", (1,)),
            *PYTORCH,
            node("Add", "x", ()),
        ],
    ),
    "alpha and beta": (
        ["N", 2],
        [node("Gemm", "x", (2, 4), (1, 4), alpha=0.3, beta=-1.7), TANH, TANH, node("Gemm", "x", (4, 1))],
    ),
    "columns": ([2, "N"], [node("Gemm", (4, 2), "x", (4, 1)), TANH, node("Gemm", "x", (4, 3), (), transA=1)]),
    "constant nodes": (
        ["N", 2],
        [
            node("Constant", value=numpy_helper.from_array(np.float32([[1, 2], [3, 4]]))),
            node("Transpose", "x"),
            node("Sub", "x", ()),
            node("MatMul", 0, "x"),
            TANH,
        ],
    ),
    "shuffled": (
        [1, 2, 3],
        [
            node("Transpose", "x", perm=[0, 2, 1]),
            node("Mul", "x", (3, 1)),
            node("Reshape", "x", ints(0, -1)),
            node("MatMul", "x", (6, 4)),
            TANH,
            node("Reshape", "x", ints(-1, 2, 2)),
            node("Transpose", "x", perm=[0, 2, 1]),
            node("Unsqueeze", "x", ints(0)),
            node("Squeeze", "x"),
        ],
    ),
}


@pytest.mark.parametrize("form", FORMS)
def test_forms_agree_with_onnxruntime(tmp_path, form):
    shape, steps = FORMS[form]
    path = save(tmp_path / "n.onnx", shape, steps)
    given = np.random.default_rng(1).normal(size=[1 if size == "N" else size for size in shape]).astype("f")
    (expected,) = onnxruntime.InferenceSession(path).run(None, {"t0": given})
    assert load_network(path)(given).ravel() == pytest.approx(expected.ravel(), abs=1e-4)


def test_scaling_is_kept_exactly(tmp_path):
    steps = [node("Div", "x", np.float32(3)), node("Gemm", "x", np.float32([[0.1]]), alpha=0.7), TANH]
    folded = load_network(save(tmp_path / "n.onnx", ["N", 1], steps)).folded()
    assert folded.layers[0].weight[0, 0] == Fraction(float(np.float32(0.1))) * Fraction(float(np.float32(0.7))) / 3


def test_weights_in_a_side_file(tmp_path):
    inline = load_network(save(tmp_path / "a.onnx", ["N", 2], PYTORCH))
    path = save(
        tmp_path / "b.onnx", ["N", 2], PYTORCH, save_as_external_data=True, location="b.onnx.data", size_threshold=0
    )
    assert np.array_equal(load_network(path)([1, 2]), inline([1, 2]))
    (tmp_path / "b.onnx.data").unlink()
    with pytest.raises(InputError, match="side file"):
        load_network(path)


@pytest.mark.parametrize(
    ("shape", "steps", "cause"),
    [
        (["N", 2], [node("Div", "x", np.float32([1, 0]))], "zero"),
        (["N", 2], [node("Tanh", "x", domain="custom")], "custom.Tanh"),
        (["N", 2], [node("Add", "x", (2,), axis=0)], "axis"),
        (["N", 2], [node("Add", "x", (3, 2))], "sample to sample"),
        (["N", 1, 1, 4], [node("Conv", "x", (2, 1, 1, 3))], "true convolution"),
        (["N", 1, 1, 3], [node("Conv", "x", (2, 1, 1, 3), pads=[0, 1, 0, 1])], "true convolution"),
        ([3, 2], [node("MatMul", "x", (2, 2)), node("Add", "x", (3, 2))], "sample to sample"),
        (["N", 2], [node("Reshape", "x", ints(2, -1)), node("MatMul", (2, 2), "x")], "different samples"),
        (["N", 2], [node("MatMul", "x", (3, 2))], "does not fit"),
    ],
)
def test_what_is_not_a_dense_network_is_refused_by_name(tmp_path, shape, steps, cause):
    with pytest.raises(InputError, match=cause):
        load_network(save(tmp_path / "n.onnx", shape, steps))


def test_a_git_lfs_pointer_is_named(tmp_path):
    (tmp_path / "n.onnx").write_text("version https://git-lfs.github.com/spec/v1\noid sha256:00\nsize 10\n")
    with pytest.raises(InputError, match="LFS"):
        load_network(tmp_path / "n.onnx")
