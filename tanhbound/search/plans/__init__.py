"""Chooses the identities, layers and degrees of a plan."""
