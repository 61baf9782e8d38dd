"""What each ONNX node does to tensors. A node or an attribute that is not listed here is refused."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from functools import partial, reduce
from typing import Any

import numpy as np

from tanhbound.arithmetic.arrays import Array
from tanhbound.errors import InputError
from tanhbound.models.network import FLOAT_TYPES
from tanhbound.models.onnx.layout import LAYOUT_RULES
from tanhbound.models.onnx.steps import Rule, Step
from tanhbound.models.tracing import matrices, reductions, tensors
from tanhbound.models.tracing import operations as ops
from tanhbound.models.tracing.tensors import Computed, MixingError, Tensor, transposed, type_of

# The functions of `formulas.primitives` that are one node each.
FUNCTIONS = (
    "Abs Acos Acosh Asin Asinh Atan Atanh Cos Cosh Erf Exp Log Mish Relu Sigmoid Sin Sinh Softplus Sqrt Tan Tanh"
).split()
_SELU_ALPHA, _SELU_GAMMA = 1.6732632423543772, 1.0507009873554805
_EPSILON = 1e-5


def _on_integers(function: Callable[..., Any], operands: Sequence[Tensor]) -> Array:
    tensors.check_size(np.broadcast_shapes(*(each.shape for each in operands)))
    with np.errstate(all="ignore"):
        return np.asarray(function(*operands))


def _arithmetic(on_floats: Callable[..., Tensor], on_integers: Callable[..., Any], is_smooth: bool = False) -> Rule:
    """A smooth operation may work on the size of the batch. Any other could hide a change at some larger size."""

    def apply(step: Step) -> Tensor:
        if step.has_floats:
            return on_floats(*step.operands)
        return _on_integers(on_integers, step.operands if is_smooth else [*map(step.fixed, range(len(step.given)))])

    return Rule(apply, "broadcast")


def _folding(combine: Callable[[Any, Any], Any]) -> Callable[..., Any]:
    return lambda *parts: reduce(combine, parts)


def _divide(step: Step) -> Tensor:
    if step.has_floats:
        return ops.divide(*step.operands)
    if _on_integers(np.fmod, [step[0], step.fixed(1)]).any():
        step.fixed(0)
    return _on_integers(lambda top, bottom: (top - np.fmod(top, bottom)) // bottom, step.operands)


def _check_integers(step: Step) -> None:
    if step.has_floats:
        raise InputError("it is read only for shapes and indices, as on floats it jumps; leave it out of the model")


def _remainder(step: Step) -> Tensor:
    _check_integers(step)
    return _on_integers(np.fmod if step.attributes.get("fmod") else np.mod, [step.fixed(0), step.fixed(1)])


def _equal(step: Step) -> Tensor:
    _check_integers(step)
    if (step.fixed(1) >= 0).any():  # No size is ever negative, so that test is the same for all batches.
        step.fixed(0)
    return _on_integers(np.equal, step.operands)


def _power(step: Step) -> Tensor:
    if type_of(step[0]) not in FLOAT_TYPES:
        return _on_integers(np.power, [step.fixed(0), step.fixed(1)])
    return ops.power(step[0], step[1] if isinstance(step[1], Computed) else step.fixed(1))


def gemm_factors(step: Step) -> tuple[Tensor, Tensor]:
    if step[0].ndim != 2 or step[1].ndim != 2:
        raise InputError("its operands are not matrices")
    first = transposed(step[0]) if step.attributes.get("transA") else step[0]
    second = transposed(step[1]) if step.attributes.get("transB") else step[1]
    return first, second


def _gemm(step: Step) -> Tensor:
    return matrices.gemm(*gemm_factors(step), step.optional(2), step.real("alpha", 1), step.real("beta", 1))


def _conv(step: Step) -> Tensor:
    given = step.attributes
    is_padded = any(given.get("pads", ())) or given.get("auto_pad", b"NOTSET") not in (b"NOTSET", b"VALID")
    if is_padded or given.get("group", 1) != 1 or any(each != 1 for each in given.get("dilations", ())):
        raise InputError("it is a true convolution; only one whose kernel covers its whole input is a dense layer")
    return matrices.dense_convolution(step[0], step[1], step.optional(2))


def reduced_axes(step: Step) -> list[int]:
    every = [] if step.attributes.get("noop_with_empty_axes") else list(range(step[0].ndim))
    return step.integers(1, "axes") or every


def _reducing(reduction: Callable[[Tensor], Tensor], on_integers: Callable[..., Any] | None = None) -> Rule:
    def apply(step: Step) -> Tensor:
        axes, keep = reduced_axes(step), bool(step.attributes.get("keepdims", 1))
        if on_integers and type_of(step[0]) not in FLOAT_TYPES:
            return np.asarray(on_integers(step.plain(0), axis=tuple(axes), keepdims=keep))
        return reductions.along(reduction, step[0], axes, keep)

    return Rule(apply, "axes keepdims noop_with_empty_axes")


def _last_axes(step: Step, default: int) -> range:
    return range(range(step[0].ndim)[step.attributes.get("axis", default)], step[0].ndim)


def _softmax_axes(step: Step) -> Sequence[int]:
    return [step.attributes.get("axis", -1)] if step.opset >= 13 else _last_axes(step, 1)


def _epsilon(step: Step) -> Array:
    return ops.number(step.real("epsilon", _EPSILON))


def batch_statistics(step: Step) -> tuple[Tensor, Tensor, Tensor, Tensor]:
    return reductions.batch_statistics(step.operands[1:], _epsilon(step), step[0].ndim)


def _batch_norm(step: Step) -> Tensor:
    if step.attributes.get("training_mode") or step.results > 1 or not step.attributes.get("is_test", step.opset > 6):
        raise MixingError("it is in training mode, where it mixes the samples of a batch; call model.eval() first")
    return reductions.normalised(step[0], *batch_statistics(step))


def _layer_norm(step: Step) -> Tensor:
    shift = ops.number(0) if step.optional(2) is None else step[2]
    return reductions.layer_norm(step[0], _last_axes(step, -1), step[1], shift, _epsilon(step))


def _lp_norm(step: Step) -> Tensor:
    reduction = {1: reductions.sum_of_sizes, 2: reductions.length}[step.attributes.get("p", 2)]
    return ops.divide(step[0], reductions.along(reduction, step[0], [step.attributes.get("axis", -1)]))


def _dropout(step: Step) -> Tensor:
    is_training = step.optional(2) is not None and step.plain(2).any()
    if is_training or not step.attributes.get("is_test", step.opset > 6):
        raise InputError("it is in training mode, where it is random; call model.eval() first")
    return step[0]


def _clip(step: Step) -> Tensor:
    low, high = (
        ops.number(step.attributes[name]) if name in step.attributes else step.optional(place)
        for place, name in enumerate(("min", "max"), 1)
    )
    return ops.clip(step[0], low, high)


def _gelu(step: Step) -> Tensor:
    result = ops.call({b"none": "gelu", b"tanh": "gelu_tanh"}[step.attributes.get("approximate", b"none")], step[0])
    # ONNX defines it with float32 constants. Moving those by a share δ moves the value by less than δ.
    return ops.perturbed(result, 0, 2 * ops.unit("float32")) if result.dtype == "float64" else result


def _scaler(step: Step) -> Tensor:
    offset, scale = (np.array(step.attributes[name], "f") for name in ("offset", "scale"))
    return ops.cast(ops.multiply(ops.subtract(step[0], offset), scale), "float32")


def _linear_regressor(step: Step) -> Tensor:
    if step.attributes.get("post_transform", b"NONE") != b"NONE":
        raise InputError("it has a post_transform; export that as a node of its own")
    weight = np.array(step.attributes["coefficients"], "f").reshape(step.attributes.get("targets", 1), -1)
    bias = np.array(step.attributes.get("intercepts", [0]), "f")
    return matrices.gemm(ops.cast(step[0], "float32"), weight.T, bias, 1, 1)


def _function(name: str, step: Step) -> Tensor:
    return ops.call(name, step[0])


def _swish(step: Step) -> Tensor:
    return ops.multiply(step[0], ops.call("sigmoid", ops.scaled(step[0], step.real("alpha", 1))))


def _hard_sigmoid(step: Step, slope: float) -> Tensor:
    return ops.hard_sigmoid(step[0], ops.number(step.real("alpha", slope)), step.real("beta", 0.5))


RULES: dict[str, Rule] = {
    **{name: Rule(partial(_function, name.lower())) for name in FUNCTIONS},
    "Abs": _arithmetic(partial(ops.call, "abs"), np.abs),
    "Gelu": Rule(_gelu, "approximate"),
    "Swish": Rule(_swish, "alpha"),
    "Elu": Rule(lambda s: ops.elu(s[0], s.real("alpha", 1)), "alpha"),
    "Celu": Rule(lambda s: ops.celu(s[0], s.real("alpha", 1)), "alpha"),
    "Selu": Rule(
        lambda s: ops.scaled(ops.elu(s[0], s.real("alpha", _SELU_ALPHA)), s.real("gamma", _SELU_GAMMA)), "alpha gamma"
    ),
    "Softsign": Rule(lambda s: ops.softsign(s[0])),
    "Softmax": Rule(lambda s: reductions.softmax(s[0], _softmax_axes(s)), "axis"),
    "LogSoftmax": Rule(lambda s: reductions.log_softmax(s[0], _softmax_axes(s)), "axis"),
    # Kinks and steps.
    "LeakyRelu": Rule(lambda s: ops.leaky_relu(s[0], ops.number(s.real("alpha", 0.01))), "alpha"),
    "PRelu": Rule(lambda s: ops.leaky_relu(s[0], s[1])),
    "HardSigmoid": Rule(lambda s: _hard_sigmoid(s, 0.2), "alpha beta"),
    "HardSwish": Rule(lambda s: ops.multiply(s[0], _hard_sigmoid(s, 1 / 6))),
    "ThresholdedRelu": Rule(lambda s: ops.multiply(s[0], ops.greater(s[0], ops.number(s.real("alpha", 1)))), "alpha"),
    "Clip": Rule(_clip, "min max"),
    "Max": _arithmetic(_folding(ops.maximum), _folding(np.maximum)),
    "Min": _arithmetic(_folding(ops.minimum), _folding(np.minimum)),
    "Sign": _arithmetic(ops.sign, np.sign),
    "Greater": _arithmetic(ops.greater, np.greater),
    "Less": _arithmetic(ops.less, np.less),
    "GreaterOrEqual": _arithmetic(ops.at_least, np.greater_equal),
    "LessOrEqual": _arithmetic(ops.at_most, np.less_equal),
    "Not": _arithmetic(ops.logical_not, np.logical_not),
    "And": _arithmetic(ops.logical_and, np.logical_and),
    "Or": _arithmetic(ops.logical_or, np.logical_or),
    "Where": Rule(lambda s: ops.where(*s.operands)),
    # Arithmetic.
    "Add": _arithmetic(ops.add, np.add, is_smooth=True),
    "Sub": _arithmetic(ops.subtract, np.subtract, is_smooth=True),
    "Mul": _arithmetic(ops.multiply, np.multiply, is_smooth=True),
    "Neg": _arithmetic(ops.negate, np.negative, is_smooth=True),
    "Div": Rule(_divide, "broadcast"),
    "Pow": Rule(_power, "broadcast"),
    "Reciprocal": Rule(lambda s: ops.divide(ops.number(1), s[0])),
    "Sum": Rule(lambda s: reduce(ops.add, s.operands)),
    "Mean": Rule(lambda s: ops.divide(reduce(ops.add, s.operands), ops.number(len(s.given)))),
    "Gemm": Rule(_gemm, "alpha beta transA transB broadcast"),
    "MatMul": Rule(lambda s: matrices.matmul(*s.operands)),
    "Einsum": Rule(lambda s: matrices.einsum(s.attributes["equation"].decode(), s.operands), "equation"),
    "Conv": Rule(_conv, "auto_pad dilations group kernel_shape pads strides"),
    "ReduceSum": _reducing(reductions.total, np.sum),
    "ReduceProd": _reducing(reductions.product, np.prod),
    "ReduceMean": _reducing(reductions.mean),
    "ReduceSumSquare": _reducing(reductions.sum_of_squares),
    "ReduceL1": _reducing(reductions.sum_of_sizes),
    "ReduceL2": _reducing(reductions.length),
    "ReduceLogSumExp": _reducing(reductions.log_sum_exp),
    "ReduceMax": _reducing(partial(reductions.by_halves, ops.maximum)),
    "ReduceMin": _reducing(partial(reductions.by_halves, ops.minimum)),
    "BatchNormalization": Rule(_batch_norm, "epsilon momentum training_mode spatial is_test"),
    "LayerNormalization": Rule(_layer_norm, "axis epsilon stash_type"),
    "RMSNormalization": Rule(
        lambda s: reductions.rms_norm(s[0], _last_axes(s, -1), s[1], _epsilon(s)), "axis epsilon stash_type"
    ),
    "LpNormalization": Rule(_lp_norm, "axis p"),
    "ai.onnx.ml.Scaler": Rule(_scaler, "offset scale"),
    "ai.onnx.ml.LinearRegressor": Rule(_linear_regressor, "coefficients intercepts post_transform targets"),
    "Equal": Rule(_equal),
    "Mod": Rule(_remainder, "fmod"),
    "Dropout": Rule(_dropout, "ratio seed is_test"),
    **LAYOUT_RULES,
}
