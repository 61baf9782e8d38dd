"""Graphs that are no dense chain, against onnxruntime; and what is refused."""

import pickle

import numpy as np
import onnx
import pytest
from onnx_models import build, run_rows, save

from tanhbound import InputError, Network, limits, load_network, save_network
from tanhbound.graph import tree
from tanhbound.models.onnx import nodes

END = [2**63 - 1]
POSITIVE = np.float32([0.5, 1.5, 2.5])
BATCH = "s = Shape(x) n = Gather(s, zero) "
STATISTICS = {"g": (3,), "b": (3,), "m": (3,), "v": POSITIVE}
FUNCTIONS = [name for name in nodes.FUNCTIONS if name not in ("Acosh", "Log", "Sqrt")]
FUNCTIONS += [
    "Neg",
    "Sign",
    "Softsign",
    "HardSwish",
    "Gelu",
    'Gelu<approximate="tanh">',
    "Elu",
    "Elu<alpha=0.3>",
    "Selu",
]
FUNCTIONS += ["Celu<alpha=0.7>", "LeakyRelu<alpha=0.2>", "HardSigmoid<alpha=1.5>", "ThresholdedRelu<alpha=0.2>"]
FUNCTIONS += ["Softmax", "LogSoftmax", "LpNormalization", "LpNormalization<p=1>", "Dropout", "Reciprocal"]
REDUCTIONS = "Sum Mean Prod SumSquare L1 L2 LogSumExp Max Min".split()
FORMS = {
    **{name: (f"y = {name}(x)", {}) for name in FUNCTIONS},
    **{name: (f"e = Exp(x) c = Cosh(e) y = {name}(c)", {}) for name in ("Acosh", "Log", "Sqrt")},
    **{f"Reduce{name}": (f"y = Reduce{name}<keepdims=0>(x, a)", {"a": [1]}) for name in REDUCTIONS},
    **{name: (f"s = Sin(x) y = {name}(x, s, c)", {"c": (3,)}) for name in ("Sum", "Mean", "Max", "Min")},
    **{
        name: (f"c = {name}(x, h) y = Where(c, x, k)", {"h": 0.1, "k": (3,)})
        for name in ("Greater", "Less", "GreaterOrEqual", "LessOrEqual")
    },
    "logic": (
        "a = Greater(x, h) b = Less(x, k) c = And(a, b) d = Not(b) e = Or(c, d) y = Cast<to=1>(e)",
        {"h": 0.1, "k": 0.5},
    ),
    "constant mask": ("y = Where(m, x, k)", {"m": np.array([True, False, True]), "k": 2.0}),
    "clips": (
        "a = Clip(x, l, h) b = Clip(x, , h) c = Clip(x, i) y = Sum(a, b, c)",
        {"l": -0.2, "h": 0.3, "i": -np.inf},
    ),
    "old clip": ("y = Clip<min=-0.2>(x)", {"opset": 9}),
    "prelu": ("y = PRelu(x, a)", {"a": (3,)}),
    "hard constraint": (
        "a = Sub(one, x) b = Mul(x, a) h = Gemm(x, w, c) t = Tanh(h) y = Mul(b, t)",
        {"one": 1.0, "w": (3, 3), "c": (3,)},
    ),
    "fourier": (
        "a = Mul(x, k) b = MatMul(a, w) s = Sin(b) c = Cos(b) h = Concat<axis=-1>(s, x, c) y = Gemm(h, v)",
        {"k": 6.25, "w": (3, 4), "v": (11, 2)},
    ),
    "skip": ("a = MatMul(x, w) b = Add(a, x) y = Tanh(b)", {"w": (3, 3)}),
    "silu": ("a = Gemm(x, w) s = Sigmoid(a) y = Mul(a, s)", {"w": (3, 3)}),
    "quotient": ("e = Exp(x) a = Div(x, e) y = Div(c, e)", {"c": (3,), "outputs": "a, y"}),
    "powers": (
        "e = Exp(x) a = Pow(x, i) b = Pow(e, p) c = Pow(e, x) y = Pow(two, x)",
        {"i": [3, 0, 2], "p": -1.25, "two": 2.0, "outputs": "a, b, c, y"},
    ),
    "two inputs": (
        "u = Unsqueeze(t, a) y = Concat<axis=1>(u, x)",
        {"a": [1], "inputs": "T[N,2] x, T[M] t"},
    ),
    "slices": (
        "a = Slice(x, s, e, k) b = Slice(x, m, far, k, m) y = Slice(x, z, end)",
        {"s": [1], "e": END, "k": [1], "m": [-1], "far": [-9], "z": [0, -2], "end": END * 2, "outputs": "a, b, y"},
    ),
    "old slice and split": ("a = Slice<starts=[1], ends=[9], axes=[1]>(x) y, z = Split<axis=1>(a)", {"opset": 9}),
    "uneven split": ("a, b = Split<axis=1, num_outputs=2>(x) y = Mul(a, b)", {}),
    "split": ("a, b = Split<axis=-1>(x, s) y = Sub(a, b)", {"s": [1, 2]}),
    "gather": (
        "a = Gather<axis=1>(x, i) y = Gather<axis=1>(x, j)",
        {"i": -1, "j": [[2, 0], [0, 0]], "outputs": "a, y"},
    ),
    "casts": ("a = Cast<to=11>(x) b = Cast<to=11>(i) c = Mul(a, b) y = CastLike(c, x)", {"i": [1, 2, 3]}),
    "run-time shape": (
        BATCH + "t = Concat<axis=0>(n, rest) a = Reshape(x, t) b = Transpose<perm=[0,2,1]>(a) y = Mul(a, b)",
        {"zero": [0], "rest": [1, -1]},
    ),
    "ones like": (
        "s = Shape(x) o = ConstantOfShape<value=float[1]{1}>(s) c = Concat<axis=1>(o, x) y = MatMul(c, w)",
        {"w": (6, 2)},
    ),
    "expand": (
        BATCH
        + "t = Concat<axis=0>(n, m) e = Equal(t, m) u = Where(e, one, t) p = Expand(c, u) y = Concat<axis=1>(x, p)",
        {"zero": [0], "m": [-1], "one": [1], "c": (1, 2)},
    ),
    "width as a number": (BATCH + "f = Cast<to=1>(n) y = Div(x, f)", {"zero": 1}),
    "tile and pad": ("a = Tile(x, r) y = Pad(a, p, c)", {"r": [1, 2], "p": [0, 1, 0, 2], "c": 0.5}),
    "range": ("r = Range(a, b, a) y = Mul(x, r)", {"a": 1.0, "b": 4.0}),
    "batch norm": ("y = BatchNormalization<epsilon=0.01, momentum=0.8>(x, g, b, m, v)", STATISTICS),
    "old batch norm": ("y = BatchNormalization<momentum=0.8>(x, g, b, m, v)", {**STATISTICS, "opset": 11}),
    "batch norm after a product": (
        "a = MatMul(x, w) y = BatchNormalization(a, g, b, m, v)",
        {"w": (3, 3), **STATISTICS},
    ),
    "layer norm": ("y = LayerNormalization(x, g, b)", {"g": (3,), "b": (3,)}),
    "rms norm": ("y = RMSNormalization(x, g)", {"g": (3,), "opset": 23}),
    "swish": ("y = Swish<alpha=1.5>(x)", {"opset": 24}),
    "weight norm": (
        "n = ReduceL2(v, a) d = Div(v, n) w = Mul(d, g) y = Gemm<transB=1>(x, w)",
        {"v": (5, 3), "a": [1], "g": (5, 1)},
    ),
    "low rank": ("d = MatMul(a, b) e = Add(w, d) y = MatMul(x, e)", {"a": (3, 1), "b": (1, 4), "w": (3, 4)}),
    "scikit-learn": (
        "a = ai.onnx.ml.Scaler<offset=[1.0,2.0,3.0], scale=[0.5,2.0,3.0]>(x) "
        "b = ai.onnx.ml.ArrayFeatureExtractor(a, i) "
        "y = ai.onnx.ml.LinearRegressor<coefficients=[1.0,2.0,3.0,4.0], intercepts=[0.5,0.25], targets=2>(b)",
        {"i": [2, 0]},
    ),
    "one net for each input": (
        "a = Reshape(x, s) h = MatMul(a, w) t = Tanh(h) y = MatMul(t, v)",
        {"s": [-1, 1], "w": (1, 4), "v": (4,)},
    ),
    "branch times trunk": ("a = Unsqueeze(x, i) s = Sin(x) b = Unsqueeze(s, j) y = MatMul(a, b)", {"i": [1], "j": [2]}),
    "einsum": (
        'a = Einsum<equation="bi,oi->bo">(x, w) b = Einsum<equation="...i,...i->...">(x, x) '
        'y = Einsum<equation="bi,bj->bji">(x, a)',
        {"w": (2, 3), "outputs": "b, y"},
    ),
    "assignment to a column": (
        "t = Transpose(x) s = Sin(t) u = GatherND(s, i) r = ScatterND(t, j, u) y = Transpose(r)",
        {"i": [[2], [0]], "j": [[0], [-2]]},
    ),
    "assignment by elements": (
        BATCH + "t = Concat<axis=0>(n, one) i = Expand(one, t) j = Add(i, i) w = Sin(x) "
        "u = GatherElements<axis=1>(w, j) y = ScatterElements<axis=1>(x, i, u)",
        {"zero": [0], "one": [1]},
    ),
    "a node that nothing needs": ("f = Floor(x) y = Sin(x)", {}),
}
POINTS = np.random.default_rng(1).uniform(-0.9, 0.9, (7, 3)).astype("f").astype(float)


