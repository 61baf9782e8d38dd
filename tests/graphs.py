"""Small models written twice: as a graph, and as a plain mpmath function that shares no code with it."""

import random
from fractions import Fraction

import mpmath as mp
import numpy as np

from tanhbound.graph import tree, vectors
from tanhbound.graph.rewriting import substituted
from tanhbound.models import written
from tanhbound.models.model import GraphModel
from tanhbound.problem.reading.options import read_problem
from tanhbound.proofs.errors.expression import Expression
from tanhbound.proofs.numbers.pieces import Frame, Pieces


def _sigmoid(u):
    return 1 / (1 + mp.exp(-u))


SMOOTH = {name: getattr(mp, name) for name in "tanh sin cos erf atan sech asinh".split()} | {
    "sigmoid": _sigmoid,
    "silu": lambda u: u * _sigmoid(u),
    "softplus": lambda u: mp.log(1 + mp.exp(u)),
    "gelu": lambda u: u * (1 + mp.erf(u / mp.sqrt(2))) / 2,
}
KINKED = {"relu": lambda u: max(u, 0), "abs": abs, "elu": lambda u: u if u > 0 else mp.exp(u) - 1}


class Twin:
    """`function` maps a list of inputs to a list of values."""

    def __init__(self, node, function):
        self.node, self.function = node, function

    @classmethod
    def inputs(cls, count):
        return cls(vectors.inputs(count), list)

    def dense(self, weight, bias):
        rows = list(zip(np.array(weight, float).tolist(), np.array(bias, float).tolist(), strict=True))

        def function(point):
            values = self.function(point)
            return [mp.fdot(row, values) + shift for row, shift in rows]

        return Twin(vectors.dense(self.node, np.array(weight, float), np.array(bias, float)), function)

    def call(self, name):
        plain = (SMOOTH | KINKED | {"exp": mp.exp, "log": mp.log, "sqrt": mp.sqrt})[name]
        return Twin(written.call(name, self.node), lambda point: list(map(plain, self.function(point))))

    def joined(self, other, build, plain):
        return Twin(build(self.node, other.node), lambda x: list(map(plain, self.function(x), other.function(x))))

    def beside(self, other):
        return Twin(vectors.concat([self.node, other.node]), lambda x: self.function(x) + other.function(x))

    def reversed(self):
        return Twin(vectors.pick(self.node, range(self.node.size)[::-1]), lambda x: self.function(x)[::-1])

    def model(self, inputs, dtype="float64"):
        return GraphModel(self.node, inputs, dtype)

    def value(self, *point):
        return self.function(point)[0]


def random_twin(seed, inputs, kinks=False, depth=3, width=3):
    """Dense layers with skips, gates, quotients and concatenations. It has one output, and is defined everywhere."""
    rng, numbers = random.Random(seed), np.random.default_rng(seed)

    def dense(twin, size=width):
        weight = numbers.normal(size=(size, twin.node.size)) / twin.node.size**0.5
        return twin.dense(weight.astype("float32"), (numbers.normal(size=size) / 2).astype("float32"))

    def layer(twin):
        return dense(twin).call(rng.choice(list(KINKED if kinks and rng.random() < 0.6 else SMOOTH)))

    twin = layer(Twin.inputs(inputs))
    for _ in range(depth - 1):
        other = layer(twin)
        match rng.randrange(5):
            case 0:
                twin = twin.joined(other.reversed(), written.add, lambda a, b: a + b)
            case 1:
                twin = twin.joined(other, written.multiply, lambda a, b: a * b)
            case 2:
                twin = twin.joined(other.call("tanh").call("exp"), written.divide, lambda a, b: a / b)
            case 3:
                twin = dense(twin.beside(other))
            case 4:
                twin = other
    return dense(twin, 1)


def box_of(ranges):
    return read_problem(f="0", domain={f"x{place}": ends for place, ends in enumerate(ranges, 1)}).box


def expression_of(node, ranges, order=0):
    box = box_of(ranges)
    return Expression([substituted(node, box.input_nodes())], Frame(box), order)


def formula(text, ranges, order=0):
    problem = read_problem(f=text, domain=dict(zip("xyz", ranges, strict=False)))
    return Expression([problem.target.root], Frame(problem.box), order)


def piece(centre, half):
    return Pieces(np.array([centre], float), np.array([half], float))


def point_of(ranges, pieces, place, local):
    """The exact inputs at a piece's own coordinates, which may be complex."""
    ends = [[mp.mpf(Fraction(end).numerator) / Fraction(end).denominator for end in each] for each in ranges]
    units = (mp.mpf(c) + mp.mpf(h) * t for c, h, t in zip(*pieces.take(place), local, strict=True))
    return [low + (high - low) * unit for (low, high), unit in zip(ends, units, strict=True)]


X, Y = tree.variable(0), tree.variable(1)
