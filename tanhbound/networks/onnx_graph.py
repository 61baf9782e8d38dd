"""Follows an ONNX graph of dense layers from its input to its output, and refuses all else.

Each tensor carries a tag for each of its entries: sample·features + feature. Changes of shape move
the tags, so a layer is accepted only if it really treats every sample alike and alone.
"""

from __future__ import annotations

import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from fractions import Fraction
from typing import Any, NamedTuple

import numpy as np

from tanhbound import limits
from tanhbound.errors import InputError
from tanhbound.formulas.arrays import Array, fractions
from tanhbound.networks.network import Activation, Layer, exact_array, times


class Flow(NamedTuple):
    """A tensor that depends on the input: the layers so far, and where their outputs lie in it."""

    layers: tuple[Layer, ...]
    tags: Array
    features: int

    @property
    def samples(self) -> int:
        return self.tags.size // self.features

    def then(self, weight: Array, bias: Array | None = None) -> tuple[Layer, ...]:
        return (*self.layers, Layer(weight, np.zeros(len(weight)) if bias is None else bias))


Tensor = Flow | Array
Attributes = Mapping[str, Any]


def _check_size(entries: int) -> None:
    if entries > 4 * limits.WEIGHTS:
        raise InputError(f"it makes a tensor of {entries:,} entries, past the limit of {4 * limits.WEIGHTS:,}")


def start(shape: Sequence[int], batch_axis: int | None) -> Flow:
    _check_size(math.prod(shape))
    tags = np.arange(math.prod(shape))
    if batch_axis is None:
        return Flow((), tags.reshape(shape), tags.size)
    others = [size for axis, size in enumerate(shape) if axis != batch_axis]
    return Flow((), np.moveaxis(tags.reshape(shape[batch_axis], *others), 0, batch_axis), math.prod(others))


