"""Errors and widths against the solution of an equation, which the product is never told."""

import csv
import json
import math
import pickle
import subprocess
import sys

import numpy as np
import pytest
from numpy.polynomial import chebyshev

import tanhbound
from tanhbound import InputError, Network, save_network
from tanhbound.api.solutions import read_solution
from tanhbound.arithmetic.real import real
from tanhbound.errors import NoBoundError
from tanhbound.models.model import GraphModel
from tanhbound.problem.reading.options import read_problem
from tanhbound.search.solutions import finder, refinement
from tanhbound.search.solutions.aims import pinned_for_fit

LINE, TIME, SQUARE, STRIP = ["x=0:1"], ["t=0:1"], ["x=0:1", "y=0:1"], ["t=0:1", "x=0:1"]
OFFSET = 1e-4
ENDS = "x=0,1: u = 0"
HEAT_START = "t=0: u = sin(pi*x)"
# The equation, its conditions, the domain and the solution.
KNOWN = {
    "growth": ("u' = u", ["x=0: u = 1"], LINE, "exp(x)"),
    "from the far end": ("u' = -2*x*u", ["x=1: u = exp(-1)"], LINE, "exp(-x^2)"),
    "logistic": ("u' = 5*u*(1 - u)", ["t=0: u = 0.1"], ["t=0:6"], "1/(1 + 9*exp(-5*t))"),
    "a logarithm of u": ("u' = -u*log(u)", ["t=0: 2*u = 1"], TIME, "exp(log(0.5)*exp(-t))"),
    "a parameter": ("u_t = -k*u", ["t=0: u = 1"], ["t=0:1", "k=0:2"], "exp(-k*t)"),
    "an irrational end": ("u'' = -sin(x)", ["x=0,pi: u = 0"], ["x=0:pi"], "sin(x)"),
    "below resonance": ("u'' + 9*u = 1", [ENDS], LINE, "(1 - cos(3*x - 1.5)/cos(1.5))/9"),
    "Neumann and Robin": ("u'' = u", ["x=0: u' = 1", "x=1: 2*u_n + 4*u = 6*e"], LINE, "exp(x)"),
    "a Robin term below 0": ("u'' = 0", ["x=0: u = 1", "x=1: u' - u/2 = 0"], LINE, "1 + x"),
    "nonlinear": ("u'' = exp(u)", ["x=0: u = log(2)", "x=1: u = -log(2)"], LINE, "log(2/(1 + x)^2)"),
    "radiation": ("u'' = 0", ["x=0: u = 0", "x=1: u' + u^3 = 2"], LINE, "x"),
    "a hanging chain": ("u'' = sqrt(1 + u'^2)", ["x=-1,1: u = cosh(1)"], ["x=-1:1"], "cosh(x)"),
    "a coefficient": ("(x*u')' = 4*x", ["x=1: u = 1", "x=2: u = 4"], ["x=1:2"], "x^2"),
    "Laplace": ("laplacian(u) = 0", ["boundary: u = exp(x)*sin(y)"], SQUARE, "exp(x)*sin(y)"),
    "elliptic, each condition": (
        "-laplacian(u) + u^3 = exp(3*x)*cos(y)^3",
        ["x=0: u = cos(y)", "x=1: u_n + u = 2*e*cos(y)", "y=0: u_n = 0", "y=1: u_y = -exp(x)*sin(1)"],
        SQUARE,
        "exp(x)*cos(y)",
    ),
    "heat": ("u_t = 0.1*u_xx", [HEAT_START, ENDS], STRIP, "exp(-0.1*pi^2*t)*sin(pi*x)"),
    "heat, Neumann and Robin": (
        "u_t = u_xx",
        ["t=0: u = cos(x)", "x=0: u_x = 0", "x=1: u_n + tan(1)*u = 0"],
        ["x=0:1", "t=0:1"],
        "exp(-t)*cos(x)",
    ),
    "a final value": ("u_t + u_xx = 0", ["t=1: u = x^2", "boundary: u = x^2 + 2 - 2*t"], STRIP, "x^2 + 2 - 2*t"),
    "Burgers": ("u_t + u*u_x = u_xx", ["t=0: u = x", "boundary: u = x/(1 + t)"], STRIP, "x/(1 + t)"),
    "porous": ("u_t = (u*u_x)_x", ["t=0: u = 1 + x", "boundary: u = 1 + x + t"], STRIP, "1 + x + t"),
    "fourth order": ("u'''' = 24", [ENDS, "x=0: u' = 0", "x=1: u'' = 6"], LINE, "x^4 - x^3"),
    "a condition inside": ("u'' = -u", ["x=0: u = 0", "x=0.5: u = sin(0.5)"], LINE, "sin(x)"),
    "past resonance": ("-u'' - 16*u = 1", [ENDS], LINE, "(cos(4*x - 2)/cos(2) - 1)/16"),
    "stiff": ("u' = -1e6*(u - cos(t)) - sin(t)", ["t=0: u = 1"], TIME, "cos(t)"),
    "a kink in the source": ("-u'' = abs(x - 0.5)", [ENDS], LINE, "(1/8 - abs(x - 0.5)^3)/6"),
    "outflow": ("u_t + 2*u_x = 0", ["t=0: u = sin(3*x)", "x=0: u = -sin(6*t)"], STRIP, "sin(3*x - 6*t)"),
    "periodic": (
        "u_t + u_x = 0.1*u_xx",
        ["t=0: u = sin(x)", "u(t, 0) = u(t, 2*pi)", "u_x(t, 0) = u_x(t, 2*pi)"],
        ["t=0:1", "x=0:2*pi"],
        "exp(-t/10)*sin(x - t)",
    ),
    "a wave": ("u_tt = 4*u_xx", [HEAT_START, "t=0: u_t = 0", ENDS], STRIP, "cos(2*pi*t)*sin(pi*x)"),
    "a damped wave with a free end": (
        "u_tt + 2*u_t + u = u_xx",
        ["t=0: u = cos(x)", "t=0: u_t = -cos(x)", "x=0: u_x = 0", "x=1: u = exp(-t)*cos(t)*cos(1)"],
        STRIP,
        "exp(-t)*cos(t)*cos(x)",
    ),
    "a wave of varying speed": (
        "u_tt = (1 + x)^2*u_xx/2",
        ["t=0: u = (1 + x)^2", "t=0: u_t = (1 + x)^2", "x=0,1: u = exp(t)*(1 + x)^2"],
        STRIP,
        "exp(t)*(1 + x)^2",
    ),
    "Helmholtz": ("laplacian(u) + 25*u = 0", ["boundary: u = sin(3*x + 4*y)"], SQUARE, "sin(3*x + 4*y)"),
    "heat in a plane": (
        "u_t = laplacian(u)",
        ["t=0: u = sin(x + y)", "boundary: u = exp(-2*t)*sin(x + y)"],
        [*SQUARE, "t=0:0.25"],
        "exp(-2*t)*sin(x + y)",
    ),
}


