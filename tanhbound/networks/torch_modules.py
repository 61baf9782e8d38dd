"""Reads a live `torch.nn.Module` by running it, and checks the reading against the module's own outputs."""

from __future__ import annotations

import inspect
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from itertools import chain
from typing import Any, NamedTuple

import numpy as np
import torch

from tanhbound.deadlines import OutOfTimeError
from tanhbound.errors import InputError
from tanhbound.networks import tensors
from tanhbound.networks.float_values import first_difference
from tanhbound.networks.model import Model, model_of
from tanhbound.networks.network import FLOAT_TYPES, narrowest_type
from tanhbound.networks.tensors import Batch, Input, MixingError, Outputs
from tanhbound.networks.torch_tracing import Tracer, type_name

# Without a hint, every number of inputs up to this is tried, and the width of the module's first matrix.
TRIED_INPUTS = 16
# Primes, so that an axis of samples is seldom as long as another.
_BATCH, _OTHER_BATCH = 3, 37


class _Call(NamedTuple):
    """The width of each argument of `forward`, or None for a flat one; and whether it differentiates along them."""

    widths: tuple[int | None, ...]
    differentiates: bool = False

    @property
    def inputs(self) -> int:
        return sum(width or 1 for width in self.widths)


class _Trace(NamedTuple):
    call: _Call
    batch: Batch
    outputs: Outputs
    dtype: str


class _FailedCallError(InputError):
    """The module itself raised an exception."""


def _identities(container: dict[Any, Any] | list[Any]) -> list[int]:
    return list(map(id, chain(container, container.values()) if isinstance(container, dict) else container))


@contextmanager
def _left_as_it_was(module: Any, differentiates: bool) -> Iterator[None]:
    """Puts back what a forward pass assigns, appends or registers. The tracer lets it change no tensor."""
    attributes = [vars(each) for each in module.modules()]
    containers = [
        *attributes,
        *(value for each in attributes for value in each.values() if type(value) in (dict, list)),
    ]
    copies = [container.copy() for container in containers]
    try:
        with torch.inference_mode(False), torch.set_grad_enabled(differentiates):
            yield
    finally:
        for container, copy in zip(containers, copies, strict=True):
            if _identities(container) != _identities(copy):
                container.clear()
                (container.update if isinstance(container, dict) else container.extend)(copy)


def _argument_names(module: Any) -> list[str]:
    if schema := getattr(module.forward, "schema", None):  # TorchScript's.
        return [each.name for each in schema.arguments[1:] if not each.has_default_value()]
    parameters = inspect.signature(module.forward).parameters.values()
    plain = [each for each in parameters if each.kind in (each.POSITIONAL_ONLY, each.POSITIONAL_OR_KEYWORD)]
    return [each.name for each in plain if each.default is each.empty] or ["x"]


def _results(returned: Any) -> list[Any]:
    if isinstance(returned, torch.Tensor):
        return [returned]
    if isinstance(returned, Mapping | list | tuple) and returned:
        items = returned.values() if isinstance(returned, Mapping) else returned
        return [tensor for item in items for tensor in _results(item)]
    raise InputError(f"its forward gives a {type(returned).__name__}; return a tensor, or a tuple of tensors")


class _Reader:
    def __init__(self, module: Any) -> None:
        self.module = module
        self.names = _argument_names(module)
        self.weights = [each for each in chain(module.parameters(), module.buffers()) if each.is_floating_point()]
        self.example = self.weights[0] if self.weights else torch.zeros(())
        if any(torch.nn.parameter.is_lazy(each) or each.is_meta for each in self.weights):
            raise InputError("it has no weights yet; load them, or run it once, first")
        if type_name(self.example) not in FLOAT_TYPES:
            raise InputError(f"it computes in {type_name(self.example)}, which is not read; certify model.float()")

    def _arguments(self, call: _Call, batch: Batch, seed: int) -> tuple[Any, list[Any]]:
        points = batch.points(seed).astype(type_name(self.example)).astype(float)
        like = {"dtype": self.example.dtype, "device": self.example.device, "requires_grad": call.differentiates}
        return points, [torch.tensor(array, **like) for array in batch.arrays(points)]

    def trace(self, call: _Call, samples: int) -> _Trace:
        shapes = [(samples,) if width is None else (samples, width) for width in call.widths]
        batch = tensors.batch_of([Input(shape, (0,), type_name(self.example)) for shape in shapes])
        tracer = Tracer(samples)
        with _left_as_it_was(self.module, call.differentiates):
            _, arguments = self._arguments(call, batch, seed=0)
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
            outputs = tensors.outputs_of([tracer.read(each) for each in _results(returned)], samples)
        return _Trace(call, batch, outputs, narrowest_type(tracer.types))

    def _calls(self, inputs: int) -> list[_Call]:
        """One input for each argument; or the rest in the first, as for x and t, or in the last."""
        ones = (1,) * (len(self.names) - 1)
        if (width := inputs - len(ones)) == 1:
            return [_Call((1, *ones)), _Call((None,) * inputs)]
        return list(dict.fromkeys([_Call((width, *ones)), _Call((*ones, width))])) if width > 1 else []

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

    def check(self, trace: _Trace) -> None:
        """Against another batch, traced; and against the module as it runs untraced, at other points."""
        other = self.trace(trace.call, _OTHER_BATCH)
        if other.outputs.graph is not trace.outputs.graph:
            raise MixingError("what it computes changes from call to call, or with the number of samples in the batch")
        with _left_as_it_was(self.module, trace.call.differentiates):
            points, arguments = self._arguments(trace.call, other.batch, seed=1)
            try:
                results = _results(self.module(*arguments))
                expected = other.outputs.rows([each.detach().cpu().numpy() for each in results])
            except Exception as error:
                raise InputError(f"its forward does not run alike each time ({error})") from None
        kind = np.finfo(trace.dtype)
        if difference := first_difference(trace.outputs.graph, points, expected, float(kind.eps), float(kind.tiny)):
            raise InputError(
                f"as read it gives {difference[0]} where the module gives {difference[1]}, so no certificate would be "
                "about it; write its forward with PyTorch's own tensor operations alone"
            )


def read(module: Any, inputs: int | None) -> Model:
    reader = _Reader(getattr(module, "_orig_mod", module))  # What torch.compile wraps.
    trace = reader.first_trace(inputs)
    reader.check(trace)
    names = tuple(reader.names) if len(reader.names) == trace.call.inputs > 1 else None
    return model_of(trace.outputs.graph, trace.call.inputs, trace.dtype, names)
