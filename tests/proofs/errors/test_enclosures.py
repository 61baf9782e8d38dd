"""Each way of enclosing a piece, at settings coarse enough for every term of its remainder to matter."""

from fractions import Fraction
from itertools import product

import mpmath as mp
import numpy as np
import pytest
from flint import arb, ctx
from graphs import Twin, X, box_of, expression_of, formula, piece, point_of, random_twin
from numpy.polynomial import chebyshev as reference
from oracles import derivative, function_of, network_function

import tanhbound
from tanhbound import Network
from tanhbound.arithmetic import elementary
from tanhbound.graph import tree
from tanhbound.graph.primitives import DEFINITIONS, PRIMITIVES
from tanhbound.polynomials import tails, transforms
from tanhbound.polynomials.chebyshev import Chebyshev
from tanhbound.polynomials.enclosure import Enclosure, Quadratic
from tanhbound.proofs.errors.cover import IntegralCover, LocalCover
from tanhbound.proofs.errors.crude import crude_bounds
from tanhbound.proofs.errors.expression import NO_BOUND, exponent_of_sum
from tanhbound.proofs.errors.interpolation import Interpolant
from tanhbound.proofs.errors.localising import WideLayer
from tanhbound.proofs.errors.norms import NormBounds
from tanhbound.proofs.numbers.ball_arrays import BALL_ARRAYS, single
from tanhbound.proofs.numbers.cover import Cover
from tanhbound.proofs.numbers.expansions import expansion
from tanhbound.proofs.numbers.float_intervals import FLOAT_INTERVALS, FloatInterval
from tanhbound.proofs.numbers.pieces import Frame, Pieces

RANGES = [(Fraction(-3, 7), 1), (Fraction(1, 3), 2), (-1, 0)]


@pytest.fixture(autouse=True)
def _precisions():
    with elementary.float_work(), mp.workdps(30), ctx.workprec(200):
        yield


def halved(dimension, times):
    cover = Cover(Pieces.whole(dimension), 1)
    cover.halve_all(times)
    return cover.pieces


def polynomial_at(polynomial, place, local):
    if isinstance(polynomial, Chebyshev):
        series = polynomial.series[place]
        for each in local:
            series = reference.chebval(each, series)
        return float(series)
    pairs = [local[i] * local[j] for i in range(len(local)) for j in range(i + 1, len(local))]
    second = [2 * each**2 - 1 for each in local] + pairs
    linear = polynomial.linear[:, place] @ local
    return polynomial.constant[place] + linear + polynomial.second[:, place] @ second[: len(polynomial.second)]


def assert_enclosed(enclosures, expression, truth, ranges, pieces, steps=(-1, -0.4, 0, 0.3, 1)):
    """Returns the largest share of a remainder that was used."""
    used = 0
    for enclosure, index in zip(enclosures, expression.indices, strict=True):
        for place, local in product(range(len(pieces.half)), product(steps, repeat=len(ranges))):
            value = derivative(truth, point_of(ranges, pieces, place, local), index)
            missed = abs(value - polynomial_at(enclosure.polynomial, place, local))
            assert not missed > enclosure.remainder[place] + 1e-14 * abs(value)
            used = max(used, missed / enclosure.remainder[place])
    return used


EXPANDED = [
    *((tree.node(name, [X]), getattr(mp, name)) for name in PRIMITIVES),
    *(
        (tree.power(X, p), lambda z, p=p: z ** (mp.mpf(p.numerator) / p.denominator))
        for p in map(Fraction, "2 -1 -2 3 7 1/2 -4/3".split())
    ),
    (tree.kink(tree.scaled(1, X), Fraction(7, 2), 0), lambda z: z**3.5),
]


