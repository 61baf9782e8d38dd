"""Proved error bounds, architecture sizes and certificates for tanh networks.

Each command is a function here. They load on first use, so the calculator starts quickly.
"""

from importlib import import_module
from typing import TYPE_CHECKING

from tanhbound.arithmetic.turns import turn
from tanhbound.errors import InputError, NotApplicableError
from tanhbound.version import __version__

if TYPE_CHECKING:
    from tanhbound.api.building import build as _build
    from tanhbound.api.catalogue import constants as _constants
    from tanhbound.api.certifying import certify as _certify
    from tanhbound.api.entry import entry
    from tanhbound.api.fitting import fit as _fit
    from tanhbound.api.loading import load_network as load_network
    from tanhbound.api.pipelines import check as _check
    from tanhbound.api.pipelines import sweep as _sweep
    from tanhbound.api.pipelines import sweep_from as _sweep_from
    from tanhbound.api.reproducing import reproduce as _reproduce
    from tanhbound.api.sizing import bound as _bound
    from tanhbound.api.sizing import size as _size
    from tanhbound.arithmetic.real import Real as Real
    from tanhbound.models.network import Network as Network
    from tanhbound.models.storage import save_network as save_network

    size = entry(_size)
    bound = entry(_bound)
    constants = entry(_constants)
    sweep = entry(_sweep)
    sweep_from = entry(_sweep_from)
    check = entry(_check)
    certify = entry(_certify)
    build = entry(_build)
    fit = entry(_fit)
    reproduce = entry(_reproduce)

_HOMES = {
    "size": "api.sizing",
    "bound": "api.sizing",
    "constants": "api.catalogue",
    "sweep": "api.pipelines",
    "sweep_from": "api.pipelines",
    "check": "api.pipelines",
    "certify": "api.certifying",
    "build": "api.building",
    "fit": "api.fitting",
    "reproduce": "api.reproducing",
    "Real": "arithmetic.real",
    "Network": "models.network",
    "load_network": "api.loading",
    "save_network": "models.storage",
}
__all__ = ["InputError", "NotApplicableError", "__version__"]
__all__ += list(_HOMES)

if not TYPE_CHECKING:

    def __getattr__(name: str) -> object:
        if name not in _HOMES:
            raise AttributeError(f"module 'tanhbound' has no attribute {name!r}")
        with turn():  # Some modules use Arb as they load, and a call that has the turn may be loading them too.
            found = getattr(import_module(f"tanhbound.{_HOMES[name]}"), name)
            if _HOMES[name].startswith("api.") and name != "load_network":
                found = import_module("tanhbound.api.entry").entry(found)
            return globals().setdefault(name, found)

    def __dir__() -> list[str]:
        return __all__
