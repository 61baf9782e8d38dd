"""Chooses which pieces of the box to split, and how to enclose an expression on each."""
