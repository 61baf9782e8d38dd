"""`fit`: one hidden layer, beside version 0.1 and beside even spacing; then in depth, and beside PyTorch."""

import importlib.util
import json
import os
import statistics
import tempfile
from pathlib import Path

from benchmarks.certifying import train
from benchmarks.descending import adam_then_lbfgs
from benchmarks.measure import ROOT, Row, call, first_release, python, timed, within

SECONDS, MEDIAN_SECONDS, MEGABYTES = 60, 10, 1000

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
_FRANKE = (
    "0.75exp(-((9x-2)^2+(9y-2)^2)/4) + 0.75exp(-(9x+1)^2/49-(9y+1)/10)"
    " + 0.5exp(-((9x-7)^2+(9y-3)^2)/4) - 0.2exp(-(9x-4)^2-(9y-7)^2)"
)
TWO_LAYERS = {
    "Franke's function": {"f": _FRANKE, "eps": "1e-4"},
    "exp(-10(x^2+y^2))": {"domain": "-1:1", "eps": "1e-4"},
    "cos(x*y+z)/sqrt(1+x+y+z)": {"eps": "1e-5"},
    "1/sqrt(x^2+y^2+z^2)": {"domain": "1:2", "eps": "1e-6"},
    "cos(x)*sin(y)*exp(-0.02z)": {"domain": "0:2*pi", "eps": "1e-5"},
    "exp(x+y)*cos(x+y+4t)": {"domain": "0:2", "eps": "1e-2"},
}
_TWO_LAYER_WIDTHS = 45
_TEN = [f"x{axis}" for axis in range(1, 11)]
# Each with the most width that it may take.
TEN_VARIABLES = {
    "sum of sin(pi*x_i/2)": ({"f": "+".join(f"sin(pi*{x}/2)" for x in _TEN), "eps": "1e-6"}, 40),
    "product of sin(pi*x_i)": ({"f": "*".join(f"sin(pi*{x})" for x in _TEN), "eps": "1e-4"}, 50),
    "exp(-sum of x_i^2)": ({"f": f"exp(-{'-'.join(f'{x}^2' for x in _TEN)})", "domain": "-1:1", "eps": "1e-5"}, 21),
}
# The search was not tuned on these. Each is a formula that Python can read too, its range, its inputs and a tolerance.
UNSEEN = [
    ("sin(12*x)/(1+4*x**2)", (-1, 1), "x", "1e-7"),
    ("exp(sin(5*x))*log(2+x)", (0, 2), "x", "1e-7"),
    ("log(1+x**2+3*y**2)", (-1, 1), "x y", "1e-6"),
    ("sin(3*x+y**2)*exp(-y)", (0, 1), "x y", "1e-6"),
    ("atan(2*x*y)+cos(x-y)", (-1, 1), "x y", "1e-5"),
    ("exp(-x*y)/(1.5+sin(2*x+y))", (0, 1), "x y", "1e-6"),
    ("sqrt(1+x*y+z**2)", (0, 1), "x y z", "1e-6"),
    ("tanh(x+y*z)*cos(z)", (0, 1), "x y z", "1e-5"),
    ("sin(x1+x2*x3)+exp(x4-x5**2)", (0, 1), "x1 x2 x3 x4 x5", "1e-6"),
    ("log(2+x1*x2+x3*x4+x5*x6)", (0, 1), "x1 x2 x3 x4 x5 x6", "1e-5"),
]
_LEAST_GAIN = 100


def fit_once(case):
    from tanhbound import fit

    seconds, result = timed(lambda: fit(**case))
    error = float(result.certificate.upper + (result.rounding_error_bound or 0))
    parameters = sum(layer.weight.size + layer.bias.size for layer in result.network.layers)
    return seconds, {"widths": result.widths, "proved": result.proved, "error": error, "parameters": parameters}


def _width(found):
    return max(found["widths"]) if found["proved"] else None


def _even_layers(count, dimension):
    """Evenly spaced neurons at several steepnesses; in more variables, along evenly spread directions."""
    import numpy as np

    from tanhbound.arithmetic.spread import spread_points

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

    from tanhbound import certify
    from tanhbound.api.fit_targets import read_target
    from tanhbound.arithmetic.elementary import float_work
    from tanhbound.fitting.allowance import Allowance
    from tanhbound.fitting.samples import Sampler
    from tanhbound.fitting.trainer import Surroundings, Trainer
    from tanhbound.models.statement import with_problem
    from tanhbound.problem.reading.numbers import read_tolerance
    from tanhbound.proofs.plans.fit_task import Task

    eps, dtype, count = case.pop("eps"), case.pop("dtype", "float64"), 1
    problem, reference, _ = read_target(case, read_tolerance(eps).value, math.inf)
    task = Task(problem, reference, read_tolerance(eps).value, dtype=dtype)
    with float_work():
        sampler = Sampler(task)
        trainer = Trainer(task, sampler, Allowance(task, sampler), Surroundings())
        while count <= _MOST_EVEN_NEURONS:
            objective = trainer.objective([count])
            for layer in _even_layers(count, problem.d):
                if (state := objective.at((layer,))).cost < trainer.tolerance:
                    candidate = trainer.judged(objective, state)
                    network = trainer.encoding.network(candidate.saved)
                    if candidate.score <= trainer.tolerance and certify(with_problem(network, problem), eps=eps):
                        return 0, count
            count += 1 + count // 40
    return 0, None


