"""Each inequality, tried on the real quantity."""

import itertools
import math
import random
from fractions import Fraction

import mpmath as mp
import numpy as np
import pytest
from flint import fmpq, fmpq_mat
from numpy.polynomial import chebyshev

from tanhbound.arithmetic.real import ONE, real
from tanhbound.theory import appendix, counts, dyson, localised, monomials, partition, polynomials, tanh


def compositions(degree, parts):
    return [each for each in itertools.product(range(degree + 1), repeat=parts) if sum(each) == degree]


@pytest.mark.parametrize("dimension", [1, 2, 3, 4])
def test_counts(dimension):
    for degree in range(9):
        count = len(compositions(degree, dimension))
        assert (
            counts.monomial_count(degree, dimension) == count <= float(counts.monomial_count_bound(degree, dimension))
        )
        odd = sum(len(compositions(each, dimension)) for each in range(1, (degree | 1) + 1, 2))
        assert counts.narrow_width(dimension, degree) == max(1, min(odd, math.comb(degree + dimension, degree) - 1))
    assert len(compositions(dimension, dimension)) <= counts.diagonal_count_bound(dimension)


@pytest.mark.parametrize(("degree", "variables"), [(1, 1), (4, 1), (1, 3), (3, 2), (5, 3), (2, 5), (6, 4), (12, 2)])
def test_dyson_norm_is_that_of_the_true_inverse(degree, variables):
    indices = compositions(degree, variables)
    entries = [
        [
            fmpq(math.factorial(degree) * math.prod(map(pow, a, b)), math.prod(map(math.factorial, b)) * degree**degree)
            for b in indices
        ]
        for a in indices
    ]
    truth = Fraction(str(max(sum(map(abs, row)) for row in fmpq_mat(entries).inv().tolist())))
    assert dyson.exact_inverse_norm(degree, variables) == truth
    for bound in (dyson.sharp_bound, dyson.lemma_bound, dyson.stirling_bound):
        assert real(truth).certainly_at_most(bound(degree, variables))


def test_dyson_reference_values_and_fallback():
    assert dyson.exact_inverse_norm(8, 4) == Fraction(4216477, 2205)
    assert dyson.exact_inverse_norm(40, 10) is None


def test_tanh_derivatives():
    with mp.workdps(40):
        for point in (0, 0.3, 1, 2.5, 7):
            for order, value in enumerate(mp.diffs(mp.tanh, point, 12)):
                terms = enumerate(tanh.derivative_polynomial(order))
                assert abs(sum(weight * mp.tanh(point) ** power for power, weight in terms) - value) < 1e-20
                assert order == 0 or abs(value) <= float(tanh.derivative_bound(order, Fraction(point)))
    assert all(abs(tanh.derivative_at_zero(order)) >= 1 for order in range(1, 60, 2))


def test_decay_threshold_is_the_largest_zero():
    expected = [0, 0.658479, 1.146216, 1.572160, 1.968050, 2.347073]
    assert [float(tanh.decay_threshold(order)) for order in range(1, 7)] == pytest.approx(expected, abs=1e-6)
    with mp.workdps(60):
        for order in (2, 9, 20):
            zero = float(tanh.decay_threshold(order))
            signs = [mp.sign(mp.diff(mp.tanh, zero + step, order + 1)) for step in (-1e-9, 1e-9, 0.5, 1, 3)]
            assert signs[0] != signs[1] and len(set(signs[1:])) == 1


@pytest.mark.parametrize(("cells", "order", "leak"), [(7, 0, "0.01"), (3, 0, "0.2"), (5, 1, "0.1"), (6, 3, "0.001")])
def test_partition_lemmas_hold_for_the_true_bumps(cells, order, leak):
    epsilon = real(Fraction(leak))
    alpha = partition.steepness(cells, order, epsilon)

    def step(joint, y):
        return mp.sign(0.5 - joint) if joint in (0, cells) else mp.tanh(float(alpha) * (y - mp.mpf(joint) / cells))

    with mp.workdps(50):
        for own, share in itertools.product(range(cells), (0, 0.3, 1)):
            point = (own + mp.mpf(share)) / cells
            bumps = [
                list(mp.diffs(lambda y, j=j: (step(j, y) - step(j + 1, y)) / 2, point, order)) for j in range(cells)
            ]
            for derivative in range(order + 1):
                near = sum(bumps[j][derivative] for j in range(cells) if abs(j - own) <= 1) - (derivative == 0)
                far = max((abs(bumps[j][derivative]) for j in range(cells) if abs(j - own) > 1), default=0)
                assert abs(near) <= float(partition.near_sum_bound(1, order, epsilon))
                assert far <= float(partition.far_function_bound(order, alpha, epsilon))


