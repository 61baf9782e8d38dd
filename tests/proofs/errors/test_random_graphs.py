"""Seeded random graphs over all the functions, against onnxruntime and against mpmath."""

import random

import mpmath as mp
import numpy as np
import pytest
from onnx_models import run_rows, save

from benchmarks import accuracy
from tanhbound import Network, certify
from tanhbound.models.network import ACTIVATIONS
from tanhbound.models.onnx.nodes import FUNCTIONS

IN_MPMATH = {
    "abs": abs,
    "relu": lambda u: max(u, 0),
    "square": lambda u: u * u,
    "log2": lambda u: mp.log(u, 2),
    "sigmoid": lambda u: 1 / (1 + mp.exp(-u)),
    "softplus": lambda u: mp.log1p(mp.exp(u)),
    "silu": lambda u: u / (1 + mp.exp(-u)),
    "mish": lambda u: u * mp.tanh(mp.log1p(mp.exp(u))),
    "elu": lambda u: u if u > 0 else mp.expm1(u),
    "gelu": lambda u: u * mp.ncdf(u),
    "gelu_tanh": lambda u: u / 2 * (1 + mp.tanh(mp.sqrt(2 / mp.pi) * (u + mp.mpf("0.044715") * u**3))),
}
# These get 2 + sin(u)/2, and the others sin(u)/2 or u itself.
ABOVE_ONE = {"log", "log2", "log10", "sqrt", "acosh"}
WITHIN_ONE = {"asin", "acos", "atanh", "tan", "log1p", "exp", "sinh", "cosh"}
NODES = {name.lower(): name for name in (*FUNCTIONS, "Elu", "Gelu")} | {"gelu_tanh": 'Gelu<approximate="tanh">'}
IN_FLOAT64 = ["tanh", "sigmoid", "exp", "log", "sin", "cos", "sqrt", "abs", "relu"]
WIDTH = 3


def in_mpmath(name):
    return IN_MPMATH.get(name) or getattr(mp, name)


class RandomGraph:
    """Builds ONNX text, and beside it the same steps on lists of mpmath's numbers."""

    def __init__(self, seed, dtype, inputs):
        self.rng, self.dtype = random.Random(seed), dtype
        self.lines, self.steps, self.constants = [], [], {}
        self.tensors = [self.dense("x", inputs, WIDTH)]

    def constant(self, *shape):
        values = np.array([self.rng.uniform(-1, 1) for _ in range(int(np.prod(shape)))], self.dtype).reshape(shape)
        return self.stored(values)

    def stored(self, values):
        self.constants[name := f"c{len(self.constants)}"] = np.asarray(values)
        return name

    def number(self, value):
        return self.stored(np.array(value, self.dtype))

    def step(self, node, function, *operands):
        self.lines.append(f"t{len(self.lines)} = {node}({', '.join(operands)})")
        self.steps.append((name := f"t{len(self.steps)}", function, operands))
        return name

    def dense(self, operand, inputs, outputs):
        weight, bias = self.constant(inputs, outputs), self.constant(outputs)
        if self.rng.random() < 0.5:
            return self.step("Gemm<alpha=0.75>", lambda x, w, b: x @ w * 0.75 + b, operand, weight, bias)
        return self.step("Add", np.add, self.step("MatMul", np.dot, operand, weight), bias)

    def within_one(self, operand):
        return self.step("Mul", np.multiply, self.step("Sin", np.frompyfunc(mp.sin, 1, 1), operand), self.number(0.5))

    def above_one(self, operand):
        return self.step("Add", np.add, self.within_one(operand), self.number(2))

    def apply(self, name):
        guard = self.above_one if name in ABOVE_ONE else self.within_one if name in WITHIN_ONE else str
        self.tensors.append(self.step(NODES[name], np.frompyfunc(in_mpmath(name), 1, 1), guard(self.tensors[-1])))

    def mix(self):
        last, other = self.tensors[-1], self.rng.choice(self.tensors)
        match self.rng.randrange(8):
            case 0:
                node, function = self.rng.choice([("Add", np.add), ("Sub", np.subtract), ("Mul", np.multiply)])
                result = self.step(node, function, last, self.dense(other, WIDTH, WIDTH))
            case 1:
                result = self.step("Div", np.divide, last, self.above_one(other))
            case 2:
                result = self.step("Pow", np.power, self.above_one(last), self.number(self.rng.choice([-2, 0.3, 3])))
            case 3:
                result = self.step("Pow", np.power, self.above_one(other), self.within_one(last))
            case 4:
                both = self.step("Concat<axis=1>", lambda a, b: np.concatenate([a, b]), last, other)
                result = self.dense(self.step("Div", np.divide, both, self.number(3)), 2 * WIDTH, WIDTH)
            case 5:
                places = self.stored(self.rng.choices(range(WIDTH), k=WIDTH))
                result = self.step("Mul", np.multiply, last, self.step("Gather<axis=1>", np.take, other, places))
            case 6:
                mean = self.step("ReduceMean", lambda x, _: x.sum(keepdims=True) / WIDTH, other, self.stored([1]))
                result = self.step("Add", np.add, last, mean)
            case _:
                result = self.step("Max", np.maximum, last, self.constant(WIDTH))
        self.tensors.append(result)

    def __call__(self, point):
        exact = np.frompyfunc(lambda value: mp.mpf(float(value)), 1, 1)
        known = {name: each if each.dtype.kind == "i" else exact(each) for name, each in self.constants.items()}
        known["x"] = exact(point)
        for name, function, operands in self.steps:
            known[name] = function(*(known[operand] for operand in operands))
        return known[self.steps[-1][0]][0]


