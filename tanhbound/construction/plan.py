"""What every builder is given."""

from __future__ import annotations

from typing import NamedTuple

from flint import arb, fmpq

from tanhbound.arithmetic.balls import exact_real
from tanhbound.arithmetic.real import Real, largest
from tanhbound.construction.approximants import Approximants
from tanhbound.deadlines import check_deadline
from tanhbound.models.exact_maps import NotBuiltError as NotBuiltError
from tanhbound.models.network import Network
from tanhbound.problem.problem import Problem
from tanhbound.proofs.errors.certificate import formula_of
from tanhbound.proofs.theorems.method import Guarantee, Method


class Plan(NamedTuple):
    """`caution` divides every allowance: it is raised when a network fails its certificate."""

    method: Method
    guarantee: Guarantee
    deadline: float
    caution: int = 1

    @property
    def problem(self) -> Problem:
        return self.method.problem

    @property
    def degree(self) -> int:
        return self.guarantee.s - 1

    def approximants(self) -> Approximants:
        return Approximants(formula_of(self.problem), self.problem.k)

    @property
    def stretch(self) -> fmpq:
        """The most that a derivative gains from [−1, 1]^d to the box."""
        return 1 / min(self.approximants().halves)

    @property
    def theorem_slack(self) -> Real:
        """The part of the bound that δ leaves for imitating polynomials."""
        return self.guarantee.error_bound * self.guarantee.delta / (1 + self.guarantee.delta)

    @property
    def polynomial_bits(self) -> int:
        """Enough for a polynomial whose coefficients cancel to far below the slack."""
        stretched = self.problem.k * (self.stretch.height_bits() + 2 * self.guarantee.s.bit_length())
        size = max(0, (self.problem.target.seminorm(0) or self.theorem_slack).magnitude())
        return (
            formula_of(self.problem).bits + 3 * self.degree + stretched + max(0, size - self.theorem_slack.magnitude())
        )

    def slack(self, sampled_error: arb) -> Real:
        """What a network may add to a polynomial's error. The polynomial is usually well within its bound."""
        unused = self.guarantee.error_bound - exact_real(sampled_error.abs_upper()) * 11 / 10
        return largest([unused, self.theorem_slack]) / self.caution

    def check_time(self) -> None:
        check_deadline(self.deadline)


class Built(NamedTuple):
    """A network, with a bound on its error where the builder has proved one for these very weights.

    `proof` names that way of proving. If `certify_first`, it is used only where `certify` does not succeed.
    """

    network: Network
    proved_error: Real | None = None
    proof: str = "error budget"
    certify_first: bool = False
