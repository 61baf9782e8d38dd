import itertools
import pickle
import time
from pathlib import Path

import mpmath as mp
import numpy as np
import onnxruntime
import pytest
from oracles import function_of, network_function, worst

import tanhbound
from tanhbound.errors import NoBoundError
from tanhbound.fitting import fitter
from tanhbound.fitting.jets import input_jet
from tanhbound.fitting.neurons import Neurons, shaped_like
from tanhbound.proofs.errors import assessment
from tanhbound.theory.counts import multi_indices_up_to


def points_in_the_cube(variables, count=20_000):
    return np.random.default_rng(0).uniform(-0.01, 1.01, (count, variables)).clip(0, 1)


def values_of(text, points):
    names = dict(zip("xyz", points.astype(float).T, strict=False))
    return eval(text.replace("^", "**"), vars(np) | names)


def in_onnxruntime(path, points):
    return onnxruntime.InferenceSession(path).run(None, {"input": points})[0]


def in_torch(path, widths, activation="Tanh"):
    """The network of an .npz file, loaded as the manual says."""
    torch = pytest.importorskip("torch")
    with np.load(path) as saved:
        state = {name: torch.from_numpy(saved[name]) for name in saved.files if name != "tanhbound"}
    steps = [(torch.nn.Linear(*pair), getattr(torch.nn, activation)()) for pair in itertools.pairwise(widths)]
    model = torch.nn.Sequential(*[each for step in steps for each in step][:-1]).to(state["0.weight"].dtype)
    model.load_state_dict(state)
    return torch, model


@pytest.fixture
def ticking(monkeypatch):
    """A clock that moves by a millisecond each time that it is read, so that work and not load uses time up."""
    readings = itertools.count()
    monkeypatch.setattr(time, "monotonic", lambda: next(readings) / 1000)
    return time.monotonic


def test_two_neurons_reach_one_percent():
    assert tanhbound.fit("1e-2", f="sin(2*pi*x)").widths == (2,)


@pytest.mark.parametrize(
    ("text", "variables", "eps", "dtype", "more", "most"),
    [
        ("sin(2*pi*x)", 1, 1e-6, "float64", "", 5),
        ("exp(x)", 1, 1e-11, "float64", "", 4),
        ("sin(2*pi*x)", 1, 1e-3, "float32", "--activation sigmoid", 4),
        ("exp(-x^2-y^2)", 2, 2e-3, "float32", "", 7),
        ("sin(x+y*z)", 3, 5e-2, "float64", "", 6),
        ("exp(-8*(x^2+y^2))", 2, 1e-4, "float64", "--depth 2", 3),
    ],
)
def test_the_saved_onnx_runs_within_the_tolerance(run, text, variables, eps, dtype, more, most):
    outcome = run(f"fit --f {text} --eps {eps} --dtype {dtype} {more} -o n.onnx --json")
    answer = outcome.json
    assert outcome.status == 0 and max(answer["widths"]) == answer["width"] <= most
    assert (
        answer["width"] < answer["guaranteed_widths"]["shallow"] and len(answer["widths"]) <= answer["problem"]["depth"]
    )
    assert answer["certificate"]["upper"] + answer["rounding_error_bound"] <= eps
    points = points_in_the_cube(variables).astype(dtype)
    assert np.abs(in_onnxruntime("n.onnx", points)[:, 0] - values_of(text, points)).max() <= eps
    assert run(f"certify n.onnx --eps {eps}").status == 0


def test_a_deep_sigmoid_network_loads_into_pytorch(run):
    text = "exp(-8*(x^2+y^2))"
    answer = run(f"fit --f {text} --eps 1e-3 --depth 2 --activation sigmoid -o n.npz --json").json
    assert (answer["verdict"], answer["activation"], len(answer["widths"])) == ("proved", "sigmoid", 2)
    torch, model = in_torch("n.npz", [2, *answer["widths"], 1], "Sigmoid")
    points = points_in_the_cube(2)
    assert np.abs(model(torch.from_numpy(points)).detach().numpy()[:, 0] - values_of(text, points)).max() <= 1e-3


