"""Tensors as a runtime sees them, for a batch of samples, tied to the graph of one sample.

Each entry of a computed tensor carries two tags: its place in a node of the graph, and the sample that it belongs to.
Changes of layout move the tags. Arithmetic makes one node for all entries, and refuses to combine two samples.
"""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import cache, reduce
from typing import Any, NamedTuple

import numpy as np

from tanhbound import limits
from tanhbound.arithmetic.arrays import Array
from tanhbound.errors import InputError
from tanhbound.graph import tree, vectors
from tanhbound.graph.tree import Node
from tanhbound.models.network import FLOAT_TYPES, exact_array, narrowest_type

# The tag of an entry that is the same for every sample.
SHARED = -1


class MixingError(InputError):
    """A step combines samples, or treats them differently."""


class MisfitError(InputError):
    """A tensor has the wrong size for a step that takes just one size."""


class Origin(NamedTuple):
    """The step that made a tensor. A change of layout keeps its function too."""

    name: str
    operands: tuple[Tensor, ...]
    move: Callable[[Array], Array] | None = None


@dataclass(frozen=True, eq=False)
class Computed:
    """Each entry is that of `node` at its place, for the inputs of its sample."""

    node: Node
    places: Array
    samples: Array
    dtype: str
    origin: Origin | None = None

    @property
    def shape(self) -> tuple[int, ...]:
        return tuple(self.places.shape)

    @property
    def ndim(self) -> int:
        return self.places.ndim

    @property
    def size(self) -> int:
        return self.places.size


# A plain array is a constant as it is stored, or a shape, an index or a mask.
Tensor = Computed | Array


def check_size(shape: Sequence[int]) -> None:
    if (entries := math.prod(map(int, shape))) > limits.TENSOR_ENTRIES:
        raise InputError(f"it makes a tensor of {entries:,} entries, past the limit of {limits.TENSOR_ENTRIES:,}")


@cache
def _type_name(dtype: np.dtype[Any]) -> str:
    """NumPy works a name out anew each time, slowly."""
    return dtype.name


def type_of(tensor: Tensor) -> str:
    return tensor.dtype if isinstance(tensor, Computed) else _type_name(tensor.dtype)


def is_constant(tensor: Tensor) -> bool:
    return not isinstance(tensor, Computed) or not tensor.node.axes


def _check_filled(tensor: Tensor) -> None:
    if not tensor.size:
        raise InputError("it computes with an empty tensor")


def _exact(values: Array) -> Array:
    return exact_array(values.astype(float) if values.dtype == bool else values)


def computed(tensor: Tensor) -> Computed:
    """A stored constant as a node, in which equal values have one place."""
    _check_filled(tensor)
    if isinstance(tensor, Computed):
        return tensor
    values = _exact(tensor)
    places = np.arange(values.size)
    ordered = np.sort(values, axis=None)
    if (ordered[1:] == ordered[:-1]).any():
        firsts, places = _in_order_of_appearance(values.ravel())
        values = values.ravel()[firsts]
    shared = np.full(tensor.shape, SHARED, np.int8)
    return Computed(vectors.constants(values), places.reshape(tensor.shape), shared, type_of(tensor))


def flat_node(tensor: Tensor) -> Node:
    """The entries of a constant, or of one sample, in row-major order."""
    _check_filled(tensor)
    if isinstance(tensor, Computed):
        return vectors.pick(tensor.node, tensor.places.ravel().tolist())
    return vectors.constants(_exact(tensor))


def moved(tensor: Tensor, move: Callable[[Array], Any]) -> Tensor:
    """The tensor after a change of layout, which may also drop or repeat entries."""
    if not isinstance(tensor, Computed):
        return np.asarray(move(tensor))
    places, samples = np.asarray(move(tensor.places)), np.asarray(move(tensor.samples))
    if places.shape == tensor.shape and (places == tensor.places).all() and (samples == tensor.samples).all():
        return tensor
    return Computed(tensor.node, places, samples, tensor.dtype, Origin("move", (tensor,), move))


