"""Makes a chain of dense layers from named arrays, and refuses to guess what they leave out."""

from __future__ import annotations

import re
from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from tanhbound import limits
from tanhbound.arithmetic.arrays import Array
from tanhbound.errors import InputError, quoted
from tanhbound.models.export_lines import TORCH_EXPORT
from tanhbound.models.network import Network
from tanhbound.models.weights.array_files import Stored
from tanhbound.models.weights.layer_order import (
    DoubtError,
    Sizes,
    as_option,
    fits,
    listed,
    natural_order,
    running_order,
)
from tanhbound.models.weights.leftovers import is_optimiser_state, unexplained, without_room

EXPORT_ADVICE = (
    "Scaling, constraints and skip connections are not in a file of weights. If the model has any, export it whole: "
    + TORCH_EXPORT
)
# Each gives a layer's name, and whether an array is its weight or its bias. Only some say how a weight is laid out.
_BY_ROWS, _BY_COLUMNS = "outputs by inputs", "inputs by outputs"
_PATTERNS = [
    (re.compile(pattern, re.IGNORECASE), layout)
    for pattern, layout in (
        (r"(?:(?P<layer>.*)\.)?(?:(?P<weight>weight)|bias)", _BY_ROWS),
        (r"(?:(?P<layer>.*)[._/])?(?:(?P<weight>kernel)|bias)(?::0)?", _BY_COLUMNS),
        (r"(?P<layer>.*dense[_0-9]*)/vars/(?:(?P<weight>0)|1)", _BY_COLUMNS),
        (r"(?P<layer>.*?)[._/]?(?:(?P<weight>weights?)|bias(?:es)?)", None),
        (r"(?:(?P<layer>.*)[._/])?(?:(?P<weight>w)|b)(?::0)?", None),
        (
            r"(?P<scope>.*[./])?(?:(?P<weight>weights?|ws?|coefs?)|bias(?:es)?|bs?|intercepts?)[._]*(?P<layer>[0-9]+)",
            None,
        ),
    )
]


class _Dense(NamedTuple):
    weight: str
    bias: str | None
    layout: str | None


def _role(name: str) -> tuple[str, bool, str | None] | None:
    """The layer that an array belongs to, whether it is the weight, and the layout that its name implies."""
    if numbered := re.fullmatch("arr_([0-9]{1,9})", name):  # As np.savez(path, *weights) names them.
        layer, is_bias = divmod(int(numbered[1]), 2)
        return f"arr_{2 * layer}", not is_bias, None
    for pattern, layout in _PATTERNS:
        if found := pattern.fullmatch(name):
            return (found.groupdict().get("scope") or "") + (found["layer"] or ""), bool(found["weight"]), layout
    return None


def _dense_layers(arrays: Mapping[str, Stored]) -> dict[str, _Dense]:
    roles = {name: role for name in arrays if (role := _role(name))}
    layers: dict[str, _Dense] = {}
    for name, (layer, is_weight, layout) in roles.items():
        if is_weight and len(arrays[name].shape) == 2:
            if layer in layers:
                raise InputError(
                    f"{quoted(name)} and {quoted(layers[layer].weight)} are weights of one layer; keep one"
                )
            layers[layer] = _Dense(name, None, layout)
    for name, (layer, is_weight, _) in roles.items():
        if not is_weight and layer in layers:
            if layers[layer].bias:
                raise InputError(f"{quoted(name)} and {quoted(layers[layer].bias)} are biases of one layer; keep one")
            layers[layer] = layers[layer]._replace(bias=name)
    if len(layers) > limits.LAYERS:
        raise InputError(f"it has {len(layers):,} layers, past the limit of {limits.LAYERS:,}")
    return layers


