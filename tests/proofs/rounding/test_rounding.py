"""The bound on rounding against real runs, and the verdicts that rest on it."""

from fractions import Fraction

import mpmath as mp
import numpy as np
import onnxruntime
import pytest
from graphs import Twin, X, Y, box_of
from oracles import network_function, random_layers

import tanhbound
from tanhbound import Network
from tanhbound.graph import tree, vectors
from tanhbound.graph.primitives import accuracy
from tanhbound.models import written
from tanhbound.models.model import GraphModel
from tanhbound.proofs.numbers.pieces import Frame
from tanhbound.proofs.rounding.models import running_errors
from tanhbound.search.requests import searching

UNIT = 2.0**-24


def moved(node, ranges, order=0, dtype="float32"):
    """A bound for each derivative."""
    return running_errors(GraphModel(node, len(ranges), dtype), [0], Frame(box_of(ranges)), order, searching())


def number(value):
    return vectors.constants(np.array([value], float))


@pytest.mark.parametrize("dtype", ["float32", "float64"])
@pytest.mark.parametrize(
    ("shape", "activation"),
    [
        ([1, 1, 1], "tanh"),
        ([1, 1, 1], "sigmoid"),
        ([1, 40, 1], "tanh"),
        ([2, 16, 16, 16, 1], "tanh"),
        ([2, 8, 8, 1], "sigmoid"),
    ],
)
def test_onnxruntime_stays_within_the_bound(tmp_path, dtype, shape, activation):
    network = Network.dense(random_layers(3, shape, 2), activation, dtype).rounded()
    tanhbound.save_network(network, tmp_path / "n.onnx")
    points = np.random.default_rng(0).uniform(-1, 2, (20_000 if dtype == "float32" else 60, shape[0])).astype(dtype)
    (outputs,) = onnxruntime.InferenceSession(tmp_path / "n.onnx").run(None, {"input": points})
    if dtype == "float32":
        seen = np.abs(outputs - network(points)).max()
    else:
        with mp.workdps(40):
            exact = network_function(network.with_tanh().folded())
            seen = max(
                abs(exact(*point) - value) for point, value in zip(points.tolist(), outputs[:, 0].tolist(), strict=True)
            )
    assert seen <= moved(network.graph, [(-1, 2)] * shape[0], dtype=dtype)[0] <= 1000 * seen


@pytest.mark.parametrize("activation", ["tanh", "sigmoid", "sin", "silu", "gelu", "softplus"])
@pytest.mark.parametrize("shape", [[1, 1, 1], [1, 12, 12, 1]])
def test_pytorchs_derivatives_stay_within_the_bound(activation, shape):
    torch = pytest.importorskip("torch")
    network = Network.dense(random_layers(1, shape, 3), activation, "float32").rounded()
    function = getattr(torch.nn.functional, activation, torch.sin)

    def forward(x):
        for place, layer in enumerate(network.layers):
            weight, bias = (torch.tensor(each).to(x.dtype) for each in (layer.weight, layer.bias))
            x = torch.nn.functional.linear(function(x) if place else x, weight, bias)
        return x

    def by_forward_mode(inner):
        return lambda x: torch.func.jvp(inner, (x,), (torch.ones_like(x),))[1]

    def by_reverse_mode(inner):
        return torch.func.grad(lambda x: inner(x).sum())

    points, bounds = torch.linspace(-1, 2, 3000)[:, None], moved(network.graph, [(-1, 2)], 2)
    for modes in ([by_forward_mode] * 2, [by_reverse_mode] * 2, [by_reverse_mode, by_forward_mode]):
        derived = forward
        for mode, bound in zip(modes, bounds[1:], strict=True):
            derived = mode(derived)
            seen = float((derived(points) - derived(points.double())).abs().max())
            assert seen <= bound <= 1e5 * seen


