"""`fit`, beside least squares on evenly spaced neurons. Both must pass the same certificate."""

import statistics

from benchmarks.measure import Row, call, timed

_LINES = [
    ("sin(2*pi*x)", "0:1"),
    ("sin(8*pi*x)", "0:1"),
    ("exp(x)", "0:1"),
    ("exp(x)*sin(5*x)", "0:1"),
    ("sqrt(x+0.01)", "0:1"),
    ("1/(1+25*x^2)", "-1:1"),
]
STANDARD = [
    {"f": text, "domain": domain, "eps": f"1e-{places}"} for text, domain in _LINES for places in (2, 4, 6, 9, 12)
]
STANDARD += [
    {"f": text, "eps": f"1e-{places}"} for text in ("sin(pi*x)*sin(pi*y)", "exp(-x^2-y^2)") for places in (2, 4, 6)
]
# The search was not tuned on these.
FRESH = [
    {"f": "erf(30(x-0.6))*(1+x)", "eps": "1e-5"},
    {"f": "cos(x)/(1+x/10)", "domain": "0:40", "eps": "1e-4"},
    {"f": "1e5*exp(-x)*sin(4x)", "eps": "1e-2"},
    {"f": "log(1.05+x)", "domain": "-1:1", "eps": "1e-7"},
    {"f": "sech(5x)^2", "domain": "-2:2", "eps": "1e-8"},
    {"f": "exp(cos(3x))", "domain": "0:2", "eps": "1e-4", "dtype": "float32"},
    {"f": "x*sin(3x)+atan(2x)", "domain": "-1:1", "eps": "1e-4", "k": 2},
    {"f": "abs(x-0.4)^1.5", "eps": "1e-3"},
    {"f": "exp(-t)*cos(2x)", "eps": "1e-3", "k": 2},
    {"f": "log(1+x+y^2)", "eps": "1e-3", "dtype": "float32"},
    {"f": "sin(3x*y)", "eps": "1e-5"},
    {"f": "exp(x*y)*cos(z)", "eps": "1e-3"},
]
_MOST_EVEN_NEURONS = 400


def fit_once(case):
    from tanhbound import fit

    seconds, result = timed(lambda: fit(**case))
    return seconds, result.width if result.proved else None


def _even_layers(count, dimension):
    """Evenly spaced neurons at several steepnesses; in more variables, along evenly spread directions."""
    import numpy as np

    from tanhbound.certificates.spread import spread_points

    for lines in [1] if dimension == 1 else [each for each in range(2, count + 1) if count % each == 0]:
        angles, along = np.pi * (np.arange(lines) + 0.5) / lines, count // lines
        directions = [
            np.ones((1, 1)),
            np.column_stack([np.cos(angles), np.sin(angles)]),
            2 * spread_points(lines, 3) - 1,
        ][dimension - 1]
        directions = np.repeat(directions / np.linalg.norm(directions, axis=1, keepdims=True), along, axis=0)
        places = np.tile(np.linspace(-1, 1, along) if along > 1 else [0.5], lines)
        for steepness in np.geomspace(0.04, 1, 9) * max(along, 3):
            for reach in (1, 1.4):
                yield steepness * np.column_stack([directions, reach * places])


def even_once(case):
    """The fewest evenly spaced neurons whose least-squares fit is certified, with the best steepness."""
    import math

    from tanhbound.fitting.fitter import certified
    from tanhbound.fitting.workshop import Workshop
    from tanhbound.formulas.numbers import read_tolerance
    from tanhbound.problem.problem import read_problem
    from tanhbound.proofs.elementary import float_work

    eps, dtype = read_tolerance(case.pop("eps")).value, case.pop("dtype", "float64")
    problem, count = read_problem(**case), 1
    with float_work():
        shop = Workshop(problem, float(eps), dtype, None, math.inf)
        while count <= _MOST_EVEN_NEURONS:
            objective = shop.objective(count)
            for hidden in _even_layers(count, problem.d):
                if (state := objective.at(hidden)).cost < float(eps):
                    candidate = shop.judged(objective, state)
                    if candidate.score <= float(eps) and certified(candidate.network, problem, eps, math.inf).meets(
                        eps
                    ):
                        return 0, count
            count += 1 + count // 40
    return 0, None


def _side_by_side(name, cases, most_neurons=None):
    costs, widths = zip(*(call(fit_once, case) for case in cases), strict=True)
    even = [call(even_once, case)[1] for case in cases]
    times, megabytes, done = (
        [cost.seconds for cost in costs],
        max(cost.megabytes for cost in costs),
        list(filter(None, widths)),
    )
    result = f"{len(done)} of {len(cases)} certified, {sum(done)} neurons" + f"; target {most_neurons}" * bool(
        most_neurons
    )
    yield Row(
        f"fit, {name}: in all",
        sum(times),
        megabytes,
        result,
        len(done) == len(cases) and sum(done) <= (most_neurons or sum(done)) and megabytes <= 500,
    )
    yield Row(f"fit, {name}: median", statistics.median(times), None, "target 1 s", statistics.median(times) <= 1)
    yield Row(f"fit, {name}: slowest", max(times), None, "target 60 s", max(times) <= 60)
    ours, theirs = map(sum, zip(*(pair for pair in zip(widths, even, strict=True) if all(pair)), strict=True))
    both = len(cases) - sum(None in pair for pair in zip(widths, even, strict=True))
    result = f"{theirs} against {ours} neurons on the {both} that both certify, {theirs / ours:.1f} x; target 3 x"
    yield Row(f"even spacing, {name}", None, None, result, theirs >= 3 * ours)


def fit():
    cost, width = call(fit_once, {"f": "sin(2*pi*x)", "eps": "1e-2"})
    yield Row("fit sin(2*pi*x) to 1%", cost.seconds, cost.megabytes, f"{width} neurons; the paper's four", width == 2)
    yield from _side_by_side("36 standard cases", STANDARD, 270)
    yield from _side_by_side("12 fresh cases", FRESH)
