"""B_s of a formula on a box: the least of its majorant, its series over balls, and Cauchy's estimate."""

from __future__ import annotations

import math
from collections.abc import Callable
from contextlib import suppress
from fractions import Fraction
from functools import cached_property, partial
from operator import itemgetter
from typing import NamedTuple

from flint import arb, ctx

from tanhbound import limits
from tanhbound.analysis.intervals import INTERVALS, UnboundedError
from tanhbound.analysis.lengths import as_length, kink_smoothness
from tanhbound.analysis.majorants import majorant
from tanhbound.analysis.moduli import ellipse_moduli, moduli, stadium
from tanhbound.analysis.ranges import Cell, centre, halves, intervals, kinks
from tanhbound.analysis.series import taylor_coefficients
from tanhbound.analysis.subdivision import Subdivision
from tanhbound.analysis.zero_sets import is_monomial, polynomial_degree
from tanhbound.arithmetic.balls import ball, precision
from tanhbound.graph import tree
from tanhbound.graph.derivatives import partials
from tanhbound.graph.primitives import PRIMITIVES
from tanhbound.graph.tree import Node
from tanhbound.theory.counts import multi_indices_up_to

# Orders are bounded in tiers of 2, 8, 32, 64, 128, … terms, so B_s does not depend on what was asked before.
_SHORT_TIERS = (2, 8, 32)
_LONGEST_SERIES = 64
# Budgets count nodes times terms.
_REFINING_BUDGET, _FINITE_BUDGET = 12_000, 400_000
_MAJORANT_BUDGET = 2**26
_MOST_SPLITS = 200
# In this many steps of every so many, a piece's bound is first compared with the bound at its centre.
_COMPARING_STEPS, _CYCLE = 2, 5


def _is_entire(node: Node) -> bool:
    if node.operation in PRIMITIVES and node.axes:
        return PRIMITIVES[node.operation].reach is None
    return not node.axes or node.operation in ("input", "sum", "product") or is_monomial(node)


class _Heir(NamedTuple):
    """`inherited` are the bounds of a piece that holds this one, if it had any."""

    cell: Cell
    inherited: list[arb] | None = None


def _bounds_on(on_cell: Callable[[Cell], list[arb]], piece: _Heir) -> list[arb] | None:
    try:
        bounds = on_cell(piece.cell)
    except UnboundedError:
        return piece.inherited
    return bounds if piece.inherited is None else list(map(min, bounds, piece.inherited))


def _close_enough(order: int) -> float:
    """The factor by which B_s may be too large. Widths depend on about its s-th root, so it may grow with s."""
    return 1 + (order + 1) ** 2 / 1000


