"""Bounds on a run's rounding, on each piece of the box."""

from __future__ import annotations

import numpy as np

from tanhbound.arithmetic.arrays import Array
from tanhbound.proofs.numbers.cover import Cover
from tanhbound.proofs.numbers.discs import Bend
from tanhbound.proofs.numbers.pieces import Pieces
from tanhbound.proofs.rounding.residuals import ResidualRun
from tanhbound.proofs.rounding.running import Run


class RoundingCover(Cover):
    def __init__(self, run: Run | ResidualRun) -> None:
        super().__init__(Pieces.whole(run.frame.dimension), run.columns, run.frame)
        self.run = run

    def tighten(self, places: Array, blocks: int) -> list[Bend]:
        found, bends = self.run.moved(self.pieces.take(places), blocks)
        self.highs[places] = np.minimum(self.highs[places], found)
        return bends
