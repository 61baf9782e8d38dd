"""What each ONNX node does to tensors. A node or an attribute that is not listed here is refused."""

from __future__ import annotations

import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import partial, reduce
from typing import Any, NamedTuple

import numpy as np
from onnx import helper

from tanhbound.errors import InputError
from tanhbound.formulas.arrays import Array
from tanhbound.networks import operations as ops
from tanhbound.networks import tensors
from tanhbound.networks.network import FLOAT_TYPES
from tanhbound.networks.tensors import Computed, MixingError, Tensor, moved, reshaped, transposed, type_of

# The functions of `formulas.primitives` that are one node each.
FUNCTIONS = (
    "Abs Acos Acosh Asin Asinh Atan Atanh Cos Cosh Erf Exp Log Mish Relu Sigmoid Sin Sinh Softplus Sqrt Tan Tanh"
).split()
# Exporters end a slice that takes all the rest at 2³¹ − 1 or more.
_ENDLESS = 2**31 - 1
_SELU_ALPHA, _SELU_GAMMA = 1.6732632423543772, 1.0507009873554805
_EPSILON = 1e-5


@dataclass(frozen=True)
class Step:
    """One node with its operands, of which those left out are None.

    `settled` gathers the integers that decide what is computed, which must not change with the size of the batch.
    """

    given: Sequence[Tensor | None]
    attributes: Mapping[str, Any]
    opset: int
    results: int
    settled: list[object]

    @property
    def operands(self) -> list[Tensor]:
        return [self[place] for place in range(len(self.given))]

    def __getitem__(self, place: int) -> Tensor:
        if (tensor := self.optional(place)) is None:
            raise InputError("it lacks an operand")
        return tensor

    def optional(self, place: int) -> Tensor | None:
        return self.given[place] if place < len(self.given) else None

    def plain(self, place: int) -> Array:
        if isinstance(tensor := self[place], Computed):
            raise InputError("a shape or an index in it is worked out from floats; make it a constant")
        return tensor

    def fixed(self, place: int) -> Array:
        self.settled.append(self.plain(place).tolist())
        return self.plain(place)

    def integers(self, place: int, name: str) -> list[int] | None:
        """A list that is an operand in later opsets, and an attribute in earlier ones."""
        return self.attributes.get(name) if self.optional(place) is None else self.fixed(place).ravel().tolist()

    def real(self, name: str, default: float) -> float:
        return float(np.float32(self.attributes.get(name, default)))

    @property
    def has_floats(self) -> bool:
        return any(isinstance(each, Computed) or each.dtype.kind not in "iub" for each in self.operands)


class Rule(NamedTuple):
    apply: Callable[[Step], Tensor | list[Tensor]]
    attributes: str = ""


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


def _cast(step: Step, dtype: str) -> Tensor:
    if isinstance(step[0], Computed) or np.dtype(dtype).kind not in "iub":
        if not step.has_floats:
            step.fixed(0)
        return step[0] if type_of(step[0]) == dtype else ops.cast(step[0], dtype)
    keeps_values = np.dtype(dtype).kind == "i" and np.dtype(dtype).itemsize >= np.dtype(np.int32).itemsize
    with np.errstate(all="ignore"):
        return (step.plain(0) if keeps_values else step.fixed(0)).astype(dtype)


def _constant(step: Step) -> Array:
    ((key, value),) = step.attributes.items()
    return np.asarray(value, np.float32 if "float" in key else None)


def _filled(step: Step) -> Array:
    tensors.check_size(shape := step.plain(0).tolist())
    return np.broadcast_to(step.attributes.get("value", np.zeros(1, "f")).reshape(()), shape)


