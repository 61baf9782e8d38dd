"""How the distance to an equation's solution is written."""

from __future__ import annotations

from tanhbound.arithmetic.printing import round_up
from tanhbound.arithmetic.real import Real

_DISTANCE_DIGITS = 3
_SCOPE = "every classical solution"


def solution_document(within: Real, digits: int) -> dict[str, object]:
    return {"within": round_up(within, digits).json(), "holds_for": _SCOPE}


def solution_fact(within: Real) -> tuple[str, str]:
    return (
        "Solution",
        f"pinned within {round_up(within, _DISTANCE_DIGITS)} (counted). The bounds hold for {_SCOPE}, if there is one.",
    )