@pytest.mark.parametrize("form", FORMS)
def test_graphs_agree_with_onnxruntime(tmp_path, form):
    body, options = FORMS[form]
    path = save(tmp_path, body, **options)
    assert load_network(path)(POINTS) == pytest.approx(run_rows(path, POINTS), rel=1e-5, abs=1e-5)


def test_every_rule_is_tried():
    tried = {
        f"{node.domain}.{node.op_type}".lstrip(".")
        for body, options in FORMS.values()
        for node in build(body, **options).graph.node
    }
    in_other_tests = {"Constant", "Conv", "Flatten", "Identity", "Squeeze", "Mod", "Size"}
    assert nodes.RULES.keys() - tried == in_other_tests


@pytest.mark.parametrize(
    ("body", "options", "cause"),
    [
        ("y = Floor(x)", {}, "'Floor' node.*jumps"),
        ("y = CumSum(x, a)", {"a": 1}, "'CumSum' node.*docs/manual/networks.md"),
        ("y = Cast<to=7>(x)", {}, "int64"),
        ("y = Cast<to=16>(x)", {}, "bfloat16"),
        ("y = Mod<fmod=1>(x, x)", {}, "jumps"),
        ("y = Squeeze(x, a)", {"a": np.zeros(0, int)}, "axes is empty"),
        ("y = Dropout(x, r, t)", {"r": 0.5, "t": np.array(True)}, r"model.eval\(\)"),
        ("y, p, q = BatchNormalization<training_mode=1>(x, g, b, m, v)", STATISTICS, r"model.eval\(\)"),
        ("a, y = LayerNormalization(x, g)", {"g": (3,)}, "output 'y'"),
        ("m = ReduceMean(x, a) y = Sub(x, m)", {"a": [0]}, "different samples"),
        ("m = ReduceMax(x) y = Div(x, m)", {}, "different samples"),
        ("y = Softmax<axis=0>(x)", {}, "different samples"),
        ("t = Transpose(x) y = MatMul(x, t)", {}, "different samples"),
        ("a = Squeeze(x) y = Mul(a, x)", {"inputs": "T[N,1] x"}, "different samples"),
        ("y = Slice(x, s, e)", {"s": [0], "e": [1000]}, "picks among the samples"),
        ("y = Slice(x, s, e)", {"s": [0], "e": [3]}, "picks among the samples"),
        ("y = Gather(x, i)", {"i": [0, 1, 2]}, "picks among the samples"),
        # Right for a batch of three, by chance.
        ("a = Reshape(x, s) y = ReduceSum(a, i)", {"s": [3, -1], "i": [1]}, "number of samples"),
        ("n = Size(x) f = Cast<to=1>(n) y = Div(x, f)", {}, "number of samples"),
        (BATCH + "q = Div(n, big) f = Cast<to=1>(q) y = Add(x, f)", {"zero": 0, "big": 1000}, "number of samples"),
        (BATCH + "q = Greater(n, big) y = Where(q, c, x)", {"zero": 0, "big": 1000, "c": 0.0}, "number of samples"),
        ("y = Mul(c, c)", {"c": (3,)}, "does not depend"),
        ("y = Mul(x, c)", {"c": np.nan}, "NaN"),
        ("y = Expand(x, s)", {"s": [10**9, 1, 1]}, "past the limit"),
        ("y = Sin(x)", {"inputs": "T[N,100000] x"}, "past the limit"),
        ("y = MatMul(x, w)", {"inputs": "T[N,2000,1] x", "w": (1, 1)}, "past the limit"),
        ("y = Sin(x)", {"inputs": "int64[N,1] x"}, "float64, float32"),
        (
            "m = ReduceMean<axes=[-1]>(x) d = Sub(x, m) q = Pow(d, p) v = ReduceMean<axes=[-1]>(q) e = Add(v, p) "
            "s = Sqrt(e) y = Div(d, s)",
            {"p": 4.0, "opset": 17},
            "onnxruntime would take the power 4",
        ),
    ],
)
def test_what_cannot_be_read_is_named(tmp_path, body, options, cause):
    with pytest.raises(InputError, match=cause):
        load_network(save(tmp_path, body, **options))


