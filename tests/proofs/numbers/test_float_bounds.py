"""Each place where a float's rounding reaches a bound, against exact arithmetic.

A whole certificate has slack that would hide a term that is missing, so each is tried alone.
"""

import operator
from fractions import Fraction

import mpmath as mp
import numpy as np
import pytest
from flint import arb, ctx
from graphs import X, Y, box_of, expression_of, formula, piece, point_of, random_twin
from numpy.polynomial import chebyshev as reference
from oracles import function_of, indices

from tanhbound.arithmetic import elementary
from tanhbound.arithmetic.arrays import fractions
from tanhbound.graph import tree, vectors
from tanhbound.graph.primitives import PRIMITIVES
from tanhbound.polynomials import chebyshev, transforms
from tanhbound.polynomials.chebyshev import Chebyshev
from tanhbound.polynomials.enclosure import Quadratic
from tanhbound.proofs.errors import interpolation
from tanhbound.proofs.numbers.affine_forms import LINEAR, ZEROS, AffineForm
from tanhbound.proofs.numbers.discs import Range
from tanhbound.proofs.numbers.expansions import expansion
from tanhbound.proofs.numbers.float_intervals import FLOAT_INTERVALS, FloatInterval, doubles, float_layer
from tanhbound.proofs.numbers.float_values import FLOAT_VALUES
from tanhbound.proofs.numbers.pieces import Frame
from tanhbound.proofs.rounding.deviations import OwnRounding, within


@pytest.fixture(autouse=True)
def _precisions():
    with elementary.float_work(), mp.workdps(50), ctx.workprec(200):
        yield


@pytest.fixture
def random():
    return np.random.default_rng(0)


@pytest.mark.parametrize("name", PRIMITIVES)
def test_each_primitive_is_within_its_stated_error(name, random):
    sizes = np.concatenate(
        [random.uniform(0, 7, 3000), (np.arange(900) + 0.5) / 128, 10 ** random.uniform(-300, 18, 900)]
    )
    sizes = np.concatenate([sizes, random.uniform(0, 700, 900)])
    points = sizes if name == "log" else np.concatenate([sizes, -sizes])
    points = points[points < 709] if name == "exp" else points
    values = elementary.values(name, points)
    errors = elementary.error(name, np.abs(points), np.abs(values)) + np.zeros(len(points))
    for point, value, error in zip(points.tolist(), values.tolist(), errors.tolist(), strict=True):
        assert abs(getattr(arb(point), name)() - value) <= error <= 2e-14 * (1 + abs(value)) * (1 + abs(point))


@pytest.mark.parametrize(
    "exponent", [-3, -1, 2, 3, 17, Fraction(1, 2), Fraction(-3, 2), Fraction(7, 3), Fraction(1, 5)]
)
def test_powers_are_within_their_intervals_and_their_noise(exponent, random):
    points = np.concatenate([random.uniform(0.1, 3, 200), 10 ** random.uniform(-15, 15, 100)])[None]
    node = tree.node("power", [X], [exponent])
    found, values = (
        FLOAT_INTERVALS.evaluate(node, [FloatInterval(points, points)]),
        FLOAT_VALUES.evaluate(node, [points]),
    )
    noise = OwnRounding(lambda _: Range(points, ZEROS), frozenset(), 0).evaluate(node, [within(ZEROS)]).radius()
    for point, low, high, value, bound in zip(points[0], found.low[0], found.high[0], values[0], noise[0], strict=True):
        truth = arb(point) ** (arb(exponent.numerator) / exponent.denominator)
        assert low <= truth <= high and abs(truth - value) <= bound


def exact(form, symbols):
    linear = (fractions(form.terms[LINEAR]) * symbols).sum(axis=0) if form.terms else 0
    return fractions(form.centre) + linear


THIRDS = np.array([[Fraction(1, 3), Fraction(-2, 7), Fraction(5, 11)]] * 3, object)
STEPS = {
    "sum": (operator.add, operator.add),
    "product": (operator.mul, operator.mul),
    "by a constant": (lambda a, b: a * AffineForm(np.array([[0.1]]), {}, ZEROS), lambda a, b: a * Fraction(0.1)),
    "scaled": (lambda a, b: a.scaled(Fraction(1, 3)), lambda a, b: a / 3),
    "affine": (
        lambda a, b: a.through(float_layer(vectors.dense(X, THIRDS.astype(float), np.zeros(3))), True, False),
        lambda a, b: fractions(THIRDS.astype(float)) @ a,
    ),
}


