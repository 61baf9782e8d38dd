"""How the distance to an equation's solution is written."""

from __future__ import annotations

from tanhbound.arithmetic.printing import round_up
from tanhbound.problem.targets import UNIQUE, Target

_DISTANCE_DIGITS = 3


def solution_document(target: Target, digits: int) -> dict[str, object]:
    """Empty for any other target."""
    pinned = target.pinned
    return (
        {"solution": {"within": round_up(pinned.within, digits).json(), "holds_for": pinned.holds_for}}
        if pinned
        else {}
    )


def solution_facts(target: Target) -> list[tuple[str, str]]:
    if not target.pinned:
        return []
    within, scope = round_up(target.pinned.within, _DISTANCE_DIGITS), target.pinned.holds_for
    proviso = "" if scope == UNIQUE else ", if there is one"
    return [("Solution", f"pinned within {within} (counted). The bounds hold for {scope}{proviso}.")]
