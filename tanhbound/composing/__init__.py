"""Lays a network out along a formula, from blocks. `docs/composed.md` says which files prove and which only choose."""
