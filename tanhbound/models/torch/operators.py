"""What each of PyTorch's basic operators does to tensors. One that is not listed here is refused.

A rule takes the operator's arguments by their names in its schema.
"""

from __future__ import annotations

import math
from collections.abc import Callable, Mapping, Sequence
from functools import partial
from typing import Any

import numpy as np

from tanhbound.errors import InputError
from tanhbound.models.network import ACTIVATIONS
from tanhbound.models.tracing import matrices, reductions
from tanhbound.models.tracing import operations as ops
from tanhbound.models.tracing.tensors import Computed, Tensor, reshaped

Arguments = Mapping[str, Any]

# These only copy entries, so they can be run on the entries' tags. Each has the name of any number that it fills in.
COPIES: dict[str, str | None] = {
    **dict.fromkeys("cat stack clone copy _to_copy repeat flip roll index index_select gather index_put".split()),
    **dict.fromkeys("zero triu tril diag_embed select_backward slice_backward select_scatter slice_scatter".split()),
    **dict.fromkeys("fill index_fill constant_pad_nd".split(), "value"),
}
# The accuracy that is assumed of softplus allows for PyTorch's usual switch to the identity.
_SOFTPLUS_THRESHOLD = 20


def _tensor(value: Any) -> Tensor:
    return value if isinstance(value, Computed | np.ndarray) else ops.number(value)


def _as_condition(value: Any, factor: bool = True) -> Tensor:
    return (value if isinstance(value, Computed | np.ndarray) else np.array(value)) if factor else np.array(False)


def _unary(function: Callable[[Tensor], Tensor]) -> Callable[[Arguments], Tensor]:
    return lambda given: function(given["self"])


def _binary(function: Callable[[Tensor, Tensor], Tensor], other: str = "other") -> Callable[[Arguments], Tensor]:
    return lambda given: function(_tensor(given["self"]), _tensor(given[other]))


def _sum(combine: Callable[[Tensor, Tensor], Tensor], first: str, second: str, given: Arguments) -> Tensor:
    return combine(_tensor(given[first]), ops.scaled(_tensor(given[second]), given["alpha"]))


def _divide(given: Arguments) -> Tensor:
    if given.get("rounding_mode"):
        raise InputError("it rounds a quotient, so its value jumps")
    return ops.divide(given["self"], _tensor(given["other"]))


def _bmm(first: Tensor, second: Tensor) -> Tensor:
    """A stack of one constant matrix, as einsum makes, is a dense layer."""
    if len(first.shape) == 3 and first.shape[0] == 1:
        product = matrices.matmul(reshaped(first, first.shape[1:]), reshaped(second, second.shape[1:]))
        return reshaped(product, [1, *product.shape])
    return matrices.matmul(first, second)


def _axes(given: Arguments) -> Sequence[int]:
    chosen = given.get("dim")
    return [chosen] if isinstance(chosen, int) else chosen or range(given["self"].ndim)


def _reducing(reduction: Callable[[Tensor], Tensor]) -> Callable[[Arguments], Tensor]:
    return lambda given: reductions.along(reduction, given["self"], _axes(given), bool(given.get("keepdim")))


def _extreme(combine: Callable[[Tensor, Tensor], Tensor], given: Arguments) -> Tensor:
    return (_binary(combine) if "other" in given else _reducing(partial(reductions.by_halves, combine)))(given)


def _norm(given: Arguments) -> Tensor:
    order = given.get("ord", given.get("p"))
    if order not in (None, 1, 2):
        raise InputError("only the norms of order 1 and 2 are read; write this one with abs, ** and sum")
    return _reducing(reductions.sum_of_sizes if order == 1 else reductions.length)(given)


def _variance(given: Arguments) -> Tensor:
    operand, axes = given["self"], _axes(given)
    count = math.prod(operand.shape[axis] for axis in axes)
    correction = 1 if given["correction"] is None else given["correction"]
    result = ops.divide(ops.scaled(reductions.variance(operand, axes), count), ops.number(count - correction))
    return result if given["keepdim"] else reductions.along(reductions.total, result, axes, keep=False)


def _weight_norm(given: Arguments) -> Tensor:
    direction = given["v"]
    lengths = reductions.along(
        reductions.length, direction, [axis for axis in range(direction.ndim) if axis != given["dim"]]
    )
    return ops.multiply(direction, ops.divide(given["g"], lengths))


def _scale_and_shift(given: Arguments) -> tuple[Tensor, Tensor]:
    scale, shift = given["weight"], given["bias"]
    return _tensor(1 if scale is None else scale), _tensor(0 if shift is None else shift)


def _batch_norm(given: Arguments) -> Tensor:
    stored = [*_scale_and_shift(given), given["running_mean"], given["running_var"]]
    return reductions.normalised(
        given["input"], *reductions.batch_statistics(stored, _tensor(given["eps"]), given["input"].ndim)
    )


def _layer_norm(given: Arguments) -> Tensor:
    axes = range(-len(given["normalized_shape"]), 0)
    return reductions.layer_norm(given["input"], axes, *_scale_and_shift(given), _tensor(given["eps"]))


def _convolution(given: Arguments) -> Tensor:
    if any(given["padding"]) or set(given["dilation"]) != {1} or given["groups"] != 1 or given["transposed"]:
        raise InputError("it is a true convolution; only one whose kernel covers its whole input is a dense layer")
    return matrices.dense_convolution(given["input"], given["weight"], given["bias"])


def _softplus(given: Arguments) -> Tensor:
    operand, beta, threshold = given["self"], given["beta"], given["threshold"]
    inner = ops.scaled(operand, beta)
    smooth = ops.call("softplus", inner) if beta == 1 else ops.divide(ops.call("softplus", inner), ops.number(beta))
    if threshold >= _SOFTPLUS_THRESHOLD:
        return smooth
    return ops.where(ops.greater(inner, ops.number(threshold)), operand, smooth)


