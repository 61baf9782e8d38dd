"""The ways to write an expression as blocks applied to simpler expressions.

Each way equals its expression wherever that is defined, so a plan's error bound rests on this file.
Which way is taken does not matter to the bound.
"""

from __future__ import annotations

from collections import Counter
from collections.abc import Callable, Hashable, Iterable, Iterator, Mapping, Sequence
from fractions import Fraction
from itertools import pairwise
from typing import NamedTuple

from flint import fmpz_poly

from tanhbound.analysis.ranges import kinks
from tanhbound.graph import tree
from tanhbound.graph.primitives import function
from tanhbound.graph.tree import ONE, ZERO, Node
from tanhbound.proofs.plans import rewrites
from tanhbound.proofs.plans.cores import in_terms_of, innermost_core, linear_cores, single_cores, with_operand
from tanhbound.proofs.plans.kinds import FIRST, FIXED, Kind, product_node
from tanhbound.proofs.plans.sums import as_product, as_sum, connected, direction, multiplied, times, total, weighted

MOST_POLYNOMIAL_FORMS = 3
_MOST_FACTORS = 32
_MOST_REPEATED_FACTORS = 5
_FEW_FACTORS = 4
_TERMS_FOR_EACH_INPUT = 12
_GROUP_COUNTS = (2, 3, 4, 5)
_ANGLE_MULTIPLES = (2, 5, 9)


class Part(NamedTuple):
    """The block that computes function(arguments). A polynomial is NARROW here, and may be laid out as STACKED."""

    kind: Kind
    function: Node
    arguments: tuple[Node, ...]


class Way(NamedTuple):
    """constant + Σ coefficient·piece, where a piece is a block or an expression."""

    constant: Node
    pieces: tuple[tuple[Node, Part | Node], ...]


def _alone(piece: Part | Node, coefficient: Node = ONE, constant: Node = ZERO) -> Way:
    return Way(constant, ((coefficient, piece),))


def _fixed(kind: Kind, *arguments: Node) -> Part:
    return Part(kind, FIXED[kind].function, arguments)


def _grouped(items: Iterable[Node], key: Callable[[Node], Hashable]) -> list[list[Node]]:
    groups: dict[Hashable, list[Node]] = {}
    for item in items:
        groups.setdefault(key(item), []).append(item)
    return list(groups.values())


def _two_factors(term: Node) -> list[Node]:
    """The bases of a term that is a constant times two of them, and otherwise none."""
    factors = as_product(term)[1]
    if list(factors.values()) not in ([2], [1, 1]):
        return []
    return [base for base, exponent in factors.items() for _ in range(int(exponent))]


def _quadratic(products: Sequence[tuple[Node, Sequence[Node]]], linear: Node = ZERO) -> Part:
    """Σ coefficient·u·v + linear, in the directions of the factors or in their terms, whichever are fewer."""
    bases = [base for _, pair in products for base in pair]
    directions = list(dict.fromkeys(direction(base)[1] for base in bases))
    terms = list(dict.fromkeys(term for base in bases for term in as_sum(base).terms))
    arguments = directions if len(directions) <= len(terms) else terms
    variables = {argument: tree.variable(place) for place, argument in enumerate(arguments)}

    def in_variables(base: Node) -> Node:
        constant, own = as_sum(base)
        if arguments is directions:
            scale, unit = direction(base)
            own = {unit: scale}
        return constant + weighted({variables[argument]: coefficient for argument, coefficient in own.items()})

    top = total(times(coefficient, tree.product(map(in_variables, pair))) for coefficient, pair in products)
    if not linear.axes:
        return Part(Kind.QUADRATIC, top + linear, tuple(arguments))
    return Part(Kind.QUADRATIC, top + tree.variable(len(arguments)), (*arguments, linear))


def _product(factors: Sequence[Node]) -> Iterator[Part]:
    """One block for the product of two or more expressions."""
    if len(factors) > 2:
        yield Part(Kind.PRODUCT, product_node(len(factors)), tuple(factors))
        return
    yield _quadratic([(ONE, factors)])
    for one, other in (factors, factors[::-1]):
        if one.operation == "exp":
            yield _fixed(Kind.TIMES_EXP, one.operands[0], other)
        elif _is_squared(one, "sech"):
            yield _fixed(Kind.TIMES_BELL, one.operands[0].operands[0], other)


