"""Puts one question to several methods, side by side."""

from __future__ import annotations

import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from typing import NamedTuple

from tanhbound import limits
from tanhbound.arithmetic.printing import count_text, round_up
from tanhbound.arithmetic.real import Real
from tanhbound.deadlines import OUT_OF_TIME, OutOfTimeError, check_time, time_limit
from tanhbound.errors import InputError, NoBoundError, NotApplicableError, quoted
from tanhbound.problem.problem import Problem
from tanhbound.problem.reading.choices import NamesLike, read_names
from tanhbound.problem.reading.numbers import Number, NumberLike, read_integer, read_number, read_seconds
from tanhbound.proofs.theorems.floor import Floor, floor_of
from tanhbound.proofs.theorems.long_sums import narrowest_sizing
from tanhbound.proofs.theorems.method import DEFAULT_DEPTH, Guarantee, Method
from tanhbound.proofs.theorems.norms import in_problems_norm, largest_error_allowed, norm_factor
from tanhbound.proofs.theorems.spline import FloatSpline, Spline
from tanhbound.sizing.methods import METHODS
from tanhbound.theory.theorem import DELTA_LIMIT


class Skipped(NamedTuple):
    method: str
    reason: str


class Comparison(NamedTuple):
    """Each method's guarantee, or its reason for giving none. `eps` is the tolerance, if one was asked for.

    Where the problem is about residuals, `eps` and each `error_bound` are about those.
    If it is `out_of_time`, its rows are true, but more time may give others or better ones.
    """

    problem: Problem
    results: tuple[Guarantee, ...]
    skipped: tuple[Skipped, ...]
    eps: Number | None = None
    widths: tuple[int, ...] | None = None
    max_width: int | None = None
    depth: int = DEFAULT_DEPTH
    out_of_time: bool = False

    @property
    def best(self) -> Guarantee:
        """The narrowest that meets `eps`; with no `eps`, the one of least error."""
        if not self.results:
            raise NotApplicableError("; ".join(f"{method}: {reason}" for method, reason in self.skipped))
        best, *others = sorted(self.results, key=lambda row: (row.width, row.parameters, row.s))
        for row in () if self.eps else others:
            best = row if row.error_bound.certainly_below(best.error_bound) else best
        return best

    @property
    def floor(self) -> Floor | None:
        """For a class and a tolerance: what any method needs whose weights depend continuously on the target."""
        return floor_of(self.problem, self.eps.value, self.depth) if self.eps else None

    @property
    def setting(self) -> str:
        """What was asked, but for the tolerance, in a few words."""
        problem = self.problem
        words = [problem.target.label, f"d = {problem.d}", f"k = {problem.k}"]
        words += [] if problem.norm == "max" else [problem.norm]
        words += ["pointwise" if problem.pointwise else "relative"] if problem.relative else []
        words += [problem.dtype] if problem.dtype else []
        words += [f"weights up to {problem.max_weight.text}"] if problem.max_weight else []
        words += [] if self.depth == DEFAULT_DEPTH else [f"depth {self.depth}"]
        return ", ".join(words)

    @property
    def ok(self) -> bool:
        """Whether some method applies, within `max_width` if that was given."""
        return bool(self.results) and (self.max_width is None or self.best.width <= self.max_width)

    def __bool__(self) -> bool:
        return self.ok

    def __repr__(self) -> str:
        rows = [
            f"{row.method} {count_text(row.width)} wide, {self.problem.figure} <= {round_up(row.error_bound, 3)}"
            for row in self.results
        ]
        skipped = [f"skipped {', '.join(each.method for each in self.skipped)}"] if self.skipped else []
        return f"Comparison({'; '.join([self.setting, *rows, *skipped])})"


def read_delta(given: NumberLike | None) -> Real | None:
    if given is None:
        return None
    delta = read_number(given, "--delta")
    if not (delta.value.certainly_above(0) and delta.value.certainly_below(DELTA_LIMIT)):
        raise InputError(f"--delta: {quoted(delta.text)} is not between 0 and 5/6; give a value such as 0.1")
    return delta.value


def read_max_width(given: NumberLike | None) -> int | None:
    return None if given is None else read_integer(given, "--max-width", 0)


def read_depth(given: NumberLike | None) -> int:
    return DEFAULT_DEPTH if given is None else read_integer(given, "--depth", 1, limits.DEPTH)


def choose_methods(
    problem: Problem, names: NamesLike, delta: NumberLike | None, depth: NumberLike | None = None
) -> list[Method]:
    chosen = [METHODS[name] for name in read_names(names, "--method", list(METHODS))]
    slack, layers = read_delta(delta), read_depth(depth)
    if problem.is_about_residuals:
        from tanhbound.sizing.residuals import methods_for_residuals  # Loads NumPy.

        return methods_for_residuals(problem, [each.name for each in chosen], slack, layers)
    norm_factor(problem)  # Refuses a relative error that has no meaning, before any answer.
    kinds = chosen or [kind for kind in METHODS.values() if kind.shown_by_default(problem)]
    return [(FloatSpline if problem.dtype and kind is Spline else kind)(problem, slack, layers) for kind in kinds]


def compare(methods: Sequence[Method], ask: Callable[[Method], Guarantee], eps: Number | None = None) -> Comparison:
    """`ask` gives a method's guarantee in W^{k,∞}, and the rows have it in the problem's own norm."""
    results, skipped = [], []
    for method in methods:
        try:
            method.check_suited()
            check_time()
            results.append(in_problems_norm(method.problem, ask(method), eps and eps.value))
        except NotApplicableError as reason:
            skipped.append(Skipped(method.name, str(reason)))
        except OutOfTimeError:
            skipped.append(Skipped(method.name, OUT_OF_TIME))
    problem = methods[0].problem
    out_of_time = problem.target.cut_short or any(each.reason == OUT_OF_TIME for each in skipped)
    return Comparison(problem, tuple(results), tuple(skipped), eps, depth=methods[0].depth, out_of_time=out_of_time)


@contextmanager
def within_seconds(seconds: float) -> Iterator[None]:
    """For one answer. If time runs out before any method is asked, there is no bound."""
    try:
        with time_limit(time.monotonic() + seconds):
            yield
    except OutOfTimeError:
        raise NoBoundError(OUT_OF_TIME) from None


def read_sizing_seconds(timeout: NumberLike | None) -> float:
    return read_seconds(timeout, limits.SIZE_SECONDS)


def compare_widths(methods: Sequence[Method], eps: Number, max_width: int | None = None) -> Comparison:
    allowed = largest_error_allowed(methods[0].problem, eps.value)
    return compare(methods, lambda method: narrowest_sizing(method, allowed).for_the_whole(allowed), eps)._replace(
        max_width=max_width
    )
