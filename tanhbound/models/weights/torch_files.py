"""The named tensors in a file that `torch.save` wrote, without PyTorch.

Such a file is a pickle, which names functions to call. None of them is ever imported: each name gets an placeholder
that only keeps its arguments.
"""

from __future__ import annotations

import io
import math
import pickle
import pickletools
import zipfile
from collections import OrderedDict
from collections.abc import Callable, Iterator
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from tanhbound import limits
from tanhbound.arithmetic.arrays import Array
from tanhbound.errors import InputError
from tanhbound.models.export_lines import TORCH_EXPORT
from tanhbound.models.weights.array_files import (
    BAD_ARCHIVE,
    Stored,
    check_count,
    open_archive,
    plain_value,
    unread_type,
)

_FLOATS = {"DoubleStorage": "f8", "FloatStorage": "f4", "HalfStorage": "f2"}
_ITEM_BYTES = {"Double": 8, "Float": 4, "Half": 2, "BFloat16": 2, "Long": 8, "Int": 4, "Short": 2, "ComplexFloat": 8}
_COUNT_BYTES = 8
# Before PyTorch 1.6, the object came after a magic number, a version and notes on the machine.
_OLD_MAGIC = 0x1950A86A20F9469CFC6C


class _Inert:
    """Takes the place of a class or a function, and of what calling it would give."""

    name = ""
    arguments: tuple[Any, ...] = ()
    state: Any = None

    def __init__(self, *arguments: Any, **_: Any) -> None:
        self.arguments = arguments
        self.entries: dict[Any, Any] = {}

    def __setstate__(self, state: Any) -> None:
        self.state = state

    def __setitem__(self, key: Any, value: Any) -> None:
        vars(self).setdefault("entries", {})[key] = value

    def extend(self, values: Any) -> None:
        pass

    def append(self, value: Any) -> None:
        pass


class _Storage(NamedTuple):
    kind: str
    key: str


class _Unpickler(pickle.Unpickler):
    def __init__(self, stream: io.BytesIO, kinds: dict[str, str]) -> None:
        super().__init__(stream, encoding="latin1")
        self._kinds = kinds

    def find_class(self, module: str, name: str) -> type:
        if (module, name) == ("collections", "OrderedDict"):
            return OrderedDict
        return type("StandIn", (_Inert,), {"name": name})

    def persistent_load(self, saved: Any) -> _Storage | None:
        if saved[0] != "storage":  # The source code of a class, in an old file.
            return saved[1]  # type: ignore[no-any-return]
        self._kinds[str(saved[2])] = str(saved[1].name)
        return _Storage(str(saved[1].name), str(saved[2]))


def _unpickled(stream: io.BytesIO, kinds: dict[str, str]) -> Any:
    """The next object. The type of each storage that it names is noted in `kinds`."""
    start = stream.tell()
    for count, (code, argument, _) in enumerate(pickletools.genops(stream)):
        if count > limits.PICKLE_STEPS or (code.name.endswith("PUT") and int(argument or 0) > limits.PICKLE_STEPS):
            raise InputError(
                f"it holds more than {limits.PICKLE_STEPS:,} items, which is the limit; save the weights alone"
            )
    stream.seek(start)
    return _Unpickler(stream, kinds).load()


class _Checkpoint(NamedTuple):
    root: Any
    storage: Callable[[str], bytes | memoryview]
    byte_order: str


def _from_archive(archive: zipfile.ZipFile, file: str) -> _Checkpoint:
    folder = archive.namelist()[0].partition("/")[0]
    if f"{folder}/constants.pkl" in archive.namelist():
        raise InputError(
            "it is a TorchScript model, which is code; certify it in Python with "
            f"tanhbound.certify(torch.jit.load({file!r}).eval(), f=…)"
        )
    is_big = f"{folder}/byteorder" in archive.namelist() and archive.read(f"{folder}/byteorder") == b"big"
    root = _unpickled(io.BytesIO(archive.read(f"{folder}/data.pkl")), {})
    return _Checkpoint(root, lambda key: archive.read(f"{folder}/data/{key}"), ">" if is_big else "<")


def _from_stream(content: bytes) -> _Checkpoint:
    """The old format: after the object come the keys of its storages, and then each one's length and bytes."""
    stream, storages = io.BytesIO(content), {}
    kinds: dict[str, str] = {}
    if _unpickled(stream, kinds) != _OLD_MAGIC:
        raise ValueError("it has no magic number")
    _, _, root, keys = (_unpickled(stream, kinds) for _ in range(4))
    for key in keys:
        count = int.from_bytes(stream.read(_COUNT_BYTES), "little")
        storages[key] = stream.read(min(len(content), count * _ITEM_BYTES.get(kinds[key].removesuffix("Storage"), 1)))
    return _Checkpoint(root, storages.__getitem__, "<")