def _range(step: Step) -> Array:
    start, stop, stride = (step.plain(place).item() for place in range(3))
    if not all(float(each).is_integer() for each in (start, stop, stride)) or not stride:
        raise InputError("it counts in fractions, which runtimes round differently; store the values as a constant")
    tensors.check_size([(stop - start) // stride])
    return np.arange(start, stop, stride).astype(type_of(step[0]))


def _reshape(step: Step) -> Tensor:
    given, copies = step.plain(1).tolist(), not step.attributes.get("allowzero")
    shape = [step[0].shape[axis] if copies and not size else size for axis, size in enumerate(given)]
    if min(shape, default=0) >= 0 and math.prod(shape) != step[0].size:
        raise tensors.MisfitError(f"a tensor of shape {step[0].shape} does not fit the shape {tuple(shape)}")
    return reshaped(step[0], shape)


def _squeeze(step: Step) -> Tensor:
    axes = step.integers(1, "axes")
    if axes is not None and not axes:
        raise InputError("its list of axes is empty, and runtimes disagree on what that means; name the axes")
    return moved(step[0], lambda values: values.squeeze(None if axes is None else tuple(axes)))


def _unsqueeze(step: Step) -> Tensor:
    axes = tuple(step.integers(1, "axes") or ())
    return moved(step[0], lambda values: np.expand_dims(values, axes))


def _expand(step: Step) -> Tensor:
    tensors.check_size(shape := np.broadcast_shapes(step[0].shape, tuple(step.plain(1).tolist())))
    return moved(step[0], lambda values: np.broadcast_to(values, shape))


def _tile(step: Step) -> Tensor:
    tensors.check_size([step[0].size, *(repeats := step.plain(1).tolist())])
    return moved(step[0], lambda values: np.tile(values, repeats))


def _taken(operand: Tensor, places: Array, axis: int) -> Tensor:
    if tensors.runs_over_samples(operand, axis):
        raise MixingError("it picks among the samples of a batch")
    tensors.check_size([operand.size // max(1, operand.shape[axis]), places.size])
    return moved(operand, lambda values: values.take(places, axis))


def _addressed(step: Step, axis: int | None) -> Array:
    """The flat places in the first operand that the second names: along an axis, or else by rows of indices."""
    places, indices = np.arange(step[0].size).reshape(step[0].shape), step.plain(1)
    if axis is None:
        tensors.check_size([*indices.shape[:-1], *places.shape[indices.shape[-1] :]])
        return np.asarray(places[tuple(np.moveaxis(indices, -1, 0))])
    grid: list[Array] = list(np.indices(indices.shape, sparse=True))
    grid[axis] = indices
    return np.asarray(places[tuple(grid)])


def _gather(step: Step, axis: int | None) -> Tensor:
    if step.attributes.get("batch_dims"):
        raise InputError("it has batch_dims; write it with Gather")
    places = _addressed(step, axis)
    return moved(step[0], lambda values: values.ravel()[places])


def _scatter(step: Step, axis: int | None) -> Tensor:
    places = _addressed(step, axis).ravel()
    if step.attributes.get("reduction", b"none") != b"none" or len(np.unique(places)) < len(places):
        raise InputError("it writes to one entry more than once; write that with Add")
    sources = np.arange(step[0].size)
    sources[places] = step[0].size + np.arange(step[2].size)
    both = tensors.joined([reshaped(step[0], [-1]), reshaped(step[2], [-1])], 0)
    return moved(both, lambda values: values[sources].reshape(step[0].shape))


def _slice(step: Step) -> Tensor:
    starts = step.integers(1, "starts") or []
    ends = step.attributes["ends"] if step.optional(2) is None else step.plain(2).tolist()
    axes, strides = step.integers(3, "axes") or range(len(starts)), step.integers(4, "steps") or [1] * len(starts)
    result = step[0]
    for start, end, axis, stride in zip(starts, ends, axes, strides, strict=True):
        size = result.shape[axis]
        if (start, stride) == (0, 1) and (end >= _ENDLESS or end == size):
            continue
        step.settled.append(end)
        # Python drops a backward slice that starts before the first entry, where ONNX starts it there.
        result = _taken(result, np.arange(size)[max(start, -size) : end : stride], axis)
    return result


def _split(step: Step) -> list[Tensor]:
    axis = step.attributes.get("axis", 0)
    size = step[0].shape[axis]
    lengths = step.integers(1, "split") or [-(-size // step.results)] * step.results
    return [_taken(step[0], part, axis) for part in np.split(np.arange(size), np.cumsum(lengths)[:-1])]


def _pad(step: Step) -> Tensor:
    if step.attributes.get("mode", b"constant") != b"constant":
        raise InputError("it pads with something other than a constant; write that with Concat")
    amounts, result, value = step.integers(1, "pads") or [], step[0], step.optional(2)
    axes = step.integers(3, "axes") or range(result.ndim)
    filling = np.array(step.attributes.get("value", 0), type_of(result)) if value is None else step.plain(2)
    for axis, before, after in zip(axes, amounts[: len(axes)], amounts[len(axes) :], strict=True):
        shapes = [[*result.shape], [*result.shape]]
        shapes[0][axis], shapes[1][axis] = before, after
        first, last = (np.broadcast_to(filling.reshape(()), shape) for shape in shapes)
        result = tensors.joined([first, result, last], axis)
    return result


def gemm_factors(step: Step) -> tuple[Tensor, Tensor]:
    if step[0].ndim != 2 or step[1].ndim != 2:
        raise InputError("its operands are not matrices")
    first = transposed(step[0]) if step.attributes.get("transA") else step[0]
    second = transposed(step[1]) if step.attributes.get("transB") else step[1]
    return first, second


def _gemm(step: Step) -> Tensor:
    return ops.gemm(*gemm_factors(step), step.optional(2), step.real("alpha", 1), step.real("beta", 1))


def _conv(step: Step) -> Tensor:
    given = step.attributes
    is_padded = any(given.get("pads", ())) or given.get("auto_pad", b"NOTSET") not in (b"NOTSET", b"VALID")
    if is_padded or given.get("group", 1) != 1 or any(each != 1 for each in given.get("dilations", ())):
        raise InputError("it is a true convolution; only one whose kernel covers its whole input is a dense layer")
    return ops.dense_convolution(step[0], step[1], step.optional(2))


def reduced_axes(step: Step) -> list[int]:
    every = [] if step.attributes.get("noop_with_empty_axes") else list(range(step[0].ndim))
    return step.integers(1, "axes") or every


def _reducing(reduction: Callable[[Tensor], Tensor], on_integers: Callable[..., Any] | None = None) -> Rule:
    def apply(step: Step) -> Tensor:
        axes, keep = reduced_axes(step), bool(step.attributes.get("keepdims", 1))
        if on_integers and type_of(step[0]) not in FLOAT_TYPES:
            return np.asarray(on_integers(step.plain(0), axis=tuple(axes), keepdims=keep))
        return ops.along(reduction, step[0], axes, keep)

    return Rule(apply, "axes keepdims noop_with_empty_axes")


def _last_axes(step: Step, default: int) -> range:
    return range(range(step[0].ndim)[step.attributes.get("axis", default)], step[0].ndim)


def _softmax_axes(step: Step) -> Sequence[int]:
    return [step.attributes.get("axis", -1)] if step.opset >= 13 else _last_axes(step, 1)


def _epsilon(step: Step) -> Array:
    return ops.number(step.real("epsilon", _EPSILON))


def batch_statistics(step: Step) -> tuple[Tensor, Tensor, Tensor, Tensor]:
    return ops.batch_statistics(step.operands[1:], _epsilon(step), step[0].ndim)


def _batch_norm(step: Step) -> Tensor:
    if step.attributes.get("training_mode") or step.results > 1 or not step.attributes.get("is_test", step.opset > 6):
        raise MixingError("it is in training mode, where it mixes the samples of a batch; call model.eval() first")
    return ops.normalised(step[0], *batch_statistics(step))


def _layer_norm(step: Step) -> Tensor:
    shift = ops.number(0) if step.optional(2) is None else step[2]
    return ops.layer_norm(step[0], _last_axes(step, -1), step[1], shift, _epsilon(step))


def _lp_norm(step: Step) -> Tensor:
    reduction = {1: ops.sum_of_sizes, 2: ops.length}[step.attributes.get("p", 2)]
    return ops.divide(step[0], ops.along(reduction, step[0], [step.attributes.get("axis", -1)]))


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
    return ops.gemm(ops.cast(step[0], "float32"), weight.T, bias, 1, 1)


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
    "Softmax": Rule(lambda s: ops.softmax(s[0], _softmax_axes(s)), "axis"),
    "LogSoftmax": Rule(lambda s: ops.log_softmax(s[0], _softmax_axes(s)), "axis"),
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
    "MatMul": Rule(lambda s: ops.matmul(*s.operands)),
    "Einsum": Rule(lambda s: ops.einsum(s.attributes["equation"].decode(), s.operands), "equation"),
    "Conv": Rule(_conv, "auto_pad dilations group kernel_shape pads strides"),
    "ReduceSum": _reducing(ops.total, np.sum),
    "ReduceProd": _reducing(ops.product, np.prod),
    "ReduceMean": _reducing(ops.mean),
    "ReduceSumSquare": _reducing(ops.sum_of_squares),
    "ReduceL1": _reducing(ops.sum_of_sizes),
    "ReduceL2": _reducing(ops.length),
    "ReduceLogSumExp": _reducing(ops.log_sum_exp),
    "ReduceMax": _reducing(partial(ops.by_halves, ops.maximum)),
    "ReduceMin": _reducing(partial(ops.by_halves, ops.minimum)),
    "BatchNormalization": Rule(_batch_norm, "epsilon momentum training_mode spatial is_test"),
    "LayerNormalization": Rule(_layer_norm, "axis epsilon stash_type"),
    "RMSNormalization": Rule(
        lambda s: ops.rms_norm(s[0], _last_axes(s, -1), s[1], _epsilon(s)), "axis epsilon stash_type"
    ),
    "LpNormalization": Rule(_lp_norm, "axis p"),
    "ai.onnx.ml.Scaler": Rule(_scaler, "offset scale"),
    "ai.onnx.ml.LinearRegressor": Rule(_linear_regressor, "coefficients intercepts post_transform targets"),
    # Types, constants and shapes.
    "Cast": Rule(
        lambda s: _cast(s, helper.tensor_dtype_to_np_dtype(s.attributes["to"]).name), "to saturate round_mode"
    ),
    "CastLike": Rule(
        lambda s: _cast(Step(s.given[:1], {}, s.opset, 1, s.settled), type_of(s[1])), "saturate round_mode"
    ),
    "Constant": Rule(_constant, "value value_float value_floats value_int value_ints"),
    "ConstantOfShape": Rule(_filled, "value"),
    "Range": Rule(_range),
    "Shape": Rule(
        lambda s: np.array(s[0].shape[s.attributes.get("start") : s.attributes.get("end")], np.int64), "start end"
    ),
    "Size": Rule(lambda s: np.array(s[0].size, np.int64)),
    "Equal": Rule(_equal),
    "Mod": Rule(_remainder, "fmod"),
    # Layout.
    "Identity": Rule(lambda s: s[0]),
    "Dropout": Rule(_dropout, "ratio seed is_test"),
    "Reshape": Rule(_reshape, "allowzero"),
    "Flatten": Rule(lambda s: reshaped(s[0], [math.prod(s[0].shape[: s.attributes.get("axis", 1)]), -1]), "axis"),
    "Squeeze": Rule(_squeeze, "axes"),
    "Unsqueeze": Rule(_unsqueeze, "axes"),
    "Transpose": Rule(lambda s: transposed(s[0], s.attributes.get("perm")), "perm"),
    "Expand": Rule(_expand),
    "Tile": Rule(_tile),
    "Concat": Rule(lambda s: tensors.joined(s.operands, s.attributes["axis"]), "axis"),
    "Slice": Rule(_slice, "starts ends axes"),
    "Split": Rule(_split, "axis split num_outputs"),
    "Gather": Rule(lambda s: _taken(s[0], s.fixed(1), s.attributes.get("axis", 0)), "axis"),
    "GatherElements": Rule(lambda s: _gather(s, s.attributes.get("axis", 0)), "axis"),
    "GatherND": Rule(lambda s: _gather(s, None), "batch_dims"),
    "ScatterElements": Rule(lambda s: _scatter(s, s.attributes.get("axis", 0)), "axis reduction"),
    "ScatterND": Rule(lambda s: _scatter(s, None), "reduction"),
    "Pad": Rule(_pad, "mode pads value"),
    "ai.onnx.ml.ArrayFeatureExtractor": Rule(lambda s: _taken(s[0], s.fixed(1).ravel(), -1)),
}