@pytest.mark.parametrize(("power", "order", "radius"), [(1, 2, "0.05"), (1, 0, "1"), (3, 1, "2"), (5, 7, "1")])
def test_the_step_of_lemma_3_1_suffices(power, order, radius):
    step = float(monomials.odd_step(power, order, real(Fraction(radius)), real(Fraction(1, 1000))))
    with mp.workdps(200):

        def error(y):
            difference = sum(
                (-1) ** i * math.comb(power, i) * mp.tanh((mp.mpf(power) / 2 - i) * step * y) for i in range(power + 1)
            )
            return difference / (mp.diff(mp.tanh, 0, power) * mp.mpf(step) ** power) - y**power

        assert 0 < max(map(abs, mp.diffs(error, mp.mpf(radius), order))) <= 1e-3


@pytest.mark.parametrize("order", [0, 2, 7])
def test_the_step_of_lemma_3_8_suffices(order):
    step = mp.mpf(float(monomials.pair_step(order, real(2), real(Fraction(1, 10**6)))))
    with mp.workdps(80):
        bias = mp.atanh(mp.sqrt(mp.mpf(2) / 3))

        def error(y):
            return (mp.tanh(bias + step * y) - 2 * mp.tanh(bias) + mp.tanh(bias - step * y)) / (
                mp.diff(mp.tanh, bias, 2) * step**2
            ) - y**2

        assert 0 < max(map(abs, mp.diffs(error, 4, order))) / 2 <= 1e-6
    assert float(monomials.square_bias()) == pytest.approx(float(bias))


def test_lemmas_a2_a6_and_a7():
    for degree in (1, 3, 11):
        assert (2 * degree) ** (degree / 2) * (1 + 1 / degree) ** ((degree**2 + degree) / 2) <= float(
            appendix.even_power_amplification(degree)
        )
    for order in range(1, 6):
        assert mp.diff(lambda x: mp.exp(x) * mp.exp(x), 0, order) <= appendix.product_rule_factor(order) + 1e-9
        assert abs(mp.diff(lambda x: mp.sin(3 * mp.sin(x)), 0.4, order)) <= float(
            appendix.chain_rule_factor(order, 1, 1, 3)
        )
        assert float(appendix.chain_rule_factor(order, 1, 1, 0)) >= 1  # The paper's form gives 0 for f = 0, g = 1.


GRID = np.cos(np.linspace(0, np.pi, 201))


@pytest.mark.parametrize("smoothness", [3, 6, 10])
def test_chebyshev_bound_on_a_rectangle(smoothness):
    sides, nodes = (2, 0.5), chebyshev.chebpts1(30)
    inverse = np.linalg.inv(chebyshev.chebvander(nodes, 29))

    def target(x, y):
        return np.sin(2 * (x[:, None] * sides[0] / 2 + y * sides[1] / 2) + 0.3)

    series = inverse @ target(nodes, nodes) @ inverse.T * (np.add.outer(range(30), range(30)) < smoothness)
    error = np.abs(chebyshev.chebgrid2d(GRID, GRID, series) - target(GRID, GRID)).max()
    bound = 2**smoothness * float(polynomials.ChebyshevSum(real(2), [Fraction(1), Fraction(1, 4)])(smoothness))
    assert bound / 10 < error <= bound


def test_many_different_sides_only_loosen_the_chebyshev_sum():
    shares = [Fraction(random.Random(each).randint(500, 1000), 1009) for each in range(14)]
    series = np.array([1.0])
    for share in shares:
        series = np.convolve(series, [1, *(2 * (float(share) / 4) ** j / math.factorial(j) for j in range(1, 10))])
    assert series[9] <= float(polynomials.ChebyshevSum(ONE, shares)(9)) < 1.1 * series[9]


def least_maximum(function, degree):
    """A lower bound on the best polynomial's error, by Lawson's iteration."""
    basis, values, weights = chebyshev.chebvander(GRID, degree), function(GRID), np.ones(len(GRID))
    for _ in range(100):
        roots = np.sqrt(weights / weights.sum())
        errors = np.abs(basis @ np.linalg.lstsq(basis * roots[:, None], values * roots, rcond=None)[0] - values)
        weights = weights * errors / errors.max() + 1e-12
    return np.linalg.norm(errors * roots), errors.max()


