"""One file for each method. A new one is a file here and a name in `METHODS`."""

from tanhbound.sizing.method import Method
from tanhbound.sizing.methods.composed import Composed
from tanhbound.sizing.methods.deep import Deep
from tanhbound.sizing.methods.lipschitz import Lipschitz
from tanhbound.sizing.methods.narrow import Narrow
from tanhbound.sizing.methods.shallow import Shallow
from tanhbound.sizing.methods.sobolev import Sobolev
from tanhbound.sizing.methods.spline import Spline
from tanhbound.sizing.methods.stacked import Stacked

__all__ = ["METHODS", "Composed", "Deep", "Lipschitz", "Narrow", "Shallow", "Sobolev", "Spline", "Stacked"]

METHODS: dict[str, type[Method]] = {
    method.name: method for method in (Deep, Sobolev, Lipschitz, Shallow, Narrow, Stacked, Composed, Spline)
}
