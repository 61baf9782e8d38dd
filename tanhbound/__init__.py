"""Proved error bounds, architecture sizes and certificates for tanh networks.

Each command is a function here. They load on first use, so the calculator starts quickly.
"""

from importlib import import_module
from typing import TYPE_CHECKING

from tanhbound.errors import InputError, NotApplicableError
from tanhbound.version import __version__

if TYPE_CHECKING:
    from tanhbound.api.building import build as build
    from tanhbound.api.catalogue import constants as constants
    from tanhbound.api.certifying import certify as certify
    from tanhbound.api.fitting import fit as fit
    from tanhbound.api.pipelines import check as check
    from tanhbound.api.pipelines import sweep as sweep
    from tanhbound.api.pipelines import sweep_from as sweep_from
    from tanhbound.api.reproducing import reproduce as reproduce
    from tanhbound.api.sizing import bound as bound
    from tanhbound.api.sizing import size as size
    from tanhbound.arithmetic.real import Real as Real
    from tanhbound.networks.network import Network as Network
    from tanhbound.networks.storage import load_network as load_network
    from tanhbound.networks.storage import save_network as save_network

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
    "Network": "networks.network",
    "load_network": "networks.storage",
    "save_network": "networks.storage",
}
__all__ = ["InputError", "NotApplicableError", "__version__"]
__all__ += list(_HOMES)

if not TYPE_CHECKING:

    def __getattr__(name: str) -> object:
        if name not in _HOMES:
            raise AttributeError(f"module 'tanhbound' has no attribute {name!r}")
        return getattr(import_module(f"tanhbound.{_HOMES[name]}"), name)

    def __dir__() -> list[str]:
        return __all__