@pytest.mark.parametrize("step", STEPS)
@pytest.mark.parametrize(("centres", "slopes"), [(1, 0), (0, 1), (1, 1e-3)])
def test_a_forms_rest_covers_its_own_rounding(step, centres, slopes, random):
    first, second = (
        AffineForm(centres * random.normal(size=(3, 40)), {LINEAR: slopes * random.normal(size=(2, 3, 40))}, ZEROS)
        for _ in range(2)
    )
    symbols, (on_forms, on_numbers) = random.choice([-1, 1], (2, 1, 40)).astype(object), STEPS[step]
    found = on_forms(first, second)
    assert (abs(exact(found, symbols) - on_numbers(exact(first, symbols), exact(second, symbols))) <= found.rest).all()


def test_a_layer_covers_its_sums_its_bias_and_weights_that_are_only_known_as_balls(random):
    points, blurred = random.normal(size=(3, 50)), arb(1, 1e-9)
    for weight, bias, truth in (
        (THIRDS.astype(float), np.zeros(3), fractions(THIRDS.astype(float)) @ fractions(points)),
        (np.eye(3) / 2**40, np.full(3, 0.1), fractions(points) / 2**40 + Fraction(0.1)),
        (np.eye(3).astype(object) * blurred, np.zeros(3), fractions(points) * (1 + Fraction(1, 10**9))),
        (np.zeros((3, 3)), np.full(3, blurred), 1 + Fraction(1, 10**9)),
    ):
        layer = float_layer(vectors.dense(X, weight, bias))
        assert (abs(fractions(layer.image(points, True)) - truth) <= layer.error(np.abs(points), 0.0, True)).all()
    middle, radius = doubles(vectors.constants(THIRDS))
    assert (abs(fractions(middle) - THIRDS.reshape(-1, 1)) <= radius).all()


@pytest.mark.parametrize(
    "node", [*(tree.node(name, [X]) for name in PRIMITIVES), *(tree.power(X, p) for p in (2, -1, 5))]
)
def test_an_expansion_covers_the_rounding_of_its_value(node, random):
    centres = random.uniform(0.1, 4, (1, 100))
    found = expansion(node, centres, np.zeros((1, 100)))
    for centre, value, rest in zip(centres[0], found.value[0], (found.rest + 0 * centres)[0], strict=True):
        truth = arb(centre) ** int(node.numbers[0]) if node.numbers else getattr(arb(centre), node.operation)()
        assert abs(truth - value) <= rest


WEIGHTS = np.array([[0.1, 0.7, -0.3]])
ALONE = {
    "a sum": (X + Y, lambda x, y: x + y),
    "a weight": (tree.scaled(Fraction(1, 3), X), lambda x, y: x / 3),
    "a product": (X * Y, lambda x, y: x * y),
    "a constant": (tree.PI, lambda x, y: mp.pi),
    "a function": (tree.node("sin", [X]), lambda x, y: mp.sin(x)),
    "an affine map": (
        vectors.dense(vectors.concat([X, Y, X]), WEIGHTS),
        lambda x, y: mp.fdot(WEIGHTS[0].tolist(), [x, y, x]),
    ),
    "a blurred weight": (vectors.dense(X, np.array([[arb(1, 1e-9)]])), lambda x, y: x * (1 + mp.mpf("1e-9"))),
    "a blurred bias": (vectors.dense(X, np.ones((1, 1)), np.array([arb(0, 1e-9)])), lambda x, y: x + mp.mpf("1e-9")),
}


@pytest.mark.parametrize("name", ALONE)
@pytest.mark.parametrize("moved", [0, 0.25])
def test_the_deviation_of_each_step_alone(name, moved, random):
    """The inputs are moved by up to `moved`, and the exact ones lie anywhere in a range as wide."""
    (node, truth), centres = ALONE[name], random.uniform(-2, 2, (2, 1, 200))
    inputs = centres + moved * random.choice([-1, 1], centres.shape)
    computed = FLOAT_VALUES.evaluate(node, list(inputs + moved * random.choice([-1, 1], centres.shape))) + 0 * inputs[0]
    boxes = [FloatInterval(each - moved, each + moved) for each in centres]
    own = OwnRounding(lambda each: Range(*FLOAT_INTERVALS.evaluate(each, boxes).middle_and_radius()), frozenset(), 0)
    bounds = own.evaluate(node, [within(np.full((1, 200), moved * (1 + 1e-12)))] * 2).radius() + 0 * computed
    for x, y, value, bound in zip(*inputs[:, 0].tolist(), computed[0].tolist(), bounds[0], strict=True):
        assert abs(truth(mp.mpf(x), mp.mpf(y)) - value) <= bound


