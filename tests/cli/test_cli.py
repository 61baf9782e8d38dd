"""What every command owes its user: help, clean streams, plain text, and quick refusals."""

import json
import os
import pty
import re
import resource
import subprocess
import sys
from pathlib import Path

import click
import pytest

import tanhbound
from tanhbound.cli.help import UNGROUPED
from tanhbound.cli.main import COMMANDS, main

COMMAND = [sys.executable, "-m", "tanhbound"]


@pytest.mark.parametrize("command", ["", *COMMANDS])
def test_help_has_an_example_and_every_command_is_a_function(run, command):
    outcome = run(f"{command} --help")
    assert f"  tanhbound {command}" in outcome.out.partition("Example")[2]
    assert not command or getattr(tanhbound, command).__doc__


@pytest.mark.parametrize("command", COMMANDS)
def test_help_has_each_option_once_in_a_group_and_the_common_ones_first(run, command):
    out = run(f"{command} --help").out
    groups = out[out.index("Common options:") :]
    shown = re.findall(r"^  (?:-\w, )?(--[\w-]+)", groups, re.MULTILINE)
    options = [each for each in main.get_command(None, command).params if isinstance(each, click.Option)]
    assert sorted(shown) == sorted(["--help", *(max(each.opts, key=len) for each in options)])
    common = groups.partition("\n\n")[0]
    assert "--json" in common and all(each.opts[0] in common for each in options if each.required)
    assert UNGROUPED not in out and max(map(len, out.splitlines())) <= 80


def test_version_and_completion(run, monkeypatch):
    assert tanhbound.__version__ in run("--version").out
    for name, value in {
        "_TANHBOUND_COMPLETE": "bash_complete",
        "COMP_WORDS": "tanhbound size --method s",
        "COMP_CWORD": "3",
    }.items():
        monkeypatch.setenv(name, value)
    assert run("").out.split() == ["plain,sobolev", "plain,shallow", "plain,stacked", "plain,spline", "plain,stable"]


def test_the_calculator_loads_no_heavy_library():
    script = (
        "import sys, atexit; atexit.register(lambda: print(*sys.modules)); from tanhbound.cli.main import main; main()"
    )
    out = subprocess.run(
        [sys.executable, "-c", script, "size", "--eps", "1e-6", "--json"], capture_output=True, text=True, check=True
    ).stdout
    assert "mpmath" in out.split() and not {"rich", "numpy", "flint", "onnx", "matplotlib"} & set(out.split())
    assert not {"tanhbound.cli.help", "tanhbound.cli.mismatches"} & set(out.split())


@pytest.mark.parametrize(
    "command",
    [
        "size --eps 1e-6",
        "size --eps 1e-6 --d 100",
        "size --eps 1e-9 --lipschitz 1",
        "bound --widths 64,64",
        "check --d 1 --k 6 --s 7 --N 2..5",
        "build --eps 1e-2",
        "fit --f x --eps 1e-2",
        "reproduce figure1",
        "reproduce table2",
        "reproduce table1",
    ],
)
def test_tables_fit_80_columns_with_nothing_cut(run, command):
    out = run(command).out
    assert max(map(len, out.splitlines())) <= 80 and "…" not in out and "\x1b" not in out


def test_a_target_with_no_method_is_described_once_and_sent_to_fit(run):
    out = " ".join(run("size --eps 0.01 --f sqrt(x)").out.split())
    assert out.count("slope is unbounded") == 1 and "tanhbound fit" in out


def test_a_sweep_says_once_why_its_rows_have_no_method(run):
    assert run("sweep --eps 0.1,0.01 --lipschitz 1 --k 1 --method narrow").out.count("Skipped narrow") == 1
    assert "Skipped" not in run("sweep --eps 0.1,0.01 --lipschitz 1").out


def test_users_text_is_not_markup(run):
    assert "[bold]n[red].json" in run("build --eps 1e-2 -o [bold]n[red].json").out
    assert "\x1b" not in run(["size", "--eps", "1", "--f", "x\x1b[2J"]).err


@pytest.mark.parametrize(
    ("command", "module", "extra"),
    [("sweep --eps 0.1 --plot a.png", "matplotlib", "plot"), ("fit --f x --eps 0.1 -o a.onnx", "onnx", "onnx")],
)
def test_a_missing_extra_says_how_to_install_it(run, monkeypatch, command, module, extra):
    monkeypatch.setitem(sys.modules, module, None)
    outcome = run(command)
    assert outcome.status == 2 and f'pip install ".[{extra}]"' in outcome.err and not outcome.out


@pytest.mark.parametrize("command", ["sweep --eps 1e-1..1e-9", "fit --f x --eps 1e-3"])
def test_progress_shows_on_a_terminal_and_stdout_stays_json(command):
    screen, terminal = pty.openpty()
    done = subprocess.run(
        [*COMMAND, *command.split(), "--json"],
        stdout=subprocess.PIPE,
        stderr=terminal,
        env=os.environ | {"TERM": "xterm"},
        check=True,
    )
    os.close(terminal)
    assert b"ing " in os.read(screen, 4096) and json.loads(done.stdout.splitlines()[-1])["schema"] == 1
    os.close(screen)


