"""Special functions, jumps and removable singularities, against mpmath."""

from fractions import Fraction

import mpmath as mp
import numpy as np
import pytest
from flint import arb

import tanhbound
from tanhbound import InputError, Network
from tanhbound.arithmetic.in_arb import in_arb
from tanhbound.graph.derivatives import derivative
from tanhbound.graph.float_values import outputs_at
from tanhbound.graph.primitives import PRIMITIVES
from tanhbound.graph.special import enclosed
from tanhbound.problem.reading.options import read_problem

FORMULAS = {
    "scipy.special.jv(2, 3*x)": (-2, 3, lambda x: mp.besselj(2, 3 * x)),
    "besselj(1/3, x)": (0.1, 4, lambda x: mp.besselj(mp.mpf(1) / 3, x)),
    "y0(x) + yn(1, x)": (0.5, 9, lambda x: mp.bessely(0, x) + mp.bessely(1, x)),
    "iv(1.5, x) - i0(x)": (0.2, 3, lambda x: mp.besseli(1.5, x) - mp.besseli(0, x)),
    "k1(x)": (0.1, 3, lambda x: mp.besselk(1, x)),
    "gamma(x) + gammaln(x)": (0.2, 4, lambda x: mp.gamma(x) + mp.loggamma(x)),
    "lambertw(x)": (-0.3, 5, lambda x: mp.lambertw(x).real),
    "erfinv(x)": (-0.5, 0.9, mp.erfinv),
    "sinc(x) - np.sinc(x)": (-3, 2, lambda x: mp.sinc(x) - mp.sincpi(x)),
    "sin(3*x)^2/x^2": (-1, 2, lambda x: 9 * mp.sinc(3 * x) ** 2),
    "(1 - cos(x - 1))/(2*x - 2)^2": (0, 3, lambda x: mp.sinc((x - 1) / 2) ** 2 / 8),
    "x/(exp(x) - 1) + tanh(x)/x": (-1, 2, lambda x: x / mp.expm1(x) + mp.tanh(x) / x),
    "j1(x)/x": (-1, 4, lambda x: mp.besselj(1, x) / x),
    "arctan2(1, x) + atan2(x, 2) + hypot(x, 1)": (-3, 2, lambda x: mp.atan2(1, x) + mp.atan2(x, 2) + mp.hypot(x, 1)),
}
ZERO = Network.dense([(np.zeros((1, 1)), np.zeros(1))])


@pytest.mark.parametrize("text", FORMULAS)
def test_values_derivatives_and_bounds(text):
    low, high, function = FORMULAS[text]
    target = read_problem(f=text, domain=f"{low}:{high}").target
    places = np.linspace(low + 1e-3, high - 1e-3, 4)
    with mp.workdps(30):
        truth = np.array([list(mp.diffs(function, mp.mpf(each), 4)) for each in places], float).T
    for order, own in enumerate(truth):
        assert outputs_at(derivative(target.root, (order,)), 1, places)[:, 0] == pytest.approx(own, 1e-8, 1e-9)
        assert abs(own).max() <= float(target.seminorm(order))
    result = tanhbound.certify(ZERO, f=text, domain=f"{low}:{high}", k=1, ratio=1.2, timeout=600)
    worst = float(result.certificate.at[0]) + 1e-12
    assert abs(truth[:2]).max() <= float(result.upper) and result.certificate.tight
    with mp.workdps(30):
        assert float(result.lower) <= abs(mp.diff(function, worst, *result.certificate.derivative)) * (1 + 1e-6)


IN_THE_PLANE = {
    "bessel_j:3": lambda z: mp.besselj(3, z),
    "bessel_j:-5/2": lambda z: mp.besselj(-2.5, z),
    "bessel_y:2": lambda z: mp.bessely(2, z),
    "bessel_i:0": lambda z: mp.besseli(0, z),
    "bessel_i:-3/2": lambda z: mp.besseli(-1.5, z),
    "bessel_k:1/2": lambda z: mp.besselk(0.5, z),
    "lgamma:0": mp.loggamma,
    "lgamma:1": mp.digamma,
    "lgamma:3": lambda z: mp.psi(2, z),
    "lambertw:0": mp.lambertw,
    "sinc:1": lambda z: (mp.sin(z) - z * mp.cos(z)) / z**3,
    "exprel:0": lambda z: mp.expm1(z) / z,
}


@pytest.mark.parametrize("name", IN_THE_PLANE)
@pytest.mark.parametrize(("centre", "radius"), [(0.3, 0.25), (1.5, 0.1), (6, 5)])
def test_each_bound_off_the_real_axis(name, centre, radius):
    function, bound = IN_THE_PLANE[name], PRIMITIVES[name].modulus(arb(centre), arb(centre), arb(radius))
    assert max(abs(function(centre + radius * mp.expjpi(turn / 6))) for turn in range(7)) <= float(bound) * (1 + 1e-12)
    ball = enclosed(name, arb(centre - radius / 20), arb(centre + radius / 20))
    assert all(ball.contains(in_arb(name)(arb(centre + side * radius / 20))) for side in (-1, 0, 1))


@pytest.mark.parametrize(
    ("text", "domain", "largest"),
    [
        ("1 - sign(x)", "0:1", 1),
        ("where(x <= 0, 5, x)", "0:1", 5),
        ("np.where((x > 0.3) & (x < 0.30001), 2, x)", "0:1", 2),
        ("atan2(x, -1) - pi", "-1e-9:1", 2 * np.pi - 1e-9),
        ("cbrt(x) + clip(x, -1, 0.5)", "-8:1", 3),
    ],
)
def test_a_jump_or_a_cut_is_never_smoothed_over(text, domain, largest):
    assert float(tanhbound.certify(ZERO, f=text, domain=domain, ratio=1e6, timeout=0.5).upper) >= largest
    assert not tanhbound.size("0.01", f=text, domain=domain)


def test_an_angle_at_a_corner_and_pieces_that_meet():
    zero = Network.dense([(np.zeros((1, 2)), np.zeros(1))])
    options = {"f": "hypot(x, y)^(2/3)*sin(2/3*(atan2(y, x) + pi/2))", "domain": "-1:1", "where": "x >= 0 or y >= 0"}
    result = tanhbound.certify(zero, timeout=600, **options)
    assert float(result.lower) <= 2 ** (1 / 3) <= float(result.upper) and result.certificate.tight
    assert read_problem(f="where(x > 0, x^2, 0)", domain="-1:1").target.smoothness == 2


def test_a_users_own_name_comes_first():
    assert read_problem(f="gamma(2)*k0*x", let=["gamma=3", "k0=1/2"]).target.root.numbers[1] == Fraction(3)
    assert tanhbound.size("0.01", pde=["y0' = y1", "y1' = -y0"], bc=["y0(0) = 1", "y1(0) = 0"], outputs="y0,y1")


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("y0(x)", "positive"),
        ("erfinv(x)", "positive"),
        ("lambertw(x - 0.4)", "positive"),
        ("jv(x, 1)", "order comes first"),
        ("sp.sinc(x)", "SciPy"),
        ("sin(x)/x^2", "pole"),
        ("abs(x - 0.5)/(x - 0.5)", "pole"),
        ("x > 0", "no value"),
        ("where(x, 1, 2)", "inequality is needed"),
    ],
)
def test_refusals(text, cause):
    with pytest.raises(InputError, match=cause):
        read_problem(f=text)
