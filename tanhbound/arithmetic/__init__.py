"""Exact rationals and outward-rounded enclosures, and their directed printing."""
