"""A blueprint in words: for each layer, a line for each block."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from itertools import count

from flint import fmpq

from tanhbound.arithmetic.balls import fraction
from tanhbound.arithmetic.printing import count_text, round_down, round_up
from tanhbound.graph import tree
from tanhbound.graph.rewriting import substituted
from tanhbound.graph.tree import Node
from tanhbound.proofs.plans.blueprint import Block, Blueprint, LinearForm
from tanhbound.proofs.plans.kinds import Kind, block_steps
from tanhbound.proofs.plans.spelling import spelled
from tanhbound.proofs.plans.sums import times, total

Words = tuple[tuple[str, ...], ...]
_DIGITS = 4


def _neurons(width: int) -> str:
    return "1 neuron" if width == 1 else f"{count_text(width)} neurons"


def _node(form: LinearForm) -> Node:
    return total([form.constant, *(times(weight, tree.variable(source)) for source, weight in form.terms)])


def _span(low: fmpq, high: fmpq) -> str:
    return f"[{round_down(fraction(low), _DIGITS)}, {round_up(fraction(high), _DIGITS)}]"


def _polynomial_lines(
    name: str,
    value: str,
    variables: Sequence[tuple[str, str]],
    degree: int,
    widths: Sequence[int],
    steps: Sequence[int],
) -> list[str]:
    """A line for each layer of a polynomial block. `variables` pairs each form with its range."""
    where = " and ".join(f"{form} in {span}" for form, span in variables)
    kind = Kind.NARROW if len(widths) == 1 else Kind.STACKED
    last = f"{name} = {value}: {_neurons(widths[-1])}, {kind}, degree {count_text(degree)} for {where}"
    if kind is Kind.NARROW:
        return [last]
    tops = " and ".join(map(count_text, steps))
    return [f"for {name}: {_neurons(widths[0])}, powers up to {tops} of {' and '.join(f for f, _ in variables)}", last]


def _lines(block: Block, name: str, names: Sequence[str]) -> list[str]:
    forms = [_node(form) for form in block.forms]
    value, widths = spelled(substituted(block.function, forms), names), block.widths
    if block.kind.is_polynomial:
        variables = [(spelled(form, names), _span(*span)) for form, span in zip(forms, block.ranges, strict=True)]
        return _polynomial_lines(name, value, variables, block.degree, widths, block_steps(len(forms), block.degree))
    last = f"{name} = {value}: {_neurons(widths[-1])}, {block.kind}"
    if block.kind is Kind.KINK:
        return [f"for {name}: {_neurons(widths[0])}, {spelled(forms[0], names)} carried, and a steep tanh of it", last]
    return [last]


def _block_names(inputs: Sequence[str], blocks: int) -> list[str]:
    """h1, h2, …, with as many more h as keep them apart from the inputs' names."""
    prefixes = ("h" * length for length in count(1))
    prefix = next(each for each in prefixes if not any(name.rstrip("0123456789") == each for name in inputs))
    return [f"{prefix}{place}" for place in range(1, blocks + 1)]


def in_words(blueprint: Blueprint, inputs: Sequence[str]) -> Words:
    """The last layer ends with the output, which costs no neuron."""
    own = _block_names(inputs, len(blueprint.blocks))
    names = [*inputs, *own]
    layers: list[list[str]] = [[] for _ in blueprint.widths]
    for block, name in zip(blueprint.blocks, own, strict=True):
        for layer, line in enumerate(_lines(block, name, names), block.layer - 1):
            layers[layer].append(line)
    layers[-1].append(f"output = {spelled(_node(blueprint.output), names)}")
    return tuple(map(tuple, layers))


def one_block_in_words(
    formula: str, ranges: Mapping[str, str], degree: int, widths: Sequence[int], steps: Sequence[int] | None
) -> Words:
    """The same for a whole formula. `ranges` has each input's name and range."""
    (name,) = _block_names(list(ranges), 1)
    *first, last = _polynomial_lines(name, formula, list(ranges.items()), degree, widths, steps or ())
    return (*((line,) for line in first), (last, f"output = {name}"))
