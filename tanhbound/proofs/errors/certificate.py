"""`Certificate`: the error of a network against a target, in exact arithmetic."""

from __future__ import annotations

import math
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from tanhbound import limits
from tanhbound.arithmetic.balls import exact_real
from tanhbound.arithmetic.real import Real, largest, smallest
from tanhbound.arithmetic.spread import spread_points
from tanhbound.errors import InputError, NoBoundError
from tanhbound.graph import tree, vectors
from tanhbound.graph.derivatives import has_jumps
from tanhbound.graph.rewriting import substituted
from tanhbound.graph.tree import Node
from tanhbound.models.model import Model
from tanhbound.problem.box import Box
from tanhbound.problem.formula import FormulaTarget
from tanhbound.problem.problem import Problem
from tanhbound.problem.reading.numbers import Number
from tanhbound.proofs.errors.bounds import FAST_DIMENSION, FLOOR, Bound, ends
from tanhbound.proofs.errors.enclosing import enclose
from tanhbound.proofs.errors.expression import Expression
from tanhbound.proofs.errors.samples import SampledSizes
from tanhbound.proofs.errors.signs import first_unmet
from tanhbound.proofs.errors.witnesses import witness_of
from tanhbound.proofs.numbers.domains import conditions
from tanhbound.proofs.numbers.pieces import Frame
from tanhbound.proofs.requests import Figures, Request
from tanhbound.proofs.rounding.runtime import as_run
from tanhbound.proofs.verdicts import Gate, Verdict
from tanhbound.theory.counts import MultiIndex, monomial_count

_SAMPLED_POINTS = 32


class DerivativeBound(NamedTuple):
    """The norm of one derivative of the error is in [lower, upper]. The derivative lists every input."""

    derivative: MultiIndex
    lower: Real
    upper: Real


@dataclass(frozen=True)
class Certificate:
    """The error, in exact arithmetic, lies in [lower, upper].

    For the largest error, its `derivative` at the point `at` is at least `lower` in size. Both list every
    input, and are empty for an integral. `tight` says that upper/lower is within the ratio asked for, or that
    upper is below 1e-30. It is `cut_short` if time ran out on its search.
    """

    lower: Real
    upper: Real
    at: tuple[Number, ...]
    derivative: MultiIndex
    tight: bool
    evidence: str = "certified"
    parts: tuple[DerivativeBound, ...] = ()
    cut_short: bool = False

    def verdict(self, tolerance: Real) -> Verdict:
        """In exact arithmetic."""
        return Gate(tolerance).verdict(self.lower, self.upper)


def is_tight(lower: Real, upper: Real | None, ratio: Real) -> bool:
    return upper is not None and upper.certainly_at_most(largest([ratio * lower, FLOOR]))


def no_bound_reason(cut_short: bool) -> str:
    if cut_short:
        return "no bound was found in time; raise --timeout"
    return "no bound was found, as a slope is not bounded somewhere, or a value passes 1e300; narrow the --domain"


def check_order(order: int, dimension: int) -> None:
    if (count := monomial_count(order, dimension + 1)) > limits.PARTIAL_DERIVATIVES:
        raise InputError(
            f"--k: that is {count:,} partial derivatives, past the limit of {limits.PARTIAL_DERIVATIVES:,}; lower it"
        )


def check_smoothness(target: FormulaTarget, order: int) -> None:
    if target.smoothness is not None and order > target.smoothness:
        raise InputError(f"--k: the error in derivatives of order {order} is not bounded for {target.text}; lower it")


def formula_of(problem: Problem) -> FormulaTarget:
    """The problem's formula, checked to have the derivatives that the norm measures."""
    target = problem.target
    assert isinstance(target, FormulaTarget)
    check_smoothness(target, problem.k)
    check_order(problem.k, problem.d)
    return target


def check_defined(model: Model, box: Box, request: Request) -> None:
    """Proves that the model takes no root, logarithm or reciprocal outside its domain, anywhere on the box."""
    if need := first_unmet(conditions(as_run(model.graph, box.input_nodes(), False)), box, request):
        raise NoBoundError(
            f"the network is not proved to be defined on the whole domain: it divides by a value, or takes its root or "
            f"logarithm, that must be {need}; narrow the --domain"
        )


def outputs_on(model: Model, box: Box | None, order: int) -> list[Node]:
    """Each output as a graph in the box's free inputs, or in all, checked to have bounded derivatives of this order."""
    graph = substituted(model.graph, box.input_nodes() if box else list(map(tree.variable, range(model.inputs))))
    if order and has_jumps(graph, order):
        raise InputError(f"--k: the network has kinks, so its derivatives of order {order} are not bounded; lower it")
    return [vectors.pick(vectors.spread(graph, model.outputs), [place]) for place in range(model.outputs)]


def _certificate(expression: Expression, bounds: list[Bound], request: Request) -> Certificate:
    (lower, upper), box = ends(request.norm, bounds), expression.frame.box
    cut_short = any(each.cut_short for each in bounds)
    if upper is None:
        raise NoBoundError(no_bound_reason(cut_short))
    at: tuple[Number, ...] = ()
    derivative: MultiIndex = ()
    if request.norm == "max":
        worst = max(range(len(bounds)), key=lambda place: bounds[place].lower.log_estimate())
        lower, at = witness_of(expression, worst, bounds[worst], request.deadline)
        derivative = box.for_every_input(expression.components[worst][1])
        bounds = [each._replace(lower=smallest([each.lower, lower])) for each in bounds]
        bounds[worst] = bounds[worst]._replace(lower=lower)
    parts = []
    for place, index in enumerate(expression.indices):
        own_lower, own_upper = ends(request.norm, bounds[place :: len(expression.indices)])
        parts.append(DerivativeBound(box.for_every_input(index), own_lower.as_lower_bound(), own_upper or upper))
    tight = is_tight(lower, upper, request.ratio)
    return Certificate(lower.as_lower_bound(), upper, at, derivative, tight, parts=tuple(parts), cut_short=cut_short)


def certificate_of(expression: Expression, request: Request, each_part: bool) -> Certificate:
    """For the norm of all its components together. They must be defined on the box.

    With `each_part`, the search also brings each derivative's own figure within the ratio.
    """
    groups = np.tile(np.arange(len(expression.indices)), len(expression.roots))
    if not each_part or expression.dimension > FAST_DIMENSION:
        groups[:] = 0
    return _certificate(expression, enclose(expression, request, Figures(groups, True)), request)


def _error(network: Model, problem: Problem) -> Node:
    return formula_of(problem).root - outputs_on(network, problem.box, problem.k)[0]


def prove(network: Model, problem: Problem, request: Request) -> Certificate:
    """The absolute error of a network's first output against the problem's formula, in the problem's norm."""
    check_defined(network, problem.box, request)
    request = request._replace(norm=problem.norm)
    return certificate_of(Expression([_error(network, problem)], Frame(problem.box), problem.k), request, False)


def sampled_certificate(network: Model, problem: Problem, upper: Real, request: Request) -> Certificate:
    """Completes an upper bound on the largest error, proved some other way, with the worst of a few points."""
    expression = Expression([_error(network, problem)], Frame(problem.box), problem.k)
    samples = SampledSizes(expression)
    samples.in_balls(spread_points(_SAMPLED_POINTS, problem.d))
    seen = zip(samples.sizes, samples.points, strict=True)
    bounds = [Bound(exact_real(size), upper, point, np.full(len(point), 1e-2)) for size, point in seen]
    return _certificate(expression, bounds, request.until(math.inf))
