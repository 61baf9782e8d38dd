"""Chooses how to look for a network, and keeps the time: the whole at once, or block by block in many variables."""

from __future__ import annotations

import math
import time
from contextlib import suppress

import numpy as np

from tanhbound import limits
from tanhbound.arithmetic.arrays import floats
from tanhbound.arithmetic.elementary import float_work
from tanhbound.arithmetic.printing import round_up
from tanhbound.deadlines import OUT_OF_TIME, OutOfTimeError, Progress, time_limit
from tanhbound.errors import InputError, NoBoundError
from tanhbound.fitting.allowance import LARGEST_VALUE, out_of_reach
from tanhbound.fitting.blocks import BlockFitter, Demand, NoBlockError
from tanhbound.fitting.encoding import Encoding
from tanhbound.fitting.many_variables import ManyVariables
from tanhbound.fitting.neurons import Hidden
from tanhbound.fitting.search import NetworkSearch
from tanhbound.models.float_chains import network_on
from tanhbound.models.network import Network
from tanhbound.problem.norms import MAY_VANISH
from tanhbound.proofs.errors.assessment import Assessment, assess
from tanhbound.proofs.plans.blockwise import Chain, side_by_side
from tanhbound.proofs.plans.fit_task import Found, Task
from tanhbound.search.plans.float_plans import BLOCK_FORMS, float_plans
from tanhbound.search.requests import searching

# Up to the first many free inputs, the whole network is trained. Past them, it is joined from blocks where the
# formula has a plan, and else still trained whole, up to the second many.
FEW_VARIABLES = 3
# The share of the time that is kept for the last certificate, and the most that is.
_KEPT_SHARE, _KEPT_SECONDS = 0.2, 8
# Sampling the target, and the last certificate, get this long however little is left.
_LEAST_SECONDS = 0.3
# The most of the time that is left which a start from the plan may take.
_PLAN_SHARE = 0.5
# From this many free inputs on, a certificate stops at its verdict, and only the last may go on for some seconds.
_COSTLY_VARIABLES, _TIGHTENING_SECONDS = 3, 1.5
# One hidden layer grows to this width sooner than a plan's blocks are fitted.
_QUICK_WIDTH = 12
_START_FORMS = 2
_START_LOOSENESS = 10
_ENDINGS: dict[type[BaseException], str] = {
    OutOfTimeError: OUT_OF_TIME,
    KeyboardInterrupt: "it was interrupted",
    np.linalg.LinAlgError: "the least-squares problem broke down",
}


