"""`Region`: where some inequalities between formulas hold, joined by "and" and "or"."""

from __future__ import annotations

import operator
from collections.abc import Callable, Iterable, Sequence
from functools import reduce
from typing import Any, Literal, NamedTuple

from tanhbound.graph import tree
from tanhbound.graph.rewriting import substituted
from tanhbound.graph.tree import Node


class Region(NamedTuple):
    """Where `node` is above 0, or is at least 0; or where all or any of the `parts` hold. It has no "not"."""

    kind: Literal[">", ">=", "all", "any"]
    parts: tuple[Region, ...] = ()
    node: Node = tree.ZERO

    def __and__(self, other: Region) -> Region:
        return joined_by("all", [self, other])

    def __or__(self, other: Region) -> Region:
        return joined_by("any", [self, other])

    def __invert__(self) -> Region:
        if self.kind in ("all", "any"):
            return joined_by("any" if self.kind == "all" else "all", [~each for each in self.parts])
        return above(tree.scaled(-1, self.node), strictly=self.kind == ">=")

    def inequalities(self) -> list[Region]:
        return [self] if self.kind in (">", ">=") else [each for part in self.parts for each in part.inequalities()]

    def mapped(self, rule: Callable[[Region], Region]) -> Region:
        """With the rule applied to each inequality."""
        if self.kind == "all" or self.kind == "any":
            return joined_by(self.kind, [each.mapped(rule) for each in self.parts])
        return rule(self)

    def holds(self, test: Callable[[Region], Any]) -> Any:
        """From a truth value, or an array of them, for each inequality."""
        if self.kind in (">", ">="):
            return test(self)
        join = operator.and_ if self.kind == "all" else operator.or_
        return reduce(join, (each.holds(test) for each in self.parts), self.kind == "all")

    def closed(self) -> Region:
        """With each > as ≥. It holds the closure, as the nodes are continuous."""
        return self.mapped(lambda each: above(each.node))

    def at(self, inputs: Sequence[Node]) -> Region:
        return self.mapped(lambda each: above(substituted(each.node, inputs), each.kind == ">"))


EVERYWHERE, NOWHERE = Region("all"), Region("any")


def above(node: Node, strictly: bool = False) -> Region:
    if node.value is None:
        return Region(">" if strictly else ">=", node=node)
    return EVERYWHERE if node.value > 0 or not (strictly or node.value) else NOWHERE


def joined_by(kind: Literal["all", "any"], parts: Iterable[Region]) -> Region:
    flat = tuple(dict.fromkeys(each for part in parts for each in (part.parts if part.kind == kind else [part])))
    settling = NOWHERE if kind == "all" else EVERYWHERE
    return settling if settling in flat else flat[0] if len(flat) == 1 else Region(kind, flat)


def indicator(region: Region) -> Node:
    """1 on the region, and 0 off it."""
    if region.kind == ">":
        return tree.kink(region.node, 0, 0)
    return tree.product(map(indicator, region.parts)) if region.kind == "all" else tree.ONE - indicator(~region)
