"""The parts that prove a solution's distance, each alone, against exact arithmetic and mpmath."""

import math
from fractions import Fraction
from itertools import product

import mpmath as mp
import numpy as np
import pytest
from numpy.polynomial import Chebyshev
from oracles import real

from tanhbound.api.solutions import read_solution
from tanhbound.arithmetic.arrays import balls
from tanhbound.arithmetic.balls import precision, rational
from tanhbound.errors import NoBoundError
from tanhbound.graph import tree
from tanhbound.polynomials.exact import Polynomial
from tanhbound.polynomials.extremes import is_above, ranges_of
from tanhbound.polynomials.means import ball_means
from tanhbound.problem.reading.options import read_problem
from tanhbound.proofs.numbers.ball_arrays import partials_at
from tanhbound.proofs.solutions.composition import ChebyshevModel, ChebyshevModels, NoModelError
from tanhbound.proofs.solutions.form import normal_form
from tanhbound.proofs.solutions.monotonicity import never_falls
from tanhbound.proofs.solutions.proof import _Substitution, proved
from tanhbound.search.requests import searching

SPANS = ((Fraction(-1, 3), Fraction(2)), (Fraction(0), Fraction(1)), (Fraction(1), Fraction(4)))
POINT = (Fraction(2, 7), Fraction(9, 10), Fraction(5, 3))
UNIT_SPAN = SPANS[1:2]


def random_polynomial(seed, shape):
    integers = np.random.default_rng(seed).integers(-(10**9), 10**9, shape).astype(object)
    return Polynomial(integers, Fraction(seed + 2, 7 * 10**9), SPANS[: len(shape)])


def value(polynomial, point):
    """By the three-term recurrence, exactly."""
    total = polynomial.integers
    for place, (low, high) in zip(point, polynomial.spans, strict=False):
        basis = [Fraction(1), (2 * place - low - high) / (high - low)]
        while len(basis) < len(total):
            basis.append(2 * basis[1] * basis[-1] - basis[-2])
        total = sum(row * each for row, each in zip(total, basis, strict=False))
    return total * polynomial.unit


@pytest.mark.parametrize(
    ("first", "second"), [((5,), (9,)), ((1,), (4,)), ((4, 1), (1, 3)), ((3, 6), (5, 2)), ((2, 5, 3), (4, 1, 3))]
)
def test_arithmetic_is_exact(first, second):
    one, other = random_polynomial(0, first), random_polynomial(1, second)
    assert value(one * other, POINT) == value(one, POINT) * value(other, POINT)
    assert value(one - other, POINT) == value(one, POINT) - value(other, POINT)
    assert value(one.coordinate(0), POINT) == POINT[0]
    for sign, end in zip((-1, 1), SPANS[0], strict=True):
        assert value(one.at_end(0, sign), POINT) == value(one, (end, *POINT[1:]))
        assert value(one.half(len(first) - 1, sign), POINT) == value(one, POINT)
    assert one.half(0, -1).spans[0][1] == one.half(0, 1).spans[0][0] == sum(SPANS[0]) / 2


def test_the_mean_and_the_mean_square():
    x, y = (random_polynomial(0, (1, 1)).coordinate(axis) for axis in range(2))
    with precision(100):
        mean, size = ball_means(balls((x * y * y).coefficients()))
        assert abs(mean - rational(Fraction(5, 18))) < 1e-25 > abs(size**2 - rational(Fraction(31, 135)))


@pytest.mark.parametrize("side", [Fraction(1, 7), Fraction(13, 7)])
def test_a_narrow_dip_beside_a_high_peak_decides_a_sign(side):
    x, y = (random_polynomial(0, (1, 1)).coordinate(axis) for axis in range(2))
    across, along = x - x.constant(side), y - y.constant(Fraction(3, 11))
    bowl = (across * across + along * along) * (x * x * x * x * x * x + x.constant(Fraction(1)))
    assert is_above(bowl, Fraction(-1, 10**9)) and not is_above(bowl, Fraction(0))


@pytest.mark.parametrize("shape", [(1,), (2,), (19,), (3, 7), (6, 1, 4)])
def test_the_graph_has_the_same_values_and_derivatives(shape):
    polynomial, indices = random_polynomial(2, shape), sorted(product(range(3), repeat=len(shape)), key=sum)
    with precision(200):
        found = partials_at(polynomial.graph(), balls(np.array([POINT[: len(shape)]])), indices)
        for index in indices:
            assert abs(found[index][0] - rational(value(polynomial.derivative(index), POINT))) < 1e-40


