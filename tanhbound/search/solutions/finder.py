"""Chooses the theorem that suits a problem, and works it ever more accurately."""

from __future__ import annotations

import math
import time
from collections.abc import Iterator

from tanhbound.arithmetic.elementary import float_work
from tanhbound.deadlines import OUT_OF_TIME, OutOfTimeError, check_time, current_deadline, time_limit
from tanhbound.errors import NoBoundError
from tanhbound.problem.equations import Equations
from tanhbound.proofs.numbers.float_values import FLOAT_VALUES
from tanhbound.proofs.solutions.helmholtz import helmholtz_of
from tanhbound.proofs.solutions.pinning import Pinning
from tanhbound.proofs.solutions.rows import NormalForm, float_spans
from tanhbound.proofs.solutions.solution import Solution
from tanhbound.proofs.solutions.taylor import BlowUpError, StoppedError
from tanhbound.search.requests import searching
from tanhbound.search.solutions.barriers import NOT_POSITIVE
from tanhbound.search.solutions.marching import MeshPass
from tanhbound.search.solutions.meshes import Mesh
from tanhbound.search.solutions.refinement import Refiner, first_mesh
from tanhbound.search.solutions.region_fitting import DEGREES, RegionFit
from tanhbound.search.solutions.region_samples import RegionSampler

ORDINARY_BITS = (96, 112, 192, 400)
# By dimension, the share of the solution's size that the first pass lets a tail have.
_FIRST_ACCURACY = {1: 1e-7, 2: 1e-5, 3: 1e-4}
# With no diffusion a kink lasts, and is costly to follow.
_FIRST_ACCURACY_OF_TRANSPORT = 1e-3
FINEST_ACCURACY = 1e-14
# On a region, the first fit that is proved is within this share of its size, if any is.
_FIRST_ON_A_REGION = 8e-5
# Each pass is between these many times as accurate as the last.
_LEAST_GAIN, USUAL_GAIN, _MOST_GAIN = 5, 300, 1e4
# A pass gains something if it leaves this share of the distance, or gets this many times as far.
_IDLE_PASSES, _CLOSER, _FURTHER = 2, 0.7, 1.2
# From this share of the first eigenvalue on, a barrier is poor or there is none.
_NEAR_RESONANCE = 0.9
_STILL_TO_HAVE = "`certify` still bounds its residuals, and gates them with --max-residual"