def test_a_network_that_cancels_badly_passes_its_check(tmp_path):
    weights = {"w": np.array([[1e-6, 2e-6, 3e-6]]), "v": np.array([[5e18], [-4e18], [1e18]])}
    path = save(tmp_path, "a = Gemm(x, w) t = Tanh(a) y = Gemm(t, v)", "T[N,1] x", dtype="float64", **weights)
    assert load_network(path).widths == (3,)


def test_several_inputs_lend_their_names_and_a_chain_can_be_saved_again(tmp_path):
    body = "c = Concat<axis=1>(x, t) d = Div(c, k) h = Gemm(d, w) a = Tanh(h) p, q = Split<axis=1, num_outputs=2>(a)"
    model = load_network(save(tmp_path, body, "T[N,1] x, T[N,1] t", "q, p", k=4.0, w=(2, 2)))
    assert load_network(save(tmp_path, "y = Div(x, k)", k=3.0)).has_float_weights
    assert isinstance(model, Network) and (model.input_names, model.description) == (("x", "t"), "2-2, tanh")
    assert "power" in {node.operation for node in tree.in_order(model.graph)}
    assert pickle.loads(pickle.dumps(model)).graph is model.graph
    save_network(model, tmp_path / "again.json")
    assert load_network(tmp_path / "again.json")(POINTS[:, :2]) == pytest.approx(model(POINTS[:, :2]), abs=1e-15)


