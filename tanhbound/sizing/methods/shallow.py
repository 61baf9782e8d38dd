"""Corollary 5.5's network of one hidden layer: one Taylor polynomial for the whole box."""

from tanhbound.sizing.one_layer import OneLayerMethod, Route
from tanhbound.theory.monomials import polynomial_width


class Shallow(OneLayerMethod):
    name = "shallow"
    source = "Corollary 5.5, (130)"

    def widths(self, cells: int, smoothness: int) -> tuple[int, ...]:
        return (polynomial_width(smoothness - 1, self.problem.d),)

    def _routes(self) -> list[Route]:
        return [self.taylor_route()]
