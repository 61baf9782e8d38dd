"""The papers' constants by group, each with its equation and its kind."""
