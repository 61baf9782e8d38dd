"""Follows one forward pass of a PyTorch module, operator by operator.

Beside each block of memory that holds computed values lies a shadow of tags, one for each entry. Views and writes in
place act on the shadow as they do on the memory, so they need no rules of their own.
"""

from __future__ import annotations

from array import array
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from typing import Any

import numpy as np
import torch
from torch.overrides import TorchFunctionMode
from torch.utils._python_dispatch import TorchDispatchMode

from tanhbound import limits
from tanhbound.arithmetic.arrays import Array
from tanhbound.deadlines import check_time
from tanhbound.errors import InputError
from tanhbound.graph import vectors
from tanhbound.graph.tree import Node
from tanhbound.models.network import FLOAT_TYPES
from tanhbound.models.torch.operators import BOOLEAN_RULES, COPIES, RULES
from tanhbound.models.tracing import operations, tensors
from tanhbound.models.tracing.tensors import SHARED, Computed, MixingError, Tensor

# The tag of an entry whose value is a constant. Those below it mark entries that came by a step that is not read.
_CONSTANT = 0
_LEAVING_PYTORCH = ("tolist", "numpy", "__array__", "__dlpack__")
_BRANCHING = ("_local_scalar_dense", "is_nonzero", "equal", "allclose", "nonzero")
_NO_BRANCHES = "write it with tensor operations alone, and torch.where in place of if"


def type_name(tensor: Any) -> str:
    return str(tensor.dtype).removeprefix("torch.")


def _tensors_in(value: Any) -> list[Any]:
    if isinstance(value, list | tuple):
        return [tensor for item in value for tensor in _tensors_in(item)]
    return [value] if isinstance(value, torch.Tensor) else []


def _mapped(function: Callable[[Any], Any], value: Any) -> Any:
    if isinstance(value, list | tuple):
        return [_mapped(function, item) for item in value]
    return function(value) if isinstance(value, torch.Tensor) else value


def _address(tensor: Any) -> int:
    return int(tensor.untyped_storage().data_ptr())


def _array(tensor: Any) -> Array:
    if tensor.is_complex() or (tensor.is_floating_point() and type_name(tensor) not in FLOAT_TYPES):
        raise InputError(f"it computes in {type_name(tensor)}, which is not read; certify model.float()")
    return np.array(tensor.detach().cpu().resolve_neg().numpy())


class _Shadows:
    """A tag counts through the entries of all nodes so far, and for each through the samples."""

    def __init__(self, samples: int) -> None:
        self._choices = samples + 1
        self._starts: dict[Node, int] = {}
        self._nodes: list[Node] = []
        # The first entry of each node, and then the first that is free.
        self._edges = array("q", [1])
        self._reasons: list[str] = []
        # The tensor is kept too, so that its address is not used again.
        self._by_address: dict[int, tuple[Any, Any]] = {}

    def has(self, tensor: Any) -> bool:
        return tensor.numel() > 0 and _address(tensor) in self._by_address

    def tags(self, tensor: Any) -> Any:
        """A view of the shadow, laid out as the tensor is."""
        if not self.has(tensor):
            return torch.full(tensor.shape, _CONSTANT, dtype=torch.int64, device="cpu")
        first, shadow = self._by_address[_address(tensor)]
        if first.dtype != tensor.dtype:
            raise InputError("it reads a tensor's bits as another type")
        return shadow.as_strided(tensor.shape, tensor.stride(), tensor.storage_offset())

    def set_tags(self, tensor: Any, tags: Any) -> None:
        if not self.has(tensor):
            size = tensor.untyped_storage().nbytes() // tensor.element_size()
            self._by_address[_address(tensor)] = tensor, torch.full((size,), _CONSTANT, dtype=torch.int64, device="cpu")
        self.tags(tensor).copy_(tags)

    def set_unread(self, tensor: Any, reason: str) -> None:
        """It is refused only if it is used. The gradient of a sum over the batch never uses that sum."""
        self._reasons.append(reason)
        self.set_tags(tensor, torch.tensor(-len(self._reasons), device="cpu"))

    def tags_for(self, value: Tensor) -> Any:
        if not isinstance(value, Computed):
            return torch.tensor(_CONSTANT, device="cpu")
        if value.node not in self._starts:
            self._starts[value.node] = self._edges[-1]
            self._nodes.append(value.node)
            self._edges.append(self._edges[-1] + value.node.size)
        return torch.from_numpy(np.array((self._starts[value.node] + value.places) * self._choices + value.samples + 1))

    def read(self, tensor: Any) -> Tensor:
        values, tags = _array(tensor), self.tags(tensor).numpy()
        if (tags < _CONSTANT).any():
            raise InputError(self._reasons[-tags.min() - 1])
        if (tags == _CONSTANT).all():
            return values
        if (plain := tags == _CONSTANT).any():
            tags = tags.copy()
            tags[plain] = self.tags_for(tensors.computed(values[plain])).numpy()
        entries, samples = np.divmod(tags, self._choices)
        nodes, starts = self._nodes, np.frombuffer(self._edges, np.int64)
        used, owners = np.unique(np.searchsorted(starts, entries, "right") - 1, return_inverse=True)
        shifts = np.cumsum([0, *(nodes[place].size for place in used)])[:-1] - starts[used]
        node = vectors.concat([nodes[place] for place in used])
        places = entries + shifts[owners].reshape(entries.shape)
        return Computed(node, np.asarray(places), np.asarray(samples + SHARED), type_name(tensor))

    def varies(self, tensor: Any) -> bool:
        """Whether it may depend on the inputs."""
        if not self.has(tensor):
            return False
        return bool((self.tags(tensor) < _CONSTANT).any()) or not tensors.is_constant(self.read(tensor))


