import itertools
import json
import random
import re
import time
from fractions import Fraction
from pathlib import Path

import mpmath as mp
import numpy as np
import pytest
from graphs import Twin, random_twin
from oracles import (
    box_points,
    derivative,
    function_of,
    network_function,
    printed,
    random_box,
    random_formula,
    random_layers,
    real,
    worst,
)

import tanhbound
from tanhbound import Network, save_network

ONE_NEURON = Network.dense([([[1.0]], [0.0]), ([[1.0]], [0.0])])


def assert_true(result, error, points, order=0):
    """No sample exceeds `upper`, `lower` is attained where it is said to be, and that is inside the box."""
    found, inputs = result.certificate, result.problem.box.inputs
    assert worst(error, points, order) <= real(found.upper.exact())
    at = [each.value.exact() for each in found.at]
    assert all(
        axis.low.value.certainly_at_most(each) and not axis.high.value.certainly_below(each)
        for axis, each in zip(inputs, at, strict=True)
    )
    assert abs(derivative(error, list(map(real, at)), found.derivative)) >= real(found.lower.exact()) * (
        1 - mp.mpf(10) ** -25
    )


@pytest.mark.parametrize("seed", range(60))
def test_random_networks_formulas_and_boxes(seed):
    rng = random.Random(seed)
    variables, kinks = "xyz"[: rng.choice([1, 1, 1, 2, 2, 3])], seed % 3 == 0
    text, box, order = (
        random_formula(rng, variables, kinks=kinks),
        random_box(rng, len(variables)),
        rng.randint(0, 2 - kinks),
    )
    network = Network.dense(
        random_layers(seed, [len(box), *[rng.randint(1, 6)] * rng.randint(0, 3), 1], rng.choice([1, 2.5]))
    )
    result = tanhbound.certify(
        network, f=text, domain=dict(zip(variables, box, strict=True)), k=order, timeout=3 if kinks else 600
    )
    with mp.workdps(60):
        formula, exact = function_of(text, variables), network_function(network)
        assert_true(result, lambda *x: formula(*x) - exact(*x), box_points(rng, box, 25)[2 * kinks :], order)
    assert kinks or result.upper.certainly_at_most(result.lower * Fraction(101, 100))


@pytest.mark.parametrize(("width", "order"), [(6, 0), (10, 1), (16, 0), (16, 2), (24, 0)])
def test_errors_far_below_the_function_are_resolved(width, order):
    slopes, biases, grid = np.full((width, 1), 2.5), -np.linspace(-1, 3.5, width), np.linspace(0, 1, 400)[:, None]
    outer = np.linalg.lstsq(np.tanh(grid @ slopes.T + biases), np.sin(3 * grid), rcond=None)[0].T
    network = Network.dense([(slopes, biases), (outer, [0.0])])
    result = tanhbound.certify(network, f="sin(3x)", k=order)
    with mp.workdps(60):
        exact = network_function(network)
        assert_true(result, lambda x: mp.sin(3 * x) - exact(x), [[mp.mpf(each) / 150] for each in range(151)], order)
    assert result.certificate.tight


def test_a_spike_between_any_grids_points_is_found():
    in_the_network = Network.dense([([[1e9], [1e9]], [-314159265.0, -314159266.0]), ([[1e-3, -1e-3]], [0.0])])
    for network, text, height in (
        (in_the_network, "0", 2e-3 * np.tanh(0.5)),
        (ONE_NEURON, "tanh(x) + 1e-3exp(-((x-0.3141592655)/1e-9)^2)", 1e-3),
        (ONE_NEURON, "tanh(x) + 1e-3sech(1e9(x-0.3141592655))", 1e-3),
        (ONE_NEURON, "tanh(x) + 1e6relu(1e-9 - abs(x-0.3141592655))", 1e-3),
    ):
        result = tanhbound.certify(network, f=text)
        assert (
            height / 1.01 <= float(result.lower) <= height * (1 + 1e-12)
            and height <= float(result.upper) <= 1.01 * height
        )
        assert float(result.certificate.at[0].value) == pytest.approx(0.3141592655, abs=1e-9)


@pytest.mark.parametrize("places", [5, 40, 250])
def test_weights_that_floats_cannot_hold(places):
    step = Fraction(1, 10**places)
    network = Network.dense([([[3 * step], [step]], [0, 0]), ([[-1 / (8 * step**3), 3 / (8 * step**3)]], [0])])
    result = tanhbound.certify(network, f="x^3", domain="-1:1", k=1)
    with mp.workdps(6 * places + 60):
        exact = network_function(network)
        assert_true(result, lambda x: x**3 - exact(x), [[mp.mpf(each) / 4] for each in range(-4, 5)], 1)
    assert result.upper.certainly_at_most(result.lower * Fraction(101, 100))


