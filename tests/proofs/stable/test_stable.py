"""Guarantees that hold in floats, against hostile members run in NumPy, PyTorch and onnxruntime."""

import importlib.util
import math
from fractions import Fraction
from itertools import pairwise

import numpy as np
import pytest
from numpy.polynomial import chebyshev
from onnx_models import run_rows

import tanhbound
from tanhbound import InputError, save_network
from tanhbound.problem.reading.options import read_problem
from tanhbound.proofs.stable.coefficients import coefficient_bounds
from tanhbound.proofs.stable.designs import Design, proved_design
from tanhbound.proofs.stable.layers import AxisLayer, fitting_errors
from tanhbound.proofs.stable.networks import designed_network
from tanhbound.proofs.stable.separated import Separated
from tanhbound.search.requests import searching


def runs(network, points, tmp_path):
    """Its outputs in each runtime that is installed."""
    dtype, values = network.dtype, points.astype(network.dtype)
    for layer in network.layers:
        values = values @ layer.weight.T.astype(dtype) + layer.bias.astype(dtype)
        values = np.tanh(values) if layer.activation else values
    yield values[:, 0]
    save_network(network, tmp_path / "n.onnx")
    yield run_rows(tmp_path / "n.onnx", points)[:, 0]
    if importlib.util.find_spec("torch"):
        import torch

        values = torch.from_numpy(points.astype(dtype))
        for layer in network.layers:
            values = torch.nn.functional.linear(
                values, *(torch.from_numpy(each.astype(dtype)) for each in (layer.weight, layer.bias))
            )
            values = values.tanh() if layer.activation else values
        yield values.numpy()[:, 0]


def points_in(problem, dtype, count=3000):
    ends = np.array([[float(axis.low), float(axis.high)] for axis in problem.box.inputs])
    shares = np.clip(np.random.default_rng(0).uniform(-0.1, 1.1, (count, len(ends))), 0, 1)
    points = (ends[:, 0] + shares * (ends[:, 1] - ends[:, 0])).astype(dtype).astype(float)
    return points[((ends[:, 0] <= points) & (points <= ends[:, 1])).all(axis=1)]


@pytest.mark.parametrize(
    ("eps", "options", "trial"),
    [
        ("1e-6", {}, 13),
        ("1e-6", {"max_weight": 100}, 16),
        ("1e-10", {}, 19),
        ("1e-3", {"dtype": "float32"}, 10),
        ("1e-6", {"a": "8pi"}, 30),
        ("1e-6", {"analytic": "1,0.5"}, 22),
        ("1e-3", {"d": 2}, 42),
        ("1e-6", {"d": 2}, 54),
    ],
)
def test_widths_are_within_a_tenth_of_those_of_sampled_trials(eps, options, trial):
    (row,) = tanhbound.size(eps, **{"dtype": "float64"} | options).results
    assert row.width <= 1.1 * trial and float(row.error_bound) <= float(eps) * (1 + 1e-15)
    assert float(row.max_weight) <= options.get("max_weight", math.inf)


CLASSES = [
    ("1e-9", {}),
    ("1e-3", {"dtype": "float32", "domain": "-1:0.5", "a": 4}),
    ("1e-5", {"domain": "1e6:1000001"}),
    ("1e-2", {"dtype": "float32", "domain": "100:101"}),
    ("1e-5", {"max_weight": 30, "domain": "2:2.5"}),
    ("1e-6", {"domain": ["-1000:-999", "0:0.01"]}),
    ("0.05", {"dtype": "float32", "domain": ["0:1", "t=3", "0:0.5"], "a": 2}),
    ("1e-3", {"d": 3, "a": 2}),
]


@pytest.mark.parametrize(("eps", "options"), CLASSES, ids=str)
def test_the_extreme_signs_of_the_coefficients(eps, options, tmp_path):
    """Every corner of the box of coefficients is covered, though few are members of the class."""
    answer = tanhbound.size(eps, **{"dtype": "float64"} | options)
    row, problem = answer.best, answer.problem
    separated, design, _ = row.blueprint
    points, random = points_in(problem, row.dtype), np.random.default_rng(1)
    free = points[:, [not axis.fixed for axis in problem.box.inputs]].T
    spans = [axis.outer_span() for axis in problem.box.axes]
    bases = [
        chebyshev.chebvander((x - float(low + high) / 2) / float(high - low) * 2, separated.nodes - 1)
        for x, (low, high) in zip(free, spans, strict=True)
    ]
    leading = np.prod(
        [own[:, separated.terms[:, axis]] for axis, own in enumerate(bases[:-1])] or [np.ones((len(points), 1))], axis=0
    )
    shape = separated.bounds.shape
    for signs in (
        np.ones(shape),
        (-1.0) ** np.indices(shape)[1],
        np.sign(design.layers[-1].outputs[:, 0]) + np.zeros(shape),
        random.choice([-1.0, 1], shape),
    ):
        network = designed_network(problem, separated, design, row.dtype, signs * separated.bounds)
        truth = (leading * (bases[-1] @ (signs * separated.bounds).T)).sum(axis=1)
        assert network.widths == row.widths and network.max_weight <= float(row.max_weight)
        assert max(np.abs(found - truth).max() for found in runs(network, points, tmp_path)) <= float(row.error_bound)


