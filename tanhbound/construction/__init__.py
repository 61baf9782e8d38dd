"""The networks of the proofs. The building blocks of sections 3 and 4 are public."""

from tanhbound.construction.blocks import (
    deep_product,
    homogeneous_monomials,
    monomials,
    multivariate_monomials,
    odd_monomials,
    partition_of_unity,
    shallow_product,
)

__all__ = [
    "deep_product",
    "homogeneous_monomials",
    "monomials",
    "multivariate_monomials",
    "odd_monomials",
    "partition_of_unity",
    "shallow_product",
]
