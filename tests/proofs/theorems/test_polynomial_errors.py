"""E(s) and the polynomials behind it, against a plain mpmath evaluator."""

import math
import random
from fractions import Fraction

import mpmath as mp
import numpy as np
import pytest
from flint import arb, fmpq
from oracles import box_points, derivative, function_of, indices, random_box, random_formula, real, worst

import tanhbound
from tanhbound.analysis.interpolation import Interpolator
from tanhbound.analysis.moduli import ellipse_moduli
from tanhbound.arithmetic.balls import precision
from tanhbound.arithmetic.real import power_of_ten
from tanhbound.construction.approximants import Approximants
from tanhbound.polynomials.series import ChebyshevSeries, SeriesAxis
from tanhbound.problem.formula import problem_of
from tanhbound.problem.reading.options import read_problem
from tanhbound.problem.targets import Target
from tanhbound.sizing.comparison import choose_methods


def sampled_error(text, variables, box, polynomial, order, points):
    formula = function_of(text, variables)

    def error(*x):
        y = [(2 * each - real(low + high)) / real(high - low) for each, (low, high) in zip(x, box, strict=True)]
        return formula(*x) - mp.fsum(int(c.p) * math.prod(map(pow, y, i)) / int(c.q) for i, c in polynomial.items())

    return worst(error, points, order)


def quick_target(text, variables, box):
    target = read_problem(f=text, domain=dict(zip(variables, box, strict=True))).target
    return problem_of(target.root, target.cell, 0).target


@pytest.mark.parametrize("seed", range(12))
def test_a_cut_series_is_within_its_bound_and_near_it(seed):
    rng = random.Random(seed)
    variables, order, degree = "xy"[: 1 + seed % 2], seed % 3, rng.randint(2, 6)
    text, box = f"sin(x + {random_formula(rng, variables, 1)})", random_box(rng, len(variables))
    approximants = Approximants(quick_target(text, variables, box), order)
    series = approximants.own_series(degree)
    with mp.workdps(40):
        points = box_points(rng, box, 6)
        found = sampled_error(text, variables, box, approximants.cut_series(series, degree), order, points)
    assert found <= float(series.error(degree + 1)) <= 40 * found


@pytest.mark.parametrize(("degree", "order"), [(6, 0), (12, 2), (130, 1)])
def test_the_remainder_covers_what_a_coarse_grid_misses(degree, order):
    text, box = "1/(1+25*x^2)", [(Fraction(-1), Fraction(1))]
    target = quick_target(text, "x", box)
    with precision(128):
        moduli = ellipse_moduli(target.root, target.cell, quick=True)
    series = Interpolator(target.root, target.cell, order, moduli, 256)._series(degree, 0)
    polynomial = Approximants(target, order).cut_series(series, degree)
    with mp.workdps(120):
        found = sampled_error(text, "x", box, polynomial, order, box_points(random.Random(0), box, 3))
    assert 1e-14 < found <= float(series.error(degree + 1)) and (degree < 100 or found < 1e-8)


@pytest.mark.parametrize(
    ("text", "domain", "narrow", "stacked"),
    [
        ("1/(1+25x^2)", "-1:1", 36, 12),
        ("sin(50pi*x)", "0:1", 51, 15),
        ("exp(-t)*sin(pi*x)", ["t=0:1", "x=-1:1"], 56, 16),
        ("exp(-10(x^2+y^2))", "-1:1", 342, 41),
        ("1 - exp(-0.96x)*cos(2pi*y)", ["x=-0.5:1", "y=-0.5:1.5"], 90, 21),
        ("log(3+x^2-y)*sin(4x*y)", "0:1", 72, 19),
        ("exp(x+y)*cos(x+y+4t)", "0:2", 825, 69),
    ],
)
def test_own_coefficients_give_these_widths(text, domain, narrow, stacked):
    rows = tanhbound.size("1e-6", f=text, domain=domain, method="narrow,stacked").results
    assert [row.width for row in rows] == [narrow, stacked]


@pytest.mark.parametrize(("text", "degree"), [("abs(x-y)", 6), ("abs(x-y)", 20), ("abs(x+y/2-1/4)^3", 16)])
def test_jacksons_polynomials_in_two_variables(text, degree):
    box = [(Fraction(0), Fraction(1)), (Fraction(-1), Fraction(1))]
    with precision(128):
        found = list(Approximants(quick_target(text, "xy", box), 0).proved_tensors(degree))
    with mp.workdps(30):
        points = [*box_points(random.Random(0), box, 5), [mp.mpf(1) / 8] * 2]
        ratios = [sampled_error(text, "xy", box, polynomial, 0, points) / float(error) for polynomial, error in found]
    assert len(ratios) == 2 and 1e-3 < max(ratios) <= 1