@pytest.mark.parametrize(
    ("eps", "options", "member"),
    [
        ("1e-6", {"a": "2pi"}, lambda x: np.cos(2 * np.pi * x + 0.3)),
        ("1e-3", {"a": 3, "dtype": "float32", "domain": "-2:1"}, lambda x: np.sin(3 * x)),
        ("1e-6", {"analytic": "1,0.5"}, lambda x: 1 / (1 + 2 * x)),
        ("1e-3", {"seminorm": ["0=1", "3=6"]}, lambda x: abs(x - 0.4) ** 3),
        ("1e-2", {"seminorm": ["0=1", "1=2"], "dtype": "float32", "max_weight": 5000}, lambda x: 1 - 2 * abs(x - 0.3)),
        ("1e-4", {"a": 3, "domain": ["5:6", "0:0.1"]}, lambda x, y: np.sin(3 * x - 3 * y)),
        ("1e-2", {"a": 1, "d": 3}, lambda x, y, z: np.cos(x + y - z)),
    ],
)
def test_a_member_is_built_from_its_samples(eps, options, member, tmp_path):
    options = {"dtype": "float64"} | options
    result = tanhbound.build(eps, member=member, output=tmp_path / "m.npz", **options)
    assert result and "caller's word" in result.rests_on and "caller's word" in repr(result)
    assert result.widths == tanhbound.size(eps, **options).best.widths
    network, points = tanhbound.load_network(tmp_path / "m.npz"), points_in(result.problem, options["dtype"])
    errors = [np.abs(found - member(*points.T)).max() for found in runs(network, points, tmp_path)]
    assert max(errors) <= float(result.guarantee.error_bound) <= float(eps) * (1 + 1e-15)


@pytest.mark.parametrize(
    ("options", "member", "cause"),
    [
        ({"a": 3}, lambda x: 2 * x, "reaches"),
        ({"a": 3}, lambda x: np.sin(20 * x), "Chebyshev coefficient"),
        ({"a": 3}, lambda x: np.where(abs(x - 0.4321) < 2e-3, 0.5, 0), "between the samples"),
        ({"a": 3}, lambda x: x * np.nan, "reaches nan"),
        ({"a": 3}, lambda x: x[:1], "one real number for each point"),
        ({"seminorm": ["0=1", "1=1"], "method": "spline"}, lambda x: np.sin(3 * x), "steeper"),
        ({"f": "x"}, np.sin, "the target a class"),
    ],
)
def test_samples_that_contradict_the_class_are_refused(options, member, cause):
    with pytest.raises(InputError, match=cause):
        tanhbound.build("1e-3", member=member, **options)


@pytest.mark.parametrize(
    "command",
    [
        "--f 'exp(sin(3x))' --eps 1e-8 --dtype float64",
        "--f 'sin(3x)' --eps 1e-2 --dtype float32 --k 1 --max-weight 50",
        "--f '1/(2+x)' --eps 1e-5 --k 2 --method stable --domain 0:pi",
        "--f 'exp(-t)*sin(pi*x)' --domain t=0:1 --domain x=-1:1 --eps 1e-4 --max-weight 1e4",
        "--f 'cos(y)' --domain x=0:1 --domain y=0:1 --eps 1e-4 --dtype float64",
        "--f 'abs(x-1/3)' --eps 1e-2 --dtype float32",
        "--f 0 --eps 1e-3 --dtype float32",
    ],
)
def test_what_is_built_for_a_formula_is_proved_again_from_its_file(run, command):
    built = run(f"build {command} -o n.onnx --json").json
    again = run(f"certify n.onnx --eps {built['problem']['eps']} --json").json
    assert built["verdict"] == again["verdict"] == "proved" and again["lower"] <= built["certificate"]["upper"]
    assert again["dtype"] == built["dtype"] and built["max_weight"] <= built["problem"].get("max_weight", math.inf)


def test_a_solution_gets_a_row_and_a_network(run):
    problem = "--pde \"u'' = -4*u\" --bc 'u(0) = 0' --bc 'u(1) = sin(2)' --eps 1e-6 --dtype float64 --json"
    assert run(f"size {problem}").json["best"]["widths"] == run(f"build {problem} -o n.json").json["widths"]
    assert run("certify n.json --f 'sin(2x)' --eps 1e-6").status == 0


@pytest.mark.parametrize(
    ("options", "member"),
    [({"a": 5, "domain": "1:3"}, lambda x: np.exp(5j * x)), ({"analytic": "1,0.1"}, lambda x: 0.1 / (0.1 + x))],
)
def test_the_bounds_on_coefficients_hold_and_are_near(options, member):
    problem = read_problem(**options)
    found = np.abs(
        chebyshev.Chebyshev.interpolate(
            lambda x: member(x).real, 99, list(map(float, problem.box.axes[0].outer_span()))
        ).coef
    )
    shares = found[:16] / coefficient_bounds(problem, 16)
    assert 0.25 < shares.max() <= 1


