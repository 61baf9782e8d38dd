"""L², H^k and relative errors, each derivative's own figure, and several outputs, against exact integrals."""

import pickle
from fractions import Fraction

import mpmath as mp
import numpy as np
import pytest
from graphs import X, random_twin
from oracles import derivative, network_function, random_layers

import tanhbound
from tanhbound import Network, save_network
from tanhbound.arithmetic.real import real
from tanhbound.problem.reading.options import read_problem
from tanhbound.proofs.errors.assessment import assess
from tanhbound.proofs.errors.references import Reference
from tanhbound.search.requests import searching


def zero(inputs=1, outputs=1):
    return Network.dense([(np.zeros((outputs, inputs)), np.zeros(outputs))])


def assert_pins(found, truth, ratio=1.01):
    lower, upper = (found["lower"], found["upper"]) if isinstance(found, dict) else (found.lower, found.upper)
    assert float(lower) <= truth * (1 + 1e-12) and truth * (1 - 1e-12) <= float(upper) <= ratio * float(lower)


@pytest.mark.parametrize(
    ("text", "domain", "norm", "square"),
    [
        ("x", ["0:3"], "L2", 9),
        ("sin(x)", ["0:2*pi"], "h2", 3 * np.pi),
        ("x*y", ["0:1", "0:2"], "H1", 8 / 9 + 8 / 3 + 2 / 3),
        ("x*y", ["0:1", "0:2"], "H2", 8 / 9 + 8 / 3 + 2 / 3 + 2),
        ("exp(x+y+z)", ["0:1"] * 3, "L2", ((np.e**2 - 1) / 2) ** 3),
        ("abs(x-1/3)", ["0:1"], "H1", 1 / 9 + 1),
        ("relu(x+y-1)", ["0:1"] * 2, "L2", 1 / 12),
        ("sqrt(x)", ["0:1"], "L2", 1 / 2),
        ("exp(-1e12*(x-0.3)^2)", ["0:1"], "L2", (np.pi / 2) ** 0.5 * 1e-6),
        ("x1*x2 + x3 + x4*x5*x6", ["0:1"] * 6, "L2", 1 / 9 + 1 / 3 + 1 / 27 + 1 / 4 + 1 / 16 + 1 / 8),
        ("1e-100*x", ["0:3"], "L2", 9e-200),
        ("1e100*x", ["0:3"], "L2", 9e200),
    ],
)
def test_exact_integrals(text, domain, norm, square):
    result = tanhbound.certify(zero(len(domain)), f=text, domain=domain, norm=norm, timeout=600)
    assert_pins(result, square**0.5)
    assert result.certificate.at == ()


@pytest.mark.parametrize("seed", range(4))
def test_each_derivative_of_a_graph_has_its_own_figure(seed):
    twin, grid = random_twin(seed, 1), np.linspace(-1, 2, 301)
    nodes, weights = np.polynomial.legendre.leggauss(60)
    largest, in_l2 = (tanhbound.certify(twin.model(1), f="0", domain="-1:2", k=2, norm=each) for each in ("max", "L2"))
    for order in range(3):
        with mp.workdps(25):
            on_grid, on_nodes = (
                np.array([float(derivative(twin.value, [mp.mpf(x)], [order])) for x in points])
                for points in (grid[:: 1 + 4 * bool(order)], 0.5 + 1.5 * nodes)
            )
        part = largest.parts[order]
        assert part.derivative == (order,) and np.abs(on_grid).max() <= float(part.upper) <= 1.01 * float(part.lower)
        assert float(part.lower) <= 1.05 * np.abs(on_grid).max()
        assert_pins(in_l2.parts[order], (1.5 * weights @ on_nodes**2) ** 0.5 * (1 + 1e-9))


def test_a_small_error_in_l2_is_resolved():
    network = Network.dense(random_layers(0, [1, 4, 1]))
    rows = zip(network.layers[0].weight[:, 0], network.layers[0].bias, network.layers[1].weight[0], strict=True)
    text = " + ".join(f"({Fraction(c)})*tanh(({Fraction(w)})*x + ({Fraction(b)}))" for w, b, c in rows)
    result = tanhbound.certify(network, f=f"{text} + ({Fraction(network.layers[1].bias[0])}) + 1e-20*x", norm="L2")
    assert_pins(result, 1e-20 / 3**0.5)


