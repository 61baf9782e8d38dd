"""`size` and `bound`, against the reference table and against brute force in plain floats."""

import functools
import math
import random
from fractions import Fraction
from itertools import pairwise

import numpy as np
import pytest

import tanhbound
from tanhbound.sizing.methods import METHODS

R = [0, 0, 0.658479, 1.146216]


def widths_of(comparison):
    return {row.method: row.width for row in comparison.results}


@pytest.mark.parametrize(
    ("d", "k", "a", "eps", "expected"),
    [
        (1, 0, "2*pi", "1e-2", (20, 18, 4, 3)),
        (1, 0, "2*pi", "1e-6", (27, 27, 6, 5)),
        (1, 0, "8*pi", "1e-6", (42, 66, 14, 7)),
        (1, 0, "2*pi", "1e-1000", (575, 828, 243, 31)),
        (1, 2, "2*pi", "1e-6", (41, 33, 8, 5)),
        (2, 0, "2*pi", "1e-6", (3276, 15876, 90, 21)),
        (3, 0, "pi", "1e-3", (39375, 26163, 203, 38)),
    ],
)
def test_reference_table(d, k, a, eps, expected):
    assert tuple(widths_of(tanhbound.size(eps, d=d, k=k, a=a, delta="0.1" if k else None)).values()) == expected


def test_the_headline_command(run):
    answer = run("size --d 1 --eps 1e-6 --json").json
    assert [(row["method"], row.get("N"), row["s"], row["widths"]) for row in answer["results"]] == [
        ("deep", 4, 15, [27, 24]),
        ("shallow", None, 17, [27]),
        ("narrow", None, 12, [6]),
        ("stacked", None, 12, [4, 5]),
    ]
    assert answer["best"]["method"] == "stacked" and answer["best"]["steps"] == [4]
    table = " ".join(run("size --d 1 --eps 1e-6").out.split())
    assert all(
        words in table for words in ("a = 2*pi (assumed", "Theorem 5.1", "--dtype float64", "need more than float64")
    )