def test_zero_tiny_and_huge_errors():
    exact = tanhbound.certify(ONE_NEURON, f="tanh(x)")
    assert float(exact.lower) == 0 and float(exact.upper) <= 1e-30 and exact.certificate.tight
    assert tanhbound.certify(ONE_NEURON, f="tanh(x)", eps="1e-80", exact=True).verdict == "proved"
    for size in (Fraction(1, 10**70), Fraction(10**400)):
        result = tanhbound.certify(ONE_NEURON, f=f"tanh(x) + {size}*x")
        assert (
            size / Fraction(101, 100)
            <= result.lower.exact()
            <= size
            <= result.upper.exact()
            <= size * Fraction(101, 100)
        )


@pytest.mark.parametrize(
    ("text", "order", "truth"),
    [("sqrt(x)", 0, 0.25), ("abs(x-1/3)", 0, 1 / 3), ("abs(x-1/3)", 1, 2), ("x^2.5", 2, 3.75)],
)
def test_targets_with_kinks(text, order, truth):
    result = tanhbound.certify(Network.dense([([[1.0]], [0.0])]), f=text, k=order)
    assert truth / 1.01 <= float(result.lower) <= truth * (1 + 1e-12) and truth <= float(result.upper) <= truth * 1.01


@pytest.mark.parametrize("weight", [10**9, 10**60])
def test_a_kink_beside_a_network_that_floats_cannot_resolve(weight):
    offset, slope = 10**7, Fraction(1, weight)
    network = Network.dense([([[slope], [0]], [0, 1]), ([[weight, 0]], [offset])])
    result = tanhbound.certify(network, f=f"{offset} + x + 1e-6(1 - abs(x-1/3))")
    assert 1e-6 / 1.01 <= float(result.lower) <= 1e-6 <= float(result.upper) * (1 + 1e-9) and result.certificate.tight


def test_a_deep_network_and_a_high_derivative():
    for shape, order in (([1, *[12] * 30, 1], 0), ([1, 2, 1], 24)):
        network = Network.dense(random_layers(0, shape, 1.2))
        result = tanhbound.certify(network, f="sin(x)", k=order, timeout=600)
        with mp.workdps(40):
            exact = network_function(network)
            assert_true(result, lambda x, exact=exact: mp.sin(x) - exact(x), [[mp.mpf(n) / 3] for n in range(4)], order)
        assert result.certificate.tight


def test_spikes_in_two_variables_are_found():
    network = Network.dense([([[1, 0]], [0]), ([[1]], [0])])
    found = tanhbound.certify(network, f="tanh(x) + exp(-1e18((x-0.3)^2 + (y-0.7)^2))", timeout=600).certificate
    assert found.tight and 0.99 <= float(found.lower) <= 1 <= float(found.upper)
    ridge = Network.dense([([[1e9, 1e9]] * 2, [-7e8, -7e8 - 1]), ([[1, -1]], [0])])
    assert float(tanhbound.certify(ridge, f="0", ratio=100).lower) > 0.02


def test_a_wide_steep_network_is_certified_part_by_part():
    joints = np.arange(1, 600) / 600
    steps = np.full(599, 1 / 1200)
    steps[345:347] += [0.002, -0.002]
    network = Network.dense([(np.full((599, 1), 6e4), -6e4 * joints), (steps[None], [0.5])])
    sampled = np.abs(network(points := np.linspace(0.57, 0.58, 20001))[:, 0] - points).max()
    result = tanhbound.certify(network, f="x")
    assert sampled <= float(result.upper) <= 1.011 * sampled


@pytest.fixture
def ticking(monkeypatch):
    """A clock that gains a millisecond each time it is read, so that time runs out at the same step in every run."""
    ticks = itertools.count()
    monkeypatch.setattr(time, "monotonic", lambda: next(ticks) / 1000)
    return lambda: next(ticks) / 1000


@pytest.mark.parametrize("order", [0, 1])
@pytest.mark.parametrize("timeout", [1e-9, 0.08, 0.2])
def test_a_timeout_leaves_a_true_enclosure(order, timeout, ticking):
    network = Network.dense(random_layers(0, [9, 12, 12, 1], 2))
    result = tanhbound.certify(network, f="sin(x1*x9)", k=order, ratio=1.00001, timeout=timeout)
    assert ticking() < timeout + 2 and not result.certificate.tight and not result
    with mp.workdps(40):
        exact = network_function(network)
        assert_true(
            result, lambda *x: mp.sin(x[0] * x[8]) - exact(*x), box_points(random.Random(0), [(0, 1)] * 9, 5), order
        )


@pytest.mark.parametrize(("shape", "order"), [([3, 16, 16, 1], 20), ([1, *[3] * 100, 1], 0)])
def test_long_walks_keep_looking_at_the_clock(shape, order, ticking):
    result = tanhbound.certify(Network.dense(random_layers(0, shape)), f="0", k=order, timeout=0.05)
    assert ticking() < 2 and not result.certificate.tight


@pytest.mark.parametrize("norm", ["max", "L2"])
def test_a_timeout_in_an_integral_or_a_wide_layer_leaves_a_true_enclosure(norm, ticking):
    joints = np.arange(1, 300) / 300
    network = Network.dense([(np.full((299, 1), 6e4), -6e4 * joints), (np.full((1, 299), 1 / 600), [0.5])])
    errors = np.abs(network(points := np.linspace(0, 1, 3001))[:, 0] - points**2)
    result = tanhbound.certify(network, f="x^2", norm=norm, timeout=0.03)
    assert 0.99 * (errors.max() if norm == "max" else np.mean(errors**2) ** 0.5) <= float(result.upper)


