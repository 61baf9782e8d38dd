"""A listed constant, and the arguments from which a group of them is computed."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Literal, NamedTuple, Unpack

from tanhbound import limits
from tanhbound.arithmetic.real import Real, RealLike, real
from tanhbound.errors import InputError
from tanhbound.problem.problem import Problem
from tanhbound.problem.reading.numbers import Number, NumberLike, read_integer, read_positive
from tanhbound.problem.reading.options import TARGET_OPTIONS, ProblemOptions, is_given, read_problem
from tanhbound.proofs.theorems.norms import require_largest_error
from tanhbound.sizing.comparison import read_delta

Kind = Literal["exact", "upper bound", "lower bound", "order of growth"]
_DEFAULT_DELTA = "0.1"


class ListedConstant(NamedTuple):
    """`kind` says what the value is to the quantity named. An exact irrational is printed rounded up."""

    value: Real
    kind: Kind
    source: str


def exact(value: RealLike, source: str) -> ListedConstant:
    return ListedConstant(real(value), "exact", source)


def upper(value: RealLike, source: str) -> ListedConstant:
    return ListedConstant(real(value), "upper bound", source)


def lower(value: RealLike, source: str) -> ListedConstant:
    return ListedConstant(real(value), "lower bound", source)


def growth(value: RealLike, source: str) -> ListedConstant:
    return ListedConstant(real(value), "order of growth", source)


Group = dict[str, ListedConstant]


class ConstantOptions(ProblemOptions, total=False):
    N: NumberLike | None
    s: NumberLike | None
    n: NumberLike | None
    q: NumberLike | None
    m: NumberLike | None
    M: NumberLike | None
    p: NumberLike | None
    eps: NumberLike | None
    delta: NumberLike | None
    alpha: NumberLike | None
    h: NumberLike | None


class Arguments:
    """Hands out the options that a group asks for, and records the values that it used."""

    def __init__(self, **options: Unpack[ConstantOptions]) -> None:
        given: Mapping[str, object] = options
        self.unread = {name: value for name, value in given.items() if is_given(value)}
        self.used: dict[str, int | Number] = {}
        self.problem_used: Problem | None = None

    def _take(self, name: str, default: NumberLike) -> NumberLike:
        return self.unread.pop(name, default)  # type: ignore[return-value]

    def integer(self, name: str, default: int, least: int = 1, most: int | None = limits.GIVEN_ORDER) -> int:
        self.used[name] = value = read_integer(self._take(name, default), f"--{name}", least, most)
        return value

    def dimension(self, default: int = 1) -> int:
        return self.integer("d", default, 1, limits.DIMENSION)

    def order(self) -> int:
        return self.integer("k", 0, 0, limits.DERIVATIVE_ORDER)

    def positive(self, name: str, default: str, below: RealLike | None = None, why: str = "") -> Real:
        self.used[name] = number = read_positive(self._take(name, default), f"--{name}", default)
        if below is not None and not number.value.certainly_below(below):
            raise InputError(f"--{name}: {why}; give a value such as {default}")
        return number.value

    def delta(self) -> Real:
        read_delta(self.unread.get("delta"))  # type: ignore[arg-type]
        return self.positive("delta", _DEFAULT_DELTA)

    def problem(self, **defaults: Unpack[ProblemOptions]) -> Problem:
        options = {name: self.unread.pop(name) for name in ProblemOptions.__annotations__ if name in self.unread}
        targeted = options.keys() & TARGET_OPTIONS
        self.problem_used = read_problem(**(options if targeted else {**defaults, **options}))  # type: ignore[arg-type]
        require_largest_error(self.problem_used, "constants")
        return self.problem_used
