"""Works out the problem that a network is certified against, from its file and the options."""

from __future__ import annotations

from dataclasses import replace
from typing import Unpack

from tanhbound.errors import InputError
from tanhbound.formulas.numbers import read_integer
from tanhbound.networks.network import Network, SavedProblem
from tanhbound.problem.box import Axis, read_axes, read_identifier
from tanhbound.problem.formula import FormulaTarget
from tanhbound.problem.inputs import WrittenFormula, position
from tanhbound.problem.norms import read_measure
from tanhbound.problem.problem import FormulaOptions, Problem, is_given, read_problem


def _ranges(network: Network, given: list[Axis]) -> list[Axis]:
    """One range for each input: those given, completed from the file."""
    saved, count = network.problem, network.inputs
    names = [read_identifier(name, "the file's variables") for name in saved.variables or ()]
    if len(set(names)) < len(names):
        raise InputError("the file's variables: a name is given twice; give each input its own")
    ranges = [(low, high) for low, high in saved.domain or [("0", "1")] * count]
    chosen = {axis.name: axis for axis in given}
    if names and chosen.keys() <= set(names):
        kept = read_axes(dict(zip(names, ranges, strict=True)), "the file's domain")
        return [chosen.get(axis.name, axis) for axis in kept]
    if (
        names
        and chosen.keys() & set(names)
        and any(axis.name not in ("", name) for axis, name in zip(given, names, strict=False))
    ):
        raise InputError(f"--domain: the file names its inputs {', '.join(names)}; use those names")
    axes = given or read_axes(ranges, "the file's domain")
    axes = axes * count if len(axes) == 1 and not axes[0].name else axes
    if len(axes) != count:
        raise InputError(
            f"--domain: the network has {count} inputs, but {len(axes)} are given; give each, in input order"
        )
    return [axis._replace(name=axis.name or name) for axis, name in zip(axes, names or [""] * count, strict=True)]


def problem_for(network: Network, **options: Unpack[FormulaOptions]) -> Problem:
    saved, formula = network.problem, options.get("f")
    if formula is None and saved.target is None:
        raise InputError(
            '--f: the file names no target; give the function that it approximates, as in --f "sin(2*pi*x)"'
        )
    if (
        is_given(dimension := options.get("d"))
        and dimension is not None
        and read_integer(dimension, "--d", 1) != network.inputs
    ):
        raise InputError(f"--d: the network has {network.inputs} inputs; drop --d")
    axes = _ranges(network, read_axes(options.get("domain") if is_given(options.get("domain")) else None, "--domain"))
    named = [axis.name for axis in axes if axis.name]
    text = saved.target if formula is None else formula
    assert text is not None
    used = WrittenFormula(text, options.get("let"), named).used
    letters = [name for name in used if name not in named and position(name) is None]
    unnamed = len(axes) - len(named)
    if len(letters) > unnamed:
        raise InputError(
            f"--f: it uses {', '.join(used)}, but the network has {len(axes)} input(s) {' '.join(named)}".strip()
        )
    if letters and (len(letters) < unnamed or ("t" in letters and len(letters) > 1)):
        raise InputError(
            "--domain: the order of the network's inputs cannot be guessed; name each, in input order, "
            "as in --domain t=0:1 --domain x=-1:1"
        )
    domain = [f"{axis.name + '=' if axis.name else ''}{axis.low.text}:{axis.high.text}" for axis in axes]
    measure = read_measure(options.get("k"), options.get("norm"), options.get("relative"), saved.k or 0)
    problem = read_problem(f=text, let=options.get("let"), domain=domain, d=network.inputs, **measure._asdict())
    if [axis.name for axis in problem.box.inputs if axis.name in named] != named:
        raise InputError("--domain: give x1, x2, … in that order, which is the order of the network's inputs")
    return problem


def with_problem(network: Network, problem: Problem) -> Network:
    """The network, carrying what `certify` needs to check it again from its file."""
    assert isinstance(problem.target, FormulaTarget)
    inputs = problem.box.inputs
    domain = tuple((axis.low.text, axis.high.text) for axis in inputs)
    return replace(
        network,
        problem=SavedProblem(problem.target.formula.text, domain, tuple(axis.name for axis in inputs), problem.k),
    )
