"""Identities that turn one term into an equal expression with cheaper blocks. Each gives nothing where it fails."""

from __future__ import annotations

import math
from collections.abc import Iterator, Mapping
from fractions import Fraction
from itertools import permutations, product

from tanhbound.graph import tree
from tanhbound.graph.primitives import function
from tanhbound.graph.tree import ONE, ZERO, Node
from tanhbound.proofs.plans.sums import as_product, as_sum, multiplied, quotient, sign, times, total

_HALF = Fraction(1, 2)
_MOST_WAVES = 4
_MOST_EXPANDED_TERMS = 8


def is_count(exponent: Fraction) -> bool:
    return exponent.denominator == 1 and exponent > 0


def _without(factors: Mapping[Node, Fraction], base: Node) -> Node:
    return multiplied({other: exponent for other, exponent in factors.items() if other is not base})


def with_one_exponential(term: Node) -> Node:
    """Π exp(u)^p = exp(Σ p·u), with the constant factors in front."""
    coefficient, factors = as_product(term)
    exponent = tree.combination((power, base.operands[0]) for base, power in factors.items() if base.operation == "exp")
    others = {base: power for base, power in factors.items() if base.operation != "exp"}
    return times(coefficient, function("exp", exponent) * multiplied(others))


def _two_exponentials(base: Node) -> list[tuple[Node, Node]]:
    """The pairs (a, u) and (b, v) for which the base is a·exp u + b·exp v, with a and b of one sign."""
    constant, terms = as_sum(base)
    if any(term.operation != "exp" for term in terms):
        return []
    pairs = [(constant, ZERO)] if constant is not ZERO else []
    pairs += [(coefficient, term.operands[0]) for term, coefficient in terms.items()]
    return pairs if len(pairs) == 2 and sign(pairs[0][0]) * sign(pairs[1][0]) > 0 else []


def logistic(term: Node) -> Iterator[Node]:
    """With 2w = v − u + log(b/a), 1/(a·exp u + b·exp v) is exp(−u)(1 − tanh w)/2a, and exp(−u − w) sech(w)/2a."""
    coefficient, factors = as_product(term)
    for base, exponent in factors.items():
        for (a, u), (b, v) in permutations(_two_exponentials(base), 2) if is_count(-exponent) else ():
            w = tree.scaled(_HALF, v - u + function("log", quotient(b, a)))
            if (u + w).axes:
                inverse = function("exp", ZERO - u) * (ONE - function("tanh", w))
            else:
                inverse = function("exp", ZERO - u - w) * function("sech", w)
            inverse = tree.power(times(quotient(tree.number(_HALF), a), inverse), -exponent)
            yield with_one_exponential(tree.product([coefficient, inverse, _without(factors, base)]))
            if not (u + w).axes:
                break


def sech_by_tanh(term: Node) -> Iterator[Node]:
    """sech² u = 1 − tanh² u, and sech u = exp(u)(1 − tanh u)."""
    coefficient, factors = as_product(term)
    for base, exponent in factors.items():
        if base.operation == "sech" and is_count(exponent):
            tanh = function("tanh", base.operands[0])
            if exponent % 2:
                raised = tree.power(function("exp", base.operands[0]) * (ONE - tanh), exponent)
            else:
                raised = tree.power(ONE - tree.power(tanh, 2), exponent / 2)
            yield with_one_exponential(tree.product([coefficient, raised, _without(factors, base)]))
            return


def gudermannian(term: Node) -> Iterator[Node]:
    """atan(exp u) = π/4 + atan(tanh(u/2)), which needs atan on [−1, 1] only."""
    if term.operation == "atan" and term.operands[0].operation == "exp":
        half = tree.scaled(_HALF, term.operands[0].operands[0])
        yield tree.scaled(_HALF * _HALF, tree.PI) + function("atan", function("tanh", half))


def waves_added(term: Node) -> Iterator[Node]:
    """A product of sines and cosines as a sum of them, by Euler's formula."""
    coefficient, factors = as_product(term)
    if not all(base.operation in ("sin", "cos") and is_count(exponent) for base, exponent in factors.items()):
        return
    if not 2 <= sum(factors.values()) <= _MOST_WAVES:
        return
    waves = [base for base, exponent in factors.items() for _ in range(int(exponent))]
    sines = sum(1 for wave in waves if wave.operation == "sin")
    scale = Fraction(-1 if sines // 2 % 2 else 1, 2 ** (len(waves) - 1))
    parts = []
    for later_signs in product((1, -1), repeat=len(waves) - 1):
        signed = list(zip((1, *later_signs), waves, strict=True))
        phase = tree.combination((side, wave.operands[0]) for side, wave in signed)
        weight = math.prod(side for side, wave in signed if wave.operation == "sin")
        parts.append((scale * weight, function("sin" if sines % 2 else "cos", phase)))
    yield times(coefficient, tree.combination(parts))


def multiplied_out(term: Node) -> Iterator[Node]:
    """A product of short sums as a sum of products."""
    coefficient, factors = as_product(term)
    choices: list[list[Node]] = [[coefficient]]
    for base, exponent in factors.items():
        constant, terms = as_sum(base)
        if base in terms or not is_count(exponent) or exponent > _MOST_EXPANDED_TERMS:
            choices.append([tree.power(base, exponent)])
        else:
            parts = [constant, *(times(weight, part) for part, weight in terms.items())]
            choices += [[part for part in parts if part is not ZERO]] * int(exponent)
    if 1 < math.prod(map(len, choices)) <= _MOST_EXPANDED_TERMS:
        yield total(with_one_exponential(tree.product(chosen)) for chosen in product(*choices))


def gentlest_kink(term: Node, order: int) -> Iterator[Node]:
    """A kink of a whole power p as u^(p−j) times one of the power j = k + 1, the lowest that has a block."""
    if term.operation == "kink" and is_count(spare := term.numbers[0] - order - 1):
        (inner,), left = term.operands, term.numbers[1]
        yield tree.power(inner, spare) * tree.kink(inner, order + 1, -left if spare % 2 else left)


def rewritings(term: Node, order: int) -> Iterator[Node]:
    for rule in (logistic, sech_by_tanh, gudermannian, waves_added, multiplied_out):
        yield from rule(term)
    yield from gentlest_kink(term, order)