def test_each_measure_is_attained():
    """By the sign of T_j at order 0, and by the power j at order j."""
    bounds = coefficient_bounds(read_problem(seminorm=["0=1", "3=0.001"], domain="0:4"), 5)
    assert bounds[[0, 1, 3]] == pytest.approx([1, 4 / np.pi, chebyshev.poly2cheb([0, 0, 0, 8e-3 / 6])[3]], rel=1e-6)


def test_a_fitting_error_is_enclosed_closely_for_a_steep_neuron():
    layer, x = AxisLayer(np.array([40.0]), np.array([-79.0]), np.array([[1.0, 0.5]])), np.linspace(0, 2, 200001)
    truth = np.abs([np.tanh(40 * x - 79) + 0.5 - (x - 1), 40 / np.cosh(40 * x - 79) ** 2 - 1]).max(axis=1)
    (found,) = fitting_errors(layer, np.array([[0, 1.0]]), (Fraction(0), Fraction(2)), 1)
    assert (truth <= found).all() and (found <= 1.05 * truth).all()


@pytest.mark.parametrize("dtype", ["float32", "float64"])
@pytest.mark.parametrize(("dimension", "start"), [(1, 0), (1, 3000), (2, 0), (2, 3000), (3, 0)])
@pytest.mark.parametrize(("slope", "gain"), [(2**-9, 0.1), (2**-3, 2**-10), (2**-7, 0.5)])
def test_any_design_is_bounded_truly(tmp_path, dtype, dimension, start, slope, gain):
    """A search may hand over anything: flat neurons, or steps that are too short or too long."""
    problem = read_problem(domain=[f"{start - 1}:{start + 1}"] * dimension)
    separated = Separated([np.array([[0, 1.0]])] * dimension, np.zeros((1, dimension - 1), int), np.ones((1, 1)), 0, 0)
    weight = float(np.array(slope * 1.1, dtype))
    layer = AxisLayer(np.array([weight]), np.array([-weight * start], dtype).astype(float), np.array([[1 / weight, 0]]))
    design = Design((layer,) * dimension, np.full((int(dimension > 1), dimension), gain))
    bounds, points = proved_design(problem, separated, design, dtype, searching()), points_in(problem, dtype, 500)
    network, truth = designed_network(problem, separated, design, dtype, np.ones((1, 1))), (points - start).prod(axis=1)
    as_saved, as_run = (
        np.abs(network(points)[:, 0] - truth).max(),
        np.abs(next(runs(network, points, tmp_path)) - truth).max(),
    )
    assert (
        as_saved <= bounds.error + (bounds.rounding if dtype == "float64" else 0)
        and as_run <= bounds.error + bounds.rounding
    )
    assert network.max_weight <= bounds.max_weight


def test_widths_are_monotone_and_check_covers_them(run):
    widths = [row.best.width for row in tanhbound.sweep("1e-1..1e-11", points=40, dtype="float64")]
    assert all(first <= second for first, second in pairwise(widths))
    report = run("check --dtype float64 --eps 1e-2,1e-5 --d 1,2 --k 0 --a 2,4 --json").json
    assert report["ok"] and all(
        each["cases"] for each in report["properties"] if each["name"] in ("width-vs-eps", "width-vs-d")
    )


def test_bound_is_the_inverse_of_size_and_promises_no_more_than_floats_can(run):
    assert float(tanhbound.bound(widths=13, dtype="float64").best.error_bound) <= 1e-6
    assert 1e-6 < float(tanhbound.bound(widths=20, dtype="float32").best.error_bound) < 1e-3
    assert "--widths 20" in tanhbound.bound(widths="20,20", dtype="float64").skipped[-1].reason
    row = tanhbound.bound(widths="20,40", d=2, dtype="float64", norm="L2").best
    assert row.widths[0] <= 20 and row.widths[1] <= 40 and float(row.error_bound) < 1e-3


@pytest.mark.parametrize(
    ("options", "said"),
    [
        ("--eps 1e-6 --dtype float32", "rounding in float32, and gets no closer than 0.0001"),
        ("--eps 1e-2 --dtype float32 --domain 1e6:1000001", "so far from 0"),
        ("--eps 1e-3 --lipschitz 1 --dtype float64", "--seminorm 0=B --seminorm 1=1"),
        ("--eps 1e-3 --d 4 --max-weight 10", "up to 3 free inputs"),
        ("--eps 1e-3 --d 2 --k 1 --dtype float64", "one variable only"),
        ("--eps 1e-3 --d 2 --depth 1 --dtype float64", "2 hidden layers"),
        ("--eps 1e-3 --dtype float64 --method narrow", "not proved to run in float64"),
    ],
)
def test_where_nothing_runs_it_says_what_stops_it(run, options, said):
    outcome = run(f"size {options}")
    assert outcome.status == 1 and said in " ".join(outcome.out.split()) and "`tanhbound fit`" in outcome.out


def test_the_default_answer_leads_on(run):
    for command in ("size --eps 1e-6", "bound --widths 20"):
        text = run(command).out
        assert "--dtype float64" in text and "own, not peer reviewed: narrow" in text and "delta the slack" in text
