"""Networks for the blocks whose error vanishes, each with a proved error. `docs/proofs/composed.md` derives the bounds.

A network takes the y of [−1, 1]^q, and the block's forms are z_i = centre_i + radius_i·y_i. Each error is bounded on a
complex neighbourhood of that cube, so Cauchy's estimate covers the derivatives. Steps are 2^−fineness.
"""

from __future__ import annotations

import math
from collections.abc import Callable
from functools import partial
from itertools import product
from typing import Any, NamedTuple

import numpy as np
from flint import arb, fmpq, fmpz_poly

from tanhbound import limits
from tanhbound.analysis.series import STRIP, STRIP_BOUND, tanh_coefficients
from tanhbound.arithmetic.arrays import Array, elementwise
from tanhbound.arithmetic.balls import magnitude, precision, rational
from tanhbound.arithmetic.integers import first_true
from tanhbound.construction.sizes import check_size
from tanhbound.deadlines import check_time
from tanhbound.graph.balls import BALLS
from tanhbound.graph.derivatives import partials
from tanhbound.models.exact_maps import midpoint
from tanhbound.proofs.plans.blueprint import Block
from tanhbound.proofs.plans.kinds import Kind, top_part
from tanhbound.theory.counts import multi_indices_up_to

# The second derivative of tanh is far from zero here.
_SQUARE_BIAS = fmpq(1, 2)
# A difference quotient is bounded this far from the real z, and its step is no longer. A disc of radius 1 more fits
# in the strip.
_STRAY = fmpq(1, 4)
_GUARD_BITS = 64
# exp(2·shift) has about this many bits for each unit of the shift.
_BITS_IN_A_SHIFT = 3


class BlockNetwork(NamedTuple):
    """Exact affine maps with tanh between them, within `error` of a block's centred function in W^{k,∞}."""

    maps: list[Array]
    error: arb


def _form(block: Block, place: int) -> Array:
    """z_i, as an affine map of y."""
    low, high = block.box[place]
    row = np.full(len(block.box) + 1, fmpq(0), object)
    row[place], row[-1] = (high - low) / 2, (high + low) / 2
    return row


def _shifted(row: Array, shift: fmpq) -> Array:
    return np.array([*row[:-1], row[-1] + shift])


def _reach(row: Array) -> fmpq:
    """Bounds an affine map where each y_i is within 1 of [−1, 1]."""
    return fmpq(2 * np.abs(row[:-1]).sum() + abs(row[-1]))


def _step(fineness: int) -> fmpq:
    return fmpq(1, 2**fineness)


def _cauchy(order: int, gain: fmpq) -> fmpq:
    """The most that a derivative can be of a function that is at most 1 within 1/gain of the cube."""
    return math.factorial(order) * max(fmpq(1), gain) ** order


def _tanh(block: Block, order: int, fineness: int) -> BlockNetwork:
    return BlockNetwork([_form(block, 0)[None], np.array([[fmpq(1), fmpq(0)]])], arb(0))


class _Exponential(NamedTuple):
    """weight·(1 + tanh(z/2 − shift)) is within `error` of exp z, and |exp z| ≤ `size`, in the strip below a top."""

    shift: fmpq
    weight: fmpq
    error: arb
    size: arb

    def neuron(self, form: Array) -> Array:
        return _shifted(form / 2, -self.shift)


def _exponential(top: fmpq, fineness: int) -> _Exponential:
    """The network is κ·exp z/(1 + u), where κ = 2·weight·exp(−2·shift) and u = exp(z − 2·shift)."""
    farthest = arb(max(top, fmpq(0))) + STRIP
    shift = ((farthest + fineness * arb.const_log2()) / 2).upper().ceil().fmpq()
    check_size("bits in a weight, or so", _BITS_IN_A_SHIFT * int(shift), limits.BUILT_BITS)
    weight = midpoint(arb(2 * shift).exp() / 2)
    size, ratio, largest_u = farthest.exp(), 2 * weight * arb(-2 * shift).exp(), (farthest - 2 * shift).exp()
    return _Exponential(shift, weight, size * (abs(ratio - 1) + ratio * largest_u / (1 - largest_u)), size)


