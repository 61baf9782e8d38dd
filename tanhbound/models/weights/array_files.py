"""The named arrays in .npz and .safetensors files."""

from __future__ import annotations

import io
import json
import math
import tokenize
import zipfile
import zlib
from collections.abc import Callable
from functools import partial
from typing import NamedTuple

import numpy as np

from tanhbound import limits
from tanhbound.arithmetic.arrays import Array
from tanhbound.errors import InputError, quoted

BAD_ARCHIVE = (
    *(ValueError, OSError, EOFError, RuntimeError, MemoryError, SyntaxError, LookupError, TypeError, OverflowError),
    *(zipfile.BadZipFile, zlib.error, tokenize.TokenError),
)
_NPZ_LINE = "np.savez(path, **{name: tensor.numpy() for name, tensor in model.state_dict().items()})"
_SAFETENSORS_TYPES = {"F64": "<f8", "F32": "<f4", "F16": "<f2", "I64": "<i8", "I32": "<i4", "I16": "<i2", "I8": "i1"}
_LENGTH_BYTES = 8


class Stored(NamedTuple):
    """An array in a file, or any other value there. Few are ever loaded, so they may be of any kind."""

    shape: tuple[int, ...]
    load: Callable[[], Array]


def plain_value(value: object) -> Stored:
    """A number, some text, or a list of those."""
    return Stored((), lambda: np.array(value))


def unread_type(name: str) -> InputError:
    return InputError(f"its weights are of type {quoted(name)}, which is not read; save them after model.float()")


def open_archive(content: bytes) -> zipfile.ZipFile:
    archive = zipfile.ZipFile(io.BytesIO(content))
    if (size := sum(member.file_size for member in archive.infolist())) > limits.FILE_BYTES:
        raise InputError(f"it unpacks to {size:,} bytes, past the limit of {limits.FILE_BYTES:,}")
    check_count(len(archive.infolist()))
    return archive


def check_count(count: int) -> None:
    if count > limits.STORED_ARRAYS:
        raise InputError(f"it holds more than {limits.STORED_ARRAYS:,} arrays, which is the limit")


def _not_npz(error: object) -> InputError:
    return InputError(f"it is not an archive of plain arrays ({error}); save one with {_NPZ_LINE}")


def _npy_values(archive: zipfile.ZipFile, member: str) -> Array:
    try:
        with archive.open(member) as stream:
            return np.asarray(np.lib.format.read_array(stream, allow_pickle=False))
    except BAD_ARCHIVE as error:
        raise _not_npz(error) from None


def _npy_shape(archive: zipfile.ZipFile, member: str) -> tuple[int, ...]:
    with archive.open(member) as stream:
        is_first_version = np.lib.format.read_magic(stream) == (1, 0)
        header = np.lib.format.read_array_header_1_0 if is_first_version else np.lib.format.read_array_header_2_0
        return tuple(header(stream)[0])


def npz_arrays(content: bytes) -> dict[str, Stored]:
    try:
        archive = open_archive(content)
        arrays = {}
        for member in archive.namelist():
            shape = _npy_shape(archive, member) if member.endswith(".npy") else ()
            arrays[member.removesuffix(".npy")] = Stored(shape, partial(_npy_values, archive, member))
        return arrays
    except InputError:
        raise
    except BAD_ARCHIVE as error:
        raise _not_npz(error) from None


def _safetensors_values(kind: str, shape: tuple[int, ...], data: memoryview) -> Array:
    if kind not in _SAFETENSORS_TYPES:
        raise unread_type(kind)
    if len(data) != math.prod(shape) * np.dtype(_SAFETENSORS_TYPES[kind]).itemsize:
        raise InputError("it is cut short or damaged; download or save it again")
    return np.frombuffer(data, _SAFETENSORS_TYPES[kind]).reshape(shape)


def safetensors_arrays(content: bytes) -> dict[str, Stored]:
    """The file is the length of a JSON table, the table, and then the bytes that the table points into."""
    end = _LENGTH_BYTES + int.from_bytes(content[:_LENGTH_BYTES], "little")
    data = memoryview(content)[end:]
    try:
        table = json.loads(content[_LENGTH_BYTES:end])
        notes = table.pop("__metadata__", None) or {}
        arrays = {f"__metadata__.{key}": plain_value(text) for key, text in notes.items()}
        check_count(len(table))
        for name, entry in table.items():
            shape, (start, stop) = tuple(entry["shape"]), entry["data_offsets"]
            if not all(isinstance(each, int) and each >= 0 for each in (*shape, start, stop)):
                raise ValueError
            arrays[name] = Stored(shape, partial(_safetensors_values, str(entry["dtype"]), shape, data[start:stop]))
    except InputError:
        raise
    except (ValueError, LookupError, TypeError, AttributeError, RecursionError):
        raise InputError("it is not a safetensors file; save one with safetensors.torch.save_file") from None
    return arrays
