"""Integrates u′ = f(t, u) by Taylor steps in Arb, which proves that the solution exists, and encloses it."""

from __future__ import annotations

import operator
from collections.abc import Sequence
from fractions import Fraction
from itertools import accumulate
from typing import NamedTuple

import numpy as np
from flint import arb, arb_mat, arb_poly, arb_series, ctx

from tanhbound.analysis.intervals import UnboundedError
from tanhbound.analysis.series import SERIES
from tanhbound.arithmetic.arrays import array, matrix
from tanhbound.arithmetic.balls import ball, precision
from tanhbound.errors import NoBoundError
from tanhbound.graph import tree
from tanhbound.graph.balls import BALLS
from tanhbound.graph.primitives import NONZERO
from tanhbound.graph.tree import Node
from tanhbound.proofs.solutions.monotonicity import slope_along

# A step is at least 2 to this power of the interval.
_FINEST_EXPONENT = -44
MOST_STEPS, _SETTLED_STEPS = 6_000, 100
# A solution that has grown this many times, as its steps shrank away, is said to blow up.
_HUGE = 1e4
_ROUGH_BITS = 64


class Field(NamedTuple):
    """The slope of each entry of the state, as a node in t and then the state. It is defined where `needs` hold."""

    slopes: tuple[Node, ...]
    needs: tuple[tuple[Node, str], ...]


class TaylorStep(NamedTuple):
    """From the share `start` of the way along the interval, for the share `length`.

    With s from 0 to 1 along it, each entry of the state has these Taylor coefficients in s. The last holds the
    coefficient of that order at every point of the step, so it serves in Lagrange's remainder.
    """

    start: Fraction
    length: Fraction
    terms: list[list[arb]]


class StoppedError(NoBoundError):
    """The march ended early, after these `steps`. More bits may help if it `lost_accuracy`."""

    def __init__(self, reason: str, steps: list[TaylorStep], lost_accuracy: bool) -> None:
        super().__init__(reason)
        self.steps, self.lost_accuracy = steps, lost_accuracy


class BlowUpError(StoppedError):
    pass


def _crawls(steps: Sequence[TaylorStep]) -> bool:
    """Whether they have settled at a length that would need far too many."""
    lengths = [each.length for each in steps[-_SETTLED_STEPS:]]
    return len(lengths) == _SETTLED_STEPS and max(lengths) < min(8 * min(lengths), Fraction(1, 4 * MOST_STEPS))


def _taylor(slopes: Sequence[Node], time: arb, state: Sequence[arb], count: int) -> list[list[arb]]:
    """The first `count` coefficients in t, at every point of these balls. Each round of Picard's gains one."""
    series = [arb_series([each], prec=1) for each in state]
    for known in range(1, count):
        with precision(ctx.prec, known + 1):
            inputs = [arb_series([time, 1], prec=known), *series]
            found = SERIES.evaluate_all(slopes, inputs)
            series = [
                arb_series(each.coeffs()[:known], prec=known).integral() + first
                for each, first in zip(found, state, strict=True)
            ]
    terms = [[*each.coeffs(), *[arb(0)] * count][:count] for each in series]
    if not all(term.is_finite() for each in terms for term in each):
        raise UnboundedError
    return terms


def _scaled(terms: Sequence[arb], length: arb) -> list[arb]:
    return list(map(operator.mul, terms, accumulate([length] * (len(terms) - 1), operator.mul, initial=arb(1))))


def _reach(terms: Sequence[arb]) -> arb:
    """Holds Σ terms[k] s^k for all s in [0, 1]."""
    low = sum((min(each.lower(), arb(0)) for each in terms[1:]), terms[0])
    return low.union(sum((max(each.upper(), arb(0)) for each in terms[1:]), terms[0]))


def _with_variations(field: Field) -> list[Node]:
    """The slopes of the state, and then of its derivatives with respect to the first state, row by row."""
    size = len(field.slopes)
    jacobian = [[slope_along(slope, 1 + entry) for entry in range(size)] for slope in field.slopes]
    return [
        *field.slopes,
        *(
            tree.combination(
                (1, each * tree.variable(1 + size + inner * size + column)) for inner, each in enumerate(row)
            )
            for row in jacobian
            for column in range(size)
        ),
    ]


