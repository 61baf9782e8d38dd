"""Residuals against mpmath's and PyTorch's derivatives, and against ones that are known exactly."""

from pathlib import Path

import mpmath as mp
import numpy as np
import pytest
from graphs import Twin, X, Y, random_twin
from oracles import derivative, random_layers, real

import tanhbound
from tanhbound import Network, save_network
from tanhbound.graph import tree, vectors
from tanhbound.models import written
from tanhbound.models.model import GraphModel

# With a target, `certify` does not go on to look for the equation's solution.
PLANE = {"domain": {"t": (0, 1), "x": (-1, 1)}, "f": "0", "timeout": 600}
EQUATIONS = {
    "u_t + u*u_x = 0.01/pi*u_xx": lambda u, t, x: u(1, 0) + u(0, 0) * u(0, 1) - u(0, 2) / 100 / mp.pi,
    "u_tt = (1 + x^2)*u_xx - sin(u)": lambda u, t, x: u(2, 0) - (1 + x**2) * u(0, 2) + mp.sin(u(0, 0)),
    "u_xxxx + u_xxt = exp(-t)": lambda u, t, x: u(0, 4) + u(1, 2) - mp.exp(-t),
    "diff(u_x/sqrt(1 + u_x^2), x) = u_t": lambda u, t, x: u(0, 2) / (1 + u(0, 1) ** 2) ** 1.5 - u(1, 0),
}


@pytest.mark.parametrize("equation", EQUATIONS)
@pytest.mark.parametrize("seed", [0, 5])
def test_a_residual_is_attained_and_never_passed(equation, seed):
    twin = random_twin(seed, 2, depth=2)
    (row,) = tanhbound.certify(twin.model(2), pde=equation, **PLANE).residuals

    def residual(*point):
        return abs(EQUATIONS[equation](lambda *index: derivative(twin.value, point, index), *point))

    with mp.workdps(30):
        assert residual(*(real(each.value.exact()) for each in row.at)) >= float(row.lower) * (1 - 1e-15)
        assert all(residual(mp.mpf(t), mp.mpf(x)) <= float(row.upper) for t in (0, 0.4, 1) for x in (-1, 0.1, 1))
    assert row.tight and row.where == "interior"


def test_a_system_agrees_with_pytorch_in_both_norms():
    torch = pytest.importorskip("torch")
    network, (nodes, weights) = Network.dense(random_layers(0, [2, 8, 8, 2], 1.5)), np.polynomial.legendre.leggauss(60)
    t, x = (
        torch.tensor(each.ravel(), requires_grad=True) for each in np.meshgrid((nodes + 1) / 2, nodes, indexing="ij")
    )
    values = torch.stack([t, x], 1)
    for place, layer in enumerate(network.layers):
        values = (values.tanh() if place else values) @ torch.tensor(layer.weight).T + torch.tensor(layer.bias)

    def along(value, axis):
        return torch.autograd.grad(value.sum(), axis, create_graph=True)[0]

    u, v = values.T
    truths = [each.detach().numpy() for each in (along(u, t) + v * along(along(v, x), x), along(v, t) - along(u, x))]
    problem = PLANE | {"outputs": "u,v", "f": "u = 0", "pde": ["u_t + v*v_xx", "v_t = u_x"]}
    largest, in_l2 = (tanhbound.certify(network, norm=norm, **problem).residuals for norm in ("max", "L2"))
    for truth, row, integral in zip(truths, largest, in_l2, strict=True):
        assert float(row.lower) / 1.01 <= np.abs(truth).max() <= float(row.upper) <= 1.01 * float(row.lower)
        norm = (truth**2 @ np.outer(weights, weights).ravel() / 2) ** 0.5
        assert float(integral.lower) <= norm <= float(integral.upper) <= 1.01 * float(integral.lower)


def test_a_thin_spike_in_a_residual_is_found():
    """The step is too low to see in u, and u′ is 1e-3 only within 1e-9 of it."""
    network = Network.dense([([[1e9]], [-314159265.0]), ([[1e-12]], [0.0])])
    (row,) = tanhbound.certify(network, pde="u' = 0", f="0").residuals
    assert 1e-3 / 1.01 <= float(row.lower) <= 1.0000001e-3 and 0.9999999e-3 <= float(row.upper) <= 1.01e-3
    assert float(row.at[0].value) == pytest.approx(0.314159265, abs=1e-9)


