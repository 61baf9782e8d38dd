"""Raises the degrees while that helps, and hands each better trial to the proof."""

from __future__ import annotations

import math
import time
from functools import cached_property
from typing import NamedTuple

import numpy as np

from tanhbound.arithmetic.arrays import Floats
from tanhbound.arithmetic.elementary import float_work
from tanhbound.deadlines import OUT_OF_TIME, OutOfTimeError, check_deadline, time_limit
from tanhbound.errors import NoBoundError
from tanhbound.problem.equations import Equations
from tanhbound.proofs.requests import share_of
from tanhbound.proofs.solutions.form import float_spans
from tanhbound.proofs.solutions.proof import Pinning
from tanhbound.search.requests import searching
from tanhbound.search.solutions.barriers import NOT_POSITIVE, Barriers
from tanhbound.search.solutions.collocation import DENSITY, Collocation
from tanhbound.search.solutions.grids import Grid, Shape, resized
from tanhbound.search.solutions.starts import level_start, marched_start

SOLUTION_COEFFICIENTS, SOLUTION_DEGREE = 8_000, 1_000
_FIRST_COUNTS = {1: 12, 2: 9, 3: 6}
# Each step has about this many times the coefficients of the last, along axes whose tail is this share of the worst.
_GROWTH, _WORTH_GROWING, _LEAST_GROWTH = 1.6, 0.2, 1.05
_WORTH_GROWING_IF_FAULTY = 0.9
# Shares of the highest degrees in a series: one that has taken shape, and one in which they are only rounding.
_SMOOTH, _RESOLVED = 1e-4, 1e-15
# A trial is worth a proof if its distance is at most this share of the best. It is useful at this share of its size.
_WORTH_PROVING, _USEFUL = 0.9, 0.02
_PROOF_SHARE = 0.5
_FAILED_PROOFS, _IDLE_STEPS, _COLD_STARTS = 3, 3, 2
# Past this many coefficients, one step that gains nothing ends the search.
_COSTLY = 3_000
# By dimension: past this many coefficients with nothing useful, a search goes on only while it is closing in.
_HASTY_TRIAL, _PATIENT_TRIAL = {1: 400, 2: 1_200, 3: 1_200}, {1: 600, 2: 3_000, 3: 3_000}


class _Collocated(NamedTuple):
    """Coefficients of p, of w, and of a safer w. With no `fault`, the first two seem to be as the proof needs them.

    `distance` is about the largest w. `roughness` and `tails` are as `Collocation.tails` gives them.
    """

    centre: Floats
    margins: tuple[Floats, Floats]
    distance: float
    fault: str | None
    roughness: float
    tails: Floats

    @property
    def is_useful(self) -> bool:
        return not self.fault and self.distance <= _USEFUL * np.abs(self.centre).sum()


def _grown(trial: _Collocated) -> Shape:
    """A front that is not resolved in space also looks rough in time, so a faulty trial favours its worst axis."""
    counts, share = np.array(trial.centre.shape), _WORTH_GROWING_IF_FAULTY if trial.fault else _WORTH_GROWING
    chosen = trial.tails >= share * trial.tails.max()
    factor = min(_GROWTH, SOLUTION_COEFFICIENTS / counts.prod()) ** (1 / max(1, chosen.sum()))
    grown = counts + np.ceil(counts * (factor - 1) / 2) * 2  # By two at least, as a symmetry may empty every other.
    grown = grown if np.where(chosen, grown, counts).prod() <= SOLUTION_COEFFICIENTS else counts * factor
    return tuple(np.where(chosen, np.minimum(grown, SOLUTION_DEGREE + 1), counts).astype(int).tolist())


