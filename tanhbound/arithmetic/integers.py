"""Searches over the integers."""

import math
from collections.abc import Callable

from tanhbound.arithmetic.real import START_BITS, Real

_FLOAT_BITS = 40


def first_true(holds: Callable[[int], bool], low: int, high: int | None, guess: int | None = None) -> int:
    """The least n in [low, high] of a test that fails and then holds, or high + 1 if it never does.

    It gallops from the guess, so a good guess costs two tests however large n is.
    """
    probe = low if guess is None else max(low, guess)
    failing, holding, step = low - 1, None if high is None else high + 1, 1
    probe = probe if high is None else min(probe, high)
    while failing < probe and (holding is None or probe < holding):
        if holds(probe):
            holding, probe = probe, max(low, probe - step)
        else:
            failing, probe = probe, probe + step
        step *= 2
    assert holding is not None
    while holding - failing > 1:
        middle = (failing + holding) // 2
        failing, holding = (failing, middle) if holds(middle) else (middle, holding)
    return holding


def last_true(holds: Callable[[int], bool], low: int, high: int | None, guess: int | None = None) -> int:
    """The greatest n in [low, high] of a test that holds and then fails, or low − 1."""
    return first_true(lambda each: not holds(each), low, high, guess) - 1


def rough_crossing(bound: Callable[[int], Real], tolerance: Real, low: int, decay: int) -> int:
    """Near where a bound that falls like n^−decay meets the tolerance, to the accuracy of floats."""
    size = low
    for _ in range(12):
        excess = (bound(size).log_estimate() - tolerance.log_estimate()) / decay
        log_size = max(math.log(size) + excess, math.log(low))
        shift = max(0, int(log_size / math.log(2)) - _FLOAT_BITS)
        size, before = math.ceil(math.exp(log_size - shift * math.log(2))) << shift, size
        if abs(size - before) <= 1 + (size >> 30):
            break
    return max(size, low)


def crossing(bound: Callable[[int], Real], tolerance: Real, low: int, decay: int) -> int:
    """`rough_crossing`, refined by Newton's method where n has more digits than a float."""
    size = rough_crossing(bound, tolerance, low, decay)
    if size.bit_length() <= _FLOAT_BITS:
        return size
    # Each step nearly doubles the correct bits. A steep bound bends more, and loses this many.
    lost, goals = 4 + decay.bit_length(), [size.bit_length() + 8]
    while goals[-1] > 2 * lost + _FLOAT_BITS // 2:
        goals.append(goals[-1] // 2 + lost)
    for goal in reversed(goals):
        size |= 1  # mpmath is slow to strip a long run of zero bits.
        probe, here = max(1, size >> (goal // 2 + lost)), bound(size)
        (excess, up), (fall, down) = (
            (here - other).upper_dyadic(goal + lost + START_BITS) for other in (tolerance, bound(size + probe))
        )
        change = (excess * probe << max(0, up - down)) // (fall << max(0, down - up) or 1)
        size += max(-size // 2, min(size, change))
    return size
