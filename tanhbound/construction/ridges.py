"""Polynomials of one variable from finite differences of tanh, at the largest step that works."""

from __future__ import annotations

import math
from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from flint import arb, fmpq

from tanhbound import limits
from tanhbound.analysis.series import STRIP, tanh_coefficients, tanh_tail
from tanhbound.arithmetic.arrays import Array, elementwise, matrix
from tanhbound.arithmetic.balls import ball, magnitude, precision
from tanhbound.arithmetic.real import Real
from tanhbound.construction.sizes import check_size
from tanhbound.deadlines import check_time
from tanhbound.models.exact_maps import in_blocks, multiplied, short_below
from tanhbound.models.network import used_columns
from tanhbound.theory import monomials
from tanhbound.theory.tanh import derivative_at_zero

# A weight's size and the accuracy asked for each add their bits.
_CANCELLING = 2


class RidgeNetwork(NamedTuple):
    """One hidden layer, as two affine maps, and a proved bound on each output's error."""

    hidden: Array
    outputs: Array
    error: arb

    def live(self) -> RidgeNetwork:
        """Without the neurons that no output uses."""
        used = used_columns(self.outputs[:, :-1])
        return RidgeNetwork(self.hidden[used], self.outputs[:, [*used, -1]], self.error)


class RidgeDemand(NamedTuple):
    """An accuracy on [−radius, radius] up to order k. Each derivative counts `stretch` times more than the last."""

    accuracy: Real
    order: int = 0
    radius: fmpq = fmpq(1)
    stretch: fmpq = fmpq(1)


def _odd_weights(degree: int, step: fmpq) -> Array:
    """(15) and (16): a row for each odd power, a column for each neuron tanh((i + ½)hy)."""
    count = monomials.odd_width(degree)
    weights = np.zeros((count, count), object)
    for row in range(count):
        power = 2 * row + 1
        scale = 2 / (derivative_at_zero(power) * step**power)
        weights[row, : row + 1] = [
            scale * (-1) ** (row - neuron) * math.comb(power, row - neuron) for neuron in range(row + 1)
        ]
    return weights


def _neurons(degree: int, step: fmpq, shift: fmpq) -> Array:
    slopes = np.array([step * fmpq(2 * neuron + 1, 2) for neuron in range(monomials.odd_width(degree))], object)
    return np.stack([slopes, slopes * shift], axis=1)


def _odd_powers(degree: int, step: fmpq) -> tuple[Array, Array]:
    """Lemma 3.1, with a row of weights for every power; the even ones are zero."""
    table = np.zeros(((degree | 1) + 1, monomials.odd_width(degree) + 1), object)
    table[1::2, :-1] = _odd_weights(degree, step)
    return _neurons(degree, step, fmpq(0)), table


def _all_powers(degree: int, step: fmpq) -> tuple[Array, Array]:
    """Lemma 3.2: the neurons (37), and a row of weights for each power from 0."""
    count, shift = monomials.odd_width(degree), fmpq(1, degree | 1)
    # (27), solved for each even power in terms of 1 and the differences f̂(y+α) − f̂(y−α).
    even = np.zeros((count, count), object)
    even[0, 0] = fmpq(1)
    for half in range(1, count):
        even[half, half] = fmpq(1)
        for lower in range(half):
            even[half] -= even[lower] * (2 * math.comb(2 * half + 1, 2 * lower) * shift ** (2 * (half - lower) + 1))
        even[half] /= 2 * shift * (2 * half + 1)
    odd, table = _odd_weights(degree, step), np.zeros((2 * count, 3 * count + 1), object)
    table[1::2, :count], table[::2, -1] = odd, even[:, 0]
    table[::2, count : 2 * count] = multiplied(even[:, 1:], odd[1:])
    table[::2, 2 * count : -1] = -table[::2, count : 2 * count]
    return np.vstack([_neurons(degree, step, side * shift) for side in (0, 1, -1)]), table


