"""Errors and residuals on regions and curves, against closed forms."""

import json
import math
from pathlib import Path

import numpy as np
import pytest

import tanhbound
from tanhbound import InputError, Network
from tanhbound.models.model import GraphModel
from tanhbound.problem.reading.options import read_problem

SQUARE = ["x=-1:1", "y=-1:1"]
DISK, RING, TRIANGLE = "x^2 + y^2 <= 1", "0.25 <= x**2 + y**2 <= 1", "(x >= 0) & (y >= 0) & ~(x + y > 1)"
ELLIPSE, ELL = "x^2 + 4*y^2 <= 1", "x <= 0 or y <= 0"


def certified(formula, domain=SQUARE, **options):
    model = GraphModel(read_problem(f=formula, domain=domain).target.root, len(domain), "float64")
    return tanhbound.certify(model, domain=domain, timeout=600, **{"f": "0"} | options)


def assert_encloses(figure, truth):
    assert float(figure.lower) <= truth * (1 + 1e-12) and truth * (1 - 1e-12) <= float(figure.upper) and figure.tight


@pytest.mark.parametrize(
    ("where", "formula", "largest", "integral"),
    [
        (DISK, "x + y", math.sqrt(2), math.pi / 2),
        (RING, "2 - x^2 - y^2", 1.75, math.pi * (1.75**3 - 1) / 3),
        (TRIANGLE, "x*y", 1 / 4, 1 / 180),
        ([ELL, "not x < -0.5"], "1 + x", 2, 2 * 7 / 24 + 7 / 3),
        ("abs(x) + abs(y) < 0.9", "x + 0*y", 0.9, 0.9**4 / 3),
        ("hypot(x, y) >= 1", "1 + 0*x*y", 1, 4 - math.pi),
    ],
)
def test_both_norms_on_a_region(where, formula, largest, integral):
    assert_encloses(certified(formula, where=where).certificate, largest)
    assert_encloses(certified(formula, where=where, norm="L2").certificate, math.sqrt(integral))


@pytest.mark.parametrize(("radius", "truth"), [(0.999, 1), (1.004, math.exp(-16))])
def test_a_spike_just_inside_the_edge_counts_and_one_just_outside_does_not(radius, truth):
    result = certified(f"1e-3 + exp(-1e6*((x - 0.6*{radius})^2 + (y - 0.8*{radius})^2))", where=DISK)
    assert_encloses(result.certificate, 1e-3 + truth)
    assert sum(float(each) ** 2 for each in result.certificate.at) <= 1


def test_a_ball_and_a_derivative():
    result = certified("x + y + z", [*SQUARE, "z=-1:1"], where="x^2 + y^2 + z^2 <= 1", ratio=1.05)
    assert_encloses(result.certificate, math.sqrt(3))
    assert_encloses(certified("x^3*y", where=DISK, k=1).certificate, 2 / math.sqrt(3))


def test_a_formula_need_be_defined_only_on_the_region():
    assert_encloses(certified("0*x", f="1/(x^2 + y^2)", where=RING).certificate, 4)
    assert_encloses(certified("0*x", f="sqrt(1 - x^2 - y^2)", where=DISK).certificate, 1)
    with pytest.raises(InputError, match="pole"):
        certified("0*x", f="1/(x^2 + y^2 - 0.25)", where="x^2 + y^2 > 0.25")


