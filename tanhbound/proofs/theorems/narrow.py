"""The narrow theorem of `docs/proofs/narrow.md`."""

from tanhbound.proofs.theorems.one_polynomial import PolynomialMethod
from tanhbound.theory.counts import narrow_width


class Narrow(PolynomialMethod):
    name = "narrow"
    source = "narrow theorem"

    def widths(self, cells: int, smoothness: int) -> tuple[int, ...]:
        return (narrow_width(self.problem.d, smoothness - 1) * self.problem.target.outputs,)
