"""Each file defines the click command of its own name."""
