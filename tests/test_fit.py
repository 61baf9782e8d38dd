import pickle
from pathlib import Path

import mpmath as mp
import numpy as np
import onnxruntime
import pytest
from oracles import function_of, network_function, worst

import tanhbound
from tanhbound.certificates import assessment
from tanhbound.fitting.neurons import Neurons
from tanhbound.theory.counts import multi_indices_up_to


def test_two_neurons_reach_one_percent():
    assert tanhbound.fit("1e-2", f="sin(2*pi*x)").width == 2


@pytest.mark.parametrize(
    ("text", "variables", "eps", "dtype", "most"),
    [
        ("sin(2*pi*x)", 1, 1e-6, "float64", 5),
        ("exp(x)", 1, 1e-12, "float64", 5),
        ("sin(2*pi*x)", 1, 1e-4, "float32", 6),
        ("exp(-x^2-y^2)", 2, 1e-3, "float32", 7),
        ("sin(x+y*z)", 3, 2e-2, "float64", 7),
    ],
)
def test_the_saved_onnx_runs_within_the_tolerance(run, text, variables, eps, dtype, most):
    outcome = run(f"fit --f {text} --eps {eps} --dtype {dtype} -o n.onnx --json")
    answer = outcome.json
    assert outcome.status == 0 and answer["width"] <= most and answer["width"] < answer["guaranteed_widths"]["shallow"]
    assert answer["certificate"]["upper"] + answer["rounding_error_bound"] <= eps
    points = np.random.default_rng(0).uniform(-0.01, 1.01, (50_000, variables)).clip(0, 1).astype(dtype)
    (outputs,) = onnxruntime.InferenceSession("n.onnx").run(None, {"input": points})
    truth = eval(text.replace("^", "**"), vars(np) | dict(zip("xyz", points.astype(float).T, strict=False)))
    assert np.abs(outputs[:, 0] - truth).max() <= eps
    assert run(f"certify n.onnx --eps {eps}").status == 0


def test_derivatives_are_fitted_on_a_box_with_a_fixed_input():
    result = tanhbound.fit("1e-3", f="exp(-t)*sin(x)", domain=["t=1/2", "x=2:5"], k=2)
    with mp.workdps(40):
        network, formula = network_function(result.network), function_of("exp(-0.5)*sin(x)")
        sampled = worst(lambda x: formula(x) - network(0.5, x), [[2 + mp.mpf(each) / 20] for each in range(61)], 2)
    assert result.proved and sampled <= 1e-3


def test_jacobian_and_curvature_are_the_true_derivatives():
    random = np.random.default_rng(0)
    hidden, move, (outer, outer_move) = (
        random.normal(size=(3, 3)),
        random.normal(size=(3, 3)),
        random.normal(size=(2, 3)),
    )
    points = np.column_stack([random.normal(size=(4, 2)), np.ones(4)])

    def at(step):
        return Neurons(hidden + step * move, points, multi_indices_up_to(2, 2), np.array([2, 0.5]))

    assert at(0).jacobian(outer) @ move.ravel() == pytest.approx(
        (at(1e-6).values() - at(-1e-6).values()) @ outer / 2e-6, abs=1e-6
    )
    second = (
        sum(
            weight * at(step).values() @ (outer + step * outer_move)
            for weight, step in ((1, 1e-4), (-2, 0), (1, -1e-4))
        )
        / 1e-8
    )
    assert at(0).curvature(outer, move, outer_move) == pytest.approx(second, abs=1e-3)


def test_the_seed_fixes_the_network_and_the_cap_holds(run):
    for name, seed in (("a", 7), ("b", 7), ("c", 8)):
        assert (
            run(f"fit --f 'sin(5x)' --eps 1e-4 --max-weight 4 --seed {seed} -o {name}.json --json").json["max_weight"]
            <= 4
        )
    assert Path("a.json").read_bytes() == Path("b.json").read_bytes() != Path("c.json").read_bytes()


def test_the_npz_is_a_state_dict(run):
    table = " ".join(run("fit --f 'exp(x)' --eps 1e-3 -o n.npz --plot n.png").out.split())
    assert "narrowest found, not the least possible" in table and Path("n.png").exists()
    with np.load("n.npz") as saved:
        value = saved["2.weight"] @ np.tanh(saved["0.weight"] @ [0.5] + saved["0.bias"]) + saved["2.bias"]
    assert value == pytest.approx(np.exp(0.5), abs=1e-3)


@pytest.mark.parametrize("options", ["--eps 1e-16", "--eps 1e-7 --dtype float32", "--eps 1e-700"])
def test_a_tolerance_out_of_reach_is_refused(run, options):
    outcome = run(f"fit --f 'sin(2*pi*x)' {options}")
    assert outcome.status == 2 and "cannot reach" in outcome.err


@pytest.mark.parametrize("timeout", [1e-9, 0.3])
def test_a_timeout_keeps_the_best_network_with_its_true_error(run, timeout):
    outcome = run(f"fit --f 'sin(300x)' --eps 1e-9 --timeout {timeout} -o n.json --json")
    assert (outcome.status, outcome.json["verdict"]) == (3, "undecided")
    assert 1e-9 < run("certify n.json --json").json["lower"] <= outcome.json["certificate"]["upper"]


def test_ctrl_c_keeps_the_best_so_far():
    def interrupt(share, note):
        if note.startswith("width 3"):
            raise KeyboardInterrupt

    result = tanhbound.fit("1e-9", f="sin(2*pi*x)", progress=interrupt)
    assert result.width == 2 and "interrupted" in result.reason and float(result.certificate.upper) < 0.01


def test_a_spike_that_the_samples_miss_is_never_called_a_success():
    result = tanhbound.fit("1e-3", f="x + 0.1exp(-((x-0.3141)/1e-7)^2)", timeout=2)
    spike = abs(result.network([0.3141])[0, 0] - 0.4141)
    assert spike <= float(result.certificate.upper) and result.proved == (float(result.certificate.upper) <= 1e-3)


def test_success_counts_the_rounding(monkeypatch):
    monkeypatch.setattr(assessment, "running_errors", lambda *arguments: np.ones(1))
    assert not tanhbound.fit("1e-2", f="x", timeout=0.3)


def test_a_fit_that_is_not_proved_is_false_and_pickles():
    for eps, timeout, proved in (("1e-2", 60, True), ("1e-9", 1e-9, False)):
        result = pickle.loads(pickle.dumps(tanhbound.fit(eps, f="sin(3x)", norm="L2", timeout=timeout)))
        assert bool(result) is proved and len(repr(result)) < 80 and ("proved" in repr(result)) is proved