@pytest.mark.parametrize(("node", "truth"), EXPANDED, ids=lambda each: getattr(each, "operation", ""))
def test_an_expansion_holds_on_the_rim_of_its_disc(node, truth):
    centres, radii = (
        np.array(each)[None]
        for each in zip(*product([0.01, 0.5, 1, 2.5, 6], [0.008, 0.4, 0.88, 1.4, 2.2, 4]), strict=True)
    )
    found = [each + np.zeros(radii.shape) for each in expansion(node, centres, radii)]
    assert found[4].sum() > 3
    for centre, radius, value, slope, curvature, rest, analytic, _ in np.concatenate(
        [centres, radii, *found]
    ).T.tolist():
        for turn in range(9) if analytic else ():
            step = radius * mp.expjpi(mp.mpf(turn) / 8)
            assert abs(truth(centre + step) - value - slope * step - curvature * step**2) <= rest


@pytest.mark.parametrize(
    ("text", "singularity"),
    [
        ("tanh(x)", np.pi / 2),
        ("sech(x)", np.pi / 2),
        ("atan(x)", 1),
        ("asinh(x)", 1),
        ("log(2+x)", 2),
        ("1/(2+x)", 2),
        ("sqrt(2+x)", 2),
        ("x*tanh(x)", np.pi / 2),
    ],
)
@pytest.mark.parametrize("in_balls", [False, True])
def test_no_polydisc_is_trusted_that_reaches_a_singularity(text, singularity, in_balls):
    reach = 4 / 3 if in_balls and singularity < 2 else 5 / 3  # Arb's rectangle is only as high as the ellipse.
    for share, trusted in ((0.4, True), (1.01, False)):
        half = Fraction(share * singularity / reach)
        found = formula(text, [(-half, half)]).polydiscs(Pieces.whole(1), 6, in_balls).of_roots()
        assert (found[0, 0] < NO_BOUND) == trusted


