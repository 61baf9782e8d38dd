"""Looks for polynomials that are close to the solution of an equation."""
