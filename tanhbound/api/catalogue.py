"""`constants`."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from typing import NamedTuple, Unpack

from tanhbound.errors import InputError, NotApplicableError
from tanhbound.problem.problem import Problem
from tanhbound.problem.reading.choices import read_name
from tanhbound.problem.reading.numbers import Number
from tanhbound.sizing.catalogue import blocks, theorems
from tanhbound.sizing.catalogue.entries import Arguments, ConstantOptions, Group, ListedConstant

GROUPS: dict[str, Callable[[Arguments], Group]] = {
    "theorem": theorems.theorem_constants,
    "counts": blocks.count_constants,
    "dyson": blocks.dyson_constants,
    "partition": blocks.partition_constants,
    "monomials": blocks.monomial_constants,
    "product": blocks.product_constants,
    "analytic": theorems.analytic_constants,
    "localised": theorems.localised_constants,
    "appendix": blocks.appendix_constants,
}


class Constants(NamedTuple):
    """A group of constants, with the arguments, given or default, at which they hold."""

    group: str
    arguments: Mapping[str, int | Number]
    problem: Problem | None
    constants: Mapping[str, ListedConstant]


def constants(group: str = "theorem", **options: Unpack[ConstantOptions]) -> Constants:
    """One group of the papers' constants. The default is the whole chain behind Theorem 5.1."""
    name = read_name(group, "GROUP", list(GROUPS))
    given = Arguments(**options)
    try:
        listed = GROUPS[name](given)
    except NotApplicableError as reason:
        raise InputError(f"constants {name}: {reason}") from None
    if given.unread:
        takes = ", ".join(f"--{each}" for each in given.used) + (" and a target" if given.problem_used else "")
        raise InputError(f"--{min(given.unread)}: constants {name} does not use it; it takes {takes}")
    return Constants(name, given.used, given.problem_used, listed)
