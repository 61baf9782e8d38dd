"""The sizing methods, the searches over them, sweeps and monotonicity checks."""
