"""Has a search work on an expression, and completes what it leaves unbounded."""

from __future__ import annotations

import time
from contextlib import suppress
from fractions import Fraction

import numpy as np

from tanhbound.arithmetic.balls import exact_real, precision
from tanhbound.arithmetic.elementary import float_work
from tanhbound.arithmetic.real import ZERO, Real
from tanhbound.deadlines import OutOfTimeError, time_limit
from tanhbound.graph import tree
from tanhbound.proofs.errors.bounds import Bound
from tanhbound.proofs.errors.crude import crude_bounds
from tanhbound.proofs.errors.expression import Expression
from tanhbound.proofs.errors.norms import NormBounds
from tanhbound.proofs.numbers.points import resolved
from tanhbound.proofs.requests import GRACE_SECONDS, Figures, Request

# At a single point, a value is resolved to this many bits below 1, or this many below a tolerance.
_POINT_BITS, _BITS_BELOW_TOLERANCE = 101, 10


def _at_the_only_point(expression: Expression, request: Request) -> list[Bound]:
    bits = max(_POINT_BITS, _BITS_BELOW_TOLERANCE - request.tolerance.magnitude() if request.tolerance else 0)
    found = []
    for root in expression.roots:
        value = resolved(root, lambda: np.empty((1, 0), object), [()], expression.frame.bits, bits)[0, 0]
        with precision(expression.frame.bits):
            lower, upper = (
                (exact_real(value.abs_lower()), exact_real(value.abs_upper())) if value.is_finite() else (ZERO, None)
            )
        found.append(Bound(lower, upper, np.zeros(0), np.zeros(0)))
    return found


def _with_added(expression: Expression, size: Real) -> Real:
    """A bound on a whole component, from one on its root."""
    if not (added := expression.added):
        return size
    return (size + Fraction(added.norm("max")[1])) / (Fraction(added.least_size()) if expression.divides else 1)


def _add_crude_bounds(norms: NormBounds, found: list[Bound]) -> None:
    """Wherever the search found no upper bound."""
    expression, width = norms.expression, len(norms.expression.indices)
    for place, root in enumerate(expression.roots):
        own = slice(place * width, (place + 1) * width)
        if root is tree.ZERO and not expression.added:
            found[own] = [bound._replace(upper=ZERO) for bound in found[own]]
        elif any(bound.upper is None for bound in found[own]) and (
            crude := crude_bounds(root, expression.frame, expression.order)
        ):
            uppers = (
                _with_added(expression, exact_real(crude[sum(index)])) * norms.measure[1]
                for index in expression.indices
            )
            found[own] = [
                each.best_with(each._replace(upper=upper)) for each, upper in zip(found[own], uppers, strict=True)
            ]


def enclose(expression: Expression, request: Request, figures: Figures) -> list[Bound]:
    """Bounds on the norm of each component."""
    if not expression.dimension:
        return _at_the_only_point(expression, request)
    norms = NormBounds(expression, request.norm)
    with float_work():
        with suppress(OutOfTimeError), time_limit(request.deadline):
            request.searches.for_norms(norms, request, figures)
        cut_short = time.monotonic() > request.deadline
        found = [each._replace(cut_short=cut_short) for each in norms.bounds()]
    with suppress(OutOfTimeError), time_limit(max(request.deadline, time.monotonic()) + GRACE_SECONDS):
        _add_crude_bounds(norms, found)
    return found
