"""The one graph of formulas, networks and equations: its nodes, its primitives, and the one walk over it."""