def model_of(formula, domain):
    return GraphModel(read_problem(f=formula, domain=domain).target.root, len(domain), "float64")


def certified(formula, pde, bc, domain, **options):
    return tanhbound.certify(model_of(formula, domain), pde=pde, bc=bc, domain=domain, timeout=600, **options)


def negated(equation):
    place, colon, rest = equation.rpartition(":")
    left, right = rest.split("=")
    return f"{place}{colon}{right} = {left}"


@pytest.mark.parametrize("name", KNOWN)
@pytest.mark.parametrize("typed", [str, negated])
def test_the_enclosure_holds_the_true_error(name, typed):
    pde, bc, domain, solution = KNOWN[name]
    result = certified(f"{solution} + {OFFSET}", typed(pde), list(map(typed, bc)), domain, ratio=1.1)
    assert result.error, result.missing
    assert float(result.lower) <= OFFSET <= float(result.upper) <= 1.1 * float(result.lower)
    assert result.certificate.tight and 0 < float(result.within) < OFFSET / 20


@pytest.mark.parametrize(
    ("options", "truth"),
    [
        ({"norm": "L2"}, OFFSET * math.sqrt(math.pi)),
        ({"relative": True}, OFFSET / 3),
        ({"norm": "L2", "relative": True}, OFFSET * math.sqrt(2) / 3),
    ],
)
def test_other_norms(options, truth):
    result = certified(f"3*sin(x) + {OFFSET}", "u'' = -3*sin(x)", ["x=0,pi: u = 0"], ["x=0:pi"], **options)
    assert float(result.lower) <= truth <= float(result.upper) and result.certificate.tight