class _File:
    """The arrays of a file, and the dense layers among them."""

    def __init__(self, arrays: Mapping[str, Stored]) -> None:
        self.arrays = arrays
        self.layers = _dense_layers(arrays)

    def sizes(self, names: Sequence[str], unnamed_layout: str) -> dict[str, Sizes] | None:
        """What each layer takes and gives, or None if a bias does not fit this layout."""
        sizes = {}
        for name in names:
            weight, bias, layout = self.layers[name]
            rows, columns = self.arrays[weight].shape
            sizes[name] = (columns, rows) if (layout or unnamed_layout) == _BY_ROWS else (rows, columns)
            gives = sizes[name][1]
            if bias and self.arrays[bias].shape not in ((gives,), (1, gives), (gives, 1), () if gives == 1 else None):
                return None
        return sizes

    def advice(self) -> str:
        first = natural_order(list(self.layers))[:1]
        sizes = self.sizes(first, _BY_ROWS) or self.sizes(first, _BY_COLUMNS)
        return EXPORT_ADVICE.format(inputs=sizes[first[0]][0] if sizes else 1)

    def left_out(self, order: Sequence[str], activation: str | None) -> list[str]:
        return unexplained(self.arrays, {name for layer in order for name in self.layers[layer][:2]}, activation)

    def refuse_doubts(self, order: Sequence[str], activation: str | None) -> None:
        """Whatever shows that the model may be more than a plain chain of these layers."""
        if others := self.left_out(order, activation):
            doubt, if_plain = f"it also holds {listed(others, 12)}, which may change the function", "that plays no part"
        elif pair := without_room([name for name in order if self.layers[name].layout == _BY_ROWS]):
            doubt = f"its layers {' and '.join(pair)} are numbered with no room for an activation between them"
            if_plain = "one runs there all the same"
        else:
            return
        raise InputError(f"{doubt}. {self.advice()}. If {if_plain}, say so with --layers {as_option(order)}")

    def named(self, given: str) -> list[str]:
        """The layer of this name, or whose name ends so; else all the layers under it."""
        for matches in (
            [name for name, layer in self.layers.items() if given in (name, layer.weight)],
            [name for name in self.layers if name.endswith((f".{given}", f"/{given}"))],
        ):
            if len(matches) == 1:
                return matches
        if under := [name for name in self.layers if name.startswith((f"{given}.", f"{given}/"))]:
            return self.chain(under, None, is_ordered=False)[0]
        raise InputError(
            f"--layers: {quoted(given)} is not the name of one layer; they are {listed(list(self.layers))}"
        )

    def _order(self, names: list[str], layout: str, inputs: int | None, is_ordered: bool) -> list[str] | None:
        if (sizes := self.sizes(names, layout)) is None:
            return None
        if is_ordered:
            return names if fits(names, sizes) else None
        try:
            return running_order(sizes, inputs)
        except DoubtError as doubt:
            example = f", as in --layers {as_option(doubt.possible)}" if doubt.possible else " with --layers"
            raise InputError(
                f"its names and shapes leave in doubt which layers run in which order; name them in that order{example}"
            ) from None

    def chain(self, names: list[str], inputs: int | None, is_ordered: bool) -> tuple[list[str], str]:
        """The layers in order, and the layout of the weights whose names do not give one."""
        unnamed = [self.layers[name].weight for name in names if not self.layers[name].layout]
        is_open = any(self.arrays[weight].shape != (1, 1) for weight in unnamed)
        layouts = (_BY_ROWS, _BY_COLUMNS) if is_open else (_BY_ROWS,)
        found = [(order, layout) for layout in layouts if (order := self._order(names, layout, inputs, is_ordered))]
        if len(found) > 1:
            raise InputError(
                f"its weights, such as {quoted(unnamed[0])}, fit both as W @ x and as x @ W; name them 0.weight, "
                "0.bias, 2.weight, … for the first, or 0.kernel, 0.bias, 1.kernel, … for the second"
            )
        if not found:
            shapes = [f"{name} {self.arrays[self.layers[name].weight].shape}" for name in names]
            raise InputError(
                f"its layers do not form one chain ({listed(shapes, 12)}). A weight is {_BY_ROWS} and a kernel "
                f"{_BY_COLUMNS}, with a bias for each output. Name the chain's layers in order with --layers. "
                + self.advice()
            )
        return found[0]

    def pair(self, name: str, unnamed_layout: str) -> tuple[Array, Array]:
        weight, bias, layout = self.layers[name]
        values = self.arrays[weight].load()
        values = values if (layout or unnamed_layout) == _BY_ROWS else values.T
        return values, self.arrays[bias].load().ravel() if bias else np.zeros(len(values))


def needs_activation(advice: str) -> InputError:
    return InputError(
        "it does not record its activation; if the model is a plain chain of dense layers, say which, as in "
        f"--activation tanh. {advice}"
    )


def read(
    arrays: Mapping[str, Stored], activation: str | None, layers: Sequence[str] | None, inputs: int | None
) -> Network:
    file = _File({name: stored for name, stored in arrays.items() if not is_optimiser_state(name)})
    if not file.layers:
        raise InputError(
            f"it has no layers among its arrays ({listed(list(arrays), 8) or 'none'}); name them as a state_dict does: "
            "0.weight, 0.bias, 2.weight, …"
        )
    if activation is None:
        raise needs_activation(file.advice())
    names = list(file.layers) if layers is None else [name for given in layers for name in file.named(given)]
    if sum(np.prod(arrays[file.layers[name].weight].shape, dtype=float) for name in names) > limits.WEIGHTS_READ:
        raise InputError(f"its layers have more than {limits.WEIGHTS_READ:,} weights, which is the limit")
    order, layout = file.chain(names, inputs, is_ordered=layers is not None)
    network = Network.dense([file.pair(name, layout) for name in order], activation)
    if layers is None:
        file.refuse_doubts(order, activation)
    return replace(network, layer_names=tuple(order), left_out=tuple(file.left_out(order, activation)))
