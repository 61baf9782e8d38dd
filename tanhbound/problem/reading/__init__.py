"""Turns what people type into a problem. Text is parsed, and never executed."""
