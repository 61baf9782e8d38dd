"""Bounds how far rounding moves a graph and its automatic derivatives."""