def test_float32_derivatives_hold_in_pytorch(run):
    answer = run("fit --f 'sin(20*x)' --domain 0:0.3 --k 2 --eps 0.5 --dtype float32 -o n.npz --json").json
    assert answer["verdict"] == "proved"
    torch, model = in_torch("n.npz", [1, *answer["widths"], 1])
    points = torch.linspace(0, 0.2999999, 20_001)[:, None].requires_grad_()
    found, exact = model(points), points.detach().double()
    for truth in (torch.sin(20 * exact), 20 * torch.cos(20 * exact), -400 * torch.sin(20 * exact)):
        assert (found - truth).abs().max() <= answer["certificate"]["upper"] + answer["rounding_error_bound"] <= 0.5
        (found,) = torch.autograd.grad(found.sum(), points, create_graph=True)


@pytest.mark.parametrize(
    "options",
    ["--f '1e-6*sin(1e6*x)' --domain 0:5e-6 --k 1 --eps 1e-7", "--f 'sin(20*x)' --domain 0:0.3 --k 2 --eps 1e-3"],
)
def test_what_float32_derivatives_cannot_keep_is_not_proved(run, ticking, options):
    outcome = run(f"fit {options} --dtype float32 --timeout 2")
    assert "float32" in outcome.err if outcome.status == 2 else outcome.status == 3


def test_derivatives_are_fitted_on_a_box_with_a_fixed_input():
    result = tanhbound.fit("1e-2", f="exp(-t)*sin(x)", domain=["t=1/2", "x=2:5"], k=2)
    with mp.workdps(40):
        network, formula = network_function(result.network), function_of("exp(-0.5)*sin(x)")
        sampled = worst(lambda x: formula(x) - network(0.5, x), [[2 + mp.mpf(each) / 10] for each in range(31)], 2)
    assert result.proved and sampled <= 1e-2


@pytest.mark.parametrize("widths", [(3,), (3, 2), (2, 3, 2)])
def test_values_jacobian_and_curvature_are_the_true_derivatives(widths):
    random, stretch, indices = np.random.default_rng(0), np.array([2, 0.5]), multi_indices_up_to(2, 2)
    hidden = tuple(random.normal(size=(after, before + 1)) for before, after in itertools.pairwise((2, *widths)))
    move = random.normal(size=sum(layer.size for layer in hidden))
    outer, outer_move = random.normal(size=(2, 2, widths[-1]))
    points = np.column_stack([random.normal(size=(4, 2)), np.ones(4)])

    def at(step, shift=(0, 0)):
        moved = tuple(layer + step * each for layer, each in zip(hidden, shaped_like(hidden, move), strict=True))
        return Neurons(moved, input_jet(points + np.append(shift * stretch, 0), indices, stretch))

    def outputs(step):
        return (outer + step * outer_move) @ at(step).values().T

    corners = sum(x * y * at(0, (1e-4 * x, 1e-4 * y)).values()[:4] for x in (1, -1) for y in (1, -1))
    assert at(0).values().reshape(6, 4, -1)[indices.index((1, 1))] == pytest.approx(corners / 4e-8, abs=1e-4)
    slope = outer @ (at(1e-6).values() - at(-1e-6).values()).T / 2e-6
    assert at(0).jacobian(outer) @ move == pytest.approx(slope, abs=1e-6)
    bend = (outputs(1e-4) - 2 * outputs(0) + outputs(-1e-4)) / 2e-8
    assert at(0).curvature(outer, shaped_like(hidden, move), outer_move) == pytest.approx(bend, rel=1e-4, abs=1e-4)


def test_the_seed_fixes_the_network_and_the_cap_holds(run):
    for name, seed in (("a", 7), ("b", 7), ("c", 8)):
        command = f"fit --f 'sin(3x)' --eps 1e-2 --max-weight 3 --seed {seed} -o {name}.json"
        assert run(command).status == 0 and tanhbound.load_network(f"{name}.json").max_weight <= 3
    assert Path("a.json").read_bytes() == Path("b.json").read_bytes() != Path("c.json").read_bytes()