def _is_squared(node: Node, name: str) -> bool:
    return node.operation == "power" and node.numbers[0] == 2 and node.operands[0].operation == name


def _splits(factors: Sequence[Node]) -> Iterator[list[Sequence[Node]]]:
    """Ways to cut factors into groups: one each, even runs, or one against the rest."""
    count = len(factors)
    for groups in sorted({count, *_GROUP_COUNTS}):
        if 2 <= groups <= min(count, _MOST_FACTORS):
            ends = [place * count // groups for place in range(groups + 1)]
            yield [factors[start:stop] for start, stop in pairwise(ends)]
    for place, factor in enumerate(factors) if count > 2 else ():
        if count <= _FEW_FACTORS or factor.operation == "exp":
            yield [[factor], [*factors[:place], *factors[place + 1 :]]]


def _products(factors: Mapping[Node, Fraction]) -> Iterator[Part]:
    powers = [tree.power(base, exponent) for base, exponent in factors.items()]
    lists = [powers, [tree.product(group) for group in _grouped(powers, innermost_core)]]
    if all(map(rewrites.is_count, factors.values())) and sum(factors.values()) <= _MOST_REPEATED_FACTORS:
        lists.append([base for base, exponent in factors.items() for _ in range(int(exponent))])
    for each in lists:
        for groups in _splits(each):
            yield from _product([tree.product(group) for group in groups])


def _polynomials(node: Node) -> Iterator[Part]:
    """The whole expression as one function of a few others."""
    yield from (Part(Kind.NARROW, outer, (core,)) for core, outer in single_cores(node).items())
    choices = [min([tuple(map(tree.variable, sorted(node.axes))), linear_cores(node)], key=len)]
    if node.operation == "product":
        inside = (base.operands[0] if len(base.operands) == 1 else base for base in as_product(node)[1])
        choices.append(tuple(dict.fromkeys(direction(each)[1] for each in inside)))
    for cores in choices:
        if 0 < len(cores) <= MOST_POLYNOMIAL_FORMS and (outer := in_terms_of(node, cores)) is not None:
            yield Part(Kind.NARROW, outer, cores)


def _exact(term: Node, order: int) -> Iterator[Way]:
    """The term's own block, if it has one whose error vanishes."""
    if term.operation in ("tanh", "exp"):
        yield _alone(_fixed(Kind.TANH if term.operation == "tanh" else Kind.EXP, term.operands[0]))
    elif term.operation == "kink" and rewrites.is_count(term.numbers[0] - order):
        yield _alone(Part(Kind.KINK, with_operand(term, FIRST), term.operands))
    elif _is_squared(term, "sech"):
        yield _alone(_fixed(Kind.BELL, term.operands[0].operands[0]))
    elif _is_squared(term, "tanh"):
        yield _alone(_fixed(Kind.BELL, term.operands[0].operands[0]), tree.number(-1), ONE)


def multiple_angles(wave: Node) -> Iterator[Way]:
    """cos u = T_n(cos(u/n)) for Chebyshev's polynomial T_n, and sin u = cos(u − π/2)."""
    phase = wave.operands[0] if wave.operation == "cos" else wave.operands[0] - tree.scaled(Fraction(1, 2), tree.PI)
    for multiple in _ANGLE_MULTIPLES:
        coefficients = fmpz_poly.chebyshev_t(multiple).coeffs()
        outer = tree.combination((int(each), tree.power(FIRST, power)) for power, each in enumerate(coefficients))
        slower = function("cos", tree.scaled(Fraction(1, multiple), phase))
        yield _alone(Part(Kind.QUADRATIC if multiple == 2 else Kind.NARROW, outer, (slower,)))


def _ways_of_term(term: Node, order: int, thorough: bool) -> Iterator[Way]:
    if (merged := rewrites.with_one_exponential(term)) is not term:
        yield _alone(merged)
        return
    yield from _exact(term, order)
    yield from map(_alone, _products(as_product(term)[1]))
    yield from map(_alone, _polynomials(term))
    yield from map(_alone, rewrites.rewritings(term, order) if thorough else ())


def _with_common_factor(terms: Mapping[Node, Node]) -> Iterator[Way]:
    """u·v + u·w + rest as u·(v + w) + rest, for the u that most terms have."""
    counts = Counter(pair for term in terms for pair in as_product(term)[1].items())
    (base, exponent), count = max(counts.items(), key=lambda item: item[1], default=((ONE, Fraction(0)), 0))
    inside, rest = [], {}
    for term, weight in terms.items():
        coefficient, factors = as_product(term)
        if factors.get(base) == exponent:
            others = {other: power for other, power in factors.items() if other is not base}
            inside.append(times(times(weight, coefficient), multiplied(others)))
        else:
            rest[term] = weight
    if count > 1 and total(inside).axes:
        for part in _product([tree.power(base, exponent), total(inside)]):
            yield Way(ZERO, ((ONE, part), (ONE, weighted(rest))))


def _with_quadratic(terms: Mapping[Node, Node], chosen: Sequence[Node]) -> Way:
    """The chosen terms, each of two factors, in one block with the linear terms."""
    products = [(times(terms[term], as_product(term)[0]), _two_factors(term)) for term in chosen]
    linear = {term: weight for term, weight in terms.items() if term.operation == "input"}
    rest = {term: weight for term, weight in terms.items() if term not in linear and term not in chosen}
    return Way(ZERO, ((ONE, _quadratic(products, weighted(linear))), (ONE, weighted(rest))))


def _in_groups(terms: Mapping[Node, Node], groups: Sequence[Sequence[Node]], most: int) -> Iterator[Way]:
    if 1 < len(groups) <= most:
        yield Way(ZERO, tuple((ONE, weighted({term: terms[term] for term in group})) for group in groups))


def _is_long_series(terms: Sequence[Node]) -> bool:
    """Whether a smooth sum has so many costly terms, in so few inputs, that one polynomial serves it better."""
    axes = len(frozenset().union(*(term.axes for term in terms)))
    costly = sum(1 for term in terms if term.operation not in ("tanh", "exp"))
    return axes <= MOST_POLYNOMIAL_FORMS and costly > _TERMS_FOR_EACH_INPUT * axes and not any(map(kinks, terms))


def _ways_of_sum(terms: Mapping[Node, Node], order: int, thorough: bool) -> Iterator[Way]:
    listed = list(terms)
    yield from map(_alone, _polynomials(weighted(terms)))
    if _is_long_series(listed):
        yield from _in_groups(terms, _grouped(terms, innermost_core), _TERMS_FOR_EACH_INPUT)
        return
    yield Way(ZERO, tuple((weight, term) for term, weight in terms.items()))
    pairs = [term for term in terms if _two_factors(term)]
    for chosen in (pairs, [term for term in pairs if all(as_sum(base).is_linear for base in _two_factors(term))]):
        if chosen:
            yield _with_quadratic(terms, chosen)
    if not thorough:
        return
    yield from _with_common_factor(terms)
    groupings = [
        _grouped(terms, innermost_core),
        _grouped(terms, lambda term: term if any(_exact(term, order)) else innermost_core(term)),
        [[listed[place] for place in places] for places in connected(term.axes for term in listed)],
    ]
    for groups in groupings:
        yield from _in_groups(terms, groups, len(terms) - 1)


def ways(node: Node, order: int, thorough: bool = True) -> list[Way]:
    """For an expression that is not linear, and derivatives up to `order`. Unless `thorough`, only the plainest."""
    constant, terms = as_sum(node)
    if node in terms:
        return list(dict.fromkeys(_ways_of_term(node, order, thorough)))
    if len(terms) == 1:
        return [_alone(term, weight, constant) for term, weight in terms.items()]
    return list(dict.fromkeys(Way(constant + way.constant, way.pieces) for way in _ways_of_sum(terms, order, thorough)))