@pytest.mark.parametrize(
    ("command", "named"),
    [
        *(
            (f"size --eps {eps}", "--eps")
            for eps in (
                "0",
                "-1",
                "nan",
                "inf",
                "1e-999999999",
                "9^9^9^9",
                "0,01",
                "1/0",
                "pi-pi",
                "exp(exp(99))",
                "''",
            )
        ),
        ("size --eps 0.1 --delta 2", "5/6"),
        ("size --eps 0.1 --a 2 --lipschitz 1", "keep one"),
        ("size --eps 0.1 --d 1.5", "--d"),
        ("size --eps 0.1 --domain 1:0", "--domain"),
        ("size --eps 0.1 --domain 0:1 --domain 0:1 --d 3", "--d"),
        ("size --eps 0.1 --seminorm 3", "3=10"),
        ("size --eps 0.1 --analytic 1", "Q,R"),
        ("size --eps 0.1 --method wide", "narrow"),
        ("bound --widths 3 --N 2", "either"),
        ("sweep --eps 1..2..3", "FIRST..LAST"),
        ("sweep --from missing.jsonl", "missing.jsonl"),
        ("sweep --eps 0.1 --plot no/such/folder.png", "folder"),
        ("check --property width-vs-d --d 2", "no two points"),
        ("certify missing.json", "missing.json"),
        ("size --eps 0.1 --seed 3", "fit"),
        ("size --f 'u=cos(20x)' --f 'v=sin(x)' --eps 1e-3", "given twice"),
        ("bound --f 'u=cos(20x)' --f 'v=sin(x)' --widths 4", "given twice"),
        ("build --f 'u=cos(20x)' --f 'v=sin(x)' --eps 1e-3", "given twice"),
        ("size --eps 1e-3 --eps 1", "given twice"),
        ("bound --widths [1]+[4]+[1] --f x", "--widths 4"),
        ("bound --widths 2,20,20,1 --d 2", "--widths 20,20"),
        ("size --f scipy.special.struve(x) --eps 1", "struve"),
        ("size --f x --domain -1:1 --pointwise --eps 1", "away from zero"),
        ("size --eps 0.1 --epz 3", "--eps"),
        ("size --eps 0.1 --f 1 + x", "in quotes"),
        ("size --eps 0.1 wave.toml", "--problem"),
        ("certify a.onnx b.onnx", "--against"),
        ("build --eps 0.1 --method sobolev", "narrow"),
    ],
)
def test_bad_input_exits_2_and_names_the_mend(run, command, named):
    outcome = run(command)
    assert (outcome.status, outcome.out) == (2, "") and named in outcome.err


def capped(*arguments):
    """Runs the real program within 1.5 GB and 60 CPU seconds."""

    def cap():
        resource.setrlimit(resource.RLIMIT_AS, (1500 * 2**20,) * 2)
        resource.setrlimit(resource.RLIMIT_CPU, (60, 60))

    environment = os.environ | {"OPENBLAS_NUM_THREADS": "1"}
    return subprocess.run(
        [*COMMAND, *arguments], capture_output=True, text=True, preexec_fn=cap, env=environment, check=False
    )


SIZE = ("size", "--json", "--eps", "0.1")


@pytest.mark.parametrize(
    ("command", "inside", "outside", "figure"),
    [
        ((*SIZE, "--d"), "256", "257", "256"),
        ((*SIZE, "--k"), "32", "33", "32"),
        (SIZE[:-1], "1e-10000", "9.99e-10001", "1e-10000"),
        ((*SIZE, "--a"), "1e6", "1000000.1", "1,000,000"),
        ((*SIZE, "--digits"), "1000", "1001", "1,000"),
        (("sweep", "--eps", "0.1", "--points"), "1e6", "1000001", "1,000,000"),
        ((*SIZE, "--f"), "x+0." + "1" * 9996, "x+0." + "1" * 9997, "10,000"),
        ((*SIZE, "--f"), "+".join(f"sin(x/{n})" for n in range(1, 168)), "+".join(["x"] * 502), "500"),
        ((*SIZE, "--f"), "sin(" * 100 + "x" + ")" * 100, "(" * 101 + "x" + ")" * 101, "100"),
        ((*SIZE, "--domain"), "-1e100:1e100", "0:1.1e100", "1e100"),
        (
            ("build", "--method", "deep", "--f", "abs(x-1/3)", "--timeout", "1e-9", "--eps"),
            "1/600",
            "1/610",
            "5,000,000",
        ),
    ],
    ids=lambda each: str(each)[-20:],
)
def test_each_limit_from_both_sides(command, inside, outside, figure):
    within, past = capped(*command, inside), capped(*command, outside)
    assert within.returncode in (0, 3) and not within.stderr
    assert past.returncode == 2 and figure in past.stderr and "Traceback" not in past.stderr


@pytest.mark.skipif(not Path("/dev/full").exists(), reason="needs a full device")
def test_a_full_disk_is_an_error_not_a_traceback():
    with open("/dev/full", "w") as full:
        done = subprocess.run([*COMMAND, *SIZE], stdout=full, stderr=subprocess.PIPE, text=True, check=False)
    assert done.returncode == 2 and "No space" in done.stderr and "Traceback" not in done.stderr
