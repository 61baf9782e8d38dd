"""Puts the layers of a file of bare weights in the order in which they run, where names and shapes leave no doubt."""

from __future__ import annotations

import re
import shlex
from collections.abc import Iterator, Mapping, Sequence
from itertools import islice, pairwise

from tanhbound.errors import InputError

# How many values a layer takes and gives.
Sizes = tuple[int, int]

_FIRST_WORDS = {"in", "inp", "input", "inputs", "first"}
_LAST_WORDS = {"out", "output", "outputs", "last", "final", "head", "readout"}
_MOST_TRIES = 100_000


class DoubtError(InputError):
    """The order is not sure. `possible` is one that fits the shapes, if one was found."""

    def __init__(self, possible: Sequence[str] = ()) -> None:
        super().__init__()
        self.possible = possible


def listed(names: Sequence[str], most: int = 24) -> str:
    shown = [name if name.isprintable() else repr(name) for name in names[:most]]
    return ",".join(name[-80:] for name in shown) + (",…" if len(names) > most else "")


def as_option(names: Sequence[str]) -> str:
    """The value of --layers that names these, ready to paste into a shell."""
    return shlex.quote(",".join(name if name.isprintable() else repr(name) for name in names))


def _numbers(name: str) -> list[tuple[int, str]]:
    """In a form that sorts as the numbers do, however long they are."""
    return [(len(digits), digits) for digits in (each.lstrip("0") for each in re.findall("[0-9]+", name))]


def natural_order(names: Sequence[str]) -> list[str]:
    return [name for family in _families(names) for name in family]


def _families(names: Sequence[str]) -> list[list[str]]:
    """Names that differ only in their numbers, in the order of those. Keras calls its first layer plain `dense`."""
    families: dict[str, list[str]] = {}
    for name in names:
        families.setdefault(re.sub("[0-9]+", "#", re.sub(r"(?<=dense)_[0-9]+", "", name)), []).append(name)
    return [sorted(family, key=_numbers) for family in families.values()]


def fits(order: Sequence[str], sizes: Mapping[str, Sizes]) -> bool:
    return all(sizes[inner][1] == sizes[outer][0] for inner, outer in pairwise(order))


def _chains(families: Sequence[Sequence[str]], sizes: Mapping[str, Sizes]) -> Iterator[list[str]]:
    """Every order that fits the shapes and keeps each family's own order."""
    stack: list[tuple[list[str], tuple[int, ...]]] = [([], (0,) * len(families))]
    tries = 0
    while stack:
        order, used = stack.pop()
        if len(order) == len(sizes):
            yield order
        for place, (family, count) in enumerate(zip(families, used, strict=True)):
            if (tries := tries + 1) > _MOST_TRIES:
                raise DoubtError
            if count < len(family) and fits([*order[-1:], family[count]], sizes):
                stack.append(([*order, family[count]], (*used[:place], count + 1, *used[place + 1 :])))


def _only_one_called(names: Sequence[str], words: set[str]) -> str | None:
    called = [name for name in names if words & set(re.findall("[a-z]+", re.sub("([A-Z])", r" \1", name).lower()))]
    return called[0] if len(called) == 1 else None


def _is_sorted_by_name(names: Sequence[str]) -> bool:
    return list(names) == sorted(names, key=lambda name: name + ".")


def running_order(sizes: Mapping[str, Sizes], inputs: int | None) -> list[str] | None:
    """The one order that is possible, or None if none is. The layers come as they were saved.

    Numbers order a family of names. Shapes, and words such as "input" and "out", must place the families. A chain
    with as many outputs as inputs could start anywhere, so the expected number of inputs may choose its start.
    """
    names = list(sizes)
    families = _families(names)
    if any(_numbers(inner) == _numbers(outer) for family in families for inner, outer in pairwise(family)):
        raise DoubtError(next(_chains(families, sizes), ()))
    if len(families) == 1:
        return families[0] if fits(families[0], sizes) else None
    first, last = _only_one_called(names, _FIRST_WORDS), _only_one_called(names, _LAST_WORDS)
    chains = (order for order in _chains(families, sizes) if first in (None, order[0]) and last in (None, order[-1]))
    orders = list(islice(chains, limit := len(names) + 2))
    if not orders:
        return None
    possible = names if names in orders else orders[0]
    if len(orders) == limit:
        raise DoubtError(possible)
    was_sorted = _is_sorted_by_name(names)
    start = inputs or (None if was_sorted or names not in orders else sizes[names[0]][0])
    if len(orders) > 1:
        orders = [order for order in orders if sizes[order[0]][0] == start]
    # Two families of several layers may be two networks. And a family saved out of order may also run so.
    long_families = [family for family in families if len(family) > 1]
    is_saved_so = all(sorted(family, key=names.index) == family for family in long_families)
    if len(orders) != 1 or len(long_families) > 1 or not (was_sorted or is_saved_so):
        raise DoubtError(possible)
    return orders[0]
