"""`reproduce`."""

from __future__ import annotations

import inspect
from collections.abc import Callable

from tanhbound import limits
from tanhbound.errors import InputError
from tanhbound.figures import paper
from tanhbound.figures.canvas import check_picture
from tanhbound.figures.paper import Reproduction
from tanhbound.files import PathLike
from tanhbound.problem.reading.choices import read_name
from tanhbound.problem.reading.numbers import NumberLike, read_integer
from tanhbound.problem.reading.options import is_given
from tanhbound.sizing.grids import ValuesLike

_MAKERS: dict[str, Callable[..., Reproduction]] = {
    each.__name__: each for each in (paper.figure1, paper.figure2, paper.figure3, paper.table1, paper.table2)
}


def reproduce(
    name: str,
    *,
    a: ValuesLike | None = None,
    eps: ValuesLike | None = None,
    seed: NumberLike | None = None,
    d: NumberLike | None = None,
    plot: PathLike | None = None,
) -> Reproduction:
    """A figure or table of the paper. `a` and `eps` are for figure2, `seed` for table1, and `d` for table2."""
    make = _MAKERS[read_name(name, "NAME", list(_MAKERS))]
    options = {
        "a": a,
        "eps": eps,
        "seed": None if seed is None else read_integer(seed, "--seed", 0),
        "d": None if d is None else read_integer(d, "--d", 1, limits.DIMENSION),
    }
    given = {key: value for key, value in options.items() if is_given(value)}
    if unused := given.keys() - inspect.signature(make).parameters.keys():
        raise InputError(f"--{min(unused)}: {make.__name__} does not use it; drop it")
    if plot is not None:
        check_picture(plot)
    reproduction = make(**given)
    if plot is not None:
        reproduction.draw(plot)
    return reproduction
