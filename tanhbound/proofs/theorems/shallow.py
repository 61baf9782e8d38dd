"""Corollary 5.5's network of one hidden layer: one Taylor polynomial for the whole box."""

from functools import cached_property

from tanhbound.proofs.theorems.one_polynomial import PolynomialMethod
from tanhbound.proofs.theorems.polynomial_errors import PolynomialErrors, TaylorErrors
from tanhbound.theory.monomials import polynomial_width


class Shallow(PolynomialMethod):
    name = "shallow"
    source = "Corollary 5.5, (130)"

    def widths(self, cells: int, smoothness: int) -> tuple[int, ...]:
        return (polynomial_width(smoothness - 1, self.problem.d),)

    @cached_property
    def errors(self) -> PolynomialErrors:
        return TaylorErrors(self.problem, self._small_seminorm)
