"""Plain mpmath evaluators and random inputs. They share no code with the product."""

import json
from fractions import Fraction
from itertools import pairwise
from pathlib import Path

import mpmath as mp
import numpy as np

NAMES = {name: getattr(mp, name) for name in "sin cos tan exp log sqrt sinh cosh tanh sech atan erf pi e".split()}
NAMES |= {"abs": abs, "sigmoid": lambda u: 1 / (1 + mp.exp(-u)), "relu": lambda u: max(u, 0), "max": max, "min": min}


def printed(value):
    """A JSON figure as the decimal that was printed."""
    return Fraction(str(value))


def real(value):
    value = Fraction(value)
    return mp.mpf(value.numerator) / value.denominator


def function_of(text, variables="x"):
    """For formulas that the tests themselves wrote, with numbers that floats hold exactly."""
    return eval(f"lambda {', '.join(variables)}: {text.replace('^', '**')}", dict(NAMES))


def saved_network(path):
    document = json.loads(Path(path).read_text())
    return layers_function([(layer["weight"], layer["bias"]) for layer in document["layers"]])


def layers_function(layers, output=0):
    """Call it at the precision at which it was made."""
    layers = [
        (
            [[(place, real(weight)) for place, weight in enumerate(row) if weight] for row in weights],
            [real(b) for b in bias],
        )
        for weights, bias in layers
    ]

    def evaluate(*values):
        for depth, (rows, bias) in enumerate(layers):
            values = [mp.tanh(value) for value in values] if depth else values
            values = [
                mp.fdot((weight, values[place]) for place, weight in row) + b for row, b in zip(rows, bias, strict=True)
            ]
        return values if output is None else values[output]

    return evaluate


def network_function(network, output=0):
    return layers_function([(layer.weight.tolist(), layer.bias.tolist()) for layer in network.layers], output)


def indices(order, dimension):
    return [index for index in np.ndindex((order + 1,) * dimension) if sum(index) <= order]


def derivative(function, point, index):
    return mp.diff(function, tuple(point), tuple(index)) if any(index) else function(*point)


def worst(function, points, order=0):
    return max(abs(derivative(function, point, index)) for point in points for index in indices(order, len(point)))


def box_points(random, box, count):
    """The two extreme corners, and random points."""
    shares = [[0] * len(box), [1] * len(box), *([random.random() for _ in box] for _ in range(count))]
    return [
        [real(low) + (real(high) - real(low)) * share for (low, high), share in zip(box, row, strict=True)]
        for row in shares
    ]


def random_formula(random, variables, depth=3, kinks=False):
    """A formula that is defined everywhere."""
    if depth == 0:
        slope, shift = random.choice([-2, -1.5, -0.5, 0.25, 1, 3]), random.choice([0, 0.5, -0.25])
        return f"({slope}*{random.choice(variables)} + {shift})"
    first, second = (random_formula(random, variables, random.randrange(depth), kinks) for _ in range(2))
    shapes = [f"({first} + {second})", f"({first} - 2*{second})", f"({first}*{second})", f"({first}*{second})"]
    shapes += [f"{name}({first})" for name in ("sin", "cos", "tanh", "atan", "erf", "sech", "sigmoid")]
    shapes += [f"exp(sin({first}))", f"exp(-{first}^2)", f"({first}/(1 + {second}^2))", f"log(2 + cos({first}))"]
    shapes += [
        f"sqrt(1 + {first}^2)",
        f"(2 + sin({first}))^-1.25",
        f"({first}^3)",
        f"tan(cos({first}))",
        f"sinh(atan({first}))",
    ]
    shapes += [f"abs({first})", f"(relu({first})^2)", f"max({first}, {second})", f"(abs({first})^2.5)"] * (2 * kinks)
    return random.choice(shapes)


def random_box(random, dimension):
    """Its ends are not dyadic."""
    lows = [Fraction(random.randint(-10, 5), 7) for _ in range(dimension)]
    return [(low, low + Fraction(random.randint(1, 9), 6)) for low in lows]


def random_layers(seed, shape, scale=1.0):
    random = np.random.default_rng(seed)
    return [(random.normal(size=(n, m)) * scale / m**0.5, random.normal(size=n) / 2) for m, n in pairwise(shape)]