def reshaped(tensor: Tensor, shape: Sequence[int]) -> Tensor:
    return moved(tensor, lambda values: values.reshape(shape))


def transposed(tensor: Tensor, axes: Sequence[int] | None = None) -> Tensor:
    return moved(tensor, lambda values: values.transpose(axes))


def runs_over_samples(tensor: Tensor, axis: int) -> bool:
    if not isinstance(tensor, Computed) or not tensor.size:
        return False
    highest = tensor.samples.max(axis, keepdims=True)
    return bool(((tensor.samples != highest) & (tensor.samples != SHARED)).any())


def joined(parts: Sequence[Tensor], axis: int) -> Tensor:
    check_size([sum(part.size for part in parts)])
    if not any(isinstance(part, Computed) for part in parts):
        return np.concatenate([np.asarray(part) for part in parts], axis)
    filled = [computed(part) for part in parts if part.size]
    nodes = list(dict.fromkeys(part.node for part in filled))
    starts = dict(zip(nodes, np.cumsum([0, *(node.size for node in nodes)]), strict=False))
    places = np.concatenate([part.places + starts[part.node] for part in filled], axis)
    samples = np.concatenate([part.samples for part in filled], axis)
    return Computed(vectors.concat(nodes), places, samples, _common_type(parts))


def _common_type(parts: Sequence[Tensor]) -> str:
    types = {type_of(part) for part in parts}
    return narrowest_type(types) if types & set(FLOAT_TYPES) else "bool"


def _common_samples(first: Array, second: Array) -> Array:
    highest = np.maximum(first, second)
    lowest = np.minimum(first, second)
    if ((lowest != highest) & (lowest != SHARED)).any():
        raise MixingError("it combines different samples of a batch")
    return np.asarray(highest)


def _in_order_of_appearance(keys: Array) -> tuple[Array, Array]:
    """Where each different key, or row of keys, first appears; and for every one, which of those it is."""
    if keys.ndim == 1 and (keys[1:] > keys[:-1]).all():
        return np.arange(len(keys)), np.arange(len(keys))
    _, firsts, kinds = np.unique(keys, return_index=True, return_inverse=True, axis=0 if keys.ndim > 1 else None)
    order = np.argsort(firsts)
    return firsts[order], np.argsort(order)[kinds.ravel()]


def _without_repeats(places: Array) -> Array:
    """Just the first slice along the first axis, if all are alike, as those of a batch are."""
    return places[:1] if places.ndim and (places == places[:1]).all() else places


def _picked(node: Node, places: Array) -> Node:
    """One entry stands for many copies of itself."""
    if len(places) == node.size and (places[1:] > places[:-1]).all():
        return node
    return vectors.pick(node, (places[:1] if (places == places[0]).all() else places).tolist())


def _on_whole_rows(build: Callable[..., Node], first: Tensor, others: Sequence[Tensor]) -> Computed | None:
    """A quicker way for the usual step: each row is a whole layer, and any other operand is one stored row."""
    if not isinstance(first, Computed) or first.shape[-1:] != (first.node.size,):
        return None
    if any(isinstance(other, Computed) or other.shape not in ((), first.shape[-1:]) for other in others):
        return None
    if not first.size or not (first.places == np.arange(first.node.size)).all():
        return None
    rows = [np.asarray(other).ravel() for other in others]
    node = build(first.node, *(flat_node(row[:1] if (row == row[0]).all() else row) for row in rows))
    return Computed(vectors.spread(node, first.node.size), first.places, first.samples, _common_type([first, *others]))


