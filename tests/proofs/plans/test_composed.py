"""`composed` as users meet it: its widths, its words, and the networks that it promises."""

import math
import random
import re
from fractions import Fraction

import mpmath as mp
import pytest
from oracles import box_points, function_of, network_function, random_box, random_formula, real, saved_network, worst

import tanhbound
from tanhbound.construction.composed import build_composed
from tanhbound.construction.plan import Plan
from tanhbound.problem.reading.numbers import read_tolerance
from tanhbound.problem.reading.options import read_problem
from tanhbound.proofs.numbers.ball_arrays import lost_bits
from tanhbound.sizing.methods import PlannedComposed

TEN = [f"x{place}" for place in range(1, 11)]
# The widths at 1e-6 in one layer, in two and in four, of plans made on paper. None is a case that is not checked here.
ON_PAPER = [
    ("tanh(50x)", "-1:1", 1, 1, 1),
    ("abs(x-1/3)", "0:1", None, 3, 3),
    ("1/(1+25x^2)", "-1:1", 36, 12, 9),
    ("sin(50*pi*x)", "0:1", 51, 15, 15),
    ("sin(pi*x)*sin(pi*y)", "0:1", 12, 10, 8),
    ("exp(-t)*sin(pi*x)", ["t=0:1", "x=-1:1"], 56, 7, 6),
    ("sin(x)+cos(y)", "-5:5", 16, 10, 10),
    ("exp(-10(x^2+y^2))", "-1:1", None, 3, 3),
    ("1-exp(-0.96x)*cos(2*pi*y)", ["x=-0.5:1", "y=-0.5:1.5"], None, 10, 7),
    ("2*sech(x-4t)^2", ["t=0:1", "x=-5:5"], 2, 2, 2),
    ("log(3+x^2-y)*sin(4x*y)", "0:1", None, None, 19),
    ("exp(x+y)*cos(x+y+4t)", "0:2", None, 11, 7),
    ("sin(pi*x)*sin(pi*y)*sin(pi*z)", "0:1", 32, 15, 12),
    ("1/sqrt(x^2+y^2+z^2)", "1:2", None, 6, 5),
    ("+".join(f"sin(pi*{x}/2)" for x in TEN), "0:1", 40, 40, 40),
    ("*".join(f"sin(pi*{x})" for x in TEN), "0:1", None, 1023, 40),
    ("exp(-" + "-".join(f"{x}^2" for x in TEN) + ")", "-1:1", None, 11, 11),
]


def tolerance(text):
    return read_tolerance(text).value


def composed(f, domain, depth=4, **options):
    return PlannedComposed(read_problem(f=f, domain=domain, **options), None, depth)


@pytest.mark.parametrize("case", ON_PAPER, ids=lambda case: case[0][:30])
def test_it_is_as_narrow_as_the_plans_made_on_paper(case):
    f, domain, *widths = case
    problem = read_problem(f=f, domain=domain)
    for depth, width in zip((1, 2, 4), widths, strict=True):
        if width:
            method = PlannedComposed(problem, None, depth)
            row = method.in_blocks(tolerance("1e-6"))
            if row is None or row.width > width:
                row = method.narrowest(tolerance("1e-6"))
            assert row.width <= width and len(row.widths) <= depth
            assert row.error_bound.certainly_at_most(tolerance("1e-6"))


def random_case(seed):
    generator = random.Random(seed)
    names, order = [("xy", 0), ("xyz", 0), ("x", 1), ("xy", 1), ("x", 2), ("xy", 2)][seed % 6]
    f = random_formula(generator, names, 3, kinks=order == 0 and seed % 4 < 2)
    return f, names, random_box(generator, len(names)), order, generator.choice(["1e-1", "1e-3", "1e-6"])


