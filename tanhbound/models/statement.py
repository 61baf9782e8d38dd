"""Works out the problem that a network is certified against, from its file and the options."""

from __future__ import annotations

import re
from collections.abc import Collection, Sequence
from dataclasses import replace
from typing import NamedTuple, Protocol, Unpack

from tanhbound.errors import InputError, quoted
from tanhbound.models.network import Network, SavedProblem
from tanhbound.problem.box import Axis, Box
from tanhbound.problem.equations import Equations
from tanhbound.problem.formula import FormulaTarget
from tanhbound.problem.norms import Measure, read_measure
from tanhbound.problem.problem import Problem
from tanhbound.problem.reading.axes import is_identifier, read_axes, read_identifier
from tanhbound.problem.reading.inputs import NAME_EACH, WrittenFormula, name_slots
from tanhbound.problem.reading.lets import Lets, PairsLike, is_in_ranges, read_ranges
from tanhbound.problem.reading.names import LETTERS, TIME, position
from tanhbound.problem.reading.numbers import NumberLike, read_integer
from tanhbound.problem.reading.options import EQUATION_OPTIONS, InputOptions, is_given
from tanhbound.problem.reading.tokens import canonical_name, read_header
from tanhbound.problem.reading.written_equations import (
    DEFAULT_OUTPUT,
    EquationOptions,
    TextsLike,
    WrittenEquations,
    read_output_names,
    unknowns_named,
)
from tanhbound.problem.reading.written_regions import WrittenDomain
from tanhbound.problem.targets import Target


class NetworkFacts(Protocol):
    """What a statement needs to know of a network. The names are those that a model lends."""

    @property
    def inputs(self) -> int: ...
    @property
    def outputs(self) -> int: ...
    @property
    def problem(self) -> SavedProblem: ...
    @property
    def input_names(self) -> tuple[str, ...] | None: ...
    @property
    def output_names(self) -> tuple[str, ...] | None: ...


class StatementOptions(InputOptions, EquationOptions, total=False):
    """The options of `certify` that say what is asked, by the same names."""

    f: TextsLike | None
    output: NumberLike | None


class Statement(NamedTuple):
    """What is asked of a network.

    `box` has all its inputs in order, and may have none that is free. `outputs` names all its outputs, and `output`
    is the one that `--output` chose. Each target is for the output at that index, and they come in that order.
    """

    box: Box
    measure: Measure
    outputs: tuple[str, ...]
    output: int | None
    targets: tuple[tuple[int, FormulaTarget], ...]
    equations: Equations

    def problem(self, target: Target) -> Problem:
        return Problem.of(target, self.box, self.measure)


def _in_the_models_order(names: list[str], lent: Sequence[str]) -> list[str]:
    """An output that the model itself names keeps that name, wherever `--outputs` lists it."""
    moved = [name for place, name in enumerate(names) if name in lent and lent.index(name) != place]
    if moved and set(names) != set(lent):
        raise InputError(
            f"--outputs: the model's own output {moved[0]} is number {lent.index(moved[0])}, counted from 0; "
            "put that name in its place"
        )
    return list(lent) if moved else names


def _output_names(network: NetworkFacts, options: StatementOptions, against: bool) -> tuple[list[str], int | None]:
    """Those of all outputs, or none, and the one that `--output` chose. The model's own serve if they are used."""
    lent = [canonical_name(name) for name in network.output_names or ()]
    names = _in_the_models_order(read_output_names(options.get("outputs"), network.outputs), lent)
    chosen = _read_output(options.get("output"), names or lent, network.outputs)
    texts = " ".join(str(options.get(option, "")) for option in ("f", *EQUATION_OPTIONS))
    # A name such as y may head a formula, or be an input, so it lends nothing alone.
    used = set(re.findall(r"[^\W_]+|\w+", texts)) & set(lent) - set(LETTERS)
    if not names and not against and used and len(set(lent)) == len(lent) and all(map(is_identifier, lent)):
        return lent, chosen
    if not names and chosen is not None and DEFAULT_OUTPUT in used and lent[chosen] != DEFAULT_OUTPUT:
        raise InputError(f"--output: the model calls another output {DEFAULT_OUTPUT}; name each with --outputs")
    return names, chosen


def _read_output(given: NumberLike | None, names: Sequence[str], count: int) -> int | None:
    if given is None:
        return None
    if isinstance(given, str) and given.strip() in filter(None, names):
        return names.index(given.strip())
    return read_integer(given, "--output", 0, count - 1)


