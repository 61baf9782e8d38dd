"""Solutions that are known only by their equations: how closely they are pinned, and errors against them."""

import importlib.util
import json
import time

from benchmarks.measure import Row, call, command, timed, within
from benchmarks.training import FOLDER, Pinn, train_pinn

MEGABYTES = 2000
_UNIT = (0, 1)
_SQUARE, _STRIP, _WIDE = {"x": _UNIT, "y": _UNIT}, {"t": _UNIT, "x": _UNIT}, {"t": _UNIT, "x": (-1, 1)}
_CUBE = _SQUARE | {"t": _UNIT}
# The equation, the initial values if any, the domain, the distance to reach, and the seconds allowed.
# Each is zero on the boundary.
PINNED = [
    ("-laplacian(u) = 1", None, _SQUARE, 7e-5, 30),
    ("-laplacian(u) = 50*exp(-30*((x-0.4)^2 + (y-0.5)^2))", None, _SQUARE, 1e-8, 30),
    ("-laplacian(u) + u^3 = 20*sin(pi*x)*sin(pi*y)", None, _SQUARE, 5e-10, 30),
    ("u_t = 0.1*u_xx", "x*(1-x)", _STRIP, 1e-3, 30),
    ("u_t = 0.05*u_xx + 3*u*(1-u)", "0.2*sin(pi*x)", _STRIP, 2e-5, 30),
    ("u_t + u*u_x = 0.1*u_xx", "-sin(pi*x)", _WIDE, 6e-5, 30),
    ("u_t = 0.1*laplacian(u)", "sin(pi*x)*sin(pi*y)", _CUBE, 1e-4, 60),
    ("u_t = 0.1*laplacian(u)", "x*(1-x)*y*(1-y)", _CUBE, 1e-4, 60),
    ("u_t + u*u_x = 0.1/pi*u_xx", "-sin(pi*x)", _WIDE, 1e-5, 60),
    ("u_t + u*u_x = 0.07/pi*u_xx", "-sin(pi*x)", _WIDE, 1e-2, 60),
]
PINNS = {
    "Poisson": Pinn(
        [2, 50, 50, 50, 50, 1],
        _SQUARE,
        ["-u_xx - u_yy = 2*pi**2*sin(pi*x)*sin(pi*y)"],
        ["x=0,1: u = 0", "y=0,1: u = 0"],
    ),
    "heat": Pinn([2, 32, 32, 32, 1], _STRIP, ["u_t = 0.1*u_xx"], ["t=0: u = 16*x**2*(1-x)**2", "x=0,1: u = 0"]),
}
_RATIO = 1.1


def pinned(place):
    """As a function for `call`: the distance that is proved, and the degrees."""
    from tanhbound.api.solutions import read_solution
    from tanhbound.search.solutions.degrees import SolutionSearch

    pde, start, domain, distance, seconds = PINNED[place]

    def work():
        problem = read_solution(pde=pde, bc="boundary: u = 0", ic=start and f"t=0: u = {start}", domain=domain)
        deadline = time.monotonic() + seconds
        search = SolutionSearch(problem.target.equations, deadline)
        while search.closer(deadline) and float(search.pinning.found[-1].within) > distance:
            pass
        return [(float(each.within), each.polynomial.degrees) for each in search.pinning.found[-1:]]

    return timed(work)


def trained(name):
    """As a function for `call`: the path of that PINN's file."""
    FOLDER.mkdir(parents=True, exist_ok=True)
    if not (path := FOLDER / f"{name}.onnx").exists():
        train_pinn(PINNS[name], path)
    return 0, str(path)


def solving():
    for place, (pde, start, _, distance, seconds) in enumerate(PINNED):
        cost, found = call(pinned, place)
        reached, degrees = found[0] if found else (float("inf"), ())
        note = f"within {reached:.1e} at degrees {' x '.join(map(str, degrees))}, for {distance:g}"
        yield within(f"{pde} from {start}" if start else pde, cost, seconds, MEGABYTES, note, reached <= distance)
    if not importlib.util.find_spec("torch"):
        yield Row("errors of PINNs", None, None, "PyTorch is absent")
        return
    for name, pinn in PINNS.items():
        options = [f"--domain={axis}={low}:{high}" for axis, (low, high) in pinn.domain.items()]
        options += [f"--pde={pinn.pde[0]}", *(f"--bc={each}" for each in pinn.bc), f"--ratio={_RATIO}"]
        path = call(trained, name)[1]
        for norm in ("max", "L2"):
            cost = command("certify", path, *options, f"--norm={norm}")
            answer = json.loads(cost.output)
            note = f"error in [{answer['lower']:.3e}, {answer['upper']:.3e}], for a ratio of {_RATIO}"
            met = answer["upper"] <= _RATIO * answer["lower"]
            yield within(f"{name} PINN, {norm}, with no formula", cost, 60, MEGABYTES, note, met)
