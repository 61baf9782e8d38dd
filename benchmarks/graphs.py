"""What the one graph costs: dense chains beside the first release, other graphs beside chains, and many inputs."""

import json
import tempfile
from itertools import pairwise
from pathlib import Path

from benchmarks.certifying import CUBE, LINE, PLATE, fit, train
from benchmarks.measure import ROOT, Row, call, command, first_release, python, timed, within

_BEST_OF = """
import sys, time
sys.path.insert(0, {folder!r})
import tanhbound
times = []
while len(times) < 4 or (sum(times) < 0.6 and len(times) < 40):
    start = time.perf_counter()
    assert tanhbound.certify({path!r}, f={text!r}, k={order}, domain={domain}).certificate.tight
    times.append(time.perf_counter() - start)
print(min(times))
"""
CHAINS = [
    (fit, LINE, (0, 1), "1e-7"),
    (fit, "1/(1+25*x^2)", (-1, 1), "1e-8"),
    (train, LINE, (0, 1), [1, 20, 20, 1]),
    (train, PLATE, (0, 1), [2, 32, 32, 32, 1]),
    (train, CUBE, (0, 1), [3, 32, 32, 1]),
]
SIX = "sin((x1+x2+x3+x4+x5+x6)/2)"
FOUR = "sin(x1+x2)*exp(-x3*x4)"


def _best(folder, path, text, domain, order):
    return float(python(_BEST_OF.format(folder=str(folder), path=path, text=text, order=order, domain=domain)).output)


def chains():
    with first_release() as folder:
        if folder is None:
            yield Row("version 0.1", None, None, "it is not in this copy's history")
            return
        path = str(Path(folder) / "network.json")
        for make, text, domain, size in CHAINS:
            widths = call(make, path, text, domain, size)[1]
            for order in (0, 1):
                then, now = (_best(each, path, text, domain, order) for each in (folder, ROOT))
                result = f"{now / then:.2f} x version 0.1; target 1.5 x"
                inputs = size[0] if make is train else 1
                yield Row(f"certify {inputs}-{widths}-1, k={order}", now, None, result, now <= 1.5 * then)


def graph_seconds(kind):
    """The best time for a 2-32-32-32-1 network of this kind, with the same weights whatever the kind."""
    import numpy as np

    import tanhbound
    from tanhbound.graph import vectors
    from tanhbound.models import written
    from tanhbound.models.model import GraphModel

    random, values = np.random.default_rng(0), vectors.inputs(2)
    for place, (inputs, outputs) in enumerate(pairwise([2, 32, 32, 32, 1])):
        sums = vectors.dense(
            values, random.normal(size=(outputs, inputs)) * 1.5 / inputs**0.5, random.normal(size=outputs)
        )
        name = (
            "sin"
            if (kind, place) == ("Fourier features", 0)
            else kind
            if kind.islower() and " " not in kind
            else "tanh"
        )
        hidden = sums if outputs == 1 else written.call(name, sums)
        values = written.add(values, hidden) if kind == "skip connections" and inputs == outputs else hidden
    if kind == "a hard constraint":
        first = vectors.pick(vectors.inputs(2), [0])
        values = written.multiply(
            values, written.multiply(first, written.subtract(vectors.constants(np.ones(1)), first))
        )
    model = GraphModel(values, 2, "float64")
    return min(timed(lambda: tanhbound.certify(model, f=PLATE))[0] for _ in range(6)), 0


def graphs():
    chain = call(graph_seconds, "tanh")[0]
    yield Row("a tanh chain, 2-32-32-32-1", chain.seconds, chain.megabytes)
    for kind in (
        "skip connections",
        "a hard constraint",
        "Fourier features",
        "sin",
        "silu",
        "gelu",
        "softplus",
        "mish",
    ):
        cost = call(graph_seconds, kind)[0]
        ratio = cost.seconds / chain.seconds
        yield Row(f"with {kind}", cost.seconds, cost.megabytes, f"{ratio:.2f} x that; target 3 x", ratio <= 3)
    with tempfile.TemporaryDirectory() as folder:
        path = str(Path(folder) / "network.json")
        for text, shape in (
            (PLATE, [2, 32, 32, 32, 1]),
            (CUBE, [3, 32, 32, 1]),
            (FOUR, [4, 32, 32, 1]),
            (SIX, [6, 32, 32, 1]),
        ):
            call(train, path, text, (0, 1), shape)
            name, cost = f"certify {'-'.join(map(str, shape))}", command("certify", path, "--f", text, repeats=2)
            answer = json.loads(cost.output)
            yield within(name, cost, 60 if shape[0] > 4 else 2, 1000, f"error {answer['upper']:.0e}", answer["tight"])
            if shape[0] <= 4:
                in_l2 = command("certify", path, "--f", text, "--norm", "L2", repeats=2)
                ratio = in_l2.seconds / cost.seconds
                met = ratio <= 2 and json.loads(in_l2.output)["tight"]
                yield Row(f"{name} --norm L2", in_l2.seconds, in_l2.megabytes, f"{ratio:.2f} x that; target 2 x", met)
