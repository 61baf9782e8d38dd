"""Carries the blocks' errors to the output. `docs/proofs/composed.md` derives the bound.

A majorant of u is a series whose coefficient of t^j is at least max_{|α|=j} |D^α u|/j! on the cell.
Nothing here asks what a block is made of, so the bound holds for any networks that stand in for the blocks.
"""

from __future__ import annotations

import math
from collections.abc import Mapping, Sequence
from contextlib import suppress
from functools import lru_cache
from typing import NamedTuple

from flint import arb, arb_series

from tanhbound.analysis.extremes import sample_places
from tanhbound.analysis.intervals import UnboundedError
from tanhbound.analysis.majorants import majorant
from tanhbound.analysis.ranges import Cell, halves
from tanhbound.analysis.seminorms import DerivativeBounds
from tanhbound.analysis.series import taylor_coefficients
from tanhbound.analysis.zero_sets import polynomial_degree
from tanhbound.arithmetic.balls import precision, series_terms
from tanhbound.graph.balls import BALLS
from tanhbound.graph.tree import Node
from tanhbound.proofs.plans.blueprint import Block, Blueprint, LinearForm, centred, unit_cell
from tanhbound.proofs.plans.kinds import Kind
from tanhbound.proofs.plans.sums import CACHED_NODES
from tanhbound.theory.polynomials import chebyshev_peak

_CHECKED_POINTS = 2
_EXPANDED_DEGREE = 32
_SUBDIVIDED_AXES, _HALVINGS = 2, 4


class Outcome(NamedTuple):
    """`strain` is the largest share of its margin by which a form errs. If it is at most 1, `error` is proved."""

    error: arb
    strain: arb

    @property
    def bound(self) -> arb:
        """On the W^{k,∞} error of the output. It is infinite where nothing is proved."""
        return self.error if self.strain <= 1 and self.error.is_finite() else arb.pos_inf()


@lru_cache(CACHED_NODES)
def _majorant(root: Node, cell: Cell, order: int, bits: int, quick: bool) -> list[arb]:
    """Its coefficients up to this order. They are infinite where no bound is known."""
    bounds = DerivativeBounds(root, cell, bits)
    if bounds.highest_order < order:
        return [arb.pos_inf()] * (order + 1)
    pieces = [cell]
    for _ in range(_HALVINGS if root.axes and not quick else 0):
        pieces = [half for piece in pieces for half in halves(piece, cell, root.axes)]
    with precision(bits, order + 1):
        with suppress(UnboundedError):
            return [max(column) for column in zip(*(majorant(root, piece) for piece in pieces), strict=True)]
        return [bounds.seminorm(each) / math.factorial(each) for each in range(order + 1)]


@lru_cache(CACHED_NODES)
def _is_plain(value: Node) -> bool:
    """Whether subdividing the cell would gain too little for its cost."""
    return len(value.axes) > _SUBDIVIDED_AXES or polynomial_degree(value) == 1


def _polynomial_majorant(root: Node, degree: int, order: int, bits: int) -> list[arb]:
    """On [−1, 1], from its Chebyshev coefficients, as 2ⁿyⁿ = Σ_j C(n, j) T_|n−2j|(y)."""
    with precision(bits, degree + 1):
        series = [arb(0)] * (degree + 1)
        for power, term in enumerate(taylor_coefficients(root, arb(0))):
            for lower in range(power + 1):
                series[abs(power - 2 * lower)] += term * math.comb(power, lower) / 2**power
        return [
            sum((abs(term) * chebyshev_peak(own, each) for own, term in enumerate(series)), arb(0)).upper()
            / math.factorial(each)
            for each in range(order + 1)
        ]


@lru_cache(CACHED_NODES)
def _function_majorant(function: Node, box: Cell, order: int, bits: int, quick: bool) -> list[arb]:
    """Of the centred function."""
    if len(box) == 1 and (degree := polynomial_degree(function)) and degree <= _EXPANDED_DEGREE:
        return _polynomial_majorant(centred(function, box), degree, order, bits)
    return _majorant(centred(function, box), unit_cell(len(box)), order, bits, quick)


@lru_cache(CACHED_NODES)
def _size(constant: Node, bits: int) -> arb:
    with precision(bits):
        return BALLS.evaluate(constant, ()).abs_upper()


def _upper(value: arb) -> arb:
    return value.abs_upper() if value.is_finite() else arb.pos_inf()


def _composed(outer: Sequence[arb], inner: arb_series) -> arb_series:
    """By Horner's rule, which keeps an infinite coefficient from being dropped."""
    result = arb_series([])
    for coefficient in reversed(outer):
        result = result * inner + coefficient
    return result