def entrywise(build: Callable[..., Node], *operands: Tensor) -> Computed:
    """Applies a step to each entry, after broadcasting. `build` takes one node for each operand."""
    if result := _on_whole_rows(build, operands[0], operands[1:]):
        return result
    shape = np.broadcast_shapes(*(operand.shape for operand in operands))
    check_size(shape)
    parts = [computed(operand) for operand in operands]
    samples = reduce(_common_samples, (part.samples for part in parts))
    tags = np.broadcast_arrays(*(_without_repeats(part.places) for part in parts))
    keys = np.ravel_multi_index([each.ravel() for each in tags], [part.node.size for part in parts])
    firsts, places = _in_order_of_appearance(keys)
    node = build(*(_picked(part.node, each.ravel()[firsts]) for part, each in zip(parts, tags, strict=True)))
    places = np.broadcast_to(places.reshape(tags[0].shape), shape)
    return Computed(vectors.spread(node, len(firsts)), places, samples, _common_type(operands))


def row_samples(tensor: Computed) -> Array:
    """The one sample that each row along the last axis belongs to."""
    if runs_over_samples(tensor, -1):
        raise MixingError("it combines different samples of a batch")
    return np.asarray(tensor.samples.max(-1, keepdims=True))


def different_rows(tensor: Computed) -> tuple[Array, Array]:
    """The places of each different row along the last axis; and for every row, which of those it is."""
    rows = tensor.places.reshape(-1, tensor.shape[-1])
    if (rows == rows[0]).all():
        return rows[:1], np.zeros(len(rows), int)
    firsts, kinds = _in_order_of_appearance(rows)
    return rows[firsts], kinds


def dense(operand: Tensor, weight: Tensor) -> Computed:
    """Applies a constant matrix, outputs by inputs, along the last axis."""
    outputs, inputs = weight.shape
    if operand.shape[-1] != inputs:
        raise MisfitError(f"its weight does not fit its input: it takes {inputs} values, and gets {operand.shape[-1]}")
    shape = (*operand.shape[:-1], outputs)
    check_size(shape)
    tensor, matrix = computed(operand), flat_node(weight)
    samples, (rows, kinds) = row_samples(tensor), different_rows(tensor)
    if len(rows) > limits.DENSE_ROWS:
        raise InputError(
            f"it applies one matrix to {len(rows):,} vectors of a sample, past the limit of {limits.DENSE_ROWS:,}"
        )
    images = [vectors.affine(vectors.pick(tensor.node, row.tolist()), matrix, None, outputs) for row in rows]
    places = (kinds[:, None] * outputs + np.arange(outputs)).reshape(shape)
    return Computed(vectors.concat(images), places, samples.repeat(outputs, -1), _common_type([operand, weight]))


def retyped(tensor: Tensor, dtype: str) -> Computed:
    return replace(computed(tensor), dtype=dtype)


class Batch(NamedTuple):
    """A model's input tensors, for some number of samples."""

    tensors: list[Computed]
    samples: int
    inputs: int

    @property
    def shares_inputs(self) -> bool:
        """Whether some input has one value for all the samples."""
        return any((tensor.samples == SHARED).any() for tensor in self.tensors)

    def arrays(self, points: Array) -> list[Array]:
        return [np.asarray(points[tensor.samples, tensor.places]) for tensor in self.tensors]


class Input(NamedTuple):
    shape: tuple[int, ...]
    sample_axes: tuple[int, ...]
    dtype: str

    @property
    def features(self) -> tuple[int, ...]:
        return tuple(1 if axis in self.sample_axes else size for axis, size in enumerate(self.shape))


