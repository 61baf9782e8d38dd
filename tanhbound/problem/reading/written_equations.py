"""Reads `--pde`, `--bc` and `--periodic`, first as text, and then on a box."""

from __future__ import annotations

import re
from collections.abc import Collection, Iterator, Sequence
from functools import cache
from typing import NamedTuple

from tanhbound import limits
from tanhbound.errors import InputError, quoted
from tanhbound.graph import tree
from tanhbound.problem.box import Box
from tanhbound.problem.equations import INTERIOR, Equations, Stated, piece_at, refusing
from tanhbound.problem.reading.arguments import Application, ArgumentOrder, Located, locate
from tanhbound.problem.reading.axes import read_identifier
from tanhbound.problem.reading.choices import read_texts
from tanhbound.problem.reading.differentiating import read_equation
from tanhbound.problem.reading.lets import Lets, PairsLike, read_pairs
from tanhbound.problem.reading.names import LETTERS, NORMAL, TIME, inputs_used, position, readings
from tanhbound.problem.reading.notation import Scanner, differentiated_names
from tanhbound.problem.reading.options import EquationOptions as EquationOptions
from tanhbound.problem.reading.options import TextsLike as TextsLike
from tanhbound.problem.reading.places import Place, WrittenPlace, input_place
from tanhbound.problem.reading.tokens import Source, Token, bracketed, canonical_name, outside_brackets
from tanhbound.problem.unknowns import Direction, Equation, Slant

DEFAULT_OUTPUT = "u"


def read_output_names(given: TextsLike | None, count: int | None = None) -> list[str]:
    texts = [text for item in read_texts(given, "--outputs") for text in re.findall(r"[^\s,]+", item.strip("[]() "))]
    if given is not None and count not in (None, len(texts)):
        raise InputError(
            f"--outputs: the network has {count} output(s), but {len(texts)} are named; name each, in order"
        )
    names = [read_identifier(text, "--outputs") for text in texts]
    if len(set(names)) < len(names):
        raise InputError("--outputs: a name is given twice; give each output its own")
    return names


class _Written(NamedTuple):
    source: Source
    text: str
    tokens: list[Token]
    place: WrittenPlace | None
    applications: list[Application]

    @property
    def has_normal(self) -> bool:
        return any((token.text, token.kind) == (NORMAL, "name") for token in self.tokens)


def unknowns_named(options: EquationOptions, let: PairsLike | None, inputs: Collection[str]) -> list[str]:
    """Names for the outputs where none are given: those that the equations differentiate, or else u."""
    pairs = read_pairs(let, "--let", "nu=0.01")
    texts = read_texts(options.get("pde"), "--pde") or read_texts(options.get("bc"), "--bc")
    texts = [text[: limits.FORMULA_CHARACTERS] for text in (*texts, *(str(value) for _, value in pairs))]
    defined = {*inputs, *(name.strip() for name, _ in pairs)}
    whole = re.sub(r"\w+", lambda word: "1" if word[0] in defined else word[0], " ; ".join(texts))
    found = [name for name in differentiated_names(whole, inputs) if name not in defined]
    return found or [DEFAULT_OUTPUT]


