"""Each primitive's values, from Arb. A special function is named by its family and its order, as in bessel_j:1/2."""

from __future__ import annotations

from collections.abc import Callable
from fractions import Fraction
from functools import cache
from operator import methodcaller
from typing import Any

from tanhbound.arithmetic.balls import rational

# Each takes the order as a ball of the operand's own kind, real or complex, and the operand.
_FAMILIES: dict[str, Callable[[Any, Any], Any]] = {
    "bessel_j": lambda order, u: u.bessel_j(order),
    "bessel_y": lambda order, u: u.bessel_y(order),
    "bessel_i": lambda order, u: u.bessel_i(order),
    "bessel_k": lambda order, u: u.bessel_k(order),
    "lambertw": lambda order, u: u.lambertw(),
    "erfinv": lambda order, u: u.erfinv(),
    # Its order counts derivatives.
    "lgamma": lambda order, u: (
        u.lgamma()
        if order == 0
        else u.digamma()
        if order == 1
        else (-1) ** int(order.real.fmpz()) * order.gamma() * order.zeta(u)
    ),
    # The spherical Bessel function of this order over that power of u.
    "sinc": lambda order, u: (
        u.sinc() if order == 0 else (-u * u / 4).hypgeom_0f1(order + 1.5, True) * u.pi().sqrt() / 2 ** (order + 1)
    ),
    # The derivatives of (exp u − 1)/u.
    "exprel": lambda order, u: u.hypgeom_1f1(order + 1, order + 2) / (order + 1),
}


@cache
def in_arb(name: str) -> Callable[[Any], Any]:
    """It takes a real ball, or a complex one."""
    family, _, order = name.partition(":")
    if not order:
        return methodcaller(name)
    exact = rational(Fraction(order))
    return lambda u: _FAMILIES[family](type(u)(exact), u)
