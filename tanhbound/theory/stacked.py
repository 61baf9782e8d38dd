"""The stacked theorem's counts, and the steps that make them least. `docs/proofs/stacked.md` defines A and B.

Any steps between 1 and the degree give a true guarantee, so the searches here only steer.
"""

from __future__ import annotations

import math
from collections import Counter
from collections.abc import Iterator, Sequence
from fractions import Fraction
from functools import cache, lru_cache
from itertools import accumulate

from tanhbound.arithmetic.integers import first_true, last_true
from tanhbound.arithmetic.real import factorial, real
from tanhbound.theory.counts import MultiIndex, parameter_count

Steps = tuple[int, ...]
Widths = tuple[int, int]

# Up to this dimension and degree, all steps are tried.
_EXHAUSTIVE_DIMENSION, _EXHAUSTIVE_DEGREE = 3, 60
# Past this degree the steps are equal, and |A| is bounded by the box that holds A.
COUNTED_DEGREE = 10**6
# Past this degree the step is not searched for. It is a hair above the balance, so the first layer is the wider.
_SEARCHED_DEGREE = 2**128
_BALANCE_BITS = 40


def _groups(steps: Sequence[int]) -> list[tuple[int, int]]:
    """Each step with the number of axes that have it, the longest first."""
    return sorted(Counter(steps).items(), reverse=True)


