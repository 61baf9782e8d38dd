"""Reads `--norm`, `--k`, `--relative` and `--pointwise`, which together say how an error is measured."""

from __future__ import annotations

import re
import unicodedata
from collections.abc import Mapping
from typing import Any, Literal, NamedTuple

from tanhbound import limits
from tanhbound.errors import InputError, quoted
from tanhbound.problem.reading.numbers import read_integer

Norm = Literal["max", "L2"]
_NAMES: dict[str, Norm] = {"l2": "L2", **dict.fromkeys(("max", "sup", "inf", "linf", "l∞"), "max")}


MAY_VANISH = (
    "--pointwise: the target is not proved to stay away from zero on the domain; narrow the --domain, or use "
    "--relative, which divides by the target's largest size"
)


class Measure(NamedTuple):
    """W^{k,∞} or, if `norm` is "L2", H^k.

    A `relative` error is divided by the same norm of the target or, if it is `pointwise`, by its size at each point.
    """

    k: int
    norm: Norm
    relative: bool
    pointwise: bool


def read_flag(given: object, option: str) -> bool:
    if given is not None and not isinstance(given, bool):
        raise InputError(f"{option}: {quoted(given)} is not true or false; give one of the two, with no quotes")
    return bool(given)


def _read_norm(given: object) -> tuple[Norm, int | None]:
    """The kind of norm, and the order if the name states one."""
    name = re.sub(r"[\s^_]", "", unicodedata.normalize("NFKC", str(given)).lower())
    if name in _NAMES:
        return _NAMES[name], None
    if not re.fullmatch(r"h[0-9]{1,9}", name):
        raise InputError(f"--norm: {quoted(given)} is not a norm; give max, L2, or one of H1, H2, …")
    if int(name[1:]) > limits.DERIVATIVE_ORDER:
        raise InputError(f"--norm: {quoted(given)} is past the limit of H{limits.DERIVATIVE_ORDER}")
    return "L2", int(name[1:])


def read_measure(options: Mapping[str, Any], default_k: int = 0) -> Measure:
    k, norm = options.get("k"), options.get("norm")
    kind, stated = _read_norm("max" if norm is None else norm)
    if k is None:
        k = default_k if stated is None else stated
    order = read_integer(k, "--k", 0, limits.DERIVATIVE_ORDER)
    if stated not in (None, order):
        raise InputError(f"--norm: H{stated} measures derivatives up to order {stated}, but --k is {order}; drop --k")
    relative, pointwise = (read_flag(options.get(name), f"--{name}") for name in ("relative", "pointwise"))
    if pointwise and (order or kind != "max"):
        raise InputError("--pointwise: it is for the largest error in values; drop --k and --norm, or use --relative")
    return Measure(order, kind, relative or pointwise, pointwise)
