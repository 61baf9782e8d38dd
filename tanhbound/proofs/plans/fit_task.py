"""What is to be fitted, and what has been found."""

from __future__ import annotations

import math
from typing import NamedTuple

from tanhbound.arithmetic.real import Real
from tanhbound.models.network import Network
from tanhbound.problem.formula import FormulaTarget
from tanhbound.problem.problem import Problem
from tanhbound.proofs.errors.assessment import Assessment
from tanhbound.proofs.errors.references import Reference


class Task(NamedTuple):
    """A dense chain of at most `depth` hidden layers is wanted. Its output i follows the reference's node i.

    `formulas` has a target for each output, if formulas give them.
    """

    problem: Problem
    reference: Reference
    tolerance: Real
    depth: int = 1
    dtype: str = "float64"
    activation: str = "tanh"
    max_weight: float | None = None
    seed: int = 0
    deadline: float = math.inf
    formulas: tuple[FormulaTarget, ...] = ()


class Found(NamedTuple):
    """`proof` says how the assessment was reached: by "certify", or "block by block"."""

    network: Network
    assessment: Assessment
    proof: str = "certify"

    @property
    def proved(self) -> bool:
        return self.assessment.verdict == "proved"
