"""Reads a live `torch.nn.Module` by tracing a run of it."""

from __future__ import annotations

import inspect
from collections.abc import Iterator, Sequence
from itertools import chain
from typing import Any, NamedTuple

import torch

from tanhbound.deadlines import OutOfTimeError
from tanhbound.errors import InputError
from tanhbound.models.model import GraphModel, Model, simplest
from tanhbound.models.network import FLOAT_TYPES, narrowest_type
from tanhbound.models.originals import probe_points
from tanhbound.models.torch.running import Call, TorchOriginal, left_as_it_was, named_results
from tanhbound.models.torch.tracing import Tracer, type_name
from tanhbound.models.tracing import tensors
from tanhbound.models.tracing.tensors import Input, MixingError, Outputs

# Without a hint, every number of inputs up to this is tried, and the width of the module's first matrix.
TRIED_INPUTS = 16
# Primes, so that an axis of samples is seldom as long as another.
_BATCH, _OTHER_BATCH = 3, 37


class _Trace(NamedTuple):
    call: Call
    outputs: Outputs
    dtype: str
    output_names: tuple[str, ...] | None


class _FailedCallError(InputError):
    """The module itself raised an exception."""


def _argument_names(module: Any) -> list[str]:
    if schema := getattr(module.forward, "schema", None):  # TorchScript's.
        return [each.name for each in schema.arguments[1:] if not each.has_default_value()]
    parameters = inspect.signature(module.forward).parameters.values()
    plain = [each for each in parameters if each.kind in (each.POSITIONAL_ONLY, each.POSITIONAL_OR_KEYWORD)]
    return [each.name for each in plain if each.default is each.empty] or ["x"]


class _ModuleReader:
    def __init__(self, module: Any) -> None:
        self.module = module
        self.names = _argument_names(getattr(module, "_orig_mod", module))  # What torch.compile wraps.
        self.weights = [each for each in chain(module.parameters(), module.buffers()) if each.is_floating_point()]
        self.example = self.weights[0] if self.weights else torch.zeros(())
        if any(torch.nn.parameter.is_lazy(each) or each.is_meta for each in self.weights):
            raise InputError("it has no weights yet; load them, or run it once, first")
        if type_name(self.example) not in FLOAT_TYPES:
            raise InputError(f"it computes in {type_name(self.example)}, which is not read; certify model.float()")

    def trace(self, call: Call, samples: int) -> _Trace:
        shapes = [(samples,) if width is None else (samples, width) for width in call.widths]
        batch = tensors.batch_of([Input(shape, (0,), type_name(self.example)) for shape in shapes])
        tracer = Tracer(samples)
        with left_as_it_was(self.module), torch.set_grad_enabled(call.differentiates):
            arguments = call.arguments(probe_points(samples, call.inputs), self.example, call.differentiates)
            for argument, value in zip(arguments, batch.tensors, strict=True):
                tracer.start(argument, value)
            try:
                with tracer.watching():
                    returned = self.module(*arguments)
            except OutOfTimeError:
                raise
            except Exception as error:  # The module's own code may raise anything.
                if not tracer.refusal and not call.differentiates and "require" in str(error) and "grad" in str(error):
                    return self.trace(call._replace(differentiates=True), samples)
                cause = str(error).strip().partition("\n")[0]
                failure = _FailedCallError(f"its forward fails on {' and '.join(map(str, shapes))}: {cause}")
                raise tracer.refusal or failure from None
            if tracer.refusal:
                raise tracer.refusal
            names, results = zip(*named_results(returned), strict=True)
            outputs = tensors.outputs_of(list(map(tracer.read, results)), samples)
        return _Trace(call, outputs, narrowest_type(tracer.types), outputs.names(names))

    def _calls(self, inputs: int) -> list[Call]:
        """One input for each argument; or the rest in the first, as for x and t, or in the last."""
        ones = (1,) * (len(self.names) - 1)
        if (width := inputs - len(ones)) == 1:
            return [Call((1, *ones)), Call((None,) * inputs)]
        return list(dict.fromkeys([Call((width, *ones)), Call((*ones, width))])) if width > 1 else []

    def _traces(self, counts: Sequence[int], errors: list[InputError]) -> Iterator[_Trace]:
        for count in counts:
            for call in self._calls(count):
                try:
                    yield self.trace(call, _BATCH)
                    break
                except InputError as error:
                    errors.append(error)

    def first_trace(self, hint: int | None) -> _Trace:
        """A module does not say how many inputs it takes.

        The hint is tried, or else one for each of several arguments. Failing that, just one number must run.
        """
        errors: list[InputError] = []
        likely = hint or (len(self.names) if len(self.names) > 1 else None)
        for trace in self._traces([likely] if likely else [], errors):
            return trace
        widths = [each.shape[1] for each in self.weights if each.ndim == 2][:1]
        traces = list(self._traces(list(dict.fromkeys([*widths, *range(1, TRIED_INPUTS + 1)])), errors))
        if not traces:
            raise next((error for error in errors if not isinstance(error, _FailedCallError)), errors[0])
        traces.sort(key=lambda trace: trace.call.inputs)
        # Inputs that a module passes over do not count, and one that takes any number acts on each alike.
        whole = [trace for trace in traces if len(trace.outputs.graph.axes) == trace.call.inputs] or traces[:1]
        acts_on_each = all(trace.outputs.graph.size == trace.call.inputs for trace in whole) and len(whole) > 2
        if len(whole) > 1 and not acts_on_each:
            counts = " or ".join(str(trace.call.inputs) for trace in whole[:3])
            raise InputError(f"it runs on {counts} inputs; say how many it takes, by a domain for each")
        return whole[0]


def read(module: Any, inputs: int | None) -> Model:
    reader = _ModuleReader(module)
    call, outputs, dtype, output_names = reader.first_trace(inputs)
    if reader.trace(call, _OTHER_BATCH).outputs.graph is not outputs.graph:
        raise MixingError("what it computes changes from call to call, or with the number of samples in the batch")
    names = tuple(reader.names) if len(reader.names) == call.inputs > 1 else None
    original = TorchOriginal(module, call, reader.example, outputs, dtype)
    return simplest(GraphModel(outputs.graph, call.inputs, dtype, names, output_names=output_names, original=original))