def _elu(given: Arguments) -> Tensor:
    if given["input_scale"] != 1:
        raise InputError("it scales its input; write it with torch.nn.functional.celu")
    return ops.scaled(ops.elu(given["self"], given["alpha"]), given["scale"])


def _clip(low: str, high: str, given: Arguments) -> Tensor:
    bounds = [None if given.get(name) is None else _tensor(given[name]) for name in (low, high)]
    return ops.clip(given["self"], *bounds)


def _hard_sigmoid(operand: Tensor) -> Tensor:
    return ops.divide(ops.clip(ops.add(operand, ops.number(3)), ops.number(0), ops.number(6)), ops.number(6))


def _one_minus(operand: Tensor) -> Tensor:
    return ops.subtract(ops.number(1), operand)


def _backward(slope: Callable[[Tensor], Tensor]) -> Callable[[Arguments], Tensor]:
    """For a forward pass that differentiates, as one does to get a velocity from a stream function."""
    return lambda given: ops.multiply(given["grad_output"], slope(given["output"]))


RULES: dict[str, Callable[[Arguments], Tensor]] = {
    **{name: _unary(partial(ops.call, name)) for name in ACTIVATIONS},
    "gelu": lambda given: ops.call("gelu_tanh" if given["approximate"] == "tanh" else "gelu", given["self"]),
    "softplus": _softplus,
    "elu": _elu,
    "celu": lambda given: ops.celu(given["self"], given["alpha"]),
    "log_sigmoid_forward": _unary(lambda operand: ops.negate(ops.call("softplus", ops.negate(operand)))),
    "rsqrt": _unary(lambda operand: ops.power(operand, ops.number(-0.5))),
    "_softmax": lambda given: reductions.softmax(given["self"], _axes(given)),
    "_log_softmax": lambda given: reductions.log_softmax(given["self"], _axes(given)),
    "tanh_backward": _backward(lambda value: _one_minus(ops.multiply(value, value))),
    "sigmoid_backward": _backward(lambda value: ops.multiply(_one_minus(value), value)),
    # Kinks and steps.
    "leaky_relu": _binary(ops.leaky_relu, "negative_slope"),
    "_prelu_kernel": _binary(ops.leaky_relu, "weight"),
    **dict.fromkeys(("clamp", "clamp_min", "clamp_max"), partial(_clip, "min", "max")),
    "hardtanh": partial(_clip, "min_val", "max_val"),
    "hardsigmoid": _unary(_hard_sigmoid),
    "hardswish": _unary(lambda operand: ops.multiply(ops.with_headroom(operand, 6), _hard_sigmoid(operand))),
    **dict.fromkeys(("max", "amax", "maximum"), partial(_extreme, ops.maximum)),
    **dict.fromkeys(("min", "amin", "minimum"), partial(_extreme, ops.minimum)),
    **dict.fromkeys(("sign", "sgn"), _unary(ops.sign)),
    "gt": _binary(ops.greater),
    "lt": _binary(ops.less),
    "ge": _binary(ops.at_least),
    "le": _binary(ops.at_most),
    **dict.fromkeys(("logical_not", "bitwise_not"), _unary(ops.logical_not)),
    **dict.fromkeys(("logical_and", "bitwise_and"), _binary(ops.logical_and)),
    **dict.fromkeys(("logical_or", "bitwise_or"), _binary(ops.logical_or)),
    "where": lambda given: ops.where(given["condition"], given["self"], given["other"]),
    "masked_fill": lambda given: ops.where(given["mask"], _tensor(given["value"]), given["self"]),
    # Arithmetic.
    "addcmul": lambda given: ops.add(
        given["self"], ops.multiply(ops.scaled(given["tensor1"], given["value"]), given["tensor2"])
    ),
    "add": partial(_sum, ops.add, "self", "other"),
    "sub": partial(_sum, ops.subtract, "self", "other"),
    "rsub": partial(_sum, ops.subtract, "other", "self"),
    "mul": _binary(ops.multiply),
    "div": _divide,
    "neg": _unary(ops.negate),
    "reciprocal": _unary(partial(ops.divide, ops.number(1))),
    "pow": _binary(ops.power, "exponent"),
    "mm": _binary(matrices.matmul, "mat2"),
    "bmm": _binary(_bmm, "mat2"),
    "mv": _binary(matrices.matmul, "vec"),
    "dot": _binary(matrices.matmul, "tensor"),
    "addmm": lambda given: matrices.gemm(given["mat1"], given["mat2"], given["self"], given["alpha"], given["beta"]),
    "convolution": _convolution,
    "sum": _reducing(reductions.total),
    "mean": _reducing(reductions.mean),
    "prod": _reducing(reductions.product),
    "logsumexp": _reducing(reductions.log_sum_exp),
    "var": _variance,
    "std": lambda given: ops.call("sqrt", _variance(given)),
    **dict.fromkeys(("norm", "linalg_vector_norm"), _norm),
    "_weight_norm_interface": _weight_norm,
    **dict.fromkeys(("native_batch_norm", "_native_batch_norm_legit_no_training"), _batch_norm),
    "native_layer_norm": _layer_norm,
}


# Those that may give booleans. PyTorch adds those as "or", so a sum of them must not be read as one of numbers.
BOOLEAN_RULES = {
    **{
        name: RULES[name]
        for name in "gt lt ge le where masked_fill mul max amax maximum min amin minimum".split()
        + [f"{kind}_{name}" for kind in ("logical", "bitwise") for name in ("not", "and", "or")]
    },
    "add": lambda given: ops.logical_or(_as_condition(given["self"]), _as_condition(given["other"], given["alpha"])),
}
