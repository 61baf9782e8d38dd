"""The training experiment behind Table 1."""

import numpy as np

from tanhbound.theory.monomials import odd_width

# Table 1 of De Ryck, Lanthaler and Mishra: the mean squared error and the largest weight, by power.
PAPER_RESULTS = {1: (4.91e-7, 3.13), 3: (1.54e-6, 2.14), 5: (2.87e-5, 2.27), 7: (1.13e-4, 4.55), 9: (6.13e-5, 4.41)}
_POINTS = _EPOCHS = 2000
_BATCH, _RATE, _MEAN_DECAY, _SQUARE_DECAY = 250, 0.003, 0.9, 0.999


def train_monomial(power: int, seed: int) -> tuple[float, float]:
    """The mean squared error and the largest weight that Adam reaches at Lemma 3.1's width."""
    random, width = np.random.default_rng([seed, power]), odd_width(power)
    points = random.random(_POINTS)
    weights = random.uniform(-1, 1, 3 * width + 1)
    inner, biases, outer = weights[:-1].reshape(3, width)
    mean, square, wanted = np.zeros_like(weights), np.zeros_like(weights), points**power
    for step in range(1, _EPOCHS * _POINTS // _BATCH + 1):
        batch = slice(first := step * _BATCH % _POINTS, first + _BATCH)
        hidden = np.tanh(inner[:, None] * points[batch] + biases[:, None])
        errors = outer @ hidden + weights[-1] - wanted[batch]
        back = outer[:, None] * (1 - hidden * hidden) * errors
        gradient = (
            np.concatenate([back @ points[batch], back.sum(axis=1), hidden @ errors, [errors.sum()]]) * 2 / _BATCH
        )
        mean += (1 - _MEAN_DECAY) * (gradient - mean)
        square += (1 - _SQUARE_DECAY) * (gradient**2 - square)
        weights -= _RATE * mean / (1 - _MEAN_DECAY**step) / (np.sqrt(square / (1 - _SQUARE_DECAY**step)) + 1e-8)
    errors = outer @ np.tanh(inner[:, None] * points + biases[:, None]) + weights[-1] - wanted
    return float(np.mean(errors**2)), float(np.abs(weights).max())
