"""Sums along axes, and the normalisations that are made of them."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from functools import reduce

import numpy as np

from tanhbound import limits
from tanhbound.errors import InputError
from tanhbound.models.tracing import tensors
from tanhbound.models.tracing.operations import (
    add,
    call,
    divide,
    either,
    largest_logarithm,
    multiply,
    number,
    perturbed,
    roundings,
    subtract,
    unit,
    with_headroom,
)
from tanhbound.models.tracing.tensors import Computed, Tensor, moved, reshaped, transposed, type_of


def along(reduction: Callable[[Tensor], Tensor], operand: Tensor, axes: Sequence[int], keep: bool = True) -> Tensor:
    """Applies to these axes a reduction that takes the last axis to size 1."""
    chosen = np.lib.array_utils.normalize_axis_tuple(tuple(axes), operand.ndim)
    others = [axis for axis in range(operand.ndim) if axis not in chosen]
    outer = [operand.shape[axis] for axis in others]
    result = reduction(reshaped(transposed(operand, [*others, *chosen]), [*outer, -1]))
    return reshaped(
        result, [1 if axis in chosen else size for axis, size in enumerate(operand.shape)] if keep else outer
    )


def _columns(operand: Tensor, start: int, stop: int | None) -> Tensor:
    return moved(operand, lambda values: values[..., start:stop])


def by_halves(combine: Callable[[Tensor, Tensor], Tensor], operand: Tensor) -> Tensor:
    """Combines the entries along the last axis, in few steps."""
    while (half := operand.shape[-1] // 2) > 0:
        pairs = combine(_columns(operand, 0, half), _columns(operand, half, 2 * half))
        operand = tensors.joined([pairs, _columns(operand, 2 * half, None)], -1)
    return operand


def total(operand: Tensor) -> Tensor:
    """The sum along the last axis, in any order."""
    terms, count = tensors.computed(operand), operand.shape[-1]
    if count == 1:
        return operand
    if len(tensors.different_rows(terms)[0]) == 1:
        return tensors.dense(terms, np.ones((1, count)))
    # An affine map for each row would be a node for each neuron. So one order stands for all, with their slack.
    return by_halves(add, perturbed(with_headroom(terms, count), roundings(count, terms.dtype)))


def mean(operand: Tensor) -> Tensor:
    return divide(total(operand), number(operand.shape[-1]))


def sum_of_squares(operand: Tensor) -> Tensor:
    return total(multiply(operand, operand))


def length(operand: Tensor) -> Tensor:
    return call("sqrt", sum_of_squares(operand))


def sum_of_sizes(operand: Tensor) -> Tensor:
    return total(call("abs", operand))


def product(operand: Tensor) -> Tensor:
    if operand.shape[-1] > limits.SEPARATE_STEPS:
        raise InputError(
            f"it multiplies {operand.shape[-1]:,} values together, past the limit of {limits.SEPARATE_STEPS}"
        )
    return reduce(multiply, (_columns(operand, place, place + 1) for place in range(operand.shape[-1])))


def _less_largest(operand: Tensor) -> Computed:
    """The operand, moved by as much as taking its largest entry m from it can round.

    Unless the plain formula overflows, |m| is less than the logarithm of the largest float times the count.
    """
    dtype = type_of(operand)
    reach = largest_logarithm(dtype) + limits.TENSOR_ENTRIES.bit_length()
    return perturbed(operand, unit(dtype), reach * unit(dtype))


def softmax(operand: Tensor, axes: Sequence[int]) -> Computed:
    weights = call("exp", _less_largest(operand))
    return divide(weights, along(total, weights, axes))


def log_sum_exp(operand: Tensor) -> Computed:
    return call("log", total(call("exp", _less_largest(operand))))


def log_softmax(operand: Tensor, axes: Sequence[int]) -> Computed:
    return subtract(_less_largest(operand), along(log_sum_exp, operand, axes))


def multiplied_out(centre: Tensor, spread: Tensor, scale: Tensor, shift: Tensor) -> tuple[Computed, Computed]:
    """The a and b with (x − centre)/spread·scale + shift = x·a + b."""
    factor = divide(scale, spread)
    return factor, subtract(shift, multiply(centre, factor))


def normalised(operand: Tensor, centre: Tensor, spread: Tensor, scale: Tensor, shift: Tensor) -> Computed:
    """(x − centre)/spread·scale + shift. Runtimes often multiply it out, which cancels if the centre is far off."""
    as_written = add(multiply(divide(subtract(operand, centre), spread), scale), shift)
    factor, offset = multiplied_out(centre, spread, scale, shift)
    return either(as_written, add(multiply(operand, factor), offset))


def batch_statistics(stored: Sequence[Tensor], epsilon: Tensor, axes: int) -> tuple[Tensor, Tensor, Tensor, Tensor]:
    """What `normalised` takes, from the scale, shift, mean and variance of each channel along axis 1."""
    scale, shift, centre, variances = (reshaped(each, [-1, *[1] * (axes - 2)]) for each in stored)
    return centre, call("sqrt", add(variances, epsilon)), scale, shift


def variance(operand: Tensor, axes: Sequence[int]) -> Computed:
    """From the deviations, or from the mean square. The second also covers Welford's way, which cancels less."""
    centre = along(mean, operand, axes)
    deviations = subtract(operand, centre)
    from_squares = subtract(along(mean, multiply(operand, operand), axes), multiply(centre, centre))
    return either(along(mean, multiply(deviations, deviations), axes), from_squares)


def layer_norm(operand: Tensor, axes: Sequence[int], scale: Tensor, shift: Tensor, epsilon: Tensor) -> Computed:
    spread = call("sqrt", add(variance(operand, axes), epsilon))
    return normalised(operand, along(mean, operand, axes), spread, scale, shift)


def rms_norm(operand: Tensor, axes: Sequence[int], scale: Tensor, epsilon: Tensor) -> Computed:
    spread = call("sqrt", add(along(mean, multiply(operand, operand), axes), epsilon))
    return multiply(divide(operand, spread), scale)
