"""The arithmetic of runtimes on tensors, in steps whose rounding covers each way that they are known to work it out."""

from __future__ import annotations

import math
import string
from collections.abc import Callable, Sequence
from fractions import Fraction
from functools import partial, reduce

import numpy as np

from tanhbound.errors import InputError
from tanhbound.formulas import primitives, vectors
from tanhbound.formulas.arrays import Array
from tanhbound.formulas.tree import Node
from tanhbound.networks import tensors, written
from tanhbound.networks.network import FLOAT_TYPES, narrowest_type
from tanhbound.networks.tensors import Computed, Tensor, entrywise, is_constant, moved, reshaped, transposed, type_of

# How many factors a product along an axis may have, and how many different exponents one power.
SEPARATE_STEPS = 256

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


def _largest_logarithm(dtype: str) -> int:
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
    return entrywise(written.divide, first, second)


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
    if len(np.unique(exponent)) > SEPARATE_STEPS:
        raise InputError(f"it has more than {SEPARATE_STEPS} different exponents, which is the limit")
    result = tensors.retyped(entrywise(_powers, base, exponent), dtype)
    with np.errstate(over="ignore"):
        if np.array_equal(exponent.astype(dtype), exponent):
            return result
    # Rounding the exponent by a share u moves the result r by a share of about u·|ln r|.
    return perturbed(result, roundings(_largest_logarithm(dtype), dtype))


def _powers(base: Node, exponents: Node) -> Node:
    values = exponents.data.values
    if len(values) == 1:
        return written.power(base, Fraction(values[0]))
    groups = [np.flatnonzero(values == value) for value in np.unique(values)]
    whole = vectors.spread(base, len(values))
    parts = [written.power(vectors.pick(whole, group), Fraction(values[group[0]])) for group in groups]
    return vectors.pick(vectors.concat(parts), np.argsort(np.concatenate(groups)))


def _is_beyond(bound: Tensor, sign: int) -> bool:
    """Whether a bound is the end of its type's range, as exporters write for no bound."""
    return not isinstance(bound, Computed) and bound.size == 1 and sign * bound.item() >= float(np.finfo("f").max)


def _is_zero(tensor: Tensor) -> bool:
    return not isinstance(tensor, Computed) and not tensor.ndim and not tensor.any()


def maximum(first: Tensor, second: Tensor) -> Tensor:
    if is_constant(first) and not is_constant(second):
        first, second = second, first
    if _is_beyond(second, -1):
        return first
    return call("relu", first) if _is_zero(second) else add(first, call("relu", subtract(second, first)))


def minimum(first: Tensor, second: Tensor) -> Tensor:
    if is_constant(first) and not is_constant(second):
        first, second = second, first
    return first if _is_beyond(second, 1) else subtract(first, call("relu", subtract(first, second)))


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
    if operand.shape[-1] > SEPARATE_STEPS:
        raise InputError(f"it multiplies {operand.shape[-1]:,} values together, past the limit of {SEPARATE_STEPS}")
    return reduce(multiply, (_columns(operand, place, place + 1) for place in range(operand.shape[-1])))


def _less_largest(operand: Tensor) -> Computed:
    """The operand, moved by as much as taking its largest entry m from it can round.

    Unless the plain formula overflows, |m| is less than the logarithm of the largest float times the count.
    """
    dtype = type_of(operand)
    reach = _largest_logarithm(dtype) + tensors.TENSOR_ENTRIES.bit_length()
    return perturbed(operand, unit(dtype), reach * unit(dtype))


def softmax(operand: Tensor, axes: Sequence[int]) -> Computed:
    weights = call("exp", _less_largest(operand))
    return divide(weights, along(total, weights, axes))


def log_sum_exp(operand: Tensor) -> Computed:
    return call("log", total(call("exp", _less_largest(operand))))


def log_softmax(operand: Tensor, axes: Sequence[int]) -> Computed:
    return subtract(_less_largest(operand), along(log_sum_exp, operand, axes))


def _last_two_swapped(operand: Tensor) -> Tensor:
    return moved(operand, lambda values: values.swapaxes(-1, -2))


def matmul(first: Tensor, second: Tensor) -> Tensor:
    """As NumPy's."""
    if not first.ndim or not second.ndim:
        raise InputError("it takes a scalar for a matrix")
    if second.ndim == 1:
        return moved(matmul(first, reshaped(second, [-1, 1])), lambda values: values[..., 0])
    if is_constant(second) and second.ndim == 2:
        return tensors.dense(first, transposed(second))
    if first.ndim == 1:
        return moved(matmul(reshaped(first, [1, -1]), second), lambda values: values[..., 0, :])
    if is_constant(first) and first.ndim == 2:
        return _last_two_swapped(tensors.dense(_last_two_swapped(second), first))
    if first.shape[-1] != second.shape[-2]:
        raise tensors.MisfitError(f"its operands do not fit: their shapes are {first.shape} and {second.shape}")
    rows = moved(first, lambda values: values[..., None, :])
    columns = moved(_last_two_swapped(second), lambda values: values[..., None, :, :])
    return along(total, multiply(rows, columns), [-1], keep=False)


