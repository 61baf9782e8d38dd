"""Norms, depth and lists of widths, and how results behave in Python."""

import json
import math
import pickle

import pytest

import tanhbound
from tanhbound.problem.reading.options import read_problem

SINES = [f"sin(pi*x{place})" for place in range(1, 13)]


@pytest.mark.parametrize(
    ("options", "norm", "closeness"),
    [
        ({"f": "x*exp(-x)", "domain": "0:9"}, 1 / math.e, 0.999),
        ({"f": "exp(-1e6(x-0.3137)^2) - 0.1"}, 0.9, 0.999),
        ({"f": "sin(3x)*y", "k": 2}, 9, 0.999),
        ({"f": "sin(x)", "domain": "0:pi", "norm": "L2"}, math.sqrt(math.pi / 2), 0.999),
        ({"f": "3sin(pi*x)*sin(pi*y)", "norm": "H1"}, 1.5 * math.sqrt(1 + 2 * math.pi**2), 0.999),
        ({"f": "1/(1+x+y) - 1", "norm": "L2"}, math.sqrt(math.log(4 / 3) - 2 * math.log(27 / 16) + 1), 0.99),
        ({"f": "abs(x-1/2)", "norm": "H1"}, math.sqrt(1 / 12 + 1), 0.99),
        ({"f": "*".join(SINES), "norm": "L2"}, 2**-6, 0.99),
        ({"f": "+".join(SINES) + "-7", "norm": "L2"}, math.sqrt(6 - 48 / math.pi**2 + (24 / math.pi - 7) ** 2), 0.99),
        ({"f": "exp(x1+x2+x3+x4+x5+x6)", "norm": "L2"}, ((math.e**2 - 1) / 2) ** 3, 0.99),
        ({"f": "sin(pi*(x1+x2+x3+x4+x5+x6))", "norm": "L2"}, math.sqrt(1 / 2), 1e-4),
    ],
)
def test_a_norm_is_bounded_closely_from_below(options, norm, closeness):
    problem = read_problem(**options)
    assert closeness * norm <= float(problem.target.least_norm(problem.norm, problem.k)) <= norm * (1 + 1e-12)


def test_a_bound_changes_with_its_norm():
    def bound(**options):
        return float(
            tanhbound.bound(s=9, method="narrow", f="4x*cos(y)", domain=["0:2", "0:pi"], **options).best.error_bound
        )

    assert bound(norm="l2") / bound() == pytest.approx(math.sqrt(2 * math.pi))
    assert bound(norm="H2") / bound(k=2) == pytest.approx(math.sqrt(6 * 2 * math.pi))
    assert bound(relative=True) / bound() == pytest.approx(1 / 8, rel=1e-3)


def test_size_and_sweep_meet_the_tolerance_in_the_norm(run):
    answer = run("size --domain 0:100 --a 0.1 --norm L2 --eps 1e-5 --json").json
    plain = run("size --domain 0:100 --a 0.1 --eps 1e-6 --json").json
    assert (answer["problem"]["norm"], plain["problem"]["norm"]) == ("L2", "max")
    for row, other in zip(answer["results"], plain["results"], strict=True):
        assert row["widths"] == other["widths"] and row["error_bound"] == pytest.approx(10 * other["error_bound"])
    (row,) = run("sweep --f 1e9*exp(x) --relative --norm H1 --eps 1e-3 --method narrow --json").lines
    assert row["problem"]["relative"] and row["problem"]["k"] == 1 and row["best"]["width"] <= 3
    assert "H1 error" in run("size --norm h1 --eps 0.1").out
    assert "along y only" in run("size --domain x=0 --domain y=0:1 --k 1 --eps 0.1").out