# Each is a graph of one or two steps, and the least that its run can be moved by, in units of float32's rounding.
STEPS = {
    "a sum": (written.add(X, Y), 2),
    "a product": (written.multiply(X, Y), 2),
    "a quotient": (written.divide(X, Y), 1),
    "a constant that the type lacks": (number(1 + 2.0**-24), 1),
    "a weight that the type lacks": (vectors.dense(X, np.array([[1 + 2.0**-24]])), 4),
    "a bias that the type lacks": (vectors.dense(X, np.zeros((1, 1)), np.array([1 + 2.0**-24])), 2),
    "a constant that is worked out": (
        written.subtract(written.add(number(2.0**24), number(1)), number(2.0**24)),
        2.0**24,
    ),
    "a long sum": (vectors.dense(vectors.pick(X, [0] * 100), np.ones((1, 100))), 5000),
    "a term fused into a long sum": (
        written.add(vectors.dense(vectors.pick(X, [0] * 100), np.full((1, 100), 2.0**-26)), Y),
        90,
    ),
    "an absolute accuracy": (written.call("tanh", X), accuracy("tanh", "float32").absolute),
    "a relative accuracy": (written.call("exp", X), 7 * accuracy("exp", "float32").relative),
    "an accuracy by the operand": (
        written.call("silu", written.negate(written.multiply(X, number(16)))),
        32 * accuracy("silu", "float32").operand,
    ),
    "a relative perturbation": (written.perturbed(X, Fraction(1, 2**20)), 32),
    "an absolute perturbation": (written.perturbed(X, Fraction(0), Fraction(1, 2**20)), 16),
    "the worse of two ways": (written.either(X, written.subtract(written.add(X, number(1024)), number(1024))), 1024),
    "a flushed operand": (written.multiply(written.multiply(X, number(2.0**-130)), number(2.0**120)), 2.0**15),
    "a flushed weight": (vectors.dense(vectors.dense(X, np.array([[2.0**-130]])), np.array([[2.0**120]])), 2.0**15),
}


@pytest.mark.parametrize("name", STEPS)
def test_each_step_of_a_run_is_counted(name):
    node, least = STEPS[name]
    assert least * UNIT <= moved(node, [(1, 2), (1, 2)])[0] < np.inf


def test_a_subnormal_input_may_be_read_as_zero():
    assert moved(vectors.dense(X, np.array([[2.0**120]])), [(0, Fraction(1, 2**130))])[0] >= 2.0**-10


def test_a_fixed_input_that_the_type_lacks_is_rounded():
    assert moved(written.subtract(Y, number(1)), [(0, 1), 1 + Fraction(1, 2**24)])[0] >= UNIT


TINY_THEN_HUGE = vectors.dense(vectors.dense(X, np.array([[2.0**100]])), np.array([[2.0**-120]]))
SLOPES = {
    "the slope's own operand": (Twin.inputs(1).dense([[1]], [1e4]).dense([[1]], [-1e4]).call("sin").node, 5e3),
    "a wide sum, forward": (vectors.dense(vectors.pick(X, [0] * 100), np.ones((1, 100))), 5000),
    "a wide sum, in reverse": (vectors.pick(vectors.dense(X, np.ones((100, 1))), [0]), 50),
    "a weight that the type lacks": (vectors.dense(X, np.array([[2.0**-149 * 1.5]])), 2.0**-126),
    "a perturbation": (written.perturbed(X, Fraction(1, 2**10)), 2**14),
    "the worse of two ways": (written.either(X, written.perturbed(X, Fraction(1, 2**10))), 2**14),
    # In reverse, 2^−120·2^−10 is flushed before it meets 2^100.
    "an underflow on the way back": (vectors.dense(TINY_THEN_HUGE, np.array([[2.0**-10]])), 2.0**-6),
}


@pytest.mark.parametrize("name", SLOPES)
def test_each_step_of_differentiation_is_counted(name):
    node, least = SLOPES[name]
    assert least * UNIT <= moved(node, [(1, 2)], 1)[1]


def test_the_derivatives_of_softplus_allow_for_its_threshold():
    """Above 20, PyTorch's slope is exactly 1 and its curvature 0."""
    assert (moved(written.call("softplus", X), [(20, 21)], 2, "float64") >= np.exp(-20)).all()


