"""Chooses the neurons, output weights and steps of a network that runs in floats."""
