"""Solutions on regions, against closed forms, and the hypotheses of their theorem."""

import math
import tomllib
from pathlib import Path

import numpy as np
import pytest

import tanhbound
from tanhbound.api.solutions import read_solution
from tanhbound.errors import NoBoundError
from tanhbound.graph.float_values import outputs_at
from tanhbound.models.model import GraphModel
from tanhbound.problem.reading.options import read_problem
from tanhbound.proofs.solutions.expansions import Expanded
from tanhbound.proofs.solutions.region_barriers import proved_on_region
from tanhbound.proofs.solutions.region_form import region_form
from tanhbound.search.requests import searching

SQUARE = ["x=-1:1", "y=-1:1"]
DISK, RING, ELL = "x^2 + y^2 <= 1", "0.25 <= x^2 + y^2 <= 1", "x <= 0 or y <= 0"
LAPLACE, OUTER, INNER = "laplacian(u) = 0", "x^2 + y^2 = 1", "x^2 + y^2 = 0.25"
KNOWN = {
    "a disk": (DISK, "-laplacian(u) + u^3 = 4 + (1 - x^2 - y^2)^3", ["boundary: u = 0"], "1 - x^2 - y^2"),
    "a ring with a flux": (
        RING,
        LAPLACE,
        [f"{OUTER}: u = 0", f"{INNER}: u_n = -4"],
        "log(x^2 + y^2 + max(0, 0.1 - x^2 - y^2))",
    ),
    "a triangle": (
        "x >= 0 and y >= 0 and x + y <= 1",
        "-laplacian(u) = 2*(x + y)",
        ["boundary: u = 0"],
        "x*y*(1 - x - y)",
    ),
    "an ellipse": ("x^2 + 4*y^2 <= 1", "laplacian(u) + u_x = 2*x + 10", ["boundary: u = 1"], "x^2 + 4*y^2"),
}


@pytest.mark.parametrize("name", KNOWN)
def test_the_enclosure_holds_the_true_error(name):
    where, pde, bc, solution = KNOWN[name]
    model = GraphModel(read_problem(f=f"{solution} + 0.01", domain=SQUARE).target.root, 2, "float64")
    result = tanhbound.certify(model, pde=pde, bc=bc, where=where, domain=SQUARE, ratio=1.2, timeout=600)
    assert result.error, result.missing
    assert float(result.lower) <= 0.01 <= float(result.upper) and result.certificate.tight


def test_the_l_shape_against_its_known_largest_value():
    path = Path(__file__).parents[3] / "examples" / "problems" / "l_shape.toml"
    search = read_solution(**tomllib.loads(path.read_text(encoding="utf-8"))).target.search(0, math.inf)
    assert search.closer(math.inf) and float((solution := search.pinning.found[-1]).within) < 1e-4
    diagonal = np.linspace(-0.5, -0.2, 301)[:, None].repeat(2, axis=1)
    assert abs(outputs_at(solution.node, 2, diagonal).max() - 0.14941) <= float(solution.within) + 5e-6


def form_of(where, pde, bc, domain=SQUARE):
    return region_form(read_solution(pde=pde, bc=bc, where=where, domain=domain).target.equations, searching())


@pytest.mark.parametrize(
    ("where", "pde", "bc", "cause"),
    [
        (RING, LAPLACE, [f"{OUTER}: u = 0"], r"0\.25.* has no condition"),
        (DISK, LAPLACE, ["boundary and y <= 0.99: u = 0"], "a part of the boundary .* no condition"),
        (ELL, LAPLACE, ["x=-1,1: u = 0", "y=-1,1: u = 0", "x=0 and y>=0: u = 0"], "curve -?y = 0 has no condition"),
        (ELL, LAPLACE, ["boundary and x < 0.5: u_n + u = 0", "boundary and x > 0.5: u = 0"], "at a corner"),
        (DISK, LAPLACE, ["boundary: u_x + u = 0"], "point out of the region"),
        (DISK, "laplacian(u) + exp(u) = 0", ["boundary: u = 0"], "nondecreasing"),
        (DISK, "u_x = u_yy", ["boundary: u = 0"], "no diffusion"),
        (DISK, LAPLACE, ["boundary: u = 0", "x=0 y=0: u = 1"], "at a point"),
    ],
)
def test_a_hypothesis_that_fails_is_named(where, pde, bc, cause):
    with pytest.raises(NoBoundError, match=cause):
        form_of(where, pde, bc)


def test_a_derivative_on_a_moving_boundary_gets_no_bound():
    with pytest.raises(NoBoundError, match="moves with time"):
        form_of("x <= 1 - t/2", "u_t = u_xx", ["t=0: u = 0", "x=0: u = 0", "x = 1 - t/2: u_n = 1"], ["t=0:1", "x=0:1"])


def test_conditions_may_share_a_curve():
    assert len(form_of(DISK, LAPLACE, ["boundary and y <= 0.3: u = 0", "boundary and y >= 0.3: u_n = 0"]).parts) == 3


def test_a_pole_must_lie_outside_and_the_barriers_must_be_strict():
    """The logarithm is harmonic but at its pole, and is 0 on the circle."""
    cap, logarithm = (
        np.array([[3e-3], [0], [-1e-3]]),
        Expanded(np.zeros((1, 1)), np.zeros((1, 2)), np.array([[0.0, 0, 1]])),
    )
    with pytest.raises(NoBoundError, match="pole"):
        proved_on_region(form_of(DISK, LAPLACE, ["boundary: u = 0"]), logarithm, cap, searching())
    ring = form_of(RING, LAPLACE, [f"{OUTER}: u = 0", f"{INNER}: u = log(0.25)"])
    assert 4e-3 <= float(proved_on_region(ring, logarithm, cap, searching()).within) < 4.3e-3
    for wrong in (logarithm._replace(weights=logarithm.weights * factor) for factor in (0.99, 1.01)):
        with pytest.raises(NoBoundError, match="no strict barrier"):
            proved_on_region(ring, wrong, cap, searching())
