"""The methods by name. A new one is a file in `proofs/theorems` and a name here."""

from typing import TYPE_CHECKING

from tanhbound.proofs.theorems.composed import Composed, PlanChooser
from tanhbound.proofs.theorems.deep import Deep
from tanhbound.proofs.theorems.lipschitz import Lipschitz
from tanhbound.proofs.theorems.method import Method
from tanhbound.proofs.theorems.narrow import Narrow
from tanhbound.proofs.theorems.shallow import Shallow
from tanhbound.proofs.theorems.sobolev import Sobolev
from tanhbound.proofs.theorems.spline import Spline
from tanhbound.proofs.theorems.stable import Stable
from tanhbound.proofs.theorems.stacked import Stacked

if TYPE_CHECKING:
    from tanhbound.problem.formula import FormulaTarget
    from tanhbound.proofs.plans.boxes import Ranges
    from tanhbound.proofs.stable.sizer import DesignSearches


class PlannedComposed(Composed):
    def new_chooser(self, target: "FormulaTarget", ranges: "Ranges") -> PlanChooser:
        from tanhbound.search.plans.planner import Planner  # Loads NumPy, which a class never needs.

        return Planner(target, ranges, self.problem.k, self.depth)


class SearchedStable(Stable):
    def searches(self) -> "DesignSearches":
        from tanhbound.proofs.stable.sizer import DesignSearches  # These load NumPy too.
        from tanhbound.search.requests import searching
        from tanhbound.search.stable.designs import DesignSearch, leading_bases

        return DesignSearches(leading_bases, DesignSearch, searching())


METHODS: dict[str, type[Method]] = {
    method.name: method
    for method in (Deep, Sobolev, Lipschitz, Shallow, Narrow, Stacked, PlannedComposed, Spline, SearchedStable)
}