def _error(hidden: Array, outputs: Array, wanted: Array, demand: RidgeDemand) -> arb:
    """Proves how far the outputs are from the wanted polynomials, from their Taylor series and its tail."""
    to_balls, goal = elementwise(arb), demand.accuracy.magnitude()
    with precision(64):
        load = max(magnitude(each) for each in np.abs(to_balls(outputs)).sum(axis=1))
        ratio = (arb(np.abs(hidden[:, 0]).max() * demand.radius) / STRIP).upper()
        gain = max(arb(1), arb(demand.stretch / demand.radius).upper())
    lost = max(0, load - goal + demand.order * magnitude(gain))
    check_size("bits in a weight, or so", lost, _CANCELLING * limits.BUILT_BITS)
    terms = max(
        wanted.shape[1], 2 * demand.order + 2, math.ceil((lost + 20 + 8 * demand.order) / max(1, -magnitude(ratio)))
    )
    with precision(lost + 2 * terms + 128 + terms * max(0, magnitude(arb(demand.radius))), terms + 1):
        expansions = {bias: tanh_coefficients(arb(bias), terms + 1) for bias in set(hidden[:, 1].tolist())}
        series = np.array([expansions[bias] for bias in hidden[:, 1]], object)
        series[:, 1:] *= np.cumprod(np.tile(to_balls(hidden[:, :1]), terms), axis=1)
        errors = in_blocks(outputs[:, :-1], series, matrix)
        errors[:, 0] += outputs[:, -1]
        errors[:, : wanted.shape[1]] -= wanted
        worst, loads = arb(0), np.abs(to_balls(outputs[:, :-1])).sum(axis=1)
        for order in range(demand.order + 1):
            check_time()
            sizes = np.array(
                [math.perm(power, order) * arb(demand.radius) ** power for power in range(terms + 1)], object
            )
            bounds = (np.abs(errors) @ sizes + loads * tanh_tail(ratio, terms, order)) * arb(
                demand.stretch / demand.radius
            ) ** order
            worst = max(worst, *(each.upper() if each.is_finite() else arb((1, load)) for each in bounds))
    return worst


def _at_largest_step(
    make: Callable[[fmpq], tuple[Array, Array]], wanted: Array, demand: RidgeDemand, first: fmpq, rate: int
) -> RidgeNetwork:
    """The error falls like h^rate, so each trial says nearly what the next step should be."""
    step = short_below(arb(first))
    while True:
        hidden, outputs = make(step)
        error = _error(hidden, outputs, wanted, demand)
        with precision(64):
            room = ball(demand.accuracy) / error
            if error.is_zero() or room >= 1:
                return RidgeNetwork(hidden, outputs, error)
            step = short_below(step * room.lower().root(rate) * 0.98)


def polynomial_ridge(wanted: Array, demand: RidgeDemand, odd_only: bool = False) -> RidgeNetwork:
    """An output for each row of coefficients, by Lemma 3.2, or by Lemma 3.1 for odd polynomials."""
    degree = wanted.shape[1] - 1

    def make(step: fmpq) -> tuple[Array, Array]:
        hidden, table = (_odd_powers if odd_only else _all_powers)(degree, step)
        return hidden, multiplied(wanted, table[: degree + 1])

    return _at_largest_step(make, wanted, demand, 1 / ((degree | 1) * demand.radius * 2), 2)


def power_ridge(degree: int, demand: RidgeDemand) -> RidgeNetwork:
    return polynomial_ridge(np.eye(degree + 1, dtype=int)[-1:].astype(object), demand)


def square_ridge(demand: RidgeDemand) -> RidgeNetwork:
    """Lemma 3.8's three neurons for y², a second difference at the bias x₀."""
    digits = 20 + max(0, (demand.radius**2).height_bits() - demand.accuracy.magnitude()) // 3
    bias, curvature = (short_below(each, digits) for each in (monomials.square_bias(), monomials.square_curvature()))

    def make(step: fmpq) -> tuple[Array, Array]:
        hidden = np.array([[side * step, bias] for side in (1, 0, -1)], object)
        return hidden, np.array([[weight / (curvature * step**2) for weight in (1, -2, 1, 0)]], object)

    return _at_largest_step(make, np.array([[0, 0, 1]], object), demand, 1 / (3 * demand.radius), 4)