def _one_layer(cases, source):
    """The seconds and the width of each case, and the peak memory, by the package in this folder."""
    code = (
        f"import json, sys, time; sys.path.insert(0, {str(source)!r}); from tanhbound import fit; rows = []\n"
        f"for case in {cases!r}:\n"
        "    start = time.perf_counter(); result = fit(**case)\n"
        "    rows.append([time.perf_counter() - start, result.width if result.proved else None])\n"
        "print(json.dumps(rows))"
    )
    cost = python(code)
    return *zip(*json.loads(cost.output), strict=True), cost.megabytes


def _certified(widths):
    done = list(filter(None, widths))
    return f"{len(done)} of {len(widths)} certified, {sum(done)} neurons"


def fit():
    """One hidden layer, beside version 0.1."""
    cost, found = call(fit_once, {"f": "sin(2*pi*x)", "eps": "1e-2"})
    width = _width(found)
    yield Row("fit sin(2*pi*x) to 1%", cost.seconds, cost.megabytes, f"{width} neurons; the paper's four", width == 2)
    times, widths, megabytes = _one_layer(STANDARD, ROOT)
    yield Row("36 standard cases: in all", sum(times), megabytes, _certified(widths), all(widths) and megabytes <= 500)
    yield Row("36 standard cases: median", statistics.median(times), None, "target 1 s", statistics.median(times) <= 1)
    yield Row("36 standard cases: slowest", max(times), None, "target 60 s", max(times) <= SECONDS)
    with first_release() as folder:
        if folder is None:
            yield Row("version 0.1", None, None, "it is not in this copy's history")
            return
        old_times, old_widths, megabytes = _one_layer(STANDARD, folder)
    no_wider = all(widths) and sum(widths) <= sum(filter(None, old_widths))
    result = f"{_certified(old_widths)}; now {sum(times) / sum(old_times):.2f} x its time; target no wider, 1 x"
    yield Row("version 0.1: in all", sum(old_times), megabytes, result, no_wider and sum(times) <= sum(old_times))


def fit_evenly():
    """One hidden layer, beside least squares on evenly spaced neurons. Both must pass the same certificate."""
    times, widths, megabytes = _one_layer(FRESH, ROOT)
    yield Row("12 fresh cases: in all", sum(times), megabytes, _certified(widths), all(widths))
    yield Row("12 fresh cases: median", statistics.median(times), None, "target 1 s", statistics.median(times) <= 1)
    even = [call(even_once, case)[1] for case in FRESH]
    both = [pair for pair in zip(widths, even, strict=True) if all(pair)]
    ours, theirs = map(sum, zip(*both, strict=True))
    result = f"{theirs} against {ours} neurons on the {len(both)} that both certify, {theirs / ours:.1f} x; target 3 x"
    yield Row("even spacing", None, None, result, theirs >= 3 * ours)


def _fitted(name, case, costs):
    """Its row, and what was found. The cost joins the list."""
    cost, found = call(fit_once, case)
    costs.append(cost.seconds)
    note = f"widths {', '.join(map(str, found['widths']))}, error {found['error']:.1e}"
    return within(name, cost, SECONDS, MEGABYTES, note, found["proved"]), found


def _median(costs):
    median = statistics.median(costs)
    return Row("median", median, None, f"target {MEDIAN_SECONDS} s", median <= MEDIAN_SECONDS)


def _compressed(costs):
    """A 4 x 50 network, of 7,851 parameters. TANHBOUND_LARGE_MODEL may name a file of that shape to use."""
    with tempfile.TemporaryDirectory() as folder:
        if not (path := os.environ.get("TANHBOUND_LARGE_MODEL")):
            path = str(Path(folder) / "large.json")
            call(train, path, "sin(pi*x)*sin(pi*y)", (0, 1), [2, 50, 50, 50, 50, 1])
        row, found = _fitted("4 x 50, compressed to 1e-3", {"against": path, "eps": "1e-3"}, costs)
    return row._replace(
        result=f"{found['parameters']} parameters of 785 allowed, {row.result}",
        met=row.met and found["parameters"] <= 785,
    )


def fit_deep():
    """Two hidden layers, ten variables, and compression."""
    costs, total = [], 0
    for name, case in TWO_LAYERS.items():
        row, found = _fitted(f"{name} to {case['eps']}", {"f": name, "depth": 2} | case, costs)
        total += max(found["widths"])
        yield row
    yield Row(
        "those six widths, added up", None, None, f"{total}; target {_TWO_LAYER_WIDTHS}", total <= _TWO_LAYER_WIDTHS
    )
    for name, (case, most) in TEN_VARIABLES.items():
        row, found = _fitted(f"{name} to {case['eps']}, d = 10", case, costs)
        yield row._replace(result=f"width {most} allowed, {row.result}", met=row.met and max(found["widths"]) <= most)
    yield _compressed(costs)
    yield _median(costs)


def fit_unseen():
    """Beside Adam then L-BFGS, at the same widths and for the same time. Their error is only sampled."""
    costs, gains = [], []
    for text, domain, inputs, eps in UNSEEN:
        depth = {"depth": 2} if len(inputs.split()) <= 3 else {}
        row, found = _fitted(f"{text} to {eps}", {"f": text, "domain": domain, "eps": eps} | depth, costs)
        if importlib.util.find_spec("torch"):
            _, theirs = call(adam_then_lbfgs, text, domain, inputs.split(), found["widths"], row.seconds)
            gains.append(theirs / found["error"])
            row = row._replace(result=f"Adam and L-BFGS {theirs:.1e}, {row.result}")
        yield row
    yield _median(costs)
    if not gains:
        yield Row("Adam then L-BFGS", None, None, "PyTorch is absent")
        return
    gain = statistics.median(gains)
    yield Row(
        "Adam then L-BFGS", None, None, f"median error {gain:.0f} x ours; target {_LEAST_GAIN} x", gain >= _LEAST_GAIN
    )
