"""The floor under a class, against brute force over every space and every derivative."""

import math
from decimal import Decimal
from itertools import product

import pytest
from numpy.polynomial import Chebyshev

import tanhbound
from tanhbound.proofs.theorems.floor import Floors
from tanhbound.theory.counts import least_width, parameter_count


@pytest.mark.parametrize(
    ("eps", "options", "floor"), [("1e-6", {}, (12, 4)), ("1e-10", {}, (16, 5)), ("1e-3", {"lipschitz": 1}, (319, 106))]
)
def test_known_floors(eps, options, floor):
    assert tanhbound.size(eps, depth=1, **options).floor == floor


def brute_force(bound, orders, sides, eps, most):
    peaks = [[Chebyshev.basis(degree).deriv(order)(1) for order in range(degree + 1)] for degree in range(most)]
    best = 0
    for degrees in product(range(most), repeat=len(sides)):
        if (dimension := math.prod(each + 1 for each in degrees)) <= best:
            continue
        fastest = max(each * math.pi / side for each, side in zip(degrees, sides, strict=True)) * (1 - 1e-12)
        cosines = min((bound(s) / fastest**s for s in orders), default=math.inf) if fastest else math.inf
        factors = (
            bound(sum(index))
            / math.prod((2 / side) ** b * peaks[m][b] for side, m, b in zip(sides, degrees, index, strict=True))
            for index in product(*(range(each + 1) for each in degrees))
            if sum(index) in orders
        )
        best = dimension if max(cosines, min(factors, default=math.inf)) > eps else best
    return best


@pytest.mark.parametrize("sides", [(1,), (0.3,), (1, 1), (1, 0.25)])
@pytest.mark.parametrize("eps", [3e-2, 3e-5, 3e-8])
@pytest.mark.parametrize(
    ("options", "bound", "orders"),
    [
        ({"a": "2pi"}, lambda s: (2 * math.pi) ** s, range(100)),
        ({"analytic": "2,1.5"}, lambda s: 2 * math.factorial(s) / 1.5**s, range(100)),
        ({"seminorm": ["0=1", "7=50"]}, {0: 1, 7: 50}.get, (0, 7)),
    ],
    ids=["frequency", "analytic", "seminorms"],
)
def test_the_floor_is_never_above_the_best_space_and_is_near_it(options, bound, orders, sides, eps):
    found = tanhbound.size(eps, method="narrow", domain=[f"0:{side}" for side in sides], **options).floor.parameters
    best = brute_force(bound, orders, sides, eps, 18)
    assert found == best if len(sides) == 1 else 0.85 * best <= found <= best


def test_the_least_width():
    for parameters, dimension, depth in product((1, 12, 319, 10**40), (1, 3), (1, 2, 4)):
        width = least_width(parameters, dimension, depth)
        assert parameter_count(dimension, (width,) * depth) >= parameters
        assert width == 0 or parameter_count(dimension, (width - 1,) * depth) < parameters


@pytest.mark.parametrize("options", ["--f x", "--norm L2", "--lipschitz 1 --support 0:0.5"])
def test_there_is_no_floor_where_the_theorem_does_not_hold(run, options):
    assert "floor" not in run(f"size --eps 1e-3 {options} --json").json


@pytest.mark.parametrize(
    "options",
    [
        "--eps 1e-10000",
        "--eps 1e-10000 --lipschitz 1",
        "--eps 1e-6 --d 256",
        "--eps 1e-3 --a 1e6 --domain 0:1e100",
        "--eps 1e9 --lipschitz 0",
        "--eps 1e-300 --analytic 1,1e-100",
        "--eps 2",
        "--eps 1e-3 --seminorm 1000000=1",
    ],
)
def test_extreme_classes(run, options):
    answer = run(f"size {options} --json").json
    assert Decimal(answer["floor"]["parameters"]) <= Decimal(answer["best"]["parameters"])


def test_check_holds_each_size_above_its_floor(run, monkeypatch):
    command = "check --property size-vs-floor --eps 1e-2..1e-9 --d 1,2 --k 0 --json"
    assert run(command).json["properties"][0]["cases"] > 100 and run(command).status == 0
    monkeypatch.setattr(Floors, "parameters", lambda *_: 40)
    assert "below the floor of 40" in run(command).json["properties"][0]["counterexample"]["message"]
