"""Encloses the norm of an expression, such as a network's error or a residual."""
