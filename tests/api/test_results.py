"""Figures in Python, calls from threads, and how the command line ends."""

import copy
import math
import os
import pickle
import random
import sys
from concurrent.futures import ThreadPoolExecutor
from decimal import Decimal
from fractions import Fraction
from pathlib import Path
from types import SimpleNamespace

import click.core
import pytest
from click.testing import CliRunner
from flint import ctx

import tanhbound
from tanhbound.api.entry import entry
from tanhbound.arithmetic import turns
from tanhbound.arithmetic.balls import precision
from tanhbound.arithmetic.real import PI, factorial, real
from tanhbound.cli.main import main
from tanhbound.problem.reading.numbers import read_number


@pytest.mark.parametrize(
    ("value", "spec", "down", "up"),
    [
        (PI / 10**4, ".2e", "3.14e-04", "3.15e-04"),
        (-PI, ".2f", "-3.15", "-3.14"),
        (PI, "", "3.14159", "3.1416"),
        (PI, ">8.3g", "    3.14", "    3.15"),
        (PI, ".3", "3.14", "3.15"),
        (PI / 10, ".1%", "31.4%", "31.5%"),
        (PI * 10**6, "+,.0f", "+3,141,592", "+3,141,593"),
        (PI, ".20f", "3.14159265358979323846", "3.14159265358979323847"),
        (PI / 10**700, ".2E", "3.14E-700", "3.15E-700"),
        (PI / 10**700, ".3f", "0.000", "0.001"),
        (PI * real(10) ** 10**20, ".1e", f"3.1e{10**20}", f"3.2e{10**20}"),
        (real(Fraction(1, 10)), ".2e", "1.00e-01", "1.00e-01"),
        (real(Fraction(9999, 1000)), ".1e", "9.9e+00", "1.0e+01"),
        (real(0), ".1e", "0.0e+00", "0.0e+00"),
    ],
    ids=range(14),
)
def test_formats_round_outward(value, spec, down, up):
    assert (format(value.as_lower_bound(), spec), format(value, spec)) == (down, up)


def test_no_format_and_no_float_crosses_the_value():
    rng = random.Random(0)
    for _ in range(500):
        exact = Fraction(rng.randint(-(10**20), 10**20), rng.randint(1, 10**20)) * Fraction(10) ** rng.randint(
            -330, 330
        )
        spec = rng.choice(["", f".{rng.randint(0, 20)}"]) + rng.choice(["e", "f", "g", ""])
        lower, upper = real(exact).as_lower_bound(), real(exact)
        assert Fraction(Decimal(format(lower, spec))) <= exact <= Fraction(Decimal(format(upper, spec)))
        assert float(lower) <= exact <= float(upper)


def test_figures_print_briefly():
    assert [repr(PI), repr(PI.as_lower_bound()), str(PI / 10**700)] == [
        "Real(at most 3.1416)",
        "Real(at least 3.14159)",
        "3.1416e-700",
    ]
    number = read_number("2pi", "--a")
    assert [repr(number), f"{number}", f"{number:>5}", f"{number:.2f}"] == ["Number('2*pi')", "2*pi", " 2*pi", "6.28"]
    assert float(number) == 2 * math.pi


@pytest.mark.parametrize("clone", [copy.deepcopy, lambda value: pickle.loads(pickle.dumps(value))])
def test_figures_pickle(clone):
    number = read_number("atan(2) + sum(1/n^1.5, n, 1, 5)", "--a")
    for value in (PI.ln() / factorial(300), PI.as_lower_bound(), number.value):
        assert (format(clone(value), ".900e"), float(clone(value))) == (format(value, ".900e"), float(value))
    assert clone(real(1) / 3).exact() == Fraction(1, 3)
    assert clone(number).node is number.node
    assert clone(tanhbound.size) is tanhbound.size


def widths(text):
    lazy = [*tanhbound.sweep("1e-2,1e-4", f=text, method="narrow"), tanhbound.size("1e-3", f=text, method="narrow")]
    return [(row.best.widths, f"{row.best.error_bound:.12e}", row.problem.target.text) for row in lazy]


def test_threads_get_the_answers_of_one():
    texts = [f"sin({scale}x)/(2+x)" for scale in range(1, 5)]
    before, interval = (ctx.prec, ctx.cap), sys.getswitchinterval()
    sys.setswitchinterval(1e-5)
    try:
        with ThreadPoolExecutor(4) as pool:
            together = list(pool.map(widths, texts))
    finally:
        sys.setswitchinterval(interval)
    assert together == list(map(widths, texts)) and (ctx.prec, ctx.cap) == before


def is_free(lock):
    def attempt():
        taken = lock.acquire(blocking=False)
        if taken:
            lock.release()
        return taken

    with ThreadPoolExecutor(1) as pool:
        return pool.submit(attempt).result()


def test_arbs_precision_is_one_threads_at_a_time():
    with precision(200):
        assert not is_free(turns.turn())
    assert is_free(turns.turn())


def test_a_call_starts_only_once_it_has_its_turn():
    """Each call works out its deadline as it starts, so waiting takes nothing from its timeout."""
    assert entry(lambda: is_free(turns.turn()))() is False


def test_a_lazy_property_takes_the_turn_before_any_other_lock():
    class Lazy:
        @turns.cached_in_turn
        def free(self):
            return is_free(turns.turn())

    assert Lazy().free is False


@pytest.mark.parametrize(
    "error",
    [ZeroDivisionError("x " * 500), MemoryError(), RecursionError(), EOFError()],
    ids=lambda error: type(error).__name__,
)
def test_a_crash_is_no_verdict(monkeypatch, error):
    def crash(**options):
        raise error

    monkeypatch.setattr(tanhbound, "size", crash)
    result = CliRunner(env={"TANHBOUND_TRACEBACK": None}).invoke(main, ["size", "--eps", "0.1", "--json"])
    assert (result.exit_code, result.stdout) == (70, "")
    assert type(error).__name__ in result.stderr and "Traceback" not in result.stderr and len(result.stderr) < 400


def test_windows_does_not_take_a_formula_for_a_file_pattern(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    Path("x+x").touch()
    monkeypatch.setattr(click.core, "os", SimpleNamespace(**{**vars(os), "name": "nt"}))
    monkeypatch.setattr(
        sys, "argv", ["tanhbound", "size", "--f", "x*x", "--eps", "0.1", "--method", "narrow", "--json"]
    )
    with pytest.raises(SystemExit):
        main(prog_name="tanhbound")
    assert '"f": "x*x"' in capsys.readouterr().out
