"""What the bound on rounding assumes of runtimes: their functions, and the rewrites that onnxruntime makes."""

import json
import math

import numpy as np
import pytest
from onnx_models import run_rows, save

from benchmarks import accuracy
from tanhbound import InputError, Network, certify, load_network, save_network


@pytest.mark.parametrize("dtype", accuracy.TYPES)
def test_each_runtime_is_as_accurate_as_is_assumed(dtype):
    if dtype == "float64" and np.finfo(np.longdouble).eps == np.finfo(float).eps:
        pytest.skip("there is no wider type to measure against")
    points = accuracy.points(dtype, 800)
    shares = {
        (name, runtime): share
        for name in accuracy.NAMES
        for runtime, (share, _) in accuracy.worst_shares(name, dtype, points).items()
    }
    assert {key: share for key, share in shares.items() if share > 1} == {}
    assert max(shares.values()) > 0.1


def test_a_gelu_that_doubles_its_operand_on_the_way_may_overflow():
    network = Network.dense([([[1.0]], [0.0]), ([[1e-30]], [0.0])], "gelu", "float32")
    assert rounding(network, "1e37:2e37") < math.inf == rounding(network, "1e38:1.1e38")


def rounding(model, domain="0:1"):
    bound = certify(model, f="0", domain=domain, output=0, ratio=1e6, timeout=20).rounding_error_bound
    return math.inf if bound is None else float(bound)


def on_one_input(tmp_path, body, dtype, **constants):
    arrays = {name: np.array(value, dtype) if isinstance(value, list) else value for name, value in constants.items()}
    return save(tmp_path, body, "T[N,1] x", dtype=dtype, **arrays)


def onnxruntimes_error(path, low=0, high=1):
    model = load_network(path)
    points = np.linspace(low, high, 2_001)[:, None].astype(model.dtype).astype(float)
    return np.abs(run_rows(path, points) - model(points))[:, 0].max()


def test_tanh_in_float64_where_onnxruntime_is_worst(tmp_path):
    assert rounding(on_one_input(tmp_path, "y = Tanh(x)", "float64"), "14.3:14.4") >= 2 * 4.75 * 2.0**-52


