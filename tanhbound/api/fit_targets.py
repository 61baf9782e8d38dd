"""Reads what a fit is to follow: formulas, another network, or the solution of an equation."""

from __future__ import annotations

import os
import re
from collections.abc import Sequence
from dataclasses import replace
from typing import Any, NamedTuple, cast

from tanhbound import limits
from tanhbound.api.certifying import inputs_implied
from tanhbound.api.solutions import read_solution
from tanhbound.arithmetic.real import Real
from tanhbound.errors import InputError
from tanhbound.models.network import Network, SavedProblem
from tanhbound.models.statement import StatementOptions, read_statement, with_problem
from tanhbound.models.storage import read_models
from tanhbound.problem.box import Box
from tanhbound.problem.formula import FormulaTarget
from tanhbound.problem.problem import Problem
from tanhbound.problem.reading.choices import read_texts
from tanhbound.problem.reading.inputs import NAME_EACH, WrittenFormula, arrange, formula_text
from tanhbound.problem.reading.lets import read_ranges
from tanhbound.problem.reading.numbers import Number, read_integer
from tanhbound.problem.reading.options import EQUATION_OPTIONS, InputOptions, is_given, read_problem
from tanhbound.problem.reading.tokens import read_header
from tanhbound.problem.reading.written_equations import EquationOptions, TextsLike
from tanhbound.problem.reading.written_regions import WrittenDomain
from tanhbound.proofs.errors import references
from tanhbound.proofs.errors.certificate import check_order, formula_of
from tanhbound.proofs.errors.references import Reference
from tanhbound.proofs.requests import share_of
from tanhbound.proofs.second_opinion import confirm_on, derivatives_up_to
from tanhbound.search.requests import searching
from tanhbound.search.solutions.aims import pinned_for_fit

# The most of the time that pinning an equation's solution may take.
_SOLUTION_SHARE = 0.5


class TargetOptions(InputOptions, EquationOptions, total=False):
    """The options of `fit` that say what is asked, by the same names."""

    f: TextsLike | None
    against: Any
    against_activation: str | None
    layers: str | Sequence[str] | None


class Asked(NamedTuple):
    problem: Problem
    reference: Reference
    formulas: tuple[FormulaTarget, ...] = ()


class _Unbuilt(NamedTuple):
    """What a statement needs to know of the network that is yet to be fitted."""

    inputs: int
    outputs: int
    problem: SavedProblem
    input_names: tuple[str, ...] | None = None
    output_names: tuple[str, ...] | None = None


def _domain_of(box: Box) -> SavedProblem:
    ends = tuple((axis.low.text, axis.high.text) for axis in box.inputs)
    return SavedProblem(domain=ends, variables=tuple(axis.name for axis in box.inputs), where=box.where or None)


def _one_formula(options: dict[str, Any]) -> Asked:
    problem = read_problem(on_region=True, **options)
    formula = formula_of(problem)
    return Asked(problem, Reference(formula, (0,), (formula.root,)), (formula,))


def _named_formulas(texts: Sequence[str], options: dict[str, Any]) -> Asked:
    """Without `outputs`, the formulas name the outputs, in order."""
    names = options.pop("outputs", None) or [read_header(text).name for text in texts]
    if not all(names):
        raise InputError('--f: name the output that each formula is for, as in --f "u = sin(x)" --f "v = cos(x)"')
    axes = read_ranges(options)
    options.pop("domain", None)
    dimension = read_integer(options.pop("d"), "--d", 1, limits.DIMENSION) if "d" in options else None
    written = [WrittenFormula(text, options.get("let"), [axis.name for axis in axes if axis.name]) for text in texts]
    headers = {tuple(each.header) for each in written if each.header}
    if len(headers) > 1 and not (axes and all(axis.name for axis in axes)):
        raise InputError(f"--domain: the targets list the inputs in different ways; {NAME_EACH}")
    region = WrittenDomain(options.get("where"), options.get("let"), [axis.name for axis in axes if axis.name])
    used = list(dict.fromkeys([*(name for each in written for name in each.used), *region.used]))
    box = arrange(axes, dimension, used, min(headers, default=()))
    named = len(re.findall(r"[^\s,]+", " ".join(read_texts(names, "--outputs")).strip("[]() ")))
    if named != len(texts):
        raise InputError(
            f"--outputs: it names {named}, but there are {len(texts)} formula(s); give each output one --f"
        )
    statement = read_statement(_Unbuilt(len(box.inputs), named, _domain_of(box)), outputs=names, **options)
    reference = references.of_formulas(statement)
    problem = statement.problem(reference.target)
    return Asked(problem, reference, tuple(formula for _, formula in statement.targets))


