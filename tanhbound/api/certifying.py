"""`certify`."""

from __future__ import annotations

import os
import time
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from typing import Unpack

from tanhbound import limits
from tanhbound.api.problems import read_max_residual
from tanhbound.arithmetic.printing import round_down, round_up
from tanhbound.arithmetic.real import Real, power_of_ten, real
from tanhbound.deadlines import OutOfTimeError, Progress, time_limit
from tanhbound.errors import InputError, NoBoundError
from tanhbound.figures.canvas import check_picture
from tanhbound.figures.errors import draw_certification
from tanhbound.files import PathLike
from tanhbound.models.model import Model
from tanhbound.models.network import FLOAT_TYPES, Network
from tanhbound.models.statement import Statement, StatementOptions, read_statement
from tanhbound.models.storage import Source, read_models
from tanhbound.problem.norms import read_flag
from tanhbound.problem.problem import Problem
from tanhbound.problem.reading.choices import read_name
from tanhbound.problem.reading.lets import read_ranges
from tanhbound.problem.reading.numbers import (
    Number,
    NumberLike,
    read_number,
    read_positive,
    read_seconds,
    read_tolerance,
)
from tanhbound.proofs.errors import references
from tanhbound.proofs.errors.assessment import Assessment, assess
from tanhbound.proofs.errors.certificate import Certificate, DerivativeBound, check_defined, check_order, outputs_on
from tanhbound.proofs.errors.references import Reference
from tanhbound.proofs.errors.residuals import ResidualBound, residual_bounds
from tanhbound.proofs.requests import DEFAULT_RATIO, GRACE_SECONDS, Request, share_of
from tanhbound.proofs.second_opinion import confirm_on, derivatives_up_to
from tanhbound.proofs.solutions.errors import PartialError, against_a_part, against_solution
from tanhbound.proofs.solutions.solution import Solution
from tanhbound.proofs.solutions.target import SolutionTarget
from tanhbound.proofs.verdicts import Gate, Verdict, counts_rounding, overall
from tanhbound.search.requests import searching
from tanhbound.search.solutions.aims import pinned_for_error
from tanhbound.search.solutions.finder import SolutionSearch

_RATIO_PLACES = 6
# With a target too, the residuals take at most this share of the time.
_RESIDUALS_SHARE = 0.7
_NOT_SOUGHT = "the solution has not been sought yet"


@dataclass(frozen=True, repr=False)
class Certification:
    """It is true only if every gate is proved, or, with no gate, if every figure is within the ratio.

    `error` is None if there is no target to measure against, and `missing` then says why. If the target is the
    solution of the equations, that is `within` this distance of the polynomials that stood in. If it was followed for
    only a part of the time, `partial` has what that shows.
    `counts_rounding` says that the verdict is about the network as it runs. `left_out` names what else is in
    the files of bare weights.
    """

    problem: Problem
    network: Model
    outputs: tuple[int, ...]
    eps: Number | None
    error: Assessment | None
    missing: str | None = None
    residuals: tuple[ResidualBound, ...] = ()
    max_residual: Number | None = None
    within: Real | None = None
    counts_rounding: bool = True
    left_out: tuple[str, ...] = ()
    partial: PartialError | None = None

    def _error(self) -> Assessment:
        if self.error is None:
            raise NoBoundError(self.missing)
        return self.error

    @property
    def output(self) -> int:
        """The first of the outputs that are measured."""
        return self.outputs[0]

    @property
    def certificate(self) -> Certificate:
        return self._error().certificate

    @property
    def lower(self) -> Real:
        return self.certificate.lower

    @property
    def upper(self) -> Real:
        return self.certificate.upper

    @property
    def parts(self) -> tuple[DerivativeBound, ...]:
        return self.certificate.parts

    @property
    def rounding_error_bound(self) -> Real | None:
        """What running the network in its float type can add to the error: None if there is no bound."""
        return self._error().rounding

    @property
    def verdict(self) -> Verdict | None:
        """On `eps` and `max_residual` together."""
        on_error: Verdict | None = self.error.verdict if self.error else "undecided" if self.eps else None
        if self.partial and self.eps:
            on_error = Gate(self.eps.value).verdict(self.partial.lower, None)
        return overall([on_error, *(each.verdict for each in self.residuals)])

    @property
    def reason(self) -> str | None:
        """Why the verdict is undecided."""
        if self.verdict != "undecided":
            return None
        open_rows = [each for each in self.residuals if each.verdict == "undecided"]
        if open_rows:
            return f"for {open_rows[0].equation} ({open_rows[0].where}), {open_rows[0].reason}"
        return self.error.reason if self.error else self.missing

    @property
    def tight(self) -> bool:
        return all(each.tight for each in self.residuals) and (self.error is None or self.certificate.tight)

    def __bool__(self) -> bool:
        return self.verdict == "proved" if self.verdict else self.tight

    def __repr__(self) -> str:
        said: list[str] = [self.verdict] if self.verdict else []
        said += [f"error in [{round_down(self.lower, 4)}, {round_up(self.upper, 4)}]"] if self.error else []
        said += [f"{len(self.residuals)} residual(s)"] if self.residuals else []
        return f"<Certification: {', '.join(said)}>"


