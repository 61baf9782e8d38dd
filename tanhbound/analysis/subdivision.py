"""The bookkeeping of every search that splits a box one piece at a time."""

from __future__ import annotations

import heapq
from collections.abc import Callable, Iterable, Sequence
from itertools import count
from typing import Generic, TypeVar

from flint import arb

Piece = TypeVar("Piece")
Finding = TypeVar("Finding")


class Subdivision(Generic[Piece, Finding]):
    """Pieces that cover the first ones, with what `examine` finds on each. None means that it found nothing.

    A piece leaves only by `split`, so what holds of all the `findings` holds on the whole. Each measure gives an
    exact number, by which `worst` ranks findings. Among equals the oldest is first, unless `newest_first`.
    """

    def __init__(
        self,
        pieces: Iterable[Piece],
        examine: Callable[[Piece], Finding | None],
        measures: Sequence[Callable[[Finding], arb]] = (),
        newest_first: bool = False,
    ) -> None:
        self._examine, self._measures = examine, measures
        self._serials = count(0, -1 if newest_first else 1)
        self._waiting = {next(self._serials): piece for piece in pieces}
        self._settled: dict[int, tuple[Piece, Finding]] = {}
        self._heaps: list[list[tuple[arb, int]]] = [[] for _ in measures]
        self._offered: int | None = None

    def unsettled(self) -> Piece | None:
        """A piece on which nothing is found, if there is one. The newest is tried first, to meet a pole quickly."""
        while self._waiting:
            # It keeps waiting until it is settled, as time may run out on its examination.
            serial, piece = next(reversed(self._waiting.items()))
            finding = self._examine(piece)
            if finding is None:
                self._offered = serial
                return piece
            del self._waiting[serial]
            self._settled[serial] = piece, finding
            for heap, measure in zip(self._heaps, self._measures, strict=True):
                heapq.heappush(heap, (measure(finding).neg(exact=True), serial))
        return None

    def _settle(self) -> None:
        if self.unsettled() is not None:
            raise ValueError("a piece has no finding")

    def worst(self, measure: int = 0) -> tuple[Piece, Finding]:
        """The piece whose finding is largest by the measure at this place."""
        self._settle()
        heap = self._heaps[measure]
        while heap[0][1] not in self._settled:
            heapq.heappop(heap)
        self._offered = heap[0][1]
        return self._settled[self._offered]

    def split(self, parts: Iterable[Piece]) -> None:
        """Replaces the piece that `unsettled` or `worst` has just given. The parts must cover all of it that counts."""
        if self._offered is None:
            raise ValueError("no piece was chosen")
        del (self._waiting if self._offered in self._waiting else self._settled)[self._offered]
        self._offered = None
        self._waiting.update((next(self._serials), part) for part in parts)

    def findings(self) -> list[Finding]:
        """One for each piece."""
        self._settle()
        return [finding for _, finding in self._settled.values()]