class Integration:
    """It works at Arb's current precision, and keeps about half of it.

    The state is `middle` + `basis`·r, with r in the balls `spread`. Turning the basis with the flow, as Lohner does,
    keeps those from growing faster than the true error.
    """

    def __init__(self, field: Field, start: arb, span: arb, state: Sequence[arb]) -> None:
        self._field, self._varied, self._start, self._span = field, _with_variations(field), start, span
        self._size, self._count = len(state), ctx.prec // 4
        self._accuracy = arb((1, -ctx.prec * 5 // 9))
        self._middle = [each.mid() for each in state]
        self._basis = self._identity = arb_mat(np.eye(self._size, dtype=int).tolist())
        self._spread = arb_mat([[each - each.mid()] for each in state])

    @property
    def state(self) -> list[arb]:
        return list(map(operator.add, self._middle, (self._basis * self._spread).entries()))

    def _last_terms(self, terms: list[list[arb]], time: arb, length: arb, allowed: arb) -> list[arb] | None:
        """If the solution is proved to stay in a box for the whole step, its next coefficients over that box."""
        reaches = [_reach(each) for each in terms]
        box, times = [each + arb(0, 2 * allowed + each.rad() / 2**20) for each in reaches], time.union(time + length)
        try:
            for node, requirement in self._field.needs:
                value = BALLS.evaluate(node, [times, *box])
                if not (value > 0 or (requirement == NONZERO and value < 0)):
                    return None
            with precision(max(_ROUGH_BITS, ctx.prec // 2)):
                found = _taylor(self._field.slopes, times, box, self._count + 1)
        except UnboundedError:
            return None
        last = [each[-1] * length**self._count for each in found]
        stays = all(
            outer.contains_interior(inner + each.union(arb(0)))
            for outer, inner, each in zip(box, reaches, last, strict=True)
        )
        return last if stays else None

    def _move(self, time: arb, length: arb, variations: list[list[arb]], last: list[arb]) -> None:
        """By the mean value theorem for the Taylor polynomial, as a function of the first state."""
        terms = _taylor(self._field.slopes, time, self._middle, self._count)
        ends = [arb_poly(each)(length) + rest for each, rest in zip(terms, last, strict=True)]
        flow = arb_mat(self._size, self._size, [arb_poly(each)(length) for each in variations]) * self._basis
        turned, radii = array(flow).astype(float), np.array([float(each.rad()) for each in self._spread.entries()])
        order = np.argsort(-np.linalg.norm(turned, axis=0) * radii, kind="stable")
        self._basis = matrix(np.linalg.qr(np.nan_to_num(turned[:, order], posinf=0, neginf=0))[0])
        self._middle, inverse = [each.mid() for each in ends], self._basis.inv()
        self._spread = inverse * flow * self._spread + inverse * arb_mat([[each - each.mid()] for each in ends])

    def _step(self, start: Fraction, length: Fraction) -> TaylorStep | None:
        """The longest that is accurate, up to this length."""
        time, state = self._start + self._span * ball(start), self.state
        try:
            found = _taylor(self._varied, time, [*state, *self._identity.entries()], self._count)
        except UnboundedError:
            return None
        allowed = self._accuracy * max(
            each[0].abs_upper() + (each[1] * self._span * ball(length)).abs_upper() for each in found[: self._size]
        )
        allowed = max(allowed, self._accuracy**4).upper()
        while length.denominator.bit_length() <= -_FINEST_EXPONENT:
            step = self._span * ball(length)
            if all(abs(each[-1].mid() * step ** (self._count - 1)) < allowed for each in found[: self._size]):
                terms = [_scaled(each, step) for each in found[: self._size]]
                if last := self._last_terms(terms, time, step, allowed):
                    self._move(time, step, found[self._size :], last)
                    return TaylorStep(start, length, [[*own, rest] for own, rest in zip(terms, last, strict=True)])
            length /= 2
        return None

    def _stopped(self, steps: list[TaylorStep], first_size: float) -> StoppedError:
        reached = steps[-1].start + steps[-1].length if steps else Fraction(0)
        time, state = f"{float(self._start + self._span * ball(reached)):.6g}", self.state
        size, blur = max(abs(float(each)) for each in state), max(float(each.rad()) for each in state)
        if not blur < max(size, first_size) / 2**10:
            return StoppedError(f"the solution is too sensitive to be followed past {time}", steps, True)
        is_slow = len(steps) == MOST_STEPS or _crawls(steps)
        if size > _HUGE * first_size and not is_slow:
            return BlowUpError(
                f"the solution seems to blow up at {time}, up to which it is proved to exist", steps, False
            )
        cause = "it is too stiff or too long" if is_slow else "the equation is not smooth there"
        return StoppedError(f"the solution could not be followed past {time}, as {cause}", steps, False)

    def run(self) -> list[TaylorStep]:
        """Across the whole interval, in dyadic steps. It may raise `StoppedError`."""
        steps, reached, length = list[TaylorStep](), Fraction(0), Fraction(1)
        first_size = max(abs(float(each)) for each in self._middle) or 1
        while reached < 1:
            may_grow = reached % (2 * length) == 0 and length < 1
            if (
                len(steps) == MOST_STEPS
                or _crawls(steps)
                or not (step := self._step(reached, 2 * length if may_grow else length))
            ):
                raise self._stopped(steps, first_size)
            steps.append(step)
            reached, length = reached + step.length, step.length
        return steps
