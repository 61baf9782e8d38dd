"""Polynomials that are made by hand, to see that the proof takes sound ones, and skips no hypothesis."""

import math
from itertools import pairwise

import numpy as np
import pytest
from numpy.polynomial import chebyshev

from tanhbound.api.solutions import read_solution
from tanhbound.errors import NoBoundError
from tanhbound.graph import tree
from tanhbound.proofs.solutions.barriers import March
from tanhbound.proofs.solutions.form import normal_form
from tanhbound.proofs.solutions.helmholtz import helmholtz_of, helmholtz_solution
from tanhbound.proofs.solutions.monotonicity import never_falls
from tanhbound.proofs.solutions.slabs import Slab
from tanhbound.search.requests import searching

WHOLE, HALVES = (0.0, 1.0), (0.0, 0.5, 1.0)
STRIP, SQUARE = ["t=0:1", "x=0:1"], ["x=0:1", "y=0:1"]
NODES = chebyshev.chebpts1(21)
FIT = np.linalg.inv(chebyshev.chebvander(NODES, 20))


def form_of(pde, bc="x=0,1: u = 0", **options):
    return normal_form(read_solution(pde=pde, bc=bc, **options).target.equations, searching())


def fitted(function, cuts):
    """Coefficients on each cell of the unit interval or square."""
    lines = [np.array([low + (high - low) * (1 + NODES) / 2 for low, high in pairwise(each)]) for each in cuts]
    if len(lines) == 1:
        return (function(*lines) + 0 * lines[0]) @ FIT.T
    first, second = lines[0][:, None, :, None], lines[1][None, :, None, :]
    return FIT @ (function(first, second) + 0 * first * second) @ FIT.T


def slab(centres, margins, *cuts):
    parts = (np.array([fitted(each, cuts) for each in np.atleast_1d(functions)]) for functions in (centres, margins))
    return Slab(tuple(map(np.array, cuts)), *parts)


def proved(form, *slabs):
    march = March(form)
    for each in slabs:
        march.advance(each)
    return march.solution()


def cap(x):
    return 1e-3 * (2 - x * x)


def rising(t, x=0):
    return 1e-3 * (1 + t)


@pytest.mark.parametrize("cuts", [WHOLE, (0.0, 0.25, 0.5, 1.0)])
def test_a_sound_pair_is_proved_at_its_own_distance(cuts):
    solution = proved(form_of("-u'' = 2"), slab(lambda x: x * (1 - x) + 9e-4, cap, cuts))
    assert 2e-3 <= float(solution.within) < 2.03e-3
    assert 1 <= solution.typically_within / (1e-3 * math.sqrt(43 / 15)) < 1.001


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
        proved(form_of(pde, bc), slab(centre, margin, WHOLE))


@pytest.mark.parametrize("centre", [lambda x: np.minimum(x, 1 - x), lambda x: x - (x > 0.5)])
def test_pieces_must_join_with_their_slopes(centre):
    """Each piece solves the equation, and the ends are met. The solution is 0."""
    with pytest.raises(NoBoundError, match="no strict"):
        proved(form_of("u'' = 0"), slab(centre, cap, HALVES))


def test_periodic_faces_must_join():
    """x is at rest under the heat equation on the interval, and not on the ring."""
    form = form_of("u_t = u_xx", "t=0: u = x", periodic="x", domain=STRIP)
    with pytest.raises(NoBoundError):
        proved(form, slab(lambda t, x: x, rising, WHOLE, WHOLE))


def test_a_slab_must_start_outside_the_last_and_where_it_ended():
    form = form_of("u' = 0", "t=0: u = 0")
    first, later = slab(lambda t: 0, rising, (0.0, 0.5)), (0.5, 1.0)
    assert proved(form, first).covered == 0.5
    assert proved(form, first, slab(lambda t: 4e-4, lambda t: 4.1e-4 + rising(t), later)).polynomials.is_whole
    for centre in (lambda t: 4e-4, lambda t: -4e-4):
        with pytest.raises(NoBoundError, match="start outside"):
            proved(form, first, slab(centre, lambda t: 3.9e-4 + rising(t), later))
    with pytest.raises(ValueError, match="does not follow"):
        proved(form, first, slab(lambda t: 0, lambda t: 2 * rising(t), (0.75, 1.0)))


def test_an_outflow_face_is_checked_along_the_barriers():
    """With u = −1 the flow enters by x = 1, so anything may come in there."""
    for level, is_sound in ((1, True), (-1, False)):
        bc = [f"t=0: u = {level}", "x=0: u = 1"]
        form = form_of("u_t + (1 - x + x*u)*u_x = 0", [f"t=0: u = 1 + ({level} - 1)*x^20", bc[1]], domain=STRIP)
        pair = slab(lambda t, x, level=level: 1 + (level - 1) * x**20, rising, WHOLE, WHOLE)
        if is_sound:
            assert proved(form, pair).polynomials.is_whole
        else:
            with pytest.raises(NoBoundError, match="not proved to leave"):
                proved(form, pair)


def test_the_other_unknowns_may_be_anywhere_between_their_barriers():
    """u = 10 t/1000 at most, if v may be anywhere within 1/1000. Here it is 0.0009."""
    form = form_of(["u' = 10*v", "v' = 0"], ["t=0: u = 0", "t=0: v = 0.0009"], outputs="u,v")
    zeros = [lambda t: 0] * 2
    assert float(proved(form, slab(zeros, [lambda t: 1e-3 + 0.021 * t, rising], WHOLE)).within) > 0.009
    with pytest.raises(NoBoundError, match="for an equation"):
        proved(form, slab(zeros, [rising, rising], WHOLE))


def test_a_coupling_that_is_not_linear_counts_at_its_steepest():
    """Its slope is 0 at the centre."""
    form = form_of(["u' = 10000*v^2", "v' = 0"], ["t=0: u = 0", "t=0: v = 0.0009"], outputs="u,v")
    with pytest.raises(NoBoundError, match="for an equation"):
        proved(form, slab([lambda t: 0] * 2, [rising, rising], WHOLE))


@pytest.mark.parametrize("kappa", [5, 19, 30, 49.2, 150])
def test_helmholtz_counts_the_residual_and_the_misfit(kappa):
    """With p = 0, the distance must be at least the solution's size."""
    mode = 1 if kappa < 35 else 2
    inside = form_of(f"-laplacian(u) - {kappa}*u = sin({mode}*pi*x)*sin(pi*y)", "boundary: u = 0", domain=SQUARE)
    truth = 1 / abs((1 + mode**2) * math.pi**2 - kappa)
    assert truth <= float(helmholtz_solution(inside, np.zeros((4, 4))).within) < 30 * truth
    # This solution is cos(a(x − 1/2)) sin(πy)/cos(a/2).
    edge = form_of(f"-laplacian(u) = {kappa}*u", "boundary: u = sin(pi*y)", domain=SQUARE)
    truth = max(1, abs(1 / np.cos(np.sqrt(complex(kappa - math.pi**2)) / 2)))
    assert truth <= float(helmholtz_solution(edge, np.zeros((4, 4))).within)


def test_helmholtz_sums_the_modes_that_it_does_not_list():
    gain = helmholtz_of(form_of("-laplacian(u) = 30*u", "boundary: u = 0", domain=[*SQUARE, "z=0:1"])).gain
    squares = np.arange(1, 201) ** 2
    eigenvalues = math.pi**2 * (squares[:, None, None] + squares[:, None] + squares)
    assert 1 < gain / math.sqrt(8 * np.sum((eigenvalues - 30) ** -2.0)) < 1.01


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
