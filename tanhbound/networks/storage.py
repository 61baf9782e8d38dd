"""Loads and saves a network in the format that its file's suffix names."""

from __future__ import annotations

from collections.abc import Sequence
from pathlib import Path
from typing import Any

from tanhbound import limits
from tanhbound.errors import InputError, quoted
from tanhbound.files import PathLike, check_writable, import_extra, suffix_of, write_whole
from tanhbound.networks import json_format, npz_format
from tanhbound.networks.model import Model
from tanhbound.networks.network import Network

SUFFIXES = (".json", ".onnx", ".npz")


def load_network(
    path: PathLike | Model,
    *,
    activation: str | None = None,
    layers: str | Sequence[str] | None = None,
    inputs: int | None = None,
) -> Any:
    """Reads a .json, .onnx or .npz file. No weight is rounded."""
    if isinstance(path, Model):
        return path
    suffix, file = suffix_of(path, "FILE", SUFFIXES), Path(path)
    try:
        if (size := file.stat().st_size) > limits.FILE_BYTES:
            raise InputError(f"it has {size:,} bytes, past the limit of {limits.FILE_BYTES:,}")
        if suffix != ".onnx":
            return (json_format.read if suffix == ".json" else npz_format.read)(file.read_bytes())
        import_extra("onnx", "onnx")
        from tanhbound.networks import onnx_format

        return onnx_format.read(file, inputs)
    except (InputError, OSError) as error:
        cause = error.strerror if isinstance(error, OSError) else error
        raise InputError(f"cannot read {quoted(file.name)}: {cause}") from None


def check_destination(path: PathLike) -> str:
    """The file's suffix. It refuses, before any work, a network that could not be saved there."""
    suffix = suffix_of(path, "-o", SUFFIXES)
    check_writable(path, "-o")
    if suffix == ".onnx":
        import_extra("onnx", "onnx")
    return suffix


def save_network(network: Network, path: PathLike) -> None:
    """Writes the file whole or not at all, and refuses a format that would round a weight."""
    suffix = check_destination(path)
    network = network if suffix == ".onnx" else json_format.plain(network)
    if suffix != ".json" and not network.fits_float_type():
        raise InputError(f"-o: {suffix} would round this network's weights to {network.dtype}; save it as .json")
    if suffix == ".onnx":
        from tanhbound.networks import onnx_format

        content = onnx_format.write(network)
    else:
        content = (json_format if suffix == ".json" else npz_format).write(network)
    if len(content) > limits.FILE_BYTES:
        raise InputError(f"-o: the file would have {len(content):,} bytes, past the limit of {limits.FILE_BYTES:,}")
    write_whole(path, content, "-o")
