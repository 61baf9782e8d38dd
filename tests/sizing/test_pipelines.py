"""`sweep` and `check`."""

import csv
import io
import json
import shutil
import signal
import subprocess
import sys
from fractions import Fraction
from itertools import islice

import pytest

import tanhbound
from tanhbound.proofs.theorems.narrow import Narrow
from tanhbound.proofs.theorems.shallow import Shallow
from tanhbound.sizing.monotonicity import PROPERTIES

COMMAND = [sys.executable, "-m", "tanhbound"]
REQUESTS = '{"eps": "1e-6", "d": 2}\n{"eps": 1e-700}\n{"eps": 0.01, "f": "abs(x-c)", "let": {"c": 0.3}}\n'


@pytest.mark.parametrize("eps", ["1e-1..1e-9", "1e-30..1e-1", "1e-3,1e-200,0.5"])
def test_each_row_is_what_size_gives(run, eps):
    rows = run(f"sweep --eps {eps} --points 6 --d 2,1 --k 0..1 --json").lines
    assert [(row["problem"]["d"], row["problem"]["k"]) for row in rows][:: len(rows) // 4] == [
        (2, 0),
        (2, 1),
        (1, 0),
        (1, 1),
    ]
    for row in rows:
        assert row == run("size --json --eps {eps} --d {d} --k {k}".format(**row["problem"])).json


def test_ranges_keep_their_ends_and_order(run):
    assert [row["problem"]["eps"] for row in run("sweep --eps 1e-3..1e-1,0.5 --json").lines] == [0.001, 0.01, 0.1, 0.5]
    assert [row.problem.target.label for row in tanhbound.sweep(0.1, a="3..1,pi")] == [
        "a = 3",
        "a = 2",
        "a = 1",
        "a = pi",
    ]
    assert [float(row.problem.target.frequency) for row in tanhbound.sweep(0.1, a="0.5..1.5", points=3)] == [
        0.5,
        1,
        1.5,
    ]
    endless = tanhbound.sweep("1e-1..1e-12", points=10**6, d="1..256", k="0..32")
    assert len(endless) == 10**6 * 256 * 33 and len({row.eps.text for row in islice(endless, 5)}) == 5


def test_csv_and_table(run):
    rows = list(csv.DictReader(io.StringIO(run("sweep --eps 1e-6 --csv").out)))
    assert [(row["method"], row["widths"], row["best"]) for row in rows] == [
        ("deep", "27 24", "false"),
        ("shallow", "27", "false"),
        ("narrow", "6", "false"),
        ("stacked", "4 5", "true"),
    ]
    hostile = run("sweep --from - --csv", '{"eps": 0.1, "f": "-x+1"}\n{"eps": "=1+1"}\n{"@x": 1}').out
    assert not any(cell.startswith(("=", "+", "-", "@")) for row in csv.reader(io.StringIO(hostile)) for cell in row)
    for target in ("--a 3", "--lipschitz 1"):
        assert max(map(len, run(f"sweep --eps 1e-1..1e-40 --points 4 --d 1,3 {target}").out.splitlines())) <= 80


@pytest.mark.parametrize(
    "saved",
    [
        b"\xef\xbb\xbf" + REQUESTS.encode(),
        REQUESTS.replace("\n", "\r\n\r\n").encode(),
        REQUESTS.replace("\n", "\r").encode(),
        REQUESTS.replace('"eps"', '"EPS"').replace('"d"', '"--d"').strip().encode(),
    ],
)
def test_batches_as_people_save_them(run, tmp_path, saved):
    (tmp_path / "mes requêtes.JSONL").write_bytes(saved)
    clean = run("sweep --from - --json", REQUESTS)
    assert clean.lines[1]["problem"]["eps"] == "1e-700"
    assert run(["sweep", "--from", "mes requêtes.JSONL", "--json"]) == run("sweep --from - --json", saved) == clean


def test_a_bad_line_reports_itself_and_the_rest_go_on(run):
    bad = [
        b"{",
        b"[1]",
        b'{"eps": NaN}',
        b'{"epsilon": 1}',
        b'{"eps": 1, "Eps": 2}',
        b'{"eps": [1]}',
        b'{"lipschitz": null, "eps": 1}',
        b"\xff\xfe{\0",
        b"[" * 10**5,
    ]
    outcome = run("sweep --from - --json --a 3", b"\n".join([*bad, b"", b'{"eps": 0.1, "lipschitz": 1}']))
    assert outcome.status == 2 and [row.get("line") for row in outcome.lines] == [*range(1, 10), None]
    assert "UTF-16" in outcome.lines[7]["error"] and outcome.lines[9]["problem"]["target"]["class"] == "lipschitz"


