"""The methods by name. A new one is a file in `proofs/theorems` and a name here."""

from tanhbound.proofs.theorems.composed import Composed
from tanhbound.proofs.theorems.deep import Deep
from tanhbound.proofs.theorems.lipschitz import Lipschitz
from tanhbound.proofs.theorems.method import Method
from tanhbound.proofs.theorems.narrow import Narrow
from tanhbound.proofs.theorems.shallow import Shallow
from tanhbound.proofs.theorems.sobolev import Sobolev
from tanhbound.proofs.theorems.spline import Spline
from tanhbound.proofs.theorems.stacked import Stacked

METHODS: dict[str, type[Method]] = {
    method.name: method for method in (Deep, Sobolev, Lipschitz, Shallow, Narrow, Stacked, Composed, Spline)
}