def batch_of(inputs: Sequence[Input]) -> Batch:
    """The inputs of one sample are taken tensor by tensor. A tensor with no axis of samples is shared by all."""
    total = sum(math.prod(each.features) for each in inputs)
    if total > limits.MODEL_INPUTS:
        raise InputError(f"it has {total:,} inputs, past the limit of {limits.MODEL_INPUTS:,}")
    node, tensors, start, counts = vectors.inputs(total), [], 0, set()
    for each in inputs:
        check_size(each.shape)
        sizes = [size if axis in each.sample_axes else 1 for axis, size in enumerate(each.shape)]
        places = start + np.arange(math.prod(each.features)).reshape(each.features)
        samples = np.arange(math.prod(sizes)).reshape(sizes) if each.sample_axes else np.array(SHARED)
        tensors.append(
            Computed(node, np.broadcast_to(places, each.shape), np.broadcast_to(samples, each.shape), each.dtype)
        )
        start += places.size
        counts |= {samples.size} if each.sample_axes else set()
    if len(counts) > 1:
        raise InputError("its inputs differ in their numbers of samples; export it with one batch axis for all")
    return Batch(tensors, max(counts, default=1), total)


def _entries_by_sample(size: int, samples: int, stride: int) -> Array:
    """For each sample, where its entries lie in a flattened tensor. With a stride of 0, each has them all."""
    if not stride:
        return np.tile(np.arange(size), (samples, 1))
    return np.arange(size).reshape(-1, samples, stride).swapaxes(0, 1).reshape(samples, -1)


def _stride_of_samples(tensor: Computed, count: int) -> int:
    places, samples = tensor.places.ravel(), tensor.samples.ravel()
    strides = [math.prod(tensor.shape[axis:]) for axis in range(1, tensor.ndim + 1)]
    for stride in [*strides, tensor.size // count]:
        if stride and tensor.size % (stride * count) == 0:
            entries = _entries_by_sample(tensor.size, count, stride)
            own = (samples[entries] == np.arange(count)[:, None]) | (samples[entries] == SHARED)
            if own.all() and (places[entries] == places[entries[0]]).all():
                return stride
    if (samples == SHARED).all():
        return 0
    raise MixingError("its output mixes the samples of a batch, or is worked out differently from sample to sample")


class Outputs(NamedTuple):
    """The outputs of one sample as a node. For each tensor: how many it holds, and the stride of its samples."""

    graph: Node
    counts: list[int]
    strides: list[int]

    def entries(self, sizes: Sequence[int], samples: int) -> Array | None:
        """A row for each sample, of where its outputs lie once tensors of these sizes are flattened and joined.

        None if the sizes are not those of a batch of so many samples.
        """
        layouts = list(zip(self.counts, self.strides, strict=True))
        if list(sizes) != [count * (samples if stride else 1) for count, stride in layouts]:
            return None
        parts = zip(np.cumsum([0, *sizes]), sizes, self.strides, strict=False)
        return np.hstack([start + _entries_by_sample(size, samples, stride) for start, size, stride in parts])

    def names(self, given: Sequence[object]) -> tuple[str, ...] | None:
        """Each output's, from those of the tensors. One that holds several outputs names none of them."""
        pairs = zip(given, self.counts, strict=True)
        found = [name if count == 1 and isinstance(name, str) else "" for name, count in pairs for _ in range(count)]
        return tuple(found) if any(found) and len(found) > 1 else None


def outputs_of(tensors: Sequence[Tensor], samples: int) -> Outputs:
    parts = [computed(tensor) for tensor in tensors]
    strides = [_stride_of_samples(part, samples) for part in parts]
    entries = [_entries_by_sample(part.size, samples, stride)[0] for part, stride in zip(parts, strides, strict=True)]
    first_sample = [
        replace(part, places=part.places.ravel()[own], samples=np.zeros(len(own), int))
        for part, own in zip(parts, entries, strict=True)
    ]
    graph = flat_node(joined(first_sample, 0))
    if not graph.axes:
        raise InputError("its output does not depend on its input")
    if (total := sum(node.size for node in tree.in_order(graph) if node.axes)) > limits.SAMPLE_ENTRIES:
        raise InputError(f"it works out {total:,} values for a sample, past the limit of {limits.SAMPLE_ENTRIES:,}")
    return Outputs(graph, list(map(len, entries)), strides)
