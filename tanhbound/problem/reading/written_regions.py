"""Reads `--where`: inequalities, first as text, and then on a box."""

from __future__ import annotations

from collections.abc import Collection, Sequence
from fractions import Fraction

from tanhbound import limits
from tanhbound.analysis import ranges
from tanhbound.errors import InputError
from tanhbound.graph import tree
from tanhbound.graph.regions import Region, above, joined_by
from tanhbound.graph.rewriting import substituted
from tanhbound.graph.tree import Node
from tanhbound.problem.box import Box
from tanhbound.problem.curves import curves_of, face_curve, faces_of, has_points, has_wall
from tanhbound.problem.formula import FormulaTarget
from tanhbound.problem.reading.choices import read_texts
from tanhbound.problem.reading.formulas import Formula, Reader
from tanhbound.problem.reading.lets import Lets, PairsLike
from tanhbound.problem.reading.names import inputs_used, named_nodes
from tanhbound.problem.reading.tokens import Source, tokenize

_MOST_KINKS = 3


def _in_plain_curves(inequality: Region) -> Region:
    """An abs, a min or a max becomes two inequalities, so that its lines are known as such."""
    node, terms = inequality.node, list(tree.terms_of(inequality.node))
    for weight, kink in terms if len(ranges.kinks(node)) <= _MOST_KINKS else ():
        if kink.operation == "kink" and kink.numbers[0] == 1 and kink.numbers[1] >= 0:
            sides = (
                tree.combination([(1, node), (-weight, kink), (weight * slope, kink.operands[0])])
                for slope in (1, -kink.numbers[1])
            )
            return joined_by(
                "any" if weight > 0 else "all",
                [above(each, inequality.kind == ">").mapped(_in_plain_curves) for each in sides],
            )
    return inequality._replace(node=without_root(node))


def without_root(node: Node) -> Node:
    """c − √q as c² − q, which has the same sign, so that a circle is known for one."""
    if node.operation == "sum" and len(node.operands) == 1 and node.numbers[0] * node.numbers[1] < 0:
        (constant, weight), (root,) = node.numbers, node.operands
        if (root.operation, root.numbers) == ("power", (Fraction(1, 2),)):
            return tree.combination([(constant * abs(constant), tree.ONE), (weight * abs(weight), root.operands[0])])
    return node


class WrittenRegion:
    """`used` are the inputs that it names, and `text` spells it with no need of `--let`."""

    def __init__(self, source: Source, lets: Lets, inputs: Collection[str]) -> None:
        self._source, self._lets, self._tokens = source, lets, lets.expanded(source, tokenize(source))
        self.used = inputs_used(source, self._tokens, inputs, lets.constants, lambda name: None)
        self.text = lets.spell(self._tokens)

    def as_typed(self, box: Box) -> Region:
        """In all the inputs. Each side is proved to be defined and continuous on the whole box."""
        names = named_nodes(self._source, self._tokens, box, list(map(tree.variable, range(len(box.inputs)))))
        reader = Reader(
            self._source, self._tokens, names | {name: each.node for name, each in self._lets.constants.items()}
        )
        region, plain = reader.read_region(), Box(box.inputs)
        for node in tree.in_order(*(each.node for each in region.inequalities())):
            if node.operation == "kink" and not node.numbers[0]:
                raise self._source.error(
                    0, "this may jump, so its edge is not known; use and, or, and plain inequalities"
                )
        needs = (each._replace(node=substituted(each.node, plain.input_nodes())) for each in reader.conditions)
        FormulaTarget(Formula(self._source, self.text, tree.ZERO, tuple(needs)), plain, ())
        return region

    def on(self, box: Box) -> Region:
        return self.as_typed(box).mapped(_in_plain_curves)


class WrittenDomain:
    """All the texts of `--where`, which may be none."""

    def __init__(
        self, given: str | Sequence[str] | None, let: PairsLike | Lets | None, inputs: Collection[str]
    ) -> None:
        texts = read_texts(given, "--where")
        if len(texts) > limits.EQUATIONS:
            raise InputError(f"--where: {len(texts):,} are past the limit of {limits.EQUATIONS}")
        lets = let if isinstance(let, Lets) else Lets(let if texts else None)
        self._parts = [WrittenRegion(Source("--where", text), lets, inputs) for text in texts]
        self.used = list(dict.fromkeys(name for each in self._parts for name in each.used))

    def on(self, box: Box) -> Box:
        """The box with its region. One that is empty, or is seen to have a wall, is refused."""
        if not self._parts:
            return box
        region = joined_by("all", [each.on(box) for each in self._parts])
        found = Box(box.inputs, region, where=[each.text for each in self._parts])
        if not (has := has_points(found)):
            fault = "is empty" if has is False else "is empty, or too thin for a point inside it to be found"
            raise InputError(f"--where: within the --domain, the region {fault}; change one of the two")
        if any(
            has_wall(found, each) for each in (*curves_of(found), *(face_curve(box, face) for face in faces_of(box)))
        ):
            raise InputError(
                "--where: the region has a wall, or a part with no interior; "
                "type <= or >= where parts join, and drop any that is flat"
            )
        return found