def test_a_graph_prints_briefly_pickles_and_is_not_saved(tmp_path):
    body, options = FORMS["fourier"]
    model = load_network(save(tmp_path, body, **options))
    assert (model.inputs, model.outputs, model.widths, model.input_names) == (3, 2, (4,), None)
    assert repr(model) == "<GraphModel: a graph 3-4-2, cos, sin, float32>"
    assert pickle.loads(pickle.dumps(model)).graph is model.graph
    with pytest.raises(InputError, match="only a dense chain"):
        save_network(model, tmp_path / "again.onnx")


def test_a_node_is_a_whole_layer(tmp_path):
    body, options = FORMS["weight norm"]
    model = load_network(save(tmp_path, body, **(options | {"v": (200, 3), "g": (200, 1)})))
    assert len(tree.in_order(model.graph, model.graph.data.matrix)) < 40


def test_the_float_type_is_the_narrowest(tmp_path):
    assert (
        load_network(save(tmp_path, "a = Cast<to=10>(x) b = Cast<to=11>(a) y = Sin(b)", dtype="float64")).dtype
        == "float16"
    )


@pytest.mark.parametrize(
    ("inputs", "body", "hint", "expected"),
    [
        ("T[5,2] x", "y = Sin(x)", None, 2),
        ("T[5,2] x", "y = Sin(x)", 10, 10),
        ("T[2,5] x", "y = MatMul(w, x)", None, 2),
        ("T[5,2] x", "m = ReduceMean(x) y = Sub(x, m)", 10, 10),
        ("T[N,M] x", "y = MatMul(x, w)", 2, 2),
        ("T[N,M,2] x", "y = MatMul(x, w)", None, 2),
        ("T[N,2] x, T t", "y = Mul(x, t)", None, 3),
        ("T[N,2] x", "a = Reshape(x, s) y = MatMul(a, w)", None, 2),
    ],
)
def test_which_axes_hold_the_samples(tmp_path, inputs, body, hint, expected):
    assert load_network(save(tmp_path, body, inputs, w=(2, 2), s=[1, 2]), inputs=hint).inputs == expected


