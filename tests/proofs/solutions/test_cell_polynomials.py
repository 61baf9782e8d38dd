"""Polynomials with remainders on cells, against NumPy's own series and mpmath."""

from itertools import product

import mpmath as mp
import numpy as np
import pytest
from numpy.polynomial import Chebyshev, chebyshev

from tanhbound.arithmetic.elementary import float_work
from tanhbound.polynomials.enclosure import Enclosure
from tanhbound.problem.reading.options import read_problem
from tanhbound.proofs.errors.piecewise import Piecewise
from tanhbound.proofs.numbers.chebyshev_models import ChebyshevModels, coordinates, is_positive_on, range_of
from tanhbound.proofs.numbers.pieces import Frame, Pieces
from tanhbound.proofs.solutions.slabs import cells_of

POINT = (0.3, -0.875, 0.61)


@pytest.fixture(autouse=True)
def _quiet_floats():
    with float_work():
        yield


def drawn(seed, shape, remainder=0):
    return Enclosure.of(np.random.default_rng(seed).normal(size=(1, *shape)), remainder)


def value(function, point, cell=0):
    """In 40 digits, by the cosines."""
    with mp.workdps(40):
        angles = [mp.acos(each) for each in point]
        terms = np.ndenumerate(function.series[cell])
        return mp.fsum(
            mp.fprod([each, *(mp.cos(n * a) for n, a in zip(index, angles, strict=False))]) for index, each in terms
        )


def holds(function, point, truth, cell=0):
    with mp.workdps(40):
        return abs(value(function, point, cell) - truth) <= function.remainder[cell]


@pytest.mark.parametrize(
    ("first", "second"), [((5,), (9,)), ((1,), (4,)), ((4, 1), (1, 3)), ((3, 6), (5, 2)), ((2, 5, 3), (4, 1, 3))]
)
def test_arithmetic_counts_its_rounding_and_little_more(first, second):
    one, other = drawn(0, first), drawn(1, second)
    with mp.workdps(40):
        cases = [
            (one * other, value(one, POINT) * value(other, POINT)),
            (one + other.scaled(-0.1), value(one, POINT) + value(other, POINT) * -0.1),
            *((one.at_end(0, sign), value(one, (sign, *POINT[1:]))) for sign in (-1, 1)),
            *((one.on_half(0, sign), value(one, ((mp.mpf(POINT[0]) + sign) / 2, *POINT[1:]))) for sign in (-1, 1)),
        ]
    for found, truth in cases:
        assert holds(found, POINT, truth) and found.remainder < 1e-11


def test_a_product_carries_both_remainders():
    two, three = (Enclosure.of(np.array([[size]]), 0.5) for size in (2.0, 3.0))
    assert holds(two * three, [0], 2.5 * 3.5)


@pytest.mark.parametrize("seed", range(6))
def test_a_range_holds_the_extremes_between_its_points(seed):
    function = drawn(seed, (3 + 5 * seed,))
    series = Chebyshev(function.series[0])
    values, found = series(np.append(series.deriv().roots().real.clip(-1, 1), (-1, 1))), range_of(function)
    assert found.low <= values.min() and values.max() <= found.high and found.high - found.low < 1.1 * np.ptp(values)


@pytest.mark.parametrize("side", [-5 / 7, 6 / 7])
def test_a_narrow_dip_beside_a_high_peak_decides_a_sign(side):
    bowl = (Chebyshev([-side, 1]) ** 2 * (Chebyshev([1, 1]) ** 6 + 1)).coef[None]
    for lift, remainder, is_positive in ((1e-9, 0, True), (-1e-9, 0, False), (1e-9, 2e-9, False)):
        function = Enclosure.of(bowl + lift * np.eye(1, bowl.size), remainder)
        assert is_positive_on(lambda inputs: inputs[0], [function]) == is_positive


FUNCTIONS = {
    "x*y*pi - x^3": lambda x, y: x * y * mp.pi - x**3,
    "exp(3*x)*sin(5*y)": lambda x, y: mp.exp(3 * x) * mp.sin(5 * y),
    "1/(1 + x^2) - 7*sqrt(2 + y)": lambda x, y: 1 / (1 + x**2) - 7 * mp.sqrt(2 + y),
    "abs(x + 5)*tanh(x - y)": lambda x, y: abs(x + 5) * mp.tanh(x - y),
    "y/(1 + exp(4*x))^2": lambda x, y: y / (1 + mp.exp(4 * x)) ** 2,
    "abs(x - 0.01)*y": lambda x, y: abs(x - mp.mpf("0.01")) * y,
    "sqrt(x + 1)*y": lambda x, y: mp.sqrt(max(0, x + 1)) * y,
}


@pytest.mark.parametrize("text", FUNCTIONS)
@pytest.mark.parametrize("blur", [0, 1e-3])
def test_a_model_holds_its_function(text, blur):
    problem, cells = read_problem(f=text, domain=["x=-1:1", "y=0:1"]), cells_of([np.linspace(0, 1, 5), np.arange(2.0)])
    inputs = [each.widened(blur) for each in coordinates(Frame(problem.box), cells)]
    model = ChebyshevModels(2).evaluate(problem.target.root, inputs)
    with mp.workdps(40):
        for cell, x, y, move in product(range(4), (-1, -0.96, 0.3, 1), (-1, 0.5), (-blur, blur)):
            truth = FUNCTIONS[text](mp.mpf(cell) / 2 - 0.75 + mp.mpf(x) / 4 + move, mp.mpf(y + 1) / 2 + move)
            assert holds(model, (x, y), truth, cell) or np.isnan(model.series[cell]).any()
    assert np.median(model.remainder) < 1e-9 + 1e4 * blur


def test_pieces_and_points_get_their_own_cell():
    series = np.random.default_rng(0).normal(size=(3, 6))
    function = Piecewise(cells_of([np.array([0, 0.25, 0.5, 1])]), [Enclosure.of(series)])
    on_pieces = function.on(0, Pieces(np.array([[0.9375], [0.125]]), np.array([[0.0625], [0.125]])))
    assert holds(on_pieces, [0], value(function.components[0], [0.75], 2)) and (on_pieces.series[1] == series[0]).all()
    on_a_cut = function.near(0, Pieces.points(np.array([[0.5]])))
    assert all(holds(on_a_cut, [0], chebyshev.chebval(end, series[cell])) for cell, end in ((1, 1), (2, -1)))
    with pytest.raises(ValueError, match="no one cell"):
        function.on(0, Pieces(np.array([[0.25], [0.75]]), np.array([[0.25], [0.25]])))
