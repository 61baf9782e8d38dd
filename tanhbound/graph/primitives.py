"""Every function that a formula or a network may use, one record each.

A primitive states the facts that proofs need of it, and takes its values from Arb's function of the same
name. A definition is written in terms of others, and needs no facts. An unknown name raises `KeyError`.
"""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator
from fractions import Fraction
from importlib import import_module
from itertools import count
from typing import TYPE_CHECKING, Any, Literal, NamedTuple, Protocol, cast

from tanhbound.graph import tree
from tanhbound.graph.tree import ONE, PI, Node

if TYPE_CHECKING:
    from flint import arb

NONZERO, NONNEGATIVE, POSITIVE = "nonzero", "at least 0", "positive"
_HALF = Fraction(1, 2)
_QUARTER_PI_SQUARED_DOWN = 2.4674
# Cramér's constant in |H_n(x)| exp(−x²/2) ≤ K √(2ⁿ n!), rounded up.
_CRAMER_THOUSANDTHS = 1087

Needs = Callable[[Node], Iterable[tuple[Node, str]]]


class Accuracy(NamedTuple):
    """A runtime's g(x) is assumed within u·(absolute + relative·|g(x)| + operand·|x|), for its unit of rounding u.

    Underflow may lose the smallest normal number besides. Each figure is at least twice the worst that
    `benchmarks/accuracy.py` finds in NumPy, PyTorch and onnxruntime.
    """

    absolute: float = 0
    relative: float = 0
    operand: float = 0


class Operand(NamedTuple):
    """A real range of u, in Arb. `largest` bounds the size of a named primitive on it."""

    one: arb
    low: arb
    least_size: arb
    high: arb
    largest: Callable[[str], arb]


class Disc(Protocol):
    """Arrays of complex discs with real centres. `share` is the radius over the distance to a singularity."""

    @property
    def centre(self) -> Any: ...
    @property
    def radius(self) -> Any: ...
    @property
    def share(self) -> Any: ...
    def exp(self, exponent: Any) -> Any:
        """An upper bound on exp, for an exponent that came of a few rounded operations."""


class Primitive(NamedTuple):
    """A real analytic function g.

    slope:     g′(u), given u and g(u).
    shape:     how its real range is found: it is increasing, a wave of period 2π, an even bell, or any.
    exactly:   one rational argument, and the rational value there.
    terms:     bounds on |g^(j)(u)|/j! over a range of u, for j = 1, 2, …
    reach:     the squared distance from a real point to the nearest singularity, or None if there is none.
    tail:      a bound on the Taylor terms of order 3 and above, on a disc that stays short of a singularity.
    off_cuts:  whether a complex rectangle avoids the branch cuts. Poles need no test, as Arb finds them.
    needs:     what must hold of a real u.
    bounds:    whole numbers between which it stays on the whole real line, if there are any.
    modulus:   for a function of `special`, a bound on its size within a radius of a real range.
    accuracy:  what is assumed of runtimes, in every float type or in each.
    """

    slope: Callable[[Node, Node], Node]
    shape: Literal["increasing", "sine", "cosine", "bell", "any"]
    exactly: tuple[int, int] | None
    terms: Callable[[Operand], Iterable[arb]]
    reach: Callable[[Any], Any] | None
    tail: Callable[[Disc], Any]
    accuracy: Accuracy | dict[str, Accuracy]
    off_cuts: Callable[[arb, arb], bool] = lambda real, imaginary: True
    needs: Needs = lambda u: ()
    bounds: tuple[int, int] | None = None
    modulus: Callable[[arb, arb, arb], arb] | None = None


class Definition(NamedTuple):
    """A function in terms of others. `slope` is given where it is smoother than the parts of `value` show.

    A runtime may form `headroom` times the value on its way, and so overflow early.
    """

    value: Callable[[Node], Node]
    accuracy: Accuracy | dict[str, Accuracy]
    needs: Needs = lambda u: ()
    slope: Callable[[Node], Node] | None = None
    headroom: int = 1


def function(name: str, operand: Node) -> Node:
    """The named function of a node, in terms of primitives."""
    if name in DEFINITIONS:
        return DEFINITIONS[name].value(operand)
    known = PRIMITIVES[name].exactly
    return tree.number(known[1]) if known and operand.value == known[0] else tree.node(name, [operand])


def special_function(family: str, order: Fraction | int, operand: Node) -> Node:
    return tree.node(f"{family}:{order}", [operand])


