"""One file for each method. A new one is a file here and a name in `METHODS`."""

from tanhbound.proofs.theorems.composed import Composed
from tanhbound.proofs.theorems.deep import Deep
from tanhbound.proofs.theorems.lipschitz import Lipschitz
from tanhbound.proofs.theorems.method import Method
from tanhbound.proofs.theorems.narrow import Narrow
from tanhbound.proofs.theorems.shallow import Shallow
from tanhbound.proofs.theorems.sobolev import Sobolev
from tanhbound.proofs.theorems.spline import Spline
from tanhbound.proofs.theorems.stacked import Stacked

__all__ = ["METHODS", "Composed", "Deep", "Lipschitz", "Narrow", "Shallow", "Sobolev", "Spline", "Stacked"]

METHODS: dict[str, type[Method]] = {
    method.name: method for method in (Deep, Sobolev, Lipschitz, Shallow, Narrow, Stacked, Composed, Spline)
}