def plus_product(term: Tensor, product: Tensor, first: Tensor, second: Tensor) -> Computed:
    """product + term, where the product is of these two matrices, and a runtime may start its sums from the term.

    Each partial sum then holds the term too: it rounds by a share of it, and has half the room before it overflows.
    """
    plain = add(product, term)
    if plain.node.operation == "affine":
        return plain
    roomy = either(product, scaled(matmul(scaled(first, 2), second), 0.5))
    return add(roomy, perturbed(with_headroom(term, 2), roundings(first.shape[-1] + 1, plain.dtype)))


def gemm(first: Tensor, second: Tensor, term: Tensor | None, alpha: float, beta: float) -> Tensor:
    """α·first@second + β·term. Libraries apply α to the product or to either factor, and each can overflow."""
    ways = [(scaled(matmul(first, second), alpha), scaled(first, alpha), second)]
    if alpha != 1:
        for factors in ((scaled(first, alpha), second), (first, scaled(second, alpha))):
            ways.append((matmul(*factors), *factors))
    if term is None or not beta:
        return reduce(either, [product for product, _, _ in ways])
    return reduce(either, [plus_product(scaled(term, beta), *way) for way in ways])


def einsum(equation: str, operands: Sequence[Tensor]) -> Tensor:
    """With one or two operands, and no letter twice in one."""
    left, arrow, result = equation.replace(" ", "").partition("->")
    terms = left.split(",")
    spare = "".join(letter for letter in string.ascii_letters if letter not in equation)
    hidden = [part.ndim - len(term.replace("...", "")) for term, part in zip(terms, operands, strict=True)]
    ellipsis = spare[: max(hidden)]
    if not arrow:
        result = "..." + "".join(sorted(each for each in left if each.isalpha() and left.count(each) == 1))
    result = result.replace("...", ellipsis)
    terms = [term.replace("...", ellipsis[len(ellipsis) - count :]) for term, count in zip(terms, hidden, strict=True)]
    if len(terms) > 2 or any(len(set(term)) < len(term) for term in terms):
        raise InputError("it has three or more operands, or takes a diagonal; write it as products of two")
    summed = sorted(set("".join(terms)) - set(result))
    if len(terms) == 2 and set(terms[0]) & set(terms[1]) == set(summed):
        return _contracted(terms, operands, summed, result)
    order = [*result, *summed]
    aligned = [_aligned(part, term, order) for term, part in zip(terms, operands, strict=True)]
    return along(total, reduce(multiply, aligned), range(len(result), len(order)), keep=False)


def _aligned(operand: Tensor, term: str, order: Sequence[str]) -> Tensor:
    """With an axis for each letter of the order, of size 1 where the term lacks it."""
    sorted_axes = transposed(operand, [term.index(letter) for letter in order if letter in term])
    return reshaped(sorted_axes, [operand.shape[term.index(letter)] if letter in term else 1 for letter in order])


def _contracted(terms: Sequence[str], operands: Sequence[Tensor], summed: Sequence[str], result: str) -> Tensor:
    """An einsum that is one matrix product."""
    sizes = dict(zip(terms[0] + terms[1], operands[0].shape + operands[1].shape, strict=True))
    inner = math.prod(sizes[letter] for letter in summed)
    rows, columns = ([letter for letter in term if letter not in summed] for term in terms)
    first = reshaped(_aligned(operands[0], terms[0], [*rows, *summed]), [-1, inner])
    second = reshaped(_aligned(operands[1], terms[1], [*summed, *columns]), [inner, -1])
    whole = reshaped(matmul(first, second), [sizes[letter] for letter in rows + columns])
    return _aligned(whole, "".join(rows + columns), result)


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


def dense_convolution(operand: Tensor, kernel: Tensor, bias: Tensor | None) -> Tensor:
    """A convolution with no padding, dilation or groups, whose kernel covers its whole input."""
    if kernel.shape[1:] != operand.shape[1:]:
        raise InputError("it is a true convolution; only one whose kernel covers its whole input is a dense layer")
    rows, filters = (reshaped(part, [part.shape[0], -1]) for part in (operand, kernel))
    result = gemm(rows, transposed(filters), bias, 1, 1)
    return reshaped(result, [*result.shape, *[1] * (kernel.ndim - 2)])
