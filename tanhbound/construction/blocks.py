"""The building blocks of sections 3 and 4 as networks with exact weights.

Each is proved to be within `eps` of what it imitates on [−M, M], with its derivatives up to order k.
"""

from __future__ import annotations

import numpy as np
from flint import fmpq

from tanhbound import limits
from tanhbound.arithmetic.arrays import Array
from tanhbound.arithmetic.balls import fraction, rational
from tanhbound.arithmetic.real import largest, real
from tanhbound.construction.partitions import bumps, joint_neurons
from tanhbound.construction.ridges import RidgeDemand, RidgeNetwork, polynomial_ridge
from tanhbound.construction.sizes import check_dyson_size, check_size
from tanhbound.construction.sums import homogeneous_block, pair_block, polynomial_block, product_block
from tanhbound.errors import InputError
from tanhbound.models.exact_maps import composed, network_of
from tanhbound.models.network import Network
from tanhbound.problem.box import fraction_above
from tanhbound.problem.reading.numbers import NumberLike, read_integer, read_positive, read_tolerance
from tanhbound.theory import monomials as widths
from tanhbound.theory.appendix import chain_rule_factor
from tanhbound.theory.counts import multi_indices, multi_indices_up_to
from tanhbound.theory.partition import steepness


def _demand(eps: NumberLike, k: int, radius: NumberLike) -> RidgeDemand:
    reach = rational(fraction_above(read_positive(radius, "M", "1").value))
    return RidgeDemand(read_tolerance(eps).value, read_integer(k, "k", 0, limits.DERIVATIVE_ORDER), reach)


def _degree(given: int) -> int:
    return read_integer(given, "the degree", 1, limits.BUILT_DEGREE)


def _network(block: RidgeNetwork) -> Network:
    return network_of([block.hidden, block.outputs])


def odd_monomials(s: int, eps: NumberLike, k: int = 0, M: NumberLike = 1) -> Network:
    """Lemma 3.1: the outputs are y, y³, …, up to y^s."""
    powers = np.eye(_degree(s) + 1, dtype=int)[1::2].astype(object)
    return _network(polynomial_ridge(powers[:, : 2 * len(powers)], _demand(eps, k, M), odd_only=True))


def monomials(s: int, eps: NumberLike, k: int = 0, M: NumberLike = 1) -> Network:
    """Lemma 3.2: the outputs are y, y², …, y^s."""
    return _network(polynomial_ridge(np.eye(_degree(s) + 1, dtype=int)[1:].astype(object), _demand(eps, k, M)))


def homogeneous_monomials(n: int, q: int, eps: NumberLike, k: int = 0, M: NumberLike = 1) -> Network:
    """Lemma 3.5: the outputs are the monomials of degree n in q variables, in falling lexicographic order."""
    check_dyson_size(_degree(n), read_integer(q, "q", 1, limits.DIMENSION))
    wanted = [{index: fmpq(1)} for index in multi_indices(n, q)]
    return _network(homogeneous_block(wanted, n, q, _demand(eps, k, M), prune=False))


def multivariate_monomials(s: int, d: int, eps: NumberLike, k: int = 0, M: NumberLike = 1) -> Network:
    """Corollary 3.6: the monomials of degree 0, then of degree 1, up to s, each degree ordered as above."""
    check_dyson_size(_degree(s), read_integer(d, "d", 1, limits.DIMENSION) + 1)
    wanted = [{index: fmpq(1)} for index in multi_indices_up_to(s, d)]
    return _network(polynomial_block(wanted, s, d, _demand(eps, k, M), prune=False))


def shallow_product(d: int, eps: NumberLike, k: int = 0, M: NumberLike = 1) -> Network:
    """Corollary 3.7: the product of d numbers, in one hidden layer."""
    check_dyson_size(read_integer(d, "d", 1, limits.DIMENSION), d)
    return _network(product_block(d, _demand(eps, k, M), prune=False))


def side_by_side(maps: list[Array]) -> Array:
    """The affine map that gives each map its own run of inputs."""
    joined = np.zeros((sum(map(len, maps)), sum(each.shape[1] - 1 for each in maps) + 1), object)
    row = column = 0
    for each in maps:
        rows = slice(row, row := row + len(each))
        joined[rows, column : (column := column + each.shape[1] - 1)], joined[rows, -1] = each[:, :-1], each[:, -1]
    return joined


def deep_product(d: int, eps: NumberLike, k: int = 0, M: NumberLike = 1) -> Network:
    """Lemma 3.8: the product of d numbers by a binary tree, in ⌈log₂ d⌉ hidden layers of at most 3d neurons."""
    demand = _demand(eps, k, M)
    levels, _ = widths.deep_product_shape(read_integer(d, "d", 2, limits.DIMENSION))
    # The tree works on x/2M. Its true values then stay within ½, with derivatives within 1, and an
    # error e in a pair's inputs gives at most 3·2^k·e in its product (Lemma A.6), plus the pair's own.
    scale, order = 2 * demand.radius, demand.order
    loss = real(fraction(scale)) ** d * largest([1, fraction(1 / scale)]) ** order
    loss *= (3 * 2**order + 1) ** levels * chain_rule_factor(order, d, 2, 2)
    own = RidgeDemand(1 / largest([loss / demand.accuracy, 4 * loss / real(fraction(scale)) ** d]), order)
    pair, identity = pair_block(own), polynomial_ridge(np.array([[0, 1]], object), own, odd_only=True)
    maps, values = [], np.hstack([np.eye(d, dtype=int) * (1 / scale), np.zeros((d, 1), int)])
    while len(values) > 1:
        level = [pair] * (len(values) // 2) + [identity] * (len(values) % 2)
        maps.append(composed(side_by_side([each.hidden for each in level]), values))
        values = side_by_side([each.outputs for each in level])
    return network_of([*maps, values * scale**d])


def partition_of_unity(N: int, eps: NumberLike, k: int = 0) -> Network:
    """(55) to (57) on [0, 1]: the outputs are ρ_1, …, ρ_N, which meet Lemmas 4.1 and 4.2 for this ε."""
    demand, cells = _demand(eps, k, 1), read_integer(N, "N", 1)
    if not (4 * demand.accuracy).certainly_below(1):
        raise InputError("--eps: Lemma 4.1 needs it below 1/4; give a value such as 0.01")
    check_size("weights", cells**2, limits.WEIGHTS)
    if cells == 1:
        return network_of([np.array([[0, 1]], object)])
    return network_of(
        [
            joint_neurons(cells, steepness(cells, demand.order, demand.accuracy), range(1, cells)),
            bumps(cells, range(cells)),
        ]
    )
