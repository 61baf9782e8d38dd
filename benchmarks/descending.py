"""The usual way to fit a network: Adam and then L-BFGS, in PyTorch and in float64."""

import time
from itertools import pairwise

_POINTS_FOR_AN_INPUT, _CHECKED_POINTS = 400, 50_000
_ADAM_SHARE, _ADAM_RATE = 0.3, 5e-3
# L-BFGS has thresholds on the scale of the loss, so the loss is kept near 1 for this many steps at a time.
_LBFGS_STEPS = 100


def adam_then_lbfgs(text, domain, inputs, widths, seconds):
    """As a function for `call`: the largest sampled error after training these widths for so long."""
    import torch

    torch.manual_seed(0)
    torch.set_num_threads(1)
    torch.set_default_dtype(torch.float64)

    def samples(count):
        cube = 2 * torch.quasirandom.SobolEngine(len(inputs), scramble=True).draw(count, dtype=torch.float64) - 1
        columns = domain[0] + (domain[1] - domain[0]) * (cube.T + 1) / 2
        return cube, eval(text, dict(vars(torch)), dict(zip(inputs, columns, strict=True)))[:, None]

    layers = [torch.nn.Linear(*sizes) for sizes in pairwise([len(inputs), *widths, 1])]
    for layer in layers:
        torch.nn.init.xavier_normal_(layer.weight)
    model = torch.nn.Sequential(*(each for layer in layers for each in (layer, torch.nn.Tanh())))[:-1]
    (points, values), scale = samples(_POINTS_FOR_AN_INPUT * len(inputs)), 1.0

    def loss():
        model.zero_grad()
        total = (model(points) - values).square().mean() / scale
        total.backward()
        return total

    adam = torch.optim.Adam(model.parameters(), _ADAM_RATE)
    adam.step(loss)  # The first step loads more of PyTorch.
    start = time.perf_counter()
    while time.perf_counter() - start < _ADAM_SHARE * seconds:
        adam.step(loss)
    while time.perf_counter() - start < seconds:
        scale *= loss().item()
        thresholds = {"tolerance_grad": 0, "tolerance_change": 0, "line_search_fn": "strong_wolfe"}
        torch.optim.LBFGS(model.parameters(), max_iter=_LBFGS_STEPS, history_size=50, **thresholds).step(loss)
    points, values = samples(_CHECKED_POINTS)
    return seconds, (model(points) - values).abs().max().item()
