"""Shares a tolerance among the products and the axes of a design."""

from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from tanhbound.arithmetic.arrays import Array, Floats
from tanhbound.arithmetic.integers import first_true
from tanhbound.graph.primitives import accuracy
from tanhbound.problem.problem import Problem
from tanhbound.proofs.rounding.arithmetic import Arithmetic
from tanhbound.proofs.stable.designs import Design
from tanhbound.proofs.stable.products import multipliers
from tanhbound.proofs.stable.separated import Separated
from tanhbound.search.stable.layers import LayerSearch, Loads
from tanhbound.theory.localised import Span

# The shares of the tolerance that are tried for the error of multiplying.
_PRODUCT_SHARES = (0.06, 0.3)
_LONGEST_STEP = 0.25
# Of a formula's products, only the largest are looked at.
_MOST_PRODUCTS = 400
# This many more products than the fewest are tried, as each leaves more of the tolerance to the first layer.
_SPARE_PRODUCTS = (0, 1, 3, 9, 27)


def leading_bases(coefficients: Floats) -> tuple[list[Floats], Array]:
    """For each axis but the last, the singular vectors along it; and those of their products that matter most."""
    bases, core = [], coefficients
    for axis in range(coefficients.ndim - 1):
        lines = np.moveaxis(coefficients, axis, 0).reshape(coefficients.shape[axis], -1)
        bases.append(np.linalg.svd(lines, full_matrices=False)[0].T if len(lines) > 1 else np.ones((1, 1)))
        core = np.moveaxis(np.tensordot(bases[-1], core, (1, axis)), 0, axis)
    sizes = np.abs(core).sum(axis=-1)
    terms = np.array(list(np.ndindex(sizes.shape)), int).reshape(sizes.size, sizes.ndim)
    order = np.argsort(-sizes.ravel(), kind="stable")[:_MOST_PRODUCTS]
    return bases, terms[order[: max(1, np.count_nonzero(sizes > sizes.max() * 1e-17))]]


class Proposal(NamedTuple):
    """A design, and a guess at its error."""

    error: float
    design: Design


class DesignSearch:
    def __init__(self, problem: Problem, separated: Separated, dtype: str, cap: float) -> None:
        self._separated, self._cap, self._unit = separated, cap, Arithmetic.of(dtype).unit
        self._in_tanh = accuracy("tanh", dtype).absolute
        alike: dict[tuple[Span, bytes], LayerSearch] = {}
        self._axes = [
            alike.setdefault(
                (axis.outer_span(), basis.tobytes()), LayerSearch(basis, axis.outer_span(), problem.k, dtype, cap)
            )
            for axis, basis in zip(problem.box.axes, separated.bases, strict=True)
        ]
        self._counts, self._sizes = separated.is_active.sum(axis=1), separated.sizes.prod(axis=1)

    def _steps(self, kept: int, allowed: float) -> tuple[Floats, float]:
        """For each product, a step at which they all err by about so much; and their error with its rounding."""
        counts, sizes = self._counts[:kept], self._sizes[:kept]
        _, slopes, bends = multipliers(counts)
        units = (self._in_tanh + (2.0**counts).sum() / 2 + 8) * self._unit / slopes
        shortest = np.maximum(
            (units * counts / 4 / bends) ** (1 / (4 + counts)),
            (1.01 * sizes / 2.0**counts / slopes / self._cap) ** (1 / counts),
        )
        steps = np.maximum(
            np.minimum((allowed * sizes**0.3 / (sizes**0.3).sum() / sizes / bends) ** 0.25, _LONGEST_STEP), shortest
        )
        return steps, float(sizes @ (bends * steps**4 + units / steps**counts))

    def _loads(self, axis: int, steps: Floats) -> Loads:
        separated, kept = self._separated, len(steps)
        rows = separated.per_factor(axis, np.eye(len(separated.bases[axis])))[:kept] / separated.sizes[:kept, [axis]]
        counts, sizes = self._counts[:kept], self._sizes[:kept]
        centres, slopes, _ = multipliers(counts)
        # The neurons of a product round their sums apart. Each has about this many terms.
        terms = (
            counts * np.count_nonzero(sizes @ rows @ abs(separated.bases[axis]) > self._unit**0.6 * sizes.sum()) / 2 + 4
        )
        noise = sizes * terms * self._unit / (1 + centres**2 / 2) / steps ** (counts - 1) / slopes
        return Loads(sizes @ rows, noise @ rows, rows * steps[:, None])

    def _with_products(self, kept: int, share: float, allowed: float, room: int) -> Proposal | None:
        steps, error = self._steps(kept, share * allowed)
        error += self._separated.dropped(kept)
        fits = []
        for axis, search in enumerate(self._axes):
            left = len(self._axes) - axis
            if (
                error >= allowed
                or room < left
                or not (fit := search.narrowest((allowed - error) / left, self._loads(axis, steps), room - left + 1))
            ):
                return None
            fits.append(fit.layer)
            error, room = error + fit.cost, room - len(fit.layer.weights)
        return Proposal(error, Design(tuple(fits), steps[:, None] / self._separated.sizes[:kept]))

    def narrowest(self, allowed: float, rooms: Sequence[int]) -> Proposal | None:
        """Within these hidden widths."""
        separated = self._separated
        if len(self._axes) == 1:
            loads = Loads(separated.bounds[0], 0 * separated.bounds[0], separated.bounds)
            fit = self._axes[0].narrowest(allowed - separated.cut, loads, rooms[0]) if allowed > separated.cut else None
            return fit and Proposal(fit.cost + separated.cut, Design((fit.layer,), np.zeros((0, 1))))
        second_widths, found = np.cumsum(2**self._counts), list[Proposal]()
        most = int(np.searchsorted(second_widths, rooms[1], "right"))
        fewest = first_true(lambda kept: separated.dropped(kept) < allowed, 1, max(1, most))
        for kept in sorted({min(fewest + spare, most) for spare in _SPARE_PRODUCTS} if fewest <= most else ()):
            if found and second_widths[kept - 1] >= min(max(each.design.widths(separated)) for each in found):
                break
            found += filter(None, (self._with_products(kept, share, allowed, rooms[0]) for share in _PRODUCT_SHARES))
        return min(found, key=lambda each: sorted(each.design.widths(separated), reverse=True), default=None)
