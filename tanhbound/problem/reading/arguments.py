"""The arguments in u(0, x), u(x=0) or u(x, t), and the place that they name."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from typing import NamedTuple

from tanhbound.graph.tree import Node
from tanhbound.problem.box import Box
from tanhbound.problem.reading.names import TIME
from tanhbound.problem.reading.numbers import Number
from tanhbound.problem.reading.places import Place, WrittenPlace, fixed_at, input_place, with_points, within
from tanhbound.problem.reading.tokens import Source
from tanhbound.problem.unknowns import Held


class Argument(NamedTuple):
    """An input's name, a number, or both, as in x=0."""

    name: str = ""
    value: Number | None = None


class Application(NamedTuple):
    """A list of arguments, and where it starts. It is `of_output` unless it follows a formula in the inputs alone."""

    source: Source
    start: int
    arguments: tuple[Argument, ...]
    of_output: bool

    @property
    def has_values(self) -> bool:
        return any(each.value is not None for each in self.arguments)


class ArgumentOrder:
    """Arguments list the inputs in their order, but for t, which people put first or last.

    Every list in a problem must agree on where it stands. If none shows that, it stands where the inputs have it,
    provided that the user or a file gave their order: `is_given`.
    """

    def __init__(self, box: Box, applications: Sequence[Application], is_given: bool) -> None:
        self._box, self._is_given = box, is_given
        axes = list(range(len(box.inputs)))
        space = [axis for axis in axes if box.inputs[axis].name != TIME]
        time = [axis for axis in axes if axis not in space]
        orders = dict.fromkeys([tuple(axes), *((*space[:place], *time, *space[place:]) for place in axes)])
        self._every_order = list(orders)
        whole = [each for each in applications if len(each.arguments) == len(axes) and self._orders_of(each, orders)]
        self._orders = [order for order in orders if all(self._orders_of(each, [order]) for each in whole)]

    def _axis(self, argument: Argument, application: Application) -> int:
        return input_place(self._box, argument.name, application.source.option)

    def _orders_of(self, application: Application, orders: Iterable[tuple[int, ...]]) -> list[tuple[int, ...]]:
        """Those in which each input that it names stands where it does."""
        named = {slot: self._axis(each, application) for slot, each in enumerate(application.arguments) if each.name}
        return [order for order in orders if all(order[slot] == axis for slot, axis in named.items())]

    def _axes(self, application: Application) -> Sequence[int]:
        """The input of each argument."""
        arguments, names = application.arguments, [axis.name for axis in self._box.inputs]
        if all(each.name for each in arguments):
            return [self._axis(each, application) for each in arguments]
        fault = "its arguments are not in the order that the rest of the problem has"
        if len(arguments) != len(names) or not self._orders_of(application, self._every_order):
            fault = f"the inputs are ({', '.join(names)}), and its arguments do not list them in that order"
        elif orders := self._orders_of(application, self._orders):
            if len(orders) == 1 or (self._is_given and orders[0] == self._every_order[0]):
                return orders[0]
            fault = "the order of its arguments is not known"
        raise application.source.error(
            application.start, f"this is ambiguous, as {fault}; name each, as in u({names[0]}=0)"
        )

    def values(self, application: Application) -> dict[int, Number]:
        """The number that it gives to each input that it fixes, which must lie in the box."""
        axes = self._axes(application)
        if len(set(axes)) < len(axes):
            raise application.source.error(application.start, "this names one input twice; name it once")
        pairs = sorted(zip(axes, application.arguments, strict=True), key=lambda pair: pair[0])
        return {axis: within(self._box.inputs[axis], each.value) for axis, each in pairs if each.value is not None}


class Located(NamedTuple):
    """Where a condition holds, in words and as places.

    `held` has, for each list of arguments, the inputs that it holds elsewhere than at the condition's own place.
    """

    where: str
    places: Sequence[Place]
    held: Sequence[Held]


def _ends(place: Place) -> tuple[Node, ...]:
    return tuple(end.node for axis in place.box.inputs for end in (axis.low, axis.high))


def locate(
    box: Box, written: WrittenPlace | None, applications: Sequence[Application], order: ArgumentOrder, has_normal: bool
) -> Located:
    """From the WHERE before its colon, or from its arguments. If it has both, they must agree.

    A condition between several places, as u(t, 0) = u(t, 1), is taken to hold on the first of them.
    """
    values = [order.values(each) if each.has_values else {} for each in applications]
    held = [tuple((axis, number.node) for axis, number in each.items()) for each in values]
    named = {key: own for key, own, each in zip(held, values, applications, strict=True) if own and each.of_output}
    if not named:
        assert written is not None
        return Located(written.text, written.places(box, has_normal), held)
    first, *others = named.values()
    places, source = [fixed_at(box, each) for each in named.values()], applications[0].source
    if any(each.keys() != first.keys() for each in others):
        raise source.error(0, "its places must all fix the same inputs, as in u(t, 0) = u(t, 1)")
    if written and set(map(_ends, written.places(box, False))) != set(map(_ends, places)):
        raise source.error(0, "its arguments name another place than stands before the colon; keep one of the two")
    spans = {axis: dict.fromkeys(each[axis].text for each in named.values()) for axis in first}
    where = " ".join(f"{box.inputs[axis].name}={','.join(texts)}" for axis, texts in spans.items())
    places = with_points(places, where, "the domain")
    if others:
        if len({each.box.cut for each in places}) > 1 or len(places) < len(named):
            raise source.error(0, "--where cuts its places differently, so their points do not pair up")
        return Located(where, [places[0]._replace(normal=None)], held)
    return Located(where, places, [() if key in named else key for key in held])
