"""Trains a small PINN for the problem in heat.toml, and exports it as heat.onnx in the current folder."""

import torch

torch.manual_seed(0)
torch.set_num_threads(1)
torch.set_default_dtype(torch.float64)

DIFFUSIVITY = 0.1
model = torch.nn.Sequential(
    torch.nn.Linear(2, 12), torch.nn.Tanh(), torch.nn.Linear(12, 12), torch.nn.Tanh(), torch.nn.Linear(12, 1)
)

# Each row is a point (t, x).
steps, ends = torch.linspace(0, 1, 20), torch.tensor([0.0, 1.0])
inside = torch.cartesian_prod(steps, steps).requires_grad_()
start = torch.cartesian_prod(torch.zeros(1), steps)
walls = torch.cartesian_prod(steps, ends)


def slopes(values):
    return torch.autograd.grad(values.sum(), inside, create_graph=True)[0].unbind(dim=1)


def loss():
    u_t, u_x = slopes(model(inside))
    _, u_xx = slopes(u_x)
    misses = (u_t - DIFFUSIVITY * u_xx, model(start)[:, 0] - torch.sin(torch.pi * start[:, 1]), model(walls))
    total = sum(miss.square().mean() for miss in misses)
    model.zero_grad()
    total.backward()
    return total


torch.optim.LBFGS(model.parameters(), max_iter=400, history_size=30, line_search_fn="strong_wolfe").step(loss)
torch.onnx.export(model.eval(), (start,), "heat.onnx", external_data=False, verbose=False)
