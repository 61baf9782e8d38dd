"""ONNX's reference evaluator, with the nodes that it gets wrong done as the standard defines them."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from functools import cache
from typing import Any

import numpy as np
import onnx
from onnx.reference import ReferenceEvaluator
from onnx.reference.op_run import OpRun

from tanhbound.arithmetic.arrays import Array
from tanhbound.models.onnx.graph import needed_nodes


class Softmax(OpRun):
    """Before opset 13 it runs over every axis from `axis` on, which is by default 1."""

    def _shifted(self, values: Array) -> Array:
        axis = next((each.i for each in self.onnx_node.attribute if each.name == "axis"), 1)
        rows = values.reshape(*values.shape[:axis], -1)
        return np.asarray(rows - rows.max(axis=-1, keepdims=True))

    def _run(self, values: Array, **_: Any) -> tuple[Array]:
        weights = np.exp(self._shifted(values))
        return ((weights / weights.sum(axis=-1, keepdims=True)).reshape(values.shape),)


class LogSoftmax(Softmax):
    def _run(self, values: Array, **_: Any) -> tuple[Array]:
        shifted = self._shifted(values)
        return ((shifted - np.log(np.exp(shifted).sum(axis=-1, keepdims=True))).reshape(values.shape),)


class BatchNormalization(OpRun):
    """At inference, no statistic of the batch is blended in."""

    def _run(self, values: Array, *stored: Array, epsilon: float, **_: Any) -> tuple[Array]:
        scale, shift, mean, variance = (each.reshape(-1, *[1] * (values.ndim - 2)) for each in stored)
        return (((values - mean) / np.sqrt(variance + epsilon) * scale + shift).astype(values.dtype),)


class Pad(OpRun):
    """A negative amount cuts entries off. Only padding with a constant is read."""

    def _run(self, data: Array, pads: Array, value: Any = None, axes: Any = None, **_: Any) -> tuple[Array]:
        for axis, before, after in zip(range(data.ndim) if axes is None else axes, *pads.reshape(2, -1), strict=True):
            amounts = np.zeros((data.ndim, 2), int)
            amounts[axis] = max(0, before), max(0, after)
            data = np.pad(data, amounts, constant_values=0 if value is None else value.item())
            data = data.take(range(max(0, -before), data.shape[axis] - max(0, -after)), axis)
        return (data,)


def evaluator(model: onnx.ModelProto, opset: int) -> Callable[[list[str], dict[str, Array]], Sequence[Any]]:
    """What runs the nodes that the model's outputs need. It is made at the first run, whose caller reports failures."""
    mended = [BatchNormalization, *([Pad] if opset >= 11 else []), *([Softmax, LogSoftmax] if opset < 13 else [])]

    @cache
    def made() -> ReferenceEvaluator:
        needed = onnx.ModelProto()
        needed.CopyFrom(model)
        del needed.graph.node[:]
        needed.graph.node.extend(needed_nodes(model.graph))
        for each in (*needed.graph.node, *needed.opset_import):
            each.domain = "" if each.domain == "ai.onnx" else each.domain
        return ReferenceEvaluator(needed, new_ops=mended)

    return lambda outputs, feeds: list(made().run(outputs, feeds))