def _read_ratio(given: NumberLike | None) -> Real:
    ratio = read_number(DEFAULT_RATIO if given is None else given, "--ratio").value
    if not (1 + power_of_ten(-_RATIO_PLACES)).certainly_at_most(ratio) or ratio.certainly_above(10**6):
        raise InputError(f"--ratio: give a value from 1 + 1e-{_RATIO_PLACES} to 1e6, such as 1.01")
    return ratio


def inputs_implied(options: StatementOptions) -> int | None:
    """The number of inputs that the options speak of, where they show it."""
    axes = read_ranges(options)
    if len(axes) > 1 or any(axis.name for axis in axes):
        return len(axes)
    with suppress(InputError):
        dimension = read_number(options.get("d") or "", "--d").value.exact()
        return int(dimension) if dimension else None
    return None


def _check_demands(model: Model, dtype: str | None, max_weight: NumberLike | None) -> None:
    """A problem that states the network's type, or the size of its weights, is not about any other network."""
    if dtype is not None and (wanted := read_name(dtype, "--dtype", FLOAT_TYPES)) != model.dtype:
        raise InputError(f"--dtype: the network runs in {model.dtype}, not {wanted}; convert it, or drop --dtype")
    if max_weight is not None:
        cap = read_positive(max_weight, "--max-weight", "100")
        if not isinstance(model, Network):
            raise InputError("--max-weight: only a dense chain has plain weights to measure; drop it")
        if not real(model.max_weight).certainly_at_most(cap.value):
            raise InputError(f"--max-weight: the network has weights up to {round_up(model.max_weight, 3)}; raise it")


def _confirm(model: Model, statement: Statement, reference: Reference | None, known: Certification | None) -> None:
    """Runs the user's own models: at the worst points of what is `known`, or before that, all over the domain."""
    box, order, worst = statement.box, statement.measure.k, None
    if known is not None:
        places = [known.certificate.at if known.error else (), *(row.at for row in known.residuals)]
        places.append(known.partial.at if known.partial else ())
        worst = list(filter(None, places))
    measured = derivatives_up_to(order, reference.outputs if reference else (), box)
    confirm_on(model, box, [*measured, *statement.equations.unknowns()], worst)
    if reference and reference.model:
        confirm_on(reference.model, box, derivatives_up_to(order, reference.model_outputs, box), worst)


def _residuals(model: Model, statement: Statement, request: Request, exact: bool) -> tuple[ResidualBound, ...]:
    if not statement.equations:
        return ()
    try:
        with time_limit(request.deadline + GRACE_SECONDS):
            residuals = statement.equations.residuals(outputs_on(model, None, 0))
    except OutOfTimeError:
        raise NoBoundError("time ran out while the derivatives were written out; raise --timeout") from None
    return residual_bounds(residuals, model, request, exact)