def assert_bent_part_bounded(expression, truth, ranges, pieces, in_balls=False):
    """No affine function is nearer than half of a second difference across the Bernstein ellipse."""
    exponents = expression.polydiscs(pieces, 6, in_balls).of_roots()[0]
    assert (exponents < NO_BOUND).any()
    for place, turn in product(np.flatnonzero(exponents < NO_BOUND)[:: 1 + len(exponents) // 4], range(4)):
        edge = (3 * mp.expjpi(mp.mpf(turn) / 4) + mp.expjpi(-mp.mpf(turn) / 4) / 3) / 2
        ends = [truth(*point_of(ranges, pieces, place, [side * edge] * len(ranges))) for side in (-1, 0, 1)]
        assert abs(ends[0] - 2 * ends[1] + ends[2]) / 4 <= mp.ldexp(1, int(exponents[place]))


@pytest.mark.parametrize("seed", range(12))
def test_polydiscs_hold_a_graph_off_the_real_axis(seed):
    ranges = RANGES[: 1 + seed % 2]
    twin, pieces = random_twin(seed, len(ranges), depth=4), halved(len(ranges), 3 * len(ranges))
    assert_bent_part_bounded(expression_of(twin.node, ranges), twin.value, ranges, pieces)


@pytest.mark.parametrize("in_balls", [False, True])
@pytest.mark.parametrize(
    "text", ["1000*x^2", "x^2 + x^4 + x^6 + x^8 + x^10 + (x+1)^2 + (x-1)^2 + (x+2)^2 + (x-2)^2 + (x+3)^2"]
)
def test_polydiscs_count_every_term_and_its_weight(text, in_balls):
    for ranges in ([(-1, 1)], [(Fraction(-1, 100), Fraction(1, 100))]):
        assert_bent_part_bounded(formula(text, ranges), function_of(text), ranges, Pieces.whole(1), in_balls)


@pytest.mark.parametrize("seed", range(16))
@pytest.mark.parametrize("quadratic", [False, True])
def test_forms_hold_a_graph_and_its_slopes(seed, quadratic):
    ranges, kinks = RANGES[: 1 + seed % 2], seed % 4 > 1
    twin = random_twin(seed, len(ranges), kinks, depth=1 + seed % 3)
    expression = expression_of(twin.node, ranges, order=0 if kinks else 1)
    pieces = Pieces(np.full((3, len(ranges)), 0.5), np.array([[0.5], [0.125], [2.0**-6]]).repeat(len(ranges), 1))
    enclosures, _ = expression.by_forms(pieces, quadratic, 1 + seed % 2)
    assert_enclosed(enclosures, expression, twin.value, ranges, pieces, (-1, 0.1, 1))
    assert enclosures[0].remainder[2] < (0.05 if kinks else 1e-3 if quadratic else 1e-2)


@pytest.mark.parametrize("quadratic", [False, True])
@pytest.mark.parametrize(
    "text",
    [
        "x*y",
        "x^2*y",
        "(x*y + x)^2",
        "exp(x)",
        "abs(x - 0.125)",
        "relu(x + y - 1)",
        "sqrt(abs(x))",
        "tanh(9*x)",
        "sin(9*y)",
    ],
)
def test_forms_are_sharp_on_single_steps(text, quadratic):
    expression, whole = formula(text, RANGES[:2]), Pieces.whole(2)
    enclosures, _ = expression.by_forms(whole, quadratic, 6)
    used = assert_enclosed(enclosures, expression, function_of(text, "xy"), RANGES[:2], whole, np.linspace(-1, 1, 11))
    assert used > 0.4 or enclosures[0].remainder[0] < 1e-6


def test_named_rests_are_kept_when_old_ones_are_dropped():
    twin = Twin.inputs(1).dense([[1]], [0]).call("abs")
    for _ in range(5):
        twin = twin.dense([[1]], [0])
    expression = expression_of(twin.node, [(-1, 1)])
    for blocks in (0, 1, 6):
        enclosures, _ = expression.by_forms(Pieces.whole(1), False, blocks)
        assert assert_enclosed(enclosures, expression, twin.value, [(-1, 1)], Pieces.whole(1)) > 0.99


@pytest.mark.parametrize("name", sorted(DEFINITIONS.keys() - {"acosh"} | PRIMITIVES.keys()))
def test_intervals_hold_each_function_between_their_ends(name):
    node = tanhbound.graph.primitives.function(name, X)
    for low, high in [(0.1, 0.7)] + ([] if tanhbound.graph.primitives.record(name).needs(X) else [(-2, 4), (-7, -1)]):
        found = FLOAT_INTERVALS.evaluate(node, [FloatInterval(np.array([[low * 1.0]]), np.array([[high * 1.0]]))])
        values = BALL_ARRAYS.evaluate(node, [np.linspace(low, high, 25)[None].astype(object) + arb(0)])
        assert all(found.low[0, 0] <= value <= found.high[0, 0] for value in values[0])


@pytest.mark.parametrize("seed", range(6))
@pytest.mark.parametrize("count", [3, 6])
def test_coarse_interpolants_hold_a_graph_and_its_derivatives(seed, count):
    ranges = RANGES[: 1 + seed % 2]
    twin, own = random_twin(seed, len(ranges), depth=2), piece([0.375] * len(ranges), [2.0**-4] * len(ranges))
    expression = expression_of(twin.node, ranges, order=2)
    discs = expression.polydiscs(own, 6, False)
    in_floats = expression.in_floats(own, count, discs.of_roots(), expression.noise(discs, np.arange(1), 6))
    for enclosures in (list(in_floats), list(expression.in_balls(discs, 0, count, 60, 0))):
        assert assert_enclosed(enclosures, expression, twin.value, ranges, own, (-1, 0.2, 1)) > 1e-10


def test_an_interpolant_counts_its_noise_and_its_balls():
    """Far from the origin, floats and short balls lose more than the tail does."""
    ranges, text = [(10**9, 10**9 + 1)], "sin(x/3)"
    expression, whole = formula(text, ranges), Pieces.whole(1)
    discs = expression.polydiscs(whole, 6, False)
    in_floats = expression.in_floats(whole, 40, discs.of_roots(), expression.noise(discs, np.arange(1), 6))
    expression.frame.bits = 20
    for enclosures in (list(in_floats), list(expression.in_balls(discs, 0, 40, 0, 0))):
        assert assert_enclosed(enclosures, expression, function_of(text), ranges, whole) > 1e-4


def test_a_narrow_piece_magnifies_the_tail_of_a_derivative():
    """T_5, scaled to size 1 on the ellipse, is 0 at all five nodes of a piece of half-width 1/1000."""
    nothing = np.zeros((1, 5))
    interpolant = Interpolant(np.array([[1e-3]]), nothing, nothing, np.zeros(1), np.zeros(1, int))
    assert interpolant.enclosure((1,)).remainder[0] >= 25 * 2 / 3**5 * 1000


def test_the_bounds_of_terms_add_up():
    assert 2.0 ** exponent_of_sum(np.array([[3], [3], [3], [2], [-900]]))[0] >= 28


def test_forms_cover_the_rounding_of_inputs_and_constants():
    for text, ranges in (("x", [(10**9 + Fraction(1, 3), 10**9 + 1)]), ("x*(exp(1e-9) - 1)^2*1e18", [(1, 2)])):
        expression, point = formula(text, ranges), piece([0.3], [0])
        (enclosure,), _ = expression.by_forms(point, False, 6)
        (x,) = point_of(ranges, point, 0, [0])
        truth = x if text == "x" else x * mp.expm1(mp.mpf(10) ** -9) ** 2 * 10**18
        assert abs(truth - enclosure.polynomial.constant[0]) <= enclosure.remainder[0]


def test_a_kinked_term_is_enclosed_beside_the_interpolant():
    text, ranges = "sin(x) + 5 + abs(x - 0.125)/8 + 3*relu(x)", [(-1, 1)]
    expression, whole = formula(text, ranges, order=1), Pieces.whole(1)
    enclosures = list(expression.in_balls(expression.polydiscs(whole, 6, False), 0, 20, 60, 0))
    assert assert_enclosed(enclosures, expression, function_of(text), ranges, whole, (-1, -0.3, 0.6, 1)) > 0.8


@pytest.mark.parametrize("order", [0, 1, 3])
@pytest.mark.parametrize("count", [5, 12])
def test_the_tail_covers_a_function_with_a_pole_just_outside(order, count):
    pole, tail = 1.01 * 5 / 3, mp.ldexp(*tails.tail(count, (order,)))
    series = transforms.coefficients(1 / (pole - transforms.nodes(count))[None])[0][0]
    truth = mp.factorial(order) / (pole - 1) ** (order + 1)
    assert 0 < abs(reference.chebval(1, reference.chebder(series, order)) - truth) <= tail / (pole - 5 / 3)
    # T_n vanishes at the nodes, so all of it is error. Here it has size 1 on the ellipse.
    assert reference.Chebyshev.basis(count).deriv(order)(1) * 2 / (3**count + 3.0**-count) <= tail


@pytest.mark.parametrize("index", [(0,), (0, 0), (0, 0, 0), (1,), (2, 1)])
def test_the_tail_covers_the_worst_coefficients_that_its_proof_allows(index):
    """A lost term counts twice. Cauchy allows each 2^#α ρ^−|α|; for values, Parseval limits them together."""
    count, degrees = 4, np.indices((30,) * len(index)).reshape(len(index), -1)
    lost = degrees[:, (degrees >= count).any(axis=0)]
    sizes = 2.0 ** (lost > 0).sum(axis=0) / 3.0 ** lost.sum(axis=0)
    markov = [np.array([reference.Chebyshev.basis(n).deriv(order)(1) for n in range(30)]) for order in index]
    gains = np.prod([each[own] for each, own in zip(markov, lost, strict=True)], axis=0)
    worst = 2 * (sizes @ gains if any(index) else np.linalg.norm(sizes))
    assert worst <= mp.ldexp(*tails.tail(count, index)) <= 3 * worst


def test_a_grid_and_its_slack_bound_the_peak():
    series = np.random.default_rng(0).normal(size=(200, 7, 7)) * 0.5 ** np.add.outer(range(7), range(7))
    peaks = np.array([np.abs(reference.chebgrid2d(*[np.linspace(-1, 1, 150)] * 2, each)).max() for each in series])
    low, high, place = Chebyshev(series).peak(6)
    assert (peaks <= high).all() and (peaks > 1.01 * low).any()
    assert all(abs(reference.chebval2d(*at, each)) >= size for at, each, size in zip(place, series, low, strict=True))


def test_a_quadratics_peak_and_mean_square():
    random = np.random.default_rng(0)
    polynomial = Quadratic(random.normal(size=20), random.normal(size=(2, 20)), random.normal(size=(3, 20)))
    (nodes, weights), peak = np.polynomial.legendre.leggauss(3), polynomial.peak(0)
    for place, mean in enumerate(polynomial.mean_square()[0]):
        values = np.array([polynomial_at(polynomial, place, each) for each in product(nodes, repeat=2)])
        assert mean == pytest.approx(values**2 @ np.outer(weights, weights).ravel() / 4)
        corners = [abs(polynomial_at(polynomial, place, each)) for each in product((-1, 0, 1), repeat=2)]
        assert peak.low[place] == pytest.approx(abs(polynomial_at(polynomial, place, peak.place[place])))
        assert max(corners) <= peak.high[place]


def constant(value, remainder, count=1):
    flat = np.zeros((1, count))
    return Enclosure(Quadratic(np.full(count, value), flat, flat[:0]), np.full(count, remainder), np.zeros(count))


def test_a_remainder_widens_both_norms_at_both_ends():
    enclosure = constant(3.0, 0.5).widened(0.25)
    for low, high in (enclosure.supremum(0)[:2], enclosure.root_mean_square()):
        assert 2.24 < low[0] <= 2.25 and 3.75 <= high[0] < 3.76
    assert constant(np.nan, 1.0).supremum(0)[:2] == (0, np.inf) == constant(1.0, np.nan).root_mean_square()


def test_a_cover_keeps_the_bounds_of_retired_pieces():
    cover = NormBounds(formula("x", [(0, 1)]), "max").open_cover(0)
    cover.halve_all(1)
    cover._tighten(np.array([0]), 0, constant(0.0, 7.0), 0)
    cover._tighten(np.array([1]), 0, constant(1.0, 0.0), 0)
    cover.retire(np.array([True, False]))
    assert cover.uppers()[0] >= 7 and cover.lowers()[0] == pytest.approx(1)


def test_half_of_a_piece_may_hold_all_of_its_integral_or_none():
    for other_half, truth in ((0.0, 1), (2**0.5, 1)):
        cover = IntegralCover(formula("x", [(0, 1)]), 0)
        cover._tighten(np.array([0]), 0, constant(1.0, 0.0), 0)
        cover.split(np.array([0]), np.array([0]))
        cover._tighten(np.array([0]), 0, constant(other_half, 0.0), 0)
        assert cover.lowers()[0] <= truth <= cover.uppers()[0]


def test_a_cover_splits_no_piece_that_floats_cannot_halve():
    with pytest.raises(ValueError, match="halves"):
        Cover(piece([0.5], [2.0**-53]), 1).split(np.array([0]), np.array([0]))


def test_a_piece_that_cannot_be_split_keeps_its_bound():
    """The spike is narrower than any piece there can be, and lies between the doubles."""
    zero = Network.dense([([[0.0]], [0.0])])
    assert float(tanhbound.certify(zero, f="relu(1 - 1e25*abs(x - 1/3))").upper) >= 1


@pytest.mark.parametrize("method", ["deep", "narrow"])
def test_a_surrogate_holds_a_network_that_cancels(method):
    network = tanhbound.build("1e-5", method=method).network
    expression = expression_of(network.graph, [(0, 1)])
    with mp.workdps(150), ctx.workprec(600):
        truth, cancellation = network_function(network), expression.terms[0][0].cancellation
        assert_bent_part_bounded(expression, truth, [(0, 1)], halved(1, 6))
        for bits in (-30, 0, 64):
            value = BALL_ARRAYS.evaluate(cancellation.surrogate(bits), [single(arb(0.875))])[0, 0]
            assert value.contains(arb(str(truth(0.875)))) or not value.is_finite()
        assert value.rad() < 1e-3


def test_polydiscs_scale_a_network_beyond_the_range_of_floats():
    network = Network.dense([([[1]], [1]), ([[Fraction(10**400)]], [0])])
    assert_bent_part_bounded(
        expression_of(network.graph, [(0, 1)]), network_function(network), [(0, 1)], Pieces.whole(1)
    )


def test_saturated_neurons_are_not_forgotten():
    """Each of 200 neurons is within 1e-87 of 1, and no nearer than 1e-90."""
    network = Network.dense([(np.linspace(1, 2, 200)[:, None], np.full(200, 101.0)), (np.ones((1, 200)), [-200.0])])
    expression, layer = expression_of(network.graph, [(0, 1)]), WideLayer.find(network.graph)
    narrow = layer.restricted(expression.frame, Pieces.whole(1))
    with mp.workdps(120), ctx.workprec(400):
        truth = network_function(network)(0)
        lost = abs(
            float(truth - mp.mpf(BALL_ARRAYS.evaluate(narrow.root, [single(arb(0))])[0, 0].str(30, radius=False)))
        )
    assert narrow.sums.size == 1 and 1e-86 < lost <= float(layer.neglected(0))
    # With no unit in the way, all that is left of the function on the part is what its surrogate drops.
    steep = Network.dense([(np.ones((2, 1)), np.full(2, 101.0)), (np.array([[0, 2.0**200]]), [-(2.0**200)])])
    cover = NormBounds(expression_of(steep.graph, [(0, 1)]), "max").open_cover(0)
    local = LocalCover(cover, 0)
    local.by_forms(np.zeros(1, int), False, 6)[0][0].record()
    local.hand_back()
    assert 2.0**201 * np.exp(-202) <= cover.uppers()[0] < 1e-20


def test_a_cover_takes_no_enclosure_of_pieces_that_it_has_since_split():
    cover = NormBounds(formula("x", [(0, 1)]), "max").open_cover(0)
    ((enclosed,), _) = cover.by_forms(np.zeros(1, int), False, 6)
    cover.halve_all(1)
    with pytest.raises(ValueError, match="has changed"):
        enclosed.record()
    with pytest.raises(ValueError, match="listed twice"):
        cover.split(np.zeros(2, int), np.zeros(2, int))


def test_the_crude_bound_holds_mixed_derivatives():
    frame = Frame(box_of(RANGES[:2]))
    for seed in range(6):
        twin = random_twin(seed, 2, depth=2)
        bounds = crude_bounds(expression_of(twin.node, RANGES[:2]).roots[0], frame, 2)
        for index, corner in product([(0, 0), (1, 0), (1, 1), (0, 2)], product((-1, 1), repeat=2)):
            value = derivative(twin.value, point_of(RANGES[:2], Pieces.whole(2), 0, corner), index)
            assert abs(float(value)) <= bounds[sum(index)]
    assert crude_bounds(formula("1/(x^2 - x + 0.3)", [(0, 1)]).roots[0], Frame(box_of([(0, 1)])), 0)[0] >= 20
