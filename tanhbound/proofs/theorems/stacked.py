"""The stacked theorem of `docs/proofs/stacked.md`."""

from collections.abc import Sequence
from functools import lru_cache

from tanhbound.arithmetic.integers import last_true
from tanhbound.arithmetic.real import Real
from tanhbound.proofs.theorems.method import Guarantee, rooms
from tanhbound.proofs.theorems.one_polynomial import PolynomialMethod
from tanhbound.theory.counts import parameter_count
from tanhbound.theory.stacked import Steps, best_steps, stacked_widths, steps_within

_rooms = lru_cache(maxsize=1)(rooms)


class Stacked(PolynomialMethod):
    name = "stacked"
    source = "stacked theorem"
    hidden_layers = 2

    def widths(self, cells: int, smoothness: int) -> tuple[int, ...]:
        return self._widths_of(best_steps(self.problem.d, smoothness - 1), smoothness)

    def _widths_of(self, steps: Steps, smoothness: int) -> tuple[int, ...]:
        """The first layer does not depend on the polynomial, so the outputs share it."""
        first, second = stacked_widths(steps, smoothness - 1)
        return first, second * self.problem.target.outputs

    def _guarantee(self, cells: int, smoothness: int, tolerance: Real | None = None) -> Guarantee:
        guarantee = super()._guarantee(cells, smoothness, tolerance)
        return guarantee._replace(steps=best_steps(self.problem.d, smoothness - 1))

    def _steps_in(self, widths: Sequence[int], smoothness: int) -> list[Steps]:
        """For each way to place the two layers among these widths, steps that fit, if there are any."""
        found = (steps_within(self.problem.d, smoothness - 1, (one, two)) for one, two in self._rooms(widths))
        return [steps for steps in found if steps]

    def _rooms(self, widths: Sequence[int]) -> list[tuple[int, ...]]:
        """For each output."""
        rooms, outputs = _rooms(tuple(widths), self.problem.d, self.hidden_layers), self.problem.target.outputs
        return rooms if outputs == 1 else [(first, second // outputs) for first, second in rooms]

    def _last_order_within(self, widths: Sequence[int]) -> int:
        top = 0
        for first, second in self._rooms(widths):
            top = self._last_order_in_room((first, second), top)
        return top

    def _last_order_in_room(self, room: tuple[int, int], known: int) -> int:
        return last_true(lambda order: steps_within(self.problem.d, order - 1, room) is not None, known + 1, None)

    def within(self, widths: Sequence[int]) -> Guarantee:
        """The narrowest steps need not fit in layers of unequal widths."""
        guarantee = super().within(widths)
        own = guarantee.widths[0], guarantee.widths[1] // self.problem.target.outputs
        if any(all(map(int.__le__, own, room)) for room in self._rooms(widths)):
            return guarantee
        steps = self._steps_in(widths, guarantee.s)[0]
        fitted = self._widths_of(steps, guarantee.s)
        return guarantee._replace(
            steps=steps, widths=fitted, parameters=parameter_count(self.problem.d, fitted, self.problem.target.outputs)
        )