@pytest.mark.parametrize("smoothness", [2, 5, 12])
def test_one_variable_bounds_are_met_by_true_polynomials(smoothness):
    side = real(2)
    assert least_maximum(np.abs, smoothness - 1)[1] <= float(polynomials.jackson_factor(side, 0, 1, smoothness))
    assert least_maximum(lambda x: x * np.abs(x) / 2, smoothness - 1)[1] <= float(
        polynomials.jackson_factor(side, 0, 2, smoothness)
    )
    taylor = sum(GRID**power / math.factorial(power) for power in range(smoothness))
    slope = taylor - GRID ** (smoothness - 1) / math.factorial(smoothness - 1)
    assert np.abs(np.exp(GRID) - slope).max() <= math.e * float(appendix.taylor_factor(ONE, 1, smoothness))
    assert np.abs(np.exp(GRID) - taylor).max() <= math.e * float(appendix.bramble_hilbert_factor(ONE, 0, smoothness))
    top = chebyshev.Chebyshev.interpolate(np.exp, smoothness - 2)
    error = max(np.abs(each(GRID) - np.exp(GRID)).max() for each in (top, top.integ(k=1)))
    assert error <= math.e * float(polynomials.chebyshev_derivative_factor(side, 1, smoothness))


@pytest.mark.parametrize(
    ("index", "degree"), [((0,), 5), ((2,), 9), ((0, 0), 7), ((2, 0), 12), ((1, 1), 3), ((3, 0), 0)]
)
def test_ellipse_tail_bounds_the_plain_sum(index, degree):
    def term(own, order):
        return (2 if own else 1) * 2.0**-own * math.prod((own**2 - j**2) / (2 * j + 1) for j in range(order))

    terms = (each for each in itertools.product(range(150), repeat=len(index)) if sum(each) >= degree)
    plain = sum(math.prod(map(term, each, index)) for each in terms)
    assert (
        plain * (1 - 1e-12) <= float(polynomials.ellipse_tail(len(index), sum(index), degree, Fraction(2))) <= 3 * plain
    )


def test_active_cells_are_those_with_a_centre_inside():
    rng = random.Random(0)
    assert localised.active_cells(32, ((Fraction(1, 4), Fraction(1, 2)),)) * 6 == 48
    for _ in range(200):
        span = tuple(sorted(Fraction(each, 24) for each in rng.sample(range(25), 2)))
        floors = []
        for cells in range(1, 30):
            inside = sum(span[0] < Fraction(2 * cell + 1, 2 * cells) < span[1] for cell in range(cells))
            floors.append(localised.fewest_active_cells(cells, (span,)))
            assert floors[-1] <= localised.active_cells(cells, (span,)) == inside
        assert floors == sorted(floors)


@pytest.mark.parametrize("order", [0, 1, 2, 3])
def test_spline_constant_is_the_true_worst_case(order):
    def spline(x):
        return sum(
            (-1) ** j * math.comb(order + 1, j) * (x - j) ** order for j in range(order + 2) if x >= j
        ) / math.factorial(order)

    def mean_distance(x, cell):
        return ((cell + 1 - x) * abs(cell + 1 - x) - (cell - x) * abs(cell - x)) / 2

    worst = max(
        sum(spline(x - cell) * mean_distance(x, cell) for cell in range(-order, 1))
        for x in np.linspace(0, 1, 1200, endpoint=False)
    )
    assert worst == pytest.approx(float(localised.spline_constant(order)), rel=1e-5)


def test_lemma_4_3_shifts_stay_in_the_cube_and_annihilate_a_network():
    side, rng = Fraction(1, 16), np.random.default_rng(0)
    neurons = localised.defeated_neurons(side, (1 - side) / 2)
    normals = rng.normal(size=(neurons, 2))
    shifts = [np.array([-b, a]) / max(abs(a), abs(b)) * float(side) * 2**i for i, (a, b) in enumerate(normals)]
    corners = [((-1) ** sum(used), 0.5 + np.array(used) @ shifts) for used in itertools.product((0, 1), repeat=neurons)]
    assert neurons == 3 and len(corners) == 1 / localised.missed_share(neurons)
    assert all(float(side) - 1e-12 <= np.abs(point - 0.5).max() <= 0.5 - side / 2 + 1e-12 for _, point in corners[1:])
    assert abs(sum(sign * np.tanh(normals @ point + 1).sum() for sign, point in corners)) < 1e-12