class SolutionSearch:
    """A `SolutionFinder`."""

    def __init__(self, equations: Equations, order: int, deadline: float) -> None:
        self.pinning = Pinning(equations, order, searching(deadline))
        self.obstacle, self.cut_short = OUT_OF_TIME, False
        self._gain: float = USUAL_GAIN
        self._steps = self._all_steps()

    def _by_steps(self) -> Iterator[None]:
        for bits in ORDINARY_BITS:
            try:
                if not self.pinning.by_steps(bits):
                    continue
            except StoppedError as stop:
                if bits == ORDINARY_BITS[-1] or not stop.lost_accuracy:
                    raise
            else:
                yield
                solution = self.pinning.found[-1]
                assert isinstance(solution, Solution)
                if float(solution.within) < FINEST_ACCURACY * solution.polynomials.norm("max")[1]:
                    return

    def _pass(self, accuracy: float, mesh: Mesh) -> tuple[Mesh, bool]:
        """The mesh that it started on in the end, and whether it gained anything."""
        form, pinning = self.pinning.form, self.pinning
        helmholtz = helmholtz_of(form)
        by_eigenvalues = helmholtz is not None and helmholtz.kappa > _NEAR_RESONANCE * helmholtz.lowest
        own, before = MeshPass(form, Refiner(form, accuracy, by_eigenvalues), mesh), self._progress()
        try:
            if by_eigenvalues:
                collocation = own.resolved()[0]
                mesh = collocation.grid.mesh
                pinning.by_eigenvalues(collocation.centre.reshape(mesh.counts))
            else:
                own.run()
                mesh = own.first_mesh
        except NoBoundError as obstacle:
            self.obstacle = _stopped(form, own.march.reached, str(obstacle))
        finally:
            pinning.by_barriers(own.march)
        covered, looseness = self._progress()
        return mesh, covered > min(_FURTHER * before[0], (1 + before[0]) / 2) or looseness < _CLOSER * before[1]

    def _progress(self) -> tuple[float, float]:
        found, partial = self.pinning.found, self.pinning.partial
        return (1, found[-1].looseness) if found else (partial.covered if partial else 0, math.inf)

    def _by_meshes(self) -> Iterator[None]:
        form, idle = self.pinning.form, 0
        accuracy, mesh = _FIRST_ACCURACY[form.box.dimension], first_mesh(form)
        if form.box.dimension > 1 and all(sum(index) < 2 for row in form.rows for index in row.orders):
            accuracy = _FIRST_ACCURACY_OF_TRANSPORT
        while idle < _IDLE_PASSES:
            known, started = len(self.pinning.found), time.monotonic()
            with float_work():
                mesh, has_gained = self._pass(accuracy, mesh)
            seconds = time.monotonic() - started
            if len(self.pinning.found) > known:
                yield
            if accuracy == FINEST_ACCURACY:
                return
            idle = 0 if has_gained else idle + 1
            # At worst, as at a kink, the time goes as the root of the gain.
            affordable = ((current_deadline() - time.monotonic()) / (2 * seconds)) ** 2
            gain = min(self._gain if has_gained else _MOST_GAIN, _MOST_GAIN, affordable)
            accuracy = max(FINEST_ACCURACY, accuracy / max(gain, _LEAST_GAIN))

    def _on_region(self) -> Iterator[None]:
        """A proof costs far more than a fit, so only a fit that gains what is asked, or the best, is proved."""
        form, best, idle = self.pinning.region_form, None, 0
        sampler, levels = RegionSampler(form), len(DEGREES[form.box.dimension])
        self.obstacle = "no barrier was found on the region"
        for level in range(levels):
            with float_work():
                fit = RegionFit(form, sampler, level)
                size = abs(
                    FLOAT_VALUES.evaluate(
                        fit.centre.polynomial(form.box) + fit.centre.harmonic(), list(sampler.inside(64).T[:, None])
                    )
                ).max()
            idle = 0 if best is None or fit.distance < _CLOSER * best.distance else idle + 1
            best = fit if best is None or fit.distance < best.distance else best
            known = self._progress()[1]
            is_last = idle == _IDLE_PASSES or level == levels - 1
            asked = min(known / self._gain, _FIRST_ON_A_REGION * size)
            if best.margin is not None and best.distance < (_CLOSER * known if is_last else asked):
                # A barrier far below what is asked would only make the proof slow.
                least = max(1, asked / _LEAST_GAIN**2 / best.distance)
                for room in (least, 3 * least):
                    try:
                        if self.pinning.on_region(best.centre, room * best.margin):
                            yield
                        break
                    except NoBoundError as obstacle:
                        check_time()
                        self.obstacle = str(obstacle)
            if is_last:
                return

    def _all_steps(self) -> Iterator[None]:
        """It yields at each closer solution."""
        equations, ordinary_obstacle = self.pinning.equations, None
        if not equations.pdes:
            self.obstacle = "there are conditions but no --pde, so there is no solution to compare with"
            return
        if equations.box.dimension == 1 and not equations.box.is_cut:
            try:
                yield from self._by_steps()
                return
            except NoBoundError as obstacle:
                ordinary_obstacle = obstacle
            if isinstance(ordinary_obstacle, BlowUpError) or self.pinning.found:
                self.obstacle = str(ordinary_obstacle)
                return
        try:
            yield from self._on_region() if equations.box.is_cut else self._by_meshes()
        except NoBoundError as obstacle:
            is_simple = len(equations.pdes) == 1 and all(sum(each.orders) <= 2 for each in equations.unknowns())
            reason = obstacle if is_simple or not ordinary_obstacle else ordinary_obstacle
            self.obstacle = f"no theorem here covers this problem: {reason}. {_STILL_TO_HAVE}"
        if isinstance(ordinary_obstacle, StoppedError):
            self.obstacle = str(ordinary_obstacle)

    def closer(self, deadline: float, gain: float = USUAL_GAIN) -> bool:
        self._gain = gain
        try:
            with time_limit(deadline):
                return next(self._steps, False) is None
        except OutOfTimeError:
            self.cut_short = True
            self.obstacle += "" if self.obstacle == OUT_OF_TIME else ", and time ran out on a closer try"
            return False


def _stopped(form: NormalForm, reached: float, cause: str) -> str:
    if form.start is None:
        return f"{cause}, so the problem may have no maximum principle" if cause == NOT_POSITIVE else cause
    axis, (low, high) = form.box.axes[form.start.axis], float_spans(form.box)[form.start.axis]
    time = low + (high - low) * (reached if form.start.sign < 0 else 1 - reached)
    return f"the solution could not be followed past {axis.name} = {time:.4g}: {cause}"
