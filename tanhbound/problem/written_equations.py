"""Reads `--pde`, `--bc` and `--periodic`, first as text, and then on a box."""

from __future__ import annotations

import re
from collections.abc import Collection, Sequence
from functools import cache
from typing import NamedTuple

from tanhbound import limits
from tanhbound.errors import InputError, quoted
from tanhbound.formulas import tree
from tanhbound.formulas.tokens import Source, Token, bracketed, canonical_name
from tanhbound.problem.box import Box
from tanhbound.problem.differentiating import Direction, Equation, read_equation
from tanhbound.problem.equations import INTERIOR, Equations, Stated, piece_at
from tanhbound.problem.lets import Lets, PairsLike
from tanhbound.problem.names import LETTERS, inputs_used, position, readings
from tanhbound.problem.notation import NORMAL, equation_tokens
from tanhbound.problem.places import Place, WrittenPlace, input_place
from tanhbound.problem.problem import EquationOptions as EquationOptions
from tanhbound.problem.problem import TextsLike as TextsLike


def read_texts(given: object, option: str) -> list[str]:
    """The items of a repeatable option."""
    items = list(given) if isinstance(given, list | tuple) else [] if given is None else [given]
    for item in items:
        if not isinstance(item, str):
            raise InputError(f"{option}: {quoted(item)} is not text; give text, or a list of texts")
    return list(map(str, items))


class _Written(NamedTuple):
    source: Source
    text: str
    tokens: list[Token]
    place: WrittenPlace | None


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
        self.lets = Lets(let, lambda source, lets: equation_tokens(source, lets, outputs, self.inputs))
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
        self._pdes = [self._read(Source("--pde", text), 0, None) for text in pdes]
        self._conditions = [self._read_condition(Source("--bc", text)) for text in conditions]
        periodic = read_texts(options.get("periodic"), "--periodic")
        self._periodic = [canonical_name(name.strip()) for text in periodic for name in text.split(",")]
        used = [name for each in (*self._pdes, *self._conditions) for name in self._inputs_in(each.source, each.tokens)]
        placed = [name for each in self._conditions if each.place for name in each.place.values]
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
        if re.fullmatch(r"d[0-9]?[A-Za-z]?|grad|div|Derivative|nabla|lap|laplace", name):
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

    def _read_condition(self, source: Source) -> _Written:
        source.check_length()
        where, colon, equation = source.text.partition(":")
        if not colon or "[" in where:
            raise InputError(f'--bc: {quoted(source.text)} does not say where it holds; type it as "x=0: u = 1"')
        if extra := re.match(r"[^\[]*?(:)", equation):
            message = "a place has no ranges, as the other inputs keep theirs; type x=0,1 for both ends"
            raise source.error(len(where) + extra.end(), message)
        return self._read(source, len(where) + 1, WrittenPlace(where, self.lets))

    def _read(self, source: Source, start: int, place: WrittenPlace | None) -> _Written:
        """Its tokens are those of the left side less the right."""
        source.check_length()
        if not place and (colon := re.match(r"[^\[]*?(:)", source.text)):
            raise source.error(colon.start(1), "an equation holds on the whole box; one with a place goes in --bc")
        if unequal := re.compile(r"[<>≤≥≠]|!=").search(source.text, start):
            raise source.error(unequal.start(), "only equations are read; type u >= 0 as min(u, 0) = 0")
        signs = list(re.compile("==?").finditer(source.text, start))
        if len(signs) > 1:
            raise source.error(signs[1].start(), f"give each equation a {source.option} of its own, with one =")
        if not signs:
            tokens = self._side(source, start, len(source.text))
        else:
            left = self._side(source, start, signs[0].start())
            right = self._side(source, signs[0].end(), len(source.text))
            ends = signs[0].start(), len(source.text.rstrip()) - 1
            tokens = [*bracketed(left, ends[0]), Token("symbol", "-", ends[0]), *bracketed(right, ends[1])]
        return _Written(source, " ".join(source.text[start:].split()), tokens, place)

    def _side(self, source: Source, start: int, stop: int) -> list[Token]:
        if not source.text[start:stop].strip():
            raise source.error(start, "an expression is missing here")
        return self.lets.expanded(source, equation_tokens(source, self.lets, self.outputs, self.inputs, start, stop))

    def _stated(self, written: _Written, box: Box, places: Sequence[Place]) -> Stated:
        has_normal = any(token.text == NORMAL for token in written.tokens)

        @cache
        def equation(normal: Direction | None) -> Equation:
            return read_equation(written.source, written.tokens, box, self.outputs, self.lets, normal)

        equations = []
        for place in places:
            equations.append(equation(place.normal if has_normal else None))
            if len(tree.in_order(equations[-1].root)) * len(places) > limits.PLACED_NODES:
                message = f"written out at all its places, this passes the limit of {limits.PLACED_NODES:,} operations"
                raise written.source.error(0, message)
        pieces = [piece_at(written.source, each, place) for each, place in zip(equations, places, strict=True)]
        return Stated(written.text, written.place.text if written.place else INTERIOR, tuple(pieces), written.source)

    def on(self, box: Box, periodic_outputs: Sequence[int]) -> Equations:
        periodic = tuple(dict.fromkeys(input_place(box, name, "--periodic") for name in self._periodic))
        for axis in (box.inputs[place] for place in periodic):
            if axis.fixed:
                raise InputError(f"--periodic: {axis.name} is fixed; give it a range with --domain")
        conditions, count = [], 0
        for written in self._conditions:
            assert written.place is not None
            places = written.place.places(box)
            count += len(places)
            if count > limits.FACES:
                raise InputError(f"--bc: the conditions name more places than the limit of {limits.FACES:,}")
            conditions.append(self._stated(written, box, places))
        pdes = tuple(self._stated(written, box, [Place(box)]) for written in self._pdes)
        return Equations(box, pdes, tuple(conditions), periodic, tuple(periodic_outputs))
