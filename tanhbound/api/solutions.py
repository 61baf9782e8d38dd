"""Reads the options that describe a solution, where there is no network to name its inputs."""

from __future__ import annotations

from typing import Unpack

from tanhbound import limits
from tanhbound.errors import InputError
from tanhbound.problem.norms import read_measure
from tanhbound.problem.problem import Problem
from tanhbound.problem.reading.inputs import arrange
from tanhbound.problem.reading.lets import read_ranges
from tanhbound.problem.reading.numbers import read_integer
from tanhbound.problem.reading.options import EquationOptions, InputOptions, is_given
from tanhbound.problem.reading.written_equations import WrittenEquations, read_output_names, unknowns_named
from tanhbound.problem.reading.written_regions import WrittenDomain
from tanhbound.proofs.solutions.target import SolutionTarget
from tanhbound.search.solutions.finder import SolutionSearch


class SolutionOptions(EquationOptions, InputOptions, total=False):
    """The options that describe a solution, by the command line's names."""


def read_solution(**given: Unpack[SolutionOptions]) -> Problem:
    if unknown := given.keys() - SolutionOptions.__annotations__.keys():
        raise TypeError(f"unexpected keyword argument {min(unknown)!r}")
    options: SolutionOptions = {name: value for name, value in given.items() if is_given(value)}  # type: ignore[assignment]
    if "pde" not in options:
        raise InputError('--pde: conditions alone name no target; add the equation, as in --pde "u_t = u_xx"')
    measure = read_measure(options)
    dimension = None if (d := options.get("d")) is None else read_integer(d, "--d", 1, limits.DIMENSION)
    axes = read_ranges(options)
    names = [axis.name for axis in axes if axis.name]
    outputs = read_output_names(options.get("outputs")) or unknowns_named(options, options.get("let"), names)
    if clashes := set(outputs) & set(names):
        raise InputError(f"--domain: {min(clashes)} is the solution; give that input another name")
    written = WrittenEquations(options, options.get("let"), names, outputs)
    region = WrittenDomain(options.get("where"), written.lets, names)
    used = list(dict.fromkeys([*written.used, *region.used]))
    box = region.on(arrange(axes, dimension, used, taken=[*outputs, *written.lets.names]))
    if not box.dimension:
        raise InputError("--domain: every input is fixed; give at least one a range, as in x=0:1")
    target = SolutionTarget(written.on(box, range(len(outputs))), SolutionSearch)
    if target.outputs != len(outputs):
        raise InputError(
            f"--outputs: it names {len(outputs)}, but the equations are about {target.outputs}; name only those"
        )
    return Problem.of(target, box, measure)
