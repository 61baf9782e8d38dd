"""An ONNX node together with its operands, as a rule for it sees them."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from tanhbound.arithmetic.arrays import Array
from tanhbound.errors import InputError
from tanhbound.models.tracing.tensors import Computed, Tensor


@dataclass(frozen=True)
class Step:
    """One node with its operands, of which those left out are None.

    `settled` gathers the integers that decide what is computed, which must not change with the size of the batch.
    """

    given: Sequence[Tensor | None]
    attributes: Mapping[str, Any]
    opset: int
    results: int
    settled: list[object]

    @property
    def operands(self) -> list[Tensor]:
        return [self[place] for place in range(len(self.given))]

    def __getitem__(self, place: int) -> Tensor:
        if (tensor := self.optional(place)) is None:
            raise InputError("it lacks an operand")
        return tensor

    def optional(self, place: int) -> Tensor | None:
        return self.given[place] if place < len(self.given) else None

    def plain(self, place: int) -> Array:
        if isinstance(tensor := self[place], Computed):
            raise InputError("a shape or an index in it is worked out from floats; make it a constant")
        return tensor

    def fixed(self, place: int) -> Array:
        self.settled.append(self.plain(place).tolist())
        return self.plain(place)

    def integers(self, place: int, name: str) -> list[int] | None:
        """A list that is an operand in later opsets, and an attribute in earlier ones."""
        return self.attributes.get(name) if self.optional(place) is None else self.fixed(place).ravel().tolist()

    def real(self, name: str, default: float) -> float:
        return float(np.float32(self.attributes.get(name, default)))

    @property
    def has_floats(self) -> bool:
        return any(isinstance(each, Computed) or each.dtype.kind not in "iub" for each in self.operands)


class Rule(NamedTuple):
    apply: Callable[[Step], Tensor | list[Tensor]]
    attributes: str = ""
