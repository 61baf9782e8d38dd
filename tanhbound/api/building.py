"""`build`."""

from __future__ import annotations

import time
from collections.abc import Callable
from typing import Unpack

from numpy.typing import ArrayLike

from tanhbound import limits
from tanhbound.api.problems import read_any_problem
from tanhbound.construction.builder import BUILDERS, Construction, Saving, construct
from tanhbound.construction.in_floats import construct_in_floats
from tanhbound.deadlines import Progress
from tanhbound.errors import InputError, NotApplicableError
from tanhbound.files import PathLike
from tanhbound.models.storage import check_destination, save_network
from tanhbound.problem.norms import read_flag
from tanhbound.problem.problem import Problem
from tanhbound.problem.reading.choices import read_name
from tanhbound.problem.reading.numbers import NumberLike, read_seconds, read_tolerance
from tanhbound.problem.reading.options import ClassOptions, EquationOptions, FloatOptions, FormulaOptions, read_problem
from tanhbound.problem.targets import Analytic, Frequency, Seminorms, SmoothClass
from tanhbound.proofs.theorems.norms import require_largest_error
from tanhbound.proofs.theorems.spline import Spline
from tanhbound.proofs.theorems.stable import Stable
from tanhbound.sizing.comparison import choose_methods


class BuildOptions(FormulaOptions, ClassOptions, EquationOptions, FloatOptions, total=False):
    a: NumberLike | None


def _one_function(problem: Problem) -> Problem:
    """With no formula, the target is sin(ax), where x is the sum of the inputs."""
    if isinstance(problem.target, Analytic | Seminorms):
        raise InputError(
            "build makes the network of one function, and a class holds many; give it as member=, or give f="
        )
    if not isinstance(problem.target, Frequency):
        return problem
    names, frequency = [axis.name for axis in problem.box.axes], str(problem.target.fields["a"])
    factor = f"({frequency})" if " " in frequency else frequency
    argument = names[0] if len(names) == 1 else f"({' + '.join(names)})"
    domain = {axis.name: (axis.low, axis.high) for axis in problem.box.inputs}
    return read_problem(
        f=f"sin({factor}*{argument})", domain=domain, k=problem.k, dtype=problem.dtype, max_weight=problem.max_weight
    )


def build(
    eps: NumberLike,
    *,
    method: str | None = None,
    output: PathLike | None = None,
    member: Callable[..., ArrayLike] | None = None,
    delta: NumberLike | None = None,
    depth: NumberLike | None = None,
    exact: bool | None = None,
    timeout: NumberLike | None = None,
    progress: Progress | None = None,
    **target: Unpack[BuildOptions],
) -> Construction:
    """The network of a method's proof: by default `narrow`'s, or with a `dtype` the narrowest that runs in it.

    `member` is a function of the class, which takes an array for each input. Only a proved network is saved.
    """
    deadline, tolerance = time.monotonic() + read_seconds(timeout, limits.BUILD_SECONDS), read_tolerance(eps)
    name = method and read_name(method, "--method", [*BUILDERS, Stable.name])
    saving = Saving(output is not None and check_destination(output) != ".json", read_flag(exact, "--exact"))
    problem = read_any_problem(**target)
    require_largest_error(problem, "build")
    is_class = isinstance(problem.target, SmoothClass | Seminorms)
    if member is not None and not (callable(member) and is_class):
        raise InputError("member: it must be a function, and the target a class, as in a=3; give a formula as f= alone")
    if member or name == Stable.name or problem.target.fields["class"] == "equation":
        problem = problem._replace(dtype=problem.dtype or "float64")
    problem = problem if member else _one_function(problem)
    names = name or ([Stable.name, *[Spline.name] * Spline.shown_by_default(problem)] if problem.dtype else "narrow")
    methods = choose_methods(problem, names, delta, depth)
    try:
        methods[0].check_suited()
        if problem.dtype:
            construction = construct_in_floats(methods, tolerance, member, deadline)
        else:
            construction = construct(methods[0], tolerance, saving, deadline, progress)
    except NotApplicableError as reason:
        raise NotApplicableError(
            f"{methods[0].name} does not apply: {str(reason).removeprefix(f'{methods[0].name}: ')}"
        ) from None
    if construction.proved and output is not None:
        save_network(construction.network, output)
    return construction