def _choose_error(count: int) -> InputError:
    return InputError(
        f"--output: the network has {count} outputs; choose one, from 0 to {count - 1}, "
        'or name them with --outputs u,v and give targets as in --f "v = …"'
    )


def _texts_by_output(texts: Sequence[str], names: Sequence[str], count: int, chosen: int | None) -> dict[int, str]:
    """Each target's text by its output. A leading name that is no output's only decorates the formula."""
    found: dict[int, str] = {}
    for text in texts:
        name = read_header(text).name if isinstance(text, str) else ""
        if name in names:
            output = names.index(name)
        elif chosen is not None or count == 1:
            output = chosen or 0
        elif names:
            raise InputError(f"--f: say which of {', '.join(names)} {quoted(text)} is for, as in '{names[0]} = …'")
        else:
            raise _choose_error(count)
        if output in found:
            raise InputError(f"--f: output {names[output] if names else output} has two targets; give it one")
        found[output] = text
    if chosen is None or not found:
        return dict(sorted(found.items()))
    if chosen not in found:
        raise InputError(f"--output: no --f is for {names[chosen]}; add one, or drop --output")
    return {chosen: found[chosen]}


def _file_names(network: NetworkFacts) -> list[str]:
    """The names that the file gives its inputs. Those that a model lends count only if formulas can use them all."""
    if network.problem.variables:
        names = [read_identifier(name, "the file's variables") for name in network.problem.variables]
        if len(set(names)) < len(names):
            raise InputError("the file's variables: a name is given twice; give each input its own")
        return names
    try:
        names = [read_identifier(name, "") for name in network.input_names or ()]
    except InputError:
        return []
    return names if len(set(names)) == network.inputs else []


def _ranges(network: NetworkFacts, given: list[Axis], names: Sequence[str]) -> list[Axis]:
    """One range for each input: those given, completed from the file."""
    count = network.inputs
    ranges = [(low, high) for low, high in network.problem.domain or [("0", "1")] * count]
    chosen = {axis.name: axis for axis in given}
    if names and chosen.keys() <= set(names):
        kept = read_axes(dict(zip(names, ranges, strict=True)), "the file's domain")
        return [chosen.get(axis.name, axis) for axis in kept]
    if chosen.keys() & set(names) and any(
        axis.name not in ("", name) for axis, name in zip(given, names, strict=False)
    ):
        raise InputError(f"--domain: the file names its inputs {', '.join(names)}; use those names")
    axes = given or read_axes(ranges, "the file's domain")
    axes = axes * count if len(axes) == 1 and not axes[0].name else axes
    if len(axes) != count:
        raise InputError(
            f"--domain: the network has {count} inputs, but {len(axes)} are given; give each, in input order"
        )
    numbers = [position(axis.name) for axis in given]
    if None not in numbers and numbers != list(range(len(given))):
        raise InputError("--domain: give x1, x2, … in that order, which is the order of the network's inputs")
    return [axis._replace(name=axis.name or name) for axis, name in zip(axes, names or [""] * count, strict=True)]


def _box(axes: Sequence[Axis], used: Sequence[str], headers: Collection[Sequence[str]], taken: Collection[str]) -> Box:
    """Names the inputs that have no name, unless their order would be a guess."""
    named = [axis.name for axis in axes if axis.name]
    free = [name for name in used if name not in named]
    orders = {tuple(name for name in header if name not in named) for header in headers} - {()}
    if len(orders) > 1 and len(named) < len(axes):
        raise InputError(f"--domain: the targets list the inputs in different ways; {NAME_EACH}")
    header = min(orders, default=())
    unnamed = len(axes) - len(named)
    if len(header) == unnamed and set(free) <= set(header):
        return name_slots(axes, used, header, taken)
    letters = [name for name in free if position(name) is None]
    if len(letters) > unnamed or any((position(name) or 0) >= len(axes) for name in free):
        raise InputError(
            f"the formulas use {', '.join(used)}, but the network has {len(axes)} input(s) {' '.join(named)}".strip()
        )
    if letters and (len(letters) < unnamed or (TIME in letters and len(letters) > 1)):
        raise InputError(f"--domain: the order of the network's inputs cannot be guessed; {NAME_EACH}")
    return name_slots(axes, used, header if unnamed else (), taken)


