"""A target given by a formula, whose derivative bounds the program proves itself."""

from __future__ import annotations

import math
from collections.abc import Collection, Iterator, Sequence
from contextlib import suppress
from fractions import Fraction
from functools import cached_property as cached_in_turn
from functools import lru_cache
from itertools import count, takewhile
from operator import itemgetter
from typing import TYPE_CHECKING

from flint import arb

from tanhbound import limits
from tanhbound.analysis import extremes, norms, ranges
from tanhbound.analysis.intervals import INTERVALS, UnboundedError
from tanhbound.analysis.lengths import kink_smoothness
from tanhbound.analysis.majorants import majorant
from tanhbound.analysis.ranges import Cell
from tanhbound.analysis.seminorms import DerivativeBounds
from tanhbound.arithmetic.balls import ball, exact_real, fraction, magnitude, precision, rational
from tanhbound.arithmetic.decimals import exact_text
from tanhbound.arithmetic.real import Real
from tanhbound.errors import InputError
from tanhbound.graph import tree
from tanhbound.graph.primitives import NONZERO
from tanhbound.graph.tree import Node
from tanhbound.problem.box import Axis, Box, fraction_above
from tanhbound.problem.norms import MAY_VANISH, Norm
from tanhbound.problem.problem import Problem
from tanhbound.problem.reading.formulas import OUT_OF_RANGE, Formula
from tanhbound.problem.reading.numbers import rational_number
from tanhbound.problem.reading.tokens import Source
from tanhbound.problem.targets import Constant, ListedTarget, Stretch, Target

if TYPE_CHECKING:
    from tanhbound.polynomials.series import ChebyshevSeries

_WORKING_BITS = 128
_RANGE_BITS = math.ceil(limits.DECIMAL_EXPONENT * math.log2(10))
_PLACE_DIGITS = 6
_PART_TEXT = "a part of the formula"
# The ends of a range are found to one part in this many of its width.
_RANGE_PARTS = 10_000
# A sum of at least this many terms is also sized by its largest ones, in this many ways, each with a quarter more.
_LONG_SUM, _HEADS_TRIED, _HEAD_GROWTH = 16, 2, 1.25


def cell_of(axes: Sequence[Axis]) -> Cell:
    return tuple((rational(low), rational(high)) for low, high in map(Axis.outer_span, axes))


def holds_on(box: Box, node: Node, requirement: str) -> bool:
    """Whether a formula in the free inputs is proved to meet a requirement of `primitives`."""
    with precision(bits_for(box)):
        return ranges.find_doubt(node, requirement, cell_of(box.axes), ranges.DOMAIN_BUDGET, box.cut) is None


def bits_for(box: Box) -> int:
    farthest = max((end.value.magnitude() for axis in box.axes for end in (axis.low, axis.high)), default=0)
    return _WORKING_BITS + max(0, farthest) + max(0, -box.shortest.magnitude())