def _values(checkpoint: _Checkpoint, arguments: tuple[Any, ...]) -> Array:
    try:
        storage, offset, shape, strides, *rest = arguments
        if storage.kind not in _FLOATS:
            raise unread_type(storage.kind.removesuffix("Storage"))
        if math.prod(shape) > limits.FILE_BYTES // np.dtype(float).itemsize:
            raise InputError(f"a weight would take more than the limit of {limits.FILE_BYTES:,} bytes")
        kind = np.dtype(checkpoint.byte_order + _FLOATS[storage.kind])
        steps = [stride * kind.itemsize for stride in strides]
        values: Array = np.ndarray(shape, kind, checkpoint.storage(storage.key), offset * kind.itemsize, steps)
        is_negated = len(rest) > 2 and rest[2] and rest[2].get("neg")
        return -values if is_negated else values
    except InputError:
        raise
    except (*BAD_ARCHIVE, AttributeError):
        raise InputError("it is cut short or damaged; download or save it again") from None


def _is_module(item: Any) -> bool:
    return isinstance(item, _Inert) and isinstance(item.state, dict) and "_modules" in item.state


def _is_tensor(item: Any) -> bool:
    return isinstance(item, _Inert) and item.name in ("_rebuild_tensor", "_rebuild_tensor_v2")


def _inside(item: Any) -> dict[Any, Any] | None:
    """What a container or a plain object holds, or None for what is one value, as a list of numbers is."""
    if isinstance(item, _Inert) and not _is_tensor(item) and not _is_module(item):
        return vars(item).get("entries") or (item.state if isinstance(item.state, dict) else None)
    if isinstance(item, list | tuple) and not (item and all(isinstance(each, int | float) for each in item)):
        return dict(enumerate(item))
    return item if isinstance(item, dict) else None


def _contents(item: Any, path: tuple[str, ...], seen: set[int]) -> Iterator[tuple[tuple[str, ...], Any]]:
    """Each tensor, whole module and other value, with the keys that lead to it. An optimiser's state has none."""
    if isinstance(item, _Inert) and item.name.startswith("_rebuild_parameter"):
        item = item.arguments[0]
    if (inside := _inside(item)) is None or len(path) >= limits.CHECKPOINT_NESTING:
        if item is not None:
            yield path, item
    elif id(item) not in seen and not {"state", "param_groups"} <= inside.keys():
        seen.add(id(item))
        for key, value in inside.items():
            yield from _contents(value, (*path, str(key) if isinstance(key, str | int | float) else "?"), seen)


def _stored(checkpoint: _Checkpoint, item: Any) -> Stored:
    if _is_tensor(item):
        return Stored(tuple(map(int, item.arguments[2])), partial(_values, checkpoint, item.arguments))
    if isinstance(item, str | int | float) or (_inside(item) is None and isinstance(item, list | tuple)):
        return plain_value(item)
    return plain_value(getattr(item, "name", "an object"))  # Such as Tanh, for that class or one of its modules.


def _first_width(module: _Inert, seen: set[int]) -> int | None:
    """How many values the first matrix in a module takes."""
    for _, item in _contents([module.state.get("_parameters"), module.state["_modules"]], (), seen):
        if _is_module(item) and (width := _first_width(item, seen)):
            return width
        if _is_tensor(item) and len(shape := item.arguments[2]) > 1:
            return int(shape[1])
    return None


def _pickled_model(file: str, path: tuple[str, ...], module: _Inert) -> InputError:
    model = f"torch.load({file!r}, weights_only=False)" + "".join(f"[{key!r}]" for key in path)
    return InputError(
        "it is a whole pickled model, and opening one runs its code. If you trust it, export it where its class is "
        f"defined: model = {model}; {TORCH_EXPORT.format(inputs=_first_width(module, set()) or 1)}"
    )


def torch_arrays(content: bytes, file: str) -> dict[str, Stored]:
    """Names join the keys of nested dictionaries with dots."""
    try:
        checkpoint = _from_archive(open_archive(content), file) if content.startswith(b"PK") else _from_stream(content)
        found = list(_contents(checkpoint.root, (), set()))
        if not any(_is_tensor(item) or _is_module(item) for _, item in found):
            raise InputError(
                f"it has no layers within the limit of {limits.CHECKPOINT_NESTING} levels of nesting; "
                "save the weights with torch.save(model.state_dict(), path)"
            )
        check_count(len(found))
        arrays = {".".join(path): _stored(checkpoint, item) for path, item in found}
        modules = [(path, item) for path, item in found if _is_module(item)]
        if modules and not any(name.endswith("weight") for name in arrays):
            raise _pickled_model(file, *max(modules, key=lambda each: _first_width(each[1], set()) is not None))
    except InputError:
        raise
    except (*BAD_ARCHIVE, AttributeError, pickle.UnpicklingError):
        raise InputError(
            "it is not a file that torch.save wrote, or it is damaged; save one with "
            "torch.save(model.state_dict(), path)"
        ) from None
    return arrays
