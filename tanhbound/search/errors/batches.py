"""The pieces that one round of a search works on, and what it learns about each."""

from __future__ import annotations

from enum import IntEnum
from typing import NamedTuple

import numpy as np

from tanhbound.arithmetic.arrays import Array, Floats
from tanhbound.proofs.numbers.pieces import Pieces


class Stage(IntEnum):
    """What a piece gets next."""

    ROUGH = 0  # A quick interpolant, which settles most pieces.
    FINE = 1  # An accurate one.
    PRECISE = 2  # One in Arb.
    SPLIT = 3
    STUCK = 4  # Nothing, as floats cannot halve it.


class Notes:
    """For each piece of a round: its next stage, and what the walks say about which way to split it."""

    def __init__(self, pieces: Pieces) -> None:
        count = len(pieces.half)
        self.next_stages: Array = np.full(count, Stage.SPLIT)
        self.influence: Floats = np.zeros(pieces.half.shape)
        self.smooth: Array = np.zeros(count, bool)


class Workload(NamedTuple):
    """Some of a round's pieces, with their `places` in the cover and their `rows` in the round's notes."""

    places: Array
    pieces: Pieces
    stages: Array
    rows: Array
    notes: Notes

    @classmethod
    def of(cls, places: Array, pieces: Pieces, stages: Array) -> Workload:
        return cls(places, pieces, stages, np.arange(len(places)), Notes(pieces))

    @property
    def size(self) -> int:
        return len(self.places)

    def take(self, chosen: Array | slice) -> Workload:
        return Workload(
            self.places[chosen], self.pieces.take(chosen), self.stages[chosen], self.rows[chosen], self.notes
        )

    def send_to(self, stages: Stage | Array) -> None:
        self.notes.next_stages[self.rows] = stages
