"""Each place where a float reaches a certificate, against high precision.

A whole certificate has slack that would hide a bound that is a little too small, so each is tried alone.
"""

import random
from fractions import Fraction

import mpmath as mp
import numpy as np
import onnxruntime
import pytest
from flint import arb, ctx
from numpy.polynomial import chebyshev as reference
from oracles import derivative, function_of, indices, network_function, random_box, random_formula, random_layers, real

import tanhbound
from tanhbound import Network
from tanhbound.certificates.discs import Forms
from tanhbound.certificates.error import ErrorFunction
from tanhbound.certificates.rounding import ACTIVATION_UNITS, OWN_ARITHMETIC, deviation
from tanhbound.problem.problem import read_problem
from tanhbound.proofs import chebyshev, elementary
from tanhbound.proofs.pieces import Pieces

RANDOM = np.random.default_rng(0)


@pytest.fixture(autouse=True)
def _precisions():
    with elementary.float_work(), mp.workdps(50), ctx.workprec(200):
        yield


def test_tanh_is_within_its_stated_error():
    points = np.concatenate(
        [RANDOM.normal(size=30_000) * 3, (np.arange(-2700, 2700) + 0.5) / 128, [0, 1e-300, 1e300, -np.inf]]
    )
    errors = [
        abs(arb(point).tanh() - value)
        for point, value in zip(points.tolist(), elementary.tanh(points.copy()).tolist(), strict=True)
    ]
    assert all(error <= elementary.TANH_ERROR for error in errors)


@pytest.mark.parametrize(
    ("name", "low", "high"),
    [("exp", -300, 300), ("sin", -40, 40), ("cos", 1e6, 1e6 + 9), ("log", 0.5, 2), ("atan", -9, 9), ("erf", -7, 7)],
)
@pytest.mark.parametrize("count", [50, 4000])
def test_tabled_functions_are_within_their_errors(name, low, high, count):
    points = RANDOM.uniform(low, high, count)
    for point, value, error in zip(
        points.tolist(), *(each.tolist() for each in elementary.with_error(name, points)), strict=True
    ):
        assert abs(getattr(arb(point), name)() - value) <= error <= 1e-14 * max(1, abs(value))


def case(seed, kinks=False):
    rng = random.Random(seed)
    variables = "xy"[: rng.choice([1, 2])]
    text, box = random_formula(rng, variables, kinks=kinks), random_box(rng, len(variables))
    network = Network.dense(random_layers(seed, [len(box), *[6] * rng.randint(1, 5), 1], rng.choice([1, 3])))
    target = read_problem(f=text, domain=dict(zip(variables, box, strict=True))).target
    return ErrorFunction(network, target, 1), function_of(text, variables), network_function(network), box


def on_box(box, units):
    return [real(low) + real(high - low) * unit for (low, high), unit in zip(box, units, strict=True)]


@pytest.mark.parametrize("seed", range(40))
def test_intervals_hold_the_error_and_its_slopes(seed):
    error, formula, network, box = case(seed, kinks=True)
    pieces = Pieces(
        RANDOM.uniform(0.2, 0.8, (6, len(box))), np.array([0, 0, 1e-9, 1e-3, 0.05, 0.2])[:, None] * np.ones(len(box))
    )
    for index, found in error.on_boxes(pieces, error.indices).items():
        for centre, half, low, high in zip(*pieces, found.low, found.high, strict=True):
            point = on_box(
                box,
                [mp.mpf(own) + mp.mpf(width) * RANDOM.uniform(-1, 1) for own, width in zip(centre, half, strict=True)],
            )
            truth = derivative(lambda *x: formula(*x) - network(*x), point, index)
            assert not truth < low and not truth > high
        assert found.high[0] - found.low[0] < 1e-8


def assert_discs_hold(error, network, box, halvings):
    pieces = Pieces.whole(len(box)).halved(halvings)
    passage, scale = error.discs.over(pieces), mp.mpf(2) ** error.discs.shift
    assert passage.analytic.any()
    for place in np.flatnonzero(passage.analytic)[:: 1 + halvings]:
        centre, slopes, rest = (each[place, ..., 0] for each in passage.forms)
        for _ in range(6):
            turns = [mp.expjpi(RANDOM.uniform(0, 2)) for _ in box]
            units = [
                own + mp.mpf(half) * chebyshev.REACH * turn
                for own, half, turn in zip(*pieces.take(place), turns, strict=True)
            ]
            assert abs(network(*on_box(box, units)) / scale - float(centre) - mp.fdot(slopes.tolist(), turns)) <= rest


@pytest.mark.parametrize("seed", range(20))
def test_discs_hold_the_network_off_the_real_axis(seed):
    error, _, network, box = case(seed)
    assert_discs_hold(error, network, box, 4 * len(box))


@pytest.mark.parametrize(("slope", "bias"), [(1.6, -0.8), (1.6, 0), (2, 0.3), (3, 1.5), (5, 4)])
def test_one_neurons_disc_holds_near_its_poles(slope, bias):
    network = Network.dense([([[slope]], [bias]), ([[1.0]], [0.0])])
    for _ in range(10):
        assert_discs_hold(ErrorFunction(network, read_problem(f="0").target, 0), network_function(network), [(0, 1)], 0)


@pytest.mark.parametrize("method", ["deep", "narrow"])
def test_the_expansion_holds_a_network_that_cancels(method):
    built = tanhbound.build("1e-5", method=method)
    error = ErrorFunction(built.network, built.problem.target, 0)
    with mp.workdps(150):
        network = network_function(built.network)
        assert_discs_hold(error, network, [(0, 1)], 6)
        bits, evaluate = error.discs.expansion.evaluator(40)
        with ctx.workprec(bits):
            (value,) = evaluate(np.array([[arb(0.75)]], object))
        assert value.contains(arb(str(network(0.875)))) and value.rad() < 1e-9