class WrittenEquations:
    """Equations before their names are tied to inputs. `used` are the inputs that they name.

    `lets` may use derivatives too, and serve the targets as well.
    """

    def __init__(
        self,
        options: EquationOptions,
        let: PairsLike | None,
        inputs: Collection[str],
        outputs: Sequence[str],
        declared: Collection[str] = (),
    ) -> None:
        """`inputs` are those that have names so far, and `declared` the names in the headers of targets."""
        self.inputs, self.outputs = {*inputs, *declared} - set(outputs), outputs
        self.lets = Lets(let, lambda source, lets: Scanner(source, outputs, self.inputs, lets).tokens())
        self.lets.refuse_clash(inputs, "an input in --domain")
        self.lets.refuse_clash(outputs, "an output, which --outputs can rename")
        for source, tokens in self.lets.formulas.values():
            self._inputs_in(source, tokens)
        pdes = read_texts(options.get("pde"), "--pde")
        conditions = read_texts(options.get("bc"), "--bc") + read_texts(options.get("ic"), "--ic")
        if len(pdes) + len(conditions) > limits.EQUATIONS:
            raise InputError(
                f"--pde and --bc: {len(pdes) + len(conditions):,} are past the limit of {limits.EQUATIONS}"
            )
        self._pdes = [self._read_pde(Source("--pde", text)) for text in pdes]
        self._conditions = [each for text in conditions for each in self._read_conditions(Source("--bc", text))]
        self._applications = [each for written in (*self._pdes, *self._conditions) for each in written.applications]
        periodic = read_texts(options.get("periodic"), "--periodic")
        self._periodic = [canonical_name(name.strip()) for text in periodic for name in text.split(",")]
        used = [name for each in (*self._pdes, *self._conditions) for name in self._inputs_in(each.source, each.tokens)]
        placed = [name for each in self._conditions if each.place for name in each.place.used]
        placed += [argument.name for each in self._applications for argument in each.arguments]
        usual = [name for name in (*placed, *self._periodic) if self._may_be_input(name)]
        self.used = list(dict.fromkeys([*used, *usual]))

    def _may_be_input(self, name: str) -> bool:
        is_taken = name in self.outputs or name in self.lets.names
        return not is_taken and (name in self.inputs or name in LETTERS or position(name) is not None)

    def _hint(self, name: str) -> str | None:
        inputs = {*self.inputs, *LETTERS}
        for output in self.outputs:
            rest = name.removeprefix(output)
            if rest != name and not rest.startswith("_") and (ways := readings(rest, inputs)):
                return f"type {output}_{rest} for a derivative, or {'*'.join([output, *ways[0]])} for a product"
            if rest.startswith(tuple(f"{other}_" for other in self.outputs)):
                return f"for a product, type {output}*{rest}"
        if re.fullmatch(r"d[0-9]?[A-Za-z]?|D[a-z]*|grad|div|nabla|lap|laplace", name):
            return f"the outputs are {', '.join(self.outputs)}; type u_x, du/dx, diff(EXPR, x) or laplacian(EXPR)"
        stem, _, subscript = name.partition("_")
        if stem in self.outputs:
            return f"give it a value with --let, or name the inputs in {subscript!r} with --domain; a product needs a *"
        if stem and readings(subscript, inputs):
            return f"the outputs are {', '.join(self.outputs)}; to call one {stem}, say so with --outputs"
        return None

    def _inputs_in(self, source: Source, tokens: Sequence[Token]) -> list[str]:
        # The normal is checked once the face is known.
        named = [token for token in tokens if (token.kind, token.text) != ("name", NORMAL) or NORMAL in self.inputs]
        return inputs_used(source, named, self.inputs, [*self.outputs, *self.lets.names], self._hint)

    def _read_pde(self, source: Source) -> _Written:
        source.check_length()
        if colon := re.match(r"[^\[]*?(:)", source.text):
            raise source.error(colon.start(1), "an equation holds on the whole box; one with a place goes in --bc")
        sides = outside_brackets("==?", source.text, 0, len(source.text))
        if len(sides) > 2:
            raise source.error(sides[1][1], "give each equation a --pde of its own, with one =")
        return self._read(source, sides, None)

    def _read_conditions(self, source: Source) -> Iterator[_Written]:
        """One text may hold several, as do u(0) = u(1) = 0 and u(0) = 1, u'(0) = 0."""
        source.check_length()
        text, start, place = source.text, 0, None
        if colon := re.match(r"([^\[:]*):", text):
            start = colon.end()
            if extra := re.compile(r"[^\[]*?(:)").match(text, start):
                message = "a place has no ranges, as the other inputs keep theirs; type x=0,1 for both ends"
                raise source.error(extra.start(1), message)
            place = WrittenPlace(colon[1], self.lets, self.inputs)
        for part in outside_brackets("[,;]", text, start, len(text)):
            *others, last = outside_brackets("==?", text, *part)
            for sides in [[each, last] for each in others] or [[last]]:
                written = self._read(source, sides, place)
                if not place and not any(each.has_values and each.of_output for each in written.applications):
                    message = 'does not say where it holds; type it as "u(0) = 1" or "x=0: u = 1"'
                    raise InputError(f"--bc: {quoted(written.text)} {message}")
                yield written

    def _read(self, source: Source, sides: Sequence[tuple[int, int]], place: WrittenPlace | None) -> _Written:
        """From one side or two. Its tokens are those of the left side less the right."""
        if unequal := outside_brackets(r"[<>≤≥≠]|!=", source.text, sides[0][0], len(source.text))[:-1]:
            raise source.error(unequal[0][1], "only equations are read; type u >= 0 as min(u, 0) = 0")
        scanner, read = Scanner(source, self.outputs, self.inputs, self.lets), []
        for start, stop in sides:
            if not source.text[start:stop].strip():
                raise source.error(start, "an expression is missing here")
            read.append(self.lets.expanded(source, scanner.tokens(start, stop)))
        (start, sign), (after, stop) = sides[0], sides[-1]
        text, tokens = source.text[start:stop], read[0]
        if len(sides) == 2:
            tokens = [*bracketed(read[0], sign), Token("symbol", "-", sign), *bracketed(read[1], stop - 1)]
            text = text if after - sign <= len("==") else f"{source.text[start:sign]} = {source.text[after:stop]}"
        return _Written(source, " ".join(text.split()), tokens, place, scanner.applications)

    def _stated(self, written: _Written, box: Box, located: Located) -> Stated:
        source, has_normal = written.source, written.has_normal

        @cache
        def equation(normal: Direction | Slant | None) -> Equation:
            with refusing(source, "at its place"):
                return read_equation(source, written.tokens, box, self.outputs, self.lets, normal, located.held)

        equations = []
        for place in located.places:
            equations.append(equation(place.normal if has_normal else None))
            if len(tree.in_order(equations[-1].root)) * len(located.places) > limits.PLACED_NODES:
                message = f"written out at all its places, this passes the limit of {limits.PLACED_NODES:,} operations"
                raise source.error(0, message)
        first = equations[0]
        moving = {axis for unknown in first.unknowns for axis, _ in unknown.at}
        if moving and (moving & first.root.axes or not all(unknown.at for unknown in first.unknowns)):
            raise source.error(0, "this is ambiguous, as it names several places; give each term its own arguments")
        pieces = [piece_at(source, each, place) for each, place in zip(equations, located.places, strict=True)]
        return Stated(written.text, located.where, tuple(pieces), source)

    def on(self, box: Box, periodic_outputs: Sequence[int]) -> Equations:
        periodic = tuple(dict.fromkeys(input_place(box, name, "--periodic") for name in self._periodic))
        for axis in (box.inputs[place] for place in periodic):
            if any(box.inputs.index(axis) in each.node.axes for each in box.region.inequalities()):
                raise InputError(f"--periodic: --where depends on {axis.name}, so the two faces may differ; drop one")
            if axis.fixed:
                raise InputError(f"--periodic: {axis.name} is fixed; give it a range with --domain")
        order, conditions, count = ArgumentOrder(box, self._applications, TIME in self.inputs), [], 0
        for written in self._conditions:
            located = locate(
                box, written.place, written.applications, order, written.has_normal and NORMAL not in self.lets.names
            )
            count += len(located.places)
            if count > limits.FACES:
                raise InputError(f"--bc: the conditions name more places than the limit of {limits.FACES:,}")
            conditions.append(self._stated(written, box, located))
        pdes = tuple(self._stated(written, box, Located(INTERIOR, [Place(box)], ())) for written in self._pdes)
        return Equations(box, pdes, tuple(conditions), periodic, tuple(periodic_outputs))
