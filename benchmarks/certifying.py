"""`certify` on freshly trained networks, beside Sollya's `supnorm`; and `build`."""

import json
import shutil
import subprocess
import tempfile
from contextlib import suppress
from fractions import Fraction
from itertools import pairwise
from pathlib import Path

from benchmarks.measure import Row, call, command, timed, within

LINE, PLATE, CUBE = "sin(2*pi*x)", "sin(pi*x)*sin(pi*y)", "sin(pi*x)*cos(y+z)"
SOLLYA_SECONDS = 6
BUILDS = [
    ("--method deep --eps 1e-6", 5),
    ("--method shallow --eps 1e-6", 5),
    ("--method narrow --eps 1e-6", 5),
    ("--method spline --eps 1e-2 --f abs(x-1/3)", 5),
    (f"--method narrow --eps 1e-4 --f {PLATE}", 60),
    (f"--method deep --eps 1e-2 --f {PLATE}", 60),
]


def train(path, text, domain, shape):
    """Adam from a start spread over the box, then least squares on the last layer, as a careful user would."""
    import numpy as np

    import tanhbound

    random = np.random.default_rng(sum(shape))
    points = random.uniform(*domain, (3000, shape[0]))
    names = dict(zip("xyz", points.T, strict=False)) | {f"x{place}": each for place, each in enumerate(points.T, 1)}
    values = eval(text.replace("^", "**"), vars(np) | names)[:, None]
    weights = [
        part for m, n in pairwise(shape) for part in (random.normal(0, (2 / (m + n)) ** 0.5, (m, n)), np.zeros(n))
    ]
    weights[0] *= 8 / shape[0] / (domain[1] - domain[0])
    weights[1] -= (random.uniform(*domain, weights[0].shape) * weights[0]).sum(axis=0)
    moments = [np.zeros((2, *each.shape)) for each in weights]

    def forward(batch):
        layers = [points[batch]]
        for weight, bias in zip(weights[:-2:2], weights[1:-2:2], strict=True):
            layers.append(np.tanh(layers[-1] @ weight + bias))
        return layers

    for step in range(1, 20_001):
        layers = forward(batch := random.integers(3000, size=128))
        back, gradients = (layers[-1] @ weights[-2] + weights[-1] - values[batch]) / 64, []
        for below, weight in zip(layers[::-1], weights[-2::-2], strict=True):
            gradients = [below.T @ back, back.sum(axis=0), *gradients]
            back = back @ weight.T * (1 - below**2)
        for each, gradient, (mean, square) in zip(weights, gradients, moments, strict=True):
            mean += 0.1 * (gradient - mean)
            square += 0.001 * (gradient**2 - square)
            each -= 0.01 * 0.9997**step * mean / (1 - 0.9**step) / (np.sqrt(square / (1 - 0.999**step)) + 1e-8)
    features = np.column_stack([forward(slice(None))[-1], np.ones(3000)])
    last = np.linalg.lstsq(features, values, rcond=1e-7)[0]
    weights[-2:] = last[:-1], last[-1]
    tanhbound.save_network(
        tanhbound.Network.dense((w.T, b) for w, b in zip(weights[::2], weights[1::2], strict=True)), path
    )
    return 0, "-".join(map(str, shape[1:-1]))


def fit(path, text, domain, eps):
    import tanhbound

    return 0, tanhbound.fit(eps, f=text, domain=domain, output=path).width


def certify_once(path, text, domain, order):
    from tanhbound import Network, certify

    # NumPy and Arb finish loading on first use, so an unrelated problem goes first.
    certify(Network.dense([([[2.0]], [0.5]), ([[1.0]], [0.0])]), f="exp(x/3)")
    seconds, result = timed(lambda: certify(path, f=text, domain=domain, k=order))
    return seconds, [float(result.upper), result.certificate.tight]


def sollya_seconds(path, text, domain, order):
    """Its own clock around `supnorm`, asked for the same 1%. The best of a few ways to cut the interval.

    None if none of them ends in time.
    """
    values = ["x"]
    for depth, layer in enumerate(json.loads(Path(path).read_text())["layers"]):
        values = [f"tanh({each})" for each in values] if depth else values
        rows = zip(layer["weight"], layer["bias"], strict=True)
        values = [
            "+".join([*(f"({w.hex()})*{v}" for w, v in zip(row, values, strict=True)), f"({b.hex()})"])
            for row, b in rows
        ]
    error, times = f"{text}-({values[0]})", []
    for parts in (16, 4, 64, 1):
        ends = [Fraction(domain[0]) + Fraction(domain[1] - domain[0]) * each / parts for each in range(parts + 1)]
        calls = " ".join(f"r=supnorm(0,e,[{float(a)};{float(b)}],absolute,1b-7);" for a, b in pairwise(ends))
        script = Path(path).with_suffix(".sollya")
        script.write_text(
            f"verbosity=0!; prec=80!; e={f'diff({error})' if order else error};\nprint(time({{ {calls} }})); quit;\n"
        )
        with suppress(subprocess.TimeoutExpired):
            patience = min(times) + 0.2 if times else SOLLYA_SECONDS
            done = subprocess.run(["sollya", script], capture_output=True, text=True, check=True, timeout=patience)
            times.append(float(done.stdout.split()[-1]))
    return min(times, default=None)


SOLLYA_CASES = [
    (fit, LINE, (0, 1), "1e-7"),
    (fit, "1/(1+25*x^2)", (-1, 1), "1e-8"),
    (train, LINE, (0, 1), [1, 20, 20, 1]),
]


def certify():
    with tempfile.TemporaryDirectory() as folder:
        path = str(Path(folder) / "network.json")
        for make, text, domain, size in SOLLYA_CASES:
            width = call(make, path, text, domain, size)[1]
            for order in (0, 1):
                cost, (upper, tight) = min(call(certify_once, path, text, domain, order) for _ in range(3))
                name, result, met = f"certify 1-{width}-1, k={order}", f"error {upper:.0e}; Sollya is absent", None
                if shutil.which("sollya"):
                    seconds = sollya_seconds(path, text, domain, order)
                    ratio, over = (seconds or SOLLYA_SECONDS) / cost.seconds, "" if seconds else "over "
                    result, met = (
                        f"error {upper:.0e}; {over}{ratio:.0f} x faster than Sollya; target 20 x",
                        tight and ratio >= 20,
                    )
                yield Row(name, cost.seconds, cost.megabytes, result, met)
        for shape, text, seconds in (
            ([1, 50, 50, 50, 1], LINE, 0.2),
            ([2, 32, 32, 32, 1], PLATE, 0.5),
            ([3, 32, 32, 1], CUBE, 5),
        ):
            call(train, path, text, (0, 1), shape)
            for order in (0, 1):
                cost, (upper, tight) = call(certify_once, path, text, (0, 1), order)
                yield within(
                    f"certify {'-'.join(map(str, shape))}, k={order}", cost, seconds, 500, f"error {upper:.0e}", tight
                )


def build():
    with tempfile.TemporaryDirectory() as folder:
        for options, seconds in BUILDS:
            cost = command(
                "build", *options.split(), "-o", Path(folder) / ("n.onnx" if "spline" in options else "n.json")
            )
            answer = json.loads(cost.output)
            yield within(
                f"build {options.removeprefix('--method ')}",
                cost,
                seconds,
                1000,
                f"widths {answer['widths']}",
                answer["verdict"] == "proved",
            )