@pytest.mark.parametrize("form", [["--json"], ["--csv"], []])
@pytest.mark.parametrize("ending", ["pipe", "interrupt"])
def test_rows_stream_and_the_end_is_quiet(form, ending):
    command = [*COMMAND, "sweep", "--eps", "1e-1..1e-12", "--points", "1000000", *form]
    with subprocess.Popen(
        command,
        stdout=subprocess.PIPE,
        stderr=subprocess.PIPE,
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
    ) as process:
        assert all(process.stdout.readline() for _ in range(6))
        if ending == "pipe":
            process.stdout.close()
        else:
            process.send_signal(signal.SIGINT)
            process.stdout.read()
        assert (process.wait(20), process.stderr.read()) == (0 if ending == "pipe" else 130, b"")


def test_values_beyond_a_double_do_not_become_a_false_guarantee(run):
    out = run("sweep --eps 1e-400,1e400 --d 200 --json").out
    tiny = json.loads(out.splitlines()[0])["best"]
    assert 0 < Fraction(tiny["error_bound"]) <= Fraction(1, 10**400) and int(tiny["width"]) > 2**53
    if not shutil.which("jq"):
        pytest.skip("jq is not installed")

    def jq(program, text):
        return subprocess.run(
            ["jq", "-c", program], input=text, text=True, capture_output=True, check=False
        ).stdout.split()

    assert json.loads(jq(".best.error_bound", out)[0]) == tiny["error_bound"]
    assert jq(".best.error_bound < 1e-500 or .best.width < 100", out)[0] == "false"
    assert "true" not in jq(".best.error_bound < 1e-6", run("size --f sqrt(x) --eps 1e-6 --json").out)


@pytest.mark.parametrize(("name", "start"), [("a.png", b"\x89PNG"), ("a.SVG", b"<?xml"), ("a.pdf", b"%PDF")])
def test_plots(run, tmp_path, name, start):
    assert run(f"sweep --eps 1e-1..1e-900 --points 4 --d 1,200 --plot {name}").status == 0
    assert (tmp_path / name).read_bytes().startswith(start)


def test_the_default_grid_holds(run):
    outcome = run("check --json")
    assert outcome.status == 0 and outcome.json["ok"]
    assert [each["name"] for each in outcome.json["properties"] if each["cases"] > 500] == list(PROPERTIES)


def test_the_hump_of_74_is_found_and_named(run):
    outcome = run("check --property bound-vs-N --k 6 --s 7 --N 2..50 --delta 0.1 --a 2*pi --json")
    found = outcome.json["properties"][0]["counterexample"]
    assert outcome.status == 1 and (found["before"]["N"], found["after"]["N"], found["hump"]) == (2, 3, True)
    peak = found["falls_from"]
    bounds = [
        float(tanhbound.bound(N=cells, s=7, k=6, delta="0.1", method="deep").best.error_bound)
        for cells in (peak - 1, peak, peak + 1)
    ]
    assert peak > 100 and bounds[0] < bounds[1] > bounds[2]


def test_check_catches_a_wrong_width(run, monkeypatch):
    true_widths = Narrow.widths
    monkeypatch.setattr(Narrow, "widths", lambda self, cells, s: (1,) if s == 12 else true_widths(self, cells, s))
    outcome = run("check --property width-vs-eps --d 1 --k 0")
    assert outcome.status == 1 and "narrow: the width falls" in outcome.out


def test_check_sees_a_rise_far_below_a_doubles_resolution(monkeypatch):
    def flat(slope):
        monkeypatch.setattr(
            Shallow, "_estimate", lambda self, cells, s: self.with_slack(self.seminorm(1) * (1 + slope * s))
        )
        return tanhbound.check(property="bound-vs-s", method="shallow", s="3..6", a="pi", d=1, k=0).properties[0]

    assert flat(Fraction(1, 10**200)).counterexample and flat(Fraction(-1, 10**200)).ok
    assert flat(0).undecided == 3 and not flat(0).ok


def test_exact_ties_are_not_violations(run):
    assert run("check --property bound-vs-s --analytic 1,1/2 --d 1 --k 0 --s 1..40 --method shallow").status == 0
