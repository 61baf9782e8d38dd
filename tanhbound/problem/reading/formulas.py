"""Reads tokens into the expression tree. Python's parser finds the structure; nothing is executed."""

from __future__ import annotations

import ast
import math
from collections.abc import Callable, Mapping
from decimal import Decimal
from fractions import Fraction
from itertools import pairwise
from typing import NamedTuple

from tanhbound import limits
from tanhbound.graph import tree
from tanhbound.graph.cancelling import cancelled
from tanhbound.graph.primitives import NONNEGATIVE, NONZERO, POSITIVE, function, record
from tanhbound.graph.regions import Region, above, joined_by
from tanhbound.graph.tree import Node
from tanhbound.problem.reading.calls import CALLS, Setting, chosen, extreme
from tanhbound.problem.reading.slips import refuse_split_exponent
from tanhbound.problem.reading.tokens import (
    DERIVATIVE_HINT,
    FUNCTIONS,
    IMPLIED_PRODUCT,
    Source,
    Token,
    count_operations,
    spell,
    tokenize,
)

CONSTANTS = {"pi": tree.PI, "e": function("exp", tree.ONE)}
OUT_OF_RANGE = f"keep numbers between 1e-{limits.DECIMAL_EXPONENT} and 1e{limits.DECIMAL_EXPONENT} in size"
_TWO_ARGUMENTS = ("min", "max", "pow")
# Each token takes this many columns of the text that Python parses, so a column names its token.
_COLUMNS = 4
# Inside one pair of brackets stand a call and a sum or product; this also stops 2^2^2^… and −−−−x.
_LEVELS_PER_BRACKET = 3


class Condition(NamedTuple):
    """What must hold on the whole box for the formula to be defined there."""

    node: Node
    requirement: str
    place: int


class Formula(NamedTuple):
    source: Source
    text: str
    root: Node
    conditions: tuple[Condition, ...]


def exact_decimal(text: str) -> Fraction:
    """The number that a decimal spells. Raises OverflowError before expanding a huge exponent."""
    try:
        value = Decimal(text)
    except ArithmeticError:
        raise OverflowError from None
    if abs(value.adjusted()) > 3 * limits.DECIMAL_EXPONENT:
        raise OverflowError
    return Fraction(value)


# Whether a node is proved to meet a requirement on the whole domain.
Oracle = Callable[[Node, str], bool]
_BAR_HINT = "type |u| as abs(u)"


