"""Solutions that are known only by their equations: how closely they are pinned, and errors against them."""

import importlib.util
import json
import time
import tomllib

from benchmarks.measure import ROOT, Row, call, command, relative, timed, within
from benchmarks.training import FOLDER, Pinn, train_pinn

MEGABYTES = 2000
_UNIT = (0, 1)
_SQUARE, _STRIP = {"x": _UNIT, "y": _UNIT}, {"t": _UNIT, "x": _UNIT}
PROBLEMS = ROOT / "examples" / "problems"


def _zero_outside(pde, domain, start=None):
    return {"pde": pde, "bc": "boundary: u = 0", "ic": start and f"t=0: u = {start}", "domain": domain}


def _at_rest(pde, end):
    return {"pde": pde, "ic": ["u(0) = 2", "u'(0) = 0"], "domain": f"t=0:{end}"}


def _usual(name):
    return tomllib.loads((PROBLEMS / f"{name}.toml").read_text(encoding="utf-8"))


_ON_REGIONS = ("disk", "l_shape", "four_holes")
_LORENZ = ["x' = 10*(y - x)", "y' = x*(28 - z) - y", "z' = x*y - 8/3*z"]
# The problem, the distance to reach, and the seconds allowed.
PINNED = {
    "a pendulum, to t = 10": (_at_rest("u'' = -9.81*sin(u)", 10), 1e-9, 5),
    "lotka_volterra": (_usual("lotka_volterra"), 1e-9, 5),
    "Lorenz, to t = 5": (
        {"pde": _LORENZ, "ic": [f"t=0: {each} = 1" for each in "xyz"], "outputs": "x,y,z", "domain": "t=0:5"},
        1e-9,
        5,
    ),
    "Van der Pol at 5, to t = 20": (_at_rest("u'' = 5*(1 - u^2)*u' - u", 20), 1e-9, 5),
    **{name: (_usual(name), 1e-3, 60) for name in ("burgers", "allen_cahn", "allen_cahn_periodic")},
    **{name: (_usual(name), 1e-4, 30) for name in _ON_REGIONS},
    "Poisson, with singular corners": (_zero_outside("-laplacian(u) = 1", _SQUARE), 7e-5, 30),
    "Poisson, with a bump": (_zero_outside("-laplacian(u) = 50*exp(-30*((x-0.4)^2 + (y-0.5)^2))", _SQUARE), 1e-8, 30),
    "Poisson, with u^3": (_zero_outside("-laplacian(u) + u^3 = 20*sin(pi*x)*sin(pi*y)", _SQUARE), 5e-10, 30),
    "heat, from a tent": (_zero_outside("u_t = 0.1*u_xx", _STRIP, "min(x/0.3, (1-x)/0.7)"), 1e-3, 30),
    "Fisher": (_zero_outside("u_t = 0.05*u_xx + 3*u*(1-u)", _STRIP, "0.2*sin(pi*x)"), 2e-5, 30),
    "heat in a plane": (_zero_outside("u_t = 0.1*laplacian(u)", _SQUARE | {"t": _UNIT}, "x*(1-x)*y*(1-y)"), 1e-4, 60),
}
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
_OUT_OF_REACH = ("kdv", "schroedinger")
_WITH_NO_THEOREM = ("cavity", "disk_polar", "kdv", "schroedinger")


def pinned(name):
    """As a function for `call`: the distance that is proved."""
    from tanhbound.api.solutions import read_solution

    options, distance, seconds = PINNED[name]

    def work():
        deadline = time.monotonic() + 2 * seconds
        search = read_solution(**options).target.search(0, deadline)
        while search.closer(deadline) and float(search.pinning.found[-1].within) > distance:
            pass
        return [float(each.within) for each in search.pinning.found[-1:]]

    return timed(work)


def by_residuals(path):
    if path.stem in _OUT_OF_REACH:
        return Row(path.stem, None, None, "no width; not run")
    cost = command("size", "--problem", path, "--max-residual", "1e-2", "--norm", "L2", "--timeout", 300)
    best = json.loads(cost.output)["best"]
    note = f"{best['method']} {', '.join(map(str, best['widths']))}, for an L2 residual of 1e-2"
    return within(path.stem, cost, 300, MEGABYTES, note)


def usual_problems():
    for path in sorted(PROBLEMS.glob("*.toml")):
        if path.stem in _WITH_NO_THEOREM:
            yield by_residuals(path)
            continue
        if path.stem in _ON_REGIONS:
            cost = command("fit", "--problem", path, "--eps", "1e-2")
            answer = json.loads(cost.output)
            note = f"fit {answer['width']}"
            yield within(path.stem, cost, 62, MEGABYTES, note, answer["verdict"] == "proved")
            continue
        cost = command("size", "--problem", path, "--eps", "1e-2")
        answer = json.loads(cost.output)
        widths = ", ".join(map(str, answer["best"]["widths"]))
        note = f"{answer['best']['method']} {widths}; pinned within {answer['solution']['within']:.1e}"
        yield within(path.stem, cost, 60, MEGABYTES, note)


def trained(name):
    """As a function for `call`: the path of that PINN's file."""
    FOLDER.mkdir(parents=True, exist_ok=True)
    if not (path := FOLDER / f"{name}.onnx").exists():
        train_pinn(PINNS[name], path)
    return 0, str(path)


def small_plate():
    FOLDER.mkdir(parents=True, exist_ok=True)
    command("fit", "--f=sin(pi*x)*sin(pi*y)", "--eps=1e-3", "-o", path := FOLDER / "small_plate.json")
    return path


def pinning():
    for name, (_, distance, seconds) in PINNED.items():
        cost, found = call(pinned, name)
        reached = found[0] if found else float("inf")
        note = f"within {reached:.1e}, for {distance:g}"
        yield within(name, cost, seconds, MEGABYTES, note, reached <= distance)


def solving():
    yield from usual_problems()
    for norm in ("max", "L2"):
        options = "certify", small_plate(), "--f=sin(pi*x)*sin(pi*y)", "--pde=u_x + u*u_y = u_yy", f"--norm={norm}"
        on_box, on_disk = (command(*options, *more, repeats=3) for more in ((), ["--where=(x-.5)^2 + (y-.5)^2 <= .25"]))
        yield relative(f"a disk, {norm}", on_disk, on_box, 3, "its box", MEGABYTES)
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
