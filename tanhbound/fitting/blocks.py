"""Shares a tolerance among a blueprint's blocks, and fits a network of one hidden layer to each."""

from __future__ import annotations

import math
from fractions import Fraction
from typing import NamedTuple

import numpy as np

from tanhbound.arithmetic.balls import precision
from tanhbound.arithmetic.real import real
from tanhbound.deadlines import Progress
from tanhbound.errors import InputError
from tanhbound.fitting.allowance import LARGEST_VALUE
from tanhbound.fitting.search import NetworkSearch
from tanhbound.fitting.trainer import LARGEST_SUM, Surroundings
from tanhbound.graph.balls import BALLS
from tanhbound.graph.tree import Node
from tanhbound.models.network import Network
from tanhbound.proofs.errors.assessment import Assessment
from tanhbound.proofs.errors.references import Reference
from tanhbound.proofs.plans.block_errors import block_problem
from tanhbound.proofs.plans.blockwise import CertifiedBlock, certified_block
from tanhbound.proofs.plans.blueprint import Block, Blueprint
from tanhbound.proofs.plans.fit_task import Task
from tanhbound.proofs.plans.propagation import influence
from tanhbound.search.requests import searching

# A block that needs more neurons than this is given up.
WIDEST_BLOCK = 60
# The share of each form's margin that the blocks may use.
_STRAIN = 0.8
# Output weights that add up to (relative error/unit)^(2/3), over this, leave the next block room for the same.
_ROOM_FOR_READERS = 30


class NoBlockError(Exception):
    """A block could not be fitted. The message says why."""


class Demand(NamedTuple):
    """The blocks together may err by `error` at the output. A `caution` above 1 asks for smaller weights.

    If they are not to be `proved`, they need only seem to, and forms may leave their margins.
    """

    error: float
    proved: bool
    caution: float = 1


class Fitted(NamedTuple):
    """A tanh network of a block's y. It is `certified` if it was to be proved."""

    network: Network
    certified: CertifiedBlock | None


class BlockFitter:
    def __init__(self, task: Task, blueprint: Blueprint, demand: Demand, progress: Progress | None) -> None:
        self._task, self._blueprint, self._demand, self._progress = task, blueprint, demand, progress
        self._unit = float(np.finfo(task.dtype).eps) / 2
        self._fitted: dict[int, Fitted] = {}

    def _allowed(self, place: int) -> float:
        sensitivity, strain = map(float, influence(self._blueprint, place))
        load = max(sensitivity / self._demand.error, strain / _STRAIN if self._demand.proved else 0)
        if not load < math.inf:
            raise NoBlockError("the slopes of a block could not be bounded")
        return 1 / (len(self._blueprint.blocks) * load) if load else self._demand.error

    def _size_and_terms(self, source: int) -> tuple[float, int]:
        """Of the sum that gives an input, or the output of a block that is fitted."""
        if source < len(cell := self._blueprint.cell):
            return float(max(map(abs, cell[source]))), 1
        outer = self._fitted[source - len(cell)].network.layers[-1]
        return float(np.abs(outer.weight).sum() + abs(outer.bias[0])), outer.weight.size

    def _noise(self, block: Block) -> float:
        """About the rounding in its y, once the blocks are joined."""
        sizes, terms = [0.0], 2
        for form, radius in zip(block.forms, block.radii, strict=True):
            size = 0.0
            for source, weight in form.terms:
                own_size, own_terms = self._size_and_terms(source)
                size += abs(float(BALLS.evaluate(weight, ()))) * own_size
                terms += own_terms
            sizes.append(size / float(radius))
        return self._unit * terms * max(sizes)

    def _fit(self, block: Block, allowed: float, noise: float) -> Fitted:
        problem, task = block_problem(block.function, block.box, self._blueprint.order), self._task
        tolerance = real(Fraction(allowed))
        reference = Reference(problem.target, (0,), (block.centred,))

        request, judged = searching(task.deadline)._replace(tolerance=tolerance), list[CertifiedBlock]()

        def judge(network: Network) -> Assessment:
            judged.append(certified_block(block, self._blueprint.order, network, request))
            certificate = judged[-1].certificate
            return Assessment(certificate, None, False, certificate.verdict(tolerance))

        own = Task(problem, reference, tolerance, dtype=task.dtype, seed=task.seed, deadline=task.deadline)
        is_read = block.layer < len(self._blueprint.widths)
        size = max(allowed, float(problem.target.seminorm(0) or 1))
        largest_sum = (allowed / size / self._unit) ** (2 / 3) / _ROOM_FOR_READERS if is_read else LARGEST_SUM
        surroundings = Surroundings(noise, min(LARGEST_SUM, largest_sum) / self._demand.caution)
        try:
            search = NetworkSearch(own, judge if self._demand.proved else None, surroundings)
        except InputError:
            raise NoBlockError("the values of one of its blocks overflow") from None
        if search.allowance.least_rounding() < allowed and search.allowance.size < LARGEST_VALUE[task.dtype]:
            search.grow(WIDEST_BLOCK)
        if search.best is None:
            raise NoBlockError(f"one of its blocks could not be fitted to {allowed:.0e} in {task.dtype}")
        certified = next((each for each in judged if search.found and each.network is search.found.network), None)
        return Fitted(search.network(search.best), certified)

    def fitted(self) -> list[Fitted]:
        """For each block. Those of a layer that have the same function on their boxes are fitted once."""
        blocks = self._blueprint.blocks
        alike: dict[tuple[int, int, Node], list[int]] = {}
        for place, block in enumerate(blocks):
            alike.setdefault((block.layer, len(block.forms), block.centred), []).append(place)
        for places in sorted(alike.values(), key=lambda each: blocks[each[0]].layer):
            if self._progress:
                self._progress(len(self._fitted) / len(blocks), f"block {len(self._fitted) + 1} of {len(blocks)}")
            with precision(self._blueprint.bits):
                allowed = min(map(self._allowed, places))
                noise = max(self._noise(blocks[place]) for place in places)
            self._fitted |= dict.fromkeys(places, self._fit(blocks[places[0]], allowed, noise))
        return [self._fitted[place] for place in range(len(blocks))]
