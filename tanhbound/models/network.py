"""`Network`: dense layers whose weights are exact, as float64 or as fractions."""

from __future__ import annotations

import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field, fields, replace
from fractions import Fraction
from functools import cached_property
from itertools import groupby, pairwise
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from tanhbound.arithmetic.arrays import Array, Floats, elementwise, floats, fractions, nearest_float
from tanhbound.errors import InputError, quoted
from tanhbound.graph import vectors
from tanhbound.graph.float_values import outputs_at
from tanhbound.graph.primitives import DEFINITIONS, PRIMITIVES
from tanhbound.graph.tree import Node
from tanhbound.models import written
from tanhbound.models.originals import Original

# The name of a function of `formulas.primitives`, or None for a layer that has none.
Activation = str | None
ACTIVATIONS = (*PRIMITIVES, *DEFINITIONS)
FLOAT_TYPES = ("float64", "float32", "float16")
_HALF = Fraction(1, 2)
_MOST_SIZES_SHOWN = 16
_SPELLINGS = {"logistic": "sigmoid", "swish": "silu", "sine": "sin"}


def _as_array(given: ArrayLike | Iterable[Any]) -> Array:
    try:
        return np.asarray(given.detach().cpu() if hasattr(given, "detach") else given)
    except (ValueError, TypeError) as error:
        raise InputError(f"a weight or bias is not a plain array of numbers ({error})") from None


def exact_array(given: ArrayLike | Iterable[Any]) -> Array:
    """As float64 if that holds every value, else as fractions. Neither rounds."""
    values = np.asarray(given)
    if values.dtype.kind in "iu":
        values = values.astype(float) if np.all(np.abs(values) <= 2**53) else values.astype(object)
    if values.dtype == object:
        try:
            values = elementwise(lambda each: each if isinstance(each, Fraction | int) else Fraction(each))(values)
        except (ArithmeticError, TypeError, ValueError):
            raise InputError("a weight is not a finite number") from None
        return floats(values) if all(nearest_float(each) == each for each in values.flat) else values
    if values.dtype.name not in FLOAT_TYPES:
        raise InputError(f"weights of type {values.dtype.name} are not read; use {', '.join(FLOAT_TYPES)}")
    if not np.isfinite(values).all():
        raise InputError("a weight is NaN or infinite")
    return values.astype(float)


def read_activation(given: object, what: str = "the activation") -> str:
    name = re.sub("[- ]", "_", str(given).strip().lower())
    name = _SPELLINGS.get(name, name)
    if not isinstance(given, str) or name not in ACTIVATIONS:
        raise InputError(f"{what} {quoted(given)} is not known; use one of {', '.join(sorted(ACTIVATIONS))}")
    return name


def narrowest_type(names: Iterable[str]) -> str:
    """Of the float types among these names, or float64 if there is none."""
    return max({"float64", *names} & set(FLOAT_TYPES), key=FLOAT_TYPES.index)


def sizes_in_short(sizes: Sequence[int]) -> str:
    """Such as 1-20-20-1, or 1-20x100-1 for a hundred layers of 20."""
    parts = list(map(str, sizes))
    if len(parts) > _MOST_SIZES_SHOWN:
        runs = [(size, len(list(run))) for size, run in groupby(sizes)]
        parts = [f"{size}x{count}" if count > 1 else str(size) for size, count in runs]
    if len(parts) > _MOST_SIZES_SHOWN:
        parts[_MOST_SIZES_SHOWN - 2 : -1] = ["..."]
    return "-".join(parts)


def used_columns(weight: Array) -> Array:
    """Those that are not all zero, or the first if every one is: a layer cannot be empty."""
    used = np.flatnonzero((weight != 0).any(axis=0))
    return used if used.size else np.array([0])


def times(values: Array, factor: Fraction) -> Array:
    return values if factor == 1 else fractions(values) * factor


def _halved(values: Array) -> Array:
    return values / 2 if values.dtype != object and np.array_equal(values / 2 * 2, values) else times(values, _HALF)