GELU = "a = Div(x, r) b = Erf(a) d = Add(b, one) e = Mul(x, d) y = Mul(e, half)"
CUBIC_GELU = (
    "p = Pow(x, three) a = Mul(p, c) b = Add(x, a) d = Mul(b, r) t = Tanh(d) e = Add(t, one) h = Mul(x, half) "
    "y = Mul(h, e)"
)
SPELLED_NORM = (
    "h = Add(x, far) m = ReduceMean<axes=[-1]>(h) d = Sub(h, m) q = Pow(d, two) v = ReduceMean<axes=[-1]>(q) "
    "e = Add(v, small) s = Sqrt(e) n = Div(d, s) k = Mul(n, ones) y = Add(k, ones)"
)
NORM = {"far": [100.0, 101.0, 99.5], "ones": [1.0] * 3}
RMS_NORM = (
    "h = Add(x, near) q = Pow(h, two) v = ReduceMean<axes=[-1]>(q) e = Add(v, small) s = Sqrt(e) n = Div(h, s) "
    "y = Mul(n, ones)"
)
SPREAD = {"near": [1.0, 0.5, -0.5], "ones": [1.0] * 3, "opset": 17}
FAR_MEAN = {"one": [1.0], "zero": [0.0], "far": [1e4], "v": [3.0]}
# Each has the least error that the rewrite is known to cause in some release, and the most that its bound should be.
REWRITES = {
    "a divisor kept as a float32": ("a = Div(x, c) y = MatMul(a, w)", "float64", {"c": 3.0, "w": [[1.0]]}, 9e-9, 1e-6),
    "the same after the product": ("a = MatMul(x, w) y = Mul(a, c)", "float64", {"c": 0.1, "w": [[1.0]]}, 1e-9, 1e-6),
    "the same through a transpose": (
        "a = Div(x, c) t = Transpose(a) p = MatMul(w, t) y = Transpose(p)",
        *("float64", {"c": 3.0, "w": [[1.0]]}, 9e-9, 1e-6),
    ),
    "a scale that a float32 holds": ("a = Mul(x, c) y = MatMul(a, w)", "float64", {"c": 3.0, "w": [[1.0]]}, 0, 1e-14),
    "no scale is fused into Gemm": ("a = Div(x, c) y = Gemm(a, w)", "float64", {"c": 3.0, "w": [[1.0]]}, 0, 1e-14),
    "a dropped factor": ("a = Tanh(x) b = Mul(a, c) y = Neg(b)", "float64", {"c": 1 + 1e-8}, 7e-9, 1e-7),
    "a dropped term": ("a = Mul(x, t) b = Add(a, t) y = Div(b, t)", "float64", {"t": 1e-50}, 1, 1.1),
    "float16 folded in float32": (
        "a = Add(big, one) b = Sub(a, big) c = Mul(x, b) y = Tanh(c)",
        *("float16", {"big": 2048.0, "one": 1.0}, math.tanh(1), 10),
    ),
    "a narrow cast": ("a = Cast<to=10>(x) y = Cast<to=11>(a)", "float64", {}, 2.0**-12, 1e-3),
    "a sum that starts from its last term": (
        "h = Expand(x, s) c = Mul(x, big) a = MatMul(h, w) y = Add(a, c)",
        *("float32", {"s": np.array([1, 64]), "big": 1024.0, "w": [[2.0**-14]] * 64}, 63 * 2.0**-15, 1e-2),
    ),
    "a lookalike GELU": (GELU, "float32", {"r": 1.41422, "one": 1.000009, "half": 0.500004}, 1e-5, 1e-4),
    "a lookalike cubic GELU": (
        CUBIC_GELU,
        *("float32", {"three": 3.0, "c": 0.044715, "r": 0.797891, "one": 1.000009, "half": 0.500004}, 1e-5, 1e-4),
    ),
    "a true GELU": (GELU, "float32", {"r": math.sqrt(2), "one": 1.0, "half": 0.5}, 0, 1e-6),
    "float32 constants in a float64 GELU": ('y = Gelu<approximate="tanh">(x)', "float64", {}, 1e-9, 1e-6),
    "QuickGelu": ("a = Mul(x, c) s = Sigmoid(a) y = Mul(x, s)", "float32", {"c": 1.702}, 0, 1e-6),
    "a reciprocal and a product": ("e = Exp(x) r = Div(one, e) y = Mul(r, x)", "float32", {"one": 1.0}, 0, 1e-6),
    "batch norm multiplied out": (
        "a = Add(x, far) y = BatchNormalization(a, one, zero, far, v)",
        *("float32", FAR_MEAN, 5e-4, 1e-2),
    ),
    "batch norm in a product's weights": (
        "h = Concat<axis=1>(x, x, x) a = MatMul(h, w) y = BatchNormalization(a, one, zero, far, v)",
        *("float32", {"w": [[0.3], [0.7], [-0.1]], **FAR_MEAN}, 3 * 2.0**-12, 1e-2),
    ),
    "constants in a convolution's weights": (
        "h = Unsqueeze(x, i) a = Conv(h, w, far) b = Add(a, back) y = Mul(b, c)",
        *("float32", {"i": np.array([2]), "w": [[[0.3]]], "far": [1e4], "back": -1e4, "c": 0.7}, 0, 1e-2),
    ),
    "layer norm from the mean square": ("h = Add(x, far) y = LayerNormalization(h, ones)", "float32", NORM, 2e-4, 100),
    "the same spelled out": (SPELLED_NORM, "float32", {**NORM, "two": 2.0, "small": 1e-3, "opset": 17}, 2e-4, 1e-2),
    "the same in float16": (
        SPELLED_NORM,
        *("float16", {**NORM, "far": [0.0, 2.0, -2.0], "two": 2.0, "small": 1.0, "opset": 17}, 0, 0.1),
    ),
    "a spelled-out norm with the default ε": (RMS_NORM, "float64", {**SPREAD, "two": 2.0, "small": 1e-6}, 1e-6, 1e-3),
    "softmax less its largest": ("h = Mul(x, w) y = Softmax(h)", "float32", {"w": [3.0, 4.0, -5.0]}, 0, 1e-4),
    "an exponent that is rounded": (
        "a = Add(x, big) y = Pow(a, p)",
        *("float32", {"big": 1e30, "p": np.array(0.1)}, 1e3 * 69 * 1.4e-9, 1e-2),
    ),
}


