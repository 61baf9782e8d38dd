"""The rewrites that onnxruntime makes by default."""

from __future__ import annotations

from collections.abc import Set

from tanhbound.networks.onnx_nodes import RULES, Step
from tanhbound.networks.tensors import Tensor


def as_run(kind: str, step: Step, kinds: Set[str]) -> Tensor | list[Tensor]:
    return RULES[kind].apply(step)