@pytest.fixture
def coarse(monkeypatch):
    """Only a single polynomial of degree 8 is tried."""

    def refuse(*_):
        raise NoBoundError("not by steps")

    monkeypatch.setattr(finder.Pinning, "by_steps", refuse)
    monkeypatch.setitem(refinement._FIRST_TERMS, 1, 9)
    monkeypatch.setattr(refinement, "_WHOLE_ENTRIES", 0)


@pytest.mark.usefixtures("coarse")
def test_the_distance_counts_where_the_solution_is_pinned_loosely():
    """The polynomial's own error is 1e-4 or so here, and the network's is 0."""
    result = certified("(1/8 - abs(x - 0.5)^3)/6", "-u'' = abs(x - 0.5)", [ENDS], LINE, eps="1e-9")
    assert float(result.lower) == 0 and float(result.upper) > 1e-5
    assert result.verdict == "undecided" and "pinned within" in result.reason


def test_singular_corners_against_a_series():
    odd = np.arange(1, 40, 2)
    middle = 1 / 8 - 4 / math.pi**3 * np.sum((-1.0) ** (odd // 2) / odd**3 / np.cosh(odd * math.pi / 2))
    result = certified("0*x*y", "-laplacian(u) = 1", ["boundary: u = 0"], SQUARE)
    assert float(result.lower) <= middle <= float(result.upper) and result.certificate.tight


TRAPS = {
    "past resonance": ("-laplacian(u) - (30 + x)*u = 1", ["boundary: u = 0"], SQUARE, "no positive barrier"),
    "Helmholtz at resonance": ("laplacian(u) + 5*pi^2*u = 0", ["boundary: u = 0"], SQUARE, "at a resonance"),
    "at resonance": ("u'' + pi^2*u = 0", [ENDS], LINE, "single out"),
    "all Neumann": ("u'' = 0", ["x=0,1: u' = 0"], LINE, "single out"),
    "a Robin resonance": ("u'' = 0", ["x=0: u = 0", "x=1: u' = u"], LINE, "single out"),
    "Bratu": ("u'' + exp(u) = 0", [ENDS], LINE, "nondecreasing"),
    "a square": ("-u'' + u^2 = 0", [ENDS], LINE, "nondecreasing"),
    "a nonlinear face": ("u'' = 0", ["x=0: u = 0", "x=1: u' = u^3"], LINE, "nondecreasing"),
    "nonlinear, with a Robin term below 0": ("u'' = u^3", ["x=0: u = 0", "x=1: u' = 2*u"], LINE, "nondecreasing"),
    "a tangent": ("-u'' + tan(u) = 0", [ENDS], LINE, "defined for all real"),
    "diffusion by u, at rest": ("(1 + u^2)*u'' = 1", [ENDS], LINE, "coefficient of a highest"),
    "backward heat": ("u_t + u_xx = 0", [HEAT_START, ENDS], STRIP, "backward heat"),
    "backward in part": ("u_t = (x - 0.01)*u_xx", [HEAT_START, ENDS], STRIP, "backward heat"),
    "backward by u": ("u_t = u*u_xx", ["t=0: u = -1", "boundary: u = -1"], STRIP, "backward heat"),
    "time turns round": ("(t - 0.9)*u' = u", ["t=0: u = 0"], TIME, "past 0.9"),
    "a normal turns round": ("u_t = u_xx", [HEAT_START, "boundary: (t - 0.9)*u_n + u = 0"], STRIP, "keep one sign"),
    "a wave between two times": ("u_tt = u_xx", ["t=0,1: u = 0", ENDS], STRIP, "elliptic"),
    "a wave that misses its ends": ("u_tt = u_xx", ["t=0: u = 1", "t=0: u_t = 0", ENDS], STRIP, "does not meet"),
    "a wave with no velocity": ("u_tt = u_xx", [HEAT_START, ENDS], STRIP, "no theorem"),
    "a wave whose speed is not real": (
        "u_tt = (x - 0.5)*u_xx",
        [HEAT_START, "t=0: u_t = 0", ENDS],
        STRIP,
        "to be a wave",
    ),
    "a wave whose speed is u": ("u_tt = (1 + u^2)*u_xx", [HEAT_START, "t=0: u_t = 0", ENDS], STRIP, "speed depends"),
    "a wave in a plane": (
        "u_tt = u_xx + u_yy",
        ["t=0: u = 0", "t=0: u_t = 1", "x=0,1: u = t", "y=0,1: u = t"],
        [*STRIP, "y=0:1"],
        "no theorem",
    ),
    "no inflow": ("u_t + u_x = 0", [HEAT_START], STRIP, "not proved to leave"),
    "a slope in the speed": ("exp(u_x)*u_t = 1", ["t=0: u = 0"], STRIP, "has no condition"),
    "half periodic": ("u_t = u_xx", ["t=0: u = 0", "u(t, 0) = u(t, 1)"], STRIP, "not all of the periodic"),
    "dispersion": ("u_t + u_xxx = 0", [HEAT_START, ENDS], STRIP, "dispersive"),
    "a missing face": ("u_t = u_xx", [HEAT_START, "x=0: u = 0"], STRIP, "x=1 has no condition"),
    "a missing start": ("u_t = u_xx", [ENDS], STRIP, "t=0 has no condition"),
    "a slope at the start": ("u' = u", ["t=0: u' = 1"], TIME, "must give the value"),
    "two starts": ("u' = u", ["t=0: u^2 = 1"], TIME, "not linear in the value"),
    "many ways to leave 0": ("u' = sqrt(u)", ["t=0: u = 0"], TIME, "not smooth"),
    "a blow-up": ("u' = u^2", ["t=0: u = 1"], ["t=0:2"], "blow up at 1,"),
    "a point": ("u'' = u^3", ["x=0: u = 0", "x=0.5: u = 0"], LINE, "not on one whole face"),
    "along a face": ("laplacian(u) = 0", ["y=0,1: u = 0", "x=0,1: u_y = 0"], SQUARE, "not a Dirichlet"),
    "a squared slope": ("u'' = 0", ["x=0: u = 0", "x=1: u'^2 = 1"], LINE, "not linear in the derivative"),
    "mixed": ("u_xx + u_xy + u_yy = 0", ["boundary: u = 0"], SQUARE, "mixed"),
    "fourth order": ("u'''' = 1", [ENDS], LINE, "order 4 with 2 condition"),
    "fully nonlinear": ("u''^2 = 1", [ENDS], LINE, "not linear in its highest"),
    "a kink in the highest": ("abs(u'') = 1", [ENDS], LINE, "not linear in its highest"),
    "a system": (["u' = 0", "u'' = 0"], [ENDS], LINE, "one differential equation for each"),
    "no equation": ([], [ENDS], LINE, "no --pde"),
    "a fixed input": ("u_t = u_xx", [ENDS], ["t=0", "x=0:1"], "which the domain fixes"),
    "four inputs": ("laplacian(u) = 0", ["boundary: u = 0"], [*SQUARE, "z=0:1", "w=0:1"], "4 free inputs"),
}


@pytest.mark.parametrize("name", TRAPS)
def test_a_trap_gets_residuals_and_a_reason_but_no_bound(name):
    pde, bc, domain, cause = TRAPS[name]
    model = GraphModel(read_problem(f="2").target.root, len(domain), "float64")
    result = tanhbound.certify(model, pde=pde, bc=bc, domain=domain, timeout=600)
    assert result.error is None and result.within is None and cause in result.missing
    assert result.residuals and all(row.tight for row in result.residuals)


@pytest.mark.parametrize(
    ("options", "cause"),
    [({"periodic": "x"}, "periodic"), ({"relative": True}, "told from zero")],
)
def test_other_obstacles_leave_the_residuals(options, cause):
    result = certified("x", "u'' = u", [ENDS], LINE, **options)
    assert result.error is None and cause in result.missing and float(result.residuals[0].upper) >= 1


def test_the_command_prints_the_residuals_before_it_searches(run, monkeypatch):
    save_network(Network.dense([(np.array([[1.0]]), np.zeros(1)), (np.array([[1.0]]), np.zeros(1))]), "tanh.json")
    command = "certify tanh.json --pde \"u' = 1 - u^2\" --ic 'x=0: u = 0.001'"
    answer = run(f"{command} --json --eps 0.0011")
    assert answer.status == 0 and answer.json["lower"] <= 0.001 <= answer.json["upper"]
    assert answer.json["solution"]["within"] < 1e-5 and answer.json["problem"]["target"]["bc"] == ["x=0: u = 0.001"]
    assert run(f"{command} --eps 0.0009").status == 1
    text = " ".join(run(command).out.split())
    assert text.index("residuals") < text.index("Error") < text.index("exists and is unique")

    def refuse(*_):
        print("searching")
        raise NoBoundError("no luck")

    monkeypatch.setattr(finder.SolutionSearch, "closer", refuse)
    text = run(command).out
    assert text.index("interior") < text.index("searching") < text.index("no luck")
    assert run(f"{command} --max-residual 0.01").status == 0 and run(f"{command} --eps 1").status == 3


def pinned_solution(tolerance, deadline, **options):
    problem = read_solution(**options)
    return problem, pinned_for_fit(problem, tolerance, deadline)


def test_a_search_out_of_time_says_so():
    with pytest.raises(NoBoundError, match="time ran out"):
        pinned_solution(real(1), -math.inf, pde="u' = u", bc="x=0: u = 1")


SINE = {"pde": "u'' = -25*sin(5*x)", "bc": ["x=0: u = 0", "x=1: u = sin(5)"]}


def least_error(order):
    """No polynomial of degree below s is closer to sin 5x than π/4 times any coefficient that it lacks."""
    return math.pi / 4 * np.abs(chebyshev.chebinterpolate(lambda y: np.sin(2.5 * (y + 1)), 40)[order:]).max()


@pytest.mark.parametrize("options", [{}, {"norm": "L2", "relative": True}, {"k": 2}])
def test_size_is_that_of_the_formula_that_it_was_not_told(options):
    found, told = (
        tanhbound.size("1e-6", method="narrow", **each, **options).best for each in (SINE, {"f": "sin(5*x)"})
    )
    assert found.widths == told.widths and least_error(found.s) <= float(found.error_bound)


@pytest.mark.usefixtures("coarse")
def test_bound_never_goes_below_the_distance():
    result = tanhbound.bound(widths=100, **SINE)
    assert least_error(9) <= float(result.problem.target.pinned.within) <= float(result.best.error_bound)
    assert pickle.loads(pickle.dumps(result)).best.widths == result.best.widths


def test_sizing_commands_take_equations(run):
    with open("sine.toml", "w", encoding="utf-8") as file:
        file.write(f'pde = "{SINE["pde"]}"\nbc = "x=0: u = 0"\nic = "x=1: u = sin(5)"\n')
    answer = run("size --problem sine.toml --eps 1e-6 --json").json
    assert answer["problem"]["target"]["class"] == "equation" and answer["solution"]["within"] < 1e-7
    assert "exists and is unique" in " ".join(run("bound --problem sine.toml --widths 8").out.split())
    assert run("size --problem sine.toml --eps 1e-6 --a 5 --json").json["problem"]["target"]["class"] == "frequency"
    requests = [SINE, {"lipschitz": 1}, {}, {"bc": ENDS}]
    lines = run("sweep --from - --problem sine.toml --eps 1e-6 --json", "\n".join(map(json.dumps, requests))).lines
    assert lines[0]["best"] == lines[2]["best"] == answer["best"] and "solution" not in lines[1]
    assert lines[3]["problem"]["target"]["bc"] == [ENDS]
    refused = run("size --pde \"u'' + exp(u) = 0\" --bc 'x=0,1: u = 0' --eps 1e-3 --json")
    assert refused.status == 1 and "nondecreasing" in refused.json["skipped"][-1]["reason"]
    assert (
        "derivatives"
        in tanhbound.size("1e-3", k=1, method="narrow", pde="u_t = u_xx", bc=[HEAT_START, ENDS]).skipped[0].reason
    )


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"bc": ENDS}, "add the equation"),
        ({**SINE, "a": 3}, "keep one"),
        ({**SINE, "support": "0:0.5"}, "keep one"),
        ({**SINE, "domain": "u=0:1"}, "another name"),
        ({"pde": "u'' = 0", "bc": ENDS, "relative": True}, "told from zero"),
    ],
)
def test_bad_sizing_options(options, cause):
    with pytest.raises(InputError, match=cause):
        tanhbound.size("1e-3", **options)