@dataclass(frozen=True, eq=False, repr=False)
class Layer:
    """x ↦ activation(weight @ x + bias). The weight is outputs by inputs."""

    weight: Array
    bias: Array
    activation: Activation = None

    def __repr__(self) -> str:
        return f"<Layer: weight of shape {self.weight.shape}, {self.activation or 'linear'}>"

    def after(self, inner: Layer) -> Layer:
        """This layer following one with no activation, multiplied out exactly."""
        outer = fractions(self.weight)
        inner_weight, inner_bias = fractions(inner.weight), fractions(inner.bias)
        weight, bias = np.zeros((len(outer), inner_weight.shape[1]), object), fractions(self.bias).copy()
        for middle, row in enumerate(inner_weight):  # Most layers that are folded are diagonal.
            used = np.flatnonzero(row)
            weight[:, used] += np.outer(outer[:, middle], row[used])
            bias += outer[:, middle] * inner_bias[middle]
        return Layer(weight, bias, self.activation)


@dataclass(frozen=True)
class SavedProblem:
    """What a file says that its network approximates. Ends of the domain are constant expressions."""

    target: str | None = None
    domain: tuple[tuple[str, str], ...] | None = None
    variables: tuple[str, ...] | None = None
    k: int | None = None
    where: tuple[str, ...] | None = None