def assert_nodes_within_noise(expression, truth, ranges, most):
    own = piece([0.75 + 2.0**-9] * len(ranges), [2.0**-9] * len(ranges))
    noise = expression.noise(expression.polydiscs(own, 6, False), np.arange(1), 6)[0, 0]
    (values,) = interpolation.float_values(expression.roots, expression.frame, own, 4)
    for node in np.ndindex(values.shape[1:]):
        point = point_of(ranges, own, 0, [mp.cospi(mp.mpf(2 * each + 1) / 8) for each in node])
        assert abs(truth(*point) - values[0][node]) <= noise < most


@pytest.mark.parametrize("seed", range(12))
def test_values_at_nodes_are_within_their_noise(seed):
    ranges = [(Fraction(-3, 7), 1), (Fraction(1, 3), 2)][: 1 + seed % 2]
    twin = random_twin(seed, len(ranges), depth=4)
    assert_nodes_within_noise(expression_of(twin.node, ranges), twin.value, ranges, 1e-12)


def test_the_noise_covers_the_rounding_of_the_nodes_themselves():
    ranges = [(10**6 + Fraction(1, 3), 10**6 + 1)]
    assert_nodes_within_noise(formula("x", ranges), function_of("x"), ranges, 1e-8)
    box = Frame(box_of(ranges)).boxes(piece([0.3], [0]))[0]
    assert box.low[0, 0] < point_of(ranges, piece([0.3], [0]), 0, [0])[0] < box.high[0, 0]


@pytest.mark.parametrize("index", indices(2, 2))
def test_rounding_and_noise_of_a_derivative_are_covered(index, random):
    count, noise = 9, 1e-6
    lagrange = np.linalg.inv(reference.chebvander(transforms.nodes(count), count - 1))
    at_corner = np.outer(*(reference.chebval(1, reference.chebder(lagrange, order)) for order in index))
    values = random.normal(size=(1, count, count))
    for size in (0, noise):
        series, bound = chebyshev.differentiated(
            *transforms.coefficients(values + size * np.sign(at_corner)), np.array([size]), index
        )
        assert abs(series.sum() - np.sum(at_corner * values)) <= bound[0] < 1e-8 + 1e5 * size


def test_coefficients_and_their_derivatives_are_within_their_errors(random):
    values = random.normal(size=(1, 12))
    series, errors = transforms.coefficients(values)
    truth = transforms.ball_coefficients(values[0].astype(object) + arb(0))
    assert all(abs(ball - each) <= errors[0, 0] for ball, each in zip(truth, series[0].tolist(), strict=True))
    at_one = sum(Fraction(each) * degree**2 for degree, each in enumerate(series[0].tolist()))
    for error in (0, 1e-9):
        derived, bound = chebyshev.differentiated(series + error, np.full((1, 1), error), np.zeros(1), (1,))
        assert abs(fractions(derived).sum() - at_one) <= bound[0]
    middles, radii = interpolation.as_floats(np.array([arb(1) / 3, arb(0, 1e-9)]), 0)
    assert abs(Fraction(middles[0, 0]) - Fraction(1, 3)) <= radii[0, 0] and radii[0, 1] >= 1e-9


def test_a_polynomials_peak_and_mean_square_cover_their_rounding(random):
    series = random.uniform(0, 1, (100, 6))
    peak, (mean, rounding) = Chebyshev(series).peak(8), Chebyshev(series).mean_square()
    assert (peak.low <= fractions(series).sum(axis=1)).all()
    means = [
        [sum(Fraction(1, 2 - 2 * n * n) for n in (i + j, i - j) if n % 2 == 0) for i in range(6)] for j in range(6)
    ]
    truth = (fractions(series) @ np.array(means, object) * fractions(series)).sum(axis=1)
    assert (abs(fractions(mean) - truth) <= rounding).all()
    line = Quadratic(series[:, 0], series[:, 1:].T, np.zeros((0, 100)))
    peak, (mean, rounding), exactly = line.peak(0), line.mean_square(), fractions(series)
    assert (peak.low <= exactly.sum(axis=1)).all() and (exactly.sum(axis=1) <= peak.high).all()
    assert (abs(fractions(mean) - exactly[:, 0] ** 2 - (exactly[:, 1:] ** 2).sum(axis=1) / 3) <= rounding).all()