def _target_texts(network: NetworkFacts, options: StatementOptions, against: bool, has_equations: bool) -> list[str]:
    formulas = options.get("f")
    texts = list(formulas) if isinstance(formulas, list | tuple) else [] if formulas is None else [formulas]
    if texts and against:
        raise InputError("--f and --against each describe the target; keep one")
    if texts or against or "pde" in options:
        return texts  # type: ignore[return-value]
    if network.problem.target is not None:
        return [network.problem.target]
    if not has_equations:
        raise InputError(
            '--f: the file names no target; give the function that it approximates, as in --f "sin(2*pi*x)", '
            "or its equation with --pde"
        )
    for name in filter(options.get, ("relative", "pointwise")):
        raise InputError(f"--{name}: it divides by a target, and residuals have none; add --f, or drop it")
    return []


def read_statement(network: NetworkFacts, *, against: bool = False, **given: Unpack[StatementOptions]) -> Statement:
    """Options that are left out come from the network's file. Its target gives way to `pde` and to `against`."""
    if unknown := given.keys() - StatementOptions.__annotations__.keys():
        raise TypeError(f"unexpected keyword argument {min(unknown)!r}")
    options: StatementOptions = {name: value for name, value in given.items() if is_given(value)}  # type: ignore[assignment]
    has_equations = bool(options.keys() & EQUATION_OPTIONS)
    measure = read_measure(options, network.problem.k or 0)
    if (dimension := options.get("d")) is not None and read_integer(dimension, "--d", 1) != network.inputs:
        raise InputError(f"--d: the network has {network.inputs} inputs; drop --d")

    names, chosen = _output_names(network, options, against)
    texts = _texts_by_output(_target_texts(network, options, against, has_equations), names, network.outputs, chosen)
    if not names and chosen is None and network.outputs > 1 and options.keys() & {"pde", "bc", "ic"}:
        raise InputError(f"--outputs: the network has {network.outputs} outputs; name each, as in --outputs u,v,p")
    only = 0 if network.outputs == 1 else chosen
    given_axes = read_ranges(options)
    file_names = _file_names(network)
    axes = _ranges(network, given_axes, file_names)
    inputs = [axis.name for axis in axes if axis.name]
    differentiated = unknowns_named(options, options.get("let"), inputs)
    single = differentiated[0] if len(differentiated) == 1 else DEFAULT_OUTPUT
    outputs = names or [single if each == only else f"output{each}" for each in range(network.outputs)]
    taken = outputs if names or has_equations else []
    if clashes := set(taken) & set(inputs):
        raise InputError(f"--outputs: {min(clashes)} names an input and an output; give the outputs other names")
    declared = [name for text in texts.values() if isinstance(text, str) for name in read_header(text).arguments]
    equations = WrittenEquations(options, options.get("let"), inputs, outputs, declared) if has_equations else None
    let: PairsLike | Lets | None = equations.lets if equations else options.get("let")
    formulas = {output: WrittenFormula(text, let, inputs, taken) for output, text in texts.items()}
    region = WrittenDomain(options.get("where") or network.problem.where, let, [*inputs, *declared])
    if "let" in options and not (formulas or equations or "where" in options or is_in_ranges(options)):
        raise InputError("--let: it gives values to names in a formula; add --f or --pde, or drop it")

    written: list[WrittenFormula | WrittenEquations] = [*formulas.values(), *([equations] if equations else [])]
    used = list(dict.fromkeys(name for each in (*written, region) for name in each.used))
    mentioned = {*used, *(axis.name for axis in given_axes)}
    if not network.problem.variables and used and not mentioned & set(file_names):
        axes = _ranges(network, given_axes, [])  # Lent names such as input_0 give way to x and y.
    box = _box(
        axes,
        used,
        [formula.header for formula in formulas.values()],
        [*taken, *(equations.lets.names if equations else ())],
    )
    box = region.on(box)
    targets = tuple((output, FormulaTarget(formula.on(box), box, ())) for output, formula in formulas.items())
    periodic_outputs = range(network.outputs) if names or chosen is None else [chosen]
    stated = equations.on(box, periodic_outputs) if equations else Equations(box)
    return Statement(box, measure, tuple(outputs), chosen, targets, stated)


def with_problem(network: Network, problem: Problem) -> Network:
    """The network, carrying what `certify` needs to check it again from its file."""
    inputs, text = (
        problem.box.inputs,
        problem.target.formula.text if isinstance(problem.target, FormulaTarget) else None,
    )
    domain = tuple((axis.low.text, axis.high.text) for axis in inputs)
    return replace(
        network,
        problem=SavedProblem(
            text,
            domain,
            tuple(axis.name for axis in inputs),
            problem.k,
            problem.box.where if problem.box.is_cut else None,
        ),
    )