UNIT, SQUARE = [(0, 1)], [(-1, 1), (-1, 1)]
EVERY_KIND = [
    ("sin(50*x)*exp(x)", "x", UNIT, 2, "1e-1"),
    ("y*sech(3*x)^2 + tanh(pi*y)^2", "xy", SQUARE, 2, "1e-6"),
    ("relu(x-0.25)^3*y + sech(2*y)", "xy", SQUARE, 2, "1e-4"),
    ("abs(sin(3*x)) + max(x, y)", "xy", SQUARE, 0, "1e-4"),
    ("(x+1)*(y-2)*(x+y)*(x-pi*y)", "xy", SQUARE, 1, "1e-8"),
    ("1/(2+3*exp(x-y))^2 + atan(exp(x))", "xy", SQUARE, 1, "1e-3"),
    ("pi*x*y + e*x^2 + y^2/8 + x", "xy", SQUARE, 2, "1e-9"),
    ("sqrt(2+sin(3*x))", "x", UNIT, 2, "1e-6"),
]


@pytest.mark.parametrize("case", [*map(random_case, range(21)), *EVERY_KIND], ids=lambda case: case[0][:30])
def test_the_built_network_meets_the_printed_bound(case):
    """A plan that cannot be built would be a false guarantee."""
    f, names, box, order, eps = case
    method = composed(f, {name: (str(low), str(high)) for name, (low, high) in zip(names, box, strict=True)}, k=order)
    row = method.in_blocks(tolerance(eps)) or method.narrowest(tolerance(eps))
    built = build_composed(Plan(method, row, math.inf))
    assert built.network.widths == row.widths and row.error_bound.certainly_at_most(tolerance(eps))
    bound = built.proved_error or row.error_bound
    assert bound.certainly_at_most(row.error_bound)
    with mp.workprec(lost_bits(built.network.graph) + 120):
        network, formula = network_function(built.network), function_of(f, names)
        error = worst(
            lambda *x: network(*x) - formula(*x), box_points(random.Random(0), box, 1 if order else 12), order
        )
        assert error <= real(float(bound)) + mp.mpf(2) ** -100


def follow(plan, values):
    """Does what a plan's words say, reading only the layer before. Returns the output and each layer's neurons."""
    widths, started = [], {}
    for layer in plan:
        made = {}
        for line in layer:
            if waiting := re.match(r"for (\w+):", line):
                started[waiting[1]] = values
            elif line.startswith("output = "):
                return function_of(line.removeprefix("output = "), made)(*made.values()), [*widths, neurons(layer)]
            else:
                name, formula = re.match(r"(\w+) = (.*?):", line).groups()
                known = started.pop(name, values)
                made[name] = function_of(formula, known)(*known.values())
        values, widths = made, [*widths, neurons(layer)]
    raise AssertionError("the plan has no output")


def neurons(layer):
    return sum(int(count) for line in layer for count in re.findall(r": (\d+) neuron", line))


@pytest.mark.parametrize("case", [*map(random_case, range(6)), *EVERY_KIND], ids=lambda case: case[0][:30])
def test_the_words_give_the_formula_and_the_widths(case):
    f, names, box, order, eps = case
    method = composed(f, {name: (str(low), str(high)) for name, (low, high) in zip(names, box, strict=True)}, k=order)
    row = method.in_blocks(tolerance(eps)) or method.narrowest(tolerance(eps))
    for point in box_points(random.Random(1), box, 2):
        value, widths = follow(row.plan, dict(zip(names, point, strict=True)))
        assert tuple(widths) == row.widths
        assert abs(value - function_of(f, names)(*point)) < 1e-9


def test_block_names_keep_clear_of_the_inputs():
    row = composed("exp(h1*h2)", ["h1=0:1", "h2=0:1"]).in_blocks(tolerance("1e-6"))
    assert follow(row.plan, {"h1": 0.5, "h2": 0.25}) == (mp.exp(0.125), [3, 1]) and "hh1 = " in row.plan[0][0]


@pytest.mark.parametrize("f", ["sin(9*x)*cos(y)/(2+x)", "exp(sin(3*x))+abs(y-x)"])
def test_width_falls_with_depth_and_with_a_looser_tolerance(f):
    problem = read_problem(f=f, domain="0:1")
    method = PlannedComposed(problem)
    by_tolerance = [method.in_blocks(tolerance(f"10^(-{step}/4)")).width for step in range(40)]
    by_depth = [PlannedComposed(problem, None, depth).in_blocks(tolerance("1e-6")).width for depth in (2, 3, 4, 5)]
    assert by_tolerance == sorted(by_tolerance) and by_tolerance[0] < by_tolerance[-1]
    assert by_depth == sorted(by_depth, reverse=True) and by_depth[0] > by_depth[-1]