def _exp(block: Block, order: int, fineness: int) -> BlockNetwork:
    near = _exponential(block.box[0][1], fineness)
    maps = [near.neuron(_form(block, 0))[None], np.array([[near.weight, near.weight]])]
    return BlockNetwork(maps, near.error * _cauchy(order, block.radii[0]))


def _difference_quotient(block: Block, order: int, fineness: int) -> BlockNetwork:
    """[F(z + ηw) − F(z)]/η is within η|w|²·max|F″|/2 of w·F′(z). F is tanh or exp, and w is a form or 1."""
    base = _form(block, 0)
    along = _shifted(0 * base, fmpq(1)) if block.kind is Kind.BELL else _form(block, 1)
    nudge = _STRAY * _step(fineness) * fmpq(2) ** -magnitude(arb(_reach(along)))
    neurons, weight = [base + along * nudge, base], 1 / nudge
    error = nudge * _reach(along) ** 2 * arb(STRIP_BOUND)
    if block.kind is Kind.TIMES_EXP:
        near = _exponential(block.box[0][1], 2 * fineness)
        neurons, weight = [near.neuron(each) for each in neurons], near.weight / nudge
        error = nudge * _reach(along) ** 2 * near.size + 2 * near.error / nudge
    maps = [np.array(neurons), np.array([[weight, -weight, fmpq(0)]])]
    return BlockNetwork(maps, error * _cauchy(order, block.radii[0] / _STRAY))


def _flat_point(order: int) -> fmpq:
    """Near a point at which this derivative of tanh vanishes. It is P(tanh), and the next is (1 − t²)·P′(t)."""
    polynomial = fmpz_poly([0, 1])
    for _ in range(order):
        polynomial = fmpz_poly([1, 0, -1]) * polynomial.derivative()
    roots: list[Any] = polynomial.complex_roots()
    least = min(abs(root.real.mid()) for root, _ in roots)
    return midpoint(least.atanh())


def _product(block: Block, order: int, fineness: int) -> BlockNetwork:
    """Central differences along every form but the first, at a bias where the derivative of order q − 1 vanishes."""
    count = len(block.box)
    forms = np.array([_form(block, place) for place in range(count)])
    reaches = [fmpq(2) ** magnitude(arb(_reach(form))) for form in forms]
    step, bias = _step(fineness + count.bit_length() + 1), _flat_point(count - 1)
    terms = tanh_coefficients(arb(bias), count + 1)
    inverse = midpoint(1 / (terms[count] * math.factorial(count)))
    signs = np.array([(1, *later) for later in product((1, -1), repeat=count - 1)], object)
    hidden = signs @ (forms * np.array([step / reach for reach in reaches])[:, None])
    hidden[:, -1] += bias
    weights = signs.prod(axis=1) * (inverse * math.prod(reaches) / (len(signs) * step**count))
    miss = abs(terms[count] * math.factorial(count) * inverse - 1)
    lower = abs(terms[count - 1] * inverse) * math.factorial(count - 1) / step
    higher = abs(inverse) * step * count ** (count + 1) * arb(STRIP_BOUND) / (1 - count * step)
    error = (miss + lower + higher) * math.prod(reaches) * math.factorial(order)
    return BlockNetwork([hidden, np.array([[*weights, fmpq(0)]])], error)


def _squares(matrix: Array) -> list[tuple[fmpq, Array]]:
    """Lagrange's reduction: as many pairs (c, v) as the rank, for which the symmetric matrix is Σ c·vvᵀ."""
    found = []
    while (places := np.argwhere(matrix != 0)).size:
        check_time()
        row, column = max(places, key=lambda place: (place[0] == place[1], abs(matrix[place[0], place[1]])))
        vector = matrix[row] if row == column else matrix[row] + matrix[column]
        pivot = vector[row] if row == column else vector[row] + vector[column]
        matrix = matrix - np.outer(vector, vector) / pivot
        size = np.abs(vector).sum()
        found.append((size**2 / pivot, vector / size))
    return found