def feature_order(flow: Flow, rows: Array) -> Array:
    """Which feature stands at each place of a row, given that each row is one whole sample."""
    order = rows[0] % flow.features
    if rows.shape[1] != flow.features or not np.array_equal(rows, rows[:, :1] // flow.features * flow.features + order):
        raise InputError("it does not act on each sample as a whole, as a dense layer does")
    return np.asarray(order)


def _dense(flow: Flow, rows: Array, weight: Array) -> Flow:
    """The flow (samples, outputs) that comes of applying a weight to each row of tags."""
    if weight.ndim != 2 or weight.shape[1] != rows.shape[1]:
        raise InputError("its weight does not fit its input")
    _check_size(len(rows) * len(weight))
    placed = exact_array(weight)[:, np.argsort(feature_order(flow, rows))]
    return Flow(flow.then(placed), rows[:, :1] // flow.features * len(weight) + np.arange(len(weight)), len(weight))


def _per_feature(flow: Flow, constant: Array) -> tuple[Flow, Array]:
    shape = np.broadcast_shapes(flow.tags.shape, constant.shape)
    if math.prod(shape) != flow.tags.size:
        raise InputError("its constant would repeat the input")
    tags, values = flow.tags.reshape(shape), np.empty(flow.tags.size, constant.dtype)
    values[tags.ravel()] = np.broadcast_to(constant, shape).ravel()
    rows = values.reshape(flow.samples, flow.features)
    first = exact_array(rows[0])
    if not (rows == rows[0]).all():
        raise InputError("its constant differs from sample to sample")
    return flow._replace(tags=tags), first


def _diagonal(values: Array) -> Array:
    _check_size(len(values) ** 2)
    return np.diag(values)


def _shifted(flow: Flow, constant: Array, factor: Fraction = Fraction(1)) -> Flow:
    flow, bias = _per_feature(flow, constant)
    if flow.layers and not flow.layers[-1].activation and not flow.layers[-1].bias.any():
        return flow._replace(layers=(*flow.layers[:-1], replace(flow.layers[-1], bias=times(bias, factor))))
    return flow._replace(layers=flow.then(_diagonal(np.ones(flow.features)), times(bias, factor)))


def _scaled(flow: Flow, constant: Array, dividing: bool = False) -> Flow:
    flow, factors = _per_feature(flow, constant)
    if dividing and not factors.all():
        raise InputError("it divides by zero")
    return flow._replace(layers=flow.then(_diagonal(1 / fractions(factors) if dividing else factors)))


def _arithmetic(name: str, first: Tensor, second: Tensor) -> Tensor:
    if not isinstance(first, Flow) and not isinstance(second, Flow):
        # A runtime works these out once, in their own float type, before it sees an input.
        _check_size(math.prod(np.broadcast_shapes(first.shape, second.shape)))
        if first.dtype.kind != "f":
            raise InputError("it does arithmetic on constants that are not floats")
        with np.errstate(all="ignore"):
            return np.asarray(
                {"Add": np.add, "Sub": np.subtract, "Mul": np.multiply, "Div": np.divide}[name](first, second)
            )
    flow, constant = _one_flow(first, second)
    if name == "Div" and flow is second:
        raise InputError("it divides by a value that depends on the input")
    if name == "Sub":
        flow, constant = (flow, -constant) if flow is first else (_scaled(flow, np.array(-1.0)), constant)
    return _shifted(flow, constant) if name in ("Add", "Sub") else _scaled(flow, constant, name == "Div")


def _one_flow(first: Tensor, second: Tensor) -> tuple[Flow, Array]:
    for flow, constant in ((first, second), (second, first)):
        if isinstance(flow, Flow) and not isinstance(constant, Flow):
            return flow, constant
    raise InputError(
        "one of its two operands must be a constant, and the other the layer before; "
        "SiLU, gates and skip connections are not dense layers"
    )


def _moved(tensor: Tensor, move: Callable[[Array], Array]) -> Tensor:
    return tensor._replace(tags=move(tensor.tags)) if isinstance(tensor, Flow) else move(tensor)


def _matmul(first: Tensor, second: Tensor) -> Flow:
    flow, weight = _one_flow(first, second)
    if flow is first:
        result = _dense(
            flow, flow.tags.reshape(-1, flow.tags.shape[-1]), np.atleast_2d(weight.T) if weight.ndim <= 2 else weight
        )
        return result._replace(tags=result.tags.reshape(flow.tags.shape[:-1] + weight.shape[1:]))
    if flow.tags.ndim > 2 or weight.ndim != 2:
        raise InputError("it multiplies stacks of matrices")
    result = _dense(flow, np.atleast_2d(flow.tags.T), weight)
    return result._replace(tags=result.tags.T.reshape(len(weight), *flow.tags.shape[1:]))


def _constant(tensor: Tensor) -> Array:
    if isinstance(tensor, Flow):
        raise InputError("an operand that must be a constant depends on the input")
    return tensor


def _gemm(operands: Sequence[Tensor], attributes: Attributes) -> Flow:
    first, second = (
        _moved(tensor, np.transpose) if attributes.get(flag) else tensor
        for tensor, flag in zip(operands[:2], ("transA", "transB"), strict=True)
    )
    flow = _matmul(first, second)
    scaled = replace(flow.layers[-1], weight=times(flow.layers[-1].weight, Fraction(attributes.get("alpha", 1))))
    flow = flow._replace(layers=(*flow.layers[:-1], scaled))
    return _shifted(flow, _constant(operands[2]), Fraction(attributes.get("beta", 1))) if operands[2:] else flow


def _conv(operands: Sequence[Tensor], attributes: Attributes) -> Flow:
    flow, kernel = operands[0], _constant(operands[1])
    padded = any(attributes.get("pads", ())) or attributes.get("auto_pad", b"NOTSET") not in (b"NOTSET", b"VALID")
    spread = attributes.get("group", 1) != 1 or any(step != 1 for step in attributes.get("dilations", ()))
    if not isinstance(flow, Flow) or padded or spread or kernel.shape[1:] != flow.tags.shape[1:]:
        raise InputError("it is a true convolution; only one whose kernel covers its whole input is a dense layer")
    result = _dense(flow, flow.tags.reshape(len(flow.tags), -1), kernel.reshape(len(kernel), -1))
    result = _shifted(result, _constant(operands[2])) if operands[2:] else result
    return result._replace(tags=result.tags.reshape(*result.tags.shape, *[1] * (kernel.ndim - 2)))


def _activated(flow: Tensor, activation: Activation) -> Flow:
    if not isinstance(flow, Flow):
        raise InputError("its operand does not depend on the input")
    layers = (
        flow.layers if flow.layers and not flow.layers[-1].activation else flow.then(_diagonal(np.ones(flow.features)))
    )
    return flow._replace(layers=(*layers[:-1], replace(layers[-1], activation=activation)))


def _reshaped(name: str, values: Array, given: Sequence[int] | None, attributes: Attributes) -> Array:
    match name:
        case "Flatten":
            return values.reshape(math.prod(values.shape[: attributes.get("axis", 1)]), -1)
        case "Reshape" if given is not None:
            copying = not attributes.get("allowzero")
            return values.reshape(
                [values.shape[axis] if copying and not size else size for axis, size in enumerate(given)]
            )
        case "Squeeze":
            return values.squeeze(None if given is None else tuple(given))
        case "Unsqueeze" if given is not None:
            return np.expand_dims(values, tuple(given))
        case "Transpose":
            return values.transpose(attributes.get("perm"))
        case "Identity":
            return values
    raise InputError("it lacks its shape")


# The attributes that each node may have. One that is not listed could change its meaning.
ATTRIBUTES = {
    "Gemm": {"alpha", "beta", "transA", "transB", "broadcast"},
    "Conv": {"auto_pad", "dilations", "group", "kernel_shape", "pads", "strides"},
    "Constant": {"value", "value_float", "value_floats", "value_int", "value_ints"},
    "Flatten": {"axis"},
    "Reshape": {"allowzero"},
    "Squeeze": {"axes"},
    "Unsqueeze": {"axes"},
    "Transpose": {"perm"},
    **{name: {"broadcast"} for name in ("Add", "Sub", "Mul", "Div")},
    **{name: set() for name in ("MatMul", "Tanh", "Sigmoid", "Identity")},
}


def apply_node(name: str, operands: Sequence[Tensor], attributes: Attributes) -> Tensor:
    match name:
        case "Constant":
            ((key, value),) = attributes.items()
            return np.asarray(value, np.float32 if "float" in key else None)
        case "Add" | "Sub" | "Mul" | "Div":
            return _arithmetic(name, *operands)
        case "MatMul":
            return _matmul(*operands)
        case "Gemm" | "Conv":
            return (_gemm if name == "Gemm" else _conv)(operands, attributes)
        case "Tanh" | "Sigmoid":
            return _activated(operands[0], "tanh" if name == "Tanh" else "sigmoid")
    given = _constant(operands[1]).tolist() if operands[1:] else attributes.get("axes")
    return _moved(operands[0], lambda values: _reshaped(name, values, given, attributes))


def finish(flow: Tensor) -> tuple[Layer, ...]:
    """The layers, with the outputs in the order in which they lie in the tensor."""
    if not isinstance(flow, Flow):
        raise InputError("its output does not depend on its input")
    tags = flow.tags.ravel()
    order = feature_order(flow, tags[np.argsort(tags // flow.features, kind="stable")].reshape(flow.samples, -1))
    *inner, last = flow.layers or flow.then(_diagonal(np.ones(flow.features)))
    return (*inner, Layer(last.weight[order], last.bias[order], last.activation))
