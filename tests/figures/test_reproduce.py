import math
from pathlib import Path

import pytest


def rows(run, name, options=""):
    found = run(f"reproduce {name} {options} --json --plot figure.png").json["rows"]
    assert Path("figure.png").read_bytes().startswith(b"\x89PNG")
    return found


def test_figure1_sums_to_one(run):
    assert [sum(row.values()) - row["y"] for row in rows(run, "figure1")] == pytest.approx([1] * 29, abs=1e-3)


def test_figure2_is_129_and_130(run):
    found = rows(run, "figure2")
    assert {row["a"] for row in found} == {"2*pi", "4*pi", "8*pi"}
    for row in found + rows(run, "figure2", "--a 3*pi --eps 1e-5"):
        a, orders = int(row["a"][0]) * math.pi, range(1, 100)
        deep = min(
            max(3 * math.ceil(s / 2) + n - 1, 6 * n)
            for s in orders
            for n in range(2, 30)
            if (1.5 * a / n) ** s / math.factorial(s) < row["eps"]
        )
        shallow = min(3 * math.ceil(s / 2) for s in orders if (a / 2) ** s / math.factorial(s) < row["eps"])
        assert (row["deep"], row["shallow"]) == (deep, shallow) and row["narrow"] < shallow


def test_figure3_rises_with_s_and_falls_with_n(run):
    found = rows(run, "figure3")
    assert [row["N=32"] for row in found] == sorted(row["N=32"] for row in found)
    assert all(row["N=2"] > row["N=8"] > row["N=32"] for row in found)


def test_table1_trains_small_weights_where_the_construction_needs_large_ones(run):
    found = rows(run, "table1")
    assert found == rows(run, "table1", "--seed 0")
    assert all(row["our_mse"] < 5e-3 and row["our_weight"] < 10 for row in found) and found[-1]["built_weight"] > 1e9


def test_table2_is_labelled_as_orders_of_growth(run):
    assert rows(run, "table2", "--d 2")[2]["Corollary 5.6"] == pytest.approx(1e-30, rel=1e-9, abs=0)
    assert "order of growth" in run("reproduce table2").out