def test_shortening_counts_all_that_it_drops():
    polynomial = Polynomial.near(np.outer(0.3 ** np.arange(12), (-0.2) ** np.arange(9)), SPANS[:2])
    short, lost = polynomial.shortened(Fraction(1, 1000))
    assert short.integers.size < 50 and (polynomial - short).size() == lost <= Fraction(1, 1000)


@pytest.mark.parametrize("seed", range(6))
def test_a_range_holds_the_extremes_between_its_points(seed):
    polynomial = random_polynomial(seed, (3 + 5 * seed,))
    series = Chebyshev(polynomial.rounded())
    values = series(np.append(series.deriv().roots().real.clip(-1, 1), (-1, 1)))
    for found in ranges_of(polynomial):
        assert found.low - 1e-13 <= values.min() and values.max() <= found.high + 1e-13
    assert found.high - found.low < 1.001 * np.ptp(values)


def test_a_range_holds_a_spike_at_a_corner():
    polynomial = Polynomial(np.ones((7, 5, 4), object), Fraction(1), SPANS)
    for found, _ in zip(ranges_of(polynomial), range(4), strict=False):
        assert found.high >= 140
    assert found.greatest < 140 and found.high < 145


FUNCTIONS = {
    "x*y*pi - x^3": lambda x, y: x * y * mp.pi - x**3,
    "exp(3*x)*sin(5*y)": lambda x, y: mp.exp(3 * x) * mp.sin(5 * y),
    "1/(1 + x^2) - 7*sqrt(2 + y)": lambda x, y: 1 / (1 + x**2) - 7 * mp.sqrt(2 + y),
    "abs(x + 5)*tanh(x - y)": lambda x, y: abs(x + 5) * mp.tanh(x - y),
}


@pytest.mark.parametrize("text", FUNCTIONS)
@pytest.mark.parametrize(("bits", "blur"), [(8, 0), (50, 0), (50, Fraction(1, 1000))])
def test_a_model_holds_its_function(text, bits, blur):
    """Coarse models leave large errors to their remainders, and so do inputs that are themselves uncertain."""
    like, accuracy = random_polynomial(0, (1, 1)), Fraction(1, 2**bits)
    inputs = [ChebyshevModel(like.coordinate(axis), Fraction(blur), accuracy) for axis in range(2)]
    root = read_problem(f=text, domain=["x=-9:9", "y=-1:2"]).target.root
    model = ChebyshevModels(like, accuracy).evaluate(root, inputs)
    with mp.workdps(40):
        for x, y, move in product((SPANS[0][0], POINT[0], SPANS[0][1]), (Fraction(0), POINT[1]), (-blur, blur)):
            truth = FUNCTIONS[text](real(x + move), real(y + move))
            assert abs(truth - real(value(model.polynomial, (x, y)))) <= real(model.remainder)
    assert model.remainder < 10**4 * (accuracy + blur)


@pytest.mark.parametrize("text", ["1/x", "log(x)", "sqrt(x)", "abs(x - 1)"])
def test_a_function_that_is_not_analytic_has_no_model(text):
    like, root = random_polynomial(0, (1,)), read_problem(f=text, domain="0.5:2").target.root
    models = ChebyshevModels(like, Fraction(1, 2**30))
    with pytest.raises(NoModelError):
        models.evaluate(root, [models.exactly(like.coordinate(0))])


def test_a_remainder_counts_against_a_sign():
    line = random_polynomial(0, (1,)).coordinate(0).scaled(Fraction(3))  # From −1 up.
    lifted = line + line.constant(Fraction(11, 10))
    assert (
        ChebyshevModel(lifted, Fraction(9, 100), 0).is_above_zero()
        and not ChebyshevModel(lifted, Fraction(1, 10), 0).is_above_zero()
    )


def form_of(pde, bc="x=0,1: u = 0"):
    return normal_form(read_solution(pde=pde, bc=bc).target.equations, searching())


def fitted(function):
    return Polynomial.near(Chebyshev.interpolate(lambda x: function(x) + 0 * x, 20, (0, 1)).coef, UNIT_SPAN)


def cap(x):
    return 1e-3 * (2 - x * x)