def test_a_new_kind_of_target_needs_only_its_series():
    class NearPolynomial(Target):
        fields, text, has_series = {"class": "other"}, "near a polynomial", True

        def seminorm(self, order):
            return None

        def stretches(self, order, radius):
            return iter(())

        def chebyshev_series(self, order):
            coefficients = np.array([[arb(2) ** (-4 * (i + j)) for j in range(9)] for i in range(9)])
            yield ChebyshevSeries(coefficients, [SeriesAxis(axis, fmpq(1, 2)) for axis in (0, 1)], {(0, 0): arb(1e-6)})

    problem = read_problem(d=2)._replace(target=NearPolynomial())
    narrow, stacked = choose_methods(problem, "narrow,stacked", None)
    # The terms from degree 5 on add up to 6.2e-6, and those from degree 4 on to 8.3e-5.
    assert narrow.narrowest(power_of_ten(-5)).s == stacked.narrowest(power_of_ten(-5)).s == 5
    assert 1e-6 < float(stacked.within([500, 500]).error_bound) < 1.1e-6
    with pytest.raises(tanhbound.NotApplicableError, match="misses the tolerance"):
        narrow.narrowest(power_of_ten(-7))


@pytest.mark.parametrize(
    ("options", "best"),
    [
        ({"f": "sin(pi*x)*sin(40*pi*y)", "domain": "-1:1"}, 1),
        ({"f": "5 + x*sin(300x)"}, 0.9947),
        ({"f": "sqrt(x)"}, 0.5),
        ({"f": "sin(90x)", "k": 1}, 90),
        ({"a": 500, "d": 3}, 1),
    ],
)
def test_bound_is_never_worse_than_a_constant(options, best):
    found = tanhbound.bound(widths="2,2", method="narrow,stacked", **options)
    assert len(found.results) == 2 and all(
        best * 0.998 <= float(row.error_bound) <= best * 1.002 for row in found.results
    )


@pytest.mark.parametrize(
    ("text", "smoothness"),
    [
        ("sqrt(x^2+y^2)", 1),
        ("(x^2+4*(y-0.25)^2)^1.5", 3),
        ("sin(sqrt(pi*x^2*y^4+sin(y)^2))", 1),
        ("cos(relu(x)^3+0*y)", 3),
    ],
)
def test_lengths_and_flat_parts_have_bounded_derivatives(text, smoothness):
    target, function = read_problem(f=text, domain={"x": "-1:1", "y": "-1:1"}).target, function_of(text, "xy")
    points = box_points(random.Random(0), [(-1, 1)] * 2, 6) + box_points(random.Random(1), [(0.01, 0.02)] * 2, 1)
    assert target.smoothness == smoothness
    for order in range(smoothness + 1):
        own = [index for index in indices(order, 2) if sum(index) == order]
        largest = max(abs(derivative(function, point, index)) for point in points for index in own)
        assert largest <= float(target.seminorm(order)) + 1e-9 <= 30 * largest


def test_only_a_sum_of_squares_is_a_length():
    assert float(read_problem(f="sqrt(x^2+y^2)").target.seminorm(1)) == pytest.approx(1)
    assert [read_problem(f=text).target.smoothness for text in ("sqrt(x^2+y)", "(x^2+y^2)^0.25")] == [0, 0]


@pytest.mark.parametrize(
    ("text", "domain"),
    [("sin(abs(x)^4.5)", "-1:1"), ("sin(relu(x)^8)", "-1:1"), ("asinh(x)", "-9:2"), ("acos(x)+erfc(x)", "-0.5:0.5")],
)
def test_awkward_formulas_are_sized(text, domain):
    assert tanhbound.size("1e-3", f=text, domain=domain, method="stacked").best.width <= 13


def test_a_higher_degree_never_has_a_larger_bound():
    assert tanhbound.check(property="bound-vs-s", seminorm="3=1", d="1,2", k=0, s="3..30", method="narrow,stacked").ok


def test_a_slope_across_a_thin_box_is_bounded_by_its_short_side():
    """The same function on a box 10,000 times thinner has slopes across it that are 10,000 times larger."""

    def bound(text, side):
        problem = read_problem(f=text, domain=["x=0:1", f"y=0:{side}"], k=1)
        (method,) = choose_methods(problem, "narrow", None, None)
        return float(method.errors._ellipse_bound(9))

    assert bound("1/(4 + x + 1e4*y)", "1e-4") > 3000 * bound("1/(4 + x + y)", "1")
