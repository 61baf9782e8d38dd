"""What runtimes do to each entry of a tensor, in steps whose rounding covers the ways in which they work it out."""

from __future__ import annotations

import math
from fractions import Fraction
from functools import partial

import numpy as np

from tanhbound import limits
from tanhbound.arithmetic.arrays import Array
from tanhbound.errors import InputError
from tanhbound.graph import primitives, vectors
from tanhbound.graph.tree import Node
from tanhbound.models import written
from tanhbound.models.network import FLOAT_TYPES, narrowest_type
from tanhbound.models.tracing import tensors
from tanhbound.models.tracing.tensors import Computed, Tensor, entrywise, is_constant, moved, type_of

add = partial(entrywise, written.add)
subtract = partial(entrywise, written.subtract)
multiply = partial(entrywise, written.multiply)
negate = partial(entrywise, written.negate)
either = partial(entrywise, written.either)


def number(value: float) -> Array:
    return np.array(value, float)


def unit(dtype: str) -> Fraction:
    """The most by which rounding to this type moves a value, as a share of it."""
    return Fraction(float(np.finfo(dtype).eps)) / 2


def _smallest(dtype: str) -> Fraction:
    return Fraction(float(np.finfo(dtype).tiny))


def largest_logarithm(dtype: str) -> int:
    """At least |ln x| for every finite x > 0 of the type."""
    return math.ceil(-math.log(np.finfo(dtype).smallest_subnormal))


def roundings(count: int, dtype: str) -> Fraction:
    """The share by which this many roundings in a row can move a value: (1 + u)^n − 1 ≤ nu/(1 − nu)."""
    share = count * unit(dtype)
    if share >= 1:
        raise InputError(f"it sums more terms than {dtype} can count; export the model in a wider type")
    return share / (1 - share)


def perturbed(operand: Tensor, relative: Fraction | int, absolute: Fraction | int = 0) -> Computed:
    return entrywise(lambda node: written.perturbed(node, Fraction(relative), Fraction(absolute)), operand)


def with_headroom(operand: Tensor, factor: int) -> Computed:
    return entrywise(lambda node: written.with_headroom(node, factor), operand)


def call(name: str, operand: Tensor) -> Computed:
    return entrywise(partial(written.call, name), operand)


def divide(first: Tensor, second: Tensor) -> Computed:
    if not isinstance(second, Computed) and not second.all():
        raise InputError("it divides by zero")
    # As `written.divide`, but with one reciprocal for all the entries that share a divisor.
    return multiply(first, entrywise(written.reciprocal, second))


def scaled(operand: Tensor, factor: float) -> Tensor:
    return operand if factor == 1 else multiply(operand, number(factor))


def cast(operand: Tensor, dtype: str) -> Tensor:
    """To a float type. In exact arithmetic it does nothing."""
    if dtype not in FLOAT_TYPES:
        raise InputError(f"it converts a value to {dtype}; only {', '.join(FLOAT_TYPES)} are read")
    if type_of(operand) == dtype:
        return operand
    if isinstance(operand, Computed):
        is_exact = operand.dtype == "bool" or unit(dtype) < unit(operand.dtype)
    else:
        with np.errstate(over="ignore"):
            if np.array_equal(rounded := operand.astype(dtype), operand):
                return rounded
        is_exact = False
    return tensors.retyped(operand if is_exact else perturbed(operand, unit(dtype), _smallest(dtype)), dtype)


def power(base: Tensor, exponent: Tensor) -> Computed:
    dtype = narrowest_type([type_of(base), type_of(exponent)] if isinstance(exponent, Computed) else [type_of(base)])
    if isinstance(exponent, Computed):
        share = Fraction(primitives.accuracy("power", dtype).relative) * unit(dtype)
        return perturbed(call("exp", multiply(exponent, call("log", base))), share)
    if len(np.unique(exponent)) > limits.SEPARATE_STEPS:
        raise InputError(f"it has more than {limits.SEPARATE_STEPS} different exponents, which is the limit")
    result = tensors.retyped(entrywise(_powers, base, exponent), dtype)
    with np.errstate(over="ignore"):
        if np.array_equal(exponent.astype(dtype), exponent):
            return result
    # Rounding the exponent by a share u moves the result r by a share of about u·|ln r|.
    return perturbed(result, roundings(largest_logarithm(dtype), dtype))