@pytest.mark.parametrize(
    ("inputs", "body"), [("T[5,2] x", "m = ReduceMean(x) y = Sub(x, m)"), ("T[N,M] x", "y = MatMul(x, w)")]
)
def test_a_doubtful_number_of_inputs_is_asked_for(tmp_path, inputs, body):
    with pytest.raises(InputError, match="give a --domain for each"):
        load_network(save(tmp_path, body, inputs, w=(2, 2)))


def with_functions(tmp_path, levels):
    functions = ['<domain: "my", opset_import: ["": 20]> f0 (a) => (b) { b = Sin(a) }']
    for level in range(levels):
        head = '<domain: "my", opset_import: ["": 20, "my": 1]>'
        functions.append(f"{head} f{level + 1} (a) => (c) {{ b = my.f{level}(a) c = my.f{level}(b) }}")
    graph = f"g (float[N,1] x) => (y) {{ y = my.f{levels}(x) }}"
    model = onnx.parser.parse_model('<ir_version: 9, opset_import: ["": 20, "my": 1]> ' + " ".join([graph, *functions]))
    onnx.save(model, tmp_path / "model.onnx")
    return tmp_path / "model.onnx"


def test_a_files_own_functions_are_written_out_within_the_limit(tmp_path):
    assert load_network(with_functions(tmp_path, 1))([0.5])[0, 0] == pytest.approx(np.sin(np.sin(0.5)))
    with pytest.raises(InputError, match=f"{limits.GRAPH_NODES:,} nodes"):
        load_network(with_functions(tmp_path, 40))


@pytest.mark.parametrize("limit", ["GRAPH_NODES", "GRAPH_ENTRIES"])
def test_a_graph_past_a_limit_is_refused(tmp_path, monkeypatch, limit):
    monkeypatch.setattr(limits, limit, 2)
    with pytest.raises(InputError, match=r"limit of 2\b"):
        load_network(save(tmp_path, "a = Sin(x) b = Sin(a) y = Sin(b)"))
