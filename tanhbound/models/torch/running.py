"""Runs a live `torch.nn.Module` in each way that its user may, and leaves it as it was."""

from __future__ import annotations

import sys
from collections.abc import Iterator, Mapping, Sequence
from contextlib import AbstractContextManager, contextmanager, nullcontext
from functools import cache
from itertools import chain, product
from typing import Any, NamedTuple

import numpy as np
import torch

from tanhbound.arithmetic.arrays import Floats
from tanhbound.errors import InputError
from tanhbound.models.originals import Trial, by_output
from tanhbound.models.tracing.tensors import Outputs
from tanhbound.problem.unknowns import Unknown
from tanhbound.theory.counts import MultiIndex

_LARGE_BATCH = 1_000
# Each way to set gradients: its name, whether they are on, and whether the inputs require them.
_MODES = (
    ("with gradients off", torch.no_grad, False),
    ("in inference mode", torch.inference_mode, False),
    ("with gradients on", torch.enable_grad, False),
    ("with inputs that require gradients", torch.enable_grad, True),
)


class Call(NamedTuple):
    """The width of each argument of `forward`, or None for a flat one; and whether it differentiates along them."""

    widths: tuple[int | None, ...]
    differentiates: bool = False

    @property
    def inputs(self) -> int:
        return sum(width or 1 for width in self.widths)

    def arguments(self, points: Floats, like: Any, require_gradients: bool) -> list[Any]:
        """For rows of inputs, with the type and the device of the tensor `like`."""
        parts = np.split(points, np.cumsum([width or 1 for width in self.widths])[:-1], axis=1)
        arrays = (part if width else part[:, 0] for part, width in zip(parts, self.widths, strict=True))
        return [
            torch.tensor(each, dtype=like.dtype, device=like.device, requires_grad=require_gradients) for each in arrays
        ]


def named_results(returned: Any, name: object = None) -> list[tuple[object, Any]]:
    """Each tensor that `forward` gave, with its key or field, if it has one."""
    if isinstance(returned, torch.Tensor):
        return [(name, returned)]
    if isinstance(returned, Mapping | list | tuple) and returned:
        named = returned._asdict() if hasattr(returned, "_asdict") else returned
        items = named.items() if isinstance(named, Mapping) else enumerate(named)
        return [pair for key, item in items for pair in named_results(item, key)]
    raise InputError(f"its forward gives a {type(returned).__name__}; return a tensor, or a tuple of tensors")


def _identities(container: dict[Any, Any] | list[Any]) -> list[int]:
    return list(map(id, chain(container, container.values()) if isinstance(container, dict) else container))


def _uncompiled() -> AbstractContextManager[Any]:
    """Inside, what `torch.compile` wraps runs as plain Python, with the wrapper's own hooks."""
    return torch.compiler.set_stance("force_eager") if "torch._dynamo" in sys.modules else nullcontext()


@contextmanager
def left_as_it_was(module: Any) -> Iterator[None]:
    """Puts back what a forward pass assigns, appends, registers, or writes into a buffer."""
    attributes = [vars(each) for each in module.modules()]
    containers = [
        *attributes,
        *(value for each in attributes for value in each.values() if type(value) in (dict, list)),
    ]
    copies = [container.copy() for container in containers]
    buffers = [(each, each.detach().clone()) for each in module.buffers()]
    try:
        with torch.inference_mode(False), _uncompiled():
            yield
    finally:
        for container, copy in zip(containers, copies, strict=True):
            if _identities(container) != _identities(copy):
                container.clear()
                (container.update if isinstance(container, dict) else container.extend)(copy)
        for buffer, before in buffers:
            if not buffer.is_inference() and not torch.equal(buffer, before):
                buffer.detach().copy_(before)


def _floats(tensor: Any) -> Floats:
    return np.asarray(tensor.detach().cpu().double().numpy())


class TorchOriginal:
    """An `Original`, whose derivatives are autograd's."""

    name = "the module itself"

    def __init__(self, module: Any, call: Call, like: Any, outputs: Outputs, dtype: str) -> None:
        self._module, self._call, self._like, self._outputs, self.dtype = module, call, like, outputs, dtype

    def _rows(self, returned: Any, samples: int, how: str) -> Any:
        """A tensor with a row of outputs for each sample."""
        results = [tensor for _, tensor in named_results(returned)]
        entries = self._outputs.entries([each.numel() for each in results], samples)
        if entries is None:
            raise InputError(f"its forward gives outputs of other shapes {how}; make it do the same in every call")
        return torch.cat([each.reshape(-1).cpu().double() for each in results])[torch.from_numpy(entries)]

    def _values(self, points: Floats) -> Iterator[Trial]:
        """A way in which the module raises an exception is no way in which its user runs it."""
        every = np.arange(len(points))
        batches = [every[:1], every[-1:], every[:3], every, np.resize(every, _LARGE_BATCH)]
        failures = []
        for again, (mode, setting, require_gradients), rows in product(("", ", a second time"), _MODES, batches):
            how = f"{mode}, in a batch of {len(rows):,}{again}"
            with setting():
                try:
                    returned = self._module(*self._call.arguments(points[rows], self._like, require_gradients))
                except Exception as error:  # The module's own code may raise anything.
                    failures.append(error)
                    continue
                values = _floats(self._rows(returned, len(rows), how))
            yield Trial(how, rows, by_output(values, self._call.inputs))
        if len(failures) == 2 * len(_MODES) * len(batches):
            raise InputError(f"its forward does not run alike each time ({failures[0]})")

    def _derivatives(self, points: Floats, derivatives: Sequence[Unknown]) -> Trial:
        how, arguments = "by autograd", self._call.arguments(points, self._like, True)

        @cache
        def gradient(output: int, orders: MultiIndex) -> Any:
            """Of one derivative, with a column for each input. It is zero where autograd finds no path."""
            column = partial_derivative(output, orders)
            if not column.requires_grad:
                return torch.zeros(points.shape)
            parts = torch.autograd.grad(column.sum(), arguments, create_graph=True, materialize_grads=True)
            return torch.column_stack(parts)

        def partial_derivative(output: int, orders: MultiIndex) -> Any:
            if not any(orders):
                return values[:, output]
            axis = int(np.flatnonzero(orders)[0])
            return gradient(output, (*orders[:axis], orders[axis] - 1, *orders[axis + 1 :]))[:, axis]

        try:
            with torch.enable_grad():
                values = self._rows(self._module(*arguments), len(points), how)
                found = {each: _floats(partial_derivative(each.output, each.orders)) for each in derivatives}
        except Exception as error:  # So may its own backward.
            cause = str(error).strip().partition("\n")[0]
            raise InputError(f"autograd cannot work out the derivatives that count ({cause})") from None
        return Trial(how, np.arange(len(points)), found)

    def trials(self, points: Floats, derivatives: Sequence[Unknown]) -> Iterator[Trial]:
        """The module keeps its state from each to the next, so that one which counts its calls is found out."""
        with left_as_it_was(self._module):
            found = list(self._values(points))
            found += [self._derivatives(points, derivatives)] if derivatives else []
        return iter(found)