class _Records(dict[str, Primitive]):
    """It lists those that a network may use. It also answers for each special function, whose name has a colon."""

    def __contains__(self, name: object) -> bool:
        return super().__contains__(name) or ":" in str(name)

    def __missing__(self, name: str) -> Primitive:
        if name not in self:
            raise KeyError(name)
        return cast(Primitive, import_module("tanhbound.graph.special").special_record(name))  # It loads Arb.


def record(name: str) -> Primitive | Definition:
    return DEFINITIONS.get(name) or PRIMITIVES[name]


def _running(first: arb, ratios: Iterable[arb]) -> Iterator[arb]:
    yield first
    for ratio in ratios:
        yield (first := first * ratio)


def _over_factorials(size: arb, one: arb) -> Iterator[arb]:
    return _running(size, (one / order for order in count(2)))


def _wave_terms(u: Operand, own: str, other: str) -> Iterator[arb]:
    sizes = u.largest(own), u.largest(other)
    return (sizes[order % 2] * each for order, each in enumerate(_over_factorials(u.one, u.one), 1))


def _pole_terms(u: Operand, first: arb) -> Iterator[arb]:
    """tanh and sech are sums of ±1/(u − p) over the poles p = (n+½)πi, and Σ 1/|u − p|² = tanh(u)/u."""
    least = u.least_size
    reach = (least**2 + u.one.pi() ** 2 / 4).sqrt()
    poles = least.tanh() / least if least > 0 else u.one
    yield first
    yield from _running(poles / reach, (1 / reach for _ in count()))


def _pole_tail(disc: Disc) -> Any:
    return disc.radius * disc.share * disc.share / ((1 - disc.share) * abs(disc.centre).clip(1))


def _logarithmic_tail(disc: Disc) -> Any:
    """The terms of log, atan and asinh are at most share^j/j."""
    return disc.share * disc.share * disc.share / (3 * (1 - disc.share))


def _entire_tail(disc: Disc, third_derivative: Any) -> Any:
    return third_derivative * disc.radius * disc.radius * disc.radius / 6


def _erf_terms(u: Operand) -> Iterator[arb]:
    scale, bell = 2 / u.one.pi().sqrt(), (-(u.least_size**2) / 2).exp()
    yield scale * bell**2
    ratios = ((u.one * 2 * order).sqrt() / (order + 1) for order in count(2))
    yield from _running(scale * bell * _CRAMER_THOUSANDTHS / 1000 / (u.one * 2).sqrt(), ratios)


def _erf_tail(disc: Disc) -> Any:
    """erf‴(z) = (2/√π)(4z² − 2) exp(−z²), and Re z² ≥ centre²/2 − radius². The 0.499 covers rounding."""
    farthest = abs(disc.centre) + disc.radius
    bell = disc.exp(1.001 * disc.radius * disc.radius - 0.499 * disc.centre * disc.centre)
    return _entire_tail(disc, 1.13 * (4 * farthest * farthest + 2) * bell)


def _minus(node: Node) -> Node:
    return tree.scaled(-1, node)


def _one_plus(node: Node) -> Node:
    return ONE + node


def _square(node: Node) -> Node:
    return tree.power(node, 2)


def _inverse(node: Node) -> Node:
    return tree.power(node, -1)


def _root(node: Node) -> Node:
    return tree.power(node, _HALF)


def _positive(u: Node) -> list[tuple[Node, str]]:
    return [(u, POSITIVE)]


def _absolute(**units: float) -> dict[str, Accuracy]:
    return {dtype: Accuracy(absolute=each) for dtype, each in units.items()}


