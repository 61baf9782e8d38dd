"""Reads the numbers that options take: exactly, and as constant expressions."""

from __future__ import annotations

import operator
from collections.abc import Sequence
from decimal import Decimal
from fractions import Fraction
from functools import lru_cache
from typing import NamedTuple

from tanhbound import limits
from tanhbound.arithmetic.decimals import as_decimal, exact_text
from tanhbound.arithmetic.enclosures import IndeterminateError
from tanhbound.arithmetic.formatting import formatted, is_numeric
from tanhbound.arithmetic.printing import count_text
from tanhbound.arithmetic.real import PI, Real, power_of_ten, real, total
from tanhbound.errors import InputError, quoted
from tanhbound.graph import tree
from tanhbound.graph.evaluation import Algebra
from tanhbound.graph.primitives import NONNEGATIVE, NONZERO, POSITIVE
from tanhbound.problem.reading.formulas import OUT_OF_RANGE, read_formula
from tanhbound.problem.reading.slips import refuse_lost_superscript
from tanhbound.problem.reading.tokens import Source

_LARGEST_EXPONENT_BITS = 17
_SIGNS = {NONZERO: (-1, 1), NONNEGATIVE: (0, 1), POSITIVE: (1,)}


class Number(NamedTuple):
    """A constant, with the text that it was read as."""

    text: str
    value: Real
    node: tree.Node

    def json(self) -> int | float | str:
        """A JSON number where one reads back as exactly this number, else the text."""
        decimal = None if self.node.value is None else as_decimal(self.node.value)
        return self.text if decimal is None else decimal.json()

    def __format__(self, spec: str) -> str:
        """Its text or, in a numeric format, its value rounded to nearest: it is given, and not a bound."""
        return formatted(self.value, spec, "nearest") if is_numeric(spec) else format(self.text, spec)

    def __float__(self) -> float:
        return float(format(self, ".30e"))

    def __str__(self) -> str:
        return self.text

    def __repr__(self) -> str:
        return f"Number({quoted(self.text)})"


NumberLike = Number | str | int | float | Fraction | Decimal


def _apply(node: tree.Node, operand: Real) -> Real:
    if operand.magnitude() > 2**_LARGEST_EXPONENT_BITS:
        raise OverflowError
    match node.operation:
        case "power":
            return operand ** node.numbers[0]
        case "log":
            return operand.ln()
        case "exp" if operand.magnitude() > _LARGEST_EXPONENT_BITS:
            raise OverflowError
        case "exp":
            return operand.exp()
    from tanhbound.graph.balls import constant_as_real  # Loads Arb, which most numbers never need.

    return constant_as_real(node)


class _Reals(Algebra[Real]):
    def weighted_sum(self, terms: Sequence[tuple[Fraction | int, Real]]) -> Real:
        return total(value if weight == 1 else value * weight for weight, value in terms)


_REALS = _Reals(real, lambda: PI, _apply)


def rational_number(value: Fraction) -> Number:
    return Number(exact_text(value), real(value), tree.number(value))


def _as_text(given: object, option: str) -> str:
    if isinstance(given, bool) or given is None or isinstance(given, list | tuple | dict | set):
        raise InputError(f"{option}: {quoted(given)} is not one number; give a value such as 2 or 1e-6")
    # A float stands for the decimal that Python shows, so 1e-6 is exactly a millionth.
    return exact_text(Fraction(given)) if isinstance(given, int | Fraction) else str(given)


def read_number(given: NumberLike, option: str) -> Number:
    return given if isinstance(given, Number) else _read_text(_as_text(given, option), option)


@lru_cache(maxsize=64)
def _read_text(text: str, option: str) -> Number:
    formula = read_formula(Source(option, text))
    refuse_lost_superscript(formula.source)
    try:
        for node, requirement, place in formula.conditions:
            if _REALS.evaluate(node, ()).compare(0) not in _SIGNS[requirement]:
                raise formula.source.error(place, f"this needs a value that is provably {requirement}")
        value = _REALS.evaluate(formula.root, ())
        sign = value.compare(0)
    except (OverflowError, IndeterminateError):
        raise InputError(f"{option}: {quoted(formula.text)} is out of range; {OUT_OF_RANGE}") from None
    if sign is None:
        raise InputError(f"{option}: {quoted(formula.text)} cannot be told from 0; simplify it")
    if sign and abs(value.magnitude()) > 3 * limits.DECIMAL_EXPONENT:
        size, edge = value * sign, power_of_ten(limits.DECIMAL_EXPONENT)
        if size.certainly_above(edge) or size.certainly_below(1 / edge):
            raise InputError(f"{option}: {quoted(formula.text)} is out of range; {OUT_OF_RANGE}")
    return Number(formula.text, value, formula.root)


def read_positive(given: NumberLike, option: str, example: str, *, or_zero: bool = False) -> Number:
    number = read_number(given, option)
    if number.value.compare(0) not in _SIGNS[NONNEGATIVE if or_zero else POSITIVE]:
        need = NONNEGATIVE if or_zero else POSITIVE
        raise InputError(f"{option}: {quoted(number.text)} is not {need}; give a value such as {example}")
    return number


def read_integer(given: NumberLike, option: str, least: int, most: int | None = None) -> int:
    if isinstance(given, bool) or not hasattr(given, "__index__"):
        exact = read_number(given, option).value.exact()
        value = int(exact) if exact is not None and exact.denominator == 1 else None
    else:
        value = operator.index(given)  # type: ignore[arg-type]
    if value is None or value < least or (most is not None and value > most):
        span = f"of at least {least}" if most is None else f"from {least} to {most:,}"
        shown = quoted(given) if value is None else "-" * (value < 0) + count_text(abs(value))
        raise InputError(f"{option}: {shown} is not allowed; give a whole number {span}")
    return value


def read_tolerance(given: NumberLike) -> Number:
    return read_positive(given, "--eps", "1e-6")


def read_seconds(given: NumberLike | None, default: int) -> float:
    return default if given is None else float(read_positive(given, "--timeout", str(default)).value)
