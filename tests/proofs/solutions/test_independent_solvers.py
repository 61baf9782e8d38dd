"""Pinned solutions against closed forms and other solvers, on the usual problems and on ones drawn at random."""

import math
import tomllib
from pathlib import Path

import mpmath as mp
import numpy as np
import pytest
from scipy.integrate import solve_ivp
from scipy.linalg import expm

import tanhbound
from tanhbound.api.solutions import read_solution
from tanhbound.graph.vectors import concat
from tanhbound.models.model import GraphModel
from tanhbound.problem.reading.options import read_problem

PROBLEMS = Path(__file__).parents[3] / "examples" / "problems"
STRIP = ["t=0:1", "x=0:1"]
SHARES = np.linspace(0, 1, 41)


def usual(name):
    return tomllib.loads((PROBLEMS / f"{name}.toml").read_text(encoding="utf-8"))


def pinned(distance, **options):
    problem = read_solution(**options)
    search = problem.target.search(problem.k, math.inf)
    while search.closer(math.inf):
        if float((solution := search.pinning.found[-1]).within) <= distance:
            return solution
    raise AssertionError(search.obstacle)


def assert_holds(solution, truth, *lines, blur=0.0):
    """`truth` is by component and then along each line of shares. `blur` allows for its own error."""
    points = np.stack(np.meshgrid(*lines, indexing="ij"), axis=-1).reshape(-1, len(lines))
    gaps = abs(solution.polynomials.values(points) - np.reshape(truth, (-1, len(points))))
    is_inside = (abs(points[:, None] - solution.polynomials.cells.centre) <= solution.polynomials.cells.half).all(
        axis=2
    )
    assert (gaps <= (solution.margins[:, None] * is_inside).max(axis=2) + blur).all()


def test_the_given_values_of_two_ordinary_problems():
    assert_holds(pinned(1e-8, **usual("lotka_volterra")), [0.503283085, 0.0753329249], [1.0], blur=1e-9)
    assert_holds(pinned(1e-12, **usual("oscillator")), [0.0791160236], [1.0], blur=1e-10)


def test_a_chaotic_system_against_mpmath():
    pde, start = ["x' = 10*(y - x)", "y' = x*(28 - z) - y", "z' = x*y - 8/3*z"], [f"t=0: {each} = 1" for each in "xyz"]
    solution = pinned(1e-7, pde=pde, bc=start, outputs="x,y,z", domain="t=0:0.5")
    with mp.workdps(20):
        truth = mp.odefun(
            lambda t, u: [10 * (u[1] - u[0]), u[0] * (28 - u[2]) - u[1], u[0] * u[1] - 8 * u[2] / 3], 0, [1] * 3
        )
        assert_holds(solution, np.array([truth(each / 2) for each in SHARES], float).T, SHARES, blur=1e-13)