class Fitter:
    def __init__(self, task: Task, progress: Progress | None) -> None:
        self._task, self._progress = task, progress
        self._search: NetworkSearch | None = None
        self._in_blocks: ManyVariables | None = None
        self._search_deadline = task.deadline - min(_KEPT_SECONDS, _KEPT_SHARE * (task.deadline - time.monotonic()))

    def _assess(self, network: Network, deadline: float | None = None, to_ratio: bool = False) -> Assessment:
        task = self._task
        stops = task.problem.d >= _COSTLY_VARIABLES and not to_ratio
        request = searching(deadline or task.deadline)._replace(tolerance=task.tolerance, stops_at_verdict=stops)
        with time_limit(math.inf):  # It keeps its own time, and ends with true figures.
            return assess(network, task.reference, task.problem, request, exact=False, each_part=False)

    def _tightened(self, found: Found) -> Found:
        """With a closer enclosure than its verdict needed, if one comes quickly."""
        certificate, deadline = found.assessment.certificate, time.monotonic() + _TIGHTENING_SECONDS
        if certificate.tight or self._task.problem.d != _COSTLY_VARIABLES or deadline > self._task.deadline:
            return found
        with suppress(NoBoundError, KeyboardInterrupt):
            closer = Found(found.network, self._assess(found.network, deadline, to_ratio=True))
            if closer.proved and closer.assessment.certificate.upper.certainly_at_most(certificate.upper):
                return closer
        return found

    def _planned(self, search: NetworkSearch) -> Hidden | None:
        """The hidden layers of the plan's blocks, roughly fitted and joined, if there is a plan of several."""
        task, allowance = self._task, search.allowance
        if task.depth == 1 and task.problem.d == 1:
            return None
        digits = math.log10(max(allowance.size / allowance.tolerance, 10))
        plans = float_plans(task, digits, _START_FORMS)
        if not plans or all(len(plan.blocks) == 1 for plan in plans):
            return None
        chains = []
        for plan in plans:
            demand = Demand(allowance.tolerance * _START_LOOSENESS, proved=False)
            fitted = BlockFitter(task, plan, demand, self._progress).fitted()
            chains.append(list(map(floats, Chain(task, plan, [each.network for each in fitted]).exact)))
        encoding = Encoding(task, search.sampler.frame)
        hidden = tuple(encoding.trained(layer, place) for place, layer in enumerate(side_by_side(chains)[:-1]))
        return hidden if all(np.isfinite(layer).all() for layer in hidden) else None

    def _whole(self) -> str:
        with time_limit(max(self._search_deadline, time.monotonic() + _LEAST_SECONDS)):
            search = NetworkSearch(self._task, self._assess, progress=self._progress)
        _check_reach(self._task, search)
        self._search = search
        if self._task.depth == 1:
            search.grow(_QUICK_WIDTH)
        now = time.monotonic()
        planned = None
        with (
            suppress(OutOfTimeError, NoBlockError, np.linalg.LinAlgError),
            time_limit(now + _PLAN_SHARE * (self._search_deadline - now)),
        ):
            planned = None if search.best else self._planned(search)
        if planned:
            search.start_from(planned)
        search.grow()
        return "the error stopped falling as the network grew"

    def _look(self) -> str:
        """Returns why it ended, in case nothing was proved."""
        task, dimension = self._task, self._task.problem.d
        if dimension > FEW_VARIABLES:
            self._in_blocks = ManyVariables(task, self._progress)
            ending = self._in_blocks.run()
            if dimension > limits.MOST_VARIABLES_WITHOUT_A_PLAN and ending is None:
                raise _no_plan(task)
            if ending and (dimension > limits.MOST_VARIABLES_WITHOUT_A_PLAN or self._in_blocks.is_proved):
                return ending
        return self._whole()

    def _last_word(self) -> Found:
        """The best that is known, after one more certificate if that may improve on it."""
        task, search, now = self._task, self._search, time.monotonic()
        deadline = min(max(task.deadline, now + _LEAST_SECONDS), now + _KEPT_SECONDS)
        if search and now > task.deadline and (judged := search.found or search.unproved):
            return judged
        with suppress(NoBoundError):
            if search and search.hopefuls:
                network = search.network(search.hopefuls[-1])
                if (found := Found(network, self._assess(network, deadline))).proved or not search.found:
                    return found
        if search and search.found:
            return self._tightened(search.found)
        if search and search.closest:
            network = search.network(search.closest)
        elif self._in_blocks and self._in_blocks.found:
            return self._in_blocks.found
        else:
            nothing = [np.zeros((1, task.problem.d + 1)), np.zeros((len(task.reference.nodes), 2))]
            network = network_on(task.problem.box, nothing, task.activation, task.dtype)
        return Found(network, self._assess(network, deadline, to_ratio=True))

    def run(self) -> tuple[Found, str]:
        """The narrowest certified network, or else the closest, and why the search ended."""
        try:
            with float_work(), time_limit(self._search_deadline):
                ending = self._look()
        except (OutOfTimeError, KeyboardInterrupt, np.linalg.LinAlgError) as error:
            ending = _ENDINGS[type(error)]
        except NoBoundError as obstacle:
            ending = str(obstacle)
        found = self._last_word()
        return found, ending if ending == _ENDINGS[KeyboardInterrupt] else _blaming_rounding(
            self._task, found
        ) or ending


def _blaming_rounding(task: Task, found: Found) -> str | None:
    """The reason, if the closest network's error meets the tolerance, so that only rounding stands in the way."""
    rounding = found.assessment.rounding
    if found.assessment.certificate.verdict(task.tolerance) != "proved" or rounding is None:
        return None
    mend = ", or use --dtype float64" if task.dtype == "float32" else ""
    return (
        f"its error is small enough, but rounding in {task.dtype} may add {round_up(rounding, 2)}; loosen --eps{mend}"
    )


def _no_plan(task: Task) -> InputError:
    need = f"a formula that splits into blocks of up to {BLOCK_FORMS} variables"
    mend = "fix some inputs, as in --domain t=0"
    if task.formulas:
        need, mend = f"{need}, and no such plan was found with --depth {task.depth}", f"raise it, or {mend}"
    return InputError(f"--d: past {limits.MOST_VARIABLES_WITHOUT_A_PLAN} free variables, fit needs {need}; {mend}")


def _check_reach(task: Task, search: NetworkSearch) -> None:
    """Refuses at once what no network of the float type can be proved to do."""
    sampler, allowance, largest = search.sampler, search.allowance, LARGEST_VALUE[task.dtype]
    sizes = (sampler.pool.values, sampler.stretch, sampler.frame.start + sampler.frame.sides / 2)
    if not max(np.abs(each).max() for each in sizes) < largest:
        raise InputError(
            f"--f, --domain: values or slopes pass {largest:g}, which is too much for {task.dtype}; rescale them"
        )
    if task.problem.pointwise and not task.reference.keeps_off_zero(task.problem.box, searching(task.deadline)):
        raise InputError(MAY_VANISH)
    if task.problem.relative and not sampler.pool.values.any():
        raise InputError("--relative: the target cannot be told from zero on the domain; drop --relative")
    if (other := task.reference.model) and allowance.tolerance <= 0 < allowance.taken:
        raise InputError(
            f"--eps: running the --against network in {other.dtype} may itself add "
            f"{allowance.taken * allowance.in_norm:.0e}; loosen it, or convert that network to float64"
        )
    if allowance.tolerance <= (least := max(allowance.least_rounding(), 1 / largest)):
        raise out_of_reach(task, (least + allowance.taken) * allowance.in_norm)
