"""Proves how far a polynomial is from the solution of an equation."""