def _powers(base: Node, exponents: Node) -> Node:
    values = exponents.data.values
    if len(values) == 1:
        return written.power(base, Fraction(values[0]))
    groups = [np.flatnonzero(values == value) for value in np.unique(values)]
    whole = vectors.spread(base, len(values))
    parts = [written.power(vectors.pick(whole, group), Fraction(values[group[0]])) for group in groups]
    return vectors.pick(vectors.concat(parts), np.argsort(np.concatenate(groups)))


def _is_beyond(bound: Tensor, sign: int, operand: Tensor) -> bool:
    """Whether a bound is the end of the range of the operand's type, as exporters write for no bound."""
    end = float(np.finfo(narrowest_type([type_of(operand)])).max)
    return not isinstance(bound, Computed) and bound.size == 1 and sign * bound.item() >= end


def _is_zero(tensor: Tensor) -> bool:
    return not isinstance(tensor, Computed) and not tensor.ndim and not tensor.any()


def maximum(first: Tensor, second: Tensor) -> Tensor:
    if is_constant(first) and not is_constant(second):
        first, second = second, first
    if _is_beyond(second, -1, first):
        return first
    return call("relu", first) if _is_zero(second) else add(first, call("relu", subtract(second, first)))


def minimum(first: Tensor, second: Tensor) -> Tensor:
    if is_constant(first) and not is_constant(second):
        first, second = second, first
    return first if _is_beyond(second, 1, first) else subtract(first, call("relu", subtract(first, second)))


def clip(operand: Tensor, low: Tensor | None, high: Tensor | None) -> Tensor:
    raised = operand if low is None else maximum(operand, low)
    return raised if high is None else minimum(raised, high)


def greater(first: Tensor, second: Tensor) -> Computed:
    return tensors.retyped(entrywise(written.step, subtract(first, second)), "bool")


def logical_not(condition: Tensor) -> Computed:
    _check_conditions(condition)
    return subtract(np.array(True), condition)


def less(first: Tensor, second: Tensor) -> Computed:
    return greater(second, first)


def at_least(first: Tensor, second: Tensor) -> Computed:
    return logical_not(less(first, second))


def at_most(first: Tensor, second: Tensor) -> Computed:
    return logical_not(greater(first, second))


def _check_conditions(*operands: Tensor) -> None:
    if any(type_of(each) != "bool" for each in operands):
        raise InputError("it takes a number for a condition; compare it with > or <")


def logical_and(first: Tensor, second: Tensor) -> Computed:
    _check_conditions(first, second)
    return multiply(first, second)


def logical_or(first: Tensor, second: Tensor) -> Computed:
    return logical_not(multiply(logical_not(first), logical_not(second)))


def sign(operand: Tensor) -> Computed:
    return tensors.retyped(subtract(greater(operand, number(0)), greater(number(0), operand)), type_of(operand))


def where(condition: Tensor, first: Tensor, second: Tensor) -> Tensor:
    if isinstance(condition, Computed):
        return add(multiply(condition, first), multiply(logical_not(condition), second))
    shape = np.broadcast_shapes(condition.shape, first.shape, second.shape)
    tensors.check_size(shape)
    both = tensors.joined(
        [moved(part, lambda values: np.broadcast_to(values, (1, *shape))) for part in (first, second)], 0
    )
    return moved(both, lambda values: np.where(condition, values[0], values[1]))


def leaky_relu(operand: Tensor, slope: Tensor) -> Computed:
    return subtract(call("relu", operand), multiply(slope, call("relu", negate(operand))))


def elu(operand: Tensor, alpha: float) -> Computed:
    if alpha == 1:
        return call("elu", operand)
    below_zero = negate(call("relu", negate(operand)))
    return add(call("relu", operand), scaled(call("elu", below_zero), alpha))


def celu(operand: Tensor, alpha: float) -> Tensor:
    if alpha <= 0:
        raise InputError("its alpha is not positive")
    return scaled(call("elu", divide(operand, number(alpha))), alpha)


def hard_sigmoid(operand: Tensor, slope: Tensor, offset: float) -> Tensor:
    return clip(add(multiply(operand, slope), number(offset)), number(0), number(1))


def softsign(operand: Tensor) -> Computed:
    return divide(operand, add(call("abs", operand), number(1)))
