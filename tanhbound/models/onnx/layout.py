"""The ONNX nodes that make constants and shapes, change a type, or move entries about."""

from __future__ import annotations

import math
import re

import numpy as np
from onnx import TensorProto

from tanhbound.arithmetic.arrays import Array
from tanhbound.errors import InputError
from tanhbound.models.onnx.steps import Rule, Step
from tanhbound.models.tracing import operations as ops
from tanhbound.models.tracing import tensors
from tanhbound.models.tracing.tensors import Computed, MixingError, Tensor, moved, reshaped, transposed, type_of

# Exporters end a slice that takes all the rest at 2³¹ − 1 or more.
_ENDLESS = 2**31 - 1


def _type_named(code: int) -> str:
    name = TensorProto.DataType.Name(code).lower()
    return {"float": "float32", "double": "float64"}.get(name, name)


def _cast(step: Step, dtype: str) -> Tensor:
    if isinstance(step[0], Computed) or not re.fullmatch("bool|u?int(8|16|32|64)", dtype):
        if not step.has_floats:
            step.fixed(0)
        return step[0] if type_of(step[0]) == dtype else ops.cast(step[0], dtype)
    with np.errstate(all="ignore"):
        return (step.plain(0) if dtype in ("int32", "int64") else step.fixed(0)).astype(dtype)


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
        shapes[0][axis], shapes[1][axis] = max(0, before), max(0, after)
        first, last = (np.broadcast_to(filling.reshape(()), shape) for shape in shapes)
        result = tensors.joined([first, result, last], axis)
        if min(before, after) < 0:
            result = _taken(result, np.arange(max(0, -before), result.shape[axis] - max(0, -after)), axis)
    return result


LAYOUT_RULES: dict[str, Rule] = {
    # Types, constants and shapes.
    "Cast": Rule(lambda s: _cast(s, _type_named(s.attributes["to"])), "to saturate round_mode"),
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
    # Layout.
    "Identity": Rule(lambda s: s[0]),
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
