"""Loads a model from a file or from PyTorch, and saves a network, in the format that the file's suffix names."""

from __future__ import annotations

import os
import sys
from collections.abc import Sequence
from pathlib import Path
from typing import Any, Protocol

from tanhbound import limits
from tanhbound.errors import InputError, quoted
from tanhbound.files import PathLike, check_writable, import_extra, suffix_of, write_whole
from tanhbound.models import json_format
from tanhbound.models.export_lines import refuse_other_formats
from tanhbound.models.model import Model
from tanhbound.models.network import Network, read_activation
from tanhbound.models.weights import dense, npz_format
from tanhbound.models.weights.array_files import safetensors_arrays

SUFFIXES = (".json", ".onnx", ".npz")
_TORCH_SUFFIXES = (".pt", ".pth", ".ckpt", ".tar", ".bin")
_LFS_POINTER = b"version https://git-lfs"


class LiveModule(Protocol):
    """A `torch.nn.Module`, told without importing PyTorch."""

    def named_modules(self) -> Any: ...


Source = PathLike | Model | LiveModule


def _layer_names(given: str | Sequence[str] | None) -> list[str] | None:
    if given is None:
        return None
    text = given if isinstance(given, str) else ",".join(map(str, given))
    names = [name.strip() for name in text.replace(">", ",").split(",") if name.strip()]
    if not 0 < len(names) <= limits.LAYERS:
        raise InputError(f"--layers: name from 1 to {limits.LAYERS:,} layers, as in --layers fc1,fc2,out")
    return names


def _content(file: Path) -> bytes:
    if (size := file.stat().st_size) > limits.FILE_BYTES:
        raise InputError(f"it has {size:,} bytes, past the limit of {limits.FILE_BYTES:,}")
    if not file.is_file():
        raise InputError("it is not a plain file")
    if (content := file.read_bytes()).startswith(_LFS_POINTER):
        raise InputError("it is a Git LFS pointer, and not the model; run git lfs pull")
    return content


def _read_file(file: Path, activation: str | None, layers: list[str] | None, inputs: int | None) -> Model:
    refuse_other_formats(file)
    suffix = suffix_of(file, "FILE", (*SUFFIXES, ".safetensors", *_TORCH_SUFFIXES))
    content = _content(file)
    if suffix == ".json":
        return json_format.read(content, activation)
    if suffix == ".npz":
        return npz_format.read(content, activation, layers, inputs)
    if suffix == ".onnx":
        import_extra("onnx", "onnx")
        from tanhbound.models.onnx import files

        return files.read(content, file.parent, inputs)
    if suffix == ".safetensors":
        return dense.read(safetensors_arrays(content), activation, layers, inputs)
    from tanhbound.models.weights.torch_files import torch_arrays

    return dense.read(torch_arrays(content, str(file)), activation, layers, inputs)


def _read(source: Source, activation: str | None, layers: list[str] | None, inputs: int | None) -> Model:
    if isinstance(source, Model):
        return source
    if isinstance(source, str | os.PathLike):
        file = Path(os.path.expanduser(source))
        try:
            return _read_file(file, activation, layers, inputs)
        except (InputError, OSError) as error:
            cause = error.strerror if isinstance(error, OSError) else error
            raise InputError(f"cannot read {quoted(file.name)}: {cause}") from None
    if not (torch := sys.modules.get("torch")) or not isinstance(source, torch.nn.Module):
        raise InputError(
            f"a {type(source).__name__} is no network; give a file's path, a Network or a torch.nn.Module, and "
            "export any other model as ONNX"
        )
    from tanhbound.models.torch import modules

    try:
        return modules.read(source, inputs)
    except InputError as error:
        raise InputError(f"cannot read the module {type(source).__name__}: {error}") from None


def read_models(
    sources: Sequence[Source], activation: str | None, layers: str | Sequence[str] | None, inputs: int | None
) -> list[Model]:
    """An option fills in what a file leaves out. It is refused if it applies to none of the models."""
    name = None if activation is None else read_activation(activation, "--activation:")
    names = _layer_names(layers)
    models: list[Model] = []
    for source in sources:
        models.append(_read(source, name, names, models[0].inputs if models else inputs))
    chains = [model for model in models if isinstance(model, Network)]
    if name and not any({layer.activation for layer in chain.layers} <= {name, None} for chain in chains):
        raise InputError(f"--activation: the model records its own steps ({models[0].description}); drop --activation")
    if names and not any(chain.layer_names and chain not in sources for chain in chains):
        raise InputError("--layers: the model records the order of its own layers; drop --layers")
    return models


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
    if not isinstance(network, Network):
        raise InputError(
            "only a dense chain, as a Network, can be saved; keep any other model as the ONNX it came from"
        )
    network = network if suffix == ".onnx" else json_format.plain(network)
    if suffix != ".json" and not network.fits_float_type():
        raise InputError(f"-o: {suffix} would round this network's weights to {network.dtype}; save it as .json")
    if suffix == ".onnx":
        from tanhbound.models.onnx import files

        content = files.write(network)
    else:
        content = (json_format if suffix == ".json" else npz_format).write(network)
    if len(content) > limits.FILE_BYTES:
        raise InputError(f"-o: the file would have {len(content):,} bytes, past the limit of {limits.FILE_BYTES:,}")
    write_whole(path, content, "-o")
