"""The WHERE of `--bc "WHERE: EQUATION"`, and the faces of the box that it names."""

from __future__ import annotations

import math
import re
from collections.abc import Collection, Mapping, Sequence
from itertools import product
from typing import NamedTuple

from tanhbound import limits
from tanhbound.errors import InputError, quoted
from tanhbound.graph import tree
from tanhbound.graph.derivatives import derivative
from tanhbound.graph.regions import EVERYWHERE, Region, joined_by
from tanhbound.graph.tree import Node
from tanhbound.problem.box import Axis, Box, Chart
from tanhbound.problem.curves import curves_of, face_curve, faces_of, has_points, inner_edge, on_curve, on_face, on_side
from tanhbound.problem.reading.axes import refuse_dashed_range
from tanhbound.problem.reading.lets import Lets
from tanhbound.problem.reading.names import LETTERS, TIME, doubt_about_number, position
from tanhbound.problem.reading.numbers import Number
from tanhbound.problem.reading.tokens import NAME, Source, canonical_name, outside_brackets, tokenize
from tanhbound.problem.reading.written_regions import WrittenRegion, without_root
from tanhbound.problem.unknowns import Direction, Slant
from tanhbound.theory.counts import along

_ASSIGNMENT = re.compile(rf"(?<![A-Za-z0-9_.])({NAME})\s*==?")
_FORMS = "x=0, x=-1,1 (two faces), x=0 y=1 (an edge or a point), x^2+y^2=1, x=0 and y>=0, or boundary"


class Place(NamedTuple):
    """The box with some inputs fixed, or a curve in it. `normal` points outward, if the place has just one.

    If it is one dimension short of the whole, it is where `curve` vanishes and the `restriction` holds. Both are in
    all the inputs. A normal points to where the curve's node is negative.
    """

    box: Box
    normal: Direction | Slant | None = None
    curve: Node | None = None
    restriction: Region = EVERYWHERE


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
    own, faces = Box(inputs, box.region), [each for each in faces_of(box) if each.axis in values]
    if len(faces) != 2:
        return Place(own, normals[0] if len(normals) == 1 else None)
    axis, value = box.inputs[faces[0].axis], values[faces[0].axis]
    if value is not axis.low and value is not axis.high:
        return Place(own, None, tree.variable(faces[0].axis) - value.node)
    face = faces[value is axis.high]
    return Place(Box(own.inputs, on_face(box, face, own)), (*normals, None)[0], face_curve(box, face))


def _sides_of(box: Box, curve: Node) -> list[Place]:
    """The parts of the boundary that lie on a curve, each with its normal."""
    found = []
    for inward in (curve, tree.scaled(-1, curve)):
        slopes = [
            tree.ZERO if axis.name == TIME else derivative(inward, along(place, 1, len(box.inputs)))
            for place, axis in enumerate(box.inputs)
        ]
        normal = Slant(tuple(tree.scaled(-1, each) for each in slopes)) if set(slopes) != {tree.ZERO} else None
        found.append(Place(on_curve(box, inward, inner_edge(box, inward)), normal, inward))
    return found


def restricted(place: Place, restriction: Region) -> Place:
    own = place.box
    if place.curve:
        restriction = on_side(own.band, restriction.closed(), place.curve, 0)
    if isinstance(own, Chart):
        assert own.band.curve
        narrowed = on_curve(own.band, own.band.curve, own.band.region & restriction)
    else:
        narrowed = Box(own.inputs, own.region & restriction, own.curve)
    return place._replace(box=narrowed, restriction=place.restriction & restriction)


