"""Narrow networks that work in floats. The search only proposes: success means certified."""
