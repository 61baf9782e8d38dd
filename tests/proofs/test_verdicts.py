"""One rule for every verdict: an error's or a residual's, in `certify`, `fit` or `build`."""

import math

import numpy as np
import pytest
from onnx_models import run_rows, save

import tanhbound
from tanhbound import InputError, Network
from tanhbound.arithmetic.real import real
from tanhbound.proofs.verdicts import Gate, overall


@pytest.mark.parametrize(
    ("lower", "upper", "rounding", "exactly", "as_it_runs"),
    [
        (1, 2, 3, "proved", "proved"),
        (1, 2, 4, "proved", "undecided"),
        (1, 2, None, "proved", "undecided"),
        (1, None, 0, "undecided", "undecided"),
        (5, 6, 0, "undecided", "undecided"),
        (6, None, None, "refuted", "refuted"),
    ],
)
def test_the_rule(lower, upper, rounding, exactly, as_it_runs):
    figures = [None if each is None else real(each) for each in (lower, upper, rounding)]
    assert [Gate(real(5), counts).verdict(*figures) for counts in (False, True)] == [exactly, as_it_runs]


def test_the_worst_of_several_verdicts_stands():
    found = [overall(each) for each in ([], ["proved", None], ["proved", "undecided"], ["undecided", "refuted"])]
    assert found == [None, "proved", "undecided", "refuted"]


def test_a_residual_is_not_proved_of_a_network_that_returns_infinity(run, tmp_path):
    path = save(tmp_path, "a = Mul(x, c) b = Exp(a) d = Log(b) y = Div(d, c)", "T[N,1] x", c=100.0)
    assert np.isinf(run_rows(path, np.ones((1, 1)))).all()
    command = "certify model.onnx --f x --bc 'x=1: u = 1' --max-residual 1e-6 --json"
    assert (run(command).status, run(f"{command} --exact").status) == (3, 0)


def rounding_of(path, equation, **options):
    (row,) = tanhbound.certify(path, f="0", pde=equation, max_residual="1e30", **options).residuals
    return math.inf if row.rounding.bound is None else float(row.rounding.bound)


@pytest.mark.parametrize(
    ("equation", "residual"),
    [
        ("u = 0", lambda x, u: u),
        ("1000*x*u = 0", lambda x, u: 1000 * x * u),
        ("u^3 = 0", lambda x, u: u**3),
        ("sin(1e3*u) = 0", lambda x, u: np.sin(1e3 * u)),
    ],
)
def test_rounding_moves_a_residual_by_its_slope_in_the_output(tmp_path, equation, residual):
    path = save(tmp_path, "y = Add(x, c)", "T[N,1] x", c=300.0)
    x = np.linspace(0, 1, 2001)[:, None].astype("float32").astype(float)
    seen = np.abs(residual(x, run_rows(path, x)) - residual(x, x + 300)).max()
    assert seen <= rounding_of(path, equation) <= 10 * seen


def test_a_slope_is_taken_over_all_that_rounding_can_reach(tmp_path):
    """The exact output is 0, where the slope of u² is 0 too."""
    path = save(tmp_path, "a = Add(x, c) b = Sub(a, c) y = Sub(b, x)", "T[N,1] x", c=300.0)
    assert rounding_of(path, "u^2 = 0") >= np.abs(run_rows(path, np.linspace(0, 1, 999)[:, None])).max() ** 2 > 0
    assert rounding_of(path, "log(u + 1e-6) = 0") == math.inf


def test_the_rounding_of_derivatives_counts_in_a_residual():
    torch = pytest.importorskip("torch")
    network = Network.dense([([[3.1], [3.1001]], [0.0, 0.0]), ([[1e4, -1e4]], [0.0])], dtype="float32")
    slopes = []
    for dtype in (torch.float32, torch.float64):
        x = torch.linspace(0, 1, 999).to(dtype)[:, None].requires_grad_()
        inner, outer = (torch.tensor(layer.weight, dtype=dtype) for layer in network.layers)
        slopes.append(torch.autograd.grad(((x @ inner.T).tanh() @ outer.T).sum(), x)[0].double())
    assert 1e-3 < (slopes[0] - slopes[1]).abs().max() <= rounding_of(network, "u' = 0") < 1


def test_a_gate_on_residuals_is_undecided_where_only_rounding_stands_in_the_way(run, tmp_path):
    save(tmp_path, "y = Add(x, c)", "T[N,1] x", c=300.0)
    command = "certify model.onnx --f x+300 --eps 1e-3 --pde 'u = x + 300' --json --max-residual"
    answer = run(f"{command} 1e-9").json
    assert answer["verdict"] == "undecided" and "--exact" in answer["reason"] and "--timeout" not in answer["reason"]
    assert run(f"{command} 1e-9 --exact").json["exact"] and run(f"{command} 1e-4").json["verdict"] == "proved"


def test_fit_blames_rounding_where_that_is_the_obstacle():
    result = tanhbound.fit("1e-6", f="sin(x)", domain="0:pi/2", dtype="float32", timeout=3)
    assert not result and "rounding in float32" in result.reason


def test_a_pointwise_error_is_relative_at_each_point():
    network, x = Network.dense([([[1.0]], [0.0]), ([[1.0]], [1.0])]), np.linspace(-3, 0, 3001)
    gaps = np.abs(np.tanh(x) + 1 - np.exp(x))
    for options, truth in (({"pointwise": True}, (gaps / np.exp(x)).max()), ({"relative": True}, gaps.max())):
        result = tanhbound.certify(network, f="exp(x)", domain="-3:0", **options)
        assert float(result.lower) <= truth * (1 + 1e-6) and truth <= float(result.upper) <= 1.011 * truth
    with pytest.raises(InputError, match="away from zero"):
        tanhbound.certify(network, f="x + 1", domain="-3:0", pointwise=True)


def test_a_pointwise_fit_and_size_hold_where_the_target_is_least():
    options, x = {"f": "exp(x)", "domain": "-6:0"}, np.linspace(-6, 0, 999)
    result = tanhbound.fit("1e-3", pointwise=True, **options)
    assert result and np.abs(result.network(x[:, None])[:, 0] / np.exp(x) - 1).max() <= 1e-3
    absolute = tanhbound.size(1e-3 * math.exp(-6), method="narrow", **options).best
    assert tanhbound.size("1e-3", pointwise=True, method="narrow", **options).best.s == absolute.s


def test_relative_says_what_it_divides_by(run):
    assert "not at each point" in " ".join(run("size --f 'exp(x)' --eps 1e-3 --relative").out.split())