def test_there_is_no_bound_where_a_run_may_overflow_or_leave_a_domain():
    huge, tiny = number(2.0**100), number(2.0**-100)
    for node in (
        written.call("tanh", written.multiply(written.multiply(X, huge), huge)),
        written.add(written.multiply(X, number(2.0**126)), written.multiply(X, number(2.0**126))),
        vectors.dense(vectors.pick(X, [0, 0]), np.array([[3e38, -3e38]])),
        written.call("exp", written.multiply(X, number(50))),
        written.call("sqrt", written.add(written.multiply(X, number(0.1)), number(-0.1))),
        written.multiply(X, tree.number(10**400)),
    ):
        assert moved(node, [(1, 2)])[0] == np.inf
    # The value is in range, but in reverse 2^100·2^100 comes first.
    value, slope = moved(written.multiply(written.multiply(written.multiply(X, tiny), huge), huge), [(1, 2)], 1)
    assert value < slope == np.inf
    assert moved(written.call("sqrt", written.multiply(X, X)), [(-1, 2)])[0] < 1e-2


def cancelling(dtype):
    """(tanh(x/1024))·1024 is within 4e-7 of x, but magnifies tanh's rounding."""
    return Network.dense([([[2.0**-10]], [0]), ([[2.0**10]], [0])], dtype=dtype)


def test_the_verdict_counts_rounding_unless_it_is_exact(run):
    for dtype in ("float32", "float64"):
        tanhbound.save_network(cancelling(dtype), f"{dtype}.json")
    outcome = run("certify float32.json --f x --eps 1e-5 --json")
    assert (outcome.status, outcome.json["verdict"], outcome.json["exact"]) == (3, "undecided", False)
    assert "float64" in outcome.json["reason"] and "--exact" in outcome.json["reason"] and outcome.json["upper"] < 1e-6
    assert "proved in exact arithmetic" in run("certify float32.json --f x --eps 1e-5 --exact").out
    assert "proved, as it runs in float64" in run("certify float64.json --f x --eps 1e-5").out
    assert run("certify float32.json --f x --eps 1e-2").status == 0
    assert run("certify float32.json --f x --eps 1e-7").status == 1


def test_the_verdict_counts_the_rounding_of_derivatives():
    network = Network.dense([([[2.0**20]], [0]), ([[2.0**-20]], [0])], dtype="float32")
    problem = {"f": "tanh(2^20*x)/2^20", "domain": "0:1e-6", "eps": "1e-8"}
    assert tanhbound.certify(network, **problem)
    assert tanhbound.certify(network, k=1, **problem).verdict == "undecided"
    assert tanhbound.certify(network, k=1, exact=True, **problem)


def test_a_network_that_overflows_is_never_proved():
    network = Network.dense([([[1]], [0]), ([[60000]], [60000])], dtype="float16")
    result = tanhbound.certify(network, f="60000 + 60000*tanh(x)", eps=1e-3)
    assert not result and result.rounding_error_bound is None and "overflow" in result.reason


def test_weights_that_no_float_type_holds_get_the_exact_verdict(run):
    step = Fraction(1, 10**30)
    tanhbound.save_network(Network.dense([([[step]], [0]), ([[1 / step]], [0])]), "n.json")
    outcome = run("certify n.json --f x --eps 1e-40")
    assert outcome.status == 0 and "no float type holds" in " ".join(outcome.out.split())


def test_the_other_networks_rounding_counts_too():
    exact, rough = cancelling("float64"), cancelling("float32")
    assert tanhbound.certify(exact, against=exact, eps=1e-9)
    assert tanhbound.certify(exact, against=rough, eps=1e-9).verdict == "undecided"


def test_rounding_is_given_in_the_norm_that_was_asked_for():
    network, problem = cancelling("float32"), {"f": "x/50", "domain": "0:100"}
    largest = float(tanhbound.certify(network, **problem).rounding_error_bound)
    assert float(tanhbound.certify(network, norm="L2", **problem).rounding_error_bound) == pytest.approx(10 * largest)
    relative = tanhbound.certify(network, relative=True, **problem).rounding_error_bound
    assert largest / 2 <= float(relative) <= largest / 1.99
