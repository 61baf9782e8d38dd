"""Decides which input each name in a formula stands for."""

from __future__ import annotations

import re
from collections.abc import Collection, Sequence
from functools import partial

from tanhbound import limits
from tanhbound.errors import InputError
from tanhbound.problem.box import Axis, Box
from tanhbound.problem.reading.formulas import Formula, read_formula
from tanhbound.problem.reading.lets import Lets
from tanhbound.problem.reading.lets import PairsLike as PairsLike
from tanhbound.problem.reading.lets import read_pairs as read_pairs
from tanhbound.problem.reading.names import LETTERS, TIME, inputs_used, is_subscripted, named_nodes, position
from tanhbound.problem.reading.numbers import read_number
from tanhbound.problem.reading.tokens import DERIVATIVE_HINT, NAME, Source, read_header, tokenize

_DERIVATIVE_WORD = re.compile(r"d|d[0-9]?[A-Za-z]|diff|laplacian|grad|div|Δ")
NAME_EACH = "name each, in input order, as in --domain t=0:1 --domain x=-1:1"


def _default_names(count: int, letters: Sequence[str], taken: Collection[str], order: Sequence[str]) -> list[str]:
    """Names for `count` unnamed inputs that include the formula's letters; '' where an index will do."""
    spare = [letter for letter in order if letter not in letters and letter not in taken]
    chosen = sorted([*letters, *spare[: count - len(letters)]], key=order.index)
    return chosen + [""] * (count - len(chosen))


def _is_usual(header: Sequence[str]) -> bool:
    """Whether a header only repeats names that are inputs anyway, and so may leave some inputs out."""
    places = [place for place in map(position, header) if place is not None]
    return set(header) <= set(LETTERS) or (len(places) == len(header) and places == sorted(places))


def _slots(given: Sequence[Axis], dimension: int | None, free: Sequence[str], header: Sequence[str]) -> list[Axis]:
    """A range for every input. `free` are the inputs that are used, and that no range names."""
    unit = Axis("", read_number(0, "--domain"), read_number(1, "--domain"))
    named = {axis.name: axis for axis in given if axis.name}
    letters = [name for name in free if position(name) is None]
    indexed = [place + 1 for place in map(position, [*free, *named]) if place is not None]
    declared = bool(free) and not _is_usual(header)
    needed = len(header) if declared else max([len(letters), *indexed, 1])
    if needed > limits.DIMENSION:
        raise InputError(f"--f: {needed:,} inputs is past the limit of {limits.DIMENSION}")
    if len(given) <= 1 and not named:
        return [(*given, unit)[0]] * (dimension or needed)
    if len(named) < len(given):
        return list(given)
    if declared and named.keys() <= set(header):
        return [named.get(name, unit) for name in header]
    if all(position(name) is not None for name in named):
        return [named.get(f"x{place + 1}", unit) for place in range(max(needed, dimension or 0))]
    return list(given) + [unit] * len(letters)


def name_slots(
    slots: Sequence[Axis], used: Sequence[str], header: Sequence[str] = (), taken: Collection[str] = ()
) -> Box:
    """The box of these ranges. Those with no name take the header's, or else the letters in use, never one `taken`."""
    named = [slot.name for slot in slots if slot.name]
    unnamed = [slot for slot in slots if not slot.name]
    free = [name for name in used if name not in named]
    names = [name for name in header if name not in named]
    if not names or len(names) != len(unnamed) or not set(free) <= set(names):
        if free and not _is_usual(header):
            raise InputError(f"--f: its header has the inputs {', '.join(header)}, but {len(slots)} are given")
        names = _usual_names(slots, free, header, taken)
    fresh = iter(names)
    box = Box(slot._replace(name=slot.name or next(fresh) or f"x{place + 1}") for place, slot in enumerate(slots))
    if len({axis.name for axis in box.inputs}) < len(slots):
        raise InputError(f"--domain: two inputs would have the same name; {NAME_EACH}")
    return box


def _usual_names(
    slots: Sequence[Axis], free: Sequence[str], header: Sequence[str], taken: Collection[str]
) -> list[str]:
    named = [slot.name for slot in slots if slot.name]
    unnamed = [slot for slot in slots if not slot.name]
    letters = [name for name in free if position(name) is None]
    indexed = [place + 1 for place in map(position, free) if place is not None]
    if letters and indexed:
        raise InputError("letters are mixed with numbered inputs; use x, y, z, t or x1, x2, … throughout")
    if len(unnamed) < len(letters) or max(indexed, default=0) > len(slots):
        option = "--d" if len(set(slots)) == 1 and not named else "--domain"
        raise InputError(f"{option}: the formula uses {', '.join(free)}, which is more inputs than are given")
    if TIME in letters and len({(slot.low.node, slot.high.node) for slot in unnamed}) > 1:
        raise InputError(f"--domain: some put time first and some last, so the order cannot be guessed; {NAME_EACH}")
    numbered = bool(indexed) or len(slots) > 3 or any(position(name) is not None for name in named)
    if numbered and not letters:
        return [""] * len(unnamed)
    order = list(dict.fromkeys([*(name for name in header if name in LETTERS), *LETTERS]))
    return _default_names(len(unnamed), letters, [*named, *taken], order)


