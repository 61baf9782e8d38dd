"""The user's own model is run on the domain before any verdict, and a reading that differs from it is refused."""

import importlib.util

import numpy as np
import onnx
import onnx.parser
import pytest
from onnx_models import run_rows, save

from tanhbound import InputError, certify, load_network
from tanhbound.models.onnx import nodes
from tanhbound.models.tracing import operations


@pytest.fixture(params=["onnxruntime", "reference evaluator"])
def runtime(request, monkeypatch):
    if request.param != "onnxruntime":
        find = importlib.util.find_spec
        monkeypatch.setattr(
            importlib.util, "find_spec", lambda name, *more: name != "onnxruntime" and find(name, *more)
        )
    return request.param


def misread_tanh(monkeypatch, slip):
    monkeypatch.setitem(nodes.RULES, "Tanh", nodes.Rule(lambda step: slip(step[0])))


@pytest.mark.parametrize(("dtype", "factor"), [("float16", 1.1), ("float32", 1 + 1e-4), ("float64", 1 + 1e-11)])
def test_a_reading_that_differs_by_more_than_rounding_is_refused(tmp_path, monkeypatch, runtime, dtype, factor):
    path = save(tmp_path, "a = Gemm(x, w) y = Tanh(a)", w=(3, 2), dtype=dtype)
    assert load_network(path).dtype == dtype
    misread_tanh(monkeypatch, lambda x: operations.scaled(operations.call("tanh", x), factor))
    with pytest.raises(InputError, match=f"does not run as it was read.*{runtime}"):
        load_network(path)


def test_a_reading_that_is_wrong_only_at_a_corner_of_the_domain_is_refused(tmp_path, monkeypatch, runtime):
    path = save(tmp_path, "y = Tanh(x)", "T[N,1] x", dtype="float64")

    def slip(x):
        return operations.add(
            operations.call("tanh", x), operations.call("relu", operations.add(x, operations.number(-99.999)))
        )

    misread_tanh(monkeypatch, slip)
    assert certify(path, f="tanh(x)", domain="0:99", eps="1e-9")
    with pytest.raises(InputError, match="At x = 100,"):
        certify(path, f="tanh(x)", domain="0:100", eps="1")


def test_a_reading_that_is_wrong_only_at_the_worst_point_is_refused(tmp_path, monkeypatch):
    path = save(tmp_path, "y = Tanh(x)", "T[N,1] x", dtype="float64")

    def slip(x):
        distance = operations.call("abs", operations.add(x, operations.number(-3.3)))
        spike = operations.call("relu", operations.subtract(operations.number(1e-4), distance))
        return operations.add(operations.call("tanh", x), spike)

    misread_tanh(monkeypatch, slip)
    with pytest.raises(InputError, match=r"At x = 3\.(3|29)"):
        certify(path, f="tanh(x)", domain="2:9")


def test_a_functions_default_attribute_counts(tmp_path):
    text = """<ir_version: 9, opset_import: ["": 20, "own": 1]> g (float[N,1] x) => (float[N,1] y) { y = own.Leak(x) }
        <domain: "own", opset_import: ["": 20]>
        Leak <slope: float = 0.5> (a) => (b) { b = LeakyRelu<alpha: float = @slope>(a) }"""
    onnx.save(onnx.parser.parse_model(text), tmp_path / "f.onnx")
    assert load_network(tmp_path / "f.onnx")([-1.0]).tolist() == [[-0.5]]


def test_a_clip_beyond_float32_is_kept(tmp_path):
    path = save(tmp_path, "a = Exp(x) b = Clip(a, , top) y = Log(b)", "T[N,1] x", dtype="float64", top=1e40)
    assert float(certify(path, f="x", domain="0:100").lower) == pytest.approx(100 - 40 * np.log(10), rel=0.01)


def test_an_invalid_file_is_refused(tmp_path):
    with pytest.raises(InputError, match="not a valid ONNX model"):
        load_network(save(tmp_path, "y = Gemm(x, w)", w=np.ones((3, 1))))


