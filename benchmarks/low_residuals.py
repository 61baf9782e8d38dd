"""`fit --max-residual` beside Adam and L-BFGS, at the same widths and in the same time, on problems not tuned to."""

import importlib.util

from benchmarks.measure import Row, call, timed
from benchmarks.training import FOLDER, Pinn, train_pinn

_UNIT, _GATE, _SECONDS, _LEAD = (0, 1), 1e-3, 20, 10
PROBLEMS = {
    "Duffing": Pinn([], {"t": (0, 3)}, ["u_tt + 0.2*u_t + u + u**3 = cos(2*t)"], ["t=0: u = 1", "t=0: u_t = 0"]),
    "a soliton": Pinn(
        [],
        {"t": _UNIT, "x": (-3, 3)},
        ["u_t + 6*u*u_x + u_xxx = 0"],
        ["t=0: u = 0.5/cosh(x/2)**2", "x=-3,3: u = 0.5/cosh((x - t)/2)**2"],
    ),
    "Liouville": Pinn(
        [],
        {"x": _UNIT, "y": _UNIT},
        ["u_xx + u_yy = exp(u) - exp(sin(2*x)*cos(y)) - 5*sin(2*x)*cos(y)"],
        ["x=0,1: u = sin(2*x)*cos(y)", "y=0,1: u = sin(2*x)*cos(y)"],
    ),
}


def side_by_side(name):
    """As a function for `call`: the widths, the fit's certified residual, and the least that the trained one's is."""
    import tanhbound

    pinn, path = PROBLEMS[name], FOLDER / f"{name}.json"
    seconds, found = timed(lambda: tanhbound.fit(max_residual=_GATE, norm="L2", timeout=_SECONDS, **pinn.options()))
    FOLDER.mkdir(parents=True, exist_ok=True)
    train_pinn(pinn._replace(shape=[len(pinn.domain), *found.widths, 1]), path, seconds)
    trained = tanhbound.certify(path, f="0", norm="L2", ratio=1.1, **pinn.options())
    return seconds, (
        found.widths,
        max(float(row.upper) for row in found.residuals),
        max(float(row.lower) for row in trained.residuals),
    )


def low_residuals():
    if not importlib.util.find_spec("torch"):
        yield Row("residuals beside PyTorch", None, None, "PyTorch is absent")
        return
    for name in PROBLEMS:
        cost, (widths, own, theirs) = call(side_by_side, name)
        note = f"widths {widths}: {own:.1e} against {theirs:.1e}, {theirs / own:.1f} x lower; target {_LEAD} x"
        yield Row(name, cost.seconds, None, note, theirs >= _LEAD * own)
