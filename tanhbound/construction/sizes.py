"""Refuses, before the work starts, a network that would be too large to build."""

from tanhbound import limits
from tanhbound.arithmetic.printing import count_text
from tanhbound.errors import InputError
from tanhbound.theory.counts import monomial_count


def check_size(what: str, count: int, limit: int) -> None:
    if count > limit:
        raise InputError(
            f"this network needs {count_text(count)} {what}, past the limit of {limit:,}; "
            "loosen --eps, or try another --method or tanhbound fit"
        )


def check_total_bits(weights: int, bits: int) -> None:
    check_size("bits in all its weights, or so", weights * bits, limits.BUILT_TOTAL_BITS)


def check_dyson_size(degree: int, variables: int) -> None:
    check_size("monomials", monomial_count(degree, variables), limits.BUILT_MONOMIALS)