class _Pass:
    """One walk from the inputs to the output. `errors` holds a majorant for each source that errs."""

    def __init__(self, blueprint: Blueprint, coefficient_error: arb) -> None:
        self.blueprint, self.coefficient_error = blueprint, coefficient_error
        self.errors: dict[int, arb_series] = {}
        self.strain = arb(0)
        # Majorants of the sources as they are computed. Only a coefficient's error needs them.
        self._sizes = [arb_series([max(-low, high), 1]) for low, high in blueprint.cell]

    def form_error(self, form: LinearForm) -> arb_series | None:
        """None stands for zero."""
        bits = self.blueprint.bits
        parts = [self.errors[source] * _size(weight, bits) for source, weight in form.terms if source in self.errors]
        if not self.coefficient_error.is_zero():
            parts.append(
                sum((self._sizes[source] for source, _ in form.terms), arb_series([1])) * self.coefficient_error
            )
        return sum(parts[1:], parts[0]) if parts else None

    def _true_motion(self, block: Block) -> arb_series:
        """Majorises Σ_i |D^α y_i| for α ≠ 0. Only the forms that depend on an axis have a derivative along it."""
        cell, order, bits = self.blueprint[:3]
        if order == 0:
            return arb_series([])
        rows = [_majorant(form.value, cell, order, bits, _is_plain(form.value)) for form in block.forms]
        groups = {
            tuple(place for place, form in enumerate(block.forms) if axis in form.value.axes)
            for axis in range(len(cell))
        }
        radii = block.radii
        largest = (
            max(_upper(sum((rows[place][each] / radii[place] for place in group), arb(0))) for group in groups)
            for each in range(1, order + 1)
        )
        return arb_series([0, *largest])

    def _drift(self, block: Block) -> arb_series | None:
        """Majorises the sum of the errors of the y_i, and notes how much of its margin each form uses."""
        drift = None
        for form, (low, high), (first, last) in zip(block.forms, block.ranges, block.box, strict=True):
            if (error := self.form_error(form)) is not None:
                self.strain = max(self.strain, _upper(series_terms(error)[0] / min(low - first, last - high)))
                scaled = error * arb(2 / (last - first))
                drift = scaled if drift is None else drift + scaled
        return drift

    def through(self, source: int, block: Block, own_error: arb | None) -> None:
        drift = self._drift(block)
        if drift is None and own_error is None:
            return
        if block.kind is Kind.CARRY and own_error is None and self.coefficient_error.is_zero():
            assert drift is not None
            self.errors[source] = drift * arb(block.radii[0])
            return
        order, bits = self.blueprint.order, self.blueprint.bits
        motion, error = self._true_motion(block), arb_series([])
        if drift is not None:
            motion += arb_series([0, *series_terms(drift)[1:]])
            outer = _function_majorant(block.function, block.box, order + 1, bits, not block.kind.is_polynomial)
            slopes = [each * term for each, term in enumerate(outer)][1:]
            error += _composed(slopes, motion) * drift
        if own_error is not None:
            error += _composed([own_error / math.factorial(each) for each in range(order + 1)], motion)
        self.errors[source] = error
        if not self.coefficient_error.is_zero():
            self._sizes.append(_composed(outer, motion) + error)


def propagated(blueprint: Blueprint, block_errors: Mapping[int, arb], coefficient_error: arb | None = None) -> Outcome:
    """What errors in the blocks make of the output.

    `block_errors[i]` bounds, on [−1, 1]^q and with derivatives up to the blueprint's order, how far what stands in for
    block i is from its `centred` function. A block that is left out is exact. Each coefficient and constant of each
    form may be off by `coefficient_error`.
    """
    with precision(blueprint.bits, blueprint.order + 1):
        walk = _Pass(blueprint, arb(0) if coefficient_error is None else coefficient_error)
        for place, block in enumerate(blueprint.blocks):
            walk.through(len(blueprint.cell) + place, block, block_errors.get(place))
        error = walk.form_error(blueprint.output)
        terms = [] if error is None else series_terms(error)
        sizes = (_upper(term * math.factorial(order)) for order, term in enumerate(terms))
        return Outcome(max(sizes, default=arb(0)), walk.strain)


def check_identities(blueprint: Blueprint) -> None:
    """A second line of defence: at a few points, every form must be able to equal the value that it claims."""
    with precision(blueprint.bits):
        for place in sample_places(blueprint.cell)[-_CHECKED_POINTS:]:
            point = list(map(arb, place))
            sources = list(point)
            for block in blueprint.blocks:
                forms = [_checked_value(form, sources, point) for form in block.forms]
                sources.append(BALLS.evaluate(block.function, forms))
            _checked_value(blueprint.output, sources, point)


def _checked_value(form: LinearForm, sources: Sequence[arb], point: Sequence[arb]) -> arb:
    terms = (BALLS.evaluate(weight, ()) * sources[source] for source, weight in form.terms)
    value = sum(terms, BALLS.evaluate(form.constant, ()))
    if not (value - BALLS.evaluate(form.value, point)).contains(0):
        raise AssertionError("a plan does not compute its formula")
    return value


# So small an error passes through the blocks linearly.
_PROBE = arb((1, -2000))


class Influence(NamedTuple):
    """A small error e in one block makes the output err by about e·sensitivity, and uses e·strain of a margin."""

    sensitivity: arb
    strain: arb


def influence(blueprint: Blueprint, place: int | None) -> Influence:
    """Of the block at this place, or with None, of the same error in every coefficient."""
    outcome = propagated(blueprint, {}, _PROBE) if place is None else propagated(blueprint, {place: _PROBE})
    return Influence(outcome.error / _PROBE, outcome.strain / _PROBE)