def test_relative_errors_and_their_gate(run):
    save_network(Network.dense([([[1.0]], [0.0])]), "n.json")
    problem = "certify n.json --f 2x+1 --domain 0:3 --relative --json"
    for norm, truth, absolute in (
        ("max", 4 / 7, 4),
        ("L2", (21 / 57) ** 0.5, 21**0.5),
        ("H1", (24 / 69) ** 0.5, 21**0.5),
    ):
        answer = run(f"{problem} --norm {norm}").json
        assert_pins(answer, truth)
        assert_pins(answer["parts"][0], absolute)
        assert ("at" in answer) == (norm == "max")
        assert [run(f"{problem} --norm {norm} --eps {truth * each}").status for each in (0.998, 1.002)] == [1, 0]
    assert "cannot be told from zero" in run("certify n.json --f 0 --relative").err


def test_named_outputs_have_a_target_each(run):
    save_network(zero(1, 3), "n.json")
    problem = "certify n.json --outputs u,v,p --f u=3 --f p=4 --json"
    assert_pins(run(problem).json, 4)
    assert_pins(run(f"{problem} --norm L2").json, 5)
    assert run(problem).json["problem"]["outputs"] == [0, 2]


def test_the_error_between_two_networks(run):
    network = Network.dense(random_layers(0, [2, 6, 6, 2]))
    copy = Network.dense(random_layers(0, [2, 6, 6, 2]), dtype="float32").rounded()
    for name, each in (("a.json", network), ("b.npz", copy), ("c.json", zero(2))):
        save_network(each, name)
    grid = np.stack(np.meshgrid(*[np.linspace(0, 1, 60)] * 2), -1).reshape(-1, 2)
    differences = np.abs(network(grid) - copy(grid))
    for options, truth in (("", differences.max()), ("--output 1", differences[:, 1].max())):
        answer = run(f"certify a.json --against b.npz {options} --json").json
        assert answer["lower"] / 1.01 <= truth <= answer["upper"] <= 1.01 * answer["lower"]
    assert run("certify a.json --against a.json --json").json["upper"] == 0
    assert "same shape" in run("certify a.json --against c.json").err


@pytest.mark.parametrize(
    ("norm", "relative", "least", "most"),
    [
        ("max", False, 3.9, 4.1),
        ("L2", False, (64 / 3) ** 0.5 - 0.2, (64 / 3) ** 0.5 + 0.2),
        ("max", True, 3.9 / 4.1, 4.1 / 3.9),
    ],
)
def test_a_surrogate_widens_both_ends(norm, relative, least, most):
    problem = read_problem(f="x", domain="0:4", norm=norm, relative=relative)
    reference = Reference(problem.target, (0,), (X,), within=real(Fraction(1, 10)))
    found = assess(zero(), reference, problem, searching(), exact=True, each_part=False).certificate
    assert least / 1.01 <= float(found.lower) <= least and most <= float(found.upper) <= 1.01 * most


def test_with_every_input_fixed_the_error_is_one_number(run):
    network = Network.dense(random_layers(0, [1, 3, 1]))
    save_network(network, "n.json")
    with mp.workdps(30):
        truth = float(abs(mp.sin(1) - network_function(network)(mp.mpf(1))))
    assert_pins(run("certify n.json --f sin(x) --domain x=1 --json").json, truth, 1 + 1e-9)


def test_a_result_behaves_in_python():
    proved, refuted = (tanhbound.certify(zero(), f="x/3", eps=eps) for eps in (1, 0.1))
    assert proved and not refuted and len(repr(refuted)) < 80
    copy = pickle.loads(pickle.dumps(refuted))
    assert (f"{copy.lower:.2e}", f"{copy.upper:.2e}", copy.verdict) == ("3.33e-01", "3.34e-01", "refuted")