@pytest.mark.parametrize(
    ("where", "condition", "largest", "integral"),
    [
        (DISK, "x^2 + y^2 = 1: u = 0", math.sqrt(5), 5 * math.pi),
        (DISK, "boundary: u_n = x", 2, 4 * math.pi),
        (RING, "hypot(x, y) = 0.5: u_n = 1", 1 + math.sqrt(5), math.pi * 3.5),
        (DISK, "boundary and y < 0: u = 2*y + 1", 2, 1.5 * math.pi),
        (ELL, "x=0 and y>=0: u_n = 0", 1, 1),
        (ELL, "x=1: u = 1", 2, 4 / 3),
        (TRIANGLE, "boundary: u = x + 2*y - 1", 1, 2 + math.sqrt(2)),
        (None, "y = 2*x: u = 0", 2.5, 25 / 12 * math.sqrt(5)),
        (ELLIPSE, "boundary: u = 0", math.sqrt(2), None),
        (None, "y = x^3/2 and x > 0: u = x^3 + 1.0001*x", 1e-4, None),
    ],
)
def test_conditions_on_curves(where, condition, largest, integral):
    (row,) = certified("x + 2*y", where=where, bc=condition, ratio=1.02, max_residual=4).residuals
    assert_encloses(row, largest)
    assert row.verdict == "proved"
    (row,) = certified("x + 2*y", where=where, bc=condition, ratio=1.02, norm="L2").residuals
    if integral:
        assert_encloses(row, math.sqrt(integral))
    else:
        assert row.upper is None and "lines and circles" in row.reason


def test_rounding_a_point_of_a_curve_counts():
    """The sum of its inputs is 0 on the line, but not at the floats next to it."""
    network = Network.dense([(np.ones((1, 2)), np.zeros(1))], dtype="float32")
    options = {"domain": ["x=1000:1001", "y=-1001:-999"], "f": "0", "max_residual": 1}
    on_line, on_face = (
        tanhbound.certify(network, bc=f"{place}: u = 0.5", **options).residuals[0]
        for place in ("x + y = 0.5", "x=1000 and -1000<y<-999")
    )
    assert float(on_line.rounding.bound) > float(on_face.rounding.bound) + 2**-24 * 1000


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"where": "x > 2"}, "is empty"),
        ({"where": [DISK, "x*y > 0.6"]}, "is empty"),
        ({"where": "x < 0 or x > 0"}, "wall"),
        ({"where": "x <= -1 or y > 0"}, "no interior"),
        ({"where": "x^2 + y^2"}, "inequality is needed"),
        ({"where": "sign(x) > 0"}, "may jump"),
        ({"where": "log(x) > 0"}, "undefined"),
        ({"where": "|x| < 1"}, "abs"),
        ({"where": DISK, "bc": "x=1 y=1: u = 0"}, "any stretch"),
        ({"where": DISK, "bc": "x=0: u_n = 0"}, "region's boundary"),
        ({"bc": "x=0 and y<0 or y>0.5: u = 0"}, "brackets"),
        ({"where": DISK, "periodic": "x"}, "may differ"),
    ],
)
def test_refusals(options, cause):
    with pytest.raises(InputError, match=cause):
        certified("x", **options)


def test_size_answers_for_the_box_and_says_so(run):
    command = "size --eps 1e-3 --domain -1:1 --f"
    plain, cut = (run(f"{command} 'sin(x*y)' --json {more}").json for more in ("", f"--where '{DISK}'"))
    assert cut["best"] == plain["best"] and cut["problem"]["whole_box"]
    assert "on the whole box" in run(f"{command} 'sin(x*y)' --where '{DISK}'").out
    assert "`fit` needs it only" in " ".join(run(f"{command} '1/(x^2+y^2)' --where '{RING}'").err.split())


def test_a_fit_keeps_its_region_in_its_file(run):
    where = "--where '1/4 <= r2 <= 1' --let 'r2=x^2+y^2'"
    assert run(f"fit --f 'log(x^2+y^2)' --domain -1:1 {where} --eps 0.1 -o ring.json --plot ring.png").status == 0
    assert json.loads(Path("ring.json").read_text(encoding="utf-8"))["format"] == 2
    answer = run("certify ring.json --eps 0.1 --json").json
    assert answer["verdict"] == "proved" and not answer["problem"]["whole_box"]
    points = np.random.default_rng(0).uniform(-1, 1, (4000, 2))
    squares = (points**2).sum(axis=1)
    errors = abs(tanhbound.load_network("ring.json")(points)[:, 0] - np.log(squares))
    assert errors[abs(squares - 0.625) <= 0.375].max() <= answer["upper"] < errors.max()