def _by_name(operator: Any, positional: Sequence[Any], named: Mapping[str, Any]) -> dict[str, Any]:
    declared = operator._schema.arguments
    defaults = {each.name: each.default_value for each in declared if each.has_default_value()}
    return defaults | {each.name: value for each, value in zip(declared, positional, strict=False)} | dict(named)


class Tracer(TorchDispatchMode):  # type: ignore[misc]
    """While it is on, `read` can tell how any tensor came from those given to `start`.

    It refuses, before it happens, anything that would change a tensor that was there before, or draw a random number.
    """

    def __init__(self, samples: int) -> None:
        super().__init__()
        self.types: set[str] = set()
        self.refusal: InputError | None = None
        self._shadows = _Shadows(samples)
        self._made: dict[int, Any] = {}
        self._steps = 0
        self.read = self._shadows.read

    @classmethod
    def _should_skip_dynamo(cls) -> bool:
        """Otherwise PyTorch imports its compiler, which takes seconds, just to turn it off."""
        return False

    def start(self, tensor: Any, value: Computed) -> None:
        self._made[_address(tensor)] = tensor
        self._record(tensor, value)

    def _record(self, tensor: Any, value: Tensor) -> None:
        self.types.add(type_name(tensor))
        self._shadows.set_tags(tensor, self._shadows.tags_for(value))

    @contextmanager
    def watching(self) -> Iterator[None]:
        with _Exits(self), self:
            yield

    def refuse_exit(self, name: str, tensor: Any) -> None:
        if self._shadows.has(tensor):
            self.refusal = InputError(f"it takes a value out of PyTorch with {name}(); {_NO_BRANCHES}")
            raise self.refusal

    def __torch_dispatch__(self, operator: Any, types: Any, args: Sequence[Any] = (), kwargs: Any = None) -> Any:
        check_time()
        name = str(operator.overloadpacket.__name__)
        try:
            with torch._C.DisableTorchFunction():
                return self._step(name.removesuffix("_"), operator, args, kwargs or {})
        except InputError as error:
            self.refusal = self.refusal or type(error)(f"its operator {name} is not read: {error}")
            raise self.refusal from None

    def _guard(self, operator: Any, given: Mapping[str, Any]) -> None:
        self._steps += 1
        if self._steps > limits.MODULE_STEPS:
            raise InputError(f"the module takes more than {limits.MODULE_STEPS:,} steps, which is the limit")
        if torch.Tag.nondeterministic_seeded in operator.tags:
            raise InputError("it is random; call model.eval() first")
        if given.get("training") or given.get("use_input_stats"):
            raise MixingError("it is in training mode, where it mixes the samples of a batch; call model.eval() first")
        written = [each.name for each in operator._schema.arguments if each.alias_info and each.alias_info.is_write]
        if any(_address(tensor) not in self._made for tensor in _tensors_in([given[each] for each in written])):
            raise InputError("it changes the module's own tensors, as in training mode; call model.eval() first")

    def _step(self, name: str, operator: Any, args: Sequence[Any], kwargs: Mapping[str, Any]) -> Any:
        given = _by_name(operator, args, kwargs)
        self._guard(operator, given)
        given.pop("out", None)
        operands = _tensors_in(list(given.values()))
        is_view = operator.is_view or torch.Tag.inplace_view in operator.tags or name == "_unsafe_view"
        is_new = name.endswith("_like") or name.startswith("new_") or name == "lift_fresh"
        is_traced = any(map(self._shadows.has, operands))
        # Arithmetic on weights is kept too, so that it stays exact.
        is_arithmetic = name in RULES and (is_traced or any(each.is_floating_point() for each in operands))
        read = {key: _mapped(self.read, value) for key, value in given.items()} if is_arithmetic else {}
        varies = is_traced and not (is_view or is_new or is_arithmetic) and any(map(self._shadows.varies, operands))
        if varies and name not in COPIES:
            raise InputError(
                f"the module branches on a value; {_NO_BRANCHES}"
                if name in _BRANCHING
                else "write that step with the operators that docs/manual/networks.md lists"
            )
        result = operator(*args, **kwargs)
        if is_view and not is_new:
            return result
        results = [each for each in _tensors_in(result) if each.numel()]
        self._made |= {_address(each): each for each in results}
        if results and is_arithmetic:
            self._calculate(name, read, results)
        elif results and is_traced and name in COPIES:
            self._copy(name, operator, given, results[0])
        elif not is_new:
            self._forget(results)
        return result

    def _forget(self, results: Sequence[Any]) -> None:
        """They are constants, as PyTorch worked them out."""
        for tensor in filter(self._shadows.has, results):
            self._shadows.set_tags(tensor, torch.tensor(_CONSTANT, device="cpu"))

    def _calculate(self, name: str, read: Mapping[str, Any], results: Sequence[Any]) -> None:
        varies = any(isinstance(each, Computed) and not tensors.is_constant(each) for each in read.values())
        dtype = type_name(results[0])
        if not varies and (dtype not in FLOAT_TYPES or not results[0].isfinite().all()):
            return self._forget(results)
        rules = RULES if dtype in FLOAT_TYPES else BOOLEAN_RULES if dtype == "bool" else {}
        if name not in rules:
            raise InputError(f"it gives values of type {dtype}; keep them as floats")
        for extra in results[1:] if varies else ():
            self._shadows.set_unread(extra, f"it uses an index or a statistic that {name} gives beside its result")
        try:
            self._record(results[0], rules[name](read))
        except MixingError:
            self._shadows.set_unread(results[0], f"it uses a {name} that combines different samples of a batch")
        return None

    def _copy(self, name: str, operator: Any, given: Mapping[str, Any], result: Any) -> None:
        indices = _tensors_in([given.get(key) for key in ("index", "indices")])
        if any(map(self._shadows.varies, indices)) or given.get("accumulate"):
            raise InputError("it picks entries by their values, or adds them up; write that with torch.where or sum")

        def tags(tensor: Any) -> Any:
            if any(tensor is each for each in indices):
                return tensor.cpu()
            if self._shadows.has(tensor) and tensor.dtype != result.dtype:
                self.types.add(type_name(result))
                converted = operations.cast(self.read(tensor), type_name(result))
                return self._shadows.tags_for(converted).expand(tensor.shape)
            return self._shadows.tags(tensor).clone()

        tagged = {key: _mapped(tags, value) for key, value in given.items()}
        if (filling := COPIES[name]) and not isinstance(given[filling], torch.Tensor):
            tagged[filling] = _CONSTANT
        if name == "_to_copy":
            return self._shadows.set_tags(result, tagged["self"])
        declared = [each for each in operator._schema.arguments if each.name in tagged]
        positional = [tagged[each.name] for each in declared if not each.kwarg_only]
        plain = operator.overloadpacket if torch.Tag.out in operator.tags else operator
        return self._shadows.set_tags(result, plain(*positional))


class _Exits(TorchFunctionMode):  # type: ignore[misc]
    """Catches the ways out of PyTorch that no operator shows."""

    def __init__(self, tracer: Tracer) -> None:
        super().__init__()
        self._tracer = tracer

    def __torch_function__(self, function: Any, types: Any, args: Sequence[Any] = (), kwargs: Any = None) -> Any:
        if (name := getattr(function, "__name__", "")) in _LEAVING_PYTORCH:
            self._tracer.refuse_exit(name, args[0])
        return function(*args, **(kwargs or {}))
