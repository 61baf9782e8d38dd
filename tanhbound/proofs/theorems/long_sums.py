"""A network for the largest terms of a long sum also serves the whole, once a bound on the rest is added."""

from __future__ import annotations

from typing import NamedTuple

from tanhbound.arithmetic.real import Real
from tanhbound.errors import NotApplicableError
from tanhbound.proofs.theorems.method import Guarantee, Method, printable_bound


class Sizing(NamedTuple):
    """What a `method` guarantees of its own target, which is within `rest` of the whole one, or is that one."""

    method: Method
    guarantee: Guarantee
    rest: Real | None

    def for_the_whole(self, tolerance: Real) -> Guarantee:
        if self.rest is None:
            return self.guarantee
        source = f"{self.guarantee.source} on {self.method.problem.target.fields['f']}"
        bound = printable_bound(self.guarantee.error_bound + self.rest, tolerance)
        return self.guarantee._replace(source=source, error_bound=bound)


def narrowest_sizing(method: Method, tolerance: Real) -> Sizing:
    problem, found, obstacles = method.problem, [], []
    heads = problem.target.heads(problem.k, tolerance)
    shorter = [(type(method)(problem._replace(target=head), method.delta, method.depth), rest) for head, rest in heads]
    for own, rest in [(method, None), *shorter]:
        try:
            found.append(Sizing(own, own.narrowest(tolerance if rest is None else tolerance - rest), rest))
        except NotApplicableError as obstacle:
            obstacles.append(obstacle)
    if not found:
        raise obstacles[0]
    return min(found, key=lambda each: (each.guarantee.width, each.guarantee.parameters))