def _simplex_counts(axes: int, top: int) -> list[int]:
    """C(t + axes, axes) for t from 0 to top."""
    return list(accumulate(range(1, top + 1), lambda count, degree: count * (degree + axes) // degree, initial=1))


def first_count(steps: Sequence[int], degree: int) -> int:
    """|A|: the monomials that the first layer gives. Past `COUNTED_DEGREE` it is an upper bound."""
    dimension, groups = len(steps), _groups(steps)
    if sum(steps) - dimension <= degree or degree > COUNTED_DEGREE:
        return dimension + math.prod(int(step**axes) for step, axes in groups)

    @cache
    def below_steps(place: int, left: int) -> int:
        """By inclusion and exclusion of the axes whose exponent reaches its step."""
        if place == len(groups):
            return math.comb(left + dimension, dimension)
        step, axes = groups[place]
        return sum(
            (-1 if reached % 2 else 1) * math.comb(axes, reached) * below_steps(place + 1, left - reached * step)
            for reached in range(min(axes, left // step) + 1)
        )

    return dimension + below_steps(0, degree)


def second_count(steps: Sequence[int], degree: int) -> int:
    """|B|: the powers of y for which the second layer has a pair of neurons."""
    *longer, (shortest, shortest_axes) = _groups(steps)
    if not longer:
        return math.comb((degree - 1) // shortest + shortest_axes, shortest_axes)
    ways_to_leave = {degree - 1: 1}
    for step, axes in longer:
        spreads, earlier = _simplex_counts(axes - 1, (degree - 1) // step), ways_to_leave
        ways_to_leave = {}
        for left, ways in earlier.items():
            for rest, spread in zip(range(left, -1, -step), spreads, strict=False):
                ways_to_leave[rest] = ways_to_leave.get(rest, 0) + ways * spread
    endings = _simplex_counts(shortest_axes, (degree - 1) // shortest)
    return sum(ways * endings[left // shortest] for left, ways in ways_to_leave.items())


def _first_width(steps: Steps, degree: int) -> int:
    return first_count(steps, degree) - 1


def _second_width(steps: Steps, degree: int) -> int:
    return 2 * second_count(steps, degree) - 1


@lru_cache(maxsize=256)
def stacked_widths(steps: Steps, degree: int) -> Widths:
    """|A| − 1 and 2|B| − 1. A constant needs one neuron in each layer."""
    return (_first_width(steps, degree), _second_width(steps, degree)) if degree else (1, 1)


def first_exponents(steps: Steps, degree: int) -> list[MultiIndex]:
    """The set A, the lowest degrees first."""
    found: list[MultiIndex] = [()]
    for step in steps:
        found = [(*index, power) for index in found for power in range(min(step, degree + 1 - sum(index)))]
    return sorted(found + step_exponents(steps), key=sum)


def step_exponents(steps: Steps) -> list[MultiIndex]:
    """The exponent of each y_i = x_i^(n_i)."""
    return [(*[0] * axis, step, *[0] * (len(steps) - axis - 1)) for axis, step in enumerate(steps)]


def second_exponents(steps: Steps, degree: int) -> list[MultiIndex]:
    """The set B, the lowest degrees first."""
    found: list[tuple[MultiIndex, int]] = [((), degree - 1)]
    for step in steps:
        found = [((*index, power), left - power * step) for index, left in found for power in range(left // step + 1)]
    return sorted((index for index, _ in found), key=sum)


def steps_text(steps: Steps) -> str:
    if len(steps) <= _EXHAUSTIVE_DIMENSION:
        return ", ".join(map(str, steps))
    return ", ".join(f"{step} on {axes} of the axes" for step, axes in _groups(steps)[::-1])


def _spread(dimension: int, total: int) -> Steps:
    """The steps with this sum that differ by at most 1."""
    step, longer = divmod(total, dimension)
    return (step,) * (dimension - longer) + (step + 1,) * longer


def _rank(steps: Steps, degree: int) -> tuple[int, int, Steps]:
    widths = stacked_widths(steps, degree)
    return max(widths), parameter_count(len(steps), widths), steps


@cache
def _balance(dimension: int) -> Fraction:
    """A hair over (2/d!)^(1/d). For a large degree m, the two layers are equally wide where n² is this times m."""
    ratio = Fraction(float((2 / factorial(dimension)) ** Fraction(1, dimension)))
    return ratio * (1 + Fraction(1, 2**_BALANCE_BITS))


def _near_equal_steps(dimension: int, degree: int) -> Steps:
    """Longer steps widen the first layer and narrow the second, so the best lie where the two cross."""
    guess = math.isqrt(math.ceil(_balance(dimension) * degree)) + 1
    if degree > _SEARCHED_DEGREE:
        return (guess,) * dimension
    stride = dimension if degree > COUNTED_DEGREE else 1

    def steps_at(place: int) -> Steps:
        return _spread(dimension, place * stride)

    def first_is_wider(steps: Steps) -> bool:
        first, second = stacked_widths(steps, degree)
        return first >= second

    # Equal steps are quick to count, so they narrow the search first.
    step = first_true(lambda each: first_is_wider((each,) * dimension), 1, degree, guess)
    least, per_step = dimension // stride, dimension // stride
    low, high = max(least, (step - 1) * per_step + 1), step * per_step
    crossing = first_true(lambda place: first_is_wider(steps_at(place)), low, high, (low + high) // 2)
    if crossing == least:
        return steps_at(crossing)
    second = stacked_widths(steps_at(crossing - 1), degree)[1]
    leanest = first_true(
        lambda place: stacked_widths(steps_at(place), degree)[1] <= second, least, crossing - 1, crossing - 1
    )
    return min(steps_at(crossing), steps_at(leanest), key=lambda steps: _rank(steps, degree))


def _is_exhaustive(dimension: int, degree: int) -> bool:
    return 1 < dimension <= _EXHAUSTIVE_DIMENSION and degree <= _EXHAUSTIVE_DEGREE


def _second_may_fit(steps: Steps, degree: int, width: int) -> bool:
    """|B| is at least the volume of its simplex, which is quicker to find."""
    return bool(2 * degree ** len(steps) <= (width + 1) * math.factorial(len(steps)) * math.prod(steps))


def _all_steps_within(dimension: int, degree: int, room: Widths, start: Steps = ()) -> Iterator[Steps]:
    """Every rising choice of steps whose layers fit."""
    for step in range(start[-1] if start else 1, degree + 1):
        steps = start + (step,) * (dimension - len(start))
        if _first_width(steps, degree) > room[0]:
            return
        if len(start) + 1 < dimension:
            yield from _all_steps_within(dimension, degree, room, (*start, step))
        elif _second_may_fit(steps, degree, room[1]) and _second_width(steps, degree) <= room[1]:
            yield steps


@lru_cache(maxsize=1024)
def best_steps(dimension: int, degree: int) -> Steps:
    """The steps of least width, then fewest parameters, in rising order."""
    if degree == 0:
        return (1,) * dimension
    steps = _near_equal_steps(dimension, degree)
    if not _is_exhaustive(dimension, degree):
        return steps
    width = max(stacked_widths(steps, degree))
    return min(_all_steps_within(dimension, degree, (width, width)), key=lambda each: _rank(each, degree))


@lru_cache(maxsize=16)
def _rough_step(dimension: int, width: int) -> int:
    return (real(width) ** Fraction(1, dimension)).floor()


def steps_within(dimension: int, degree: int, room: Widths) -> Steps | None:
    """Steps whose two layers are no wider than these, if there are any."""
    if degree == 0:
        return best_steps(dimension, degree)
    if _is_exhaustive(dimension, degree):
        return next(_all_steps_within(dimension, degree, room), None)

    def first_fits(steps: Steps) -> bool:
        return _first_width(steps, degree) <= room[0]

    step = last_true(lambda each: first_fits((each,) * dimension), 1, degree, _rough_step(dimension, room[0]))
    if step == 0:
        return None
    total = step * dimension
    if step < degree <= COUNTED_DEGREE:
        total = last_true(lambda each: first_fits(_spread(dimension, each)), total, total + dimension - 1)
    steps = _spread(dimension, total)
    return steps if _second_width(steps, degree) <= room[1] else None
