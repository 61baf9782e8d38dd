"""Runs an ONNX file as it is written: in onnxruntime if that is installed and has its kernels, else in ONNX's own."""

from __future__ import annotations

import importlib.util
from collections.abc import Callable, Iterator, Sequence
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
import onnx

from tanhbound.arithmetic.arrays import Array, Floats
from tanhbound.errors import InputError
from tanhbound.models.network import narrowest_type
from tanhbound.models.onnx.graph import Graph, Reading
from tanhbound.models.originals import Trial, by_output
from tanhbound.problem.unknowns import Unknown

# The reference evaluator works out part of these in float32, whatever the type.
_IN_FLOAT32 = {"Erf", "Gelu", "Selu", "HardSwish", "LayerNormalization", "RMSNormalization"}
_FATAL_ERRORS_ONLY = 4
_CAUSE_CHARACTERS = 200


class _Runtime(NamedTuple):
    name: str
    dtype: str
    run: Callable[[list[str], dict[str, Array]], Sequence[Any]]


class OnnxOriginal:
    """An `Original`. It gives no derivatives."""

    def __init__(self, model: onnx.ModelProto, graph: Graph, reading: Reading) -> None:
        self._model, self._reading = model, reading
        self._inputs, self._outputs, self._kinds, self._opset = (
            list(graph.inputs),
            graph.outputs,
            graph.kinds,
            graph.opset,
        )

    def _onnxruntime(self) -> _Runtime | None:
        if not importlib.util.find_spec("onnxruntime"):
            return None
        import onnxruntime

        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads, options.log_severity_level = 1, _FATAL_ERRORS_ONLY
        try:
            session = onnxruntime.InferenceSession(self._model.SerializeToString(), options, ["CPUExecutionProvider"])
        except Exception:  # Its errors share no narrower class. It lacks many kernels in float64, and later opsets.
            return None
        return _Runtime(f"onnxruntime {onnxruntime.__version__}", self._reading.dtype, session.run)

    def _reference(self) -> _Runtime:
        from tanhbound.models.onnx.reference import evaluator  # Slow to load.

        dtype = narrowest_type([self._reading.dtype, *(["float32"] if self._kinds & _IN_FLOAT32 else [])])
        return _Runtime("ONNX's reference evaluator", dtype, evaluator(self._model, self._opset))

    @cached_property
    def _runtime(self) -> _Runtime:
        return self._onnxruntime() or self._reference()

    @property
    def name(self) -> str:
        return self._runtime.name

    @property
    def dtype(self) -> str:
        return self._runtime.dtype

    def _outputs_at(self, points: Floats) -> Floats:
        batch = self._reading.batch
        feeds = zip(self._inputs, batch.arrays(points), batch.tensors, strict=True)
        try:
            with np.errstate(all="ignore"):
                found = self._runtime.run(
                    self._outputs, {name: array.astype(like.dtype) for name, array, like in feeds}
                )
        except Exception as error:  # They raise whatever NumPy does, and more of their own.
            cause = str(error.__cause__ or error).partition("\n")[0][:_CAUSE_CHARACTERS]
            raise InputError(
                f"{self.name} cannot run it, so its reading cannot be checked ({cause}); "
                "upgrade the onnx and onnxruntime packages, or export the model again"
            ) from None
        entries = self._reading.outputs.entries([np.size(each) for each in found], batch.samples)
        if entries is None:
            raise InputError(f"{self.name} gives outputs of other shapes than were read; export the model again")
        return np.asarray(np.concatenate([np.asarray(each, float).ravel() for each in found])[entries])

    def trials(self, points: Floats, derivatives: Sequence[Unknown]) -> Iterator[Trial]:
        """In batches of the size that it was read with."""
        batch = self._reading.batch
        step = 1 if batch.shares_inputs else batch.samples
        groups = [np.arange(len(points))[first : first + step] for first in range(0, len(points), step)]
        rows = [self._outputs_at(points[np.resize(group, batch.samples)])[: len(group)] for group in groups]
        yield Trial("", np.arange(len(points)), by_output(np.vstack(rows), batch.inputs))