class SolutionSearch:
    """A `SolutionFinder`. A `patient` one is for a question that has no answer without it."""

    def __init__(self, equations: Equations, deadline: float, patient: bool = True) -> None:
        self.pinning = Pinning(equations, searching(deadline))
        self.form = form = self.pinning.form
        self.obstacle, self.cut_short = OUT_OF_TIME, False
        self._trial_size = (_PATIENT_TRIAL if patient else _HASTY_TRIAL)[form.box.dimension]
        self._shape: Shape | None = (_FIRST_COUNTS[form.box.dimension],) * form.box.dimension
        self._trials: list[_Collocated] = []
        self._effects: dict[str, float] = {}
        self._failed_proofs = self._idle_steps = 0
        self._expected_seconds = 0.0
        self._sign_faults = {each.fault for row in form.rows for each in row.leading}

    @cached_property
    def _marched(self) -> Floats:
        return marched_start(self.form)

    def _start(self, shape: Shape) -> Floats:
        last = self._trials[-1] if self._trials else None
        if last and (last.is_useful or all(row.is_affine for row in self.form.rows)):
            return resized(last.centre, shape)
        if self.form.start and len(self._trials) >= _COLD_STARTS:
            return resized(self._marched, shape)
        return resized(last.centre, shape) if last else level_start(self.form, shape)

    def _trial(self, shape: Shape) -> _Collocated:
        grid = Grid(float_spans(self.form.box), shape, DENSITY)
        collocation = Collocation(grid, self.form.rows, self._start(shape), self._effects)
        barriers = Barriers(collocation, collocation.solve())
        margin, fault = barriers.best()
        self._effects = barriers.effects
        roughness, tails = collocation.tails(collocation.centre)
        # It may be the barrier that needs more degrees.
        if fault and fault not in self._sign_faults and roughness < _SMOOTH:
            roughness, tails = max((roughness, tails), collocation.tails(margin), key=lambda each: each[0])
        margins = margin, barriers.fortified(margin)
        return _Collocated(collocation.centre, margins, barriers.largest(margin), fault, roughness, tails)

    def _prove(self, trial: _Collocated, deadline: float) -> bool:
        for margin in (each for each in trial.margins if np.isfinite(each).all()):
            try:
                return self.pinning.attempt(trial.centre, margin, share_of(deadline, _PROOF_SHARE))
            except NoBoundError as obstacle:
                self.obstacle = str(obstacle)
        self._failed_proofs += 1
        return False

    def _has_no_principle(self, trial: _Collocated) -> bool:
        """Whether it has taken shape, and has a coefficient of the wrong sign or, at rest, a negative barrier."""
        is_negative = self.form.start is None and trial.fault == NOT_POSITIVE
        return (is_negative or trial.fault in self._sign_faults) and trial.roughness < _SMOOTH

    def _explained(self, trial: _Collocated) -> str:
        if self._has_no_principle(trial):
            return f"{trial.fault}, so the problem may have no maximum principle"
        degrees = " by ".join(str(count - 1) for count in trial.centre.shape)
        return f"{trial.fault}, with polynomials of degree up to {degrees}"

    def _is_hopeless(self, trial_size: int) -> bool:
        *earlier, last = self._trials
        if not last.roughness > _RESOLVED or self._failed_proofs >= _FAILED_PROOFS:
            return True
        if any(each.is_useful for each in self._trials):
            return self._idle_steps >= (_IDLE_STEPS if last.centre.size < _COSTLY else 1)
        if earlier and self._has_no_principle(earlier[-1]) and self._has_no_principle(last):
            return True
        return last.centre.size >= trial_size and not all(2 * last.distance < each.distance for each in earlier[-2:])

    def _step(self, shape: Shape, deadline: float) -> bool:
        check_deadline(deadline - self._expected_seconds)  # A factorisation cannot be stopped midway.
        started = time.monotonic()
        with float_work():
            trial = self._trial(shape)
        self._expected_seconds = (time.monotonic() - started) * _GROWTH**2 if self._trials else 0
        self.obstacle = self._explained(trial) if trial.fault else self.obstacle
        found = self.pinning.found
        is_promising = not trial.fault and (not found or trial.distance < _WORTH_PROVING * float(found[-1].within))
        is_closer = is_promising and self._prove(trial, deadline)
        self._trials.append(trial)
        self._idle_steps = 0 if is_closer else self._idle_steps + 1
        if not found and self._is_hopeless(self._trial_size) and not self._is_hopeless(_PATIENT_TRIAL[len(shape)]):
            self.obstacle += "; with --eps, the search goes on to higher degrees"
        grown = shape if self._is_hopeless(self._trial_size) else _grown(trial)
        self._shape = grown if math.prod(grown) > _LEAST_GROWTH * math.prod(shape) else None
        return is_closer

    def closer(self, deadline: float) -> bool:
        self.cut_short = False
        try:
            with time_limit(deadline):
                while self._shape:
                    if self._step(self._shape, deadline):
                        return True
        except OutOfTimeError:
            self.obstacle, self.cut_short = OUT_OF_TIME, True
        return False