def _quadratic(block: Block, order: int, fineness: int) -> BlockNetwork:
    """A neuron for each square, and one for all that is linear. The proof compares Taylor series at y = 0."""
    count, step, radii = len(block.box), _step(fineness + 2), block.radii
    scale_node, entries = top_part(block.function)
    scale, top = BALLS.evaluate(scale_node, ()), np.full((count, count), arb(0), object)
    exact_top = np.full((count, count), fmpq(0), object)
    for (row, column), entry in entries.items():
        value = BALLS.evaluate(entry, ())
        near = midpoint(value) if entry.value is None else rational(entry.value)
        exact_top[row, column] = near * radii[row] * radii[column] / 2
        top[row, column] = scale * value * radii[row] * radii[column] / 2
    value, *slopes = partials(BALLS, block.centred, [arb(0)] * count, multi_indices_up_to(1, count)).values()

    terms = tanh_coefficients(arb(_SQUARE_BIAS), 3)
    neurons, weights, gradient, tail = [], [], np.array(slopes), arb(0)
    for size, vector in _squares(exact_top):
        inner = elementwise(lambda each: midpoint(arb(each * step)))(vector)
        weight = midpoint(scale * size / (terms[2] * step**2))
        neurons.append([*inner, _SQUARE_BIAS])
        weights.append(weight)
        value -= weight * terms[0]
        gradient = gradient - inner * (weight * terms[1])
        top = top - np.outer(inner, inner) * (weight * terms[2])
        tail += abs(weight) * _cubic_tail(inner)
    # It must be gentler than the squares, whose slopes of order 1/step it cancels.
    gentle = step * fmpq(2) ** -magnitude(np.abs(gradient).sum())
    inner = elementwise(midpoint)(gradient) * gentle
    neurons.append([*inner, fmpq(0)])
    tail += _cubic_tail(inner) / gentle
    constant = midpoint(value)
    missed = abs(value - constant) + 2 * np.abs(gradient - inner / gentle).sum() + 4 * np.abs(top).sum()
    maps = [np.array(neurons), np.array([[*weights, 1 / gentle, constant]])]
    return BlockNetwork(maps, (missed + tail) * math.factorial(order))


def _cubic_tail(inner: Array) -> arb:
    """Bounds the terms of order 3 and above in tanh(b + inner·y), for any real b and |y_i| ≤ 2."""
    stray = arb(2 * np.abs(inner).sum())
    return STRIP_BOUND * stray**3 / (1 - stray) if stray < 1 else arb.pos_inf()


_MAKERS: dict[Kind, Callable[[Block, int, int], BlockNetwork]] = {
    Kind.CARRY: _quadratic,
    Kind.TANH: _tanh,
    Kind.EXP: _exp,
    Kind.BELL: _difference_quotient,
    Kind.TIMES_EXP: _difference_quotient,
    Kind.TIMES_BELL: _difference_quotient,
    Kind.QUADRATIC: _quadratic,
    Kind.PRODUCT: _product,
}


def _made(block: Block, order: int, fineness: int) -> BlockNetwork:
    check_time()
    check_size("bits in a weight", fineness * min(len(block.box), block.widths[0]), limits.BUILT_BITS)
    with precision(3 * fineness + _GUARD_BITS):
        maps, error = _MAKERS[block.kind](block, order, fineness)
        return BlockNetwork(maps, error.upper() if error.is_finite() else arb.pos_inf())


def limit_block(block: Block, order: int, allowed: arb) -> BlockNetwork:
    """For any block of one layer that is not a polynomial block, at about the longest step that is allowed."""
    make = partial(_made, block, order)
    return make(first_true(lambda fineness: bool(make(fineness).error <= allowed), 1, None))
