"""Derivative bounds that the program proves, and the sizes that come of them."""

import random

import mpmath as mp
import pytest
from oracles import box_points, derivative, function_of, indices, random_box, random_formula, real

import tanhbound
from tanhbound.problem.reading.options import read_problem


def widths(eps="1e-6", **options):
    return {row.method: row.width for row in tanhbound.size(eps, **options).results}


@pytest.mark.parametrize("options", [{}, {"eps": "1e-200"}, {"k": 2}])
def test_a_sine_matches_its_class(options):
    formula, smooth_class = widths(f="sin(2*pi*x)", **options), widths(a="2*pi", **options)
    assert formula.pop("composed") <= formula["stacked"]
    assert formula.pop("narrow") <= smooth_class.pop("narrow") and formula == smooth_class


def test_targets_from_the_field():
    plate, smooth_class = widths(f="sin(pi*x)*sin(pi*y)"), widths(a="pi", d=2)
    assert all(plate[method] <= 1.3 * smooth_class[method] for method in smooth_class)
    runge = widths(f="1/(1+25x^2)", domain="-1:1")
    assert 114 <= runge["deep"] <= 126 and runge["narrow"] <= 55


def test_hard_targets(run):
    assert widths("0.01", f="abs(x-1/3)") == widths("0.01", lipschitz=1) | {"composed": 3}
    assert widths(f="x^3 - x") == {"composed": 2, "deep": 12, "shallow": 6, "narrow": 2, "stacked": 3}
    assert widths(f="3")["narrow"] == 1
    assert widths(f="abs(x+1)") == widths(f="x+1")
    # Smooth on each half, but not across the point where subdivision cuts.
    assert read_problem(f="abs(x-1/2)").target.seminorm(2) is None
    outcome = run("size --f sqrt(x) --eps 0.1 --json")
    assert outcome.status == 1 and "unbounded near x = 0" in outcome.json["skipped"][0]["reason"]


@pytest.mark.parametrize("seed", range(60))
def test_no_bound_lies_below_a_sampled_derivative(seed):
    rng = random.Random(seed)
    variables = "xyz"[: rng.choice([1, 1, 2, 2, 3])]
    text, box = random_formula(rng, variables, kinks=seed % 4 == 0), random_box(rng, len(variables))
    target, function = (
        read_problem(f=text, domain=dict(zip(variables, box, strict=True))).target,
        function_of(text, variables),
    )
    top = min({1: 12, 2: 5, 3: 3}[len(box)], target.orders[-1])
    with mp.workdps(30):
        for point in box_points(rng, box, 4)[2 * target.finite_smoothness :]:
            for index in indices(top, len(box)) + [(40,)] * (
                len(box) == 1 and not target.finite_smoothness and seed % 3 == 0
            ):
                assert abs(derivative(function, point, index)) <= float(target.seminorm(sum(index))) + 1e-20, (
                    text,
                    index,
                )


@pytest.mark.parametrize("seed", range(25))
def test_no_modulus_lies_below_a_sample_on_its_ellipse(seed):
    rng = random.Random(seed)
    variables = "xy"[: 1 + seed % 3 // 2]
    text, box = random_formula(rng, variables, 2), random_box(rng, len(variables))
    ellipses = read_problem(f=text, domain=dict(zip(variables, box, strict=True))).target.ellipses()
    assert ellipses or "0" in text
    for rho, modulus in ellipses:
        for _ in range(30):
            turns = [real(rho) * mp.expjpi(2 * rng.random()) for _ in box]
            point = [
                real(low + high) / 2 + real(high - low) / 4 * (w + 1 / w)
                for (low, high), w in zip(box, turns, strict=True)
            ]
            assert (
                mp.log(abs(function_of(text, variables)(*point)) + 1e-300) <= max(modulus.log_estimate(), -30) + 1e-9
            ), text


@pytest.mark.parametrize("text", ["sqrt(1+25x^2)", "log(1+25x^2)", "atan(5x)", "tanh(2.5pi x)", "(1+25x^2)^1.5"])
def test_ellipses_stop_at_branch_points_and_poles(text):
    largest = max(rho for rho, _ in read_problem(f=text, domain="-1:1").target.ellipses())
    assert 1.2 < largest < 0.2 + 1.04**0.5


@pytest.mark.parametrize(
    ("text", "support", "accepted"),
    [
        ("relu(1/8 - abs(x-3/8))", "1/4:1/2", True),
        ("abs(x-0.2) - 2abs(x-0.4) + abs(x-0.6)", "0.2:0.6", True),
        ("max(0, 1/16 - (x-1/2)^2 - (y-1/2)^2)^3 sin(x)", "1/4:3/4", True),
        ("relu(1/8 - abs(x-3/8))", "1/4:0.499999", False),
        ("relu(1e-12 - abs(x-0.9))", "1/4:1/2", False),
        ("exp(-1e6(x-0.4)^2)", "1/4:1/2", False),
    ],
)
def test_a_support_is_proved_or_refused(run, text, support, accepted):
    outcome = run(["size", "--eps", "1e-3", "--f", text, "--support", support, "--method", "deep", "--json"])
    assert outcome.status == (0 if accepted else 2)
    if accepted:
        assert outcome.json["best"]["width"] <= widths("1e-3", f=text, method="deep")["deep"]


def test_a_long_sum_is_sized_by_its_largest_terms_and_a_bound_on_the_rest():
    def best(terms, eps):
        return tanhbound.size(eps, f=f"sum(sin(n^2*x)/n^6, n, 1, {terms})", method="narrow").best

    whole, rest = best(40, "1e-3"), sum(n**-6 for n in range(4, 41))
    assert whole.width <= best(3, 1e-3 - rest).width + 1 and 1e-3 >= float(whole.error_bound) >= sum(
        n**-6 for n in range(8, 41)
    )
