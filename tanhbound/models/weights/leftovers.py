"""Tells what in a file of bare weights is only a record of training from what could change the function."""

from __future__ import annotations

import re
from collections.abc import Mapping, Sequence
from itertools import pairwise

from tanhbound.models.network import read_activation
from tanhbound.models.weights.array_files import Stored


def _whole(words: str) -> re.Pattern[str]:
    return re.compile("|".join(words.split()), re.IGNORECASE)


# Each of these is matched against one whole part of a name, between its dots and slashes.
_OPTIMISER = _whole(r"(\w*_)?(opt|optim|optimi[sz]ers?|adamw?|lbfgs|sgd|rmsprop|schedulers?)(_?(states?|dict|\d+))*")
_OPTIMISER_SLOT = _whole(r"adam(_1)?(:0)? beta[12]_power(:0)? exp_avg(_sq)? OPTIMIZER_SLOT")
_TRAINING_RECORD = _whole(
    r"""
    (\w+_)?(loss(es)?|epochs?|seed|version)(_(history|log|values?))? (global_|train_)?steps? it iter(ation)?s?
    lr learning_rate weight_decay batch_size history metrics (\w+_)?rng_states? loops callbacks hparams_name
    pytorch-lightning_version save_counter _CHECKPOINTABLE_OBJECT_GRAPH
    name notes? comments? description author date timestamp format device
    """
)
# Whole numbers under these names repeat what the weights' own shapes say.
_SHAPE = _whole(
    r"(n_?|num_)?(width|depth|layers?|neurons|units|hidden|inputs?|outputs?|in|out)(_(layers|neurons|units|sizes?|dims?|features))?"
)
# The names of a torch.nn.Sequential, whose numbers count its functions too, and not of a list of layers.
_SEQUENTIAL = _whole(r"((.*[._])?(model|module|net|seq|sequential|state_dict)\.)?")


def is_optimiser_state(name: str) -> bool:
    *folders, last = re.split("[./]", name)
    return any(map(_OPTIMISER.fullmatch, folders)) or any(map(_OPTIMISER_SLOT.fullmatch, [*folders, last]))


def _is_harmless(name: str, stored: Stored, activation: str | None) -> bool:
    parts = re.split("[./]", name)
    # A weight or a bias is part of a model, whatever that part is called.
    if any(map(_TRAINING_RECORD.fullmatch, parts)) and parts[-1] not in ("weight", "bias", "kernel"):
        return True
    if len(stored.shape) > 1:
        return False
    try:
        values = stored.load()
        return (
            values.dtype.kind in "iu" if _SHAPE.fullmatch(parts[-1]) else read_activation(values.item()) == activation
        )
    except ValueError:  # It is no plain array, or does not name a function.
        return False


def unexplained(arrays: Mapping[str, Stored], used: set[str | None], activation: str | None) -> list[str]:
    """The names of all that is neither used, nor known to leave the function as it is."""
    return [name for name, stored in arrays.items() if name not in used and not _is_harmless(name, stored, activation)]


def without_room(layers: Sequence[str]) -> tuple[str, str] | None:
    """Two layers in a row, of PyTorch's, whose numbers leave no room for an activation between them."""
    numbered = [re.fullmatch(r"(.*\.|)([0-9]{1,9})", name) for name in layers]
    pairs = [(inner, outer) for inner, outer in pairwise(numbered) if inner and outer and inner[1] == outer[1]]
    # A list of layers is numbered one by one throughout, so any gap shows a Sequential.
    with_gaps = {inner[1] for inner, outer in pairs if int(outer[2]) > int(inner[2]) + 1}
    for inner, outer in pairs:
        if int(outer[2]) == int(inner[2]) + 1 and (inner[1] in with_gaps or _SEQUENTIAL.fullmatch(inner[1])):
            return inner[0], outer[0]
    return None
