"""NumPy archives, named as a PyTorch `state_dict` is. Pickles are never loaded."""

from __future__ import annotations

import io
import json
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from tanhbound.models import json_format
from tanhbound.models.json_format import HEADER_KEY
from tanhbound.models.network import Network
from tanhbound.models.weights import dense
from tanhbound.models.weights.array_files import npz_arrays


def read(content: bytes, activation: str | None, layers: Sequence[str] | None, inputs: int | None) -> Network:
    """An archive that tanhbound wrote has a header. It records its own order. Any other holds bare weights."""
    arrays = npz_arrays(content)
    if HEADER_KEY not in arrays:
        return dense.read(arrays, activation, layers, inputs)
    header = json_format.parse(str(arrays.pop(HEADER_KEY).load()))
    network = dense.read(arrays, json_format.recorded_activation(header) or activation, layers, inputs)
    return json_format.with_header(network if network.left_out else replace(network, layer_names=None), header)


def write(network: Network) -> bytes:
    """The names are those of `torch.nn.Sequential(Linear, Tanh, Linear, …)`."""
    arrays = {HEADER_KEY: np.array(json.dumps(json_format.header(network)))}
    for place, layer in enumerate(network.layers):
        arrays[f"{2 * place}.weight"] = layer.weight.astype(network.dtype)
        arrays[f"{2 * place}.bias"] = layer.bias.astype(network.dtype)
    content = io.BytesIO()
    np.savez(content, **arrays)  # type: ignore[arg-type]
    return content.getvalue()