@pytest.mark.parametrize("name", REWRITES)
def test_the_bound_covers_each_rewrite(tmp_path, name):
    body, dtype, constants, least, most = REWRITES[name]
    path = on_one_input(tmp_path, body, dtype, **constants)
    assert max(least, onnxruntimes_error(path)) <= rounding(path) <= most


@pytest.mark.parametrize(
    ("body", "constants"),
    [
        (RMS_NORM, {**SPREAD, "two": 4.0}),
        (SPELLED_NORM.replace("Sub(h, m)", "Sub(m, h)"), {**NORM, "two": 2.0, "opset": 17}),
        (SPELLED_NORM.replace("Div(d, s)", "Div(s, d)"), {**NORM, "two": 2.0, "opset": 17}),
    ],
)
def test_what_onnxruntime_would_mistake_for_a_normalisation_is_refused(tmp_path, body, constants):
    with pytest.raises(InputError, match="onnxruntime would take"):
        load_network(on_one_input(tmp_path, body, "float32", small=1e-3, **constants))


OVERFLOWS = {
    "before alpha": ("y = Gemm<alpha=1e-36>(x, w)", "float32", {"w": [[1e36]]}, "0:1000"),
    "with alpha in the weights": ("y = Gemm<alpha=1e30>(x, w)", "float32", {"w": [[1e30]]}, "0:1e-30"),
    "before a fused scale": ("a = Mul(x, c) y = MatMul(a, w)", "float32", {"c": 1e-30, "w": [[1e30]]}, "0:1e10"),
    "in a fused scale": ("a = Mul(x, c) y = MatMul(a, w)", "float64", {"c": 1e50, "w": [[1e-50]]}, "0:1"),
    "in a narrow cast": ("a = Cast<to=10>(x) y = Cast<to=1>(a)", "float32", {}, "0:1e5"),
    "in constants": ("a = Mul(c, c) b = Div(a, c) y = Mul(x, b)", "float16", {"c": 1000.0}, "0:1"),
    "in weights that take a batch norm in": (
        "a = MatMul(x, w) y = BatchNormalization(a, big, zero, zero, one)",
        *("float32", {"w": [[1e30]], "big": [1e30], "zero": [0.0], "one": [1.0]}, "0:1e-30"),
    ),
    "inside cosh": ("y = Cosh(x)", "float32", {}, "0:88.9"),
    "in a convolution's weights": (
        "h = Unsqueeze(x, i) a = Conv(h, w) y = Mul(a, c)",
        *("float32", {"i": np.array([2]), "w": [[[1e30]]], "c": 1e30}, "0:1e-30"),
    ),
}


@pytest.mark.parametrize("name", OVERFLOWS)
def test_there_is_no_bound_where_some_way_overflows(tmp_path, name):
    body, dtype, constants, domain = OVERFLOWS[name]
    assert rounding(on_one_input(tmp_path, body, dtype, **constants), domain) == math.inf