@pytest.mark.parametrize(
    ("command", "cause"),
    [
        ("size --eps 0.1 --relative", "no known norm"),
        ("sweep --eps 0.1 --lipschitz 1 --relative --csv", "no known norm"),
        ("bound --s 3 --f 0*x --relative", "above zero"),
        ("sweep --eps 0.1 --norm H1 --k 1,2", "--k"),
        ("size --eps 0.1 --depth 0", "--depth"),
        ("bound --widths 4x50", "[50]*4"),
        ("bound --widths [9]*1001", "1,000"),
    ],
)
def test_refusals(run, command, cause):
    outcome = run(command)
    assert (outcome.status, outcome.out) == (2, "") and cause in outcome.err


def test_other_commands_take_no_norm():
    for call in (lambda: tanhbound.build(1, norm="L2"), lambda: tanhbound.check(norm="L2", k=0)):
        with pytest.raises(tanhbound.InputError, match="largest absolute error"):
            call()


def test_depth(run):
    shallow = tanhbound.size("1e-6", depth=1)
    assert shallow.best.method == "narrow" and dict(shallow.skipped).keys() == {"deep", "stacked"}
    assert "--depth is 1" in shallow.skipped[0].reason
    rows = run("sweep --eps 1e-6 --depth 1..2 --json").lines
    batch = run("sweep --from - --depth 2 --json", '{"eps": 1e-6, "depth": 1}\n{"eps": 1e-6}').lines
    assert [(row["problem"]["depth"], row["best"]["width"]) for row in rows] == [(1, 6), (2, 5)] and batch == rows
    assert run("build --eps 1e-2 --method stacked --depth 1").status == 1
    assert tanhbound.check(property="width-vs-eps", depth=1, d=1, k=0, a=1).properties[0].cases == 2 * 11


def test_a_request_may_name_a_problem_file(run, tmp_path):
    (tmp_path / "p.toml").write_text('d = 2\neps = "1e-2"\n')
    assert run("sweep --from - --json", json.dumps({"problem": "p.toml", "eps": 1e-6})).json["best"]["width"] == 21


@pytest.mark.parametrize(
    ("text", "widths"),
    [
        ("[20]*3", (20, 20, 20)),
        (" 2 * [8, 4] ", (8, 4, 8, 4)),
        ("[40] + [20]*2", (40, 20, 20)),
        ("(64,)", (64,)),
        ("1e+2 30", (100, 30)),
    ],
)
def test_widths_as_people_type_them(text, widths):
    assert tanhbound.bound(widths=text, method="narrow").widths == widths


@pytest.mark.parametrize("options", ["", "--d 3 --lipschitz 1", "--d 10 --digits 12", "--f exp(x)*sin(y)"])
def test_tables_show_parameters_within_80_columns(run, options):
    table, answer = (run(f"size --eps 1e-3 {options} {form}") for form in ("", "--json"))
    assert max(map(len, table.out.splitlines())) <= 80
    assert all(
        row["source"].split()[0] in table.out or row["method"] in row["source"] for row in answer.json["results"]
    )
    assert all(str(row["parameters"]) in table.out for row in answer.json["results"] if len(str(row["parameters"])) < 9)


def test_results_are_true_only_if_they_succeed_and_they_pickle():
    failing_check = {"property": "bound-vs-N", "k": 6, "s": 7, "N": "2..3", "delta": 0.1, "a": 6, "d": 1}
    results = [
        (tanhbound.size("1e-3", f="exp(x)*sin(x)"), True),
        (tanhbound.size("1e-6", max_width=4), False),
        (tanhbound.size("1e-3", lipschitz=1, k=1), False),
        (tanhbound.check(property="width-vs-eps", d=1, k=0, a=1), True),
        (tanhbound.check(**failing_check), False),
        (tanhbound.build("1e-2", method="stacked"), True),
        (tanhbound.build("1e-2", timeout="1e-9"), False),
    ]
    for result, truth in results:
        copy = pickle.loads(pickle.dumps(result))
        assert bool(result) is bool(copy) is truth and repr(copy) == repr(result) and len(repr(result)) < 300
