"""The building blocks, and the networks of the proofs as saved, under a plain mpmath evaluator."""

import json
import math
import random
from fractions import Fraction
from pathlib import Path

import mpmath as mp
import numpy as np
import onnxruntime
import pytest
from oracles import box_points, function_of, network_function, printed, real, saved_network, worst

import tanhbound
from tanhbound import construction
from tanhbound.arithmetic.real import power_of_ten
from tanhbound.construction import builder
from tanhbound.construction.plan import Built, Plan
from tanhbound.deadlines import OutOfTimeError, time_limit
from tanhbound.problem.reading.options import read_problem
from tanhbound.sizing.comparison import choose_methods
from tanhbound.theory.counts import multi_indices, multi_indices_up_to

EPS = Fraction(1, 10**5)


@pytest.mark.parametrize(("order", "radius"), [(0, 1), (2, Fraction(1, 20)), (2, 3)])
@pytest.mark.parametrize(
    ("block", "sizes", "widths", "powers"),
    [
        ("odd_monomials", (7,), (4,), [(1,), (3,), (5,), (7,)]),
        ("monomials", (5,), (9,), [(power,) for power in range(1, 6)]),
        ("homogeneous_monomials", (3, 2), (24,), list(multi_indices(3, 2))),
        ("multivariate_monomials", (2, 2), (36,), multi_indices_up_to(2, 2)),
        ("shallow_product", (2,), (18,), [(1, 1)]),
        ("shallow_product", (3,), (60,), [(1, 1, 1)]),
        ("deep_product", (2,), (6,), [(1, 1)]),
        ("deep_product", (5,), (13, 7, 6), [(1,) * 5]),
    ],
)
def test_blocks_have_their_stated_width_and_accuracy(block, sizes, widths, powers, order, radius):
    network = getattr(construction, block)(*sizes, EPS, k=order, M=radius)
    assert network.widths == widths and network.outputs == len(powers)
    with mp.workdps(120):
        points = box_points(random.Random(0), [(-radius, radius)] * network.inputs, 1)
        for output, power in enumerate(powers):
            exact = network_function(network, output)
            assert worst(
                lambda *x, exact=exact, power=power: exact(*x) - math.prod(map(pow, x, power)), points, order
            ) <= real(EPS)


def test_steps_are_not_needlessly_small():
    with mp.workdps(100):
        assert abs(network_function(construction.odd_monomials(9, EPS), 4)(1) - 1) > real(EPS / 2)


@pytest.mark.parametrize("order", [0, 2])
def test_the_partition_of_unity(order):
    network = construction.partition_of_unity(7, "0.01", k=order)
    assert network.widths == (6,)
    with mp.workdps(50):
        bumps, cell = network_function(network, None), [[mp.mpf(each) / 70] for each in range(30, 41)]
        assert worst(lambda y: sum(bumps(y)) - 1, cell, order) < 1e-30
        assert worst(lambda y: sum(bumps(y)[2:5]) - 1, cell, order) <= 2**order * 0.01
        assert bumps(0.5)[3] > 0.8