@dataclass(frozen=True, eq=False, repr=False)
class Network:
    """Layers as they are run, and the float type that they are run in.

    `layer_names` are those of a file of bare weights, in order, and `left_out` names what else is in that file.
    `input_names` and `output_names` are those that a model gives, with "" for an output that has none.
    """

    layers: tuple[Layer, ...]
    dtype: str = "float64"
    problem: SavedProblem = field(default_factory=SavedProblem)
    input_names: tuple[str, ...] | None = None
    layer_names: tuple[str, ...] | None = None
    output_names: tuple[str, ...] | None = None
    left_out: tuple[str, ...] = ()
    # Not in __init__, so that a copy with other layers never inherits them.
    _written: Node | None = field(default=None, init=False)
    original: Original | None = field(default=None, init=False)

    def __post_init__(self) -> None:
        if not self.layers:
            raise InputError("the network has no layers")
        if self.dtype not in FLOAT_TYPES:
            raise InputError(f"the float type must be one of {', '.join(FLOAT_TYPES)}")
        for number, layer in enumerate(self.layers, 1):
            if layer.activation is not None and layer.activation != read_activation(layer.activation):
                raise InputError(f"layer {number}: write its activation as {read_activation(layer.activation)!r}")
            if layer.weight.ndim != 2 or not layer.weight.size or layer.bias.shape != layer.weight.shape[:1]:
                raise InputError(
                    f"layer {number} has a weight of shape {layer.weight.shape} and a bias of shape "
                    f"{layer.bias.shape}; a weight is outputs by inputs, with one bias for each output"
                )
        for number, (inner, outer) in enumerate(pairwise(self.layers), 1):
            if outer.weight.shape[1] != len(inner.bias):
                raise InputError(
                    f"layer {number} gives {len(inner.bias)} values, but layer {number + 1} takes "
                    f"{outer.weight.shape[1]}; list layers in order, with each weight outputs by inputs"
                )

    @classmethod
    def dense(
        cls,
        layers: Iterable[tuple[ArrayLike | Iterable[Any], ArrayLike | Iterable[Any]]],
        activation: Activation = "tanh",
        dtype: str | None = None,
    ) -> Network:
        """From (weight, bias) pairs, with the activation after every layer but the last.

        The float type is by default the narrowest among the arrays'.
        """
        name = None if activation is None else read_activation(activation)
        pairs = [(_as_array(weight), _as_array(bias)) for weight, bias in layers]
        built = [Layer(exact_array(weight), exact_array(bias), name) for weight, bias in pairs]
        dtype = dtype or narrowest_type(part.dtype.name for pair in pairs for part in pair)
        return cls((*built[:-1], *(replace(last, activation=None) for last in built[-1:])), dtype)

    def written_as(self, graph: Node, original: Original | None) -> Network:
        """The same network, run by the steps of this graph, which must be the same function in exact arithmetic."""
        network = replace(self)
        object.__setattr__(network, "_written", graph)
        object.__setattr__(network, "original", original)
        return network

    def __reduce__(self) -> tuple[Any, ...]:
        return (
            Network,
            tuple(getattr(self, each.name) for each in fields(self) if each.init),
            {"_written": self._written},
        )

    def __repr__(self) -> str:
        return f"<Network: {self.description}, {self.dtype}>"

    @property
    def description(self) -> str:
        """The chain in one line, such as "1-20-20-1, tanh"."""
        sizes = [self.inputs, *self.widths, *([] if self.layers[-1].activation else [self.outputs])]
        kinds = dict.fromkeys(layer.activation for layer in self.layers if layer.activation)
        names = f", layers {' > '.join(self.layer_names)}" if self.layer_names else ""
        return f"{sizes_in_short(sizes)}, {' and '.join(kinds) or 'linear'}{names}"

    @property
    def inputs(self) -> int:
        return int(self.layers[0].weight.shape[1])

    @property
    def outputs(self) -> int:
        return len(self.layers[-1].bias)

    @property
    def widths(self) -> tuple[int, ...]:
        """The neurons in each layer that has an activation."""
        return tuple(len(layer.bias) for layer in self.layers if layer.activation)

    @cached_property
    def graph(self) -> Node:
        """The outputs as one node, step by step as they are run. Input i is `tree.variable(i)`."""
        if self._written is not None:
            return self._written
        values = vectors.inputs(self.inputs)
        for layer in self.layers:
            values = vectors.dense(values, layer.weight, layer.bias)
            values = written.call(layer.activation, values) if layer.activation else values
        return values

    @property
    def has_float_weights(self) -> bool:
        """Whether a float type holds every weight. If none does, there is no running it as it stands."""
        if self._written is not None:  # Its layers may hold a quotient that the graph works out from floats.
            return True
        return all(exact_array(part).dtype != object for part in self._arrays())

    def _arrays(self) -> list[Array]:
        return [part for layer in self.layers for part in (layer.weight, layer.bias)]

    @property
    def max_weight(self) -> Fraction:
        return max(Fraction(np.abs(part[part != 0]).max(initial=0)) for part in self._arrays())

    @property
    def nonzero_fraction(self) -> Fraction:
        arrays = self._arrays()
        return Fraction(sum(int(np.count_nonzero(part)) for part in arrays), sum(part.size for part in arrays))

    def __call__(self, points: ArrayLike) -> Floats:
        """Outputs in plain float64, a row for each row of inputs. Nothing about them is certified."""
        return outputs_at(self.graph, self.inputs, points)

    def rounded(self) -> Network | None:
        """With each weight rounded to the float type, or None if one is too large for it."""
        with np.errstate(over="ignore"):
            parts = [floats(part).astype(self.dtype).astype(float) for part in self._arrays()]
        if not all(np.isfinite(part).all() for part in parts):
            return None
        return replace(
            self, layers=tuple(map(Layer, parts[::2], parts[1::2], (each.activation for each in self.layers)))
        )

    def fits_float_type(self) -> bool:
        rounded = self.rounded()
        return rounded is not None and all(map(np.array_equal, rounded._arrays(), self._arrays()))

    def with_tanh(self) -> Network:
        """The same function with no sigmoid, as sigmoid(z) = (1 + tanh(z/2))/2."""
        layers: list[Layer] = []
        for layer in self.layers:
            if layer.activation not in ("tanh", "sigmoid", None):
                raise InputError(f"a {layer.activation} layer cannot be written with tanh; keep this network as .onnx")
            if layer.activation == "sigmoid":
                halves = np.full(len(layer.bias), 0.5)
                layers += [Layer(_halved(layer.weight), _halved(layer.bias), "tanh"), Layer(np.diag(halves), halves)]
            else:
                layers.append(layer)
        return replace(self, layers=tuple(layers))

    def folded(self) -> Network:
        """The same function, exactly, with an activation after every layer but the last."""
        layers: list[Layer] = []
        for layer in self.layers:
            layers.append(layer.after(layers.pop()) if layers and not layers[-1].activation else layer)
        if layers[-1].activation:
            layers.append(Layer(np.eye(self.outputs), np.zeros(self.outputs)))
        return replace(self, layers=tuple(layers))

    def for_output(self, output: int) -> Network:
        """One output, without the neurons that it does not depend on."""
        layers, kept = [], np.array([output])
        for place, layer in reversed(list(enumerate(self.layers))):
            weight, bias = layer.weight[kept], layer.bias[kept]
            if place:
                kept = used_columns(weight)
                weight = weight[:, kept]
            layers.append(Layer(weight, bias, layer.activation))
        return replace(self, layers=tuple(reversed(layers)))