@pytest.mark.parametrize("seed", range(8))
def test_graphs_of_up_to_five_inputs_reach_the_ratio(seed):
    inputs, kinks = 2 + seed % 4, seed > 3
    twin, box = random_twin(seed, inputs, kinks), [(Fraction(-1, 3), 1)] * inputs
    result = tanhbound.certify(twin.model(inputs), f="x1*sin(x2)", domain=box, timeout=600)
    with mp.workdps(40):
        assert_true(result, lambda *x: x[0] * mp.sin(x[1]) - twin.value(*x), box_points(random.Random(0), box, 40))
    assert result.certificate.tight


def test_an_error_at_one_corner_of_many_is_seen():
    network = Network.dense([([[40.0] * 4 + [-40.0] * 4], [-161.0]), ([[1.0]], [1.0])])
    result = tanhbound.certify(network, f="0", eps=0.2, timeout=600)
    assert result.verdict == "refuted" and [each.json() for each in result.certificate.at] == [1] * 4 + [0] * 4


def test_the_slope_of_an_elu_network_is_pinned_down():
    twin = Twin.inputs(1).dense([[2], [-3]], [-0.75, 1]).call("elu").dense([[1, 0.5]], [0])
    result = tanhbound.certify(twin.model(1), f="0", k=1, timeout=600)
    with mp.workdps(40):
        assert_true(result, twin.value, [[mp.mpf(each) / 41] for each in range(42)], 1)
    assert result.certificate.tight
    with pytest.raises(tanhbound.InputError, match="kinks"):
        tanhbound.certify(twin.model(1), f="0", k=3)


def test_outputs_fixed_inputs_and_sigmoids(run):
    network = Network.dense(random_layers(2, [2, 5, 5, 3], 3), "sigmoid")
    save_network(network, "n.onnx")
    answer = run("certify n.onnx --f 'sin(x) + t' --domain t=pi/8 --domain x=-1:1 --output 2 --json").json
    points = np.column_stack([np.full(5001, np.pi / 8), np.linspace(-1, 1, 5001)])
    sampled = np.abs(np.sin(points[:, 1]) + np.pi / 8 - network(points)[:, 2]).max()
    assert (
        sampled / 1.01 <= answer["lower"] <= sampled * (1 + 1e-6)
        and sampled <= answer["upper"]
        and answer["at"][0] == "pi/8"
    )
    for options, cause in (
        ("--f x*y", "--output"),
        ("--f x*t --output 0", "order"),
        ("--f x --output 0", "order"),
        ("--f x*y*z --output 0", "2 input"),
        ("--f x1*x2 --output 0 --domain x2=0:1 --domain x1=0:2", "order"),
        ("--f x*t --output 0 --domain t=0", "2 inputs"),
        ("--f abs(x-y) --output 0 --k 2", "not bounded"),
        ("--output 0", "no target"),
    ):
        outcome = run(f"certify n.onnx {options}")
        assert outcome.status == 2 and cause in outcome.err, options


def test_the_problem_comes_from_the_file_unless_given(run):
    layers = [{"weight": [[0, 1]], "bias": [0]}]
    Path("n.json").write_text(
        json.dumps({"layers": layers, "target": "x + t", "variables": ["t", "x"], "domain": [[0, 2], [0, 1]]})
    )
    for options, truth in (
        ("", 2),
        ("--domain t=1/2", 0.5),
        ("--domain x=0:5 --domain t=0:3", 3),
        ("--f 2x", 1),
        ("--domain 0:4", 4),
    ):
        assert run(f"certify n.json {options} --json").json["upper"] == pytest.approx(truth, rel=0.011)


def test_the_gate_and_the_printed_figures(run):
    save_network(ONE_NEURON, "n.json")
    with mp.workdps(50):
        truth = Fraction(str(1 - mp.tanh(1)))
    for eps, status, verdict in (
        (truth * Fraction(10001, 10000), 0, "proved"),
        (truth * Fraction(9999, 10000), 1, "refuted"),
        ("1-tanh(1)", 3, "undecided"),
    ):
        outcome = run(f"certify n.json --f x --eps {eps} --json --digits 2")
        assert (outcome.status, outcome.json["verdict"]) == (status, verdict)
        assert printed(outcome.json["lower"]) <= truth <= printed(outcome.json["upper"])
    tight = run("certify n.json --f 'sin(3x)' --ratio 1.00001 --json").json
    assert tight["upper"] <= 1.00001 * tight["lower"]


@pytest.mark.parametrize("options", ["--f x*y", "--f x*y --k 1 --domain x=0:1 --domain y=1/2"])
def test_plots(run, options):
    save_network(Network.dense(random_layers(0, [2, 3, 1])), "n.npz")
    assert run(f"certify n.npz {options} --plot error.svg").status == 0
    assert re.search("worst error (up to order 1 )?certified in", Path("error.svg").read_text())
