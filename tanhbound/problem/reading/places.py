"""The WHERE of `--bc "WHERE: EQUATION"`, and the faces of the box that it names."""

from __future__ import annotations

import math
import re
from collections.abc import Mapping
from itertools import product
from typing import NamedTuple

from tanhbound import limits
from tanhbound.errors import InputError, quoted
from tanhbound.problem.box import Axis, Box
from tanhbound.problem.reading.axes import refuse_dashed_range
from tanhbound.problem.reading.lets import Lets
from tanhbound.problem.reading.names import TIME, doubt_about_number, position
from tanhbound.problem.reading.numbers import Number
from tanhbound.problem.reading.tokens import NAME, Source, canonical_name, tokenize
from tanhbound.problem.unknowns import Direction

_ASSIGNMENT = re.compile(rf"(?<![A-Za-z0-9_.])({NAME})\s*==?")
_FORMS = "x=0, x=-1,1 (two faces), x=0 y=1 (an edge or a point), or boundary"


class Place(NamedTuple):
    """The box with some inputs fixed. `normal` points outward, if the place lies on just one face in space."""

    box: Box
    normal: Direction | None = None


def input_place(box: Box, name: str, option: str) -> int:
    """Which input a name stands for."""
    names = [axis.name for axis in box.inputs]
    place = names.index(name) if name in names else position(name)
    if doubt := doubt_about_number(name, names):
        raise InputError(f"{option}: {doubt}")
    if place is None or place >= len(names):
        raise InputError(f"{option}: {quoted(name)} is not an input; the inputs are {', '.join(names)}")
    return place


def fixed_at(box: Box, values: Mapping[int, Number]) -> Place:
    """A value at an end of its range must be that end itself."""
    normals = [
        Direction(place, -1 if value is axis.low else 1)
        for place, axis in enumerate(box.inputs)
        if ((value := values.get(place)) is axis.low or value is axis.high) and not axis.fixed and axis.name != TIME
    ]
    inputs = (
        axis._replace(low=values[place], high=values[place]) if place in values else axis
        for place, axis in enumerate(box.inputs)
    )
    return Place(Box(inputs), normals[0] if len(normals) == 1 else None)


def within(axis: Axis, value: Number) -> Number:
    for end in (axis.low, axis.high):
        if value.node is end.node or value.value.compare(end.value) == 0:
            return end
    if axis.low.value.certainly_below(value.value) and value.value.certainly_below(axis.high.value):
        return value
    is_outside = value.value.certainly_below(axis.low.value) or value.value.certainly_above(axis.high.value)
    fault = "lies outside" if is_outside else "cannot be told from an end of"
    raise InputError(
        f"--bc: {quoted(f'{axis.name}={value.text}')} {fault} the domain {axis.name}={axis.low.text}:{axis.high.text}; "
        "change it or --domain"
    )


def _read_values(name: str, text: str, lets: Lets) -> list[Number]:
    text = text.strip()
    if text.startswith("±"):
        text = f"-({text[1:]}),{text[1:]}"
        if "," in text[: text.rindex(",")]:
            raise InputError(f"--bc: list the places of {name} with commas, as in {name}=-1,0,1")
    values = []
    for part in text.split(","):
        source = Source("--bc", part)
        refuse_dashed_range(name, part, "--bc")
        values.append(lets.number(source, tokenize(source)))
    return values


class WrittenPlace:
    """A WHERE, before its names are tied to inputs. `values` is empty for the whole boundary."""

    def __init__(self, text: str, lets: Lets) -> None:
        self.text = " ".join(text.split())
        self.values: dict[str, list[Number]] = {}
        if self.text.lower() == "boundary":
            return
        before, *parts = _ASSIGNMENT.split(self.text)
        if before or not parts:
            raise InputError(f"--bc: {quoted(self.text)} is not a place; before the colon, type {_FORMS}")
        for typed, values in zip(parts[::2], parts[1::2], strict=True):
            name = canonical_name(typed)
            if name in self.values or re.search(r"(?:[,;]|\bor)\s$|[,;]$", values):
                raise InputError(
                    f"--bc: {quoted(self.text)} is ambiguous: type x=0 y=1 where both hold, x=0,1 for two faces, "
                    "and a --bc of its own for a face of another input"
                )
            self.values[name] = _read_values(name, values.removesuffix(" and "), lets)

    def places(self, box: Box) -> list[Place]:
        if not self.values:
            space = [(place, axis) for place, axis in enumerate(box.inputs) if not axis.fixed and axis.name != TIME]
            if not space:
                raise InputError("--bc: the boundary needs a free input other than t; name the place, as in t=0")
            return [fixed_at(box, {place: end}) for place, axis in space for end in (axis.low, axis.high)]
        chosen: dict[int, list[Number]] = {}
        for name, values in self.values.items():
            place = input_place(box, name, "--bc")
            if place in chosen:
                raise InputError(f"--bc: {quoted(self.text)} names one input twice; name it once")
            inside = [within(box.inputs[place], value) for value in values]
            chosen[place] = list({value.node: value for value in inside}.values())
        if math.prod(map(len, chosen.values())) > limits.FACES:
            raise InputError(f"--bc: {quoted(self.text)} names more places than the limit of {limits.FACES:,}")
        return [fixed_at(box, dict(zip(chosen, values, strict=True))) for values in product(*chosen.values())]
