"""Finds the layers of a graph that is a dense chain, exactly, so that it can be saved again."""

from __future__ import annotations

from dataclasses import replace
from fractions import Fraction
from itertools import pairwise

import numpy as np

from tanhbound import limits
from tanhbound.arithmetic.arrays import Array, fractions
from tanhbound.graph import tree, vectors
from tanhbound.graph.tree import Node
from tanhbound.models.network import ACTIVATIONS, Layer, exact_array, times
from tanhbound.models.written import function_name

# Longer arithmetic on constants could make fractions of any length.
_MOST_CONSTANT_STEPS = 16
# A scaling is a diagonal matrix in a chain, and only a vector in a graph.
_MOST_DIAGONAL_ENTRIES = 4 * limits.WEIGHTS


class _NoChainError(Exception):
    pass


def _constant(node: Node) -> Array:
    """The entries of a node that depends on no input, if they are plainly rational."""
    if node.operation == "constants":
        return np.asarray(node.data.values)
    steps = tree.in_order(node)
    if len(steps) > _MOST_CONSTANT_STEPS:
        raise _NoChainError
    values: dict[Node, Array] = {}
    for step in steps:
        parts = [values[operand] for operand in step.operands]
        values[step] = np.broadcast_to(_rational_step(step, parts), step.size)
    return exact_array(values[node])


def _rational_step(node: Node, parts: list[Array]) -> Array:
    match node.operation:
        case "constants":
            return fractions(node.data.values)
        case "sum":
            return np.asarray(sum(weight * part for weight, part in zip(node.numbers[1:], parts, strict=True)))
        case "product":
            return np.asarray(parts[0] * parts[1])
        case "power" if node.numbers[0] == -1 and parts[0].all():
            return np.asarray(Fraction(1) / parts[0])
        case "pick":
            return parts[0][list(node.data)]
        case "concat":
            return np.concatenate(parts)
        case "perturbed" | "either":
            return parts[0]
    raise _NoChainError


def _scaling(factors: Array, size: int) -> Layer:
    if size * size > limits.WEIGHTS:
        raise _NoChainError
    return Layer(np.diag(np.broadcast_to(factors, size)), np.zeros(size))


def _selection(places: Array, size: int) -> Layer:
    if len(places) * size > limits.WEIGHTS:
        raise _NoChainError
    return Layer(np.equal.outer(places, np.arange(size)).astype(float), np.zeros(len(places)))


def _open_layer(layers: list[Layer], size: int) -> Layer:
    """The last layer, taken off the list, if it has no activation yet. Else one that does nothing."""
    return layers.pop() if layers and not layers[-1].activation else _scaling(np.ones(1), size)


def _next_layer(layers: list[Layer], node: Node, inner: Node) -> Layer:
    """The layer that ends at this node. It may take over the last of the layers so far."""
    others = [operand for operand in node.operands if not operand.axes]
    match node.operation:
        case "affine":
            bias = _constant(node.data.bias) if node.data.bias else np.zeros(node.size)
            return Layer(_constant(node.data.matrix).reshape(node.size, -1), bias)
        case "pick" if layers:
            last, places = layers.pop(), list(node.data)
            return Layer(last.weight[places], last.bias[places], last.activation)
        case "pick":
            return _selection(np.array(node.data), inner.size)
        case "product" if inner.size == node.size:
            return _scaling(_constant(others[0]), node.size)
        case "sum" if inner.size == node.size:
            signs = dict(zip(node.operands, node.numbers[1:], strict=True))
            shift = times(_constant(others[0]), signs[others[0]]) if others else np.zeros(1)
            takes_bias = signs[inner] == 1 and layers and not layers[-1].activation and not layers[-1].bias.any()
            last = layers.pop() if takes_bias else _scaling(np.array([float(signs[inner])]), node.size)
            return replace(last, bias=exact_array(np.broadcast_to(shift, node.size)))
    if (name := function_name(node)) in ACTIVATIONS:
        return replace(_open_layer(layers, node.size), activation=name)
    raise _NoChainError


def _path(graph: Node, start: Node) -> list[Node]:
    """The nodes from the inputs to the outputs, if each depends on the inputs through the one before alone."""
    path = [graph]
    while path[-1] is not start:
        node = path[-1]
        operands = {"call": node.operands[1:], "either": node.operands[:1]}.get(node.operation, node.operands)
        varying = [operand for operand in operands if operand.axes]
        if len(varying) != 1:
            raise _NoChainError
        path.append(varying[0])
    return path[::-1]


def as_layers(graph: Node, inputs: int) -> tuple[Layer, ...] | None:
    """Layers that compute what the graph does in exact arithmetic, or None if it is no dense chain."""
    layers: list[Layer] = []
    diagonal_entries = 0
    try:
        for inner, node in pairwise(_path(graph, vectors.inputs(inputs))):
            if node.operation not in ("perturbed", "either"):
                layers.append(_next_layer(layers, node, inner))
            if node.operation in ("sum", "product"):
                diagonal_entries += node.size**2
            if diagonal_entries > _MOST_DIAGONAL_ENTRIES:
                return None
        return tuple(layers or [_scaling(np.ones(1), inputs)])
    except _NoChainError:
        return None