def boundary_of(box: Box) -> list[Place]:
    """Its parts, those at the ends of time too, but for any that are proved to be empty."""
    ends = (
        {face.axis: box.inputs[face.axis].high if face.sign > 0 else box.inputs[face.axis].low}
        for face in faces_of(box)
    )
    parts = [
        *(fixed_at(box, each) for each in ends),
        *(side for each in curves_of(box) for side in _sides_of(box, each)),
    ]
    return [each for each in parts if has_points(each.box) is not False]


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
    """A WHERE, before its names are tied to inputs: fixed `values`, a curve or the boundary, and inequalities."""

    def __init__(self, text: str, lets: Lets, inputs: Collection[str]) -> None:
        self.text = " ".join(text.split())
        self.values: dict[str, list[Number]] = {}
        self._is_boundary, self._curves, self._limits = False, list[WrittenRegion](), list[WrittenRegion]()
        spans = outside_brackets(r"\band\b|&&?", self.text, 0, len(self.text))
        for part in (self.text[start:stop].strip() for start, stop in spans):
            if part.lower() == "boundary":
                self._is_boundary = True
            elif re.search("[<>≤≥]", part):
                if len(spans) > 1 and len(outside_brackets(r"\bor\b|\|", part, 0, len(part))) > 1:
                    raise InputError(f"--bc: {quoted(self.text)} is ambiguous; put brackets around what `or` joins")
                self._limits.append(WrittenRegion(Source("--bc", part), lets, inputs))
            elif _is_a_curve(part, lets, inputs):
                self._curves.append(WrittenRegion(Source("--bc", re.sub("==?", ">", part)), lets, inputs))
            else:
                self._read_values(part, lets)
        if len(self._curves) + self._is_boundary > 1 or not (self.values or self._curves or self._is_boundary):
            raise InputError(f"--bc: {quoted(self.text)} is not a place; before the colon, type {_FORMS}")
        self.used = [*self.values, *(name for each in (*self._curves, *self._limits) for name in each.used)]

    def _read_values(self, text: str, lets: Lets) -> None:
        before, *parts = _ASSIGNMENT.split(text)
        if before or not parts:
            raise InputError(f"--bc: {quoted(self.text)} is not a place; before the colon, type {_FORMS}")
        for typed, values in zip(parts[::2], parts[1::2], strict=True):
            name = canonical_name(typed)
            if name in self.values or re.search(r"(?:[,;]|\bor)\s$|[,;]$", values):
                raise InputError(
                    f"--bc: {quoted(self.text)} is ambiguous: type x=0 y=1 where both hold, x=0,1 for two faces, "
                    "and a --bc of its own for a face of another input"
                )
            self.values[name] = _read_values(name, values, lets)

    def _fixed(self, box: Box) -> list[Place]:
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

    def _on(self, fixed: Place, box: Box, has_normal: bool) -> list[Place]:
        own = fixed.box if self.values else box
        if self._is_boundary:
            if all(axis.name == TIME for axis in own.axes):
                raise InputError("--bc: the boundary needs a free input other than t; name the place, as in t=0")
            found = [each for each in boundary_of(own) if each.normal]
        elif self._curves:
            curve = own.pinned(self._curves[0].as_typed(box).node)
            if not curve.axes:
                raise InputError(f"--bc: {quoted(self.text)} is not a curve, as it has no free input")
            curve = without_root(curve)
            whole = on_side(own, own.region.closed(), curve, 0)
            found = _sides_of(own, curve) if has_normal else [Place(on_curve(own, curve, whole), None, curve)]
        elif has_normal and fixed.curve and not fixed.normal and box.is_cut:
            found = _sides_of(box, fixed.curve)
        else:
            return [fixed]
        return found if own.dimension == box.dimension else [each._replace(curve=None) for each in found]

    def places(self, box: Box, has_normal: bool) -> list[Place]:
        """With a normal, a curve that is not one of the box's faces counts only where it bounds the region."""
        found = [each for fixed in self._fixed(box) for each in self._on(fixed, box, has_normal)]
        if self._limits:
            restriction = joined_by("all", [each.on(box) for each in self._limits])
            found = [restricted(each, restriction) for each in found]
        return with_points(found, self.text, "the region's boundary" if has_normal else "the domain")


def _is_a_curve(text: str, lets: Lets, inputs: Collection[str]) -> bool:
    """Whether it is one equation that does more than give an input some numbers."""
    left, *rights = re.split("==?", text)
    if len(rights) != 1 or len(outside_brackets(",", text, 0, len(text))) > 1:
        return False
    varying = {*inputs, *LETTERS, *lets.formulas} - lets.constants.keys()
    is_name = re.fullmatch(NAME, left.strip()) and left.strip() not in lets.formulas
    return not is_name or any(name in varying or position(name) is not None for name in re.findall(NAME, rights[0]))


def with_points(places: Sequence[Place], text: str, whole: str) -> list[Place]:
    """Without those that are empty. One that is neither that nor seen to have points could never be enclosed."""
    seen = [(each, has_points(each.box)) for each in places]
    if not any(has for _, has in seen):
        raise InputError(f"--bc: {quoted(text)} is not proved to have any stretch on {whole}; change it, or --where")
    if any(has is None and not (each.normal and each.restriction != EVERYWHERE) for each, has in seen):
        raise InputError(f"--bc: a part of {quoted(text)} only touches the domain; give each stretch its own --bc")
    return [each for each, has in seen if has]
