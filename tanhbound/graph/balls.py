"""Formulas in Arb's real balls."""

from __future__ import annotations

from fractions import Fraction

from flint import arb

from tanhbound.arithmetic import enclosures
from tanhbound.arithmetic.balls import ball, exact_real, precision
from tanhbound.arithmetic.in_arb import in_arb
from tanhbound.arithmetic.real import Real
from tanhbound.graph.evaluation import Algebra
from tanhbound.graph.tree import Node

_GUARD_BITS = 32


def _power(base: arb, exponent: Fraction) -> arb:
    if exponent.denominator > 1:
        return base ** ball(exponent)
    if base.contains(0) and exponent > 0:  # Arb's own power of such a ball is NaN.
        return arb(0, base.abs_upper() ** int(exponent))
    return base ** int(exponent)


def _apply(node: Node, value: arb) -> arb:
    if node.operation == "power":
        return _power(value, node.numbers[0])
    if node.operation == "jump":
        return arb.nan() if value.contains(0) else arb(0)
    if node.operation == "kink":
        exponent, left = node.numbers
        if value > 0 or value < 0:
            return _power(abs(value), exponent) * (1 if value > 0 else int(left))
        if exponent < 0:
            return arb.nan()
        return arb(0) if value.is_zero() and exponent else arb(0, _power(value.abs_upper(), exponent))
    result: arb = in_arb(node.operation)(value)
    return result


BALLS = Algebra(ball, arb.pi, _apply)


def constant_as_real(node: Node) -> Real:
    def enclose(bits: int) -> enclosures.Ends:
        with precision(bits + _GUARD_BITS):
            value = BALLS.evaluate(node, ())
            if not value.is_finite():
                raise enclosures.IndeterminateError("the constant cannot be enclosed")
            return exact_real(value.lower()).ends()[0], exact_real(value.upper()).ends()[1]

    return Real(enclose)