@pytest.mark.parametrize("seed", range(15))
def test_node_values_are_within_their_noise(seed):
    error, formula, network, box = case(seed)
    piece = Pieces(np.full((1, len(box)), 0.75 + 2.0**-9), np.full((1, len(box)), 2.0**-9))
    values, noise = error.at_nodes(piece, 4)
    inputs = Forms.of_inputs(error.frame, piece, 1)
    sizes = np.abs(inputs.centre) + inputs.radius()
    noise += deviation(
        error.model.layers, error.discs.over(piece).ranges, sizes, error.frame.slip(piece), OWN_ARITHMETIC
    )
    for node in np.ndindex(values.shape[1:]):
        point = on_box(box, [0.75 + 2.0**-9 * (1 + mp.cospi(mp.mpf(2 * each + 1) / 8)) for each in node])
        assert abs(formula(*point) - network(*point) - values[0][node]) <= noise[0] < 1e-9


@pytest.mark.parametrize("order", [0, 1, 3])
@pytest.mark.parametrize("count", [5, 12])
def test_the_tail_covers_a_function_with_a_pole_just_outside(order, count):
    pole = 1.01 * 5 / 3
    series = chebyshev.coefficients(1 / (pole - chebyshev.nodes(count))[None])[0][0]
    error = abs(
        reference.chebval(1, reference.chebder(series, order)) - mp.factorial(order) / (pole - 1) ** (order + 1)
    )
    assert 0 < error <= mp.ldexp(*chebyshev.tail(count, (order,))) / (pole - 5 / 3)
    # A lone T_n of size 1 on the ellipse vanishes at the nodes, so all of it is error.
    assert reference.Chebyshev.basis(count).deriv(order)(1) * 2 / (3**count + 3.0**-count) <= mp.ldexp(
        *chebyshev.tail(count, (order,))
    )


@pytest.mark.parametrize("index", indices(2, 2))
def test_rounding_and_noise_of_a_derivative_are_covered(index):
    count, noise = 9, 1e-6
    lagrange = np.linalg.inv(reference.chebvander(chebyshev.nodes(count), count - 1))
    at_corner = np.outer(*(reference.chebval(1, reference.chebder(lagrange, order)) for order in index))
    values = RANDOM.normal(size=(1, count, count))
    for size in (0, noise):
        series, bound = chebyshev.differentiated(
            *chebyshev.coefficients(values + size * np.sign(at_corner)), np.array([size]), index
        )
        assert abs(chebyshev.grid_values(series, 8)[0, 0] - np.sum(at_corner * values)) <= bound[0] < 1e-8 + 1e5 * size


def test_a_grid_and_its_slack_bound_the_peak():
    series = RANDOM.normal(size=(200, 7, 7)) * 0.5 ** np.add.outer(range(7), range(7))
    total, curvature = chebyshev.sums(series)
    peaks = np.array([np.abs(reference.chebgrid2d(*[np.linspace(-1, 1, 150)] * 2, each)).max() for each in series])
    coarse = np.abs(chebyshev.grid_values(series, 6)).max(axis=1)
    assert (peaks <= np.minimum(total, coarse + curvature / 36) + 1e-13).all() and (peaks > coarse).any()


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
def test_onnxruntime_stays_within_the_bound_on_rounding(tmp_path, dtype, shape, activation):
    network = Network.dense(random_layers(3, shape, 2), activation, dtype).rounded()
    tanhbound.save_network(network, tmp_path / "n.onnx")
    points = RANDOM.uniform(-1, 2, (20_000 if dtype == "float32" else 150, shape[0])).astype(dtype)
    (outputs,) = onnxruntime.InferenceSession(tmp_path / "n.onnx").run(None, {"input": points})
    if dtype == "float32":
        moved = np.abs(outputs - network(points)).max()
    else:
        exact = network_function(network.with_tanh().folded())
        moved = max(
            abs(exact(*point) - output) for point, output in zip(points.tolist(), outputs[:, 0].tolist(), strict=True)
        )
    assert moved <= float(tanhbound.certify(network, f="0", domain="-1:2").rounding_error_bound) <= 400 * moved


@pytest.mark.parametrize("dtype", ["float32", "float64"])
def test_the_assumption_on_tanh_holds_for_numpy_and_onnxruntime(tmp_path, dtype):
    tanhbound.save_network(Network.dense([([[1]], [0]), ([[1]], [0])], dtype=dtype), tmp_path / "n.onnx")
    points = RANDOM.uniform(-10, 10, (50_000, 1)).astype(dtype)
    truth = [arb(point).tanh() for point in points[:, 0].tolist()]
    for outputs in (np.tanh(points), onnxruntime.InferenceSession(tmp_path / "n.onnx").run(None, {"input": points})[0]):
        allowed = ACTIVATION_UNITS * float(np.finfo(dtype).eps) / 2
        assert all(abs(exact - output) <= allowed for exact, output in zip(truth, outputs[:, 0].tolist(), strict=True))


def test_rounding_is_unbounded_where_a_run_overflows():
    for weight in (3e38, Fraction(10**400)):
        network = Network.dense([([[1], [1]], [0, 1]), ([[weight, weight]], [0])], dtype="float32")
        assert tanhbound.certify(network, f="0").rounding_error_bound is None
