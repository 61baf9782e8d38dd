"""Proves the error of a network that is laid out in blocks along a formula."""