def test_it_is_shown_for_formulas_and_is_never_wider_than_one_polynomial():
    for f, depth in (("exp(-x)*cos(x)*(2+x)", 4), ("exp(-x)*cos(x)*(2+x)", 1), ("exp(-x^2)", 4), ("3+0*x", 4)):
        rows = {row.method: row for row in tanhbound.size("1e-4", f=f, domain="-2:1", depth=depth).results}
        assert rows["composed"].width <= min(rows[name].width for name in rows.keys() & {"narrow", "stacked"})
        assert len(rows["composed"].plan) == len(rows["composed"].widths) <= depth
    assert "composed" not in [row.method for row in tanhbound.size("1e-4").results]
    (skipped,) = tanhbound.size("1e-4", method="composed").skipped
    assert "--f" in skipped.reason


def test_bound_finds_the_plan_that_size_found_and_stays_within_the_widths():
    method = composed("exp(-t)*sin(pi*x)+cos(3t)", "0:1")
    row = method.narrowest(tolerance("1e-6"))
    assert method.within(row.widths).error_bound.certainly_at_most(tolerance("1e-6"))
    late = method.within((2, 2, *row.widths, 1))
    assert late.error_bound.certainly_at_most(tolerance("1e-6"))
    # One neuron cannot carry two inputs.
    assert method.within((1, *row.widths)).error_bound.certainly_above(tolerance("1e-2"))
    for rooms in ((9, 4, 3), (4, 9, 9, 3), (12, 12)):
        found = method.within(rooms)
        later = iter(rooms)
        assert all(any(width <= room for room in later) for width in found.widths)


def test_a_long_series_is_not_taken_apart():
    series = "+".join(f"sin({mode}*x)/{mode}" for mode in range(1, 40))
    row = composed(f"{series}+tanh(90*y)", "0:1").in_blocks(tolerance("1e-6"))
    assert row.width <= 10 and len(row.blueprint.blocks) <= 4


def test_a_given_delta_is_left_for_the_limits():
    problem = read_problem(f="sin(pi*x)*sin(pi*y)", domain="0:1")
    loose, tight = (
        PlannedComposed(problem, tolerance(delta)).in_blocks(tolerance("1e-6")) for delta in ("0.01", "0.5")
    )
    assert loose.widths == tight.widths
    assert (tight.error_bound / loose.error_bound).compare(Fraction(150, 101)) == 0


def test_a_kink_too_sharp_for_the_norm_has_no_plan():
    (skipped,) = tanhbound.size("1e-3", f="abs(x)*y", domain="-1:1", k=1, method="composed").skipped
    assert "no plan" in skipped.reason


@pytest.mark.parametrize(
    ("f", "domain", "proof"),
    [("abs(x-0.25)", ["x=0:1"], "certify"), ("exp(-t)*sin(3*pi*x)*z", ["x=0:1", "z=2", "t=0:1"], "block by block")],
)
def test_build_saves_a_dense_chain_that_meets_its_certificate(tmp_path, f, domain, proof):
    result = tanhbound.build("1e-5", f=f, domain=domain, method="composed", output=tmp_path / "network.json")
    assert result.proved and result.witness.proof == proof and result.widths == result.guarantee.widths
    assert tanhbound.load_network(tmp_path / "network.json").widths == result.widths
    axes = result.problem.box.inputs
    box = [(axis.low.text, axis.high.text) for axis in axes]
    with mp.workprec(result.witness.bits + 60):
        network, formula = saved_network(tmp_path / "network.json"), function_of(f, [axis.name for axis in axes])
        error = worst(lambda *x: network(*x) - formula(*x), box_points(random.Random(2), box, 20))
        assert error <= real(float(result.certificate.upper)) <= real("1e-5")


def test_a_network_with_endless_weights_is_refused():
    method = composed("sech(1e9*x)", "-1:1")
    with pytest.raises(tanhbound.InputError, match="bits in a weight"):
        build_composed(Plan(method, method.in_blocks(tolerance("1e-6")), math.inf))