class DerivativeBounds:
    """The root's kinks must be resolved. `smoothness` is its last bounded order, or None if it is analytic."""

    def __init__(self, root: Node, cell: Cell, bits: int) -> None:
        self.root, self.cell, self.bits = root, cell, bits
        self.smoothness = min(map(kink_smoothness, kinks(root)), default=None)
        self._has_lengths = any(map(as_length, kinks(root)))
        self.degree = polynomial_degree(root)
        nodes = tree.in_order(root)
        # A function of a function costs the square of the order. One of a linear form costs far less.
        compositions = sum(
            len(node.operands) == 1 and node.operation != "sum" and polynomial_degree(node.operands[0]) not in (0, 1)
            for node in nodes
        )
        self._longest_majorant = max(
            _LONGEST_SERIES, 1 << math.isqrt(_MAJORANT_BUDGET // (len(nodes) + 64 * compositions)).bit_length()
        )
        self._entire = all(map(_is_entire, nodes))
        self._tiers: dict[int, list[arb]] = {}

    @property
    def highest_order(self) -> int:
        """The last order that can be bounded in reasonable time."""
        affordable = limits.FORMULA_ORDER if self._analytic_in_one_variable else self._longest_majorant - 1
        return min(each for each in (limits.FORMULA_ORDER, affordable, self.smoothness) if each is not None)

    @property
    def patience(self) -> int:
        """The order up to which B_s/s! may still turn from rising to falling, as an entire function's does."""
        return self._longest_majorant - 1 if self._entire else 0

    def seminorm(self, order: int) -> arb:
        """An exact upper bound, which is infinite where none was found."""
        if self.degree is not None and order > self.degree:
            return arb(0)
        terms = next((tier for tier in _SHORT_TIERS if order < tier), 1 << order.bit_length())
        terms = min(terms, 1 + min(each for each in (terms, self.smoothness, self.degree) if each is not None))
        with precision(self.bits, terms):
            if terms not in self._tiers:
                self._tiers[terms] = self._tier()
            return (self._tiers[terms][order] * arb.fac_ui(order)).upper()

    def ellipses(self, quick: bool = False) -> dict[Fraction, arb]:
        if self.smoothness is not None or not self.root.axes:
            return {}
        with precision(self.bits):
            return ellipse_moduli(self.root, self.cell, quick)

    @property
    def _analytic_in_one_variable(self) -> bool:
        return len(self.root.axes) == 1 and self.smoothness is None

    @cached_property
    def _discs(self) -> list[tuple[arb, arb]]:
        low, high = self.cell[min(self.root.axes)]
        return [
            (ball(size) * (high - low) / 2, modulus) for size, modulus in moduli(self.root, self.cell, stadium).items()
        ]

    def _tier(self) -> list[arb]:
        """Bounds on B_s/s! for the first `ctx.cap` orders."""
        cauchy = self._analytic_in_one_variable and self.degree is None and ctx.cap > _SHORT_TIERS[0]
        bounds = [arb.pos_inf()] * ctx.cap
        if ctx.cap <= self._longest_majorant and (self._entire or not cauchy or ctx.cap <= _LONGEST_SERIES):
            bounds = self._by_subdivision(self._slopes if ctx.cap <= 2 else self._on_piece)
        for radius, modulus in self._discs if cauchy else ():
            for order in range(ctx.cap):
                bounds[order], modulus = min(bounds[order], modulus.upper()), modulus / radius
        return bounds

    def _slopes(self, piece: Cell) -> list[arb]:
        """Orders 0 and 1 with their signs kept, which a majorant would lose. But a length needs a majorant."""
        if not self._has_lengths:
            return self._signed_slopes(piece)
        bounds = majorant(self.root, piece)
        with suppress(UnboundedError):
            bounds = list(map(min, bounds, self._signed_slopes(piece)))
        return bounds

    def _signed_slopes(self, piece: Cell) -> list[arb]:
        found = partials(INTERVALS, self.root, intervals(piece), multi_indices_up_to(ctx.cap - 1, len(piece)))
        value, *slopes = (each.largest_size() for each in found.values())
        return [value, max(slopes)] if slopes else [value]

    def _on_piece(self, piece: Cell) -> list[arb]:
        bounds = majorant(self.root, piece)
        if self._analytic_in_one_variable and ctx.cap <= _LONGEST_SERIES:
            low, high = piece[min(self.root.axes)]
            with suppress(UnboundedError):
                series = taylor_coefficients(self.root, arb(low).union(arb(high)))
                bounds = [min(bound, term.abs_upper()) for bound, term in zip(bounds, series, strict=True)]
        return bounds

    def _by_subdivision(self, on_piece: Callable[[Cell], list[arb]]) -> list[arb]:
        """Splits the piece with the largest bound, until that is near the bound at the piece's own centre."""
        terms, axes = ctx.cap, self.root.axes
        cost = len(tree.in_order(self.root)) * max(terms, 8, len(axes)) * max(1, terms // 64)
        orders = [terms - 1, terms // 2 if terms > 2 else 0]
        pieces = Subdivision([_Heir(self.cell)], partial(_bounds_on, on_piece), [itemgetter(each) for each in orders])
        budget = _FINITE_BUDGET // cost
        while (piece := pieces.unsettled()) is not None:
            budget -= 1
            if budget < 0 or not axes:
                return [arb.pos_inf()] * terms
            pieces.split(map(_Heir, halves(piece.cell, self.cell, axes)))
        watched = list(orders)
        for step in range(min(_MOST_SPLITS, _REFINING_BUDGET * min(4, len(axes)) // cost)):
            order = watched[step % len(watched)]
            (worst, _), bounds = pieces.worst(orders.index(order))
            with suppress(UnboundedError):
                compares = step % _CYCLE < _COMPARING_STEPS
                if compares and bounds[order] <= on_piece(centre(worst))[order] * _close_enough(order):
                    watched.remove(order)
                    if not watched:
                        break
                    continue
                pieces.split(_Heir(half, bounds) for half in halves(worst, self.cell, axes))
        return [max(column) for column in zip(*pieces.findings(), strict=True)]