def test_a_csv_cell_never_opens_with_the_equation(run):
    (row, *_) = csv.DictReader(run("sweep --csv --eps 0.1 --pde \"-u'' = 1\" --bc 'x=0,1: u=0'").out.splitlines())
    assert row["target"] == "solution of -u'' = 1; x=0,1: u=0"


def test_a_class_loads_nothing_for_equations():
    code = "import sys, tanhbound; tanhbound.size(1e-3); print({'numpy', 'flint', 'scipy'} & set(sys.modules))"
    assert subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, check=True).stdout == "set()\n"


def test_a_solution_is_pinned_for_fitting(request):
    problem, reference = pinned_solution(real(1) / 10**8, math.inf, **SINE)
    assert float(reference.within) < 1e-9 and problem.target is reference.target
    request.getfixturevalue("coarse")
    with pytest.raises(NoBoundError, match="pinned only within"):
        pinned_solution(real(1) / 10**12, math.inf, **SINE)


@pytest.mark.parametrize(
    "options",
    [
        {"pde": "y' = -y", "bc": "y(0) = 1"},
        {"pde": "T'' = T", "bc": "T(0) = T(L) = 1", "let": "L=2", "domain": "x=0:L"},
        {"pde": "u'' = 1", "bc": "boundary: u = 0", "domain": "1000:1000.1"},
        {"pde": "u*u' = x", "bc": "u(0) = -1"},
    ],
    ids=lambda options: options["pde"],
)
def test_ordinary_problems_get_a_width(options):
    assert tanhbound.size("1e-3", **options).best.width <= 4


def test_a_condition_on_an_outflow_face_gets_no_bound(run):
    outcome = run("fit --pde \"u'=1\" --bc 'x=0: u=0' --bc 'x=1: u=0.99' --eps 0.05")
    assert outcome.status == 3 and "may be none" in outcome.out + outcome.err