def test_a_problem_file_is_read_and_the_fit_is_drawn(run):
    Path("p.toml").write_text('f = "exp(x)"\neps = 1e-3\ndepth = 2\noutput = "n.npz"\n')
    table = " ".join(run("fit --problem p.toml --plot n.png").out.split())
    assert "narrowest found, not the least possible" in table and Path("n.png").exists()
    assert tanhbound.load_network("n.npz")([0.5]) == pytest.approx(np.exp(0.5), abs=1e-3)


@pytest.mark.parametrize(("norm", "relative"), [("L2", False), ("H1", True), ("max", True)])
def test_other_norms_hold_and_are_not_saved_as_the_largest_error(run, norm, relative):
    answer = run(
        f"fit --f '50*sin(x)' --domain 0:4 --eps 1e-2 --norm {norm} {'--relative' * relative} -o n.json --json"
    )
    network, points = tanhbound.load_network("n.json"), (np.arange(4000) + 0.5) / 1000

    def size(function):
        parts = [function(points), *([(function(points + 1e-5) - function(points - 1e-5)) / 2e-5] * (norm == "H1"))]
        return np.abs(parts).max() if norm == "max" else np.sqrt(np.sum(np.square(parts)) / 1000)

    error = size(lambda x: network(x)[:, 0] - 50 * np.sin(x)) / (size(lambda x: 50 * np.sin(x)) if relative else 1)
    certificate = answer.json["certificate"]
    assert 0.99 * certificate["lower"] <= error <= certificate["upper"] <= 1e-2
    assert (network.problem.target, network.problem.k, network.problem.domain) == (None, None, (("0", "4"),))


def test_named_outputs_come_in_the_order_of_their_names(run):
    answer = run("fit --outputs u,v --f 'v = cos(2x)' --f 'u = x^2' --eps 1e-3 -o n.onnx --json").json
    points = points_in_the_cube(1)
    assert np.abs(in_onnxruntime("n.onnx", points) - np.hstack([points**2, np.cos(2 * points)])).max() <= 1e-3
    assert answer["parameters"] == 4 * answer["width"] + 2 and tanhbound.load_network("n.onnx").problem.target is None


def test_another_network_is_compressed(run):
    random = np.random.default_rng(0)
    arrays = {"0.weight": random.normal(size=(30, 1)), "0.bias": random.normal(size=30)}
    arrays |= {"2.weight": random.normal(size=(2, 30)) / 5, "2.bias": np.ones(2)}
    np.savez("large.npz", **arrays)
    command = "fit --against large.npz --domain -1:1 --eps 1e-3 -o small.onnx"
    assert "--against-activation" in run(f"{command} --activation tanh").err
    answer = run(f"{command} --against-activation sin --json").json
    points = 2 * points_in_the_cube(1) - 1
    truth = np.sin(points @ arrays["0.weight"].T + arrays["0.bias"]) @ arrays["2.weight"].T + 1
    assert answer["width"] < 8 and np.abs(in_onnxruntime("small.onnx", points) - truth).max() <= 1e-3


def test_a_network_that_floats_cannot_run_is_sampled_exactly():
    built = tanhbound.build("1e-12", f="sin(2*x)", method="narrow").network
    points = points_in_the_cube(1, 100)
    assert not np.abs(built(points) - np.sin(2 * points)).max() < 1e-2
    assert np.abs(tanhbound.fit("1e-2", against=built).network(points) - np.sin(2 * points)).max() <= 1e-2


def test_an_equations_solution_is_fitted(run):
    outcome = run("""fit --pde "-u'' = pi^2*sin(pi*x)" --bc 'x=0,1: u = 0' --eps 1e-3 -o n.onnx --json""")
    points = points_in_the_cube(1)
    assert outcome.status == 0 and np.abs(in_onnxruntime("n.onnx", points) - np.sin(np.pi * points)).max() <= 1e-3
    assert tanhbound.load_network("n.onnx").problem.target is None and outcome.json["solution"]["within"] < 5e-4