def check(result, truth, points, outputs):
    """The certificate holds the largest size, and the run is within the bound on rounding."""
    with mp.workdps(40):
        values = [truth(point) for point in points]
        at_worst = abs(truth([float(each) for each in result.certificate.at]))
        moved = max(abs(value - float(output)) for value, output in zip(values, outputs, strict=True))
    assert max(map(abs, values)) <= float(result.upper) * (1 + 1e-15)
    assert float(result.lower) <= at_worst * (1 + 1e-12)
    assert moved <= float(result.rounding_error_bound)


NAMES = sorted(NODES)
CASES = [("float32", NAMES[start : start + 2]) for start in range(0, len(NAMES), 2)]
CASES += [("float64", IN_FLOAT64[start::3]) for start in range(3)]
CASES += [("float16", ["tanh", "gelu"]), ("float16", ["exp", "sigmoid"])]


@pytest.mark.parametrize("seed", range(len(CASES)))
def test_random_graphs(tmp_path, seed):
    (dtype, names), inputs = CASES[seed % len(CASES)], 1 + seed % 3 // 2
    graph = RandomGraph(seed, dtype, inputs)
    for name in names:
        graph.apply(name)
        graph.mix()
    output = graph.dense(graph.tensors[-1], WIDTH, 1)
    path = save(tmp_path, " ".join(graph.lines), f"T[N,{inputs}] x", output, dtype, **graph.constants)
    points = np.random.default_rng(seed).uniform(-1, 2, (25, inputs)).astype(dtype).astype(float)
    result = certify(path, f="0", domain=["-1:2"] * inputs, ratio=1.05)
    assert result.tight
    check(result, graph, points, run_rows(path, points)[:, 0])


@pytest.mark.parametrize("name", sorted(set(ACTIVATIONS) - NODES.keys()))
def test_chains_of_the_functions_that_onnx_lacks(name):
    bias = 2 if name in ABOVE_ONE else 0.125
    network = Network.dense([([[0.75], [-0.5]], [bias] * 2), ([[1.5, 1]], [0.25])], name, "float32")
    points, function = np.linspace(-1, 1, 25, dtype="f")[:, None], in_mpmath(name)
    inner = points @ np.float32([[0.75, -0.5]]) + np.float32(bias)
    runtime = next((each for _, each in accuracy.runtimes(name, "float32")), None)
    hidden = (
        np.atleast_2d(runtime(inner.ravel()))[0] if runtime else np.float32([function(float(u)) for u in inner.flat])
    )

    def truth(point):
        x = mp.mpf(float(point[0]))
        return 1.5 * function(0.75 * x + bias) + function(bias - x / 2) + 0.25

    check(certify(network, f="0", domain="-1:1"), truth, points, hidden.reshape(-1, 2) @ np.float32([1.5, 1]) + 0.25)