def _with_solution(known: Certification, request: Request, exact: bool) -> tuple[Certification, Reference | None]:
    """Whatever stands in the way becomes the reason, so that the residuals are never lost."""
    model, problem = known.network, known.problem
    assert isinstance(problem.target, SolutionTarget)
    try:
        solution = pinned_for_error(model, problem, request)
        error = against_solution(model, problem, solution, request, exact)
    except InputError as obstacle:
        known, part = replace(known, missing=str(obstacle)), problem.target.closest
        if isinstance(part, Solution) and known.eps and not problem.relative:
            with suppress(NoBoundError):
                known = replace(known, partial=against_a_part(model, problem, part, request))
        return known, None
    found = replace(known, outputs=solution.outputs, error=error, missing=None, within=solution.within)
    return found, solution.reference(problem.target, problem.norm)


def certify(
    network: Source,
    *,
    eps: NumberLike | None = None,
    max_residual: NumberLike | None = None,
    exact: bool | None = None,
    against: Source | None = None,
    activation: str | None = None,
    layers: str | Sequence[str] | None = None,
    dtype: str | None = None,
    max_weight: NumberLike | None = None,
    ratio: NumberLike | None = None,
    timeout: NumberLike | None = None,
    plot: PathLike | None = None,
    progress: Progress | None = None,
    on_residuals: Callable[[Certification], None] | None = None,
    **options: Unpack[StatementOptions],
) -> Certification:
    """Encloses a network's error against a target, and its residuals. What is left out comes from its file.

    `network` and `against` are each a file, a loaded network, or a `torch.nn.Module`. With equations and no other
    target, the error is against their solution, and `on_residuals` is given all that is known before that is sought.
    """
    deadline = time.monotonic() + read_seconds(timeout, limits.CERTIFY_SECONDS)
    tolerance = None if eps is None else read_tolerance(eps)
    gate = None if max_residual is None else read_max_residual(max_residual)
    exact = read_flag(exact, "--exact")
    request = searching(deadline)._replace(ratio=_read_ratio(ratio), progress=progress)
    if plot is not None:
        check_picture(plot)
    model, *others = read_models(
        [network] if against is None else [network, against], activation, layers, inputs_implied(options)
    )
    other = others[0] if others else None
    _check_demands(model, dtype, max_weight)
    statement = read_statement(model, against=other is not None, **options)
    if gate and not statement.equations:
        raise InputError("--max-residual: there is no equation; add --pde or --bc, or use --eps for the error")
    check_order(statement.measure.k, statement.box.dimension)
    check_defined(model, statement.box, request)

    reference: Reference | None = None
    if other is not None:
        name = os.path.basename(against) if isinstance(against, str | os.PathLike) else ""
        reference = references.of_network(other, name, model, statement, request)
    elif statement.targets:
        reference = references.of_formulas(statement)
    _confirm(model, statement, reference, None)
    request = request._replace(norm=statement.measure.norm)
    own_deadline = share_of(deadline, _RESIDUALS_SHARE) if reference else deadline
    residuals = _residuals(
        model, statement, request._replace(tolerance=gate and gate.value, deadline=own_deadline), exact
    )

    target = reference.target if reference else SolutionTarget(statement.equations, SolutionSearch)
    problem = statement.problem(target)
    request = request._replace(tolerance=tolerance and tolerance.value)
    result = Certification(
        problem,
        model,
        tuple(range(model.outputs)),
        tolerance,
        None,
        _NOT_SOUGHT,
        residuals,
        gate,
        counts_rounding=counts_rounding(model, exact),
        left_out=model.left_out + (other.left_out if other else ()),
    )
    if reference:
        error = assess(model, reference, problem, request, exact=exact, each_part=True)
        result = replace(result, outputs=reference.outputs, error=error, missing=None)
    else:
        if on_residuals:
            on_residuals(result)
        result, reference = _with_solution(result, request, exact)
    _confirm(model, statement, reference, result)
    if plot is not None:
        draw_certification(plot, model, problem, reference, result.certificate if result.error else None, residuals)
    return result
