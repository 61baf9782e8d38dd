"""How models get in and out: dense chains and general graphs, from files and from live PyTorch modules."""

from tanhbound.networks.model import Model

__all__ = ["Model"]
