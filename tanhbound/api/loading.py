"""`load_network`."""

from __future__ import annotations

import os
from collections.abc import Sequence

from tanhbound.models.model import Model
from tanhbound.models.storage import Source, read_models
from tanhbound.proofs.second_opinion import confirm_somewhere


def load_network(
    path: Source,
    *,
    activation: str | None = None,
    layers: str | Sequence[str] | None = None,
    inputs: int | None = None,
) -> Model:
    """Reads a file or a live `torch.nn.Module`. No weight is rounded, and a dense chain comes back as a `Network`.

    A file of bare weights needs `activation`, and `layers` if their order is in doubt. `inputs` is how many inputs
    the model is expected to have, which settles only what the model leaves open.
    """
    (model,) = read_models([path], activation, layers, inputs)
    confirm_somewhere(model)
    # A module may be trained further, and what was read of it stays as it is now.
    return model if isinstance(path, str | os.PathLike | Model) else model.written_as(model.graph, None)
