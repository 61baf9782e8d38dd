"""Theorem 5.1 with the Bramble–Hilbert constant (77). `deep` always beats it, but people cite it."""

from tanhbound.problem.problem import Problem
from tanhbound.proofs.theorems.deep import Deep
from tanhbound.theory import theorem


class Sobolev(Deep):
    name = "sobolev"
    source = "Theorem 5.1, (77)"
    threshold = staticmethod(theorem.sobolev_threshold)
    unit_constant = staticmethod(theorem.sobolev_constant)

    @classmethod
    def shown_by_default(cls, problem: Problem) -> bool:
        return problem.target.finite_smoothness