PRIMITIVES = _Records(
    {
        "exp": Primitive(
            slope=lambda u, value: value,
            shape="increasing",
            exactly=(0, 1),
            terms=lambda u: _over_factorials(u.high.exp(), u.one),
            reach=None,
            tail=lambda disc: _entire_tail(disc, disc.exp(disc.centre + disc.radius)),
            accuracy=Accuracy(relative=8),
        ),
        "log": Primitive(
            slope=lambda u, value: _inverse(u),
            shape="increasing",
            exactly=(1, 0),
            terms=lambda u: (1 / (order * u.least_size**order) for order in count(1)),
            reach=lambda centre: centre.clip(0) * centre.clip(0),
            tail=_logarithmic_tail,
            accuracy=Accuracy(absolute=6, relative=6),
            off_cuts=lambda real, imaginary: real > 0 or not imaginary.contains(0),
            needs=_positive,
        ),
        "sin": Primitive(
            slope=lambda u, value: function("cos", u),
            shape="sine",
            exactly=(0, 0),
            terms=lambda u: _wave_terms(u, "sin", "cos"),
            reach=None,
            tail=lambda disc: _entire_tail(disc, disc.exp(disc.radius)),
            accuracy=_absolute(float16=2, float32=4, float64=14),
            bounds=(-1, 1),
        ),
        "cos": Primitive(
            slope=lambda u, value: _minus(function("sin", u)),
            shape="cosine",
            exactly=(0, 1),
            terms=lambda u: _wave_terms(u, "cos", "sin"),
            reach=None,
            tail=lambda disc: _entire_tail(disc, disc.exp(disc.radius)),
            accuracy=_absolute(float16=2, float32=4, float64=14),
            bounds=(-1, 1),
        ),
        "tanh": Primitive(
            slope=lambda u, value: _one_plus(_minus(_square(value))),
            shape="increasing",
            exactly=(0, 0),
            terms=lambda u: _pole_terms(u, u.least_size.sech() ** 2),
            reach=lambda centre: centre * centre + _QUARTER_PI_SQUARED_DOWN,
            tail=_pole_tail,
            accuracy=_absolute(float16=2, float32=11, float64=20),
            bounds=(-1, 1),
        ),
        "sech": Primitive(
            slope=lambda u, value: _minus(value * function("tanh", u)),
            shape="bell",
            exactly=(0, 1),
            terms=lambda u: _pole_terms(u, u.least_size.sech().min(u.one / 2)),
            reach=lambda centre: centre * centre + _QUARTER_PI_SQUARED_DOWN,
            tail=_pole_tail,
            accuracy=Accuracy(absolute=7),
            bounds=(0, 1),
        ),
        "atan": Primitive(
            slope=lambda u, value: _inverse(_one_plus(_square(u))),
            shape="increasing",
            exactly=(0, 0),
            terms=lambda u: (1 / (order * (1 + u.least_size**2).sqrt() ** max(2, order)) for order in count(1)),
            reach=lambda centre: centre * centre + 1,
            tail=_logarithmic_tail,
            accuracy=Accuracy(absolute=8),
            off_cuts=lambda real, imaginary: imaginary.abs_upper() < 1 or not real.contains(0),
            bounds=(-2, 2),
        ),
        # Its slope is 1/√(1 + u²), whose Taylor coefficients hold Legendre's polynomials, and those are at most 1.
        "asinh": Primitive(
            slope=lambda u, value: tree.power(_one_plus(_square(u)), -_HALF),
            shape="increasing",
            exactly=(0, 0),
            terms=lambda u: (1 / (order * (1 + u.least_size**2).sqrt() ** order) for order in count(1)),
            reach=lambda centre: centre * centre + 1,
            tail=_logarithmic_tail,
            accuracy=Accuracy(absolute=5, relative=5),
            off_cuts=lambda real, imaginary: imaginary.abs_upper() < 1 or not real.contains(0),
        ),
        "erf": Primitive(
            slope=lambda u, value: tree.scaled(2, tree.power(PI, -_HALF) * function("exp", _minus(_square(u)))),
            shape="increasing",
            exactly=(0, 0),
            terms=_erf_terms,
            reach=None,
            tail=_erf_tail,
            accuracy=Accuracy(absolute=4),
            bounds=(-1, 1),
        ),
    }
)


def _hyperbolic(u: Node, sign: int) -> Node:
    return tree.combination([(_HALF, function("exp", u)), (sign * _HALF, function("exp", _minus(u)))])


def _mean_with_one(node: Node) -> Node:
    return tree.scaled(_HALF, _one_plus(node))


def _asin(u: Node) -> Node:
    """By the half angle, which stays finite at ±1."""
    return tree.scaled(2, function("atan", u * _inverse(_one_plus(_root(_one_plus(_minus(_square(u))))))))


def _within_one(requirement: str) -> Needs:
    return lambda u: [(_one_plus(u), requirement), (_one_plus(_minus(u)), requirement)]


def _logarithm(base: int) -> Definition:
    return Definition(
        lambda u: function("log", u) * _inverse(function("log", tree.number(base))), Accuracy(6, 6), _positive
    )