@pytest.mark.parametrize(
    ("options", "said"),
    [
        ("--f 'sin(2*pi*x)' --eps 1e-16", "cannot reach"),
        ("--f 'sin(2*pi*x)' --eps 1e-7 --dtype float32", "cannot reach"),
        ("--f 'sin(2*pi*x)' --eps 1e-700", "cannot reach"),
        ("--f 'sin(x1)+x9' --eps 1e-700", "cannot reach"),
        ("--eps 1", "--f: it is missing"),
        ("--f x --against n.onnx --eps 1", "keep one"),
        ("--f x --pde 'u_x = 1' --eps 1", "keep one"),
        ("--f x --layers a,b --eps 1", "--against"),
        ("--f x --activation relu --eps 1", "tanh, sigmoid"),
        ("--f x --depth 0 --eps 1", "--depth"),
        ("--f x --f y --eps 1", "name the output"),
        ("--f 'u = x' --outputs u,v --eps 1", "give each output one"),
        ("--f 0 --relative --eps 1", "zero"),
        ("--f 'exp(x1*x2*x3*x4*x5*x6*x7)' --depth 1 --eps 1", "--depth 1"),
    ],
)
def test_bad_input_is_named(run, options, said):
    outcome = run(f"fit {options}")
    assert outcome.status == 2 and said in outcome.err


@pytest.mark.parametrize("timeout", [1e-9, 0.3])
def test_a_timeout_keeps_the_best_network_with_its_true_error(run, ticking, timeout):
    outcome = run(f"fit --f 'sin(300x)' --eps 1e-9 --timeout {timeout} -o n.json --json")
    assert (outcome.status, outcome.json["verdict"]) == (3, "undecided")
    assert 1e-9 < run("certify n.json --json").json["lower"] <= outcome.json["certificate"]["upper"]


def test_the_timeout_holds_and_leaves_time_to_certify(run, ticking):
    start = ticking()
    answer = run("fit --f 'cos(x)*sin(y)*exp(-0.02z)' --domain 0:2*pi --eps 1e-5 --timeout 1 --json").json
    assert ticking() - start < 1 + 2 and answer["reason"].startswith("time ran out")
    assert answer["certificate"]["upper"] < 1.1 * answer["certificate"]["lower"] < 2


def test_ctrl_c_keeps_the_best_so_far():
    def interrupt(share, note):
        if note.startswith("width 3"):
            raise KeyboardInterrupt

    result = tanhbound.fit("1e-9", f="sin(2*pi*x)", progress=interrupt)
    assert result.width == 2 and "interrupted" in result.reason and float(result.certificate.upper) < 0.01


def test_a_spike_that_the_samples_miss_is_never_called_a_success(ticking):
    result = tanhbound.fit("1e-3", f="x + 0.1exp(-((x-0.3141)/1e-7)^2)", timeout=3)
    spike = abs(result.network([0.3141])[0, 0] - 0.4141)
    assert spike <= float(result.certificate.upper) and result.proved == (float(result.certificate.upper) <= 1e-3)


def test_success_counts_the_rounding(monkeypatch, ticking):
    monkeypatch.setattr(assessment, "running_errors", lambda *arguments: np.ones(1))
    result = tanhbound.fit("1e-2", f="x", timeout=0.5)
    assert not result and float(result.certificate.upper) < 1e-2


def test_no_bound_at_all_is_undecided(run, monkeypatch):
    def fail(*arguments, **options):
        raise NoBoundError("no bound was found")

    monkeypatch.setattr(fitter, "assess", fail)
    outcome = run("fit --f x --eps 0.1 --json")
    assert (outcome.status, outcome.json["verdict"]) == (3, "undecided")


def test_a_fit_that_is_not_proved_is_false_and_pickles(ticking):
    for eps, timeout, proved in (("1e-2", 60, True), ("1e-9", 1e-9, False)):
        result = pickle.loads(pickle.dumps(tanhbound.fit(eps, f="sin(3x)", norm="L2", timeout=timeout)))
        assert bool(result) is proved and len(repr(result)) < 80 and ("proved" in repr(result)) is proved
