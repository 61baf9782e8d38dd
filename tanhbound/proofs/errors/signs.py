"""Proves the sign of an expression on a box, and with that, that a graph is defined there."""

from __future__ import annotations

from collections.abc import Iterable
from fractions import Fraction

import numpy as np

from tanhbound.arithmetic.elementary import float_work
from tanhbound.arithmetic.real import real
from tanhbound.graph import tree, vectors
from tanhbound.graph.primitives import NONNEGATIVE, NONZERO
from tanhbound.graph.rewriting import rewritten
from tanhbound.graph.tree import Node
from tanhbound.problem.box import Box, fraction_above
from tanhbound.problem.formula import holds_on
from tanhbound.proofs.errors.bounds import Bound
from tanhbound.proofs.errors.enclosing import enclose
from tanhbound.proofs.errors.expression import Expression, is_formula
from tanhbound.proofs.numbers.domains import Sign, known_sign
from tanhbound.proofs.numbers.float_intervals import FLOAT_INTERVALS
from tanhbound.proofs.numbers.pieces import Frame, Pieces
from tanhbound.proofs.requests import Figures, Request


def _largest_size(node: Node, frame: Frame, request: Request) -> Bound:
    (bound,) = enclose(Expression([node], frame, 0), request, Figures(np.zeros(1, int), True))
    return bound


def is_positive(node: Node, box: Box, request: Request) -> bool:
    """Whether a node of size 1, which must be defined on the box, is proved to be above 0 on all of it.

    That follows from |K − node| < K for any K. It resolves a least value down to a millionth of the largest.
    """
    frame, request = Frame(box), request.until(request.deadline)
    size = _largest_size(node, frame, request._replace(ratio=real(2)))
    if not size.lower.certainly_above(0):
        return False
    level = fraction_above(size.upper or size.lower)
    below = real(level * (1 - Fraction(1, 2**30)))
    request = request._replace(tolerance=below, stops_at_verdict=True)
    distance = _largest_size(tree.number(level) - node, frame, request).upper
    return distance is not None and distance.certainly_below(level)


def meets(node: Node, requirement: str, box: Box, request: Request) -> bool:
    """Whether each entry of a node in the box's free inputs is proved to meet a requirement of `primitives`."""
    if known_sign(node, exact=True) >= (Sign.NOT_NEGATIVE if requirement == NONNEGATIVE else Sign.POSITIVE):
        return True
    node = rewritten(node, lambda each: each)
    # One pass in intervals settles most entries, and all that depend on no input unless they are next to 0.
    with float_work():
        found = FLOAT_INTERVALS.evaluate(node, Frame(box).boxes(Pieces.whole(box.dimension)))
        settled = found.surely(requirement)[:, 0]
    places = np.flatnonzero(~np.broadcast_to(settled, node.size)).tolist()
    return all(_entry_meets(vectors.pick(node, [place]), requirement, box, request) for place in places)


def _entry_meets(node: Node, requirement: str, box: Box, request: Request) -> bool:
    if is_formula(node):  # Exact ends can show that it touches zero and goes no lower.
        return holds_on(box, node, requirement)
    return is_positive(node, box, request) or (
        requirement == NONZERO and is_positive(tree.scaled(-1, node), box, request)
    )


def first_unmet(conditions: Iterable[tuple[Node, str]], box: Box, request: Request) -> str | None:
    """The first requirement that is not proved. Each condition may rest on those before it."""
    return next((need for node, need in dict.fromkeys(conditions) if not meets(node, need, box, request)), None)