def test_an_exact_solution_has_no_residual():
    decay = written.call("exp", vectors.dense(vectors.inputs(2), np.array([[-0.25, 0.0]])))
    heat = GraphModel(written.multiply(decay, written.call("sin", vectors.dense(Y, np.array([[0.5]])))), 2, "float64")
    result = tanhbound.certify(heat, pde="u_t = u_xx", bc=["t=0: u = sin(x/2)", "x=0: u = 0"], **PLANE)
    assert [(float(row.lower), float(row.upper) <= 1e-30) for row in result.residuals] == [(0, True)] * 3


def test_each_kind_of_condition_has_its_row(run):
    """u = t + 2x."""
    save_network(Network.dense([([[1.0, 2.0]], [0.0])]), "n.json")
    rows = {
        "--pde u_t=u_x": (1, 2**0.5),
        "--bc 'x=-1,1: u = 0'": (3, (7 / 3 + 19 / 3) ** 0.5),
        "--bc 'x=-1: u_n = 1'": (3, 3),
        "--bc 'x=1: u_n + 2u = 0'": (8, (148 / 3) ** 0.5),
        "--ic 't=0: u = x'": (1, (2 / 3) ** 0.5),
        "--bc 't=1/2 x=1/4: u = 0'": (1, 1),
        "--periodic x": (4, 4),
    }
    command = f"certify n.json --domain t=0:1 --domain x=-1:1 --f t {' '.join(rows)}"
    for place, norm in enumerate(("max", "L2")):
        found = run(f"{command} --norm {norm} --json").json["residuals"]
        for row, truths in zip(found, rows.values(), strict=True):
            assert row["lower"] <= truths[place] <= row["upper"] <= 1.01 * row["lower"], row
            assert ("at" in row) == (norm == "max")
    assert found[0]["where"] == "interior"
    shown = run(f"{command} --plot all.svg")
    assert shown.status == 0 and max(map(len, shown.out.splitlines())) <= 80
    assert Path("all.svg").read_text().count("residual certified in") == 6


def test_the_gate_on_residuals(run):
    save_network(Network.dense([([[1.0]], [0.0]), ([[1.0]], [0.0])]), "n.json")
    command = """certify n.json --f x --pde "u' = 1" --bc "x=0: u = 0.1" --json"""
    truth = np.tanh(1) ** 2
    for gate, status, verdicts in (
        (truth * 1.0001, 0, ["proved", "proved"]),
        (truth * 0.9999, 1, ["refuted", "proved"]),
        ("tanh(1)^2", 3, ["undecided", "proved"]),
        (0.01, 1, ["refuted", "refuted"]),
    ):
        outcome = run(f"{command} --max-residual {gate}")
        assert (outcome.status, [row["verdict"] for row in outcome.json["residuals"]]) == (status, verdicts)
    assert run(f"{command} --max-residual 1 --eps 0.1").status == 1
    assert "no equation" in run("certify n.json --f x --max-residual 1").err


def test_what_may_be_undefined_or_unbounded_gets_no_bound(run):
    save_network(Network.dense([([[1.0]], [-0.5])]), "line.json")
    for equation, bounded in (("sqrt(u)", False), ("1/u", False), ("sqrt(u)^2", False), ("log(u + 0.6)", True)):
        outcome = run(f"certify line.json --f 0 --pde '{equation}' --max-residual 10 --json")
        assert (outcome.status, outcome.json["residuals"][0]["upper"] == "unbounded") == (
            (0, False) if bounded else (3, True)
        )
    kinked = Twin.inputs(1).dense([[1]], [-0.5]).call("relu").model(1)
    first, second = tanhbound.certify(kinked, pde=["u' = 0", "u'' = 0"], f="0").residuals
    assert 1 <= float(first.upper) <= 1.01 and second.upper is None and "kink" in second.reason


def test_a_network_that_may_be_undefined_is_never_certified():
    shifted = Twin.inputs(1).dense([[1]], [-0.5])
    for node in (
        shifted.call("sqrt").node,
        written.divide(tree.ONE, shifted.node),
        written.multiply(X, written.call("log", X)),
    ):
        with pytest.raises(tanhbound.InputError, match="not proved to be defined"):
            tanhbound.certify(GraphModel(node, 1, "float64"), f="0")
    assert tanhbound.certify(shifted.call("sqrt").model(1), f="sqrt(x - 1/2)", domain="0.6:1", eps=1e-12)


@pytest.mark.parametrize("norm", ["max", "L2"])
def test_long_work_reports_its_progress(norm):
    reports, network = [], Network.dense(random_layers(0, [2, 6, 6, 1], 4))
    tanhbound.certify(network, pde="u_t = u_xx", norm=norm, progress=lambda *each: reports.append(each), **PLANE)
    shares = [share for share, _ in reports]
    assert len(set(shares)) > 2 and min(shares) >= 0 and max(shares) == 1 and "roughly" in reports[-1][1]
