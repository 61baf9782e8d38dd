"""Helmholtz's equation, past its first resonance too, where there is no barrier."""

from __future__ import annotations

import math
from functools import reduce
from typing import NamedTuple

import numpy as np
from flint import arb

from tanhbound.arithmetic.arrays import Floats
from tanhbound.arithmetic.balls import ball, precision
from tanhbound.arithmetic.elementary import SAFETY, UNIT, float_work
from tanhbound.errors import NoBoundError
from tanhbound.graph import tree
from tanhbound.graph.balls import BALLS
from tanhbound.graph.tree import Node
from tanhbound.polynomials.enclosure import Enclosure
from tanhbound.problem.targets import CLASSICAL
from tanhbound.proofs.errors.piecewise import Piecewise
from tanhbound.proofs.numbers.chebyshev_models import ChebyshevModels, range_of
from tanhbound.proofs.numbers.pieces import Frame
from tanhbound.proofs.solutions.barriers import inputs_on, on_place
from tanhbound.proofs.solutions.rows import NormalForm, Row
from tanhbound.proofs.solutions.slabs import Glued, cells_of
from tanhbound.proofs.solutions.solution import Solution
from tanhbound.theory.counts import along

_LEAST_MODES, _MOST_MODES = 24, 4 * 10**6


class Helmholtz(NamedTuple):
    """−Σ a_i ∂²u/∂x_i² − κu = f, with u given on every face. A residual's L² norm is magnified by at most `gain`.

    That is √((2^d/V) Σ (λ − κ)^−2), over the eigenvalues λ, times √V, so that it acts on a root mean square.
    `lowest` is about the least eigenvalue.
    """

    kappa: float
    gain: float
    lowest: float


def helmholtz_of(form: NormalForm) -> Helmholtz | None:
    """None for any other problem. `NoBoundError` says that κ is not proved to be off the eigenvalues."""
    equation, *faces = form.rows
    dimension, value = form.box.dimension, (0,) * form.box.dimension
    seconds = [along(axis, 2, dimension) for axis in range(dimension)]
    is_plain = (
        form.start is None and not form.periodic and equation.is_affine and set(equation.orders) == {value, *seconds}
    )
    if not is_plain or len(faces) != 2 * dimension or any(row.leading or row.slope(value).axes for row in faces):
        return None
    constants = [tree.scaled(-1, equation.slope(index)) for index in (value, *seconds)]
    if any(each.axes for each in constants):
        return None
    with precision(Frame(form.box).bits):
        kappa, *diffusions = BALLS.evaluate_all(constants, ())
        rates = [each * (arb.pi() / ball(side)) ** 2 for each, side in zip(diffusions, form.box.sides, strict=True)]
        if not all(each > 0 and each.rel_accuracy_bits() > 60 for each in (kappa, *rates)):
            return None
    level, rates_now = float(kappa), list(map(float, rates))
    # Past these many modes along any axis, λ − κ ≥ λ/2.
    modes = max(_LEAST_MODES, math.ceil(math.sqrt(2.01 * level / min(rates_now))))
    if modes**dimension > _MOST_MODES:
        raise NoBoundError("this Helmholtz problem has too many resonances below its own frequency to list them")
    eigenvalues = reduce(np.add.outer, (rate * np.arange(1.0, modes + 1) ** 2 for rate in rates_now))
    gaps = abs(eigenvalues - level) - 16 * UNIT * (eigenvalues + level)
    if not gaps.min() > 0:
        raise NoBoundError("this Helmholtz problem is at a resonance, so it has no solution or many")
    # At most d·j^(d−1) tuples have j as their largest entry, and each has λ ≥ min(rates)·j².
    tail = 4 / min(rates_now) ** 2 * dimension / (4 - dimension) / modes ** (4 - dimension)
    return Helmholtz(level * SAFETY, math.sqrt(2**dimension * ((1 / gaps**2).sum() + tail)) * SAFETY, sum(rates_now))


def helmholtz_solution(form: NormalForm, centre: Floats) -> Solution:
    """From the Chebyshev coefficients of any polynomial on the whole box."""
    helmholtz, frame, whole = helmholtz_of(form), Frame(form.box), (np.array([0.0, 1]),) * form.box.dimension
    assert helmholtz
    cells, function = cells_of(whole), Glued(centre.reshape(*[1] * len(whole), *centre.shape), whole, (), frame)

    def residual(row: Row, root: Node) -> Enclosure:
        unknowns = [on_place(row, cells, function.derivative(index)) for index in row.orders]
        return ChebyshevModels(frame.dimension).evaluate(root, inputs_on(row, frame, cells) + unknowns)

    with float_work():
        equation, *faces = form.rows
        misfits = (residual(row, row.root * tree.power(row.slope(row.orders[0]), -1)) for row in faces)
        misfit = max(range_of(each).largest_size().max() for each in misfits)
        inside = residual(equation, equation.root).root_mean_square()[1].item()
        within = (misfit + (inside + helmholtz.kappa * misfit) * helmholtz.gain) * SAFETY
    if not within < math.inf:
        raise NoBoundError("the residual of the equation could not be bounded")
    margins = np.array([[within]])
    return Solution(form.outputs, Piecewise(cells, [Enclosure.of(centre[None].copy())]), margins, margins, CLASSICAL)
