"""NumPy archives, named as a PyTorch `state_dict` is. Pickles are never loaded."""

from __future__ import annotations

import io
import json
import re
import zipfile
import zlib

import numpy as np

from tanhbound import limits
from tanhbound.errors import InputError, quoted
from tanhbound.formulas.arrays import Array
from tanhbound.networks import json_format
from tanhbound.networks.json_format import HEADER_KEY
from tanhbound.networks.network import FLOAT_TYPES, Network

_NAMES = (
    re.compile(r"(?P<layer>.*?)[._/]?(?P<part>weight|bias)", re.IGNORECASE),
    re.compile(r"(?P<part>weights?|bias(?:es)?|w|b)[._]?(?P<layer>[0-9]{1,9})", re.IGNORECASE),
)


def _arrays(content: bytes) -> dict[str, Array]:
    try:
        with zipfile.ZipFile(io.BytesIO(content)) as archive:
            if (size := sum(member.file_size for member in archive.infolist())) > limits.FILE_BYTES:
                raise InputError(f"it unpacks to {size:,} bytes, past the limit of {limits.FILE_BYTES:,}")
        with np.load(io.BytesIO(content), allow_pickle=False) as archive:
            return {name: np.asarray(archive[name]) for name in archive.files}
    except InputError:
        raise
    except (
        ValueError,
        OSError,
        EOFError,
        RuntimeError,
        MemoryError,
        SyntaxError,
        zipfile.BadZipFile,
        zlib.error,
    ) as error:
        raise InputError(
            f"it is not an archive of plain arrays ({error}); "
            "save one with np.savez(path, **{name: tensor.numpy() for name, tensor in model.state_dict().items()})"
        ) from None


def _in_order(names: list[str]) -> list[str]:
    """By number where the names differ in nothing else, and otherwise as they were saved."""
    if len({re.sub(r"[0-9]+", "", name) for name in names}) > 1:
        return names
    return sorted(
        names,
        key=lambda name: [(len(digits.lstrip("0")), digits.lstrip("0")) for digits in re.findall(r"[0-9]+", name)],
    )


def read(content: bytes) -> Network:
    arrays = _arrays(content)
    header = json_format.parse(str(arrays.pop(HEADER_KEY, "{}")))
    layers: dict[str, dict[str, Array]] = {}
    for name, values in arrays.items():
        found = _NAMES[0].fullmatch(name) or _NAMES[1].fullmatch(name)
        if not found or found["part"][0].lower() in layers.setdefault(found["layer"].lower(), {}):
            raise InputError(
                f"the array {quoted(name)} is not a layer's one weight or bias; name them 0.weight, 0.bias, 2.weight, …"
            )
        layers[found["layer"].lower()][found["part"][0].lower()] = values
    for name, parts in layers.items():
        if "w" not in parts or parts["w"].ndim != 2:
            raise InputError(f"the layer {quoted(name)} has no weight matrix; only dense layers are read")
    pairs = [
        (layers[name]["w"], layers[name].get("b", np.zeros(len(layers[name]["w"])))) for name in _in_order(list(layers))
    ]
    types = {values.dtype.name for values in arrays.values()}
    dtype = next((name for name in reversed(FLOAT_TYPES) if name in types), "float64")
    return json_format.with_header(Network.dense(pairs, json_format.read_activation(header), dtype), header)


def write(network: Network) -> bytes:
    """The names are those of `torch.nn.Sequential(Linear, Tanh, Linear, …)`."""
    arrays = {HEADER_KEY: np.array(json.dumps(json_format.header(network)))}
    for place, layer in enumerate(network.layers):
        arrays[f"{2 * place}.weight"] = layer.weight.astype(network.dtype)
        arrays[f"{2 * place}.bias"] = layer.bias.astype(network.dtype)
    content = io.BytesIO()
    np.savez(content, **arrays)  # type: ignore[arg-type]
    return content.getvalue()
