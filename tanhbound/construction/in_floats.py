"""Builds the network of a guarantee that holds in floats: for a formula, a solution, or a member of a class."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from fractions import Fraction

import numpy as np
from numpy.typing import ArrayLike

from tanhbound import limits
from tanhbound.arithmetic.real import ZERO, Real, largest, real, smallest
from tanhbound.construction.builder import Construction, ProvedNetwork
from tanhbound.construction.sizes import check_size
from tanhbound.deadlines import OUT_OF_TIME, OutOfTimeError, time_limit
from tanhbound.models.exact_maps import NotBuiltError
from tanhbound.models.network import Network
from tanhbound.models.statement import with_problem
from tanhbound.problem.formula import FormulaTarget
from tanhbound.problem.reading.numbers import Number
from tanhbound.proofs.errors.certificate import Certificate, sampled_certificate
from tanhbound.proofs.stable.members import (
    SAMPLE_UNITS,
    Member,
    check_member,
    formula_member,
    sampled_member,
    spline_for,
    stable_network,
)
from tanhbound.proofs.stable.sizer import ProvedDesign
from tanhbound.proofs.stable.splines import FloatSplineShape
from tanhbound.proofs.theorems.in_floats import FloatMethod
from tanhbound.proofs.theorems.method import Guarantee, Method
from tanhbound.proofs.verdicts import Gate
from tanhbound.search.requests import searching
from tanhbound.sizing.comparison import compare

_CALLERS_WORD = (
    "the caller's word that the function is in the class, and that its values are right to within "
    f"{SAMPLE_UNITS} units of rounding of the class's size"
)
# If the noise in a member's values takes too much of the tolerance, it is sized again with that taken off.
_TRIES = 3


def _built(method: FloatMethod, guarantee: Guarantee, member: Member | None) -> tuple[Network, Real, Real]:
    """The network, a bound on its error as it is saved, and one on what running it adds."""
    shape, problem = guarantee.blueprint, method.problem
    check_size("weights", guarantee.parameters, limits.WEIGHTS)
    if isinstance(shape, ProvedDesign):
        network, added = stable_network(problem, shape, method.dtype, member)
    else:
        assert isinstance(shape, FloatSplineShape) and member
        network, added = spline_for(problem, shape, method.dtype, member)
    return network, real(Fraction(shape.bounds.error) + Fraction(added)), real(Fraction(shape.bounds.rounding))


def _construct(method: FloatMethod, eps: Number, function: Callable[..., ArrayLike] | None) -> Construction:
    problem, target, tolerance = method.problem, method.problem.target, eps.value
    formula = target if isinstance(target, FormulaTarget) else None
    for _ in range(_TRIES):
        guarantee = method.narrowest(tolerance)
        member = (
            sampled_member(problem, function) if function else formula_member(problem, formula) if formula else None
        )
        network, upper, rounding = _built(method, guarantee, member)
        if Gate(eps.value, counts_rounding=True).verdict(ZERO, upper, rounding) == "proved":
            break
        tolerance = smallest([guarantee.error_bound * 99 / 100, eps.value - (upper + rounding - guarantee.error_bound)])
    else:
        return Construction(
            problem, eps, method.name, guarantee, None, "the noise in its values takes too much of the tolerance"
        )
    if formula:
        certificate = sampled_certificate(network, problem, upper, searching())
    else:
        certificate = Certificate(ZERO.as_lower_bound(), upper, (), (), tight=False, evidence="theorem")
    if function and member:
        check_member(problem, network, member, float(upper + rounding))
    guarantee = guarantee._replace(error_bound=largest([guarantee.error_bound, upper + rounding]))
    witness = ProvedNetwork(
        with_problem(network, problem), certificate, "error budget", np.finfo(method.dtype).nmant + 1, rounding
    )
    return Construction(problem, eps, method.name, guarantee, witness, rests_on=_CALLERS_WORD if function else None)


def construct_in_floats(
    methods: Sequence[Method], eps: Number, function: Callable[..., ArrayLike] | None, deadline: float
) -> Construction:
    """By the narrowest of the methods that apply."""
    problem = methods[0].problem
    try:
        with time_limit(deadline):
            found = compare(methods, lambda method: method.narrowest(eps.value), eps)
            if found.out_of_time and not found.results:
                raise OutOfTimeError
            method = next(each for each in methods if each.name == found.best.method)
            assert isinstance(method, FloatMethod)
            return _construct(method, eps, function)
    except (OutOfTimeError, NotBuiltError) as error:
        return Construction(problem, eps, methods[0].name, None, None, str(error) or OUT_OF_TIME)