def _another_network(options: dict[str, Any], deadline: float) -> Asked:
    source, activation, layers = (options.pop(name, None) for name in ("against", "against_activation", "layers"))
    try:
        (other,) = read_models([source], activation, layers, inputs_implied(cast(StatementOptions, options)))
    except InputError as error:  # Here --activation is the fitted network's.
        raise InputError(f"--against: {error}".replace("--activation", "--against-activation")) from None
    statement = read_statement(other, against=True, **options)
    name = os.path.basename(source) if isinstance(source, str | os.PathLike) else ""
    reference = references.of_network(other, name, other, statement, searching(deadline))
    return Asked(statement.problem(reference.target), reference)


def _solution(options: dict[str, Any], tolerance: Real, deadline: float) -> Asked:
    problem = read_solution(**options)
    check_order(problem.k, problem.d)
    return Asked(problem, pinned_for_fit(problem, tolerance, share_of(deadline, _SOLUTION_SHARE)))


def _asked(options: dict[str, Any], tolerance: Real, deadline: float) -> Asked:
    equations = [name for name in EQUATION_OPTIONS if name in options]
    kinds = [name for name in ("f", "against", *equations[:1]) if name in options]
    if len(kinds) > 1:
        raise InputError(f"--{' and --'.join(kinds)} each describe the target; keep one")
    if not kinds:
        raise InputError('--f: it is missing; give the function to fit, as in --f "sin(2*pi*x)", or --against or --pde')
    if "against" in options:
        return _another_network(options, deadline)
    for name in options.keys() & {"against_activation", "layers"}:
        raise InputError(f"--{name.replace('_', '-')}: it describes the file of --against; add that, or drop it")
    if equations:
        return _solution(options, tolerance, deadline)
    texts = options["f"] if isinstance(options["f"], list | tuple) else [options["f"]]
    if len(texts) == 1 and "outputs" not in options:
        return _one_formula(options)
    return _named_formulas(list(map(formula_text, texts)), options)


def read_target(given: TargetOptions, tolerance: Real, deadline: float) -> Asked:
    if unknown := given.keys() - TargetOptions.__annotations__.keys():
        raise TypeError(f"unexpected keyword argument {min(unknown)!r}")
    asked = _asked({name: value for name, value in given.items() if is_given(value)}, tolerance, deadline)
    if not asked.problem.d:
        raise InputError("--domain: every input is fixed; give at least one a range, as in x=0:1")
    check_order(asked.problem.k, asked.problem.d)
    return asked._replace(formulas=()) if asked.problem.box.is_cut else asked  # A plan needs them on the whole box.


def with_what_a_file_holds(network: Network, problem: Problem) -> Network:
    """A file holds one formula, and no norm but the largest absolute error. Of any other problem it gets the domain."""
    if problem.norm != "max" or problem.relative:
        return replace(network, problem=_domain_of(problem.box))
    if isinstance(problem.target, FormulaTarget):
        return with_problem(network, problem)
    return replace(network, problem=replace(_domain_of(problem.box), k=problem.k))


def confirm_target(problem: Problem, reference: Reference, worst: Sequence[Sequence[Number]] | None = None) -> None:
    """Runs the user's own model, if one is the target."""
    if reference.model:
        confirm_on(
            reference.model, problem.box, derivatives_up_to(problem.k, reference.model_outputs, problem.box), worst
        )