@pytest.mark.parametrize(
    ("body", "options"),
    [
        ("y = Softmax(x)", {"inputs": "T[N,2,2] x", "opset": 11}),
        ("y = Pad(x, p)", {"inputs": "T[N,4] x", "p": [0, -1, 0, 2]}),
        (
            "s = Slice(x, z, o, o) e = Expand(s, n) y = ReduceSum(e, o)",
            {"inputs": "T[N,4] x", "z": [0], "o": [1], "n": [1, 10**5]},
        ),
    ],
    ids=["softmax", "pad", "long sum"],
)
def test_valid_graphs_are_not_refused(tmp_path, runtime, body, options):
    path, points = save(tmp_path, body, **options), np.array([[0.1, 0.2, 0.7, -0.4]])
    assert load_network(path)(points) == pytest.approx(run_rows(path, points), rel=1e-2)


def test_outputs_that_have_names_are_matched_by_name(tmp_path):
    path = save(tmp_path, "v = Add(x, c) u = Sin(x)", "T[N,1] x", "v, u", c=100.0)
    assert certify(path, outputs="u,v", f="u = x + 100", eps="1e-3").verdict == "refuted"
    assert certify(path, outputs="u,v", f="u = sin(x)", eps="1e-3") and certify(path, f="v = x + 100", eps="1e-3")


@pytest.fixture
def torch():
    return pytest.importorskip("torch")


def module_of(torch, function):
    class Module(torch.nn.Module):
        calls = 0

        def forward(self, x):
            self.calls += 1
            return function(torch, x, self.calls)

    return Module()


BRANCHES = {
    "gradients": lambda torch, x, calls: torch.is_grad_enabled(),
    "inputs": lambda torch, x, calls: x.requires_grad,
    "one sample": lambda torch, x, calls: len(x) == 1,
    "many samples": lambda torch, x, calls: len(x) > 100,
    "a counter": lambda torch, x, calls: calls > 25,
}


@pytest.mark.parametrize("name", BRANCHES)
def test_a_module_that_runs_in_two_ways_is_refused(torch, name):
    module = module_of(torch, lambda torch, x, calls: x.sin() + (1 if BRANCHES[name](torch, x, calls) else 0))
    with pytest.raises(InputError, match=r"does not run as it was read|number of samples"):
        certify(module, f="sin(x)", domain="0:1", eps="2")


def test_slopes_are_those_that_autograd_gives(torch):
    class Doubled(torch.autograd.Function):
        forward = staticmethod(lambda context, x: x.sin())
        backward = staticmethod(lambda context, slope: 2 * slope)

    hooked = module_of(torch, lambda torch, x, calls: x.sin())
    hooked.register_full_backward_hook(lambda module, given, _: (3 * given[0],))
    detached = module_of(torch, lambda torch, x, calls: x.sin().detach() + 0 * x)
    for module in (hooked, detached, module_of(torch, lambda torch, x, calls: Doubled.apply(x))):
        assert certify(module, f="sin(x)", domain="0:1", eps="1e-3")
        with pytest.raises(InputError, match=r"derivative \(1,\).*by autograd"):
            certify(module, f="sin(x)", domain="0:1", k=1, eps="1e-3")
        with pytest.raises(InputError, match="by autograd"):
            certify(module, pde="u' = cos(x)", f="sin(x)", domain="0:1", max_residual="1e-3")


def test_a_hook_on_a_compiled_module_counts(torch):
    compiled = torch.compile(module_of(torch, lambda torch, x, calls: x.sin()), backend="eager")
    compiled.register_forward_hook(lambda module, given, result: result + 1)
    assert certify(compiled, f="sin(x) + 1", domain="0:1", eps="1e-3")


def test_the_keys_of_a_returned_dictionary_name_the_outputs(torch):
    module = module_of(torch, lambda torch, x, calls: {"v": x + 100, "u": x.sin()})
    assert certify(module, outputs="u,v", f="u = sin(x)", domain="x=0:1", eps="1e-3")