def test_a_step_that_rounding_can_cross_counts_in_full(tmp_path):
    path = on_one_input(tmp_path, "a = Mul(x, c) g = Greater(a, h) y = Cast<to=1>(g)", "float32", c=0.3, h=0.1)
    assert rounding(path) >= 1 and rounding(path, "0.5:1") < 1e-6


def test_a_float16_network_that_returns_infinity_is_not_proved(run):
    save_network(Network.dense([([[1]], [0]), ([[60000]], [60000])], dtype="float16"), "n.onnx")
    assert np.isinf(run_rows("n.onnx", np.ones((1, 1)))).all()
    command = 'certify n.onnx --f "60000+60000*tanh(x)" --eps 1e-3'
    assert (run(command).status, run(command + " --exact").status) == (3, 0)


def test_a_float32_network_that_cancels_is_not_proved(run):
    save_network(Network.dense([([[1], [1 + 2**-20]], [0, 0]), ([[-(2**20), 2**20]], [0])], dtype="float32"), "n.onnx")
    assert onnxruntimes_error("n.onnx") > 1e-2
    command = 'certify n.onnx --f "x*sech(x)^2" --eps 1e-4'
    assert (run(command).status, run(command + " --exact").status) == (3, 0)


def test_a_chain_that_divides_by_three_is_still_judged_as_it_runs(tmp_path):
    path = on_one_input(tmp_path, "a = Div(x, c) y = Tanh(a)", "float32", c=3.0)
    assert certify(path, f="tanh(x/3)", eps=1e-9).verdict == "undecided"


def test_bare_weights_are_judged_with_the_activation_that_is_named(run):
    np.savez("n.npz", **{"0.weight": [[1.0]], "0.bias": [0.0], "2.weight": [[1.0]], "2.bias": [0.0]})
    command = 'certify n.npz --f "tanh(x)" --eps 1e-4'
    assert run(command).status == 2 and "--activation" in run(command).err
    refuted = run(command + " --activation relu --layers 0,2")
    assert refuted.status == 1 and "1-1-1, relu, layers 0 > 2" in refuted.out
    assert run(command + " --activation tanh").status == 0
    assert certify(Network.dense([([[1.0]], [0.0])] * 2, "relu"), f="tanh(x)", eps=1e-4).verdict == "refuted"


def test_a_null_activation_and_mixed_samples_are_refused_by_the_command(run, tmp_path):
    (tmp_path / "n.json").write_text(json.dumps({"activation": None, "layers": [{"weight": [[1]]}] * 2}))
    assert run('certify n.json --f "tanh(x)" --eps 1e-9').status == 2
    body = "a = Reshape(x, s) p = MatMul(w, a) t = Tanh(p) y = Transpose(t)"
    outcome = run(["certify", save(tmp_path, body, "T[N,2] x", s=[2, -1], w=(1, 2)), "--f", "tanh(x+2*y)"])
    assert outcome.status == 2 and "samples" in outcome.err


def test_a_live_module_is_certified_as_it_runs():
    torch = pytest.importorskip("torch")

    class Constrained(torch.nn.Module):
        def __init__(self):
            super().__init__()
            torch.manual_seed(0)
            self.net = torch.nn.Sequential(torch.nn.Linear(2, 6), torch.nn.SiLU(), torch.nn.Linear(6, 1))

        def forward(self, x, t):
            return x * (1 - x) * self.net(torch.cat([x, 0.1 * t], 1))

    module, grid = Constrained(), torch.cartesian_prod(torch.linspace(0, 1, 201), torch.linspace(0, 2, 5))
    result, outputs = certify(module, f="0", domain={"t": (0, 2), "x": (0, 1)}), module(*grid.split(1, 1)).detach()
    largest, slack = float(outputs.abs().max()), float(result.rounding_error_bound)
    assert float(result.lower) / 1.001 <= largest <= float(result.upper) + slack
    assert np.abs(result.network(grid) - outputs.numpy()).max() <= slack < 1e-6
