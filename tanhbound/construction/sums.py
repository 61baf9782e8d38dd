"""Polynomials of several variables, as sums of one ridge along many directions (Lemma 3.5)."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from functools import partial

import numpy as np
from flint import fmpq

from tanhbound.arithmetic.arrays import Array, array
from tanhbound.arithmetic.balls import fraction, precision, rational
from tanhbound.arithmetic.real import real
from tanhbound.construction.ridges import RidgeDemand, RidgeNetwork, polynomial_ridge, power_ridge, square_ridge
from tanhbound.models.exact_maps import rational_matrix
from tanhbound.models.network import used_columns
from tanhbound.theory.counts import MultiIndex, multi_indices
from tanhbound.theory.dyson import dyson_entry

Polynomial = Mapping[MultiIndex, fmpq]


def _along(
    directions: Array, mixing: Array, make: Callable[[RidgeDemand], RidgeNetwork], demand: RidgeDemand, prune: bool
) -> RidgeNetwork:
    """Σ mixing·ridge(direction·ω). No direction's ℓ¹ norm exceeds 1, so neither range nor slopes grow."""
    weight = max(np.abs(mixing).sum(axis=1).max(), fmpq(1, 2**64))
    ridge = make(demand._replace(accuracy=demand.accuracy / real(fraction(fmpq(weight)))))
    if prune:
        used = used_columns(mixing)
        ridge, directions, mixing = ridge.live(), directions[used], mixing[:, used]
    hidden = np.hstack([np.kron(directions, ridge.hidden[:, :1]), np.tile(ridge.hidden[:, 1:], (len(directions), 1))])
    constants = mixing.sum(axis=1, keepdims=True) * ridge.outputs[0, -1]
    with precision(64):
        return RidgeNetwork(
            hidden, np.hstack([np.kron(mixing, ridge.outputs[:, :-1]), constants]), (ridge.error * weight).upper()
        )


def homogeneous_block(
    polynomials: Sequence[Polynomial], degree: int, variables: int, demand: RidgeDemand, prune: bool
) -> RidgeNetwork:
    """Lemma 3.5: by (38), each is a combination of the powers (α·ω/n)ⁿ, found through the Dyson matrix."""
    indices = list(multi_indices(degree, variables))
    transposed = rational_matrix([[rational(dyson_entry(row, column)) for row in indices] for column in indices])
    wanted = rational_matrix([[polynomial.get(index, 0) for polynomial in polynomials] for index in indices])
    directions = np.array([[fmpq(share, max(1, degree)) for share in index] for index in indices], object)
    return _along(directions, array(transposed.solve(wanted)).T, partial(power_ridge, degree), demand, prune)


def polynomial_block(
    polynomials: Sequence[Polynomial], degree: int, dimension: int, demand: RidgeDemand, prune: bool
) -> RidgeNetwork:
    """Lemma 3.2 in one variable; else Corollary 3.6, which is Lemma 3.5 at ω = (1, x)."""
    if dimension == 1:
        wanted = np.array([[each.get((power,), 0) for power in range(degree + 1)] for each in polynomials], object)
        return polynomial_ridge(wanted, demand)
    padded = [{(degree - sum(index), *index): value for index, value in each.items()} for each in polynomials]
    block = homogeneous_block(padded, degree, dimension + 1, demand._replace(radius=max(demand.radius, fmpq(1))), prune)
    block.hidden[:, -1] += block.hidden[:, 0]
    return block._replace(hidden=block.hidden[:, 1:])


def pair_block(demand: RidgeDemand) -> RidgeNetwork:
    """The product of two numbers in six neurons, by (51)."""
    half = fmpq(1, 2)
    return _along(np.array([[half, half], [half, -half]]), np.array([[fmpq(1), fmpq(-1)]]), square_ridge, demand, False)


def product_block(factors: int, demand: RidgeDemand, prune: bool) -> RidgeNetwork:
    """Corollary 3.7."""
    return homogeneous_block([{(1,) * factors: fmpq(1)}], factors, factors, demand, prune)
