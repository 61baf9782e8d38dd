"""`build`."""

from __future__ import annotations

import time
from typing import Unpack

from tanhbound import limits
from tanhbound.construction.builder import BUILDERS, Construction, Saving, construct
from tanhbound.deadlines import Progress
from tanhbound.errors import NotApplicableError
from tanhbound.files import PathLike
from tanhbound.models.storage import check_destination, save_network
from tanhbound.problem.norms import read_flag
from tanhbound.problem.problem import Problem
from tanhbound.problem.reading.axes import RangesLike
from tanhbound.problem.reading.numbers import NumberLike, read_seconds, read_tolerance
from tanhbound.problem.reading.options import FormulaOptions, read_problem
from tanhbound.problem.targets import Frequency
from tanhbound.proofs.theorems.norms import require_largest_error
from tanhbound.sizing.comparison import choose_methods, read_name


def _with_formula(a: NumberLike | None, support: RangesLike | None, target: FormulaOptions) -> Problem:
    """With no formula, the target is sin(ax), where x is the sum of the inputs."""
    problem = read_problem(a=a, support=support, **target)
    require_largest_error(problem, "build")
    if not isinstance(problem.target, Frequency):
        return problem
    names, frequency = [axis.name for axis in problem.box.axes], str(problem.target.fields["a"])
    factor = f"({frequency})" if " " in frequency else frequency
    argument = names[0] if len(names) == 1 else f"({' + '.join(names)})"
    domain = {axis.name: (axis.low, axis.high) for axis in problem.box.inputs}
    return read_problem(f=f"sin({factor}*{argument})", domain=domain, k=problem.k)


def build(
    eps: NumberLike,
    *,
    method: str | None = None,
    output: PathLike | None = None,
    a: NumberLike | None = None,
    support: RangesLike | None = None,
    delta: NumberLike | None = None,
    depth: NumberLike | None = None,
    exact: bool | None = None,
    timeout: NumberLike | None = None,
    progress: Progress | None = None,
    **target: Unpack[FormulaOptions],
) -> Construction:
    """The network of a method's proof (by default `narrow`). It is saved only once it is proved."""
    deadline, tolerance = time.monotonic() + read_seconds(timeout, limits.BUILD_SECONDS), read_tolerance(eps)
    name = read_name(method or "narrow", "--method", list(BUILDERS))
    saving = Saving(output is not None and check_destination(output) != ".json", read_flag(exact, "--exact"))
    (chosen,) = choose_methods(_with_formula(a, support, target), name, delta, depth)
    try:
        chosen.check_depth()
        construction = construct(chosen, tolerance, saving, deadline, progress)
    except NotApplicableError as reason:
        raise NotApplicableError(f"{chosen.name} does not apply: {reason}") from None
    if construction.proved and output is not None:
        save_network(construction.network, output)
    return construction
