"""Trains PINNs with PyTorch, as papers do: Adam, then L-BFGS. They are kept in `build/pinns`, as that takes minutes."""

import math
import time
from itertools import pairwise
from typing import NamedTuple

from benchmarks.measure import ROOT

FOLDER = ROOT / "build" / "pinns"
_ADAM_STEPS, _POINTS, _FACE_POINTS = 600, 1200, 100
_DECAY = 20 - math.sqrt(400 + 4 * math.pi**2)  # Of Kovasznay's flow at Reynolds number 40.


class Pinn(NamedTuple):
    """Equations are in the part of the language that Python can also read. Conditions map a place to equations."""

    shape: list
    domain: dict
    pde: list
    bc: list
    outputs: str = "u"
    steps: int = 600

    def options(self):
        return {"domain": self.domain, "pde": self.pde, "bc": self.bc, "outputs": self.outputs}


def _faces(names, *equations):
    return [f"{name}: {equation}" for name in names for equation in equations]


_UNIT, _WIDE = (0, 1), (-1, 1)
NAMED = {
    "Burgers": Pinn(
        [2, *[20] * 9, 1],
        {"t": _UNIT, "x": _WIDE},
        ["u_t + u*u_x = 0.01/pi*u_xx"],
        ["t=0: u = -sin(pi*x)", "x=-1,1: u = 0"],
        steps=2500,
    ),
    "Navier-Stokes": Pinn(
        [2, 50, 50, 50, 50, 3],
        {"x": (-0.5, 1), "y": (-0.5, 1.5)},
        ["u*u_x + v*u_y + p_x = (u_xx + u_yy)/40", "u*v_x + v*v_y + p_y = (v_xx + v_yy)/40", "u_x + v_y = 0"],
        _faces(
            ["x=-0.5,1", "y=-0.5,1.5"],
            f"u = 1 - exp({_DECAY}*x)*cos(2*pi*y)",
            f"v = {_DECAY}/(2*pi)*exp({_DECAY}*x)*sin(2*pi*y)",
        ),
        "u,v,p",
    ),
    "heat in three variables": Pinn(
        [3, 50, 50, 50, 50, 1],
        {"x": _UNIT, "y": _UNIT, "t": _UNIT},
        ["u_t = 0.1*(u_xx + u_yy)"],
        ["t=0: u = sin(pi*x)*sin(pi*y)", "x=0,1: u = 0", "y=0,1: u = 0"],
    ),
}
FRESH = {
    "Allen-Cahn": Pinn(
        [2, 40, 40, 40, 1],
        {"t": _UNIT, "x": _WIDE},
        ["u_t = 0.001*u_xx + 5*(u - u**3)"],
        ["t=0: u = x**2*cos(pi*x)", "x=-1,1: u = -1"],
    ),
    "Korteweg-de Vries": Pinn(
        [2, 32, 32, 32, 1],
        {"t": _UNIT, "x": (-5, 5)},
        ["u_t + 6*u*u_x + u_xxx = 0"],
        ["t=0: u = 0.5/cosh(x/2)**2", "x=-5,5: u = 0.5/cosh((x - t)/2)**2"],
        steps=300,
    ),
    "clamped plate": Pinn(
        [2, 24, 24, 24, 1],
        {"x": _UNIT, "y": _UNIT},
        ["u_xxxx + 2*u_xxyy + u_yyyy = 10"],
        [*_faces(["x=0,1"], "u = 0", "u_x = 0"), *_faces(["y=0,1"], "u = 0", "u_y = 0")],
        steps=150,
    ),
    "Schroedinger": Pinn(
        [2, 40, 40, 40, 2],
        {"t": (0, 0.5), "x": (-5, 5)},
        ["u_t + 0.5*v_xx + (u**2 + v**2)*v = 0", "v_t - 0.5*u_xx - (u**2 + v**2)*u = 0"],
        _faces(["t=0"], "u = 2/cosh(x)", "v = 0"),
        "u,v",
        300,
    ),
    "sine-Gordon in three variables": Pinn(
        [3, 32, 32, 32, 1],
        {"x": _UNIT, "y": _UNIT, "t": _UNIT},
        ["u_tt = u_xx + u_yy - sin(u)"],
        [*_faces(["t=0"], "u = sin(pi*x)*sin(pi*y)", "u_t = 0"), *_faces(["x=0,1", "y=0,1"], "u = 0")],
        steps=300,
    ),
}


class _Values(dict):
    """The names of an equation at some points. A derivative is worked out when it is first asked for."""

    def __init__(self, torch, model, inputs, outputs):
        super().__init__({name: getattr(torch, name) for name in ("sin", "cos", "exp", "cosh", "pi")} | inputs)
        self.torch = torch
        self.update(zip(outputs, model(torch.stack(list(inputs.values()), 1)).T, strict=True))

    def __missing__(self, name):
        lower = self[name[:-1].rstrip("_")]
        (self[name],) = self.torch.autograd.grad(lower.sum(), self[name[-1]], create_graph=True)
        return self[name]


def _samples(torch, pinn):
    """Points, with the equations that should hold there."""

    def points(count, fixed):
        inputs = {name: low + (high - low) * torch.rand(count) for name, (low, high) in pinn.domain.items()}
        inputs |= {name: torch.tensor(places).repeat(count // len(places)) for name, places in fixed.items()}
        return {name: values.requires_grad_() for name, values in inputs.items()}

    found = [(points(_POINTS, {}), pinn.pde)]
    for condition in pinn.bc:
        place, equation = condition.split(":")
        name, places = place.split("=")
        found.append((points(_FACE_POINTS, {name: list(map(float, places.split(",")))}), [equation]))
    return found


def train_pinn(pinn, path, seconds=None):
    """For its own steps, or else for these seconds, of which Adam has a third."""
    import torch

    import tanhbound

    torch.manual_seed(0)
    torch.set_num_threads(1)
    layers = [torch.nn.Linear(*sizes) for sizes in pairwise(pinn.shape)]
    for layer in layers:
        torch.nn.init.xavier_normal_(layer.weight)
    model = torch.nn.Sequential(*(each for layer in layers for each in (layer, torch.nn.Tanh())))[:-1]
    samples = _samples(torch, pinn)

    def loss():
        model.zero_grad()
        total = 0
        for inputs, equations in samples:
            values = _Values(torch, model, inputs, pinn.outputs.split(","))
            total += sum(eval(f"({each.replace('=', ')-(')})", {}, values).square().mean() for each in equations)
        total.backward(inputs=list(model.parameters()))
        return total

    adam = torch.optim.Adam(model.parameters(), 3e-3)
    settings = {"history_size": 30, "line_search_fn": "strong_wolfe"}
    if seconds:
        started, quasi_newton = (
            time.perf_counter(),
            torch.optim.LBFGS(model.parameters(), tolerance_change=0, **settings),
        )
        while (spent := time.perf_counter() - started) < seconds:
            (adam if spent < seconds / 3 else quasi_newton).step(loss)
    else:
        for _ in range(min(_ADAM_STEPS, pinn.steps)):
            adam.step(loss)
        torch.optim.LBFGS(model.parameters(), max_iter=pinn.steps, **settings).step(loss)
    weights = [(layer.weight.detach().numpy(), layer.bias.detach().numpy()) for layer in layers]
    tanhbound.save_network(tanhbound.Network.dense(weights), path)


def trained(name):
    """As a function for `call`: the path of that PINN's file."""
    FOLDER.mkdir(parents=True, exist_ok=True)
    if not (path := FOLDER / f"{name}.onnx").exists():
        train_pinn((NAMED | FRESH)[name], path)
    return 0, str(path)