def arrange(
    given: Sequence[Axis],
    dimension: int | None,
    used: Sequence[str] = (),
    header: Sequence[str] = (),
    taken: Collection[str] = (),
) -> Box:
    """Every input's name and range, from the ranges given, `--d`, and the names that a formula uses."""
    free = [name for name in used if name not in {axis.name for axis in given}]
    box = name_slots(_slots(given, dimension, free, header), used, header, taken)
    if dimension not in (None, len(box.inputs), box.dimension):
        raise InputError(f"--d: it is {dimension}, but --domain gives {len(box.inputs)} axes; make them agree")
    return box


def formula_text(given: object) -> str:
    """Text as it is, and a number or a SymPy expression as it prints."""
    if isinstance(given, str) or hasattr(given, "free_symbols"):
        return str(given)
    if callable(given):
        raise InputError('--f: nothing can be proved of a Python function; give its formula as text, as in f="sin(x)"')
    return read_number(given, "--f").text  # type: ignore[arg-type]


class WrittenFormula:
    """A formula's tokens and `--let` values, before its names are tied to inputs.

    `used` are the inputs that it names, and `header` those of a leading `f(t, x) =`, if they bear on it.
    """

    def __init__(
        self, text: str, let: PairsLike | Lets | None, axis_names: Collection[str], outputs: Collection[str] = ()
    ) -> None:
        self.source = Source("--f", formula_text(text))
        self.source.check_length()
        self.lets = let if isinstance(let, Lets) else Lets(let)
        self.lets.refuse_clash(axis_names, "an input in --domain")
        header = read_header(self.source.text)
        self.name = header.name
        if self.name not in outputs and is_subscripted(self.name, axis_names):
            raise self.source.error(0, f"{self.name} looks like a derivative, and {DERIVATIVE_HINT}")
        typed = tokenize(self.source, header.end)
        self.tokens = self.lets.expanded(self.source, typed)
        arguments = [name for name in header.arguments if re.fullmatch(NAME, name) and not self.lets.is_constant(name)]
        if len(set(arguments)) < len(arguments):
            raise self.source.error(0, "its header names an input twice; name each once")
        inputs = {*axis_names, *arguments}

        def hint(name: str) -> str | None:
            is_derivative = _DERIVATIVE_WORD.fullmatch(name) or is_subscripted(name, inputs)
            return f"give it a value with --let {name}=VALUE; {DERIVATIVE_HINT}" if is_derivative else None

        if not isinstance(let, Lets):
            for source, tokens in self.lets.formulas.values():
                inputs_used(source, tokens, inputs, self.lets.names, hint)
        for token in self.tokens:
            if token.kind == "name" and token.text in outputs:
                message = (
                    f"{token.text} is an output, and a target is a formula in the inputs; an equation goes in --pde"
                )
                raise self.source.error(token.start, message)
        self.used = inputs_used(self.source, self.tokens, inputs, self.lets.names, hint)
        own = [name for name in self.used if name not in axis_names]
        if len(arguments) > 1 and not set(own) <= set(arguments) and not _is_usual(arguments):
            raise self.source.error(0, f"it uses {', '.join(own)}, which its header does not all name; add them")
        # In f(x) = x1*x2, the x stands for all inputs.
        self.header = arguments if set(own) <= set(arguments) or _is_usual(arguments) else []
        if not own and not (_is_usual(arguments) and set(axis_names) <= set(arguments)):
            self.header = []
        self.text = self.lets.spell(self.tokens)
        if len(self.tokens) > len(typed):  # A file that saves this text must open again.
            tokenize(Source("--f, with its --let formulas put in", self.text))

    def on(self, box: Box) -> Formula:
        """The formula in the box's free inputs, with fixed inputs and `--let` values put in."""
        names = named_nodes(self.source, self.tokens, box, box.input_nodes())
        names |= {name: constant.node for name, constant in self.lets.constants.items()}
        from tanhbound.problem.formula import holds_on  # Loads Arb, which a class never needs.

        return read_formula(self.source, self.tokens, names, partial(holds_on, box))._replace(text=self.text)