@pytest.mark.parametrize(
    ("method", "text", "eps", "options", "widths"),
    [
        ("deep", "sin(2*pi*x)", "1e-6", "", [27, 24]),
        ("shallow", "sin(2*pi*x)", "1e-6", "", [27]),
        ("narrow", "sin(2*pi*x)", "1e-6", "", [6]),
        ("narrow", "sin(pi*x)*sin(pi*y)", "1e-4", "", None),
        ("narrow", "cos(3*x)", "1e-8", "--domain -1:1", None),
        ("narrow", "cos(x)*cos(y)", "1e-2", "--domain -1:1 --k 1", None),
        ("narrow", "x^2 + y*z", "1e-3", "", [9]),
        ("narrow", "exp(x)", "1e-5", "--domain 1/3:1/2 --k 2", None),
        ("narrow", "abs(x-0.25)", "0.05", "", None),
        ("narrow", "3 + 0*x", "1e-3", "", [1]),
        ("narrow", "exp(x)", "1e-45", "", None),
        ("narrow", "erf(x)", "1e-3", "--domain 30:31", [1]),
        ("narrow", "2 + sin(9*x)", "10", "--k 1", [1]),
        ("stacked", "sin(2*pi*x)", "1e-6", "", [4, 5]),
        ("stacked", "exp(x)", "1e-5", "--domain 1/3:1/2 --k 2", None),
        ("stacked", "abs(x-0.25)", "0.05", "", None),
        ("stacked", "abs(x-y)", "0.4", "", None),
        ("stacked", "sin(3*x+y)/(2+y)", "1e-4", "--k 1", None),
        ("stacked", "x^2 + y*z", "1e-3", "", [4, 5]),
        ("stacked", "sqrt(x)", "0.6", "", [1, 1]),
        ("shallow", "x*y", "1e-3", "--k 1 --domain 2:5", None),
        ("shallow", "log(x)", "1e-4", "--k 2 --domain 2:3", None),
        ("deep", "exp(x)", "1e-2", "--k 1 --domain -1:1/3", None),
        ("deep", "abs(x-0.25)", "0.1", "", None),
        ("deep", "relu(0.0625 - (x-0.5)^2)^3", "1e-4", "--support 1/4:3/4", None),
        ("deep", "exp(x-y)", "1e-2", "", None),
        ("deep", "x*y", "1e-2", "--k 1 --domain 0:1/2", None),
        ("deep", "relu(0.125 - abs(x-0.5))*relu(0.125 - abs(y-0.5))", "1e-2", "--support 3/8:5/8", None),
        ("spline", "relu(0.125 - abs(x-0.375))", "1e-2", "--support 1/4:1/2", [13]),
    ],
)
def test_saved_networks_meet_their_bounds(run, method, text, eps, options, widths):
    request = ["--f", text, "--eps", eps, "--method", method, "--json", *options.split()]
    outcome, promise = run(["build", "-o", "n.json", *request]), run(["size", *request]).json["best"]
    answer, problem = outcome.json, outcome.json["problem"]
    assert outcome.status == 0 and answer["widths"] == (widths or answer["widths"])
    assert all(map(int.__le__, answer["widths"], promise["widths"]))
    assert answer["certificate"]["upper"] <= answer["error_bound"] <= float(eps)
    assert answer["error_bound"] == pytest.approx(max(float(promise["error_bound"]), float(eps) / 1e20), 1e-11, 0)
    layers = json.loads(Path("n.json").read_text())["layers"]
    every = [Fraction(each) for layer in layers for row in [*layer["weight"], layer["bias"]] for each in row]
    assert answer["nonzero_fraction"] == pytest.approx(np.mean([each != 0 for each in every]), abs=1e-6)
    assert 1 <= printed(answer["max_weight"]) / max(map(abs, every)) < 1 + 1e-9
    formula, box = function_of(text, problem["variables"]), [tuple(map(printed, ends)) for ends in problem["domain"]]
    points = [
        *box_points(random.Random(0), box, 30 // problem["d"] ** 2),
        [real(printed(each)) for each in answer["certificate"]["at"]],
    ]
    with mp.workprec(answer["bits"] + 200):
        network = saved_network("n.json")
        sampled = worst(lambda *x: formula(*x) - network(*x), points, problem["k"])
        assert real(printed(answer["certificate"]["lower"])) <= sampled + 1e-60 and sampled <= real(
            printed(answer["certificate"]["upper"])
        )
    with mp.workprec(answer["bits"]):
        network = saved_network("n.json")
        values = [network(*point) for point in points]
    with mp.workprec(answer["bits"] + 200):
        assert max(abs(formula(*point) - value) for point, value in zip(points, values, strict=True)) <= float(eps)


def test_certify_reads_what_build_saves(run):
    built = run("build --eps 1e-4 --a 3 --k 1 --method deep -o n.json --json").json
    again = run("certify n.json --eps 1e-4 --json").json
    assert again["problem"]["target"]["f"] == "sin(3*x)" and again["problem"]["k"] == 1 and again["verdict"] == "proved"
    assert again["lower"] <= built["certificate"]["upper"]


def test_the_spline_network_runs_as_onnx(run):
    answer = run("build --f abs(x-1/3) --eps 1e-2 --method spline -o n.onnx --json").json
    points = np.linspace(0, 1, 20001)[:, None]
    (outputs,) = onnxruntime.InferenceSession("n.onnx").run(None, {"input": points})
    assert (
        answer["width"] <= 51
        and np.abs(outputs - np.abs(points - 1 / 3)).max() <= answer["certificate"]["upper"] <= 0.01
    )


def test_a_local_change_moves_only_local_weights():
    texts = ("relu(0.2 - abs(x-0.3))", "relu(0.2 - abs(x-0.3)) + relu(0.05 - abs(x-0.8))/2")
    plain, dented = (tanhbound.build("1e-2", method="spline", f=text).network.layers for text in texts)
    assert np.array_equal(plain[0].weight, dented[0].weight) and np.array_equal(plain[0].bias, dented[0].bias)
    moved = (-plain[0].bias / plain[0].weight[:, 0])[plain[1].weight[0] != dented[1].weight[0]]
    assert len(moved) > 3 and np.abs(moved - 0.8).max() < 0.07 and plain[1].bias == dented[1].bias


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ("--method deep -o n.onnx", "tanhbound fit"),
        ("-o n.npz", "tanhbound fit"),
        ("--method deep --d 2 -o n.json", "9647149 weights"),
    ],
)
def test_refusals_write_nothing(run, tmp_path, options, cause):
    outcome = run(f"build --eps 1e-6 {options}")
    assert outcome.status == 2 and cause in outcome.err and not list(tmp_path.iterdir())


def test_a_wrong_network_is_never_reported_or_saved(run, tmp_path, monkeypatch):
    monkeypatch.setitem(
        builder.BUILDERS, "narrow", lambda plan: Built(tanhbound.Network.dense([([[1]], [0]), ([[1]], [0])]))
    )
    outcome = run("build --eps 1e-2 -o n.json --json")
    assert (outcome.status, outcome.json["verdict"]) == (3, "undecided") and not list(tmp_path.iterdir())
    assert run("build --eps 1e-6 --method deep --timeout 1e-9 -o n.json --json").status == 3


def test_a_bound_far_below_the_tolerance_does_not_lengthen_the_weights():
    built = tanhbound.build("0.1", f="exp(-(x-0.25)^2)", domain="100:100.5", k=1, method="deep")
    assert built.proved and built.witness.bits < 2000


@pytest.mark.parametrize("method", ["deep", "shallow", "narrow", "stacked", "spline"])
def test_every_builder_stops_when_time_is_up(method):
    (chosen,) = choose_methods(read_problem(f="sin(3*x)"), method, None)
    plan = Plan(chosen, chosen.narrowest(power_of_ten(-2)), -math.inf)
    with time_limit(plan.deadline), pytest.raises(OutOfTimeError):
        builder.BUILDERS[method](plan)


def test_time_may_run_out_before_there_is_a_promise(run, monkeypatch):
    monkeypatch.setattr(builder, "_SIZING_GRACE_SECONDS", -math.inf)
    outcome = run("build --f exp(x) --eps 1e-2 --json")
    assert (outcome.status, outcome.json["verdict"]) == (3, "undecided") and "widths" not in outcome.json
    assert "time ran out" in run("build --f exp(x) --eps 1e-2").out
