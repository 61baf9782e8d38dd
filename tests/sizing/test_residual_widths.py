"""Widths for a small residual."""

import csv
import math

import numpy as np
import pytest
from numpy.polynomial import Chebyshev

import tanhbound
from tanhbound import InputError
from tanhbound.errors import NoBoundError

SPRING = {"pde": "u'' + 4*u' + 400*u = 0", "bc": ["t=0: u = 1", "t=0: u' = 0"]}
SINE = {"pde": "u'' = -25*sin(5*x)", "bc": ["x=0: u = 0", "x=1: u = sin(5)"]}
CLOSED_FORMS = [
    (SINE, "sin(5*x)", 2),
    ({**SINE, "norm": "L2"}, "sin(5*x)", 2),
    (
        {"pde": "u_t + u_xxx = 0", "bc": "t=0: u = sin(x)", "periodic": "x", "domain": ["t=0:1", "x=0:2*pi"]},
        "sin(x + t)",
        3,
    ),
    ({"pde": "u*u_xy = exp(2*x + 2*y)", "bc": "boundary: u = exp(x + y)", "where": "x + y <= 1"}, "exp(x + y)", 2),
]


@pytest.mark.parametrize(("problem", "solution", "order"), CLOSED_FORMS)
def test_it_is_no_wider_than_for_the_closed_form(problem, solution, order):
    best = tanhbound.size(max_residual="1e-2", method="narrow", **problem).best
    told = tanhbound.size("1e-3", f=solution, k=order, domain=problem.get("domain"), method="narrow").best
    assert best.width <= told.width and float(best.error_bound) <= 1e-2


def test_no_bound_is_below_what_a_polynomial_of_that_degree_can_reach():
    """u″ has degree below s − 2, and so misses the source by π/4 of any coefficient that it lacks."""
    best = tanhbound.bound(widths=5, residual=True, method="narrow", **SINE).best
    source = Chebyshev.interpolate(lambda x: 25 * np.sin(5 * x), 30, (0, 1)).coef
    assert 1 <= float(best.error_bound) / (math.pi / 4 * abs(source[best.s - 2 :]).max()) < 3


def test_a_gate_on_the_error_counts_too():
    alone, both = (tanhbound.size(eps, max_residual=1, method="narrow", **SINE).best for eps in (None, "1e-7"))
    assert both.s >= tanhbound.size("2e-7", f="sin(5*x)", method="narrow").best.s > alone.s


def test_a_system_shares_its_first_layer():
    pair = {"pde": ["u' = -3*v", "v' = 3*u"], "bc": ["t=0: u = 1", "t=0: v = 0"], "outputs": "u,v"}
    narrow, stacked = tanhbound.size(max_residual="1e-6", **pair).results
    alone = [row.widths for row in tanhbound.bound(s=narrow.s, method=["narrow", "stacked"]).results]
    assert (narrow.widths, stacked.widths) == ((2 * alone[0][0],), (alone[1][0], 2 * alone[1][1]))


def test_conditions_that_disagree_give_the_least_that_they_allow():
    jump = {"pde": "u_t = u_xx", "bc": ["t=0: u = 1", "x=0,1: 3*u = 0"]}
    assert "below 0.75" in tanhbound.size(max_residual=0.7, **jump).skipped[0].reason
    with pytest.raises(NoBoundError, match=r"below 0\.75"):
        tanhbound.fit(max_residual=0.7, **jump)


@pytest.mark.parametrize("pde", ["u' = sign(u)", "u' = sqrt(-u^2)"])
def test_a_residual_must_be_continuous_all_round_the_polynomial(pde):
    assert not tanhbound.size(max_residual=2, pde=pde, bc="x=0: u = 0", timeout=0.5)


def test_the_commands_never_call_it_an_error(run):
    problem = "--pde \"u'' + 4*u' + 400*u = 0\" --bc 'u(0) = 1' --bc \"u'(0) = 0\""
    answer = run(f"size {problem} --max-residual 1e-2 --json").json
    assert answer["best"]["residual_bound"] <= 1e-2 == answer["problem"]["max_residual"]
    assert "error_bound" not in answer["best"] and "eps" not in answer["problem"]
    text = " ".join(run(f"bound {problem} --widths 14 --residual").out.split())
    assert "not a small error" in text and "residual <=" in text and "error <=" not in text
    rows = list(csv.DictReader(run(f"sweep {problem} --max-residual 1e-1..1e-2 --csv").out.splitlines()))
    assert len(rows) == 4 and all(row["residual_bound"] and not row["error_bound"] for row in rows)


def test_a_fit_passes_the_gate_of_certify(run):
    problem = "--pde \"u'' = -25*sin(5*x)\" --bc 'u(0) = 0' --bc 'u(1) = sin(5)' --max-residual 1e-3"
    for more in ("", "--eps 1e-3"):
        assert run(f"fit {problem} {more} -o found.json --json").json["residuals"][0]["upper"] <= 1e-3
        assert run(f"certify found.json {problem} {more}").status == 0


@pytest.mark.parametrize(
    ("options", "cause"),
    [({"f": "x"}, "no equation"), ({**SPRING, "k": 1}, "about the error"), ({**SPRING, "method": "deep"}, "narrow or")],
)
def test_bad_options(options, cause):
    with pytest.raises(InputError, match=cause):
        tanhbound.size(max_residual=1, **options)
