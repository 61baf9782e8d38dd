"""Whole PINN problems: every residual of a freshly trained network, to 1%."""

import importlib.util
import json

from benchmarks.measure import Row, call, command, relative, within
from benchmarks.training import FRESH, NAMED, trained

SECONDS = {"Burgers": 5, "Navier-Stokes": 15, "heat in three variables": 60}
MEGABYTES = 1000


def _certify(path, pinn, *more):
    options = [f"--domain={name}={low}:{high}" for name, (low, high) in pinn.domain.items()]
    options += [f"--pde={each}" for each in pinn.pde] + [f"--bc={each}" for each in pinn.bc]
    # A target keeps `certify` from going on to look for the solution.
    first = pinn.outputs.split(",")[0]
    cost = command("certify", path, f"--outputs={pinn.outputs}", f"--f={first} = 0", *options, *more)
    answer = json.loads(cost.output)
    return cost, f"residual {answer['residuals'][0]['upper']:.1e}", answer["tight"]


def residuals():
    if not importlib.util.find_spec("torch"):
        yield Row("residuals", None, None, "PyTorch is absent")
        return
    for name, pinn in (NAMED | FRESH).items():
        path = call(trained, name)[1]
        case = f"{name}, {len(pinn.shape) - 2} x {pinn.shape[1]}"
        cost, note, tight = _certify(path, pinn)
        if name not in NAMED:
            yield Row(case, cost.seconds, cost.megabytes, f"{note}; not tuned on", tight)
            continue
        yield within(case, cost, SECONDS[name], MEGABYTES, note, tight)
        in_l2, _, tight = _certify(path, pinn, "--norm=L2")
        row = relative(f"{case}, in L2", in_l2, cost, 2, "that", MEGABYTES)
        yield row._replace(met=row.met and tight)
