"""Reads and runs live PyTorch modules."""
