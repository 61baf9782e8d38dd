"""The stacked theorem's counts against enumeration, and its network against a plain mpmath evaluator."""

import itertools
import math
import random
from fractions import Fraction

import mpmath as mp
import numpy as np
import pytest
from flint import arb, fmpq
from oracles import box_points, network_function, worst

import tanhbound
from tanhbound.arithmetic.balls import precision
from tanhbound.arithmetic.real import real
from tanhbound.construction import stacked as building
from tanhbound.models.exact_maps import multiplied, network_of
from tanhbound.theory import stacked
from tanhbound.theory.counts import multi_indices_up_to


def counted(ranges, top):
    """How many ways there are to take one number from each range, with a sum of at most top."""
    ways = np.ones(1, object)
    for each in ranges:
        ways = np.convolve(ways, np.array([int(place in each) for place in range(top + 1)], object))[: top + 1]
    return ways.sum()


def brute_widths(steps, m):
    first = counted([range(step) for step in steps], m) + len(steps)
    return first - 1, 2 * counted([range(0, m, step) for step in steps], m - 1) - 1


def rank(steps, m):
    first, second = brute_widths(steps, m)
    return max(first, second), (len(steps) + 1) * first + (first + 2) * second + 1


def near_equal(d, m):
    return [(n,) * (d - j) + (n + 1,) * j for n in range(1, m + 1) for j in range(d if n < m else 1)]


@pytest.mark.parametrize(("d", "degrees"), [(1, range(1, 40)), (2, [*range(1, 19), 37]), (3, [*range(1, 10), 17])])
def test_the_steps_are_the_best_of_all(d, degrees):
    for m in degrees:
        steps = stacked.best_steps(d, m)
        assert stacked.stacked_widths(steps, m) == brute_widths(steps, m)
        every = itertools.combinations_with_replacement(range(1, m + 1), d)
        assert rank(steps, m) == min(rank(each, m) for each in every)


@pytest.mark.parametrize(("d", "m"), [(2, 61), (2, 90), (4, 1), (4, 9), (5, 3), (7, 12), (10, 30), (30, 7)])
def test_elsewhere_they_are_the_best_that_are_nearly_equal(d, m):
    steps = stacked.best_steps(d, m)
    assert stacked.stacked_widths(steps, m) == brute_widths(steps, m)
    assert rank(steps, m) == min(rank(each, m) for each in near_equal(d, min(m, 20)))


def test_the_sets_have_their_counts():
    rng = random.Random(0)
    for _ in range(40):
        m = rng.randint(1, 9)
        steps = tuple(rng.randint(1, m) for _ in range(rng.randint(1, 4)))
        sets = stacked.first_exponents(steps, m), stacked.second_exponents(steps, m)
        assert (len(set(sets[0])) - 1, 2 * len(set(sets[1])) - 1) == brute_widths(steps, m)
        assert stacked.stacked_widths(steps, m) == brute_widths(steps, m)


@pytest.mark.parametrize("d", [1, 2, 5])
@pytest.mark.parametrize("edge", [60, stacked.COUNTED_DEGREE, 2**128])
def test_the_width_never_falls_where_the_search_changes(d, edge):
    widths = [max(stacked.stacked_widths(stacked.best_steps(d, m), m)) for m in range(edge - 1, edge + 3)]
    assert widths == sorted(widths)
    assert edge == 60 or 1 < widths[-1] / math.sqrt(2 * math.comb(edge + d, d)) < 1.02


@pytest.mark.parametrize(("d", "room"), [(1, (30, 3)), (1, (2, 40)), (2, (9, 50)), (2, (64, 8)), (3, (20, 20))])
def test_bound_fits_the_highest_degree_into_unequal_layers(d, room):
    row = tanhbound.bound(widths=room, d=d, a="1/2", method="stacked").best
    assert row.widths == brute_widths(row.steps, row.s - 1) and all(map(int.__le__, row.widths, room))
    higher = itertools.combinations_with_replacement(range(1, row.s + 1), d)
    assert not any(all(map(int.__le__, brute_widths(steps, row.s), room)) for steps in higher)


def test_large_problems(run):
    rows = {row.method: row for row in tanhbound.size("1e-3", d=10, a="pi").results}
    assert (rows["narrow"].width, rows["stacked"].s) == (637_467_632, 31) and rows["stacked"].width <= 139_977
    assert run("size --lipschitz 1 --d 2 --eps 1e-2 --max-width 999 --json").status == 0
    counts = run("constants counts --n 17 --d 2 --json").json["constants"]
    assert [counts[f"stacked_{name}"]["value"] for name in ("first_count", "second_count", "width")] == [22, 11, 21]


def random_polynomial(rng, d, m):
    return {index: fmpq(rng.randint(-9, 9), 4) for index in multi_indices_up_to(m, d)}


def distance(maps, polynomial, order=0):
    d = len(next(iter(polynomial)))
    with mp.workdps(300):
        network = network_function(network_of(maps))

        def error(*x):
            terms = (int(c.p) * math.prod(map(pow, x, index)) / int(c.q) for index, c in polynomial.items())
            return network(*x) - mp.fsum(terms)

        return worst(error, box_points(random.Random(0), [(-1, 1)] * d, 1), order)


@pytest.mark.parametrize(
    ("steps", "m", "k"), [((1,), 1, 0), ((3,), 9, 2), ((5,), 5, 1), ((1, 2), 4, 0), ((2, 2), 4, 1), ((1, 2, 2), 3, 0)]
)
def test_the_network_is_within_its_budget(steps, m, k):
    polynomial = random_polynomial(random.Random(m), len(steps), m)
    maps, error = building.stacked_maps(polynomial, m, steps, real(Fraction(1, 10**4)), k, fmpq(3))
    assert network_of(maps).widths == brute_widths(steps, m)
    assert distance(maps, polynomial, k) * 3**k <= float(error) <= 1e-4


@pytest.mark.parametrize(
    ("term", "polynomial", "steps", "step", "allowed"),
    [
        ("a_0", {(1,): 1}, (2,), "1/100", 1e-12),
        ("y", {(4,): 1}, (2,), "1/100", 1e-12),
        ("differences", {(4,): 1}, (1,), "1/1000000000000", 1e-3),
        ("pairs", {(0,): 1}, (5,), "1/1000000000000", 1e-3),
    ],
)
def test_each_layer_answers_for_its_own_error(term, polynomial, steps, step, allowed):
    """One part of the budget is left large, and the rest are made too small to cover for it."""
    polynomial, m = {index: fmpq(value) for index, value in polynomial.items()}, 5
    table = building._divided(polynomial, m, steps)
    with precision(64):
        first = building._FirstLayer(fmpq(step), steps, m, np.vectorize(arb)(abs(table)), arb(1))
        second = building._SecondLayer(stacked.second_exponents(steps, m), first, arb(allowed))
    monomials = first.monomials()
    maps = [first.neurons(), *second.maps(monomials[-1:], multiplied(table, monomials))]
    own, other = (first.error, second.error) if term in ("a_0", "y") else (second.error, first.error)
    assert float(other) < distance(maps, polynomial) <= float(own)
