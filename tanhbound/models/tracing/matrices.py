"""Matrix products, in each of the forms that runtimes have for them."""

from __future__ import annotations

import math
import string
from collections.abc import Sequence
from functools import reduce

from tanhbound.errors import InputError
from tanhbound.models.tracing import tensors
from tanhbound.models.tracing.operations import add, either, multiply, perturbed, roundings, scaled, with_headroom
from tanhbound.models.tracing.reductions import along, total
from tanhbound.models.tracing.tensors import Computed, Tensor, is_constant, moved, reshaped, transposed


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


def dense_convolution(operand: Tensor, kernel: Tensor, bias: Tensor | None) -> Tensor:
    """A convolution with no padding, dilation or groups, whose kernel covers its whole input."""
    if kernel.shape[1:] != operand.shape[1:]:
        raise InputError("it is a true convolution; only one whose kernel covers its whole input is a dense layer")
    rows, filters = (reshaped(part, [part.shape[0], -1]) for part in (operand, kernel))
    result = gemm(rows, transposed(filters), bias, 1, 1)
    return reshaped(result, [*result.shape, *[1] * (kernel.ndim - 2)])
