"""The JSON of problems and guarantees. `tanhbound/schema.json` describes it."""

from __future__ import annotations

from functools import lru_cache

from tanhbound.arithmetic.decimals import Rounded, as_decimal
from tanhbound.arithmetic.printing import count_json, round_down, round_up
from tanhbound.arithmetic.real import Real, RealLike
from tanhbound.cli.solutions import solution_document
from tanhbound.problem.box import Axis
from tanhbound.problem.problem import Problem
from tanhbound.problem.reading.numbers import Number
from tanhbound.proofs.theorems.method import Guarantee
from tanhbound.sizing.comparison import Comparison

Document = dict[str, object]
Figure = int | float | str


@lru_cache(maxsize=1)
def up(value: RealLike, digits: int) -> Figure:
    return round_up(value, digits).json()


def down(value: Real, digits: int) -> Figure:
    return round_down(value, digits).json()


def unrounded(value: Real, digits: int) -> Rounded:
    """A chosen value, such as δ or the tolerance: whole if it is a decimal, else rounded up."""
    exact = value.exact()
    return (None if exact is None else as_decimal(exact)) or round_up(value, digits)


def _range(axis: Axis) -> list[Figure]:
    return [end.json() for end in (axis.low, axis.high)]


@lru_cache(maxsize=1)
def _problem(problem: Problem) -> Document:
    document: Document = {
        "target": dict(problem.target.fields),
        "d": problem.d,
        "k": problem.k,
        "norm": problem.norm,
        "relative": problem.relative,
        **({"pointwise": True} if problem.pointwise else {}),
        **({"dtype": problem.dtype} if problem.dtype else {}),
        **({"max_weight": problem.max_weight.json()} if problem.max_weight else {}),
        "variables": [axis.name for axis in problem.box.inputs],
        "domain": list(map(_range, problem.box.inputs)),
    }
    if problem.box.where:
        document |= {"where": list(problem.box.where), "whole_box": not problem.box.is_cut}
    if problem.k and 0 < len(problem.box.axes) < len(problem.box.inputs):
        document["derivatives_along"] = [axis.name for axis in problem.box.axes]
    return document | ({"support": list(map(_range, problem.support))} if problem.support else {})


def gates_of(problem: Problem, tolerance: Number | None) -> dict[str, Number]:
    """By their options' names, from the tolerance that the problem was sized for."""
    gate = getattr(problem.target, "gate", None)
    named = {"max_residual": tolerance, "eps": gate and gate.eps} if problem.is_about_residuals else {"eps": tolerance}
    return {name: each for name, each in named.items() if each}


def problem_document(problem: Problem, digits: int, eps: Number | None = None) -> Document:
    return _problem(problem) | {
        name: unrounded(each.value, digits).json() for name, each in gates_of(problem, eps).items()
    }


def row_document(row: Guarantee, figure: str, digits: int) -> Document:
    return {
        "method": row.method,
        "source": row.source,
        **({} if row.N is None else {"N": count_json(row.N, digits)}),
        "s": count_json(row.s, digits),
        "delta": unrounded(row.delta, digits).json(),
        "widths": [count_json(width, digits) for width in row.widths],
        "width": count_json(row.width, digits),
        "parameters": count_json(row.parameters, digits),
        f"{figure}_bound": up(row.error_bound, digits),
        "evidence": row.evidence,
        **({} if row.max_weight is None else {"dtype": row.dtype, "max_weight": up(row.max_weight, digits)}),
        **({} if row.steps is None else {"steps": [count_json(step, digits) for step in row.steps]}),
        **({} if row.plan is None else {"plan": [list(layer) for layer in row.plan]}),
    }


def comparison_document(comparison: Comparison, digits: int) -> Document:
    problem = problem_document(comparison.problem, digits, comparison.eps) | {"depth": comparison.depth}
    if comparison.widths:
        problem["widths"] = [count_json(width, digits) for width in comparison.widths]
    rows = {row.method: row_document(row, comparison.problem.figure, digits) for row in comparison.results}
    document: Document = {
        "problem": problem,
        # Not null, and not absent: jq would hold `.best.error_bound < 1e-6` to be true of either.
        "best": bool(rows) and rows[comparison.best.method],
        "results": list(rows.values()),
        "skipped": [skipped._asdict() for skipped in comparison.skipped],
    }
    document |= solution_document(comparison.problem.target, digits)
    if floor := comparison.floor:
        document["floor"] = {
            "parameters": count_json(floor.parameters, digits, upward=False),
            "width": count_json(floor.width, digits, upward=False),
        }
    if comparison.out_of_time:
        document["out_of_time"] = True
    if comparison.max_width is not None:
        document |= {"max_width": count_json(comparison.max_width, digits), "ok": comparison.ok}
    return document
