"""Moves a layout's blocks between layers to make its widest layer narrower."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from itertools import product
from typing import NamedTuple

from tanhbound.deadlines import check_time
from tanhbound.proofs.plans.identities import Part
from tanhbound.proofs.plans.kinds import Kind
from tanhbound.proofs.plans.layouts import Layout, Linear, rescheduled

# The terms of forms that one search may look at.
_WORK = 80_000
_RUNS = 4

Widths = Callable[[Part, Kind], tuple[int, ...]]
Score = tuple[int, int]
_Form = tuple[tuple[int, int], ...]


class _Slot(NamedTuple):
    """A block of this kind starts in this layer, or as soon after as its sources allow."""

    kind: Kind
    layer: int


class Schedule:
    """A layout with its sources numbered, so that it is quick to count. Blocks come first, and then the inputs."""

    def __init__(self, layout: Layout, widths: Widths) -> None:
        self._layout, self._widths = layout, widths
        self._parts = sorted(layout.units, key=lambda part: layout.units[part].layer)
        self._numbers: dict[Part | int, int] = {part: place for place, part in enumerate(self._parts)}
        self._forms = [[self._numbered(form) for form in layout.units[part].forms] for part in self._parts]
        self._output = self._numbered(layout.output)
        self._sources = [{source for form in forms for source, _ in form} for forms in self._forms]
        self._slots = [_Slot(layout.units[part].kind, layout.units[part].layer) for part in self._parts]

    def _numbered(self, form: Linear) -> _Form:
        numbers = self._numbers
        return tuple((numbers.setdefault(source, len(numbers)), weight.rank) for source, weight in form.terms.items())

    def _layers(self, slots: Sequence[_Slot]) -> tuple[list[int], list[int]]:
        """The first layer of each block, and the last of each source."""
        firsts, lasts = [], [0] * len(self._numbers)
        for place, (kind, layer) in enumerate(slots):
            first = max(layer, 1 + max([lasts[source] for source in self._sources[place]], default=0))
            firsts.append(first)
            lasts[place] = first + len(self._widths(self._parts[place], kind)) - 1
        return firsts, lasts

    def _score(self, slots: Sequence[_Slot], firsts: Sequence[int], lasts: Sequence[int]) -> Score:
        check_time()
        profile = [0] * max([1, *lasts])
        for part, slot, first in zip(self._parts, slots, firsts, strict=True):
            for layer, width in enumerate(self._widths(part, slot.kind), first - 1):
                profile[layer] += width
        for layer in range(1, len(profile) + 1):
            later = [form for first, forms in zip(firsts, self._forms, strict=True) if first > layer for form in forms]
            ready = {tuple([term for term in form if lasts[term[0]] < layer]) for form in (self._output, *later)}
            profile[layer - 1] += _carried(ready)
        return max(profile), sum(width * width for width in profile)

    def score(self) -> Score:
        """The widest layer, and then a measure of them all."""
        return self._score(self._slots, *self._layers(self._slots))

    def _runs(self) -> Iterator[range]:
        """The blocks that move together: long runs first, as a large layout cannot afford to move them one by one."""
        count = len(self._slots)
        for length in dict.fromkeys([count // _RUNS, count // _RUNS**2, 1]):
            for start in range(0, count, length) if length else ():
                yield range(start, min(count, start + length))

    def _moved(self, run: range, depth: int) -> Iterator[list[_Slot]]:
        polynomial = any(self._slots[place].kind.is_polynomial for place in run)
        for layer, kind in product(range(1, depth + 1), (Kind.NARROW, Kind.STACKED) if polynomial else (Kind.NARROW,)):
            slots = list(self._slots)
            for place in run:
                slots[place] = _Slot(kind if slots[place].kind.is_polynomial else slots[place].kind, layer)
            yield slots

    def improved(self, depth: int) -> tuple[Score, Layout]:
        """A few blocks move at a time, for as long as that helps."""
        terms = len(self._output) + sum(len(form) for forms in self._forms for form in forms)
        budget, best, before = _WORK, self.score(), None
        seen = set()
        while best != before and budget > 0:
            before = best
            for slots in (slots for run in self._runs() for slots in self._moved(run, depth)):
                firsts, lasts = self._layers(slots)
                state = tuple(firsts), tuple(lasts)
                budget -= terms
                if max(lasts) <= depth and state not in seen:
                    seen.add(state)
                    budget -= terms * depth
                    if (score := self._score(slots, firsts, lasts)) < best:
                        best, self._slots = score, slots
                if budget <= 0:
                    break
        placed = zip(self._parts, self._slots, self._layers(self._slots)[0], strict=True)
        return best, rescheduled(self._layout, {part: (slot.kind, first) for part, slot, first in placed})


def _carried(forms: set[_Form]) -> int:
    """About the neurons that carry these forms through a layer."""
    alone = {form[0][0] for form in forms if len(form) == 1}
    others = [form for form in forms if any(source not in alone for source, _ in form)]
    return min(len(alone) + len(others), len({source for form in forms for source, _ in form}))