class Brute:
    """Every bound, written from the papers in logarithms."""

    def __init__(self, seed):
        rng = random.Random(seed)
        self.d, self.k = rng.choice([1, 1, 1, 2, 3]), rng.choice([0, 0, 1, 2, 3])
        self.sides = [rng.choice([1, 1, 0.5, 1.5]) for _ in range(self.d)]
        self.delta, self.eps = rng.choice([None, 0.1, 0.7]), rng.choice([2, 5]) * 10.0 ** rng.randint(-14, 2)
        self.options = {"k": self.k, "delta": self.delta, "domain": [(0, side) for side in self.sides]}
        self.support, kind = None, rng.choice(["a", "analytic", "seminorm"])
        if kind == "a":
            a = rng.choice([0.3, 2, 7, 19])
            self.options["a"], self.log_b = a, {s: s * math.log(a) for s in range(260)}
        elif kind == "analytic":
            q, r = rng.choice([1e-9, 1, 50]), rng.choice([0.3, 1.1, 4])
            self.options["analytic"] = (q, r)
            self.log_b = {s: math.log(q) - s * math.log(r) + math.lgamma(s + 1) for s in range(260)}
        else:
            bounds = {s: rng.choice([0.2, 3, 900]) for s in [*range(self.k + 1), *rng.sample(range(6, 22), 3)]}
            self.options["seminorm"], self.log_b = bounds, {s: math.log(each) for s, each in bounds.items()}
            if rng.random() < 0.5:
                self.support = (Fraction(rng.randint(0, 4), 10), Fraction(rng.randint(5, 10), 10))
                self.options["support"] = [tuple(Fraction(side) * end for end in self.support) for side in self.sides]
        self.orders = [s for s in sorted(self.log_b) if s > self.k]

    def widths(self, method, cells, s):
        d = self.d
        monomials = 3 * math.ceil(s / 2) * (1 if d == 1 else math.comb(s - 1 + d, d))
        if method == "narrow":
            odd = sum(math.comb(j + d - 1, j) for j in range(1, s + 1, 2))
            return (max(1, min(odd, math.comb(s - 1 + d, d) - 1)),)
        if method == "shallow":
            return (monomials,)
        along = (
            sum(self.support[0] < Fraction(2 * j + 1, 2 * cells) < self.support[1] for j in range(cells))
            if self.support
            else cells
        )
        return monomials + d * (cells - 1), (
            6 if d == 1 else 3 * math.ceil((d + 2) / 2) * math.comb(2 * d + 1, d)
        ) * along**d

    def cell_logs(self, method, cells, s):
        d, k, longest, low = self.d, self.k, max(self.sides), method == "sobolev"
        radius = 5 * d * d if low else 1.5 * d
        log_c = max((s - m) * math.log(radius) - math.lgamma(s - m + 1 - low) for m in range(k + 1))
        log_c += self.log_b[s] + s * math.log(longest) + low * math.log(math.pi**0.25 * s**0.5)
        if k == 0:
            return log_c - s * np.log(cells) + math.log1p(self.delta or 0)
        norm = max(0, *(self.log_b[j] + j * math.log(longest) for j in range(k + 1)))
        deltas = np.array([self.delta]) if self.delta else np.geomspace(1e-4, 0.83, 200)
        log_beta = math.log(k**3 * 2**d * d**0.5) + norm / 2 - min(0, log_c / 2) - np.log(deltas)
        growth = np.maximum(R[k], log_beta + (s + d + 2) * np.log(cells)[:, None])
        factor = 3**d * (2 * k + 2) ** (3 * k) * max(1, 1 / min(self.sides)) ** k
        return (np.log1p(deltas) + k * np.log(growth)).min(axis=1) + math.log(factor) + log_c - (s - k) * np.log(cells)

    @functools.cached_property
    def chebyshev_logs(self):
        factors = [
            [0, *(math.log(2) + j * math.log(side / 4) - math.lgamma(j + 1) for j in range(1, 260))]
            for side in self.sides
        ]
        return functools.reduce(
            lambda a, b: [np.logaddexp.reduce(np.add(a[: n + 1], b[n::-1])) for n in range(260)], factors
        )

    def polynomial_log(self, method, s):
        k, side, logs = self.k, self.sides[0], [math.inf]
        integrated = max(j * math.log(side / 2) - math.lgamma(j + 1) for j in range(k + 1))
        if s in self.orders:
            logs.append(
                self.log_b[s]
                + max((s - m) * math.log(sum(self.sides) / 2) - math.lgamma(s - m + 1) for m in range(k + 1))
            )
            if method == "narrow" and (k == 0 or self.d == 1):
                logs.append(self.log_b[s] + self.chebyshev_logs[s - k] + integrated)
        for r in self.orders if method == "narrow" and self.d == 1 else ():
            if r <= s:
                gain = (r - k) * math.log(math.pi * side / 4) + math.lgamma(s - r + 1) - math.lgamma(s - k + 1)
                logs.append(self.log_b[r] + gain + integrated)
        if method != "narrow":
            return min(logs) + math.log1p(self.delta or 0)
        logs += self.tensor_logs((s - 1) // self.d) if self.d > 1 and k == 0 else []
        return min((min(logs) if s > k else math.inf) + math.log1p(self.delta or 0), self.constant_log())

    def constant_log(self):
        values = min(self.log_b[0], self.log_b.get(1, math.inf) + math.log(sum(self.sides) / 2))
        return max([values, *(self.log_b[j] for j in range(1, self.k + 1))]) - 1e-9  # A tie passes.

    def tensor_logs(self, n):
        """Jackson's two bounds in several variables."""
        logs = [self.log_b.get(1, math.inf) + math.log(sum(self.sides) * math.sin(math.pi / (2 * n + 4)))]
        lebesgue, sides = 1 + 2 / math.pi * math.log(n + 1), sorted(self.sides, reverse=True)
        for r in (r for r in self.orders if r <= n + 1 and n):
            along = sum(lebesgue**i * (math.pi * side / 4) ** r for i, side in enumerate(sides))
            logs.append(self.log_b[r] + math.log((1 + lebesgue) * along) + math.lgamma(n + 2 - r) - math.lgamma(n + 2))
        return logs

    def every(self, method):
        """(log of the bound, N, s) for all the sizes that are looked at, as arrays over N."""
        if method in ("shallow", "narrow"):
            return [(np.array([self.polynomial_log(method, s)]), [None], s) for s in range(1, 260)]
        first = math.floor(5 * self.d**2 if method == "sobolev" else 1.5 * self.d) + 1
        cells = np.arange(first, first + 150)
        return [(self.cell_logs(method, cells, s), cells.tolist(), s) for s in self.orders]


def rank(d, widths, s):
    sizes = [d, *widths, 1]
    return max(widths), sum((m + 1) * n for m, n in pairwise(sizes)), s


@pytest.mark.parametrize("seed", range(70))
def test_size_agrees_with_brute_force(seed):
    brute = Brute(seed)
    for method in ("deep", "sobolev", "shallow", "narrow"):
        found, ranks = tanhbound.size(brute.eps, method=method, **brute.options).results, []
        for logs, cells, s in brute.every(method):
            passing = np.flatnonzero(logs < math.log(brute.eps))[: 25 if brute.support else 1]
            ranks += [rank(brute.d, brute.widths(method, cells[place], s), s) for place in passing]
        if found and found[0].s < 260 and (found[0].N or 0) < 150:
            row = found[0]
            assert (row.width, row.parameters, row.s) == min(ranks)
            assert row.error_bound.certainly_at_most(Fraction(str(brute.eps)))
        else:
            assert not ranks or (found and (found[0].width, found[0].parameters, found[0].s) <= min(ranks))


@pytest.mark.parametrize("seed", range(100, 130))
def test_bound_within_widths_agrees_with_brute_force(seed):
    brute, rng = Brute(seed), random.Random(seed)
    brute.delta = brute.options["delta"] = 0.1
    room = [rng.randint(3, 120) * 40 ** (brute.d - 1) for _ in range(2)]
    for method in ("deep", "shallow", "narrow"):
        caps = room if method == "deep" else [max(room)]
        sizes = (
            (log, cell, s)
            for logs, cells, s in brute.every(method)
            for log, cell in zip(logs[:70], cells, strict=False)
        )
        fitting = (
            log
            for log, cell, s in sorted(sizes, key=lambda each: each[0])
            if all(map(int.__le__, brute.widths(method, cell, s), caps))
        )
        best, found = next(fitting, math.inf), tanhbound.bound(widths=room, method=method, **brute.options).results
        if found and found[0].s < 260 and (found[0].N or 0) < 70:
            assert found[0].error_bound.log_estimate() == pytest.approx(best, abs=1e-6)
        else:
            assert found[0].error_bound.log_estimate() < best if found else best == math.inf


def test_a_bound_that_rises_first_is_met_before_its_hump():
    options = {"k": 6, "seminorm": dict.fromkeys(range(8), 1), "delta": "0.1", "method": "deep"}
    at = [tanhbound.bound(N=cells, s=7, **options).best.error_bound for cells in (2, 3)]
    assert at[0].certainly_below(at[1])
    assert tanhbound.size(float(at[0]) * 1.01, **options).best.N == 2
    assert tanhbound.size(float(at[0]) * 0.99, **options).best.N > 100


@pytest.mark.parametrize("places", [2, 40, 10_000])
def test_exact_ties_and_huge_counts(places):
    cells = {row.method: row.N for row in tanhbound.size(f"1e-{places}", lipschitz=1).results}
    assert cells["lipschitz"] == 7 * 10**places
    assert cells["spline"] == 10**places // 2 + 1  # With no δ given, the bound must be strictly below.
    assert cells["deep"] == 15 * 10 ** (places - 1) + 1


@pytest.mark.parametrize("k", [0, 1])
def test_a_huge_count_is_the_least(k):
    options = {"seminorm": {0: 1, 1: 1, 3: "pi"}, "k": k, "method": "deep", "delta": "0.1"}
    cells = tanhbound.size("1e-600", **options).best.N
    signs = [
        tanhbound.bound(N=each, s=3, **options).best.error_bound.compare(Fraction(1, 10**600), 4000)
        for each in (cells - 1, cells)
    ]
    assert signs == [1, -1]


@pytest.mark.parametrize("name", [name for name in METHODS if name not in ("composed", "stable")])
def test_every_method_keeps_the_contract(name):
    options = {"seminorm": {1: 3, 12: 500}, "method": name, "domain": "-1:1"}
    row = tanhbound.size("1e-3", **options).best
    assert row.delta.certainly_above(0) and row.delta.certainly_below(Fraction(5, 6))
    again = tanhbound.bound(N=row.N or 1, s=row.s, delta=row.delta.exact(), **options).best
    assert again.widths == row.widths and again.error_bound.certainly_at_most(Fraction(1, 1000))
    assert tanhbound.bound(widths=row.widths, delta=row.delta.exact(), **options).best.error_bound.certainly_at_most(
        Fraction(1, 1000)
    )
    assert tanhbound.size("1e-3", lipschitz=0, method=name).best.error_bound.certainly_above(0)


def test_deeper_networks_inherit_only_through_wide_enough_layers():
    def applies(widths, method):
        return bool(tanhbound.bound(widths=widths, d=2, depth=4, method=method).results)

    assert tanhbound.bound(widths="2,90,1", d=2, depth=3, method="narrow").best.width == 90
    assert tanhbound.bound(widths="1,90", d=2).best.width == 1
    assert applies("9,9,960", "deep") and applies("2,9,960,1", "deep")
    assert not applies("9,8,960", "deep") and not applies("1,9,960", "deep") and not applies("960,9", "deep")
    assert "at least 9, 960" in tanhbound.bound(widths=5, d=2).skipped[0].reason


def test_methods_that_cannot_apply_say_why(run):
    outcome = run("size --lipschitz 1 --k 1 --eps 0.1 --json")
    assert outcome.status == 1 and outcome.json["best"] is False and len(outcome.json["skipped"]) == 7
    reasons = dict(tanhbound.size("1e-3", seminorm="4=1", k=1, d=2, method="deep,spline").skipped)
    assert "orders 0 to 1" in reasons["deep"] and "d = 1" in reasons["spline"]
    assert "--N of at least 2" in tanhbound.bound(N=1, s=3).skipped[0].reason


def test_support_counts_active_cells(run):
    assert run("bound --N 32 --s 2 --seminorm 2=1 --support 1/4:1/2 --method deep --json").json["best"]["widths"] == [
        34,
        48,
    ]
    assert tanhbound.bound(N=32, s=1, lipschitz=1, domain="2:6", support="3:4", method="spline").best.width == 9
    assert "zero network" in run("bound --N 4 --s 1 --lipschitz 1 --support 0.26:0.27").out
    assert run("size --eps 0.1 --a 3 --support 0.2:0.4").status == 2
    assert run("size --eps 0.1 --a 3 --support -1:2").status == 0


def test_max_width_is_a_gate(run):
    assert [run(f"size --eps 1e-6 --max-width {width} --json").status for width in (5, 4)] == [0, 1]