@pytest.mark.parametrize("seed", range(8))
def test_linear_boundary_value_problems_and_their_derivatives(seed):
    draw = np.random.default_rng(seed)
    order = int(draw.integers(2, 6))
    weights, values = draw.integers(-40, 40, order), draw.integers(-5, 6, order)
    places = [(int(own % 2), int(own // 2)) for own in range(order)]
    derivative = ["u" + "'" * own for own in range(order + 1)]
    pde = f"{derivative[-1]} = " + " + ".join(
        f"({weight})*{name}" for weight, name in zip(weights, derivative, strict=False)
    )
    bc = [f"x={end}: {derivative[own]} = {value}" for (end, own), value in zip(places, values, strict=True)]
    with mp.workdps(60):
        field = mp.matrix([*np.eye(order, k=1)[:-1].tolist(), weights.tolist()])
        first = mp.lu_solve(mp.matrix([list(mp.expm(field * end)[own, :]) for end, own in places]), values.tolist())
        truth = np.array([list(mp.expm(field * each) * first)[:2] for each in SHARES[::8]], float).T
    size = abs(truth).max()
    assert_holds(pinned(1e-7 * size, pde=pde, bc=bc, k=1), truth, SHARES[::8], blur=1e-14 * size)


@pytest.mark.parametrize("seed", range(4))
def test_forced_pendulums_run_either_way(seed):
    pull, drag, push, start = np.random.default_rng(seed).uniform(0.1, 3, 4).round(2)
    end = 4 * (seed % 2)
    bc = [f"t={end}: u = {start}", f"t={end}: u' = 0"]
    solution = pinned(1e-9, pde=f"u'' + {drag}*u'/5 + {pull}*sin(u) = cos({push}*t)", bc=bc, domain="t=0:4")
    truth = solve_ivp(
        lambda t, u: [u[1], math.cos(push * t) - drag * u[1] / 5 - pull * math.sin(u[0])],
        (end, 4 - end),
        [start, 0],
        "DOP853",
        dense_output=True,
        rtol=1e-13,
        atol=1e-13,
    )
    assert_holds(solution, truth.sol(4 * SHARES)[0], SHARES, blur=1e-10)


def test_burgers_against_the_integral_of_cole_and_hopf():
    viscosity, (nodes, weights) = 0.01 / math.pi, np.polynomial.hermite.hermgauss(200)
    times, places = SHARES[1::3], np.union1d(SHARES, 0.5 + np.linspace(-0.01, 0.01, 21))
    starts = (2 * places - 1)[:, None] - np.sqrt(4 * viscosity * times)[:, None, None] * nodes
    heights = weights * np.exp(-np.cos(math.pi * starts) / (2 * math.pi * viscosity))
    truth = -(np.sin(math.pi * starts) * heights).sum(axis=2) / heights.sum(axis=2)
    assert_holds(pinned(1e-3, **usual("burgers")), truth, times, places, blur=1e-10)


@pytest.mark.parametrize("seed", range(3))
def test_periodic_systems_against_a_fourier_method(seed):
    first, second, speed, rate = np.random.default_rng(seed).uniform(0.05, 1, 4).round(2)
    pde = [f"u_t + {speed}*u*u_x = {first}*u_xx - u*v", f"v_t = {second}*v_xx + {rate}*u^2 - v"]
    bc, x, waves = ["t=0: u = sin(x)", "t=0: v = cos(x)^2"], np.arange(128) * math.pi / 64, 1j * np.arange(65)
    solution = pinned(1e-3, pde=pde, bc=bc, periodic="x", outputs="u,v", domain=["t=0:1", "x=0:2*pi"])

    def slopes(_, state):
        (u, v), (u_x, _), (u_xx, v_xx) = (np.fft.irfft(np.fft.rfft(state.reshape(2, -1)) * waves**n) for n in range(3))
        return np.append(first * u_xx - u * v - speed * u * u_x, second * v_xx + rate * u**2 - v)

    truth = solve_ivp(slopes, (0, 1), np.append(np.sin(x), np.cos(x) ** 2), "DOP853", SHARES, rtol=1e-11, atol=1e-11)
    assert_holds(solution, truth.y.reshape(2, 128, -1).swapaxes(1, 2), SHARES, np.arange(128) / 128, blur=1e-8)


def cooled(coefficients, viscosity, times):
    modes = math.pi * np.arange(1, len(coefficients) + 1)
    return coefficients * np.exp(-viscosity * np.outer(times, modes**2)) @ np.sin(np.outer(modes, SHARES))


def test_a_kink_in_the_start_against_a_sine_series():
    solution = pinned(1e-3, pde="u_t = 0.1*u_xx", bc=["t=0: u = min(x/0.3, (1-x)/0.7)", "x=0,1: u = 0"], domain=STRIP)
    modes, times = math.pi * np.arange(1, 3000), np.geomspace(1e-5, 1, 30)
    assert_holds(solution, cooled(2 * np.sin(0.3 * modes) / (0.21 * modes**2), 0.1, times), times, SHARES)


def model_of(domain, *formulas):
    roots = [read_problem(f=each, domain=domain).target.root for each in formulas]
    return GraphModel(concat(roots), len(domain), "float64")


def test_a_jump_at_an_edge_still_bounds_the_l2_error():
    options = {"pde": "u_t = u_xx", "bc": ["t=0: u = 1", "x=0,1: u = 0"], "domain": STRIP}
    result = tanhbound.certify(model_of(STRIP, "0*x*t"), norm="L2", ratio=2, timeout=600, **options)
    modes = math.pi * np.arange(1, 999, 2)
    assert float(result.lower) <= math.sqrt(np.sum(4 / modes**4 * -np.expm1(-2 * modes**2))) <= float(result.upper)
    assert result.certificate.tight and "where they disagree" in result.problem.target.pinned.holds_for


def test_a_march_that_stops_refutes_but_never_proves():
    options = {"pde": "u' = u^2", "bc": "t=0: u = 1", "domain": ["t=0:2"], "timeout": 600}
    result = tanhbound.certify(model_of(["t=0:2"], "1 + t"), eps="0.01", **options)
    time = float(result.partial.at[0].value)
    assert result.verdict == "refuted" and result.error is None and "blow up at 1," in result.missing
    assert 0.01 < float(result.partial.lower) <= (1 / (1 - time) - 1 - time) * (1 + 1e-3)
    for more in ({"eps": "1e30"}, {"eps": "0.01", "relative": True}):
        assert tanhbound.certify(model_of(["t=0:2"], "1 + t"), **more, **options).verdict == "undecided"


ROTATION = {"pde": ["u' = -3*v", "v' = 3*u"], "bc": ["t=0: u = 1", "t=0: v = 0"], "outputs": "u,v", "domain": ["t=0:1"]}


@pytest.mark.parametrize(
    ("options", "truth"),
    [
        ({}, 0.004),
        ({"norm": "L2"}, math.sqrt(9 + 16 / 3) / 1000),
        ({"norm": "L2", "k": 1}, math.sqrt(25 + 16 / 3) / 1000),
    ],
)
def test_a_system_is_measured_in_all_its_unknowns(options, truth):
    result = tanhbound.certify(model_of(["t=0:1"], "cos(3*t) + 0.003", "sin(3*t) - 0.004*t"), **ROTATION, **options)
    assert float(result.lower) <= truth * (1 + 1e-12) and truth <= float(result.upper) and result.certificate.tight


def test_a_system_is_sized_for_its_worst_unknown():
    options = {"pde": ["u' = 0*u", "v'' = -25*v"], "bc": ["t=0: u = 1", "t=0: v = 0", "t=0: v' = 5"], "outputs": "u,v"}
    for method in ("narrow", "stacked"):
        both, alone = (tanhbound.size("1e-6", method=method, **each).best for each in (options, {"f": "sin(5*x)"}))
        assert both.widths == (*alone.widths[:-1], 2 * alone.widths[-1])
        assert tanhbound.bound(widths=both.widths, method=method, **options).best.widths == both.widths
    largest, mean = (tanhbound.bound(widths=10, norm=norm, **options).best.error_bound for norm in ("max", "L2"))
    assert float(mean / largest) == pytest.approx(math.sqrt(2))


def test_a_system_is_fitted():
    result = tanhbound.fit("1e-3", k=1, timeout=600, **ROTATION)
    truth = np.array([expm(np.array([[0, -3], [3, 0]]) * each)[:, 0] for each in SHARES])
    assert result and abs(result.network(SHARES[:, None]) - truth).max() <= float(result.certificate.upper)


@pytest.mark.parametrize(
    ("pde", "bc", "cause"),
    [
        (["u' = v^2", "v' = -u^2"], ["t=0: u = 0", "t=1: v = 0"], "not linear"),
        (["u' = 0", "v' = 0"], ["t=0: u = v^2", "t=0: v = u^2"], "not linear"),
        (["u_t = v^2", "v_t = -u^2"], ["t=0: u = 0*x", "t=1: v = 0"], "no time"),
        (["u_t = 0", "v_t = 0"], ["t=0: u = v^2 + 0*x", "t=0: v = u^2"], "at t=0"),
        (["u_t = v_xx", "v_t = -u_xx"], ["t=0: u = x", "t=0: v = 0"], "through their derivatives"),
    ],
)
def test_systems_with_several_solutions_or_no_order_get_no_width(pde, bc, cause):
    reason = tanhbound.size("0.1", pde=pde, bc=bc, outputs="u,v", method="narrow").skipped[0].reason
    assert cause in reason and "no theorem here covers" in reason and "--max-residual" in reason