class Reader:
    """`read` gives the tokens' node, and fills `conditions`. A subclass may add to what `operator` knows.

    With `holds`, it knows the domain. A singularity there is then removed if it can be, and atan2 may have one.
    """

    # Variables from this one on are not inputs, so the domain says nothing of them.
    first_unknown: float = math.inf

    def __init__(
        self, source: Source, tokens: list[Token], names: Mapping[str, Node], holds: Oracle | None = None
    ) -> None:
        self.source, self.names, self.holds = source, {**CONSTANTS, **names}, holds
        self.tokens: list[Token] = tokens
        self.conditions: list[Condition] = []
        self._indices: dict[str, Node] = {}
        self._summed = 0

    def read(self) -> Node:
        return self.node(self.parsed(), 0)

    def read_region(self) -> Region:
        return self.region(self.parsed(), 0)

    def oracle_for(self, *nodes: Node) -> Oracle | None:
        return self.holds if all(axis < self.first_unknown for node in nodes for axis in node.axes) else None

    def refuse_bar(self) -> None:
        for token in self.tokens:
            if self.source.text[token.start : token.start + 1] == "|":
                raise self.source.error(token.start, _BAR_HINT)

    def region(self, part: ast.expr, depth: int) -> Region:
        if depth > _LEVELS_PER_BRACKET * limits.FORMULA_NESTING:
            raise self.source.error(self.first(part).start, f"nesting is past the limit of {limits.FORMULA_NESTING}")
        match part:
            case ast.BoolOp(joint, parts):
                return joined_by(
                    "all" if isinstance(joint, ast.And) else "any", [self.region(each, depth + 1) for each in parts]
                )
            case ast.UnaryOp(ast.Not(), operand):
                return ~self.region(operand, depth + 1)
            case ast.Compare(first, signs, others):
                sides = pairwise([self.node(each, depth + 1) for each in (first, *others)])
                gaps = (
                    above(
                        left - right if isinstance(sign, ast.Gt | ast.GtE) else right - left,
                        isinstance(sign, ast.Gt | ast.Lt),
                    )
                    for sign, (left, right) in zip(signs, sides, strict=True)
                )
                return joined_by("all", gaps)
        raise self.source.error(self.first(part).start, "an inequality is needed here, as in x^2 + y^2 <= 1")

    def parsed(self) -> ast.expr:
        refuse_split_exponent(self.source, self.tokens)
        words = ("n" if token.kind != "symbol" else token.text.replace("^", "**") for token in self.tokens)
        try:
            parsed = ast.parse("".join(word.ljust(_COLUMNS) for word in words), mode="eval")
        except SyntaxError as error:
            self.refuse_bar()
            index = min(((error.offset or 0) - 1) // _COLUMNS, len(self.tokens) - 1)
            raise self.source.error(self.tokens[index].start, "a number or a name is missing here") from None
        return parsed.body

    def span(self, part: ast.expr) -> slice:
        return slice(part.col_offset // _COLUMNS, ((part.end_col_offset or 0) - 1) // _COLUMNS + 1)

    def first(self, part: ast.expr) -> Token:
        return self.tokens[part.col_offset // _COLUMNS]

    def node(self, part: ast.expr, depth: int) -> Node:
        place = self.first(part).start
        if depth > _LEVELS_PER_BRACKET * limits.FORMULA_NESTING:
            raise self.source.error(place, f"nesting is past the limit of {limits.FORMULA_NESTING}")
        try:
            match part:
                case ast.Name():
                    return self.leaf(self.first(part))
                case ast.UnaryOp(ast.USub() | ast.UAdd() as sign, operand):
                    return tree.scaled(-1 if isinstance(sign, ast.USub) else 1, self.node(operand, depth + 1))
                case ast.BinOp(base, ast.Pow(), exponent):
                    return self.power(self.node(base, depth + 1), self.node(exponent, depth + 1), place)
                case ast.BinOp():
                    return self.chain(part, depth + 1)
                case ast.Compare() | ast.BoolOp() | ast.UnaryOp():
                    self.refuse_bar()
                    raise self.source.error(place, "an inequality is no value; type where(x > 0, A, B), or use --where")
                case ast.Call(ast.Name(), arguments) if self.first(part).text in CALLS:
                    return self.named_call(self.first(part), arguments, depth + 1)
                case ast.Call(ast.Name(), arguments) if self.first(part).text not in FUNCTIONS:
                    return self.operator(self.first(part), arguments, depth + 1)
                case ast.Call(ast.Name(), arguments):
                    return self.call(self.first(part), [self.node(each, depth + 1) for each in arguments])
        except OverflowError:
            message = f"this is too large or too small: {OUT_OF_RANGE}, and powers below {limits.FORMULA_POWER:,}"
            raise self.source.error(place, message) from None
        raise self.source.error(place, "give one expression here, with a point for decimals, as in 0.5")

    def leaf(self, token: Token) -> Node:
        if token.kind == "number":
            return tree.number(exact_decimal(token.text))
        if token.kind == "index":
            return self._indices[token.text]
        if token.kind == "function":
            raise self.source.error(token.start, f"{token.text} needs brackets after it, as in {token.text}(x)")
        if token.text not in self.names:
            message = f"{token.text!r} is not a number; type a finite value such as 1e-6, 1/3 or 2*pi"
            raise self.source.error(token.start, message)
        return self.names[token.text]

    def operator(self, token: Token, arguments: list[ast.expr], depth: int) -> Node:
        """A call whose arguments are not all values."""
        if token.text != "sum":
            raise self.source.error(token.start, DERIVATIVE_HINT)
        body, index, *ends = arguments
        name = self.first(index).text
        if name in self.names:
            raise self.source.error(self.first(index).start, f"{name} has a meaning already; sum over another letter")
        first, last = (self.whole_number(end, depth) for end in ends)
        if last < first - 1:
            raise self.source.error(token.start, "this sum runs backward; put its lower end first")
        self._summed += (last - first + 1) * max(1, count_operations(self.tokens[self.span(body)]))
        if self._summed > limits.SUMMED_OPERATIONS:
            message = (
                f"written out, the sums pass the limit of {limits.SUMMED_OPERATIONS:,} operations; take fewer terms"
            )
            raise self.source.error(token.start, message)
        outer, terms = self._indices, []
        for value in range(first, last + 1):
            self._indices = outer | {name: tree.number(value)}
            terms.append(self.node(body, depth))
        self._indices = outer
        return tree.combination((1, term) for term in terms)

    def named_call(self, token: Token, arguments: list[ast.expr], depth: int) -> Node:
        name, place, (count, build) = token.text, token.start, CALLS[token.text]
        if name in self.names:
            raise self.source.error(
                place, f"this is ambiguous: {name} is a name of yours; type {name}*(…) for a product"
            )
        if len(arguments) != count:
            raise self.source.error(place, f"{name} takes {('one value', 'two values', 'three values')[count - 1]}")
        values = [self.node(each, depth) for each in arguments[name == "where" :]]
        if name == "where":
            return chosen(self.region(arguments[0], depth), *values)
        try:
            return build(Setting(lambda node, need: self.require(node, need, place), self.oracle_for(*values)), *values)
        except ValueError as fault:
            raise self.source.error(place, str(fault)) from None

    def whole_number(self, part: ast.expr, depth: int) -> int:
        value = self.node(part, depth).value
        if value is None or value.denominator > 1:
            raise self.source.error(self.first(part).start, "this must be a whole number")
        return int(value)

    def chain(self, part: ast.BinOp, depth: int) -> Node:
        """A run of + and −, or of × and ÷, read in a loop because it may be 500 long."""
        adding = isinstance(part.op, ast.Add | ast.Sub)
        family = (ast.Add, ast.Sub) if adding else (ast.Mult, ast.MatMult, ast.Div)
        steps: list[tuple[ast.operator | None, ast.expr]] = []
        rest: ast.expr = part
        while isinstance(rest, ast.BinOp) and isinstance(rest.op, family):
            if isinstance(rest.op, ast.MatMult):
                self.refuse_ambiguity(rest)
            steps.append((rest.op, rest.right))
            rest = rest.left
        parts = [
            (operator, self.node(operand, depth), operand) for operator, operand in [(None, rest), *reversed(steps)]
        ]
        if adding:
            return tree.combination((-1 if isinstance(operator, ast.Sub) else 1, node) for operator, node, _ in parts)
        factors = [node for operator, node, _ in parts if not isinstance(operator, ast.Div)]
        for _, divisor, operand in (each for each in parts if isinstance(each[0], ast.Div)):
            holds = self.oracle_for(divisor)
            if holds and (found := cancelled(tree.product(factors), divisor)) and not holds(divisor, NONZERO):
                factors, divisor = [found[0]], found[1]
            factors.append(self.power(divisor, tree.number(-1), self.first(operand).start))
        return tree.product(factors)

    def refuse_ambiguity(self, product: ast.BinOp) -> None:
        """1/2x, e^2x and e^-9(x-1)^2 each have two readings in common use."""
        end = self.span(product.left).stop
        last = product.left
        if self.tokens[end].text != IMPLIED_PRODUCT:
            return
        while isinstance(last, ast.UnaryOp) or (isinstance(last, ast.BinOp) and _is_product(last)):
            last = last.operand if isinstance(last, ast.UnaryOp) else last.right
        if not isinstance(last, ast.BinOp) or self.span(last).stop != end:
            return
        if not (isinstance(last.op, ast.Div) or (isinstance(last.op, ast.Pow) and self.exponent_may_go_on(last))):
            return
        start, middle = self.span(last).start, self.span(last.right).start
        while self.tokens[middle - 1].text == "(":
            middle -= 1
        stop = self.span(product).stop
        head, tail = spell(self.tokens[start:middle]), spell(self.tokens[middle:stop])
        whole, factor = spell(self.tokens[start:end]), spell(self.tokens[end + 1 : stop])
        message = f"this is ambiguous: type {head}({tail}) or ({whole})*{factor}"
        raise self.source.error(self.tokens[end].start, message)

    def exponent_may_go_on(self, power: ast.BinOp) -> bool:
        """Whether the factor after this power could be meant as part of its exponent."""
        end = self.span(power).stop
        base, closing, following = self.first(power), self.tokens[end - 1], self.tokens[end + 1]
        if base.kind != "number" and base.text != "e":
            return False
        if (closing.text, closing.form) == (")", ""):
            return False
        exponent = self.tokens[self.span(power.right)]
        if len(exponent) == 1 and closing.form == "raised":
            return False
        # In e^-x sin(x), the exponent is complete. In e^-2sin(x), it may not be.
        varies = any(token.kind == "name" and self.leaf(token).axes for token in exponent)
        return following.kind != "function" or not varies

    def require(self, node: Node, requirement: str, place: int) -> None:
        value = node.value
        if value is None:
            self.conditions.append(Condition(node, requirement, place))
        elif not {NONZERO: value != 0, NONNEGATIVE: value >= 0, POSITIVE: value > 0}[requirement]:
            raise self.source.error(place, f"this is undefined: it needs a value that is {requirement}")

    def power(self, base: Node, exponent: Node, place: int) -> Node:
        if base is CONSTANTS["e"]:
            return function("exp", exponent)
        if exponent.value is None:
            self.require(base, POSITIVE, place)
            return function("exp", tree.product([exponent, function("log", base)]))
        if exponent.value.denominator > 1:
            self.require(base, NONNEGATIVE if exponent.value > 0 else POSITIVE, place)
        elif exponent.value < 0:
            self.require(base, NONZERO, place)
        return tree.power(base, exponent.value)

    def call(self, token: Token, arguments: list[Node]) -> Node:
        name, place = token.text, token.start
        if len(arguments) != 1 + (name in _TWO_ARGUMENTS):
            raise self.source.error(place, f"{name} takes {'two values' if name in _TWO_ARGUMENTS else 'one value'}")
        match name:
            case "pow":
                return self.power(arguments[0], arguments[1], place)
            case "sqrt":
                return self.power(arguments[0], tree.number(Fraction(1, 2)), place)
            case "max" | "min":
                return extreme(1 if name == "max" else -1, *arguments)
        for node, requirement in record(name).needs(arguments[0]):
            self.require(node, requirement, place)
        return function(name, arguments[0])


def _is_product(part: ast.BinOp) -> bool:
    return isinstance(part.op, ast.Mult | ast.MatMult)


def read_formula(
    source: Source,
    tokens: list[Token] | None = None,
    names: Mapping[str, Node] | None = None,
    holds: Oracle | None = None,
) -> Formula:
    tokens = tokens or tokenize(source)
    reader = Reader(source, tokens, names or {}, holds)
    root = reader.read()
    return Formula(source, spell(tokens), root, tuple(reader.conditions))
