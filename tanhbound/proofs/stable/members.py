"""Takes a function's values, and gives its network in a shape that was proved for its whole class."""

from __future__ import annotations

import operator
from collections.abc import Callable
from fractions import Fraction
from itertools import accumulate, product
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from tanhbound.arithmetic.arrays import Array, Floats
from tanhbound.arithmetic.balls import precision
from tanhbound.arithmetic.elementary import SAFETY, UNIT
from tanhbound.arithmetic.real import ZERO, factorial, smallest
from tanhbound.errors import InputError
from tanhbound.models.exact_maps import NotBuiltError
from tanhbound.models.network import Network
from tanhbound.polynomials.transforms import coefficients, nodes
from tanhbound.problem.box import fraction_above
from tanhbound.problem.formula import FormulaTarget
from tanhbound.problem.problem import Problem
from tanhbound.problem.targets import ListedTarget
from tanhbound.proofs.numbers.ball_arrays import lost_bits, partials_at
from tanhbound.proofs.numbers.pieces import Frame, Pieces
from tanhbound.proofs.stable.networks import designed_network
from tanhbound.proofs.stable.separated import derivative_gain
from tanhbound.proofs.stable.sizer import ProvedDesign
from tanhbound.proofs.stable.splines import FloatSplineShape, spline_network
from tanhbound.proofs.theorems.in_floats import size_of

# A member's values are assumed to be within this many units of rounding of the truth, as a share of B_0.
SAMPLE_UNITS = 16
_CHECKED_POINTS = 2_000


class Member(NamedTuple):
    """`values` takes rows of shares of the way along each axis's outer span. They are within `noise` of the truth."""

    values: Callable[[Floats], Floats]
    noise: float


def _slope(problem: Problem) -> float:
    """B_1. With none given, Markov's inequality bounds the slope of a Taylor polynomial along a whole side."""
    target, box, size = problem.target, problem.box, size_of(problem)
    if (slope := target.seminorm(1)) is None:
        assert isinstance(target, ListedTarget)
        slope = smallest(
            2
            * (order - 1) ** 2
            / box.shortest
            * (size + (target.seminorm(order) or ZERO) * box.longest**order / factorial(order))
            for order in target.orders
            if order
        )
    return float(slope)


def sampled_member(problem: Problem, function: Callable[..., ArrayLike]) -> Member:
    """From a callable that takes an array of float64 for each input. Its points are rounded too."""
    frame, size = Frame(problem.box), float(size_of(problem))

    def called(shares: Floats) -> Array:
        free = iter(frame.points(shares).T.copy())
        inputs = [np.full(len(shares), float(axis.low)) if axis.fixed else next(free) for axis in problem.box.inputs]
        values = np.asarray(function(*inputs))
        if values.dtype.kind not in "fiub" or values.shape not in ((), (len(shares),), (len(shares), 1)):
            raise InputError(
                f"member: it must give one real number for each point, but gave {values.dtype} of shape {values.shape}"
            )
        return np.broadcast_to(values.ravel(), len(shares))

    kind = called(np.full((2, problem.d), 0.5)).dtype
    unit = float(np.finfo(kind).eps) / 2 if kind.kind == "f" else UNIT
    noise = SAMPLE_UNITS * max(unit, UNIT) * size + _slope(problem) * frame.point_error(Pieces.whole(problem.d)).sum()

    def values(shares: Floats) -> Floats:
        found = called(shares).astype(float)
        if not (abs(found) <= size + noise).all():
            worst = found[np.argmax(np.nan_to_num(abs(found), nan=np.inf))]
            raise contradiction(f"it reaches {worst:.6g}, and the class stays within {size:.6g}")
        return found

    return Member(values, float(noise * SAFETY))


def formula_member(problem: Problem, target: FormulaTarget) -> Member:
    frame = Frame(problem.box)

    def values(shares: Floats) -> Floats:
        with precision(frame.bits + max(0, lost_bits(target.root))):
            found = partials_at(target.root, frame.coordinates(shares.astype(object)), [(0,) * problem.d])[
                (0,) * problem.d
            ]
            if not all(each.rad() <= UNIT * float(size_of(problem)) for each in found):
                raise NotBuiltError("the formula cancels too badly to be sampled")
            return found.astype(float)

    return Member(values, 4 * UNIT * (float(size_of(problem)) + _slope(problem) * float(problem.box.radius)))


def contradiction(evidence: str) -> InputError:
    return InputError(f"member: it is not in the class, as {evidence}; widen the class, or scale the function")


def stable_network(problem: Problem, found: ProvedDesign, dtype: str, member: Member | None) -> tuple[Network, float]:
    """The network, and what the noise in the member's values adds to the design's error."""
    separated, count, dimension = found.separated, found.separated.nodes, problem.d
    if not count:
        return designed_network(problem, separated, found.design, dtype, separated.bounds), 0
    assert member
    shares = np.array(list(product((1 + nodes(count)) / 2, repeat=dimension)))
    (series,), rounding = coefficients(member.values(shares).reshape(1, *[count] * dimension))
    wanted, slack = series[tuple(separated.terms.T)].reshape(-1, count), 2**dimension * member.noise + rounding.item()
    if (excess := abs(wanted) - separated.bounds - slack).max() > 0:
        term, degree = np.unravel_index(excess.argmax(), excess.shape)
        index, size = ", ".join(map(str, (*separated.terms[term], degree))), abs(wanted[term, degree])
        raise contradiction(
            f"its Chebyshev coefficient of degree {index} is {size:.3g}, "
            f"and the class allows {separated.bounds[term, degree]:.3g}"
        )
    # Clipping moves each coefficient toward its true value.
    gains = np.array([derivative_gain(problem, degree) for degree in range(count)] if problem.k else [1])
    moved = (np.minimum(2 * separated.bounds, slack) * gains).sum() * SAFETY
    network = designed_network(
        problem, separated, found.design, dtype, wanted.clip(-separated.bounds, separated.bounds)
    )
    return network, float(moved)


def spline_for(problem: Problem, shape: FloatSplineShape, dtype: str, member: Member) -> tuple[Network, float]:
    """The same for the spline. Its values are moved, by no more than their noise, into the class's own bounds."""
    size, side = Fraction(float(size_of(problem))), problem.box.axes[0].outer_span()
    step = fraction_above((problem.target.seminorm(1) or ZERO) * (side[1] - side[0]) / shape.cells)
    sampled = list(map(Fraction, member.values(((np.arange(shape.cells) + 0.5) / shape.cells)[:, None])))
    # The greatest function below the samples that is no steeper than the class. The member less its noise is one such.
    values = list(accumulate(sampled, lambda before, value: min(value, before + step)))
    values = list(accumulate(reversed(values), lambda after, value: min(value, after + step)))[::-1]
    if max(map(operator.sub, sampled, values)) > 2 * member.noise:
        raise contradiction("it is steeper than the class allows")
    return spline_network(problem, shape, dtype, [min(max(each, -size), size) for each in values]), member.noise


def check_member(problem: Problem, network: Network, member: Member, allowed: float) -> None:
    """Between the nodes, a function that is not in the class may yet show it."""
    shares, points = (
        np.random.default_rng(0).random((_CHECKED_POINTS, problem.d)),
        np.zeros((_CHECKED_POINTS, network.inputs)),
    )
    points[:, [not axis.fixed for axis in problem.box.inputs]] = Frame(problem.box).points(shares)
    if (seen := abs(network(points)[:, 0] - member.values(shares)).max()) > allowed + member.noise:
        raise contradiction(f"its network errs by {seen:.3g} between the samples")