class FormulaTarget(ListedTarget):
    """`root` equals the formula on the box, is proved to be defined there, and is analytic but for its kinks.

    A `quick` target spends less on its ellipses. That costs its own series a few more nodes, and no sharpness.
    """

    def __init__(self, formula: Formula, box: Box, support: Sequence[Axis], quick: bool = False) -> None:
        self._support, self._quick = tuple(support), quick
        self.formula, self.box, self.cell = formula, box, cell_of(box.axes)
        self.bits = bits_for(box)
        with precision(self.bits):
            self._check_defined()
            try:
                self.root = ranges.resolve_kinks(formula.root, self.cell, region=box.cut)
            except OverflowError:
                raise InputError(f"{formula.source.option}: its numbers grow too large; {OUT_OF_RANGE}") from None
            if support and (cell := ranges.find_nonzero(self.root, self.cell, cell_of(support))):
                raise InputError(
                    f"--support: the formula is not proved to vanish at {self._place(cell, range(box.dimension))}, "
                    "outside the support; widen the support, or drop it"
                )
        self._bounds = DerivativeBounds(self.root, self.cell, self.bits)
        self.smoothness, self.patience = self._bounds.smoothness, self._bounds.patience
        self.finite_smoothness = self.smoothness is not None
        self.orders = range(self._bounds.highest_order + 1)
        self.fields = {"class": "formula", "f": formula.text}
        if self.smoothness is not None:
            self.fields = {**self.fields, "smoothness": self.smoothness}
        self._seminorms: dict[int, Real | None] = {}
        self._sorted_terms: dict[int, list[tuple[arb, tree.Node]]] = {}
        self._heads: dict[tree.Node, FormulaTarget] = {}
        self.has_series = self.smoothness is None and bool(self.root.axes)
        self._ladders: dict[int, tuple[list[ChebyshevSeries], Iterator[ChebyshevSeries]]] = {}

    def __reduce__(self) -> tuple[type[FormulaTarget], tuple[object, ...]]:
        """What has been proved is proved again when it is needed, as Arb's balls do not pickle."""
        return FormulaTarget, (self.formula, self.box, self._support, self._quick)

    @property
    def label(self) -> str:
        return f"f = {self.formula.text}"

    @cached_in_turn
    def text(self) -> str:  # type: ignore[override]
        if self.smoothness is None:
            return self.label
        inner = min(ranges.kinks(self.root), key=kink_smoothness).operands[0]
        with precision(self.bits):
            doubt = ranges.find_doubt(inner, NONZERO, self.cell)
        place = f" near {self._place(doubt.cell, inner.axes)}" if doubt else ""
        if any(not node.numbers[0] for node in ranges.kinks(self.root)):
            return f"{self.label}, which may jump{place}"
        if self.smoothness == 0:
            return f"{self.label}, not Lipschitz as far as can be proved: a root's slope is unbounded{place}"
        kind = "Lipschitz" if self.smoothness == 1 else f"with {self.smoothness} bounded derivatives"
        return f"{self.label}, {kind}, and not smoother{place}"

    def _place(self, cell: Cell, axes: Collection[int]) -> str:
        def coordinate(axis: int) -> str:
            low, high = self.cell[axis]
            places = _PLACE_DIGITS - math.floor(math.log10(fraction(high - low)))
            return exact_text(round(fraction(ranges.centre(cell)[axis][0]), places))

        return ", ".join(f"{self.box.axes[axis].name} = {coordinate(axis)}" for axis in sorted(axes)) or "every point"

    def _check_defined(self) -> None:
        for node, requirement, place in dict.fromkeys(self.formula.conditions):
            if doubt := ranges.find_doubt(node, requirement, self.cell, ranges.DOMAIN_BUDGET, self.box.cut):
                fault = "has a pole" if requirement == NONZERO else "is undefined"
                where = self._place(doubt.cell, node.axes)
                found = f"{fault} at {where}"
                if doubt.outcome == ranges.GAVE_UP or (doubt.outcome != ranges.FAILS and requirement != NONZERO):
                    found = f"cannot be proved to be defined near {where}"
                message = f"the formula {found}: this needs a value that is {requirement}; change it or the domain"
                raise self.formula.source.error(place, message)
        with suppress(UnboundedError):
            for value in INTERVALS.values(self.formula.root, ranges.intervals(self.cell)).values():
                if (
                    not (arb(value.low).is_finite() and arb(value.high).is_finite())
                    or magnitude(value.largest_size()) > _RANGE_BITS
                ):
                    raise InputError(
                        f"{self.formula.source.option}: part of the formula may exceed 1e{limits.DECIMAL_EXPONENT} "
                        "on the domain; rescale it"
                    )

    def seminorm(self, order: int) -> Real | None:
        if order not in self._seminorms:
            bound = self._bounds.seminorm(order) if order in self.orders else arb.pos_inf()
            # Outside this range a search would need integers too long to hold. A larger bound is still one.
            most = _RANGE_BITS * (order + 2)
            usable = bound.is_finite() and magnitude(bound) <= most
            self._seminorms[order] = (
                exact_real(bound if not usable or magnitude(bound) > -most else arb((1, -most))) if usable else None
            )
        return self._seminorms[order]

    def vanishing_order(self, order: int) -> int | None:
        degree = self._bounds.degree
        return max(degree, order) + 1 if degree is not None and degree < self.orders[-1] else None

    def stretches(self, order: int, radius: Real) -> Iterator[Stretch]:
        last = self.vanishing_order(order) or self.orders[-1]
        return takewhile(lambda stretch: stretch[0] <= last, super().stretches(order, radius))

    def _find_moduli(self, quick: bool) -> dict[Fraction, arb]:
        floor = arb((1, -2 * _RANGE_BITS))
        return {rho: max(modulus, floor) for rho, modulus in self._bounds.ellipses(quick).items()}

    @cached_in_turn
    def _moduli(self) -> dict[Fraction, arb]:
        return self._find_moduli(self._quick)

    @cached_in_turn
    def _series_moduli(self) -> dict[Fraction, arb]:
        """In one variable, more nodes cost less than sharper ellipses do."""
        return self._moduli if self._quick or len(self.root.axes) > 1 else self._find_moduli(quick=True)

    @cached_in_turn
    def _ellipses(self) -> list[tuple[Fraction, Real]]:
        return [(rho, exact_real(modulus)) for rho, modulus in self._moduli.items()]

    def ellipses(self) -> Sequence[tuple[Fraction, Real]]:
        return self._ellipses

    def series_ladder(self, order: int, effort: int = 1) -> Iterator[ChebyshevSeries]:
        """Ever closer series, up to `effort` times the work that sizing spends on one."""
        if not self._series_moduli:
            return iter(())
        from tanhbound.analysis.interpolation import Interpolator  # Loads NumPy, which the paper's methods never need.

        return Interpolator(self.root, self.cell, order, self._series_moduli, self.bits).ladder(effort)

    def chebyshev_series(self, order: int) -> Iterator[ChebyshevSeries]:
        if order not in self._ladders:
            self._ladders[order] = [], self.series_ladder(order)
        known, finer = self._ladders[order]
        for place in count():
            if place == len(known):
                if (series := next(finer, None)) is None:
                    return
                known.append(series)
            yield known[place]

    @cached_in_turn
    def _sampled_spread(self) -> Real:
        """At most half the width of the formula's range."""
        with precision(self.bits):
            values = extremes.sampled_values(self.root, self.cell) or [arb(0)]
            spread = max(value.lower() for value in values) - min(value.upper() for value in values)
            return exact_real(max(arb(0), (spread / 2).lower()))

    @cached_in_turn
    def _level(self) -> Constant | None:
        with precision(self.bits):
            gap = ball(self._sampled_spread) / _RANGE_PARTS
            top, depth = (extremes.highest(tree.scaled(sign, self.root), self.cell, gap).bound for sign in (1, -1))
            if not (top.is_finite() and depth.is_finite()):
                return None
            # Outside this range the middle would be too long a fraction. A larger bound is still one.
            floor = arb((1, -2 * _RANGE_BITS))
            middle = ((top - depth) / 2).mid()
            middle = middle if middle.abs_upper() > floor else arb(0)
            error = max((top - middle).upper(), (depth + middle).upper(), floor)
        return Constant(exact_real(error), fraction(middle.fmpq()))

    def level(self, box: Box, limit: Real | None) -> Constant | None:
        # A constant formula is a polynomial, for which each theorem is as close as is asked.
        hopeless = not self.root.axes or (limit and self._sampled_spread.certainly_above(limit))
        return None if hopeless else self._level

    def _terms_by_size(self, order: int) -> list[tuple[arb, tree.Node]]:
        """Each term of the sum, the largest first, with a bound on its derivatives up to this order."""
        terms = [tree.scaled(weight, term) for weight, term in tree.terms_of(self.root) if weight]
        sizes = [arb.pos_inf()] * len(terms)
        with precision(self.bits, order + 1):
            for place, term in enumerate(terms):
                with suppress(UnboundedError):
                    bounds = [(each * arb.fac_ui(own)).upper() for own, each in enumerate(majorant(term, self.cell))]
                    sizes[place] = max(bounds) if all(each.is_finite() for each in bounds) else sizes[place]
        return sorted(zip(sizes, terms, strict=True), key=itemgetter(0), reverse=True)

    def heads(self, order: int, tolerance: Real) -> Iterator[tuple[Target, Real]]:
        if (
            self.root.operation != "sum"
            or len(self.root.operands) < _LONG_SUM
            or self._support
            or self.finite_smoothness
        ):
            return
        if order not in self._sorted_terms:
            self._sorted_terms[order] = self._terms_by_size(order)
        terms, kept, tried = self._sorted_terms[order], 1, 0
        while 2 * kept <= len(terms) and tried < _HEADS_TRIED:
            with precision(self.bits):
                rest = sum((size for size, _ in terms[kept:]), arb((1, -2 * _RANGE_BITS))).upper()
            if rest.is_finite() and exact_real(rest).certainly_below(tolerance):
                root = tree.combination((1, term) for _, term in terms[:kept])
                if root not in self._heads:
                    head = Formula(self.formula.source, f"the largest {kept} terms", root, ())
                    self._heads[root] = FormulaTarget(head, self.box, ())
                tried += 1
                yield self._heads[root], exact_real(rest)
            kept = math.ceil(kept * _HEAD_GROWTH)

    def least_norm(self, norm: Norm, order: int) -> Real:
        # Values outside the box must not count, so its ends are rounded inward.
        inner = tuple(
            (rational(fraction_above(axis.low.value)), rational(-fraction_above(-axis.high.value)))
            for axis in self.box.axes
        )
        order = order if self.smoothness is None else min(order, self.smoothness)
        with precision(self.bits):
            if norm == "max":
                least = norms.least_largest_size(self.root, inner, order)
            else:
                volume = math.prod(high - low for low, high in inner)
                least = (norms.least_mean_square(self.root, inner, order) * volume).nonnegative_part().sqrt().lower()
            if not least > arb((1, -_RANGE_BITS)):
                raise InputError(f"--relative: the norm of {self.label} is not proved to be above zero; drop it")
        return exact_real(least)

    def least_size(self) -> Real:
        with precision(self.bits):
            if not ranges.find_doubt(self.root, NONZERO, self.cell, ranges.DOMAIN_BUDGET):
                values = extremes.sampled_values(self.root, self.cell)
                gap = min((value.abs_lower() for value in values), default=arb(0)) / _RANGE_PARTS
                for sign in (1, -1):
                    least = -extremes.highest(tree.scaled(sign, self.root), self.cell, gap).bound
                    if least > arb((1, -_RANGE_BITS)):
                        return exact_real(least.lower())
        raise InputError(MAY_VANISH)


@lru_cache(maxsize=256)
def problem_of(root: tree.Node, cell: Cell, order: int) -> Problem:
    """A graph in the inputs x1, x2, … as a quick target. The caller has proved that it is defined on the cell."""
    ends = ([rational_number(fraction(end)) for end in span] for span in cell)
    box = Box(Axis(f"x{place}", low, high) for place, (low, high) in enumerate(ends, 1))
    formula = Formula(Source("--f", _PART_TEXT), _PART_TEXT, root, ())
    return Problem(FormulaTarget(formula, box, (), quick=True), box, order)