def test_a_sound_pair_is_proved_at_its_own_distance():
    solution = proved(form_of("-u'' = 2"), fitted(lambda x: x * (1 - x) + 9e-4), fitted(cap), searching())
    assert 2e-3 <= float(solution.within) < 2.03e-3
    box, truth = form_of("u'' = 0").box, 1e-3 * math.sqrt(43 / 15)
    assert truth * (1 - 1e-12) <= float(solution.typically_within(box)) < 1.001 * truth
    short = solution.shortened(Fraction(1))
    lost = float((solution.polynomial - short.polynomial).size())
    assert float(short.within) >= 2e-3 + lost > 0.1 and float(short.typically_within(box)) > lost + 1e-3


@pytest.mark.parametrize(
    ("pde", "bc", "centre", "margin", "fault"),
    [
        # Constants are strict for this equation as it is typed, though its solution reaches 1.46.
        ("u'' + 9*u = 1", "x=0,1: u = 0", lambda x: 0, lambda x: 0.12, "for the equation"),
        # This w is strict, but not positive. The solution reaches 0.21, and another p would pass as well.
        (
            "-u'' - 16*u = 1",
            "x=0,1: u = 0",
            lambda x: (np.cos(4 * x - 2) / math.cos(2) - 1) / 16,
            lambda x: 1e-4 * (2 * np.cos(4 * x - 2) / math.cos(2) - 1),
            "barrier is not proved to be positive",
        ),
        ("-u'' = 2", "x=0,1: u = 0", lambda x: 1.01 * x * (1 - x), cap, "subsolution was proved for the equation"),
        ("-u'' = 2", "x=0,1: u = 0", lambda x: 0.99 * x * (1 - x), cap, "supersolution was proved for the equation"),
        ("-u'' = 2", "x=0,1: u = 0", lambda x: x * (1.0011 - x), cap, "subsolution was proved for .* x=1"),
        ("-u'' = 2", ["x=0: u = 0.003", "x=1: u = 0"], lambda x: x * (1 - x), cap, "supersolution .* x=0"),
        ("-u'' = abs(x - 0.5)", "x=0,1: u = 0", lambda x: 0, cap, "supersolution was proved for the equation"),
        ("(u - 1)*u' = 0", "x=0: u = 0.9995", lambda x: 0.9995, lambda x: 1e-3 * (1 + x), "keep one sign"),
        ("u' = 0*sqrt(u)", "x=0: u = 0", lambda x: 0, lambda x: 1e-3 * (1 + x), "at least 0"),
    ],
)
def test_no_hypothesis_is_skipped(pde, bc, centre, margin, fault):
    with pytest.raises(NoBoundError, match=fault):
        proved(form_of(pde, bc), fitted(centre), fitted(margin), searching())


@pytest.mark.parametrize(
    "term",
    [
        "u^3",
        "sinh(u)",
        "u + sin(u)",
        "tanh(u)",
        "atan(u)",
        "x*exp(u)",
        "max(u, 0)",
        "u*u'^2",
        "u'^2",
        "log(1 + exp(u))",
    ],
)
def test_terms_that_never_fall(term):
    assert form_of(f"-u'' + {term} = 1").start is None


@pytest.mark.parametrize(
    "term",
    [
        *("-u^3", "u^2", "abs(u)", "0.99*u + sin(u)", "(x - 0.01)*exp(u)", "u*u'", "u^3 - 0.01*u", "sech(u)"),
        *("-1/u", "log(u)", "sqrt(u)", "tan(u)", "u/(1 + u^2)", "u + 1/u'", "u - 1e-9*u^3", "2*u - cosh(u)"),
    ],
)
def test_terms_that_may_fall_or_are_not_always_defined(term):
    with pytest.raises(NoBoundError, match=r"nondecreasing|defined for all"):
        form_of(f"-u'' + {term} = 1")


def test_a_slope_that_is_never_negative_is_not_enough_across_a_pole():
    box, u = form_of("u'' = 0").box, tree.variable(1)
    assert never_falls(tree.power(u, 3), 1, box, 1)
    assert not never_falls(tree.scaled(-1, tree.power(u, -1)), 1, box, 1)


def test_an_irrational_face_is_not_taken_for_the_end_of_the_span():
    """The span ends a hair past π, where x − π is positive. On the face itself it is 0."""
    form = normal_form(
        read_solution(pde="u'' = 0", bc=["x=0: u = 0", "x=pi: u = pi"], domain="0:pi").target.equations, searching()
    )
    line = Polynomial(np.ones(1, object), Fraction(1), (form.box.axes[0].outer_span(),)).coordinate(0)
    row = next(row for row in form.rows if row.face and row.face.sign > 0)
    assert not _Substitution(form.box, row, line, Fraction(1, 2**400), searching()).meets(row.root, "positive")