def _gelu_tanh(u: Node) -> Node:
    cubic = u + tree.scaled(Fraction("0.044715"), tree.power(u, 3))
    return u * _mean_with_one(function("tanh", _root(tree.scaled(2, _inverse(PI))) * cubic))


def _mish(u: Node) -> Node:
    """u·tanh(softplus u), through s = sigmoid(−u), which cannot overflow: tanh(−log s) = 2/(1 + s²) − 1."""
    return u * (tree.scaled(2, _inverse(_one_plus(_square(function("sigmoid", _minus(u)))))) - ONE)


def _decay_below_zero(u: Node) -> Node:
    return function("exp", _minus(tree.kink(_minus(u), 1, 0)))


# PyTorch takes softplus(u) to be u above 20, which is 2.1e-9 off: 1.9e7 units of float64.
_SOFTPLUS_ACCURACY = {"float16": Accuracy(4, 4), "float32": Accuracy(4, 4), "float64": Accuracy(3.8e7, 4)}

DEFINITIONS: dict[str, Definition] = {
    "sqrt": Definition(_root, Accuracy(relative=4), lambda u: [(u, NONNEGATIVE)]),
    "square": Definition(_square, Accuracy(relative=2)),
    "abs": Definition(lambda u: tree.kink(u, 1, 1), Accuracy()),
    "relu": Definition(lambda u: tree.kink(u, 1, 0), Accuracy()),
    "tan": Definition(
        lambda u: function("sin", u) * _inverse(function("cos", u)),
        Accuracy(7, 7),
        lambda u: [(function("cos", u), NONZERO)],
    ),
    "sinh": Definition(lambda u: _hyperbolic(u, -1), Accuracy(8, 8), headroom=2),
    "cosh": Definition(lambda u: _hyperbolic(u, 1), Accuracy(8, 8), headroom=2),
    "asin": Definition(_asin, Accuracy(12), _within_one(NONNEGATIVE)),
    "acos": Definition(lambda u: tree.scaled(_HALF, PI) + _minus(_asin(u)), Accuracy(18), _within_one(NONNEGATIVE)),
    "acosh": Definition(
        lambda u: function("log", u + _root(_square(u) + tree.number(-1))),
        Accuracy(5, 5),
        lambda u: [(u + tree.number(-1), NONNEGATIVE)],
    ),
    "atanh": Definition(
        lambda u: tree.scaled(_HALF, function("log1p", u) + _minus(function("log1p", _minus(u)))),
        Accuracy(5, 5),
        _within_one(POSITIVE),
    ),
    "log2": _logarithm(2),
    "log10": _logarithm(10),
    "log1p": Definition(lambda u: function("log", _one_plus(u)), Accuracy(5, 5), lambda u: _positive(_one_plus(u))),
    "expm1": Definition(lambda u: function("exp", u) + tree.number(-1), Accuracy(7, 7)),
    "erfc": Definition(lambda u: _one_plus(_minus(function("erf", u))), Accuracy(4)),
    "sigmoid": Definition(
        lambda u: _mean_with_one(function("tanh", tree.scaled(_HALF, u))), _absolute(float16=3, float32=6, float64=4)
    ),
    "softplus": Definition(
        lambda u: function("log1p", function("exp", u)), _SOFTPLUS_ACCURACY, slope=lambda u: function("sigmoid", u)
    ),
    "silu": Definition(lambda u: u * function("sigmoid", u), Accuracy(7, 0, 7)),
    "mish": Definition(_mish, Accuracy(10, 0, 10)),
    "gelu": Definition(
        lambda u: u * _mean_with_one(function("erf", u * _root(tree.number(_HALF)))), Accuracy(6, 0, 6), headroom=2
    ),
    "gelu_tanh": Definition(_gelu_tanh, Accuracy(6, 0, 6), headroom=2),
    "elu": Definition(
        lambda u: tree.combination([(1, tree.kink(u, 1, 0)), (1, _decay_below_zero(u)), (-1, ONE)]),
        Accuracy(4),
        slope=_decay_below_zero,
    ),
}

# What is assumed of a runtime's Pow.
POWER_ACCURACY = Accuracy(relative=10)


def accuracy(name: str, dtype: str) -> Accuracy:
    """What is assumed of runtimes that work out the named function, or "power", in this float type."""
    assumed = POWER_ACCURACY if name == "power" else record(name).accuracy
    return assumed if isinstance(assumed, Accuracy) else assumed[dtype]
